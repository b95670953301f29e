"""Whether equal values are so common that the order of the genes would decide a score."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers, Numbers
from cytepool._common.parallel import chunks

Ties: TypeAlias = Literal["auto", "order", "average"]
TIES = get_args(Ties)
SAMPLES_IN_BLOCK = 64
AVERAGED = "with ties averaged, since so many values are equal that R's rule would mislead"
# A summary mentions the rule that was learned only where it is not R's.
TIES_IN_WORDS = {
    ("ties", "average"): AVERAGED,
    ("ties", "order"): "",
    ("ties", "min"): "",
}


class Limit(NamedTuple):
    """The chance that two genes tie up to which R's rule is kept, and the genes that show it."""

    chance: float
    n_probes: int


# Up to this chance, the genes' order moves differences between samples by little.
USUAL = Limit(0.15, 400)
# After GSVA's kernel, the rare genes form one block of ties at an end of the ranking, where the
# weights are largest. A block of about 2% of the genes moves a score by 0.03 or so.
AFTER_KERNEL = Limit(5e-4, 2000)


def learn_ties(
    ties: str,
    names: pd.Index,
    ranked: Integers,
    statistics_of: Callable[[Integers], Numbers],
    in_r: str = "order",
    limit: Limit = USUAL,
) -> dict[str, Any]:
    """What "auto" stands for. It is one rule for the cohort, since two would set samples apart.

    `statistics_of` gives the samples' statistics for some of the `ranked` columns.
    """
    if ties != "auto":
        return {}
    probes = ranked
    if len(ranked) > limit.n_probes:
        # By their names, so that the genes' order does not decide whether it counts.
        lots = pd.util.hash_array(names.to_numpy()[ranked], categorize=False)
        probes = np.sort(ranked[np.argpartition(lots, limit.n_probes)[: limit.n_probes]])
    statistics = statistics_of(probes)
    blocks = chunks(len(statistics), SAMPLES_IN_BLOCK)
    common = any((tie_chances(statistics[rows]) > limit.chance).any() for rows in blocks)
    return {"ties": "average" if common else in_r, "probes": probes}


def averaged_rows(
    ties: str, learned: dict[str, Any], new: Numbers | None, limit: Limit = USUAL
) -> bool | Flags:
    """Whether ties are averaged. A `new` sample may have more of them than the cohort had."""
    rule = learned["ties"] if ties == "auto" else ties
    if ties != "auto" or rule == "average" or new is None:
        return rule == "average"
    return tie_chances(new[:, learned["probes"]]) > limit.chance


def tie_chances(statistics: Numbers) -> Floats:
    """For each row, the chance that two of its observed values are equal."""
    ordered, places = np.sort(statistics, axis=1), np.arange(1, statistics.shape[1])
    starts = np.where(ordered[:, 1:] == ordered[:, :-1], 0, places)
    tied_pairs = (places - np.maximum.accumulate(starts, axis=1)).sum(axis=1)
    n = (ordered == ordered).sum(axis=1)
    return tied_pairs / np.maximum(n * (n - 1) / 2, 1)
