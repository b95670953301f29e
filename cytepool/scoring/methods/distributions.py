"""GSVA's first step: where each value lies in its own gene's distribution over the cohort."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
from scipy import special

from cytepool._common.arrays import Floats, Integers, Numbers
from cytepool._common.memory import require_memory
from cytepool._common.parallel import chunks, run_on_threads
from cytepool._ext import gaussian, poisson, ranks
from cytepool.scoring.blocks import LazyRows

# Counts below this have their Poisson probabilities in a table that all genes share.
SMALL_COUNTS = 1024
# A block of genes holds about this many pairs of samples: some tens of milliseconds.
PAIRS_IN_BLOCK = 5_000_000
VALUES_IN_BLOCK = 2**18
# With more pairs than this to a gene, the samples are split too, so that Ctrl-C is still heard.
MOST_PAIRS = {"gaussian": 4000**2, "poisson": 2000**2}


def place_in_cohort(
    values: Numbers, reference: Numbers, genes: Integers, kernel: str, threads: int | None
) -> LazyRows:
    """Compares the columns `genes` with the reference's.

    Returns numbers that rise with F: its log odds for the two kernels, as in R, and a multiple
    of F without one. The other genes are NaN.
    """
    if kernel == "none":
        return LazyRows(len(values), _empirical(values, reference, genes, threads))
    require_memory(8.0 * values.size, "GSVA's kernel estimate", "Use kernel='none'.")
    log_odds = np.empty(values.shape)
    log_odds[:, np.setdiff1d(np.arange(values.shape[1]), genes, assume_unique=True)] = np.nan
    table = normal_table() if kernel == "gaussian" else _table_for(values, reference)

    if kernel == "poisson":
        # Genes of like abundance read the same part of the table, which then stays in the cache.
        genes = genes[np.fmax.reduce(reference, axis=0)[genes].argsort(kind="stable")]

    def estimate(block: tuple[slice, slice]) -> None:
        rows, columns = block[0], _as_slice(genes[block[1]])
        is_own_reference = values is reference and len(row_runs) == 1
        if kernel == "gaussian":
            centres = None if is_own_reference else np.asarray(reference[:, columns], float)
            places = gaussian.log_odds(np.asarray(values[rows, columns], float), centres, table)
        else:
            counts = _by_gene(values[rows], columns)
            centres = counts if is_own_reference else _by_gene(reference, columns)
            places = poisson.log_odds(counts, centres, table, temme_series()).T
        log_odds[rows, columns] = places

    size = min(PAIRS_IN_BLOCK // (len(values) * len(reference)), VALUES_IN_BLOCK // len(values))
    size = max(size // 32 * 32, 32 if kernel == "gaussian" else max(size, 1))
    row_runs = chunks(len(values), MOST_PAIRS[kernel] // len(reference))
    blocks = list(product(row_runs, chunks(len(genes), size)))
    run_on_threads(estimate, blocks, threads=threads, label="kernel")
    return LazyRows(len(values), log_odds.__getitem__)


def _empirical(
    values: Numbers, reference: Numbers, genes: Integers, threads: int | None
) -> Callable[[slice], Floats]:
    # F is a count over a total, and a count takes a quarter of a float's memory.
    kind = np.uint16 if len(reference) < 2**16 else np.uint32
    require_memory(np.dtype(kind).itemsize * values.size, "GSVA's ranks", "Score fewer genes.")
    at_or_below = np.zeros(values.shape, dtype=kind)
    observed = np.full(values.shape[1], np.nan)

    def count(block: slice) -> None:
        columns = _as_slice(genes[block])
        by_gene = _by_gene(values, columns)
        if values is reference:
            counts = ranks.rank_range(by_gene)[1]
            observed[columns] = counts.max(axis=1)
        else:
            ordered = np.sort(_by_gene(reference, columns))
            pairs = zip(ordered, by_gene, strict=True)
            counts = np.array([known.searchsorted(new, "right") for known, new in pairs])
            observed[columns] = (~np.isnan(ordered)).sum(axis=1)
        at_or_below[:, columns] = counts.T

    size = max(VALUES_IN_BLOCK // max(len(values), len(reference)), 32)
    run_on_threads(count, chunks(len(genes), size), threads=threads, label="distributions")
    if len(np.unique(observed[genes])) == 1:
        observed[genes] = 1  # The counts then rise with F, and whole numbers sort faster.

    def shares(samples: slice) -> Floats:
        block = at_or_below[samples] / observed
        block[np.isnan(values[samples])] = np.nan
        return block

    return shares


def _as_slice(columns: Integers) -> slice | Integers:
    unbroken = (np.diff(columns) == 1).all()
    return slice(columns[0], columns[-1] + 1) if unbroken else columns


def _by_gene(values: Numbers, columns: slice | Integers) -> Floats:
    # A copy first brings the block into the cache; a large cohort's rows lie too far apart.
    return np.ascontiguousarray(np.array(values[:, columns], dtype=float).T)


@cache
def normal_table() -> Floats:
    """Φ at 10,001 points from 0 to 10. R reads it from such a table, without interpolating."""
    return 1 - special.ndtr(-10 * np.arange(10_001) / 10_000)


def _table_for(values: Numbers, reference: Numbers) -> Floats:
    for counts in (values, reference)[: 1 if values is reference else 2]:
        whole = counts.dtype.kind != "f" or not (counts % 1 > 0).any()
        if not whole or np.fmin.reduce(counts, axis=None) < 0:
            raise ValueError(
                f"The Poisson kernel needs counts, but the data hold "
                f"{counts[(counts < 0) | (counts % 1 > 0)][0]}. Use kernel='gaussian', "
                "or for a cube values='counts'."
            )
    largest = int(np.fmax.reduce(reference, axis=None))
    return poisson_table(min(SMALL_COUNTS, 2 ** largest.bit_length()))


@cache
def poisson_table(n_counts: int) -> Floats:
    """P(Y <= x) in row x, for the mean c + 1/2 in column c, down to a row of ones."""
    n_rows = int(n_counts + 10 * n_counts**0.5 + 30)
    x, mean = np.broadcast_arrays(np.arange(n_rows)[:, None], np.arange(n_counts) + 0.5)
    table = (x > mean).astype(float)
    near = np.abs(x - mean) < 10 * np.sqrt(mean) + 30
    # One minus the upper tail is correctly rounded near 1, where ties are settled.
    table[near & (x < mean)] = special.pdtr(x[near & (x < mean)], mean[near & (x < mean)])
    table[near & (x > mean)] -= special.pdtrc(x[near & (x > mean)], mean[near & (x > mean)])
    return table


@cache
def temme_series(n_powers: int = 5, n_terms: int = 16) -> Floats:
    """The coefficients d[k, n] of DLMF 8.12.12, for the incomplete gamma function at large a."""
    length = n_terms + 2 * n_powers + 2
    # λ - 1 as a power series in η, where η²/2 = λ - 1 - log λ.
    alpha = [Fraction(0), Fraction(1)]
    for m in range(2, length + 2):
        products = sum(j * alpha[j] * alpha[m + 1 - j] for j in range(2, m))
        alpha.append((alpha[m - 1] - products) / (m + 1))
    rows = [[Fraction(-1, 3), *((n + 2) * alpha[n + 2] for n in range(1, length))]]
    for _ in range(1, n_powers):
        above = rows[-1]
        rows.append([(n + 2) * above[n + 2] - above[1] * rows[0][n] for n in range(len(above) - 2)])
    return np.array([row[:n_terms] for row in rows], dtype=float)
