"""Generalized least squares for many features at once, each with its own weights if need be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.parallel import chunks

# Features are taken in batches whose whitened designs hold about this many numbers.
BATCH_SIZE = 2**18
Features: TypeAlias = slice | Integers


@dataclass(frozen=True, eq=False)
class Batch:
    """Some features' whitened designs, with the inverses of their Gram matrices.

    The first axis has length one where the features share their design. Missing values can make a
    Gram matrix singular: `inverse` is then a generalized one, and `null` projects on what is lost.
    """

    features: Features
    roots: Floats
    designs: Floats
    inverse: Floats
    rank: Integers
    null: Floats | None


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The errors' structure: variances 1 / weight, and one correlation within blocks.

    `basis` is samples x coefficients, with orthonormal columns. `weights` is samples x 1, or
    samples x features; a weight of zero marks a missing value.
    """

    basis: Floats
    weights: Floats
    n_features: int
    blocks: Integers | None = None
    correlation: float = 0.0

    def weighted(self, by_sample: Floats) -> "LeastSquares":
        """The same, with the weights multiplied by one number for each sample."""
        return replace(self, weights=self.weights * by_sample[:, None])

    def fit(self, values: Floats) -> tuple[Floats, Floats, Integers]:
        """Coefficients on the basis, residual sums of squares and residual df, by feature."""
        coefficients = np.empty((self.n_features, self.basis.shape[1]))
        squares, df = np.empty(self.n_features), np.empty(self.n_features, dtype=int)
        for batch in self.batches():
            estimates, residuals = self.solve(batch, values)
            own = batch.features
            coefficients[own], left = estimates, np.einsum("ij,ij->i", residuals, residuals)
            df[own] = np.count_nonzero(batch.roots[:, 0], axis=1) - batch.rank
            # What is left of a perfect fit is rounding error.
            size = np.einsum("ij,ij->i", estimates, estimates) * batch.roots.max(axis=(1, 2)) ** 2
            squares[own] = np.where(left <= 1e-26 * size, 0, left)
        return coefficients, squares, df

    def solve(self, batch: Batch, values: Floats) -> tuple[Floats, Floats]:
        """A batch's coefficients and whitened residuals, each with the features in rows."""
        # With a shared design the features are rows of one product; otherwise each has its own.
        y = values[:, batch.features].T
        y = self.whiten(y.reshape(len(batch.designs), -1, len(self.basis)), batch.roots)
        estimates = y @ batch.designs.mT @ batch.inverse
        y -= estimates @ batch.designs
        return estimates.reshape(-1, self.basis.shape[1]), y.reshape(-1, len(self.basis))

    def covariances(self, rows: Floats) -> Iterator[tuple[Features, Floats]]:
        """Batch by batch, the unscaled covariance of the estimates `rows`; NaN if not estimable."""
        for batch in self.batches():
            covariance = rows @ batch.inverse @ rows.T
            if batch.null is not None:
                lost = ((rows @ batch.null) ** 2).sum(axis=2) > 1e-12 * (rows**2).sum(axis=1)
                covariance[lost[:, :, None] | lost[:, None, :]] = np.nan
            yield batch.features, covariance

    def batches(self) -> Iterator[Batch]:
        """First the features that share one design, such as the complete ones; then the others."""
        common = self.weights.max(axis=1, keepdims=True)
        shares = np.broadcast_to((self.weights == common).all(axis=0), self.n_features)
        if shares.any():
            batch = self._batch(slice(0), common)
            for features in _groups(shares, BATCH_SIZE // len(self.basis)):
                yield replace(batch, features=features)
        # Estimating a correlation takes a blocks x blocks matrix for each feature.
        n_blocks = 0 if self.blocks is None else self.blocks.max() + 1
        for features in _groups(~shares, BATCH_SIZE // (self.basis.size + n_blocks**2)):
            yield self._batch(features, self.weights[:, features])

    def whiten(self, rows: Floats, roots: Floats) -> Floats:
        """Makes the errors along the last axis independent, with equal variances."""
        weighted = np.multiply(rows, roots, order="C")
        if self.blocks is None or self.correlation == 0:
            return weighted
        # Within a block of m samples, that takes away a share of the block's mean.
        rho, observed = self.correlation, roots > 0
        sizes = np.maximum(self.block_sums(1.0 * observed), 1)
        share = 1 - np.sqrt((1 - rho) / (1 + (sizes - 1) * rho))
        means = (share / sizes * self.block_sums(weighted))[..., self.blocks]
        return (weighted - means) * observed / np.sqrt(1 - rho)

    def block_sums(self, rows: Floats) -> Floats:
        assert self.blocks is not None
        members = sparse.csr_array(
            (np.ones(len(self.blocks)), (range(len(self.blocks)), self.blocks))
        )
        return (rows.reshape(-1, len(self.blocks)) @ members).reshape(*rows.shape[:-1], -1)

    def _batch(self, features: Features, weights: Floats) -> Batch:
        roots = np.sqrt(weights.T, order="C")[:, None, :]
        designs = self.whiten(np.ascontiguousarray(self.basis.T)[None], roots)
        gram = designs @ designs.mT
        rank = np.full(len(gram), gram.shape[1])
        if roots.all():
            return Batch(features, roots, designs, np.linalg.inv(gram), rank, None)
        sizes, vectors = np.linalg.eigh(gram)
        kept = sizes > 1e-12 * sizes[:, -1:]
        inverse = (vectors / np.where(kept, sizes, np.inf)[:, None, :]) @ vectors.mT
        null = None if kept.all() else (vectors * ~kept[:, None, :]) @ vectors.mT
        return Batch(features, roots, designs, inverse, kept.sum(axis=1), null)


def _groups(chosen: Flags, size: int) -> Sequence[Features]:
    if chosen.all():
        return chunks(len(chosen), size)  # Slices take no copy.
    places = np.flatnonzero(chosen)
    return [places[some] for some in chunks(len(places), size)]
