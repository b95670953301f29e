"""Scores the deeper groups' cells again, with as few reads as those of the shallowest group."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool.data.cells.recounting import Counting, find_counting
from cytepool.data.cells.sources import CellSource, open_cells
from cytepool.data.cells.stream import CellStream, Part
from cytepool.data.facts import UNEQUAL_GAP, CellDepth, Unthinned

# Normalized totals follow depth if the groups' differ by more than this share of their gap in it.
FOLLOWING = 0.25
# It gets the cells' positions, their counts and units, and the way back to values.
Step = Callable[[Integers, sparse.csr_array, Floats, Counting], Any]


class _CannotThin(Exception):
    def __init__(self, reason: Unthinned) -> None:
        self.reason = reason


def fingerprints(block: sparse.csr_array) -> Floats:
    """A number for each cell, which any change of its values changes."""
    return block @ (2 + np.sin(np.arange(block.shape[1])))


@dataclass(frozen=True, eq=False)
class ScoredCells:
    """The way back to the cells that were scored."""

    stream: CellStream
    fingerprints: Floats
    score: Callable[[sparse.csr_array], tuple[Floats, ...]]  # the scores come first
    scored_sets: Flags
    by_ranks: bool

    def __reduce__(self) -> tuple[Any, ...]:
        # Like a saved file, a pickle of the scores holds neither the cells nor the scorer.
        return type(None), ()

    @cached_property
    def gene_ranks(self) -> Integers:
        """Each gene's place in the order of the names."""
        return self.stream.genes.argsort().argsort()

    def each_block(self, wanted: Flags, step: Step, label: str) -> Iterator[Any]:
        """`step` for the `wanted` cells of each block."""
        stop = 0
        for part in self.stream.parts:
            start, stop = stop, stop + part.n_cells
            if not wanted[start:stop].any():
                continue
            with ExitStack() as stack:
                counting, stored = self._open(part, wanted[start:stop], stack)
                then = partial(self._counted, part, start, counting, stored, wanted, step)
                # The caller's executor may have shut down since.
                alone = replace(self.stream, parts=[part], executor=None)
                outputs = alone.run(lambda block: block, then, label=label)
                yield from filter(None, stack.enter_context(closing(outputs)))  # type: ignore[type-var]

    def _open(
        self, part: Part, wanted: Flags, stack: ExitStack
    ) -> tuple[Counting | None, CellSource | None]:
        with open_cells(part.source, part.layer) as cells:
            if cells.shape != (part.n_cells, len(part.columns)):
                raise _CannotThin("source changed")
        counting = find_counting(part, wanted, by_ranks=self.by_ranks)
        if counting is None or counting.layer == part.layer:
            return counting, None
        return counting, stack.enter_context(open_cells(part.source, counting.layer)).by_rows()

    def _counted(
        self,
        part: Part,
        start: int,
        counting: Counting | None,
        stored: CellSource | None,
        wanted: Flags,
        step: Step,
        span: slice,
        block: sparse.csr_array,
    ) -> Any:
        cells = start + np.arange(span.start, span.stop)
        if not np.allclose(fingerprints(block), self.fingerprints[cells], rtol=1e-12, atol=0):
            raise _CannotThin("source changed")
        if not len(rows := np.flatnonzero(wanted[cells])):
            return None
        values = block[rows]
        other = values if stored is None else part.aligned(stored.block(span), stored.name)[rows]
        if counting is None or (found := counting.counts(values, other)) is None:
            raise _CannotThin("no counts")
        return step(cells[rows], *found, counting)


def with_thinned_means(
    depths: dict[int, CellDepth],
    means: Floats,
    group: Integers,
    conditions: pd.Series,
    cells: ScoredCells | None,
) -> dict[int, CellDepth]:
    """`depths`, by the cell types' places, with thinned means wherever the conditions differ.

    `means` runs over samples, cell types and sets, and `group` is each cell's place among the first
    two, or -1.
    """

    def gap(by_sample: pd.Series) -> float:
        return float(np.ptp(by_sample.groupby(conditions, observed=True).mean().to_numpy()))

    unequal = {at: depth for at, depth in depths.items() if gap(depth.log_detected) >= UNEQUAL_GAP}
    if not unequal:
        return depths
    try:
        if cells is None:
            raise _CannotThin("no cells")
        return depths | _thinned(unequal, means, group, conditions, cells)
    except _CannotThin as refusal:
        reason = refusal.reason
    return depths | {at: replace(depth, unthinned=reason) for at, depth in unequal.items()}


