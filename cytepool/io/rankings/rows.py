"""Finds the genes of a table of results, and the rows of one test where several are stacked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from cytepool._common.errors import Argument
from cytepool._common.labels import as_label, as_labels, listing, suggestion
from cytepool.data.genes.names import NO_NAME, are_row_numbers, as_whole_number
from cytepool.data.genes.statistics import proposed_by
from cytepool.io.rankings.header import find_table, titles_genes
from cytepool.io.tables import numerals
from cytepool.io.tables.files import File
from cytepool.io.tables.layouts import is_summary_row
from cytepool.io.tables.result_tables import program_of
from cytepool.io.tables.table import UNNAMED, Table, key

# The fly has the genes na and nan.
_NO_NAME = (numerals.MISSING | NO_NAME) - {"na", "nan"}
# These search a title's `key`. The arguments of these names choose among a column's values.
_STACKED_BY = {
    "contrast": re.compile("contrast|comparison|^coef$").search,
    "cell_type": re.compile("celltype|cluster|^group$").search,
}


@dataclass(frozen=True, eq=False)
class GeneRows:
    """The rows of one test. `cells` has their text, by line and by the place of the column.

    It lacks the column of `genes`, and those by which the test was chosen.
    """

    table: Table
    genes: pd.Index
    cells: pd.DataFrame
    ignored: list[str]  # the rows that name no gene
    beside: list[str]  # the titles of columns that have the same genes in other orders

    @classmethod
    def read(
        cls,
        file: File,
        gene_names: str | None,
        wanted: Mapping[str, object],
        where: Mapping[str, object],
    ) -> Self:
        """`wanted` has the values of the arguments `cell_type` and `contrast`."""
        table = find_table(file, gene_names)
        if not (rows := dict(table.rows())):
            raise file.error("The table has no genes.")
        cells = pd.DataFrame(list(rows.values()), list(rows), dtype=object)
        place = None if gene_names is None else table.column(gene_names, "gene_names")
        place = _gene_column(table, cells) if place is None else place
        names = cells.pop(place)
        beside = [table.header[column] for column in cells if _reorders(names, cells[column])]
        if beside and gene_names is None:
            raise side_by_side(table, [table.header[place], *beside])

        for title, value in where.items():
            column = table.column(title, "where")
            cells = _only(table, cells, column, Argument("where", {title: value}), value)
        for argument, value in wanted.items():
            if value is not None:
                column = _column_with(table, cells, Argument(argument, value))
                cells = _only(table, cells, column, Argument(argument, value), value)

        names = names[cells.index].map(as_whole_number)
        is_gene = ~(names.isin(_NO_NAME) | names.map(_is_note).astype(bool))
        first = cells.iloc[:, 0] if place and cells.shape[1] else names
        ignored = [
            next((name for name in both if name not in _NO_NAME), f"line {line}")
            for line, *both in zip(
                names.index[~is_gene], names[~is_gene], first[~is_gene], strict=True
            )
        ]
        _refuse_stacked(table, names[is_gene], cells[is_gene], wanted)
        return cls(table, as_labels(names[is_gene], "gene"), cells[is_gene], ignored, beside)


def side_by_side(table: Table, titles: list[str]) -> ValueError:
    return table.file.error(
        [
            f"Several tables stand side by side, each with the genes in its own order: "
            f"{listing(titles)}. Name the columns of one of them with ",
            Argument("gene_names"),
            " and ",
            Argument("statistic"),
            ", or with ",
            Argument("p_value"),
            " and ",
            Argument("effect"),
            " in place of the statistic.",
        ]
    )


def _reorders(genes: pd.Series, other: pd.Series) -> bool:
    some = slice(None, None, len(genes) // 200 + 1)
    own, others = (column.iloc[some][~other.iloc[some].isin(_NO_NAME)] for column in (genes, other))
    are_words = not any(map(numerals.is_number, others))
    return are_words and (own != others).mean() > 0.5 and others.isin(genes).mean() > 0.5


def _is_note(name: str) -> bool:
    return name.startswith("#") or is_summary_row(name)


def _gene_column(table: Table, cells: pd.DataFrame) -> int:
    """Of the columns that could name genes: the rows' names, one so titled, or else the first."""
    header, first = table.header, next(column for column in cells if cells[column].any())
    preview = cells.iloc[:: len(cells) // 200 + 1]
    possible = {}
    for column in cells:
        filled = [name for name in map(as_whole_number, preview[column]) if name not in _NO_NAME]
        numbers = list(filter(numerals.is_number, filled))
        # Excel turns a few symbols into numbers.
        is_text = 2 * len(numbers) < len(filled)
        is_whole = filled and all(map(str.isdigit, numbers)) and not proposed_by(header[column])
        if (is_text or is_whole) and _may_name_genes(cells[column]):
            possible[column] = is_text
    words = [column for column, is_text in possible.items() if is_text]
    # "Gene name" may be a description.
    with_spaces = {column: preview[column].str.contains(" ").mean() > 0.5 for column in possible}
    titled = [column for column in possible if titles_genes(header[column])]
    # And "id" may number the rows of a larger table.
    titled.sort(key=lambda c: (with_spaces[c], c not in words and key(header[c]) == "id"))
    if first in words and key(header[first]) in UNNAMED:
        # R numbers the rows of tables that it joins, as in NK.1 and NK.2.
        if titled and not _may_name_genes(preview[first].str.replace(r"\.\d+$", "", regex=True)):
            return int(titled[0])
        # It also makes the rows' names unique, so that a gene's second row is CD3E.1.
        sources = (c for c in titled if all(map(str.__contains__, cells[first], cells[c])))
        return int(next((c for c in sources if (cells[c] != cells[first]).any()), first))
    if titled or first in words:
        return int([*titled, first][0])
    # Numbers without a title may be Entrez ids, or the row numbers that a selection has left.
    candidates = [c for c in possible if (c in words and not with_spaces[c]) or c == first]
    if len(candidates := candidates or [c for c in possible if key(header[c]) in UNNAMED]) == 1:
        return int(candidates[0])
    lost = "In R, write.csv keeps the rows' names, and readr::write_csv loses them."
    if are_row_numbers(cells[first]):
        lost = f"The first column only numbers the rows. {lost}"
    raise table.file.error(
        [
            "No column plainly names the genes. Choose it with ",
            Argument("gene_names"),
            f"; there are {listing(header, 12)}. {lost}",
        ]
    )


def _may_name_genes(cells: pd.Series) -> bool:
    """Whether a column is varied enough, even if each gene has a row in many tests."""
    names = set(cells) - _NO_NAME
    return len(names) ** 2 >= len(cells) and not are_row_numbers(names)


def _column_with(table: Table, cells: pd.DataFrame, wanted: Argument) -> int:
    """The column of cell types or contrasts: the one that holds the value, or has such a title."""
    titled = [c for c in cells if _STACKED_BY[wanted.name](key(table.header[c]))]
    holding = [c for c in _groupings(cells) + titled if (cells[c] == as_label(wanted.value)).any()]
    candidates = [c for c in titled if c in holding][:1] or list({*holding}) or titled[:1]
    if len(candidates) == 1:
        return int(candidates[0])
    names = [table.header[column] for column in candidates]
    problem = f"the columns {listing(names)} all hold it" if names else "no column holds that"
    raise table.file.error(
        [wanted, f" was given, but {problem}. To name the column, use ", Argument("where"), "."]
    )


def _only(
    table: Table, cells: pd.DataFrame, column: int, wanted: Argument, value: object
) -> pd.DataFrame:
    if column not in cells:
        raise table.file.error(f"The column {table.header[column]!r} cannot serve for two things.")
    choices = cells[column].unique()
    if (name := as_label(value)) not in choices:
        raise table.file.error(
            [
                wanted,
                f" is not in the column {table.header[column]!r}.{suggestion(name, choices)} "
                f"There are: {listing(choices, 30)}.",
            ]
        )
    return cells[cells[column] == name].drop(columns=column)


def _groupings(cells: pd.DataFrame) -> list[int]:
    """The columns that sort the rows into a few groups, by a word or a whole number."""
    return [c for c in cells if _holds_labels(cells[c]) and cells[c].nunique() ** 2 <= len(cells)]


def _holds_labels(cells: pd.Series) -> bool:
    some = cells.iloc[:: len(cells) // 200 + 1].unique()
    return all(cell.isdigit() or not numerals.is_number(cell) for cell in some)


def _refuse_stacked(
    table: Table, genes: pd.Series, cells: pd.DataFrame, wanted: Mapping[str, object]
) -> None:
    """Refuses the rows of several tests. Their genes repeat, but not within a cell type, say."""

    def n_repeats(columns: list[int]) -> int:
        return int(cells[columns].assign(gene=genes).duplicated().sum())

    def argument_for(column: int) -> str | None:
        title = key(table.header[column])
        return next((name for name, fits in _STACKED_BY.items() if fits(title)), None)

    repeats, stacked = n_repeats([]), []
    if 3 * repeats > len(genes) and 10 * n_repeats(groupings := _groupings(cells)) < repeats:
        stacked = sorted(groupings, key=lambda c: (argument_for(c) is None, n_repeats([c])))
        stacked = [column for column in stacked if n_repeats([column]) < repeats]
    # Tables of markers share few genes. Elsewhere a group or cluster may well be one of genes.
    is_of_markers = program_of(table) in ("Seurat", "scanpy")
    stacked += [
        column
        for column in cells
        if argument_for(column)
        and (is_of_markers or not key(table.header[column]).startswith(("group", "cluster")))
        and _holds_labels(cells[column])
        and cells[column].nunique() > 1
    ]
    if stacked:
        title, choices = table.header[stacked[0]], cells[stacked[0]].unique()
        free = [name for name, value in wanted.items() if value is None]
        name = argument_for(stacked[0]) or "cell_type"
        way = Argument(name) if name in free else Argument("where", {title: choices[0]})
        raise table.file.error(
            [
                f"The table has a ranking for each {title!r}. Choose one of "
                f"{listing(choices, 30)} with ",
                way,
                ".",
            ]
        )
