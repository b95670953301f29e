"""The four classic scores against GSVA 2.0.0."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

CASES = {
    "gsva_values": cp.GSVA(),
    "gsva_counts": cp.GSVA(),
    "gsva_values_none": cp.GSVA(kernel="none"),
    "gsva_tied_none": cp.GSVA(kernel="none"),
    "gsva_values_kuiper": cp.GSVA(score_type="kuiper"),
    "gsva_values_max_deviation": cp.GSVA(score_type="max_deviation"),
    "gsva_values_exponent_0.5": cp.GSVA(exponent=0.5),
    "ssgsea_values": cp.SSGSEA(),
    "ssgsea_tied": cp.SSGSEA(),
    "ssgsea_missing": cp.SSGSEA(),
    "ssgsea_values_raw_exponent_0.75": cp.SSGSEA(exponent=0.75, normalize=False),
    "zscore_values": cp.CombinedZScores(),
    "zscore_tied": cp.CombinedZScores(),
    "zscore_missing": cp.CombinedZScores(),
}


def assert_matches(got, wanted, tolerance=1e-10):
    assert list(got.columns) == list(wanted.index)
    np.testing.assert_allclose(got, wanted.T, rtol=0, atol=tolerance)


def with_signs_of(got, wanted):
    return got * np.sign((got.to_numpy() * wanted.T.to_numpy()).sum(axis=0))


@pytest.mark.parametrize("name", CASES)
def test_simulated(name, small, small_sets):
    data = small(f"input_{name.split('_')[1]}").T
    assert_matches(CASES[name].score(data, small_sets).scores.to_pandas(), small(name))


def test_simulated_plage(small, small_sets):
    got = cp.plage(small("input_values").T, small_sets).to_frame().drop(columns="single")
    wanted = small("plage_values").drop("single")
    assert_matches(with_signs_of(got, wanted), wanted)


@pytest.mark.parametrize(
    ("name", "method"),
    {
        "gsva": cp.gsva,
        "ssgsea": cp.ssgsea,
        "zscore": cp.combined_z_scores,
        "plage": cp.plage,
    }.items(),
)
def test_p53(name, method, shared, real):
    data = cp.read_expression(shared / "data" / "gsea" / "P53_collapsed_symbols.gct.gz")
    sets = cp.read_gene_sets(shared / "data" / "gsea" / "c2.symbols.gmt")
    got, wanted = method(data, sets, min_size=2).to_frame(), real(f"p53_{name}")
    assert_matches(with_signs_of(got, wanted) if name == "plage" else got, wanted)


def test_proteins_with_missing_values(shared, real, reactome):
    data = pd.read_csv(shared / "data" / "proteomics" / "costa_log2.tsv", sep="\t", index_col=0).T
    assert_matches(cp.ssgsea(data, reactome, min_size=5).scores.to_pandas(), real("costa_ssgsea"))


def test_monocytes(kang, real, reactome):
    scores = cp.gsva(kang, reactome, min_size=5)
    assert_matches(scores.to_frame("CD14+ Monocytes"), real("kang_cd14_gsva"))


def test_mammary_counts(mammary, shared, real):
    sets = cp.read_gene_sets(shared / "data" / "gene_sets" / "mouse.reactome.gmt")
    scores, wanted = (
        cp.gsva(mammary, sets, values="counts", min_size=5),
        real("mammary_gsva_poisson"),
    )
    assert scores.learned.loc["bulk", "kernel"] == "poisson"
    assert_matches(scores.to_frame(), wanted, tolerance=1e-4)
    assert (abs(scores.to_frame().to_numpy() - wanted.T.to_numpy()) <= 1e-10).mean() >= 0.99
