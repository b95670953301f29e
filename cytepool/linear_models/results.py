"""The tidy table that every test returns, and its adjustment for many tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy import stats

from cytepool._common.checks import check_choice, check_flag, check_number
from cytepool._common.labels import count
from cytepool._common.summary import Configured, Summarized
from cytepool.data.cell_types import CellType
from cytepool.data.dropped import DropLog, summarize_dropped
from cytepool.data.gene_sets import GeneSets
from cytepool.data.matching import MatchedSets
from cytepool.linear_models.depth import Depth
from cytepool.linear_models.design import Design
from cytepool.linear_models.overlap import group_overlapping
from cytepool.linear_models.safeguards import describe_safeguards, safeguard_table
from cytepool.storage.saveable import Saveable

Adjust: TypeAlias = Literal["contrast", "cell_type", "all"]
# The columns within whose values p-values are adjusted together, and how a summary says so.
FAMILIES = {
    "contrast": (["contrast"], "over all cell types of a contrast"),
    "cell_type": (["cell_type", "contrast"], "within each cell type and contrast"),
    "all": ([], "over the whole table"),
}
SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Result(Summarized, Saveable):
    """What the results of limma and of the gene-set tests have in common.

    Attributes
    ----------
    method : str
        The class that made it.
    settings : dict
        Its settings, with the design's `formula` and `block`.
    contrasts : dict
        Each contrast in words, by name.
    dropped : pandas.DataFrame
        Each cell type, contrast, sample, gene and set that was left out, and why.
    safeguards : pandas.DataFrame
        By cell type and contrast: each `safeguard` that acted, and its `value`. That is the prior's
        df for "capped_prior", the ratio of variances for "unequal_variances", the share of the
        error between "blocks", the factor on the variance for "few_cells", camera's median
        "correlation", and the number of tests changed for "saturation" and "count_model".
    """

    _table: pd.DataFrame
    _genes: dict[CellType, GeneSets]  # empty where the features are not gene sets
    method: str
    settings: dict[str, Any]
    contrasts: dict[str, str]
    dropped: pd.DataFrame
    safeguards: pd.DataFrame = field(default_factory=safeguard_table, kw_only=True)

    def table(self) -> pd.DataFrame:
        """One test a row, sorted by p-value."""
        return self._table.copy()

    def distinct_findings(
        self, *, max_adjusted_p: float = SIGNIFICANT, min_overlap: float = 0.5
    ) -> pd.DataFrame:
        """The significant sets, with those that tell the same story grouped under the best one.

        Within a cell type, contrast and direction, the sets are taken in order of p-value. One
        joins the first earlier finding with which it shares more than `min_overlap` of the genes of
        each; otherwise it is a finding itself. Only the genes that were analysed count.

        Returns
        -------
        pandas.DataFrame
            The findings' rows of the table, with `n_sets` and the names of their `similar_sets`.
        """
        check_number("max_adjusted_p", max_adjusted_p, minimum=0, maximum=1)
        check_number("min_overlap", min_overlap, minimum=0, maximum=0.999)
        if not self._genes or "adjusted_p_value" not in self._table:
            raise ValueError(
                "Only p-values of scores or of gene-set tests can be grouped by genes."
            )
        significant = self._table[self._table["adjusted_p_value"] <= max_adjusted_p]
        return group_overlapping(significant, self._genes, min_overlap)

    def _summary(self) -> list[str]:
        lines = [
            f"{type(self).__name__}: {self.method}, {self.settings['formula'] or 'model matrix'}"
        ]
        table = self._table
        for name, words in self.contrasts.items():
            lines.append(f"  {name}: {words}")
            rows = table[table["contrast"] == name]
            for cell_type, own in (
                rows.groupby("cell_type") if "cell_type" in rows else [(None, rows)]
            ):
                found = count(len(own), "gene set" if "gene_set" in own else "gene")
                if "adjusted_p_value" in own:
                    n_significant = (own["adjusted_p_value"] <= SIGNIFICANT).sum()
                    found = f"{n_significant:,} of {found} at adjusted p <= {SIGNIFICANT}"
                lines.append(f"    {'' if cell_type is None else f'{cell_type}: '}{found}")
        departures = describe_safeguards(self.safeguards, table)
        if self.settings["as_in_r"]:
            departures.append(
                "The p-values are as in R, without the safeguards against false ones."
            )
        several_cell_types = "cell_type" in table and table["cell_type"].nunique() > 1
        if "adjusted_p_value" in table and (several_cell_types or self.settings["adjust"] == "all"):
            departures.append(f"P-values were adjusted {FAMILIES[self.settings['adjust']][1]}.")
        departures = [f"  {line}" for line in departures]
        return lines + self._notes() + departures + summarize_dropped(self.dropped)

    def _notes(self) -> list[str]:
        return []


def describe_test(method: Configured, design: Design, dropped: pd.DataFrame) -> dict[str, Any]:
    """The fields of a `Result` that say what was asked and what was left out."""
    return {
        "method": type(method).__name__,
        "settings": method.settings | {"formula": design.formula, "block": design.block_name},
        "contrasts": {name: contrast.words for name, contrast in design.contrasts.items()},
        "dropped": dropped,
    }


def effective_options(adjust: Adjust, depth: Depth, as_in_r: bool) -> tuple[Adjust, Depth]:
    """`adjust` and `depth`, checked; `as_in_r` puts R's behaviour in place of their defaults."""
    check_choice("adjust", adjust, FAMILIES)
    check_choice("depth", depth, get_args(Depth))
    check_flag("as_in_r", as_in_r)
    if not as_in_r:
        return adjust, depth
    return "cell_type" if adjust == "contrast" else adjust, "ignore" if depth == "auto" else depth


