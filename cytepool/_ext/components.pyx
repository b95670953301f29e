"""PLAGE's kernel: each set's first principal component, by Lanczos's method."""

import numpy as np

from libc.math cimport sqrt

from cytepool._ext.vector cimport add_products, const_doubles, doubles, vectorized

cdef enum:
    LANES = 8  # rows are padded with zeros to a multiple of this
    STEPS_PER_CHECK = 8
    MOST_STEPS = 1000  # noise, the slowest case, takes about 150 for thousands of genes and samples

cdef double TOLERANCE = 1e-15  # of the eigenvalue and the residual, relative to the eigenvalue


def first_loadings(
    const double[:, ::1] z,
    const int[::1] members,
    const Py_ssize_t[::1] offsets,
    const double[::1] start,
):
    """For each member, the loading that gives its set's first right singular vector, up to sign.

    `z` is genes x samples. `start` holds a random number for each member.
    """
    cdef Py_ssize_t n = z.shape[1], largest = np.diff(offsets).max(initial=1), index, first, size, i
    if start.shape[0] != members.shape[0]:
        raise ValueError("the arrays' shapes do not fit together")
    result = np.zeros(members.shape[0])
    cdef double[::1] out = result
    cdef Lanczos lanczos = Lanczos(largest, n)
    with nogil:
        for index in range(offsets.shape[0] - 1):
            first, size = offsets[index], offsets[index + 1] - offsets[index]
            for i in range(size):
                lanczos.z[i, :n] = z[members[first + i]]
            if size:
                lanczos.solve(start[first:first + size], out[first:first + size])
    return result


cdef class Lanczos:
    """Multiplies a vector by z z' again and again, and keeps what is new in each product.

    In that orthonormal `basis`, z z' is a small tridiagonal matrix with the same top eigenvalue.
    """

    cdef double[:, ::1] z, basis
    cdef double[::1] by_sample, by_gene, by_step, diagonal, beside, pivots, mixture

    def __cinit__(self, Py_ssize_t n_genes, Py_ssize_t n_samples):
        n_steps = min(n_genes, <Py_ssize_t>MOST_STEPS)
        self.z, self.by_sample = np.zeros((n_genes, padded(n_samples))), np.empty(padded(n_samples))
        self.basis = np.empty((n_steps + 1, padded(n_genes)))
        self.by_gene = np.empty(padded(n_genes))
        self.by_step, self.diagonal, self.beside, self.pivots, self.mixture = np.empty((5, n_steps))

    cdef void solve(self, const double[::1] start, double[::1] out) noexcept nogil:
        cdef Py_ssize_t size = start.shape[0], width = padded(size), n = self.z.shape[1], m = 0, i
        cdef Py_ssize_t last = min(size, <Py_ssize_t>MOST_STEPS)
        cdef double top = 0, left
        self.basis[0, :width] = 0
        self.basis[0, :size] = start
        normalize(&self.basis[0, 0], size)
        while True:
            combine(self.z, size, n, &self.basis[m, 0], &self.by_sample[0])
            m += 1
            self.basis[m, :width] = 0
            project(self.z, size, n, &self.by_sample[0], &self.basis[m, 0])
            # The second pass takes out the rounding errors of the first.
            self.diagonal[m - 1] = self.orthogonalize(m, width)
            self.orthogonalize(m, width)
            left = self.beside[m - 1] = normalize(&self.basis[m, 0], size)
            top = max(top, self.diagonal[m - 1])
            if m == last or m % STEPS_PER_CHECK == 0 or not left > sqrt(TOLERANCE) * top:
                top = self.top_eigenvalue(m)
                self.find_mixture(m)
                if m == last or not left * self.mixture[m - 1] > TOLERANCE * top:
                    break
        combine(self.basis, m, width, &self.mixture[0], &self.by_gene[0])
        for i in range(size):
            out[i] = self.by_gene[i] / sqrt(top)

    cdef double orthogonalize(self, Py_ssize_t m, Py_ssize_t width) noexcept nogil:
        # Takes the earlier vectors out of vector m, and returns how much it held of the latest.
        cdef Py_ssize_t i
        project(self.basis, m, width, &self.basis[m, 0], &self.by_step[0])
        combine(self.basis, m, width, &self.by_step[0], &self.by_gene[0])
        for i in range(width):
            self.basis[m, i] -= self.by_gene[i]
        return self.by_step[m - 1]

    cdef double top_eigenvalue(self, Py_ssize_t m) noexcept nogil:
        # By bisection, which ends just above it, with the `pivots` of that number.
        cdef double low = 0, high, middle
        cdef Py_ssize_t i
        for i in range(m):
            low = max(low, self.diagonal[i])
        high = 4 * low
        while high - low > TOLERANCE * low:
            middle = (low + high) / 2
            if self.is_above(middle, m):
                high = middle
            else:
                low = middle
        self.is_above(high, m)
        return high

    cdef bint is_above(self, double shift, Py_ssize_t m) noexcept nogil:
        # A number is above every eigenvalue of T if elimination on shift - T has positive pivots.
        cdef Py_ssize_t i
        cdef double carried = 0
        for i in range(m):
            self.pivots[i] = shift - self.diagonal[i] - carried
            if not self.pivots[i] > 0:
                return False
            carried = self.beside[i] * self.beside[i] / self.pivots[i]
        return True

    cdef void find_mixture(self, Py_ssize_t m) noexcept nogil:
        # T's top eigenvector, by solving with the nearly singular shift - T. No entry is negative.
        cdef double* x = &self.mixture[0]
        cdef Py_ssize_t i, _
        self.mixture[:m] = 1
        for _ in range(3):
            for i in range(1, m):
                x[i] += x[i - 1] * self.beside[i - 1] / self.pivots[i - 1]
            x[m - 1] /= self.pivots[m - 1]
            for i in range(m - 2, -1, -1):
                x[i] = (x[i] + self.beside[i] * x[i + 1]) / self.pivots[i]
            normalize(x, m)


