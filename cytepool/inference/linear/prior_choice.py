"""Which prior the library fits, and which covariate it follows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice, check_flag
from cytepool.inference.linear.alignment import TrendLike, aligned_covariate
from cytepool.inference.linear.fit import LinearFit
from cytepool.inference.linear.priors import (
    CappedPrior,
    ConstantPrior,
    NoPrior,
    Prior,
    SizePrior,
    TrendPrior,
)
from cytepool.inference.linear.robust_priors import RobustPrior, UnequalDfPrior

FEWEST_FOR_A_PRIOR = 3  # features
SIZE = "n_genes"


def size_prior(n_features: int) -> Prior:
    """The default for gene sets, whose variance follows their size."""
    return CappedPrior(SizePrior()) if n_features >= FEWEST_FOR_A_PRIOR else NoPrior()


def limma_prior(df: Floats, *, trend: bool, robust: bool) -> Prior:
    """R's choice for features with these residual degrees of freedom."""
    if np.count_nonzero(df) < FEWEST_FOR_A_PRIOR:
        return NoPrior()
    if np.ptp(df[df > 0]):
        return UnequalDfPrior(robust=robust)
    return RobustPrior() if robust else TrendPrior() if trend else ConstantPrior()


def _are_equal(first: object, second: object) -> bool:
    """For priors: whether they have one class and equal attributes."""
    if not isinstance(first, Prior):
        return np.array_equal(first, second)  # type: ignore[arg-type]
    return type(first) is type(second) and all(
        _are_equal(value, getattr(second, name, None)) for name, value in vars(first).items()
    )


@dataclass(frozen=True, eq=False)
class PriorChoice:
    """The arguments of `Limma` that decide the prior, and what its safeguards make of them."""

    trend: TrendLike
    robust: bool
    prior: Prior | None
    size_trend: bool  # whether "auto" is the sets' sizes, along a line
    revise: Callable[[Prior], Prior]

    def __post_init__(self) -> None:
        check_flag("robust", self.robust)
        if isinstance(self.trend, str):
            check_choice("trend", self.trend, ["auto", False, True, "mean", SIZE])
        if not isinstance(self.prior, Prior | None):
            raise TypeError(
                f"prior must be an instance of a Prior class, or None; got {self.prior!r}."
            )
        if self.prior is not None and self.robust:
            raise ValueError("robust=True chooses a prior, so give it or prior=, not both.")

    def choose(self, fit: LinearFit) -> Prior:
        """The prior that was given, or else the library's."""
        if self.prior is not None:
            return self.prior
        followed, df = self._followed(fit, self.size_trend), fit.df_residual.to_numpy(dtype=float)
        prior = limma_prior(df, trend=followed is not None, robust=self.robust)
        is_plain = not (self.robust or isinstance(prior, NoPrior))
        return self.revise(
            SizePrior() if self.size_trend and followed == SIZE and is_plain else prior
        )

    def is_default(self, prior: Prior, fit: LinearFit) -> bool:
        """Whether this is the library's prior for the fit, and not a user's or a subclass's own."""
        return self.prior is None and _are_equal(prior, self.choose(fit))

    def _followed(self, fit: LinearFit, sizes_by_default: bool) -> str | None:
        """The name of the trend's covariate."""
        trend = self.trend
        if isinstance(trend, bool | np.bool_ | None):
            return "mean" if trend else None
        if not isinstance(trend, str):
            return str(getattr(trend, "name", None) or "covariate")
        if trend != "auto":
            return trend
        return SIZE if sizes_by_default and fit.sets is not None else None

    def covariate(self, fit: LinearFit, is_default: bool) -> pd.Series | None:
        """What the prior follows, by feature. A user's own follows a trend only on request."""
        sizes_by_default = self.size_trend and is_default
        name, features = self._followed(fit, sizes_by_default), fit.mean.index
        if name is None:
            return None
        values = self.trend
        if isinstance(values, str | bool | np.bool_):
            values = fit.n_genes if name == SIZE else fit.mean
            if values is None:
                raise ValueError("trend='n_genes' needs a PathwayScores; give the sizes by name.")
        return pd.Series(aligned_covariate(values, features), features, name=name)