def absent_samples(design: Design, present: pd.Index) -> pd.DataFrame:
    """The record of the design's samples that the data do not have."""
    log = DropLog()
    absent = design.samples.index.difference(present, sort=False)
    log.add("sample", absent, "in the design, but not in the data")
    return log.frame()


def stack_cell_types(frames: Mapping[CellType, pd.DataFrame]) -> pd.DataFrame:
    """The cell types' frames one below another, with a first column `cell_type` for a cube."""
    if None in frames:
        return frames[None].reset_index(drop=True)
    stacked = pd.concat(frames.values(), ignore_index=True)
    sizes = [len(frame) for frame in frames.values()]
    stacked.insert(0, "cell_type", np.repeat(np.array(list(frames), dtype=object), sizes))
    return stacked


def under_every_name(tests: pd.DataFrame, sets: MatchedSets) -> pd.DataFrame:
    """Tests of the distinct sets, restated for each set that matched the same genes.

    `tests` names its sets in the column `gene_set`. They gain `n_genes`, and `repeat`, which marks
    a row that restates the one above it.
    """
    first, place = sets.distinct()
    distinct = sets.names[first].get_indexer(tests["gene_set"])
    copies = np.bincount(place)[distinct]
    nth = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
    by_place = np.argsort(place, kind="stable")
    named = by_place[np.repeat(place[by_place].searchsorted(distinct), copies) + nth]
    table = tests.iloc[np.repeat(np.arange(len(tests)), copies)].reset_index(drop=True)
    table.insert(table.columns.get_loc("gene_set") + 1, "n_genes", sets.sizes[named])
    return table.assign(gene_set=sets.names[named], repeat=nth > 0)


def adjust_and_sort(tests: pd.DataFrame, adjust: Adjust = "contrast") -> pd.DataFrame:
    """Adds Benjamini-Hochberg values, within the families that `adjust` names.

    A row marked in the column `repeat` restates the test above it, and counts with it as one.
    """
    table = tests.reset_index(drop=True)
    repeat = table.pop("repeat") if "repeat" in table else pd.Series(False, index=table.index)
    counted = table[~repeat & table["p_value"].notna()]
    families = [name for name in FAMILIES[adjust][0] if name in table]
    by_family = counted.groupby(families or np.zeros(len(counted)), sort=False)["p_value"]
    adjusted = by_family.transform(stats.false_discovery_control).reindex(table.index)
    original = np.maximum.accumulate(np.where(repeat, 0, table.index))
    place = table.columns.get_loc("p_value") + 1
    table.insert(place, "adjusted_p_value", adjusted.to_numpy(dtype=float)[original])
    return table.sort_values("p_value", kind="stable", ignore_index=True)
