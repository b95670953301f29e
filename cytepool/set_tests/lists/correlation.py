"""What a list lacks and like samples supply: how strongly each set's genes are correlated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats
from cytepool.data.cube import Cube
from cytepool.data.genes.matching import MatchedSets
from cytepool.data.kinds import Kind
from cytepool.data.matrices import MatrixLike
from cytepool.data.references import reference_values

UNMEASURED = "the reference has fewer than half of its genes, so its correlation is unknown"


@dataclass(frozen=True, eq=False)
class Correlations:
    """By set: the factor by which correlation inflates the variance of its mean, on `df`."""

    factors: Floats
    df: int

    @classmethod
    def of(cls, reference: MatrixLike | Cube, sets: MatchedSets, values_are: Kind | None) -> Self:
        """NaN for a set that the reference mostly lacks."""
        z = _standardized(reference, sets.genes, values_are)
        measured = z.any(axis=0) @ sets.matrix
        inflation = (z @ sets.matrix).var(axis=0, ddof=1) / np.maximum(measured, 1)
        correlation = np.maximum(inflation - 1, 0) / np.maximum(measured - 1, 1)
        factors = 1 + (sets.sizes - 1) * correlation
        return cls(np.where(2 * measured >= sets.sizes, factors, np.nan), len(z) - 1)

    def widened(self, tails: Floats) -> Floats:
        """One-sided p-values of independent genes, as they are for correlated ones."""
        z = special.ndtri(np.clip(tails, 1e-300, 0.5))
        return np.maximum(special.stdtr(self.df, z / np.sqrt(self.factors)), tails)


def _standardized(reference: MatrixLike | Cube, genes: pd.Index, values_are: Kind | None) -> Floats:
    """Samples x `genes`, without what all genes of a sample share. An unmeasured gene is 0."""
    values = reference_values(reference, genes, values_are)
    z = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    z = z - z.mean(axis=1, keepdims=True)
    whole = np.zeros((len(z), len(genes)))
    whole[:, genes.get_indexer(values.columns)] = z / np.sqrt(z.var(axis=0, ddof=1).mean())
    return whole
