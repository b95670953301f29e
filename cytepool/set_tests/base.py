"""The base class of gene-set tests. It prepares and labels; three parts supply the arithmetic."""

import copy
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, ClassVar, Self

import numpy as np

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice, check_whole, chosen_seed
from cytepool._common.errors import Phrase
from cytepool._common.summary import Method, call, methods_sentences, plain
from cytepool._common.threads import at_most, thread_count, thread_pool, threads_for
from cytepool.data.cell_types import ExpressionLike, judgement_of, split_study
from cytepool.data.expression_filter import DEFAULT_FILTER, ExpressionFilter
from cytepool.data.genes.gene_sets import GeneSets, GeneSetsLike
from cytepool.data.genes.identifiers import with_matching_names
from cytepool.data.genes.matching import MatchedSets, refuse_weights
from cytepool.data.kinds import Kind
from cytepool.data.methods_text import MethodsText
from cytepool.data.selection import Selection
from cytepool.design.design import Design, NumericDesign, check_design
from cytepool.inference.comparison.fits import Comparison
from cytepool.inference.comparison.hypothesis import Hypothesis
from cytepool.inference.results.claims import StatisticalModel
from cytepool.inference.results.driver import run_test
from cytepool.inference.results.tables import Adjust
from cytepool.inference.safeguards.base import Defaults
from cytepool.inference.safeguards.choice import Depth, SafeguardsLike, choose_guards, depth_setting
from cytepool.inference.themes.gene_statistics import gene_z_on_demand, moderated_z
from cytepool.scoring.scores import PathwayScores
from cytepool.set_tests.cell_type import CellTypeTester
from cytepool.set_tests.missing import Missing, rule_for
from cytepool.set_tests.parts.gene_statistics import (
    GeneStatistic,
    Need,
    as_gene_statistic,
    check_suits,
)
from cytepool.set_tests.parts.nulls import NullDistribution
from cytepool.set_tests.parts.resampling import GeneSampling, Resampled, SamplePermutation
from cytepool.set_tests.parts.set_statistics import MultivariateStatistic, SetStatistic
from cytepool.set_tests.parts.trial import Outcome, Sampling, Statistic, Trial
from cytepool.set_tests.results import GeneSetTestResult

PERMUTATIONS = 9999
MAX_PERMUTATIONS = 10**8


