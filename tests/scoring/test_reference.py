"""Scoring new samples against a reference."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

SCORERS = {
    "gaussian": cp.GSVA(),
    "none": cp.GSVA(kernel="none"),
    "poisson": cp.GSVA(values="counts"),
    "ssgsea": cp.SSGSEA(),
    "z": cp.CombinedZScores(),
    "plage": cp.PLAGE(),
    "mlm": cp.MLM(),
}


@pytest.fixture
def data(small):
    return small("input_values").T


@pytest.mark.parametrize("name", SCORERS)
def test_the_reference_cube_gets_its_ordinary_scores(name, study):
    scorer = SCORERS[name]
    again = scorer.fit(study.cube, study.gene_sets).score(study.cube)
    np.testing.assert_allclose(
        again.scores, scorer.score(study.cube, study.gene_sets).scores, atol=1e-10
    )


@pytest.mark.parametrize("name", SCORERS)
def test_a_new_sample_does_not_depend_on_the_other_new_ones(name, study):
    fitted = SCORERS[name].fit(study.cube.sel(condition="ctrl"), study.gene_sets)
    together = fitted.score(study.cube.sel(condition="stim"))
    alone = fitted.score(study.cube.sel(sample="D03_stim"))
    np.testing.assert_allclose(alone.scores[0], together.scores.sel(sample="D03_stim"), atol=1e-12)
    assert "reference's cell types" in repr(alone)


def test_missing_values_and_constant_genes_in_the_reference(small, small_sets):
    data = small("input_missing").T.assign(g001=1.0)
    for name in ("gaussian", "none", "ssgsea", "z"):
        again = SCORERS[name].fit(data, small_sets).score(data.iloc[::-1, ::-1])
        np.testing.assert_allclose(
            again.scores[::-1], SCORERS[name].score(data, small_sets).scores, atol=1e-10
        )


def test_stimulated_samples_stand_out_against_controls(study):
    fitted = cp.CombinedZScores().fit(study.cube.sel(condition="ctrl"), study.gene_sets)
    scores = fitted.score(study.cube.sel(condition="stim")).to_frame("Monocytes")
    assert (scores.idxmax(axis=1) == "Antiviral response").all()


def test_the_reference_is_copied(data, small_sets):
    reference = data.copy()
    fitted = cp.GSVA().fit(reference, small_sets)
    reference.iloc[:, :] = 0
    assert fitted.score(data).scores.equals(cp.gsva(data, small_sets).scores)


@pytest.mark.parametrize("kernel", ["gaussian", "none"])
def test_values_far_outside_the_reference_saturate(data, small_sets, kernel):
    fitted, genes = cp.GSVA(kernel=kernel).fit(data, small_sets), list(small_sets["up"])
    scores = []
    for shift in (1e3, 1e6, -1e3):
        patient = data.mean().rename("patient")
        patient[genes] += shift
        scores.append(fitted.score(patient, values_are="log").to_frame().loc["patient", "up"])
    assert scores == [1, 1, -1]


def test_genes_that_the_new_data_lack_are_missing_values(data, small_sets):
    new = data.drop(columns="g001")
    for name in ("gaussian", "ssgsea", "z"):
        fitted = SCORERS[name].fit(data, small_sets)
        scores = fitted.score(new)
        assert scores.scores.equals(fitted.score(data.assign(g001=np.nan)).scores)
        assert "g001" in scores.dropped["name"].tolist()
    with pytest.raises(ValueError, match=r"lack 1 of.*'g001'"):
        cp.PLAGE().fit(data, small_sets).score(new)
    with pytest.raises(ValueError, match="lack 200 of"):
        cp.GSVA().fit(data, small_sets).score(data.iloc[:, :100])


def test_a_cube_that_lacks_genes_stays_on_the_reference_s_scale(study):
    fitted = cp.CombinedZScores(cell_type="T cells").fit(study.cube, study.gene_sets)
    whole = fitted.score(study.cube).to_frame()["Cell cycle"]
    members = study.gene_sets["Cell cycle"]
    fewer = study.cube.sel(gene=study.cube.genes[:1500].union(pd.Index(members)))
    assert (fitted.score(fewer).to_frame()["Cell cycle"] - whole).abs().max() < 0.1 * whole.std()


def test_the_new_data_must_be_of_the_reference_s_kind(study):
    with pytest.raises(TypeError, match="was a Cube"):
        cp.GSVA().fit(study.cube, study.gene_sets).score(study.cube.log_cpm("B cells"))


def test_induced_genes_that_a_reference_of_controls_filtered_out_are_refused(study):
    counts, samples = study.cube.counts.sel(cell_type="T cells").to_pandas(), study.cube.samples
    gene = study.gene_sets["Antiviral response"][0]
    counts = counts.assign(**{gene: np.where(samples["condition"] == "stim", 5000, 1)})
    cube = cp.Cube.from_counts(counts, samples, condition="condition")
    controls, patient = cube.sel(condition="ctrl"), cube.sel(sample="D01_stim")
    with pytest.raises(ValueError, match=f"'{gene}'.*expression_filter=None"):
        cp.GSVA().fit(controls, study.gene_sets).score(patient)
    unfiltered = cp.GSVA(expression_filter=None).fit(controls, study.gene_sets).score(patient)
    assert gene in unfiltered.genes["bulk"]["Antiviral response"]


def test_a_gene_that_one_reference_sample_has_does_not_refuse_the_reference(kang, reactome):
    fitted = cp.GSVA(cell_type="CD4 T cells").fit(kang, reactome)
    assert "HBB" in fitted.dropped.query("reason.str.contains('top quarter')")["name"].tolist()
    assert fitted.score(kang, cell_type="CD4 T cells").to_frame().notna().all(axis=None)
