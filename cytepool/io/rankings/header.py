"""Finds the header of a ranked list, or of a table of results, or supplies one."""

from dataclasses import replace

from cytepool._common.errors import Argument
from cytepool.data.genes.statistics import proposed_by
from cytepool.io.tables.columns import names_genes, text_columns
from cytepool.io.tables.files import File
from cytepool.io.tables.first_rows import is_like_its_column
from cytepool.io.tables.numerals import MISSING, is_number
from cytepool.io.tables.table import Table, key

# What pandas and R write above columns that have no names.
DEFAULT_TITLES = {("", "0"), ("0", "1"), ("V1", "V2")}


def find_table(file: File, gene_names: str | None) -> Table:
    """The table, with a header supplied for a .rnk file that has none."""
    table = Table.find(file, names_genes, gene_names)
    header = table.header
    filled = [c for c, cells in enumerate(zip(header, *table.preview(), strict=True)) if any(cells)]
    first, last = header[filled[0]], header[filled[-1]]
    if filled[2:] and not last:
        return _with_last_column_named(table, filled[0], filled[-1])
    is_titled = any(map(titles_genes, header)) or gene_names in header
    if is_titled or (first, last) in DEFAULT_TITLES:
        return table
    if not is_number(last) and all(is_like_its_column(table, column) for column in filled):
        return table.with_header([str(column + 1) for column in range(len(header))])
    if len(filled) != 2:
        if filled[1:] and is_number(last) and not any(map(proposed_by, header)):
            raise file.error(
                "This line holds numbers where the columns' names should be. Add a header, or "
                "keep two columns: the genes and their statistics.",
                table.start - 1,
            )
        return table
    names = ["gene", "statistic"]
    if is_number(first) and text_columns(table, filled) == filled[1:]:
        names.reverse()
    elif not _is_a_row(table, *filled):
        return table
    supplied = dict(zip(filled, names, strict=True))
    return table.with_header([supplied.get(column, "") for column in range(len(header))])


def titles_genes(title: str) -> bool:
    is_spreadsheet_error = title.startswith("#") and title.endswith(("?", "!"))
    return bool(names_genes(key(title))) and not is_spreadsheet_error


def _is_a_row(table: Table, genes: int, values: int) -> bool:
    """Whether the first of two columns' lines is a gene, whose value may be damaged."""
    name, value = table.header[genes], table.header[values]
    if not name or (proposed_by(value) and not is_number(value)):
        return False
    is_gene_like, is_word = is_like_its_column(table, genes), value[:1].isalpha()
    if is_number(value) or value in MISSING or (is_gene_like and not is_word):
        return True
    if is_gene_like or not is_word:
        raise table.file.error(
            [
                f"This line may be a header, or the gene {name!r} with {value!r} in place of a "
                "number. Correct the value, or write NA for it. If it is a header, pass ",
                Argument("gene_names", name),
                ".",
            ],
            table.start - 1,
        )
    return False


def _with_last_column_named(table: Table, first: int, last: int) -> Table:
    """Excel opens the output of R's write.table with each title one column too far left."""
    header = table.header
    starts_results = key(header[first]) == "basemean" or proposed_by(header[first])
    if starts_results and text_columns(table, [first]):
        return replace(table, header=["", *header[:-1]])
    if text_columns(table, [last]) and not any(map(is_number, header)):
        return table
    raise table.file.error(
        f"Column {last + 1} has no name. Name every column; if the names stand one column too far "
        "left, add a cell at the start of the header.",
        table.start - 1,
    )
