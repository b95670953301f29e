"""The blocked solution of mlm's model, against one eigendecomposition."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cytepool import MatchedSets
from cytepool.scoring.methods import joint_model


def check(weights, block):
    """Returns the number of dependencies among the columns of the genes x sets `weights`."""
    stored, (n_genes, n_sets) = sparse.csc_array(weights), weights.shape
    names = pd.RangeIndex(n_sets), pd.RangeIndex(n_genes)
    with mock.patch.object(joint_model, "BLOCK", block):
        model = joint_model.JointModel(
            MatchedSets(*names, stored.indices, stored.indptr, stored.data)
        )
    lengths = np.linalg.norm(weights, axis=0)
    centred = (weights - weights.mean(axis=0)) / lengths
    sizes, vectors = np.linalg.eigh(centred.T @ centred)
    kept = sizes > joint_model.NEGLIGIBLE * max(sizes[-1], 1)
    assert max(model.residual_df, 0) == max(n_genes - 1 - kept.sum(), 0)
    if model.residual_df > 0:
        null, got = vectors[:, ~kept], model.null_space
        np.testing.assert_allclose(got @ got.T, null @ null.T, atol=1e-8)
        own = (null**2).sum(axis=1) < 1e-10
        np.testing.assert_array_equal(model.determined, own)
        variances = (vectors[:, kept] ** 2 / sizes[kept]).sum(axis=1) / lengths**2
        tolerance = 1e-13 / sizes[kept].min(initial=1)
        np.testing.assert_allclose(model.unscaled_variances[own], variances[own], rtol=tolerance)
    return (~kept).sum()


@given(st.integers(0, 2**32), st.integers(3, 40), st.integers(1, 30), st.integers(1, 12))
def test_any_sets(seed, n_genes, n_sets, block):
    random = np.random.default_rng(seed)
    weights = 1.0 * (random.random((n_genes, n_sets)) < random.choice([0.05, 0.3, 0.95]))
    weights[random.integers(n_genes, size=n_sets), np.arange(n_sets)] = 1
    if random.random() < 0.5:
        weights *= random.lognormal(size=weights.shape)
    sums = weights[:, random.integers(n_sets, size=(random.integers(4), 2))].sum(axis=2)
    check(random.permutation(np.hstack([weights, sums]), axis=1), block)


@pytest.mark.parametrize(("difference", "n_dependent"), [(1e-2, 0), (1e-4, 0), (1e-9, 1)])
@pytest.mark.parametrize("block", [1, 4, 256])
def test_sets_that_are_nearly_the_same(difference, n_dependent, block):
    weights = np.random.default_rng(0).normal(size=(50, 10))
    weights[:, 7] = weights[:, 2] + difference * weights[:, 7]
    assert check(weights, block) == n_dependent


@pytest.mark.parametrize("block", [1, 7, 256])
def test_a_dependency_that_no_single_pivot_shows(block):
    assert check(np.eye(90, 60) - 2 * np.eye(90, 60, k=1), block) == 1


def test_many_sets_on_few_of_the_genes():
    weights = np.zeros((400, 150))
    weights[:100] = np.random.default_rng(0).normal(size=(100, 150))
    assert check(weights, 16) == 50
