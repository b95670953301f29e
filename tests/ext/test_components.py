"""Lanczos's method against a singular value decomposition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytepool._ext import components


def twin(z):
    vectors, values, _ = np.linalg.svd(z, full_matrices=False)
    return vectors[:, 0] / values[0]


def loadings(z, sets):
    offsets = np.cumsum([0, *map(len, sets)], dtype=np.intp)
    start = np.random.default_rng(0).standard_normal(len(z))
    members = np.concatenate(sets).astype(np.intc)
    got = components.first_loadings(z, members, offsets, start[members])
    return np.split(got, offsets[1:-1])


def check(z, sets, tolerance=1e-12):
    for got, genes in zip(loadings(z, sets), sets, strict=True):
        wanted = twin(z[genes])
        np.testing.assert_allclose(got * np.sign(got @ wanted), wanted, rtol=0, atol=tolerance)
        np.testing.assert_array_equal(got, loadings(z, [genes])[0])


@given(st.integers(0, 2**32), st.integers(1, 70), st.integers(2, 70), st.sampled_from([0, 1, 1e6]))
def test_equals_its_twin(seed, n_genes, n_samples, strength):
    random = np.random.default_rng(seed)
    z = random.normal(size=(n_genes, n_samples))
    z += strength * np.outer(random.normal(size=n_genes), random.normal(size=n_samples))
    z = z[random.integers(n_genes, size=n_genes)]  # with repeated genes
    sizes = random.integers(1, n_genes + 1, 3)
    check(z / z.std(), [random.choice(n_genes, size, replace=False) for size in sizes])


@pytest.mark.parametrize("shape", [(1500, 30), (30, 1500), (400, 400)])
def test_noise_in_large_sets(shape):
    check(np.random.default_rng(0).normal(size=shape), [np.arange(shape[0])], 1e-14)


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-8, 1e-4])
def test_two_patterns_of_nearly_equal_strength(gap):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(40, 40)))
    z = left * [1 + gap, 1, *np.linspace(0.9, 0, 38)] @ right
    scores = loadings(z, [np.arange(40)])[0] @ z
    np.testing.assert_allclose(z.T @ z @ scores, (1 + gap) ** 2 * scores, rtol=0, atol=1e-14)
    assert scores @ scores == pytest.approx(1, abs=1e-14)


def test_too_short_a_start_is_refused():
    with pytest.raises(ValueError, match="shapes"):
        components.first_loadings(np.eye(2), np.intc([0, 1]), np.intp([0, 2]), np.ones(1))
