"""A table's body as columns of text. pyarrow splits it, since Python is slow over each cell."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cytepool._common.memory import require_memory
from cytepool.io.tables.table import Table
from cytepool.io.tables.text import characters, may_have_spaces, tidy

# pyarrow makes an array of each column in each block, so a block must hold many rows.
_BLOCK_ROWS = 256
_MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES = 2**21, 2**30
# A cell's offset takes four bytes, and its text is held three times while it is split.
_BYTES_PER_CELL = 16


@dataclass(frozen=True)
class Body:
    """The rows of `Table.rows`: the numbers of their lines, and their `cells` in an Arrow table."""

    lines: Sequence[int]
    cells: Any

    @classmethod
    def of(cls, table: Table, shortest: int | None = None) -> Self:
        """A row may end after `shortest` cells."""
        file, width = table.file, len(table.header)
        n_rows = len(file.cells) if file.cells else len(file.lines) - file.lines.count("")
        require_memory(_BYTES_PER_CELL * n_rows * width, f"Reading {file.path}", "Split the file.")
        return cls._as_written(table, shortest) or cls._rewritten(table, shortest)

    def column(self, place: int) -> list[str]:
        return _as_list(self.cells.column(place))

    def first_cells(self, number: int) -> Iterator[list[str]]:
        """Each row's first `number` cells."""
        for block in self.cells.to_batches():
            yield from map(list, zip(*map(_as_list, block.columns[:number]), strict=True))

    @classmethod
    def _as_written(cls, table: Table, shortest: int | None) -> Self | None:
        """The body, if each line above any footnotes is one whole row of ordinary CSV."""
        import pyarrow as pa

        file, delimiter = table.file, table.delimiter
        if file.cells is not None or delimiter == " " or not (start := table.first_line()):
            return None
        lines = file.lines[start - 1 :]
        while lines and delimiter not in lines[-1].rstrip(delimiter):
            lines.pop()
        if not all(map(str.isascii, lines)):
            lines = list(map(tidy, lines))
        text = "\n".join(lines)
        has_spaces = may_have_spaces(text, delimiter)
        # pyarrow has other rules for a quote after a space, and for one in a comment.
        comments = [line for line in lines if line.startswith("#")] if "#" in text else []
        if not lines or (has_spaces and ' "' in text) or '"' in "".join(comments):
            return None
        try:
            cells = _split(text, delimiter, len(table.header), max(map(len, lines)))
        except pa.ArrowInvalid:
            return None
        if has_spaces:
            cells = pa.table(list(map(_stripped, cells.columns)), schema=cells.schema)
        if len(cells) != len(lines) or _has_a_lone_first_cell(cells):
            return None
        body = cls(range(start, start + len(lines)), cells)
        return body if body._is_whole(table, shortest) else None

    def _is_whole(self, table: Table, shortest: int | None) -> bool:
        """Whether only notes follow the last row. The table keeps them."""
        file, last = table.file, self.lines[-1]
        if not any(file.lines[last:]):
            return True
        # That row is read again, since a quote in it may reach into the later lines.
        ending = replace(table, file=file.only(range(last, len(file.lines) + 1)))
        last_cells = [column[-1].as_py() for column in self.cells.columns]
        return list(ending.rows(shortest)) == [(last, last_cells)]

    @classmethod
    def _rewritten(cls, table: Table, shortest: int | None) -> Self:
        """`Table.rows` sets notes aside, pads short rows, and names the line of a fault."""
        text, lines, longest = io.StringIO(), [], 0
        writer = csv.writer(text)
        for line, cells in table.rows(shortest):
            lines.append(line)
            longest = max(longest, writer.writerow(cells))
        return cls(lines, _split(text.getvalue(), ",", len(table.header), longest))


def _split(text: str, delimiter: str, width: int, longest_row: int) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    schema = pa.schema((str(place), pa.string()) for place in range(width))
    if not text:
        return schema.empty_table()
    block_bytes = min(max(_BLOCK_ROWS * longest_row, _MIN_BLOCK_BYTES), _MAX_BLOCK_BYTES)
    return csv.read_csv(
        pa.BufferReader(text.encode()),
        csv.ReadOptions(column_names=schema.names, block_size=block_bytes, use_threads=False),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        csv.ConvertOptions(column_types=schema, check_utf8=False),
    )


def _stripped(column: Any) -> Any:
    from pyarrow import compute

    texts = (characters(chunk).decode() for chunk in column.chunks)
    has_spaces = any(may_have_spaces(text, delimiter="") for text in texts)
    return compute.utf8_trim_whitespace(column) if has_spaces else column


def _has_a_lone_first_cell(cells: Any) -> bool:
    """Whether a row is empty after its first cell, as a comment or a footnote is."""
    from pyarrow import compute

    is_lone = np.ones(len(cells), bool)
    for column in cells.columns[1:]:
        is_lone &= compute.binary_length(column).to_numpy() == 0
        if not is_lone.any():
            return False
    return True


def _as_list(column: Any) -> list[str]:
    return column.to_numpy(zero_copy_only=False).tolist()
