"""Allows for the depth of single cells, whose scores follow the number of genes detected."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cytepool._common.errors import Phrase, advice
from cytepool.inference.depth import contrast_span, side_means
from cytepool.inference.linear.errors import ContrastError
from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.case import Case


class DetectedGenes(Safeguard):
    """Asks a mean of cells' scores for more of an effect than the cells' depth could explain.

    The most that depth explains is the contrast's estimate for the samples' depths, times the set's
    steepest slope on depth. Its value is the fold by which the two sides' detected genes differ.
    """

    sentence = (
        "The groups' cells differ {}-fold in detected genes, so each effect had to exceed what "
        "that could explain."
    )
    number_format = "{:.2f}"

    def describe(self, values: pd.Series) -> str:
        way_out = advice(" Scores of a Cube keep more power where this is large.")
        return Phrase(super().describe(values), way_out)

    def widen(self, error: ContrastError, case: Case) -> ContrastError:
        if (depth := case.facts.cell_depth) is None:
            return error
        model, contrast = case.model, error.contrast
        logs = depth.log_detected[model.samples].to_numpy()
        centred = logs - logs.mean()
        if contrast.is_joint:  # An F-test's effect is a root mean square.
            gap = np.sqrt(np.square(contrast_span(model, contrast).T @ centred).mean())
        else:
            gap = abs(model.basis @ model.in_basis(contrast.rows)[0] @ centred)
        case.record(self.name, contrast, np.exp(np.ptp(side_means(logs, model, contrast))))
        slopes = depth.slopes.reindex(error.features).to_numpy()
        if not error.features.isin(depth.slopes.index).all():
            raise ValueError(
                "These are means of cells' scores whose sets were renamed, so it is not known how "
                "far depth moves each. Test them under their own names."
            )
        return replace(error, bias=error.bias + gap * slopes)
