"""Writes tables in which users' labels cannot act as a spreadsheet's formulas."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xopen import xopen

from cytepool._common.files import replacing
from cytepool.io.writing.excel import write_sheets
from cytepool.io.writing.table_cells import Labels, columns_of

DELIMITERS = {".csv": ",", ".tsv": "\t"}
_starts_formula = re.compile(r"\s*[=+\-@]|[\t\r]").match


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes a frame as CSV, TSV or an Excel workbook, in which no text is run as a formula.

    In CSV and TSV, text that starts with ``=``, ``+``, ``-`` or ``@`` gets an apostrophe before
    it. They are UTF-8 without a byte-order mark, and numbers are written in full. For Excel write
    .xlsx, where labels such as SEPT2 and 001 stay text and need no apostrophe.

    Parameters
    ----------
    table
        Such as ``result.table()``. Its index is written too, unless it is unnamed integers. A cell
        that holds several names, as `leading_edge` does, has them joined by "; ".
    path
        Ends in .csv, .tsv, .csv.gz, .tsv.gz or .xlsx. An earlier file is replaced only once the new
        one is complete.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "results.csv")
    ...     write_table(pd.DataFrame({"contrast": ["-dose"], "effect": [-0.5]}), path)
    ...     print(path.read_text("utf-8"), end="")
    "contrast","effect"
    "'-dose",-0.5
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"table must be a DataFrame, such as result.table(); got {type(table).__name__}."
        )
    name = Path(path).name.lower()
    if name.endswith(".xlsx"):
        write_sheets({"Table": table}, path)
    elif delimiter := DELIMITERS.get(name.removesuffix(".gz")[-4:]):
        _write_text(table, path, delimiter, is_compressed=name.endswith(".gz"))
    else:
        raise ValueError(
            "The file's name chooses the format, so end it in .csv, .tsv, .csv.gz, .tsv.gz or "
            f".xlsx; got {os.fspath(path)!r}."
        )


def _write_text(
    table: pd.DataFrame, path: str | os.PathLike[str], delimiter: str, is_compressed: bool
) -> None:
    import pyarrow as pa
    from pyarrow import csv

    header, columns = columns_of(table)
    arrays = list(map(_as_arrow, columns))
    if len(arrays) == 1 and arrays[0].null_count:
        # A missing value would be an empty line, which readers skip.
        arrays = [arrays[0].cast(pa.string()).fill_null("")]
    with (
        replacing(path) as draft,
        xopen(draft, "wb", threads=0, format="gz") if is_compressed else draft.open("wb") as file,
    ):
        options = csv.WriteOptions(delimiter=delimiter, batch_size=2**13)
        csv.write_csv(pa.table(arrays, names=list(map(_as_text, header))), file, options)


def _as_arrow(column: pd.Series | Labels) -> Any:
    import pyarrow as pa

    if not isinstance(column, Labels) and column.dtype.kind == "b":
        # R would read pyarrow's own "true" as text.
        column = Labels(column.astype("Int8").to_numpy(np.int8, na_value=-1), ["FALSE", "TRUE"])
    if not isinstance(column, Labels):
        return pa.array(column, from_pandas=True)
    texts = pa.array(map(_as_text, column.cells), pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(column.codes, mask=column.codes < 0), texts)


def _as_text(cell: str | float) -> str:
    if not isinstance(cell, str):
        return str(cell)
    if "\0" in cell:
        raise ValueError(
            f"The label {cell[:40]!r} holds a null character, at which R and pandas would cut it "
            "short. Remove that character before writing the table."
        )
    return f"'{cell}" if _starts_formula(cell) else cell
