"""camera: whether a set moves more than the other genes, without permutations."""

import copy
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice, check_number
from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.comparison.fits import Comparison, GeneFits
from cytepool.inference.linear.prior_choice import size_prior
from cytepool.inference.results.claims import GENE_SAMPLING, StatisticalModel
from cytepool.inference.safeguards.base import Defaults
from cytepool.inference.safeguards.other_defaults import ModeratedCorrelation
from cytepool.set_tests.base import GeneSetTest
from cytepool.set_tests.parts.gene_statistics import GeneStatistic, ModeratedT
from cytepool.set_tests.parts.nulls import Alternative, Sided
from cytepool.set_tests.parts.set_statistics import SetStatistic, moments, ratio
from cytepool.set_tests.parts.trial import Outcome, Trial

Correlation: TypeAlias = float | Literal["moderated"] | None
LIMMA_CORRELATION = 0.01
# A set's own noise must confirm a p-value below this level. The prior adds only beyond it.
CONFIRMED = 0.05
# Noise gives the genes' normal scores a variance of about 1, and seldom one above this.
MOST_NOISE = 2.0
# It leaves an effect as it is, unless that is zero and so has no ratio to its score.
NUDGE = 1e-100


class ModeratedZ(ModeratedT):
    """The moderated t as a normal score, by Hill (1970), Communications of the ACM 13:617."""

    def compute(self, fits: GeneFits) -> Floats:
        t, df = self.with_df(fits)
        a = df - 0.5
        b, y = 48 * a**2, a * np.log1p(t**2 / df)
        correction = np.polyval([0.4, 3.3, 24, 85.5], y) / (0.8 * y**2 + 100 + b)
        return np.copysign((1 + (y + 3 - correction) / b) * np.sqrt(y), t)


def _gaps(sums: Floats, total: Floats, sets: MatchedSets) -> Floats:
    """How far each set's mean lies above the other genes', from its sum and that of all genes."""
    return sums / sets.sizes - ratio(total - sums, len(sets.genes) - sets.sizes)


def _two_samples(scores: Floats, sets: MatchedSets) -> tuple[Floats, Floats]:
    """The gaps of labellings x genes scores, and the pooled variance in and outside each set."""
    n_genes, m = scores.shape[1], sets.sizes
    gaps = _gaps(scores @ sets.matrix, scores.sum(axis=1, keepdims=True), sets)
    squares = (n_genes - 1) * moments(scores)[1] ** 2 - gaps**2 * m * (n_genes - m) / n_genes
    return gaps, ratio(squares, n_genes - 2).clip(min=0)


def _of_others(sets: MatchedSets) -> Floats:
    """What the other genes' mean adds to the variance of a gap, if scores have a variance of 1."""
    return ratio(np.ones(len(sets)), len(sets.genes) - sets.sizes)


@dataclass(repr=False, eq=False)
class InflatedT(SetStatistic):
    """The two-sample t of the set's scores against the others, allowing for correlation."""

    correlation: float | None  # None is each set's own, from the residuals
    _inflation: Floats = field(init=False)  # of the variance of the set's mean
    _df: Floats | float = field(init=False)

    def prepared(self, comparison: Comparison, sets: MatchedSets) -> Self:
        most_df = len(sets.genes) - 2
        if self.correlation is not None:
            return self.inflated(self.fixed_inflation(sets), most_df)
        fits = comparison.fit()
        sums = fits.sums_of_residuals(sets.matrix_times(fits.residual_squares[0] ** -0.5))
        return self.inflated(np.square(sums).sum(axis=0) / sets.sizes, min(fits.df, most_df))

    def fixed_inflation(self, sets: MatchedSets) -> Floats:
        assert self.correlation is not None
        return 1 + (sets.sizes - 1) * self.correlation

    def inflated(self, inflation: Floats, df: Floats | float) -> Self:
        """A copy with these factors on the variances of the sets' means, which have `df`."""
        prepared = copy.copy(self)
        prepared._inflation, prepared._df = inflation, df
        return prepared

    def compute(self, scores: Floats, sets: MatchedSets) -> Floats:
        gaps, pooled = _two_samples(scores, sets)
        unscaled = np.maximum(self._inflation, 1) / sets.sizes + _of_others(sets)
        return ratio(gaps, np.sqrt(pooled * unscaled))


