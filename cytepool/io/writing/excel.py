"""Writes frames as the sheets of an Excel workbook, in which text is only ever text."""

import io
import math
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.files import replacing
from cytepool._common.parallel import chunks
from cytepool.io.writing.table_cells import Labels, columns_of

# Excel's limits. One more row holds the header.
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
LARGEST_EXACT = 10**15
NARROWEST, WIDEST = 11, 60
BLOCK_CELLS = 2**18
INSTEAD = "Write it with write_table as .csv or .tsv, which have no such limit."


def write_sheets(
    sheets: Mapping[str, pd.DataFrame],
    path: str | os.PathLike[str],
    *,
    wrapped: Collection[str] = (),
) -> None:
    """Writes each frame under its name. In the sheets `wrapped`, long text takes several lines."""
    import xlsxwriter

    contents = {name: _checked(table) for name, table in sheets.items()}
    with replacing(path) as draft:
        options = {"constant_memory": True, "tmpdir": draft.parent, "use_zip64": True}
        # It is zipped in memory, since a ZipFile that fails complains again when it is collected.
        book = xlsxwriter.Workbook(zipped := io.BytesIO(), options)
        try:
            bold, wrap = book.add_format({"bold": True}), book.add_format({"text_wrap": True})
            for name, (header, columns) in contents.items():
                sheet, n_rows = book.add_worksheet(name), len(sheets[name])
                for place, (title, column) in enumerate(zip(header, columns, strict=True)):
                    width = _width(title, column)
                    sheet.set_column(place, place, width, wrap if name in wrapped else None)
                    _write_cell(sheet, 0, place, title, bold)
                if header:
                    sheet.freeze_panes(1, 0)
                    sheet.autofilter(0, 0, n_rows, len(header) - 1)
                    _write_rows(sheet, columns, n_rows)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the system's own error, such as a full disk
        finally:
            _close_scratch_files(book)
        draft.write_bytes(zipped.getbuffer())


def _close_scratch_files(book: Any) -> None:
    """After a failure XlsxWriter leaves them open, and Python would report each as it fails too."""
    for sheet in book.worksheets():
        for file in (sheet.row_data_fh, sheet.fh):
            with suppress(OSError):
                file.close()


def _checked(table: pd.DataFrame) -> tuple[list[str | float], list[pd.Series | Labels]]:
    if len(table) > MAX_ROWS:
        raise ValueError(
            f"The table has {len(table):,} rows, and an Excel sheet holds {MAX_ROWS:,}. {INSTEAD}"
        )
    header, columns = columns_of(table)
    if len(header) > MAX_COLUMNS:
        raise ValueError(
            f"The table has {len(header):,} columns, and an Excel sheet holds {MAX_COLUMNS:,}. "
            f"{INSTEAD}"
        )
    for title, column in zip(header, columns, strict=True):
        cells = [title, *column.cells] if isinstance(column, Labels) else [title]
        # Excel counts an emoji as two characters.
        longest = max(len(str(cell).encode("utf-16-le")) // 2 for cell in cells)
        if longest > MAX_CHARACTERS:
            raise ValueError(
                f"The table's column {str(title)[:40]!r} has a text of {longest:,} characters, and "
                f"an Excel cell holds {MAX_CHARACTERS:,}. {INSTEAD}"
            )
    return header, columns


def _width(title: str | float, column: pd.Series | Labels) -> int:
    cells = column.cells if isinstance(column, Labels) else []
    longest = max(len(str(cell)) for cell in [f"{title}  ", *cells])  # with the filter's button
    return min(max(longest + 2, NARROWEST), WIDEST)


def _write_rows(sheet: Any, columns: list[pd.Series | Labels], n_rows: int) -> None:
    arrays = list(map(_by_row, columns))
    for block in chunks(n_rows, max(BLOCK_CELLS // len(columns), 1)):
        rows = zip(*(array[block].tolist() for array in arrays), strict=True)
        for row, cells in enumerate(rows, block.start + 1):
            for place, cell in enumerate(cells):
                if cell is not None and cell != "":
                    _write_cell(sheet, row, place, cell)


def _by_row(column: pd.Series | Labels) -> np.ndarray:
    """A column's cells, with None for a missing one."""
    if isinstance(column, Labels):
        return np.array([*column.cells, None], dtype=object)[column.codes]
    return column.to_numpy(object, na_value=None) if column.hasnans else column.to_numpy()


def _write_cell(sheet: Any, row: int, place: int, cell: str | float, *style: Any) -> None:
    if isinstance(cell, str):
        if cell.startswith("<r>") and cell.endswith("</r>"):
            # XlsxWriter would copy this into the file as markup; in pieces it is escaped.
            sheet.write_rich_string(row, place, cell[0], cell[1], cell[2:], *style)
        else:
            sheet.write_string(row, place, cell, *style)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, place, cell, *style)
    elif abs(cell) < LARGEST_EXACT or (isinstance(cell, float) and math.isfinite(cell)):
        sheet.write_number(row, place, cell, *style)
    else:
        # Excel has no infinity, and would round a long identifier.
        sheet.write_string(row, place, str(cell), *style)
