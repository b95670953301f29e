"""Evens out the noise where the units on which a contrast rests vary more than the others."""

import numpy as np

from cytepool._common.arrays import Floats
from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.linear.least_squares import LeastSquares
from cytepool.inference.linear.unequal_variances import heavy_samples, variance_factor
from cytepool.set_tests.comparison.fits import TINY, Comparison

# The classic tests are left exactly as they are unless they understate a variance by this much.
TOLERATED_RATIO = 1.15
# With fewer sets, their means say too little of a variance, and the genes decide alone.
ENOUGH_SETS = 10


def unit_variances(comparison: Comparison, sets: MatchedSets) -> Floats:
    """Each unit's variance over that of the quietest; all 1 unless that would mislead a test."""
    hypothesis = comparison.hypothesis
    basis = np.column_stack([hypothesis.nuisance, hypothesis.direction])
    even = np.ones((len(basis), 1))
    heavy = heavy_samples(LeastSquares(basis, even, 1), np.eye(basis.shape[1])[-1:], "all")
    if not heavy.any():
        return even[:, 0]

    def factor_of(values: Floats) -> float:
        return variance_factor(LeastSquares(basis, even, values.shape[1]), values, heavy, "all")

    standardized = comparison.adjusted / np.sqrt(np.maximum(comparison.squares, TINY))
    factor = factor_of(standardized)
    if len(sets) >= ENOUGH_SETS:
        # A set's mean follows what its genes share, which can differ more than the genes do.
        factor = max(factor, factor_of(standardized @ sets.matrix))
    variances = np.where(heavy, factor, 1.0)
    return variances if hypothesis.variance_ratio(variances) >= TOLERATED_RATIO else even[:, 0]


def at_equal_variance(comparison: Comparison, variances: Floats, margin: float) -> Comparison:
    """Scales each unit's residuals to `margin` times the variance of the effect, which stays.

    The units can then be rotated, or trade places, as if they were alike.
    """
    hypothesis = comparison.hypothesis
    direction = hypothesis.direction

    def residuals(values: Floats) -> Floats:
        return hypothesis.adjust(values) - np.outer(direction, direction @ values)

    scales = np.sqrt(margin * (np.square(direction) @ variances) / variances)
    return comparison.changed_by(residuals((scales[:, None] - 1) * residuals(comparison.adjusted)))