cdef inline Py_ssize_t padded(Py_ssize_t length) noexcept nogil:
    return (length + LANES - 1) // LANES * LANES


cdef double normalize(double* x, Py_ssize_t size) noexcept nogil:
    # Scales x to length 1, and returns the length that it had.
    cdef double length = 0
    cdef Py_ssize_t i
    for i in range(size):
        length += x[i] * x[i]
    length = sqrt(length)
    for i in range(size):
        x[i] /= length
    return length


cdef vectorized combine(
    const double[:, ::1] rows, Py_ssize_t n_rows, Py_ssize_t width, const_doubles x, doubles out
) noexcept nogil:
    # out = x @ rows[:n_rows, :width]. Four rows at a time spare loads and stores of `out`.
    cdef Py_ssize_t block, row, i
    for i in range(width):
        out[i] = 0
    for block in range(n_rows // 4):
        row = 4 * block
        for i in range(width):
            out[i] += (x[row] * rows[row, i] + x[row + 1] * rows[row + 1, i]) + (
                x[row + 2] * rows[row + 2, i] + x[row + 3] * rows[row + 3, i]
            )
    for row in range(n_rows // 4 * 4, n_rows):
        for i in range(width):
            out[i] += x[row] * rows[row, i]


cdef vectorized project(
    const double[:, ::1] rows, Py_ssize_t n_rows, Py_ssize_t width, const_doubles x, doubles out
) noexcept nogil:
    # out = rows[:n_rows, :width] @ x
    cdef double s[LANES]
    cdef Py_ssize_t row, i
    for row in range(n_rows):
        for i in range(LANES):
            s[i] = 0
        for i in range(width // LANES):
            add_products(s, &rows[row, i * LANES], x + i * LANES)
        out[row] = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
