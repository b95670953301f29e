"""Notices damage to stored cells. HDF5 and zarr read a chunk that they cannot find as zeros."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cytepool._common.arrays import Numbers
from cytepool._storage.chunks import missing_part, read_rows, stored_chunk


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever reading a file raises, which can be nearly anything, into one line."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__
        raise ValueError(
            f"Cannot read {name}: {cause}. If it is damaged or cut short, copy or write it again."
        ) from error


def read_chunks(array: Any, span: slice) -> tuple[Numbers, list[slice]]:
    """Rows of an array, and for each chunk that its zarr store lacks, the chunk's rows in them."""
    values = read_rows(array, span)
    return values, absent_chunks(array, values, span.start)


def absent_chunks(array: Any, values: Numbers, start: int = 0) -> list[slice]:
    """The rows of `values`, which were read from `start` on, of each chunk that is not stored.

    zarr omits a chunk of zeros, so the caller must judge. HDF5 omits none, so there it is an error.
    """
    if not hasattr(array, "attrs") or not values.size:
        return []
    table = values.reshape(len(values), -1)
    height, width = (*(getattr(array, "shards", None) or array.chunks or array.shape), 1)[:2]
    tops = np.arange(-(start % height), len(table), height)
    lefts = np.arange(0, table.shape[1], width)
    # A chunk's first row clears nearly all, so the store is seldom asked.
    filled = np.logical_or.reduceat(_is_filled(table[tops.clip(0)]), lefts, axis=1)
    absent = []
    for down, across in np.argwhere(~filled):
        top, left = int(tops[down]), int(lefts[across])
        rows = slice(max(top, 0), min(top + height, len(table)))
        if _is_filled(table[rows, left : left + width]).any():
            continue
        if is_zarr(array):
            place = ((start + top) // height, left // width)[: values.ndim]
            key = array.metadata.encode_chunk_key(place)
            absent += [] if Path(array.store.root, array.path, key).exists() else [rows]
        elif not _hdf5_holds(array, (start + top, left)[: values.ndim]):
            raise missing_part(array)
    return absent


def is_zarr(element: Any) -> bool:
    return hasattr(element, "store")


def lost_or_omitted(array: Any, meaning: str) -> ValueError:
    """For an absent chunk whose zeros are possible, but too unlikely to be taken on trust."""
    return ValueError(
        f"a chunk of {array.name} is missing, so that {meaning}. If that is really so, pass "
        "anndata.read_zarr(path) instead of the path"
    )


def _is_filled(values: Numbers) -> Numbers:
    return values.astype(bool) & (values == values)


def _hdf5_holds(array: Any, corner: tuple[int, ...]) -> bool:
    if array.chunks is None:
        return bool(array.is_virtual or array.id.get_storage_size())
    return stored_chunk(array, corner) is not None
