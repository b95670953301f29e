"""Priors that withstand outlying variances, and unequal degrees of freedom."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # which loads scipy.stats when it is first used
from scipy import optimize, special

from cytepool._common.arrays import Floats
from cytepool.data.dropped import CannotAnalyse
from cytepool.inference.linear.lowess import lowess, weighted_lowess
from cytepool.inference.linear.priors import (
    ConstantPrior,
    FittedPrior,
    Prior,
    TrendPrior,
    by_value,
    log_bias,
    trigamma,
    typical_variance,
)
from cytepool.inference.results.tables import benjamini_hochberg

LOWER_TAIL, UPPER_TAIL = 0.05, 0.1
TREND_SPAN = 0.4
# A variance with a Benjamini-Hochberg value above this is no outlier at all.
OUTLIER_FDR = 0.3


class RobustPrior(Prior):
    """A prior that a few very variable features neither distort nor profit from.

    s0² and d0 match the mean and variance of log s² after its lowest 5% and highest 10% are pulled
    in (Winsorized), about a lowess curve if there is a trend. A feature whose variance is larger
    than its rank explains then gets a smaller d0, and so keeps more of its own variance. Fewer than
    10 features have no tails to pull in, and get the ordinary prior. The df must be equal.

    Phipson et al. (2016), Annals of Applied Statistics 10:946.
    In R: ``limma::eBayes(robust=TRUE)``.
    """

    def fit(self, variances: Floats, df: Floats, covariate: Floats | None) -> FittedPrior:
        known = df > 0
        if np.ptp(df[known]):
            raise ValueError("RobustPrior needs equal df; use UnequalDfPrior(robust=True).")
        ordinary = (ConstantPrior if covariate is None else TrendPrior)().fit(
            variances, df, covariate
        )
        if known.sum() < 1 / UPPER_TAIL:
            return ordinary
        d, observed = float(df.max()), variances[known]
        logs = np.log(np.maximum(observed, 1e-12 * typical_variance(observed)))
        if covariate is None:
            trend = np.zeros(len(df))
        else:
            trend = np.interp(covariate, *lowess(covariate[known], logs, TREND_SPAN))
        residuals = logs - trend[known]
        pulled_in = np.clip(residuals, *np.quantile(residuals, [LOWER_TAIL, 1 - UPPER_TAIL]))

        def excess(inverse_df: float) -> float:
            return pulled_in.var(ddof=1) - _winsorized_moments(d, inverse_df)[1]

        # Outliers can only have lowered the ordinary d0, so the search goes up from there.
        inverse_df = 1 / float(np.max(ordinary.df))
        if excess(0) <= 0:
            inverse_df = 0
        elif inverse_df == 0:
            return ordinary
        elif excess(inverse_df) < 0:
            inverse_df = optimize.brentq(excess, 0, inverse_df, xtol=1e-14)
        centre = trend + pulled_in.mean() - _winsorized_moments(d, inverse_df)[0]
        prior_df = np.full(len(df), 1 / inverse_df if inverse_df else np.inf)
        ratios = np.exp(logs - centre[known])
        if inverse_df:
            tails = special.fdtrc(d, 1 / inverse_df, ratios)
            prior_df[known] = _lower_for_outliers(1 / inverse_df, ratios, df[known], tails)
        else:
            prior_df[known] = _lower_infinite_for_outliers(ratios, d)
        return FittedPrior(np.exp(centre), prior_df)


@dataclass(repr=False)
class UnequalDfPrior(Prior):
    """The prior for features whose residual df differ, as missing values make them.

    s0² follows the mean of log s², or its weighted lowess trend, with each feature weighted by the
    precision of its log s². d0 maximizes the likelihood, between 2 and 9,998. The robust form fits
    again with outliers weighted down, and lowers d0 for those with large variances.

    In R: ``limma::fitFDistUnequalDF1``, the default for such data since limma 3.62.
    """

    robust: bool = False

    def fit(self, variances: Floats, df: Floats, covariate: Floats | None) -> FittedPrior:
        # A feature without residual df stays in line, with no weight.
        known = df > 0
        variances, df = np.where(known, variances, 0), np.where(known, df, 1)
        if np.count_nonzero(variances) < 3:
            raise CannotAnalyse(
                "fewer than 3 features have a residual variance to fit a prior to",
                code="too_few_features",
            )
        first = _maximum_likelihood(variances, df, covariate, 1.0 * known)
        if not self.robust:
            return first
        ratios = variances / first.variance
        upper, lower = special.fdtrc(df, first.df, ratios), special.fdtr(df, first.df, ratios)
        fdr = benjamini_hochberg(np.minimum(2 * np.minimum(upper, lower), 1))
        if fdr.min() > OUTLIER_FDR:
            return first
        second = _maximum_likelihood(variances, df, covariate, np.where(fdr > OUTLIER_FDR, 1, fdr))
        return FittedPrior(
            second.variance, _lower_for_outliers(float(second.df), ratios, df, upper)
        )


def _maximum_likelihood(
    variances: Floats, df: Floats, covariate: Floats | None, weights: Floats
) -> FittedPrior:
    floor = 1e-12 * np.median(variances[(variances > 0) & (weights > 0)])
    variances = np.maximum(variances, floor)
    logs, precision = np.log(variances) + log_bias(df), weights / by_value(trigamma, df / 2)
    if covariate is None:
        centre = np.full(len(logs), np.average(logs, weights=precision))
    else:
        span = min(1, 0.3 + 0.7 * (500 / len(logs)) ** (1 / 3))
        relative = precision / (np.quantile(precision, 0.75) or precision.max())
        centre = weighted_lowess(covariate, logs, np.clip(relative, 1e-8, 100), span)

    def misfit(share: float) -> float:
        prior_df = 2 * share / (1 - share)
        scale = prior_df * np.exp(centre - log_bias(prior_df))
        return float(
            weights
            @ (
                (df + prior_df) / 2 * np.log1p(df * variances / scale)
                + df / 2 * np.log(scale)
                + by_value(lambda d: special.betaln(d / 2, prior_df / 2), df)
            )
        )

    # The search runs over d0 / (2 + d0), which brings a nearly infinite d0 within reach.
    share = optimize.minimize_scalar(misfit, bounds=(0.5, 0.9998), options={"xatol": 1e-9}).x
    prior_df = 2 * share / (1 - share)
    return FittedPrior(np.exp(centre - log_bias(prior_df)), prior_df)


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = special.roots_legendre(64)
    return (nodes + 1) / 2, weights / 2


def _winsorized_moments(df: float, inverse_prior_df: float) -> tuple[float, float]:
    """The mean and variance of log F(d, d0) with its tails pulled in; 1 / d0 may be zero."""
    nodes, weights = _quadrature()
    middle = 1 - LOWER_TAIL - UPPER_TAIL
    shares = np.array([LOWER_TAIL, 1 - UPPER_TAIL, *(LOWER_TAIL + middle * nodes)])
    weights = np.array([LOWER_TAIL, UPPER_TAIL, *(middle * weights)])
    if inverse_prior_df < 1e-9:
        logs = np.log(special.chdtri(df, 1 - shares) / df)
    else:
        logs = np.log(special.fdtri(df, 1 / inverse_prior_df, shares))
    mean = weights @ logs
    return float(mean), float(weights @ (logs - mean) ** 2)


def _chance_of_no_outlier(ratios: Floats, tails: Floats) -> Floats:
    """A variance's tail probability over the share of the features that are at least as large."""
    return np.minimum(tails * len(ratios) / (scipy.stats.rankdata(-ratios) - 0.5), 1)


