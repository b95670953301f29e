"""A design may leave out the samples that lack a covariate, and every test follows it."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

LOST = ["D03_ctrl", "D03_stim"]


@pytest.fixture(scope="module")
def cube(study):
    ages = pd.Series([31, 45, np.nan, 52, 38, 66, 29, 47], [f"D0{n}" for n in range(1, 9)])
    return study.cube.with_samples(ages.rename("age"), on="donor", overwrite=True)


@pytest.fixture(scope="module")
def designs(cube):
    complete = cube.samples.drop(index=LOST)
    formula = "~ age + condition"
    return cp.Design(cube, formula, missing="drop"), cp.Design(complete, formula)


def test_the_refusal_names_the_way_out(cube):
    with pytest.raises(ValueError, match=r"no 'age': 'D03_ctrl', 'D03_stim'.*missing='drop'"):
        cp.Design(cube, "~ log(age) + condition")


def test_the_design_records_them(designs):
    assert designs[0].dropped["name"].tolist() == LOST
    assert designs[0].matrix.equals(designs[1].matrix)
    assert "left out: 2 samples" in repr(designs[0])


def test_each_column_and_the_block_count():
    table = pd.DataFrame(
        {
            "group": list("aaaabbbb"),
            "site": ["x", " ", "y", "x", "y", "x", "y", "y"],
            "donor": ["p", "q", "r", None, "p", "q", "r", "s"],
            "unused": np.nan,
        },
        list("ABCDEFGH"),
    )
    design = cp.Design(table, "~ site + group", block="donor", missing="drop")
    reasons = design.dropped.set_index("name")["reason"].to_dict()
    assert reasons == {"B": "no value of site", "D": "no value of donor"}
    with pytest.raises(ValueError, match="No sample is left that has a 'unused'"):
        cp.Design(table, "~ unused + group", missing="drop")


TESTS = {
    "voom": lambda cube, sets, design: cp.limma_voom(cube, design),
    "fry": lambda cube, sets, design: cp.gene_set_test(cube, sets, design, "fry"),
    "composition": lambda cube, sets, design: cp.composition_test(cube, design),
}


@pytest.mark.parametrize("name", TESTS)
def test_tests_of_a_cube_leave_them_out(name, cube, study, designs):
    result = TESTS[name](cube, study.gene_sets, designs[0])
    smaller = cube.sel(sample=designs[1].samples.index)
    assert result.table().equals(TESTS[name](smaller, study.gene_sets, designs[1]).table())
    assert result.dropped.query("reason == 'no value of age'")["name"].tolist() == LOST


def test_tests_of_scores_and_matrices_leave_them_out(cube, study, designs):
    scores = cp.gsva(cube, study.gene_sets, cell_type="Monocytes")
    result, kept = cp.limma(scores, designs[0]), designs[1].samples.index
    assert result.table().equals(cp.limma(scores.sel(sample=kept), designs[1]).table())
    assert result.against_random_sets(scores, draws=20)["s"].notna().all()
    assert len(cp.driver_genes(scores, "Cell cycle", designs[0])) > 5
    matrix = cube.log_cpm("Monocytes")
    for test in (cp.limma, lambda m, d: cp.gene_set_test(m, study.gene_sets, d, "camera")):
        tested = test(matrix, designs[0])
        assert tested.table().equals(test(matrix.loc[kept], designs[1]).table())
        assert set(LOST) <= set(tested.dropped["name"])