class CameraT(Sided):
    """Student's t for an `InflatedT`, as in R."""

    def p_values(self, trial: Trial) -> Floats:
        return self.t_tail(trial, trial.observed, _inflated(trial.statistic.of_set)._df)

    def model(self, statistic: SetStatistic) -> StatisticalModel:
        if (correlation := _inflated(statistic).correlation) is not None:
            caveat = f"it allows for a mean correlation of {correlation:g} only, so use it to rank"
            return replace(GENE_SAMPLING, caveat=caveat)
        caveat = "it estimates that correlation for each set, which costs power in a small study"
        return replace(GENE_SAMPLING, survives_correlation=True, caveat=caveat)

    def outcome(self, trial: Trial) -> Outcome:
        outcome, statistic = super().outcome(trial), _inflated(trial.statistic.of_set)
        if statistic.correlation is None:
            outcome.columns["correlation"] = ratio(statistic._inflation - 1, trial.sets.sizes - 1)
        return outcome


def _inflated(statistic: SetStatistic) -> InflatedT:
    assert isinstance(statistic, InflatedT)
    return statistic


@dataclass(repr=False, eq=False)
class ResidualT(InflatedT):
    """The gap between the set's mean score and the others', over that gap's SD in the residuals."""

    correlation: None = field(default=None, init=False)
    scale: GeneStatistic  # that of the scores
    _noise: Floats = field(init=False)  # the variance of each set's gap in the residuals

    def prepared(self, comparison: Comparison, sets: MatchedSets) -> Self:
        # Each gene's residuals are scaled as its effect is, when that becomes a score.
        fits = comparison.fit()
        nudged = replace(fits, along=fits.along + NUDGE)
        scales = self.scale.prepared(comparison).compute(nudged) / nudged.along
        sums = fits.sums_of_residuals(sets.matrix_times(scales[0]))
        gaps = _gaps(sums, fits.sums_of_residuals(scales.T), sets)
        prepared = super().prepared(comparison, sets)
        prepared._noise = np.square(gaps).sum(axis=0) / fits.df
        return prepared

    def compute(self, scores: Floats, sets: MatchedSets) -> Floats:
        return _additive_t(*_two_samples(scores, sets), self._noise, self._df, sets)[0]


def _additive_t(
    gaps: Floats, pooled: Floats, noise: Floats, df: Floats | float, sets: MatchedSets
) -> tuple[Floats, Floats]:
    """The t of the gaps and its degrees of freedom, for an estimate of the noise that has `df`."""
    independent = 1 / sets.sizes + _of_others(sets)
    noise = np.maximum(noise, independent)
    # Correlation adds to the noise. It does not multiply the genes' real changes.
    variance = pooled * independent + (noise - independent)
    # Satterthwaite's rule: what exceeds the noise is known from all genes, and so precisely.
    df = np.minimum(df * np.maximum(variance / noise, 1) ** 2, len(sets.genes) - 2)
    return ratio(gaps, np.sqrt(variance)), df


class SteadiedT(CameraT):
    """Judges a `ResidualT` by each set's own noise, and by that noise moderated across the sets."""

    def p_values(self, trial: Trial) -> Floats:
        statistic, sets, df = trial.statistic.of_set, trial.sets, trial.fits.df
        assert isinstance(statistic, ResidualT)
        (gaps,), (pooled,) = _two_samples(trial.scores[None], sets)
        own = self.t_tail(trial, *_additive_t(gaps, pooled, statistic._noise, df, sets))
        noise, more_df = _moderated(statistic._noise, df, pooled, sets)
        moderated = self.t_tail(trial, *_additive_t(gaps, pooled, noise, more_df, sets))
        # A few sets are far noisier than the prior expects, so it gets half of the say.
        steadied = np.sqrt(own) * np.sqrt(moderated)
        return np.maximum(steadied, own * np.minimum(own / CONFIRMED, 1) ** 2)

    def outcome(self, trial: Trial) -> Outcome:
        outcome = super().outcome(trial)
        if len(correlations := pd.Series(outcome.columns["correlation"]).dropna()):
            outcome.safeguards[ModeratedCorrelation] = correlations.median()
        return outcome


