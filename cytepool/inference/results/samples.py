"""What a result keeps of its samples, and what it must not pass on of the others."""

import json
import zlib
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.labels import as_label
from cytepool.data.cell_types import ByCellType
from cytepool.data.dropped import IDLE_IN_BLOCK, OUTSIDE_THE_STUDY


def analysed_samples(tested: ByCellType[Any]) -> pd.Index:
    """The samples that at least one of the tested cell types kept, sorted."""
    lost = tested.dropped[tested.dropped["kind"] == "sample"]
    if not len(lost):
        return tested.samples.index.sort_values()
    lost = lost[lost["code"] != IDLE_IN_BLOCK]
    of_tested = lost[lost["cell_type"].isin(list(tested))]
    n_types = of_tested.groupby("name")["cell_type"].nunique()
    nowhere = [*lost.loc[lost["cell_type"].isna(), "name"], *n_types.index[n_types == len(tested)]]
    return tested.samples.index.difference(nowhere, sort=False).sort_values()


def column_checksum(column: pd.Series) -> int:
    """The same for the same values by sample, whatever their order and dtype."""

    def label(value: Any) -> str | None:
        if isinstance(value, float | np.floating) and not float(value).is_integer():
            value = float(f"{value:.6g}")  # a trip through a text file may change the last digits
        return None if pd.isna(value) else as_label(value)

    return zlib.crc32(json.dumps([label(value) for value in column.sort_index()]).encode())


def without_outsiders(dropped: pd.DataFrame) -> pd.DataFrame:
    """Numbers in place of comment lines and of a sheet's unused rows, which may name people."""
    private = (dropped["kind"] == "line") | (dropped["code"] == OUTSIDE_THE_STUDY)
    shared = dropped.copy()
    shared.loc[private, "name"] = [f"withheld {n + 1}" for n in range(private.sum())]
    return shared
