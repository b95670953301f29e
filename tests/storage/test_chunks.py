"""Chunks that are inflated here hold what HDF5 reads, and their damage is noticed."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytepool as cp
from cytepool._storage.chunks import read_rows
from cytepool.data.cells import sources as cell_sources

COLUMNS = {"sample": "sample", "cell_type": None, "condition": None}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(cell_sources, "PIECE_FROM_FILE", 100)
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(2, (40, 30)) * 1.0)
    obs = pd.DataFrame({"sample": np.repeat(list("abcd"), 10)}, [f"c{n}" for n in range(40)])
    anndata.AnnData(counts, obs).write_h5ad(path := tmp_path / "cells.h5ad", compression="gzip")
    return path


@pytest.mark.parametrize("dtype", ["u1", "<i4", ">i8", "f2", "<f4", ">f8", "?"])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"fletcher32": True}])
@pytest.mark.parametrize("shape", [(23,), (23, 7)])
def test_rows_are_those_that_hdf5_reads(tmp_path, dtype, options, shape):
    values = np.random.default_rng(0).integers(0, 200, shape).astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        chunks = (5, 3)[: len(shape)]
        array = file.create_dataset("a", data=values, chunks=chunks, compression="gzip", **options)
        for span in [slice(0, None), slice(6, 8), slice(4, 21), slice(5, 10), slice(7, 7)]:
            np.testing.assert_array_equal(read_rows(array, span), array[span], strict=True)


def test_a_chunk_that_was_stored_without_its_filter(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset("a", (4,), np.int64, compression="gzip")
        array.id.write_direct_chunk((0,), np.arange(4).tobytes(), filter_mask=1)
    with h5py.File(tmp_path / "a.h5") as file:
        assert read_rows(file["a"], slice(0, 4)).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_no_sum(path, monkeypatch, threads):
    monkeypatch.setattr(cell_sources, "thread_count", lambda _: threads)
    expected = cp.Cube.from_anndata(anndata.read_h5ad(path), **COLUMNS)
    assert cp.Cube.from_anndata(path, **COLUMNS).dataset.equals(expected.dataset)


@pytest.mark.parametrize(
    "spoil",
    [lambda chunk: chunk[:-1] + bytes([chunk[-1] ^ 1]), lambda chunk: chunk[:-9]],
    ids=["checksum", "cut"],
)
def test_a_damaged_chunk(path, spoil):
    with h5py.File(path, "r+") as file:
        data = file["X/data"].id
        data.write_direct_chunk((0,), spoil(data.read_direct_chunk((0,))[1]))
    with pytest.raises(ValueError, match=r"Cannot read 'cells.h5ad'.*damaged"):
        cp.Cube.from_anndata(path, **COLUMNS)


@pytest.mark.parametrize("n_written", [0, 20])
def test_an_unwritten_chunk(path, n_written):
    with h5py.File(path, "r+") as file:
        values = file["X"].pop("data")[:]
        data = file.create_dataset("X/data", values.shape, float, chunks=(10,), compression="gzip")
        data[:n_written] = values[:n_written]
    with pytest.raises(ValueError, match=r"cells.h5ad.*X/data is missing"):
        cp.Cube.from_anndata(path, **COLUMNS)
