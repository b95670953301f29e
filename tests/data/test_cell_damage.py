"""A damaged file is one error that names it, and what zarr rightly omits is no damage."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import cytepool as cp
from cytepool.data.cells import sources as cell_sources
from cytepool.data.cells.sources import open_cells

COLUMNS = {"sample": "sample", "cell_type": None, "condition": None}
SPARSE = [sparse.csr_matrix, sparse.csc_matrix]


@pytest.fixture
def cells():
    obs = pd.DataFrame({"sample": np.repeat(list("abcd"), 10)}, dtype="category")
    obs.index = [f"c{number}" for number in range(40)]
    return anndata.AnnData(np.random.default_rng(0).poisson(2, (40, 30)), obs=obs)


@pytest.fixture(params=[2, 3])
def store(request, tmp_path):
    """Writes cells in chunks of 10 along each axis."""

    def write(cells):
        root = zarr.open_group(tmp_path / "cells.zarr", mode="w", zarr_format=request.param)
        for name in ("X", "obs", "var"):
            element = getattr(cells, name)
            chunks = (10, 10) if isinstance(element, np.ndarray) else (10,)
            options = {"chunks": chunks} | ({"shards": None} if request.param == 3 else {})
            # From 0.14 on, anndata follows the store's format and has no such setting.
            setting = {"zarr_write_format": request.param}
            known = {key: own for key, own in setting.items() if hasattr(anndata.settings, key)}
            with anndata.settings.override(**known):
                anndata.io.write_elem(root, name, element, dataset_kwargs=options)
        return tmp_path / "cells.zarr"

    return write


def lose(path, name, *chunks):
    array = zarr.open_array(path / name, mode="r")
    for chunk in chunks:
        (path / name / array.metadata.encode_chunk_key(chunk)).unlink()


def assert_refused(path, cause):
    """Both when it is summed and when it is read in blocks."""
    with pytest.raises(ValueError, match=f"{path.name}.*{cause}"):
        cp.Cube.from_anndata(path, **COLUMNS)
    with pytest.raises(ValueError, match=path.name), open_cells(path, None) as source:
        source.by_rows().block(slice(0, source.shape[0]))


@pytest.mark.parametrize("layout", SPARSE)
@pytest.mark.parametrize("name", ["data", "indices", "indptr"])
@pytest.mark.parametrize("place", [0, 1, -1])
def test_a_lost_chunk_of_a_sparse_matrix(cells, store, layout, name, place, monkeypatch):
    monkeypatch.setattr(cell_sources, "PIECE_FROM_FILE", 333)
    cells.X = layout(cells.X)
    path = store(cells)
    lose(path, f"X/{name}", (range(-(-len(getattr(cells.X, name)) // 10))[place],))
    assert_refused(path, name)


def test_a_lost_shard(cells, tmp_path):
    cells.X = sparse.csr_matrix(cells.X)
    root = zarr.open_group(path := tmp_path / "cells.zarr", mode="w", zarr_format=3)
    anndata.io.write_elem(root, "/", cells)
    root["X"].create_array("data", data=cells.X.data, chunks=(10,), shards=(200,), overwrite=True)
    assert cp.Cube.from_anndata(path, **COLUMNS).counts.sum() == cells.X.sum()
    lose(path, "X/data", (2,))
    assert_refused(path, "data is missing")


def test_lost_chunks_that_leave_dense_cells_empty(cells, store):
    lose(path := store(cells), "X", (1, 0), (1, 1), (1, 2))
    assert_refused(path, "no values at all.*anndata.read_zarr")


@pytest.mark.parametrize("layout", [np.asarray, *SPARSE])
def test_chunks_of_true_zeros_are_no_damage(cells, store, layout):
    cells.X[:10, :20], cells.X[:, :10] = 0, 0
    if layout is sparse.csr_matrix:
        cells.X[:12] = 0
        cells.X[12:22] = np.arange(30) == 0
    cells.X = layout(cells.X)
    cube = cp.Cube.from_anndata(store(cells), **COLUMNS)
    assert cube.dataset.equals(cp.Cube.from_anndata(cells, **COLUMNS).dataset)


def test_lost_codes_that_merge_two_samples(cells, store):
    lose(path := store(cells), "obs/sample/codes", (2,))
    with pytest.raises(ValueError, match=r"cells.zarr.*sample/codes is missing"):
        cp.Cube.from_anndata(path, **COLUMNS)


def test_unused_levels_of_another_column_are_no_damage(cells, store):
    cells.obs["suspension"] = pd.Categorical(["cell"] * 40, ["cell", "nucleus"])
    assert set(cp.Cube.from_anndata(store(cells), **COLUMNS).samples["suspension"]) == {"cell"}


def test_lost_gene_names(cells, store):
    cells.var_names = pd.Index([f"g{number}" for number in range(30)], dtype=object)
    path = store(cells)
    lose(path, "var/_index" + "/values" * (path / "var/_index/values").exists(), (1,))
    with pytest.raises(ValueError, match=r"cells.zarr.*names are blank"):
        cp.Cube.from_anndata(path, **COLUMNS, combine_genes="sum")


def write_half(path, name):
    """As when writing was interrupted."""
    with h5py.File(path, "r+") as file:
        values, marks = file[name][:], dict(file[name].attrs)
        del file[name]
        array = file.create_dataset(name, values.shape, values.dtype, chunks=(10,) * values.ndim)
        array[:20] = values[:20]
        array.attrs.update(marks)


@pytest.mark.parametrize("name", ["X", "X/data", "X/indices", "X/indptr"])
def test_an_unwritten_part_of_an_hdf5_matrix(cells, tmp_path, name):
    cells.X = cells.X if name == "X" else sparse.csr_matrix(cells.X)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    write_half(path, name)
    assert_refused(path, f"{name} is missing")


def test_zeros_that_were_never_written_to_a_dense_hdf5_matrix(cells, tmp_path):
    cells.X[:, 20:] = 0
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        marks = dict(file["X"].attrs)
        del file["X"]
        array = file.create_dataset("X", cells.shape, cells.X.dtype, chunks=(10, 10))
        array[:, :20] = cells.X[:, :20]
        array.attrs.update(marks)
        assert array.id.get_num_chunks() == 8
    cube = cp.Cube.from_anndata(path, **COLUMNS)
    assert cube.dataset.equals(cp.Cube.from_anndata(cells, **COLUMNS).dataset)


def test_an_unwritten_part_of_an_hdf5_column(cells, tmp_path):
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    write_half(path, "obs/sample/codes")
    with pytest.raises(ValueError, match=r"cells.h5ad.*codes is missing"):
        cp.Cube.from_anndata(path, **COLUMNS)


@pytest.mark.parametrize("layout", SPARSE)
@pytest.mark.parametrize("index", [-1, 1000])
def test_an_index_out_of_range(cells, tmp_path, layout, index):
    cells.X = layout(cells.X)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][5] = index
    assert_refused(path, "out of range")


@pytest.mark.parametrize("shape", [(41, 30), (40, 31), (2**40, 30), (40, 2**40)])
@pytest.mark.parametrize("layout", SPARSE)
def test_a_shape_that_does_not_fit(cells, tmp_path, layout, shape):
    cells.X = layout(cells.X)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        file["X"].attrs["shape"] = shape
    with pytest.raises(ValueError, match=r"cells.h5ad.*does not fit"):
        cp.Cube.from_anndata(path, **COLUMNS)


@pytest.mark.parametrize("mark", [b"TREE", b"HEAP", b"SNOD", b"GCOL", b"csr_matrix", b"dataframe"])
def test_a_flipped_bit_in_the_metadata_is_one_line_that_names_the_file(cells, tmp_path, mark):
    cells.X = sparse.csr_matrix(cells.X)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    content = path.read_bytes()
    path.write_bytes(content.replace(mark, bytes([mark[0] ^ 1]) + mark[1:], 1))
    with pytest.raises(ValueError, match=r"\A[^\n]*'cells.h5ad'[^\n]*\Z"):
        cp.Cube.from_anndata(path, **COLUMNS)
