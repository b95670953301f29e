"""Tables from one kind of gene identifier to another."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_label, as_labels, count, listing
from cytepool._common.summary import Summarized
from cytepool.data.dropped import DropLog
from cytepool.data.genes.names import (
    NO_NAME,
    Vocabulary,
    as_whole_number,
    members,
    plain_name,
    tidy,
)
from cytepool.data.genes.origins import Origin, describe_origins

GeneMapLike: TypeAlias = Mapping[str, str | Iterable[str]] | pd.Series
Unmapped: TypeAlias = Literal["drop", "keep"] | None

# A map that knows less of the data than this, or whose new names more of the data have already,
# may list only the names that changed.
FEW_KNOWN, MANY_NEW, ENOUGH_NEW = 0.1, 0.05, 20

# By the code in `.dropped`: what became of the genes that got one name.
MERGING = {
    "merged_counts": "their counts are summed",
    "merged_sum": "their values are summed",
    "merged_mean": "their values are averaged",
    "merged_max": "each sample has their largest value",
    "merged_highest": "the most complete one with the highest mean is used",
    "merged_extreme": "the value furthest from zero is used",
    "merged_once": "it is listed once",
}


class GeneMap(Summarized, Mapping[str, tuple[str, ...]]):
    """A mapping from a gene's old identifier to its new names, of which there is usually one.

    `read_gene_map` and `get_gene_map` return one. The version of an Ensembl or RefSeq accession is
    ignored, and a name such as ``TP53|7157`` or ``P69905;P68871`` is looked up by its parts.

    Parameters
    ----------
    pairs
        A dict from an old identifier to a new one or a list of them, or a Series, which may repeat
        an old one. Missing values, and marks for them such as "NA" and "---", are no names.
    name
        What the record of a renaming calls the map.
    origins
        The published files that it came from.

    Examples
    --------
    >>> symbols = GeneMap({"ENSG00000141510": "TP53", 7157: "TP53"})
    >>> symbols["ENSG00000141510.18"]
    ('TP53',)
    >>> symbols.reversed()["TP53"]
    ('ENSG00000141510', '7157')
    """

    def __init__(
        self, pairs: GeneMapLike, *, name: str = "the gene map", origins: Iterable[Origin] = ()
    ) -> None:
        if not isinstance(pairs, Mapping | pd.Series):
            raise TypeError(
                "A gene map must be a GeneMap, a dict, or a Series of new names by old ones; got "
                f"{type(pairs).__name__}. Read a file with cytepool.read_gene_map(path), or "
                "download a table with cytepool.get_gene_map(name)."
            )
        self.name, self.origins = name, tuple(origins)
        self._new: dict[str, tuple[str, ...]] = {}
        self._current: set[str] = set()  # with the genes that never had another name
        rows = pd.Series(pairs if isinstance(pairs, pd.Series) else dict(pairs), dtype=object)
        rows = rows.explode().dropna()
        for old, new, has_old in zip(rows.index, rows, rows.index.notna(), strict=True):
            old, new = tidy(as_label(old)), as_whole_number(as_label(new).strip())
            if new not in NO_NAME:
                self._current.add(new)
                if has_old and old not in NO_NAME and new not in (known := self._new.get(old, ())):
                    self._new[old] = (*known, new)
        if not self._new:
            raise ValueError("The gene map is empty: no identifier in it has a new name.")

    @classmethod
    def plain(cls, genes: Iterable[object]) -> Self:
        """A map that only tidies these names: no versions, and one of a gene's names.

        A probe of several genes, ``A /// B``, becomes the group ``A;B``, which sets then match.

        Examples
        --------
        >>> dict(GeneMap.plain(["TP53|7157", "?|100130426", "Z97192.2"]))
        {'TP53|7157': ('TP53',), 'Z97192.2': ('Z97192.2',)}
        """
        names = as_labels(genes, "gene")
        return cls(pd.Series(names.map(plain_name), names), name="its own text")

    def __getitem__(self, gene: str) -> tuple[str, ...]:
        if found := self._look_up(as_label(gene)):
            return each_gene(found)
        raise KeyError(gene)

    def __iter__(self) -> Iterator[str]:
        return iter(self._new)

    def __len__(self) -> int:
        return len(self._new)

    def reversed(self) -> "GeneMap":
        """The map from the new names to the old ones, as for renaming gene sets."""
        pairs = self.to_frame().set_index("target")["source"]
        return GeneMap(pairs, name=self.name, origins=self.origins)

    def to_frame(self) -> pd.DataFrame:
        """One pair a row, in the columns `source` and `target`."""
        pairs = [(old, new) for old, names in self._new.items() for new in each_gene(names)]
        return pd.DataFrame(pairs, columns=["source", "target"], dtype=object)

    def names_for(self, genes: Iterable[str], keep: bool = False) -> pd.DataFrame:
        """For each gene, the names that the map has `listed` for it, and its `new` ones.

        A group's members are renamed one by one, and joined again. With `keep`, those that have no
        new name stay in it.
        """
        groups = [[gene] if gene in self._new else members(gene) for gene in genes]
        singles = {member for group in groups for member in group}
        tidied = set(map(tidy, singles))
        listed = {gene: self._look_up(gene, tidied) for gene in singles}
        new = listed | {gene: (gene,) for gene in self._up_to_date(listed)}

        def of_group(group: list[str], names: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
            if len(group) == 1 or not any(names[member] for member in group):
                return names[group[0]]
            found = (name for member in group for name in names[member] or [member] * keep)
            return (";".join(each_gene(found)),)

        rows = [(of_group(group, listed), of_group(group, new)) for group in groups]
        return pd.DataFrame(rows, columns=["listed", "new"], dtype=object)

    def _up_to_date(self, listed: dict[str, tuple[str, ...]]) -> set[str]:
        """Of some genes with their listed names, those that bear a new name already.

        HAP1 is an old name of APEX1, but also the present name of another gene. Such a gene follows
        the map, unless the others show that the data are of the time of the new names.
        """
        bearing = listed.keys() & self._current
        if any(map(str.isdigit, self._new)):  # The probe 7157 is not the Entrez gene 7157.
            bearing = {gene for gene in bearing if not gene.isdigit()}
        plainly_new = {gene for gene in bearing if not listed[gene]}
        plainly_old = [names for gene, names in listed.items() if names and gene not in bearing]
        are_new = len(plainly_new) >= max(len(plainly_old), 1)
        unchanged = {gene for gene in bearing if gene in listed[gene]}
        # A name that another of these genes is to get has been given up.
        contested = bearing.difference(*plainly_old)
        staying = {gene for gene in contested if are_new or plainly_new.intersection(listed[gene])}
        return plainly_new | unchanged | staying

    def _look_up(self, gene: str, beside: Container[str] = ()) -> tuple[str, ...]:
        """One gene's new names. A row such as ENSG01-U is no synonym of an ENSG01 `beside` it."""
        if (found := self._new.get(gene) or self._new.get(tidy(gene))) is None:
            known = (old for member in self._vocabulary.look_up(gene) for old in member)
            found = tuple(new for old in known if old not in beside for new in self._new[old])
        return tuple(dict.fromkeys(";".join(members(new)) for new in found))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._new)

    def summary_lines(self) -> list[str]:
        n_ambiguous = sum(len(names) > 1 for names in self._new.values())
        ambiguous = f"; {n_ambiguous:,} with more than one" if n_ambiguous else ""
        examples = (f"{old} -> {' or '.join(new)}" for old, new in islice(self._new.items(), 3))
        return [
            f"GeneMap: {count(len(self), 'identifier')} to {count(len(self._current), 'name')}"
            + ambiguous,
            f"  {', '.join(examples)}",
            *describe_origins(self.origins),
        ]


