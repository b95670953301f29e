"""A frame as the columns of a file: numbers as they are, and each distinct label once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers


@dataclass(frozen=True, eq=False)
class Labels:
    """A column that is not all numbers. Row i holds ``cells[codes[i]]``, or nothing for -1."""

    codes: Integers
    cells: list[str | float]  # numbers only where the column mixes them with text


def columns_of(table: pd.DataFrame) -> tuple[list[str | float], list[pd.Series | Labels]]:
    """The header and the columns, which start with the index unless that is unnamed integers."""
    if table.index.name is not None or not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(allow_duplicates=True)
    return list(map(_cell, table.columns)), [_column(column) for _, column in table.items()]


def _column(column: pd.Series) -> pd.Series | Labels:
    # pyarrow takes a while to import, and only writing needs it.
    import pyarrow as pa

    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.categories.dtype.kind not in "biuf":
            return Labels(column.cat.codes.to_numpy(), list(map(_cell, column.cat.categories)))
        column = column.astype(object)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    with suppress(UnicodeError):  # which `_cell` explains
        column = column.infer_objects()
    if column.dtype.kind in "biuf":
        return column
    try:
        # pandas' factorize would take labels for equal that differ only after a null character.
        text = pa.chunked_array([pa.array(column, pa.large_string(), from_pandas=True)])
        coded = text.combine_chunks().dictionary_encode()
        return Labels(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())
    except (pa.ArrowException, UnicodeError):
        codes = np.where(column.isna(), -1, np.arange(len(column)))
        return Labels(codes, list(map(_cell, column)))


def _cell(value: object) -> str | float:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, int | float):
        return value
    if isinstance(value, tuple | list | set | frozenset | np.ndarray):
        items: Iterable[object] = sorted(value) if isinstance(value, set | frozenset) else value
        value = "; ".join(filter(None, map(str, items)))
    text = str(value)
    try:
        text.encode()
    except UnicodeError:
        raise ValueError(
            f"The label {text[:40]!r} holds a broken character, probably from a file that was read "
            "in the wrong encoding. Correct it before writing the table."
        ) from None
    return text
