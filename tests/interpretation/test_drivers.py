import numpy as np
import pandas as pd
import pytest

import cytepool as cp

METHODS = [cp.gsva, cp.ssgsea, cp.combined_z_scores, cp.plage, cp.ulm, cp.mlm, cp.singscore]


@pytest.mark.parametrize("method", METHODS)
def test_shares_add_up_to_the_score_and_to_the_effect(method, study):
    scores = method(study.cube, study.gene_sets, cell_type="T cells")
    of_sample = cp.driver_genes(scores, "Cell cycle", sample="D02_stim")
    assert of_sample["share"].sum() == pytest.approx(
        scores.to_frame().loc["D02_stim", "Cell cycle"]
    )
    design = cp.Design(scores, "~ donor + condition")
    effect = cp.limma(scores, design).table().set_index("gene_set").loc["Cell cycle", "effect"]
    of_contrast = cp.driver_genes(scores, "Cell cycle", design)
    assert of_contrast["share"].sum() == pytest.approx(effect)
    assert effect < 0
    assert (of_contrast["share"] * of_contrast["gene_effect"].abs()).is_monotonic_increasing


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea, cp.singscore])
def test_shares_with_missing_values(method, small, small_sets):
    data = small("input_missing").T
    genes = cp.explain(method(data, small_sets), "up", data=data)
    np.testing.assert_allclose(genes.shares.sum(axis=1), genes.scores)


def test_a_planted_gene_comes_first(small):
    samples, genes = small("input_samples"), list("ABCDE")
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(14, 5)), samples.index, genes)
    data["D"] += 20 * (samples["batch"] == "y")
    scores = cp.combined_z_scores(data, {"all": genes})
    top = cp.driver_genes(scores, "all", cp.Design(samples, "~ batch"), data=data).iloc[0]
    assert (top["gene"], round(top["gene_effect"], -1)) == ("D", 20)


def test_the_walk_gives_the_score_and_the_leading_edge(study):
    scores = cp.gsva(study.cube, study.gene_sets, cell_type="B cells", score_type="max_deviation")
    genes = cp.explain(scores, "Antiviral response")
    for sample, score in genes.scores.items():
        steps = genes.walk(sample)
        assert steps["height"][steps["height"].abs().idxmax()] == pytest.approx(score)
        table = cp.driver_genes(scores, "Antiviral response", sample=sample)
        assert table["leading_edge"].tolist() == (table["share"] != 0).tolist()


def test_the_ssgsea_score_is_the_sum_of_its_walk(small, small_sets):
    data = small("input_tied").T
    genes = cp.explain(cp.ssgsea(data, small_sets, normalize=False), "up", data=data)
    assert genes.walk("s03")["height"].sum() == pytest.approx(genes.scores["s03"])


def test_scores_against_a_reference_are_explained_too(study):
    fitted = cp.GSVA().fit(study.cube.sel(condition="ctrl"), study.gene_sets)
    scores = fitted.score(study.cube.sel(sample="D01_stim"), cell_type="Monocytes")
    table = cp.driver_genes(scores, "Antiviral response", sample="D01_stim")
    assert table["share"].sum() == pytest.approx(scores.to_frame()["Antiviral response"].item())


def test_scores_of_a_matrix_need_that_matrix(small, small_sets):
    data = small("input_values").T
    scores = cp.gsva(data, small_sets)
    with pytest.raises(ValueError, match="data="):
        cp.explain(scores, "up")
    with pytest.raises(ValueError, match="do not give these scores"):
        cp.explain(scores, "up", data=data.iloc[1:])
    with pytest.raises(ValueError, match="Did you mean 'down'"):
        cp.explain(scores, "Down", data=data)


@pytest.mark.parametrize("method", [cp.gsva, cp.combined_z_scores])
def test_interferon_induced_genes_lead_the_interferon_set(method, kang, reactome, shared):
    hallmark = cp.read_gene_sets(shared / "data" / "gene_sets" / "h.all.v7.0.symbols.gmt")
    induced = {gene for name in hallmark if "INTERFERON" in name for gene in hallmark[name]}
    scores = method(kang, reactome, cell_type="CD14+ Monocytes", min_size=5)
    table = cp.driver_genes(scores, "Interferon Signaling", cp.Design(kang, "~ donor + condition"))
    known = table["gene"].isin(induced)
    assert known[:10].sum() >= 9
    assert known[-10:].sum() <= 5
