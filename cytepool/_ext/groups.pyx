"""Sums of columns by group, which NumPy has only for one row at a time."""

import numpy as np


def sums(const double[:, ::1] rows, const Py_ssize_t[::1] codes, Py_ssize_t n_groups):
    """Rows x groups. Each of the `codes`, one for a column, is from 0 to `n_groups` - 1."""
    if codes.shape[0] != rows.shape[1]:
        raise ValueError("the arrays' shapes do not fit together")
    result = np.zeros((rows.shape[0], n_groups))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t row, column
    with nogil:
        for row in range(rows.shape[0]):
            for column in range(rows.shape[1]):
                out[row, codes[column]] += rows[row, column]
    return result
