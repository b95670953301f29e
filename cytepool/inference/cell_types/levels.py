"""From the pairs of cell types to each type's levels, and their differences from the others."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.parallel import run_each
from cytepool.data.cell_types import ByCellType
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.design.design import Design
from cytepool.inference.cell_types.counts import ChosenCounts
from cytepool.inference.cell_types.mean_of_fits import MeanOfFits
from cytepool.inference.cell_types.pairs import PairMeasurer

PAIRS_AHEAD = 8


@dataclass(frozen=True, eq=False)
class Levels:
    """One cell type's levels in log2, by contrast: its own, and those of the others.

    For the shared response there is only the first layer.
    """

    means: list[MeanOfFits]
    samples: Integers
    genes: Flags  # those that it shares with any other
    sizes: Floats  # for each of its samples, in proportion to the precision that its reads give


def levels_by_cell_type(
    chosen: ByCellType[ChosenCounts],
    against: str | None,
    measurer: PairMeasurer,
    executor: Executor | None,
) -> ByCellType[Levels]:
    """Measures each pair once. A type that has no pair is left out, with the pairs' reasons."""
    # In the order of their names, so that the cube's order changes no sum.
    types = sorted(chosen.values(), key=lambda chosen_type: chosen_type.name)
    pairs = [(a, b) for a, b in combinations(types, 2) if against in (None, a.name, b.name)]
    others_totals = {chosen_type.name: np.zeros(len(chosen_type.samples)) for chosen_type in types}
    for first, second in pairs:
        others_totals[first.name] += second.totals * first.samples
        others_totals[second.name] += first.totals * second.samples
    samples = {name: np.flatnonzero(totals) for name, totals in others_totals.items()}
    means = {name: _means(measurer, rows, n_layers=2) for name, rows in samples.items()}
    genes = {chosen_type.name: np.zeros_like(chosen_type.genes) for chosen_type in types}
    obstacles: dict[str, dict[str, str]] = {chosen_type.name: {} for chosen_type in types}

    compact = {chosen_type.name: chosen_type.compact() for chosen_type in types}
    counts = [(compact[a.name], compact[b.name]) for a, b in pairs]
    measured = run_each(
        measurer, counts, label="pairs", executor=executor, threads=None, ahead=PAIRS_AHEAD
    )
    with closing(measured):
        for pair, found in zip(pairs, measured, strict=True):
            for side, (this, other) in enumerate([pair, pair[::-1]]):
                if isinstance(found, CannotAnalyse):
                    obstacles[this.name][other.name] = found.text
                    continue
                genes[this.name] |= found.genes
                levels = found.levels[::-1] if side else found.levels
                for mean in means[this.name]:
                    if not mean.add(found.samples, levels, found.weights, found.noise):
                        reason = f"their shared samples cannot test {mean.contrast.name}"
                        obstacles[this.name][other.name] = reason
    del compact, counts

    def finish(this: ChosenCounts, log: DropLog) -> Levels:
        lost, others = obstacles[this.name], others_totals[this.name]
        found = [mean for mean in means[this.name] if mean.n_parts.any()]
        if not found:
            alike = dict.fromkeys(lost.values())
            names = (", ".join(n for n in lost if lost[n] == reason) for reason in alike)
            raise CannotAnalyse(
                "; ".join(map("beside {}, {}".format, names, alike)), code="no_other_cell_type"
            )
        untested = [
            n for n in measurer.design.contrasts if n not in {m.contrast.name for m in found}
        ]
        log.add(
            "contrast",
            untested,
            "the samples that it shares with another type cannot test it",
            code="too_few_shared_samples",
        )
        pairs = [f"{this.name} with {name}" for name in lost]
        log.add("comparison", pairs, lost.values(), code="too_few_shared")
        alone = chosen.samples.index[this.samples & (others == 0)]
        log.add(
            "sample", alone, "it has no other cell type to compare with", code="no_other_cell_type"
        )
        rows = samples[this.name]
        sizes = 1 / (1 / this.totals[rows] + 1 / others[rows])
        return Levels(found, rows, genes[this.name], sizes)

    return chosen.analyse(finish, verb="compared")


def shared_levels(parts: Sequence[Levels], measurer: PairMeasurer) -> Levels:
    """The mean of the cell types' own levels."""
    noise, n_types = np.zeros((2, len(measurer.samples)))
    for part in parts:
        noise[part.samples] += 1 / part.sizes
        n_types[part.samples] += 1
    samples = np.flatnonzero(n_types)
    means = {mean.contrast.name: mean for mean in _means(measurer, samples, n_layers=1)}
    for part in parts:
        for mean in part.means:
            means[mean.contrast.name].add(
                part.samples, mean.complete[:1], mean.n_parts > 0, mean.noise
            )
    found = [mean for mean in means.values() if mean.n_parts.any()]
    genes = np.any([part.genes for part in parts], axis=0)
    return Levels(found, samples, genes, n_types[samples] ** 2 / noise[samples])


def _means(measurer: PairMeasurer, samples: Integers, n_layers: int) -> list[MeanOfFits]:
    """An empty mean for each contrast that the samples can test."""
    design: Design = measurer.design
    if not len(samples):
        return []
    model = design.model(measurer.samples[samples])
    try:
        contrasts = model.testable(design.contrasts, DropLog())
    except CannotAnalyse:
        return []
    shape = n_layers, measurer.members.shape[0]
    return [
        MeanOfFits(model, contrast, samples, shape) for contrast in contrasts if model.df_residual
    ]
