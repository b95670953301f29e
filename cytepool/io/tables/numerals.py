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
from cytepool._common.parallel import chunks
from cytepool.io.tables.runs import JOINT, RUN_CELLS
from cytepool.io.tables.table import Table, shorten

MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"]
)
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


def settled_mark(rows: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only, such as 0,5."""
    for _, cell in _marked_cells(rows):
        if len(marks := [mark for mark in ".," if is_number(cell, mark)]) == 1:
            return marks[0]
    return None


def decimal_mark(table: Table, rows: Sequence[str], lines: Sequence[int | None]) -> str:
    """The decimal mark of `rows`. Refuses numbers such as 1,234 if nothing else settles it."""
    runs = (JOINT.join(rows[run]) for run in chunks(len(rows), RUN_CELLS // len(table.header)))
    if not any(_marked_cells(runs)):
        return "."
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
            cell.isdigit() for row in rows for cell in row.split(JOINT)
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
    """The numbers of `rows`, whose cells are joined by `JOINT`: the nearest floats, or NaN."""
    mark = decimal or decimal_mark(table, rows, lines)
    plain = f"0123456789{mark}eE+-{JOINT}NAna".encode()

    def checked(place: int) -> str:
        cells = rows[place].split(JOINT)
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
        return rows[place].translate(_TO_PLAIN[mark])

    def quick(run: slice) -> str:
        text = JOINT.join(rows[run])
        if not text.encode().translate(None, plain):
            return text.replace(",", ".")
        if run.stop - run.start == 1:
            return checked(run.start)
        return JOINT.join(quick(slice(row, row + 1)) for row in range(run.start, run.stop))

    def load(clean: Callable[[slice], str]) -> Floats:
        values = np.empty((len(rows), len(columns)))
        for run in chunks(len(rows), RUN_CELLS // len(columns)):
            values[run] = _as_floats(clean(run)).reshape(values[run].shape)
        return values

    try:
        return load(quick)
    except ValueError:
        # Cell by cell, to name the one at fault.
        return load(lambda run: JOINT.join(map(checked, range(run.start, run.stop))))


def _as_floats(text: str) -> Floats:
    """Joined cells as numbers. pyarrow rounds as exactly as Python, and is five times as fast."""
    import pyarrow as pa
    from pyarrow import compute

    cells = compute.split_pattern(pa.array([text], pa.large_string()), JOINT).values
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        is_missing = compute.is_in(cells, pa.array(MISSING, cells.type))
        numbers = compute.if_else(is_missing, "nan", cells).cast(pa.float64())
    return numbers.to_numpy()


def whole_if_possible(values: Floats) -> Numbers:
    """As int64, if every value is a whole number that a float holds exactly."""
    if values.size and values.min() > -(2**53) and values.max() < 2**53:
        whole = values.astype(np.int64)
        if (whole == values).all():
            return whole
    return values


def _marked_cells(rows: Iterable[str], marks: str = ".,") -> Iterator[tuple[int, str]]:
    first, last = marks[0], marks[-1]
    for place, row in enumerate(rows):
        if first in row or last in row:
            for cell in row.split(JOINT):
                if first in cell or last in cell:
                    yield place, cell
