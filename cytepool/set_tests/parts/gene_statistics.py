"""The first part of a test: a score for each gene."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np
import scipy  # which loads scipy.stats when it is first used
from scipy import special

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice, check_flag, check_number
from cytepool._common.errors import advice
from cytepool._common.summary import Configured
from cytepool.data.dropped import CannotAnalyse
from cytepool.inference.comparison.fits import Comparison, GeneFits
from cytepool.inference.linear.prior_choice import limma_prior
from cytepool.inference.linear.priors import FittedPrior
from cytepool.inference.results.tables import benjamini_hochberg

# What a test may ask of its scores. Each includes those before it.
Need: TypeAlias = Literal["increasing", "signed", "standardized"]


class GeneStatistic(Configured):
    """The base class of gene scores. A subclass overrides `compute`.

    Examples
    --------
    >>> class CappedT(GeneStatistic):
    ...     def compute(self, fits):
    ...         return fits.t.clip(-3, 3)
    """

    #: Whether a score's sign says which way the gene moved.
    signed: bool = True
    #: Whether a stronger change gives a score of greater size.
    increasing: ClassVar[bool] = True
    #: Whether a signed score is roughly N(0, 1) when nothing differs.
    standardized: ClassVar[bool] = True
    #: Whether `compute` looks at each gene alone, so that genes in no set may be skipped.
    #: A class that overrides `compute` does not inherit it.
    gene_by_gene: ClassVar[bool] = False
    #: Whether the labels must mark two groups, so that the samples cannot be rotated.
    needs_groups: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "compute" in vars(cls) and "gene_by_gene" not in vars(cls):
            cls.gene_by_gene = False

    def prepared(self, comparison: Comparison) -> Self:
        """Optional: a copy that holds what is learned once, from all genes and the true labels."""
        return self

    def compute(self, fits: GeneFits) -> Floats:
        """The labellings x genes scores."""
        raise NotImplementedError(f"{type(self).__name__} must define compute(self, fits).")


class TStatistic(GeneStatistic):
    """The ordinary t: the effect over its standard error. By name, "t"."""

    gene_by_gene = True

    def compute(self, fits: GeneFits) -> Floats:
        return fits.t


class AbsoluteT(GeneStatistic):
    """The size of t, which lets a set's genes move in both directions. By name, "abs_t"."""

    gene_by_gene, signed = True, False

    def compute(self, fits: GeneFits) -> Floats:
        return np.abs(fits.t)


class Effect(GeneStatistic):
    """The contrast's estimate, such as a log fold change. By name, "effect"."""

    gene_by_gene, standardized = True, False

    def compute(self, fits: GeneFits) -> Floats:
        return fits.effect


class AbsoluteEffect(GeneStatistic):
    """The size of the contrast's estimate. By name, "abs_effect"."""

    gene_by_gene, signed = True, False

    def compute(self, fits: GeneFits) -> Floats:
        return np.abs(fits.effect)


class PValue(GeneStatistic):
    """The two-sided p-value of t. By name, "p"."""

    gene_by_gene, signed, increasing = True, False, False

    def compute(self, fits: GeneFits) -> Floats:
        return fits.p_value


class MinusLogP(GeneStatistic):
    """−ln p, for the two-sided p-value of t. By name, "minus_log_p"."""

    gene_by_gene, signed = True, False

    def compute(self, fits: GeneFits) -> Floats:
        return -np.log(fits.p_value)


class NormalScore(GeneStatistic):
    """The standard normal value that has the p-value and the sign of t. By name, "z"."""

    gene_by_gene = True

    def compute(self, fits: GeneFits) -> Floats:
        return np.copysign(special.ndtri(fits.p_value / 2), fits.along)


