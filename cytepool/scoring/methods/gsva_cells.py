"""GSVA's sparse form, in which a gene is placed among its own values that are not zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Flags, Floats
from cytepool._common.errors import Argument, ArgumentError
from cytepool._ext import nonzeros
from cytepool.data.genes.matching import MatchedSets
from cytepool.data.genes.memberships import places_in
from cytepool.scoring.sparse import RankedCells


def varying_nonzeros(by_gene: sparse.csc_array) -> Flags:
    """Which genes have two different values besides zero."""
    varying = np.diff(by_gene.indptr) > 0
    data, starts = by_gene.data, by_gene.indptr[:-1][varying]
    varying[varying] = np.minimum.reduceat(data, starts) < np.maximum.reduceat(data, starts)
    return varying


def learn_nonzeros(by_gene: sparse.csc_array) -> dict[str, Any]:
    """Each varying gene's sorted values."""
    varying = varying_nonzeros(by_gene)
    sizes = np.diff(by_gene.indptr) * varying
    values = by_gene.data[np.repeat(varying, np.diff(by_gene.indptr))].astype(float)
    starts = np.append(0, np.cumsum(sizes)).astype(np.int64)
    for of_gene in np.split(values, starts[1:-1]):
        of_gene.sort()
    return {"sorted": values, "starts": starts, "varying": np.flatnonzero(varying)}


def walk_nonzeros(
    cells: sparse.csr_array,
    sets: MatchedSets,
    learned: dict[str, Any],
    exponent: float,
    two_sides: Callable[[Any, Any], tuple[Any, Any]],
) -> Floats:
    if cells.data.min(initial=0) < 0:
        raise ArgumentError(
            "GSVA ranks a cell's zeros last, so it cannot take negative values, such as scaled "
            "ones. Choose the log-normalized values with ",
            Argument("layer"),
            ".",
        )
    ranked = RankedCells(_places(cells, learned))
    n_stored = np.diff(ranked.cells.indptr)
    weights = _mean_weights(ranked, n_stored, exponent)
    totals = ranked.sums_by_group(weights, np.abs((n_stored - 1) / 2) ** exponent, sets.by_gene)
    outsiders = np.where(
        sets.sizes < len(learned["varying"]), len(learned["varying"]) - sets.sizes, np.nan
    )
    highest, deepest = nonzeros.extremes(
        *places_in(ranked.cells),
        ranked.groups,
        ranked.above,
        ranked.sizes,
        weights,
        sets.by_gene.starts,
        sets.by_gene.sets,
        totals,
        outsiders,
    )
    scores = np.add(*two_sides(highest, deepest))
    # What is left of a total of zero is rounding error.
    scores[(totals < 1e-6 * 0.5**exponent) | np.isnan(outsiders)] = np.nan
    return scores


def _places(cells: sparse.csr_array, learned: dict[str, Any]) -> sparse.csr_array:
    """The cells with 1 + F in place of each value, and without the genes that do not vary."""
    by_gene = cells.astype(float).tocsc()  # so that each gene's reference stays in the cache
    starts = by_gene.indptr.astype(np.int64)
    shares = nonzeros.shares_at_or_below(by_gene.data, starts, learned["sorted"], learned["starts"])
    by_gene.data = (1 + shares) * np.repeat(np.diff(learned["starts"]) > 0, np.diff(starts))
    by_gene.eliminate_zeros()
    return by_gene.tocsr()


def _mean_weights(ranked: RankedCells, n_stored: Any, exponent: float) -> Floats:
    """By group of ties. Of z values, the one of rank r from the bottom weighs |(z - 1) / 2 - r|."""
    indptr = ranked.cells.indptr
    z = np.repeat(n_stored, n_stored)
    rank = np.repeat(indptr[1:], n_stored) - np.arange(indptr[-1])
    weights = np.abs((z - 1) / 2 - rank) ** exponent
    starts = indptr[ranked.cell_of_group] + ranked.above
    # A group's weights lie side by side, from its start on.
    is_start = np.zeros(len(weights), dtype=bool)
    is_start[starts] = True
    run = np.cumsum(is_start) - 1
    return np.bincount(run, weights)[run[starts]] / ranked.sizes
