"""The three steps of limma in one call, for every cell type."""

from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from cytepool._common.checks import check_number, check_whole, chosen_seed
from cytepool._common.summary import Configured
from cytepool._common.threads import at_most, threads_for
from cytepool.data.cell_types import ByCellType, ExpressionLike
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.kinds import Kind, check_kind
from cytepool.data.matrices import RENAMING, MatrixLike, as_measurements, feature_kind
from cytepool.design.design import Design, check_design
from cytepool.inference.assembly import LimmaRows, limma_fields, limma_rows
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.linear.alignment import TrendLike, WeightsLike, of_cell_type
from cytepool.inference.linear.error_variances import ErrorVariances
from cytepool.inference.linear.fit import (
    ContrastFit,
    LinearFit,
    contrasts_fit,
    fit_linear_model,
)
from cytepool.inference.linear.moderation import ModeratedStatistics, moderate
from cytepool.inference.linear.prior_choice import PriorChoice
from cytepool.inference.linear.priors import Prior
from cytepool.inference.results.driver import run_test
from cytepool.inference.results.tables import Adjust, effective_adjust
from cytepool.inference.safeguards.depth.adjustment import Adjusted, adjust_for_depth
from cytepool.inference.safeguards.depth.diagnosis import Depth, effective_depth, refuse_raw_depth
from cytepool.scoring.cell_type import CellTypeScores
from cytepool.scoring.scores import PathwayScores