def _moderated(noise: Floats, df: int, pooled: Floats, sets: MatchedSets) -> tuple[Floats, Floats]:
    """The sets' noise, moderated as `Limma` does a variance, and its degrees of freedom."""
    m, own_df = sets.sizes.astype(float), np.where(noise > 0, float(df), 0)
    prior = size_prior(int(np.count_nonzero(own_df))).fit(m * noise, own_df, m)
    # Noise that happens to follow the groups leaves all sets' residuals, and spreads the scores.
    prior = replace(prior, variance=prior.variance / m * pooled.clip(1, MOST_NOISE))
    return np.nan_to_num(prior.posterior(noise, own_df)), df + np.asarray(prior.df)


class Camera(GeneSetTest):
    """Does the set move more than other genes, allowing for its genes' correlation? (model 3)

    Moderated t values become normal scores. Among G genes, a set's m scores have a mean that lies
    Δ above that of the others, and the pooled variance is v. For independent genes, Δ would have
    the variance v f, where f = 1/m + 1/(G − m). Correlated genes make it larger.

    By default that noise is measured in the residuals, which have d degrees of freedom:

    1. Each gene's residuals are divided by their SD, and multiplied by its score over its ordinary
       t. Each sample then has a gap like Δ, between the set's mean and the other genes'. The sum of
       the squared gaps, over d, is the noise c. It is taken to be at least f.
    2. The `statistic` is Δ / √V, where V = v f + (c − f). So the genes' real changes, which raise
       v, are not inflated. It is t on d max(V / c, 1)² degrees of freedom, and at most on G − 2.
       This gives the set's own p-value, p.
    3. Step 2 is repeated with c moderated across the sets, as `Limma` does a variance. The prior
       variance is first multiplied by v, kept between 1 and 2.
    4. The `p_value` is the geometric mean of the two, but at least min(p, p³ / 0.05²). So it is
       below 0.05 only if the set's own is.

    Wu and Smyth (2012), Nucleic Acids Research 40:e133. In R: ``limma::camera``.

    Parameters
    ----------
    correlation
        "moderated" is the default above, which `as_in_r` turns into limma's 0.01. A number is ρ,
        the mean correlation of a set's genes, and multiplies the variance of their mean score by
        1 + (m − 1) ρ. That ranks sets well, but its p-values are too small for sets that are more
        correlated. None is limma's estimate of each set's ρ, which is valid but nearly blind with
        few samples. Unless ρ is given, the table has that estimate as `correlation`.
    trend
        Whether the prior variance follows the mean. By default it does for a cube's log-CPM.
    """

    citation = "Wu and Smyth (2012), Nucleic Acids Research 40:e133"

    def __init__(
        self,
        correlation: Correlation = "moderated",
        *,
        trend: bool | None = None,
        alternative: Alternative = None,
    ) -> None:
        scores = ModeratedZ(trend)
        if isinstance(correlation, str):
            check_choice("correlation", correlation, ["moderated"])
            super().__init__(scores, ResidualT(scores), SteadiedT(alternative))
            return
        if correlation is not None:
            check_number("correlation", correlation, minimum=0, maximum=1)
        super().__init__(scores, InflatedT(correlation), CameraT(alternative))

    def _under(self, defaults: Defaults) -> GeneSetTest:
        if defaults.moderated_correlation or not isinstance(self.null, SteadiedT):
            return self
        in_r = self._with_arguments(correlation=LIMMA_CORRELATION)
        in_r.set_statistic, in_r.null = InflatedT(LIMMA_CORRELATION), CameraT(self.null.alternative)
        return in_r
