import itertools

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytepool as cp
from cytepool.data.cells import sources as cell_sources

COLUMNS = {"sample": "sample", "cell_type": "kind", "condition": "condition"}
LAYOUTS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


@pytest.fixture
def cells():
    random = np.random.default_rng(0)
    obs = pd.DataFrame(
        {
            "donor": random.choice(["d1", "d2", "d3"], 200),
            "condition": pd.Categorical(random.choice(["stim", "ctrl"], 200), ["stim", "ctrl"]),
            "kind": random.choice(["B", "T/NK"], 200),
            "depth": random.random(200),
        },
        index=[f"cell{number}" for number in range(200)],
    )
    obs["sample"] = obs["donor"] + "_" + obs["condition"].astype(str)
    obs["age"] = obs["donor"].map({"d1": 30, "d2": np.nan, "d3": 50})
    var = pd.DataFrame(
        {"symbol": list("ABCDEFGHIJKA")}, index=[f"g{number}" for number in range(12)]
    )
    return anndata.AnnData(random.poisson(1, (200, 12)).astype(np.float32), obs=obs, var=var)


def assert_holds_the_sums(cube, cells):
    groups = [cells.obs["sample"].astype(str), cells.obs["kind"].astype(str)]
    for (sample, kind), rows in cells.to_df().groupby(groups):
        own = cube.counts.sel(sample=sample, cell_type=kind, gene=list(cells.var_names))
        np.testing.assert_array_equal(own, rows.sum())
        assert cube.n_cells.sel(sample=sample, cell_type=kind) == len(rows)
    assert cube.counts.sum() == cells.X.sum()


@pytest.mark.parametrize(
    ("layout", "storage", "layer"),
    [*itertools.product(LAYOUTS, ["memory", "h5ad", "zarr", "backed"], [None, "counts", "raw"])],
)
def test_every_storage_gives_the_same_sums(cells, tmp_path, monkeypatch, layout, storage, layer):
    monkeypatch.setattr(cell_sources, "PIECE_IN_MEMORY", 500)
    monkeypatch.setattr(cell_sources, "PIECE_FROM_FILE", 500)
    source = cells.copy()
    source.X = LAYOUTS[layout](cells.X)
    if layer == "raw":
        source.raw = source.copy()
        source = source[:, :5].copy()
    elif layer:
        source.layers[layer] = source.X.copy()
    if layer:
        source.X = source.X * 0.3
    if storage != "memory":
        path = tmp_path / ("cells.zarr" if storage == "zarr" else "cells.h5ad")
        (source.write_zarr if storage == "zarr" else source.write_h5ad)(path)
        source = anndata.read_h5ad(path, backed="r") if storage == "backed" else path
    assert_holds_the_sums(cp.Cube.from_anndata(source, **COLUMNS, layer=layer), cells)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.uint64, np.float16, bool])
def test_any_type_of_number(cells, dtype):
    narrow = anndata.AnnData(cells.X.clip(max=1).astype(dtype), obs=cells.obs, var=cells.var)
    cells.X = cells.X.clip(max=1)
    assert_holds_the_sums(cp.Cube.from_anndata(narrow, **COLUMNS), cells)


def test_the_sample_table_keeps_constant_columns_and_their_order(cells):
    samples = cp.Cube.from_anndata(cells, **COLUMNS).samples
    assert list(samples.columns) == ["donor", "condition", "sample", "age"]
    assert list(samples["condition"].cat.categories) == ["stim", "ctrl"]
    assert samples["age"].isna().tolist() == (samples["donor"] == "d2").tolist()


def test_several_columns_name_a_sample(cells):
    assert_holds_the_sums(
        cp.Cube.from_anndata(cells, **COLUMNS | {"sample": ["donor", "condition"]}), cells
    )


def test_a_condition_that_varies_within_a_sample_suggests_both_columns(cells):
    with pytest.raises(ValueError, match=r'sample=\["donor", "condition"\]'):
        cp.Cube.from_anndata(cells, **COLUMNS | {"sample": "donor"})


def test_names_that_collide_when_joined_are_refused(cells):
    cells.obs["a"], cells.obs["b"] = ["x_y", "x"] * 100, ["z", "y_z"] * 100
    with pytest.raises(ValueError, match="x_y_z"):
        cp.Cube.from_anndata(cells, sample=["a", "b"], cell_type="kind", condition=None)


