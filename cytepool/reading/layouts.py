"""The layouts of particular programs: GCT, and the files that count one sample each."""

from dataclasses import replace
from itertools import islice

from cytepool._common.errors import (
    Argument,
)
from cytepool._common.labels import count
from cytepool.reading.columns import is_annotation, names_genes, text_columns
from cytepool.reading.files import PREVIEW_ROWS, File
from cytepool.reading.numerals import MISSING, is_number
from cytepool.reading.tables import Table, key

STRANDS = ["unstranded", "forward", "reverse"]
_STAR_COLUMNS = ["unstranded", "stranded_first", "stranded_second"]
# The column of counts, by a column that comes with it: salmon, RSEM and kallisto.
_ESTIMATES = {"NumReads": "TPM", "expected_count": "TPM", "est_counts": "tpm"}
_FILLER = MISSING | {"-666"}
_SUMMARY_ROWS = {
    *("no_feature", "ambiguous", "too_low_aqual", "not_aligned", "alignment_not_unique"),
    *("n_unmapped", "n_multimapping", "n_nofeature", "n_ambiguous"),
    *("total", "totals", "total:", "grand total", "sum", "average", "mean"),
}


def is_summary_row(name: str) -> bool:
    """htseq-count's and STAR's tallies of reads without a gene, and a spreadsheet's total."""
    return name.startswith(("__", "Unassigned_")) or name.lower() in _SUMMARY_ROWS


def find_gct(file: File) -> tuple[Table, list[int], list[str]] | None:
    """A GCT file's table, the columns of its samples, and its rows of sample annotation."""
    delimiter = file.delimiter
    top = list(islice(file.rows(delimiter), 3))
    if not top or top[0][1][0] not in ("#1.2", "#1.3"):
        return None
    version = top[0][1][0]
    sizes = " ".join(top[1][1]).split() if len(top) == 3 else []
    n_sizes = 2 if version == "#1.2" else 4
    if len(sizes) != n_sizes or not all(size.isdecimal() and len(size) < 10 for size in sizes):
        raise file.error(f"After {version}, GCT has a line of {n_sizes} sizes and then a header.")
    n_genes, n_samples, n_columns, n_rows = [*map(int, sizes), 1, 0][:4]
    line, header = top[2]
    table = Table(file, delimiter, header, line + 1)
    body = [(line, cells[: 1 + n_columns]) for line, cells in table.rows()]
    # Some files lost rows of sample annotation and still count them. Such a row has only filler
    # in the genes' annotation columns, which tells this from a file that is cut short.
    spare = len(body) - n_genes
    if 0 <= spare < n_rows and all(set(cells[1:]) - _FILLER for _, cells in body[spare:n_rows]):
        n_rows = spare
    found = (len(body) - n_rows, len(list(filter(None, header[1 + n_columns :]))))
    if found != (n_genes, n_samples) or not n_genes:
        raise file.error(
            f"The file declares {count(n_genes, 'gene')} and {count(n_samples, 'sample')}, but "
            f"holds {max(found[0], 0):,} and {found[1]:,}. It is cut short, or was edited without "
            "updating this line.",
            top[1][0],
        )
    samples = list(range(1 + n_columns, 1 + n_columns + n_samples))
    return replace(table, start=body[n_rows][0]), samples, [row[0] for _, row in body[:n_rows]]


def find_table(file: File, gene_names: str | None) -> Table:
    """The table, with a header supplied for htseq-count and STAR, which write none."""
    table = Table.find(file, names_genes)
    first, *rest = table.header
    if not any(rest) or not first or names_genes(key(first)) or gene_names in table.header:
        return table
    words = [c for c, cell in enumerate(rest, 1) if not (is_number(cell) or cell in MISSING)]
    # A gene's row has words only above words, and no column's name among them.
    is_row = (
        len(words) < len(list(filter(None, rest)))
        and not any(is_annotation(key(table.header[column])) for column in words)
        and text_columns(table, words) == words
    )
    if not (is_row or table.starts_like_its_rows()):
        return table
    if header := _supplied_header(table, words):
        for line, note in table.notes.items():
            if line < table.start and not (note.startswith(("#", "sep=")) or " " in note):
                raise file.error(
                    f"{note!r} may be a title, or a gene without a count in a file without a "
                    "header. Start a title with #, or write the count or NA.",
                    line,
                )
        return table.with_header(header)
    if is_row:
        raise file.error(
            [
                "This line holds numbers where the samples' names should be. Add a header, or, if "
                "the samples are named by numbers, pass ",
                Argument("gene_names", first),
                ".",
            ],
            table.start - 1,
        )
    return table


def _supplied_header(table: Table, words: list[int]) -> list[str]:
    """The header that fits a table whose first row has `words` in these columns; or none."""
    preview = [table.header, *(cells for _, cells in islice(table.rows(), PREVIEW_ROWS))]
    filled = [place for place, cells in enumerate(zip(*preview, strict=True)) if any(cells)]
    if table.header[0] == "N_unmapped" and filled == [0, 1, 2, 3]:
        return ["gene_id", *_STAR_COLUMNS]
    if filled == [0, 1]:
        return ["gene_id", "count"]
    # htseq-count --additional-attr gene_name
    is_htseq = filled == [0, 1, 2] and 2 not in words and text_columns(table, [1])
    if is_htseq and (
        table.starts_like_its_rows() or any(row[0] == "__no_feature" for _, row in table.rows())
    ):
        return ["gene_id", "gene_name", "count"]
    return []


def star_columns(table: Table) -> list[int]:
    """The columns of STAR's three ways to count, in the order of `STRANDS`; or none."""
    found = set(_STAR_COLUMNS) <= set(table.header)
    return [table.header.index(name) for name in _STAR_COLUMNS] if found else []


def count_column(table: Table) -> list[int]:
    """The column of counts in a file that describes one sample and does not name it; or none."""
    header = table.header
    for name, companion in _ESTIMATES.items():
        if name in header and companion in header:
            return [header.index(name)]
    is_count = key(header[-1]) in ("count", "counts") and all(
        map(names_genes, map(key, header[:-1]))
    )
    return [len(header) - 1] if is_count else []
