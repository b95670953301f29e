"""Gene sets laid out by gene, for sums over the stored values of sparse cells."""

from typing import Any

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Integers
from cytepool._ext import nonzeros


class Memberships:
    """A sparse genes x sets array, laid out for adding each gene to its sets."""

    def __init__(self, matrix: Any) -> None:
        by_gene = sparse.csr_array(matrix, dtype=float, copy=True)
        by_gene.eliminate_zeros()
        self.n_genes, self.n_sets = by_gene.shape
        self.totals = by_gene.sum(axis=0)
        self.starts, self.sets = by_gene.indptr.astype(np.intc), by_gene.indices.astype(np.intc)
        self.weights = by_gene.data

    def sums_of(self, cells: sparse.csr_array) -> Floats:
        """``cells @ matrix``, as a dense array."""
        cells = as_tidy(cells)
        return self.sums_of_gains(cells, None, cells.data.astype(float, copy=False))

    def sums_of_gains(
        self, cells: sparse.csr_array, groups: Integers | None, gains: Floats
    ) -> Floats:
        if cells.shape[1] != self.n_genes:
            raise ValueError(f"The sets are over {self.n_genes} genes; got {cells.shape[1]}.")
        return nonzeros.sum_gains(
            *places_in(cells), groups, gains, self.starts, self.sets, self.weights, self.n_sets
        )


def as_tidy(cells: Any) -> sparse.csr_array:
    """As the kernels need them: by rows, in a usual type, and without repeats or stored zeros."""
    is_usual = cells.dtype in (np.int32, np.int64, np.float32, np.float64)
    if (
        isinstance(cells, sparse.csr_array)
        and is_usual
        and cells.has_canonical_format
        and cells.data.all()
    ):
        return cells
    tidy = sparse.csr_array(cells, dtype=float, copy=True)
    tidy.sum_duplicates()
    tidy.eliminate_zeros()
    return tidy


def places_in(cells: sparse.csr_array) -> tuple[Integers, Integers]:
    return cells.indices.astype(np.intc, copy=False), cells.indptr.astype(np.int64, copy=False)
