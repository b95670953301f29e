"""Marker pathways: found where they are planted, and never through depth."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

FIRST = np.arange(600) < 20
SAME = dict.fromkeys("xyz", np.zeros(600))


def test_a_planted_marker_and_its_rival(planted, twenties, tmp_path):
    cube = planted(SAME, {"x": 0.1}, baselines={"x": 2.0 * FIRST, "y": 1.0 * FIRST})
    result = cp.marker_pathways(cube, twenties)
    best = result.table().iloc[0]
    assert best[["cell_type", "gene_set", "rival", "n_replicates"]].tolist() == [
        "x",
        "set0",
        "y",
        8,
    ]
    assert best[["effect", "lead"]].tolist() == pytest.approx([np.log2(4 / 1.5), 1], abs=0.1)
    assert (result.table()["adjusted_p_value"] < 0.01).sum() == 1
    both = cp.marker_pathways(cube, twenties, direction="both").table()
    assert set(both.query("adjusted_p_value < 0.001")["cell_type"]) == {"x", "y", "z"}
    assert cp.marker_pathways(cube, twenties, min_effect=2).table()["p_value"].min() > 0.5
    result.save(tmp_path / "markers.nc")
    assert cp.load(tmp_path / "markers.nc") == result


def test_depth_marks_nothing(planted, twenties):
    absent = [("z", f"d{donor}b") for donor in range(5)]
    cubes = (planted(SAME, {"x": 0.01, "y": 3}, absent, seed=s, baselines={}) for s in range(15))
    table = pd.concat(cp.marker_pathways(cube, twenties).table() for cube in cubes)
    assert (table["p_value"] < 0.05).groupby(table["cell_type"]).mean().between(0.02, 0.08).all()


def test_a_set_without_reads_does_not_mark_the_shallow_type(planted, twenties):
    baselines = {"x": -30.0 * FIRST, "y": -30.0 * FIRST, "z": -3.0 * FIRST}
    table = cp.marker_pathways(planted(SAME, {"x": 0.02}, baselines=baselines), twenties).table()
    effects = table.query("gene_set == 'set0'").set_index("cell_type")["effect"]
    assert effects["x"] < -5 < 5 < effects["z"]


def test_a_donor_is_one_replicate(planted, twenties):
    cube = planted(SAME)
    assert cp.marker_pathways(cube, twenties, block=None).table()["n_replicates"].eq(16).all()
    assert "Each donor, whose samples were averaged" in repr(cp.marker_pathways(cube, twenties))
    with pytest.raises(ValueError, match="no replicates: 1 donor"):
        cp.marker_pathways(cube.sel(donor="d0"), twenties)
    with pytest.raises(ValueError, match="the cube has only 'x'"):
        cp.marker_pathways(cube.sel(cell_type="x"), twenties)


def test_kang_s_monocytes_are_marked_by_their_granules(kang, reactome):
    table = cp.marker_pathways(kang, reactome).table().set_index(["gene_set", "cell_type"])
    assert table.loc["Neutrophil degranulation", "lead"].idxmax() == "CD14+ Monocytes"


def test_no_reads_by_chance_mark_nothing(planted):
    low = dict.fromkeys("xy", -9.0 * (np.arange(600) < 400))
    fives = {f"set{n}": [f"g{5 * n + gene}" for gene in range(5)] for n in range(120)}
    same, options = dict.fromkeys("xy", np.zeros(600)), {"expression_filter": None, "block": None}
    cubes = (planted(same, {"y": 200}, n_donors=2, seed=seed, baselines=low) for seed in range(5))
    results = [cp.marker_pathways(cube, fives, **options) for cube in cubes]
    assert min(result.table()["p_value"].min() for result in results) > 1e-4
    assert results[0].dropped["reason"].str.contains("too few reads").sum() > 100


def test_seurat_s_project_is_no_subject(planted, twenties):
    cube = planted(SAME)
    cube = cube.with_samples(cube.samples["group"].rename("orig.ident"))
    assert cp.marker_pathways(cube, twenties).settings["block"] == "donor"
