"""The three tests from lists: their set statistics and null distributions, and their words."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd
import scipy  # which loads scipy.stats when it is first used

from cytepool._common.arrays import Flags, Floats
from cytepool._common.errors import Argument, Phrase, advice, cite
from cytepool._common.labels import count
from cytepool.data.dropped import DropLog
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.walk import walk_extremes
from cytepool.set_tests.lists.base import ListTest, without_sets
from cytepool.set_tests.lists.correlation import Correlations
from cytepool.set_tests.lists.multilevel import RandomSets
from cytepool.set_tests.methods.camera import Camera, CameraT, InflatedT
from cytepool.set_tests.methods.gsea import GSEA, SameSignPermutation, leading_edges_of
from cytepool.set_tests.parts.gene_statistics import Significant
from cytepool.set_tests.parts.nulls import Hypergeometric, NullDistribution
from cytepool.set_tests.parts.set_statistics import RankSum, SetStatistic, Sum, ratio
from cytepool.set_tests.parts.trial import Outcome, Sampling, Trial

Side: TypeAlias = Literal["two-sided", "greater", "less"]
COLLAPSE_DRAWS = 224
# Times the median weight. Beside a heavier gene, the others' whole weights would all be alike.
HEAVIEST = 1e4
FGSEA = "Korotkevich et al. (2021), bioRxiv 060012"
OF_RANKING = {
    "direction": "Whether the set's genes lie towards the top of the ranking (up) or its bottom.",
}


def _up_or_down(rises: Flags) -> np.ndarray:
    return np.where(rises, "up", "down").astype(object)


@dataclass(repr=False, eq=False)
class Walk(SetStatistic):
    """GSEA's enrichment score, towards one end of the ranking or towards the farther one."""

    exponent: float
    alternative: Side

    def compute(self, scores: Floats, sets: MatchedSets) -> Floats:
        highest, deepest = self.extremes(scores[0], sets)
        if self.alternative != "two-sided":
            return (highest if self.alternative == "greater" else -deepest)[None]
        return np.where(highest == deepest, 0, np.where(highest > deepest, highest, -deepest))[None]

    def rises(self, statistics: Floats) -> Flags:
        if self.alternative == "two-sided":
            return statistics >= 0
        return np.full(len(statistics), self.alternative == "greater")

    def weights(self, scores: Floats) -> Floats:
        weights = (np.abs(scores) / (np.abs(scores).max() or 1)) ** self.exponent
        if not weights.any():
            return weights
        return np.minimum(weights / np.median(weights[weights > 0]), HEAVIEST)

    def steps(self, scores: Floats) -> Floats:
        # Members without any weight take equal steps.
        weights = self.weights(scores)
        return weights + 1e-14 * (weights.mean() or 1)

    def extremes(self, scores: Floats, sets: MatchedSets) -> tuple[Floats, Floats]:
        highest, deepest = walk_extremes(scores[None], sets, self.steps(scores)[None])
        return highest[0], deepest[0]


class Multilevel(NullDistribution):
    """Random sets of genes, drawn in stages so that even a chance of 1e-50 is found."""

    effect = SameSignPermutation.effect

    def outcome(self, trial: Trial) -> Outcome:
        walk, sampling = trial.statistic.of_set, trial.sampling
        assert isinstance(walk, Walk)
        rises = walk.rises(trial.observed)
        from_the_top = walk.weights(trial.scores)[np.argsort(-trial.scores, kind="stable")]
        null = RandomSets(from_the_top, sampling.seed, one_sided=walk.alternative != "two-sided")
        normalized, p_values, errors = null.judge(
            np.nan_to_num(trial.observed),
            rises,
            trial.sets.sizes,
            sampling.permutations,
            sampling.executor,
        )
        columns = {"direction": _up_or_down(rises), "p_value": p_values}
        columns |= {"normalized_score": normalized, "log2_error": errors}
        return Outcome(columns, strength=np.abs(normalized))


