"""The contract of a safeguard."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cytepool.data.dropped import CannotAnalyse
from cytepool.inference.results.result import Result
from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.choice import default_safeguards
from cytepool.testing.analyses import ANALYSES, EQUAL_DEPTH, Study, small_study
from cytepool.testing.promises import (
    RELATIVE_ERROR,
    advising,
    are_close,
    catching_writes,
    expect,
    instance_of,
    pickled_copy,
    run_promises,
    saved_and_loaded,
)

HOOKS = "prepare", "check", "refit", "widen", "unit_variances", "inflate", "confirm"
# What an author is likely to have overlooked in each analysis.
ADVICE = {
    "scores": "it must work in limma on scores, where each cell type is a case of its own",
    "frame": "for a frame, case.depths and case.sets are None, and the features are in 'gene'",
    "missing values": "values may be NaN, and a feature may have no df, estimate or variance",
    "voom": "in voom, the features are genes and case.weights has one weight for each value",
    "fry": "in a gene-set test, case.fit is None, tests has no 't', and no weights are taken",
    "camera": "in camera, case.fit is None and case.samples_genes is True",
    "pairs": "with block=, case.design.block says which samples belong together",
    "F-tests": "where contrast.is_joint, tests has 'f' in place of 'effect' and 't'",
}
# One analysis for each kind of data and test, for the promises that repeat them.
MAIN = "scores", "frame", "voom", "fry"


@dataclass
class Run:
    """One analysis, and what the safeguard's hooks were seen to do in it."""

    result: Result | None = None
    error: Exception | None = None
    refused: bool = False
    changed: set[str] = field(default_factory=set)
    narrowed: bool = False

    def watch(self, name: str, hook: Callable[..., Any], *arguments: Any) -> Any:
        arrays = [pair for argument in arguments for pair in _arrays(argument)]
        copies = [array.copy() for _, array in arrays]
        try:
            answer = hook(*arguments)
        except ValueError as error:
            self.refused |= isinstance(error, CannotAnalyse) or name == "check"
            raise
        for (path, array), before in zip(arrays, copies, strict=True):
            if not _are_equal(array, before):
                self.changed.add(f"{name} changed {path} in place")
        if name == "widen" and isinstance(answer, type(given := arguments[0])):
            slack = 1 + RELATIVE_ERROR
            self.narrowed |= bool(np.any(answer.variance * slack < given.variance))
            self.narrowed |= bool(np.any(answer.df > given.df * slack))
        return answer


@dataclass(frozen=True)
class Trial:
    """A safeguard, and each analysis with a fresh copy of it as the only safeguard."""

    guard: Safeguard
    study: Study
    seed: int
    runs: dict[str, Run]

    @property
    def results(self) -> dict[str, Result]:
        """Those that it neither refused nor failed in."""
        return {name: run.result for name, run in self.runs.items() if run.result is not None}

    def changed_in(self, study: Study) -> list[str]:
        """The analyses that come out otherwise when one copy of the safeguard does all in turn."""
        used, results = copy.deepcopy(self.guard), self.results
        return [
            name
            for name in MAIN
            if name in results
            and not _agree(_p_values(ANALYSES[name](study, [used])), _p_values(results[name]))
        ]

    @cached_property
    def is_steady(self) -> bool:
        """Tries three promises at once, which need be told apart only if that fails."""
        with suppress(Exception):
            return not self.changed_in(
                self.study.with_samples_reordered().with_features_reordered()
            )
        return False

    def expect_same(self, study: Study, advice: str) -> None:
        if not self.is_steady:
            with advising(advice):
                changed = self.changed_in(study)
                expect(not changed, f"the p-values changed ({', '.join(changed)})")


