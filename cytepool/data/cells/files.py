"""Opens an .h5ad file or a .zarr store. anndata decodes it, but only the parts that are needed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.labels import as_label
from cytepool.data.cells.damage import absent_chunks, lost_or_omitted, reading

TEN_X = (
    "{name} holds 10x Genomics counts, which do not say each cell's sample or cell type. Read them "
    "with scanpy.{reader}, add those columns to obs, and give that AnnData, or its .h5ad file."
)
# The other formats that are HDF5 inside, by a member that marks each.
OTHER_FORMATS = {
    "col_attrs": "a loom file. Read it with scanpy.read_loom, and give that AnnData",
    "cell.names": "an h5Seurat file. Convert it to .h5ad with SeuratDisk::Convert in R",
    "mod": "a MuData file. Read it with mudata.read, and give the AnnData of its RNA",
}


@contextmanager
def open_root(path: Path) -> Iterator[Any]:
    """The top group of an AnnData file or store. Any other format is refused by its name."""
    name = repr(path.name)
    if path.is_dir() and any((path / marker).exists() for marker in ("zarr.json", ".zgroup")):
        import zarr

        with reading(name):
            root = zarr.open_group(path, mode="r")
        yield _only_anndata(root, name)
        return
    if ".mtx" in path.suffixes or any(path.glob("*matrix.mtx*")) or any(path.glob("*_bc_matri*")):
        raise ValueError(TEN_X.format(name=name, reader="read_10x_mtx"))
    if path.is_dir():
        raise ValueError(
            f"The folder {name} is not a .zarr store, or not a whole one. For a folder of .h5ad "
            "files, give a list of their paths."
        )
    import h5py

    if find_spec("hdf5plugin"):
        import hdf5plugin  # noqa: F401  Importing it teaches HDF5 zstd and other compressions.

    try:
        file = h5py.File(path, "r")
    except OSError as error:
        is_packed = path.suffix.lower() == ".gz"
        cause = (
            "it is gzipped as a whole. Unzip it first."
            if is_packed
            else " ".join(str(error).split())
        )
        raise ValueError(f"{name} is not a readable .h5ad file: {cause}") from error
    with file:
        try:
            yield _only_anndata(file, name)
        except ValueError as error:
            # HDF5 fails alike for damage and for a compression that it does not know.
            if isinstance(error.__cause__, OSError):
                _check_compressions(file, name)
            raise


def _check_compressions(file: Any, name: str) -> None:
    import h5py

    def unknown_filter(path: str, member: Any) -> str | None:
        if isinstance(member, h5py.Dataset):
            settings = member.id.get_create_plist()
            for place in range(settings.get_nfilters()):
                number, *_ = settings.get_filter(place)
                if not h5py.h5z.filter_avail(number):
                    return f"{path} is compressed with HDF5's filter {number}"
        return None

    with reading(name):
        problem = file.visititems(unknown_filter)
    if problem:
        raise ValueError(
            f"Cannot read {name}: its {problem}, which is not installed. zstd, Blosc and LZ4 come "
            'with the extra "compression": run pip install -e ".[compression]" in CytePool\'s '
            "folder, or pip install hdf5plugin."
        ) from None


def _only_anndata(root: Any, name: str) -> Any:
    with reading(name):
        if "obs" in root and "mod" not in root:
            return root
        other = [advice for member, advice in OTHER_FORMATS.items() if member in root]
        is_10x = any(f"{key}/barcodes" in root for key in root)
    if is_10x:
        raise ValueError(TEN_X.format(name=name, reader="read_10x_h5"))
    kind = other[0] if other else "not an AnnData file, or a damaged one: it has no obs"
    raise ValueError(f"{name} is {kind}.")


def member_paths(group: Any) -> Any:
    """anndata's reading of a dict or data frame, with each member's path in place of its values."""
    from anndata.experimental import read_dispatched

    return read_dispatched(
        group, lambda read, path, member, iospec: read(member) if path == group.name else [path]
    )


def read_table(root: Any, path: str, n_rows: int, name: str) -> Any:
    """`obs` or `var`: as `StoredColumns`, or whole in the layouts of anndata 0.7 and SeuratDisk."""
    from anndata.io import read_elem

    group = root[path]
    if as_label(group.attrs.get("encoding-version", "")) >= "0.2.0":
        return StoredColumns(root, path, n_rows, name)
    table = read_elem(group)
    if isinstance(table, dict):  # SeuratDisk does not mark raw/var as a data frame.
        table.pop("__categories", None)
        index = table.pop(as_label(group.attrs.get("_index", "_index")))
        table = pd.DataFrame(table, index=index)
    if len(table) != n_rows:
        raise ValueError(f"its matrix does not fit its {path}")
    return table


class StoredColumns(Mapping[str, Any]):
    """A stored data frame whose columns are read, and checked, only when asked for."""

    def __init__(self, root: Any, path: str, n_rows: int, name: str) -> None:
        self._root, self._path, self._n_rows, self._name = root, path, n_rows, name

    def __getitem__(self, column: str) -> Any:
        return self._read(self._paths[column].iloc[0], strict=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths.columns)

    def __len__(self) -> int:
        return len(self._paths.columns)

    @property
    def index(self) -> pd.Index:
        return pd.Index(self._read(self._paths.index[0], strict=True))

    def labels(self, column: str) -> Any:
        """A column on which the result rests, so that a doubt about it is an error."""
        return self._read(self._paths[column].iloc[0], strict=True)

    @cached_property
    def _paths(self) -> pd.DataFrame:
        with reading(self._name):
            paths = member_paths(self._root[self._path])
            self._member(paths.index[0])
            return paths.set_axis(list(map(as_label, paths.columns)), axis=1)

    def _member(self, path: str) -> Any:
        member = array = self._root[path]
        if not hasattr(member, "shape"):
            array = member["codes" if "codes" in member else "values"]
        if array.shape != (self._n_rows,):
            raise ValueError(f"its matrix does not fit {path}")
        return member

    def _read(self, path: str, strict: bool) -> Any:
        from anndata.experimental import read_dispatched

        incomplete = []

        def read_part(read: Any, _path: str, part: Any, iospec: Any) -> Any:
            values = read(part)
            if np.ndim(values) == 1 and hasattr(part, "shape") and absent_chunks(part, values):
                incomplete.append((part, values))
            return values

        with reading(self._name):
            column = read_dispatched(self._member(path), read_part)
            for part, values in incomplete if strict else []:
                # The codes of the first level are zeros, which zarr rightly omits.
                if part.basename == "codes" and len(np.unique(column.dropna().codes)) < len(
                    column.categories
                ):
                    raise lost_or_omitted(part, "some of its levels never occur")
                if part.basename != "categories" and values.dtype.kind in "OTU":
                    raise lost_or_omitted(part, "its names are blank")
            return column
