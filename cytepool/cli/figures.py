"""Draws the main plots of a run."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from cytepool._common.parallel import run_each
from cytepool.cli.labels import file_stem
from cytepool.data.cell_types import CellType
from cytepool.data.cube import BULK
from cytepool.linear_models.limma_result import LimmaResult
from cytepool.plots.diagnostics import plot_cell_counts, plot_prior
from cytepool.plots.heatmaps import plot_pathway_scores
from cytepool.plots.pathways import plot_pathways
from cytepool.plots.volcano import plot_volcano
from cytepool.scoring.scores import PathwayScores

# The kind of plot, the labels that tell it from others of its kind, and what draws it.
Plot: TypeAlias = tuple[str, list[str], Callable[[], Any]]


def draw_plots(
    folder: Path, scores: PathwayScores, result: LimmaResult, groups: pd.Series | None
) -> list[str]:
    """Writes PNG files, and returns a note on each plot that these results do not allow."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    folder.mkdir()
    taken: set[str] = set()

    def draw(plot: Plot) -> str:
        kind, labels, function = plot
        name = f"{file_stem(kind, labels, taken)}.png"
        try:
            figure = function().figure
        except ValueError as error:
            return f"{name} is not drawn: {error}"
        try:
            figure.savefig(folder / name)
        finally:
            plt.close(figure)
        return ""

    return list(filter(None, run_each(draw, list(_plots(scores, result, groups)), label="plots")))


def _plots(scores: PathwayScores, result: LimmaResult, groups: pd.Series | None) -> Iterator[Plot]:
    yield "pathways", [], partial(plot_pathways, result)
    if scores.cube is not None and scores.cube.n_cells.notnull().any():
        least = scores.settings["min_cells"]
        yield "cell_counts", [], partial(plot_cell_counts, scores.cube, min_cells=least)
    table = result.table()
    names: list[CellType] = [*scores.cell_types] or [None]
    for name in names:
        labels = [] if name is None or scores.cell_types == [BULK] else [name]
        heatmap = partial(plot_pathway_scores, scores, cell_type=name, group_by=groups)
        yield "scores", labels, heatmap
        tests = table if name is None else table[table["cell_type"] == name]
        if len(tests):
            yield "prior", labels, partial(plot_prior, result, cell_type=name)
        # An F-test has no effect to put on a volcano's axis.
        signed = set(tests.dropna(subset="effect")["contrast"]) if "effect" in tests else set()
        for contrast in filter(signed.__contains__, result.contrasts):
            volcano = partial(plot_volcano, result, cell_type=name, contrast=contrast)
            yield "volcano", [*labels, contrast], volcano
