"""Comparing cell types' responses: the effect is right, and equal responses do not differ."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

FIRST = np.arange(600) < 20
NONE = np.zeros(600)


def compare(cube, sets, formula="~ donor + group", **options):
    return cp.compare_responses(cube, sets, cp.Design(cube, formula), **options)


def row(table, cell_type, gene_set="set0"):
    return table.set_index(["cell_type", "gene_set"]).loc[cell_type, gene_set]


def test_the_effect_is_the_difference_of_log_fold_changes(planted, twenties):
    result = compare(planted({"x": 1.5 * FIRST, "y": 0.5 * FIRST}, {"y": 0.2}), twenties)
    found = row(result.table(), "x")
    assert found["ci_low"] < 1 < found["ci_high"] < found["ci_low"] + 0.3
    assert found[["response", "others_response"]].tolist() == pytest.approx([1.5, 0.5], abs=0.1)
    assert row(result.table(), "y")["effect"] == pytest.approx(-found["effect"])
    assert set(result.table().query("adjusted_p_value < 0.01")["gene_set"]) == {"set0"}
    shared = result.shared.iloc[0]
    assert (shared["gene_set"], shared["n_cell_types"]) == ("set0", 2)
    assert shared["effect"] == pytest.approx(1, abs=0.06)


def test_it_follows_the_formula_of_its_docstring(planted, twenties):
    cube = planted({"x": 0.4 * FIRST, "y": NONE}, seed=3)
    counts = cube.counts.transpose("cell_type", ...).to_numpy()
    means = counts.mean(axis=1, keepdims=True)
    terms = counts / means / ((1 / means).sum(axis=0) + 0.1)
    levels = np.log2(terms[:, :, :20].sum(axis=2) / terms[:, :, 20:].sum(axis=2))
    differences = pd.Series(levels[0] - levels[1]).groupby(cube.samples["group"].to_numpy()).mean()
    found = row(compare(cube, twenties, expression_filter=None).table(), "x")
    assert found["effect"] == pytest.approx(differences["b"] - differences["a"], abs=0.01)


UNALIKE = np.where(np.arange(600) < 200, np.random.default_rng(1).uniform(0, 4, 600), 0)
LACKING = [("z", f"d{donor}b") for donor in range(5)] + [("y", "d7a"), ("y", "d6b")]


@pytest.mark.parametrize(
    ("depths", "absent"),
    [({"y": 0.1}, ()), ({"x": (1, 0.15), "y": (0.3, 1)}, ()), ({}, LACKING)],
    ids=["a shallow type", "types that grow and shrink", "types absent from one group"],
)
def test_equal_responses_do_not_differ(planted, twenties, depths, absent):
    changes = dict.fromkeys("xyz", UNALIKE)
    tables = [compare(planted(changes, depths, absent, seed=s), twenties).table() for s in range(8)]
    responding = pd.concat(tables).query("response > 1")
    assert len(responding) > 200
    assert (responding["p_value"] < 0.05).mean() < 0.09
    assert responding["effect"].abs().mean() < 0.05


def test_absent_samples_do_not_shrink_an_effect(planted, twenties):
    cube = planted({"x": 1.0 * FIRST, "y": NONE, "z": NONE}, absent=LACKING)
    result = compare(cube, twenties)
    assert row(result.table(), "x")["effect"] == pytest.approx(1, abs=0.06)
    assert row(result.table(), "z")[["n_plus", "n_minus"]].tolist() == [3, 3]
    assert "d0b" in result.dropped.query("cell_type == 'z' and kind == 'sample'")["name"].tolist()


def test_many_changed_genes_do_not_move_the_others(planted, twenties):
    table = compare(planted({"x": 2.0 * (np.arange(600) < 140), "y": NONE}), twenties).table()
    unchanged = table.query("cell_type == 'x' and response < 1")
    assert len(unchanged) == 23
    assert abs(unchanged["effect"].mean()) < 0.02


def test_a_rise_from_nothing_is_the_same_at_any_depth(planted, twenties):
    induced = np.arange(600) < 200
    silent, changes = dict.fromkeys("xy", -10.0 * induced), dict.fromkeys("xy", 10.0 * induced)
    cubes = (planted(changes, {"y": 0.2}, baselines=silent, seed=seed) for seed in range(40))
    table = pd.concat(compare(cube, twenties).table() for cube in cubes)
    rising = table.query("cell_type == 'x' and response > 5")
    assert len(rising) == 400
    assert abs(rising["effect"].mean()) < 0.1
    assert (rising["p_value"] < 0.05).mean() < 0.09


def test_a_type_s_other_changes_do_not_leak_where_it_is_absent(planted, twenties):
    absent = [("z", f"d{donor}{group}") for donor in (6, 7) for group in "ab"]
    cube = planted({"x": NONE, "y": NONE, "z": 2.0 * FIRST}, absent=absent)
    late = cube.samples["donor"].isin(["d6", "d7"])
    cube = cube.with_samples(cube.samples["group"].astype(str).mask(late, "c"), overwrite=True)
    unsafe = compare(cube, twenties, "~ group")
    assert set(unsafe.table()["contrast"]) == {"group[b] - group[a]"}
    assert "false_replicates" in set(unsafe.dropped["code"])
    result = cp.compare_responses(cube, twenties, cp.Design(cube, "~ group", harmless="donor"))
    in_c = result.table().query("contrast.str.startswith('group[c]')")
    assert set(in_c["cell_type"]) == {"x", "y"}
    assert row(in_c, "x")["n_others"] == 1
    assert abs(row(in_c, "x")["effect"]) < 0.1
    shared = result.shared.query("gene_set == 'set0'").sort_values("contrast")
    assert shared["n_cell_types"].tolist() == [3, 2]
    assert shared["effect"].tolist() == pytest.approx([2 / 3, 0], abs=0.07)
    assert "x with z" in result.dropped["name"].tolist()


def test_it_is_no_test_of_one_type_s_scores(planted, twenties, tmp_path):
    cube = planted({"x": 1.0 * FIRST, "y": NONE})
    result, scores = compare(cube, twenties), cp.gsva(cube, twenties)
    with pytest.raises(ValueError, match="compares cell types"):
        cp.plot_set_scores(scores, "set0", cell_type="x", result=result)
    with pytest.raises(ValueError, match="compares cell types"):
        cp.drivers_of_findings(result, scores)
    result.write_workbook(tmp_path / "result.xlsx")
    assert len(pd.read_excel(tmp_path / "result.xlsx", "Shared responses")) == 30


def test_against_one_cell_type(planted, twenties):
    cube = planted({"x": 1.0 * FIRST, "y": NONE, "z": NONE})
    assert row(compare(cube, twenties).table(), "y")["effect"] == pytest.approx(-0.5, abs=0.1)
    result = compare(cube, twenties, against="z")
    assert result.cell_types == ["x", "y"]
    pair = compare(cube.sel(cell_type=["y", "z"]), twenties)
    assert row(result.table(), "y")["t"] == pytest.approx(row(pair.table(), "y")["t"], rel=1e-5)
    assert abs(row(result.responses, "z")["effect"]) < 0.1
    assert "relative to the same change in z" in repr(result)


def test_any_design(planted, twenties):
    cube = planted({"x": 1.0 * FIRST, "y": NONE})
    extra = pd.DataFrame({"age": np.arange(8.0), "site": list("pqrs") * 2}).rename("d{}".format)
    cube = cube.with_samples(extra.assign(age=extra["age"].where(extra["age"] > 0)), on="donor")
    contrasts = {"group": "group[b] - group[a]", "age": "age", "any site": "site"}
    design = cp.Design(
        cube, "~ age + site + group", contrasts=contrasts, block="donor", missing="drop"
    )
    result = cp.compare_responses(cube, twenties, design)
    found = result.table().query("adjusted_p_value < 0.001")
    assert set(found["contrast"] + found["gene_set"]) == {"groupset0"}
    assert result.table().query("contrast == 'any site'")["f"].notna().all()
    assert result.dropped.query("reason == 'no value of age'")["name"].tolist() == ["d0a", "d0b"]


def test_order_and_executor_change_nothing(planted, twenties, tmp_path):
    cube = planted({"x": 1.0 * FIRST, "y": NONE, "z": NONE}, {"y": 0.3}, absent=LACKING)
    result = compare(cube, twenties)
    flipped = cube.sel(
        sample=cube.samples.index[::-1], cell_type=cube.cell_types[::-1], gene=cube.genes[::-1]
    )
    keys = ["cell_type", "gene_set"]
    p_values = [
        r.table().set_index(keys)["p_value"].sort_index()
        for r in (result, compare(flipped, twenties))
    ]
    assert np.allclose(*p_values, rtol=1e-4)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert compare(cube, twenties, executor=pool) == result
    result.save(tmp_path / "result.nc")
    assert cp.load(tmp_path / "result.nc") == result


def test_refusals(planted, twenties):
    cube = planted({"x": NONE, "y": NONE})
    design = cp.Design(cube, "~ group")
    cases = {
        "the cube has only 'x'": (cube.sel(cell_type="x"), {}),
        "too few genes have enough counts in both": (cube.sel(gene=cube.genes[:15]), {}),
        "no replicates": (cube.sel(donor="d0"), {}),
        "no cell type 'w'": (cube, {"against": "w"}),
        "no sample has min_cells=500": (cube, {"min_cells": 500}),
    }
    for message, (data, options) in cases.items():
        with pytest.raises(ValueError, match=message):
            cp.compare_responses(data, twenties, design, **options)
    with pytest.raises(TypeError, match="a scale of their own"):
        cp.compare_responses(cp.gsva(cube, twenties), twenties, design)
    with pytest.raises(ValueError, match="cannot use weights"):
        cp.compare_responses(cube, {"signed": {"g1": 1, "g2": -1}}, design)


def test_kang_s_response_is_mostly_shared(kang, reactome):
    result = compare(kang, reactome, "~ donor + condition")
    assert "Interferon" in result.shared.loc[0, "gene_set"]
    own = result.responses.query("gene_set == 'Interferon alpha/beta signaling'")
    assert len(own) == 5
    assert own["effect"].min() > 1.5
