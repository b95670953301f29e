"""Allows for the depth of single cells, whose scores follow the number of genes detected."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.errors import Phrase, advice
from cytepool.data.dropped import DropLog
from cytepool.data.facts import UNEQUAL_GAP, CellDepth, Unthinned
from cytepool.design.contrasts import Contrast
from cytepool.design.sample_design import SampleDesign
from cytepool.inference.depth import THINNING, contrast_span, side_means
from cytepool.inference.linear.errors import ContrastError
from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.case import Case

REASONS: dict[Unthinned, str] = {
    "no condition": "no condition was named when their scores were averaged",
    "no cells": "their scores were saved or copied before they were averaged",
    "source changed": "their file or AnnData had changed or gone since they were scored",
    "no counts": "no whole counts could be found behind the values that were scored",
    "unlike scales": "the groups were not normalized to the same total",
    "no reads": "that would have left a sample's cells without any reads",
    "frame": "the means were tested as a plain table, which leaves the thinned ones behind",
}


class ThinnedCells(Safeguard):
    """Tests means of cells' scores at one depth, if that brings the sides of a contrast closer.

    `CellScores.by_sample` has made those means, from thinned cells of the deeper conditions. Its
    value is the fold by which the two sides' detected genes differed before.
    """

    sentence = Phrase(
        "The groups' cells differed {}-fold in detected genes, so the deeper cells were "
        "downsampled by ",
        THINNING,
        " and scored again for the test, which corrects for sequencing depth but not for cells "
        "that hold less RNA.",
    )
    number_format = "{:.2f}"

    def prepare(self, case: Case) -> Case:
        depth, scores = case.facts.cell_depth, case.scores
        if depth is None or depth.thinned_means is None or scores is None:
            return case
        if case.values is not scores.frame:  # Thinned means would undo another safeguard's change.
            return case
        model, thinned = case.model, depth.after_thinning
        contrasts = list(model.testable(case.design.contrasts, DropLog()))
        # Thinning costs reads, which only a contrast that it levels is worth.
        gains = (_gap(depth, model, one) - _gap(thinned, model, one) for one in contrasts)
        if max(gains, default=0) < UNEQUAL_GAP / 2:
            return case
        for contrast in contrasts:
            case.record(self.name, contrast, _fold(depth, model, contrast))
        # In one layout, so that saved means give the same sums to the last bit.
        values = np.ascontiguousarray(depth.thinned_means.reindex_like(scores.frame))
        frame = pd.DataFrame(values, scores.frame.index, scores.frame.columns, copy=False)
        facts = replace(case.facts, cell_depth=thinned)
        scores = replace(scores, frame=frame, facts=facts)
        return replace(case, values=frame, scores=scores, facts=facts)


class DetectedGenes(Safeguard):
    """Asks a mean of cells' scores for more of an effect than the cells' depth could explain.

    The most that depth explains is the contrast's estimate for the samples' depths, times the set's
    steepest slope on depth. Its value is the fold by which the two sides' detected genes differ,
    after any thinning.
    """

    sentence = (
        "As they were tested, the groups' cells differed {}-fold in detected genes, so each effect "
        "was tested against a threshold, which was this difference on the log scale times the "
        "steepest slope of the set's score on the log number of detected genes."
    )
    number_format = "{:.2f}"

    def describe(self, values: pd.Series) -> str:
        bound = super().describe(values)
        why = [f" Cells were not thinned, as {REASONS[key]}." for key in REASONS if key in values]
        way_out = advice(" Scores of a Cube keep more power where this is large.")
        return Phrase(bound, *([] if "thinned" in values and not why else [way_out]), *why)

    def widen(self, error: ContrastError, case: Case) -> ContrastError:
        if (depth := case.facts.cell_depth) is None:
            return error
        model, contrast = case.model, error.contrast
        gap, about = _gap(depth, model, contrast), ""
        if any(name == ThinnedCells.name for _, name, *_ in case.records):
            about = "thinned"
        elif gap >= UNEQUAL_GAP:
            about = depth.unthinned or ""
        case.record(self.name, contrast, _fold(depth, model, contrast), about)
        slopes = depth.slopes.reindex(error.features).to_numpy()
        if not error.features.isin(depth.slopes.index).all():
            raise ValueError(
                "These are means of cells' scores whose sets were renamed, so it is not known how "
                "far depth moves each. Test them under their own names."
            )
        return replace(error, bias=error.bias + gap * slopes)


def _logs(depth: CellDepth, model: SampleDesign) -> Floats:
    return depth.log_detected[model.samples].to_numpy()


def _fold(depth: CellDepth, model: SampleDesign, contrast: Contrast) -> float:
    return float(np.exp(np.ptp(side_means(_logs(depth, model), model, contrast))))


def _gap(depth: CellDepth, model: SampleDesign, contrast: Contrast) -> float:
    """The size of the contrast's estimate for the samples' log detected genes."""
    centred = (logs := _logs(depth, model)) - logs.mean()
    if contrast.is_joint:  # An F-test's effect is a root mean square.
        return float(np.sqrt(np.square(contrast_span(model, contrast).T @ centred).mean()))
    return float(abs(model.basis @ model.in_basis(contrast.rows)[0] @ centred))
