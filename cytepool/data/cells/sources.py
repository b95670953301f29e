"""One way to read an AnnData in memory, an .h5ad file and a .zarr store, a piece at a time."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Integers, Numbers
from cytepool._common.labels import listing, suggestion
from cytepool._common.memory import require_memory
from cytepool._common.parallel import run_each
from cytepool._common.threads import thread_count
from cytepool.data.cells.damage import chunk_shape, is_zarr, lost_or_omitted, read_chunks, reading
from cytepool.data.cells.files import member_paths, open_root, read_table
from cytepool.data.matrices import AnnDataLike, is_anndata

OneSource: TypeAlias = AnnDataLike | str | os.PathLike[str]
CellsLike: TypeAlias = OneSource | Iterable[OneSource]

# Stored values in one piece: a fraction of a second's work, and for a file about 25 MB.
PIECE_IN_MEMORY = 2**27
PIECE_FROM_FILE = 2**21
# Of a piece that is read for the sake of a few of its cells.
PIECE_FOR_FEW = 2**18
# Threads that read at once. Each holds a piece, so this bounds the memory.
MOST_READERS = 4


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of a matrix in CSR form, or consecutive columns in CSC form."""

    span: slice
    data: Numbers
    indices: Integers
    indptr: Integers


@dataclass(frozen=True, eq=False)
class CellSource:
    """The cells x genes values of one source, counts or not, with its `obs` and `var` columns.

    `matrix` is an array, in memory or stored, or a sparse matrix of SciPy or of anndata.
    """

    name: str
    obs: Any
    var: Any
    matrix: Any
    matrix_name: str
    layers: list[str]

    @cached_property
    def shape(self) -> tuple[int, int]:
        n_cells, n_genes = self.matrix.shape
        return int(n_cells), int(n_genes)

    @property
    def layout(self) -> str:
        """One of "csr", "csc" and "dense"."""
        return str(getattr(self.matrix, "format", "dense"))

    def pieces(self, size: int | None = None) -> list[slice]:
        """Runs of rows (columns for CSC) that each hold about `size` stored values."""
        size = size or (PIECE_IN_MEMORY if sparse.issparse(self.matrix) else PIECE_FROM_FILE)
        ends = self._indptr
        cuts = np.unique(
            [0, *np.searchsorted(ends, np.arange(size, ends[-1], size)), len(ends) - 1]
        )
        return [slice(int(start), int(stop)) for start, stop in pairwise(cuts)]

    def read(self, span: slice) -> Piece:
        """A piece as it is stored. Whoever uses its indices checks that they are in range."""
        indptr = self._indptr[span.start : span.stop + 1]
        with reading(self.name):
            if self.layout == "dense":
                data = self._dense_rows(span).ravel()
                indices = np.tile(np.arange(self.shape[1], dtype=np.int32), len(indptr) - 1)
            else:
                data, indices = self._stored_values(indptr)
            if data.dtype not in (np.int32, np.int64, np.float32, np.float64):
                data = data.astype(np.int32 if np.can_cast(data.dtype, np.int32) else np.float64)
            if indices.dtype not in (np.int32, np.int64):
                indices = indices.astype(np.int64)
        data, indices = np.ascontiguousarray(data), np.ascontiguousarray(indices)
        return Piece(span, data, indices, indptr - indptr[0])

    def read_each(
        self, spans: list[slice], threads: int | None, label: str
    ) -> Generator[Piece, None, None]:
        """`read` of each span, in order. Threads read the next few meanwhile."""
        workers = 1 if sparse.issparse(self.matrix) else min(thread_count(threads), MOST_READERS)
        yield from run_each(self.read, spans, label=label, threads=workers, ahead=workers + 1)

    @property
    def n_values(self) -> int:
        """The number of stored values."""
        return int(self._indptr[-1])

    def by_rows(self) -> "CellSource":
        """The same cells in a layout from which runs of them can be read."""
        if self.layout != "csc":
            return self
        # Reading it by rows would read every column for each block.
        require_memory(24.0 * self.n_values, f"Turning {self.name} into rows", "Store it as CSR.")
        return replace(self, matrix=self._sparse(slice(0, self.shape[1])).tocsr())

    def block(self, span: slice) -> sparse.csr_array:
        """A run of cells of `by_rows`, with sorted genes and no stored zero. It may be a view."""
        block = self._sparse(span)
        return block if block.has_canonical_format and block.data.all() else _tidy(block.copy())

    def take(self, cells: Integers) -> sparse.csr_array:
        """The values of a few cells, whose positions ascend."""
        if self.layout == "csc":
            parts = [self._sparse(span)[cells] for span in self.pieces(PIECE_FROM_FILE)]
            return _tidy(sparse.hstack(parts, format="csr"))
        parts = []
        for span in self.pieces(PIECE_FOR_FEW):
            wanted = cells[(span.start <= cells) & (cells < span.stop)]
            if len(wanted):
                parts.append(self._sparse(slice(wanted[0], wanted[-1] + 1))[wanted - wanted[0]])
        return _tidy(sparse.vstack(parts, format="csr"))

    def _sparse(self, span: slice) -> Any:
        piece, length = self.read(span), span.stop - span.start
        by_genes = self.layout == "csc"
        shape = (self.shape[0], length) if by_genes else (length, self.shape[1])
        n_indexed = self.shape[0] if by_genes else self.shape[1]
        with reading(self.name):
            # A negative index is a huge one without its sign.
            unsigned = piece.indices.view(f"u{piece.indices.itemsize}")
            if len(unsigned) and unsigned.max() >= n_indexed:
                raise ValueError(f"an index of {self.matrix_name} is out of range")
        # SciPy's constructor would copy the arrays, and widen the indices to match the indptr.
        matrix = (sparse.csc_array if by_genes else sparse.csr_array)(shape, dtype=piece.data.dtype)
        kind = piece.indices.dtype if piece.indptr[-1] < 2**31 else np.int64
        matrix.data, matrix.indices = piece.data[:], piece.indices.astype(kind, copy=False)[:]
        matrix.indptr = piece.indptr.astype(kind)
        return matrix

    @cached_property
    def _arrays(self) -> list[Any]:
        names = "data", "indices", "indptr"
        if sparse.issparse(self.matrix):
            return [getattr(self.matrix, name) for name in names]
        return [self.matrix.group[name] for name in names]

    @cached_property
    def _indptr(self) -> Integers:
        """Where each row (column for CSC) starts among the stored values."""
        if self.layout == "dense":
            return np.arange(self.shape[0] + 1, dtype=np.int64) * self.shape[1]
        with reading(self.name):
            data, indices, stored = self._arrays
            n_runs = self.shape[1] if self.layout == "csc" else self.shape[0]
            if stored.shape != (n_runs + 1,):
                raise ValueError(f"the indptr of {self.matrix_name} does not fit its shape")
            indptr, absent = read_chunks(stored, slice(0, None))
            indptr = indptr.astype(np.int64)
            fits = data.shape == indices.shape == (indptr[-1],)
            if indptr[0] or (np.diff(indptr) < 0).any() or not fits:
                raise ValueError(f"the indptr of {self.matrix_name} does not fit its values")
            if absent and indptr[-1]:
                # Zeros at the start are empty rows, unless the next row now holds their values.
                first = indices[: indptr[indptr > 0][0]]
                if len(np.unique(first)) < len(first):
                    raise ValueError(f"a chunk of {stored.name} is missing")
        return indptr

    def _stored_values(self, indptr: Integers) -> tuple[Numbers, Integers]:
        span = slice(int(indptr[0]), int(indptr[-1]))
        data, absent = read_chunks(self._arrays[0], span)
        if absent:
            raise lost_or_omitted(self._arrays[0], "all of its values are zero")
        indices, absent = read_chunks(self._arrays[1], span)
        for run in absent:
            # Only a row's first value can have the index 0.
            if not np.isin(np.arange(run.start, run.stop) + span.start, indptr).all():
                raise ValueError(f"a chunk of {self._arrays[1].name} is missing")
        return data, indices

    def _dense_rows(self, span: slice) -> Numbers:
        rows, absent = read_chunks(self.matrix, span)
        if absent:
            # Some genes may be silent in a run of cells, but hardly all genes.
            _, width = chunk_shape(self.matrix)
            if np.bincount([run.start for run in absent]).max() * width >= self.shape[1]:
                raise lost_or_omitted(self.matrix, "a run of cells has no values at all")
        return rows


