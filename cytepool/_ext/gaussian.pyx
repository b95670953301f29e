"""GSVA's Gaussian kernel: each value's place in its gene's smoothed distribution."""

import numpy as np

from libc.math cimport NAN, fabs, isnan, log, sqrt

from cytepool._ext.vector cimport const_doubles, doubles, vectorized

cdef enum:
    LANES = 32  # genes that advance together
    BATCH = 8  # pairs of samples whose look-ups are made together
    TABLE_STEPS = 10000  # the table holds Phi at this many steps from 0 to TABLE_END
    TABLE_END = 10


def log_odds(const double[:, :] values, const double[:, :] reference, const double[::1] table):
    """Log odds of the kernel estimate F, for samples x genes `values`.

    With `reference=None` the values are their own reference. Missing values take no part.
    """
    cdef bint is_own_reference = reference is None
    if is_own_reference:
        reference = values
    if reference.shape[1] != values.shape[1] or table.shape[0] != TABLE_STEPS + 1:
        raise ValueError("the arrays' shapes do not fit together")
    cdef Py_ssize_t n = values.shape[0], n_genes = values.shape[1]
    cdef Py_ssize_t n_reference = reference.shape[0], block, first, width, lane, sample
    result = np.empty((n, n_genes))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] x = np.zeros((n, LANES)), sums = np.empty((n, LANES))
    cdef double[:, ::1] centres = np.zeros((n_reference, LANES)), unused = centres.copy()
    cdef double[::1] bandwidth = np.ones(LANES), observed = np.empty(LANES)
    cdef double share

    with nogil:
        for block in range((n_genes + LANES - 1) // LANES):
            first = block * LANES
            width = min(<Py_ssize_t>LANES, n_genes - first)
            x[:, :width] = values[:, first:first + width]
            centres[:, :width] = reference[:, first:first + width]
            for lane in range(width):
                bandwidth[lane] = standard_deviation(centres[:, lane], &observed[lane]) / 4
            sums[:, :] = 0
            for sample in range(n):
                if is_own_reference:
                    # Each pair is looked up once, yet every sum gets its terms in sample order.
                    for lane in range(LANES):
                        sums[sample, lane] += 0.5
                    if sample + 1 < n:
                        add_terms(
                            &x[sample, 0], &centres[sample + 1, 0], n - sample - 1, &bandwidth[0],
                            &table[0], &sums[sample, 0], &sums[sample + 1, 0],
                        )
                else:
                    add_terms(
                        &x[sample, 0], &centres[0, 0], n_reference, &bandwidth[0],
                        &table[0], &sums[sample, 0], &unused[0, 0],
                    )
                for lane in range(width):
                    share = sums[sample, lane] / observed[lane]
                    out[sample, first + lane] = (
                        NAN if isnan(x[sample, lane]) else -log((1 - share) / share)
                    )
    return result


cdef double standard_deviation(const double[:] x, double* observed) noexcept nogil:
    # Extended precision, where there is any: the last bit can select another table entry.
    cdef long double total = 0, squares = 0
    cdef Py_ssize_t i, count = 0
    for i in range(x.shape[0]):
        if not isnan(x[i]):
            total += x[i]
            count += 1
    cdef double mean = total / count
    for i in range(x.shape[0]):
        if not isnan(x[i]):
            squares += (x[i] - mean) * (x[i] - mean)
    observed[0] = count
    return sqrt(squares / (count - 1))


cdef vectorized add_terms(
    const_doubles x, const_doubles centres, Py_ssize_t n_centres, const_doubles bandwidth,
    const_doubles table, doubles sums, doubles centre_sums,
) noexcept nogil:
    # Adds Phi((x - centre) / bandwidth) to `sums`, in sample order, and the mirror image of each
    # term to `centre_sums`. Look-ups have a loop of their own so that the other two vectorize.
    cdef int steps[BATCH * LANES]
    cdef double phi[BATCH * LANES]
    cdef Py_ssize_t batch, first, count, centre, lane, i
    cdef double step, gap, upper, lower
    for batch in range((n_centres + BATCH - 1) // BATCH):
        first = batch * BATCH
        count = min(<Py_ssize_t>BATCH, n_centres - first)
        for centre in range(count):
            for lane in range(LANES):
                gap = x[lane] - centres[(first + centre) * LANES + lane]
                step = fabs(gap / bandwidth[lane]) / <double>TABLE_END * <double>TABLE_STEPS
                step = step if step < <double>TABLE_STEPS else <double>TABLE_STEPS
                steps[centre * LANES + lane] = <int>step
        for i in range(count * LANES):
            phi[i] = table[steps[i]]
        for centre in range(count):
            for lane in range(LANES):
                i = (first + centre) * LANES + lane
                gap = x[lane] - centres[i]
                upper = phi[centre * LANES + lane]
                lower = 1 - upper
                # A missing value makes the gap NaN, and adds nothing.
                if gap < 0:
                    upper, lower = lower, upper
                sums[lane] += upper if gap == gap else 0.0
                centre_sums[i] += lower if gap == gap else 0.0
