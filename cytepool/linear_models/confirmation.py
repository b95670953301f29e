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
from cytepool.linear_models.contrasts import Contrast
from cytepool.linear_models.count_model import CountModel, Counts
from cytepool.linear_models.depth import margin_for_cells
from cytepool.linear_models.fit import LinearFit
from cytepool.linear_models.model import TOLERANCE
from cytepool.linear_models.safeguards import Safeguard

# Up to this many residual df, the counts confirm each gene even at equal depth.
FEW_DF = 6


def confirm_by_counts(
    tests: pd.DataFrame, counts: "CountModels", depth: pd.DataFrame, max_df: float
) -> tuple[pd.DataFrame, list[tuple[str, Safeguard, float]]]:
    """The `tests` with their new p-values, and how many rose for each contrast.

    A contrast whose test of the counts has more than `max_df` residual df is left as it is.
    """
    fit, tests, raised = counts.fit, tests.copy(), list[tuple[str, Safeguard, float]]()
    for contrast in fit._model.testable(fit.design.contrasts, DropLog()):
        own, (model, rows) = tests[tests["contrast"] == contrast.name], counts.model_for(contrast)
        if own.empty or len(model.basis) - model.basis.shape[1] > max_df:
            continue
        found = np.array(model.test(rows, margin_for_cells(depth, contrast.name)))
        p_values, effects = found[:, fit.mean.index.get_indexer(own["gene"])]
        p_values[effects * own["effect"] < 0] = 1
        tests.loc[own.index, "p_value"] = np.maximum(own["p_value"], p_values)
        raised.append((contrast.name, "count_model", (p_values > own["p_value"]).sum()))
    return tests, raised


class CountModels:
    """The models of the counts behind voom's `fit`. Each is fitted when it is first used."""

    def __init__(self, fit: LinearFit, cohort: Cohort, weights: Any) -> None:
        assert cohort.pseudobulks is not None
        assert cohort.library_sizes is not None
        self.fit, model, genes = fit, fit._model, fit.mean.index
        rows, columns = cohort.samples.get_indexer(model.samples), cohort.genes.get_indexer(genes)
        values, sizes = cohort.pseudobulks.counts[np.ix_(rows, columns)], cohort.library_sizes[rows]
        given = aligned_weights(weights, fit.design.samples.iloc[model.rows], genes, None)
        given = np.broadcast_to(given / given[given > 0].mean(), values.shape)
        counts = Counts(values.astype(float), np.log(sizes), given)
        self.plain = CountModel(counts, model.basis)
        if model.blocks is not None:
            self.within = CountModel(counts, model.with_fixed_blocks.basis)
            sums = 1.0 * (np.unique(model.blocks)[:, None] == model.blocks)
            means = sums / sums.sum(axis=1, keepdims=True)
            self.block_rows = means @ model.basis
            summed = Counts(sums @ values, np.log(sums @ sizes), means @ given)
            self.between = CountModel(summed, linalg.orth(self.block_rows, TOLERANCE))

    def model_for(self, contrast: Contrast) -> tuple[CountModel, Floats]:
        """The model to test a contrast in, and the contrast's rows in its basis.

        With blocks that is the test within them or that of their sums, if either keeps half of the
        information.
        """
        model = self.fit._model
        rows = model.in_basis(contrast.rows)
        if model.blocks is None:
            return self.plain, rows
        if model.with_fixed_blocks.can_test(contrast):
            within = model.with_fixed_blocks.in_basis(contrast.rows)
            if np.square(within).sum() <= 2 * np.square(rows).sum():
                return self.within, within
        on_blocks, basis = rows @ np.linalg.pinv(self.block_rows, TOLERANCE), self.between.basis
        is_estimable = np.allclose(
            on_blocks @ self.block_rows, rows, atol=1e-6 * np.abs(rows).max()
        )
        variance = np.square(on_blocks) @ (1 / np.bincount(model.blocks))
        if (
            is_estimable
            and len(basis) > basis.shape[1]
            and variance.sum() <= 2 * np.square(rows).sum()
        ):
            return self.between, on_blocks @ basis
        return self.plain, rows
