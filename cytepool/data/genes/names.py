"""The one rule for what a gene's name stands for, in matching, renaming and coverage.

A name that is known as it is written stands for that. Any other is taken apart. It may join the
*members* of a group, as a protein group or a probe of several genes does, and each member may join
*synonyms*, such as a symbol and an accession.
"""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_labels, listing
from cytepool.data.dropped import DropLog

# What tables write where a gene has no name. Taken as a name, it would merge thousands of genes.
NO_NAME = frozenset(
    ["", "?", "-", "--", "---", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "None", "."]
)
# Ensembl's and RefSeq's. The clone Z97192.2 is another gene than Z97192.1, so it keeps its number.
_ACCESSION = r"(ENS[A-Z]*[GTP]\d+|[NX][MRP]_\d+)(?:\.\d+(?:_\d+)?)?(?:_PAR_Y)?"
_accession = re.compile(_ACCESSION).fullmatch
_JOINT = "[-_:. ]{1,3}"
_beside_accession = re.compile(rf"(?:(.+?){_JOINT})?{_ACCESSION}(?:{_JOINT}(.*[A-Za-z].*))?")
# As pandas writes a column with gaps, R a round number, and a spreadsheet thousands.
_whole_number = re.compile(r"\d+\.0+|\d(\.\d+)?[eE]\+\d\d|[1-9]\d{0,2}([,'\s]\d{3})+").fullmatch
PROBE_OF_SEVERAL = "///"
_split_members = re.compile(f"{PROBE_OF_SEVERAL}|[;,]").split
_in_brackets = re.compile(r" [(\[]([^()\[\]]+)[)\]]$")
# Most names show at a glance that they have no parts.
_may_have_parts = re.compile(r"[;,/|'+\s]|ENS|[NX][MRP]_|^\d+\.0").search
_not_in_r = re.compile(r"[^\w.]")


def tidy(name: str) -> str:
    """One name without spaces around it, an accession's version, or a number's punctuation."""
    name = name.strip()
    return match[1] if (match := _accession(name)) else as_whole_number(name)


def as_whole_number(name: str) -> str:
    """7157 for "7157.0" and "7,157". Any other name stays as it is."""
    if not name[:1].isdigit() or not _whole_number(name):
        return name
    number = float(re.sub(r"[,'\s]", "", name))
    return str(int(number)) if number.is_integer() else name


def members(name: str) -> list[str]:
    """The genes that one row measures, as in "HBA1;HBA2" or "DDR1 /// MIR4640"."""
    if len(parts := _split_members(name)) == 1 or _whole_number(name.strip()):
        return [name.strip()]
    parts = [part.strip() for part in parts]
    parts = [part for part in parts if part not in NO_NAME]
    # The plants' PIP1;2 is one gene.
    return parts if len(set(map(str.isdigit, parts))) == 1 else [name.strip()]


def synonyms(member: str) -> list[str]:
    """One gene's names, as in "TP53|7157", "TP53 (7157)" or "ENSG00000141510.18_TP53"."""
    parts = _in_brackets.sub(r"|\1", member).removeprefix("sp|").removeprefix("tr|").split("|")
    if not parts[1:] and (match := _beside_accession.fullmatch(member)):
        parts = [part for part in match.groups() if part]
    return list(map(tidy, parts))


def plain_name(name: str) -> str:
    """Each member under the first of its synonyms or, of an identifier and a symbol, the symbol."""

    def readable(names: list[str]) -> str:
        is_identifier = names[0].isdigit() or _accession(names[0])
        return (
            names[1] if len(names) == 2 and is_identifier and names[1] not in NO_NAME else names[0]
        )

    return ";".join(dict.fromkeys(readable(synonyms(member)) for member in members(name)))


class Vocabulary:
    """Some known names, among which others are looked up."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = known
        # R's read.table turns HLA-A into HLA.A, and 7157 into X7157.
        odd = sorted((name for name in known if not name.isidentifier()), reverse=True)
        self._spelled = {"X" * name[:1].isdigit() + _not_in_r.sub(".", name): name for name in odd}
        self._spelled |= {tidy(name): name for name in odd}

    def look_up(self, name: str) -> list[list[str]]:
        """For each member of the name, those of its synonyms that are known."""
        if name in self._known or name in self._spelled:
            return [self._find([name])]
        if name.isalnum() or not _may_have_parts(name):
            return []
        return [self._find([tidy(part)]) or self._find(synonyms(part)) for part in members(name)]

    def other_spellings(self, unknown: list[str]) -> dict[str, list[list[str]]]:
        """`look_up` for those that need it, among names that are not known as they are written."""
        odd = [name for name in unknown if not name.isalnum() or name in self._spelled]
        return {name: self.look_up(name) for name in odd}

    def _find(self, names: Iterable[str]) -> list[str]:
        found = (name if name in self._known else self._spelled.get(name) for name in names)
        return [name for name in found if name is not None]


def places_among(genes: pd.Index, wanted: pd.Index, log: DropLog | None = None) -> Integers:
    """The place of the row among `genes` that stands for each `wanted` gene, or -1.

    A gene's own row comes first, then the group that names it earliest, and then the smallest. A
    probe written "A /// B" stands in for neither until it is renamed: R and GSEA match it to no
    set, and collapsed microarray data must give their scores.
    """
    places, unused = genes.get_indexer(wanted), np.ones(len(genes), bool)
    unused[places[places >= 0]] = False
    number = dict(zip(wanted.tolist(), range(len(wanted)), strict=True))
    claims = [
        (order, len(found), name, genes.get_loc(name), gene)
        for name, found in Vocabulary(number).other_spellings(genes[unused].tolist()).items()
        for order, member in enumerate(found)
        for gene in member
        if PROBE_OF_SEVERAL not in name
    ]
    for *_, place, gene in sorted(claims):
        if places[number[gene]] < 0:
            places[number[gene]] = place
    used = set(places.tolist())
    spare = {name: gene for *_, name, place, gene in claims if place not in used}
    reasons = (
        f"{genes[places[number[gene]]]!r} stands for {gene!r} in the sets; rename to merge them"
        for gene in spare.values()
    )
    (log or DropLog()).add("unmatched row", list(spare), reasons, code="spare_row")
    return places


def are_row_numbers(names: Collection[str]) -> bool:
    """Whether these count rows from 0 or 1, of which most may have been removed since.

    The Entrez numbers of any study reach thousands of times as far as it has genes.
    """
    are_numbers = len(names) > 1 and all(name.isdecimal() for name in names)
    return are_numbers and len(set(names)) == len(names) and max(map(int, names)) <= 10 * len(names)


def refuse_numbered_genes(genes: pd.Index, columns: Iterable[tuple[str, pd.Series]]) -> None:
    """A conversion from Seurat numbers an AnnData's genes, and moves their names to a column."""
    if not are_row_numbers(as_labels(genes, "gene")):
        return
    for title, column in columns:
        names = as_labels(column.dropna(), "gene")
        if names.str.match("[A-Za-z]").mean() > 0.5 and 2 * names.nunique() > len(genes):
            raise ArgumentError(
                f"The genes are numbered {listing(genes, 3)}, which are their places and no Entrez "
                f"ids. The var column {title!r} seems to hold their names. Give ",
                Argument("gene_names", title),
                ", or make that column the var_names.",
            )
