"""Finds cells that are in two sources: those of one sample, with one barcode and the same counts.

The barcode alone proves nothing, since two lanes of a sample share some by chance.
"""

import re
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers, Numbers
from cytepool._common.labels import as_labels, count
from cytepool._common.parallel import run_each
from cytepool.data.cells.labels import CellLabels
from cytepool.data.cells.sources import open_cells

# Cells are compared by their sums over this many groups of genes.
GENE_GROUPS = 32
# How unlikely it must be that any two different cells agree as these do.
BY_CHANCE = 1e-6
BARCODE = re.compile("[ACGT]{12,}")


@dataclass(frozen=True, eq=False)
class Suspects:
    """The cells of one source whose sample and barcode another source has too."""

    cells: Integers
    keys: Integers
    gene_groups: Integers  # -1 for a gene that some source lacks


def find_suspects(
    sources: list[Any], labels: list[CellLabels], layer: str | None, executor: Executor | None
) -> list[Suspects | None]:
    suspects: list[Suspects | None] = [None] * len(sources)
    by_source = [labelled.samples.index for labelled in labels]
    samples = pd.Index(np.concatenate(by_source), dtype=object)
    spread = samples[samples.duplicated()]
    involved = [place for place, names in enumerate(by_source) if names.isin(spread).any()]
    if not involved:
        return suspects
    work = [(sources[place], labels[place]) for place in involved]
    keys = list(run_each(partial(_keys, layer), work, label="barcodes", executor=executor))
    every = pd.Index(np.concatenate([source_keys.unique() for source_keys in keys]))
    shared = pd.concat(keys, keys=involved).loc[lambda key: key.isin(every[every.duplicated()])]
    genes = reduce(pd.Index.intersection, (labels[place].genes.dropna() for place in involved))
    for place, found in shared.groupby(level=0):
        position = genes.unique().get_indexer(labels[place].genes)
        groups = np.where(position < 0, -1, position % GENE_GROUPS)
        cells = found.index.get_level_values(1).to_numpy()
        suspects[place] = Suspects(cells, found.to_numpy(), groups)
    return suspects


def _keys(layer: str | None, work: tuple[Any, CellLabels]) -> pd.Series:
    """A hash of each labelled cell's sample and barcode, by the cell's position."""
    source, labels = work
    kept = np.flatnonzero(labels.group >= 0)
    with open_cells(source, layer) as cells:
        names = as_labels(cells.obs.index.fillna(""), "cell")[kept]
    barcodes = np.array([_barcode(name) for name in names], dtype=object)
    samples = pd.util.hash_array(labels.samples.index.to_numpy(object))[labels.sample[kept]]
    return pd.Series(3 * samples + pd.util.hash_array(barcodes, categorize=False), index=kept)


def _barcode(name: str) -> str:
    """Without what merging files adds to it. A row number says nothing, so it fits any other."""
    found = BARCODE.search(name)
    return found[0] if found else "" if name.isdigit() else name


def fingerprints(profiles: Numbers) -> pd.DataFrame:
    """For each cell, a hash of its sums over the groups of genes, and the chance of a match."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(profiles, dtype=float), index=False)
    # Two Poisson counts of the mean m are equal with a chance of about 1 / sqrt(1 + 4 pi m).
    chance = np.exp(-np.log1p(4 * np.pi * profiles).sum(axis=1) / 2)
    return pd.DataFrame({"print": hashes, "chance": chance})


def refuse_repeats(
    suspects: list[Suspects | None], prints: list[pd.DataFrame | None], labels: list[CellLabels]
) -> None:
    frames = [
        printed.assign(source=place, cell=suspected.cells, key=suspected.keys)
        for place, (suspected, printed) in enumerate(zip(suspects, prints, strict=True))
        if suspected is not None and printed is not None
    ]
    if not frames:
        return
    cells = pd.concat(frames, ignore_index=True).query("chance < 1")
    cells = cells.drop_duplicates(["source", "key", "print"])
    cells["first"] = cells.groupby(["key", "print"])["source"].transform("first")
    n_suspects = cells["source"].value_counts()
    for (first, second), same in cells.query("source != first").groupby(["first", "source"]):
        sizes = n_suspects[[first, second]]
        if len(same) > sizes.min() / 2 or same["chance"].min() * sizes.prod() < BY_CHANCE:
            repeating = labels[second]
            sample = repeating.samples.index[repeating.sample[same["cell"].iloc[0]]]
            raise ValueError(
                f"Source {second + 1} ({repeating.name}) repeats {count(len(same), 'cell')} of "
                f"source {first + 1} ({labels[first].name}), with the same counts, for example in "
                f"the sample {sample!r}. They would count twice, so give each cell in one source "
                "only."
            )
