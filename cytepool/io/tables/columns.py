"""Decides which columns of an expression table are the genes, the samples and annotation."""

import re
import warnings
from collections.abc import Iterable, Sequence

from cytepool._common.errors import (
    Argument,
    ArgumentWarning,
)
from cytepool._common.labels import listing
from cytepool.io.tables.numerals import MISSING, is_number
from cytepool.io.tables.table import UNNAMED, Table, key

# These match a column's `key`.
names_genes = re.compile(
    "(ensembl|entrez|ncbi|hgnc|hugo|mgi|external|pr|majority)?"
    "((gene|transcript|probe|probeset|protein|feature)s?"
    "|(gene|transcript|tx|probe|probeset|protein|feature|target|tracking)?"
    "(ids?|names?|symbols?|idversion))"
    "|ensembl|entrez|ncbi|hgnc|mgi|idref|identifier|refseq|uniprot|accession"
).fullmatch
_describes_genes = re.compile(
    "(gene|transcript|exon|eff|effective|merged)?"
    "(length|width|description|title|(bio)?type|chr|chrom|chromosome(name)?|seqnames?|strand)"
    "(bp|kb)?|gccontent|percentgc|(start|end)position|gene(start|end)(bp)?|taxid"
    "|(row|grand)?(total|sum|mean|average)|basemean|log2foldchange|lfcse|logfc|logcpm|aveexpr"
    "|pvalue|padj|adjpval|fdr"
).fullmatch
# Digits without a letter, such as 12% or <0.5, are values gone wrong and no annotation.
_is_spoilt_number = re.compile(r"[\W_]*\d[\W\d_]*").fullmatch
_is_spreadsheet_error = re.compile(r"#.+[!?]").fullmatch
_CHROMOSOMES = {"chr", "chrom", "chromosome", "seqname", "seqnames"}
_LOCI = _CHROMOSOMES | {"length", "genelength", "width", "strand"}
# Annotation beside one of `_LOCI`, and otherwise samples: time points, or germinal centres.
_POSITIONS = {"start", "end", "stop", "copies"}
_BESIDE_LOCI = _POSITIONS | {"gc"}
# Names that samples have too.
_AMBIGUOUS = _BESIDE_LOCI | {"total", "protein", "transcript", "probe", "feature", "mgi", "ids"}
OR_LIST_SAMPLES = Argument("samples", words=", or list the samples' columns with samples=")


def gene_column(table: Table) -> int:
    """The first column, unless it is empty or numbers the rows. Data there are refused."""
    header = table.header
    preview = table.preview()
    first = next((c for c, name in enumerate(header) if name or any(row[c] for row in preview)), 0)
    name, cells = key(header[first]), [row[first] for row in preview]
    named = [column for column, title in enumerate(header) if names_genes(key(title))]
    may_be_numbered = key(header[0]) in UNNAMED | {"id", "name"} and header[1:]
    is_numbered = may_be_numbered and table.starts_with_row_numbers()
    if is_numbered and (1 in named or text_columns(table, [1])):
        return 1
    if first in named:
        return first
    if name and all(map(is_number, cells)):
        is_doubtful = bool(named or not _are_identifiers(cells) or moved_first_column(table))
    else:
        is_doubtful = bool((_describes_genes(name) or name in _BESIDE_LOCI) and named)
    if is_doubtful:
        raise table.file.error(
            [
                f"The first column, {header[first]!r}, does not look like gene names: it holds "
                f"{listing(cells, 3)}. Name the genes' column with ",
                Argument("gene_names"),
                f"; there are {listing(header, 12)}.",
            ]
        )
    return first


def _are_identifiers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in MISSING]
    return len(set(filled)) == len(filled) and "".join(filled).isdigit()


def moved_first_column(table: Table) -> str | None:
    """A later column of names whose title has the # with which a header starts, as #animal."""
    marked = [c for c, name in enumerate(table.header) if c and re.match(r"#[^\W\d]", name)]
    for column in text_columns(table, marked):
        names = [cells[column] for cells in table.preview()]
        if all(names) and len(set(names)) == len(names):
            return table.header[column]
    return None


def column_of_names(table: Table, columns: Iterable[int]) -> int | None:
    """The one column among these that holds names of genes, by its title and its cells."""
    preview = table.preview()
    words = [
        column
        for column in text_columns(table, list(columns))
        if all(" " not in cells[column] for cells in preview)
    ]
    named = [column for column in words if names_genes(key(table.header[column]))]
    found = named or [column for column in words if key(table.header[column]) == "description"]
    return found[0] if len(found) == 1 else None


def is_annotation(name: str) -> bool:
    """Whether a column's `key` is a known name of identifiers or of facts about genes."""
    return bool(names_genes(name) or _describes_genes(name))


def sample_columns(table: Table, genes: int, ignored: Sequence[int]) -> list[int]:
    """The columns that are neither annotation by their name nor text throughout."""
    keys = list(map(key, table.header))
    beside = _BESIDE_LOCI if _LOCI.intersection(keys) else set()
    others = [column for column in range(len(keys)) if column != genes and column not in ignored]
    # In the zebrafish, even "ids" is a gene.
    may_be_gene = [column for column in others if keys[column] == "ids"]
    measured = [c for c in may_be_gene if not _are_identifiers([row[c] for row in table.preview()])]
    candidates = [
        column
        for column in others
        if (column in measured or not (is_annotation(keys[column]) or keys[column] in beside))
        and not (column == 0 and keys[0] in UNNAMED)
    ]
    without_numbers = _without_numbers(table, candidates)
    columns = [
        column
        for column in candidates
        if column not in without_numbers or (table.header[column] and not without_numbers[column])
    ]
    if 0 in columns and 0 not in without_numbers:
        raise table.file.error(
            [
                f"The first column, {table.header[0]!r}, may hold a sample or numbers that "
                "identify genes. Pass ",
                Argument("ignore", [table.header[0]]),
                OR_LIST_SAMPLES,
                ".",
            ]
        )
    ambiguous = _AMBIGUOUS - _POSITIONS if _CHROMOSOMES.intersection(keys) else _AMBIGUOUS
    doubtful = [column for column in others if keys[column] in ambiguous]
    for column in sorted({*doubtful} - {*text_columns(table, doubtful)}):
        warnings.warn(
            ArgumentWarning(
                f"{table.file.path}: The column {table.header[column]!r} may be a sample or "
                "annotation, and is "
                f"{'read as a sample' if column in columns else 'set aside'}. To say which, pass ",
                Argument("ignore", [table.header[column]]),
                OR_LIST_SAMPLES,
                ".",
            ),
            stacklevel=5,
        )
    return columns


def text_columns(table: Table, columns: list[int]) -> list[int]:
    return [column for column, has_text in _without_numbers(table, columns).items() if has_text]


def _without_numbers(table: Table, columns: list[int]) -> dict[int, bool]:
    """The columns that hold not one number, and whether each holds text.

    One number is enough to make a column a sample, whose text is then an error.
    """
    has_text = dict.fromkeys(columns, False)
    for _, cells in table.padded_rows():
        for column in list(has_text):
            if (cell := cells[column]) in MISSING or _is_spreadsheet_error(cell):
                continue
            if is_number(cell) or _is_spoilt_number(cell):
                del has_text[column]
            else:
                has_text[column] = True
        if not has_text:
            break
    return has_text
