"""How rarely a random set of genes has an enrichment score, even if that is once in 1e50.

A first pass draws random sets. Where too few of them reach the score, multilevel splitting halves
the share of sets that it looks at, again and again (Korotkevich et al. 2021, bioRxiv 060012).
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats, Integers
from cytepool._common.parallel import run_each
from cytepool._ext import random_walks
from cytepool.set_tests.parts.set_statistics import ratio

SMALLEST_P = 1e-50
# The kernels' walks have single precision, and whole weights.
SLACK = 2e-6
FEWEST_ON_SIDE = 10


class FirstPass(NamedTuple):
    """By set: the draws `on_side` of zero with its score, their `mean` size, and those `beyond`."""

    on_side: Integers
    mean: Floats
    beyond: Integers

    @property
    def p_values(self) -> Floats:
        return (self.beyond + 1) / (self.on_side + 1)


@dataclass(frozen=True, eq=False)
class RandomSets:
    """The null distribution of a ranking, whose genes have these `weights` from the top down."""

    weights: Floats
    seed: int
    one_sided: bool

    def first_pass(
        self, scores: Floats, rises: np.ndarray, sizes: Integers, n_draws: int
    ) -> FirstPass:
        """The first k genes of a draw stand for every set of k genes."""
        random, distinct = np.random.default_rng(self.seed), np.unique(sizes).astype(np.intc)
        draws = np.empty((n_draws, distinct[-1]), dtype=np.intc)
        for draw in draws:
            draw[:] = random.choice(len(self.weights), len(draw), replace=False)
        for run in np.split(draws, distinct[:-1], axis=1):
            run.sort()
        weights = self.whole_weights(distinct[-1])
        highest, deepest = random_walks.prefix_extremes(weights, draws, distinct)
        found = FirstPass(*np.zeros((3, len(scores))))
        for (size, up), sets in _groups(sizes, rises).items():
            row = distinct.searchsorted(size)
            this_side, other = (highest[row], deepest[row])[:: 1 if up else -1]
            drawn = np.sort(this_side[self.one_sided | (this_side >= other)])
            # Where all statistics have one sign, hardly a walk goes further to the other side.
            typical = drawn if len(drawn) >= FEWEST_ON_SIDE else this_side
            found.on_side[sets], found.mean[sets] = len(drawn), typical.mean(dtype=float)
            found.beyond[sets] = len(drawn) - drawn.searchsorted(np.abs(scores[sets]) - SLACK)
        return found

    def judge(
        self,
        scores: Floats,
        rises: np.ndarray,
        sizes: Integers,
        n_draws: int,
        executor: Executor | None,
    ) -> tuple[Floats, Floats, Floats]:
        """The normalized scores, the p-values, and the standard errors of their log2."""
        first = self.first_pass(scores, rises, sizes, n_draws)
        p_values = first.p_values
        errors = np.sqrt(_trigamma(first.beyond + 1) - _trigamma(n_draws + 1)) / np.log(2)
        rare = np.flatnonzero(_splitting_error((first.beyond + 1) / (n_draws + 1)) < errors)
        # One climb serves all sets of a size and a sign.
        groups = {key: rare[sets] for key, sets in _groups(sizes[rare], rises[rare]).items()}
        jobs = [(*key, np.abs(scores[sets])) for key, sets in groups.items()]
        shares = run_each(
            partial(_shares_reaching, self), jobs, label="p-values", executor=executor
        )
        for sets, share in zip(groups.values(), shares, strict=True):
            p_values[sets] = np.minimum(share * (n_draws + 1) / (first.on_side[sets] + 1), 1)
            errors[sets] = _splitting_error(np.maximum(share, 1e-300))
        errors[p_values < SMALLEST_P] = np.nan
        normalized = ratio(scores, first.mean)
        return normalized, np.maximum(p_values, SMALLEST_P), errors

    def whole_weights(self, size: int) -> Integers:
        """For sets up to this size. The 1 gives equal steps to a set whose weights are all zero."""
        heaviest = np.partition(self.weights, -size)[-size:].sum()
        return (np.rint(self.weights * (2**30 / (heaviest or 1))) + 1).astype(np.intc)


def _shares_reaching(null: RandomSets, job: tuple[int, bool, Floats]) -> Floats:
    """The share of all sets of a size whose walk goes as far as each of the scores."""
    size, rises, scores = job
    weights = null.whole_weights(size)
    seed = np.random.SeedSequence([null.seed, size, rises]).generate_state(1, np.uint64)[0]
    # A walk that falls is one that rises through the reversed ranking.
    sets = random_walks.Population(weights if rises else weights[::-1].copy(), size, seed)
    order = np.argsort(scores)
    kept, levels, reached = sets.climb(scores[order] - SLACK, null.one_sided, _tries(size))
    whole = special.digamma(random_walks.N_SETS + 1)
    logs = np.append(0, np.cumsum(special.digamma(kept + 1) - whole))[levels]
    shares = np.empty(len(scores))
    shares[order] = np.exp(logs + special.digamma(np.maximum(reached, 1)) - whole)
    # One set of all has every gene at the top, and splitting can miss so fine a needle.
    only_one = np.exp(np.log(len(weights) + 1) + special.betaln(len(weights) - size + 1, size + 1))
    is_that_one = (scores > 1 - 1e-12) & null.weights.all()
    return np.where(is_that_one, only_one, np.maximum(shares, only_one))


def _tries(size: int) -> Integers:
    """Swaps for each level. Far out, the sets crowd at the threshold and few reorder them."""
    levels = np.arange(int(-np.log2(SMALLEST_P)) + 12)
    # The few genes of a small set must each find a rare place.
    return (48 + min(4000 / size**2, 200) + size / (levels + 1)).astype(np.intc)


def _splitting_error(shares: Floats) -> Floats:
    """Each halving adds the variance of a median's log, here as for 101 sets."""
    return np.sqrt(np.floor(1 - np.log2(shares)) * (_trigamma(51) - _trigamma(102))) / np.log(2)


def _groups(sizes: Integers, rises: np.ndarray) -> dict[tuple[int, bool], Integers]:
    places = pd.Series(sizes).groupby(2 * sizes + rises).indices
    return {(int(key) // 2, bool(key % 2)): rows for key, rows in places.items()}


def _trigamma(x: Floats | float) -> Floats:
    return special.polygamma(1, x)
