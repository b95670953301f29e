"""Plots that check an analysis: the cells behind it, voom's trend and limma's prior."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cytepool._common.checks import check_whole
from cytepool._common.labels import count
from cytepool.data.cell_types import CellType, choose_cell_type, rows_of
from cytepool.data.cube import Cube
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.linear.reference_trend import REFERENCE
from cytepool.plots.grid import draw_grid, grid_size, name_samples
from cytepool.plots.groups import Variables, nest_groups
from cytepool.plots.sheet import size_of, when_sized
from cytepool.plots.style import (
    DOWN,
    INK,
    MANY_POINTS,
    MUTED,
    UP,
    add_caption,
    add_colour_bar,
    add_legend,
    add_title,
    drawing,
    name_axes,
    swatch,
)
from cytepool.plots.text import extent, font_size, line_height

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOO_FEW = "#f9cf7f"
COVARIATE_NAMES = {
    "mean": "Mean",
    "none": "Mean",
    "n_genes": "Genes in the set",
    REFERENCE: "Log variance in the reference",
}


def plot_cell_counts(
    cube: Cube,
    *,
    min_cells: int = 10,
    group_by: Variables = None,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The number of cells of each sample and cell type, orange where it is under `min_cells`.

    Those pseudobulks are left out of an analysis. Each cell type's name is followed by how many
    samples it keeps.

    Parameters
    ----------
    cube
        A `Cube` of cells.
    min_cells
        The fewest cells that a sample needs in a cell type, as for a `Scorer`.
    group_by
        As for `plot_pathway_scores`.
    width, footnote, ax
        As for `plot_pathways`. The matplotlib axes are returned.

    Examples
    --------
    >>> import cytepool as cp
    >>> plot_cell_counts(cp.simulate_study(seed=0).cube).get_yticklabels()[-1].get_text()
    'Dendritic cells (0/16)'
    """
    from matplotlib import colormaps, colors

    if not isinstance(cube, Cube):
        raise TypeError(f"cube must be a Cube; got {type(cube).__name__}.")
    check_whole("min_cells", min_cells, minimum=0)
    if cube.n_cells.isnull().all():
        raise ValueError("This cube holds bulk samples, which have no cells; see library_sizes.")
    table = cube.samples
    tiers = nest_groups(cube.condition if group_by is None else group_by, table, table.index)
    cells = cube.n_cells.to_numpy()[table.index.get_indexer(tiers[0].samples)].T
    least = max(min_cells, 1)
    kept = (cells >= least).sum(axis=1)
    rows = [f"{name} ({n}/{len(table)})" for name, n in zip(cube.cell_types, kept, strict=True)]
    blues = colors.ListedColormap(colormaps["Blues"](np.linspace(0.08, 1, 256)))
    norm = colors.LogNorm(least, max(cells.max(), 2 * least))
    # A log scale takes zero for a bad value.
    colours = {"cmap": blues.with_extremes(under=TOO_FEW, bad=TOO_FEW), "norm": norm}
    size = grid_size(len(rows), len(table), column=0.1 + 0.08 * len(f"{cells.max():,.0f}"))
    with drawing(ax, size, width=width, footnote=footnote) as ax:
        image = draw_grid(ax, cells, rows, colours)
        when_sized(ax, partial(name_samples, ax, tiers))
        add_title(ax, "Cells by sample and cell type")
        when_sized(
            ax, partial(_write_counts, ax, cells, (cells >= least) & (cells > norm.inverse(0.55)))
        )
        _plain_numbers(add_colour_bar(ax, image, "Cells").ax.xaxis, most=3)
        if (cells < least).any():
            too_few = f"Under {least:,} cells" if least > 1 else "No cells"
            add_legend(ax, {too_few: swatch("s", TOO_FEW, 8)})
        add_caption(ax, f"In brackets: the samples with at least {count(least, 'cell')}.")
    return ax


