"""Users' names on a plot: kept as text, wrapped, and clear of each other. Lengths are in inches."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cytepool._common.checks import check_flag
from cytepool._common.readable import set_titles
from cytepool.plots.sheet import sheet_of, size_of, when_sized

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Give these to every Text that may hold a user's name, or "$" would start a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
SETTINGS: dict[str, Any] = {
    "row": "ytick.labelsize",
    "column": "xtick.labelsize",
    "label": "axes.labelsize",
    "key": "legend.fontsize",
    "key title": "legend.title_fontsize",
    "title": "axes.titlesize",
}
LINE_SPACING = 1.1


def font_size(role: str = "row") -> float:
    """The points that matplotlib's settings give to a role in `SETTINGS`, or to "small" print."""
    from matplotlib import font_manager, rcParams

    size = role if role == "small" else rcParams[SETTINGS[role]] or rcParams["legend.fontsize"]
    if isinstance(size, str):
        return float(font_manager.font_scalings[size] * rcParams["font.size"])
    return float(size)


def font_families() -> list[str]:
    """matplotlib's setting, with DejaVu for signs that other fonts lack, such as that of log₂."""
    from matplotlib import rcParams

    has_signs = "DejaVu" in _font("row")[0]
    return [*rcParams["font.family"], *([] if has_signs else ["DejaVu Sans"])]


def line_height(role: str = "row") -> float:
    return 1.25 * font_size(role) / 72


def scaled(length: float) -> float:
    """A length that suits type of 10 points, for the type in use."""
    return length * font_size() / 10


def extent(text: str, role: str = "row") -> tuple[float, float]:
    """The width and height of some text."""
    lines, font = text.split("\n"), _font(role)
    return max(_width(line, font) for line in lines), line_height(role) * len(lines)


def wrap(text: str, width: float, role: str = "row", max_lines: int | None = None) -> str:
    """Breaks lines between words, and never within one. Too many lines lose their middle."""
    font = _font(role)
    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append("")
        used = 0.0
        for word in re.findall(r"[^ ]+ *| +", paragraph):
            # Words that are joined by these marks part only if they fill more than a line.
            is_long = _width(word.rstrip(), font) > width
            for part in re.split(r"(?<=\w\w[_/])(?=\w)|(?<=[a-z]-)", word) if is_long else [word]:
                if used and used + _width(part.rstrip(), font) > width:
                    lines.append("")
                    used = 0
                lines[-1] += part
                used += _width(part, font)
    if max_lines is not None and len(lines) > max(max_lines, 2):
        # The ends of a name are what tell it from its relatives.
        head = lines[: max(max_lines - 1, 1)]
        lines = [*head[:-1], head[-1].rstrip(), f"… {lines[-1]}"]
        lines = [" ".join(lines)] if max_lines == 1 else lines
    elif max_lines == 1:
        return text.replace("\n", ", ")
    return "\n".join(line.rstrip() for line in lines)


def wrap_all(names: Iterable[str], width: float, role: str, max_lines: int) -> list[str]:
    """Wraps each name, but keeps whole those that would otherwise look alike."""
    pairs = [(name, wrap(name, width, role, max_lines)) for name in names]
    uses = Counter(short for _, short in set(pairs))
    return [short if uses[short] == 1 else wrap(name, width, role) for name, short in pairs]


def titles_of(gene_sets: Iterable[str], raw_names: bool) -> dict[str, str]:
    """What a plot calls each set. Give the whole collection, so that all plots agree."""
    check_flag("raw_names", raw_names)
    names = list(gene_sets)
    return dict(zip(names, names if raw_names else set_titles(names), strict=True))


def row_labels(ax: "Axes", names: Sequence[str]) -> list[str]:
    """Names wrapped for the left of the axes, leaving these their share of a fixed width."""
    sheet = sheet_of(ax)
    if sheet.width is None:
        return wrap_all(names, scaled(4), "row", 2)
    share = 0.55 if sheet.keys_below else 0.42
    return wrap_all(names, min(share * sheet.width, scaled(4)), "row", 5)


