"""The one rule by which values are counts, whether their rows are cells, pseudobulks or samples.

Counts may have fractions. Removing ambient RNA (SoupX, decontX) takes a little off each, and
sharing out reads among genes (salmon, alevin) leaves most whole. So such counts lie at or just
below whole numbers, whereas normalizing multiplies a row by one factor. Length-scaled counts keep
no such trace, but still have the totals of libraries and the noise of counting.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Integers, Numbers, evenly_spaced

# The relative error of a float32 count that went through log1p and expm1, with room to spare.
ROUNDING = 2e-6
# About so many values of a row are looked at, and so many rows where genes are compared.
VALUES_IN_ROW, JUDGED_ROWS = 2000, 64
# How far from a whole number is "just" above or below it, and the counts at which that shows best.
NEAR, SMALL = 0.25, 4
# How many of a row's lowest different values show its steps.
LOWEST = 6
# Fewer values than this may form a pattern by chance.
ENOUGH_VALUES = 20
# No abundance on a log2 scale is larger, and nearly every table on a linear scale has one that is.
LARGEST_LOGARITHM = 40
# Measured values with zeros also have some up to these. Intensities start above them.
NEAR_ZERO = {"log": 1.5, "linear": 10, "whole": 100}
# A typical value that no count of a gene reaches.
TYPICAL_INTENSITY = 100_000
# TPM and CPM add up to a million, and FPKM to about as much.
MILLION, LARGE_LIBRARY = 1e6, 2e6
# A sample has all the commonest genes, where a cell lacks more than this share of them.
MISSED_BY_CELLS = 0.15
# More than this share of the genes that a cell has are at one and the same count.
SAME_COUNT = 0.2
# Taking a background off intensities leaves a smaller share of negative values than this.
NEGATIVE_IF_CENTRED = 0.4
# Logarithms of counts are known by so many of the lowest levels among so many values, if chance
# would put those a whole number apart less often than this.
LOGGED_LEVELS, LOGGED_VALUES, COINCIDENCE = 30, 30_000, 0.02


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Evenly spaced genes of some rows, with what all the genes of those rows come to."""

    values: sparse.csr_array
    totals: Floats
    low: float
    high: float

    @classmethod
    def of(cls, rows: Numbers | sparse.csr_array) -> Self:
        if isinstance(rows, sparse.csr_array):
            n_stored, low, high = rows.nnz, rows.nanmin(), rows.nanmax()
            totals = np.array([np.nansum(row, dtype=float) for row in _stored_by_row(rows)])
        else:
            n_stored, totals = np.count_nonzero(rows), np.nansum(rows, axis=1, dtype=float)
            low, high = np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)
        step = max(math.ceil(n_stored / rows.shape[0] / VALUES_IN_ROW), 1)
        return cls(sparse.csr_array(rows[:, ::step].astype(float)), totals, float(low), float(high))

    @cached_property
    def measured(self) -> Floats:
        """The sizes of the values that are neither zero nor missing."""
        return np.abs(_finite(self.values.data))

    @cached_property
    def dense(self) -> Floats:
        return self.values[evenly_spaced(np.arange(len(self.totals)), JUDGED_ROWS)].toarray()

    @property
    def is_small(self) -> bool:
        """Whether the values are within the range of logarithms."""
        return max(self.high, -self.low) < LARGEST_LOGARITHM

    @cached_property
    def whole_share(self) -> float:
        """How many of the measured values are whole, allowing for a prior count added to all."""
        return max(is_whole(np.abs(self.measured - prior)).mean() for prior in (0, self.low % 1))

    @cached_property
    def hides_gaps(self) -> bool:
        """Whether there are zeros far below all other values, which stand for missing ones."""
        zeros = (self.dense == 0).mean()
        if self.low != 0 or zeros <= max(0.005, ENOUGH_VALUES / self.dense.size):
            return False
        # What falls to zero by degrees, as counts and TPM do, also has many values just above it.
        scale = "whole" if self.whole_share == 1 else "linear"
        if self.is_small:  # The logarithms of a few counts, as in sparse data, start well above 0.
            scale = "log" if zeros < 0.5 else "linear"
        is_near_zero = self.measured <= NEAR_ZERO[scale]
        return bool(is_near_zero.mean() < min(0.01, zeros / 10))


