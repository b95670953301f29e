"""Lines up weights and trend covariates with the data, by label."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.arrays import Floats
from cytepool._common.labels import listing, locate, match_samples, unique_labels

WeightsLike: TypeAlias = str | Mapping[str, float] | pd.Series | pd.DataFrame | xr.DataArray
TrendLike: TypeAlias = bool | str | Mapping[str, float] | pd.Series | xr.DataArray | None


def of_cell_type(labelled: Any, cell_type: str | None) -> Any:
    """A DataArray's part for one cell type. Anything else applies to every cell type as it is."""
    if not isinstance(labelled, xr.DataArray) or "cell_type" not in labelled.dims:
        return labelled
    names = labelled.get_index("cell_type")
    if cell_type is None and len(names) > 1:
        raise ValueError(f"{labelled.name!r} covers several cell types; choose one with .sel.")
    return labelled.isel(
        cell_type=0 if cell_type is None else locate(cell_type, names, "cell type")[0]
    )


def aligned_covariate(trend: Any, features: pd.Index) -> Floats:
    """One finite number for each feature."""
    trend = _as_pandas(trend)
    if not isinstance(trend, pd.Series):
        raise TypeError(
            "trend must be True, False, 'n_genes', or a Series or DataArray labelled by feature; "
            f"got {trend if isinstance(trend, str) else type(trend).__name__!r}."
        )
    values = trend.set_axis(unique_labels(trend.index, "trend", "Give each once.")).reindex(
        features
    )
    covariate = values.to_numpy(dtype=float, na_value=np.nan)
    if not np.isfinite(covariate).all():
        raise ValueError(
            f"trend has no finite value for {listing(features[~np.isfinite(covariate)])}."
        )
    return covariate


def labelled_weights(weights: Any, table: pd.DataFrame) -> Any:
    """A copy of the weights that no longer needs the sample table, or None."""
    weights = _column_if_named(weights, table)
    weights = pd.Series(weights) if isinstance(weights, dict) else weights
    return None if weights is None else weights.astype(float).copy()


def aligned_weights(
    weights: Any, table: pd.DataFrame, features: pd.Index, missing: np.ndarray | None
) -> Floats:
    """Samples x 1 or samples x features weights, zero where a value is `missing`."""
    weights = _column_if_named(_as_pandas(weights), table)
    if weights is None:
        values = np.ones((len(table), 1))
    elif isinstance(weights, pd.Series | pd.DataFrame):
        known = unique_labels(weights.index, "sample", "Give each one row of weights.")
        rows = match_samples(table.index, known, wanted_in="the data", known_in="the weights")
        values = weights.to_numpy(dtype=float).reshape(len(known), -1)
        values = values if known.equals(table.index) else values[rows]
        if isinstance(weights, pd.DataFrame) and not weights.columns.equals(features):
            columns = unique_labels(weights.columns, "feature", "Give each one column of weights.")
            values = values[:, locate(features, columns, "column of weights")]
    else:
        raise TypeError(
            "weights must be a sample column's name, a Series by sample, or a samples x features "
            f"DataFrame or DataArray; got {type(weights).__name__}, which has no labels."
        )
    if missing is not None:
        values = np.where(missing, 0, values)
    if not (values.min() >= 0 and values.max() < np.inf):
        row, column = np.argwhere(~((values >= 0) & (values < np.inf)))[0]
        raise ValueError(
            f"Weights must be finite and not negative; the sample {table.index[row]!r} has "
            f"{values[row, column]}."
        )
    return values


def _column_if_named(weights: Any, table: pd.DataFrame) -> Any:
    if isinstance(weights, str):
        return table.iloc[:, locate(weights, table.columns, "sample column")[0]]
    return weights


def _as_pandas(labelled: Any) -> Any:
    if isinstance(labelled, xr.DataArray):
        labelled = of_cell_type(labelled, None)
        return labelled.transpose("sample", ..., missing_dims="ignore").to_pandas()
    return pd.Series(labelled) if isinstance(labelled, dict) else labelled
