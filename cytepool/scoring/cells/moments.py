"""The mean score of each group of cells, and how its cells' scores follow their depth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Integers
from cytepool._common.parallel import chunks, run_each

BLOCK_SCORES = 2**20
# Among a sample's cells, their own differences can hide this much of a correlation with depth.
HIDDEN_CORRELATION = 0.3


@dataclass(frozen=True, eq=False)
class Moments:
    """Groups x sets: the mean score, and centred sums of squares and of products with depth."""

    means: Floats
    squares: Floats
    products: Floats
    depth_squares: Floats

    def correlation(self, groups: Any) -> Floats:
        """Of each set with depth, within these groups."""
        spread = np.sqrt(self.squares[groups].sum(axis=0) * self.depth_squares[groups].sum(axis=0))
        return self.products[groups].sum(axis=0) / np.where(spread > 0, spread, np.nan)

    def steepest_slope(self, groups: Any) -> Floats:
        """How far each score may move for one unit of depth; infinite if depth never varies."""
        squares, depth = self.squares[groups].sum(axis=0), self.depth_squares[groups].sum(axis=0)
        share = np.minimum(np.abs(np.nan_to_num(self.correlation(groups))) + HIDDEN_CORRELATION, 1)
        return share * np.sqrt(squares / np.maximum(depth, 1e-12))


def moments_by_group(scores: Floats, depth: Floats, group: Integers, n_groups: int) -> Moments:
    """A cell of the group -1 is left out, and so is a missing score."""
    sums = np.zeros((6, n_groups, scores.shape[1]))
    # About a typical value, the squares do not swamp a small spread.
    centre = np.nan_to_num(scores[(group >= 0).argmax()])
    depth = depth - depth[(group >= 0).argmax()]

    def add(rows: slice) -> None:
        cells = np.flatnonzero(group[rows] >= 0)
        groups, places = np.unique(group[rows][cells], return_inverse=True)
        values, x = scores[rows][cells] - centre, depth[rows][cells]
        one, by_x, by_square = (
            sparse.csr_array((weights, (places, np.arange(len(cells)))), (len(groups), len(cells)))
            for weights in (np.ones(len(cells)), x, x * x)
        )
        seen = np.ones((len(cells), 1))
        if np.isnan(values.sum()):
            seen, values = 1.0 * ~np.isnan(values), np.nan_to_num(values)
        terms = (
            one @ seen,
            by_x @ seen,
            by_square @ seen,
            one @ values,
            by_x @ values,
            one @ values**2,
        )
        for total, term in zip(sums, terms, strict=True):
            total[groups] += term

    list(run_each(add, chunks(len(scores), BLOCK_SCORES // scores.shape[1]), label="means"))
    n, x, xx, y, xy, yy = sums
    per_cell = 1 / np.maximum(n, 1)
    means = np.where(n > 0, y * per_cell + centre, np.nan)
    squares, depth_squares = (np.maximum(ss - s * s * per_cell, 0) for ss, s in ((yy, y), (xx, x)))
    return Moments(means, squares, xy - x * y * per_cell, depth_squares)
