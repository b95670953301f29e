"""The law of a weighted sum of χ² variables."""

import numpy as np
from scipy import optimize

from cytepool._common.arrays import Floats

STEP = 0.025
NODES_AT_ONCE = 128
LAST_NODE = 2048


def chance_of_positive_sum(weights: Floats) -> float:
    """P(Σ weights × χ²₁ ≥ 0), for independent χ² variables, to a small relative error.

    This is Imhof's (1961) integral, moved to the line through the saddle point. There the integrand
    hardly changes sign, so a far tail is not lost in the difference of two large numbers.
    """
    size = np.abs(weights).max()
    if weights.min() >= -1e-12 * size:
        return 1.0
    if weights.max() <= 1e-12 * size:
        return 0.0
    rates = weights / weights.max()  # the moment generating function is prod(1 - rates s) ** -0.5

    def slope(s: float) -> float:
        return float((rates / (1 - rates * s)).sum() / 2 - 1 / s)

    margin = 0.25 / (len(rates) + 2)
    saddle = optimize.brentq(slope, margin, 1 - margin, xtol=1e-4 * margin)
    tilted = rates / (1 - rates * saddle)
    width = ((tilted**2).sum() / 2 + saddle**-2) ** -0.5
    total = -0.5 / saddle  # the trapezoid rule counts the first node half
    for first in range(0, LAST_NODE, NODES_AT_ONCE):
        u = STEP * np.arange(first, first + NODES_AT_ONCE)
        y = width * np.sinh(u)
        angles = np.outer(y, tilted)
        sizes = np.exp(-np.log1p(angles**2).sum(axis=1) / 4) * np.cosh(u) / np.hypot(saddle, y)
        total += sizes @ np.cos(np.arctan(angles).sum(axis=1) / 2 - np.arctan(y / saddle))
        if sizes[-1] < 1e-10 * total:
            break
    peak = np.exp(-np.log1p(-rates * saddle).sum() / 2)
    return float(np.clip(peak * total * width * STEP / np.pi, 0, 1))
