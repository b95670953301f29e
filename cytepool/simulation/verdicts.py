"""Runs methods on null and planted studies, and turns what they find into rates."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.errors import text_of
from cytepool._common.labels import listing
from cytepool._common.parallel import chunks, run_in_processes
from cytepool.inference.results.tables import benjamini_hochberg
from cytepool.simulation.cohorts import Study
from cytepool.simulation.methods import Answer, tests_of

# Of a study's data, sets, design and seed.
Analysis: TypeAlias = Callable[..., Answer]
Job = TypeVar("Job")
Name = TypeVar("Name")
# Another process is sent the whole cohort with each piece of the work.
STUDIES_A_PIECE, MOST_PIECES = 5, 40


@dataclass(frozen=True, eq=False)
class Verdict:
    """What one method made of one study. The shares are among the tests that have a p-value."""

    refusal: str | None = None
    untested: float = np.nan
    size: float = np.nan  # the share with p ≤ alpha
    size_by_set: pd.Series | None = None
    smallest: float = np.nan  # adjusted p-value
    # The adjusted p-values of what was planted, by name; infinite where the direction is wrong.
    planted: pd.Series = field(default_factory=partial(pd.Series, dtype=float))


def judge(analysis: Analysis, study: Study, alpha: float, by_set: bool = False) -> Verdict:
    """A ValueError is the method's refusal of this study. Any other error is a fault, and stops."""
    # A cube is read-only, but a frame that one method changed would mislead the next.
    data = study.data.copy() if isinstance(study.data, pd.DataFrame) else study.data
    try:
        answer = analysis(data, study.gene_sets, study.design, study.seed)
    except ValueError as refusal:
        return Verdict(text_of(refusal) or repr(refusal))
    tests = tests_of(answer)
    p_values = tests["p_value"].to_numpy(dtype=float, na_value=np.nan)
    if ((p_values < 0) | (p_values > 1)).any():
        raise ValueError(f"A method gave p-values from {p_values.min()} to {p_values.max()}.")
    if not (known := ~np.isnan(p_values)).any():
        return Verdict("every p-value was NaN")
    untested = 1 - known.mean()
    tests, p_values = (tests, p_values) if known.all() else (tests[known], p_values[known])
    adjusted = tests.get("adjusted_p_value")
    if adjusted is not None and adjusted.isna().any():
        return Verdict("some adjusted p-values were NaN")
    adjusted = benjamini_hochberg(p_values) if adjusted is None else adjusted.to_numpy(dtype=float)

    size_by_set = None
    if "gene_set" in tests and study.gene_sets is not None:
        if not any(name in study.gene_sets for name in tests["gene_set"]):
            raise TypeError(
                f"A method must name the sets that it was given; got {listing(tests['gene_set'])}."
            )
        untested = max(untested, 1 - tests["gene_set"].nunique() / len(study.gene_sets))
        if by_set and not study.planted:
            size_by_set = pd.Series(p_values <= alpha).groupby(tests["gene_set"].to_numpy()).mean()
    planted = _of_planted(tests, adjusted, study.planted)
    return Verdict(None, untested, (p_values <= alpha).mean(), size_by_set, adjusted.min(), planted)


def _of_planted(
    tests: pd.DataFrame, adjusted: Floats, planted: Mapping[str, Mapping[str, int]]
) -> pd.Series:
    column = next((name for name in planted if name in tests), None)
    if column is None and planted and len(tests) > 1:
        raise TypeError(
            "A method's table must say what each p-value is of, in a column gene_set or gene; got "
            f"the columns {listing(tests.columns, 12)}."
        )
    if column is None:  # One p-value for a whole study says whether anything changed.
        return pd.Series(adjusted if planted else [], dtype=float)
    names = tests[column].to_numpy()
    signs = np.array([planted[column].get(name, 0) for name in names])
    leaning = np.zeros(len(tests))
    if "t" in tests:
        leaning = tests["t"].to_numpy(dtype=float)
    elif "direction" in tests:
        leaning = np.select(
            [tests["direction"].to_numpy() == way for way in ("up", "down")], [1, -1]
        )
    return pd.Series(np.where(leaning * signs < 0, np.inf, adjusted)[signs != 0], names[signs != 0])


