"""Draws tests that have a row and a column: as a grid of dots, or along an axis."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cytepool.plots.findings import Findings, minus_log10
from cytepool.plots.grid import bracket_columns
from cytepool.plots.style import (
    ACCENT,
    COLOUR_BAR_HEIGHT,
    DOWN,
    FAINT,
    INK,
    MUTED,
    UP,
    add_colour_bar,
    add_legend,
    add_title,
    diverging,
    name_axes,
    size_of,
    swatch,
)
from cytepool.plots.text import LINE, label_columns, wrap_all

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SMALLEST, LARGEST = 3.5, 13.0  # a dot's diameter in points


def name_columns(ax: "Axes", columns: pd.MultiIndex, findings: Findings) -> None:
    contrasts, cell_types = (list(columns.unique(name)) for name in columns.names)
    lines = 2 if size_of(ax)[0] / len(columns) > 2 * LINE else 1
    if len(contrasts) == 1:
        label_columns(ax, wrap_all(cell_types, 36, lines))
        add_title(ax, contrasts[0], findings.up_means(contrasts[0]))
    elif len(cell_types) == 1:
        label_columns(ax, wrap_all(contrasts, 30, lines))
        add_title(ax, cell_types[0])
    else:
        label_columns(ax, wrap_all(cell_types * len(contrasts), 36, lines))
        if not bracket_columns(ax, contrasts, np.full(len(contrasts), len(cell_types))):
            label_columns(ax, [f"{name}, {contrast}" for contrast, name in columns])
        for edge in range(len(cell_types), len(columns), len(cell_types)):
            ax.axvline(edge - 0.5, color=FAINT, lw=0.8)
    for label, (_, name) in zip(ax.get_xticklabels(), columns, strict=True):
        if name in findings.untested:
            label.set_color(MUTED)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def draw_dots(
    ax: "Axes", tests: pd.DataFrame, shape: tuple[int, int], findings: Findings, level: float
) -> None:
    evidence = minus_log10(tests["adjusted"].fillna(1))
    # One tiny p-value must not shrink every other dot.
    top = int(np.clip(np.ceil(evidence.max()), 2, 10))
    room = 72 * np.divide(size_of(ax), (shape[1], shape[0] + 0.4)).min()
    largest = min(LARGEST, 0.9 * room)

    def diameter(value: Any) -> Any:
        least = SMALLEST / LARGEST
        return largest * np.sqrt(least**2 + (1 - least**2) * np.minimum(value / top, 1))

    def dots(own: pd.DataFrame, **look: Any) -> Any:
        rims = np.where(own["significant"], INK, FAINT)
        return ax.scatter(own["column"], own["row"], own["area"], ec=rims, lw=0.8, **look)

    tests = tests.assign(area=diameter(evidence) ** 2)
    directed, undirected = tests.dropna(subset="signed"), tests[tests["signed"].isna()]
    legend = {}
    for power in (top, top // 2):
        value = f"{10.0**-power:g}" if power < 4 else f"1e-{power}"
        is_cap = power == top and evidence.max() > top
        legend[f"≤ {value}" if is_cap else value] = swatch("o", FAINT, diameter(power))
    legend[f"Significant (≤ {level:g})"] = swatch("o", "white", diameter(1.3), INK)
    legend["Not significant"] = swatch("o", "white", diameter(0.3), FAINT)
    if len(directed):
        signed = directed["signed"].to_numpy()
        coloured = dots(directed, c=signed, gid="directed", **diverging(signed))
        add_colour_bar(ax, coloured, findings.measure)
    if len(undirected):
        fills = np.where(undirected["significant"], ACCENT, "white")
        dots(
            undirected.assign(area=0.8 * undirected["area"]), c=fills, marker="s", gid="undirected"
        )
        legend["Test without a direction"] = swatch("s", ACCENT, 6, INK)
    untested = np.ones(shape, dtype=bool)
    untested[tests["row"], tests["column"]] = False
    if untested.any():
        rows, columns = np.nonzero(untested)
        ax.scatter(columns, rows, 14, MUTED, marker="x", lw=0.7, gid="untested")
        legend["Not tested"] = swatch("x", MUTED, 4)
    below = (COLOUR_BAR_HEIGHT + 0.2) * bool(len(directed))
    add_legend(ax, legend, title=findings.p_name.capitalize(), below=below)


def draw_along_axis(ax: "Axes", tests: pd.DataFrame, findings: Findings, level: float) -> None:
    """One column's effects or, if they have no direction, its p-values."""
    if tests["signed"].notna().all():
        x, measure, gid = tests["signed"].to_numpy(), findings.measure, "directed"
        colours, legend = np.where(x > 0, UP, DOWN), {"Up": UP, "Down": DOWN}
    else:
        x, gid = minus_log10(tests["adjusted"]), "undirected"
        measure = f"\N{MINUS SIGN}log₁₀ {findings.p_name}"
        colours, legend = np.full(len(x), ACCENT), {"Significant": ACCENT}
    colours = np.where(tests["significant"], colours, MUTED)
    fills = np.where(tests["significant"], colours, "white")
    ax.axvline(0, color=FAINT, lw=0.8, zorder=1)
    has_interval = tests["low"].notna().any()
    if has_interval:
        ax.hlines(
            tests["row"], tests["low"], tests["high"], colors=list(colours), lw=1.2, gid="intervals"
        )
    ax.scatter(x, tests["row"], 30, fills, ec=colours, zorder=3, gid=gid)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5)
    name_axes(ax, x=measure + ", with its 95% interval" * bool(has_interval))
    entries = {label: swatch("o", colour) for label, colour in legend.items()}
    entries["Not significant"] = swatch("o", "white", edge=MUTED)
    add_legend(ax, entries, title=f"At {findings.p_name} ≤ {level:g}")
