"""Turns one sheet of an xlsx workbook into rows of text."""

import io
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import TypeAlias
from xml.etree.ElementTree import iterparse

from cytepool._common.errors import (
    Argument,
    ArgumentError,
)
from cytepool._common.labels import listing
from cytepool.io.tables.text import tidy

# The first column, first row, last column and last row, each from 1.
Range: TypeAlias = tuple[int, int, int, int]
# How many rows are looked at to tell a sheet with a table from one with notes.
_TOP_ROWS = 200


class WorkbookError(ArgumentError):
    """Why a workbook is refused. The caller adds the file's name."""


class TypedText(str):
    """A cell that holds text. Whether 1.099 there is about one or a thousand is not known."""

    __slots__ = ()


def read_sheet(
    data: bytes, sheet: str | None, decimal: str, max_bytes: int, max_cells: int
) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with its number. They are of one width."""
    too_large = WorkbookError(f"The limit for a sheet is {max_cells:,} cells. Save as CSV.")
    rows = []
    merged: list[Range] = []
    n_cells = 0
    for number, values in enumerate(_sheet_values(data, sheet, max_bytes, merged), 1):
        n_cells += len(values) + 1
        if n_cells > max_cells:
            raise too_large
        if any(cells := [_as_text(value, decimal) for value in values]):
            rows.append((number, cells))
    if not rows:
        raise WorkbookError("The sheet is empty.")
    width = max(len(cells) for _, cells in rows)
    if width * len(rows) > max_cells:
        raise too_large
    rows = [(number, cells + [""] * (width - len(cells))) for number, cells in rows]
    _fill_down(rows, merged)
    return rows


def _sheet_values(
    data: bytes, sheet: str | None, max_bytes: int, merged: list[Range]
) -> Iterator[Sequence[object]]:
    """The chosen sheet's rows. Adds its merged ranges to `merged`."""
    from openpyxl.reader.excel import ExcelReader

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise WorkbookError(
                f"The limit for xlsx is {max_bytes / 1e6:g} MB unpacked. Save as CSV."
            )
        # Unlike load_workbook, the reader also tells where in the archive each sheet is.
        reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
        reader.read()
        members = {entry.name: link.target for entry, link in reader.parser.find_sheets()}
        pages = {page.title: page for page in reader.wb.worksheets}
        for page in pages.values():
            # The size that a sheet declares is often wrong.
            page.reset_dimensions()
        tables = [n for n, p in pages.items() if p.sheet_state == "visible" and _is_table(p.values)]
        choices = [sheet] if sheet in pages else [] if sheet is not None else tables or [*pages]
        if len(choices) != 1:
            raise WorkbookError(
                f"Choose one of the sheets {listing(pages, 20)} with ",
                Argument("sheet"),
                f"; got {sheet!r}.",
            )
        yield from pages[choices[0]].values
        if cell := _survey(archive.read(members[choices[0]]), merged):
            raise WorkbookError(
                f"The formula in {cell} has no saved value, as when a program wrote it. Open "
                "the workbook in Excel or LibreOffice and save it."
            )
    except (MemoryError, WorkbookError):
        raise
    except Exception as error:  # openpyxl has no class for the many ways a workbook can be broken
        raise WorkbookError(f"This is not an xlsx workbook, or it is damaged ({error}).") from error


def _is_table(rows: Iterable[Sequence[object]]) -> bool:
    """Whether a sheet is more than empty or a column of notes."""
    return any(len(row) - row.count(None) > 1 for row in islice(rows, _TOP_ROWS))


def _survey(source: bytes, merged: list[Range]) -> str | None:
    """The address of the first formula without a value. Adds the merged ranges to `merged`."""
    from openpyxl.utils import range_boundaries
    from openpyxl.xml.constants import SHEET_MAIN_NS

    # Most sheets have neither tag, and parsing is slow. In UTF-16, a NUL follows each letter.
    if b"mergeCell" not in source and not re.search(rb"f[\s/>\0]", source):
        return None
    cell, formula, value, row, merge = (
        f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("c", "f", "v", "row", "mergeCell")
    )
    # openpyxl tells neither unless it holds the whole workbook in memory.
    for _, element in iterparse(io.BytesIO(source)):
        if element.tag == cell and element.find(formula) is not None:
            saved = element.findtext(value)
            # Empty text is a value.
            if saved is None or not (saved or element.get("t") == "str"):
                return str(element.get("r", "a cell"))
        elif element.tag == merge:
            merged.append(range_boundaries(element.get("ref")))
        elif element.tag == row:
            element.clear()
    return None


def _fill_down(rows: list[tuple[int, list[str]]], merged: list[Range]) -> None:
    """Gives a merged cell's text to each of its rows. Filled across, a title would be a header."""
    numbers = [number for number, _ in rows]
    for column, top, _, bottom in merged:
        spanned = rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        for _, cells in spanned[1:]:
            cells[column - 1 : column] = spanned[0][1][column - 1 : column]


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str):
        return TypedText(tidy(value).strip())
    return "" if value is None else str(value)
