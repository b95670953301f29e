"""The enrichment plot of a gene-set test."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytepool._common.labels import choose_one, locate
from cytepool.data.cell_types import choose_cell_type, rows_of
from cytepool.plots.findings import caveat_of, row_titles, title_of
from cytepool.plots.style import add_caption, add_title, drawing, name_axes
from cytepool.plots.walk import draw_walk, name_leading_edge
from cytepool.scoring.walk import leading_edge, walk_path
from cytepool.set_tests.results import GeneSetTestResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURES = {
    "normalized_score": "normalized score",
    "p_value": "p",
    "adjusted_p_value": "adjusted p",
    "fdr": "FDR",
    "s": "s",
}


def plot_enrichment(
    result: GeneSetTestResult,
    gene_set: str,
    *,
    cell_type: str | None = None,
    contrast: str | None = None,
    raw_names: bool = False,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Where a set's genes lie in the ranking of all genes, with GSEA's running sum.

    For GSEA this is the walk that was tested. For any other test the genes are ranked by t, and
    the walk only describes the set. In R: ``fgsea::plotEnrichment``.

    Parameters
    ----------
    cell_type, contrast
        Each may be left out where the result has only one.
    raw_names, width, footnote, ax
        As for `plot_pathways`.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> design = cp.Design(study.cube, "~ donor + condition")
    >>> result = cp.gene_set_test(study.cube, study.gene_sets, design, "gsea", cell_type="T cells")
    >>> ax = plot_enrichment(result, "Cell cycle")
    """
    if not isinstance(result, GeneSetTestResult):
        raise TypeError(
            f"result must come from gene_set_test; got {type(result).__name__}. "
            "For the walk behind a score, use plot_walk."
        )
    cell_type = choose_cell_type(cell_type, result.cell_types, result.dropped)
    table, ranking = rows_of(result.tests, cell_type), rows_of(result.ranking, cell_type)
    contrast = choose_one(contrast, pd.Index(ranking["contrast"].unique()), "contrast")
    table, ranking = (frame[frame["contrast"] == contrast] for frame in (table, ranking))
    if not isinstance(gene_set, str | int):
        raise TypeError(f"gene_set must be one name; got {gene_set!r}.")
    row = table.iloc[locate(gene_set, pd.Index(table["gene_set"]), "tested gene set")[0]]

    scores, sets = ranking["score"].to_numpy(), result.genes[cell_type]
    members = pd.Index(ranking["gene"]).get_indexer(list(sets[row["gene_set"]]))
    order, heights = walk_path(scores, members, np.abs(scores) ** result.walk_weight)
    if np.isnan(heights).any():
        raise ValueError(
            f"The set {row['gene_set']!r} has no walk: it holds every gene, or none that moved."
        )
    leading = leading_edge(order, heights, members)
    position = np.argsort(order)
    figures = ", ".join(f"{words} = {row[key]:.3g}" for key, words in FIGURES.items() if key in row)
    with drawing(ax, (4.4, 2.6), width=width, footnote=footnote) as ax:
        draw_walk(ax, heights, position[members], position[leading])
        name_axes(
            ax,
            x=f"Rank of the gene, from up to down: {title_of(result, contrast)}",
            y="Running sum",
        )
        higher = result.directions.get(contrast)
        title = row_titles(result, raw_names)[row["gene_set"]]
        add_title(ax, title, cell_type, subtitle=f"Up: higher {higher}" if higher else "")
        add_caption(
            ax,
            f"{result.method}: {row['direction']}, {figures}.",
            "" if "leading_edge" in row else "The walk, over t, is not what was tested.",
            caveat_of(result),
            "It ignores the set's weights and signs." if sets.is_weighted else "",
            name_leading_edge(ranking["gene"].to_numpy()[leading]),
        )
    return ax
