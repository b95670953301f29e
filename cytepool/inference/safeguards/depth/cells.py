"""How much of a difference between means of cells' scores their depth could explain."""

import numpy as np
import pandas as pd

from cytepool.data.dropped import DropLog
from cytepool.design.design import Design
from cytepool.design.sample_design import SampleDesign
from cytepool.inference.safeguards.depth.diagnosis import contrast_span, side_means
from cytepool.scoring.cell_type import CellDepth


def biases_of_depth(
    depth: CellDepth, model: SampleDesign, design: Design
) -> tuple[dict[str, pd.Series], dict[str, float]]:
    """By contrast: each set's largest bias, and the fold by which the sides' cells differ.

    The bias is the contrast's estimate for the samples' depths, times the set's steepest slope.
    For an F-test it is that of the root mean square.
    """
    logs, biases, folds = depth.log_detected[model.samples].to_numpy(), {}, {}
    for contrast in model.testable(design.contrasts, DropLog()):
        if contrast.is_joint:
            gap = np.sqrt(np.square(contrast_span(model, contrast).T @ (logs - logs.mean())).mean())
        else:
            gap = abs(model.basis @ model.in_basis(contrast.rows)[0] @ (logs - logs.mean()))
        biases[contrast.name] = gap * depth.slopes
        folds[contrast.name] = float(np.exp(np.ptp(side_means(logs, model, contrast))))
    return biases, folds
