"""Consecutive rows of a table, handled together since Python is slow over each row and cell."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

# Joins a row's cells. No cell holds it, since a file with NUL is refused.
JOINT = "\0"
# About how many cells are in a run.
RUN_CELLS = 2**16
# Up to this many columns, it is quickest to split all rows at once.
_NARROW = 4
_PRINTABLE = bytes(range(32, 127))


@dataclass(frozen=True)
class Run:
    """Rows of `width` cells with `gap` between them, and the numbers of their lines."""

    lines: Sequence[int]
    rows: list[str]
    width: int
    gap: str = JOINT

    def column(self, place: int) -> list[str]:
        if self.width <= _NARROW:
            return self._cells[place :: self.width]
        return [cells[place] for cells in self.first_cells(place + 1)]

    def joined(self, columns: list[int]) -> list[str]:
        """Each row's cells in these columns, with `JOINT` between them."""
        start, n_later, gap = columns[0], self.width - columns[-1] - 1, self.gap
        if len(columns) == 1:
            return self.column(start)
        if columns == [*range(start, self.width - n_later)]:
            rests = (row.split(gap, start)[-1] for row in self.rows)
            return [rest.rsplit(gap, n_later)[0].replace(gap, JOINT) for rest in rests]
        return list(map(JOINT.join, map(itemgetter(*columns), self.first_cells(max(columns) + 1))))

    def first_cells(self, number: int) -> Iterator[list[str]]:
        return (row.split(self.gap, number)[:number] for row in self.rows)

    @cached_property
    def _cells(self) -> list[str]:
        return self.gap.join(self.rows).split(self.gap) if self.rows else []


def plain_rows(lines: list[str], delimiter: str, width: int) -> list[str] | None:
    """The lines without their quotes, if they need nothing but splitting into `width` cells.

    So they are printable ASCII without a comment, a lone first cell or a space around a cell, and
    their quotes protect nothing.
    """
    text = "\n".join(["", *lines, ""])
    gaps = delimiter * (width - 1) + "\n"
    ordinary = _PRINTABLE.translate(None, f'"{delimiter}'.encode())
    skeleton = text.encode().translate(None, ordinary).decode()
    if delimiter == " " or skeleton.replace('""', "") != "\n" + gaps * len(lines):
        return None
    if n_quotes := skeleton.count('"'):
        n_opening = sum(line[0] == '"' for line in lines if line)
        if 2 * n_opening < n_quotes:
            n_opening += text.count(f'{delimiter}"')
        if 2 * n_opening != n_quotes or max(map(len, lines)) > csv.field_size_limit():
            return None
        lines = [line.replace('"', "") for line in lines]
        text = "\n".join(["", *lines, ""])
    if " " in text and any(f" {edge}" in text or f"{edge} " in text for edge in (delimiter, "\n")):
        return None
    if gaps in text or ("#" in text and "\n#" in text):
        return None
    return lines
