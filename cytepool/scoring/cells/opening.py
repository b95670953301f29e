"""Reads what the sources say of their cells and genes, and judges what their values are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.labels import as_labels
from cytepool.data.cells.labels import read_gene_names
from cytepool.data.cells.sources import CellSource, open_cells
from cytepool.data.counts import are_scaled_by_gene
from cytepool.data.dropped import DropLog
from cytepool.data.kinds import ENOUGH_GENES, Kind, judge_cells

# A column with more levels than this, and than a tenth of the cells, describes no sample.
MANY_LEVELS = 1000
JUDGED_CELLS = 8


@dataclass(frozen=True, eq=False)
class Opened:
    """One source. `obs` has the cells' names, and the columns that could describe samples."""

    name: str
    obs: pd.DataFrame
    genes: pd.Index  # may hold repeats and missing names
    kind: Kind
    is_scaled: bool  # gene by gene
    matrix_name: str
    layers: list[str]
    dropped: pd.DataFrame


def open_source(
    layer: str | None, gene_names: str | None, combine_genes: str | None, source: Any
) -> Opened:
    log = DropLog()
    with open_cells(source, layer) as cells:
        if 0 in cells.shape:
            raise ValueError(f"There are no cells, or no genes, in {cells.name}.")
        genes = read_gene_names(cells, gene_names, combine_genes, log)
        obs, some = _labels(cells), _cells_to_judge(cells)
        kind = judge_cells(some, np.zeros(some.shape[0], dtype=int)).kind
        is_scaled = kind != "counts" and len(genes) >= ENOUGH_GENES and are_scaled_by_gene(some)
        return Opened(
            cells.name, obs, genes, kind, is_scaled, cells.matrix_name, cells.layers, log.frame()
        )


def _labels(cells: CellSource) -> pd.DataFrame:
    kept, most = {}, max(MANY_LEVELS, cells.shape[0] // 10)
    for name in cells.obs:
        column = pd.Series(cells.obs[name]).reset_index(drop=True)
        if column.dtype == object and not pd.api.types.is_hashable(tuple(column)):
            continue
        if column.nunique() <= most:
            kept[str(name)] = column.astype("category") if column.dtype == object else column.copy()
    index = as_labels(cells.obs.index, "cell")
    return pd.DataFrame(kept, pd.RangeIndex(len(index))).set_axis(index)


def _cells_to_judge(cells: CellSource) -> sparse.csr_array:
    n_cells = cells.shape[0]
    for n_taken in (JUDGED_CELLS, 30 * JUDGED_CELLS):  # Many may be empty droplets.
        some = cells.take(np.unique(np.arange(n_taken) * n_cells // n_taken))
        if np.count_nonzero(np.diff(some.indptr)) > JUDGED_CELLS / 2:
            break
    return some
