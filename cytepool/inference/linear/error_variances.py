"""The variance that each contrast is tested against, with the safeguards that R lacks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool.data.dropped import CannotAnalyse
from cytepool.design.contrasts import Contrast
from cytepool.inference.linear.fit import ContrastFit, LinearFit, estimate_contrasts
from cytepool.inference.linear.least_squares import LeastSquares
from cytepool.inference.linear.prior_choice import PriorChoice
from cytepool.inference.linear.priors import CappedPrior, FittedPrior, Prior
from cytepool.inference.linear.strata import ErrorPart, Stratum
from cytepool.inference.linear.unequal_variances import MIN_DF, heavy_samples, variance_factor
from cytepool.inference.results.safeguards import Safeguard

# sinh(3.75 x) of a GSVA score rises about in line with the mean z-score of the set's genes.
STRETCH = 3.75
# With more residual df than this, the t-test holds for scores that level off.
MAX_STRETCHED_DF = 40
NEGLIGIBLE_SHARE = 1e-6


@dataclass(frozen=True)
class Allowance:
    """A further cap on the library's priors, and what depth adds to some contrasts.

    A margin is a factor on the variance. A bias is the most that it adds to a feature's effect.
    """

    max_prior_df: float = np.inf
    margins: dict[str, float] = field(default_factory=dict)
    biases: dict[str, pd.Series] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Shrunk:
    """A fit's variances after moderation, by feature, with their degrees of freedom."""

    fit: LinearFit
    prior: Prior
    is_own_prior: bool
    covariate: pd.Series | None
    fitted: FittedPrior
    posterior: Floats
    df: Floats


@dataclass(frozen=True, eq=False)
class ErrorVariance:
    """What one contrast is tested with. `main` is the larger source of its variance."""

    estimates: ContrastFit
    variance: Floats
    df: Floats
    main: Shrunk
    safeguards: dict[Safeguard, float] = field(default_factory=dict)