def plot_prior(
    result: LimmaResult,
    *,
    cell_type: str | None = None,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each residual variance against the trend's covariate, with the fitted prior.

    Variances are shrunk towards the line, the more so the more degrees of freedom the prior has.
    Without a trend, the axis holds a set's size or a gene's mean: if the points slope along it, use
    ``trend=``. Outliers, to which a robust prior gives fewer than half of its degrees of freedom,
    are marked. In R: ``limma::plotSA``.

    Parameters
    ----------
    result
        What `limma` or `limma_voom` returned.
    cell_type
        It may be left out where there is only one.
    width, footnote, ax
        As for `plot_pathways`. The matplotlib axes are returned.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets)
    >>> result = cp.limma(scores, cp.Design(scores, "~ donor + condition"))
    >>> ax = plot_prior(result, cell_type="Monocytes")
    """
    name, variances, prior = _of_cell_type(result, cell_type)
    noun = "gene set" if "gene_set" in variances else "gene"
    x, covariate = variances.get("covariate", variances["mean"]), prior["trend"]
    if covariate == "none" and result.genes:
        # Most scores have a mean near zero; it is a set's size that their variance follows.
        x, covariate = variances["gene_set"].map(result.genes[name].sizes), "n_genes"
    variances = variances.assign(x=x).sort_values("x")
    # A variance that is only rounding error would stretch the axis over 30 powers of ten.
    floor = 1e-12 * variances["residual_variance"].median()
    shown = variances[variances["residual_variance"] > floor]
    if shown.empty:
        raise ValueError(f"No {noun} has a residual variance to show.")
    outlying = shown["prior_df"] < prior["df"] / 2
    with drawing(ax, width=width, footnote=footnote) as ax:
        _scatter(ax, shown["x"][~outlying], shown["residual_variance"][~outlying])
        legend = {count(len(shown), noun): swatch("o", MUTED, 4)}
        if outlying.any():
            far = shown[outlying]
            ax.scatter(
                far["x"], far["residual_variance"], s=20, c=DOWN, marker="^", lw=0, gid="outliers"
            )
            legend[count(int(outlying.sum()), "outlier")] = swatch("^", DOWN, 5)
        if prior["df"] > 0:
            df = f"{prior['df']:.3g}" if np.isfinite(prior["df"]) else "infinite"
            legend[f"Prior, {df} df"] = _curve(ax, variances, "x", "prior_variance")
        ax.set_yscale("log")
        _plain_numbers(ax.yaxis, most=int(np.clip(size_of(ax)[1] / line_height() / 2, 3, 8)))
        if covariate not in ("mean", "none") and 0 < 10 * shown["x"].min() < shown["x"].max():
            ax.set_xscale("log")
            _plain_numbers(ax.xaxis, most=5)
        name_axes(ax, x=COVARIATE_NAMES.get(covariate, covariate), y="Residual variance")
        add_title(ax, "Variances and their prior", name)
        add_legend(ax, legend)
        if lacking := len(variances) - len(shown):
            add_caption(ax, f"Not shown: {count(lacking, noun)} without a residual variance.")
    return ax


def plot_voom_trend(
    result: LimmaResult,
    *,
    cell_type: str | None = None,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each gene's noise against its mean log count, with the curve that gave voom's weights.

    The curve should fall and level off. A hook at the left says that the expression filter has
    kept genes with too few counts. In R: ``limma::voom(plot=TRUE)``.

    Parameters
    ----------
    result
        What `limma_voom` returned.
    cell_type
        It may be left out where there is only one.
    width, footnote, ax
        As for `plot_pathways`. The matplotlib axes are returned.

    Examples
    --------
    >>> import cytepool as cp
    >>> cube = cp.simulate_study(seed=0).cube
    >>> result = cp.limma_voom(cube, cp.Design(cube, "~ donor + condition"))
    >>> ax = plot_voom_trend(result, cell_type="Monocytes")
    """
    if isinstance(result, LimmaResult) and "root_sd" not in result.variances:
        raise ValueError(
            f"This result of {result.method} has no voom trend. "
            "Give one of limma_voom, or use plot_prior."
        )
    name, variances, _ = _of_cell_type(result, cell_type)
    genes = variances.dropna(subset="root_sd").sort_values("log_count")
    with drawing(ax, width=width, footnote=footnote) as ax:
        _scatter(ax, genes["log_count"], genes["root_sd"])
        curve = _curve(ax, genes, "log_count", "root_sd_trend")
        name_axes(ax, x="Mean log₂ count", y="Square root of the standard deviation")
        add_title(ax, "voom's trend", name)
        add_legend(ax, {count(len(genes), "gene"): swatch("o", MUTED, 4), "Trend": curve})
    return ax


def _write_counts(ax: "Axes", cells: np.ndarray, is_dark: np.ndarray) -> None:
    """Writes each number in its square, if all fit."""
    needed = extent(f"{cells.max():,.0f}", "small")[0] + 0.03, line_height("small")
    if (np.divide(size_of(ax), cells.shape[::-1]) >= needed).all():
        look: dict[str, Any] = {"ha": "center", "va": "center", "size": font_size("small")}
        for (row, column), n in np.ndenumerate(cells):
            ink = "white" if is_dark[row, column] else INK
            ax.text(column, row, f"{n:,.0f}", color=ink, in_layout=False, **look)


def _of_cell_type(
    result: LimmaResult, cell_type: str | None
) -> tuple[CellType, pd.DataFrame, pd.Series]:
    """One cell type's name, variances and prior."""
    if not isinstance(result, LimmaResult):
        raise TypeError(f"result must come from limma or limma_voom; got {type(result).__name__}.")
    name = choose_cell_type(cell_type, result.cell_types, result.dropped)
    return name, rows_of(result.variances, name), rows_of(result.prior, name).iloc[0]


def _scatter(ax: "Axes", x: pd.Series, y: pd.Series) -> None:
    area, alpha = (12, 0.6) if len(x) < 1000 else (4, 0.35)
    ax.scatter(x, y, area, MUTED, lw=0, alpha=alpha, rasterized=len(x) > MANY_POINTS, gid="points")


def _curve(ax: "Axes", frame: pd.DataFrame, x: str, y: str) -> Any:
    return ax.plot(frame[x].to_numpy(), frame[y].to_numpy(), color=UP, lw=1.8, gid="curve")[0]


def _plain_numbers(axis: Any, most: int) -> None:
    """Labels a log axis 10, 20, 50, 100; evenly if it is short, by powers of ten if long.

    `most` is about how many numbers have room.
    """
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    powers = ticker.LogLocator(
        subs=(1, 2, 5) if 3 * np.log10(high / low) < most else (1,), numticks=most + 1
    )
    axis.set_major_locator(
        powers if high > 6 * low else ticker.MaxNLocator(min(most, 5), steps=[1, 2, 5])
    )
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())
