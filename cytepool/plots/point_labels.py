"""Names a few points of a scatter plot, clear of each other and of all the points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cytepool.plots.sheet import size_of
from cytepool.plots.style import INK, MUTED, add_caption
from cytepool.plots.text import LITERAL, extent, font_size, scaled, wrap_all

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAD = 0.02  # inches around a label
RADIUS = 0.04  # inches around the middle of a point
STEP = 0.03  # inches between the places that are tried
TRIED = 400  # the nearest free places, among which the lines decide


def label_points(
    ax: "Axes", points: np.ndarray, chosen: Sequence[int], names: Sequence[str]
) -> None:
    """Names the rows `chosen` of the x, y `points`. Call it `when_sized`.

    Each label in turn takes a free place near its point. The footnote names any that finds none.
    """
    size = np.array(size_of(ax))
    inches = ax.transLimits.transform(points) * size
    shape = np.ceil(size / STEP).astype(int)
    taken, labelled = np.zeros(shape, dtype=bool), np.zeros(shape, dtype=bool)
    reach = int(np.ceil(RADIUS / STEP))
    for offset in np.ndindex(2 * reach + 1, 2 * reach + 1):
        taken[_cells(inches + (np.array(offset) - reach) * STEP * 0.7, shape)] = True
    labels = wrap_all(names, min(scaled(1.7), 0.45 * size[0]), "small", 4)
    unplaced = []
    for row, name, label in zip(chosen, names, labels, strict=True):
        point, half = inches[row], np.array(extent(label, "small")) / 2 + PAD
        span = np.ceil(2 * half / STEP).astype(int)
        corners = _free_corners(taken, span)
        if not len(corners):
            unplaced.append(name)
            continue
        centres = (corners + span / 2) * STEP
        nearest = np.clip(point, centres - half, centres + half)
        cost = np.hypot(*(nearest - point).T) + 0.1 * np.hypot(*(centres - point).T)
        near = np.argsort(cost)[:TRIED]
        lines = np.linspace(point, nearest[near], 60, axis=1)
        pick = (cost[near] + 2 * labelled[_cells(lines, shape)].any(axis=1)).argmin()
        best = near[pick]
        area = tuple(map(slice, corners[best], corners[best] + span))
        taken[area] = labelled[area] = taken[_cells(lines[pick], shape)] = True
        side = (nearest[best] - centres[best]) / (2 * half) + 0.5
        line = {"arrowstyle": "-", "color": MUTED, "lw": 0.5, "relpos": side}
        ax.annotate(
            label,
            points[row],
            xytext=centres[best] / size,
            textcoords="axes fraction",
            ha="center",
            va="center",
            size=font_size("small"),
            color=INK,
            arrowprops=line | {"shrinkA": 1, "patchA": None},
            gid="label",
            in_layout=False,
            **LITERAL,
        )
    if unplaced:
        add_caption(ax, f"No room to label: {'; '.join(unplaced)}.")


def _cells(inches: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells = np.clip((inches / STEP).astype(int), 0, shape - 1)
    return cells[..., 0], cells[..., 1]


def _free_corners(taken: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The lower left cells of all empty rectangles of this span."""
    across, up = span
    sums = np.pad(taken[:-1, :-1].cumsum(axis=0).cumsum(axis=1), (1, 0))
    within = sums[across:, up:] - sums[:-across, up:] - sums[across:, :-up] + sums[:-across, :-up]
    return np.argwhere(within == 0)
