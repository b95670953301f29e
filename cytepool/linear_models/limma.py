"""The three steps of limma in one call, for every cell type."""

from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from cytepool._common.checks import check_number, check_whole
from cytepool._common.summary import Configured
from cytepool.data.cell_types import CellType, analyse_cell_types
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog, join_dropped
from cytepool.data.matrices import as_cohort
from cytepool.linear_models.alignment import labelled_weights, of_cell_type
from cytepool.linear_models.claims import model_of_scores
from cytepool.linear_models.depth import Depth, diagnose_depth, refuse_raw_counts
from cytepool.linear_models.depth_adjustment import Adjusted, adjust_for_depth, weight_table
from cytepool.linear_models.design import Design, NumericDesign, check_design
from cytepool.linear_models.errors import Errors
from cytepool.linear_models.fit import LinearFit, contrasts_fit, fit_linear_model
from cytepool.linear_models.limma_result import LimmaResult
from cytepool.linear_models.moderation import moderate
from cytepool.linear_models.prior_choice import PriorChoice
from cytepool.linear_models.priors import Prior
from cytepool.linear_models.results import (
    Adjust,
    absent_samples,
    adjust_and_sort,
    describe_test,
    effective_options,
    stack_cell_types,
)
from cytepool.linear_models.thinning import ScoredCellType, chosen_seed, with_thinned
from cytepool.scoring.scores import PathwayScores


