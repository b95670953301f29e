"""Draws the main plots of a run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from cytepool._common.files import replacing
from cytepool._common.parallel import run_each
from cytepool.cli.labels import file_stem
from cytepool.inference.limma_result import LimmaResult
from cytepool.plots.standard import Plot, standard_plots
from cytepool.scoring.scores import PathwayScores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_CELL_TYPES = 10  # beyond which only the plots of the whole study are drawn unasked


def save_plot(draw: Callable[[], "Axes"], path: Path) -> str:
    """Returns a note if the results do not allow this plot, so that it does not cost the rest."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    try:
        figure = cast("Figure", draw().figure)
    except ValueError as error:
        return f"{path.name} is not drawn: {error}"
    try:
        with replacing(path) as draft:
            figure.savefig(draft)
    finally:
        plt.close(figure)
    return ""


def draw_plots(
    folder: Path, scores: PathwayScores, result: LimmaResult, groups: pd.Series | None, every: bool
) -> list[str]:
    """Writes PNG files, and returns a note on each plot that these results do not allow."""
    folder.mkdir()
    taken: set[str] = set()

    def draw(plot: Plot) -> str:
        kind, labels, function = plot
        return save_plot(function, folder / f"{file_stem(kind, labels, taken)}.png")

    plots, notes = list(standard_plots(scores, result, groups)), []
    if len(scores.cell_types) > MAX_CELL_TYPES and not every:
        plots = [(kind, labels, function) for kind, labels, function in plots if not labels]
        notes.append(
            f"The plots of single cell types are not drawn, since there are over {MAX_CELL_TYPES} "
            "cell types. To draw them, pass --all-files."
        )
    return [*notes, *filter(None, run_each(draw, plots, label="plots"))]
