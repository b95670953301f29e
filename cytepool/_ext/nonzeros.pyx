"""Scores of sparse cells, which visit each stored value and the sets that hold its gene.

The cells are `indices` and `indptr` of a CSR matrix. The sets are a CSR matrix too, of genes x
sets: gene g is in the `sets[starts[g]:starts[g + 1]]`.
"""

import numpy as np

from libc.stdint cimport int64_t


def add_gains(
    const int[::1] indices,
    const int64_t[::1] indptr,
    const int[::1] groups,
    const double[::1] gains,
    const int[::1] starts,
    const int[::1] sets,
    const double[::1] weights,
    double[:, ::1] sums,
):
    """Adds each stored value's gain, times the gene's weight, to its cell's `sums` of its sets.

    Value k gains `gains[groups[k]]`, or without groups `gains[k]`. Without weights all are 1.
    """
    cdef Py_ssize_t cell, k, i, m, n_found, longest = np.diff(indptr).max(initial=0)
    cdef int[::1] genes = np.empty(longest + 1, dtype=np.intc)
    cdef double[::1] found = np.empty(longest + 1)
    cdef bint grouped = groups is not None, weighted = weights is not None
    cdef double gain
    cdef double* row
    with nogil:
        for cell in range(sums.shape[0]):
            # Most values gain nothing or are in no set. Listing the others takes no branch.
            n_found, row = 0, &sums[cell, 0]
            for k in range(indptr[cell], indptr[cell + 1]):
                gain = gains[groups[k] if grouped else k]
                genes[n_found], found[n_found] = indices[k], gain
                n_found += (gain != 0) & (starts[indices[k]] < starts[indices[k] + 1])
            for i in range(n_found):
                gain = found[i]
                if weighted:
                    for m in range(starts[genes[i]], starts[genes[i] + 1]):
                        row[sets[m]] += gain * weights[m]
                else:
                    for m in range(starts[genes[i]], starts[genes[i] + 1]):
                        row[sets[m]] += gain


def shares_at_or_below(
    const double[::1] values,
    const int64_t[::1] starts,
    const double[::1] reference,
    const int64_t[::1] reference_starts,
):
    """For each gene's values: the share of its sorted reference values at or below, or else 0."""
    result = np.zeros(values.shape[0])
    cdef double[::1] shares = result
    cdef Py_ssize_t gene, k, first, low, size, left, half
    with nogil:
        for gene in range(starts.shape[0] - 1):
            first, size = reference_starts[gene], reference_starts[gene + 1] - reference_starts[gene]
            if size == 0:
                continue
            for k in range(starts[gene], starts[gene + 1]):
                low, left = first, size
                while left > 1:
                    half = left // 2
                    low += half * (reference[low + half - 1] <= values[k])
                    left -= half
                shares[k] = <double>(low - first + (reference[low] <= values[k])) / size
    return result


def extremes(
    const int[::1] indices,
    const int64_t[::1] indptr,
    const int[::1] groups,
    const int[::1] above,
    const int[::1] sizes,
    const double[::1] weights,
    const int[::1] starts,
    const int[::1] sets,
    const double[:, ::1] totals,
    const double[::1] outsiders,
):
    """The highest point of each cell's walk for each set, and the depth of its lowest.

    The walk crosses each group of `ranks.tie_groups` in one straight step, and the zeros last. A
    member rises by its group's weight over the cell's `totals`; another gene falls by 1 / outsiders.
    """
    cdef Py_ssize_t n_sets = totals.shape[1], longest = np.diff(indptr).max(initial=0)
    tops, bottoms = np.zeros((2, totals.shape[0], n_sets))
    cdef double[:, ::1] highest = tops, deepest = bottoms
    cdef double[::1] level = np.empty(n_sets), seen = np.empty(n_sets)
    cdef double[::1] per_weight = np.empty(n_sets), fall = 1 / np.asarray(outsiders)
    cdef int[::1] placed = np.zeros(sizes.shape[0], dtype=np.intc)
    cdef int64_t[::1] order = np.empty(longest, dtype=np.int64)
    cdef Py_ssize_t cell, k, i, m, s, group, n_stored
    cdef double before, after
    with nogil:
        for cell in range(totals.shape[0]):
            n_stored = indptr[cell + 1] - indptr[cell]
            for k in range(indptr[cell], indptr[cell + 1]):
                order[above[groups[k]] + placed[groups[k]]] = k
                placed[groups[k]] += 1
            for s in range(n_sets):
                level[s], seen[s], per_weight[s] = 0, 0, 1 / totals[cell, s]
            for i in range(n_stored):
                k, group = order[i], groups[order[i]]
                before, after = above[group], above[group] + sizes[group]
                for m in range(starts[indices[k]], starts[indices[k] + 1]):
                    s = sets[m]
                    deepest[cell, s] = max(deepest[cell, s], (before - seen[s]) * fall[s] - level[s])
                    level[s] += weights[group] * per_weight[s]
                    seen[s] += 1
                    highest[cell, s] = max(highest[cell, s], level[s] - (after - seen[s]) * fall[s])
            for s in range(n_sets):
                deepest[cell, s] = max(deepest[cell, s], (n_stored - seen[s]) * fall[s] - level[s])
    return tops, bottoms
