"""Reads the genes of a plain list, or of a table such as one of hits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cytepool.data.dropped import DropLog
from cytepool.data.genes.names import as_whole_number
from cytepool.io.gene_sets import read_gene_sets
from cytepool.io.rankings.columns import Columns
from cytepool.io.rankings.header import titles_genes
from cytepool.io.rankings.rows import GeneRows
from cytepool.io.tables.files import File


def is_table(file: File) -> bool:
    rows = [cells for _, cells in file.rows(file.delimiter) if not cells[0].startswith("#")]
    # A list may have some groups of genes, such as HBA1;HBA2.
    return (
        len(rows) > 1
        and sum(len(cells) > 1 for cells in rows) >= 0.8 * len(rows)
        and any(any(cells[1:]) for cells in rows)
    )


def read_genes(
    file: File,
    gene_names: str | None,
    wanted: Mapping[str, object],
    where: Mapping[str, object],
    log: DropLog,
) -> pd.Index:
    """The arguments choose among a table's columns and rows, as for `read_ranking`."""
    if not is_table(file):
        (genes,) = read_gene_sets(file.path, format="grp").values()
        # R calls a vector x.
        if genes[0] in ("x", gene_names) or titles_genes(genes[0]):
            log.add("line", genes[:1], "a title, comment or footnote", code="comment")
            genes = genes[1:]
        return pd.Index(genes, dtype=object).map(as_whole_number)
    rows = GeneRows.read(file, gene_names, wanted, where)
    log.add("row", rows.ignored, "without a name", code="incomplete_row")
    # A gene that was not tested could not have been a hit.
    p_values = Columns(rows, {}, None, is_strict=False).p_values
    untested = (
        p_values[0].isna().to_numpy() if len(p_values) == 1 else np.zeros(len(rows.genes), bool)
    )
    log.add("row", rows.genes[untested], "without a p-value", code="incomplete_row")
    return rows.genes[~untested]
