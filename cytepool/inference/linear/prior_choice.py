"""Which prior the library fits, and which covariate it follows."""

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


@dataclass(frozen=True, eq=False)
class PriorChoice:
    """The arguments of `Limma` that decide the prior."""

    trend: TrendLike
    robust: bool
    prior: Prior | None
    as_in_r: bool

    def __post_init__(self) -> None:
        check_flag("robust", self.robust)
        check_flag("as_in_r", self.as_in_r)
        if isinstance(self.trend, str):
            check_choice("trend", self.trend, ["auto", False, True, "mean", SIZE])
        if not isinstance(self.prior, Prior | None):
            raise TypeError(
                f"prior must be an instance of a Prior class, or None; got {self.prior!r}."
            )
        if self.prior is not None and self.robust:
            raise ValueError("robust=True chooses a prior, so give it or prior=, not both.")

    def choose(self, fit: LinearFit) -> Prior:
        """The prior that was given, or else R's with the safeguards."""
        if self.prior is not None:
            return self.prior
        followed, df = self.followed(fit), fit.df_residual.to_numpy(dtype=float)
        prior = limma_prior(df, trend=followed is not None, robust=self.robust)
        if self.as_in_r or isinstance(prior, NoPrior):
            return prior
        return CappedPrior(SizePrior() if followed == SIZE and not self.robust else prior)

    def followed(self, fit: LinearFit, *, own_prior: bool = False) -> str | None:
        """The name of the trend's covariate. A user's own prior gets one only on request."""
        trend = self.trend
        if isinstance(trend, bool | np.bool_ | None):
            return "mean" if trend else None
        if not isinstance(trend, str):
            return str(getattr(trend, "name", None) or "covariate")
        if trend != "auto":
            return trend
        return None if fit.n_genes is None or self.as_in_r or own_prior else SIZE

    def covariate(self, fit: LinearFit, *, own_prior: bool = False) -> pd.Series | None:
        """The values of `followed`, by feature."""
        name, features = self.followed(fit, own_prior=own_prior), fit.mean.index
        if name is None:
            return None
        values = self.trend
        if isinstance(values, str | bool | np.bool_):
            values = fit.n_genes if name == SIZE else fit.mean
            if values is None:
                raise ValueError("trend='n_genes' needs a PathwayScores; give the sizes by name.")
        return pd.Series(aligned_covariate(values, features), features, name=name)