def as_gene_map(pairs: GeneMapLike) -> GeneMap:
    return pairs if isinstance(pairs, GeneMap) else GeneMap(pairs)


def each_gene(names: Iterable[str]) -> tuple[str, ...]:
    """The distinct genes in some new names, of which each may be a group."""
    return tuple(dict.fromkeys(gene for name in names for gene in members(name)))


def new_names(
    genes: pd.Index, gene_map: GeneMap, unmapped: Unmapped, merging: str, log: DropLog
) -> pd.Series:
    """The new name of each gene that stays, by its position. The rest, and mergers, are logged.

    `merging` is the code in `MERGING` for what becomes of the genes that share a name.
    """
    check_choice("unmapped", unmapped, [None, "drop", "keep"])
    old = pd.Series(genes, dtype=object)
    listed, found = (names for _, names in gene_map.names_for(genes, unmapped == "keep").items())
    n_listed, n_found = listed.map(len), found.map(len)
    _check_coverage(genes, gene_map, n_listed.to_numpy() > 0, n_found.to_numpy() > 0, unmapped)

    new = found[n_found == 1].map(lambda names: names[0])
    if unmapped == "keep":
        new = new.reindex(old.index).where(n_found == 1, old)
    else:
        log.add(
            "unmapped identifier",
            old[n_found == 0],
            f"it has no name in {gene_map.name}",
            code="unmapped",
        )
    doubtful = old.index[(n_found > 1) | ((n_listed > 0) & (listed != found))]
    reasons = (
        f"{gene_map.name} leads it to {listing(listed[at])}, "
        + ("but it keeps its own name" if at in new.index else "so it is left out")
        for at in doubtful
    )
    codes = ("ambiguous_but_kept" if at in new.index else "ambiguous_name" for at in doubtful)
    log.add("ambiguous identifier", old[doubtful], reasons, code=codes)
    shared, sizes = new[new.duplicated(keep=False)], new.value_counts().to_dict()
    reasons = (
        f"one of {sizes[name]:,} that became {name!r}: {MERGING[merging]}" for name in shared
    )
    log.add("merged identifier", old[shared.index], reasons, code=merging)
    if not len(new):
        raise ValueError(
            f"Every gene has several names in {gene_map.name}, or none, so none would be left."
        )
    return new


def _check_coverage(
    genes: pd.Index, gene_map: GeneMap, listed: np.ndarray, found: np.ndarray, unmapped: Unmapped
) -> None:
    sides = f"The data have {listing(genes, 3)}; the map leads from {listing(gene_map, 3)}."
    if not listed.any():
        already = f" {found.sum():,} of them have its new names already." if found.any() else ""
        raise ArgumentError(
            f"The gene map knows none of the data's genes.{already} {sides} Check its species and "
            "its direction; a file's column is chosen with ",
            Argument("source", words="read_gene_map(path, source=...)"),
            ".",
        )
    n_new = np.count_nonzero(found & ~listed)
    is_partial = listed.mean() < FEW_KNOWN or n_new > max(MANY_NEW * len(genes), ENOUGH_NEW)
    if unmapped is None and is_partial and not found.all():
        raise ArgumentError(
            f"The gene map knows only {listed.sum():,} of the data's {count(len(genes), 'gene')}, "
            f"so {np.count_nonzero(~found):,} would be lost. {sides} If it lists only the names "
            "that change, give ",
            Argument("unmapped", "keep"),
            ". To leave the others out, give ",
            Argument("unmapped", "drop"),
            ".",
        )
