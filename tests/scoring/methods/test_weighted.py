"""Scores of weighted and signed sets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp


@pytest.fixture
def data(small):
    return small("input_values").T


@pytest.fixture
def network(small_sets):
    random = np.random.default_rng(0)
    sets = list(small_sets.items())[5:15]
    return cp.GeneSets({name: {gene: random.normal() for gene in genes} for name, genes in sets})


def weight_matrix(network, genes):
    return pd.DataFrame({name: network.weights(name) for name in network}).reindex(genes).fillna(0)


def t_values(weights, sample):
    model = np.column_stack([np.ones(len(sample)), weights])
    coefficients, squares, rank, _ = np.linalg.lstsq(model, sample)
    variances = np.linalg.inv(model.T @ model).diagonal() * squares / (len(sample) - rank)
    return (coefficients / np.sqrt(variances))[1:]


def test_ulm_and_mlm_are_t_values(data, network):
    weights = weight_matrix(network, data.columns)
    one_by_one = [[t_values(weights[name], row)[0] for name in weights] for row in data.to_numpy()]
    np.testing.assert_allclose(cp.ulm(data, network).scores, one_by_one, atol=1e-10)
    together = [t_values(weights, row) for row in data.to_numpy()]
    np.testing.assert_allclose(cp.mlm(data, network).scores, together, atol=1e-10)


def test_mlm_scores_the_rest_and_reports_sets_that_cannot_be_told_apart(data, network):
    twin = {gene: -2 * weight for gene, weight in network.weights("random01").items()}
    scores = cp.mlm(data, network | {"twin": twin | {"unmeasured": 1}})
    wanted = cp.mlm(data, network).to_frame().drop(columns="random01")
    pd.testing.assert_frame_equal(scores.to_frame(), wanted)
    reasons = scores.dropped.set_index("name")["reason"]
    assert ("'twin'" in reasons["random01"], "'random01'" in reasons["twin"]) == (True, True)


def test_mlm_with_more_sets_than_genes(data):
    with pytest.raises(ValueError, match="too many for 3 genes"):
        cp.mlm(data.iloc[:, :3], {gene: [gene] for gene in data.columns[:3]})


def test_singscore_follows_its_definition(small, network):
    data = small("input_tied").T
    ranks = pd.DataFrame(stats.rankdata(data, "min", axis=1), columns=data.columns)

    def normalized(genes):
        lowest, highest = (len(genes) + 1) / 2, (2 * 300 - len(genes) + 1) / 2
        return (ranks[genes].mean(axis=1) - lowest) / (highest - lowest)

    weights = pd.Series(network.weights("random01"))
    up, down = weights.index[weights > 0], weights.index[weights < 0]
    scores = cp.singscore(data, network | {"up only": up}).to_frame()
    np.testing.assert_allclose(scores["random01"], normalized(up) - normalized(down), atol=1e-12)
    np.testing.assert_allclose(scores["up only"], normalized(up) - 0.5, atol=1e-12)


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea, cp.combined_z_scores, cp.plage])
def test_signs_are_refused_rather_than_ignored(method, data, network):
    with pytest.raises(ValueError, match=r"cannot use weights or signs.*unweighted"):
        method(data, network)
    assert method(data, network.unweighted()).scores.shape == (14, 10)


def test_the_same_genes_with_other_weights_are_another_test(data, network, small):
    opposite = {gene: -weight for gene, weight in network.weights("random01").items()}
    scores = cp.ulm(data, network | {"opposite": opposite})
    effects = cp.limma(scores, cp.Design(small("input_samples"), "~ batch")).table()
    effects = effects.set_index("gene_set")["effect"]
    assert effects["opposite"] == pytest.approx(-effects["random01"])


@pytest.mark.parametrize("method", [cp.ulm, cp.mlm, cp.singscore])
def test_jak_stat_leads_in_the_stimulated_cells(method, kang, shared):
    progeny = cp.read_gene_sets(shared / "data" / "gene_sets" / "progeny_human_top100.tsv.gz")
    scores = method(kang, progeny, min_size=5)
    top = cp.limma(scores, cp.Design(kang, "~ donor + condition")).table().iloc[0]
    assert (top["gene_set"], top["effect"] > 0) == ("JAK-STAT", True)


def test_mlm_on_collectri(kang, shared):
    network = cp.read_gene_sets(shared / "data" / "gene_sets" / "collectri.csv")
    scores = cp.mlm(kang, network, cell_type="CD14+ Monocytes", min_size=2)
    assert scores.dropped["reason"].str.contains("cannot be told from").any()
    assert scores.to_frame().notna().all(axis=None)
    assert "STAT1" in scores.to_frame()
