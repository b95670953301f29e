"""A set's coverage, and the groups' sizes and means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

GROUPS = ["n_plus", "n_minus", "mean_plus", "mean_minus"]
GENES = [f"G{number}" for number in range(30)]
SETS = {
    "whole": GENES[:4],
    "half": [*GENES[:4], "a", "b", "c", "d"],
    "dotted": ["HLA-A", *GENES[10:12], "e"],
    "other": GENES[12:20],
}
COVERAGE = {"whole": 1, "half": 0.5, "dotted": 0.75, "other": 1}


@pytest.fixture
def samples():
    columns = {"group": list("aaaaabbbbccc"), "sex": list("fm") * 6, "age": np.arange(12.0) % 5}
    return pd.DataFrame(columns, [f"s{number}" for number in range(12)])


@pytest.fixture
def data(samples):
    values = np.random.default_rng(0).normal(8, 1, (12, 31))
    return pd.DataFrame(values, samples.index, [*GENES, "HLA.A"])


@pytest.fixture
def design(samples):
    return cp.Design(samples, "~ age + group", contrasts="group[b] - group[a]")


def coverage(result):
    return result.table().set_index("gene_set")["coverage"].to_dict()


@pytest.mark.parametrize("scorer", [cp.GSVA(), cp.UCell(max_rank=20), cp.CombinedZScores()])
def test_coverage_survives_scoring_and_saving(scorer, data, design, tmp_path):
    scorer.score(data, SETS).save(tmp_path / "scores.nc")
    cp.limma(cp.load(tmp_path / "scores.nc"), design).save(tmp_path / "result.nc")
    assert coverage(cp.load(tmp_path / "result.nc")) == COVERAGE
    scorer.fit(data, SETS).save(tmp_path / "fitted.nc")
    assert coverage(cp.limma(cp.load(tmp_path / "fitted.nc").score(data), design)) == COVERAGE


def test_coverage_of_gene_set_tests_and_lists(data, design):
    assert coverage(cp.gene_set_test(data, SETS, design, "fry")) == COVERAGE
    assert coverage(cp.preranked_camera(data.iloc[0] - 8, SETS)) == COVERAGE
    assert coverage(cp.over_representation(GENES[:5], SETS, universe=data.columns)) == COVERAGE


def test_coverage_of_thinned_scores_and_of_means_of_cells(study):
    sets = {
        name: [*genes, *(f"no {gene}" for gene in genes)] for name, genes in study.gene_sets.items()
    }
    design = cp.Design(study.cube, "~ donor + condition")
    means = cp.score_cells(study.cells, sets).by_sample(
        sample="sample", cell_type="cell_type", condition="condition"
    )
    thinned = cp.limma(cp.gsva(study.cube, sets, cell_type="T cells"), design, depth="adjust")
    for table in (thinned.table(), cp.limma(means, design).table()):
        given = table["gene_set"].map(cp.GeneSets(sets).sizes)
        np.testing.assert_allclose(table["coverage"], table["n_genes"] / given)


def test_matched_sets_that_are_given_again_count_as_they_are(data, design):
    again = cp.gsva(data, cp.gsva(data, SETS).genes)
    assert set(coverage(cp.limma(again, design)).values()) == {1}


def test_old_scores_claim_no_coverage():
    scores = cp.load(Path(__file__).parents[2] / "storage" / "saved" / "scores_v1.nc")
    assert cp.limma(scores, cp.Design(scores, "~ condition")).table()["coverage"].isna().all()


def test_groups_count_the_samples_that_have_a_value(data, samples, design):
    data.iloc[0, 0] = data.iloc[5, 1] = data.iloc[6, 1] = np.nan
    table = cp.limma(data, design).table().set_index("gene").loc[data.columns]
    for side, level in (("plus", "b"), ("minus", "a")):
        own = data[samples["group"] == level]
        assert table[f"n_{side}"].tolist() == own.count().tolist()
        np.testing.assert_allclose(table[f"mean_{side}"], own.mean())


def test_a_gene_set_test_gives_the_mean_of_the_sets_genes(data, samples, design):
    row = cp.gene_set_test(data, SETS, design, "camera").table().set_index("gene_set").loc["other"]
    means = data[SETS["other"]].mean(axis=1).groupby(samples["group"]).mean()
    assert row[GROUPS].tolist() == pytest.approx([4, 5, means["b"], means["a"]])


@pytest.mark.parametrize(
    "contrast",
    ["age", "group", "(group[b]:sex[m] - group[a]:sex[m]) - (group[b]:sex[f] - group[a]:sex[f])"],
)
def test_without_two_groups_the_columns_are_empty(contrast, data, samples):
    design = cp.Design(samples, "~ age + group * sex", contrasts=contrast)
    assert cp.limma(data, design).table()[GROUPS].isna().all(axis=None)


def test_pooled_levels_and_a_model_matrix_have_groups(data, samples):
    pooled = cp.Design(samples, "~ group", contrasts="(group[b] + group[c]) / 2 - group[a]")
    matrix = cp.Design.from_matrix(pd.get_dummies(samples["group"]) * 1.0, contrasts="c - a")
    assert cp.limma(data, pooled).table().loc[0, GROUPS[:2]].tolist() == [7, 5]
    assert cp.limma(data, matrix).table().loc[0, GROUPS[:2]].tolist() == [3, 5]


@pytest.mark.parametrize("patients", ["pqrstpqrstuv", "pqrstpqrstuu"])
def test_samples_without_a_pair_are_not_counted(data, patients):
    sheet = pd.DataFrame({"patient": list(patients), "time": list("aaaaabbbbbbb")}, data.index)
    design = cp.Design(sheet, "~ patient + time")
    fry = cp.gene_set_test(data, SETS, design, "fry").table().set_index("gene_set")
    assert fry.loc["whole", ["n_plus", "n_minus"]].tolist() == [5, 5]
    data.loc["s0", "G1"] = np.nan
    table = cp.limma(data, design).table().set_index("gene")
    assert table.loc[["G0", "G1"], ["n_plus", "n_minus"]].to_numpy().tolist() == [[5, 5], [4, 4]]
    np.testing.assert_allclose(table["mean_plus"] - table["mean_minus"], table["effect"])
