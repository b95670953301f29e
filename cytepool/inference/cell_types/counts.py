"""What comparisons of cell types start from: each type's chosen counts, and the gene sets."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Numbers
from cytepool._common.labels import listing
from cytepool.data.cell_types import ByCellType, split_study
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.gene_sets import GeneSets, GeneSetsLike
from cytepool.data.genes.identifiers import with_matching_names
from cytepool.data.genes.matching import refuse_weights
from cytepool.data.pseudobulks import Pseudobulks
from cytepool.data.selection import Selection

# A gene's squared coefficient of variation between samples. It keeps the most abundant genes from
# outweighing the rest of their set.
GENE_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class ChosenCounts:
    """The samples and genes that were chosen for one cell type, and their counts."""

    name: str
    whole: Numbers  # samples x genes: a view of the cube
    samples: Flags
    genes: Flags
    totals: Floats  # by sample, and zero for one that was not chosen

    def compact(self) -> "CompactCounts":
        counts = np.ascontiguousarray(self.whole.compress(self.genes, axis=1).T, np.float32)
        return CompactCounts(self.name, counts, self.samples, self.genes)


@dataclass(frozen=True, eq=False)
class CompactCounts:
    """Chosen genes x all samples. Single precision is ample, and halves the work of each pair."""

    name: str
    counts: Floats
    samples: Flags
    genes: Flags


def open_study(
    cube: Cube, gene_sets: GeneSetsLike, method: str
) -> tuple[ByCellType[Any], GeneSets]:
    """The cube's counts by cell type, and the sets in the cube's spelling."""
    if not isinstance(cube, Cube):
        raise TypeError(
            f"{method} needs a Cube; got {type(cube).__name__}. Scores have a scale of their own "
            "in each cell type, so they cannot be compared."
        )
    if len(cube.cell_types) < 2:
        raise ValueError(
            f"{method} compares cell types, and the cube has only {listing(cube.cell_types)}."
        )
    sets = GeneSets(gene_sets)
    refuse_weights(sets, method)
    return with_matching_names(split_study(cube, None), sets)


def choose_counts(study: ByCellType[Pseudobulks], selection: Selection) -> ByCellType[ChosenCounts]:
    """The cell types that have enough cells and counts, of which there must be two."""
    chosen = study.analyse(partial(_choose, selection), verb="compared", threads=None)
    if len(chosen) < 2:
        lost = chosen.dropped.query("kind == 'cell_type'")
        reasons = "".join(f"\n  {name}: {why}." for name, why in lost[["name", "reason"]].values)
        raise ValueError(f"Only {listing(list(chosen))} is left to compare.{reasons}")
    return chosen


def _choose(selection: Selection, part: Pseudobulks, log: DropLog) -> ChosenCounts:
    kept = selection.choose(part, log)
    samples = part.samples.index.isin(kept.samples.index)
    totals = pd.Series(kept.counts.sum(axis=1), kept.samples.index, float)
    totals = totals.reindex(part.samples.index, fill_value=0).to_numpy()
    genes = np.zeros(len(part.genes), bool)
    genes[part.genes.get_indexer(kept.genes)] = True
    return ChosenCounts(str(log.cell_type), part.counts, samples, genes, totals)