def _thinned(
    depths: dict[int, CellDepth],
    means: Floats,
    group: Integers,
    conditions: pd.Series,
    cells: ScoredCells,
) -> dict[int, CellDepth]:
    shape, samples = means.shape[:2], conditions.index
    used = np.zeros(shape, bool)
    for place, depth in depths.items():
        used[:, place] = samples.isin(depth.log_detected.index)
    wanted = (group >= 0) & used.ravel()[group]
    totals, units = _totals(cells, wanted)
    is_normalized = bool((units != 1).any())

    def summed(by_cell: Floats | None) -> Floats:
        return np.bincount(group[wanted], by_cell, used.size).reshape(shape).astype(float)

    def above_lowest(by_cell: Floats) -> Floats:
        """For each sample, how far its condition's mean logarithm lies above the lowest."""
        logs = pd.DataFrame(summed(np.log(by_cell)) / np.where(used, summed(None), np.nan), samples)
        of_condition = logs.groupby(conditions, observed=True).transform("mean")
        return np.where(used, of_condition - of_condition.min(), 0)

    excess = above_lowest(totals)
    # As where each sample was normalized to its own median. Thinning would leave that difference.
    follows = above_lowest(totals * units).max(axis=0) > FOLLOWING * excess.max(axis=0)
    follows &= is_normalized and not cells.by_ranks
    # A draw must not turn on the last bits of a share, which the order of summation sets.
    shares = np.exp(-excess * ~follows).astype(np.float32)
    step = partial(
        _sum_thinned, cells, group, shares.ravel(), summed(totals).ravel(), is_normalized
    )
    sums = np.zeros((2, used.size, means.shape[2] + 1))
    for groups, of_block in cells.each_block(
        wanted & (shares < 1).ravel()[group], step, "thinning"
    ):
        sums[:, groups] += of_block
    again = (sums[0] / np.where(sums[1] > 0, sums[1], np.nan)).reshape(*shape, -1)

    def with_thinned(place: int, depth: CellDepth) -> CellDepth:
        if follows[place]:
            return replace(depth, unthinned="unlike scales")
        kept, detected = used[:, place], depth.log_detected
        plain = np.column_stack([means[kept, place], detected])
        both = np.where(shares[kept, place, None] < 1, again[kept, place], plain)
        if np.isnan(both[:, -1]).any():
            return replace(depth, unthinned="no reads")
        return replace(
            depth,
            thinned_means=pd.DataFrame(both[:, :-1], detected.index, depth.slopes.index),
            thinned_log_detected=pd.Series(both[:, -1], detected.index),
        )

    return {place: with_thinned(place, depth) for place, depth in depths.items()}


def _totals(cells: ScoredCells, wanted: Flags) -> tuple[Floats, Floats]:
    """The wanted cells' total counts and units. This is the first look at the sources since."""
    try:
        blocks = cells.each_block(wanted, lambda _, n, units, __: (n.sum(axis=1), units), "depths")
        totals, units = map(np.concatenate, zip(*blocks, strict=True))
    except (OSError, ValueError, TypeError):
        raise _CannotThin("source changed") from None
    return totals, units


def _sum_thinned(
    cells: ScoredCells,
    group: Integers,
    shares: Floats,
    group_totals: Floats,
    is_normalized: bool,
    rows: Integers,
    counts: sparse.csr_array,
    units: Floats,
    counting: Counting,
) -> tuple[Integers, Floats]:
    """The block's groups, and their sums and numbers of scores. Log detected genes come last."""
    kept = _thin(counts, cells.gene_ranks, shares[group[rows]], group_totals[group[rows]])
    if is_normalized:
        units = units * counts.sum(axis=1) / np.maximum(kept.sum(axis=1), 1)
    scores = cells.score(counting.values(kept, units))[0][:, cells.scored_sets]
    n_detected = np.diff(kept.indptr)
    values = np.column_stack([scores, np.log(np.where(n_detected > 0, n_detected, np.nan))])
    groups, places = np.unique(group[rows], return_inverse=True)
    members = sparse.csr_array((np.ones(len(rows)), (places, np.arange(len(rows)))))
    seen = ~np.isnan(values)
    return groups, np.stack([members @ np.where(seen, values, 0), members @ seen])


def _thin(
    counts: sparse.csr_array, gene_ranks: Integers, shares: Floats, group_totals: Floats
) -> sparse.csr_array:
    """Each read survives with the chance of its cell's share.

    A cell's draw is seeded by its counts, in the order of the genes' names, so no order of cells,
    genes or blocks changes it. Its group's total keeps equal cells of two samples independent.
    """
    kept, ranks = counts.copy(), gene_ranks[counts.indices]
    for cell, (start, stop) in enumerate(zip(counts.indptr, counts.indptr[1:], strict=False)):
        places = start + ranks[start:stop].argsort()
        reads = counts.data[places]
        own = zlib.crc32(np.stack([ranks[places], reads]).astype("<i8").tobytes())
        random = np.random.default_rng([own, int(group_totals[cell])])
        kept.data[places] = random.binomial(reads, float(shares[cell]))
    kept.eliminate_zeros()
    return kept
