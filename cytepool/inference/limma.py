"""The three steps of limma in one call, for every cell type."""

import copy
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from cytepool._common.checks import check_number, check_whole, chosen_seed
from cytepool._common.docstrings import with_help_of
from cytepool._common.errors import Phrase
from cytepool._common.summary import Method, methods_sentences
from cytepool._common.threads import are_built_in, at_most, threads_for
from cytepool.data.cell_types import ByCellType, ExpressionLike
from cytepool.data.dropped import DropLog, join_dropped
from cytepool.data.kinds import Kind, check_kind
from cytepool.data.matrices import MatrixLike
from cytepool.data.methods_text import MethodsText
from cytepool.design.design import Design, NumericDesign, check_design
from cytepool.inference.cell_types.shared import Contribution, SharedTest
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.linear.alignment import (
    TrendLike,
    WeightsLike,
    labelled_weights,
    of_cell_type,
)
from cytepool.inference.linear.fit import (
    LinearFit,
    contrasts_fit,
    features_by_cell_type,
    fit_linear_model,
)
from cytepool.inference.linear.prior_choice import PriorChoice
from cytepool.inference.linear.priors import Prior
from cytepool.inference.linear.reference_trend import REFERENCE, ReferenceLike, reference_trend
from cytepool.inference.linear.size_weights import weight_table
from cytepool.inference.moderation import moderate, prior_choice
from cytepool.inference.results.claims import model_of_scores
from cytepool.inference.results.driver import CellTypeResult, run_test
from cytepool.inference.results.tables import Adjust
from cytepool.inference.safeguards.case import Case
from cytepool.inference.safeguards.choice import Depth, SafeguardsLike, choose_guards, depth_setting
from cytepool.inference.safeguards.guards import Guards
from cytepool.scoring.cell_type import CellTypeScores
from cytepool.scoring.scores import PathwayScores


@dataclass(frozen=True, eq=False)
class LimmaRows(CellTypeResult):
    """A cell type's rows, with what adjusting for depth made, if anything."""

    size_weights: pd.Series | None
    thinned_scores: pd.DataFrame | None
    contribution: Contribution | None  # to the mean over several cell types


