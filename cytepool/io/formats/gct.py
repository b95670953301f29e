"""GSEA's and CMap's GCT files: a table of declared size, which may annotate its samples."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from cytepool._common.errors import Argument
from cytepool._common.labels import count, listing
from cytepool.io.tables.body import Body
from cytepool.io.tables.columns import column_of_names, names_genes
from cytepool.io.tables.files import File, Row
from cytepool.io.tables.layouts import Layout
from cytepool.io.tables.numerals import MISSING
from cytepool.io.tables.sheets import Sheet
from cytepool.io.tables.table import Table, key

_FILLER = MISSING | {"-666"}


@dataclass(frozen=True)
class Gct:
    """The table of genes, the columns of its samples, and the rows that annotate those."""

    table: Table
    samples: list[int]
    annotation: list[Row]

    @classmethod
    def find(cls, file: File) -> Self | None:
        delimiter = file.delimiter
        top = list(islice(file.rows(delimiter), 3))
        if not top or top[0][1][0] not in ("#1.2", "#1.3"):
            return None
        version = top[0][1][0]
        sizes = " ".join(top[1][1]).split() if len(top) == 3 and any(top[2][1][1:]) else []
        n_sizes = 2 if version == "#1.2" else 4
        if len(sizes) != n_sizes or not all(size.isdecimal() and len(size) < 10 for size in sizes):
            raise file.error(
                f"After {version}, GCT has a line of {n_sizes} sizes and then a header."
            )
        n_genes, n_samples, n_columns, n_rows = [*map(int, sizes), 1, 0][:4]
        line, header = top[2]
        table = Table(file, delimiter, header, line + 1)
        rows = Body.of(table)
        body = list(zip(rows.lines, rows.first_cells(1 + n_columns), strict=True))
        # Some files lost rows of sample annotation and still count them. Such a row has only filler
        # in the genes' annotation columns, which tells this from a file that is cut short.
        spare = len(body) - n_genes
        if 0 <= spare < n_rows and all(set(cells[1:]) - _FILLER for _, cells in body[spare:n_rows]):
            n_rows = spare
        found = (len(body) - n_rows, len(list(filter(None, header[1 + n_columns :]))))
        if found != (n_genes, n_samples) or not n_genes or not n_samples:
            raise file.error(
                f"The file declares {count(n_genes, 'gene')} and {count(n_samples, 'sample')}, but "
                f"holds {max(found[0], 0):,} and {found[1]:,}. It is cut short, or was edited "
                "without updating this line.",
                top[1][0],
            )
        samples = list(range(1 + n_columns, 1 + n_columns + n_samples))
        titles = [name.lower() for name in header]
        has_names_late = any(titles[column] in ("id", "name") for column in samples)
        if titles[:2] == ["description", "name"] or (
            has_names_late and not names_genes(key(header[0]))
        ):
            raise file.error(
                f"The header starts with {header[0]!r}, so the columns seem to be out of order. "
                "GCT has the genes' names first, then their annotation, and then the samples.",
                line,
            )
        annotation = list(islice(table.rows(), n_rows))
        return cls(replace(table, start=body[n_rows][0]), samples, annotation)

    def layout(self, gene_names: str | None) -> Layout:
        table = self.table
        genes: int | None = 0
        if gene_names is None and table.starts_with_row_numbers():
            genes = column_of_names(table, range(1, self.samples[0]))
            if genes is None:
                raise table.file.error(
                    [
                        f"The column {table.header[0]!r} numbers the rows. Choose the one that "
                        "names the genes with ",
                        Argument("gene_names"),
                        f"; there are {listing(table.header[: self.samples[0]], 12)}.",
                    ]
                )
        return Layout(table, genes, self.samples, [cells[0] for _, cells in self.annotation])

    def sheet(self) -> Sheet:
        table = self.table
        if not self.annotation:
            raise table.file.error(
                "This GCT file holds values and nothing about its samples. Give a sample sheet or "
                "a CLS file."
            )
        fields = [table.header, *(cells for _, cells in self.annotation)]
        rows = [
            (None, ["" if cells[column] == "-666" else cells[column] for cells in fields])
            for column in self.samples
        ]
        return Sheet(replace(table, header=[cells[0] for cells in fields]), rows, names=0)
