"""limma for counts, gene by gene in each cell type."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.checks import check_number
from cytepool.data.cell_types import analyse_cell_types, split_study
from cytepool.data.cohort import Cohort, Pseudobulks, Selection
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse, DropLog, join_dropped
from cytepool.data.expression_filter import DEFAULT_FILTER, ExpressionFilter
from cytepool.linear_models.alignment import aligned_weights, of_cell_type
from cytepool.linear_models.confirmation import FEW_DF, CountModels, confirm_by_counts
from cytepool.linear_models.depth import Depth, diagnose_depth
from cytepool.linear_models.depth_adjustment import Adjusted, refit_by_size
from cytepool.linear_models.design import Design, check_design
from cytepool.linear_models.fit import LinearFit, fit_linear_model
from cytepool.linear_models.limma import Limma, Tested
from cytepool.linear_models.limma_result import LimmaResult
from cytepool.linear_models.lowess import lowess
from cytepool.linear_models.priors import Prior
from cytepool.linear_models.results import Adjust, absent_samples
from cytepool.linear_models.safeguards import safeguard_table

PRIOR_COUNT = 0.5


@dataclass(frozen=True, eq=False)
class VoomWeights:
    """One cell type's counts made ready for a linear model.

    Attributes
    ----------
    log_cpm : pandas.DataFrame
        Samples x genes.
    weights : pandas.DataFrame
        The inverse of each value's predicted variance.
    trend : pandas.DataFrame
        By gene: the mean `log_count`, the square root of the residual standard deviation
        (`root_sd`), and the lowess curve through them (`root_sd_trend`).
    """

    log_cpm: pd.DataFrame
    weights: pd.DataFrame
    trend: pd.DataFrame


@dataclass(kw_only=True, repr=False, eq=False)
class LimmaVoom(Limma):
    """Which genes differ between samples, in each cell type of a cube?

    The log of a low count is noisy. voom fits the genes' standard deviations against their mean
    log counts, and weights each value by the inverse variance that its fitted count predicts.
    `Limma` then tests the weighted log-CPM, so an `effect` is a log2 fold change. With blocks, the
    weights and the correlation are each estimated twice, in turn.

    voom's weights follow the counts, but few cells vary more than their counts suggest. Adjusting
    for `depth` therefore weights each sample by its size as well. It thins nothing, and so takes
    no `seed`.

    Where depth is adjusted, or there are at most 6 residual degrees of freedom, a quasi-likelihood
    test of the counts must confirm each gene. `p_value` is then the larger of the two, or 1 if
    their signs disagree, while the effect, its interval and `t` stay voom's.

    The result's `variances` also hold the columns of `VoomWeights.trend`.

    Law et al. (2014), Genome Biology 15:R29. In R: ``limma::voom`` before ``lmFit``.

    Parameters
    ----------
    cell_type, min_cells, expression_filter
        The choice of samples and genes, as for `Scorer`.
    span
        The share of the genes that each part of the lowess curve sees. By default it is
        min(1, 0.3 + 0.7 (50 / genes)^(1/3)), as in limma since 3.66; before that it was 0.5.
        The rest is as for `Limma`, whose `weights` multiply voom's.

    Examples
    --------
    >>> import cytepool as cp
    >>> cube = cp.simulate_study(seed=0).cube
    >>> LimmaVoom().test(cube, Design(cube, "~ donor + condition")).table().columns[:4].tolist()
    ['cell_type', 'contrast', 'gene', 'effect']
    """

    cell_type: str | Sequence[str] | None = None
    min_cells: int = 10
    expression_filter: ExpressionFilter | None = DEFAULT_FILTER
    span: float | None = None
    seed: int = field(default=0, init=False)  # takes the inherited setting away

    def __post_init__(self) -> None:
        super().__post_init__()
        self._selection()
        if self.span is not None:
            check_number("span", self.span, minimum=0.01, maximum=1)

    def test(
        self, data: Any, design: Design, *, executor: Executor | None = None, **settings: Any
    ) -> LimmaResult:
        """Tests the genes of a `Cube`."""
        _check_arguments(data, design)
        if settings := self._resolved(settings):
            return replace(self, **settings).test(data, design, executor=executor)
        study = split_study(data, self.cell_type)
        work = partial(self._test_counts, design)
        tested, dropped = analyse_cell_types(work, study.parts, verb="tested", executor=executor)
        dropped = join_dropped(
            [study.dropped, absent_samples(design, study.samples.index), dropped]
        )
        return self._assemble(tested, dropped, design)

    def voom(self, cube: Cube, design: Design, cell_type: str | None = None) -> VoomWeights:
        """The first step alone, for one cell type, before any adjustment for depth."""
        _check_arguments(cube, design)
        cohort = cube._cohort(cell_type, self._selection())
        return _voom(cohort, design, of_cell_type(self.weights, cell_type), self.span)

    def _selection(self) -> Selection:
        return Selection("counts", self.min_cells, self.expression_filter)

    def _test_counts(self, design: Design, part: Pseudobulks | Cohort, log: DropLog) -> Tested:
        assert isinstance(part, Pseudobulks)
        cohort = self._selection().cohort(part, log)
        weights = of_cell_type(self.weights, log.cell_type)
        voom = _voom(cohort, design, weights, self.span)
        fit = fit_linear_model(voom.log_cpm, design, weights=voom.weights)
        depth, own = diagnose_depth(fit._model, design, part, self.depth), None
        if depth["adjusted"].any():
            fit, own = refit_by_size(fit, voom.log_cpm, voom.weights, part)
        tested = self._moderate(Adjusted(fit, depth, own), log)
        if not self.as_in_r and (own is not None or self.prior is None):
            counts, max_df = CountModels(fit, cohort, weights), FEW_DF if own is None else np.inf
            tests, raised = confirm_by_counts(tested.tests, counts, depth, max_df)
            acted = safeguard_table([*tested.safeguards.itertuples(index=False), *raised])
            tested = replace(tested, tests=tests, safeguards=acted)
        return replace(tested, variances=tested.variances.join(voom.trend, on="gene"))


def _check_arguments(cube: object, design: object) -> None:
    check_design(design)
    if not isinstance(cube, Cube):
        raise TypeError(f"voom needs a Cube; got {type(cube).__name__}. See Cube.from_counts.")


def _voom(cohort: Cohort, design: Design, own_weights: Any, span: float | None) -> VoomWeights:
    assert cohort.pseudobulks is not None
    assert cohort.library_sizes is not None
    counts, log_sizes = (
        cohort.pseudobulks.counts,
        np.log2((cohort.library_sizes[:, None] + 1) / 1e6),
    )
    frame = partial(pd.DataFrame, index=cohort.samples, columns=cohort.genes, copy=False)
    values = np.log2(counts + PRIOR_COUNT)
    values -= log_sizes
    log_cpm, expressed = frame(values), counts.any(axis=0)
    table = design.samples.iloc[design.model(cohort.samples).rows]
    given = aligned_weights(own_weights, table, cohort.genes, None)

    def weigh(fit: LinearFit) -> VoomWeights:
        trend = pd.DataFrame(
            {"log_count": fit.mean + log_sizes.mean(), "root_sd": fit.residual_variance**0.25}
        )
        points = trend.reindex(cohort.genes)[expressed].dropna().to_numpy()
        if len(points) < 2:
            raise CannotAnalyse("voom needs at least two genes to fit its trend")
        x, curve = lowess(points[:, 0], points[:, 1], span or _span(len(points)))
        if curve.min() <= 0:
            raise CannotAnalyse("voom's trend predicts no variance; filter out constant genes")
        fitted = fit.fitted_values.reindex(index=cohort.samples, columns=cohort.genes, fill_value=0)
        # Gene by gene, since interp looks first where it found the last value.
        predicted = np.interp(fitted.to_numpy().T + log_sizes.T, x, curve).T
        predicted *= predicted
        trend["root_sd_trend"] = np.interp(trend["log_count"], x, curve)
        return VoomWeights(log_cpm, frame(given / (predicted * predicted)), trend)

    independent = None if design.block is None else 0.0
    voom = weigh(fit_linear_model(log_cpm, design, weights=own_weights, correlation=independent))
    if design.block is None:
        return voom
    correlation = fit_linear_model(log_cpm, design, weights=voom.weights).correlation
    return weigh(fit_linear_model(log_cpm, design, weights=own_weights, correlation=correlation))


def _span(n_genes: int) -> float:
    return float(min(1, 0.3 + 0.7 * (50 / n_genes) ** (1 / 3)))


def limma_voom(
    cube: Cube,
    design: Design,
    *,
    cell_type: str | Sequence[str] | None = None,
    min_cells: int = 10,
    expression_filter: ExpressionFilter | None = DEFAULT_FILTER,
    span: float | None = None,
    trend: Any = "auto",
    robust: bool = False,
    weights: Any = None,
    min_effect: float = 0.0,
    prior: Prior | None = None,
    adjust: Adjust = "contrast",
    depth: Depth = "auto",
    as_in_r: bool = False,
    executor: Executor | None = None,
) -> LimmaResult:
    """Moderated tests of each gene in each cell type of a cube; see `LimmaVoom`."""
    settings = dict(locals())
    del settings["cube"], settings["design"], settings["executor"]
    return LimmaVoom(**settings).test(cube, design, executor=executor)
