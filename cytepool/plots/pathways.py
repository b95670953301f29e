"""A whole result in one picture: pathways against cell types."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from cytepool._common.checks import check_flag, check_whole
from cytepool._common.labels import count, locate
from cytepool.data.cell_types import choose_cell_type
from cytepool.inference.results.result import SIGNIFICANT, Result
from cytepool.plots.choice import SMALL_COLLECTION, Choice, choose_rows
from cytepool.plots.dots import draw_along_axis, draw_dots, name_columns
from cytepool.plots.findings import Findings, caveat_of, read_findings, row_titles
from cytepool.plots.grid import grid_size
from cytepool.plots.style import (
    add_caption,
    add_title,
    drawing,
)
from cytepool.plots.text import label_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAMILY = ["contrast", "cell_type"]
MAX_COLUMNS = 300
# Of the significant sets without a row, up to this many are all named; of more, half as many.
MAX_NAMED = 10


def plot_pathways(
    result: Result,
    *,
    cell_type: str | Iterable[str] | None = None,
    contrast: str | Iterable[str] | None = None,
    gene_sets: str | Iterable[str] | None = None,
    max_sets: int = 25,
    max_adjusted_p: float = SIGNIFICANT,
    merge_similar: bool = True,
    raw_names: bool = False,
    width: float | None = None,
    footnote: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Which pathways change, in which cell type: a dot for each test.

    A dot's colour is the effect or, for a gene-set test, the statistic signed by its direction.
    Its size shows the adjusted p-value, and a black rim that it is significant. A cross marks what
    was not tested, and a cell type that could not be tested is a column of crosses. A test without
    a direction, such as an F-test, is an orange square. With one cell type and one contrast, the
    effects lie along an axis instead, with their 95% intervals.

    Parameters
    ----------
    cell_type, contrast
        One or several, in this order; by default all.
    gene_sets
        The sets (or genes) to show, in this order.
    max_sets
        Without `gene_sets`, and with more sets than this, the columns take turns to add their best
        significant set. The footnote counts the significant sets that are left, and names them all
        if they are few or the collection has up to 100 sets. If nothing is significant, the
        smallest p-values are shown.
    max_adjusted_p
        The level of significance.
    merge_similar
        Whether a set may give up its row to a better one with which it shares more than half of
        the genes of each. The footnote names every such set. None is merged in a collection of up
        to 100 sets, if all significant sets fit, or without a footnote.
    raw_names
        Whether sets keep names such as HALLMARK_DNA_REPAIR, which otherwise read "DNA repair".
    width
        The inches of the whole figure, with its labels and keys, such as 3.5 for a journal's
        column. By default the figure is as wide as its content needs.
    footnote
        Whether small print under the plot explains it, and says what is not shown.
    ax
        The axes to draw on, in place of a new figure.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets)
    >>> ax = plot_pathways(cp.limma(scores, cp.Design(scores, "~ donor + condition")))
    """
    check_whole("max_sets", max_sets, minimum=1)
    check_flag("merge_similar", merge_similar)
    findings = read_findings(result, max_adjusted_p)
    titles = row_titles(result, raw_names)
    columns = _columns(result, findings, cell_type, contrast)
    tests = findings.tests
    tests = tests.assign(column=columns.get_indexer(pd.MultiIndex.from_frame(tests[FAMILY])))
    tests = tests[tests["column"] >= 0]
    if tests.empty:
        raise ValueError("That contrast was not tested in that cell type; result.dropped says why.")
    names = pd.Index(tests["name"].unique(), dtype=object)
    choice, account, tally = Choice(list(names), {}), "", ""
    if gene_sets is not None:
        names = names[locate(gene_sets, names, f"tested {findings.noun}")].unique()
        if names.empty:
            raise ValueError("gene_sets is empty. Name at least one set, or leave it out.")
    else:
        if len(names) > max_sets:
            may_merge = merge_similar and footnote and len(titles) > SMALL_COLLECTION
            choice = _choose_sets(result, tests, max_sets, may_merge)
            account, tally = _account(choice, tests, findings.noun, titles)
        names = _in_order(tests[tests["name"].isin(choice.rows)], len(columns))
    tests = tests.assign(row=names.get_indexer(tests["name"])).query("row >= 0")

    across = max(grid_size(len(names), len(columns), column=0.45)[0], 0.18 * len(columns))
    along_axis = len(columns) == 1 and tests["signed"].isna().nunique() == 1
    size = across, max(0.23 * len(names) + 0.1, min(0.4 * len(names), 2))
    with drawing(ax, size, width=width, footnote=footnote) as ax:
        label_rows(ax, choice.labels(list(names), titles), even=False)
        ax.set_axisbelow(True)
        ax.grid(axis="y" if along_axis else "both", color="#ececec", lw=0.6)
        ax.tick_params(axis="y", length=0)
        if along_axis:
            draw_along_axis(ax, tests, findings, max_adjusted_p)
        else:
            name_columns(ax, columns, findings)
            draw_dots(ax, tests, (len(names), len(columns)), findings, max_adjusted_p)
        _add_heading(ax, columns, findings, "" if footnote else tally)
        lacking = columns.unique("cell_type").intersection(findings.untested)
        untested = f"{count(len(lacking), 'cell type')} (grey) could not be tested."
        add_caption(ax, caveat_of(result), account, untested if len(lacking) else "")
    return ax


