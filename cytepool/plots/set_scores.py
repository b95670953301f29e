"""One set's scores, sample by sample."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from cytepool._common.checks import check_choice
from cytepool._common.labels import count
from cytepool.data.cell_types import CellType, rows_of
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.results.result import SIGNIFICANT, Result
from cytepool.plots.findings import describe_tests, read_findings
from cytepool.plots.groups import Groups, group_samples, is_measurement, sample_variable
from cytepool.plots.scored import check_scores, scored_titles, unscored_samples
from cytepool.plots.style import DOWN, FAINT, INK, add_caption, add_title, drawing, name_axes
from cytepool.plots.text import label_columns, scaled
from cytepool.plots.trends import as_numbers, draw_trends, size_of, subjects_of
from cytepool.scoring.scores import PathwayScores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS = 200
MAX_SUBTITLE_LINES = 4
THINNED = "These are the scores that were tested, of counts thinned to one depth."
UNBROKEN_SPACE = "\N{NO-BREAK SPACE}"


def plot_set_scores(
    scores: PathwayScores,
    gene_set: str,
    *,
    group_by: str | pd.Series | None = None,
    pair_by: str | pd.Series | None = None,
    cell_type: str | None = None,
    x: str | pd.Series | None = None,
    fit: Literal["auto", "means", "line"] | None = "auto",
    result: Result | None = None,
    contrast: str | Iterable[str] | None = None,
    raw_names: bool = False,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """One set's scores, a dot for each sample: by group, over time, or against a measurement.

    Parameters
    ----------
    scores, gene_set
        A `PathwayScores`, and the name of one of its sets.
    group_by
        A sample column, or a Series indexed by sample; by default the cube's condition. A bar marks
        each group's mean. A number with more than 8 values is taken for `x`.
    pair_by
        Likewise, such as the donor. A line joins the samples of each value, through their mean
        where a group has several.
    cell_type
        It may be left out where there is only one.
    x
        A number, such as the time or an age, for a true axis. `group_by` then colours the samples,
        and has no default.
    fit
        What follows each group along `x`: its "means" at each value, a least-squares "line", or
        None. "auto" takes the means if `x` has up to 24 values, and most of them are replicated
        within a group. Both have a 95% confidence band from three replicates on, for which each
        value of `pair_by` counts once. Neither is adjusted for covariates.
    result
        A test of this set, whose adjusted p-value is written under the title. If it thinned the
        counts to one depth, the scores that it tested are drawn.
    contrast
        One or several of the contrasts of `result`. By default all, or of more than four, the three
        with the smallest p-values.
    raw_names, width, footnote, ax
        As for `plot_pathways`. The matplotlib axes are returned.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets)
    >>> ax = plot_set_scores(scores, "Cell cycle", pair_by="donor", cell_type="T cells")
    >>> ax = plot_set_scores(scores, "Cell cycle", x="age", group_by="sex", cell_type="T cells")
    """
    check_scores(scores)
    check_choice("fit", fit, ["auto", "means", "line", None])
    if result is None and contrast is not None:
        raise ValueError("contrast chooses among the tests of a result, so give result too.")
    name, table = scores.choose_cell_type(cell_type), scores.samples
    gene_set = scores.choose_set(gene_set, name)
    tests = [] if result is None else _subtitle(result, gene_set, name, contrast)
    if result is not None:
        result.require_of_one_cell_type("whether these scores differ between the groups")
        scoring = getattr(result, "scoring", None)
        if scoring is not None and scoring["method"] != scores.method:
            raise ValueError(
                f"This result tested {scoring['method']} scores, so its p-value does not belong to "
                f"these {scores.method} scores. Give the scores that limma was given."
            )
    points = scores.to_frame(name)[gene_set].dropna().to_frame("score")
    if (thinned := _thinned(result, gene_set, name)) is not None:
        # Depth can hide an effect, or reverse it, so the p-value belongs to these scores only.
        points = thinned.reindex(points.index).dropna().to_frame("score")
    notes = [unscored_samples(scores, points.index), "" if thinned is None else THINNED]
    if group_by is None and x is None:
        group_by = scores.condition
    values, pairs, along = (
        None if choice is None else sample_variable(argument, choice, table, points.index)
        for argument, choice in (("group_by", group_by), ("pair_by", pair_by), ("x", x))
    )
    points["pair"] = -1 if pairs is None else pd.factorize(pairs)[0]
    if along is None and values is not None and is_measurement(values):
        along, values = values, None

    if along is None:
        if fit not in ("auto", None):
            raise ValueError(f"fit={fit!r} follows the scores along a number, so give x too.")
        groups = group_samples(values, table, points.index)
        if len(groups.names) > MAX_GROUPS:
            raise ValueError(
                f"group_by has {len(groups.names):,} values, and a plot can name {MAX_GROUPS}."
            )
        points["place"] = groups.codes
        points["x"] = points["place"] + _offsets(points)
        across = max(min(0.9 * len(groups.names), 8), 0.32 * len(groups.names), 2.6)
        placed, x_name = points[groups.known.reindex(points.index)], groups.variable or ""
    else:
        points["place"] = points["x"] = as_numbers(along)
        if lacking := int(points["x"].isna().sum()):
            notes.append(f"Not shown: {count(lacking, 'sample')} without {along.name}.")
        placed = points = points.dropna(subset="x")
        groups, across, x_name = group_samples(values, table, points.index), 4, str(along.name)

    with drawing(ax, (across, 3), width=width, footnote=footnote) as ax:
        if pairs is not None:
            some = f"Grey lines join samples of one {pairs.name}."
            where = "is in two groups" if along is None else f"has two values of {x_name}"
            add_caption(ax, some if _join_pairs(ax, placed) else f"No {pairs.name} {where}.")
            if along is None or groups.variable is not None:
                add_caption(ax, f"n counts each {pairs.name} once.")
        area = scaled(float(np.clip(2000 / len(points), 6, 28)))
        if along is None:
            _draw_groups(ax, points, groups, area)
        else:
            draw_trends(ax, points, groups, fit, area)
        name_axes(ax, x=x_name, y=scores.score_name)
        add_title(ax, scored_titles(scores, raw_names)[gene_set], name, subtitle="\n".join(tests))
        if result is not None:
            model = ", ".join(filter(None, [result.method, result.settings["formula"]]))
            add_caption(ax, f"Test: {model}.", result.caveat)
        add_caption(ax, *notes)
    return ax


def _thinned(result: Result | None, gene_set: str, cell_type: CellType) -> pd.Series | None:
    """The set's scores that the result tested in place of those that it was given, if any."""
    tested = result.adjusted_scores if isinstance(result, LimmaResult) else None
    if tested is None or cell_type not in tested.settings["thinned"]:
        return None
    return tested.to_frame(cell_type)[gene_set]