@dataclass(repr=False, eq=False)
class Limma(Method):
    """Does a score differ between samples, by more than replicates differ?

    This is a t-test that is made for few samples. For each *feature*, which is a set or a gene:

    1. A linear model is fitted, which gives the contrast's `effect` and a residual variance.
    2. That variance is averaged with a typical one, the *prior*, learned from all features.
    3. `t` is the effect over its standard error, which rests on that moderated variance.
    4. The p-values are adjusted for their number, to control the false discovery rate.

    Errors are taken to be roughly normal, and samples independent apart from the design's blocks.
    Each cell type is fitted on the samples that it has; a contrast that they do not determine is
    reported in `.dropped`. Sets that matched the same genes are one test, reported under each name.

    R's limma finds too much in small real studies, so `default_safeguards` act where they are
    needed, and the printed result says which did. Among other things, they limit the prior's
    weight, allow for groups that differ in variance or in depth, and adjust the p-values over all
    cell types.

    Smyth (2004), Statistical Applications in Genetics and Molecular Biology 3:3.
    In R: ``lmFit``, ``contrasts.fit``, ``eBayes`` and ``topTable`` of limma.

    Parameters
    ----------
    trend
        What the prior variance follows: the sets' sizes ("n_genes"), the mean ("mean" or True), a
        covariate labelled by feature, or nothing (False). "auto" is the sizes for a
        `PathwayScores`, and nothing for other data, for a `prior` of your own or `as_in_r`.
    robust
        Keeps features with extreme variances from distorting the prior, and moderates those less.
    weights
        Inverse variances, matched by label: a sample column's name, a Series by sample, a samples x
        features frame, or a DataArray that may also run over `cell_type`.
    min_effect
        Tests whether the effect's size exceeds this, rather than zero (McCarthy and Smyth 2009;
        ``treat``).
    reference
        Other subjects of a like tissue: a samples x genes matrix of log expression, or a `Cube`.
        Each gene's prior variance then follows its variance among them, in place of any `trend`.
        With few samples that finds more, though with voom only a little. Its subjects should not
        differ by the change that you study, unless that is the cube's condition.
    prior
        A `Prior` to fit in place of the one that `choose_prior` picks. It is used as it is, without
        a cap. The other safeguards still act.
    adjust
        Benjamini-Hochberg adjustment over all cell types of each "contrast", within each
        "cell_type" and contrast, or over "all" rows.
    depth
        Scores differ by depth alone, so a group with far fewer counts or cells gives false
        findings. "auto" adjusts a cube's cell type if a contrast's sides differ in depth: it scores
        thinned counts, weights the samples by their size, and gives a prior that it chose at most
        8 df. "adjust" does so in every cell type. "ignore" never does. `LimmaResult.depth`
        records it.
    seed
        Seeds the thinning of a cube. None takes a fresh seed, and records it in `settings`.
    safeguards
        A list of `Safeguard` objects, in place of `default_safeguards`.
    as_in_r
        Gives R's numbers, as ``safeguards=[]`` does. Then `depth` "auto" means "ignore", and
        `adjust` "contrast" means "cell_type".
    values_are
        What a frame holds: "counts", "linear", "log" or "cells". By default that is judged from
        the values. Raw counts and single cells are refused, since they would give false findings.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets, min_size=5)
    >>> design = Design(scores, "~ donor + condition")
    >>> Limma().test(scores, design).table().columns[:5].tolist()
    ['cell_type', 'contrast', 'gene_set', 'n_genes', 'effect']
    """

    trend: TrendLike = "auto"
    robust: bool = False
    _: KW_ONLY
    weights: WeightsLike | None = None
    min_effect: float = 0.0
    reference: ReferenceLike | None = None
    prior: Prior | None = None
    adjust: Adjust = "contrast"
    depth: Depth = "auto"
    seed: int | None = 0
    safeguards: SafeguardsLike = None
    as_in_r: bool = False
    values_are: Kind | None = None

    _effect_name: ClassVar[str] = "Effect"
    _values_name: ClassVar[str | None] = None  # for a workbook's legend

    def __post_init__(self) -> None:
        # Each raises for a bad setting.
        self._prior_choice(self.trend)
        self._guards.family(self.adjust)
        chosen_seed(self.seed)
        check_kind(self.values_are)
        check_number("min_effect", self.min_effect, minimum=0)
        has_trend = self.trend is not False and not (
            isinstance(self.trend, str) and self.trend == "auto"
        )
        if self.reference is not None and has_trend:
            raise ValueError("The prior follows either a reference or a trend. Give one of them.")

    def test(
        self,
        data: PathwayScores | ExpressionLike,
        design: Design,
        *,
        executor: Executor | None = None,
        threads: int | None = None,
        **settings: Any,
    ) -> LimmaResult:
        """Runs the test, with any `settings` changed for this call only.

        Parameters
        ----------
        data
            A `PathwayScores`, or a samples x features frame such as log intensities of proteins.
            A feature is fitted on the samples in which it has a value.
        design
            A `Design`, which holds the formula and the contrasts.
        executor, threads
            The cell types are tested side by side, on a ``concurrent.futures`` executor or else on
            threads, by default every core. Those of a subclass are tested in turn.

        Returns
        -------
        LimmaResult
            Print it for a summary. Its `table` has one test a row, with the smallest p-value first.
        """
        check_design(design)
        check_whole("threads", threads, minimum=1, optional=True)
        test = replace(self, **settings) if settings else self
        if test.seed is None:
            test = replace(test, seed=chosen_seed(None))
        guards, (parts, values_are) = test._guards, test._cell_types(data)
        in_effect = {
            "adjust": guards.family(test.adjust),
            "depth": depth_setting(guards),
        }
        recorded = test.settings | in_effect
        if recorded.pop("reference", None) is not None:
            recorded["trend"] = REFERENCE
        # The adjustment for depth scores again.
        scorer = data.scorer if isinstance(data, PathwayScores) else None
        users_code = test, test.prior, scorer and scorer.scoring_hooks, *guards.in_force
        with at_most(threads):
            result = run_test(
                LimmaResult,
                parts,
                partial(test._test_cell_type, design, has_others=len(parts) > 1),
                method=type(self).__name__,
                settings=recorded,
                methods=test._methods(data, parts),
                guards=guards,
                design=design,
                values_are=values_are,
                executor=executor,
                threads=threads_for(threads, *users_code),
                other_fields=partial(test._other_fields, data, design),
            )
        return result._with_genes_behind(data)

    def _test_cell_type(
        self, design: Design, part: Any, log: DropLog, has_others: bool
    ) -> LimmaRows:
        """Four steps: prepare the data, fit, estimate the contrasts, and moderate."""
        case, by_feature = self._case(design, part, log)
        test = self
        if self.reference is not None:
            test, is_voom = copy.copy(self), case.expression is not None
            test.trend = reference_trend(self.reference, case.values, log, is_voom)
            case = replace(case, reference=test.trend)
        guards, choice = self._guards, self._prior_choice(of_cell_type(test.trend, log.cell_type))

        case = guards.prepare(case)
        fit = self.fit(case.features.distinct, design, case.weights)._of_features(case.features)
        estimates = contrasts_fit(fit)
        contribution = Contribution.of(case) if has_others else None
        keep = None if contribution is None else contribution.collector()
        statistics = moderate(
            estimates, case, guards, choice, test.choose_prior, self.min_effect, keep
        )

        log.extend(statistics.dropped)
        blocks = {} if fit.correlation is None else {"correlation": fit.correlation}
        variances = (
            statistics.variances if by_feature is None else statistics.variances.join(by_feature)
        )
        frames = {
            "prior": pd.DataFrame([statistics._prior_row | blocks]),
            "variances": variances.reset_index(),
            "safeguards": statistics._records,
            "depth": case.depth,
        }
        genes = None if case.sets is None else case.sets.to_gene_sets()
        is_thinned = case.scores is not part
        thinned = case.scores.frame if case.scores is not None and is_thinned else None
        return LimmaRows(statistics.tests, frames, genes, case.size_weights, thinned, contribution)

    def fit(self, values: pd.DataFrame, design: Design, weights: WeightsLike | None) -> LinearFit:
        """Fits one cell type's samples x features frame. A subclass may override this."""
        return fit_linear_model(values, design, weights=weights, values_are="log")

    def choose_prior(self, fit: LinearFit) -> Prior:
        """The prior for one cell type's fit. A subclass may return its own, uncapped."""
        return self._prior_choice(self.trend).choose(fit)

    def methods_text(self) -> list[str]:
        """The sentences that a methods paragraph has before those on the linear models.

        A subclass that changes the fit says here what it does.
        """
        if are_built_in(self):
            return []
        variant = ", a variant of the analyst's own."
        return [Phrase("The models were fitted by ", self.cited_name(), variant)]

    @property
    def _guards(self) -> Guards:
        return choose_guards(self.safeguards, self.as_in_r, self.depth)

    def _prior_choice(self, trend: TrendLike) -> PriorChoice:
        return prior_choice(self._guards, trend, self.robust, self.prior)

    def _cell_types(
        self, data: PathwayScores | ExpressionLike
    ) -> tuple[ByCellType[Any], Kind | None]:
        """What `_case` is given for each cell type, and what a matrix held."""
        if isinstance(data, PathwayScores) and self.reference is not None:
            raise TypeError(
                "A reference steadies the variances of genes, and scores gain next to nothing "
                "from one. Leave it out, or test the genes."
            )
        return features_by_cell_type(data, self.values_are, "limma")

    def _case(self, design: Design, part: Any, log: DropLog) -> tuple[Case, pd.DataFrame | None]:
        """One cell type as the safeguards get it, and any further columns for `variances`."""
        assert self.seed is not None, "`test` has chosen one"
        weights = of_cell_type(self.weights, log.cell_type)
        if isinstance(part, CellTypeScores):
            case = Case.of_scores(part, design, weights)
        else:
            case = Case(design=design, values=part.frame, weights=weights, facts=part.facts)
        return replace(case, seed=self.seed, log=log), None

    def _methods(self, data: object, parts: ByCellType[Any]) -> MethodsText:
        earlier = data.methods if isinstance(data, PathwayScores) else MethodsText()
        prior = () if self.prior is None else methods_sentences(self.prior)
        return replace(earlier, test=methods_sentences(self), prior=prior)

    def _shared(
        self, design: Design, tested: ByCellType[LimmaRows], log: DropLog
    ) -> pd.DataFrame | None:
        # In the order of their names, so that the cube's order changes no sum.
        parts = [part for name in sorted(tested, key=str) if (part := tested[name].contribution)]
        if len(parts) < 2:
            return None
        test = SharedTest(
            design, self._guards, self._prior_choice, self.choose_prior, self.min_effect
        )
        return test.table(parts, self._guards.family(self.adjust), log)

    def _other_fields(
        self, data: object, design: Design, tested: ByCellType[LimmaRows]
    ) -> dict[str, Any]:
        """The fields of the result that are not the cell types' rows, one below another."""
        by_size = {
            name: rows.size_weights
            for name, rows in tested.items()
            if rows.size_weights is not None
        }
        cell_types = list(data.scored_sets if isinstance(data, PathwayScores) else tested)
        fields = {
            "effect_name": self._effect_name,
            "values_name": self._values_name,
            "depth_weights": weight_table(by_size, design, cell_types) if by_size else None,
        }
        if not isinstance(data, PathwayScores):
            return fields
        # A result is passed around, so it holds no more about the samples than was analysed.
        used = data.samples.columns.intersection(design.columns)
        thinned = {
            name: rows.thinned_scores
            for name, rows in tested.items()
            if rows.thinned_scores is not None
        }
        shared = self._shared(design, tested, log := DropLog())
        return fields | {
            "shared": shared,
            "dropped": join_dropped([tested.dropped, log.frame()]),
            "model": model_of_scores(data.competitive),
            "scoring": data.scoring,
            "adjusted_scores": data.with_thinned(thinned).keep_columns(used) if thinned else None,
            "numeric_design": NumericDesign.of(design),
            "given_weights": labelled_weights(self.weights, design.samples),
        }


@with_help_of(Limma, Limma.test)
def limma(
    data: PathwayScores | MatrixLike,
    design: Design,
    *,
    trend: TrendLike = "auto",
    robust: bool = False,
    weights: WeightsLike | None = None,
    min_effect: float = 0.0,
    reference: ReferenceLike | None = None,
    prior: Prior | None = None,
    adjust: Adjust = "contrast",
    depth: Depth = "auto",
    seed: int | None = 0,
    safeguards: SafeguardsLike = None,
    as_in_r: bool = False,
    values_are: Kind | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
) -> LimmaResult:
    """Tests whether each pathway's score, or each column of a frame, differs between samples.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets, min_size=5)
    >>> design = cp.Design(scores, "~ donor + condition")
    >>> cp.limma(scores, design).table().loc[0, ["cell_type", "gene_set"]].tolist()
    ['Monocytes', 'Antiviral response']
    """
    settings = dict(locals())
    del settings["data"], settings["design"], settings["executor"], settings["threads"]
    return Limma(**settings).test(data, design, executor=executor, threads=threads)