def _add_heading(ax: "Axes", columns: pd.MultiIndex, findings: Findings, tally: str) -> None:
    """Says what all columns have in common, and which way each contrast points."""
    contrasts, cell_types = (columns.unique(name) for name in FAMILY)
    contrast, way = None, ""
    if len(contrasts) == 1:
        contrast, way = findings.titles[contrasts[0]], findings.up_means(contrasts[0])
    else:
        for name in contrasts:
            if higher := findings.directions.get(name):
                add_caption(ax, f"{findings.titles[name]}: up is higher {higher}.")
    cell_type = cell_types[0] if len(cell_types) == 1 else None
    add_title(ax, contrast, cell_type, subtitle="\n".join(filter(None, [way, tally])))


def _columns(result: Result, findings: Findings, cell_type: Any, contrast: Any) -> pd.MultiIndex:
    contrasts = pd.Index(list(result.contrasts), dtype=object)
    if contrast is not None:
        contrasts = contrasts[locate(contrast, contrasts, "contrast")].unique()
    cell_types = pd.Index(findings.cell_types + findings.untested, dtype=object)
    if cell_type is None:
        cell_types = cell_types if len(cell_types) else pd.Index([""])
    elif isinstance(cell_type, str) or cell_types.empty:
        cell_types = pd.Index([choose_cell_type(cell_type, findings.cell_types, result.dropped)])
    else:
        cell_types = cell_types[locate(cell_type, cell_types, "cell type")].unique()
    if not 0 < len(cell_types) * len(contrasts) <= MAX_COLUMNS:
        raise ValueError(
            f"A plot holds 1 to {MAX_COLUMNS} columns, and this has "
            f"{count(len(cell_types), 'cell type')} x {count(len(contrasts), 'contrast')}. "
            "Name those that you want with cell_type= and contrast=."
        )
    return pd.MultiIndex.from_product([contrasts, cell_types], names=FAMILY)


def _choose_sets(result: Result, tests: pd.DataFrame, max_sets: int, may_merge: bool) -> Choice:
    is_any = tests["significant"].any()
    candidates = (tests[tests["significant"]] if is_any else tests).rename(
        columns={"name": "gene_set"}
    )
    candidates["direction"] = candidates["signed"] < 0
    if None in result.cell_types:
        candidates = candidates.drop(columns="cell_type")
    return choose_rows(candidates, max_sets, result.genes if may_merge and is_any else None)


def _account(
    choice: Choice, tests: pd.DataFrame, noun: str, titles: dict[str, str]
) -> tuple[str, str]:
    """The footnote on the sets without a row, and a few words for a plot without a footnote."""
    significant = tests.loc[tests["significant"], "name"].unique()
    shown = f"{len(choice.rows):,} of {count(tests['name'].nunique(), noun)}"
    each = " in each column" if tests["column"].nunique() > 1 else ""
    if not len(significant):
        return f"{shown}: those with the smallest p-values{each}. None is significant.", ""
    if len(significant) == len(choice.rows):
        return f"{shown}: all that are significant.", ""
    sentences = [
        f"{shown}: the best{each} of the {len(significant):,} that are significant.",
        choice.describe_merged(titles),
    ]
    accounted = {*choice.rows, *choice.merged}
    if left := [titles[name] for name in significant if name not in accounted]:
        lacking = f"Not shown: {count(len(left), f'further significant {noun}')}"
        if len(left) <= MAX_NAMED or len(titles) <= SMALL_COLLECTION:
            sentences.append(f"{lacking}: {'; '.join(left)}.")
        else:
            best = "; ".join(left[: MAX_NAMED // 2])
            sentences.append(f"{lacking}, led by {best}. The result's table lists them all.")
    tally = f"{len(choice.rows):,} of {count(len(significant), f'significant {noun}')}"
    return " ".join(filter(None, sentences)), tally


def _in_order(tests: pd.DataFrame, n_columns: int) -> pd.Index:
    """Rising sets before falling ones: those of several columns, then each column's own."""
    best = tests.drop_duplicates("name")
    if n_columns == 1:
        best = best.sort_values("signed", ascending=False, kind="stable")
    else:
        is_shared = best["name"].map(tests.groupby("name")["significant"].sum()) > 1
        best = best.assign(falls=best["signed"] < 0, column=best["column"].mask(is_shared, -1))
        best = best.sort_values(["falls", "column", "p_value"])
    return pd.Index(best["name"], dtype=object)
