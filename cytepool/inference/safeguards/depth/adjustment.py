"""The depth step of limma and voom, which comes before the fit that is tested."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cytepool.data.genes.matching import MatchedSets
from cytepool.design.design import Design
from cytepool.inference.linear.alignment import WeightsLike
from cytepool.inference.linear.error_variances import Allowance
from cytepool.inference.linear.fit import features_of, fit_linear_model, fitted_samples
from cytepool.inference.safeguards.depth.cells import biases_of_depth
from cytepool.inference.safeguards.depth.diagnosis import (
    Depth,
    diagnose_depth,
    folds_in_raw_depth,
    margin_for_cells,
    refuse_raw_depth,
)
from cytepool.inference.safeguards.depth.thinning import thinned_scores
from cytepool.inference.safeguards.depth.weights import multiplied, precision_weights
from cytepool.scoring.cell_type import CellTypeScores

# Scores of thinned counts have variances that are more alike than the true ones.
MAX_THINNED_DF = 8.0


@dataclass(frozen=True, eq=False)
class Adjusted:
    """The values and weights to fit, and one cell type's rows of a result's `depth`."""

    values: CellTypeScores | pd.DataFrame
    weights: WeightsLike | None
    record: pd.DataFrame
    size_weights: pd.Series | None = None  # the factor on the given weights, if there is one
    # For means of cells' scores, by contrast; see `biases_of_depth`.
    biases: dict[str, pd.Series] = field(default_factory=dict)
    detected_folds: dict[str, float] = field(default_factory=dict)

    @property
    def features(self) -> pd.DataFrame:
        """The samples x features to fit, in which repeated sets stand once."""
        return features_of(self.values)

    @property
    def sets(self) -> MatchedSets | None:
        return self.values.sets if isinstance(self.values, CellTypeScores) else None

    @property
    def thinned_scores(self) -> pd.DataFrame | None:
        is_adjusted = self.size_weights is not None
        return (
            self.values.frame if is_adjusted and isinstance(self.values, CellTypeScores) else None
        )

    @property
    def allowance(self) -> Allowance:
        """What moderation must add for the depth."""
        margins = {name: margin_for_cells(self.record, name) for name in self.record["contrast"]}
        return Allowance(
            np.inf if self.thinned_scores is None else MAX_THINNED_DF, margins, self.biases
        )


def adjust_for_depth(
    values: CellTypeScores | pd.DataFrame,
    depths: pd.DataFrame | None,
    design: Design,
    weights: WeightsLike | None,
    depth: Depth,
    seed: int,
) -> Adjusted:
    """Where `depth` calls for it, scores thinned counts again and weights the samples by size.

    `depths` are those of `Pseudobulks`, and None for a matrix. Genes are weighted, but not thinned.
    """
    if isinstance(values, CellTypeScores) and values.cell_depth is not None and depth != "ignore":
        of_means = design.model(fitted_samples(values, design, weights))
        found = biases_of_depth(values.cell_depth, of_means, design)
        return Adjusted(values, weights, diagnose_depth(None, design, None, "auto"), None, *found)
    if isinstance(values, CellTypeScores) and values.raw_depths is not None and depth == "auto":
        samples = fitted_samples(values, design, weights)
        if depths is None:
            refuse_raw_depth(values.raw_depths, samples, design, depth)
        elif folds_in_raw_depth(values.raw_depths, design.model(samples), design):
            depth = "adjust"
    model = None if depths is None else design.model(fitted_samples(values, design, weights))
    record = diagnose_depth(model, design, depths, depth)
    if model is None or not record["adjusted"].any():
        return Adjusted(values, weights, record)
    model.require_replicates()
    if isinstance(values, CellTypeScores):
        values, record["thinned_to"] = thinned_scores(values, model, design, seed)
    by_size = precision_weights(
        fit_linear_model(values, design, weights=weights, values_are="log"), depths
    )
    record["weight_ratio"] = by_size.max() / by_size.min()
    product = multiplied(weights, by_size, features_of(values), design)
    return Adjusted(values, product, record, by_size)