@dataclass(frozen=True)
class Objection:
    """Why values are not counts. One that is not `firm` says only that nothing shows them to be."""

    reason: str
    firm: bool = True


def is_whole(values: Numbers) -> Flags:
    with np.errstate(invalid="ignore"):
        return np.abs(values - np.rint(values)) <= ROUNDING * values


def why_not_counts(
    excerpt: Excerpt, sample: Integers, n_cells: Integers | None = None
) -> Objection | None:
    """What speaks against counts, if anything.

    `sample` numbers the sample of each row, and `n_cells` says how many cells each sums.
    """
    if reason := _sign_of_another_unit(excerpt):
        return Objection(reason)
    if excerpt.whole_share == 1:
        return None

    rows = [_finite(row) for row in _stored_by_row(excerpt.values)]
    # A file may join samples of different history, so whole rows do not vouch for the others.
    fractional = np.flatnonzero([not is_whole(row).all() for row in rows])
    rows, totals = [rows[number] for number in fractional], excerpt.totals[fractional]
    together = np.concatenate(rows)
    mostly_whole = is_whole(together).mean() >= 0.5
    # Logarithms in a narrow range, and proportions, may lie just below a whole number by chance.
    spans_counts = excerpt.low == 0 and excerpt.high > 1
    is_corrected = (mostly_whole or spans_counts) and _lie_below_whole_numbers(together)
    libraries = excerpt.values[evenly_spaced(fractional, JUDGED_ROWS)]
    is_estimated = not excerpt.is_small and _are_estimated_counts(libraries.toarray(), totals)
    if excerpt.is_small and not is_corrected:
        return Objection("they are small and fractional, as logarithms are")
    unit, each = ("row", totals) if n_cells is None else ("cell", totals / n_cells[fractional])
    if len(rows) > 2 and np.ptp(each) < 1e-4 * each[0] and not mostly_whole:
        return Objection(f"every {unit} adds up to {each[0]:,.0f}")
    if _are_transformed(together):
        return Objection("undoing a logarithm or a square root makes them whole")
    if not (mostly_whole or is_corrected) and _are_sums_of_scaled_cells(rows):
        return Objection("the same fractions recur in a row, as in sums of normalized cells")
    if is_estimated:
        return None
    has_steps = pd.Series([_is_scaled(row) for row in rows])
    if has_steps.groupby(sample[fractional]).mean().max() > 0.5:
        return Objection("the values of a row go up in steps that are not whole counts")
    if is_corrected:
        return None
    return Objection("they are fractional, as TPM, FPKM and intensities are", firm=False)


def base_of_logged_counts(rows: Numbers) -> float | None:
    """The base, if the values are logarithms of whole counts plus any prior count, however rounded.

    Undoing such a logarithm leaves the lowest values a whole number apart, in all samples at once.
    Normalizing gives each sample steps of its own, so that the values fill the gaps.
    """
    some = rows[:, :: math.ceil(rows.size / LOGGED_VALUES)].astype(float)
    distinct = np.unique(some[np.isfinite(some)])
    if len(distinct) <= LOWEST or np.abs(distinct).max() >= LARGEST_LOGARITHM:
        return None
    lowest = distinct[:LOGGED_LEVELS]
    # Single precision keeps about as much as five decimals do.
    decimals = next((d for d in range(5) if np.abs(lowest - lowest.round(d)).max() < 2e-6), 5)
    for base in (2, np.e, 10):
        steps = base ** lowest[1:] - base ** lowest[0]
        slack = (base ** lowest[1:] + base ** lowest[0]) * (base ** (0.51 / 10**decimals) - 1)
        is_clear = slack < NEAR  # Beyond that, rounding could give any step.
        is_whole_step = (np.abs(steps - np.rint(steps)) <= slack) & (steps > 0.5)
        if is_whole_step[is_clear].all() and np.prod(2 * slack[is_clear]) < COINCIDENCE:
            return base
    return None


