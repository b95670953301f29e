"""Draws the main plots of a run."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from cytepool._common.parallel import run_each
from cytepool.cli.labels import file_stem
from cytepool.inference.limma_result import LimmaResult
from cytepool.plots.standard import Plot, standard_plots
from cytepool.scoring.scores import PathwayScores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CELL_TYPES = 10  # beyond which only the plots of the whole study are drawn unasked


def draw_plots(
    folder: Path, scores: PathwayScores, result: LimmaResult, groups: pd.Series | None, every: bool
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
            figure = cast("Figure", function().figure)
        except ValueError as error:
            return f"{name} is not drawn: {error}"
        try:
            figure.savefig(folder / name)
        finally:
            plt.close(figure)
        return ""

    plots, notes = list(standard_plots(scores, result, groups)), []
    if len(scores.cell_types) > MAX_CELL_TYPES and not every:
        plots = [(kind, labels, function) for kind, labels, function in plots if not labels]
        notes.append(
            f"The plots of single cell types are not drawn, since there are over {MAX_CELL_TYPES} "
            "cell types. To draw them, pass --all-files."
        )
    return [*notes, *filter(None, run_each(draw, plots, label="plots"))]