class PrerankedGSEA(ListTest):
    """See `preranked_gsea`."""

    function_name = "preranked_gsea"
    meanings: ClassVar = OF_RANKING | {
        "statistic": "The enrichment score, from -1 to 1: how far its genes gather at one end."
    }
    set_statistic: Walk

    def __init__(self, exponent: float, alternative: Side) -> None:
        super().__init__("t", Walk(exponent, alternative), Multilevel())

    @property
    def is_two_sided(self) -> bool:
        return self.set_statistic.alternative == "two-sided"

    @property
    def _result_fields(self) -> dict[str, Any]:
        return super()._result_fields | {"walk_weight": float(self.set_statistic.exponent)}

    def columns(self, trial: Trial) -> dict[str, Any]:
        walk, scores, observed = self.set_statistic, trial.scores, trial.observed
        edges = leading_edges_of(
            scores, walk.steps(scores), trial.sets, observed, walk.rises(observed)
        )
        return {"leading_edge": edges}

    def testable(self, scores: Floats, sets: MatchedSets, log: DropLog) -> MatchedSets:
        if not self.set_statistic.exponent:
            return sets
        # They lie together in the middle of the ranking, which would pass for enrichment.
        all_zero = (scores != 0) @ sets.matrix == 0
        return without_sets(
            sets, all_zero, "all its genes have a statistic of 0", "no_statistic", log
        )

    def tails(self, scores: Floats, sets: MatchedSets, rises: Flags, seed: int) -> Floats:
        walk = self.set_statistic
        statistic = np.where(rises, *walk.extremes(scores, sets))
        null = RandomSets(walk.weights(scores), seed, one_sided=True)
        return null.first_pass(statistic, rises, sets.sizes, COLLAPSE_DRAWS).p_values

    def describe(self, scores: pd.Series) -> list[str]:
        exponent, alternative = self.set_statistic.exponent, self.set_statistic.alternative
        gsea = "unweighted GSEA" if exponent == 0 else "GSEA"
        tested = f"A ranking of {count(len(scores), 'gene')} was tested by {gsea}"
        sentences: list[str] = [
            Phrase(f"{tested} with multilevel p-values", cite(GSEA.citation, FGSEA), ".")
        ]
        if exponent not in (0, 1):
            sentences.append(
                f"Genes were weighted by their statistics to the power of {exponent:g}."
            )
        if not self.is_two_sided:
            end = "top" if alternative == "greater" else "bottom"
            sentences.append(f"The test was one-sided, for enrichment at the {end} of the ranking.")
        return sentences

    def notes(self, scores: pd.Series) -> list[str]:
        if not self.is_two_sided or scores.min() * scores.max() < 0:
            return super().notes(scores)
        side = Argument("alternative", "greater" if scores.max() > 0 else "less")
        one_sign = Phrase(
            "All statistics have one sign, so only one end of the ranking means a change.",
            advice(" Give ", side, " to test that end alone, or rank by a signed statistic."),
        )
        return [one_sign, *super().notes(scores)]


class InflatedRankZ(InflatedT):
    """Wilcoxon's sum of ranks as a z-score, allowing for the members' correlation."""

    def compute(self, scores: Floats, sets: MatchedSets) -> Floats:
        p, k = scores.shape[1], sets.sizes
        correlation = (self._inflation - 1) / np.maximum(k - 1, 1)
        others, ties = p - k, np.unique(scores, return_counts=True)[1].astype(float)
        excess = scipy.stats.rankdata(scores[0]) @ sets.matrix - k * (p + 1) / 2
        among = (k - 1) * (
            (others - 1) * np.arcsin(correlation / 2) + np.arcsin((1 + correlation) / 2)
        )
        variance = k * others * (np.pi / 2 + (others - 1) * np.pi / 6 + among) / (2 * np.pi)
        variance *= 1 - (ties**3 - ties).sum() / (p**3 - p)
        return ratio(np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0), np.sqrt(variance))[None]