def missed_share(rows: Numbers) -> float:
    """The share of the commonest genes that a row lacks. Scaling may have moved the zeros."""
    missed = np.sort((rows == np.fmin.reduce(rows, axis=0)).mean(axis=0))
    varying = missed[missed < 1]
    return varying[: min(len(varying) // 4, 2000) + 1].mean() if len(varying) else 0


def are_thinly_counted(rows: Numbers) -> bool:
    """Whether the lowest values come from catching few molecules, not from a detection limit.

    A cell lacks most genes, or else has the same value, that of a count or two, in many others.
    """
    varying = rows[:, np.fmax.reduce(rows, axis=0) > np.fmin.reduce(rows, axis=0)]
    is_lowest = varying == np.fmin.reduce(varying, axis=0)
    if is_lowest.mean() > 0.5:
        return True
    detected = pd.DataFrame(np.where(is_lowest, np.nan, varying).T)
    commonest = detected.apply(lambda row: row.value_counts(normalize=True).max())
    return bool(commonest.median() > SAME_COUNT)


def is_centred(values: Floats) -> bool:
    """Whether about as many values are negative as positive, or more, as z-scores are."""
    return bool(np.count_nonzero(values < 0) > NEGATIVE_IF_CENTRED * len(_finite(values)))


def are_scaled_by_gene(cells: sparse.csr_array) -> bool:
    """Whether each gene was centred, or divided by its spread, as by scanpy's pp.scale.

    The fewer cells have a gene, the lower it is where it is found. Scaling reverses that.
    """
    if is_centred(cells.data):
        return True
    n_detected = np.bincount(cells.indices, minlength=1)[cells.indices]
    is_rare = n_detected <= np.count_nonzero(np.diff(cells.indptr)) / 2
    ranks = pd.DataFrame({"cells": n_detected, "value": cells.data.astype(float)})[is_rare].rank()
    standard_error = 1 / math.sqrt(max(len(np.unique(cells.indices[is_rare])), 1))
    return bool(ranks.corr().iloc[0, 1] < -4 * standard_error)


def _stored_by_row(values: sparse.csr_array) -> list[Numbers]:
    return np.split(values.data, values.indptr[1:-1])


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values) & (values != 0)]


def _sign_of_another_unit(excerpt: Excerpt) -> str | None:
    """What gives away values that are no counts, even if they have been rounded."""
    if excerpt.low < 0:
        return "some are negative"
    if np.allclose(excerpt.totals, MILLION, rtol=0.02 if len(excerpt.totals) > 2 else 1e-3):
        return "each sample adds up to a million, as TPM and CPM do"
    has_gaps = excerpt.hides_gaps and not excerpt.is_small
    if has_gaps or np.median(excerpt.measured) > TYPICAL_INTENSITY:
        return "they look like intensities"
    floor = excerpt.dense.min()
    if floor > 1 and (excerpt.dense == floor).sum() > max(0.05 * excerpt.dense.size, ENOUGH_VALUES):
        return f"many are exactly {floor:g}, as intensities with a floor are"
    return None


def _are_transformed(values: Floats) -> bool:
    """A square root and log2(count + 1) leave a count of 1 whole, so others must give them away."""
    between = values[~_at_or_just_below(values) & (values < SMALL)]
    if len(between) < ENOUGH_VALUES:
        return False
    unlogged = 2**between - 1
    if max(is_whole(unlogged).mean(), is_whole(between**2).mean()) > 0.2:
        return True
    return bool(values.max() < LARGEST_LOGARITHM and _at_or_just_below(unlogged).mean() > 0.45)


