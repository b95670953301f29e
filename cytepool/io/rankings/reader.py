"""Reads a statistic for each gene, from a ranked list or from the results of a test."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument
from cytepool._common.labels import as_labels, listing
from cytepool.data.dropped import DropLog
from cytepool.data.facts import Facts
from cytepool.io.rankings.columns import Columns
from cytepool.io.rankings.hit_lists import refuse_hits
from cytepool.io.rankings.rows import GeneRows
from cytepool.io.rankings.statistics import ranking_of
from cytepool.io.tables.delimiters import Delimiter
from cytepool.io.tables.files import File, PathLike, open_file
from cytepool.io.tables.gene_names import warn_of_dates
from cytepool.io.tables.numerals import check_decimal


def read_ranking(
    path: PathLike,
    *,
    gene_names: str | None = None,
    statistic: str | None = None,
    effect: str | None = None,
    p_value: str | None = None,
    cell_type: str | int | None = None,
    contrast: str | None = None,
    where: Mapping[str, str | int] | None = None,
    combine_genes: Literal["mean", "extreme"] | None = None,
    allow_filtered: bool = False,
    sheet: str | None = None,
    delimiter: Delimiter | None = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.Series:
    """Reads a statistic for each gene, and sorts the genes from the most up to the most down.

    It reads .rnk files, with or without a header, and tables of results such as those of DESeq2,
    edgeR, limma, Seurat, scanpy and `limma_voom`, as text or xlsx, compressed or not. A column's
    title only proposes what it holds, and its values must bear that out: a statistic grows as the
    p-value falls, and has the sign of the fold change. Where columns disagree, the error asks.

    Parameters
    ----------
    path
        A file with all genes that were tested, and not only the significant ones.
    gene_names
        The column that names the genes. By default the rows' names, or else the first column
        with a title such as "gene" or "symbol", or else the only one that could. Row numbers are
        never taken for genes.
    statistic
        The column to rank by, as it is written; only p-values become signed z-scores. By default
        a signed test statistic; or else the root of F or of a likelihood ratio, or else the
        z-score of the p-value, with the sign of the fold change.
    effect, p_value
        The columns of the log fold changes and of the p-values, where they are not plain.
    cell_type, contrast
        Which one to read, where the table has several. The column that holds it may have any title.
    where
        Chooses rows by other columns, as in ``{"tissue": "liver"}``.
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
    check_decimal(decimal)
    check_choice("combine_genes", combine_genes, [None, "mean", "extreme"])
    if not isinstance(where, Mapping | None):
        raise TypeError(f"where must be a dict from a column's name to a value; got {where!r}.")
    file = open_file(path, sheet, decimal, delimiter)
    wanted = {"cell_type": cell_type, "contrast": contrast}
    rows = GeneRows.read(file, gene_names, wanted, where or {})
    columns = Columns(rows, {"statistic": statistic, "effect": effect, "p_value": p_value}, decimal)
    ranking = ranking_of(columns)
    ignored = [*rows.ignored, *ranking.index[ranking.isna()]]
    ranking = ranking.dropna()
    _check_values(file, ranking)
    if not allow_filtered:
        refuse_hits(columns, ranking)

    repeated = list(ranking.index[ranking.index.duplicated()].unique())
    if repeated:
        ranking = _combined(file, ranking, repeated, combine_genes)
    # Adding 0 turns -0 into 0.
    ranking = ranking.sort_index().sort_values(ascending=False, kind="stable") + 0.0
    ranking.index = as_labels(ranking.index, "gene")
    # So that a test of the ranking records them too.
    (log := DropLog()).add("row", ignored, "without a name or a statistic", code="incomplete_row")
    ranking.attrs = Facts(renaming=log.frame()).as_attrs() if ignored else {}
    ranking.attrs |= {
        "ignored_rows": ignored,
        "ignored_lines": rows.table.note_lines(),
        "combined_genes": repeated,
        "date_like_genes": warn_of_dates(ranking.index, file.path),
    }
    return ranking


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
