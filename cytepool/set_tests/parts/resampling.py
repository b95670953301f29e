"""Null distributions that are drawn: by permuting samples, or by sampling genes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats, Integers
from cytepool._common.errors import advice
from cytepool.data.dropped import CannotAnalyse
from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.comparison.fits import Comparison, GeneFits
from cytepool.inference.comparison.hypothesis import Hypothesis
from cytepool.inference.comparison.permutations import uniforms
from cytepool.inference.results.claims import (
    GENE_SAMPLING,
    NO_GENE_ASSOCIATED,
    SELF_CONTAINED,
    StatisticalModel,
)
from cytepool.set_tests.parts.draws import Draws, random_genes
from cytepool.set_tests.parts.nulls import Sided
from cytepool.set_tests.parts.set_statistics import SetStatistic, ratio
from cytepool.set_tests.parts.trial import Outcome, Sampling, Statistic, Trial

# Statistics this close, relative to their size, differ by rounding error only.
TIE = 1e-7
ROTATIONS = "rotations"  # as the `null` in a result's `details`


class Resampled(Sided):
    """A null distribution that is drawn. With B draws, p = (1 + as extreme) / (B + 1)."""

    def tally(
        self,
        trial: Trial,
        draws: Iterable[Floats],
        facts: dict[str, Any],
        centre: Floats | float = 0.0,
    ) -> Outcome:
        """The p-values from arrays of draws x sets. A draw without a statistic is not counted."""
        observed = self.extremeness(trial, trial.observed - centre)
        slack = TIE * np.abs(trial.observed)
        counted, reached, passed, sums, squares = np.zeros((5, len(observed)))
        for statistics in draws:
            gaps = self.extremeness(trial, statistics - centre) - observed
            known = ~np.isnan(gaps)
            counted += known.sum(axis=0)
            reached += (gaps >= -slack).sum(axis=0)
            passed += (gaps > slack).sum(axis=0)
            sums += gaps.sum(axis=0, where=known)
            squares += np.square(gaps).sum(axis=0, where=known)
        # Among all relabellings, such as the mirror image of the true one, some must tie.
        ties = reached - passed if facts["exhaustive"] else 0
        spread = np.sqrt(np.maximum(squares * counted - sums**2, 0))
        return Outcome(
            {"p_value": (1 + reached) / (1 + counted)},
            facts | {"smallest_p_value": float(((1 + ties) / (1 + counted)).min())},
            centre,
            strength=ratio(-sums, spread),
        )


class SamplePermutation(Resampled):
    """Relabels the samples and recomputes everything, which keeps the genes' correlation.

    Samples trade places within the levels of the design's other factors, such as the donor. Other
    terms are adjusted for as by Freedman and Lane (1983). If there are no more relabellings than
    `permutations`, each is used once and the p-value is exact.

    Parameters
    ----------
    alternative
        "two-sided" (the statistic's size), "greater" or "less". By default a statistic whose sign
        is a direction is tested on both sides, and any other in its upper tail.
    """

    def model(self, statistic: SetStatistic) -> StatisticalModel:
        return NO_GENE_ASSOCIATED if statistic.competitive else SELF_CONTAINED

    def check(self, statistic: Statistic) -> None:
        # Set against the other genes, even scores without a sign fall on both sides of zero.
        has_two_sides = statistic.signed or (
            statistic.of_set.signed and statistic.of_set.competitive
        )
        if self.alternative == "two-sided" and not has_two_sides:
            raise ValueError(
                f"alternative='two-sided' needs a statistic with a sign, and {statistic.words} has "
                "none. Leave alternative out to test its upper tail."
            )

    def outcome(self, trial: Trial) -> Outcome:
        return self.tally(trial, *self.draws(trial, trial.statistic))

    def rotates(self, hypothesis: Hypothesis, sampling: Sampling) -> bool:
        # Rotating would take the means of blocks of unequal size for equally precise.
        if sampling.rotate is None:
            sizes = [1] if hypothesis.averaged is None else np.bincount(hypothesis.averaged)
            return not np.ptp(sizes) and hypothesis.permutations.total < sampling.permutations
        return sampling.rotate

    def draws(
        self, trial: Trial, statistic: Callable[[GeneFits, MatchedSets], Floats]
    ) -> tuple[Draws, dict[str, Any]]:
        """`statistic` under each relabelling other than the true one, and how those were made."""
        if self.rotates(trial.comparison.hypothesis, trial.sampling):
            return _rotations(trial, statistic)
        permutations, sampling = trial.comparison.hypothesis.permutations, trial.sampling
        others = permutations.total - 1
        if not others:
            raise CannotAnalyse(
                "the design leaves no other way to label the samples", code="cannot_permute"
            )
        exhaustive = others <= sampling.permutations
        orders = (
            permutations.enumerated if exhaustive else partial(permutations.random, sampling.seed)
        )
        comparison, sets = trial.narrowed()
        n_units, n_genes = comparison.values.shape
        # A product of matrices visits some 200 elements in the time that a sort takes for one.
        products = comparison.values.size * (1 + permutations.covariates.shape[1]) // 200
        draws = Draws(
            partial(_relabelled, statistic, comparison, sets, orders),
            sampling,
            total=min(others, sampling.permutations),
            width=len(sets),
            n_genes=max(n_genes, n_units),
            cost=n_genes + n_units + len(sets.indices) + products,
        )
        n_draws = draws.total + exhaustive
        return draws, {"null": permutations.words, "draws": n_draws, "exhaustive": exhaustive}


class Rotation(SamplePermutation):
    """Turns the samples at random, which keeps the genes' correlation and never runs out of draws.

    The tested variable is replaced by a random direction among those that the design's other terms
    leave. Any statistic of the genes' fits is then judged as by `SamplePermutation`, whose
    `alternative` it takes. It is exact if the errors are normal, and suits few samples.

    Langsrud (2005), Statistics and Computing 15:53. In R: ``limma::roast`` and ``limma::romer``.
    """

    def rotates(self, hypothesis: Hypothesis, sampling: Sampling) -> bool:
        return True


def _rotations(
    trial: Trial, statistic: Callable[[GeneFits, MatchedSets], Floats]
) -> tuple[Draws, dict[str, Any]]:
    if (of_gene := trial.statistic.of_gene) is not None and of_gene.needs_groups:
        raise CannotAnalyse(
            f"{of_gene!r} needs two groups, which a rotation blends",
            advice("; use 't'"),
            code="needs_two_groups",
        )
    (comparison, sets), sampling = trial.narrowed(), trial.sampling
    n_units, n_genes = comparison.values.shape
    draws = Draws(
        partial(_rotated, statistic, comparison, sets, sampling.seed),
        sampling,
        total=sampling.permutations,
        width=len(sets),
        n_genes=max(n_genes, n_units),
        cost=n_genes + n_units + len(sets.indices) + comparison.values.size // 200,
    )
    return draws, {"null": ROTATIONS, "draws": draws.total, "exhaustive": False}


def _rotated(
    statistic: Callable[[GeneFits, MatchedSets], Floats],
    comparison: Comparison,
    sets: MatchedSets,
    seed: int,
    rows: slice,
) -> Floats:
    normal = special.ndtri(uniforms(seed, rows, len(comparison.values)).clip(min=1e-17))
    # So that a reversed contrast gets the mirror image of every draw.
    tested = comparison.hypothesis.direction
    directions = comparison.hypothesis.adjust(normal.T) * np.sign(tested[np.abs(tested) > 1e-8][0])
    return statistic(
        comparison.fit_along((directions / np.linalg.norm(directions, axis=0)).T), sets
    )


class GeneSampling(Resampled):
    """Keeps the scores, and draws random sets of the same size from all genes.

    Random sets are not correlated as real ones are, so the p-value is too small for those.

    Parameters
    ----------
    alternative
        "two-sided" (the distance from the draws' mean), "greater" or "less". By default a statistic
        whose sign is a direction is tested on both sides, and any other in its upper tail.
    """

    def model(self, statistic: SetStatistic) -> StatisticalModel:
        return GENE_SAMPLING

    def outcome(self, trial: Trial) -> Outcome:
        sampling, n_genes = trial.sampling, len(trial.scores)
        sizes, size_of_set = np.unique(trial.sets.sizes, return_inverse=True)
        # A draw shuffles the scores, and its first m genes stand for every set of size m.
        indices = np.concatenate([np.arange(size, dtype=np.intc) for size in sizes])
        genes = trial.sets.genes[: None if trial.statistic.of_set.competitive else sizes[-1]]
        offsets = np.append(0, sizes.cumsum())
        firsts = MatchedSets(pd.Index(sizes), genes, indices, offsets, np.ones(len(indices)))
        draws = Draws(
            partial(_sampled, trial.statistic, trial.scores, firsts, sampling.seed),
            sampling,
            total=sampling.permutations,
            width=len(sizes),
            n_genes=len(genes),
            cost=n_genes + len(indices) + len(trial.sets),
        )
        facts = {"null": "random sets of genes", "draws": draws.total, "exhaustive": False}
        with draws.twice() as (first, second):
            centre = sum(np.nansum(some, axis=0) for some in first) / draws.total
            by_set = (some[:, size_of_set] for some in second)
            return self.tally(trial, by_set, facts, np.asarray(centre)[size_of_set])


def _relabelled(
    statistic: Callable[[GeneFits, MatchedSets], Floats],
    comparison: Comparison,
    sets: MatchedSets,
    orders: Callable[[slice], Integers],
    rows: slice,
) -> Floats:
    return statistic(comparison.fit(orders(rows)), sets)


def _sampled(
    statistic: Statistic, scores: Floats, firsts: MatchedSets, seed: int, rows: slice
) -> Floats:
    orders = random_genes(seed, rows, len(scores), firsts.sizes[-1])
    return statistic.of_scores(scores[orders[:, : len(firsts.genes)]], firsts)
