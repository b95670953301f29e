"""Finds the header and the body of a table among a file's rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import dropwhile, islice
from typing import Self

from cytepool._common.errors import (
    Argument,
)
from cytepool._common.labels import as_label, listing, suggestion
from cytepool.io.tables.files import PREVIEW_ROWS, File, Row
from cytepool.io.tables.headers import header_place

# The `key`s that R and pandas give to a column without a name.
UNNAMED = frozenset(["", "x", "unnamed0"])


@dataclass(frozen=True)
class Table:
    """Named columns, whose rows start at the line `start`. `notes` are the lines left out."""

    file: File
    delimiter: str
    header: list[str]
    start: int
    notes: dict[int, str] = field(default_factory=dict)

    @classmethod
    def find(
        cls, file: File, names_rows: Callable[[str], object], chosen: str | None = None
    ) -> Self:
        """The table below any titles and comments.

        `names_rows` recognizes the `key` of a column that names the rows, such as "geneid", and
        `chosen` is the column that the user gave for that.
        """
        delimiter = file.delimiter
        preview = list(islice(file.rows(delimiter), PREVIEW_ROWS))
        place = header_place(
            [cells for _, cells in preview], lambda name: name == chosen or names_rows(key(name))
        )
        if place is None:
            raise file.error("There is no table here: a header, and rows below it.")
        line, header = preview[place]
        below = [cells for _, cells in preview[place + 1 :]]
        # R's write.table leaves out the cell above the rows' names.
        one_longer = [cells for cells in below if len(cells) == len(header) + 1]
        if 2 * len(one_longer) > len(below) and header[0] and any(row[-1] for row in one_longer):
            if names_rows(key(header[0])) and not all(row[0].isdigit() for row in below):
                raise file.error(
                    f"The header has {len(header)} cells, but the rows have {len(header) + 1}. "
                    "Name every column, and quote values that hold the delimiter.",
                    line,
                )
            header = ["", *header]
        notes = {number: as_note(cells) for number, cells in preview[:place]}
        return cls(file, delimiter, [header[0].lstrip("# "), *header[1:]], line + 1, notes)

    def with_header(self, header: list[str]) -> Self:
        """The table of a file without a header: what was taken for one is its first row."""
        return replace(self, header=header, start=self.start - 1)

    def rows(self, shortest: int | None = None, check_end: bool = True) -> Iterator[Row]:
        """The body's rows, each as wide as the header. A row may end after `shortest` cells.

        With `check_end`, a last line without a line break may not, since it may be cut short.
        """
        width = len(self.header)
        n_named = max((place for place, name in enumerate(self.header, 1) if name), default=0)
        shortest = min(shortest or width, n_named)
        unfinished = len(self.file.lines) if check_end else None
        for line, cells in self._from_start():
            if _is_note(cells, width):
                self.notes[line] = as_note(cells)
            elif len(cells) == width:
                yield line, cells
            elif len(cells) > width and not any(cells[width:]):
                yield line, cells[:width]
            elif (n_named if line == unfinished else shortest) <= len(cells) < width:
                yield line, cells + [""] * (width - len(cells))
            elif shortest <= len(cells) < width:
                raise self.file.error(
                    "The last row ends early and without a line break, so the file may be cut "
                    "short. If it is whole, add a line break.",
                    line,
                )
            else:
                raise self.file.error(
                    [
                        f"The row {shorten(cells[0])!r} has {len(cells)} cells, but the header has "
                        f"{width} (split at {self.delimiter!r}). The file may be cut short, or a "
                        "value may hold the delimiter without quotes. To split elsewhere, pass ",
                        Argument("delimiter"),
                        ".",
                    ],
                    line,
                )

    def first_line(self) -> int | None:
        """The first line below the header that is not empty."""
        return next((line for line, _ in self._from_start()), None)

    def _from_start(self) -> Iterator[Row]:
        return dropwhile(lambda row: row[0] < self.start, self.file.rows(self.delimiter))

    def padded_rows(self) -> Iterator[Row]:
        """The body's rows, of which each needs only one cell beside its name."""
        return self.rows(shortest=2, check_end=False)

    def preview(self) -> list[list[str]]:
        return self._preview

    @cached_property
    def _preview(self) -> list[list[str]]:
        return [cells for _, cells in islice(self.padded_rows(), PREVIEW_ROWS)]

    def column(self, name: object, argument: str) -> int:
        """The place of the column that an argument names."""
        places = [place for place, title in enumerate(self.header) if title == str(name)]
        if len(places) > 1:
            raise self.file.error(f"{len(places)} columns are named {name!r}. Rename them.")
        if not places:
            raise self.file.error(
                [
                    Argument(argument, name),
                    f" is not a column.{suggestion(name, self.header)} "
                    f"There are: {listing(self.header, limit=12)}.",
                ]
            )
        return places[0]

    def starts_with_row_numbers(self) -> bool:
        """Whether the first column is the 1, 2, 3 that R adds, or pandas' 0, 1, 2."""
        return any(
            all(
                cells[0] == str(number)
                for number, (_, cells) in enumerate(self.padded_rows(), first)
            )
            for first in (0, 1)
        )

    def starts_like_its_rows(self) -> bool:
        """Whether the supposed header starts as the rows do, as ENSG01 above ENSG02."""
        names = [self.header[0], *(cells[0] for _, cells in islice(self.padded_rows(), 1))]
        shapes = [re.sub(r"\d", "0", name) for name in names]
        return "0" in shapes[0] and shapes[1:] == shapes[:1]

    def note_lines(self) -> list[str]:
        """The titles, comments and footnotes that were left out."""
        return [self.notes[line] for line in sorted(self.notes)]


def key(name: str) -> str:
    """A column's name without case and punctuation: "Gene ID" and "gene_id" are "geneid"."""
    # Only their spelling tells these genes from the title "IDs".
    return name if name in ("IDS", "Ids") else re.sub(r"[\W_]+", "", name.lower())


def as_names(names: Iterable[object], argument: str) -> list[str]:
    """An argument that holds one name or several, as a list of text."""
    if not isinstance(names, Iterable):
        raise TypeError(f"{argument} must be a list of names; got {names!r}.")
    return [names] if isinstance(names, str) else list(map(as_label, names))


def shorten(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def as_note(cells: list[str]) -> str:
    return shorten(" ".join(filter(None, cells)))


def _is_note(cells: list[str], width: int) -> bool:
    """A comment, or words that stand alone on their line, as a footnote does."""
    text = cells[0]
    if text.startswith("#"):
        # A sample may be called #2.
        if text[1:].isdigit():
            return False
        return not any(cells[1:]) or (len(cells) != width and (text == "#" or " " in text))
    if width == 1 or any(cells[1:]):
        return False
    # GEO's last line stays when its metadata are deleted.
    return len(text.split()) > 3 or ": " in text or text.endswith("_table_end")