def _are_estimated_counts(rows: Floats, totals: Floats) -> bool:
    """Whether fractional values keep the size of each library, and the noise of counting."""
    adds_up = np.allclose(totals, np.rint(totals), rtol=0, atol=0.01)
    is_deep = np.median(totals) > LARGE_LIBRARY
    if not (adds_up or is_deep or totals.max() > 1.5 * totals.min()):
        return False
    # Cells are so noisy on any scale that their noise shows nothing.
    if not is_deep and missed_share(rows) > MISSED_BY_CELLS:
        return False
    # One read is about 1. In TPM and FPKM it is far less, so they hold many tiny values.
    n_tiny, n_one = ((rows > 0) & (rows < 0.3)).sum(), ((rows >= 0.3) & (rows < 1.5)).sum()
    if n_tiny > n_one / 3:
        return False
    mean = rows.mean(axis=0)
    is_rare: Flags = (mean > 0) & (mean < 5)
    if len(rows) < 2 or is_rare.sum() < 5:
        return bool(adds_up or (rows.min() == 0 and is_deep))
    # A count varies at least by its mean, and a small one is often 0 or 1. In sums of normalized
    # cells, one read is far more than 1.
    rare = rows[:, is_rare]
    is_noisy = rare.var(axis=0, ddof=1).sum() > 0.6 * mean[is_rare].sum()
    has_zeros = (rare == 0).mean() > 0.5 * np.exp(-mean[is_rare]).mean()
    has_ones = (np.abs(rare[rare > 0] - 1) < NEAR).mean() > 0.1
    return bool(is_noisy and has_zeros and has_ones)


def _are_sums_of_scaled_cells(rows: list[Floats]) -> bool:
    """The genes that one cell alone has, with one read, all get that cell's factor."""
    n_recurring = n_small = 0
    for row in rows[:: math.ceil(len(rows) / JUDGED_ROWS)]:
        # Rounded values meet by chance, and a row with a single factor is no sum.
        small = row[(row < SMALL) & ~is_whole(row * 1e4)]
        n_small += len(small)
        n_recurring += 0 if _is_scaled(row) else len(small) - len(np.unique(small))
    return n_recurring > max(ENOUGH_VALUES, 0.05 * n_small)


def _is_scaled(row: Floats) -> bool:
    """Whether a row holds counts times one factor, or the logarithms of such values."""
    if is_whole(np.unique(row)[:LOWEST]).all():
        return False
    # Reads that two genes share make steps of a half too, but most such counts are whole.
    if is_whole(row).mean() < 0.6 and _has_even_steps(row):
        return True
    unlogged = (base**row - 1 for base in (np.e, 2, 10))
    return row.max() < LARGEST_LOGARITHM and any(map(_has_even_steps, unlogged))


def _has_even_steps(row: Floats) -> bool:
    """Whether the lowest values are small multiples of one number, as scaled counts are."""
    lowest = np.unique(row)[:LOWEST]
    step = np.diff(lowest, prepend=0).min()
    # Values that were merely rounded to a few decimals have far finer steps.
    if len(lowest) < 3 or np.median(row) >= 30 * step:
        return False
    return bool(np.abs(lowest / step - np.rint(lowest / step)).max() < 0.02)


def _lie_below_whole_numbers(values: Floats) -> bool:
    low = values[values < max(SMALL, np.ceil(np.quantile(values, 0.25))) + NEAR]
    above = (low > 1) & (low % 1 < NEAR) & ~is_whole(low)
    below = _at_or_just_below(low)
    # A whole number is no accident, but a few fractions may fall just below one by chance.
    is_telling = below.sum() >= ENOUGH_VALUES or is_whole(values).mean() >= 0.5
    return bool(is_telling and below.sum() > max(3 * above.sum(), 0.1 * len(low)))


def _at_or_just_below(values: Floats) -> Flags:
    return is_whole(values) | (values % 1 > 1 - NEAR)
