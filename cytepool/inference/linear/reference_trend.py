"""What other subjects say of each feature's variance, as a covariate for the prior to follow."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.labels import listing
from cytepool.data.cell_types import CellType
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse
from cytepool.data.matrices import MatrixLike
from cytepool.data.references import reference_values
from cytepool.inference.linear.lowess import lowess

ReferenceLike: TypeAlias = Cube | MatrixLike
REFERENCE = "reference"  # the trend's name


def reference_trend(
    reference: ReferenceLike, features: pd.Index, cell_type: CellType, beyond_mean: bool
) -> pd.Series:
    """Each feature's log variance in the reference, or the median one where that lacks it.

    A prior that follows it learns from the study how far to trust it, so that the reference of
    another tissue does no harm. `beyond_mean` takes off what a gene's mean explains, as voom does.
    """
    groups = None
    if isinstance(reference, Cube):
        if len(reference.cell_types) > 1:
            if cell_type not in reference.cell_types:
                raise CannotAnalyse(
                    f"the reference has the cell types {listing(reference.cell_types)}, and none "
                    "of them is that of the data",
                    code="not_in_reference",
                )
            reference = reference.sel(cell_type=cell_type)
        groups = reference.condition and reference.samples[reference.condition]
    values = reference_values(reference, features)
    means = values.mean()
    if isinstance(groups, pd.Series) and groups.nunique() < len(groups) / 2:
        values = values - values.groupby(groups, observed=True).transform("mean")
    variances = values.var()
    logs = np.log(variances.clip(lower=1e-3 * variances.median()))
    if beyond_mean:
        logs -= np.interp(means, *lowess(means.to_numpy(), logs.to_numpy(), span=0.3))
    return logs.reindex(features, fill_value=logs.median()).rename(REFERENCE)
