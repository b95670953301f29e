"""The third part of a test, the null distribution: its base class and the analytic ones."""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np
import scipy  # which loads scipy.stats when it is first used
from scipy import special

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice
from cytepool._common.summary import Configured
from cytepool.inference.results.claims import GENE_SAMPLING, INDEPENDENT_GENES, StatisticalModel
from cytepool.set_tests.parts.set_statistics import SetStatistic
from cytepool.set_tests.parts.trial import Outcome, Statistic, Trial

Alternative: TypeAlias = Literal["two-sided", "greater", "less"] | None


class NullDistribution(Configured):
    """The base class of null distributions. An analytic one overrides `p_values`.

    It is taken to treat genes as independent, unless it overrides `model` too.

    Examples
    --------
    >>> from scipy import stats
    >>> class SumOfNormalSquares(NullDistribution):
    ...     def p_values(self, trial):
    ...         return stats.chi2.sf(trial.observed, trial.sets.sizes)
    """

    # The column of the table that says how far a set moved, and what plots call it.
    effect: ClassVar[tuple[str, str]] = ("statistic", "Statistic, signed by direction")

    def model(self, statistic: SetStatistic) -> StatisticalModel:
        """What a p-value means when this distribution judges that statistic."""
        return GENE_SAMPLING if statistic.competitive else INDEPENDENT_GENES

    def check(self, statistic: Statistic) -> None:
        """Optional: raises a ValueError for a statistic that this distribution cannot judge."""

    def p_values(self, trial: Trial) -> Floats:
        """The p-value of each of ``trial.observed``."""
        raise NotImplementedError(f"{type(self).__name__} must define p_values(self, trial).")

    def outcome(self, trial: Trial) -> Outcome:
        p_values = np.asarray(self.p_values(trial), dtype=float)
        if p_values.shape != trial.observed.shape or ((p_values < 0) | (p_values > 1)).any():
            raise ValueError(f"{type(self).__name__} must return a p-value in [0, 1] for each set.")
        return Outcome({"p_value": p_values}, strength=np.abs(trial.observed))


@dataclass(repr=False, eq=False)
class Sided(NullDistribution):
    """A null distribution with a choice of tail.

    Parameters
    ----------
    alternative
        "two-sided", "greater" or "less". By default a statistic whose sign is a direction is
        tested on both sides, and any other in its upper tail.
    """

    alternative: Alternative = None

    def __post_init__(self) -> None:
        check_choice("alternative", self.alternative, ["two-sided", "greater", "less", None])

    def side(self, trial: Trial) -> str:
        return self.alternative or ("two-sided" if trial.statistic.signed else "greater")

    def extremeness(self, trial: Trial, statistics: Floats) -> Floats:
        """The statistics, turned so that larger is further from the null hypothesis."""
        side = self.side(trial)
        if side == "two-sided":
            return np.abs(statistics)
        return statistics if side == "greater" else -statistics

    def t_tail(self, trial: Trial, statistics: Floats, df: Floats | float) -> Floats:
        """The p-values of statistics that follow Student's t."""
        tail = special.stdtr(df, -self.extremeness(trial, statistics))
        return 2 * tail if self.side(trial) == "two-sided" else tail


class StandardNormal(Sided):
    """N(0, 1), for a statistic that is a z-score."""

    def p_values(self, trial: Trial) -> Floats:
        tail = special.ndtr(-self.extremeness(trial, trial.observed))
        return 2 * tail if self.side(trial) == "two-sided" else tail


class Kolmogorov(NullDistribution):
    """The exact law of a `KolmogorovDistance` of m independent points."""

    def p_values(self, trial: Trial) -> Floats:
        return scipy.stats.kstwo.sf(trial.observed, trial.sets.sizes)


class Hypergeometric(NullDistribution):
    """The chance of at least as many marked genes in a random set, for a `Sum` of 0s and 1s."""

    def model(self, statistic: SetStatistic) -> StatisticalModel:
        return GENE_SAMPLING

    def p_values(self, trial: Trial) -> Floats:
        if not np.isin(trial.scores, (0, 1)).all():
            raise ValueError("Hypergeometric needs scores of 0 and 1, such as Significant gives.")
        # Many sets have the same overlap and size, and SciPy is slow over each.
        pairs, place = np.unique([trial.observed, trial.sets.sizes], axis=1, return_inverse=True)
        n_genes, n_marked = len(trial.scores), int(trial.scores.sum())
        return scipy.stats.hypergeom.sf(pairs[0] - 1, n_genes, n_marked, pairs[1].astype(int))[
            place
        ]
