"""Turns cells into numbers, however their decimals and thousands are marked.

Many cells travel as an Arrow table of text, which takes a tenth of the memory of Python's strings.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, Message, Part, parts_of
from cytepool.io.tables.table import Table, shorten
from cytepool.io.tables.text import characters

MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"]
)
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u2019\u00a0\u2009\u202f"
_MINUS = "\N{MINUS SIGN}"
_NUMBER = {
    mark: re.compile(
        rf"[-+{_MINUS}]?(?:(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
        rf"|[1-9][0-9]{{0,2}}(?:[{other}{_SPACERS}][0-9]{{3}})+(?:[{mark}][0-9]*)?|Inf|inf)"
    )
    for mark, other in _OTHER_MARK.items()
}
# C writes -nan.
_NO_VALUE = "|".join([*map(re.escape, sorted(MISSING)), "[-+]?[nN][aA][nN]"])


def check_decimal(decimal: object) -> None:
    check_choice("decimal", decimal, [None, ".", ","])


def is_number(cell: str, mark: str | None = None) -> bool:
    """Whether a cell is a number with this decimal mark, or with either."""
    return any(_NUMBER[each].fullmatch(cell) for each in mark or ".,")


def settled_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only, such as 0,5."""
    for cell in cells:
        if len(marks := [mark for mark in ".," if is_number(cell, mark)]) == 1:
            return marks[0]
    return None


def as_cells(columns: Sequence[Sequence[str]], titles: list[str]) -> Any:
    """Columns of text as `parse` takes them."""
    import pyarrow as pa

    return pa.table([pa.array(column, pa.string()) for column in columns], names=titles)


def parse_column(
    table: Table, cells: list[str], lines: Sequence[int | None], title: str, decimal: str | None
) -> Floats:
    return parse(table, as_cells([cells], [title]), lines, decimal)[:, 0]


def parse(
    table: Table,
    cells: Any,
    lines: Sequence[int | None],
    decimal: str | None,
    advice: Message = "",
) -> Floats:
    """The numbers in an Arrow table of text: the nearest floats, or NaN."""
    mark = decimal or _decimal_mark(table, cells, lines)
    values = np.empty(cells.shape)
    for rows, block in _blocks(cells):
        if (numbers := _as_floats(block, mark)) is None:
            row, column = _first(~_is_readable(block, mark), rows)
            cell, title = cells[column][row].as_py(), cells.column_names[column]
            problem: list[Part] = [f"{shorten(cell)!r} in the column {title!r} is not a number"]
            if is_number(cell):
                problem += [
                    f" with the decimal mark {mark!r}. Use one mark, or pass ",
                    Argument("decimal"),
                    ".",
                ]
            else:
                problem += [". Correct it, or write NA for a missing value.", *parts_of(advice)]
            raise table.file.error(problem, lines[row])
        values[rows] = numbers.reshape(cells.num_columns, -1).T
    return values


def _as_floats(block: Any, mark: str) -> Floats | None:
    """The cells' numbers, or None if one is no number. pyarrow rounds as exactly as Python."""
    import pyarrow as pa
    from pyarrow import compute

    text = characters(block)
    # Among these characters, pyarrow accepts just what `_is_readable` does, and is much quicker.
    if text.translate(None, f"0123456789{mark}eE+-NAna".encode()):
        if not _is_readable(block, mark).all():
            return None
        block = compute.replace_substring_regex(block, f"[{_OTHER_MARK[mark]}{_SPACERS}]", "")
        block = compute.replace_substring(block, _MINUS, "-")
    if mark == ",":
        block = compute.replace_substring(block, ",", ".")
    with suppress(pa.ArrowInvalid):
        return block.cast(pa.float64()).to_numpy()
    is_missing = compute.is_in(block, pa.array(MISSING, pa.string()))
    with suppress(pa.ArrowInvalid):
        return compute.if_else(is_missing, "nan", block).cast(pa.float64()).to_numpy()
    return None


def _decimal_mark(table: Table, cells: Any, lines: Sequence[int | None]) -> str:
    """The decimal mark of `cells`. Refuses numbers such as 1,234 if nothing else settles it."""
    if not any(_marked_cells(cells, ".,")):
        return "."
    in_workbook = table.file.cells is not None

    def written(marks: str) -> Iterator[tuple[int, str]]:
        # A workbook's numbers have a point whatever its language, and say nothing of its text.
        for row, cell in _marked_cells(cells, marks):
            if not in_workbook or cell in table.file.typed_text:
                yield row, cell

    mark = settled_mark(cell for _, cell in written(".,"))
    if mark == "." or (mark and not in_workbook):
        return mark
    # A point is a decimal point, unless the rest looks like whole numbers from a spreadsheet
    # that groups thousands by points.
    points_group = table.delimiter != ","
    if points_group and table.delimiter != ";":
        points_group = any(_marked_cells(cells, ".")) and any(
            _matches(block, "[0-9]+").any() for _, block in _blocks(cells)
        )
    for row, cell in written(".," if points_group else ","):
        if is_number(cell, ".") and is_number(cell, ","):
            mark = "," if "," in cell else "."
            raise table.file.error(
                [
                    f"{cell!r} is ambiguous. Pass ",
                    Argument("decimal", mark),
                    f" if it means {cell.replace(mark, '.')}, or ",
                    Argument("decimal", _OTHER_MARK[mark]),
                    f" if {mark!r} separates thousands and it means {cell.replace(mark, '')}.",
                ],
                lines[row],
            )
    return "."


def whole_if_possible(values: Floats) -> Numbers:
    """As int64, if every value is a whole number that a float holds exactly."""
    if values.size and values.min() > -(2**53) and values.max() < 2**53:
        whole = values.astype(np.int64)
        if (whole == values).all():
            return whole
    return values


def _blocks(cells: Any) -> Iterator[tuple[slice, Any]]:
    """Runs of rows, each with its cells in one array, column after column."""
    import pyarrow as pa

    start = 0
    for batch in cells.to_batches():
        if len(batch):
            yield slice(start, start + len(batch)), pa.concat_arrays(batch.columns)
        start += len(batch)


def _marked_cells(cells: Any, marks: str) -> Iterator[tuple[int, str]]:
    """The cells that hold one of the marks, row after row, each with its row."""
    for rows, block in _blocks(cells):
        if any(mark.encode() in characters(block) for mark in marks):
            by_row = block.to_numpy(zero_copy_only=False).reshape(cells.num_columns, -1).T
            for row, texts in enumerate(by_row, rows.start):
                yield from ((row, cell) for cell in texts if marks[0] in cell or marks[-1] in cell)


def _is_readable(block: Any, mark: str) -> Numbers:
    return _matches(block, f"{_NUMBER[mark].pattern}|{_NO_VALUE}")


def _matches(block: Any, pattern: str) -> Numbers:
    from pyarrow import compute

    return compute.match_substring_regex(block, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def _first(is_found: Numbers, rows: slice) -> tuple[int, int]:
    """The row and the column of the first such cell of a block, in the order of reading."""
    row, column = np.argwhere(is_found.reshape(-1, rows.stop - rows.start).T)[0]
    return rows.start + int(row), int(column)
