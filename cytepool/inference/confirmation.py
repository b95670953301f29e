"""Raises voom's p-values to those of a model of the counts.

With shallow or few samples each of the two gives false findings, but seldom the same ones.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from cytepool._common.arrays import Floats
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.design.contrasts import Contrast
from cytepool.design.sample_design import TOLERANCE
from cytepool.inference.count_model import CountModel, Counts
from cytepool.inference.linear.alignment import aligned_weights
from cytepool.inference.linear.fit import LinearFit
from cytepool.inference.linear.moderation import ModeratedStatistics
from cytepool.inference.results.safeguards import safeguard_table

# Up to this many residual df, the counts confirm each gene even at equal depth.
FEW_DF = 6


def confirm_by_counts(
    statistics: ModeratedStatistics, counts: "CountModels", margins: dict[str, float], max_df: float
) -> ModeratedStatistics:
    """The `statistics` with their new p-values, and a record of how many rose.

    A contrast whose test of the counts has more than `max_df` residual df is left as it is.
    """
    fit, tests = counts.fit, statistics.tests.copy()
    raised = list(statistics.safeguards.itertuples(index=False))
    for contrast in fit.model.testable(fit.design.contrasts, DropLog()):
        own, (model, rows) = tests[tests["contrast"] == contrast.name], counts.model_for(contrast)
        if own.empty or len(model.basis) - model.basis.shape[1] > max_df:
            continue
        found = np.array(model.test(rows, margins[contrast.name]))
        p_values, effects = found[:, fit.mean.index.get_indexer(own["gene"])]
        p_values[effects * own["effect"] < 0] = 1
        tests.loc[own.index, "p_value"] = np.maximum(own["p_value"], p_values)
        raised.append((contrast.name, "count_model", (p_values > own["p_value"]).sum()))
    return replace(statistics, tests=tests, safeguards=safeguard_table(raised))


class CountModels:
    """The models of the counts behind voom's `fit`. Each is fitted when it is first used."""

    def __init__(self, fit: LinearFit, chosen: Expression, weights: Any) -> None:
        assert chosen.pseudobulks is not None
        assert chosen.library_sizes is not None
        self.fit, model, genes = fit, fit.model, fit.mean.index
        rows, columns = chosen.samples.get_indexer(model.samples), chosen.genes.get_indexer(genes)
        values, sizes = chosen.pseudobulks.counts[np.ix_(rows, columns)], chosen.library_sizes[rows]
        given = aligned_weights(weights, fit.design.samples.iloc[model.rows], genes, None)
        given = np.broadcast_to(given / given[given > 0].mean(), values.shape)
        counts = Counts(values.astype(float), np.log(sizes), given)
        self.plain = CountModel(counts, model.basis, model.absorbed)
        if model.blocks is not None:
            fixed = model.with_fixed_blocks
            self.within = CountModel(counts, fixed.basis, fixed.absorbed)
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
        model = self.fit.model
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
