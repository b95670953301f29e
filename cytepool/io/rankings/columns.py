"""Decides what the columns of a ranked list, or of a table of results, are."""

import re
from dataclasses import replace

from cytepool._common.errors import Argument
from cytepool._common.labels import listing
from cytepool.io.tables.columns import names_genes, text_columns
from cytepool.io.tables.files import File
from cytepool.io.tables.numerals import MISSING, is_number
from cytepool.io.tables.result_tables import program_of
from cytepool.io.tables.table import UNNAMED, Table, key

# The `key`s of the columns that play each role.
_ROLES = {
    "signed": {"stat", "statistic", "t", "scores", "z", "zscore"},
    "squared": {"lr", "f"},
    "effect": {
        *("log2foldchange", "logfc", "log2fc", "avglog2fc", "avglogfc", "avgdiff"),
        *("logfoldchanges", "effect"),
    },
    "p": {"pvalue", "pval", "pvals", "p"},
    "adjusted": {"padj", "fdr", "fwer", "adjpval", "pvaladj", "pvalsadj", "adjustedpvalue"},
    "cell_type": {"celltype", "cluster", "group"},
    "contrast": {"contrast", "comparison"},
}


def find_table(file: File, gene_names: str | None) -> Table:
    """The table, with a header supplied for a .rnk file that has none."""
    table = Table.find(file, names_genes, gene_names)
    header = table.header
    filled = [c for c, cells in enumerate(zip(header, *table.preview(), strict=True)) if any(cells)]
    first, last = header[filled[0]], header[filled[-1]]
    if filled[2:] and not last:
        return _with_last_column_named(table, filled[0], filled[-1])
    # IDS is a gene, and pandas calls a Series without a name 0.
    is_named = any(names_genes(key(name)) and key(name) != "ids" for name in header)
    if is_named or gene_names in header or (first, last) == ("", "0"):
        return table
    if len(filled) != 2:
        if filled[1:] and is_number(last) and not any(map(role_of, header)):
            raise file.error(
                "This line holds numbers where the columns' names should be. Add a header, or "
                "keep two columns: the genes and their statistics.",
                table.start - 1,
            )
        return table
    names = ["gene", "statistic"]
    if is_number(first) and text_columns(table, filled) == filled[1:]:
        names.reverse()
    elif not (is_number(last) or last in MISSING or last[0] == "#" or table.starts_like_its_rows()):
        return table
    supplied = dict(zip(filled, names, strict=True))
    return table.with_header([supplied.get(column, "") for column in range(len(header))])


def _with_last_column_named(table: Table, first: int, last: int) -> Table:
    """Excel opens the output of R's write.table with each title one column too far left."""
    header = table.header
    starts_results = key(header[first]) == "basemean" or role_of(header[first]) in ("effect", "p")
    if starts_results and text_columns(table, [first]):
        return replace(table, header=["", *header[:-1]])
    if text_columns(table, [last]) and not any(map(is_number, header)):
        return table
    raise table.file.error(
        f"Column {last + 1} has no name. Name every column; if the names stand one column too far "
        "left, add a cell at the start of the header.",
        table.start - 1,
    )


def role_of(name: str) -> str | None:
    # pandas and R number a title that repeats.
    name = key(re.sub(r"\.+\d+$", "", name))
    return next((role for role, keys in _ROLES.items() if name in keys), None)


def find_roles(table: Table, is_statistic_chosen: bool) -> dict[str, int]:
    """The first column for each role. A title that repeats means several tests, and has none."""
    columns: dict[str, list[int]] = {}
    for column, name in enumerate(table.header):
        if role := role_of(name):
            columns.setdefault(role, []).append(column)
    roles = {}
    for role, candidates in columns.items():
        names = [table.header[column] for column in candidates]
        if len({name.rstrip(".0123456789") for name in names}) == len(names):
            roles[role] = candidates[0]
        elif not is_statistic_chosen:
            raise table.file.error(
                [
                    f"The columns {listing(names)} seem to come from different tests. Save each "
                    "test as a file, or give the columns different names and choose one with ",
                    Argument("statistic"),
                    ".",
                ]
            )
    return roles


def find_genes(table: Table, roles: dict[str, int]) -> int:
    """The rows' names, or else a column whose title names genes, or else the first."""
    header = table.header
    columns = enumerate(zip(*table.preview(), strict=True))
    filled = {column: cells for column, cells in columns if set(cells) - MISSING}
    first = min(filled, default=0)
    free = [column for column in filled if column not in roles.values()]
    words = [column for column in free if not any(map(is_number, filled[column]))]
    named = [column for column in free if names_genes(key(header[column]))]
    # Seurat's FindAllMarkers calls a gene's second row CD3E.1, and has the true name under "gene".
    is_renamed = named and ("cell_type" in roles or program_of(table) == "Seurat")
    if first in words and key(header[first]) in UNNAMED and not is_renamed:
        return first
    if named:
        # "Gene name" may be a description.
        return min(named, key=lambda column: any(" " in cell for cell in filled[column]))
    if first in free and (first in words or _holds_identifiers(table, first)):
        return first
    if len(words) == 1:
        return words[0]
    raise table.file.error(
        [
            "No column plainly names the genes. Choose it with ",
            Argument("gene_names"),
            f"; there are {listing(header, 12)}. In R, write.csv keeps the rows' names, and "
            "readr::write_csv loses them.",
        ]
    )


def _holds_identifiers(table: Table, column: int) -> bool:
    """Whether a column has Entrez's numbers, say, and not row numbers or values."""
    cells = [cells[column] for _, cells in table.padded_rows()]
    is_numbering = any(
        set(cells) == set(map(str, range(first, first + len(cells)))) for first in (0, 1)
    )
    return not is_numbering and not any(is_number(c) and not c.isdigit() for c in cells)


def only_numbers(table: Table, genes: int) -> int | None:
    """The one column beside the genes that may hold statistics."""
    preview = table.preview()
    columns = [
        column
        for column, name in enumerate(table.header)
        if column != genes
        and not names_genes(key(name))
        and role_of(name) not in ("cell_type", "contrast")
        and (name or (column and any(row[column] for row in preview)))
    ]
    if columns[1:]:
        columns = sorted({*columns} - {*text_columns(table, columns)})
    return columns[0] if len(columns) == 1 else None
