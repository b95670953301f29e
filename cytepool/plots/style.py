"""What all plots share: colours, a figure that fits its content, a title, keys and a footnote.

A plot draws within `drawing`, and may call the `add_` functions in any order. Type follows
matplotlib's settings (see `text.font_size`), which no plot changes. Lengths are in inches.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from cytepool._common.checks import check_flag, check_number
from cytepool.data.cube import BULK
from cytepool.plots.sheet import Sheet, inches_from, opened, sheet_of
from cytepool.plots.text import LITERAL, extent, font_families, font_size, scaled, wrap, wrap_all

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colorbar import Colorbar

# Blue against red or orange stays apart in the common kinds of colour blindness.
UP, DOWN, ACCENT = "#b2182b", "#2166ac", "#e69f00"
INK, MUTED, FAINT = "#222222", "#666666", "#b5b5b5"
MISSING = "#8c8c8c"
# Okabe and Ito's colours, which stay apart likewise.
GROUP_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", INK]
# Beyond this many points, a PDF or SVG holds them as an image.
MANY_POINTS = 5000
ENTRIES_IN_COLUMN = 20  # of a legend beside the axes


@contextmanager
def drawing(
    ax: "Axes | None",
    size: tuple[float, float] = (4.4, 3.2),
    *,
    width: float | None,
    footnote: bool,
) -> Iterator["Axes"]:
    """The caller's axes, or new ones whose figure then fits around their labels.

    `size` suits the axes at 10 points. `ax`, `width` and `footnote` are the user's arguments.
    """
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes

    from cytepool.plots.arrangement import Arrangement
    from cytepool.plots.figure import FOR_PRINT, PlotFigure

    check_flag("footnote", footnote)
    if ax is not None:
        if not isinstance(ax, Axes):
            raise TypeError(f"ax must be one matplotlib Axes, or None; got {type(ax).__name__}.")
        if width is not None:
            raise ValueError(
                "Give ax or width, but not both: width sizes a new figure, and ax already has one."
            )
        with opened(sheet := Sheet(ax)):
            yield _styled(ax)
            Arrangement(sheet).finish(footnote)
        return

    across, up = map(scaled, size)
    keys_below = False
    if width is not None:
        check_number("width (in inches)", width, minimum=1.5, maximum=50)
        keys_below = width < scaled(6.4)
        estimate = max(width - scaled(0.75 if keys_below else 2.5), 0.5)
        across, up = estimate, up * min(1, estimate / across) ** 0.6
    with plt.rc_context(FOR_PRINT | {"font.family": font_families()}):
        figure = plt.figure(figsize=(across, up), dpi=150, layout="none", FigureClass=PlotFigure)
        try:
            ax = figure.add_subplot()
            ax.set_position((0, 0, 1, 1))
            with opened(sheet := Sheet(ax, is_own=True, width=width, keys_below=keys_below)):
                yield _styled(ax)
                Arrangement(sheet).finish(footnote)
        except BaseException:
            plt.close(figure)
            raise


def _styled(ax: "Axes") -> "Axes":
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params("x", labelsize=font_size("column"), length=3)
    ax.tick_params("y", labelsize=font_size("row"), length=3)
    ax.grid(False)
    return ax


def name_axes(ax: "Axes", *, x: str = "", y: str = "") -> None:
    sheet = sheet_of(ax)
    sheet.x_name, sheet.y_name = x, y


def add_title(ax: "Axes", *lines: str | None, subtitle: str = "") -> None:
    """A title, over a line of small print. None and a bulk cube's "bulk" are skipped."""
    sheet = sheet_of(ax)
    sheet.title, sheet.subtitle = [line for line in lines if line and line != BULK], subtitle


def add_caption(ax: "Axes", *sentences: str) -> None:
    """Adds to the footnote, which the user may have turned off."""
    sheet_of(ax).footnotes.extend(filter(None, sentences))


def diverging(values: np.ndarray, limit: float | None = None) -> dict[str, Any]:
    """The `cmap` and `norm` of a scale with white at zero, which a few outliers cannot bleach."""
    from matplotlib import colormaps, colors

    sizes = np.abs(values[np.isfinite(values)])
    if limit is None and sizes.any():
        usual = np.quantile(sizes, 0.99)
        limit = usual if 0 < 1.5 * usual < sizes.max() else sizes.max()
    limit = limit or 1.0
    scale = colormaps["RdBu_r"].with_extremes(bad=MISSING)
    return {"cmap": scale, "norm": colors.Normalize(-limit, limit)}


