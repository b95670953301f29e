"""What `sel` chooses, of a cube and of scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.arrays import Integers
from cytepool._common.labels import as_label, locate, unique_labels


def choose_labels(
    values: xr.Dataset | xr.DataArray,
    samples: pd.DataFrame,
    wanted: Mapping[str, Any],
    columns: Mapping[str, object],
) -> dict[str, Integers]:
    """By dimension, the positions of the labels `wanted`; samples must also match `columns`."""
    positions = {"sample": np.arange(len(samples))}
    for name, labels in wanted.items():
        if labels is not None:
            known = values.get_index(name)
            positions[name] = locate(labels, known, name.replace("_", " "))
            unique_labels(known[positions[name]], name, "Ask for each once.")
    for name, levels in columns.items():
        locate(name, samples.columns, "sample column")
        column = samples[name].map(as_label, na_action="ignore").astype(object)
        known = pd.Index(column.dropna().unique(), dtype=object)
        matches = column.isin(known[locate(levels, known, f"{name} level")]).to_numpy()
        positions["sample"] = positions["sample"][matches[positions["sample"]]]
    for name, chosen in positions.items():
        if not len(chosen):
            raise ValueError(f"Nothing is left, since this chooses no {name.replace('_', ' ')}.")
    return positions


def of_samples(
    samples: pd.DataFrame, dropped: pd.DataFrame, rows: Integers
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Some rows of a sample table, and what was dropped, with no trace of the other samples."""
    table = samples.iloc[rows]
    if len(rows) == len(samples):
        return table, dropped
    factors = table.select_dtypes("category")
    table = table.assign(
        **{name: factor.cat.remove_unused_categories() for name, factor in factors.items()}
    )
    record = dropped[(dropped["kind"] != "sample") | dropped["name"].isin(table.index)].copy()
    # A cell's name often holds its sample's.
    is_cell = record["kind"] == "cell"
    record.loc[is_cell, "name"] = [f"cell {number + 1}" for number in range(is_cell.sum())]
    return table, record.reset_index(drop=True)