@dataclass(frozen=True, eq=False)
class Tested:
    """One cell type's rows of each frame of a result."""

    tests: pd.DataFrame
    prior: pd.DataFrame
    variances: pd.DataFrame
    safeguards: pd.DataFrame
    samples: pd.Index  # those that the data had, fitted or not
    depth: pd.DataFrame
    depth_weights: pd.Series | None = None
    thinned_scores: pd.DataFrame | None = None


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
        findings. "auto" adjusts a cube's cell type if depth tracks one of its contrasts: it scores
        thinned counts, weights the samples by their size, and gives a prior that it chose at most
        8 df. "adjust" does so in every cell type. "ignore" never does. `LimmaResult.depth`
        records it.
    seed
        Seeds the thinning. None takes a fresh one, and records it in the result's `settings`.
    as_in_r
        Gives R's numbers: no safeguard acts, `depth` "auto" means "ignore", and `adjust`
        "contrast" means "cell_type".

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets, min_size=5)
    >>> design = Design(scores, "~ donor + condition")
    >>> Limma().test(scores, design).table().columns[:5].tolist()
    ['cell_type', 'contrast', 'gene_set', 'n_genes', 'effect']
    """

    trend: Any = "auto"
    robust: bool = False
    _: KW_ONLY
    weights: Any = None
    min_effect: float = 0.0
    prior: Prior | None = None
    adjust: Adjust = "contrast"
    depth: Depth = "auto"
    seed: int | None = 0
    as_in_r: bool = False

    def __post_init__(self) -> None:
        self._choice(self.trend)
        effective_options(self.adjust, self.depth, self.as_in_r)
        check_number("min_effect", self.min_effect, minimum=0)
        check_whole("seed", self.seed, minimum=0, optional=True)

    def test(
        self, data: Any, design: Design, *, executor: Executor | None = None, **settings: Any
    ) -> LimmaResult:
        """Tests a `PathwayScores`, or each column of a samples x features frame.

        A frame is used as it is, so one that plainly holds raw counts is refused. An `executor`
        tests the cell types side by side, and `settings` hold for this call only.
        """
        check_design(design)
        if settings := self._resolved(settings):
            return replace(self, **settings).test(data, design, executor=executor)
        if isinstance(data, Cube):
            raise TypeError("A Cube holds counts: score it first, or use limma_voom for its genes.")
        if not isinstance(data, PathwayScores):
            tested, dropped = analyse_cell_types(
                partial(self._test_features, design), {None: data}, verb="tested"
            )
            dropped = join_dropped([absent_samples(design, tested[None].samples), dropped])
            return self._assemble(tested, dropped, design)
        parts = {name: ScoredCellType.of(data, name) for name in data._genes}
        work = partial(self._test_sets, design)
        tested, dropped = analyse_cell_types(work, parts, verb="tested", executor=executor)
        dropped = join_dropped([data.dropped, absent_samples(design, data.samples.index), dropped])
        return self._assemble(tested, dropped, design, data)

    def choose_prior(self, fit: LinearFit) -> Prior:
        """The prior for one cell type's fit. A subclass may return its own, uncapped."""
        return self._choice(self.trend).choose(fit)

    def _resolved(self, settings: dict[str, Any]) -> dict[str, Any]:
        """One call's `settings` or, once there are none, the values that stand in for others."""
        if settings:
            return settings
        adjust, depth = effective_options(self.adjust, self.depth, self.as_in_r)
        final = {"adjust": adjust, "depth": depth, "seed": chosen_seed(self.seed)}
        return {name: value for name, value in final.items() if value != getattr(self, name)}

    def _choice(self, trend: Any) -> PriorChoice:
        return PriorChoice(trend, self.robust, self.prior, self.as_in_r)

    def _test_sets(self, design: Design, part: ScoredCellType, log: DropLog) -> Tested:
        assert self.seed is not None
        weights = of_cell_type(self.weights, log.cell_type)
        return self._moderate(adjust_for_depth(part, design, weights, self.depth, self.seed), log)

    def _test_features(self, design: Design, values: Any, log: DropLog) -> Tested:
        refuse_raw_counts(as_cohort(values, "feature").values)
        fit = fit_linear_model(values, design, weights=of_cell_type(self.weights, None))
        return self._moderate(
            Adjusted(fit, diagnose_depth(fit._model, design, None, self.depth)), log
        )

    def _moderate(self, adjusted: Adjusted, log: DropLog) -> Tested:
        fit, choice = adjusted.fit, self._choice(of_cell_type(self.trend, log.cell_type))
        errors = Errors(contrasts_fit(fit), choice, self.choose_prior, adjusted.record)
        statistics = moderate(errors, self.min_effect)
        log.extend(statistics.dropped)
        variances = statistics.variances
        prior = {
            "prior": repr(statistics.prior).removesuffix("()"),
            "trend": statistics._trend or "none",
            "df": variances["prior_df"].max(),
            "variance": variances["prior_variance"].median(),
        }
        if fit.correlation is not None:
            prior["correlation"] = fit.correlation
        return Tested(
            statistics._tests,
            pd.DataFrame([prior]),
            variances.reset_index(),
            statistics.safeguards,
            fit._offered,
            adjusted.record,
            adjusted.weights,
            adjusted.thinned_scores,
        )

    def _assemble(
        self,
        tested: dict[CellType, Tested],
        dropped: pd.DataFrame,
        design: Design,
        scores: PathwayScores | None = None,
    ) -> LimmaResult:
        def each(name: str) -> dict[CellType, Any]:
            parts = {key: getattr(part, name) for key, part in tested.items()}
            return {key: part for key, part in parts.items() if part is not None}

        depth, weights = stack_cell_types(each("depth")), each("depth_weights")
        if weights:
            ratios = {name: own.max() / own.min() for name, own in weights.items()}
            depth["weight_ratio"] = depth["cell_type"].map(ratios)
        thinned = each("thinned_scores")
        return LimmaResult(
            _table=adjust_and_sort(stack_cell_types(each("tests")), self.adjust),
            _genes={} if scores is None else {name: scores._genes[name] for name in tested},
            _design=None if scores is None else NumericDesign.of(design),
            _weights=None if scores is None else labelled_weights(self.weights, design.samples),
            model=None if scores is None else model_of_scores(scores.competitive),
            safeguards=stack_cell_types(each("safeguards")),
            prior=stack_cell_types(each("prior")),
            variances=stack_cell_types(each("variances")),
            depth=depth,
            adjusted_scores=with_thinned(scores, thinned) if scores and thinned else None,
            depth_weights=weight_table(weights, design, list(scores._genes if scores else tested))
            if weights
            else None,
            **describe_test(self, design, dropped),
        )


def limma(
    data: Any,
    design: Design,
    *,
    trend: Any = "auto",
    robust: bool = False,
    weights: Any = None,
    min_effect: float = 0.0,
    prior: Prior | None = None,
    adjust: Adjust = "contrast",
    depth: Depth = "auto",
    seed: int | None = 0,
    as_in_r: bool = False,
    executor: Executor | None = None,
) -> LimmaResult:
    """Moderated tests of a `PathwayScores` or a samples x features frame; see `Limma`."""
    settings = dict(locals())
    del settings["data"], settings["design"], settings["executor"]
    return Limma(**settings).test(data, design, executor=executor)
