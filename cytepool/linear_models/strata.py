"""Splits a fit's errors by sample, and into what lies between blocks and what lies within them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cytepool._common.arrays import Floats
from cytepool.linear_models.least_squares import Batch, LeastSquares

Stratum: TypeAlias = Literal["all", "between", "within"]


@dataclass(frozen=True, eq=False)
class ErrorPart:
    """One stratum of a solver's whitened errors."""

    solver: LeastSquares
    stratum: Stratum

    def residuals(self, values: Floats) -> Floats:
        """Features x samples: the stratum's part of the whitened residuals."""
        parts = np.empty(values.shape[::-1])
        for batch in self.solver.batches():
            whole = self.solver.solve(batch, values)[1]
            by_design = whole.reshape(len(batch.roots), -1, len(values))
            parts[batch.features] = self._project(by_design, batch).reshape(whole.shape)
        return parts

    def df(self) -> Floats:
        """Features x samples: the shares of the residual degrees of freedom."""
        df = np.empty((self.solver.n_features, len(self.solver.basis)))
        for batch in self.solver.batches():
            df[batch.features] = self._df(batch)
        return df

    def shares(self, rows: Floats) -> Floats:
        """Features x samples: the shares of a contrast's variance; `rows` are in the basis."""
        shares = np.empty((self.solver.n_features, len(self.solver.basis)))
        for batch in self.solver.batches():
            weights = rows @ batch.inverse @ batch.designs
            own = self._project(weights, batch)
            precision = np.linalg.pinv(weights @ weights.mT, hermitian=True)
            shares[batch.features] = (own * (precision @ own)).mean(axis=1)
        return shares

    def _df(self, batch: Batch) -> Floats:
        """What each sample has of the stratum's dimensions, less what the design uses up."""
        dimensions = observed = 1.0 * (batch.roots[:, 0] > 0)
        if self.stratum != "all":
            between = observed / self._block_sizes(batch)[:, 0]
            dimensions = between if self.stratum == "between" else observed - between
        designs = self._project(batch.designs, batch)
        return dimensions - (designs * (batch.inverse @ designs)).sum(axis=1)

    def _project(self, rows: Floats, batch: Batch) -> Floats:
        if self.stratum == "all":
            return rows
        sums = self.solver.block_sums(rows)[..., self.solver.blocks]
        means = sums * ((batch.roots > 0) / self._block_sizes(batch))
        return means if self.stratum == "between" else rows - means

    def _block_sizes(self, batch: Batch) -> Floats:
        sizes = self.solver.block_sums(1.0 * (batch.roots > 0))
        return np.maximum(sizes, 1)[..., self.solver.blocks]
