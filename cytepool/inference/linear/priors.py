"""Priors for the features' variances: what the features can teach each other about their noise.

A feature's residual variance s², on d degrees of freedom, is taken to be s0² times an F(d, d0)
variable. A prior estimates s0² and d0 from all features (Smyth 2004).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_number
from cytepool._common.errors import Phrase, advice, cite
from cytepool._common.summary import Method
from cytepool.data.dropped import CannotAnalyse
from cytepool.design.splines import spline_basis


@dataclass(frozen=True, eq=False)
class FittedPrior:
    """The prior variance s0² and its degrees of freedom d0: each one number, or one a feature.

    d0 = 0 leaves a variance as it is, and d0 = inf replaces it by s0².
    """

    variance: Floats | float
    df: Floats | float

    def posterior(self, variances: Floats, df: Floats | float) -> Floats:
        """(d0 s0² + d s²) / (d0 + d); NaN where both d0 and d are zero."""
        total = np.add(df, self.df)
        weight = df / np.where(total > 0, total, np.nan)
        return weight * np.nan_to_num(variances) + (1 - weight) * self.variance


class Prior(Method):
    """The base class of priors. Pass a subclass's instance as ``Limma(prior=...)``.

    Examples
    --------
    >>> class MedianPrior(Prior):
    ...     def fit(self, variances, df, covariate):
    ...         return FittedPrior(variance=np.nanmedian(variances), df=4)
    """

    def methods_text(self) -> list[str]:
        """The sentences for a methods paragraph, where the analyst chose this prior."""
        return [Phrase(f"The prior was {self!r}", cite(self.citation), ".")]

    def fit(self, variances: Floats, df: Floats, covariate: Floats | None) -> FittedPrior:
        """Estimates the prior.

        Parameters
        ----------
        variances, df
            Each feature's residual variance and degrees of freedom. The variance is NaN where
            missing values leave df zero.
        covariate
            The values of ``trend=``, or None without a trend.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define fit(variances, df, covariate)."
        )


class NoPrior(Prior):
    """No moderation: the ordinary t-test. It is used when there are fewer than 3 features."""

    def fit(self, variances: Floats, df: Floats, covariate: Floats | None) -> FittedPrior:
        return FittedPrior(variance=0.0, df=0.0)


class ConstantPrior(Prior):
    """One s0² for all features, from the mean and variance of log s².

    The variance of log s² is trigamma(d/2) + trigamma(d0/2), which gives d0. If the variances
    spread no more than their own degrees of freedom explain, d0 is infinite.

    Smyth (2004), Statistical Applications in Genetics and Molecular Biology 3:3.
    In R: ``limma::squeezeVar``.
    """

    def fit(self, variances: Floats, df: Floats, covariate: Floats | None) -> FittedPrior:
        known = df > 0
        floored = np.maximum(variances[known], 1e-5 * typical_variance(variances[known]))
        logs = np.log(floored) + log_bias(df[known])
        basis = self.basis(covariate, known)
        coefficients, _, rank, _ = np.linalg.lstsq(basis[known], logs)
        centre = basis @ coefficients
        spread = ((logs - centre[known]) ** 2).sum() / (len(logs) - rank)
        excess = spread - by_value(trigamma, df[known] / 2).mean()
        if excess <= 0:
            return FittedPrior(floored.mean() if rank == 1 else np.exp(centre), np.inf)
        prior_df = 2 * _inverse_trigamma(excess)
        return FittedPrior(np.exp(centre - log_bias(prior_df)), prior_df)

    def basis(self, covariate: Floats | None, known: np.ndarray) -> Floats:
        """The features x columns matrix that log s² is regressed on; `known` ones have an s²."""
        if covariate is not None:
            raise ValueError("ConstantPrior follows no trend. Use TrendPrior, or leave out trend=.")
        return np.ones((len(known), 1))


