"""One set's scores, sample by sample."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytepool._common.labels import count
from cytepool.plots.groups import Groups, group_samples, is_measurement, sample_variable
from cytepool.plots.scored import check_scores, scored_titles, unscored_samples
from cytepool.plots.style import DOWN, FAINT, INK, add_caption, add_title, drawing, name_axes
from cytepool.plots.text import label_columns
from cytepool.scoring.scores import PathwayScores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS = 200


def plot_set_scores(
    scores: PathwayScores,
    gene_set: str,
    *,
    group_by: str | pd.Series | None = None,
    pair_by: str | pd.Series | None = None,
    cell_type: str | None = None,
    raw_names: bool = False,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """One set's scores by group: a dot for each sample, and a bar at each group's mean.

    Parameters
    ----------
    group_by
        A sample column, or a Series indexed by sample; by default the cube's condition. A number
        with more than 8 values becomes a continuous axis.
    pair_by
        Likewise, such as the donor. A line joins the samples of each value, through their mean
        where a group has several.
    raw_names, width, footnote, ax
        As for `plot_pathways`.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets)
    >>> ax = plot_set_scores(scores, "Cell cycle", pair_by="donor", cell_type="T cells")
    """
    check_scores(scores)
    name = scores.choose_cell_type(cell_type)
    frame, table = scores.to_frame(name), scores.samples
    gene_set = scores.choose_set(gene_set, name)
    points = frame[gene_set].dropna().to_frame("score")
    samples, notes = points.index, [unscored_samples(scores, points.index)]
    group_by = scores.condition if group_by is None else group_by
    values = None if group_by is None else sample_variable("group_by", group_by, table, samples)
    pairs = None if pair_by is None else sample_variable("pair_by", pair_by, table, samples)
    points["pair"] = -1 if pairs is None else pd.factorize(pairs)[0]

    groups, across = None, 4.0
    if values is not None and is_measurement(values):
        points["place"] = points["x"] = values.astype(float)
        if lacking := int(values.isna().sum()):
            notes.append(f"Not shown: {count(lacking, 'sample')} without {values.name}.")
    else:
        groups = group_samples(values, table, samples)
        if len(groups.names) > MAX_GROUPS:
            raise ValueError(
                f"group_by has {len(groups.names):,} values, and a plot can name {MAX_GROUPS}."
            )
        points["place"] = groups.codes
        points["x"] = points["place"] + _offsets(points)
        across = max(min(0.9 * len(groups.names), 8), 0.32 * len(groups.names), 2.6)
        notes.insert(0, "Bars: means.")

    with drawing(ax, (across, 3), width=width, footnote=footnote) as ax:
        if pairs is not None:
            placed = points if groups is None else points[groups.known.reindex(samples)]
            joined = _join_pairs(ax, placed)
            some = f"Lines join samples of one {pairs.name}."
            notes.insert(0, some if joined else f"No {pairs.name} is in two groups.")
        area = float(np.clip(2000 / len(points), 6, 28))
        ax.scatter(
            points["x"], points["score"], area, DOWN, lw=0, alpha=0.8, zorder=3, gid="scores"
        )
        if groups is not None:
            _mark_groups(ax, points, groups)
        name_axes(ax, x="" if values is None else str(values.name), y=f"{scores.method} score")
        add_title(ax, scored_titles(scores, raw_names)[gene_set], name)
        add_caption(ax, *notes)
    return ax


def _offsets(points: pd.DataFrame) -> np.ndarray:
    """Sideways shifts that part the dots. A pair shares one, so that slopes can be compared."""
    alone = points["pair"].max() + 1 + np.arange(len(points))
    numbers = np.where(points["pair"] < 0, alone, points["pair"])
    # Multiples of the golden ratio spread evenly, whatever their number.
    spread = (0.5 + numbers * (np.sqrt(5) - 1) / 2) % 1 - 0.5
    return spread * (0.3 if len(points) < 100 else 0.6)


def _join_pairs(ax: "Axes", points: pd.DataFrame) -> bool:
    means = points[points["pair"] >= 0].groupby(["pair", "place"]).mean()
    lines = [own for _, own in means.groupby("pair") if len(own) > 1]
    for own in lines:
        width = 0.9 if len(lines) < 50 else 0.3
        ax.plot(own["x"].to_numpy(), own["score"].to_numpy(), color=FAINT, lw=width, gid="pair")
    return bool(lines)


def _mark_groups(ax: "Axes", points: pd.DataFrame, groups: Groups) -> None:
    means = points.groupby("place")["score"].mean()
    ax.hlines(means, means.index - 0.32, means.index + 0.32, INK, lw=1.8, zorder=4, gid="means")
    sizes = [f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{size:,}" for size in groups.sizes]
    label_columns(
        ax, [f"{name}\n{size}".strip() for name, size in zip(groups.names, sizes, strict=True)]
    )
