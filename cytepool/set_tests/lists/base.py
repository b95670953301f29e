"""The base class of gene-set tests that enter at the genes' scores, and so need no samples."""

from dataclasses import replace
from typing import ClassVar

import pandas as pd

from cytepool._common.arrays import Flags, Floats
from cytepool.data.dropped import DropLog
from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.results.claims import GENE_SAMPLING
from cytepool.set_tests.base import GeneSetTest
from cytepool.set_tests.lists.correlation import Correlations
from cytepool.set_tests.parts.set_statistics import SetStatistic
from cytepool.set_tests.parts.trial import Outcome, Sampling, Statistic, Trial


class ListTest(GeneSetTest):
    """A `GeneSetTest` that is handed the genes' scores, which run from the highest down."""

    function_name: ClassVar[str]  # the `method` of its results
    is_ranked: ClassVar[bool] = True
    null_hypothesis: ClassVar[str] = GENE_SAMPLING.null_hypothesis
    meanings: ClassVar[dict[str, str]]  # of its table's columns

    def run_scores(
        self,
        scores: Floats,
        sets: MatchedSets,
        sampling: Sampling,
        correlations: Correlations | None = None,
    ) -> Outcome:
        """Tests the sets as if their genes were independent, and then allows for `correlations`."""
        outcome = self._outcome_of(self.trial_of(scores, sets, sampling, self.set_statistic))
        if correlations is None:
            return outcome
        # Among the draws on its side of zero, a two-sided test's p-value counts both tails.
        n_tails = 2 if self.is_two_sided else 1
        p_values = n_tails * correlations.widened(outcome.columns["p_value"] / n_tails)
        return replace(outcome, columns=outcome.columns | {"p_value": p_values})

    def trial_of(
        self, scores: Floats, sets: MatchedSets, sampling: Sampling, of_set: SetStatistic
    ) -> Trial:
        statistic = Statistic(self.gene_statistic, of_set)
        observed = statistic.of_scores(scores[None], sets)[0]
        return Trial(statistic, sets, sampling, scores, observed, None)

    @property
    def is_two_sided(self) -> bool:
        return False

    def testable(self, scores: Floats, sets: MatchedSets, log: DropLog) -> MatchedSets:
        """The sets that these scores can test; the others go to the log."""
        return sets

    def tails(self, scores: Floats, sets: MatchedSets, rises: Flags, seed: int) -> Floats:
        """Quick one-sided p-values in each set's own direction, for a part of the genes."""
        raise NotImplementedError

    def describe(self, scores: pd.Series) -> list[str]:
        """The sentences of a methods paragraph, for a test of these scores."""
        raise NotImplementedError

    def notes(self, scores: pd.Series) -> list[str]:
        """What a summary says of these scores."""
        if (tied := scores.duplicated(keep=False).mean()) > 0.1:
            return [f"{tied:.0%} of the genes tie with others, which blurs the ranking."]
        return []


def without_sets(
    sets: MatchedSets, lost: Flags, reason: str, code: str, log: DropLog
) -> MatchedSets:
    log.add("gene_set", sets.names[lost], reason, code=code)
    if lost.all():
        raise ValueError(f"No set can be tested: for {sets.names[0]!r}, {reason}.")
    return sets.subset(~lost)
