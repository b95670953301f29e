"""Each method's own rules and edge cases."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp
from cytepool.scoring.methods import distributions


@pytest.fixture
def data(small):
    return small("input_values").T


def test_auto_chooses_the_kernel_by_dtype_and_number_of_samples(small, small_sets):
    counts = small("input_counts").T

    def chosen(data, **settings):
        return cp.gsva(data, small_sets, **settings).learned["kernel"].item()

    assert chosen(counts) == chosen(counts.astype("Int64")) == "poisson"
    assert chosen(counts.astype(float)) == chosen(counts * 1.0, min_samples_without_kernel=15)
    assert chosen(counts.astype(float)) == "gaussian"
    assert chosen(counts, min_samples_without_kernel=14) == "none"


@pytest.mark.parametrize("value", [-1, 0.5])
def test_the_poisson_kernel_needs_counts(small, small_sets, value):
    counts = small("input_counts").T.astype(float)
    counts.iloc[2, 3] = value
    with pytest.raises(ValueError, match="needs counts"):
        cp.gsva(counts, small_sets, kernel="poisson")


def test_gsva_with_missing_values_follows_its_definition(small, small_sets):
    data = small("input_missing").T
    data.loc["s05"] = np.nan
    scores = cp.gsva(data, small_sets, kernel="none", min_size=7)
    shares = data.rank(method="max") / data.count()
    for sample, name in np.ndindex(14, scores.scores.shape[1]):
        order = shares.iloc[sample].dropna().sort_values(ascending=False, kind="stable").index
        inside = order.isin(small_sets[scores.scores["gene_set"][name].item()])
        wanted = np.nan
        if inside.sum() >= 7:
            rises = inside * abs(len(order) / 2 - np.arange(len(order), 0, -1))
            heights = np.cumsum(rises / rises.sum() - ~inside / (~inside).sum())
            wanted = max(heights.max(), 0) + min(heights.min(), 0)
        np.testing.assert_allclose(scores.scores[sample, name], wanted, atol=1e-12)
    assert "s05" not in scores.to_frame().index
    assert {("sample", "s05"), ("score", "partly_absent")} <= set(
        scores.dropped[["kind", "name"]].itertuples(index=False, name=None)
    )


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea, cp.combined_z_scores])
def test_one_missing_value_leaves_the_other_scores(method, data, small_sets):
    data.loc["s01", "g100"] = np.nan
    lost = method(data, small_sets).to_frame().isna()
    assert lost.loc["s01", "single"]
    assert not lost.iloc[1:].any(axis=None)
    assert not lost.loc["s01", [name for name in lost if "g100" not in small_sets[name]]].any()


def test_plage_refuses_missing_values(data, small_sets):
    data.loc["s02", "g100"] = np.nan
    with pytest.raises(ValueError, match="'g100' in the sample 's02'"):
        cp.plage(data, small_sets)


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea])
def test_a_set_of_every_gene_has_no_score(method, data, small_sets):
    scores = method(data, small_sets | {"all": data.columns})
    assert scores.scores.sel(gene_set="all").isnull().all()
    pd.testing.assert_frame_equal(scores.to_frame(), method(data, small_sets).to_frame())
    assert scores.dropped["reason"].tolist() == ["it holds every gene"]


def test_a_gsva_set_without_weight_has_no_score():
    # In the first sample B has the rank 2 of 4, which weighs nothing.
    data = pd.DataFrame({"A": [1, 2, 3.0], "B": [1, 2, 3], "C": [3, 2, 1], "D": [1, 2, 3]})
    scores = cp.gsva(data, {"B": ["B"]}, kernel="none", ties="order").scores
    assert scores.isnull().to_numpy().ravel().tolist() == [True, False, False]


def test_ssgsea_has_one_divisor_and_keeps_constant_genes(small_sets, data):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 300)), columns=data.columns)
    data["g001"] = 0.1
    raw, normalized = (cp.ssgsea(data, small_sets, normalize=flag) for flag in (False, True))
    assert normalized.learned["divisor"].item() == np.ptp(raw.scores.to_numpy())
    np.testing.assert_allclose(normalized.scores * np.ptp(raw.scores.to_numpy()), raw.scores)
    assert raw.n_genes.sel(gene_set="up") == 25
    alone = cp.ssgsea(data.iloc[[70]], {"up": small_sets["up"]}, normalize=False)
    assert alone.scores.item() == raw.to_frame().loc["70", "up"]


def test_z_scores_of_independent_genes_are_standard_normal():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 30)))
    scores = cp.combined_z_scores(data, {"set": range(25)}).to_frame()["set"]
    assert stats.kstest(scores, "norm").pvalue > 0.05


def test_plage_has_a_definite_sign(data, small_sets):
    scores = cp.plage(data, small_sets).to_frame()
    z = cp.combined_z_scores(data, small_sets).to_frame()
    assert (scores.corrwith(z) > 0).all()
    np.testing.assert_allclose([scores.sum(), (scores**2).sum() - 1], 0, atol=1e-12)
    np.testing.assert_allclose(scores["single"], z["single"] / np.sqrt(13))
    opposed = data[["g001"]].assign(later=data["g002"] - 3 * data["g001"])
    for order in (opposed, opposed.iloc[:, ::-1]):
        assert cp.plage(order, {"set": order.columns}).to_frame()["set"].corr(data["g001"]) > 0


def test_more_genes_than_16_bits_hold():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 70_000)))
    data.iloc[0, -50:] += 100
    sets = {"last": range(69_950, 70_000), "first": range(50)}
    for method in (cp.gsva, cp.ssgsea):
        assert method(data, sets).to_frame()["last"].argmax() == 0


def test_gsva_of_a_large_cohort_needs_less_memory_than_its_input():
    values = np.random.default_rng(0).normal(size=(2000, 3000))
    values[:, 0] = 1.0  # Dropping a constant gene must not copy the data.
    data = pd.DataFrame(values)
    sets = {start: range(start, start + 20) for start in range(750)}
    tracemalloc.start()
    cp.gsva(data, sets, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.size * 8


def test_the_public_ranks_and_walk(data, small_sets):
    class Walker(cp.Scorer):
        takes_missing_values = True

        def compute(self, values, sets, learned):
            highest, deepest = cp.walk_extremes(values, sets, weights=cp.rank_genes(values))
            for index, members in enumerate(sets):
                heights = cp.walk_path(values[0], members, cp.rank_genes(values)[0])[1]
                assert (heights.max(), -heights.min()) == (highest[0, index], deepest[0, index])
            return highest - deepest

    data.iloc[0, 0] = np.nan
    assert Walker().score(data, small_sets).scores.notnull().all()
    tied = data.round().to_numpy()
    for ties in ("average", "min", "max"):
        wanted = stats.rankdata(tied, ties, axis=1, nan_policy="omit")
        np.testing.assert_array_equal(cp.rank_genes(tied, ties), wanted)


def test_a_gene_without_counts_is_constant_when_the_filter_is_off(small, small_sets):
    counts = small("input_counts").T.assign(g001=0)
    cube = cp.Cube.from_counts(counts, small("input_samples"), condition="condition")
    reasons = cp.gsva(cube, small_sets, expression_filter=None).dropped.set_index("name")["reason"]
    assert reasons["g001"] == "constant across the samples"


def test_a_gene_without_values_is_not_counted_in_a_set(data):
    sets = {"two": ["g001", "g002"], "three": ["g001", "g002", "g003"]}
    fitted = cp.GSVA().fit(data, sets)
    for scores in (
        cp.ssgsea(data.assign(g003=np.nan), sets),
        fitted.score(data.drop(columns="g003")),
    ):
        assert scores.genes["three"] == scores.genes["two"]
        assert "g003" in scores.dropped["name"].tolist()


@pytest.mark.parametrize("name", ["input_values", "input_counts"])
def test_splitting_a_large_cohort_s_samples_changes_no_bit(name, small, small_sets, monkeypatch):
    whole = cp.gsva(small(name).T, small_sets)
    monkeypatch.setattr(distributions, "MOST_PAIRS", {"gaussian": 60, "poisson": 60})
    assert cp.gsva(small(name).T, small_sets).scores.equals(whole.scores)


def test_the_public_walk_refuses_columns_that_do_not_exist():
    with pytest.raises(ValueError, match="from 0 to 3"):
        cp.MatchedSets(pd.Index(["a"]), pd.Index(list("wxyz")), [1, 4], [0, 2], np.ones(2))
    with pytest.raises(ValueError, match="from 0 to 3"):
        cp.walk_path([1.0, 2, 3, 4], [True, False, True, False])


def test_plage_of_two_equally_strong_patterns_ignores_the_order_of_the_genes():
    data = pd.DataFrame({"A": [6.0, 6.0, 4.0, 4.0], "B": [6.0, 4.0, 6.0, 4.0]})
    one, other = (cp.plage(data[list(own)], {"set": list(own)}).scores for own in ("AB", "BA"))
    np.testing.assert_allclose(one, other, atol=1e-12)
