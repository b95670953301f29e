"""The tests from lists against fgsea and limma."""

from pathlib import Path

import numpy as np
import pytest

import cytepool as cp

SETS = cp.read_gene_sets(Path(__file__).parents[2] / "reference" / "input_lists_sets.gmt")
WALKS = {
    "std": {},
    "pos": {"alternative": "greater"},
    "neg": {"alternative": "less"},
    "unweighted": {"exponent": 0},
    "other_exponent": {"exponent": 2},
    "tied": {},
}
REAL = {"example": "gene_sets/mouse.reactome.gmt", "p53": "gsea/c2.symbols.gmt"}


def by_set(result):
    return result.table().set_index("gene_set")


def check_walks(got, wanted, smallest=1):
    got = got.loc[wanted.index]
    np.testing.assert_allclose(got["statistic"], wanted["es"], atol=1e-5)
    assert got["n_genes"].tolist() == wanted["n_genes"].tolist()
    moves = wanted["es"].abs() > 1e-9
    assert (
        got["leading_edge"].map(",".join)[moves].tolist() == wanted["leading_edge"][moves].tolist()
    )
    assert (abs(got["normalized_score"] - wanted["nes_mean"]) <= 6 * wanted["nes_sd"] + 1e-5).all()
    errors = abs(np.log2(got["p_value"]) - wanted["log2_p_mean"]) / (got["log2_error"] + 0.01)
    # Near 1, the stated error is 0, while fgsea counts walks that tie with a set's differently.
    near_one = wanted["log2_p_mean"] > np.log2(0.95)
    assert (got["p_value"][near_one] > 0.9).all()
    errors = errors[(wanted["n_genes"] >= smallest) & ~near_one]
    assert errors.max() < 4
    assert np.sqrt(np.square(errors).mean()) < 1.5


@pytest.mark.parametrize("name", WALKS)
def test_gsea(name, small):
    ranking = small("input_lists_ranking")["tied" if name == "tied" else "statistic"]
    result = cp.preranked_gsea(ranking, SETS, as_in_r=name == "tied", **WALKS[name])
    wanted = small(f"lists_fgsea_{name}")
    if name == "tied":
        assert result.dropped["name"].tolist() == ["zeros"]
        # fgsea's p-values of very small sets are unstable among zeros.
        check_walks(by_set(result), wanted.drop("zeros"), smallest=6)
    else:
        check_walks(by_set(result), wanted)


def check_camera(ranking, sets, wanted, **sizes):
    options = {
        "p_value": {},
        "other_correlation_p": {"correlation": 0.05},
        "ranks_p": {"ranks": True},
        "ranks_independent_p": {"ranks": True, "correlation": 0},
    }
    for column, own in options.items():
        got = by_set(cp.preranked_camera(ranking, sets, **own, **sizes)).loc[wanted.index]
        np.testing.assert_allclose(got["p_value"], wanted[column].clip(upper=1), rtol=1e-8)
        direction = wanted["ranks_direction" if "ranks" in own else "direction"].str.lower()
        assert (got["direction"] == direction)[got["p_value"] < 1].all()


@pytest.mark.parametrize(("column", "name"), [("statistic", ""), ("tied", "_tied")])
def test_camera(column, name, small):
    check_camera(small("input_lists_ranking")[column], SETS, small(f"lists_camera_pr{name}"))


def check_overlaps(result, wanted):
    got = by_set(result).loc[wanted.index]
    for column in ("n_genes", "overlap", "fold_enrichment", "p_value"):
        np.testing.assert_allclose(got[column], wanted[column], rtol=1e-8)
    collapsed = result.collapsed().set_index("gene_set")["collapsed_into"]
    kept = wanted.index[wanted["collapsed_into"] == wanted.index]
    assert set(collapsed.index[collapsed == collapsed.index]) == set(kept)


def test_over_representation(small):
    genes = small("input_lists_ranking")
    listed = genes.index[genes["listed"] == 1]
    result = cp.over_representation([*listed, "x1"], SETS, universe=genes.index)
    check_overlaps(result, small("lists_fora"))
    assert result.dropped["name"].tolist() == ["x1"]
    annotated = genes.index.intersection(SETS.all_genes)
    result = cp.over_representation(listed, SETS, universe=annotated, min_size=10, max_size=500)
    check_overlaps(result, small("lists_fora_annotated"))


@pytest.mark.parametrize("name", REAL)
def test_real_rankings(name, shared, real):
    ranking, sets = (
        real(f"input_lists_{name}")["statistic"],
        cp.read_gene_sets(shared / "data" / REAL[name]),
    )
    sizes = {"min_size": 15, "max_size": 500}
    result = cp.preranked_gsea(ranking.sort_index(), sets, as_in_r=True, **sizes)
    check_walks(by_set(result), real(f"lists_{name}_fgsea"))
    check_camera(ranking, sets, real(f"lists_{name}_camera_pr"), **sizes)
    overlaps = cp.over_representation(
        ranking.nlargest(300).index, sets, universe=ranking.index, **sizes
    )
    check_overlaps(overlaps, real(f"lists_{name}_fora"))

    shares = real(f"lists_{name}_collapsed")["share_kept"]
    best = cp.preranked_gsea(ranking, sets.filter(list(shares.index))).collapsed(max_adjusted_p=1)
    is_kept = best.set_index("gene_set").eval("collapsed_into == index")
    assert abs(is_kept - shares).mean() < 0.2