class SignalToNoise(GeneStatistic):
    """GSEA's (mean₁ − mean₀) / (sd₁ + sd₀), for two plain groups. By name, "signal_to_noise".

    Each SD is raised to at least a fifth of the size of its group's mean, or else to 0.2.
    """

    gene_by_gene, standardized, needs_groups = True, False, True

    def prepared(self, comparison: Comparison) -> Self:
        hypothesis = comparison.hypothesis
        compared = np.abs(hypothesis.direction) > 1e-8
        groups = np.unique(np.round(hypothesis.direction[compared], 8), return_counts=True)[1]
        is_plain = np.allclose(hypothesis.nuisance[compared], hypothesis.nuisance[compared][0])
        if not (is_plain and len(groups) == 2 and groups.min() > 1):
            raise CannotAnalyse(
                "signal-to-noise compares two groups of two samples or more, without pairs or "
                "covariates",
                advice("; use 't', as in GSEA('t')"),
                code="needs_two_groups",
            )
        return self

    def compute(self, fits: GeneFits) -> Floats:
        values, centred = fits.comparison.values, fits.comparison.adjusted
        member = np.abs(fits.comparison.hypothesis.direction).argmax()
        centre, squared = values[member] - centred[member], np.square(centred)
        groups = np.stack([fits.labels > 1e-8, fits.labels < -1e-8])
        sizes = groups.sum(axis=2, keepdims=True)
        weights = (groups / sizes).reshape(-1, len(values))
        all_means, mean_squares = weights @ centred, weights @ squared
        scores, bessel = np.empty(fits.along.shape), sizes[:, 0] / (sizes[:, 0] - 1)
        for row in range(len(scores)):  # one row's two groups stay in the processor's cache
            means, sds = all_means[row :: len(scores)], mean_squares[row :: len(scores)]
            sds = np.sqrt(np.abs(sds - means * means) * bessel)
            np.maximum(sds, 0.2 * np.abs(means + centre), out=sds)
            sds[sds <= 1e-6 * np.abs(means)] = 0.2  # zero, but for rounding error
            np.divide(means[0] - means[1], sds[0] + sds[1], out=scores[row])
        return scores


