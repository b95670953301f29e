"""What the tests from lists take, refuse and claim."""

from math import comb

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

GENES = pd.Index([f"g{number}" for number in range(2000)])
RANKING = pd.Series(np.sort(np.random.default_rng(0).normal(size=2000))[::-1], GENES)
SETS = {"top": GENES[:60:3], "part": GENES[6:60:9], "spread": GENES[::50], "low": GENES[-200::8]}
RANKED = [cp.preranked_gsea, cp.preranked_camera]


def from_list(ranking, sets, **options):
    return cp.over_representation(
        ranking.nlargest(100).index, sets, universe=ranking.index, **options
    )


@pytest.mark.parametrize("test", RANKED)
def test_a_ranking_that_ranks_nothing_is_refused_with_its_genes(test):
    cases = {
        r"'g0'.*all equal": RANKING * 0,
        r"'g3'.*inf.*p is 0": RANKING.mask(GENES == "g3", np.inf),
        r"'g3'.*dropna": RANKING.mask(GENES == "g3"),
        r"more than once: 'g3'": RANKING.rename({"g4": "g3"}),
        "holds p-values": RANKING.rank(pct=True).rename("adj.P.Val"),
        "index must hold the genes": RANKING.reset_index(drop=True),
    }
    for message, ranking in cases.items():
        with pytest.raises(ValueError, match=message):
            test(ranking, SETS)


@pytest.mark.parametrize("test", RANKED)
def test_the_order_of_the_input_and_numbers_as_text_change_nothing(test):
    tied = RANKING.round(1)
    assert test(tied.sample(frac=1, random_state=0).astype(str), SETS) == test(tied, SETS)


def test_the_result_depends_on_the_seed_alone():
    one, two = (cp.preranked_gsea(RANKING, SETS, threads=threads) for threads in (1, 2))
    assert one == two != cp.preranked_gsea(RANKING, SETS, seed=1)


def test_statistics_of_one_sign_give_no_nan_and_a_hint():
    result = cp.preranked_gsea(np.exp(3 * RANKING), SETS | {"large": GENES[-1200:]})
    assert result.table()[["statistic", "p_value", "normalized_score"]].notna().all(axis=None)
    assert "alternative='greater'" in repr(result)


def test_an_outlier_or_the_scale_of_the_statistics_makes_no_finding():
    random = np.random.default_rng(0)
    sets = {str(number): random.choice(GENES[1:], 100, replace=False) for number in range(200)}
    outlying = RANKING.mask(GENES == "g0", 1e12)
    assert cp.preranked_gsea(outlying, sets).table()["adjusted_p_value"].min() > 0.05
    plain, tiny = (cp.preranked_gsea(RANKING * scale, sets).table() for scale in (1, 2.0**-900))
    pd.testing.assert_frame_equal(tiny, plain)


def test_a_ranking_of_significant_genes_alone_is_pointed_out():
    assert "genes were left out" in repr(cp.preranked_camera(RANKING[RANKING.abs() > 1.5], SETS))


def exact_unweighted_share(n_genes, size, score):
    """The share of all sets whose walk of equal steps reaches the score, by counting paths."""
    below = np.ones(n_genes - size + 1, dtype=object)
    for members in range(1, size + 1):
        heights = members / size - np.arange(len(below)) / (n_genes - size)
        below = np.cumsum(below * (heights < score - 1e-9))
    return (comb(n_genes, size) - below[-1]) / comb(n_genes, size)


@pytest.mark.parametrize(
    "members", [GENES[:600:20], GENES[:100:4], GENES[:440:7], GENES[:7]], ids=len
)
def test_p_values_are_within_their_error_of_the_exact_ones(members):
    rows = pd.concat(
        cp.preranked_gsea(
            RANKING, {"set": members}, exponent=0, alternative="greater", seed=seed
        ).table()
        for seed in range(8)
    )
    exact = exact_unweighted_share(len(GENES), len(members), rows["statistic"].iloc[0])
    errors = np.log2(rows["p_value"] / exact) / rows["log2_error"]
    assert 1e-50 < exact < 1e-10
    assert np.sqrt(np.square(errors).mean()) < 1.5


def test_the_search_ends_at_1e_50_and_says_so():
    result = cp.preranked_gsea(RANKING, {"set": GENES[:200:2]})
    assert result.table().loc[0, "p_value"] == 1e-50
    assert "ends at 1e-50" in repr(result)


def test_the_universe_is_used_as_it_is_given():
    universe = [f"g{number}" for number in range(10_000)]
    sets = {"set": [*universe[:250], *(f"x{number}" for number in range(50))], "all": universe}
    table = cp.over_representation(universe[240:340], sets, universe=universe).table()
    np.testing.assert_allclose(table["p_value"], [1.9136e-4, 1], rtol=1e-4)
    with pytest.raises(ValueError, match="no gene beyond the list"):
        cp.over_representation(universe[:300], sets, universe=universe[:300])
    with pytest.raises(ValueError, match="not in the universe"):
        cp.over_representation(["ENSG1", "ENSG2"], sets, universe=universe)


@pytest.mark.parametrize("test", [*RANKED, from_list])
def test_a_result_collapses_saves_and_plots(test, tmp_path):
    test(RANKING, SETS).save(tmp_path / "result.nc")
    result = cp.load(tmp_path / "result.nc")
    assert result.collapsed().set_index("gene_set").loc["part", "collapsed_into"] == "top"
    assert "does NOT allow" in repr(result)
    assert "reference=" in repr(result)
    assert len(result.distinct_findings())
    assert cp.plot_pathways(result).collections
    if test is not from_list:
        assert "top" in cp.plot_enrichment(result, "top").get_title()
        assert cp.plot_volcano(result).collections


@pytest.mark.parametrize("test", [*RANKED, from_list])
def test_a_reference_takes_away_what_correlation_alone_gives(test):
    random = np.random.default_rng(0)
    sets = {f"set {start}": GENES[start : start + 40] for start in range(0, 2000, 40)}

    def samples(n):
        shared = 0.5 * random.normal(size=(n, 50)).repeat(40, axis=1)
        return pd.DataFrame(shared + random.normal(size=(n, 2000)), columns=GENES)

    ranking, reference = samples(1).iloc[0], samples(30).drop(columns=GENES[-25:])
    ranking[sets["set 0"]] += 3.5
    naive, allowed = test(ranking, sets), test(ranking, sets, reference=reference)
    assert (naive.table()["adjusted_p_value"] < 0.05).sum() > (1 if test is not from_list else 0)
    assert allowed.table().query("adjusted_p_value < 0.05")["gene_set"].tolist() == ["set 0"]
    assert allowed.table()["variance_factor"].median() == pytest.approx(1 + 39 * 0.2, rel=0.2)
    assert allowed.dropped["name"].tolist() == ["set 1960"]
    assert allowed.model.survives_correlation
    assert "So few" in repr(test(ranking, sets, reference=reference[:5]))
    for other, message in (reference.T, "transposed"), (reference[:3], "at least 4"):
        with pytest.raises(ValueError, match=message):
            test(ranking, sets, reference=other)


def test_a_large_tie_does_not_gather_a_family_of_genes():
    genes, n_found = [f"GN{number:04}" for number in range(2000)], np.zeros(2, int)
    for seed in range(20):
        capped = pd.Series(np.random.default_rng(seed).normal(size=2000), genes).clip(-0.7, 0.7)
        n_found += [
            cp.preranked_gsea(capped, {"family": genes[:150]}, as_in_r=r).table()["p_value"][0]
            < 0.05
            for r in (True, False)
        ]
    assert n_found[0] > 15
    assert n_found[1] <= 3
