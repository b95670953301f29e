"""Scores against a number, such as time or age: by group, with their means or a fitted line."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.labels import count
from cytepool.plots.groups import MAX_LEVELS, Groups
from cytepool.plots.style import GROUP_COLOURS, MISSING, add_caption, add_legend, swatch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Shapes tell the groups apart in black and white too.
MARKERS = "os^DvPX<>"


def as_numbers(values: pd.Series) -> pd.Series:
    """The variable of a true axis. An infinite value counts as missing."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").astype(float)
    if (others := values[numbers.isna() & values.notna()]).size:
        raise ValueError(
            f"x must hold numbers, and {values.name} holds {str(others.iloc[0])!r}. "
            "Give a column of numbers, or use group_by for groups."
        )
    if not np.isfinite(numbers).any():
        raise ValueError(f"No sample with a score has a value of {values.name}.")
    return numbers.where(np.isfinite(numbers))


def size_of(points: pd.DataFrame) -> list[str]:
    """A group's size. Since n is read as replicates, it counts a subject once, and needs pairs."""
    paired, samples = points.loc[points["pair"] >= 0, "pair"], count(len(points), "sample")
    if paired.empty:
        return [samples]
    n_repeats = paired.duplicated().sum()
    n = f"n = {len(points) - n_repeats:,}"
    return [n, samples] if n_repeats else [n]


def draw_trends(
    ax: "Axes", points: pd.DataFrame, groups: Groups, fit: str | None, area: float
) -> None:
    """Draws `points`, which have `x`, `score` and the number of their `pair`, or -1."""
    if groups.codes[groups.known].nunique() > len(GROUP_COLOURS):
        raise ValueError(
            f"With x, a plot can colour {len(GROUP_COLOURS)} groups, and {groups.variable} has "
            f"{len(groups.names):,}. To join each donor's samples, use pair_by."
        )
    codes = groups.codes[points.index]
    if fit == "auto":
        replicates = points.groupby([codes, "x"]).size()
        is_planned = replicates.median() > 1 and points["x"].nunique() <= 3 * MAX_LEVELS
        fit = "means" if is_planned else "line"
    # The band takes the samples for independent, which those of one donor are not.
    has_band = not points.loc[points["pair"] >= 0, "pair"].duplicated().any()
    legend, n_fitted = {}, 0
    for code, name in enumerate(groups.names):
        in_group = points[codes == code]
        is_missing = groups.variable is not None and not groups.known[in_group.index].any()
        colour, marker = MISSING if is_missing else GROUP_COLOURS[code], MARKERS[code]
        look = {"marker": marker, "lw": 0, "alpha": 0.7, "zorder": 3, "gid": "scores"}
        ax.scatter(in_group["x"], in_group["score"], area, colour, **look)  # type: ignore[arg-type]
        legend[f"{name} ({'; '.join(size_of(in_group))})"] = swatch(marker, colour)
        if is_missing or in_group["x"].nunique() < 2:
            continue
        if fit == "means":
            means = in_group.groupby("x")["score"].mean()
            ax.plot(means.index.to_numpy(), means.to_numpy(), color=colour, lw=1.6, gid="means")
        elif fit == "line":
            _draw_line(ax, in_group["x"].to_numpy(), in_group["score"].to_numpy(), colour, has_band)
        n_fitted += fit is not None
    if groups.variable is not None:
        add_legend(ax, legend, title=groups.variable)
    if n_fitted and fit == "means":
        add_caption(ax, "Coloured lines join the means.")
    elif n_fitted:
        band = " with its 95% confidence band," if has_band else ""
        add_caption(ax, f"Coloured line: a least-squares fit,{band} not adjusted for covariates.")


def _draw_line(ax: "Axes", x: np.ndarray, y: np.ndarray, colour: str, has_band: bool) -> None:
    centred, along = x - x.mean(), np.linspace(x.min(), x.max(), 50)
    slope = centred @ y / (centred @ centred)
    fitted = y.mean() + slope * (along - x.mean())
    ax.plot(along, fitted, color=colour, lw=1.6, gid="fit")
    if has_band and (df := len(x) - 2):
        variance = ((y - y.mean() - slope * centred) ** 2).sum() / df
        leverage = 1 / len(x) + (along - x.mean()) ** 2 / (centred @ centred)
        reach = special.stdtrit(df, 0.975) * np.sqrt(variance * leverage)
        low, high = fitted - reach, fitted + reach
        ax.fill_between(along, low, high, color=colour, alpha=0.15, lw=0, gid="band")
