"""Names for the array types that appear in signatures, and a few special kinds of array."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[Any]
Numbers: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[np.bool_]


def read_only(values: Numbers) -> Numbers:
    view = values.view()
    view.flags.writeable = False
    return view


def evenly_spaced(rows: Numbers, most: int) -> Numbers:
    """Every so-manyth row, from the first on, so that there are no more than `most`."""
    return rows[:: max(math.ceil(len(rows) / most), 1)]


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Numbers:
    """Zeros that start at a cache line. A vector that straddles two takes twice as long."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + n_bytes].view(dtype).reshape(shape)
