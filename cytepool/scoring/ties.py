"""Whether equal values are so common that the order of the genes would decide a score."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers, Numbers

Ties: TypeAlias = Literal["auto", "order", "average"]
TIES = get_args(Ties)
# Up to this chance that two genes tie, their order moves differences between samples by little.
MOST_TIES = 0.15
PROBES = 400
AVERAGED = "with ties averaged, since so many values are equal that R's rule would mislead"
# A summary mentions the rule that was learned only where it is not R's.
TIES_IN_WORDS = {
    ("ties", "average"): AVERAGED,
    ("ties", "order"): "",
    ("ties", "min"): "",
}


def learn_ties(
    ties: str,
    names: pd.Index,
    ranked: Integers,
    statistics_of: Callable[[Integers], Numbers],
    in_r: str = "order",
) -> dict[str, Any]:
    """What "auto" stands for. It is one rule for the cohort, since two would set samples apart.

    `statistics_of` gives the samples' statistics for some of the `ranked` columns.
    """
    if ties != "auto":
        return {}
    probes = ranked
    if len(ranked) > PROBES:
        # By their names, so that the genes' order does not decide whether it counts.
        lots = pd.util.hash_array(names.to_numpy()[ranked], categorize=False)
        probes = np.sort(ranked[np.argpartition(lots, PROBES)[:PROBES]])
    common = (tie_chances(statistics_of(probes)) > MOST_TIES).any()
    return {"ties": "average" if common else in_r, "probes": probes}


def averaged_rows(ties: str, learned: dict[str, Any], new: Numbers | None) -> bool | Flags:
    """Whether ties are averaged. A `new` sample may have more of them than the cohort had."""
    rule = learned["ties"] if ties == "auto" else ties
    if ties != "auto" or rule == "average" or new is None:
        return rule == "average"
    return tie_chances(new[:, learned["probes"]]) > MOST_TIES


def tie_chances(statistics: Numbers) -> Floats:
    """For each row, the chance that two of its observed values are equal."""
    ordered, places = np.sort(statistics, axis=1), np.arange(1, statistics.shape[1])
    starts = np.where(ordered[:, 1:] == ordered[:, :-1], 0, places)
    tied_pairs = (places - np.maximum.accumulate(starts, axis=1)).sum(axis=1)
    n = (ordered == ordered).sum(axis=1)
    return tied_pairs / np.maximum(n * (n - 1) / 2, 1)
