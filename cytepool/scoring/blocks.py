"""Works through the samples a block at a time, so that no step holds the whole cohort."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.parallel import chunks, run_on_threads
from cytepool._ext import walk


@dataclass(frozen=True, eq=False)
class LazyRows:
    """A matrix with a row for each sample, of which any `block` is computed when it is needed."""

    n_rows: int
    block: Callable[[slice], Numbers]

    def then(self, step: Callable[[Numbers], Numbers]) -> "LazyRows":
        """The matrix after a step that takes each row by itself."""
        return LazyRows(self.n_rows, lambda rows: step(self.block(rows)))

    def computed(self, n_columns: int, *, threads: int | None, label: str) -> Floats:
        whole = np.empty((self.n_rows, n_columns))

        def fill(rows: slice) -> None:
            whole[rows] = self.block(rows)

        run_on_threads(fill, row_blocks(self.n_rows), threads=threads, label=label)
        return whole


def row_blocks(n_rows: int) -> list[slice]:
    """Blocks of equal length that each fill, as far as possible, the walk's vector lanes."""
    n_blocks = math.ceil(n_rows / walk.N_LANES)
    return chunks(n_rows, math.ceil(n_rows / max(n_blocks, 1)))
