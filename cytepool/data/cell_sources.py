"""One way to read an AnnData in memory, an .h5ad file and a .zarr store, a piece at a time."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Integers, Numbers
from cytepool._common.labels import listing, suggestion
from cytepool._common.memory import require_memory
from cytepool.data.matrices import AnnDataLike, is_anndata

OneSource: TypeAlias = AnnDataLike | str | os.PathLike[str]
CellsLike: TypeAlias = OneSource | Iterable[OneSource]

# Stored values in one piece: a fraction of a second's work, and for a file about 100 MB.
PIECE_IN_MEMORY = 2**27
PIECE_FROM_FILE = 2**23


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of a matrix in CSR form, or consecutive columns in CSC form."""

    span: slice
    data: Numbers
    indices: Integers
    indptr: Integers


class StoredColumns(Mapping[str, Any]):
    """A stored data frame whose columns are read only when asked for."""

    def __init__(self, group: Any) -> None:
        self._group = group

    def __getitem__(self, name: str) -> Any:
        from anndata.io import read_elem

        return read_elem(self._group[name])

    def __iter__(self) -> Iterator[str]:
        return iter(map(str, self._group.attrs["column-order"]))

    def __len__(self) -> int:
        return len(self._group.attrs["column-order"])

    @property
    def index(self) -> pd.Index:
        return pd.Index(self[self._group.attrs["_index"]])


