"""Finds tables that stand side by side, each with its own column of genes."""

import re

from cytepool.io.tables.numerals import is_number
from cytepool.io.tables.table import Table


def check_one_block(table: Table, genes: int, samples: list[int]) -> None:
    """Refuses a second column of genes among the samples, unless it agrees with the first."""
    if not (suspects := _suspects(table, genes, samples)):
        return
    rows = [
        (line, cells[genes], [cells[column] for column in suspects])
        for line, cells in table.padded_rows()
    ]
    names = {name for _, name, _ in rows}
    for place, (column, is_certain) in enumerate(suspects.items()):
        pairs = [(line, name, others[place]) for line, name, others in rows]
        misplaced = differing = [pair for pair in pairs if pair[2] not in ("", pair[1])]
        if not is_certain:
            # Another kind of name, or a sample, holds few of the genes.
            if 2 * len(names & {other for _, _, other in pairs}) <= len(names):
                continue
            misplaced = [pair for pair in differing if pair[2] in names]
        if 2 * len(misplaced) > len(differing):
            line, name, other = misplaced[0]
            raise table.file.error(
                f"Column {column + 1} starts a second table, which has {other!r} where the first "
                f"has {name!r}. Save each table as a file of its own, and give them together.",
                line,
            )


def _suspects(table: Table, genes: int, samples: list[int]) -> dict[int, bool]:
    """The columns that may hold genes too, and whether their titles make that certain."""
    header, first, is_sample = table.header, min(samples), set(samples).__contains__
    # pandas and R number a title that repeats.
    is_twin = re.compile(re.escape(header[genes]) + r"(\.+\d+)?", re.IGNORECASE).fullmatch
    preview = table.preview()
    suspects = {}
    for column in range(genes + 1, max(samples)):
        if header[column] and is_twin(header[column]):
            suspects[column] = header[column] == header[genes] or not is_sample(column)
        elif not is_sample(column) and (column > first or not header[column - 1]):
            words = {cells[column] for cells in preview if not is_number(cells[column])}
            if 2 * len(words) > len(preview):
                suspects[column] = False
    return suspects