def check_safeguard(safeguard: Safeguard | type[Safeguard], *, seed: int = 0) -> None:
    """Raises `BrokenPromise`, naming each promise that the safeguard breaks; otherwise returns.

    It analyses a simulated cube of 6 pairs, and a frame of 3 samples against 5. The safeguard may
    refuse some of the analyses. If it acts only on other data, give it settings under which it
    acts on these. The promises:

    =================  ==========================================================================
    read-only input    The hooks change none of their arguments in place.
    scores             It works in limma on the scores of several cell types,
    frame              on a frame,
    missing values     on a frame with gaps and a constant gene,
    voom               in voom,
    fry                in a gene-set test of subjects,
    camera             in a gene-set test of genes,
    pairs              with pairs as blocks,
    F-tests            and with an F-test beside a paired contrast.
    refusals           It does not refuse all of those, which would leave nothing to check.
    repeated calls     Earlier analyses do not change a later one.
    pickling           A pickled copy gives the same p-values, as worker processes need.
    sample order       Reordering samples changes no p-value.
    feature order      Nor does reordering genes or sets.
    cell types         A cell type gets the same p-values alone as with others.
    wider errors       `widen` lowers no variance and raises no degrees of freedom.
    recorded           If it changes a p-value, the result has a record that it acted.
    worded             If it acts, it has a sentence of its own for the summary and the report.
    defaults           It works after the default safeguards.
    saving             The result can be saved and loaded.
    =================  ==========================================================================

    Every test already keeps `inflate` and `confirm` from making a p-value smaller.

    Parameters
    ----------
    safeguard, seed
        A `Safeguard` or a class that needs no arguments, and the seed of the simulated data.

    Examples
    --------
    >>> from cytepool.safeguards import Saturation
    >>> check_safeguard(Saturation)
    """
    guard, study = instance_of(Safeguard, safeguard, "safeguard"), small_study(seed)
    runs = {name: _run(guard, partial(analyse, study)) for name, analyse in ANALYSES.items()}
    trial = Trial(guard, study, seed, runs)
    run_promises(guard, PROMISES, lambda: trial, BASIC)


def _run(guard: Safeguard, analyse: Callable[[list[Safeguard]], Result]) -> Run:
    run, watched = Run(), copy.deepcopy(guard)
    for name in filter(partial(_overrides, guard), HOOKS):
        vars(watched)[name] = partial(run.watch, name, getattr(watched, name))
    try:
        run.result = analyse([watched])
    except Exception as error:
        run.error = error
    return run


def _overrides(guard: Safeguard, hook: str) -> bool:
    return getattr(type(guard), hook) is not getattr(Safeguard, hook)


def _arrays(value: Any, path: str = "", depth: int = 2) -> Iterator[tuple[str, Any]]:
    """The arrays and tables among a hook's argument and its fields, with their names."""
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        yield path or "tests", value
    elif depth and is_dataclass(value):
        for name in (each.name for each in fields(value)):
            owner = path or type(value).__name__
            yield from _arrays(getattr(value, name), f"{owner}.{name}", depth - 1)


def _are_equal(array: Any, other: Any) -> bool:
    if isinstance(array, np.ndarray):
        return array.tobytes() == other.tobytes()
    return bool(array.equals(other))


def _p_values(result: Result) -> pd.Series:
    keys = [key for key in ("cell_type", "contrast", result.feature) if key in result.tests]
    labels = zip(*(result.tests[key] for key in keys), strict=True)
    return pd.Series(result.tests["p_value"].to_numpy(), list(map("\t".join, labels))).sort_index()


def _agree(got: pd.Series, wanted: pd.Series) -> bool:
    return got.index.equals(wanted.index) and are_close(got, wanted)


@cache
def _unguarded(name: str, seed: int) -> Result:
    return ANALYSES[name](small_study(seed), [])


def _read_only_input(trial: Trial) -> None:
    for run in trial.runs.values():
        expect(
            not run.changed, f"{' and '.join(sorted(run.changed))}; work on a copy, and return that"
        )
        if run.error is not None:
            with catching_writes():
                raise run.error


def _expect_no_failure(run: Run, advice: str) -> None:
    if run.error is not None and not run.refused:
        with advising(advice):
            raise run.error


