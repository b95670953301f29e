"""A whole result in one picture: pathways against cell types."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cytepool._common.checks import check_whole
from cytepool._common.labels import count, locate
from cytepool.data.cell_types import choose_cell_type
from cytepool.plots.dots import draw_along_axis, draw_dots, name_columns
from cytepool.plots.findings import Findings, caveat_of, read_findings
from cytepool.plots.grid import grid_size
from cytepool.plots.style import (
    add_caption,
    add_title,
    drawing,
)
from cytepool.plots.text import label_rows, wrap_all
from cytepool.results.result import SIGNIFICANT, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAMILY = ["contrast", "cell_type"]
MAX_COLUMNS = 300


def plot_pathways(
    result: Result,
    *,
    cell_type: str | Iterable[str] | None = None,
    contrast: str | Iterable[str] | None = None,
    gene_sets: str | Iterable[str] | None = None,
    max_sets: int = 25,
    max_adjusted_p: float = SIGNIFICANT,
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
        significant set. One that `Result.distinct_findings` groups with a set already shown is
        skipped. If nothing is significant, the smallest p-values are shown.
    max_adjusted_p
        The level of significance.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets)
    >>> ax = plot_pathways(cp.limma(scores, cp.Design(scores, "~ donor + condition")))
    """
    check_whole("max_sets", max_sets, minimum=1)
    findings = read_findings(result, max_adjusted_p)
    columns = _columns(result, findings, cell_type, contrast)
    tests = findings.tests
    tests = tests.assign(column=columns.get_indexer(pd.MultiIndex.from_frame(tests[FAMILY])))
    tests = tests[tests["column"] >= 0]
    if tests.empty:
        raise ValueError("That contrast was not tested in that cell type; result.dropped says why.")
    names, rule = pd.Index(tests["name"].unique(), dtype=object), ""
    if gene_sets is not None:
        names = names[locate(gene_sets, names, f"tested {findings.noun}")].unique()
        if names.empty:
            raise ValueError("gene_sets is empty. Name at least one set, or leave it out.")
    else:
        if len(names) > max_sets:
            names, rule = _choose_sets(result, findings, tests, max_sets, max_adjusted_p)
        names = _in_order(tests[tests["name"].isin(names)], len(columns))
    tests = tests.assign(row=names.get_indexer(tests["name"])).query("row >= 0")

    rows = wrap_all(names)
    width, height = grid_size(rows, len(columns), column=0.45)
    width = max(width, 0.17 * len(columns))
    along_axis = len(columns) == 1 and tests["signed"].isna().nunique() == 1
    # Dots stand beside a tall key.
    least = 0 if along_axis else min(0.45 * len(rows), 2.6)
    with drawing(ax, width, max(height, 0.23 * len(rows) + 0.1, least)) as ax:
        label_rows(ax, rows)
        ax.set_ylim(len(rows) - 0.3, -0.7)
        ax.set_axisbelow(True)
        ax.grid(axis="y" if along_axis else "both", color="#ececec", lw=0.6)
        ax.tick_params(axis="y", length=0)
        if along_axis:
            draw_along_axis(ax, tests, findings, max_adjusted_p)
            add_title(ax, *columns[0], findings.up_means(columns[0][0]))
        else:
            name_columns(ax, columns, findings)
            draw_dots(ax, tests, (len(rows), len(columns)), findings, max_adjusted_p)
        lacking = columns.unique("cell_type").intersection(findings.untested)
        untested = f"{count(len(lacking), 'cell type')} (grey) could not be tested."
        # The title says which way a single contrast points.
        several = columns.unique("contrast") if len(columns.unique("contrast")) > 1 else []
        ways = [
            f"{name}: up is higher {w}." for name in several if (w := result.directions.get(name))
        ]
        add_caption(ax, *ways, caveat_of(result), rule, untested if len(lacking) else "")
    return ax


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


def _choose_sets(
    result: Result, findings: Findings, tests: pd.DataFrame, max_sets: int, level: float
) -> tuple[pd.Index, str]:
    significant = tests[tests["significant"]]
    candidates = (significant if len(significant) else tests).assign(similar_sets=None)
    if len(significant) and result.genes and findings.p_name != "p":
        distinct = result.distinct_findings(max_adjusted_p=level)
        keys = [name for name in (*FAMILY, "gene_set") if name in distinct]
        candidates = significant.rename(columns={"name": "gene_set"})
        candidates = candidates.merge(distinct[[*keys, "similar_sets"]], on=keys)
        candidates = candidates.rename(columns={"gene_set": "name"})
    turns = np.argsort(candidates.groupby("column").cumcount().to_numpy(), kind="stable")
    chosen: dict[str, None] = {}
    for name, similar in candidates[["name", "similar_sets"]].to_numpy()[turns]:
        if chosen.keys().isdisjoint(similar or ()):
            chosen[name] = None
        if len(chosen) == max_sets:
            break

    rule = f"{len(chosen):,} of {count(tests['name'].nunique(), findings.noun)}: "
    each = " in each column" if tests["column"].nunique() > 1 else ""
    if significant.empty:
        rule += f"those with the smallest p-values{each}. None is significant."
    elif len(chosen) == significant["name"].nunique():
        rule += "all that are significant."
    else:
        rule += f"the best{each} of the {significant['name'].nunique():,} that are significant"
        skipped = len(candidates) < len(significant)
        rule += ", skipping any that is much the same set as a better one" * skipped + "."
    return pd.Index(list(chosen), dtype=object), rule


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
