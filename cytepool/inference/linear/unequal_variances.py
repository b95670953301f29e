"""Allows for samples that carry most of a contrast and vary more than those that measure its error.

The smaller of two groups supplies most of their difference's variance, and the larger most of the
residuals. If the smaller varies more, a pooled variance is too small.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import optimize

from cytepool._common.arrays import Flags, Floats
from cytepool.inference.linear.least_squares import LeastSquares
from cytepool.inference.linear.strata import ErrorPart, Stratum

# A sample is heavy if its share of the estimate's variance is this many times its share of the df.
HEAVY_RATIO = 1.25
# Below this gap between the heavy samples' two shares, their variance hardly matters.
MIN_IMBALANCE = 0.15
MIN_DF = 0.5
# An empirical margin on log k, for the features whose own ratio is above the common one.
SCATTER = 0.08
LEAST_FACTOR, GREATEST_FACTOR = 1.05, 32.0


def heavy_samples(solver: LeastSquares, rows: Floats, stratum: Stratum) -> Flags:
    """The samples on which the contrast `rows` mostly rests; none if the design is balanced.

    For two plain groups they are the smaller one, from about 3 against 4 on.
    """
    # Missing values unbalance each feature in a way of its own, which one factor cannot mend.
    observed = np.count_nonzero(solver.weights, axis=1, keepdims=True)
    weights = solver.weights.sum(axis=1, keepdims=True) / observed
    typical = replace(solver, weights=weights, n_features=1)
    part = ErrorPart(typical, stratum)
    shares, df = part.shares(rows)[0], part.df()[0]
    heavy = shares * df.sum() > HEAVY_RATIO * df * shares.sum() + 1e-9
    # Rounding error must not decide a design that lies exactly at a threshold.
    if min(df[heavy].sum(), df[~heavy].sum()).round(9) < MIN_DF:
        return np.zeros_like(heavy)
    imbalance = shares[heavy].sum() / shares.sum() - df[heavy].sum() / df.sum()
    return heavy & (imbalance.round(9) >= MIN_IMBALANCE)


def variance_factor(solver: LeastSquares, values: Floats, heavy: Flags, stratum: Stratum) -> float:
    """How many times the `heavy` samples' variance is that of the others, and at least 1.

    The factor k is common to all features. With the weights 1 / k, the heavy samples have on
    average the same share of the residual squares as of the df, which is where the restricted
    likelihood is highest. Features that move together tell little about k, so k is then raised to
    the mean of a log-normal variable of that uncertainty. A k near 1 errs on the safe side already,
    since it cannot fall below 1. From 2 on it does not, and gets that margin again and `SCATTER`.
    """

    def weighted(log_factor: float) -> tuple[Floats, Floats]:
        part = ErrorPart(solver.weighted(np.exp(-log_factor * heavy)), stratum)
        residuals, df = part.residuals(values), part.df()
        lengths = np.linalg.norm(residuals, axis=1)
        known = (lengths > 0) & (df.sum(axis=1).round(9) >= MIN_DF)
        return residuals[known] / lengths[known, None], df[known]

    @cache  # the search asks again for the two ends
    def excess(log_factor: float) -> float:
        residuals, df = weighted(log_factor)
        found = float(np.square(residuals) @ heavy @ df.sum(axis=1) - (df @ heavy).sum())
        # Missing values can leave nothing that tells k, and then rounding error must not.
        return found if abs(found) > 1e-9 * df.sum() else 0.0

    limit = np.log(GREATEST_FACTOR)
    if excess(-limit) <= 0 or excess(limit) >= 0:
        return GREATEST_FACTOR if excess(limit) > 0 else 1.0
    log_factor = optimize.brentq(excess, -limit, limit, xtol=1e-6)
    residuals, df = weighted(log_factor)
    heavy_df, light_df = np.maximum((df @ np.array([heavy, ~heavy]).T).mean(axis=0), MIN_DF)
    # The mean squared correlation of two features, less what chance gives it on so few df.
    gram = residuals.T @ residuals if len(df) > len(heavy) else residuals @ residuals.T
    total, likeness = heavy_df + light_df, np.square(gram / len(df)).sum()
    likeness = np.clip((total * likeness - 1) / max(total - 1, 1), 0, 1)
    doubt = likeness * (1 / heavy_df + 1 / light_df)
    margin = doubt + (doubt + SCATTER) * np.clip(log_factor / np.log(2), 0, 1)
    factor = np.exp(min(log_factor + margin, limit))
    return float(factor) if factor >= LEAST_FACTOR else 1.0