def _lower_for_outliers(prior_df: float, ratios: Floats, df: Floats, tails: Floats) -> Floats:
    """d0 for each feature: a mixture of the common d0 and of one that suits the worst outlier."""
    ordinary = _chance_of_no_outlier(ratios, tails)
    if ordinary.min() == 1:
        return np.full(len(ratios), prior_df)
    # Two steps towards the d0 that makes the worst variance a median one.
    worst = tails.argmin()
    outlier_df = prior_df * np.log(0.5) / np.log(max(tails[worst], 1e-308))
    tail = special.fdtrc(df[worst], outlier_df, ratios[worst])
    outlier_df *= np.log(0.5) / np.log(np.clip(tail, 1e-308, 1 - 1e-16))
    order = np.argsort(tails, kind="stable")
    mixed = (ordinary * prior_df + (1 - ordinary) * outlier_df)[order]
    # d0 must not fall as the variances get less extreme. The most extreme share their lowest mean.
    running_mean = np.cumsum(mixed) / np.arange(1, len(mixed) + 1)
    mixed[: running_mean.argmin() + 1] = running_mean.min()
    return np.maximum.accumulate(mixed)[np.argsort(order)]


def _lower_infinite_for_outliers(ratios: Floats, df: float) -> Floats:
    tails = special.chdtrc(df, df * ratios)
    ordinary = _chance_of_no_outlier(ratios, tails)
    order = np.argsort(tails, kind="stable")
    lowered = np.where(ordinary < 1, ordinary * df * len(ratios), np.inf)
    return np.maximum.accumulate(lowered[order])[np.argsort(order)]
