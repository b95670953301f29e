"""Allows for the noise of shallow samples: weights by size, and a prior that is trusted less."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.arrays import Floats
from cytepool.data.cell_types import CellType
from cytepool.data.cohort import Pseudobulks
from cytepool.linear_models.alignment import aligned_weights
from cytepool.linear_models.depth import Depth, diagnose_depth
from cytepool.linear_models.design import Design
from cytepool.linear_models.fit import LinearFit, fit_linear_model, fit_sets
from cytepool.linear_models.least_squares import LeastSquares
from cytepool.linear_models.thinning import ScoredCellType

# The candidates for the smallest sample's sampling variance, over the variance that all share.
SAMPLING_SHARES = np.append(0, 2 ** np.arange(-3, 8, 0.5))


@dataclass(frozen=True, eq=False)
class Adjusted:
    """The fit to test, with the `record` for a result's `depth` and what adjusting added."""

    fit: LinearFit
    record: pd.DataFrame
    weights: pd.Series | None = None
    thinned_scores: pd.DataFrame | None = None


def adjust_for_depth(
    part: ScoredCellType, design: Design, weights: Any, depth: Depth, seed: int
) -> Adjusted:
    """Fits one cell type's scores; where depth calls for it, those of thinned counts."""
    fit = fit_sets(part.scores, part.sets, design, weights=weights)
    record = diagnose_depth(fit._model, design, part.pseudobulks, depth)
    if part.pseudobulks is None or not record["adjusted"].any():
        return Adjusted(fit, record)
    thinned, record["thinned_to"] = part.thinned_scores(fit, seed)
    fit = fit_sets(thinned, part.sets, design, weights=weights)
    fit, own = refit_by_size(
        fit, thinned.loc[:, part.sets.distinct()[0]], weights, part.pseudobulks
    )
    return Adjusted(fit, record, own, thinned)


def refit_by_size(
    fit: LinearFit, values: pd.DataFrame, given: Any, part: Pseudobulks
) -> tuple[LinearFit, pd.Series]:
    """`fit` again with its `given` weights times the `precision_weights`, and the latter."""
    own, design = precision_weights(fit, part), fit.design
    table, missing = design.samples.iloc[design.model(values.index).rows], values.isna().to_numpy()
    product = aligned_weights(given, table, values.columns, missing if missing.any() else None)
    product = product * own.reindex(values.index, fill_value=1).to_numpy()[:, None]
    weights = (
        pd.Series(product[:, 0], index=values.index)
        if product.shape[1] == 1
        else pd.DataFrame(product, index=values.index, columns=values.columns, copy=False)
    )
    return replace(fit_linear_model(values, design, weights=weights), _sets=fit._sets), own


def precision_weights(fit: LinearFit, part: Pseudobulks) -> pd.Series:
    """Weights by sample, on top of those of `fit`, for variances of the form a + b / size.

    Many cells vary less than few, even at one depth. Size is the number of counts or of cells, and
    b / a is common to all features; both are chosen by restricted maximum likelihood.
    """
    samples = fit._model.samples
    rows = part.samples.index.get_indexer(samples)
    sizes = [part.counts.sum(axis=1), *([] if part.n_cells is None else [part.n_cells])]
    candidates = [
        1 / (1 + share * size[rows].min() / size[rows])
        for size in sizes
        for share in SAMPLING_SHARES
    ]
    solver, matrix = fit._some_features()
    deviances = np.array([_deviances(solver, own, matrix).sum() for own in candidates])
    # Pairs of equal sizes cannot tell the candidates apart; the first of a tie is the mildest.
    best = candidates[np.argmax(deviances <= deviances.min() + 1e-6)]
    return pd.Series(best / best.mean(), index=samples)


def weight_table(
    weights: dict[CellType, pd.Series], design: Design, cell_types: list[CellType]
) -> xr.DataArray:
    """Samples x cell types, as ``weights=`` takes them; 1 wherever nothing was weighted."""
    labels = {"sample": design.samples.index, "cell_type": cell_types}
    table = pd.DataFrame(weights).reindex(index=labels["sample"], columns=cell_types).fillna(1.0)
    coords = {dim: np.asarray(names, dtype=object) for dim, names in labels.items()}
    return xr.DataArray(table.to_numpy(), coords=coords, dims=list(coords), name="weight")


def _deviances(solver: LeastSquares, weights: Floats, values: Floats) -> Floats:
    """-2 times each feature's restricted log-likelihood at its best variance, less a constant."""
    solver = solver.weighted(weights)
    deviances = np.empty(solver.n_features)
    for batch in solver.batches():
        observed = batch.roots[:, 0] > 0
        squares = (solver.solve(batch, values)[1] ** 2).sum(axis=1)
        inverse = batch.inverse if batch.null is None else batch.inverse + batch.null
        deviances[batch.features] = (
            (observed.sum(axis=1) - batch.rank) * np.log(np.maximum(squares, 1e-300))
            - observed @ np.log(weights)
            - np.linalg.slogdet(inverse)[1]
        )
    return deviances