def _tidy(block: sparse.csr_array) -> sparse.csr_array:
    block.sum_duplicates()
    block.eliminate_zeros()
    return block


@contextmanager
def open_cells(source: Any, layer: str | None) -> Iterator[CellSource]:
    if is_anndata(source):
        yield _in_memory(source, layer, "the AnnData")
        return
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            "source must be an AnnData, the path of an .h5ad or .zarr, or a list of these; got "
            f"{type(source).__name__}. For a table of bulk counts, use Cube.from_counts."
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {os.fspath(source)!r}.")
    import anndata

    name = repr(path.name)
    with open_root(path) as root:
        with reading(name):
            # Before anndata 0.7, obs was one array, whose levels only the whole reader finds.
            old = None
            if hasattr(root["obs"], "shape"):
                old = anndata.read_zarr(path) if is_zarr(root) else anndata.read_h5ad(path, "r")
        if old is None:
            yield _stored(root, layer, name)
        else:
            with closing(old.file):
                yield _in_memory(old, layer, name)


def _in_memory(cells: Any, layer: str | None, name: str) -> CellSource:
    if cells.isbacked and cells.is_view:
        cells = cells.to_memory()
    layers = [key for key in cells.layers if key is not None]
    raw = layer == "raw" and "raw" not in layers
    if cells.raw is not None:
        layers.append("raw")
    _check_layer(layer, layers, layer is not None or cells.X is not None, name)
    matrix = cells.raw.X if raw else cells.X if layer is None else cells.layers[layer]
    if hasattr(matrix, "dask") or not isinstance(cells.obs, pd.DataFrame):
        raise TypeError("This AnnData is lazy. Give the path of its file, which is streamed.")
    var = cells.raw.var if raw else cells.var
    return CellSource(name, cells.obs, var, matrix, _matrix_name(layer), layers)


