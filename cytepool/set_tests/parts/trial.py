"""One contrast in one cell type on its way through a test."""

from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats
from cytepool._common.threads import are_built_in
from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.comparison.fits import Comparison, GeneFits
from cytepool.set_tests.parts.gene_statistics import GeneStatistic
from cytepool.set_tests.parts.set_statistics import MultivariateStatistic, SetStatistic


@dataclass(frozen=True, eq=False)
class Statistic:
    """A gene statistic and a set statistic, joined and with their answers checked."""

    of_gene: GeneStatistic | None
    of_set: SetStatistic

    def __call__(self, fits: GeneFits, sets: MatchedSets) -> Floats:
        if isinstance(self.of_set, MultivariateStatistic):
            answer = self.of_set.of_fits(fits, sets)
            return _checked(answer, self.of_set, (len(fits.labels), len(sets)), "sets")
        return self.of_scores(self.scores(fits), sets)

    def scores(self, fits: GeneFits) -> Floats:
        if self.of_gene is None:
            return fits.t
        scores = _checked(self.of_gene.compute(fits), self.of_gene, fits.along.shape, "genes")
        if not np.isfinite(scores.sum()):
            raise ValueError(f"{type(self.of_gene).__name__} gave a score that is not finite.")
        return scores

    def of_scores(self, scores: Floats, sets: MatchedSets) -> Floats:
        answer = self.of_set.compute(scores, sets)
        return _checked(answer, self.of_set, (len(scores), len(sets)), "sets")

    @property
    def signed(self) -> bool:
        return self.of_set.signed and (self.of_gene is None or self.of_gene.signed)

    @property
    def directional(self) -> bool:
        """Whether a set is significant for moving one way, rather than for moving at all."""
        return self.signed or self.of_set.picks_a_side

    @property
    def words(self) -> str:
        return " of ".join(repr(part) for part in (self.of_set, self.of_gene) if part is not None)


@dataclass(frozen=True)
class Sampling:
    """How many random draws a test may make, from which seed, and who computes them."""

    permutations: int
    seed: int
    executor: Executor | None = None
    rotate: bool | None = False  # in place of permuting; None is where the labellings are few


@dataclass(frozen=True, eq=False)
class Trial:
    """What a null distribution is given: the genes' scores, and their samples.

    Attributes
    ----------
    sets : MatchedSets
    scores : numpy.ndarray
        Each gene's score under the true labels.
    observed : numpy.ndarray
        Each set's statistic under the true labels.
    """

    statistic: Statistic
    sets: MatchedSets
    sampling: Sampling
    scores: Floats
    observed: Floats
    _fits: GeneFits | None  # None where the scores were given, as in a ranked list

    @classmethod
    def of(
        cls, parts: Statistic, comparison: Comparison, sets: MatchedSets, sampling: Sampling
    ) -> Self:
        of_gene = None if parts.of_gene is None else parts.of_gene.prepared(comparison)
        statistic = Statistic(of_gene, parts.of_set.prepared(comparison, sets))
        fits = comparison.fit()
        scores = statistic.scores(fits)
        observed = statistic(fits, sets) if of_gene is None else statistic.of_scores(scores, sets)
        return cls(statistic, sets, sampling, scores[0], observed[0], fits)

    @property
    def fits(self) -> GeneFits:
        """The genes' fits under the true labels."""
        if self._fits is None:
            raise ValueError("This test needs the samples, and a list has only the genes' scores.")
        return self._fits

    @property
    def comparison(self) -> Comparison:
        """The samples' values, set against the contrast."""
        return self.fits.comparison

    @property
    def leanings(self) -> Floats:
        # Which way each gene moved, even where the scores have no sign.
        return self.fits.t[0]

    def of_sets(self, needed: Flags) -> tuple[Self, Flags]:
        """A trial that has at least the `needed` sets, and which sets it has."""
        # A user's statistic of one set may draw on the others. None of ours does.
        if needed.all() or not are_built_in(self.statistic.of_set):
            return self, np.ones_like(needed)
        sets = self.sets.subset(needed)
        of_set = self.statistic.of_set.prepared(self.comparison, sets)
        statistic = replace(self.statistic, of_set=of_set)
        return replace(self, statistic=statistic, sets=sets, observed=self.observed[needed]), needed

    def narrowed(self) -> tuple[Comparison, MatchedSets]:
        """The comparison and the sets, without any gene that the statistic does not look at."""
        of_gene, sets = self.statistic.of_gene, self.sets
        if self.statistic.of_set.competitive or not (of_gene is None or of_gene.gene_by_gene):
            return self.comparison, sets
        indices, genes = pd.factorize(sets.indices, sort=True)
        narrow = replace(sets, genes=sets.genes[genes], indices=indices.astype(np.intc))
        return self.comparison.take(genes), narrow


@dataclass(frozen=True, eq=False)
class Outcome:
    """Columns of the table, one value a set, and facts about how they were reached."""

    columns: dict[str, Any]
    facts: dict[str, Any] = field(default_factory=dict)
    centre: Floats | float = 0.0  # the statistic's value between up and down
    strength: Floats | None = None  # orders the sets whose p-values are equal
    safeguards: dict[type, float] = field(default_factory=dict)  # values for these to record


def _checked(answer: Any, part: object, shape: tuple[int, ...], what: str) -> Floats:
    values = np.asarray(answer, dtype=float)
    if values.shape != shape:
        raise ValueError(
            f"{type(part).__name__} must return labellings x {what}, {shape}; got {values.shape}."
        )
    return values
