"""Whatever anndata reads is read, and other formats are named."""

import gzip
import subprocess
import sys

import anndata
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import cytepool as cp
from cytepool.cli import main
from cytepool.data.cells.sources import open_cells

pytestmark = pytest.mark.filterwarnings("ignore::anndata.OldFormatWarning")
COLUMNS = {"sample": "sample", "cell_type": "kind", "condition": None}
TEXT = h5py.string_dtype()


@pytest.fixture
def cells():
    obs = pd.DataFrame({"sample": list("abc") * 4, "kind": list("TB") * 6}, dtype="category")
    obs.index = [f"c{number}" for number in range(12)]
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(2, (12, 5)).astype(np.float32))
    cells = anndata.AnnData(counts, obs=obs, var=pd.DataFrame(index=list("VWXYZ")))
    cells.raw, cells.layers["counts"] = cells.copy(), counts.copy()
    return cells


def assert_reads_as(path, cells, layers=(None, "counts", "raw")):
    expected = cp.Cube.from_anndata(cells, **COLUMNS)
    for layer in layers:
        cube = cp.Cube.from_anndata(path, **COLUMNS, layer=layer)
        assert cube.dataset.equals(expected.dataset)
        with open_cells(path, layer) as source:
            assert list(source.obs.index) == list(cells.obs_names)
            assert not sparse.issparse(source.matrix), "it is not streamed"
            assert (source.by_rows().block(slice(0, source.shape[0])) != cells.X).nnz == 0


def write_sparse(file, path, matrix, marks):
    for name in ("data", "indices", "indptr"):
        file[f"{path}/{name}"] = getattr(matrix, name)
    file[path].attrs.update(marks)


def test_the_layout_of_seuratdisk_and_anndata_0_7(cells, tmp_path):
    marks = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": cells.shape}
    with h5py.File(path := tmp_path / "seurat.h5ad", "w") as file:
        for name in ("X", "raw/X", "layers/counts"):
            write_sparse(file, name, cells.X, marks)
        for name, table in {"obs": cells.obs, "var": cells.var, "raw/var": cells.var}.items():
            group = file.create_group(name)
            group["_index"], group.attrs["_index"] = np.array(list(table.index), TEXT), "_index"
            if name != "raw/var":
                group.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0"})
                group.attrs["column-order"] = np.array(list(table), TEXT)
            for column, values in table.items():
                group[column] = values.cat.codes.to_numpy()
                group[f"__categories/{column}"] = np.array(list(values.cat.categories), TEXT)
                group[column].attrs["categories"] = group[f"__categories/{column}"].ref
    assert anndata.read_h5ad(path).obs["sample"].tolist() == cells.obs["sample"].tolist()
    assert_reads_as(path, cells)


def test_the_layout_of_anndata_0_6(cells, tmp_path):
    marks = {"h5sparse_format": "csr", "h5sparse_shape": cells.shape}
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        for name in ("X", "raw.X"):
            write_sparse(file, name, cells.X, marks)
        codes = [cells.obs[name].cat.codes for name in cells.obs]
        names = np.array(list(cells.obs_names), "S")
        file["obs"] = np.rec.fromarrays([names, *codes], names=["index", *cells.obs])
        genes = np.rec.fromarrays([np.array(list(cells.var_names), "S")], names=["index"])
        file["var"] = file["raw.var"] = genes
        for name in cells.obs:
            file[f"uns/{name}_categories"] = np.array(list(cells.obs[name].cat.categories), "S")
    assert_reads_as(path, cells, [None, "raw"])


def test_attributes_of_fixed_length_as_from_julia(cells, tmp_path):
    def fix_length(member):
        for key, value in member.attrs.items():
            if np.asarray(value).dtype.kind in "OU":
                member.attrs[key] = np.asarray(value).astype("S")

    cells.write_h5ad(path := tmp_path / "julia.h5ad")
    with h5py.File(path, "r+") as file:
        names = []
        file.visit(names.append)  # Old HDF5 fails at times if a visit changes the file.
        for name in names:
            fix_length(file[name])
        assert file["obs"].attrs["encoding-version"] == b"0.2.0"
    assert_reads_as(path, cells)


