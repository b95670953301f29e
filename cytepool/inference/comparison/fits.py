"""Every gene's least-squares fit, for a whole batch of labellings at once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Integers
from cytepool._ext.null_draws import t_statistics
from cytepool.inference.comparison.hypothesis import Hypothesis
from cytepool.inference.comparison.t_tails import interpolated_t_tails, t_tails

# A sum of squares below this share of the one that it was subtracted from is rounding error.
ROUNDING = 1e-12
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Comparison:
    """One cell type's values, set against one contrast.

    Attributes
    ----------
    values : numpy.ndarray
        Units x genes. A unit is a sample, or a block's mean if the contrast compares blocks.
    adjusted : numpy.ndarray
        The same, less their fit to all of the design but the contrast.
    squares : numpy.ndarray
        Each gene's sum of squared `adjusted` values.
    from_counts : bool
        Whether the values are a cube's log-CPM, whose variance depends on the mean.
    """

    hypothesis: Hypothesis
    values: Floats
    adjusted: Floats
    squares: Floats
    from_counts: bool

    @classmethod
    def of(cls, values: Floats, hypothesis: Hypothesis, *, from_counts: bool = False) -> Self:
        values = hypothesis.by_unit(values).view()
        adjusted = hypothesis.adjust(values)
        # A gene that the nuisance terms explain in full has t = 0, not a ratio of rounding errors.
        squares = _squares(adjusted)
        explained = np.flatnonzero(squares <= ROUNDING**2 * _squares(values))
        adjusted[:, explained] = squares[explained] = 0
        values.flags.writeable = adjusted.flags.writeable = False
        return cls(hypothesis, values, adjusted, squares, from_counts)

    def _at_equal_variance(self, variances: Floats, margin: float) -> Self:
        """Scales each unit's residuals to `margin` times the variance of the effect, which stays.

        The units can then be rotated, or trade places, as if they were alike.
        """
        direction = self.hypothesis.direction

        def residuals(values: Floats) -> Floats:
            return self.hypothesis.adjust(values) - np.outer(direction, direction @ values)

        scales = np.sqrt(margin * (np.square(direction) @ variances) / variances)
        return self.changed_by(residuals((scales[:, None] - 1) * residuals(self.adjusted)))

    def changed_by(self, change: Floats) -> Self:
        """The comparison of ``values + change``, where the nuisance terms explain none of that."""
        values, adjusted = self.values + change, self.adjusted + change
        values.flags.writeable = adjusted.flags.writeable = False
        return replace(self, values=values, adjusted=adjusted, squares=_squares(adjusted))

    def take(self, genes: Integers) -> Self:
        """The comparison of some genes only."""
        values, adjusted = self.values.take(genes, axis=1), self.adjusted.take(genes, axis=1)
        return replace(self, values=values, adjusted=adjusted, squares=self.squares[genes])

    def fit(self, orders: Integers | None = None) -> "GeneFits":
        """The fits under the observed labels, or with the design's rows in each of `orders`.

        Moving the design's rows against the adjusted values is the scheme of Freedman and Lane.
        """
        direction = self.hypothesis.direction
        if orders is None:
            fits = self.fit_along(direction[None])
            # Genes without any effect tie, and rounding error must not rank them.
            fits.along[np.square(fits.along) <= ROUNDING * self.squares] = 0
            return replace(fits, is_observed=True)
        covariates = self.hypothesis.permutations.covariates.T
        return self.fit_along(direction[orders], [covariate[orders] for covariate in covariates])

    def fit_along(self, labels: Floats, covariates: Iterable[Floats] = ()) -> "GeneFits":
        # For rows of unit `labels`, each orthogonal to its row of the `covariates`.
        squares = self.squares[None]
        for covariate in covariates:
            squares = squares - np.square(covariate @ self.adjusted)
        return GeneFits(self, labels, labels @ self.adjusted, squares)


@dataclass(frozen=True, eq=False)
class GeneFits:
    """What a gene statistic is computed from. Arrays are labellings x genes unless they say so.

    Attributes
    ----------
    comparison : Comparison
    labels : numpy.ndarray
        Labellings x units: the tested variable, adjusted for the other terms and of length 1.
    along : numpy.ndarray
        The values' component along `labels`. Its square is what the contrast explains.
    is_observed : bool
        Whether the labels are the true ones.
    """

    comparison: Comparison
    labels: Floats
    along: Floats
    _squares: Floats  # what the design's other terms leave; one row where that is always the same
    is_observed: bool = False

    def sums_of_residuals(self, weights: Floats | sparse.csc_array) -> Floats:
        """Units x sums, for the true labels and genes x sums `weights`."""
        assert self.is_observed
        return self.comparison.adjusted @ weights - self.labels.T @ (self.along @ weights)

    @cached_property
    def residual_squares(self) -> Floats:
        """The residual sum of squares."""
        left = np.square(self.along)
        np.subtract(self._squares, left, out=left)
        return np.maximum(left, self._least_squares, out=left)

    @property
    def _least_squares(self) -> Floats:
        return ROUNDING * self.comparison.squares + TINY

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return self.comparison.hypothesis.df

    @property
    def effect(self) -> Floats:
        """The contrast's estimate; for two groups of logarithms, the log fold change."""
        return self.along * self.comparison.hypothesis.scale

    @property
    def standard_error(self) -> Floats:
        """The standard error of `effect`."""
        return np.sqrt(self.residual_squares * (self.comparison.hypothesis.scale**2 / self.df))

    @property
    def t(self) -> Floats:
        """The ordinary t statistic."""
        return t_statistics(self.along, self._squares, self._least_squares, self.df)

    @property
    def p_value(self) -> Floats:
        """The two-sided p-value of `t`."""
        tails = (t_tails if self.is_observed else interpolated_t_tails)(self.t, self.df)
        return np.maximum(tails, TINY, out=tails)


def _squares(values: Floats) -> Floats:
    return np.einsum("ij,ij->j", values, values)