class PrerankedCamera(ListTest):
    """See `preranked_camera`. Without a `correlation`, it is to come from a reference."""

    function_name = "preranked_camera"
    meanings: ClassVar = OF_RANKING | {
        "statistic": "How far the set's genes lie from the other genes, in standard errors."
    }
    set_statistic: InflatedT

    def __init__(self, correlation: float | None, ranks: bool) -> None:
        self._ranks = ranks
        statistic = (InflatedRankZ if ranks else InflatedT)(correlation or 0.0)
        super().__init__("t", statistic, CameraT())

    @property
    def _result_fields(self) -> dict[str, Any]:
        return super()._result_fields | {"effect_name": f"The set's {'z' if self._ranks else 't'}"}

    def run_scores(
        self,
        scores: Floats,
        sets: MatchedSets,
        sampling: Sampling,
        correlations: Correlations | None = None,
    ) -> Outcome:
        # Here the correlation enters the statistic itself.
        inflation = self.set_statistic.fixed_inflation(sets)
        df = np.inf if self._ranks else len(scores) - 2
        if correlations is not None:
            inflation, df = correlations.factors, min(df, correlations.df)
        return self._outcome_of(
            self.trial_of(scores, sets, sampling, self.set_statistic.inflated(inflation, df))
        )

    def columns(self, trial: Trial) -> dict[str, Any]:
        # The correction for continuity can leave a z of zero, which has no side.
        lean = (
            RankSum().compute(trial.scores[None], trial.sets)[0] if self._ranks else trial.observed
        )
        return {"direction": _up_or_down(lean > 0)}

    def tails(self, scores: Floats, sets: MatchedSets, rises: Flags, seed: int) -> Floats:
        columns = self.run_scores(scores, sets, Sampling(0, seed)).columns
        tail = columns["p_value"] / 2
        return np.where((columns["statistic"] > 0) == rises, tail, 1 - tail)

    def describe(self, scores: pd.Series) -> list[str]:
        tested = f"A ranking of {count(len(scores), 'gene')} was tested by camera"
        return [
            Phrase(tested, cite(Camera.citation), ", on the genes' ranks." if self._ranks else ".")
        ]


class ListedGenes(ListTest):
    """See `over_representation`. Its parts are those of `OverRepresentation`."""

    function_name = "over_representation"
    is_ranked = False
    null_hypothesis = "a gene of the set is no more likely to be listed than any other"
    meanings: ClassVar = {
        "n_genes": "How many of the set's genes are in the universe.",
        "overlap": "How many of the set's genes are in the list.",
        "expected": "The overlap that a random list of this length would have, on average.",
        "fold_enrichment": "The overlap divided by the expected overlap.",
        "direction": "Whether the overlap is larger than expected (up) or not (down). It says "
        "nothing of whether the genes rose or fell.",
        "genes": "The set's genes that are in the list.",
    }

    def __init__(self) -> None:
        super().__init__(Significant(), Sum(), Hypergeometric())

    @property
    def _result_fields(self) -> dict[str, Any]:
        effect = {"effect_column": "fold_enrichment", "effect_name": "Fold enrichment"}
        return super()._result_fields | effect

    def _outcome_of(self, trial: Trial) -> Outcome:
        sets, scores, overlap = trial.sets, trial.scores, trial.observed
        expected = sets.sizes * scores.mean()
        listed = sets.genes.to_numpy()[sets.indices[scores[sets.indices] > 0]].tolist()
        ends = np.cumsum(overlap).astype(int).tolist()
        genes = (
            tuple(sorted(listed[start:stop])) for start, stop in zip([0, *ends], ends, strict=False)
        )
        columns = {
            "overlap": overlap.astype(np.int64),
            "expected": expected,
            "fold_enrichment": overlap / expected,
            "direction": _up_or_down(overlap > expected),
            "p_value": self.null.p_values(trial),
            "genes": np.fromiter(genes, object, len(sets)),
        }
        return Outcome(columns, strength=overlap / expected)

    def tails(self, scores: Floats, sets: MatchedSets, rises: Flags, seed: int) -> Floats:
        return self.null.p_values(
            self.trial_of(scores, sets, Sampling(0, seed), self.set_statistic)
        )

    def describe(self, scores: pd.Series) -> list[str]:
        return [
            f"A list of {scores.sum():,.0f} genes was tested against a universe of "
            f"{count(len(scores), 'gene')} by the hypergeometric test."
        ]

    def notes(self, scores: pd.Series) -> list[str]:
        return [
            f"The list has {count(int(scores.sum()), 'gene')} of a universe of {len(scores):,}."
        ]


def list_test_of(function_name: str, settings: dict[str, Any]) -> ListTest:
    """The test that made a result, from its `method` and its `settings`."""
    if function_name == PrerankedGSEA.function_name:
        return PrerankedGSEA(settings["exponent"], settings["alternative"])
    if function_name == PrerankedCamera.function_name:
        return PrerankedCamera(settings["correlation"], settings["ranks"])
    return ListedGenes()