@dataclass(repr=False, eq=False)
class SamD(GeneStatistic):
    """SAM's d = effect / (standard error + s0) (Tusher et al. 2001). By name, "sam".

    By default s0 is 0 or one of the 5%, 10%, ..., 100% quantiles of the standard errors: whichever
    makes the spread of d most alike in 100 bins of them. It is held fixed across permutations.
    """

    s0: float | None = None
    gene_by_gene, standardized = True, False

    def __post_init__(self) -> None:
        if self.s0 is not None:
            check_number("s0", self.s0, minimum=0)

    def prepared(self, comparison: Comparison) -> Self:
        if self.s0 is not None:
            return self
        fits = comparison.fit()
        order = np.argsort(fits.standard_error[0], kind="stable")
        effect, error = fits.effect[0, order], fits.standard_error[0, order]
        candidates = np.append(0, np.quantile(error, np.linspace(0.05, 1, 20)))
        # A bin needs several genes to have a spread.
        n_bins = int(np.clip(len(error) // 5, 1, 100))
        bins = np.array_split(effect / (error + candidates[:, None]), n_bins, axis=1)
        spreads = np.array([scipy.stats.median_abs_deviation(in_bin, axis=1) for in_bin in bins])
        variation = spreads.std(axis=0) / np.maximum(spreads.mean(axis=0), 1e-300)
        return replace(self, s0=float(candidates[variation.argmin()]))

    def compute(self, fits: GeneFits) -> Floats:
        assert self.s0 is not None
        return fits.effect / (fits.standard_error + self.s0)


@dataclass(repr=False, eq=False)
class ModeratedT(GeneStatistic):
    """limma's moderated t, with the prior fitted anew to each labelling. By name, "moderated_t".

    Parameters
    ----------
    trend
        Whether the prior variance follows the mean. By default it does for a cube's log-CPM.
    """

    trend: bool | None = None

    def __post_init__(self) -> None:
        check_trend(self.trend)

    def prepared(self, comparison: Comparison) -> Self:
        return replace(self, trend=follows_trend(self.trend, comparison))

    def compute(self, fits: GeneFits) -> Floats:
        return self.with_df(fits)[0]

    def with_df(self, fits: GeneFits) -> tuple[Floats, Floats]:
        """The scores and their degrees of freedom."""
        t, df = np.empty((2, *fits.along.shape))
        for row, variances in enumerate(fits.residual_squares / fits.df):
            prior = variance_prior(variances, fits.comparison, bool(self.trend))
            t[row] = fits.along[row] / np.sqrt(prior.posterior(variances, fits.df))
            df[row] = np.minimum(fits.df + prior.df, fits.df * len(variances))
        return t, df


@dataclass(repr=False, eq=False)
class Significant(ModeratedT):
    """1 for a gene whose two-sided p-value is at most `cutoff`, and otherwise 0.

    Parameters
    ----------
    adjusted
        Whether the p-values are first adjusted by Benjamini and Hochberg's method.
    moderated
        Whether they are those of `ModeratedT`, or of the ordinary t.
    """

    cutoff: float = 0.05
    adjusted: bool = True
    moderated: bool = True
    signed = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("cutoff", self.cutoff, minimum=0, maximum=1)
        check_flag("adjusted", self.adjusted)
        check_flag("moderated", self.moderated)

    def compute(self, fits: GeneFits) -> Floats:
        t, df = self.with_df(fits) if self.moderated else (fits.t, fits.df)
        p_values = 2 * special.stdtr(df, -np.abs(t))
        if self.adjusted:
            p_values = benjamini_hochberg(p_values).reshape(t.shape)
        return (p_values <= self.cutoff).astype(float)


BY_NAME: dict[str, type[GeneStatistic]] = {
    "t": TStatistic,
    "abs_t": AbsoluteT,
    "z": NormalScore,
    "moderated_t": ModeratedT,
    "effect": Effect,
    "abs_effect": AbsoluteEffect,
    "p": PValue,
    "minus_log_p": MinusLogP,
    "signal_to_noise": SignalToNoise,
    "sam": SamD,
}


def as_gene_statistic(statistic: GeneStatistic | str) -> GeneStatistic:
    if isinstance(statistic, GeneStatistic):
        return statistic
    if not isinstance(statistic, str):
        raise TypeError(
            "gene_statistic must be an instance of a GeneStatistic class, or a name such as 't'; "
            f"got {statistic!r}."
        )
    check_choice("gene_statistic", statistic, BY_NAME)
    return BY_NAME[statistic]()


def check_suits(statistic: GeneStatistic, need: Need, test: str) -> None:
    """Refuses scores that would make a test's p-value or direction meaningless."""
    if need != "increasing" and not statistic.signed:
        wanted = "has a sign, such as 't'; for changes in both directions, use SAFE or Q2('abs_t')"
    elif need == "standardized" and not statistic.standardized:
        wanted = "is about N(0, 1) when nothing differs, such as 'z' or 't'"
    elif not statistic.increasing:
        wanted = "grows with the change, such as 'minus_log_p' or 'abs_t'"
    else:
        return
    raise ValueError(f"{test} cannot use gene_statistic={statistic!r}. It needs one that {wanted}.")


def check_trend(trend: bool | None) -> None:
    if trend is not None:
        check_flag("trend", trend)


def follows_trend(trend: bool | None, comparison: Comparison) -> bool:
    return comparison.from_counts if trend is None else trend


def variance_prior(variances: Floats, comparison: Comparison, trend: bool) -> FittedPrior:
    df = np.full(len(variances), float(comparison.hypothesis.df))
    covariate = comparison.values.mean(axis=0) if trend else None
    return limma_prior(df, trend=trend, robust=False).fit(variances, df, covariate)
