"""fry: whether a set's genes move together, without permutations."""

import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from cytepool._common.arrays import Floats
from cytepool._common.memory import require_memory
from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.comparison.fits import TINY, Comparison, GeneFits
from cytepool.inference.results.claims import SELF_CONTAINED, StatisticalModel
from cytepool.inference.safeguards.base import Defaults
from cytepool.set_tests.base import GeneSetTest
from cytepool.set_tests.parts.gene_statistics import check_trend, follows_trend, variance_prior
from cytepool.set_tests.parts.nulls import Alternative, Sided
from cytepool.set_tests.parts.set_statistics import MultivariateStatistic, SetStatistic, ratio
from cytepool.set_tests.parts.trial import Trial

# A sum of squares without its largest term is about as steady as one on this share of its df.
ROBUST_DF = 0.92
# limma's rule for the expected largest χ². An exact integral would move p-values in the 5th digit.
QUADRATURE_NODES = 128


class StudentT(Sided):
    def model(self, statistic: SetStatistic) -> StatisticalModel:
        return replace(SELF_CONTAINED, samples="subjects, assuming normally distributed noise")

    def p_values(self, trial: Trial) -> Floats:
        return self.t_tail(trial, trial.observed, trial.fits.df)


@dataclass(repr=False, eq=False)
class MeanEffectT(MultivariateStatistic):
    """The t of the set's mean standardized effects, for the true labels."""

    trend: bool | None
    as_in_r: bool = False
    signed, uses_weights = True, True

    def prepared(self, comparison: Comparison, sets: MatchedSets) -> Self:
        return replace(self, trend=follows_trend(self.trend, comparison))

    def of_fits(self, fits: GeneFits, sets: MatchedSets) -> Floats:
        comparison, df = fits.comparison, fits.df
        squares = fits.residual_squares[0]
        # Which residual effect is largest depends on how they are rotated, and so in R on the
        # order of the samples. This is its mean over all rotations.
        largest = squares * _expected_largest(df) / df
        if self.as_in_r:
            require_memory(
                16.0 * len(comparison.values) ** 2, "fry's rotation", "Use fewer samples."
            )
            rotation = np.linalg.qr(comparison.hypothesis.columns, mode="complete")[0][:, -df:]
            largest = np.square(rotation.T @ comparison.adjusted).max(axis=0)
        rest = squares + np.minimum(np.square(fits.along[0]) - largest, 0)
        robust = rest / (df + 1 - _expected_largest(df + 1))
        prior = variance_prior(squares / df, comparison, bool(self.trend))
        sd = np.sqrt(np.maximum(prior.posterior(robust, ROBUST_DF * df), TINY))
        weights = sets.matrix_times(1 / sd)
        effects, errors = fits.along @ weights, fits.sums_of_residuals(weights)
        return ratio(effects, np.sqrt(np.square(errors).sum(axis=0) / df))


class Fry(GeneSetTest):
    """Do the set's genes move together? The limit of a rotation test (model 1).

    Each gene's values are rotated into one effect of the contrast and d residual effects, and
    divided by a robust, moderated SD. The set's mean contrast effect, over the root mean square of
    its mean residual effects, is t on d degrees of freedom. Errors are taken to be normal.

    A set's weights multiply its genes' effects, so for a signed set "up" means more active.

    The robust SD leaves out each gene's largest effect, which in R depends on the order of the
    samples. Here the mean over all orders is left out, unless `as_in_r`.

    Wu et al. (2010), Bioinformatics 26:2176. In R: ``limma::fry``.

    Parameters
    ----------
    trend
        Whether the prior variance follows the mean. By default it does for a cube's log-CPM.
    """

    citation = "Wu et al. (2010), Bioinformatics 26:2176"

    def __init__(self, *, trend: bool | None = None, alternative: Alternative = None) -> None:
        check_trend(trend)
        super().__init__(None, MeanEffectT(trend), StudentT(alternative))

    def _under(self, defaults: Defaults) -> GeneSetTest:
        if defaults.any_sample_order:
            return self
        in_r = copy.copy(self)
        assert isinstance(self.set_statistic, MeanEffectT)
        in_r.set_statistic = replace(self.set_statistic, as_in_r=True)
        return in_r


@cache
def _expected_largest(n: int) -> float:
    """The mean of the largest of n independent χ²(1) values."""
    nodes, weights = special.roots_sh_legendre(QUADRATURE_NODES)
    return float(weights @ (n * nodes ** (n - 1) * special.chdtri(1, 1 - nodes)))
