"""What a list lacks and like samples supply: how strongly each set's genes are correlated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import count, listing
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.matching import MatchedSets
from cytepool.data.kinds import Kind
from cytepool.data.matrices import MatrixLike, as_measurements

FEWEST_SAMPLES = 4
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
    if isinstance(reference, Cube):
        if len(reference.cell_types) > 1:
            raise ValueError("The reference has several cell types. Give cube.log_cpm(cell_type).")
        reference, values_are = reference.log_cpm(), "log"
    matrix = as_measurements(reference, values_are, DropLog())
    assert matrix.judgement is not None
    if matrix.judgement.kind == "counts" and matrix.judgement.binding:
        raise ArgumentError(
            "The reference holds raw counts, and needs normalized values on a log scale. Give it "
            "as a cube, from ",
            Argument("from_counts", words="Cube.from_counts"),
            ".",
        )
    matrix.judgement.require([], "A reference")
    columns = matrix.genes.get_indexer(genes)
    if (columns >= 0).sum() < min(len(genes), len(matrix.genes)) / 2 or len(matrix.genes) < 20:
        is_turned = matrix.samples.isin(genes).sum() > (columns >= 0).sum()
        raise ValueError(
            "The reference looks transposed: samples go in rows, so pass reference.T."
            if is_turned
            else f"The reference has only {(columns >= 0).sum():,} of the list's "
            f"{count(len(genes), 'gene')}. It has {listing(matrix.genes)}, and the list "
            f"{listing(genes)}. It needs most genes, under the same identifiers."
        )
    if len(matrix.samples) < FEWEST_SAMPLES:
        raise ValueError(
            f"The reference has {count(len(matrix.samples), 'sample')}. Correlations need at least "
            f"{FEWEST_SAMPLES}, and 20 or more keep most of the power."
        )
    values = pd.DataFrame(matrix.values[:, columns[columns >= 0]], dtype=float)
    varies = (values.max() > values.min()) & (values.count() >= FEWEST_SAMPLES)
    values = values.loc[:, varies]
    z = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    z = z - z.mean(axis=1, keepdims=True)
    whole = np.zeros((len(z), len(genes)))
    whole[:, np.flatnonzero(columns >= 0)[varies]] = z / np.sqrt(z.var(axis=0, ddof=1).mean())
    return whole