def _stored(root: Any, layer: str | None, name: str) -> CellSource:
    from anndata.io import sparse_dataset

    with reading(name):
        paths = member_paths(root["layers"]) if "layers" in root else {}
        if "raw/X" in root:
            paths.setdefault("raw", ["raw/X"])
        has_x = "X" in root and root["X"].attrs.get("encoding-type") != "null"
    _check_layer(layer, list(paths), has_x, name)
    path = "X" if layer is None else paths[layer][0]
    with reading(name):
        matrix = root[path] if hasattr(root[path], "shape") else sparse_dataset(root[path])
        n_cells, n_genes = matrix.shape
        obs = read_table(root, "obs", n_cells, name)
        var = read_table(root, "raw/var" if path == "raw/X" else "var", n_genes, name)
    return CellSource(name, obs, var, matrix, _matrix_name(layer), list(paths))


def _check_layer(layer: str | None, layers: list[str], has_x: bool, name: str) -> None:
    if layer is None and not has_x:
        raise ValueError(f"There is no X in {name}. Choose a layer: {listing(layers, limit=20)}.")
    if layer is not None and layer not in layers:
        raise ValueError(
            f"There is no layer {layer!r} in {name}.{suggestion(layer, layers)} "
            f"Its layers: {listing(layers, limit=20)}."
        )


def _matrix_name(layer: str | None) -> str:
    return "X" if layer is None else f"the layer {layer!r}"