@dataclass(frozen=True, eq=False)
class CellSource:
    """The cells x genes counts of one source, with its `obs` and `var` columns."""

    name: str
    obs: Any
    var: Any
    matrix: Any
    matrix_name: str
    layers: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        shape = self.matrix.shape if hasattr(self.matrix, "shape") else self.matrix.attrs["shape"]
        return int(shape[0]), int(shape[1])

    @property
    def layout(self) -> str:
        """One of "csr", "csc" and "dense"."""
        if sparse.issparse(self.matrix):
            return str(self.matrix.format)
        return "dense" if hasattr(self.matrix, "shape") else self.matrix.attrs["encoding-type"][:3]

    def pieces(self, size: int | None = None) -> list[slice]:
        """Runs of rows (columns for CSC) that each hold about `size` stored values."""
        size = size or (PIECE_IN_MEMORY if sparse.issparse(self.matrix) else PIECE_FROM_FILE)
        if self.layout == "dense":
            ends = np.arange(self.shape[0] + 1) * self.shape[1]
        else:
            ends = self._array("indptr")[:].astype(np.int64)
        cuts = np.unique(
            [0, *np.searchsorted(ends, np.arange(size, ends[-1], size)), len(ends) - 1]
        )
        return [slice(int(start), int(stop)) for start, stop in pairwise(cuts)]

    def read(self, span: slice) -> Piece:
        if self.layout == "dense":
            rows = np.asarray(self.matrix[span])
            n_rows, width = rows.shape
            data, indices = rows.ravel(), np.tile(np.arange(width, dtype=np.int32), n_rows)
            indptr = np.arange(n_rows + 1, dtype=np.int64) * width
        else:
            indptr = self._array("indptr")[span.start : span.stop + 1].astype(np.int64)
            stored = slice(int(indptr[0]), int(indptr[-1]))
            data, indices = self._array("data")[stored], self._array("indices")[stored]
            indptr -= stored.start
            if (np.diff(indptr) < 0).any() or not len(data) == len(indices) == indptr[-1]:
                raise ValueError(f"The sparse matrix of {self.name} is damaged.")
        if data.dtype not in (np.int32, np.int64, np.float32, np.float64):
            data = data.astype(np.int32 if np.can_cast(data.dtype, np.int32) else np.float64)
        if indices.dtype not in (np.int32, np.int64):
            indices = indices.astype(np.int64)
        return Piece(span, np.ascontiguousarray(data), np.ascontiguousarray(indices), indptr)

    def blocks(self, size: int | None = None) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Runs of cells, each with its cells x genes counts of about `size` stored values."""
        if self.layout == "csc":
            # Reading it by rows would read every column for each block.
            n_stored = self._array("data").shape[0]
            require_memory(24.0 * n_stored, f"Turning {self.name} into rows", "Store it as CSR.")
            whole = self.read(slice(0, self.shape[1]))
            by_gene = sparse.csc_array((whole.data, whole.indices, whole.indptr), shape=self.shape)
            yield from replace(self, matrix=by_gene.tocsr()).blocks(size or PIECE_FROM_FILE)
            return
        for span in self.pieces(size or PIECE_FROM_FILE):
            piece, shape = self.read(span), (span.stop - span.start, self.shape[1])
            block = sparse.csr_array((piece.data, piece.indices, piece.indptr), shape, copy=True)
            block.check_format()
            block.sum_duplicates()
            block.eliminate_zeros()
            yield span, block

    def _array(self, name: str) -> Any:
        return getattr(self.matrix, name) if sparse.issparse(self.matrix) else self.matrix[name]


@contextmanager
def open_cells(source: Any, layer: str | None) -> Iterator[CellSource]:
    if is_anndata(source):
        yield _in_memory(source, layer)
        return
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            "source must be an AnnData, the path of an .h5ad or .zarr, or a list of these; got "
            f"{type(source).__name__}. For a table of bulk counts, use Cube.from_counts."
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {os.fspath(source)!r}.")
    if path.is_dir():
        import zarr

        yield _stored(zarr.open_group(path, mode="r"), path.name, layer)
        return
    import h5py

    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise ValueError(f"{path.name!r} is not a readable .h5ad file: {error}") from error
    with file:
        yield _stored(file, path.name, layer)


def _in_memory(cells: Any, layer: str | None) -> CellSource:
    if cells.isbacked and cells.is_view:
        cells = cells.to_memory()
    layers = [name for name in cells.layers if name is not None]
    raw = layer == "raw" and "raw" not in layers and cells.raw is not None
    _check_layer(layer, layers := layers + ["raw"] * (cells.raw is not None), "the AnnData")
    matrix = cells.raw.X if raw else cells.X if layer is None else cells.layers[layer]
    if matrix is None:
        raise ValueError(f"The AnnData has no X. Choose a layer: {listing(layers, limit=20)}.")
    if hasattr(matrix, "dask") or not isinstance(cells.obs, pd.DataFrame):
        raise TypeError("This AnnData is lazy. Give the path of its file, which is streamed.")
    matrix = getattr(matrix, "group", matrix)  # a backed sparse matrix
    var = cells.raw.var if raw else cells.var
    return CellSource("the AnnData", cells.obs, var, matrix, _matrix_name(layer), layers)


def _stored(root: Any, file_name: str, layer: str | None) -> CellSource:
    name = repr(file_name)
    if "obs" not in root or root["obs"].attrs.get("encoding-version") != "0.2.0":
        raise ValueError(
            f"{name} is not an AnnData file of anndata 0.8 or later. If it is an older one, "
            "pass anndata.read_h5ad(path)."
        )
    layers = list(root["layers"]) if "layers" in root else []
    has_raw = "raw" in root and hasattr(root["raw"], "keys") and "X" in root["raw"]
    home = root["raw"] if layer == "raw" and "raw" not in layers and has_raw else root
    _check_layer(layer, layers := layers + ["raw"] * has_raw, name)
    if layer is None and "X" not in root:
        raise ValueError(f"{name} has no X. Choose a layer: {listing(layers, limit=20)}.")
    matrix = home["X"] if layer is None or home is not root else root["layers"][layer]
    obs, var = StoredColumns(root["obs"]), StoredColumns(home["var"])
    return CellSource(name, obs, var, matrix, _matrix_name(layer), layers)


def _check_layer(layer: str | None, layers: list[str], name: str) -> None:
    if layer is not None and layer not in layers:
        raise ValueError(
            f"There is no layer {layer!r} in {name}.{suggestion(layer, layers)} "
            f"Its layers: {listing(layers, limit=20)}."
        )


def _matrix_name(layer: str | None) -> str:
    return "X" if layer is None else f"the layer {layer!r}"
