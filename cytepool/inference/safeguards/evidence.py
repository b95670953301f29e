"""Do the residuals of many features lie along some directions more than chance would have it?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats
from cytepool.inference.linear.fit import ENOUGH_FEATURES


@dataclass(frozen=True)
class Excess:
    """The residuals' mean `share` along some directions, the share `expected`, and its chance."""

    share: float
    expected: float
    p_value: float


def some_features(values: pd.DataFrame) -> Floats:
    """Features x samples: enough to judge by, chosen by name. A missing value gets the mean."""
    by_name = values.columns.argsort()
    chosen = values.to_numpy(dtype=float)[:, by_name[:: len(by_name) // ENOUGH_FEATURES + 1]].T
    observed = ~np.isnan(chosen)
    means = np.nansum(chosen, axis=1) / observed.sum(axis=1).clip(min=1)
    # Centred, so that a constant feature leaves no residuals made of rounding error.
    return np.where(observed, chosen - means[:, None], 0)


def excess_along(
    along: Callable[[Floats], Floats], strengths: Floats, residuals: Floats, df: float
) -> Excess:
    """`along` gives the products of the `residuals`, which are rows on `df`, with the directions.

    `strengths` are the eigenvalues of the directions' products with each other.

    Each feature counts alike. Independent errors would turn all features together at random, which
    gives their mean share a known mean and variance, whatever the features' correlation. Its tail
    is taken from the Beta distribution that has those two.
    """
    lengths = np.linalg.norm(residuals, axis=1)
    units = residuals[lengths > 0] / lengths[lengths > 0, None]
    strongest, strengths = strengths.max(), strengths / strengths.max()
    expected = strengths.sum() / df
    if not len(units) or df < 2:
        return Excess(expected, expected, 1.0)
    share = np.square(along(units)).sum() / (strongest * len(units))
    gram = units.T @ units if len(units) > units.shape[1] else units @ units.T
    unevenness = df * np.square(strengths).sum() - strengths.sum() ** 2
    likeness = df * np.square(gram / len(units)).sum() - 1
    variance = 2 * unevenness * likeness / (df**2 * (df - 1) * (df + 2))
    if variance < 1e-12:  # The directions span all residuals, or the features do so evenly.
        return Excess(expected, expected, 1.0)
    size = expected * (1 - expected) / variance - 1
    p_value = special.betaincc(size * expected, size * (1 - expected), min(share, 1))
    return Excess(share, expected, float(p_value))