class TrendPrior(ConstantPrior):
    """An s0² that follows a covariate, such as the mean or a set's size, along a natural spline.

    The spline has 4 columns from 30 features on, and fewer below that or with few distinct values.

    Law et al. (2014), Genome Biology 15:R29. In R: ``limma::eBayes(trend=...)``.
    """

    def basis(self, covariate: Floats | None, known: np.ndarray) -> Floats:
        if covariate is None:
            raise ValueError("TrendPrior needs a covariate: give trend= as well.")
        n_columns = 1 + np.searchsorted([3, 6, 30], known.sum(), "right")
        n_knots = min(n_columns, len(np.unique(covariate[known])))
        return spline_basis(covariate, int(n_knots), covariate[known])


class SizePrior(ConstantPrior):
    """An s0² that is a power of a set's size: log s0² = a + b log(size). The default for scores.

    One s0² for all sets is too small for the small sets or for the large ones, depending on the
    scorer. Unlike a spline, a line cannot bend towards a few sets that share their genes.
    """

    def basis(self, covariate: Floats | None, known: np.ndarray) -> Floats:
        if covariate is None or covariate.min() <= 0:
            raise ValueError("SizePrior needs the sets' sizes: give trend='n_genes' as well.")
        return np.column_stack([np.ones(len(covariate)), np.log(covariate)])


@dataclass(repr=False, eq=False)
class CappedPrior(Prior):
    """Another prior, which may count for little more than a feature's own data.

    A prior takes the features for independent witnesses. Real ones share genes and sample-wide
    factors. When such a factor happens to follow the groups, all residual variances shrink
    together, and their agreement passes for certainty. So the prior variance stays as fitted, and
    its degrees of freedom d0 become min(d0, d + 2), where a feature's own samples give d.

    Parameters
    ----------
    prior
        The prior that is fitted.
    max_df
        A limit on d0 whatever d is.
    extra_df
        How far d0 may exceed d. The 2 is empirical.

    Examples
    --------
    >>> variances, df = np.array([0.9, 1.0, 1.1, 1.0]), np.full(4, 4.0)
    >>> ConstantPrior().fit(variances, df, None).df
    inf
    >>> CappedPrior(ConstantPrior()).fit(variances, df, None).df
    array([6., 6., 6., 6.])
    """

    prior: Prior
    max_df: float = np.inf
    extra_df: float = 2.0

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Prior):
            raise TypeError(
                f"CappedPrior caps another prior, such as ConstantPrior(); got {self.prior!r}."
            )
        for name in ("max_df", "extra_df"):
            if getattr(self, name) != np.inf:
                check_number(name, getattr(self, name), minimum=0)

    def __repr__(self) -> str:
        limits = {"max_df": np.inf, "extra_df": 2}
        changed = [f"{n}={getattr(self, n):g}" for n in limits if getattr(self, n) != limits[n]]
        return f"{type(self).__name__}({', '.join([repr(self.prior), *changed])})"

    def limit(self, df: Floats) -> Floats:
        """The highest d0 for features with these residual degrees of freedom."""
        return np.minimum(df + self.extra_df, self.max_df)

    def fit(self, variances: Floats, df: Floats, covariate: Floats | None) -> FittedPrior:
        fitted = self.prior.fit(variances, df, covariate)
        return FittedPrior(fitted.variance, np.minimum(fitted.df, self.limit(df)))


def log_bias(df: Floats | float) -> Floats:
    """How far the mean of log s² lies below log σ², on `df` degrees of freedom."""
    return np.log(df / 2) - special.digamma(df / 2)


def trigamma(x: Floats | float) -> Floats:
    return special.zeta(2, x)


def by_value(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """`function(values)` for a costly function of few distinct values."""
    distinct, place = np.unique(values, return_inverse=True)
    return function(distinct)[place]


def typical_variance(variances: Floats) -> float:
    """The median, which is the yardstick for a variance that is too small to take a log of."""
    median = float(np.median(variances))
    if median == 0:
        raise CannotAnalyse(
            "most features have no residual variance, so no prior can be fitted",
            advice("; leave out those that are constant, and check for repeated samples"),
            code="no_variance",
        )
    return median


def _inverse_trigamma(y: float) -> float:
    # 1/x < trigamma(x) < 1/x + 1/x² brackets the root.
    low, high = 0.5 / y, (1 + np.sqrt(1 + 4 * y)) / y
    return float(optimize.brentq(lambda x: trigamma(x) - y, low, high, xtol=1e-300, rtol=1e-14))
