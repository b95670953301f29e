"""The two-sided p-value of t: SciPy's, and a quick one for the millions of t in a test's draws."""

from functools import lru_cache

import numpy as np
from scipy import special

from cytepool._common.arrays import Floats
from cytepool._ext.null_draws import N_TERMS, piecewise

STEP = 1 / 128
LARGEST_T = 8


def t_tails(t: Floats, df: int) -> Floats:
    return 2 * special.stdtr(df, -np.abs(t))


def interpolated_t_tails(t: Floats, df: int) -> Floats:
    """`t_tails` of labellings x genes, to a relative error far below what counts as a tie."""
    tails = piecewise(np.ascontiguousarray(t), _polynomials(df), STEP)
    beyond = np.flatnonzero(np.isnan(tails))
    tails.put(beyond, t_tails(t.take(beyond), df))
    return tails


@lru_cache(maxsize=64)
def _polynomials(df: int) -> Floats:
    """For each step of t, the polynomial that meets the tail at Chebyshev's points."""
    points = (1 - np.cos(np.linspace(0, np.pi, N_TERMS))) / 2
    tails = t_tails(np.arange(0, LARGEST_T, STEP) + STEP * points[:, None], df)
    # The constant is set apart, so that t = 0 gives exactly 1.
    powers = points[1:, None] ** np.arange(1, N_TERMS)
    others = np.linalg.solve(powers, tails[1:] - tails[0])
    return np.ascontiguousarray(np.vstack([tails[0], others]).T)