def _works_in(name: str, trial: Trial) -> None:
    _expect_no_failure(trial.runs[name], ADVICE[name])


def _refusals(trial: Trial) -> None:
    expect(
        trial.results,
        f"it refused every analysis ({trial.runs['scores'].error}); check it with settings that "
        "accept 6 samples a group",
    )


def _repeated_calls(trial: Trial) -> None:
    trial.expect_same(trial.study, "store nothing on self, and seed any draws with case.seed")


def _pickling(trial: Trial) -> None:
    twin = pickled_copy(trial.guard)
    for name, wanted in list(trial.results.items())[:1]:
        is_same = _agree(_p_values(ANALYSES[name](trial.study, [twin])), _p_values(wanted))
        expect(is_same, "a pickled copy gave other p-values; keep all settings")


def _sample_order(trial: Trial) -> None:
    study = trial.study.with_samples_reordered()
    trial.expect_same(study, "find samples by their names, not their positions")


def _feature_order(trial: Trial) -> None:
    study = trial.study.with_features_reordered()
    trial.expect_same(study, "answer in the order in which the features are given")


def _cell_types(trial: Trial) -> None:
    alone = _run(trial.guard, trial.study.on_scores).result
    if alone is not None and "scores" in trial.results:
        got = _p_values(alone)
        expect(
            _agree(got, _p_values(trial.results["scores"]).reindex(got.index)),
            f"the p-values of {EQUAL_DEPTH} depend on the cell type before them; store nothing on "
            "self, and use case.once to share work between contrasts",
        )


def _wider_errors(trial: Trial) -> None:
    expect(
        not any(run.narrowed for run in trial.runs.values()),
        "widen lowered a variance or raised its df, which makes p-values smaller; keep each "
        "factor at 1 or above, as np.maximum(factors, 1) does",
    )


def _recorded(trial: Trial) -> None:
    # Changed defaults hold for a whole test, and are recorded by the name in its settings.
    if not _overrides(trial.guard, "change_defaults"):
        for name, result in trial.results.items():
            if result.safeguards.empty and not result.is_depth_adjusted:
                before = _unguarded(name, trial.seed)
                expect(
                    _agree(_p_values(result), _p_values(before))
                    or not result.dropped.equals(before.dropped),
                    f"it changed p-values without a record ({name}); call case.record(self.name, "
                    "contrast, value), from `check` if the hook that acts has no case",
                )


def _worded(trial: Trial) -> None:
    has_words = trial.guard.sentence or _overrides(trial.guard, "describe")
    for result in trial.results.values():
        expect(
            result.safeguards.empty or (has_words and all(result.safeguard_sentences.values())),
            "it acted, but has no words for that; give the class a `sentence`",
        )


def _defaults(trial: Trial) -> None:
    others = [guard for guard in default_safeguards() if guard.name != trial.guard.name]
    if "scores" in trial.results:
        run = _run(trial.guard, lambda mine: ANALYSES["scores"](trial.study, others + mine))
        _expect_no_failure(run, "earlier safeguards may have weighted the case or capped the prior")


def _saving(trial: Trial) -> None:
    # The result in which it recorded most has the most to save.
    for result in sorted(trial.results.values(), key=lambda each: len(each.safeguards))[-1:]:
        with advising("keep its settings, and what it records, to plain numbers and text"):
            expect(saved_and_loaded(result) == result, "the loaded result differs")


BASIC = "read-only input", "scores", "repeated calls"
PROMISES: dict[str, Callable[[Trial], None]] = {
    "read-only input": _read_only_input,
    **{name: partial(_works_in, name) for name in ANALYSES},
    "refusals": _refusals,
    "repeated calls": _repeated_calls,
    "pickling": _pickling,
    "sample order": _sample_order,
    "feature order": _feature_order,
    "cell types": _cell_types,
    "wider errors": _wider_errors,
    "recorded": _recorded,
    "worded": _worded,
    "defaults": _defaults,
    "saving": _saving,
}
