"""Names for the array types that appear in signatures, and a view that cannot be written."""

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
