"""The layouts of gene-set files: GMT, GMX, GRP and MSigDB's JSON."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from cytepool._common.labels import listing
from cytepool.io.tables.files import File, Row
from cytepool.io.tables.table import shorten
from cytepool.io.tables.text import tidy

_is_quoted = re.compile(r'"(?:[^"]|"")*"').fullmatch


class Entry(NamedTuple):
    """One set, as its file gives it."""

    line: int | None
    name: str
    description: str
    genes: list[str]


def _tabbed_rows(file: File) -> Iterator[Row]:
    """The rows of GMT and GMX, which have no quoting: a quote in a description is text."""
    if file.cells is not None:
        yield from file.cells
        return
    for number, line in enumerate(file.lines, 1):
        cells = list(map(str.strip, tidy(line).split("\t")))
        if '"' in line:
            # R quotes every cell, and Excel those that hold a comma or a quote.
            every = len(cells) > 2 and all(map(_is_quoted, filter(None, cells)))
            cells = [
                cell[1:-1].replace('""', '"').strip()
                if _is_quoted(cell) and (every or re.search('[,"]', cell[1:-1]))
                else cell
                for cell in cells
            ]
        if any(cells) and (len(cells) > 1 or not cells[0].startswith("#")):
            yield number, cells


def _gmt(file: File) -> Iterator[Entry]:
    for line, cells in _tabbed_rows(file):
        if len(cells) < 2:
            raise file.error(
                "A GMT line holds a name, a description and genes, with tabs between them; "
                f"{shorten(cells[0])!r} has no tab. Start a comment with #.",
                line,
            )
        yield Entry(line, cells[0], cells[1], cells[2:])


def _gmx(file: File) -> Iterator[Entry]:
    rows = list(_tabbed_rows(file))
    if not rows:
        return
    first, names = rows[0]
    descriptions = [""] * len(names)
    genes: list[list[str]] = [[] for _ in names]
    for line, cells in rows[1:]:
        if any(cells[len(names) :]):
            raise file.error(f"There are more columns than the {len(names)} names of sets.", line)
        for column, cell in enumerate(cells[: len(names)]):
            # By line and not by row, since the line of descriptions may be empty.
            if line == first + 1:
                descriptions[column] = "" if cell in ("na", "-666") else cell
            elif cell:
                genes[column].append(cell)
    if len(names) == 1 and any(re.search("[,;]", gene) for gene in genes[0][:1]):
        raise file.error("A GMX file has tabs between its columns, not commas or semicolons.")
    for name, description, members in zip(names, descriptions, genes, strict=True):
        if name or members:
            yield Entry(first, name, description, members)


def _grp(file: File) -> Iterator[Entry]:
    name = re.sub(r"(\.(grp|txt|xlsx|gz|bz2|xz|zst))+$", "", file.path.name, flags=re.IGNORECASE)
    rows = list(file.rows("\t"))
    words = [cells[0] for _, cells in rows]
    description = ""
    # MSigDB starts with the set's name and then its address or description.
    if len(rows) > 1 and not words[0].startswith("#") and re.match(r">|# *https?:", words[1]):
        name, description, rows = words[0], words[1].lstrip("#> "), rows[2:]
    rows = [row for row in rows if not row[1][0].startswith("#")]
    for line, cells in rows:
        if any(cells[1:]):
            raise file.error(f"A GRP file has one gene a line; got {listing(cells)}.", line)
    yield Entry(None, name, description, [cells[0] for _, cells in rows])


def _json(file: File) -> Iterator[Entry]:
    try:
        # Objects become tuples of pairs, since a dict would hide a repeated name.
        pairs = json.loads("\n".join(file.lines), object_pairs_hook=tuple, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise file.error(f"This is not valid JSON ({error}).") from None
    expected = 'Expected {name: {"geneSymbols": [genes]}}, as from MSigDB, or {name: [genes]}.'
    if not isinstance(pairs, tuple):
        raise file.error(expected)
    for name, value in pairs:
        fields: dict[str, object] = (
            dict(value) if isinstance(value, tuple) else {"geneSymbols": value}
        )
        genes = fields.get("geneSymbols")
        if not isinstance(genes, list) or not all(isinstance(gene, str) for gene in genes):
            raise file.error(f"The set {name!r} has no list of gene names. {expected}")
        title, *members = (tidy(text).strip() for text in (name, *genes))
        yield Entry(None, title, str(fields.get("msigdbURL") or ""), members)


READERS = {"gmt": _gmt, "gmx": _gmx, "grp": _grp, "json": _json}
