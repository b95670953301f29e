"""What the benchmarks of error rates add to the package's verdicts."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

import cytepool as cp
from cytepool.simulation.cohorts import Study
from cytepool.simulation.verdicts import Analysis, Verdict, judge_studies, rates_of

FIGURES = {"size": "p < 0.05", "false_studies": "False discovery", "power": "Power"}


class OncePerStudy:
    """A costly step that several analyses of a study share."""

    def __init__(self, step: Callable) -> None:
        self.step, self.data, self.output = step, None, None

    def __call__(self, data: object, sets: cp.GeneSets, design: cp.Design) -> object:
        if data is not self.data:
            self.data, self.output = data, self.step(data, sets, design)
        return self.output


def every_test(result: cp.Result) -> pd.DataFrame:
    """The table, in which a test without a p-value counts as one that found nothing."""
    return result.table().fillna({"p_value": 1, "adjusted_p_value": 1})


def in_either_direction(result: cp.Result) -> pd.DataFrame:
    return every_test(result).drop(columns=["t", "direction"], errors="ignore")


def verdicts_of(
    analyses: Mapping[Hashable, Analysis],
    draw: Callable[[int], Study],
    seeds: Sequence[int],
    by_set: bool = False,
) -> dict[Hashable, list[Verdict]]:
    """Each analysis's verdicts. Any ValueError passes for a refusal, so the reasons are shown."""
    judged = judge_studies(analyses, draw, seeds, by_set=by_set)
    verdicts = {name: [study[name] for study in judged] for name in analyses}
    for name, own in verdicts.items():
        # Reasons that differ only in a measured number are one reason.
        reasons = Counter(re.sub(r"\d+\.\d+", "#", each.refusal) for each in own if each.refusal)
        for reason, n in reasons.most_common():
            print(f"{name} refused {n} of {len(own)} studies: {reason}", file=sys.stderr)
    return verdicts


def percent(
    null: Sequence[Verdict], planted: Sequence[Verdict], n_planted: int | None = None
) -> pd.Series:
    """The rates. Given `n_planted`, what was planted but not tested counts as missed."""
    if n_planted:
        found = [pd.Series(each.planted.to_numpy()).reindex(range(n_planted)) for each in planted]
        planted = [replace(v, planted=p.fillna(1)) for v, p in zip(planted, found, strict=True)]
    return 100 * pd.Series(rates_of(null, planted))


def arrows(before: pd.Series, after: pd.Series) -> list[str]:
    return [f"{before[figure]:.1f} → {after[figure]:.1f}" for figure in FIGURES]
