"""Choosing among scores, and adding sample columns, without scoring again."""

import pandas as pd
import pytest

import cytepool as cp

DONORS = ["D01", "D02", "D05", "D06"]


@pytest.fixture(scope="module")
def scores(study):
    return cp.gsva(study.cube, study.gene_sets)


def test_chosen_scores_are_unchanged(scores):
    sets = ["Cell cycle", "Antiviral response"]
    chosen = scores.sel(donor=DONORS, cell_type=["T cells", "Monocytes"], gene_set=sets)
    assert chosen.cell_types == ["T cells", "Monocytes"]
    assert chosen.samples["donor"].unique().tolist() == DONORS
    frame = chosen.to_frame("Monocytes")
    assert frame.shape == (8, 2)
    assert frame.equals(scores.to_frame("Monocytes").loc[frame.index, frame.columns])
    assert chosen.n_genes.shape == (2, 2)
    assert "8 samples x 2 gene sets" in repr(chosen)


@pytest.mark.parametrize("depth", ["auto", "adjust"])
def test_they_are_tested_and_explained(scores, depth):
    chosen = scores.sel(donor=DONORS).sel(cell_type="Monocytes")
    design = cp.Design(chosen, "~ donor + condition")
    result = cp.limma(chosen, design, depth=depth)
    assert result.table().loc[0, "gene_set"] == "Antiviral response"
    assert result.against_random_sets(chosen, draws=20).loc[0, "s"] == 0
    shares = cp.driver_genes(chosen, "Antiviral response", design)["share"]
    assert depth == "adjust" or shares.sum() == pytest.approx(result.table().loc[0, "effect"])


def test_a_saved_choice_holds_nothing_of_the_other_samples(scores, study, tmp_path):
    chosen = scores.sel(donor=DONORS)
    chosen.save(tmp_path / "chosen.nc")
    loaded = cp.load(tmp_path / "chosen.nc")
    assert loaded == chosen
    assert b"D03" not in (tmp_path / "chosen.nc").read_bytes()
    assert loaded.samples["donor"].cat.categories.tolist() == DONORS
    assert loaded.cohort.samples.index.equals(chosen.samples.index)
    arguments = loaded, "Cell cycle", cp.Design(loaded, "~ donor + condition")
    with pytest.raises(ValueError, match="with any samples that were left out afterwards"):
        cp.driver_genes(*arguments, cell_type="T cells")
    assert len(cp.driver_genes(*arguments, cell_type="T cells", data=study.cube)) > 5


def test_scores_of_a_matrix(study):
    scores = cp.ssgsea(study.cube.log_cpm("T cells"), study.gene_sets)
    chosen = scores.with_samples(study.cube.samples).sel(condition="stim")
    assert chosen.to_frame().equals(scores.to_frame().filter(like="stim", axis=0))
    with pytest.raises(ValueError, match="the data had no cell types"):
        scores.sel(cell_type="T cells")


def test_columns_are_added_by_donor(scores):
    ages = pd.DataFrame({"donor": [f"D0{n}" for n in range(1, 9)], "age": range(30, 38)})
    wider = scores.with_samples(ages, on="donor", overwrite=True)
    assert wider.samples.loc["D02_stim", "age"] == wider.cube.samples.loc["D02_ctrl", "age"] == 31


def test_a_label_is_changed_only_on_request(scores):
    label = pd.Series({"D01_ctrl": "stim", "D02_ctrl": "stim"}, name="condition")
    with pytest.raises(ValueError, match=r"differs from it for 'D01_ctrl'.*overwrite=True"):
        scores.with_samples(scores.samples["condition"].str.upper())
    corrected = scores.with_samples(label, overwrite=True)
    assert (corrected.samples["condition"] == "stim").sum() == 10
    design = cp.Design(corrected, "~ condition")
    assert len(cp.driver_genes(corrected, "Cell cycle", design, cell_type="T cells")) > 5
    with pytest.raises(ValueError, match="Give a column that both have as on="):
        scores.with_samples(pd.DataFrame({"donor": ["D01"], "age": [30]}))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"gene_set": "Cell cycel"}, "Did you mean 'Cell cycle'"),
        ({"sample": "D01_ctrl", "condition": "stim"}, "chooses no sample"),
        ({"site": "a"}, "no sample column 'site'"),
    ],
)
def test_a_bad_choice_is_named(scores, choice, message):
    with pytest.raises(ValueError, match=message):
        scores.sel(**choice)
