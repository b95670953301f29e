"""The set statistics and null distributions of the tests from lists."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import scipy  # which loads scipy.stats when it is first used
from scipy import special

from cytepool._common.arrays import Floats
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.walk import walk_extremes
from cytepool.set_tests.lists.correlation import Correlations
from cytepool.set_tests.lists.multilevel import RandomSets
from cytepool.set_tests.methods.camera_fry import inflated_t
from cytepool.set_tests.methods.gsea import leading_edges_of
from cytepool.set_tests.parts.set_statistics import RankSum, Sum, ratio
from cytepool.set_tests.parts.trial import Outcome, Sampling

Side: TypeAlias = Literal["two-sided", "greater", "less"]
COLLAPSE_DRAWS = 224
# Times the median weight. Beside a heavier gene, the others' whole weights would all be alike.
HEAVIEST = 1e4


class ListMethod:
    """Tests sets by their genes' scores alone. A ranking's scores come from the highest down."""

    def outcome(
        self,
        scores: Floats,
        sets: MatchedSets,
        correlations: Correlations | None,
        sampling: Sampling,
    ) -> Outcome:
        raise NotImplementedError

    def tails(self, scores: Floats, sets: MatchedSets, rises: np.ndarray, seed: int) -> Floats:
        """Quick one-sided p-values in each set's own direction, for a part of the genes."""
        raise NotImplementedError


@dataclass(frozen=True)
class Walk(ListMethod):
    exponent: float
    alternative: Side

    def outcome(
        self,
        scores: Floats,
        sets: MatchedSets,
        correlations: Correlations | None,
        sampling: Sampling,
    ) -> Outcome:
        highest, deepest = self._extremes(scores, sets)
        rises = np.full(len(sets), self.alternative == "greater")
        if is_two_sided := self.alternative == "two-sided":
            rises = highest >= deepest
        statistic = np.where(rises, highest, -deepest)
        statistic[is_two_sided & (highest == deepest)] = 0
        null = RandomSets(self._weights(scores), sampling.seed, not is_two_sided)
        normalized, p_values, errors = null.judge(
            np.nan_to_num(statistic), rises, sets.sizes, sampling.permutations, sampling.executor
        )
        if correlations is not None:
            # Among the draws on its side of zero, a p-value is a two-sided one.
            sides = 1 + is_two_sided
            p_values = sides * correlations.widened(p_values / sides)
        columns = {
            "statistic": statistic,
            "direction": np.where(rises, "up", "down").astype(object),
            "p_value": p_values,
            "normalized_score": normalized,
            "log2_error": errors,
            "leading_edge": leading_edges_of(scores, self._steps(scores), sets, statistic, rises),
        }
        return Outcome(columns, strength=np.abs(normalized))

    def tails(self, scores: Floats, sets: MatchedSets, rises: np.ndarray, seed: int) -> Floats:
        statistic = np.where(rises, *self._extremes(scores, sets))
        null = RandomSets(self._weights(scores), seed, one_sided=True)
        return null.first_pass(statistic, rises, sets.sizes, COLLAPSE_DRAWS).p_values

    def _weights(self, scores: Floats) -> Floats:
        weights = (np.abs(scores) / (np.abs(scores).max() or 1)) ** self.exponent
        if not weights.any():
            return weights
        return np.minimum(weights / np.median(weights[weights > 0]), HEAVIEST)

    def _steps(self, scores: Floats) -> Floats:
        # Members without any weight take equal steps.
        weights = self._weights(scores)
        return weights + 1e-14 * (weights.mean() or 1)

    def _extremes(self, scores: Floats, sets: MatchedSets) -> tuple[Floats, Floats]:
        highest, deepest = walk_extremes(scores[None], sets, self._steps(scores)[None])
        return highest[0], deepest[0]


@dataclass(frozen=True)
class TwoSamples(ListMethod):
    correlation: float
    ranks: bool

    def outcome(
        self,
        scores: Floats,
        sets: MatchedSets,
        correlations: Correlations | None,
        sampling: Sampling,
    ) -> Outcome:
        k, df = sets.sizes, np.inf if self.ranks else len(scores) - 2
        factors = 1 + (k - 1) * self.correlation
        if correlations is not None:
            factors, df = correlations.factors, min(df, correlations.df)
        if self.ranks:
            statistic = _rank_z(scores, sets, (factors - 1) / np.maximum(k - 1, 1))
        else:
            statistic = inflated_t(scores[None], sets, factors)[0]
        lean = RankSum().compute(scores[None], sets)[0] if self.ranks else statistic
        columns = {
            "statistic": statistic,
            "direction": np.where(lean > 0, "up", "down").astype(object),
            "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
        }
        return Outcome(columns, strength=np.abs(statistic))

    def tails(self, scores: Floats, sets: MatchedSets, rises: np.ndarray, seed: int) -> Floats:
        own = self.outcome(scores, sets, None, Sampling(0, seed)).columns
        return np.where((own["statistic"] > 0) == rises, own["p_value"] / 2, 1 - own["p_value"] / 2)


def _rank_z(scores: Floats, sets: MatchedSets, correlation: Floats) -> Floats:
    """Wilcoxon's sum of ranks as a z-score, for members with this correlation."""
    p, k = len(scores), sets.sizes
    others, ties = p - k, np.unique(scores, return_counts=True)[1].astype(float)
    excess = scipy.stats.rankdata(scores) @ sets.matrix - k * (p + 1) / 2
    among = (k - 1) * ((others - 1) * np.arcsin(correlation / 2) + np.arcsin((1 + correlation) / 2))
    variance = k * others * (np.pi / 2 + (others - 1) * np.pi / 6 + among) / (2 * np.pi)
    variance *= 1 - (ties**3 - ties).sum() / (p**3 - p)
    return ratio(np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0), np.sqrt(variance))


class Overlap(ListMethod):
    def outcome(
        self,
        scores: Floats,
        sets: MatchedSets,
        correlations: Correlations | None,
        sampling: Sampling,
    ) -> Outcome:
        overlap, expected = Sum().compute(scores, sets), sets.sizes * scores.mean()
        p_values = self.tails(scores, sets, np.ones(len(sets), dtype=bool), 0)
        listed = sets.genes.to_numpy()[sets.indices[scores[sets.indices] > 0]].tolist()
        ends = np.cumsum(overlap).astype(int).tolist()
        genes = (
            tuple(sorted(listed[start:stop])) for start, stop in zip([0, *ends], ends, strict=False)
        )
        columns = {
            "overlap": overlap.astype(np.int64),
            "expected": expected,
            "fold_enrichment": overlap / expected,
            "direction": np.where(overlap > expected, "up", "down").astype(object),
            "p_value": p_values if correlations is None else correlations.widened(p_values),
            "genes": np.fromiter(genes, object, len(sets)),
        }
        return Outcome(columns, strength=overlap / expected)

    def tails(self, scores: Floats, sets: MatchedSets, rises: np.ndarray, seed: int) -> Floats:
        pairs, place = np.unique([scores @ sets.matrix, sets.sizes], axis=1, return_inverse=True)
        return scipy.stats.hypergeom.sf(
            pairs[0] - 1, len(scores), int(scores.sum()), pairs[1].astype(int)
        )[place]
