"""Reads what is known about the samples."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from cytepool._common.errors import (
    Argument,
    ArgumentWarning,
    Part,
)
from cytepool._common.labels import listing, unique_labels
from cytepool.reading import numerals
from cytepool.reading.cls import read_cls
from cytepool.reading.delimiters import Delimiter
from cytepool.reading.files import PathLike, extensions, open_file
from cytepool.reading.tables import Table, as_names, as_note, key

_names_samples = re.compile("(sample|file|run|library)(s|ids?|names?)?|id|name").fullmatch
# 007, and a barcode too long for a float.
_is_identifier = re.compile(r"0\d+|\d{16,}").fullmatch
_is_well = re.compile(r"\d+E\d+").fullmatch
_is_fraction = re.compile(r"\d+[.,]0*[1-9]\d*").fullmatch


def read_samples(
    path: PathLike,
    *,
    sample: str | None = None,
    names: Iterable[str] | None = None,
    text: Iterable[str] = (),
    sheet: str | None = None,
    delimiter: Delimiter | None = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """Reads a sample sheet (CSV, TSV or xlsx) or a CLS file, as a frame indexed by sample name.

    A column of numbers becomes numeric, unless it holds identifiers such as 007, or 1.1 beside
    1.10. Empty cells, NA and N/A are missing, except among the samples' names. A CLS file gives
    the categorical column "condition", in the order of its classes, or a column for each numeric
    profile.

    Parameters
    ----------
    sample
        The column that names the samples. By default the one called "sample", or else the first.
    names
        For a CLS file, which has no names: the samples in its order, such as ``expression.index``.
    text
        Columns to keep as they are written, such as numbered donors or a region called NA.
    sheet
        The sheet of a workbook that has several.
    delimiter
        What stands between a sheet's cells: a tab, semicolon, comma, bar or space. By default
        the content decides.
    decimal
        The decimal mark, where the numbers do not settle it, as 1,234 does not.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "samples.csv")
    ...     _ = path.write_text("sample;donor;dose\\na;007;0,5\\nb;012;2\\n")
    ...     samples = read_samples(path)
    >>> samples.loc["a"].to_dict()
    {'donor': '007', 'dose': 0.5}
    """
    numerals.check_decimal(decimal)
    file = open_file(path, sheet, decimal, delimiter)
    if "cls" not in extensions(file.path):
        if names is not None:
            raise file.error(
                "names= is for .cls files. A sheet names its samples; choose the column with "
                "sample=."
            )
        return _read_sheet(
            Table.find(file, _names_samples), sample, as_names(text, "text"), decimal
        )
    if names is None or sample is not None:
        raise file.error(
            "A CLS file does not name its samples. Pass their names in its order, as in "
            "names=expression.index."
        )
    return read_cls(
        file, unique_labels(as_names(names, "names"), "sample", "Rename them."), decimal
    )


def _read_sheet(
    table: Table, sample: str | None, text: list[str], decimal: str | None
) -> pd.DataFrame:
    rows = list(table.rows(pad=True))
    if rows and _is_total(rows[-1][1]):
        line, total = rows.pop()
        table.notes[line] = as_note(total)
    if not rows:
        raise table.file.error("The sheet has a header but no samples.")
    lines = [line for line, _ in rows]
    columns = {
        place: cells
        for place, cells in enumerate(zip(*(cells for _, cells in rows), strict=True))
        if table.header[place] or any(cells)
    }
    named = [place for place in columns if _names_samples(key(table.header[place]))]
    if 1 in named and table.starts_with_row_numbers():
        del columns[0]
    if sample is not None:
        place = table.column(sample, "sample")
    else:
        _check_header(table, columns, named)
        place = next((c for c in named if key(table.header[c]) == "sample"), min(columns))
    index = _sample_names(table, place, columns.pop(place), lines)
    as_text = [table.column(name, "text") for name in text]
    numeric = [
        c
        for c, cells in columns.items()
        if c not in as_text and _is_numeric(cells) and not _as_labels(cells)
    ]
    # What one column leaves open, such as 1,234, another may settle.
    usual = numerals.settled_mark(cell for column in numeric for cell in columns[column])
    frame = {}
    for column, cells in columns.items():
        name = table.header[column] or f"column {column + 1}"
        if name in frame:
            raise table.file.error(f"Two columns are named {name!r}. Rename one.")
        if column in numeric:
            mark = decimal
            if mark is None and table.file.cells is None:
                mark = numerals.settled_mark(cells) or usual
            values = numerals.parse(table, cells, lines, [name], mark)[:, 0]
            frame[name] = pd.Series(numerals.whole_if_possible(values), index)
        else:
            missing = {""} if column in as_text else numerals.MISSING
            frame[name] = pd.Series([np.nan if c in missing else c for c in cells], index, object)
            if column not in as_text and (slip := _doubt(cells)):
                doubt = f"{table.file.path}: The column {name!r} {slip}. Correct it or, to keep it"
                as_written = f"{doubt} as written, pass ", Argument("text", [name]), "."
                warnings.warn(ArgumentWarning(*as_written), stacklevel=3)
    samples = pd.DataFrame(frame, index=index, columns=pd.Index(list(frame), dtype=object))
    samples.attrs = {"ignored_lines": table.note_lines()}
    return samples


def _check_header(table: Table, columns: dict[int, tuple[str, ...]], named: list[int]) -> None:
    """Refuses a header that is evidently a sample's row."""
    header = table.header
    recurring = [c for c, cells in columns.items() if header[c] and header[c] in cells]
    if header[0] and {*named} <= {*recurring} and (recurring or table.starts_like_its_rows()):
        raise table.file.error(
            [
                f"The sheet seems to have no header: {header[min(recurring, default=0)]!r} is "
                "like the values below it. Add a header or, if this is one, pass ",
                Argument("sample", header[0]),
                ".",
            ],
            table.start - 1,
        )


