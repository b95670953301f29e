"""Tells fractional counts of cells from normalized values.

Removing ambient RNA (SoupX, decontX) takes a little off each count, and sharing out reads among
genes (alevin, RSEM) leaves most counts whole. So counts lie at or just below whole numbers, and
seldom just above. Normalizing multiplies all of a cell's counts by one factor.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Integers, Numbers

# The relative error of a float32 count that went through log1p and expm1, with room to spare.
ROUNDING = 2e-6
CELLS_JUDGED, LEAST_PER_SAMPLE = 1000, 10
# How far from a whole number is "just" above or below it, and the counts at which that shows best.
NEAR, SMALL = 0.25, 4
# How many of a cell's lowest different values show its steps.
LOWEST = 6
# No logarithm of a count, to any usual base, is larger.
LARGEST_LOG = 30


def is_whole(values: Numbers) -> Flags:
    with np.errstate(invalid="ignore"):
        return np.abs(values - np.rint(values)) <= ROUNDING * values


def cells_to_judge(sample: Integers) -> Integers:
    """Evenly spaced cells of every sample, since a file may join samples of different history."""
    each = max(CELLS_JUDGED // (sample.max() + 1), LEAST_PER_SAMPLE)
    groups = pd.Series(sample).groupby(sample).indices
    spaced = [cells[:: -(-len(cells) // each)] for own, cells in groups.items() if own >= 0]
    return np.sort(np.concatenate(spaced))


def why_not_counts(values: sparse.csr_array, sample: Integers, are_sums: bool) -> str | None:
    """What shows that cells x genes `values` are no counts, as the end of a sentence, or None."""
    if len(impossible := values.data[~(np.isfinite(values.data) & (values.data >= 0))]):
        return f"holds {impossible[0]:g}"
    rows = np.split(values.data.astype(float), values.indptr[1:-1])
    fractional = [number for number, row in enumerate(rows) if not is_whole(row).all()]
    if not fractional:
        return None
    rows = [rows[number] for number in fractional]
    together, totals = np.concatenate(rows), np.array([row.sum() for row in rows])
    if len(rows) > 2 and np.ptp(totals) < 1e-4 * totals[0] and is_whole(together).mean() < 0.5:
        return f"is normalized: every cell adds up to {totals[0]:,.0f}"
    looks = pd.Series([_look(row) for row in rows])
    for look in ("is normalized", "holds logarithms"):
        if (looks == look).groupby(sample[fractional]).mean().max() > 0.5:
            return f"{look}: the values of a cell go up in steps that are not whole counts"
    if _are_transformed(together):
        return "holds logarithms or square roots"
    # Large sums of many cells keep no trace of whole numbers.
    large_sums = are_sums and together.max() > LARGEST_LOG and (together <= SMALL).mean() < 0.01
    if not large_sums and not _lie_below_whole_numbers(together):
        return "holds fractions like those of normalized values, not those of corrected counts"
    return None


def _look(cell: Floats) -> str | None:
    if is_whole(np.unique(cell)[:LOWEST]).all():
        return None
    # Reads that two genes share make steps of a half too, but most such counts are whole.
    if is_whole(cell).mean() < 0.6 and _has_even_steps(cell):
        return "is normalized"
    if cell.max() < LARGEST_LOG and any(_has_even_steps(base**cell - 1) for base in (np.e, 2, 10)):
        return "holds logarithms"
    return None


def _has_even_steps(cell: Floats) -> bool:
    """Whether the lowest values are small multiples of one number, as scaled counts are."""
    lowest = np.unique(cell)[:LOWEST]
    step = np.diff(lowest, prepend=0).min()
    # Values that were merely rounded to a few decimals have far finer steps.
    if len(lowest) < 3 or np.median(cell) >= 30 * step:
        return False
    return bool(np.abs(lowest / step - np.rint(lowest / step)).max() < 0.02)


def _lie_below_whole_numbers(values: Floats) -> bool:
    low = values[values < max(SMALL, np.ceil(np.quantile(values, 0.25))) + NEAR]
    above = (low > 1) & (low % 1 < NEAR) & ~is_whole(low)
    return bool(_at_or_just_below(low).sum() > max(3 * above.sum(), 0.1 * len(low)))


def _are_transformed(values: Floats) -> bool:
    """A square root and log2(count + 1) leave a count of 1 whole, so others must give them away."""
    between = values[~_at_or_just_below(values) & (values < SMALL)]
    if len(between) < 20:
        return False
    unlogged = 2**between - 1
    exact = max(is_whole(unlogged).mean(), is_whole(between**2).mean()) > 0.2
    return bool(exact or (values.max() < LARGEST_LOG and _at_or_just_below(unlogged).mean() > 0.45))


def _at_or_just_below(values: Floats) -> Flags:
    return is_whole(values) | (values % 1 > 1 - NEAR)
