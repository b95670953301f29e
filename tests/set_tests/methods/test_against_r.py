"""Agreement with R, and the p53 study."""

import numpy as np
import pytest

import cytepool as cp
from cytepool.set_tests import GSEA, Camera


def by_set(data, sets, design, method, expected):
    result = cp.gene_set_test(data, sets, design, method, min_size=5, permutations=9, as_in_r=True)
    assert len(result.table()) == len(expected)
    return result.table().set_index("gene_set").loc[expected.index]


def test_camera_and_fry_with_covariates(small, small_sets):
    expected, contrast = small("camera_fry"), "condition[b] - condition[a]"
    design = cp.Design(small("input_samples"), "~ condition + batch + age", contrasts=contrast)
    fixed, estimated, fry = (
        by_set(small("input_values").T, small_sets, design, method, expected)
        for method in ("camera", Camera(None), "fry")
    )
    assert fixed["n_genes"].tolist() == expected["n_genes"].tolist()
    assert fixed["direction"].tolist() == expected["camera_direction"].str.lower().tolist()
    np.testing.assert_allclose(fixed["p_value"], expected["camera_p"], rtol=1e-8)
    np.testing.assert_allclose(estimated["correlation"], expected["correlation"], rtol=1e-8)
    np.testing.assert_allclose(estimated["p_value"], expected["camera_estimated_p"], rtol=1e-8)
    np.testing.assert_allclose(fry["p_value"], expected["fry_p"], rtol=1e-8)


def test_globaltest_and_maxmean(small, small_sets):
    expected, data = small("globaltest_gsa_b_vs_a"), small("input_values").T[:10]
    design = cp.Design(small("input_samples")[:10], "~ condition")
    table = by_set(data, small_sets, design, "globaltest", expected)
    np.testing.assert_allclose(table["statistic"], expected["globaltest_statistic"], rtol=1e-8)
    np.testing.assert_allclose(table["p_value"], expected["globaltest_p"], rtol=1e-3)
    maxmean = by_set(data, small_sets, design, "gsa", expected)["maxmean"]
    np.testing.assert_allclose(maxmean, expected["gsa_maxmean"], rtol=1e-8)


@pytest.fixture(scope="module")
def p53(shared):
    folder = shared / "data" / "gsea"
    data = cp.read_expression(folder / "P53_collapsed_symbols.gct.gz")
    samples = cp.read_samples(folder / "P53.cls", names=data.index)
    with pytest.warns(UserWarning, match="gene names are dates"):
        sets = cp.read_gene_sets(folder / "c2.symbols.gmt")
    return data, sets, cp.Design(samples, "~ condition", contrasts="condition[WT] - condition[MUT]")


@pytest.mark.parametrize(
    ("method", "ours", "theirs"),
    [
        ("camera", "p_value", "camera_p"),
        (Camera(None), "correlation", "correlation"),
        (Camera(None), "p_value", "camera_estimated_p"),
        ("fry", "p_value", "fry_p"),
        ("globaltest", "statistic", "globaltest_statistic"),
        ("globaltest", "p_value", "globaltest_p"),
        ("gsa", "maxmean", "gsa_maxmean"),
    ],
)
def test_p53(method, ours, theirs, p53, real):
    expected = real("p53_set_tests")[theirs].copy()
    found, tolerance = by_set(*p53, method, expected)[ours], 1e-6
    if theirs == "globaltest_p":
        # R's integral gives 0.970 here, where an accurate one and a simulation give 0.960.
        expected["mrpPathway"], tolerance = 0.960, 1e-3
    np.testing.assert_allclose(found, expected, rtol=tolerance)


@pytest.mark.parametrize("score", ["t", "signal_to_noise"])
def test_gsea_finds_p53_pathways_in_the_wild_type_lines(p53, score):
    result = GSEA(score).test(*p53, permutations=1000, min_size=15, max_size=500)
    top = result.table().query("direction == 'up'").head(5).set_index("gene_set")
    pathways = ["P53_UP", "p53Pathway", "p53hypoxiaPathway"]
    assert (top.loc[pathways, "fdr"] < 0.05).all()
    assert {"CDKN1A", "BAX", "MDM2"} <= set(top.loc["p53Pathway", "leading_edge"])