def judge_studies(
    analyses: Mapping[Name, Analysis],
    draw: Callable[[Job], Study],
    jobs: Sequence[Job],
    *,
    alpha: float = 0.05,
    by_set: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
) -> list[dict[Name, Verdict]]:
    """For each job, what each analysis makes of the study that `draw` makes of it."""
    work = partial(_judge_some, analyses, draw, alpha, by_set)
    size = max(STUDIES_A_PIECE, len(jobs) // MOST_PIECES)
    pieces = [jobs[piece] for piece in chunks(len(jobs), size)]
    done = run_in_processes(work, pieces, label="studies", executor=executor, processes=threads)
    return list(chain.from_iterable(done))


def _judge_some(
    analyses: Mapping[Name, Analysis],
    draw: Callable[[Job], Study],
    alpha: float,
    by_set: bool,
    jobs: Sequence[Job],
) -> list[dict[Name, Verdict]]:
    return [
        {name: judge(analysis, study, alpha, by_set) for name, analysis in analyses.items()}
        for study in map(draw, jobs)
    ]


def rates_of(
    null: Sequence[Verdict], planted: Sequence[Verdict], alpha: float = 0.05
) -> dict[str, float]:
    """One method's rates, with their standard errors. A refused study counts in `refused` alone."""
    both = [*null, *planted]
    smallest = np.sort([each.smallest for each in null if each.refusal is None])
    found = [each.planted.to_numpy() for each in planted if len(each.planted)]
    rates = _mean("size", [each.size for each in null])
    rates |= _mean("false_studies", smallest <= alpha)
    rates |= _mean("power", [(p <= alpha).mean() for p in found])
    rates |= _matched_power(smallest, found, alpha)
    rates["refused"] = float(np.mean([each.refusal is not None for each in both]))
    return rates | {"untested": _mean("untested", [each.untested for each in both])["untested"]}


def rates_by_set(
    null: Sequence[Verdict], planted: Sequence[Verdict], sets: pd.Index, alpha: float
) -> pd.DataFrame:
    """Each set's size and, from the studies that planted it, its power."""
    sizes = [each.size_by_set for each in null if each.size_by_set is not None]
    found = [
        (each.planted <= alpha).groupby(level=0).mean() for each in planted if len(each.planted)
    ]
    if not sizes and any(each.refusal is None for each in null):
        raise ValueError(
            "by_set needs methods that give a p-value for each set, and voom does not."
        )
    columns: dict[str, pd.Series] = {}
    for name, studies in (("size", sizes), ("power", found if sizes else [])):
        by_set = pd.concat(studies or [pd.Series(dtype=float)]).groupby(level=0)
        columns |= {name: by_set.mean(), f"{name}_se": by_set.std(ddof=0) / np.sqrt(by_set.count())}
    table = pd.DataFrame(columns).reindex(sets.rename("gene_set"))
    tested = pd.concat(sizes or [pd.Series(dtype=float)]).index.value_counts()
    return table.assign(untested=1 - tested.reindex(sets, fill_value=0).to_numpy() / len(null))


def _mean(name: str, by_study: Sequence[float] | np.ndarray) -> dict[str, float]:
    """A study's tests are not independent, so the standard error is that between studies."""
    known = pd.Series(by_study, dtype=float).dropna()
    return {name: known.mean(), f"{name}_se": known.std(ddof=0) / np.sqrt(max(len(known), 1))}


def _matched_power(smallest: Floats, found: list[Floats], alpha: float) -> dict[str, float]:
    """Power below the highest cut at which at most `alpha` of the null studies have a finding."""

    def power_at(rank: float) -> dict[str, float]:
        cut = smallest[int(np.clip(rank, 0, len(smallest) - 1))]
        return _mean("matched_power", [(p < cut).mean() for p in found])

    if len(smallest) * alpha < 1:  # too few null studies to place that cut
        return _mean("matched_power", [])
    # The cut is itself uncertain, by the binomial error of its rank.
    rank, error = alpha * len(smallest), np.sqrt(len(smallest) * alpha * (1 - alpha))
    low, middle, high = (power_at(rank + step * error + 1e-9) for step in (-1, 0, 1))
    of_cut = (high["matched_power"] - low["matched_power"]) / 2
    return middle | {"matched_power_se": float(np.hypot(middle["matched_power_se"], of_cut))}