def _sample_names(table: Table, column: int, cells: tuple[str, ...], lines: list[int]) -> pd.Index:
    columns = f"; there are {listing(table.header, 12)}."
    advice: list[Part] = ["If another column names the samples, pass ", Argument("sample"), columns]
    seen: dict[str, int] = {}
    for name, line in zip(cells, lines, strict=True):
        if not name:
            raise table.file.error(
                [f"The column {table.header[column]!r} is empty here. ", *advice], line
            )
        if seen.setdefault(name, line) != line:
            raise table.file.error(
                [
                    f"The sample {name!r} occurs more than once, first in line {seen[name]}. A "
                    "sheet has one row a sample. ",
                    *advice,
                ],
                line,
            )
    return unique_labels(cells, "sample")


def _as_labels(cells: tuple[str, ...]) -> str | None:
    """The cells that make a column of numbers look like labels: a well, or 1.1 and 1.10."""
    spellings: dict[str, str] = {}
    for cell in cells:
        if _is_well(cell):
            return repr(cell)
        if _is_fraction(cell) and (other := spellings.setdefault(cell.rstrip("0"), cell)) != cell:
            return f"both {other!r} and {cell!r}"
    return None


def _doubt(column: tuple[str, ...]) -> str | None:
    """What a column of text may not mean: numbers as labels, or a typing error as a group."""
    if _is_numeric(column) and (labels := _as_labels(column)):
        return f"holds {labels}, so its numbers are labels and a design takes each for a group"
    if nulls := {"null", "NULL"}.intersection(column):
        return f"holds {min(nulls)!r}, which is read as a missing value and not as a genotype"
    cells = [cell for cell in column if cell not in numerals.MISSING]
    words = [cell for cell in cells if not numerals.is_number(cell)]
    if words and 2 * len(words) < len(cells) and len(words) <= max(1, len(cells) // 10):
        return f"holds numbers and also {listing(words)}, so a design takes each value for a group"
    spellings: dict[str, str] = {}
    for cell in cells:
        plain = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, cell)) != cell:
            return f"holds {other!r} and {cell!r}, which a design takes for two groups"
    return None


def _is_total(cells: list[str]) -> bool:
    is_named_so = key(cells[0]) in ("total", "totals", "grandtotal", "sum")
    return is_named_so and all(map(numerals.is_number, filter(None, cells[1:])))


def _is_numeric(cells: tuple[str, ...]) -> bool:
    filled = [cell for cell in cells if cell not in numerals.MISSING]
    return all(numerals.is_number(cell) and not _is_identifier(cell) for cell in filled)
