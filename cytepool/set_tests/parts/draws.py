"""A stream of null statistics, computed in short pieces and never all held at once."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cytepool._common.arrays import Floats, Integers
from cytepool._common.parallel import chunks, run_each
from cytepool._ext.walk import N_LANES
from cytepool.set_tests.comparison.permutations import uniforms
from cytepool.set_tests.parts.trial import Sampling

# All of these count array elements.
BATCH = 2**16  # stays in the processor's cache
PIECE = 2**22  # takes a fraction of a second, and is worth sending to another process
HELD = 2**23  # the most results that are in memory at a time
# Once glibc has seen a block this large freed, it keeps as much memory between batches. Otherwise
# it returns it to the system each time, and faulting it back in takes a third of the time.
KEPT_BY_ALLOCATOR = 3 * 2**20


class Draws:
    """Iterating gives arrays of draws x statistics, the same on every pass.

    Parameters
    ----------
    compute
        The statistics of a slice of the draws.
    total, width
        The number of draws, and of statistics in each.
    n_genes, cost
        The elements that one draw holds at a time, and about how many it visits.
    """

    def __init__(
        self,
        compute: Callable[[slice], Floats],
        sampling: Sampling,
        *,
        total: int,
        width: int,
        n_genes: int,
        cost: int,
    ) -> None:
        batch = min(N_LANES * max(BATCH // (N_LANES * n_genes), 1), max(8 * PIECE // cost, 1))
        piece = batch * max(PIECE // (batch * cost), 1)
        self.total, self._pieces = total, chunks(total, piece)
        self._work = partial(_in_batches, compute, batch)
        self._executor, self._ahead = sampling.executor, max(HELD // (piece * width), 2)
        self._is_small = total * width <= HELD
        self._kept: list[Floats] | None = None

    def __iter__(self) -> Iterator[Floats]:
        if self._kept is not None:
            return iter(self._kept)
        stream = run_each(
            self._work, self._pieces, label="draws", executor=self._executor, ahead=self._ahead
        )
        if self._is_small:
            self._kept = list(stream)
            return iter(self._kept)
        return stream


def _in_batches(compute: Callable[[slice], Floats], batch: int, piece: slice) -> Floats:
    np.empty(KEPT_BY_ALLOCATOR)
    starts = range(piece.start, piece.stop, batch)
    return np.concatenate([compute(slice(at, min(at + batch, piece.stop))) for at in starts])


def random_genes(seed: int, rows: slice, n_genes: int, n_drawn: int) -> Integers:
    """Orders of all genes whose first `n_drawn` are a random sample without replacement."""
    places = np.arange(n_drawn)
    picks = places + (uniforms(seed, rows, n_drawn) * (n_genes - places)).astype(np.intp)
    # The first steps of a Fisher-Yates shuffle, for all rows at once.
    orders = np.tile(np.arange(n_genes, dtype=np.intc), (len(picks), 1))
    flat, starts = orders.ravel(), n_genes * np.arange(len(picks))
    for place, picked in enumerate(picks.T + starts):
        chosen = flat[picked]
        flat[picked] = orders[:, place]
        orders[:, place] = chosen
    return orders
