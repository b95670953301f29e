"""Whether sequencing depth or the number of cells goes with a contrast."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, ArgumentError
from cytepool.data.dropped import DropLog
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
from cytepool.design.sample_design import SampleDesign

Depth: TypeAlias = Literal["auto", "ignore", "adjust"]
# A ratio tracks a contrast if it is large, or if it is moderate and more than the scatter explains.
LARGE_RATIO = 4.0
MODERATE_RATIO = 2.0
CHANCE = 0.01
# The same, for scores of raw counts, which follow the slightest difference.
CLEAR_RATIO, SLIGHT_RATIO, SLIGHT_CHANCE = 1.5, 1.05, 0.1
# The bias that few cells leave is up to about a quarter of a standard error.
CELL_MARGIN = 1.07
COLUMNS = {
    "contrast": object,
    "depth_ratio": float,
    "cell_ratio": float,
    "tracks": bool,
    "adjusted": bool,
    "thinned_to": float,
    "weight_ratio": float,
}


def effective_depth(depth: Depth, as_in_r: bool) -> Depth:
    """The setting, checked; `as_in_r` puts R's behaviour in place of the default."""
    check_choice("depth", depth, get_args(Depth))
    return "ignore" if as_in_r and depth == "auto" else depth


def diagnose_depth(
    model: SampleDesign | None, design: Design, depths: pd.DataFrame | None, depth: Depth
) -> pd.DataFrame:
    """Do the two sides of each contrast differ in total counts, or in cells?

    A contrast's estimate is a weighted sum of the samples. Those with positive weights are one
    side and those with negative weights the other, and a ratio compares the sides' weighted
    geometric means. An F-test is judged by its comparison that depth follows most closely.

    Returns one cell type's rows of a result's `depth`, and none without counts. Its contrasts
    share one fit, so all are to be `adjusted` or none is.
    """
    if model is None or depths is None:
        if depth == "adjust":
            raise ArgumentError(
                Argument("depth", "adjust"),
                " needs the counts behind the values, so give it the scores of a Cube. For a "
                "matrix, use ",
                Argument("depth", "auto"),
                " or 'ignore'.",
            )
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    found, own = [], depths.loc[model.samples]
    counts, cells = own["counts"].to_numpy(), own["cells"].to_numpy()
    for contrast in model.testable(design.contrasts, DropLog()):
        depth_ratio, by_depth = _compare(counts, model, contrast)
        cell_ratio, by_cells = (
            (np.nan, False) if np.isnan(cells).all() else _compare(cells, model, contrast)
        )
        found.append((contrast.name, depth_ratio, cell_ratio, by_depth or by_cells))
    adjusted = depth == "adjust" or (depth == "auto" and any(row[-1] for row in found))
    return pd.DataFrame([(*row, adjusted, np.nan, np.nan) for row in found], columns=list(COLUMNS))


def folds_in_raw_depth(depths: pd.Series, model: SampleDesign, design: Design) -> dict[str, float]:
    """For counts that nothing normalized, or their logs: the contrasts that depth would mislead."""
    model.require_replicates()
    own, folds = depths[model.samples].to_numpy(dtype=float), {}
    for contrast in model.testable(design.contrasts, DropLog()):
        ratio = _compare(own, model, contrast)[0]
        fold, p = max(ratio, 1 / ratio), _p(np.log(own), model, contrast)
        if fold >= CLEAR_RATIO or (fold >= SLIGHT_RATIO and p < SLIGHT_CHANCE):
            folds[contrast.name] = fold
    return folds


def refuse_raw_depth(
    depths: pd.Series | None, samples: pd.Index, design: Design, depth: Depth
) -> None:
    """For a matrix, which cannot be thinned. It has `depths` only if nothing normalized it."""
    if depths is None or depth != "auto":
        return
    for name, fold in folds_in_raw_depth(
        depths, design.model(samples[design.keeps(samples, DropLog())]), design
    ).items():
        raise ArgumentError(
            f"The values are counts, or their logarithms, that nothing has normalized. The samples "
            f"that {name} compares differ {fold:.2f}-fold in depth, which would pass for a change. "
            "Build a cube with ",
            Argument("from_counts", words="Cube.from_counts"),
            ", and use that. To test them as they are, give ",
            Argument("depth", "ignore"),
            ".",
        )


