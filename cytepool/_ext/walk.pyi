import numpy as np
from numpy.typing import NDArray

from cytepool._common.arrays import Floats

N_LANES: int

def extremes(
    positions: NDArray[np.intc],
    weights: Floats,
    members: NDArray[np.intc],
    offsets: NDArray[np.intp],
    min_size: int,
    spans: NDArray[np.intc] | None = None,
) -> tuple[Floats, Floats]: ...
