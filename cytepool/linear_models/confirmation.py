"""Raises voom's p-values to those of a model of the counts.

With shallow or few samples each of the two gives false findings, but seldom the same ones.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from cytepool._common.arrays import Floats
from cytepool.data.cohort import Cohort
from cytepool.data.dropped import DropLog
from cytepool.linear_models.alignment import aligned_weights
from cytepool.linear_models.count_model import CountModel, Counts
from cytepool.linear_models.depth import margin_for_cells
from cytepool.linear_models.fit import LinearFit
from cytepool.linear_models.model import TOLERANCE, Model
from cytepool.linear_models.safeguards import Safeguard


def confirm_by_counts(
    tests: pd.DataFrame, fit: LinearFit, cohort: Cohort, weights: Any, depth: pd.DataFrame
) -> tuple[pd.DataFrame, list[tuple[str, Safeguard, float]]]:
    """The `tests` of `fit` with their new p-values, and how many rose for each contrast."""
    model, genes = fit._model, fit.mean.index
    counts = _counts(fit, cohort, weights)
    plain = CountModel(counts, model.basis)
    paired = CountModel(counts, linalg.orth(_with_blocks(model), TOLERANCE))
    tests, raised = tests.copy(), list[tuple[str, Safeguard, float]]()
    for contrast in model.testable(fit.design.contrasts, DropLog()):
        own, rows = tests[tests["contrast"] == contrast.name], model.in_basis(contrast.rows)
        if own.empty:
            continue
        margin, within = margin_for_cells(depth, contrast.name), _within_blocks(model, rows)
        if within is None or len(paired.basis) == paired.basis.shape[1]:
            found = plain.test(rows, margin)
        else:
            found = paired.test(within @ paired.basis, margin)
        p_values, effects = np.array(found)[:, genes.get_indexer(own["gene"])]
        p_values[effects * own["effect"] < 0] = 1
        tests.loc[own.index, "p_value"] = np.maximum(own["p_value"], p_values)
        raised.append((contrast.name, "count_model", (p_values > own["p_value"]).sum()))
    return tests, raised


def _counts(fit: LinearFit, cohort: Cohort, weights: Any) -> Counts:
    assert cohort.pseudobulks is not None
    assert cohort.library_sizes is not None
    model, genes = fit._model, fit.mean.index
    rows, columns = cohort.samples.get_indexer(model.samples), cohort.genes.get_indexer(genes)
    values = cohort.pseudobulks.counts[np.ix_(rows, columns)].astype(float)
    given = aligned_weights(weights, fit.design.samples.iloc[model.rows], genes, None)
    given = np.broadcast_to(given / given[given > 0].mean(), values.shape)
    return Counts(values, np.log(cohort.library_sizes[rows]), given)


def _with_blocks(model: Model) -> Floats:
    """The model's basis, and after it a column for each block."""
    if model.blocks is None:
        return model.basis
    return np.hstack([model.basis, np.eye(model.blocks.max() + 1)[model.blocks]])


def _within_blocks(model: Model, rows: Floats) -> Floats | None:
    """A contrast's weights on the samples within blocks, if half its information lies there."""
    if model.blocks is None:
        return None
    columns = _with_blocks(model)
    padded = np.pad(rows, [(0, 0), (0, columns.shape[1] - rows.shape[1])])
    weights = padded @ np.linalg.pinv(columns, TOLERANCE)
    is_estimable = np.allclose(weights @ columns, padded, atol=TOLERANCE * np.abs(rows).max())
    return (
        weights if is_estimable and np.square(weights).sum() <= 2 * np.square(rows).sum() else None
    )
