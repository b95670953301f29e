"""Turns cells into numbers, however their decimals and thousands are marked.

Cells travel as joined rows, which takes a tenth of the memory of separate strings.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.checks import check_choice
from cytepool._common.errors import (
    Argument,
    Message,
    Part,
    parts_of,
)
from cytepool.reading.tables import Table, shorten

MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"]
)
# No cell holds it, since a file with NUL is refused.
_JOINT = "\0"
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u2019\u00a0\u2009\u202f"
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
        rf"|[1-9][0-9]{{0,2}}(?:[{other}{_SPACERS}][0-9]{{3}})+(?:[{mark}][0-9]*)?|Inf|inf)"
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PLAIN = {
    mark: str.maketrans(mark + "\u2212", ".-", other + _SPACERS)
    for mark, other in _OTHER_MARK.items()
}


def check_decimal(decimal: object) -> None:
    check_choice("decimal", decimal, [None, ".", ","])


def is_number(cell: str, mark: str | None = None) -> bool:
    """Whether a cell is a number with this decimal mark, or with either."""
    return any(_NUMBER[each].fullmatch(cell) for each in mark or ".,")


def join(cells: Sequence[str]) -> str:
    """One row, as `parse` takes it."""
    return _JOINT.join(cells if all(cells) else [cell or "NA" for cell in cells])


def settled_mark(rows: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only, such as 0,5."""
    for _, cell in _marked_cells(rows):
        if len(marks := [mark for mark in ".," if is_number(cell, mark)]) == 1:
            return marks[0]
    return None


def decimal_mark(table: Table, rows: Sequence[str], lines: Sequence[int | None]) -> str:
    """The decimal mark of `rows`. Refuses numbers such as 1,234 if nothing else settles it."""
    in_workbook = table.file.cells is not None

    def is_written(cell: str) -> bool:
        # A workbook's numbers have a point whatever its language, and say nothing of its text.
        return not in_workbook or cell in table.file.typed_text

    mark = settled_mark(cell for _, cell in _marked_cells(rows) if is_written(cell))
    if mark == "." or (mark and not in_workbook):
        return mark
    # A point is a decimal point, unless the rest looks like whole numbers from a spreadsheet
    # that groups thousands by points.
    points_group = table.delimiter != ","
    if points_group and table.delimiter != ";":
        points_group = any("." in row for row in rows) and any(
            cell.isdigit() for row in rows for cell in row.split(_JOINT)
        )
    for row, cell in _marked_cells(rows, ".," if points_group else ","):
        if is_written(cell) and is_number(cell, ".") and is_number(cell, ","):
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


def parse(
    table: Table,
    rows: Sequence[str],
    lines: Sequence[int | None],
    columns: Sequence[str],
    decimal: str | None,
    advice: Message = "",
) -> Floats:
    """The rows x columns numbers, each the float nearest to its text; NaN where missing."""
    mark = decimal or decimal_mark(table, rows, lines)
    plain = f"0123456789{mark}eE+-{_JOINT}NAna".encode()

    def checked(place: int) -> str:
        cells = rows[place].split(_JOINT)
        for cell, column in zip(cells, columns, strict=True):
            if cell not in MISSING and not _NUMBER[mark].fullmatch(cell):
                problem: list[Part] = [
                    f"{shorten(cell)!r} in the column {column!r} is not a number"
                ]
                if is_number(cell):
                    problem += [
                        f" with the decimal mark {mark!r}. Use one mark, or pass ",
                        Argument("decimal"),
                        ".",
                    ]
                else:
                    problem += [". Correct it, or write NA for a missing value.", *parts_of(advice)]
                raise table.file.error(problem, lines[place])
        return _with_nan(cells).translate(_TO_PLAIN[mark])

    def quick(place: int) -> str:
        row = rows[place]
        if row.encode().translate(None, plain):
            return checked(place)
        if "A" in row or "a" in row or not row:
            row = _with_nan(row.split(_JOINT))
        return row.replace(",", ".")

    def load(clean: Callable[[int], str]) -> Floats:
        cleaned = map(clean, range(len(rows)))
        # As exact as pandas.read_csv with float_precision="round_trip", and twice as fast.
        return np.loadtxt(cleaned, delimiter=_JOINT, comments=None, ndmin=2, max_rows=len(rows))

    if not rows:
        return np.empty((0, len(columns)))
    try:
        return load(quick)
    except ValueError:
        # Cell by cell, to name the one at fault.
        return load(checked)


def _with_nan(cells: list[str]) -> str:
    return _JOINT.join(["nan" if cell in MISSING else cell for cell in cells])


def whole_if_possible(values: Floats) -> Numbers:
    """As int64, if every value is a whole number that a float holds exactly."""
    if values.size and values.min() > -(2**53) and values.max() < 2**53:
        whole = values.astype(np.int64)
        if (whole == values).all():
            return whole
    return values


def _marked_cells(rows: Iterable[str], marks: str = ".,") -> Iterator[tuple[int, str]]:
    for place, row in enumerate(rows):
        if any(mark in row for mark in marks):
            for cell in row.split(_JOINT):
                if marks[0] in cell or marks[-1] in cell:
                    yield place, cell