@dataclass(repr=False, eq=False)
class Limma(Configured):
    """Does a score differ between samples, by more than replicates differ?

    A linear model is fitted to each feature, and its variance is shrunk towards a prior that all
    features share, which steadies tests on few samples. Errors are taken to be roughly normal, and
    samples independent apart from the design's blocks.

    Each cell type is fitted on the samples that it has; a contrast that they do not determine is
    reported in `.dropped`. Sets that matched the same genes are one test, reported under each name.

    R's limma finds too much in small real studies, so these safeguards act unless `as_in_r`:

    - The prior is a `CappedPrior`, and for scores it follows the sets' sizes (`SizePrior`).
    - Samples on which a contrast rests most, such as a smaller group, are weighted down if they
      vary more than the others.
    - With blocks, the variation between them and that within them are moderated apart.
    - Scores that level off, as GSVA's do, get wider errors where that may hide variation.
    - Unequal `depth` is adjusted for, and p-values are adjusted over all cell types.

    Smyth (2004), Statistical Applications in Genetics and Molecular Biology 3:3.
    In R: ``lmFit``, ``contrasts.fit``, ``eBayes`` and ``topTable`` of limma.

    Parameters
    ----------
    trend
        What the prior variance follows: the sets' sizes ("n_genes"), the mean ("mean" or True), a
        covariate labelled by feature, or nothing (False). "auto" is the sizes for a
        `PathwayScores`, and nothing for other data, for a `prior` of your own or `as_in_r`.
    robust
        Protects the prior from outlying variances, and moderates those less.
    weights
        Inverse variances, matched by label: a sample column's name, a Series by sample, a samples x
        features frame, or a DataArray that may also run over `cell_type`.
    min_effect
        Tests whether the effect's size exceeds this, rather than zero (McCarthy and Smyth 2009;
        ``treat``).
    prior
        A `Prior` to fit in place of the one that `choose_prior` picks. It is used as it is: not
        capped, and without the wider errors for scores that level off or for few cells.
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
        Seeds the thinning. None takes a fresh one, and records it in the result's `settings`.
    as_in_r
        Gives R's numbers: no safeguard acts, `depth` "auto" means "ignore", and `adjust`
        "contrast" means "cell_type".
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
    prior: Prior | None = None
    adjust: Adjust = "contrast"
    depth: Depth = "auto"
    seed: int | None = 0
    as_in_r: bool = False
    values_are: Kind | None = None

    name_of_effect: ClassVar[str] = "Effect"

    def __post_init__(self) -> None:
        # Both raise for a bad setting.
        self._choice(self.trend)
        self._effective()
        check_kind(self.values_are)
        check_number("min_effect", self.min_effect, minimum=0)

    def test(
        self,
        data: PathwayScores | ExpressionLike,
        design: Design,
        *,
        executor: Executor | None = None,
        threads: int | None = None,
        **settings: Any,
    ) -> LimmaResult:
        """Tests a `PathwayScores`, or each column of a samples x features frame.

        `LimmaVoom` takes a `Cube` instead. The cell types are tested side by side, on the
        `executor` or else on `threads`, by default every core; those of a subclass are tested in
        turn. `settings` hold for this call only.
        """
        check_design(design)
        check_whole("threads", threads, minimum=1, optional=True)
        test = replace(self, **settings) if settings else self
        if effective := test._effective():
            test = replace(test, **effective)
        parts, values_are = test.cell_types_of(data, design)
        # The adjustment for depth scores again.
        scorer = data.scorer if isinstance(data, PathwayScores) else None
        with at_most(threads):
            return run_test(
                LimmaResult,
                parts,
                partial(test.test_cell_type, design),
                method=type(self).__name__,
                settings=test.settings,
                design=design,
                values_are=values_are,
                executor=executor,
                threads=threads_for(threads, test, test.prior, scorer and scorer.scoring_hooks),
                other_fields=partial(limma_fields, data, design, test.weights, self.name_of_effect),
            )

    def test_cell_type(
        self, design: Design, values: CellTypeScores | pd.DataFrame, log: DropLog
    ) -> LimmaRows:
        """One cell type, after the depth step: fit, contrasts, moderate.

        :meta private:
        """
        assert self.seed is not None, "`test` has chosen one"
        depths = values.depths if isinstance(values, CellTypeScores) else None
        weights = of_cell_type(self.weights, log.cell_type)
        adjusted = adjust_for_depth(values, depths, design, weights, self.depth, self.seed)

        fit = self.fit(adjusted.features, design, adjusted.weights).of_sets(adjusted.sets)
        estimates = contrasts_fit(fit)
        statistics = self.moderate_contrasts(estimates, adjusted, log)
        return limma_rows(statistics, fit, adjusted)

    def fit(self, values: pd.DataFrame, design: Design, weights: WeightsLike | None) -> LinearFit:
        """Fits one cell type's samples x features frame. A subclass may override this."""
        return fit_linear_model(values, design, weights=weights, values_are="log")

    def choose_prior(self, fit: LinearFit) -> Prior:
        """The prior for one cell type's fit. A subclass may return its own, uncapped."""
        return self._choice(self.trend).choose(fit)

    def moderate_contrasts(
        self, estimates: ContrastFit, adjusted: Adjusted, log: DropLog
    ) -> ModeratedStatistics:
        """`moderated_statistics`, with `choose_prior` and what the depth step asks for.

        :meta private:
        """
        choice = self._choice(of_cell_type(self.trend, log.cell_type))
        variances = ErrorVariances(estimates, choice, self.choose_prior, adjusted.allowance)
        statistics = moderate(variances, self.min_effect)
        log.extend(statistics.dropped)
        return statistics

    def cell_types_of(
        self, data: PathwayScores | ExpressionLike, design: Design
    ) -> tuple[ByCellType[Any], Kind | None]:
        # What `test_cell_type` is given for each cell type, and what a matrix held.
        if isinstance(data, Cube):
            raise TypeError("A Cube holds counts: score it first, or use limma_voom for its genes.")
        if isinstance(data, PathwayScores):
            data.require_testable()
            return data.by_cell_type(), data.kind_to_mention
        log = DropLog()
        matrix = as_measurements(data, self.values_are, log, "feature")
        assert matrix.judgement is not None
        matrix.judgement.require([], "limma")
        refuse_raw_depth(matrix.judgement.depths, matrix.samples, design, self.depth)
        frame = pd.DataFrame(matrix.values, matrix.samples, matrix.genes, copy=False)
        frame = frame.rename_axis(columns=feature_kind(data))
        # The log has the record of renamed genes already.
        frame.attrs = {
            key: own for key, own in getattr(data, "attrs", {}).items() if key != RENAMING
        }
        samples = pd.DataFrame(index=matrix.samples)
        return ByCellType({None: frame}, samples, log.frame()), matrix.judgement.mentioned

    def _choice(self, trend: TrendLike) -> PriorChoice:
        return PriorChoice(trend, self.robust, self.prior, self.as_in_r)

    def _effective(self) -> dict[str, Any]:
        """The settings that stand for others, such as a seed of None, with what they stand for."""
        effective = {
            "adjust": effective_adjust(self.adjust, self.as_in_r),
            "depth": effective_depth(self.depth, self.as_in_r),
            "seed": chosen_seed(self.seed),
        }
        return {name: value for name, value in effective.items() if value != getattr(self, name)}


def limma(
    data: PathwayScores | MatrixLike,
    design: Design,
    *,
    trend: TrendLike = "auto",
    robust: bool = False,
    weights: WeightsLike | None = None,
    min_effect: float = 0.0,
    prior: Prior | None = None,
    adjust: Adjust = "contrast",
    depth: Depth = "auto",
    seed: int | None = 0,
    as_in_r: bool = False,
    values_are: Kind | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
) -> LimmaResult:
    """Moderated tests of a `PathwayScores` or a samples x features frame; see `Limma`."""
    settings = dict(locals())
    del settings["data"], settings["design"], settings["executor"], settings["threads"]
    return Limma(**settings).test(data, design, executor=executor, threads=threads)
