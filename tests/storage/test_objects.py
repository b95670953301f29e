"""The package's objects and users' subclasses, saved and loaded."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cytepool as cp
from cytepool import load


class Centred(cp.Scorer):
    def learn(self, values, sets):
        return {"mean": values.mean(axis=0), "extra": None}

    def compute(self, values, sets, learned):
        return (values - learned["mean"]) @ sets.matrix / sets.sizes


def test_cube(study, reloaded, tmp_path):
    cube = reloaded(study.cube)
    assert cube == study.cube
    assert cube != study.cube.sel(condition="ctrl")
    assert repr(cube) == repr(study.cube)
    xr.testing.assert_identical(cube.dataset, study.cube.dataset)
    pd.testing.assert_frame_equal(cube.samples, study.cube.samples)
    assert not cube.counts.to_numpy().flags.writeable
    with xr.open_dataset(tmp_path / "saved.nc") as shown:
        xr.testing.assert_equal(shown, cube.dataset)


@pytest.mark.parametrize(
    "kind", [cp.GSVA, cp.SSGSEA, cp.PLAGE, cp.CombinedZScores, cp.Singscore, cp.MLM, Centred]
)
def test_scores_and_fitted_scorers(kind, study, reloaded, tmp_path):
    scorer = kind(min_size=3, expression_filter=cp.ExpressionFilter(min_count=5))
    for data in (study.cube, study.cube.log_cpm("T cells")):
        scores = scorer.score(data, study.gene_sets)
        loaded = reloaded(scores)
        assert repr(loaded) == repr(scores)
        assert loaded == scores
        assert loaded.genes == scores.genes
        assert loaded.scorer.score(data, study.gene_sets) == scores
        with xr.open_dataset(tmp_path / "saved.nc") as shown:
            xr.testing.assert_equal(shown["score"], scores.scores)
        fitted = scorer.fit(data, study.gene_sets)
        again = reloaded(fitted)
        assert again == fitted
        xr.testing.assert_allclose(again.score(data).scores, scores.scores, atol=1e-10)
        assert len({scorer, scorer.expression_filter, fitted, again}) == 3
        scorer = kind(min_size=3)


def test_results(study, reloaded, tmp_path):
    scores = cp.gsva(study.cube, study.gene_sets)
    design = cp.Design(scores, "~ donor + condition")
    adjusted = cp.limma(scores, design, depth="adjust")
    assert reloaded(adjusted).adjusted_scores.scores.equals(adjusted.adjusted_scores.scores)
    for result in (
        cp.limma(scores, design, trend="n_genes"),
        adjusted,
        cp.limma_voom(study.cube, design),
    ):
        loaded = reloaded(result)
        assert loaded == result
        assert loaded != replace(result, prior=result.prior.iloc[1:])
        pd.testing.assert_frame_equal(loaded.table(), result.table(), check_exact=True)
        with xr.open_dataset(tmp_path / "saved.nc") as shown:
            assert shown.to_dataframe().to_dict("list") == result.table().to_dict("list")
    assert cp.limma(reloaded(scores), design) == cp.limma(scores, design)


@pytest.mark.parametrize("method", ["camera", "fry", "gsea"])
def test_results_of_gene_set_tests(method, study, reloaded):
    design = cp.Design(study.cube, "~ donor + condition")
    result = cp.gene_set_test(study.cube, study.gene_sets, design, method)
    loaded = reloaded(result)
    assert loaded == result
    assert repr(loaded) == repr(result)
    pd.testing.assert_frame_equal(loaded.table(), result.table(), check_exact=True)


def test_a_process_without_the_class(study, tmp_path):
    fitted = Centred().fit(study.cube, study.gene_sets)
    fitted.save(tmp_path / "fitted.nc")
    fitted.score(study.cube).save(tmp_path / "by_reference.nc")
    Centred().score(study.cube, study.gene_sets).save(tmp_path / "scores.nc")
    script = """
import cytepool as cp
from cytepool import load
for name in ("scores.nc", "by_reference.nc"):
    scores = load(name)
    result = cp.limma(scores, cp.Design(scores, "~ condition"))
    print(scores.scorer, scores.method, len(result.table()))
load("fitted.nc")
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout.splitlines() == ["None Centred 36"] * 2
    assert "Centred, a class that is not defined here. Import it first" in run.stderr


def test_scores_save_without_a_scorer_that_cannot_be_stored(study, reloaded):
    scorer = Centred()
    scorer.transform = np.tanh
    scores = scorer.score(study.cube, study.gene_sets)
    with pytest.warns(UserWarning, match=r"without their scorer, since \.scorer\.transform"):
        loaded = reloaded(scores)
    assert loaded.scorer is None
    assert loaded == scores


def test_a_fitted_scorer_that_cannot_be_stored_spares_the_earlier_file(study, tmp_path):
    study.cube.save(tmp_path / "file.nc")
    scorer = Centred()
    fitted = scorer.fit(study.cube, study.gene_sets)
    fitted.references["T cells"].state["extra"] = np.tanh
    with pytest.raises(TypeError, match=r"learned\['extra'\] is of the type ufunc"):
        fitted.save(tmp_path / "file.nc")
    assert load(tmp_path / "file.nc") == study.cube


def test_classes_of_one_name_are_not_confused(study, reloaded):
    class GSVA(Centred):
        pass

    def scaled(factor):
        class Scaled(cp.Scorer):
            def compute(self, values, sets, learned):
                return factor * values @ sets.matrix

        return Scaled

    for kind in (GSVA, cp.GSVA):
        assert type(reloaded(kind().fit(study.cube, study.gene_sets)).scorer) is kind
    scorers = scaled(1)(), scaled(2)()
    with pytest.raises(ValueError, match="several classes have that name"):
        reloaded(scorers[0].fit(study.cube, study.gene_sets))
