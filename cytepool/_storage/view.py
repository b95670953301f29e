"""What a saved file shows to any netCDF reader: the counts, the scores or the table."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._storage.encoding import is_plain, text_codes

# Every cell of a text variable is as wide as the widest. `load` reads labels from elsewhere, whole.
LONGEST_LABEL = 500


class Shown(NamedTuple):
    dims: tuple[str, ...]
    values: np.ndarray
    attrs: dict[str, str]


def view_of(main: Any) -> dict[str, Shown]:
    """The variables that show a Dataset, a DataArray or a table; none for anything else."""
    columns: list[tuple[Any, Any, Any]] = []
    if isinstance(main, xr.DataArray):
        main = main.to_dataset(name=main.name or "values")
    if isinstance(main, xr.Dataset):
        columns = [(name, array.dims, array.to_numpy()) for name, array in main.variables.items()]
    elif isinstance(main, pd.DataFrame):
        columns = [(name, ["row"], _as_array(column)) for name, column in main.items()]
    view: dict[str, Shown] = {}
    for label, dims, values in columns:
        name, dims = _as_name(label), tuple(map(_as_name, dims))
        while name in view:
            name += "_"
        if is_plain(values.dtype):
            view[name] = Shown(dims, values, {})
        elif values.dtype == bool:
            view[name] = Shown(dims, values.view(np.int8), {"dtype": "bool"})
        else:
            letters = _as_letters(values)
            view[name] = Shown((*dims, f"{name}_letters"), letters, {"_Encoding": "utf-8"})
    return view


def _as_name(label: object) -> str:
    return re.sub(r"\W", "_", str(label), flags=re.ASCII)[:100] or "_"


def _as_array(column: pd.Series) -> np.ndarray:
    if not isinstance(column.dtype, np.dtype) and pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return column.to_numpy()


def _as_letters(values: np.ndarray) -> np.ndarray:
    """Text as an array of characters, which netCDF can compress, unlike its strings."""
    cells = np.where(pd.isna(values), "", values.astype(object))
    codes, labels = text_codes(cells) or (np.arange(cells.size), cells.ravel().tolist())
    encoded = [str(label)[:LONGEST_LABEL].encode(errors="replace") for label in labels]
    text = np.array(encoded, "S")[codes]
    return text.view("S1").reshape(*values.shape, text.itemsize)
