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
from cytepool.set_tests.parts.gene_statistics import ModeratedT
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
        caveat = (
            "it estimates that correlation for each set, and so finds little with very few samples"
        )
        return replace(GENE_SAMPLING, survives_correlation=True, caveat=caveat)

    def outcome(self, trial: Trial) -> Outcome:
        outcome = super().outcome(trial)
        return replace(outcome, columns=outcome.columns | _estimated_correlations(trial))


def _estimated_correlations(trial: Trial) -> dict[str, Floats]:
    """The table's column of them, if there are any."""
    if (statistic := _inflated(trial.statistic.of_set)).correlation is not None:
        return {}
    return {"correlation": ratio(statistic._inflation - 1, trial.sets.sizes - 1)}


def _inflated(statistic: SetStatistic) -> InflatedT:
    assert isinstance(statistic, InflatedT)
    return statistic


@dataclass(frozen=True, eq=False)
class Gap:
    """By set: the gap between its mean score and that of the other genes, and what blurs it."""

    size: Floats
    pooled: Floats  # the variance of the scores, which includes the genes' real changes
    independent: Floats  # the gap's variance for independent scores of variance 1
    noise: Floats  # the variance of the same gap in the residuals
    most_df: int

    @classmethod
    def of(cls, trial: Trial) -> Self:
        sets, fits = trial.sets, trial.fits
        (size,), (pooled,) = _two_samples(trial.scores[None], sets)
        # Each gene's residuals are scaled as its effect was, when that became a score.
        nudged = replace(fits, along=fits.along + NUDGE)
        scales = trial.statistic.scores(nudged) / nudged.along
        sums = fits.sums_of_residuals(sets.matrix_times(scales[0]))
        noise = np.square(_gaps(sums, fits.sums_of_residuals(scales.T), sets)).sum(axis=0) / fits.df
        return cls(size, pooled, 1 / sets.sizes + _of_others(sets), noise, len(sets.genes) - 2)

    def t(self, noise: Floats, df: Floats | float) -> tuple[Floats, Floats]:
        """The t and its degrees of freedom, for this estimate of the noise, which has `df`."""
        noise = np.maximum(noise, self.independent)
        # Correlation adds to the noise. It does not multiply the genes' real changes.
        variance = self.pooled * self.independent + (noise - self.independent)
        # Satterthwaite's rule: what exceeds the noise is known from all genes, and so precisely.
        df = np.minimum(df * np.maximum(variance / noise, 1) ** 2, self.most_df)
        return ratio(self.size, np.sqrt(variance)), df


class SteadiedT(CameraT):
    """Judges each set's `Gap` by its own noise, and by that noise moderated across the sets."""

    def p_values(self, trial: Trial) -> Floats:
        return np.asarray(self.outcome(trial).columns["p_value"])

    def outcome(self, trial: Trial) -> Outcome:
        gap, df = Gap.of(trial), trial.fits.df
        t, own_df = gap.t(gap.noise, df)
        own = self.t_tail(trial, t, own_df)
        moderated = self.t_tail(trial, *gap.t(*_moderated(gap, df, trial.sets)))
        # A few sets are far noisier than the prior expects, so it gets half of the say.
        steadied = np.sqrt(own) * np.sqrt(moderated)
        p_values = np.maximum(steadied, own * np.minimum(own / CONFIRMED, 1) ** 2)
        columns = {"statistic": t, "p_value": p_values} | _estimated_correlations(trial)
        outcome = Outcome(columns, strength=np.abs(t))
        if len(correlations := pd.Series(columns["correlation"]).dropna()):
            outcome.safeguards[ModeratedCorrelation] = correlations.median()
        return outcome


def _moderated(gap: Gap, df: int, sets: MatchedSets) -> tuple[Floats, Floats]:
    """The sets' noise, moderated as `Limma` does a variance, and its degrees of freedom."""
    m, own_df = sets.sizes.astype(float), np.where(gap.noise > 0, float(df), 0)
    prior = size_prior(int(np.count_nonzero(own_df))).fit(m * gap.noise, own_df, m)
    # Noise that happens to follow the groups leaves all sets' residuals, and spreads the scores.
    prior = replace(prior, variance=prior.variance / m * gap.pooled.clip(1, MOST_NOISE))
    return np.nan_to_num(prior.posterior(gap.noise, own_df)), df + np.asarray(prior.df)


class Camera(GeneSetTest):
    """Does the set move more than other genes, allowing for its genes' correlation? (model 3)

    Moderated t values become normal scores. Among G genes, a set's m scores have a mean that lies
    Δ above that of the others, and the pooled variance is v. For independent genes, Δ would have
    the variance v f, where f = 1/m + 1/(G − m). Correlated genes make it larger.

    By default that noise is measured in the residuals, which have d degrees of freedom:

    1. Each gene's residuals are put on the scale of its score. The same gap in them has the
       variance c, which is taken to be at least f.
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
        if isinstance(correlation, str):
            check_choice("correlation", correlation, ["moderated"])
            super().__init__(ModeratedZ(trend), InflatedT(None), SteadiedT(alternative))
            return
        if correlation is not None:
            check_number("correlation", correlation, minimum=0, maximum=1)
        super().__init__(ModeratedZ(trend), InflatedT(correlation), CameraT(alternative))

    def _under(self, defaults: Defaults) -> GeneSetTest:
        if defaults.moderated_correlation or not isinstance(self.null, SteadiedT):
            return self
        in_r = self._with_arguments(correlation=LIMMA_CORRELATION)
        in_r.set_statistic, in_r.null = InflatedT(LIMMA_CORRELATION), CameraT(self.null.alternative)
        return in_r