class ErrorVariances:
    """Finds the `ErrorVariance` of each contrast of a fit, and shares the work between them.

    `choose_prior` may overrule `choice`.
    """

    def __init__(
        self,
        estimates: ContrastFit,
        choice: PriorChoice,
        choose_prior: Callable[[LinearFit], Prior],
        allowance: Allowance | None = None,
    ) -> None:
        self.estimates, self.choice = estimates, choice
        self.choose_prior, self.allowance = choose_prior, allowance or Allowance()
        self._shrunk = cache(self._shrink)
        self._stratum = cache(_stratum)
        self._weighted = cache(_weighted)
        self._stretched = cache(_stretched)
        self._fixed_blocks = cache(_fixed_blocks)

    def of(self, contrast: Contrast) -> ErrorVariance:
        fit = self.estimates.fit
        if self.choice.as_in_r:
            shrunk = self._shrunk(fit)
            return ErrorVariance(self.estimates, shrunk.posterior, shrunk.df, shrunk)

        safeguards = dict[Safeguard, float]()
        if _has_blocks(fit) and not self._stratum(fit, "between").df_residual.any():
            if not fit.model.with_fixed_blocks.can_test(contrast):
                raise CannotAnalyse(
                    f"each side of it is a single {fit.design.block_name}, or the design uses "
                    "up all blocks, so there are no replicates; samples of one block do not count"
                )
            fit, safeguards["blocks"] = self._fixed_blocks(fit), 0.0
        rows = fit.model.in_basis(contrast.rows)
        shares = self._shares(fit, rows)
        # Rounding error must not settle a tie.
        main = max(shares, key=lambda stratum: shares[stratum].mean().round(9))
        heavy = heavy_samples(fit.solver, rows, main)
        if heavy.any():
            fit, factor = self._weighted(fit, tuple(heavy), main)
            if factor > 1:
                safeguards["unequal_variances"], shares = factor, self._shares(fit, rows)
        if main != "all":
            safeguards["blocks"] = float(np.mean(shares.get("between", 0.0)))

        error = self._combined(fit, contrast, shares, main)
        if error.main.is_own_prior:
            return replace(error, safeguards=safeguards)
        if fit.saturates and fit.model.df_residual <= MAX_STRETCHED_DF:
            stretched = self._combined(self._stretched(fit), contrast, shares, main)
            plain, error = error, _at_least_as_wide(error, stretched, contrast)
            if n_widened := np.count_nonzero(error.variance > plain.variance):
                safeguards["saturation"] = int(n_widened)
        if (margin := self.allowance.margins.get(contrast.name, 1)) > 1:
            safeguards["few_cells"] = margin
            error = replace(error, variance=margin * error.variance)
        return replace(error, safeguards=_of_prior(error.main) | safeguards)

    def _shares(self, fit: LinearFit, rows: Floats) -> dict[Stratum, Floats]:
        """The strata that measure a contrast's error, with their shares of its variance.

        One correlation for all features understates the errors between blocks of those that have
        more, and the errors within blocks of those that have less.
        """
        whole = np.ones(len(fit.mean))
        if not _has_blocks(fit):
            return {"all": whole}
        between = ErrorPart(fit.solver, "between").shares(rows).sum(axis=1).clip(0, 1)
        if between.max() < NEGLIGIBLE_SHARE:
            return {"within": whole}
        if (
            between.min() > 1 - NEGLIGIBLE_SHARE
            or not self._stratum(fit, "within").df_residual.any()
        ):
            return {"between": whole}
        return {"between": between, "within": 1 - between}

    def _combined(
        self, fit: LinearFit, contrast: Contrast, shares: dict[Stratum, Floats], main: Stratum
    ) -> ErrorVariance:
        """The strata's moderated variances, mixed by their shares, on Satterthwaite's df."""
        main = main if main in shares else next(iter(shares))
        shrunk = self._shrunk(self._stratum(fit, main))
        variance, df = shrunk.posterior, shrunk.df
        for other in shares.keys() - {main}:
            try:
                minor = self._shrunk(self._stratum(fit, other))
                minor_variance, minor_df = minor.posterior, minor.df
            except CannotAnalyse:  # which costs only the features that have a share in it
                minor_variance = minor_df = np.full(len(variance), np.nan)
            with np.errstate(divide="ignore", invalid="ignore"):
                parts = shares[main] * variance, shares[other] * minor_variance
                mixed_df = np.square(parts[0] + parts[1]) / (
                    parts[0] ** 2 / df + parts[1] ** 2 / minor_df
                )
            # Variation between blocks includes that within them, and so can stand in for it.
            alone = (shares[other] < NEGLIGIBLE_SHARE) | (np.isnan(parts[1]) & (main == "between"))
            variance, df = np.where(alone, [variance, df], [parts[0] + parts[1], mixed_df])
        unchanged = fit is self.estimates.fit
        estimates = self.estimates if unchanged else estimate_contrasts(fit, [contrast])
        return ErrorVariance(estimates, variance, df, shrunk)

    def _shrink(self, fit: LinearFit) -> Shrunk:
        variances, df = fit.residual_variance.to_numpy(), fit.df_residual.to_numpy(dtype=float)
        if not df.any():
            raise CannotAnalyse(
                "there are no replicates: missing values leave no residual degrees of freedom"
            )
        prior = self.choose_prior(fit)
        is_own = self.choice.prior is not None or repr(prior) != repr(self.choice.choose(fit))
        if not is_own and self.allowance.max_prior_df < np.inf:
            capped = (
                prior if isinstance(prior, CappedPrior) else CappedPrior(prior, extra_df=np.inf)
            )
            prior = replace(capped, max_df=self.allowance.max_prior_df)
        covariate = self.choice.covariate(fit, own_prior=is_own)
        fitted = prior.fit(variances, df, None if covariate is None else covariate.to_numpy())
        if not isinstance(fitted, FittedPrior):
            raise TypeError(f"{prior!r} must return a FittedPrior; got {type(fitted).__name__}.")
        if not (
            np.all(fitted.df >= 0) and np.all(np.isfinite(fitted.variance) & (fitted.variance >= 0))
        ):
            raise ValueError(f"{prior!r} must give variances and df that are not negative or NaN.")
        posterior, total_df = fitted.posterior(variances, df), np.minimum(df + fitted.df, df.sum())
        return Shrunk(fit, prior, is_own, covariate, fitted, posterior, total_df)


