"""A quasi-likelihood test of counts, for many genes at once.

Lund et al. (2012), Statistical Applications in Genetics and Molecular Biology 11:8.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize, special

from cytepool._common.arrays import Floats, Integers
from cytepool.inference.linear.least_squares import LeastSquares
from cytepool.inference.linear.prior_choice import limma_prior
from cytepool.inference.linear.priors import CappedPrior

MAX_STEPS = 50
LEAST_GAIN = 1e-4
LONGEST_STEP = 3.0  # in a log mean
DISPERSIONS = 1e-4, 4.0
MAX_ABUNDANT_GENES = 300


@dataclass(frozen=True, eq=False)
class Counts:
    """Samples x genes counts, with each sample's log library size and each value's weight."""

    values: Floats
    log_sizes: Floats
    weights: Floats

    def take(self, genes: Integers) -> "Counts":
        return replace(self, values=self.values[:, genes], weights=self.weights[:, genes])

    def deviances(self, log_means: Floats, dispersion: float) -> Floats:
        """Each gene's negative binomial deviance; a count's variance is μ + dispersion × μ²."""
        counts, size, means = self.values, 1 / dispersion, np.exp(log_means)
        each = special.xlogy(counts, counts / means)
        each -= (counts + size) * np.log1p((counts - means) / (means + size))
        return 2 * np.maximum((self.weights * each).sum(axis=0), 0)

    def fit(
        self, basis: Floats, absorbed: Integers | None, dispersion: float
    ) -> tuple[Floats, Floats]:
        """The fitted log means and the deviances, by iteratively reweighted least squares."""
        log_means, offset = np.log(self.values + 0.5), self.log_sizes[:, None]
        if not basis.shape[1]:
            return offset + 0 * log_means, self.deviances(offset, dispersion)
        deviances, active = np.full(log_means.shape[1], np.inf), np.arange(log_means.shape[1])
        damping = np.ones(len(active))
        for number in range(MAX_STEPS):
            counts, current = self.take(active), log_means[:, active]
            means = np.exp(current)
            weights = counts.weights * np.maximum(means / (1 + dispersion * means), 1e-6)
            working = current - offset + counts.values / means - 1
            solver = LeastSquares(basis, weights, len(active), absorbed=absorbed)
            step = solver.fitted(solver.fit(working)[0]) + offset - current
            if number:  # The start lies outside the model, so the first step is taken whole.
                step *= damping[active] / np.maximum(np.abs(step).max(axis=0) / LONGEST_STEP, 1)
            gain = deviances[active] - counts.deviances(current + step, dispersion)
            better = active[gain > 0]
            log_means[:, better] += step[:, gain > 0]
            deviances[better] = self.take(better).deviances(log_means[:, better], dispersion)
            damping[active[gain <= 0]] /= 2
            active = active[np.abs(gain) > LEAST_GAIN]
            if not len(active):
                break
        return log_means, deviances


@dataclass(frozen=True, eq=False)
class NegativeBinomial:
    """Negative binomial fits of the orthonormal `basis`, with one dispersion for all genes.

    Each gene's residual deviance over its df is moderated like a variance, and scales its tests.
    """

    counts: Counts
    basis: Floats
    absorbed: Integers | None = None  # as for `LeastSquares`
    reference: Floats | None = None  # what other subjects say of each gene's variance

    def test(self, rows: Floats, margin: float = 1.0) -> tuple[Floats, Floats]:
        """The p-values of the contrast `rows`, in the basis, and the estimates of its first row.

        The `margin` multiplies each gene's scale.
        """
        log_means, deviances = self._full
        reduced = self.counts.fit(*self._without(rows), self._dispersion)[1]
        scale, df = self._scale
        f = (
            np.maximum(reduced - deviances, 0)
            / len(rows)
            / np.where(scale > 0, margin * scale, np.nan)
        )
        effects = rows[0] @ self.basis.T @ (log_means - self.counts.log_sizes[:, None])
        return np.nan_to_num(special.fdtrc(len(rows), df, f), nan=1), effects

    def _without(self, rows: Floats) -> tuple[Floats, Integers | None]:
        """The model in which the contrast is zero. One within the absorbed levels leaves those."""
        n_levels = 0 if self.absorbed is None else self.absorbed.max() + 1
        if not n_levels or np.abs(rows[:, :n_levels]).max() > 1e-9 * np.abs(rows).max():
            return self.basis @ linalg.null_space(rows), None
        rest = self.basis[:, n_levels:] @ linalg.null_space(rows[:, n_levels:])
        return np.hstack([self.basis[:, :n_levels], rest]), self.absorbed

    @cached_property
    def _df(self) -> Floats:
        return np.maximum((self.counts.weights > 0).sum(axis=0) - self.basis.shape[1], 0.0)

    @cached_property
    def _dispersion(self) -> float:
        """That at which the most abundant tenth of the genes has on average a deviance of d."""
        totals = self.counts.values.sum(axis=0)
        n_abundant = min(len(totals) // 10 + 1, MAX_ABUNDANT_GENES)
        abundant = np.flatnonzero(totals >= np.sort(totals)[-n_abundant])
        counts, df = self.counts.take(abundant), self._df[abundant].sum()

        @cache  # the search asks again for the two ends
        def excess(log_dispersion: float) -> float:
            return float(
                counts.fit(self.basis, self.absorbed, np.exp(log_dispersion))[1].sum() - df
            )

        low, high = np.log(DISPERSIONS)
        if excess(low) <= 0 or excess(high) >= 0:
            return DISPERSIONS[excess(low) > 0]
        return float(np.exp(optimize.brentq(excess, low, high, xtol=1e-3)))

    @cached_property
    def _full(self) -> tuple[Floats, Floats]:
        return self.counts.fit(self.basis, self.absorbed, self._dispersion)

    @cached_property
    def _scale(self) -> tuple[Floats, Floats]:
        df = self._df
        variances = self._full[1] / np.where(df > 0, df, np.nan)
        prior = CappedPrior(limma_prior(df, trend=True, robust=False))
        fitted = prior.fit(variances, df, np.log(self.counts.values.sum(axis=0) + 0.5))
        if self.reference is not None:
            beyond = prior.fit(variances / fitted.variance, df, self.reference)
            fitted = replace(beyond, variance=beyond.variance * fitted.variance)
        return fitted.posterior(variances, df), df + fitted.df
