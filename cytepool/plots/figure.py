"""The figure that a plot makes for itself. This file loads matplotlib, so import it late."""

from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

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
