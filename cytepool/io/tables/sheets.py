"""Brings a sample sheet to one row a sample, also where it has one for each file or lane."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cytepool._common.errors import Argument, Part
from cytepool._common.labels import listing
from cytepool.io.tables.columns import moved_first_column
from cytepool.io.tables.files import File
from cytepool.io.tables.numerals import MISSING, is_number
from cytepool.io.tables.table import UNNAMED, Table, as_note, key

# These match a column's `key`.
_names_samples = re.compile(
    "(sample|file|run|library)(s|ids?|names?)?|id|name|sourcename"
).fullmatch
_names_runs = re.compile(r"fastq\w*|bam|cram|lane|run(id|accession)?").fullmatch
_is_sdrf = re.compile(r"(characteristics|factor ?value) ?\[.+\]|protocol ref", re.IGNORECASE).match
# SDRF reserves these words for a value that is not known, does not exist or is withheld.
_SDRF_MISSING = {"notavailable", "notapplicable", "anonymized"}


@dataclass(frozen=True)
class Sheet:
    """Rows under the header of `table`, each with its line if it has one.

    The column `names` names the samples, and the columns `unused` are not read.
    """

    table: Table
    rows: Sequence[tuple[int | None, list[str]]]
    names: int
    unused: set[int] = field(default_factory=set)
    missing: frozenset[str] = MISSING

    def cells(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.rows]


def find_sheet(file: File, sample: str | None) -> Sheet:
    """The sheet of an ordinary table, of nf-core or in SDRF."""
    table = Table.find(file, _names_samples, sample)
    rows = list(table.padded_rows())
    if rows and _is_total(rows[-1][1]):
        line, total = rows.pop()
        table.notes[line] = as_note(total)
    if rows and _holds_units(rows[0][1], [cells for _, cells in rows[1:]]):
        line, units = rows.pop(0)
        table.notes[line] = as_note(units)
    if not rows:
        raise file.error("The sheet has a header but no samples.")
    keys = list(map(key, table.header))
    columns = [c for c, name in enumerate(table.header) if name or any(row[c] for _, row in rows)]
    named = [column for column in columns if _names_samples(keys[column])]
    if 1 in named and keys[0] in UNNAMED and table.starts_with_row_numbers():
        del columns[0]
    if sample is not None:
        names = table.column(sample, "sample")
    else:
        names = next((column for column in named if keys[column] == "sample"), columns[0])
    sheet = Sheet(table, rows, names, set(range(len(keys))) - set(columns))
    if "sourcename" in keys and any(map(_is_sdrf, table.header)):
        names = keys.index("sourcename") if sample is None else names
        return _sdrf(replace(sheet, names=names), is_chosen=sample is not None)
    if sample is None:
        _check_header(sheet, columns, named)
        if names not in named and (moved := moved_first_column(table)):
            raise file.error(
                [
                    f"Either {table.header[names]!r} or {moved!r} may name the samples. "
                    "Say which, as in ",
                    Argument("sample", moved),
                    ".",
                ]
            )
    runs = [column for column in columns if _names_runs(keys[column])]
    # Only its runs tell a sample that was sequenced twice from a name that was typed twice.
    distinct = {tuple(cells[column] for column in [names, *runs]) for _, cells in rows}
    is_by_run = (sample is not None or names in named) and len(distinct) == len(rows)
    return _merged(sheet) if is_by_run else sheet


def check_names(sheet: Sheet) -> None:
    """Refuses a sample without a name, or with that of another."""
    file, header = sheet.table.file, sheet.table.header
    columns = f"; there are {listing(header, 12)}."
    advice: list[Part] = ["If another column names the samples, pass ", Argument("sample"), columns]
    seen: dict[str, int | None] = {}
    for line, cells in sheet.rows:
        if not (name := cells[sheet.names]):
            raise file.error([f"The column {header[sheet.names]!r} is empty here. ", *advice], line)
        if name in seen:
            first = f", first in line {seen[name]}" if line else ""
            raise file.error(
                [
                    f"The sample {name!r} occurs more than once{first}. A sheet has one row a "
                    "sample. ",
                    *advice,
                ],
                line,
            )
        seen[name] = line


def _merged(sheet: Sheet) -> Sheet:
    """With one row a sample, and without the columns in which a sample's rows differ."""
    samples = defaultdict(list)
    for line, cells in sheet.rows:
        samples[cells[sheet.names]].append((line, cells))
    rows, varying = [], set()
    for sample_rows in samples.values():
        merged = []
        for column, values in enumerate(zip(*(cells for _, cells in sample_rows), strict=True)):
            known = set(values) - sheet.missing
            merged.append(min(known, default=max(values)))
            if len(known) > 1:
                varying.add(column)
        rows.append((sample_rows[0][0], merged))
    return replace(sheet, rows=rows, unused=sheet.unused | varying)


