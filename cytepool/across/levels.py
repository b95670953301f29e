"""From the pairs of cell types to each type's levels, and their differences from the others."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.parallel import run_each
from cytepool.across.counts import ChosenCounts
from cytepool.across.pairs import PairMeasurer
from cytepool.data.cell_types import ByCellType
from cytepool.data.dropped import CannotAnalyse, DropLog

PAIRS_AHEAD = 8


@dataclass(frozen=True, eq=False)
class Levels:
    """One cell type's sets x samples levels in log2, and how far they lie above the others'."""

    own: Floats
    differences: Floats
    genes: Flags  # those that it shares with any other
    sizes: Floats  # by sample, in proportion to the precision that its reads give

    @property
    def measured(self) -> Flags:
        """By set, whether any sample has a level."""
        return ~np.isnan(np.fmax.reduce(self.own, axis=1))


def levels_by_cell_type(
    chosen: ByCellType[ChosenCounts],
    against: str | None,
    measurer: PairMeasurer,
    executor: Executor | None,
) -> ByCellType[Levels]:
    """Measures each pair once. A type that has no pair is left out, with the pairs' reasons."""
    # The most complete types come first, so that the others can be shifted to agree with them.
    ordered = sorted(chosen.values(), key=lambda own: (-own.samples.sum(), own.name))
    pairs = [(a, b) for a, b in combinations(ordered, 2) if against in (None, a.name, b.name)]
    n_samples, n_sets = len(chosen.samples), measurer.members.shape[0]
    means = {own.name: RunningMean(2, n_sets, n_samples) for own in ordered}
    genes = {own.name: np.zeros_like(own.genes) for own in ordered}
    others_totals = {own.name: np.zeros(n_samples) for own in ordered}
    obstacles: dict[str, dict[str, str]] = {own.name: {} for own in ordered}

    compact = {own.name: own.compact() for own in ordered}
    counts = [(compact[a.name], compact[b.name]) for a, b in pairs]
    measured = run_each(measurer, counts, label="pairs", executor=executor, ahead=PAIRS_AHEAD)
    for pair, found in zip(pairs, measured, strict=True):
        for side, (own, other) in enumerate([pair, pair[::-1]]):
            if isinstance(found, CannotAnalyse):
                obstacles[own.name][other.name] = str(found)
                continue
            levels = found.levels[::-1] if side else found.levels
            means[own.name].add(found.samples, levels, found.weights[:, None])
            genes[own.name] |= found.genes
            others_totals[own.name][found.samples] += other.totals[found.samples]

    del compact, counts

    def finish(own: ChosenCounts, log: DropLog) -> Levels:
        lost, others = obstacles[own.name], others_totals[own.name]
        if not others.any():
            alike = dict.fromkeys(lost.values())
            names = (", ".join(n for n in lost if lost[n] == reason) for reason in alike)
            raise CannotAnalyse("; ".join(map("beside {}, {}".format, names, alike)))
        log.add("comparison", [f"{own.name} with {name}" for name in lost], lost.values())
        alone = chosen.samples.index[own.samples & (others == 0)]
        log.add("sample", alone, "it has no other cell type to compare with")
        levels, of_others = means.pop(own.name).finish()
        sizes = own.totals * others / np.maximum(own.totals + others, 1)
        return Levels(levels, np.subtract(levels, of_others, out=of_others), genes[own.name], sizes)

    return chosen.analyse(finish, verb="compared")


def shared_levels(parts: Iterable[Levels]) -> tuple[Levels, Integers]:
    """The mean of the cell types' levels, in which each counts alike, and their number by set."""
    parts = sorted(parts, key=lambda part: -np.count_nonzero(part.sizes))
    mean = RunningMean(1, *parts[0].own.shape)
    for part in parts:
        measured = ~np.isnan(part.own)
        mean.add(np.arange(measured.shape[1]), np.nan_to_num(part.own)[None], measured)
    sizes = np.array([part.sizes for part in parts])
    noise = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0).sum(axis=0)
    precision = np.count_nonzero(sizes, axis=0) ** 2 / np.where(noise > 0, noise, 1)
    (levels,) = mean.finish()
    genes = np.any([part.genes for part in parts], axis=0)
    n_types = np.sum([part.measured for part in parts], axis=0)
    return Levels(levels, levels, genes, precision), n_types


class RunningMean:
    """A weighted mean of layers x sets x samples values, to which each part adds some samples.

    A part is first shifted to agree with the mean so far, over the samples that both have. So the
    mean does not jump where a part is absent.
    """

    def __init__(self, n_layers: int, n_sets: int, n_samples: int) -> None:
        self._means = np.zeros((n_layers, n_sets, n_samples), np.float32)
        self._weights = np.zeros((n_sets, n_samples), np.float32)

    def add(self, samples: Integers, values: Floats, weights: Floats | Flags) -> None:
        """`weights` are sets x 1, or sets x samples."""
        own = slice(None) if len(samples) == self._weights.shape[1] else samples
        earlier = self._weights[:, own]
        overlap = ((earlier > 0) & (weights > 0)).astype(np.float32)
        n_shared = overlap @ np.ones(len(samples), np.float32)
        gaps = values - self._means[:, :, own]
        gaps -= (np.vecdot(gaps, overlap) / n_shared.clip(min=1))[:, :, None]
        total = earlier + weights
        gaps *= weights / np.maximum(total, np.float32(1e-30))
        self._means[:, :, own] += gaps
        self._weights[:, own] = total

    def finish(self) -> Floats:
        """The means, with NaN where no part had a value."""
        self._means[:, self._weights == 0] = np.nan
        return self._means
