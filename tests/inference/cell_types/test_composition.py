"""Tests of the cell types' shares, against speckle and where the groups differ in cells."""

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp


def cube_of(numbers, samples):
    obs = numbers.rename_axis(index="sample", columns="type").stack().rename("n").reset_index()
    obs = obs.join(samples, on="sample").rename(index=str)
    pooled = anndata.AnnData(np.ones((len(obs), 2)), obs)
    return cp.Cube.from_anndata(
        pooled, sample="sample", cell_type="type", condition="group", n_cells="n"
    )


@pytest.fixture(scope="module")
def cube(small):
    table = small("input_composition")
    return cube_of(table.drop(columns=["group", "age"]), table[["group", "age"]])


def check(result, wanted):
    got = result.table().set_index("cell_type").loc[wanted.index]
    np.testing.assert_allclose(
        got[["p_value", "adjusted_p_value"]], wanted[["P.Value", "FDR"]], rtol=1e-6
    )
    if "PropRatio" in wanted:
        np.testing.assert_allclose(got["t"], wanted["Tstatistic"], rtol=1e-6)
    return got


@pytest.mark.parametrize("transform", ["logit", "asin"])
def test_against_speckle(cube, small, transform):
    def run(cube, formula, contrast="group[b] - group[a]", **options):
        design = cp.Design(cube, formula, contrasts=contrast)
        return cp.composition_test(cube, design, transform=transform, as_in_r=True, **options)

    wanted = small(f"composition_two_groups_{transform}")
    got = check(run(cube.sel(group=["a", "b"]), "~ group"), wanted)
    np.testing.assert_allclose(
        got[["share_minus", "share_plus", "share_ratio"]], wanted.iloc[:, :3]
    )
    with_age = check(
        run(cube, "~ group + age", robust=False), small(f"composition_with_age_plain_{transform}")
    )
    np.testing.assert_allclose(with_age["share_plus"], got["share_plus"])
    check(run(cube, "~ group", "group"), small(f"composition_three_groups_{transform}"))


def test_kang(kang, shared):
    wanted = pd.read_table(shared / "reference" / "real" / "composition_kang.tsv", index_col=0)
    check(cp.composition_test(kang, cp.Design(kang, "~ donor + condition"), as_in_r=True), wanted)


def test_a_nearly_absent_type_does_not_change_with_the_number_of_cells():
    random = np.random.default_rng(0)
    samples = pd.DataFrame({"group": list("a" * 8 + "b" * 8)}).rename(index=str)
    numbers = random.multinomial(np.repeat([200, 4000], 8), [0.5, 0.3, 0.1, 0.0999, 0.0001])
    cube = cube_of(pd.DataFrame(numbers, samples.index, list("vwxyz")), samples)
    design = cp.Design(cube, "~ group")
    in_r, ours = (
        cp.composition_test(cube, design, as_in_r=as_in_r).table() for as_in_r in (True, False)
    )
    assert in_r.loc[0, ["cell_type", "adjusted_p_value"]].tolist() == [
        "z",
        pytest.approx(0, abs=1e-4),
    ]
    assert ours["adjusted_p_value"].min() > 0.05


def test_the_result_finds_the_planted_type_and_saves_and_plots(cube, tmp_path):
    design = cp.Design(cube, "~ group", contrasts="group[b] - group[a]")
    cp.composition_test(cube, design).save(tmp_path / "result.nc")
    result = cp.load(tmp_path / "result.nc")
    assert result.table().loc[0, "cell_type"] == "type2"
    assert "of 12 cell types at adjusted p" in repr(result)
    assert "type2" in [label.get_text() for label in cp.plot_pathways(result).get_yticklabels()]
    assert cp.plot_volcano(result).collections


def test_what_has_no_shares_is_refused(cube):
    design = cp.Design(cube, "~ group")
    with pytest.raises(ValueError, match="at least two"):
        cp.composition_test(cube.sel(cell_type="type1"), design)
    bulk = cp.Cube.from_counts(cube.counts[:, 0].to_pandas(), cube.samples, condition="group")
    with pytest.raises(ValueError, match="no cells to count"):
        cp.composition_test(bulk, design)
    one_each = cube.sel(sample=["s01", "s06"])
    with pytest.raises(ValueError, match="replicates"):
        cp.composition_test(one_each, cp.Design(one_each, "~ group"))


def test_downsampled_types_are_refused():
    sheet = pd.DataFrame({"group": list("aaaabbbb")}).rename(index=str)
    cube = cube_of(pd.DataFrame({name: [10] * 6 + [20] * 2 for name in "xyz"}, sheet.index), sheet)
    with pytest.raises(ValueError, match="downsampled"):
        cp.composition_test(cube, cp.Design(cube, "~ group"))


def test_a_dominant_type_mirrors_its_rare_complement():
    sheet = pd.DataFrame({"group": list("ab" * 10)}).rename(index=str)
    numbers = np.random.default_rng(0).multinomial([200, 4000] * 10, [0.997, 0.003])
    cube = cube_of(pd.DataFrame(numbers, sheet.index, ["common", "rare"]), sheet)
    effects = cp.composition_test(cube, cp.Design(cube, "~ group")).table()["effect"]
    assert effects.sum() == pytest.approx(0, abs=1e-6)
