"""From the cells' scores to an AnnData, a file and a test of samples."""

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp

COLUMNS = {"sample": "sample", "cell_type": "cell_type", "condition": "condition"}


@pytest.fixture(scope="module")
def scores(study):
    return cp.score_cells(study.cells, study.gene_sets)


def test_scores_go_into_obs_by_the_cells_names(counts, study, tmp_path):
    scores = cp.score_cells(
        counts[10:], study.gene_sets.rename(lambda name: name.replace(" ", "/"))
    )
    cells = counts[::-1].copy()
    for _ in range(2):
        scores.add_to(cells)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    obs = anndata.read_h5ad(tmp_path / "cells.h5ad").obs
    assert obs.shape[1] == counts.obs.shape[1] + len(study.gene_sets)
    np.testing.assert_array_equal(
        obs["Cell_cycle"], scores.to_frame()["Cell/cycle"].reindex(obs.index)
    )


def test_no_column_of_the_users_is_replaced(counts, study):
    cells = counts.copy()
    scores = cp.score_cells(cells, {"donor": study.gene_sets["Cell cycle"]})
    with pytest.raises(ValueError, match=r"'donor' already.*prefix="):
        scores.add_to(cells)
    scores.add_to(cells, "donor", prefix="score ")
    assert cells.obs.drop(columns="score donor").equals(counts.obs)
    with pytest.raises(ValueError, match="prefix="):
        cp.score_cells(cells, scores.genes, "aucell").add_to(cells, prefix="score ")
    cells.obs_names += " renamed"
    with pytest.raises(ValueError, match="None of the AnnData's cells"):
        scores.add_to(cells, prefix="other ")


def test_the_correlation_with_detected_genes(scores, study):
    detected = pd.Series(np.diff(study.cells.X.indptr), study.cells.obs_names)
    np.testing.assert_allclose(scores.depth_correlation, scores.to_frame().corrwith(detected))


def test_saved_scores_still_give_means(scores, tmp_path):
    scores.save(tmp_path / "scores.nc")
    assert cp.load(tmp_path / "scores.nc") == scores
    scores.keep_columns(COLUMNS.values()).save(tmp_path / "scores.nc")
    means = cp.load(tmp_path / "scores.nc").by_sample(**COLUMNS)
    assert means.scores.equals(scores.by_sample(**COLUMNS).scores)
    assert set(means.samples) == {"sample", "condition"}


def test_means_by_sample_can_be_tested_and_cells_cannot(scores, study):
    means, obs = scores.by_sample(**COLUMNS), study.cells.obs
    wanted = scores.to_frame().groupby([obs["cell_type"], obs["sample"]], observed=True).mean()
    np.testing.assert_allclose(means.to_frame("T cells"), wanted.loc["T cells"])
    pd.testing.assert_frame_equal(means.samples, study.cube.samples)
    result = cp.limma(means, cp.Design(means, "~ donor + condition"))
    found = result.table().query("adjusted_p_value < 0.05 and cell_type == 'Monocytes'")
    assert "Antiviral response" in set(found["gene_set"])
    for cells in (scores, scores.to_frame()):
        with pytest.raises(ValueError, match="by_sample"):
            cp.limma(cells, cp.Design(obs, "~ condition"))


def test_samples_of_several_sources_are_joined(scores, study):
    halves = [study.cells[start::2].copy() for start in (0, 1)]
    joined = cp.score_cells(halves, study.gene_sets).by_sample(**COLUMNS)
    np.testing.assert_allclose(joined.scores, scores.by_sample(**COLUMNS).scores)


def test_a_sample_with_few_cells_is_recorded(scores):
    means = scores.by_sample(**COLUMNS, min_cells=60)
    lost = means.dropped.query("kind == 'sample'")
    assert len(lost) == means.scores.isnull().all("gene_set").sum() > 0


@pytest.mark.parametrize("contrast", ["group[b] - group[a]", {"f": ["group[b] - group[a]"]}])
def test_fewer_reads_in_one_group_are_no_finding(study, contrast):
    random = np.random.default_rng(0)
    cells = study.cells[study.cells.obs["condition"] == "ctrl"].copy()
    cells.obs["group"] = random.choice(["a", "b"], cells.n_obs)
    shares = np.where(cells.obs["group"] == "a", 1, 0.5).repeat(np.diff(cells.X.indptr))
    cells.X.data = random.binomial(cells.X.data.astype(int), shares)
    means = cp.score_cells(cells, study.gene_sets, max_rank=500).by_sample(
        sample=["donor", "group"], cell_type="cell_type", condition="group"
    )
    design = cp.Design(means, "~ donor + group", contrasts=contrast)
    assert (cp.limma(means, design, depth="ignore").table()["adjusted_p_value"] < 0.05).sum() > 10
    result = cp.limma(means, design)
    assert result.table()["adjusted_p_value"].min() > 0.05
    assert "fold in detected genes" in repr(result)