def test_cells_without_a_label_are_recorded(cells):
    cells.obs.loc[["cell0", "cell1"], "kind"] = [None, ""]
    cells.obs.loc["cell2", "sample"] = None
    cube = cp.Cube.from_anndata(cells, **COLUMNS)
    assert sorted(cube.dropped["name"]) == ["cell0", "cell1", "cell2"]
    assert "3 cells" in repr(cube)
    assert_holds_the_sums(cube, cells[3:].copy())


def test_normalized_values_are_refused_with_the_layers(cells):
    cells.layers["umis"], cells.X = cells.X.copy(), np.log1p(cells.X)
    with pytest.raises(ValueError, match=r"not raw counts.*'umis'"):
        cp.Cube.from_anndata(cells, **COLUMNS)
    with pytest.raises(ValueError, match="Did you mean 'umis'"):
        cp.Cube.from_anndata(cells, **COLUMNS, layer="umi")


def test_float32_counts_add_up_exactly_past_2_to_the_24(cells):
    cells.X[:] = 2**23 + 1
    cube = cp.Cube.from_anndata(cells, **COLUMNS)
    assert (cube.counts == cube.n_cells * (2**23 + 1)).all()


def test_rows_that_are_pseudobulks_already(cells):
    cube = cp.Cube.from_anndata(cells, **COLUMNS)
    columns = COLUMNS | {"cell_type": "cell_type"}
    again = cp.Cube.from_anndata(cube.to_anndata(), **columns, n_cells="n_cells")
    assert again.dataset.equals(cube.dataset)
    with pytest.raises(ValueError, match="n_cells="):
        cp.Cube.from_anndata(cube.to_anndata(), **columns).log_cpm("B")


def test_genes_named_by_a_column_and_combined_on_request(cells):
    with pytest.raises(ValueError, match=r"'A'.*combine_genes='sum'"):
        cp.Cube.from_anndata(cells, **COLUMNS, gene_names="symbol")
    cells.var.loc["g1", "symbol"] = None
    cube = cp.Cube.from_anndata(cells, **COLUMNS, gene_names="symbol", combine_genes="sum")
    assert cube.counts.sel(gene="A").sum() == cells[:, ["g0", "g11"]].X.sum()
    assert list(cube.genes) == list("ACDEFGHIJK")
    assert cube.dropped["name"].tolist() == ["g1"]


def test_files_whose_genes_differ(cells, tmp_path):
    paths = [tmp_path / "first.h5ad", tmp_path / "second.zarr"]
    cells[:120, :10].copy().write_h5ad(paths[0])
    cells[120:, :1:-1].copy().write_zarr(paths[1])
    cube = cp.Cube.from_anndata(paths, **COLUMNS)
    assert_holds_the_sums(cube, cells[:, 2:10].copy())
    assert sorted(cube.dropped["name"]) == ["g0", "g1", "g10", "g11"]
    assert list(cube.samples["condition"].cat.categories) == ["stim", "ctrl"]
    cells.X[:120, 10:], cells.X[120:, :2] = 0, 0
    assert_holds_the_sums(cp.Cube.from_anndata(paths, **COLUMNS, genes="all"), cells)
    with pytest.raises(ValueError, match="count twice"):
        cp.Cube.from_anndata([paths[0], str(paths[0])], **COLUMNS)


def test_a_sample_with_two_conditions_across_files_is_refused(cells):
    halves = [cells[cells.obs["condition"] == level].copy() for level in ("stim", "ctrl")]
    with pytest.raises(ValueError, match="varies within"):
        cp.Cube.from_anndata(halves, **COLUMNS | {"sample": "donor"})


def test_stored_values_beyond_2_to_the_31_are_reached(cells, tmp_path):
    """The first cell has no label and 2**31 values that are never written, so the file is small."""
    path, skipped = tmp_path / "huge.h5ad", 2**31 + 5
    cells.obs.loc["cell0", "kind"] = None
    cells.X = sparse.csr_matrix(cells.X)
    cells.write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for name in ("data", "indices"):
            stored = file["X"].pop(name)[:]
            huge = file["X"].create_dataset(
                name, (skipped + len(stored),), stored.dtype, chunks=(4096,)
            )
            huge[skipped:] = stored
        indptr = file["X"].pop("indptr")[:].astype(np.int64)
        file["X"]["indptr"] = np.where(np.arange(len(indptr)), indptr + skipped, 0)
    assert_holds_the_sums(cp.Cube.from_anndata(path, **COLUMNS), cells[1:].copy())


