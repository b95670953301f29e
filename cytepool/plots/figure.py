"""Our subclasses of matplotlib's artists. This file loads matplotlib, so import it late."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rc_context, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from cytepool.plots.sheet import size_of

FOR_PRINT: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    # Hinted letters snap to pixels, so that a label's width would depend on the resolution.
    "text.hinting": "no_hinting",
}


class PlotFigure(Figure):
    """Keeps the fonts that it was laid out for, and saves its text as text that can be edited."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        fonts = {key: rcParams[key] for key in rcParams if key.startswith("font.")}
        self.text_settings: dict[Any, Any] = {**fonts, **FOR_PRINT}

    def draw(self, renderer: RendererBase) -> None:
        with rc_context(self.text_settings):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(self.text_settings):
            super().savefig(*arguments, **options)


class OnResize(Artist):
    """Calls `react` before the axes are drawn at a new size, as under a constrained layout."""

    def __init__(self, ax: Axes, react: Callable[[], object]) -> None:
        super().__init__()
        self.ax, self.react, self.size = ax, react, size_of(ax)
        self.set(zorder=-1, in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        if not np.allclose(size_of(self.ax), self.size):
            self.size = size_of(self.ax)
            self.react()