@dataclass(init=False, repr=False, eq=False)
class GeneSetTest(Method):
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
        A named test refuses one that does not suit it; for your own parts, that is not checked.
    set_statistic
        A `SetStatistic`.
    null
        A `NullDistribution`.

    Examples
    --------
    >>> from cytepool.set_tests import Mean, SamplePermutation
    >>> GeneSetTest("abs_effect", Mean(), SamplePermutation()).model
    The null hypothesis is that no gene of the set is associated with the contrast.
    The p-value describes a repeat of the study with new subjects.
    The test allows for the fact that a set's genes are correlated.
    It says nothing of how the set compares with other genes.
    """

    gene_statistic: GeneStatistic | None
    set_statistic: SetStatistic
    null: NullDistribution
    _gene_statistic_need: ClassVar[Need | None] = None  # what a named test asks of that part
    _rotates_few_samples: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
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
        if self.gene_statistic is not None and self._gene_statistic_need is not None:
            check_suits(self.gene_statistic, self._gene_statistic_need, type(self).__name__)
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

    def _with_arguments(self, **changed: Any) -> Self:
        # A copy that prints other arguments, for a caller that changes its parts to match.
        other = copy.copy(self)
        vars(other)["_given"] = self._arguments | changed
        return other

    @property
    def model(self) -> StatisticalModel:
        """What is sampled, the null hypothesis, and whether the p-value survives correlation."""
        return self.null.model(self.set_statistic)

    def columns(self, trial: Trial) -> dict[str, Any]:
        """Optional: further columns of the table, with a value for each set."""
        return {}

    def methods_text(self) -> list[str]:
        """Optional: sentences for a methods paragraph. By default they name and cite the test."""
        return [Phrase("The sets were tested by ", self.cited_name(), ".")]

    def test(
        self,
        data: ExpressionLike,
        gene_sets: GeneSetsLike,
        design: Design,
        *,
        permutations: int = PERMUTATIONS,
        rotate: bool | None = None,
        seed: int | None = 0,
        min_size: int = 1,
        max_size: int | None = None,
        missing: Missing = None,
        cell_type: str | Sequence[str] | None = None,
        min_cells: int = 10,
        expression_filter: ExpressionFilter | None = DEFAULT_FILTER,
        adjust: Adjust = "contrast",
        depth: Depth = "auto",
        safeguards: SafeguardsLike = None,
        as_in_r: bool = False,
        values_are: Kind | None = None,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> GeneSetTestResult:
        """Tests each set for each contrast, in each cell type. See `gene_set_test`."""
        guards = choose_guards(safeguards, as_in_r, depth)
        check_design(design)
        check_permutations(permutations)
        check_whole("min_size", min_size, minimum=1)
        check_whole("max_size", max_size, minimum=min_size, optional=True)
        check_whole("threads", threads, minimum=1, optional=True)
        adjust, depth = guards.family(adjust), depth_setting(guards)
        if isinstance(data, PathwayScores):
            raise TypeError(
                "A gene-set test takes a Cube or genes' values; test scores with limma."
            )
        selection = Selection("log_cpm", min_cells, expression_filter)
        study, sets = split_study(data, cell_type, values_are), GeneSets(gene_sets)
        selection.check_applies_to(study.values())
        # Random sets have no weights, whatever the statistic could use.
        if not self.set_statistic.uses_weights or isinstance(self.null, GeneSampling):
            refuse_weights(sets, type(self).__name__)
        study, sets = with_matching_names(study, sets)
        if (judgement := judgement_of(study)) is not None:
            judgement.require([], "A gene-set test")

        test = self._under(guards.defaults)
        sampling = Sampling(
            int(permutations), chosen_seed(seed), rotate=self._rotation(rotate, guards.defaults)
        )
        options: dict[str, Any] = {"min_size": min_size, "max_size": max_size, "adjust": adjust}
        options |= {"min_cells": min_cells, "expression_filter": expression_filter}
        options |= {"depth": depth, "seed": sampling.seed}
        options |= {} if missing is None else {"missing": missing}
        with at_most(threads), ExitStack() as stack:
            # Where there are draws, they are the work to share out; otherwise the cell types are.
            if isinstance(self.null, Resampled):
                options["permutations"] = sampling.permutations
                options |= {} if rotate is None else {"rotate": rotate}
                if executor is None and (cores := thread_count(threads)) > 1:
                    executor = stack.enter_context(thread_pool(cores, cores))
                sampling, executor, threads = replace(sampling, executor=executor), None, 1
            tester = CellTypeTester(
                evaluate=partial(test.run_trial, sampling=sampling),
                rank=test._ranked_scores,
                gene_sets=sets,
                design=design,
                selection=selection,
                min_size=min_size,
                max_size=max_size,
                missing=rule_for(missing, guards, test.model),
                guards=guards,
                seed=sampling.seed,
                samples_genes=test.model.number not in (1, 4),
                claims_subjects=test.model.survives_correlation,
                directional=Statistic(test.gene_statistic, test.set_statistic).directional,
                permutes=partial(_permutes, test.null, replace(sampling, executor=None)),
            )
            result = run_test(
                GeneSetTestResult,
                study,
                tester,
                method=type(test).__name__,
                settings=test.settings | {name: plain(value) for name, value in options.items()},
                methods=MethodsText(
                    data=selection.methods_text(study.values()),
                    set_sizes=(min_size, max_size),
                    test=methods_sentences(test),
                ),
                guards=guards,
                design=design,
                values_are=None if judgement is None else judgement.mentioned,
                executor=executor,
                threads=threads_for(
                    threads,
                    test,
                    test.gene_statistic,
                    test.set_statistic,
                    test.null,
                    *guards.in_force,
                ),
                other_fields=lambda tested: test._result_fields,
            )
        gene_z = gene_z_on_demand(partial(moderated_z, NumericDesign.of(design)), study, result)
        return replace(result, gene_z=gene_z)

    def _rotation(self, rotate: bool | None, defaults: Defaults) -> bool | None:
        check_choice("rotate", rotate, [None, True, False])
        if rotate and not isinstance(self.null, SamplePermutation):
            raise ValueError(
                f"rotate=True takes the place of permuting samples, which {self!r} does not do."
            )
        can_rotate = self.gene_statistic is None or not self.gene_statistic.needs_groups
        may_choose = self._rotates_few_samples and can_rotate and defaults.rotate_few_samples
        return rotate if may_choose else bool(rotate)

    def _under(self, defaults: Defaults) -> "GeneSetTest":
        """The test with R's choices, wherever no safeguard asks for ours."""
        return self

    @property
    def _result_fields(self) -> dict[str, Any]:
        effect = dict(zip(["effect_column", "effect_name"], self.null.effect, strict=True))
        return effect | {"model": self.model, "walk_weight": 1.0}

    def _ranked_scores(self, trial: Trial) -> Floats:
        return trial.leanings

    def run_trial(
        self, comparison: Comparison, sets: MatchedSets, sampling: Sampling
    ) -> tuple[Trial, Outcome]:
        parts = Statistic(self.gene_statistic, self.set_statistic)
        trial = Trial.of(parts, comparison, sets, sampling)
        return trial, self._outcome_of(trial)

    def _outcome_of(self, trial: Trial) -> Outcome:
        outcome = self.null.outcome(trial)
        if trial.statistic.signed:
            lean = trial.observed - outcome.centre
        else:
            lean = trial.leanings @ trial.sets.matrix
        columns = {"statistic": trial.observed, "direction": directions(lean)}
        return replace(outcome, columns=columns | outcome.columns | self.columns(trial))


def _permutes(null: NullDistribution, sampling: Sampling, hypothesis: Hypothesis) -> bool:
    return isinstance(null, SamplePermutation) and not null.rotates(hypothesis, sampling)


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
