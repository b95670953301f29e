"""Evens out the noise where the units on which a contrast rests vary more than the others."""

import numpy as np

from cytepool._common.arrays import Floats
from cytepool.data.matching import MatchedSets
from cytepool.linear_models.least_squares import LeastSquares
from cytepool.linear_models.unequal_variances import heavy_samples, variance_factor
from cytepool.set_tests.fits import Comparison

# The classic tests are left exactly as they are unless they understate a variance by this much.
TOLERATED_RATIO = 1.15


def at_equal_variance(comparison: Comparison, sets: MatchedSets) -> tuple[Comparison, float]:
    """The comparison to test, and the ratio of variances that it allows for, or 1.

    The effect and each independent residual are divided by the SD that the ratio gives them, so
    that the units can again be rotated or trade places.
    """
    hypothesis = comparison.hypothesis
    basis = np.column_stack([hypothesis.nuisance, hypothesis.direction])
    even = np.ones((len(basis), 1))
    heavy = heavy_samples(LeastSquares(basis, even, 1), np.eye(basis.shape[1])[-1:], "all")
    if not heavy.any():
        return comparison, 1.0

    def factor_of(values: Floats) -> float:
        return variance_factor(LeastSquares(basis, even, values.shape[1]), values, heavy, "all")

    # A set's mean follows what its genes share, which can differ more than the genes do.
    standardized = comparison.adjusted / np.sqrt(np.maximum(comparison.squares, 1e-300))
    factor = max(factor_of(standardized), factor_of(standardized @ sets.matrix))
    variances = np.where(heavy, factor, 1)
    if hypothesis.variance_ratio(variances) < TOLERATED_RATIO:
        return comparison, 1.0

    direction = hypothesis.direction
    residual = np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]
    sizes, axes = np.linalg.eigh(residual.T @ (variances[:, None] * residual))
    axes = np.column_stack([direction, residual @ axes])
    sizes = np.append(np.square(direction) @ variances, sizes)
    change = (axes * (sizes**-0.5 - 1)) @ axes.T @ comparison.adjusted
    return comparison.changed_by(change), factor
