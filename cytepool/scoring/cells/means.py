"""From the cells' scores to their samples' means, and how far depth could move those."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from cytepool._common.arrays import Floats, Integers, read_only
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import count
from cytepool._common.memory import require_memory
from cytepool._common.parallel import chunks, run_each
from cytepool.data.cell_types import CellType
from cytepool.data.cells.labels import Columns, label_cells
from cytepool.data.cells.pooling import Arrangement
from cytepool.data.dropped import DropLog, join_dropped
from cytepool.data.facts import Facts
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.methods_text import MethodsText
from cytepool.data.selection import none_has_cells, too_few_cells
from cytepool.scoring.cell_type import CellDepth
from cytepool.scoring.scores import PathwayScores

BLOCK_SCORES = 2**20
# Among a sample's cells, their own differences can hide this much of a correlation with depth.
HIDDEN_CORRELATION = 0.3


class ScoredCells(Protocol):
    """What is needed here of a `CellScores`."""

    @property
    def scores(self) -> xr.DataArray: ...
    @property
    def n_detected(self) -> Integers: ...
    @property
    def genes(self) -> GeneSets: ...
    @property
    def method(self) -> str: ...
    @property
    def settings(self) -> dict[str, Any]: ...
    @property
    def dropped(self) -> pd.DataFrame: ...
    @property
    def competitive(self) -> bool: ...
    @property
    def methods(self) -> MethodsText: ...
    @property
    def labels(self) -> list[pd.DataFrame]: ...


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
        groups, own = np.unique(group[rows][cells], return_inverse=True)
        values, x = scores[rows][cells] - centre, depth[rows][cells]
        one, by_x, by_square = (
            sparse.csr_array((weights, (own, np.arange(len(cells)))), (len(groups), len(cells)))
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


def mean_by_sample(cells: ScoredCells, columns: Columns, min_cells: int) -> PathwayScores:
    arranged = _arranged(cells, columns)
    samples, cell_types, sets = arranged.samples, arranged.cell_types, cells.genes
    shape = len(samples), len(cell_types)
    require_memory(
        100.0 * np.prod(shape) * len(sets),
        "Averaging {:,} samples x {:,} cell types".format(*shape),
        "Check that sample and cell_type name the right columns.",
    )
    group = np.where(cells.n_detected > 0, np.concatenate(arranged.rows), -1)
    depth, labelled = np.log(np.maximum(cells.n_detected, 1.0)), group >= 0
    moments = moments_by_group(cells.scores.to_numpy(), depth, group, shape[0] * shape[1])
    n_cells, depths = (
        np.bincount(group[labelled], weights, np.prod(shape)).reshape(shape)
        for weights in (None, depth[labelled])
    )
    enough = n_cells >= max(min_cells, 1)
    means = np.where(enough[..., None], moments.means.reshape(*shape, -1), np.nan)

    by_depth: dict[CellType, CellDepth] = {}
    logs = []
    for place, name in enumerate(cell_types):
        logs.append(log := DropLog(name))
        kept, n = enough[:, place], n_cells[:, place]
        reasons = (too_few_cells(n_few, min_cells) for n_few in n[~kept])
        log.add("sample", samples.index[~kept], reasons, code="too_few_cells")
        if not kept.any():
            log.add("cell_type", [name], none_has_cells(min_cells), code="too_few_cells")
            continue
        slopes = moments.steepest_slope(np.flatnonzero(kept) * shape[1] + place)
        by_depth[name] = CellDepth(
            pd.Series(depths[kept, place] / n[kept], samples.index[kept]),
            pd.Series(slopes, sets.names),
        )
    if not by_depth:
        raise ArgumentError(
            "No sample has ",
            Argument("min_cells", min_cells),
            f" cells of any type; the most is {n_cells.max()}.",
        )
    labels = {"sample": samples.index, "cell_type": cell_types, "gene_set": sets.names}
    coords = {dim: np.asarray(index, dtype=object) for dim, index in labels.items()}
    return PathwayScores(
        scores=xr.DataArray(read_only(means), coords, list(coords), name="score"),
        _samples=samples,
        _matched=dict.fromkeys(by_depth, sets),
        method=cells.method,
        settings=cells.settings | {"min_cells": min_cells, "mean_of_cells": True},
        learned=pd.DataFrame(index=pd.Index(list(by_depth), object, name="cell_type")),
        dropped=join_dropped([cells.dropped, arranged.dropped, *(log.frame() for log in logs)]),
        condition=columns.condition,
        scorer=None,
        cube=None,
        facts=Facts(competitive=cells.competitive),
        methods=of_means(cells.methods, min_cells),
        _cell_depths=by_depth,
    )


def of_means(text: MethodsText, min_cells: int) -> MethodsText:
    """The methods of the cells' scores, with the step to their samples' means."""
    needed = f"A sample needed at least {count(min_cells, 'cell')} of a type to count for it."
    averaged = "The cells' scores were averaged within each sample."
    return replace(text, data=(*text.data, needed), scores=(*text.scores, averaged))


def _arranged(cells: ScoredCells, columns: Columns) -> Arrangement:
    names, start, labelled = cells.scores.get_index("cell"), 0, []
    for number, table in enumerate(cells.labels, 1):
        obs = table.set_axis(names[start : start + len(table)])
        start += len(table)
        name = "the scored cells" if len(cells.labels) == 1 else f"source {number}"
        labelled.append(label_cells(name, obs, columns, pd.Index([]), DropLog()))
    return Arrangement.of(labelled, columns)