def _subtitle(
    result: Result, gene_set: str, cell_type: CellType, contrast: str | Iterable[str] | None
) -> list[str]:
    """A line for each contrast, or for the best of many, as a time course has."""
    lines = describe_tests(result, gene_set, cell_type, contrast)
    if contrast is not None or len(lines) <= MAX_SUBTITLE_LINES:
        return lines
    findings = read_findings(result, SIGNIFICANT)
    tests = findings.tests[findings.tests["name"] == gene_set]
    tests = tests if len(result.cell_types) == 1 else rows_of(tests, cell_type)
    smallest = tests.nsmallest(MAX_SUBTITLE_LINES - 1, "p_value")["contrast"]
    best = describe_tests(result, gene_set, cell_type, smallest)
    found = f"{tests['significant'].sum()} of {count(len(tests), 'contrast')}"
    tally = f"{findings.p_name} ≤ {SIGNIFICANT} in {found}"
    return [f"{tally.capitalize()}. The smallest:", *best]


def _offsets(points: pd.DataFrame) -> np.ndarray:
    """Sideways shifts that part the dots. A pair shares one, so that slopes can be compared."""
    # Multiples of the golden ratio spread evenly, whatever their number.
    spread = (0.5 + subjects_of(points) * (np.sqrt(5) - 1) / 2) % 1 - 0.5
    return spread * (0.3 if len(points) < 100 else 0.6)


def _join_pairs(ax: "Axes", points: pd.DataFrame) -> bool:
    means = points[points["pair"] >= 0].groupby(["pair", "place"]).mean()
    lines = [pair for _, pair in means.groupby("pair") if len(pair) > 1]
    for pair in lines:
        width = 0.9 if len(lines) < 50 else 0.3
        ax.plot(pair["x"].to_numpy(), pair["score"].to_numpy(), color=FAINT, lw=width, gid="pair")
    return bool(lines)


def _draw_groups(ax: "Axes", points: pd.DataFrame, groups: Groups, area: float) -> None:
    ax.scatter(points["x"], points["score"], area, DOWN, lw=0, alpha=0.8, zorder=3, gid="scores")
    add_caption(ax, "Bars: means.")
    means = points.groupby("place")["score"].mean()
    ax.hlines(means, means.index - 0.32, means.index + 0.32, INK, lw=1.8, zorder=4, gid="means")
    labels = []
    for code, name in enumerate(groups.names):
        size = "\n".join(size_of(points[points["place"] == code]))
        labels.append(f"{name}\n{size.replace(' ', UNBROKEN_SPACE)}".strip())
    label_columns(ax, labels)
