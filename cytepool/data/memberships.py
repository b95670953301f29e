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
        self.starts, self.sets = by_gene.indptr.astype(np.intc), by_gene.indices.astype(np.intc)
        self.weights = None if (by_gene.data == 1).all() else by_gene.data
        self.totals = by_gene.sum(axis=0)

    def sums_of(self, cells: sparse.csr_array) -> Floats:
        """``cells @ matrix``, as a dense array."""
        sums = np.zeros((cells.shape[0], self.n_sets))
        return self.add_to(sums, cells, None, cells.data.astype(float, copy=False))

    def add_to(
        self, sums: Floats, cells: sparse.csr_array, groups: Integers | None, gains: Floats
    ) -> Floats:
        if cells.shape[1] != self.n_genes:
            raise ValueError(f"The sets are over {self.n_genes} genes; got {cells.shape[1]}.")
        nonzeros.add_gains(
            *places_in(cells), groups, gains, self.starts, self.sets, self.weights, sums
        )
        return sums


def places_in(cells: sparse.csr_array) -> tuple[Integers, Integers]:
    return cells.indices.astype(np.intc, copy=False), cells.indptr.astype(np.int64, copy=False)