@pytest.mark.skipif(not hasattr(anndata, "WriteCompat"), reason="needs anndata 0.14")
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_the_layout_of_anndata_0_14(cells, tmp_path, suffix):
    cells.layers["spliced/all"] = cells.X.copy()
    getattr(cells, f"write_{suffix}")(path := tmp_path / f"new.{suffix}", compat="0.14")
    assert_reads_as(path, cells, [None, "counts", "spliced/all", "raw"])


@pytest.mark.parametrize("version", [2, 3])
def test_both_versions_of_zarr(cells, tmp_path, version):
    root = zarr.open_group(path := tmp_path / "cells.zarr", mode="w", zarr_format=version)
    anndata.io.write_elem(root, "/", cells)
    assert_reads_as(path, cells)


def test_zstd(cells, tmp_path):
    cells.write_h5ad(path := tmp_path / "zstd.h5ad", compression=hdf5plugin.FILTERS["zstd"])
    assert_reads_as(path, cells)


def test_zstd_without_its_extra_names_the_extra(cells, tmp_path):
    cells.write_h5ad(path := tmp_path / "zstd.h5ad", compression=hdf5plugin.FILTERS["zstd"])
    code = (
        "import sys; sys.modules['hdf5plugin'] = None; import cytepool as cp;"
        "cp.Cube.from_anndata(sys.argv[1], sample='sample', cell_type=None, condition=None)"
    )
    ended = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    last = ended.stderr.splitlines()[-1]
    assert last.startswith("ValueError: Cannot read 'zstd.h5ad'")
    assert '".[compression]"' in last
    assert "damaged" not in ended.stderr


def test_a_file_without_x_offers_its_layers(cells, tmp_path):
    bare = cells.copy()
    bare.X = None
    bare.write_h5ad(path := tmp_path / "layers.h5ad")
    assert_reads_as(path, cells, ["counts"])
    with pytest.raises(ValueError, match=r"no X in 'layers.h5ad'.*'counts'"):
        cp.Cube.from_anndata(path, **COLUMNS)


@pytest.mark.parametrize(
    ("member", "advice"),
    [
        ("matrix/barcodes", "10x.*scanpy.read_10x_h5"),
        ("GRCh38/barcodes", "10x.*scanpy.read_10x_h5"),
        ("col_attrs/CellID", "scanpy.read_loom"),
        ("cell.names", "SeuratDisk"),
        ("mod/rna", "mudata.read"),
        ("anything", "not an AnnData file"),
    ],
)
def test_other_hdf5_formats_are_named(tmp_path, member, advice):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file[member] = [1]
    with pytest.raises(ValueError, match=f"'other.h5'.*{advice}"):
        cp.Cube.from_anndata(tmp_path / "other.h5", **COLUMNS)


@pytest.mark.parametrize(
    ("member", "advice"),
    [
        ("matrix.mtx", "10x.*scanpy.read_10x_mtx"),
        ("GSM1_matrix.mtx.gz", "10x.*scanpy.read_10x_mtx"),
        ("filtered_feature_bc_matrix", "10x.*scanpy.read_10x_mtx"),
        ("one.h5ad", "a list of their paths"),
    ],
)
def test_other_folders_are_named(tmp_path, member, advice):
    (tmp_path / member).touch()
    with pytest.raises(ValueError, match=advice):
        cp.Cube.from_anndata(tmp_path, **COLUMNS)


def test_a_file_that_is_gzipped_as_a_whole_must_be_unzipped(cells, tmp_path, capsys):
    cells.write_h5ad(plain := tmp_path / "cells.h5ad")
    (packed := tmp_path / "cells.h5ad.gz").write_bytes(gzip.compress(plain.read_bytes()))
    with pytest.raises(ValueError, match="Unzip it first"):
        cp.Cube.from_anndata(packed, **COLUMNS)
    (sets := tmp_path / "sets.gmt").write_text("set\tna\tV\tW\n")
    words = ["--sample-column", "sample", "--cell-type-column", "kind", "--formula", "~ 1"]
    words += ["--condition", "sample", "--gene-sets", str(sets), "--out", str(tmp_path / "out")]
    assert main(["run", str(packed), *words])
    assert "Unzip it first" in " ".join(capsys.readouterr().err.split())