def _has_blocks(fit: LinearFit) -> bool:
    return fit.model.blocks is not None and np.bincount(fit.model.blocks).max() > 1


def _fixed_blocks(fit: LinearFit) -> LinearFit:
    model = fit.model.with_fixed_blocks
    solver = LeastSquares(model.basis, fit.solver.weights, len(fit.mean), absorbed=model.absorbed)
    return replace(fit, model=model).refitted(solver, fit.values)


def _stratum(fit: LinearFit, stratum: Stratum) -> LinearFit:
    """The fit, with the residual variances and df of one stratum."""
    if stratum == "all":
        return fit
    part = ErrorPart(fit.solver, stratum)
    # Rounding error must not pass for unequal degrees of freedom.
    squares, df = np.square(part.residuals(fit.values)).sum(axis=1), part.df().sum(axis=1).round(9)
    df[df < MIN_DF] = 0
    # What is left of a perfect fit is rounding error.
    whole = (fit.residual_variance * fit.df_residual).to_numpy()
    squares[~(squares > 1e-20 * whole) | (whole == 0)] = 0
    variance = pd.Series(squares / np.where(df > 0, df, np.nan), fit.mean.index)
    return replace(fit, residual_variance=variance, df_residual=pd.Series(df, fit.mean.index))


def _weighted(fit: LinearFit, heavy: tuple[bool, ...], stratum: Stratum) -> tuple[LinearFit, float]:
    """The fit with the `heavy` samples weighted down, and by what factor."""
    factor = variance_factor(*fit.some_features(), np.array(heavy), stratum)
    if factor == 1:
        return fit, factor
    return fit.refitted(fit.solver.weighted(np.where(heavy, 1 / factor, 1)), fit.values), factor


def _stretched(fit: LinearFit) -> LinearFit:
    return fit.refitted(fit.solver, np.sinh(STRETCH * fit.values))


def _at_least_as_wide(
    error: ErrorVariance, stretched: ErrorVariance, contrast: Contrast
) -> ErrorVariance:
    """Gives the sets that vary more than their prior expects the error of their stretched scores.

    A set of tightly co-expressed genes scores near one end of the range or near the other. Where
    that happens to follow the groups, the scores hide how much the replicates differ.
    """

    def variation(own: ErrorVariance) -> Floats:
        fit = own.estimates.fit
        residual = np.nan_to_num(fit.residual_variance * fit.df_residual)
        return own.estimates.explained(contrast.name) + residual

    with np.errstate(divide="ignore", invalid="ignore"):
        rescaled = stretched.variance * variation(error) / variation(stretched)
        excess = stretched.main.fit.residual_variance.to_numpy() / stretched.main.fitted.variance
    # In full from twice the prior's variance on, so that no p-value jumps.
    weight = np.nan_to_num(excess - 1).clip(0, 1)
    return replace(
        error,
        variance=error.variance + weight * np.fmax(rescaled - error.variance, 0),
        df=error.df + weight * np.fmin(stretched.df - error.df, 0),
    )


def _of_prior(shrunk: Shrunk) -> dict[Safeguard, float]:
    prior = shrunk.prior
    if not isinstance(prior, CappedPrior):
        return {}
    limit = prior.limit(shrunk.fit.df_residual.to_numpy(dtype=float))
    reached = limit[shrunk.fitted.df >= limit]
    return {"capped_prior": float(reached.max())} if len(reached) else {}
