"""Adding to a sample table, and what saved objects hold of it."""

import pandas as pd
import pytest

import cytepool as cp


def test_an_assignment_that_would_be_lost_is_refused(study):
    for owner in (study.cube, cp.gsva(study.cube, study.gene_sets)):
        with pytest.raises(TypeError, match="with_samples"):
            owner.samples["age"] = 30
        with pytest.raises(TypeError, match="with_samples"):
            owner.samples.loc["D01_stim", "condition"] = "ctrl"
        with pytest.raises(TypeError, match="with_samples"):
            owner.samples.condition = "ctrl"
        assert owner.samples.loc(axis=0)["D01_stim"]["condition"] == "stim"


def test_a_method_that_would_change_only_the_copy_is_refused(study):
    changes = [
        lambda: study.cube.samples.insert(0, "age", 30),
        lambda: study.cube.samples.update(pd.DataFrame({"condition": {"D01_stim": "ctrl"}})),
        lambda: study.cube.samples.rename(columns={"donor": "patient"}, inplace=True),
        lambda: study.cube.samples.replace("stim", "treated", inplace=True),
    ]
    for change in changes:
        with pytest.raises(TypeError, match="with_samples"):
            change()
    with pytest.raises(TypeError, match="keep_columns"):
        del study.cube.samples["donor"]
    assert "patient" in study.cube.samples.rename(columns={"donor": "patient"})
    table = study.cube.samples
    table.insert(0, "height", 170)
    table.rename(columns={"height": "cm"}, inplace=True)
    del table["donor"]
    assert (table.columns[0], "donor" in table) == ("cm", False)


def test_a_copy_with_a_name_can_be_changed(study):
    table, held = study.cube.samples, [study.cube.samples]
    table["height"] = held[0]["height"] = 170
    table.loc["D01_stim", "height"] = held[0].loc["D01_stim", "height"] = 180
    assert table["height"].max() == held[0]["height"].max() == 180
    assert "height" not in study.cube.samples


def test_a_sheet_is_joined_by_name(study):
    names = study.cube.samples.index
    sheet = pd.DataFrame({"sample": [*names[::-1], "other"], "dose": range(len(names) + 1)})
    assert study.cube.with_samples(sheet).samples["dose"].tolist() == list(range(len(names)))[::-1]
    with pytest.raises(ValueError, match=f"not found in the sheet: '{names[-1]}'"):
        study.cube.with_samples(sheet[1:])


def test_a_sheet_is_joined_by_a_column(study):
    sheet = pd.DataFrame({"donor": [f"D0{n}" for n in range(8, 0, -1)], "bmi": range(28, 20, -1)})
    samples = study.cube.with_samples(sheet, on="donor").samples
    assert (samples["bmi"] == 20 + samples["donor"].str[1:].astype(int)).all()
    with pytest.raises(ValueError, match="one row for each donor"):
        study.cube.with_samples(pd.concat([sheet, sheet]), on="donor")


def test_a_result_holds_only_the_columns_of_its_design(study, tmp_path):
    cube = study.cube.with_samples(pd.Series("Ada Private", study.cube.samples.index, name="name"))
    scores = cp.gsva(cube, study.gene_sets)
    result = cp.limma(scores, cp.Design(cube, "~ condition", block="donor"), depth="adjust")
    result.save(tmp_path / "result.nc")
    assert set(cp.load(tmp_path / "result.nc").adjusted_scores.samples) == {"condition", "donor"}
    shared = scores.keep_columns("donor")
    assert set(shared.samples) == set(shared.cube.samples) == {"condition", "donor"}


def test_scores_hold_only_the_counts_that_were_scored(study, tmp_path):
    cp.gsva(study.cube, study.gene_sets, cell_type="B cells").save(tmp_path / "scores.nc")
    scores = cp.load(tmp_path / "scores.nc")
    assert scores.cube.cell_types.tolist() == ["B cells"]
    assert len(cp.driver_genes(scores, "Cell cycle", sample="D01_stim"))
