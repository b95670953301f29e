"""What a scorer learns in one cell type."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Numbers, evenly_spaced
from cytepool._storage.classes import Stored, saved
from cytepool.data.counts import JUDGED_ROWS
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.matching import MatchedSets, match_sets
from cytepool.data.normalization import Normalization

# From a set's index to its score split among its genes, as samples x members.
Splitter: TypeAlias = Callable[[int], Floats | None]


@saved(
    "Reference",
    "genes",
    "n_samples",
    "normalized_genes",
    "normalization",
    "scale",
    sets="gene_sets",
    learned="state",
)
@dataclass(frozen=True, eq=False)
class Learned(Stored):
    """A scorer's genes, matched sets and learned state: all that `compute` needs but the values."""

    genes: pd.Index  # the columns that the scorer's hooks see
    gene_sets: GeneSets
    state: Any  # what `learn` returned
    n_samples: int
    normalized_genes: pd.Index
    normalization: Normalization | None
    scale: tuple[float, float] | None = None  # of a reference matrix; see `scale_of`

    @classmethod
    def of(cls, expression: Expression, sets: MatchedSets, state: Any) -> Self:
        learned = cls(
            sets.genes,
            sets.to_gene_sets(),
            state,
            n_samples=len(expression.samples),
            normalized_genes=expression.genes,
            normalization=expression.normalization,
        )
        vars(learned)["sets"] = sets  # spares matching them again
        return learned

    @cached_property
    def sets(self) -> MatchedSets:
        return match_sets(self.gene_sets, self.genes, DropLog())

    def kept(self) -> Self:
        """A copy for later samples, without what served one call or views the caller's data."""
        state = self.state
        if isinstance(state, dict):
            state = {key: value for key, value in state.items() if not str(key).startswith("_")}
        return replace(self, state=copy.deepcopy(state))


def scale_of(values: Numbers) -> tuple[float, float]:
    """The typical sample's mean and standard deviation over the genes."""
    rows = evenly_spaced(values, JUDGED_ROWS)
    rows = rows[~np.isnan(rows).all(axis=1)]
    return float(np.median(np.nanmean(rows, axis=1))), float(np.median(np.nanstd(rows, axis=1)))
