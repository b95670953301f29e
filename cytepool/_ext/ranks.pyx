"""Ranks within rows, by a stable radix sort that takes time in proportion to a row's length."""

import numpy as np

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    SHORT_RUN = 24  # insertion beats counting up to here
    MAX_DIGIT_BITS = 11

ctypedef fused Value:
    int32_t
    int64_t
    float
    double


def order(const double[:, ::1] values):
    """Each row's columns from the highest value down: ties in column order, NaN last."""
    cdef Py_ssize_t row, i, width = values.shape[1]
    result = np.empty((values.shape[0], width), dtype=np.intc)
    cdef int[:, ::1] out = result
    cdef Sorter sorter = Sorter(width)
    with nogil:
        for row in range(values.shape[0]):
            sorter.sort(values[row])
            for i in range(width):
                out[row, i] = sorter.column(i)
    return result


def positions(const double[:, ::1] values):
    """The inverse of `order`: each value's place from 0, or the row's length for NaN."""
    cdef Py_ssize_t row, i, observed, width = values.shape[1]
    result = np.empty((values.shape[0], width), dtype=np.intc)
    cdef int[:, ::1] out = result
    cdef Sorter sorter = Sorter(width)
    with nogil:
        for row in range(values.shape[0]):
            observed = sorter.sort(values[row])
            for i in range(width):
                out[row, sorter.column(i)] = i if i < observed else width
    return result


def rank_range(const double[:, ::1] values):
    """The lowest and highest rank, from 1 upwards, among each value's equals; 0 for NaN.

    The third array is that of `positions`.
    """
    cdef Py_ssize_t row, i, start, stop, observed, width = values.shape[1]
    lowest_ranks = np.zeros((values.shape[0], width), dtype=np.intc)
    highest_ranks = np.zeros((values.shape[0], width), dtype=np.intc)
    places = np.full((values.shape[0], width), width, dtype=np.intc)
    cdef int[:, ::1] lowest = lowest_ranks, highest = highest_ranks, place = places
    cdef Sorter sorter = Sorter(width)
    with nogil:
        for row in range(values.shape[0]):
            observed = sorter.sort(values[row])
            start = 0
            while start < observed:
                stop = start + 1
                while (
                    stop < observed
                    and values[row, sorter.column(stop)] == values[row, sorter.column(start)]
                ):
                    stop += 1
                for i in range(start, stop):
                    lowest[row, sorter.column(i)] = observed - stop + 1
                    highest[row, sorter.column(i)] = observed - start
                    place[row, sorter.column(i)] = i
                start = stop
    return lowest_ranks, highest_ranks, places


def tie_groups(const Value[::1] data, const int64_t[::1] indptr):
    """The groups of equal values in each row of a CSR matrix without NaN or zeros.

    Returns each stored value's group, where each row's groups start, and for each group its value,
    its size and the number of the row's stored values above it. A cell holds few distinct values,
    so they are found by hashing, and only they are sorted.
    """
    cdef Py_ssize_t row, k, i, slot, start = 0, n_groups = 0, total, n_rows = indptr.shape[0] - 1
    cdef Py_ssize_t longest = np.diff(indptr).max(initial=1)
    cdef int bits = max(12, int(2 * longest).bit_length()), found
    cdef uint64_t key = 0
    cdef double value
    groups, sizes, higher = np.empty((3, data.shape[0]), dtype=np.intc)
    values, starts = np.empty(data.shape[0]), np.zeros(n_rows + 1, dtype=np.int64)
    cdef int[::1] group = groups, size = sizes, above = higher
    cdef int[::1] table = np.full(1 << bits, -1, dtype=np.intc)
    cdef double[::1] distinct = values
    cdef int64_t[::1] first_group = starts
    cdef Sorter sorter = Sorter(longest)
    with nogil:
        for row in range(n_rows):
            for k in range(indptr[row], indptr[row + 1]):
                value = data[k]
                memcpy(&key, &value, 8)
                slot = ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
                # A slot that holds a group of an earlier row is free.
                while table[slot] >= start and distinct[table[slot]] != value:
                    slot = (slot + 1) & ((1 << bits) - 1)
                found = table[slot]
                if found < start:
                    found = table[slot] = n_groups
                    distinct[found], size[found] = value, 0
                    n_groups += 1
                group[k] = found
                size[found] += 1
            sorter.sort(distinct[start:n_groups])
            total = 0
            for i in range(n_groups - start):
                above[start + sorter.column(i)] = total
                total += size[start + sorter.column(i)]
            start = first_group[row + 1] = n_groups
    return groups, starts, values[:n_groups], sizes[:n_groups], higher[:n_groups]


