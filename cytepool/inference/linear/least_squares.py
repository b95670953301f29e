"""Generalized least squares for many features at once, each with its own weights if need be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.parallel import chunks, run_on_threads
from cytepool.inference.linear.grouping import Grouping

# Features are taken in batches whose whitened designs hold about this many numbers.
BATCH_SIZE = 2**18
Features: TypeAlias = slice | Integers
Output = TypeVar("Output")


@dataclass(frozen=True, eq=False)
class Absorbed:
    """A factor of many levels, such as the donor, which centring fits in place of its columns.

    `units` are its whitened columns, at length one and laid over each other, and `lengths` were
    their lengths. `overlaps` are their products with the other columns, before those were centred.
    """

    levels: Grouping
    units: Floats
    lengths: Floats
    overlaps: Floats

    def centre(self, rows: Floats) -> Floats:
        """Takes the factor's fit out of whitened rows, and returns their products with `units`."""
        products = self.levels.sums(rows * self.units)
        rows -= self.levels.spread(products) * self.units
        return products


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
    absorbed: Absorbed | None = None

    @property
    def log_determinant(self) -> Floats:
        """Of the Gram matrix, over what is not lost."""
        of_columns = -np.linalg.slogdet(
            self.inverse if self.null is None else self.inverse + self.null
        )[1]
        if self.absorbed is None:
            return of_columns
        lengths = self.absorbed.lengths[:, 0]
        return of_columns + 2 * np.log(np.where(lengths > 0, lengths, 1)).sum(axis=1)

    @property
    def absorbed_leverage(self) -> Floats | float:
        return 0.0 if self.absorbed is None else self.absorbed.units[:, 0] ** 2

    def estimators(self, rows: Floats) -> Floats:
        """The weights on the whitened samples by which the combinations `rows` are estimated."""
        on_levels, on_rest = self._split(rows)
        weights = on_rest @ self.inverse @ self.designs
        if self.absorbed is not None:
            weights += self.absorbed.levels.spread(on_levels) * self.absorbed.units
        return weights

    def covariance(self, rows: Floats) -> Floats:
        """The unscaled covariance of those estimates; NaN where one is not estimable."""
        on_levels, on_rest = self._split(rows)
        covariance = on_rest @ self.inverse @ on_rest.mT + on_levels @ on_levels.mT
        undetermined = np.zeros(covariance.shape[:2])
        if self.null is not None:
            undetermined += ((on_rest @ self.null) ** 2).sum(axis=2)
        if self.absorbed is not None:
            undetermined += (self.absorbed.lengths[:, 0] == 0) @ rows.T[: on_levels.shape[2]] ** 2
        lost = undetermined > 1e-12 * (rows**2).sum(axis=1)
        covariance[lost[:, :, None] | lost[:, None, :]] = np.nan
        return covariance

    def _split(self, rows: Floats) -> tuple[Floats, Floats]:
        """Combinations of the basis's columns, as those of `units` and of `designs`."""
        if self.absorbed is None:
            return rows[None, :, :0], rows[None]
        lengths = self.absorbed.lengths
        on_levels = rows[:, : lengths.shape[2]] / np.where(lengths > 0, lengths, np.inf)
        return on_levels, rows[:, lengths.shape[2] :] - on_levels @ self.absorbed.overlaps.mT


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The errors' structure: variances 1 / weight, and one correlation within blocks.

    `basis` is samples x coefficients, with orthonormal columns. `weights` is samples x 1, or
    samples x features; a weight of zero marks a missing value. Without blocks, `absorbed` may give
    each sample's level of a factor for which the first columns of the basis stand, one for each.
    """

    basis: Floats
    weights: Floats
    n_features: int
    blocks: Integers | None = None
    correlation: float = 0.0
    absorbed: Integers | None = None

    def weighted(self, by_sample: Floats) -> "LeastSquares":
        """The same, with the weights multiplied by one number for each sample."""
        return replace(self, weights=self.weights * by_sample[:, None])

    def typical(self) -> "LeastSquares":
        """The same for one feature, with each sample's mean weight over its observed values."""
        observed = np.count_nonzero(self.weights, axis=1, keepdims=True)
        weights = self.weights.sum(axis=1, keepdims=True) / observed
        return replace(self, weights=weights, n_features=1)

    def fit(self, values: Floats) -> tuple[Floats, Floats, Integers]:
        """Coefficients on the basis, residual sums of squares and residual df, by feature."""
        coefficients = np.empty((self.n_features, self.basis.shape[1]))
        squares, df = np.empty(self.n_features), np.empty(self.n_features, dtype=int)

        def fit_batch(batch: Batch) -> None:
            estimates, residuals = self.solve(batch, values)
            features = batch.features
            coefficients[features], left = estimates, np.einsum("ij,ij->i", residuals, residuals)
            df[features] = np.count_nonzero(batch.roots[:, 0], axis=1) - batch.rank
            # What is left of a perfect fit is rounding error.
            size = np.einsum("ij,ij->i", estimates, estimates) * batch.roots.max(axis=(1, 2)) ** 2
            squares[features] = np.where(left <= 1e-26 * size, 0, left)

        self.each_batch(fit_batch)
        return coefficients, squares, df

    def estimable(self, rows: Floats) -> Flags:
        """Features x rows: whether a feature's samples determine that combination."""
        known = np.empty((self.n_features, len(rows)), bool)

        def mark(batch: Batch) -> None:
            known[batch.features] = ~np.isnan(batch.covariance(rows).diagonal(axis1=1, axis2=2))

        self.each_batch(mark)
        return known

    def fitted(self, coefficients: Floats) -> Floats:
        """The samples x features values of features x coefficients."""
        if self.absorbed is None:
            return (coefficients @ self.basis.T).T
        n_levels = len(self._levels.sizes)
        fitted = (coefficients[:, :n_levels] / np.sqrt(self._levels.sizes)).take(self.absorbed, 1)
        fitted += coefficients[:, n_levels:] @ self._explicit
        return fitted.T

    def solve(self, batch: Batch, values: Floats) -> tuple[Floats, Floats]:
        """A batch's coefficients and whitened residuals, each with the features in rows."""
        # With a shared design the features are rows of one product; otherwise each has its own.
        y = values[:, batch.features].T
        y = self.whiten(y.reshape(len(batch.designs), -1, len(self.basis)), batch.roots)
        absorbed = batch.absorbed
        products = 0.0 if absorbed is None else absorbed.centre(y)
        estimates = y @ batch.designs.mT @ batch.inverse
        y -= estimates @ batch.designs
        if absorbed is not None:
            lengths = np.where(absorbed.lengths > 0, absorbed.lengths, np.inf)
            of_levels = (products - estimates @ absorbed.overlaps) / lengths
            estimates = np.concatenate([of_levels, estimates], axis=2)
        return estimates.reshape(-1, self.basis.shape[1]), y.reshape(-1, len(self.basis))

    def each_batch(self, work: Callable[[Batch], Output]) -> list[Output]:
        """First for the features that share one design, such as complete ones; then the rest."""
        common = self.weights.max(axis=1, keepdims=True)
        shares = np.broadcast_to((self.weights == common).all(axis=0), self.n_features)
        outputs = []
        if shares.any():
            batch = self._batch(slice(0), common)
            for features in _groups(shares, BATCH_SIZE // len(self.basis)):
                outputs.append(work(replace(batch, features=features)))

        def own_design(features: Features) -> Output:
            return work(self._batch(features, self.weights[:, features]))

        others = _groups(~shares, BATCH_SIZE // (self._explicit.size + len(self.basis)))
        return outputs + run_on_threads(own_design, others, threads=None, label="fits")

    def whiten(self, rows: Floats, roots: Floats) -> Floats:
        """Makes the errors along the last axis independent, with equal variances."""
        weighted = np.multiply(rows, roots, order="C")
        if self.blocks is None or self.correlation == 0:
            return weighted
        # Within a block of m samples, that takes away a share of the block's mean.
        rho, sizes = self.correlation, self.block_sizes(roots).clip(min=1)
        share = 1 - np.sqrt((1 - rho) / (1 + (sizes - 1) * rho))
        weighted -= self.by_block.spread(share / sizes * self.by_block.sums(weighted))
        weighted *= (True if roots.all() else roots > 0) / np.sqrt(1 - rho)
        return weighted

    def block_sizes(self, roots: Floats) -> Floats:
        """The number of observed samples in each block; one row of them if none is missing."""
        by_block = self.by_block
        return 1.0 * by_block.sizes[None, None] if roots.all() else by_block.sums(1.0 * (roots > 0))

    @cached_property
    def by_block(self) -> Grouping:
        assert self.blocks is not None
        return Grouping(self.blocks)

    @cached_property
    def _levels(self) -> Grouping:
        assert self.absorbed is not None
        return Grouping(self.absorbed)

    @cached_property
    def _explicit(self) -> Floats:
        """The columns that are not absorbed, as rows."""
        n_absorbed = 0 if self.absorbed is None else len(self._levels.sizes)
        return np.ascontiguousarray(self.basis.T[n_absorbed:])

    def _batch(self, features: Features, weights: Floats) -> Batch:
        roots = np.sqrt(weights.T, order="C")[:, None, :]
        designs, absorbed = self.whiten(self._explicit[None], roots), None
        rank = np.full(len(roots), designs.shape[1])
        if self.absorbed is not None:
            norms = np.sqrt(self._levels.sums(roots * roots))
            units = roots * self._levels.spread(1 / np.where(norms > 0, norms, np.inf))
            absorbed = Absorbed(self._levels, units, norms / np.sqrt(self._levels.sizes), norms)
            absorbed = replace(absorbed, overlaps=absorbed.centre(designs))
            rank += np.count_nonzero(norms, axis=(1, 2))
        gram = designs @ designs.mT
        if roots.all():
            return Batch(features, roots, designs, np.linalg.inv(gram), rank, None, absorbed)
        sizes, vectors = np.linalg.eigh(gram)
        kept = sizes > 1e-12 * roots.max(axis=2) ** 2
        inverse = (vectors / np.where(kept, sizes, np.inf)[:, None, :]) @ vectors.mT
        null = None if kept.all() else (vectors * ~kept[:, None, :]) @ vectors.mT
        return Batch(features, roots, designs, inverse, rank - (~kept).sum(axis=1), null, absorbed)


def _groups(chosen: Flags, size: int) -> Sequence[Features]:
    if chosen.all():
        return chunks(len(chosen), size)  # Slices take no copy.
    places = np.flatnonzero(chosen)
    return [places[some] for some in chunks(len(places), size)]
