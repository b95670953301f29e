"""The layout of a saved file. docs/guide/saving.md specifies it."""

import hashlib
import io
import json
import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from cytepool._common.memory import require_memory
from cytepool._storage.decoding import Decoder
from cytepool._storage.encoding import as_json, digest, is_plain
from cytepool._storage.migrations import format_version
from cytepool._storage.view import Shown

GROUP = "cytepool"
CHUNK_BYTES = 2**19
# A file ends with this and the SHA-256 of all before it. netCDF readers ignore such an ending.
SEAL = b"cytepool-sha256:"
SEAL_BYTES = len(SEAL) + hashlib.sha256().digest_size


class WrongFormat(ValueError):
    """A file is not one that this release can read."""


def write(
    path: Path, description: dict[str, Any], arrays: dict[str, np.ndarray], view: dict[str, Shown]
) -> None:
    """Stores each array once: in the view if it is there, and otherwise with others of its type."""
    import h5netcdf

    shown = {
        digest(values): name for name, (_, values, _) in view.items() if is_plain(values.dtype)
    }
    places: dict[str, list[Any]] = {name: [shown[name]] for name in arrays if name in shown}
    pooled = {name: array for name, array in arrays.items() if name not in shown}
    lengths: dict[str, int] = {}
    for name, array in pooled.items():
        start = lengths.get(array.dtype.name, 0)
        lengths[array.dtype.name] = start + array.size
        places[name] = [f"{GROUP}/{array.dtype.name}", start, start + array.size]
    manifest = as_json({"object": description, "arrays": places})

    # The compressed file is built in memory: HDF5 can crash Python after a write that fails.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs["cytepool_format_version"] = format_version()
        file.attrs["cytepool_version"] = version("cytepool")
        file.attrs["cytepool_class"] = description["class"]
        for name, (dims, values, attrs) in view.items():
            _store(file, name, dims, values).attrs.update(attrs)
        group = file.create_group(GROUP)
        _store(group, "manifest", ("n_manifest",), manifest)
        for dtype in lengths:
            parts = [np.ravel(array) for array in pooled.values() if array.dtype.name == dtype]
            _store(group, dtype, (f"n_{dtype}",), np.concatenate(parts, dtype=dtype))
    with path.open("wb") as file, image.getbuffer() as contents:
        file.write(contents)
        file.write(SEAL + hashlib.sha256(contents).digest())


def _store(group: Any, name: str, dims: tuple[str, ...], values: np.ndarray) -> Any:
    shape, dtype = values.shape, values.dtype
    for dim, size in zip(dims, shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    if not shape or 0 in shape:
        return group.create_variable(name, dims, dtype, data=values)
    room = CHUNK_BYTES // dtype.itemsize
    chunks = [
        min(size, max(room // math.prod(shape[axis + 1 :]), 1)) for axis, size in enumerate(shape)
    ]
    packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
    return group.create_variable(name, dims, dtype, data=values, chunks=tuple(chunks), **packing)


def read(path: Path) -> Any:
    import h5py

    _check_seal(path)
    if not h5py.is_hdf5(path):
        raise WrongFormat("it is not a file that CytePool saved, or its beginning is damaged.")
    with h5py.File(path, "r") as file:
        if "cytepool_format_version" not in file.attrs:
            advice = " For cells, use Cube.from_anndata." if "obs" in file else ""
            raise WrongFormat(f"it is not a file that CytePool saved.{advice}")
        found = np.asarray(file.attrs["cytepool_format_version"]).item()
        if found < 1:
            raise ValueError(f"There is no format version {found}.")
        if found > format_version():
            raise WrongFormat(
                f"it has format version {found}, and this CytePool reads up to version "
                f"{format_version()}. Upgrade CytePool."
            )
        if GROUP not in file:
            raise WrongFormat("it is a partial copy, as xarray writes one. Load the original.")
        stored = file[GROUP]["manifest"]
        require_memory(stored.nbytes, f"Loading {path}", "Use a larger machine.")
        manifest = json.loads(stored[()].tobytes())
        places = manifest["arrays"]
        variables = {name: file[name] for name in {place[0] for place in places.values()}}
        n_bytes = sum(variable.nbytes for variable in variables.values())
        require_memory(n_bytes, f"Loading {path}", "xarray.open_dataset can read a part of it.")

        def read_array(name: str) -> np.ndarray:
            variable, *span = places[name]
            stored = variables[variable]
            array = np.ravel(stored[slice(*span)] if span else stored[()])
            # HDF5 reads a chunk that it cannot find as zeros.
            if digest(array) != name:
                raise ValueError(f"An array in {variable} does not match its checksum.")
            return array

        return Decoder(read_array, found).decode(manifest["object"])


def _check_seal(path: Path) -> None:
    """Finds damage before HDF5 meets it. Files of format version 1 have no seal."""
    n_sealed, checksum = max(path.stat().st_size - SEAL_BYTES, 0), hashlib.sha256()
    with path.open("rb") as file:
        file.seek(n_sealed)
        ending = file.read()
        if not ending.startswith(SEAL):
            return
        file.seek(0)
        for start in range(0, n_sealed, CHUNK_BYTES):
            checksum.update(file.read(min(CHUNK_BYTES, n_sealed - start)))
    if ending != SEAL + checksum.digest():
        raise ValueError("The file does not match its checksum.")
