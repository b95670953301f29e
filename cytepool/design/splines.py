"""Natural cubic splines, for formulas and for the trend of a prior."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_whole


def spline_basis(x: Floats, n_knots: int, known: Floats | None = None) -> Floats:
    """A basis of the natural splines with knots at even quantiles of `known`, by default `x`.

    Column j is 1 at knot j and 0 at the others, so the columns add up to an intercept.
    """
    knots = np.unique(np.quantile(x if known is None else known, np.linspace(0, 1, n_knots)))
    if len(knots) == 1:
        return np.ones((len(x), 1))
    curves = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return curves(inside) + curves(inside, 1) * (x - inside)[:, None]


def ns(x: ArrayLike, df: int = 3) -> dict[int, Floats]:
    """For formulas: `df` columns that, with an intercept, span the same curves as R's ``ns``."""
    check_whole("df", df, minimum=1)
    return dict(enumerate(spline_basis(np.asarray(x, dtype=float), df + 1).T[1:], start=1))
