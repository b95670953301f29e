"""The kernels for sparse cells, against NumPy twins that work on the dense matrix."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from cytepool import RankedCells
from cytepool._ext import nonzeros
from cytepool.data.genes.memberships import Memberships, places_in

SEEDS, KINDS = st.integers(0, 2**32), st.sampled_from([np.int32, np.int64, np.float32, np.float64])


def draw(seed, kind=float, lowest=-3):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 9), random.choice([2, 30, 3000])
    values = random.integers(lowest, random.choice([4, 10**6]), shape)
    values *= random.random(shape) < random.choice([0, 0.3, 1], (shape[0], 1))
    sets = (random.random((shape[1], 4)) < 0.3) * random.choice([1, -2.5], 4)
    return values.astype(kind), sets


@given(SEEDS, KINDS)
def test_sums_of_gains_by_rank(seed, kind):
    values, sets = draw(seed, kind)
    first, last = (stats.rankdata(-values, method, axis=1) for method in ("min", "max"))
    got = RankedCells(sparse.csr_array(values)).sums(lambda a, b: a + 3 * b, sparse.csr_array(sets))
    np.testing.assert_array_equal(got, (first + 3 * last) @ sets)


@given(SEEDS, KINDS)
def test_sums_of_values(seed, kind):
    values, sets = draw(seed, kind)
    np.testing.assert_array_equal(
        Memberships(sets).sums_of(sparse.csr_array(values)), values @ sets
    )


@given(SEEDS)
def test_shares_at_or_below(seed):
    random = np.random.default_rng(seed)
    new, known = (
        [np.sort(1.0 * random.integers(0, 6, n)) for n in random.integers(0, 9, 5)] for _ in "ab"
    )
    flat = [
        part
        for own in (new, known)
        for part in (np.concatenate(own), np.cumsum([0, *map(len, own)]))
    ]
    wanted = [
        old.searchsorted(own, "right") / max(len(old), 1)
        for own, old in zip(new, known, strict=True)
    ]
    np.testing.assert_array_equal(nonzeros.shares_at_or_below(*flat), np.concatenate(wanted))


@given(SEEDS)
def test_extremes(seed):
    values, sets = draw(seed, lowest=0)
    values, inside = values % 7, sets != 0
    inside[0], inside[1] = True, False
    ranked, members = RankedCells(sparse.csr_array(values)), Memberships(1.0 * inside)
    weights = np.zeros(len(ranked.sizes))
    weights[ranked.groups] = 1 + ranked.cells.data
    totals, outsiders = (1 + values) @ inside, 1.0 * (~inside).sum(axis=0)
    by_rank = ranked.groups, ranked.above, ranked.sizes, weights
    got = nonzeros.extremes(
        *places_in(ranked.cells), *by_rank, members.starts, members.sets, totals, outsiders
    )

    steps = (1 + values)[..., None] * inside / totals[:, None] - ~inside / outsiders
    heights = np.array([(steps * (values >= level)[..., None]).sum(axis=1) for level in range(8)])
    np.testing.assert_allclose(got, [heights.max(axis=0), -heights.min(axis=0)], atol=1e-12)


def test_any_sparse_matrix_is_tidied_first():
    untidy = sparse.csr_array(([3, 0, 2], [0, 1, 0], [0, 3]), (1, 4), dtype=np.uint16)
    for cells in (untidy, sparse.csc_matrix(untidy)):
        ranks = RankedCells(cells).sums(lambda first, last: (first + last) / 2, sparse.eye_array(4))
        assert ranks.tolist() == [[1, 3, 3, 3]]