def _sdrf(sheet: Sheet, is_chosen: bool) -> Sheet:
    """MAGE-TAB's sheet has a row for each file, and repeats columns such as Protocol REF."""
    header = sheet.table.header
    written = {cell for _, cells in sheet.rows for cell in cells}
    missing = MISSING.union(cell for cell in written if key(cell) in _SDRF_MISSING)
    sheet = replace(sheet, missing=missing)
    for column, name in enumerate(header[1:], 1):
        # 3 weeks and 3 months are not one number.
        if re.match(r"unit\b", name, re.IGNORECASE) and len({*sheet.cells(column)} - missing) > 1:
            for _, cells in sheet.rows:
                if cells[column - 1] not in missing:
                    cells[column - 1] = f"{cells[column - 1]} {cells[column]}".strip()
    merged = _merged(sheet)
    lost = [header[c] for c in sorted(merged.unused) if key(header[c]).startswith("factorvalue")]
    if lost and not is_chosen:
        choices = [name for name in header if key(name).endswith("name") or "ENA_RUN" in name]
        raise sheet.table.file.error(
            [
                f"{lost[0]!r} differs between the rows of one {header[sheet.names]!r}, so that "
                "column may not name your samples. Choose the one that does with ",
                Argument("sample"),
                f", such as {listing(choices, 12)}.",
            ]
        )
    namesakes = defaultdict(list)
    for column, name in enumerate(header):
        namesakes[name].append(column)
    repeated: set[int] = set()
    for name, columns in namesakes.items():
        agree = all(sheet.cells(column) == sheet.cells(columns[0]) for column in columns[1:])
        repeated.update(columns[1:] if agree else columns if name else [])
    return replace(merged, unused=merged.unused | repeated)


def _check_header(sheet: Sheet, columns: list[int], named: list[int]) -> None:
    """Refuses a header that is evidently a sample's row."""
    table, header = sheet.table, sheet.table.header
    recurring = [c for c in columns if header[c] and header[c] in sheet.cells(c)]
    if header[0] and {*named} <= {*recurring} and (recurring or table.starts_like_its_rows()):
        raise table.file.error(
            [
                f"The sheet seems to have no header: {header[min(recurring, default=0)]!r} is "
                "like the values below it. Add a header or, if this is one, pass ",
                Argument("sample", header[0]),
                ".",
            ],
            table.start - 1,
        )


def _holds_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row without a name has no number, but text such as mg or (%) above numbers."""
    if not below or cells[0] or not all(row[0] for row in below) or any(map(is_number, cells)):
        return False
    columns = [{*column} - MISSING for column in zip(*below, strict=True)]
    filled = [
        (cell, rest) for cell, rest in zip(cells, columns, strict=True) if cell not in MISSING
    ]
    is_above_numbers = any(rest and all(map(is_number, rest)) for _, rest in filled)
    return is_above_numbers and not any(cell in rest for cell, rest in filled)


def _is_total(cells: list[str]) -> bool:
    is_named_so = key(cells[0]) in ("total", "totals", "grandtotal", "sum")
    return is_named_so and all(map(is_number, filter(None, cells[1:])))