def add_colour_bar(ax: "Axes", coloured: Any, label: str, **options: Any) -> "Colorbar":
    """A level bar among the keys, with a pointed end where values lie beyond it."""
    from matplotlib import ticker, transforms

    values, norm = np.ma.compressed(coloured.get_array()), coloured.norm
    ends = int((values < norm.vmin).any()) + 2 * int((values > norm.vmax).any())
    shift, length = transforms.Affine2D(), scaled(1.25)
    place = ax.inset_axes((0, 0, length, scaled(0.11)), transform=shift + inches_from(ax, 1, 1))
    plain: dict[str, Any] = {
        "ticks": _bar_ticks(norm.vmin, norm.vmax, length),
        "format": ticker.FuncFormatter(_number),
    }
    options = plain | options
    extend = ("neither", "min", "max", "both")[ends]
    bar = ax.figure.colorbar(
        coloured, cax=place, orientation="horizontal", extend=extend, **options
    )
    text = wrap(label, 1.2 * length, "key title")
    place.set_title(text, loc="left", y=1, pad=4, size=font_size("key title"), **LITERAL)
    place.tick_params(labelsize=font_size("key"), length=2, pad=2)
    place.set_in_layout(False)
    sheet_of(ax).keys.append((place, shift))
    return bar


def add_legend(ax: "Axes", entries: Mapping[str, Any], *, title: str = "") -> None:
    """A legend of artists by label, among the keys. There may be several."""
    from matplotlib.legend import Legend
    from matplotlib.transforms import Affine2D

    sheet, shift, em = sheet_of(ax), Affine2D(), font_size("key") / 72
    room = sheet.width - 0.15 if sheet.width and sheet.keys_below else scaled(2.2)
    labels = wrap_all(entries, room - 2 * em, "key", 3)
    if sheet.keys_below:
        n_columns = _columns_within(labels, room)
    else:
        n_columns = math.ceil(len(labels) / ENTRIES_IN_COLUMN)
    # matplotlib skips a label that starts with an underscore, so the labels go in afterwards.
    legend = Legend(
        ax,
        list(entries.values()),
        ["entry"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=shift + inches_from(ax, 1, 1),
        ncols=n_columns,
        borderaxespad=0,
        borderpad=0,
        frameon=False,
        fontsize=font_size("key"),
        labelspacing=0.45,
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=1,
        alignment="left",
        title=wrap(title, room, "key title"),
    )
    legend.get_title().set(size=font_size("key title"), **LITERAL)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    if ax.legend_ is None:
        ax.legend_ = legend  # where ax.get_legend() finds it
    else:
        ax.add_artist(legend)
    legend.set(clip_on=False, in_layout=False)
    sheet.keys.append((legend, shift))


def swatch(marker: str, colour: str, size: float = 6, edge: str | None = None) -> Any:
    """A marker for a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], ls="", marker=marker, ms=size, mfc=colour, mec=edge or colour, mew=0.8)


def _columns_within(labels: list[str], room: float) -> int:
    """The most columns in which a legend fits."""
    em = font_size("key") / 72
    widths = np.array([extent(label, "key")[0] + 2.6 * em for label in labels])
    for n_columns in range(len(labels), 1, -1):
        if sum(column.max() for column in np.array_split(widths, n_columns)) - em <= room:
            n_lines = math.ceil(len(labels) / n_columns)
            if n_columns == math.ceil(len(labels) / n_lines):  # no line is left nearly empty
                return n_columns
    return 1


def _bar_ticks(low: float, high: float, length: float) -> np.ndarray:
    """Three to five round numbers that have room along a bar, or else two near its ends."""
    if not low < high:
        return np.array([low])
    unit = 10 ** np.floor(np.log10((high - low) / 3))
    slack = 1e-9  # or rounding would lose a tick at the very end
    # The roundest steps come first. Zero is a multiple of each.
    for step in unit * np.array([10, 5, 20, 2, 1, 2.5, 4, 3, 8, 6, 15]):
        ticks = step * np.arange(np.ceil(low / step - slack), np.floor(high / step + slack) + 1)
        if 3 <= len(ticks) <= 5:
            widths = np.array([extent(_number(tick), "key")[0] for tick in ticks])
            needed = max(widths[1:] + widths[:-1]) / 2 + scaled(0.08)
            if needed <= length * step / (high - low):
                return ticks
    return unit * np.array([np.ceil(low / unit), np.floor(high / unit)])


def _number(value: float, _position: object = None) -> str:
    return f"{round(value, 12) + 0:,g}".replace("-", "\N{MINUS SIGN}", int(value < 0))
