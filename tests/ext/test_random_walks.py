"""The walks of random sets, against a NumPy twin that takes every step."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cytepool._ext import random_walks


def twin(weights, members):
    inside = np.isin(np.arange(len(weights)), members)
    heights = (
        np.cumsum(weights * inside) / weights[inside].sum() - np.cumsum(~inside) / (~inside).sum()
    )
    return max(heights.max(), 0), max(-heights.min(), 0)


@given(st.integers(0, 2**32), st.integers(2, 90))
def test_the_walk_of_some_prefixes(seed, n_genes):
    random = np.random.default_rng(seed)
    weights = random.integers(1, 1000, n_genes, dtype=np.intc)
    sizes = np.unique(random.integers(1, n_genes, 4, dtype=np.intc))
    draws = np.array([random.permutation(n_genes)[: sizes[-1]] for _ in range(32)], dtype=np.intc)
    for run in np.split(draws, sizes, axis=1):
        run.sort()
    wanted = [[twin(weights, draw[:size]) for draw in draws] for size in sizes]
    got = random_walks.prefix_extremes(weights, draws, sizes)
    np.testing.assert_allclose(np.dstack(got), wanted, atol=1e-6)


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_a_climb_keeps_true_sets_and_counts_them_as_the_twin_does(seed, size):
    weights = np.random.default_rng(seed).integers(1, 1000, 50, dtype=np.intc)
    sets = random_walks.Population(weights, size, seed)
    reached = sets.climb(np.array([0.77]), False, np.full(60, 5, dtype=np.intc))[2]
    assert (np.diff(sets.members()) > 0).all()
    highest, deepest = np.transpose([twin(weights, members) for members in sets.members()])
    assert reached[0] == ((highest >= 0.77) & (highest >= deepest)).sum()


def test_mixing_leaves_the_sets_above_a_threshold_uniform():
    weights = np.arange(12, 0, -1, dtype=np.intc) ** 2
    far = [members for members in combinations(range(12), 3) if twin(weights, members)[0] >= 0.85]
    drawn = []
    for seed in range(30):
        sets = random_walks.Population(weights, 3, seed)
        sets.climb(np.array([0.85]), True, np.full(60, 100, dtype=np.intc))
        drawn += map(tuple, sets.members())
    assert stats.chisquare([drawn.count(members) for members in far]).pvalue > 0.01