def label_rows(ax: "Axes", names: Sequence[str], *, even: bool = True) -> None:
    """Names the rows 0, 1, ... from the top. Call it first: our own axes make room for the names.

    On the caller's axes, the type shrinks if they are too low. Unless `even`, as an image needs,
    a row is only as high as its own name.
    """
    sheet, (width, height), labels = sheet_of(ax), size_of(ax), row_labels(ax, names)
    if sheet.width is not None:
        width = max(width + scaled(0.55) - max(extent(label)[0] for label in labels), 0.1)
    heights = np.array([extent(label)[1] for label in labels]) + scaled(0.03)
    if even or not sheet.is_own or np.ptp(heights) == 0:
        # A label of several lines borrows room from shorter neighbours.
        pairs = (heights[1:] + heights[:-1]) / 2
        needed = len(labels) * np.max(pairs, initial=heights.min())
    else:
        heights = np.maximum(heights, height / len(labels))
        ends, edges = np.r_[0, heights.cumsum()], np.arange(len(labels) + 1) - 0.5
        stretch = partial(np.interp, xp=edges, fp=ends), partial(np.interp, xp=ends, fp=edges)
        ax.set_yscale("function", functions=stretch)
        needed = ends[-1]
    sheet.resize(width, max(height, needed))
    size = font_size() * min(1, round(size_of(ax)[1] / needed, 3))
    ax.set_yticks(range(len(labels)), labels, size=size, linespacing=LINE_SPACING, **LITERAL)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def label_columns(ax: "Axes", names: Sequence[str], colours: Sequence[str] = ()) -> None:
    """Names the columns 0, 1, ..., wrapping or turning the names as far as they need."""
    ax.set_xticks([])
    ax.set_xlim(-0.5, len(names) - 0.5)

    def label() -> None:
        room, line = size_of(ax)[0] / len(names), line_height("column")
        level = room - scaled(0.08)
        labels, look = [wrap(name, level, "column") for name in names], dict[str, Any]()
        widest = max(
            extent(word, "column")[0] for name in names for word in re.split("[ \n]", name)
        )
        if widest > level or max(label.count("\n") for label in labels) > 3:
            slants = room > 1.4 * line
            lines = int(np.clip(room / line / (1.4 if slants else 1), 1, 3))
            labels = wrap_all(names, scaled(2.2), "column", lines)
            look = {"rotation": 90, "size": font_size("column") * min(1, room / line / 0.9)}
            if slants:
                look = {"rotation": 45, "ha": "right", "va": "top", "rotation_mode": "anchor"}
        ax.set_xticks(range(len(labels)), labels, linespacing=LINE_SPACING, **look, **LITERAL)
        for text, colour in zip(ax.get_xticklabels() if colours else (), colours, strict=True):
            text.set_color(colour)

    when_sized(ax, label)


def _font(role: str) -> tuple[str, float]:
    """The file and size of the type, which settle every width."""
    from matplotlib import font_manager, rcParams

    weight = rcParams["axes.titleweight" if role == "title" else "font.weight"]
    return str(font_manager.findfont(font_manager.FontProperties(weight=weight))), font_size(role)


def _width(line: str, font: tuple[str, float]) -> float:
    # Laying the line out would be exact, but a footnote would then take a tenth of a second.
    file, size = font
    return 1.02 * size / 72 * sum(_advance(letter, file) for letter in line)


@lru_cache(maxsize=10_000)
def _advance(letter: str, file: str) -> float:
    """A letter's width, as a share of the type's size."""
    from matplotlib.font_manager import get_font

    font = get_font(file)
    if not font.get_char_index(ord(letter)):
        return 1
    font.set_size(100, 72)
    return float(font.load_char(ord(letter)).linearHoriAdvance) / 65536 / 100  # 16.16 fixed point
