"""Reads a statistic for each gene, from a ranked list or from the results of a test."""

from typing import Literal

import numpy as np
import pandas as pd

from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument
from cytepool._common.labels import as_label, as_labels, listing, suggestion
from cytepool.io.rankings.columns import (
    find_genes,
    find_roles,
    find_table,
    only_numbers,
    role_of,
)
from cytepool.io.rankings.hit_lists import refuse_hits
from cytepool.io.rankings.statistics import default_statistic, signed_z
from cytepool.io.tables import numerals
from cytepool.io.tables.delimiters import Delimiter
from cytepool.io.tables.files import File, PathLike, Row, open_file
from cytepool.io.tables.gene_names import warn_of_dates
from cytepool.io.tables.layouts import is_summary_row
from cytepool.io.tables.result_tables import program_of
from cytepool.io.tables.table import Table, key

# The fly has the genes na and nan.
_NO_NAME = (numerals.MISSING - {"na", "nan"}) | {"-", "---", "?"}


def read_ranking(
    path: PathLike,
    *,
    gene_names: str | None = None,
    statistic: str | None = None,
    cell_type: str | int | None = None,
    contrast: str | None = None,
    combine_genes: Literal["mean", "extreme"] | None = None,
    allow_filtered: bool = False,
    sheet: str | None = None,
    delimiter: Delimiter | None = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.Series:
    """Reads a statistic for each gene, and sorts the genes from the most up to the most down.

    It reads .rnk files, with or without a header, and the tables of results of DESeq2, edgeR,
    limma, Seurat, scanpy and `limma_voom`, as text or xlsx, compressed or not.

    Parameters
    ----------
    path
        A file with all genes that were tested, and not only the significant ones.
    gene_names
        The column that names the genes. By default the rows' names, or else the first column
        with a title such as "gene" or "symbol".
    statistic
        The column to rank by, as it is written; only p-values become signed z-scores. By default
        a signed test statistic; or else the root of F or of a likelihood ratio, or else the
        z-score of the p-value, with the sign of the fold change.
    cell_type, contrast
        Which one to read, where the table has several. Seurat calls a cell type a cluster, and
        scanpy a group.
    combine_genes
        What a gene with several rows gets: their "mean", or the "extreme" statistic, which is
        the farthest from 0. By default such a gene is refused.
    allow_filtered
        Whether to read a table that seems to hold only significant or strongly changed genes.
    sheet, delimiter, decimal
        As for `read_expression`.

    Returns
    -------
    pandas.Series
        Floats by gene, named after the statistic. Genes that tie are sorted by name. ``.attrs``
        lists the "ignored_rows", which lack a name or a statistic, the "ignored_lines", the
        "combined_genes" and, with a warning, the "date_like_genes".

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "study.rnk")
    ...     _ = path.write_text("MYC\\t-2.5\\nTP53\\t10\\nXIST\\tNA\\nACTB\\t0.2\\n")
    ...     ranking = read_ranking(path)
    >>> ranking.to_dict()
    {'TP53': 10.0, 'ACTB': 0.2, 'MYC': -2.5}
    >>> ranking.attrs["ignored_rows"]
    ['XIST']
    """
    numerals.check_decimal(decimal)
    check_choice("combine_genes", combine_genes, [None, "mean", "extreme"])
    file = open_file(path, sheet, decimal, delimiter)
    table = find_table(file, gene_names)
    if not (rows := list(table.rows())):
        raise file.error("The table has no genes.")
    roles = find_roles(table, statistic is not None)
    if statistic is not None:
        roles["chosen"] = table.column(statistic, "statistic")
    if gene_names is not None:
        genes = table.column(gene_names, "gene_names")
    else:
        genes = find_genes(table, roles)
    if statistic is None and (only := only_numbers(table, genes)) is not None:
        roles["chosen"] = only
    for role, wanted in (("cell_type", cell_type), ("contrast", contrast)):
        rows = _rows_of_one(table, rows, genes, roles.pop(role, None), Argument(role, wanted))

    ignored = [_label(row, genes) for row in rows if not _is_gene(row[1][genes])]
    numbers = _numbers(
        table, [row for row in rows if _is_gene(row[1][genes])], genes, roles, decimal
    )
    if (ranking := numbers.get("chosen")) is None:
        ranking = default_statistic(table, numbers)
    elif role_of(str(ranking.name)) in ("p", "adjusted"):
        ranking = signed_z(table, ranking, numbers.get("effect"))
    ignored += list(ranking.index[ranking.isna()])
    ranking = ranking.dropna()
    _check_values(file, ranking)
    if not allow_filtered:
        refuse_hits(file, ranking, numbers)

    repeated = list(ranking.index[ranking.index.duplicated()].unique())
    if repeated:
        ranking = _combined(file, ranking, repeated, combine_genes)
    # Adding 0 turns -0 into 0.
    ranking = ranking.sort_index().sort_values(ascending=False, kind="stable") + 0.0
    ranking.index = as_labels(ranking.index, "gene")
    ranking.attrs = {
        "ignored_rows": ignored,
        "ignored_lines": table.note_lines(),
        "combined_genes": repeated,
        "date_like_genes": warn_of_dates(ranking.index, file.path),
    }
    return ranking


def _rows_of_one(
    table: Table, rows: list[Row], genes: int, column: int | None, wanted: Argument
) -> list[Row]:
    """The rows of the cell type, or of the contrast, that is `wanted`."""
    if column is None:
        if wanted.value is not None:
            raise table.file.error([wanted, " was given, but the table has no column for that."])
        return rows
    choices = list(dict.fromkeys(cells[column] for _, cells in rows))
    if wanted.value is None:
        # Elsewhere a "group" or "cluster" may be one of genes, and then those do not repeat.
        is_annotation = (
            key(table.header[column]) in ("group", "cluster")
            and program_of(table) not in ("Seurat", "scanpy")
            and len({cells[genes] for _, cells in rows}) >= 0.75 * len(rows)
        )
        if len(choices) == 1 or is_annotation:
            return rows
        raise table.file.error(
            [
                f"The table has a ranking for each {table.header[column]!r}. Choose one of "
                f"{listing(choices, 30)} with ",
                Argument(wanted.name),
                ".",
            ]
        )
    if (name := as_label(wanted.value)) not in choices:
        raise table.file.error(
            [
                wanted,
                f" is not in the column {table.header[column]!r}.{suggestion(name, choices)} "
                f"There are: {listing(choices, 30)}.",
            ]
        )
    return [row for row in rows if row[1][column] == name]


def _is_gene(name: str) -> bool:
    return not (name in _NO_NAME or name.startswith("#") or is_summary_row(name))


def _label(row: Row, genes: int) -> str:
    """What to call a row that is no gene: by a name that it has, or by its line."""
    line, cells = row
    return next((name for name in (cells[genes], cells[0]) if name not in _NO_NAME), f"line {line}")


def _numbers(
    table: Table, rows: list[Row], genes: int, roles: dict[str, int], decimal: str | None
) -> dict[str, pd.Series]:
    """The columns of `roles`, each by gene and under its own title."""
    if roles.get("chosen") == genes:
        raise table.file.error(f"{table.header[genes]!r} cannot be both genes and statistics.")
    # A column that only serves the checks may hold text, such as <0.001.
    needed = {"chosen"} if "chosen" in roles else roles.keys() - {"adjusted"}
    if "p" in roles:
        roles = {role: column for role, column in roles.items() if role != "adjusted"}
    roles = {
        role: column
        for role, column in roles.items()
        if role in needed or (column != genes and _is_numeric({row[column] for _, row in rows}))
    }
    if not roles:
        return {}
    titles = [table.header[column] or "statistic" for column in roles.values()]
    columns = [[cells[column] for _, cells in rows] for column in roles.values()]
    lines = [line for line, _ in rows]
    values = numerals.parse(table, numerals.as_cells(columns, titles), lines, decimal)
    index = as_labels([str(cells[genes]) for _, cells in rows], "gene")
    return {
        role: pd.Series(column, index, name=str(title))
        for role, column, title in zip(roles, values.T, titles, strict=True)
    }


def _is_numeric(cells: set[str]) -> bool:
    return all(map(numerals.is_number, cells - numerals.MISSING))


def _check_values(file: File, ranking: pd.Series) -> None:
    if ranking.empty:
        raise file.error(f"No row has both a gene's name and a value of {ranking.name!r}.")
    if len(infinite := ranking.index[np.isinf(ranking)]):
        raise file.error(
            [
                f"{ranking.name!r} is infinite for {listing(infinite)}, as is the logarithm of a "
                "p-value of 0. Read the table of results itself, choose another column with ",
                Argument("statistic"),
                ", or give these genes finite values beyond the others.",
            ]
        )


def _combined(file: File, ranking: pd.Series, repeated: list[str], how: str | None) -> pd.Series:
    if how is None:
        raise file.error(
            [
                f"These genes occur more than once: {listing(repeated)}. Choose a column of "
                "unique identifiers with ",
                Argument("gene_names"),
                ", or give each gene one statistic with ",
                Argument("combine_genes", "mean"),
                " or ",
                Argument("combine_genes", "extreme"),
                ".",
            ]
        )
    # Sorted first, so that the order of the rows changes nothing.
    by_gene = ranking.sort_values().sort_values(key=abs, kind="stable").groupby(level=0)
    return by_gene.mean() if how == "mean" else by_gene.last()
