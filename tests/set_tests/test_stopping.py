"""A set stops drawing once it is plainly not significant."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cytepool import set_tests as st
from cytepool.set_tests.parts import resampling
from cytepool.set_tests.parts.tally import Tally

DRAWS = 1500


@pytest.fixture(scope="module")
def study(make):
    return make(group=["a", "b"] * 12)


@pytest.mark.parametrize("batch", [1, 7, 60])
def test_the_count_ends_at_one_draw_and_the_p_values_are_exact(batch):
    # Under the null hypothesis, the data are any one of 61 exchangeable values.
    values = np.random.default_rng(0).normal(size=(61, 5000))
    tally, gaps = Tally(values[0], enough=4), values[1:] - values[0]
    for start in range(0, 60, batch):
        tally.add(gaps[start : start + batch])
    reached = (gaps >= 0).cumsum(axis=0)
    wanted = np.where(reached[-1] >= 4, 4 / ((reached < 4).sum(axis=0) + 1), (1 + reached[-1]) / 61)
    np.testing.assert_array_equal(tally.p_values, wanted)
    for level in (1 / 61, 4 / 61, 4 / 20, 4 / 8):
        error = np.sqrt(level * (1 - level) / 5000)
        assert (wanted <= level).mean() == pytest.approx(level, abs=3 * error)


@pytest.mark.parametrize("method", ["gsea", "safe", "q2", "hotelling", st.GSA(moments="pooled")])
def test_stopping_changes_only_large_p_values(study, run, method, monkeypatch):
    table, result = run(study, method, permutations=DRAWS)
    assert "or until 100 were as extreme" in repr(result)
    assert "ended early once 100 were" in " ".join(result.describe_test())

    # Neither the other sets, the rounds nor the threads matter.
    monkeypatch.setattr(resampling, "FIRST_ROUND", 77)
    fewer = SimpleNamespace(**vars(study) | {"sets": {"rest": study.sets["rest"]}})
    for other in (study, fewer):
        again = run(other, method, permutations=DRAWS, threads=2)[0]["p_value"]
        pd.testing.assert_series_equal(again, table["p_value"][again.index], check_exact=True)

    monkeypatch.setattr(resampling, "ENOUGH", DRAWS + 1)
    whole = run(study, method, permutations=DRAWS)[0]["p_value"]
    assert table.loc["up", "p_value"] == whole["up"] < 0.05
    assert not table["p_value"].equals(whole)
    np.testing.assert_allclose(table["p_value"], whole, rtol=0.3)


def test_camera_s_statistic_stays_the_same_when_sets_stop_early(make, run, monkeypatch):
    study = make(n_genes=200, group=["a", "b"] * 10)
    random, genes = np.random.default_rng(0), study.data.columns
    study.data.iloc[:, :100] += np.outer(random.normal(size=20), np.linspace(2, 0, 100))
    study.sets = {f"set {at}": genes[at : at + 8] for at in range(0, 200, 8)}
    test = st.GeneSetTest("t", st.Camera().set_statistic, st.SamplePermutation())
    in_rounds = run(study, test, permutations=DRAWS)[0]["p_value"]
    monkeypatch.setattr(resampling, "FIRST_ROUND", DRAWS)
    pd.testing.assert_series_equal(in_rounds, run(study, test, permutations=DRAWS)[0]["p_value"])


def test_a_users_statistic_always_sees_every_set(study, run):
    class AmongSets(st.SetStatistic):
        def compute(self, scores, sets):
            assert len(sets) == len(study.sets)
            sums = scores @ sets.matrix
            return sums - sums.mean(axis=1, keepdims=True)

    test = st.GeneSetTest("t", AmongSets(), st.SamplePermutation())
    p_values = run(study, test, permutations=DRAWS)[0]["p_value"]
    assert p_values.min() < 100 / DRAWS < p_values.max()
