"""The base class of gene-set tests. It prepares and labels; three parts supply the arithmetic."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_whole
from cytepool._common.parallel import thread_count
from cytepool._common.summary import Configured, call, plain
from cytepool.data.cell_types import analyse_cell_types, split_study
from cytepool.data.cohort import Selection
from cytepool.data.dropped import join_dropped
from cytepool.data.expression_filter import DEFAULT_FILTER, ExpressionFilter
from cytepool.data.gene_sets import GeneSets, GeneSetsLike
from cytepool.data.matching import MatchedSets, check_identifiers, refuse_weights
from cytepool.linear_models.claims import StatisticalModel
from cytepool.linear_models.depth import Depth
from cytepool.linear_models.design import Design, check_design
from cytepool.linear_models.results import (
    Adjust,
    absent_samples,
    adjust_and_sort,
    describe_test,
    effective_options,
    stack_cell_types,
)
from cytepool.linear_models.thinning import chosen_seed
from cytepool.scoring.scores import PathwayScores
from cytepool.set_tests.cell_type import CellTypeTester
from cytepool.set_tests.fits import Comparison
from cytepool.set_tests.gene_statistics import GeneStatistic, Need, as_gene_statistic, check_suits
from cytepool.set_tests.nulls import NullDistribution
from cytepool.set_tests.resampling import GeneSampling, Resampled, SamplePermutation
from cytepool.set_tests.results import GeneSetTestResult
from cytepool.set_tests.set_statistics import MultivariateStatistic, SetStatistic
from cytepool.set_tests.trial import Outcome, Sampling, Statistic, Trial

PERMUTATIONS = 9999
MAX_PERMUTATIONS = 10**8


@dataclass(init=False, repr=False, eq=False)
class GeneSetTest(Configured):
    """A test of gene sets: a gene statistic, a set statistic and a null distribution.

    The base class chooses samples and genes, matches the sets, loops over cell types and contrasts,
    records what it left out and labels the result. Its `model` follows from its parts. A
    subclass's `settings`, and what it prints, are the arguments of its own constructor.

    Ackermann and Strimmer (2009), BMC Bioinformatics 10:47.

    Parameters
    ----------
    gene_statistic
        A `GeneStatistic`, or one of "t", "abs_t", "z", "moderated_t", "effect", "abs_effect", "p",
        "minus_log_p", "signal_to_noise" and "sam". None goes with a `MultivariateStatistic`.
    set_statistic
        A `SetStatistic`.
    null
        A `NullDistribution`.

    Examples
    --------
    >>> from cytepool.set_tests import Mean, SamplePermutation
    >>> GeneSetTest("abs_effect", Mean(), SamplePermutation()).model
    The null hypothesis is that no gene of the set is associated with the contrast.
    The test draws on subjects (Maciejewski's model 1).
    The p-value holds even if a set's genes are correlated.
    It says nothing of how the set compares with other genes.
    """

    gene_statistic: GeneStatistic | None
    set_statistic: SetStatistic
    null: NullDistribution
    _needs: ClassVar[Need | None] = None  # what a named test asks of its gene statistic

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            cls.__init__ = _remembering(cls.__init__)  # type: ignore[method-assign]

    def __init__(
        self,
        gene_statistic: GeneStatistic | str | None,
        set_statistic: SetStatistic,
        null: NullDistribution,
    ) -> None:
        parts = ("set_statistic", set_statistic, SetStatistic), ("null", null, NullDistribution)
        for name, part, kind in parts:
            if not isinstance(part, kind):
                raise TypeError(
                    f"{name} must be an instance of a {kind.__name__} class; got {part!r}."
                )
        if isinstance(set_statistic, MultivariateStatistic) != (gene_statistic is None):
            raise ValueError(
                "gene_statistic must be None for a MultivariateStatistic, and only then; "
                f"got {gene_statistic!r} with {set_statistic!r}."
            )
        if gene_statistic is None and isinstance(null, GeneSampling):
            raise ValueError(f"GeneSampling draws genes' scores, and {set_statistic!r} has none.")
        self.gene_statistic = None if gene_statistic is None else as_gene_statistic(gene_statistic)
        self.set_statistic, self.null = set_statistic, null
        if self.gene_statistic is not None and self._needs is not None:
            check_suits(self.gene_statistic, self._needs, type(self).__name__)
        null.check(Statistic(self.gene_statistic, set_statistic))

    def __repr__(self) -> str:
        return call(type(self).__name__, self._arguments)

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain values, with words in place of any object."""
        return {name: plain(value) for name, value in self._arguments.items()}

    @property
    def _arguments(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return getattr(self, "_given", attributes)

    @property
    def model(self) -> StatisticalModel:
        """What is sampled, the null hypothesis, and whether the p-value survives correlation."""
        return self.null.model(self.set_statistic)

    def columns(self, trial: Trial) -> dict[str, Any]:
        """Optional: further columns of the table, with a value for each set."""
        return {}

    def test(
        self,
        data: Any,
        gene_sets: GeneSetsLike,
        design: Design,
        *,
        permutations: int = PERMUTATIONS,
        seed: int | None = 0,
        min_size: int = 1,
        max_size: int | None = None,
        cell_type: str | Sequence[str] | None = None,
        min_cells: int = 10,
        expression_filter: ExpressionFilter | None = DEFAULT_FILTER,
        adjust: Adjust = "contrast",
        depth: Depth = "auto",
        as_in_r: bool = False,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> GeneSetTestResult:
        """Tests each set for each contrast, in each cell type. See `gene_set_test`."""
        if as_in_r and (in_r := self._as_in_r()) is not self:
            given = {
                name: value for name, value in locals().items() if name not in ("self", "in_r")
            }
            return in_r.test(**given)
        check_design(design)
        check_permutations(permutations)
        check_whole("seed", seed, minimum=0, optional=True)
        check_whole("min_size", min_size, minimum=1)
        check_whole("max_size", max_size, minimum=min_size, optional=True)
        check_whole("threads", threads, minimum=1, optional=True)
        adjust, depth = effective_options(adjust, depth, as_in_r)
        if isinstance(data, PathwayScores):
            raise TypeError(
                "A gene-set test takes a Cube or genes' values; test scores with limma."
            )
        selection = Selection("log_cpm", min_cells, expression_filter)
        study, sets = split_study(data, cell_type), GeneSets(gene_sets)
        selection.check_applies_to(study.parts.values())
        # Random sets have no weights, whatever the statistic could use.
        if not self.set_statistic.uses_weights or isinstance(self.null, GeneSampling):
            refuse_weights(sets, type(self).__name__)
        check_identifiers(sets, study.genes, study.samples.index)

        sampling = Sampling(int(permutations), chosen_seed(seed))
        options: dict[str, Any] = {"min_size": min_size, "max_size": max_size, "adjust": adjust}
        options |= {"min_cells": min_cells, "expression_filter": expression_filter}
        options |= {"depth": depth, "seed": sampling.seed, "as_in_r": as_in_r}
        with ExitStack() as stack:
            # Where there are draws, they are the work to share out; otherwise the cell types are.
            if isinstance(self.null, Resampled):
                options["permutations"] = sampling.permutations
                if executor is None and thread_count(threads) > 1:
                    executor = ThreadPoolExecutor(thread_count(threads))
                    stack.callback(executor.shutdown, cancel_futures=True)
                sampling, executor = replace(sampling, executor=executor), None
            evaluate = partial(self._evaluate, sampling=sampling)
            tester = CellTypeTester(
                evaluate,
                self._ranking,
                sets,
                design,
                selection,
                min_size,
                max_size,
                depth,
                sampling.seed,
                # The other tests measure the noise by the genes, or claim nothing for subjects.
                guards_noise=not as_in_r and self.model.number in (1, 4),
                directional=Statistic(self.gene_statistic, self.set_statistic).directional,
                permutes=isinstance(self.null, SamplePermutation),
            )
            tested, dropped = analyse_cell_types(
                tester, study.parts, verb="tested", executor=executor
            )

        def stacked(name: str) -> pd.DataFrame:
            return stack_cell_types({key: getattr(part, name) for key, part in tested.items()})

        dropped = join_dropped(
            [study.dropped, absent_samples(design, study.samples.index), dropped]
        )
        described = describe_test(self, design, dropped)
        described["settings"] |= {name: plain(value) for name, value in options.items()}
        return GeneSetTestResult(
            _table=_in_order(stacked("tests"), adjust),
            _genes={name: part.genes for name, part in tested.items()},
            safeguards=stacked("safeguards"),
            model=self.model,
            details=stacked("details"),
            depth=stacked("depth"),
            ranking=stacked("ranking"),
            _walk_weight=self._walk_weight,
            **described,
        )

    def _as_in_r(self) -> "GeneSetTest":
        """The test with R's defaults, where ours differ."""
        return self

    @property
    def _walk_weight(self) -> float:
        return 1.0

    def _ranking(self, trial: Trial) -> Floats:
        return trial.fits.t[0]

    def _trial(self, comparison: Comparison, sets: MatchedSets, sampling: Sampling) -> Trial:
        parts = Statistic(self.gene_statistic, self.set_statistic)
        return Trial.of(parts, comparison, sets, sampling)

    def _evaluate(
        self, comparison: Comparison, sets: MatchedSets, sampling: Sampling
    ) -> tuple[Trial, Outcome]:
        trial = self._trial(comparison, sets, sampling)
        outcome = self.null.outcome(trial)
        if trial.statistic.signed:
            lean = trial.observed - outcome.centre
        else:
            lean = trial.fits.t[0] @ sets.matrix
        columns = {"statistic": trial.observed, "direction": directions(lean)}
        return trial, replace(outcome, columns=columns | outcome.columns | self.columns(trial))


def _remembering(constructor: Callable[..., None]) -> Callable[..., None]:
    """The constructor, made to keep its arguments unless a subclass's constructor called it."""
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def construct(self: GeneSetTest, /, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        if type(self).__init__ is construct:
            bound = signature.bind(self, *args, **kwargs)
            bound.apply_defaults()
            given = vars(self)["_given"] = {}
            for name, value in list(bound.arguments.items())[1:]:
                kind = signature.parameters[name].kind
                if kind is inspect.Parameter.VAR_KEYWORD:
                    given |= value
                elif kind is not inspect.Parameter.VAR_POSITIONAL or value:
                    given[name] = value

    return construct


def check_permutations(permutations: int) -> None:
    check_whole("permutations", permutations, minimum=1)
    if permutations > MAX_PERMUTATIONS:
        raise ValueError(
            f"permutations must be at most {MAX_PERMUTATIONS:,}; got {permutations:,}."
        )


def directions(lean: Floats) -> np.ndarray:
    return np.select([lean > 0, lean < 0], ["up", "down"], "none").astype(object)


def _in_order(tests: pd.DataFrame, adjust: Adjust) -> pd.DataFrame:
    # Many sets share the smallest p-value that the draws allow; the most extreme go first.
    tests = tests.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
    tests = tests.drop(columns="strength")
    return adjust_and_sort(tests, adjust) if "p_value" in tests else tests.drop(columns="repeat")