cdef inline uint64_t descending_key(double value) noexcept nogil:
    # Whole numbers that rise as the values fall. Adding zero makes -0 equal to 0.
    cdef uint64_t bits = 0
    value += 0.0
    memcpy(&bits, &value, 8)
    if isnan(value):
        return <uint64_t>-1
    return bits ^ (((bits >> 63) - 1) >> 1)


cdef inline bint are_small_counts(const double[::1] row) noexcept nogil:
    # Whether each value is NaN, or a whole number from 0 to the row's length.
    cdef Py_ssize_t i
    for i in range(row.shape[0]):
        if not (isnan(row[i]) or (0 <= row[i] <= row.shape[0] and row[i] == <int64_t>row[i])):
            return False
    return True


cdef class Sorter:
    """Sorts items that pack half a key above a column number."""

    cdef uint64_t[::1] items, spare
    cdef uint32_t[::1] starts

    def __cinit__(self, Py_ssize_t width):
        self.items = np.empty(width, dtype=np.uint64)
        self.spare = np.empty(width, dtype=np.uint64)
        self.starts = np.empty(max(1 << MAX_DIGIT_BITS, width + 2), dtype=np.uint32)

    cdef inline uint32_t column(self, Py_ssize_t place) noexcept nogil:
        return <uint32_t>self.items[place]

    cdef Py_ssize_t sort(self, const double[::1] row) noexcept nogil:
        # The keys' upper halves settle nearly all; the lower halves settle the runs that remain.
        cdef Py_ssize_t i, start = 0, stop, width = row.shape[0], observed = 0
        cdef uint64_t[::1] items = self.items
        if are_small_counts(row):
            return self.sort_counts(row)
        for i in range(width):
            items[i] = descending_key(row[i]) >> 32 << 32 | i
            observed += not isnan(row[i])
        self.sort_run(0, width)
        while start < width:
            stop = start + 1
            while stop < width and items[stop] >> 32 == items[start] >> 32:
                stop += 1
            if stop - start > 1:
                for i in range(start, stop):
                    items[i] = descending_key(row[self.column(i)]) << 32 | self.column(i)
                self.sort_run(start, stop)
            start = stop
        return observed

    cdef Py_ssize_t sort_counts(self, const double[::1] row) noexcept nogil:
        # Each count is one digit, so one pass is enough.
        cdef Py_ssize_t i, width = row.shape[0], observed = 0
        cdef int64_t digit
        for i in range(width):
            digit = width + 1 if isnan(row[i]) else width - <int64_t>row[i]
            self.items[i] = digit << 32 | i
            observed += not isnan(row[i])
        self.sort_by_digit(0, width, 32, <uint32_t>-1, width + 2)
        return observed

    cdef void sort_run(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef uint64_t item, differing = 0
        if stop - start <= SHORT_RUN:
            for i in range(start + 1, stop):
                item = self.items[i]
                j = i
                while j > start and self.items[j - 1] > item:
                    self.items[j] = self.items[j - 1]
                    j -= 1
                self.items[j] = item
            return
        for i in range(start, stop):
            differing |= self.items[i] ^ self.items[start]
        cdef int bits = MAX_DIGIT_BITS if stop - start > 600 else 8, shift = 32
        while shift < 64:
            if (differing >> shift) & ((1 << bits) - 1):
                self.sort_by_digit(start, stop, shift, (1 << bits) - 1, 1 << bits)
            shift += bits

    cdef void sort_by_digit(
        self, Py_ssize_t start, Py_ssize_t stop, int shift, uint64_t mask, Py_ssize_t n_digits
    ) noexcept nogil:
        cdef uint64_t[::1] items = self.items, spare = self.spare
        cdef uint32_t[::1] starts = self.starts
        cdef Py_ssize_t i, digit
        cdef uint32_t total = start
        starts[:n_digits] = 0
        for i in range(start, stop):
            starts[(items[i] >> shift) & mask] += 1
        for digit in range(n_digits):
            starts[digit], total = total, total + starts[digit]
        for i in range(start, stop):
            digit = (items[i] >> shift) & mask
            spare[starts[digit]] = items[i]
            starts[digit] += 1
        items[start:stop] = spare[start:stop]