def margin_for_cells(record: pd.DataFrame, contrast: str) -> float:
    """The factor on a contrast's variance, by a cell type's record from `diagnose_depth`.

    Thinning and weights allow for fewer reads, but not for the skew of a gene that a few cells
    express in bursts. So a bias stays where the two sides differ in cells.
    """
    own = (record["contrast"].to_numpy() == contrast) & record["adjusted"].to_numpy(dtype=bool)
    ratios = record["cell_ratio"].to_numpy(dtype=float)[own]
    differ = np.abs(np.log(ratios)) >= np.log(MODERATE_RATIO) - 1e-9
    return CELL_MARGIN if differ.any() else 1.0


def side_means(logs: Floats, model: SampleDesign, contrast: Contrast) -> tuple[float, float]:
    """The weighted means of `logs` on a contrast's positive side and on its negative side."""
    if contrast.is_joint:
        span = contrast_span(model, contrast)
        weights = span @ (span.T @ (logs - logs.mean()))
    else:
        weights = model.basis @ model.in_basis(contrast.rows)[0]
    positive, negative = np.maximum(weights, 0), np.maximum(-weights, 0)
    if min(positive.sum(), negative.sum()) <= 1e-8 * np.abs(weights).sum():
        # One group's mean, say, which compares no samples with others.
        return float(logs.mean()), float(logs.mean())
    return float(positive @ logs / positive.sum()), float(negative @ logs / negative.sum())


def describe_depth(depth: pd.DataFrame) -> list[str]:
    """Sentences for a result's `depth`: where it goes with a contrast, and what was done."""
    lines = []
    for cell_type, own in depth.groupby("cell_type", sort=False) if len(depth) else ():
        for row in own[own["tracks"]].to_dict("records"):
            ratios = {"counts": row["depth_ratio"], "cells": row["cell_ratio"]}
            folds = [f"{max(r, 1 / r):.1f}-fold in {name}" for name, r in ratios.items() if r > 0]
            lines.append(
                f"In {cell_type}, the samples that {row['contrast']} compares differ "
                f"{' and '.join(folds)}."
            )
        done = own.iloc[0]
        if done["adjusted"]:
            steps = []
            if done["thinned_to"] > 0:
                steps.append(f"deep samples were thinned to {done['thinned_to']:,.0f} counts")
            if "weight_ratio" in done:
                ratio = done["weight_ratio"]
                steps.append(f"the samples were weighted by size (up to {ratio:.1f}-fold)")
            lines.append(f"To adjust for depth in {cell_type}, {' and '.join(steps)}.")
        elif own["tracks"].any():
            lines.append(
                f"Depth was not adjusted for in {cell_type}, so p-values may be too small."
            )
    return lines


def _compare(sizes: Any, model: SampleDesign, contrast: Contrast) -> tuple[float, bool]:
    logs = np.log(sizes)
    positive, negative = side_means(logs, model, contrast)
    # The margin keeps rounding from deciding a ratio that is exactly at a threshold.
    fold = np.exp(abs(positive - negative)) + 1e-9
    tracks = fold >= LARGE_RATIO or (fold >= MODERATE_RATIO and _p(logs, model, contrast) < CHANCE)
    return float(np.exp(positive - negative)), bool(tracks)


def _p(logs: Floats, model: SampleDesign, contrast: Contrast) -> float:
    """The contrast's ordinary F-test, on the log sizes."""
    span, logs = contrast_span(model, contrast), logs - logs.mean()
    explained = ((span.T @ logs) ** 2).mean()
    residual = ((logs - model.basis @ (model.basis.T @ logs)) ** 2).sum()
    f = explained * model.df_residual / max(residual, 1e-30)
    return float(special.fdtrc(span.shape[1], model.df_residual, f))


def contrast_span(model: SampleDesign, contrast: Contrast) -> Floats:
    """Orthonormal columns that span the contrast's weights on the samples."""
    return model.basis @ np.linalg.qr(model.in_basis(contrast.rows).T)[0]
