"""Recognizes the results of a test of each gene, whose statistics would pass for samples."""

from collections.abc import Collection

from cytepool._common.errors import Argument
from cytepool._common.labels import listing
from cytepool.io.tables.columns import OR_LIST_SAMPLES
from cytepool.io.tables.table import Table, key

# The `key`s of two columns that identify a program, and of the others that it writes.
_PROGRAMS = [
    ("DESeq2", {"basemean", "log2foldchange"}, {"lfcse", "stat", "pvalue", "padj", "svalue"}),
    ("DESeq2", {"log2foldchange", "padj"}, {"lfcse", "stat", "pvalue"}),
    ("edgeR", {"logcpm", "pvalue"}, {"logfc", "lr", "f", "fdr", "fwer", "unshrunklogfc"}),
    ("limma", {"aveexpr", "pvalue"}, {"logfc", "cil", "cir", "t", "f", "adjpval", "b"}),
    ("limma", {"logfc", "adjpval"}, {"cil", "cir", "t", "pvalue", "b"}),
    ("Seurat", {"pct1", "pct2"}, {"pval", "avglog2fc", "avglogfc", "pvaladj", "cluster"}),
    ("scanpy", {"logfoldchanges", "pvalsadj"}, {"group", "scores", "pvals", "pctnzgroup"}),
    (
        "CytePool",
        {"standarderror", "adjustedpvalue"},
        {"effect", "cilow", "cihigh", "t", "f", "df", "pvalue"},
    ),
]


def program_of(table: Table) -> str | None:
    """The program whose results these are, if they are any."""
    return _recognized(table)[0]


def refuse_results(table: Table, ignore: Collection[str]) -> None:
    """Refuses a table of results, unless its statistics are set aside."""
    program, statistics = _recognized(table)
    if not set(statistics) <= set(ignore):
        raise table.file.error(
            [
                f"This is a table of results, as {program} writes them: "
                f"{listing(statistics, 3)} are statistics of each gene, and not samples. "
                "Read it with read_ranking, or give the counts or expression values from which it "
                "was made. If it has columns for the samples too, pass ",
                Argument("ignore", statistics),
                OR_LIST_SAMPLES,
                ".",
            ]
        )


def _recognized(table: Table) -> tuple[str | None, list[str]]:
    """The program, and the columns of its statistics."""
    keys = set(map(key, table.header))
    for program, signature, others in _PROGRAMS:
        if signature <= keys:
            return program, [name for name in table.header if key(name) in signature | others]
    return None, []
