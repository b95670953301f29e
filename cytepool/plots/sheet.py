"""What a plot has asked for while it is being drawn. Lengths are in inches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Affine2D, Transform


@dataclass(eq=False)
class Sheet:
    """Some axes, and what goes around them once their size is known.

    Until then, the axes of our own figure fill it, and their labels hang over its edges.
    """

    ax: "Axes"
    is_own: bool = False
    width: float | None = None  # of the whole figure, if that is fixed
    keys_below: bool = False
    x_name: str = ""
    y_name: str = ""
    title: list[str] = field(default_factory=list)
    subtitle: str = ""
    footnotes: list[str] = field(default_factory=list)
    keys: list[tuple[Any, "Affine2D"]] = field(default_factory=list)  # each with what moves it
    waiting: list[Callable[[], object]] = field(default_factory=list)

    def resize(self, width: float, height: float) -> None:
        """Sets the size of the axes, unless they are the caller's."""
        if self.is_own:
            self.ax.figure.set_size_inches(width, height, forward=False)  # type: ignore[union-attr]


_OPEN: dict["Axes", Sheet] = {}


@contextmanager
def opened(sheet: Sheet) -> Iterator[None]:
    _OPEN[sheet.ax] = sheet
    try:
        yield
    finally:
        del _OPEN[sheet.ax]


def sheet_of(ax: "Axes") -> Sheet:
    """The sheet of axes that are being drawn on, within `style.drawing`."""
    return _OPEN[ax]


def when_sized(ax: "Axes", draw: Callable[[], object]) -> None:
    """Puts off what depends on the size of the axes, until the labels and keys have their room."""
    sheet_of(ax).waiting.append(draw)


def size_of(ax: "Axes") -> tuple[float, float]:
    """The width and height of the axes. Outside `when_sized`, the width may be an estimate."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def inches_from(ax: "Axes", x: float, y: float) -> "Transform":
    """Inches from a point of the axes, such as (1, 1) for the upper right corner."""
    from matplotlib.transforms import ScaledTranslation

    return ax.figure.dpi_scale_trans + ScaledTranslation(x, y, ax.transAxes)  # type: ignore[arg-type]
