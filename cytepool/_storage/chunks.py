"""Reads and writes stored arrays. gzip's chunks are packed and inflated here, and not by HDF5.

ISA-L is over twice as fast as HDF5's zlib, and lets other threads work meanwhile.
"""

import math
from itertools import product
from typing import Any

import numpy as np

from cytepool._common.arrays import Numbers
from cytepool._common.parallel import run_each

# HDF5's numbers for its filters.
DEFLATE, SHUFFLE = 1, 2


def read_rows(array: Any, span: slice) -> Numbers:
    if not (filters := _own_filters(array)):
        return np.asarray(array[span])
    (start, stop, _), size = span.indices(len(array)), array.chunks
    dtype, (_, *shape) = array.dtype, array.shape
    rows = np.empty((stop - start, *shape), dtype)
    tops = range(start - start % size[0], stop if len(rows) else 0, size[0])
    lefts = [range(0, length, step) for length, step in zip(shape, size[1:], strict=True)]
    for corner in product(tops, *lefts):
        chunk = _chunk(array, corner, filters, dtype).reshape(size)
        first = max(corner[0], start)
        across = [slice(left, left + step) for left, step in zip(corner[1:], size[1:], strict=True)]
        target = rows[first - start : corner[0] + size[0] - start, *across]
        target[:] = chunk[first - corner[0] :][tuple(map(slice, target.shape))]
    return rows


def fill(variable: Any, values: np.ndarray) -> None:
    """Writes a whole array that has the filters shuffle and gzip, on every core."""
    from isal import isal_zlib

    shape = variable.chunks
    if shape is None or not values.size:
        variable[...] = values
        return

    def pack(place: tuple[slice, ...]) -> bytes:
        chunk, own = np.zeros(shape, values.dtype), values[place]
        chunk[tuple(map(slice, own.shape))] = own
        shuffled = chunk.view(np.uint8).reshape(-1, values.itemsize).T
        return isal_zlib.compress(np.ascontiguousarray(shuffled).data, 1)

    places = list(variable.iter_chunks())
    for place, packed in zip(places, run_each(pack, places, threads=None, ahead=16), strict=True):
        variable.id.write_direct_chunk([part.start for part in place], packed)


def stored_chunk(array: Any, corner: tuple[int, ...]) -> tuple[int, Any] | None:
    """An HDF5 chunk's mask of skipped filters and its bytes, or None if it is not stored."""
    try:
        # In an array without any chunk, HDF5 would make up a size for this one.
        if array.id.chunk_iter(lambda _first: True):
            return array.id.read_direct_chunk(corner)
    except (OSError, RuntimeError):
        pass
    return None


def missing_part(array: Any) -> ValueError:
    return ValueError(f"a part of {array.name} is missing")


def _own_filters(array: Any) -> list[int]:
    """The filters of an HDF5 array of ordinary numbers, if all of them can be undone here."""
    if getattr(array, "compression", None) != "gzip" or array.dtype.kind not in "iuf":
        return []
    from h5py import h5t

    settings = array.id.get_create_plist()
    filters = [settings.get_filter(place)[0] for place in range(settings.get_nfilters())]
    is_ordinary = array.id.get_type() == h5t.py_create(array.dtype)
    return filters if is_ordinary and filters in ([DEFLATE], [SHUFFLE, DEFLATE]) else []


def _chunk(array: Any, corner: tuple[int, ...], filters: list[int], dtype: Any) -> Numbers:
    from isal import isal_zlib

    if (found := stored_chunk(array, corner)) is None:
        raise missing_part(array)
    skipped, stored = found
    applied = [own for place, own in enumerate(filters) if not skipped >> place & 1]
    if DEFLATE in applied:
        # It verifies the checksum.
        stored = isal_zlib.decompress(stored, bufsize=math.prod(array.chunks) * dtype.itemsize + 1)
    if SHUFFLE in applied:
        stored = np.stack(np.split(np.frombuffer(stored, np.uint8), dtype.itemsize), axis=1)
    return np.frombuffer(stored, dtype)
