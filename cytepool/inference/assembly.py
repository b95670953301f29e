"""Turns the cell types' moderated statistics into the parts of a `LimmaResult`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cytepool.data.cell_types import ByCellType
from cytepool.design.design import Design, NumericDesign
from cytepool.inference.linear.alignment import WeightsLike, labelled_weights
from cytepool.inference.linear.fit import LinearFit
from cytepool.inference.linear.moderation import ModeratedStatistics
from cytepool.inference.results.claims import model_of_scores
from cytepool.inference.results.driver import CellTypeResult
from cytepool.inference.results.safeguards import safeguard_table
from cytepool.inference.safeguards.depth.adjustment import Adjusted
from cytepool.inference.safeguards.depth.weights import weight_table
from cytepool.scoring.scores import PathwayScores


@dataclass(frozen=True, eq=False)
class LimmaRows(CellTypeResult):
    """A cell type's rows, with what adjusting for depth made, if anything."""

    size_weights: pd.Series | None
    thinned_scores: pd.DataFrame | None


def limma_rows(statistics: ModeratedStatistics, fit: LinearFit, adjusted: Adjusted) -> LimmaRows:
    blocks = {} if fit.correlation is None else {"correlation": fit.correlation}
    folds = adjusted.detected_folds.items()
    by_depth = safeguard_table((name, "detected_genes", fold) for name, fold in folds)
    frames = {
        "prior": pd.DataFrame([statistics.prior_row | blocks]),
        "variances": statistics.variances.reset_index(),
        "safeguards": pd.concat([statistics.safeguards, by_depth], ignore_index=True),
        "depth": adjusted.record,
    }
    genes = None if fit.sets is None else fit.sets.to_gene_sets()
    return LimmaRows(
        statistics.tests, frames, genes, adjusted.size_weights, adjusted.thinned_scores
    )


def limma_fields(
    data: object,
    design: Design,
    weights: WeightsLike | None,
    effect_name: str,
    tested: ByCellType[LimmaRows],
) -> dict[str, Any]:
    """The fields of the result that are not the cell types' rows, one below another."""
    by_size = {
        name: own.size_weights for name, own in tested.items() if own.size_weights is not None
    }
    cell_types = list(data.scored_sets if isinstance(data, PathwayScores) else tested)
    fields = {
        "effect_name": effect_name,
        "depth_weights": weight_table(by_size, design, cell_types) if by_size else None,
    }
    if not isinstance(data, PathwayScores):
        return fields | dict.fromkeys(
            ["model", "scoring", "adjusted_scores", "numeric_design", "given_weights"]
        )
    # A result is passed around, so it holds no more about the samples than was analysed.
    used = data.samples.columns.intersection(design.columns)
    thinned = {
        name: own.thinned_scores for name, own in tested.items() if own.thinned_scores is not None
    }
    return fields | {
        "model": model_of_scores(data.competitive),
        "scoring": data.scoring,
        "adjusted_scores": data.with_thinned(thinned).keep_columns(used) if thinned else None,
        "numeric_design": NumericDesign.of(design),
        "given_weights": labelled_weights(weights, design.samples),
    }
