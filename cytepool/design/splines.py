"""Natural cubic splines, for formulas and for the trend of a prior."""

import numpy as np
import scipy  # which loads scipy.interpolate when it is first used
from numpy.typing import ArrayLike

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_whole
from cytepool._common.labels import listing


def spline_basis(x: Floats, n_knots: int, known: Floats | None = None) -> Floats:
    """A basis of the natural splines with knots at even quantiles of `known`, by default `x`.

    Column j is 1 at knot j and 0 at the others, so the columns add up to an intercept.
    """
    knots = np.unique(np.quantile(x if known is None else known, np.linspace(0, 1, n_knots)))
    return np.ones((len(x), 1)) if len(knots) == 1 else _basis(x, knots)


def _basis(x: Floats, knots: Floats) -> Floats:
    curves = scipy.interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return curves(inside) + curves(inside, 1) * (x - inside)[:, None]


def ns(x: Floats, df: int | None = None, knots: ArrayLike | None = None) -> dict[int, Floats]:
    """For formulas: columns that, with an intercept, span the same curves as R's ``ns``."""
    if (df is None) == (knots is None):
        raise ValueError("give either df or knots, as in ns(x, df=3)")
    if df is not None:
        check_whole("df", df, minimum=1)
        knots = np.quantile(x, np.linspace(0, 1, df + 1)[1:-1])
    edges = np.hstack([x.min(), np.sort(np.atleast_1d(np.asarray(knots))), x.max()])
    if (np.diff(edges) <= 0).any():
        raise ValueError(
            f"its knots, {listing(edges[1:-1], limit=10)}, must differ and lie between "
            f"{x.min():g} and {x.max():g}. Lower df, or choose them with knots=c(...)"
        )
    return dict(enumerate(_basis(x, edges).T[1:], start=1))
