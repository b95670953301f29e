"""Finds the counts behind cells' values, and makes such values of other counts."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Flags, Floats
from cytepool.data.cells.sources import open_cells
from cytepool.data.cells.stream import Part

TRIED_CELLS = 32
BASES = (None, np.e, 2.0)
# How far, relatively, a value may lie from its count's. Stored counts may explain rounded values.
STORED_ERROR, RECOVERED_ERROR = 0.02, 2e-5
# A cell's lowest value nearly always stands for one read, and never for more than this.
MOST_LOWEST_COUNT = 8


@dataclass(frozen=True)
class Counting:
    """How a source's values come from counts: times a unit for each cell, then as log(x + 1)."""

    layer: str | None  # of the counts, unless they are recovered from the values
    base: float | None  # of the logarithm, if one was taken
    is_recovered: bool = False
    keeps_only_order: bool = False  # so that the counts stand for the values, to a method of ranks

    def counts(
        self, values: sparse.csr_array, stored: sparse.csr_array
    ) -> tuple[sparse.csr_array, Floats] | None:
        """The counts and each cell's unit, or None unless they give all the values.

        `stored` holds the same cells in `layer`. None of them may be empty.
        """
        same = np.array_equal(values.indptr, stored.indptr) and np.diff(values.indptr).all()
        if not (same and np.array_equal(values.indices, stored.indices) and values.data.min() > 0):
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            linear = values.data.astype(float)
            linear = linear if self.base is None else np.expm1(linear * np.log(self.base))
            counts = _recovered(linear, values) if self.is_recovered else stored.data.astype(float)
            if counts is None or not ((counts == np.rint(counts)) & (counts > 0)).all():
                return None
            if self.keeps_only_order:
                units, fits = np.ones(values.shape[0]), _in_one_order(linear, counts, values)
            else:
                units, fits = _units(linear, counts, values, STORED_ERROR)
        return (_filled(values, counts.astype(np.int64)), units) if fits.all() else None

    def values(self, counts: sparse.csr_array, units: Floats) -> sparse.csr_array:
        linear = counts.data * np.repeat(units, np.diff(counts.indptr))
        scaled = linear if self.base is None else np.log1p(linear) / np.log(self.base)
        return _filled(counts, scaled)


def find_counting(part: Part, filled: Flags, *, by_ranks: bool) -> Counting | None:
    """The first way to counts that holds for some of the `filled` cells. Stored ones come first."""
    rows = np.flatnonzero(filled)
    rows = rows[np.unique(np.arange(TRIED_CELLS) * len(rows) // TRIED_CELLS)]
    with open_cells(part.source, part.layer) as cells:
        values, shape = part.aligned(cells.take(rows), cells.name), cells.shape
        layers = dict.fromkeys([part.layer, None, *cells.layers])
    for layer in layers:
        try:
            with open_cells(part.source, layer) as cells:
                if cells.shape != shape:
                    continue
                stored = part.aligned(cells.take(rows), cells.name)
        except (ValueError, TypeError):
            continue  # A layer that nobody asked for may be absent, or hold anything.
        for only_order, base in product([False, True][: 1 + by_ranks], BASES):
            if (way := Counting(layer, base, keeps_only_order=only_order)).counts(values, stored):
                return way
    ways = (Counting(part.layer, base, is_recovered=True) for base in BASES)
    return next((way for way in ways if way.counts(values, values)), None)


def _recovered(linear: Floats, block: sparse.csr_array) -> Floats | None:
    sizes = np.diff(block.indptr)
    ratios = linear / np.repeat(np.minimum.reduceat(linear, block.indptr[:-1]), sizes)
    lowest = np.ones(len(sizes))
    for _ in range(MOST_LOWEST_COUNT):
        counts = np.rint(ratios * np.repeat(lowest, sizes))
        if (fits := _units(linear, counts, block, RECOVERED_ERROR)[1]).all():
            return counts
        lowest += ~fits
    return None


def _units(
    linear: Floats, counts: Floats, block: sparse.csr_array, error: float
) -> tuple[Floats, Flags]:
    """Each cell's value for one read, and whether all its values agree on that."""
    per_read, starts = linear / counts, block.indptr[:-1]
    low, high = (pick.reduceat(per_read, starts) for pick in (np.minimum, np.maximum))
    return (low + high) / 2, high - low <= error * low


def _in_one_order(values: Floats, counts: Floats, block: sparse.csr_array) -> Flags:
    cell = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    order = np.lexsort((counts, cell))
    agree = np.sign(np.diff(values[order])) == np.sign(np.diff(counts[order]))
    return agree | (np.diff(cell) > 0)


def _filled(block: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((data, block.indices, block.indptr), block.shape)