def test_errors_name_the_cause(cells, tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'kind'"):
        cp.Cube.from_anndata(cells, **COLUMNS | {"cell_type": "Kind"})
    with pytest.raises(FileNotFoundError, match=r"absent\.h5ad"):
        cp.Cube.from_anndata(tmp_path / "absent.h5ad", **COLUMNS)
    (tmp_path / "text.h5ad").write_text("gene,s1")
    with pytest.raises(ValueError, match=r"not a readable \.h5ad"):
        cp.Cube.from_anndata(tmp_path / "text.h5ad", **COLUMNS)
    with pytest.raises(TypeError, match="from_counts"):
        cp.Cube.from_anndata(cells.to_df(), **COLUMNS)


def test_the_heart_pseudobulks(shared):
    path = shared / "data" / "single_cell" / "heart_pseudobulk.h5ad"
    cube = cp.Cube.from_anndata(
        path,
        sample="donor_id",
        cell_type="cell_type",
        condition="patient_group",
        n_cells="cell_counts",
    )
    assert cube.counts.shape == (22, 3, 29_126)
    assert cube.n_cells.sum() == anndata.read_h5ad(path).obs["cell_counts"].sum()


def test_two_people_under_one_sample_name_are_not_merged(cells):
    others = cells.copy()
    others.obs["donor"] = others.obs["donor"].str.replace("d", "e")
    with pytest.raises(ValueError, match="add 'donor' to sample="):
        cp.Cube.from_anndata([cells, others], **COLUMNS)
    cube = cp.Cube.from_anndata([cells, others], **COLUMNS | {"sample": ["sample", "donor"]})
    assert len(cube.samples) == 12


def test_a_sample_in_two_lanes_is_summed_and_its_lost_columns_are_recorded(cells):
    first, second = cells[::2].copy(), cells[1::2].copy()
    first.obs = first.obs.assign(lane=1, note="only here", tags=[["a"]] * 100)
    second.obs["lane"] = 2
    cube = cp.Cube.from_anndata([first, second], **COLUMNS)
    assert_holds_the_sums(cube, cells)
    assert set(cube.dropped.query("kind == 'column'")["name"]) == {"lane", "note"}


def test_one_column_cannot_be_both_cell_type_and_condition(cells):
    with pytest.raises(ValueError, match="both"):
        cp.Cube.from_anndata(cells, **COLUMNS | {"condition": "kind"})


@pytest.mark.parametrize("condition", ["condition", None])
def test_without_cell_types_there_is_one(cells, condition):
    cube = cp.Cube.from_anndata(cells, sample="sample", cell_type=None, condition=condition)
    cells.obs["kind"] = "all"
    assert list(cube.cell_types) == ["all"]
    assert_holds_the_sums(cube, cells)


@pytest.mark.parametrize("text", ["nan", "None", "<NA>"])
@pytest.mark.parametrize("column", ["donor", "kind"])
def test_missing_values_that_became_text_are_no_labels(cells, column, text):
    cells.obs.loc[["cell0", "cell1"], column] = text
    cube = cp.Cube.from_anndata(cells, **COLUMNS | {"sample": ["donor", "condition"]})
    assert cube.dropped["name"].tolist() == ["cell0", "cell1"]
    assert text not in cube.samples["donor"].tolist()
    assert_holds_the_sums(cube, cells[2:].copy())


def test_a_sample_name_joined_from_a_missing_donor_is_no_label(cells):
    cells.obs.loc["cell0", "sample"] = "nan_ctrl"
    assert cp.Cube.from_anndata(cells, **COLUMNS).dropped["name"].tolist() == ["cell0"]


def test_a_treatment_called_none_and_a_donor_called_na_are_real(cells):
    cells.obs["condition"] = cells.obs["condition"].cat.rename_categories({"ctrl": "None"})
    cells.obs["donor"] = cells.obs["donor"].replace({"d1": "NA", "d2": "Nan"})
    cells.obs["sample"] = cells.obs["donor"] + "_" + cells.obs["condition"].astype(str)
    for sample in ("sample", ["donor", "condition"]):
        cube = cp.Cube.from_anndata(cells, **COLUMNS | {"sample": sample})
        assert {"NA_None", "Nan_stim"} < set(cube.samples.index)
        assert_holds_the_sums(cube, cells)
    with pytest.raises(ValueError, match=r"'condition' holds the text 'None'.*condition="):
        cp.Cube.from_anndata(cells, sample=["donor", "condition"], cell_type=None, condition=None)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_the_text_nan_is_missing_in_the_sample_table(cells, dtype):
    cells.obs["sex"] = cells.obs["donor"].map({"d1": "F", "d2": "nan", "d3": "M"}).astype(dtype)
    samples = cp.Cube.from_anndata(cells, **COLUMNS).samples
    assert samples["sex"].isna().tolist() == (samples["donor"] == "d2").tolist()
