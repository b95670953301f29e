"""What other subjects say of each feature's variance, as a covariate for the prior to follow."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.errors import text_of
from cytepool._common.labels import listing
from cytepool.data.cell_types import CellType
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.matrices import MatrixLike
from cytepool.data.references import FEWEST_SAMPLES, reference_values, with_known_variance
from cytepool.inference.linear.lowess import lowess

ReferenceLike: TypeAlias = Cube | MatrixLike
REFERENCE = "reference"  # the trend's name
SAME_SAMPLE = 0.9  # the correlation of two samples' departures from the mean


def reference_trend(
    reference: ReferenceLike, study: pd.DataFrame, log: DropLog, beyond_mean: bool
) -> pd.Series:
    """Each feature's log variance in the reference, or the median one where that lacks it.

    A prior that follows it learns from the study how far to trust it, so that the reference of
    another tissue does no harm. `beyond_mean` takes off what a gene's mean explains, as voom does.
    """
    features, groups = study.columns, None
    if isinstance(reference, Cube):
        groups = reference.condition and reference.samples[reference.condition]
    values = _without_the_studys(_of_cell_type(reference, features, log.cell_type), study, log)
    lacking = features.difference(values.columns, sort=False)
    log.add(
        "reference variance",
        lacking,
        "the reference does not show this gene's variance, so it was tested with the median one",
        code="not_in_reference",
    )
    means = values.mean()
    if isinstance(groups, pd.Series) and groups.nunique() < len(groups) / 2:
        values = values - values.groupby(groups, observed=True).transform("mean")
    variances = values.var()
    logs = np.log(variances.clip(lower=1e-3 * variances.median()))
    if beyond_mean:
        logs -= np.interp(means, *lowess(means.to_numpy(), logs.to_numpy(), span=0.3))
    return logs.reindex(features, fill_value=logs.median()).rename(REFERENCE)


def _of_cell_type(
    reference: ReferenceLike, features: pd.Index, cell_type: CellType
) -> pd.DataFrame:
    """A cell type that is absent or rare in a reference of several does not stop the others."""
    if not isinstance(reference, Cube) or len(reference.cell_types) == 1:
        return reference_values(reference, features)
    if cell_type not in reference.cell_types:
        raise CannotAnalyse(
            f"the reference has the cell types {listing(reference.cell_types)}, and none of them "
            "is that of the data",
            code="not_in_reference",
        )
    try:
        return reference_values(reference.sel(cell_type=cell_type), features)
    except ValueError as error:
        reason = f"the reference has too little of this cell type. {text_of(error).rstrip('.')}"
        raise CannotAnalyse(reason, code="not_in_reference") from error


def _without_the_studys(values: pd.DataFrame, study: pd.DataFrame, log: DropLog) -> pd.DataFrame:
    """A prior that followed the study's own residuals would count them twice."""
    means, sds = values.mean(), values.std()

    def directions(samples: pd.DataFrame) -> Floats:
        departures = ((samples - means) / sds).fillna(0).to_numpy()
        departures = departures - departures.mean(axis=1, keepdims=True)
        return departures / np.linalg.norm(departures, axis=1, keepdims=True).clip(1e-300)

    correlations = directions(values) @ directions(study[values.columns]).T
    is_own = correlations.max(axis=1) > SAME_SAMPLE
    if (~is_own).sum() < FEWEST_SAMPLES:
        raise CannotAnalyse(
            "the reference consists of samples of the study itself, and needs at least "
            f"{FEWEST_SAMPLES} other subjects",
            code="not_in_reference",
        )
    log.add("reference sample", values.index[is_own], "it is in the study", code="in_the_study")
    return with_known_variance(values[~is_own])
