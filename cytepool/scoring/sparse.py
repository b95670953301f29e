"""Ranks within sparse cells, at a cost that follows the values that are not zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Numbers
from cytepool._ext import ranks
from cytepool.data.genes.memberships import Memberships, as_tidy, places_in


class RankedCells:
    """Each cell's genes from the highest value down, in groups of equal values.

    A group fills the places `first` to `last`, counted from 1. The zeros are a group like any
    other, with negative values below them, but no step visits them one by one.

    Examples
    --------
    >>> cells = sparse.csr_array([[5, 0, 5, 0, 9]])
    >>> first_two = sparse.csr_array([[1], [1], [0], [0], [0]])
    >>> RankedCells(cells).sums(lambda first, last: (first + last) / 2, first_two)
    array([[7.]])
    """

    def __init__(self, cells: sparse.csr_array) -> None:
        self.cells = cells = as_tidy(cells)
        n_genes = cells.shape[1]
        self.groups, starts, values, self.sizes, self.above = ranks.tie_groups(
            cells.data, places_in(cells)[1]
        )
        self.cell_of_group = np.repeat(np.arange(cells.shape[0]), np.diff(starts))
        n_zeros, is_negative = n_genes - np.diff(cells.indptr), values < 0
        n_negative = np.bincount(self.cell_of_group, self.sizes * is_negative, len(n_zeros))
        first = self.above + 1.0 + n_zeros[self.cell_of_group] * is_negative
        self._stored = first, first + self.sizes - 1
        # A cell without zeros needs some place for them, whose gain then cancels.
        last_zero = np.maximum(n_genes - n_negative, 1)
        self._zeros = last_zero - np.maximum(n_zeros - 1, 0), last_zero

    def sums(self, gain: Callable[[Floats, Floats], Numbers], sets: Any) -> Floats:
        """Cells x sets: the sum over a set's genes of `gain(first, last)`, times their weights.

        `sets` is a sparse genes x sets array. Give ``sets.by_gene`` of a `MatchedSets`, which is
        laid out only once.
        """
        return self.sums_by_group(gain(*self._stored), gain(*self._zeros), sets)

    def sums_by_group(self, of_groups: Numbers, of_zeros: Numbers, sets: Any) -> Floats:
        # Every gene gains as a zero does, and a stored one the difference on top.
        members = sets if isinstance(sets, Memberships) else Memberships(sets)
        of_zeros = np.asarray(of_zeros, dtype=float)
        beyond = of_groups - of_zeros[self.cell_of_group]
        sums = members.sums_of_gains(self.cells, self.groups, beyond)
        if of_zeros.any():
            sums += np.multiply.outer(of_zeros, members.totals)
        return sums
