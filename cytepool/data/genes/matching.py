"""Matches gene sets to the genes of a data set, for scorers and gene-set tests alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.errors import Argument, ArgumentError, advice
from cytepool._common.labels import count, listing
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.genes.gene_sets import GeneSets, pair_bases
from cytepool.data.genes.memberships import Memberships
from cytepool.data.genes.origins import Origin


@dataclass(frozen=True, eq=False, repr=False)
class MatchedSets:
    """Gene sets as columns of the values that a method receives.

    Iterating or indexing gives a set's column indices, in ascending order.

    Attributes
    ----------
    names : pandas.Index
        The sets' names.
    genes : pandas.Index
        The names of the values' columns.
    indices : numpy.ndarray
        All sets' columns, one set after another.
    offsets : numpy.ndarray
        Set ``i`` holds the columns ``indices[offsets[i]:offsets[i + 1]]``.
    weights : numpy.ndarray
        One for each entry of `indices`; 1 where the sets have none.
    absent : numpy.ndarray or None
        For a scorer that `counts_absent_genes`: how many of each set's up genes, and of its down
        genes, found no column. It is 2 x sets.
    origins : tuple of Origin
        Those of the gene sets.
    given_sizes : numpy.ndarray or None
        Each set's size before it was matched.
    """

    names: pd.Index
    genes: pd.Index
    indices: Integers
    offsets: Integers
    weights: Floats
    absent: Integers | None = None
    origins: tuple[Origin, ...] = ()
    given_sizes: Floats | None = None

    def __post_init__(self) -> None:
        indices, offsets = np.asarray(self.indices), np.asarray(self.offsets)
        # The kernels trust these, so a wrong one would read outside its array.
        if not (
            len(offsets) == len(self.names) + 1
            and offsets[0] == 0 <= np.diff(offsets).min(initial=0)
            and offsets[-1] == len(indices) == len(self.weights)
            and 0 <= indices.min(initial=0) <= indices.max(initial=0) < len(self.genes)
        ):
            raise ValueError(
                "offsets must rise from 0 to len(indices), with one more entry than there are "
                f"sets, and indices must be columns from 0 to {len(self.genes) - 1}."
            )
        object.__setattr__(self, "indices", np.ascontiguousarray(indices, np.intc))
        object.__setattr__(self, "offsets", np.ascontiguousarray(offsets, np.intp))
        for array in (self.indices, self.offsets, self.weights):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Integers:
        return self.indices[self.span(index)]

    def __iter__(self) -> Iterator[Integers]:
        return (self.indices[start:stop] for start, stop in pairwise(self.offsets))

    def __repr__(self) -> str:
        return f"MatchedSets: {count(len(self), 'set')} over {count(len(self.genes), 'gene')}"

    @property
    def sizes(self) -> Integers:
        """The number of genes in each set."""
        return np.diff(self.offsets)

    @property
    def coverage(self) -> Floats:
        """The share of each set's genes, as it was given, that found a column."""
        given = self.sizes if self.given_sizes is None else self.given_sizes
        return self.sizes / np.maximum(given, 1)

    @cached_property
    def matrix(self) -> sparse.csc_array:
        """The weights as a sparse genes x sets array."""
        return self.matrix_of(self.weights)

    @cached_property
    def by_gene(self) -> Memberships:
        """`matrix`, laid out for sparse cells: ``by_gene.sums_of(cells)`` is ``cells @ matrix``."""
        return Memberships(self.matrix)

    @cached_property
    def sides(self) -> tuple[Memberships, Memberships | None]:
        """Like `by_gene`, with weights of 1: the up genes, and the down genes if there are any."""
        up, down = (self.matrix_of(1.0 * (sign * self.weights > 0)) for sign in (1, -1))
        return Memberships(up), Memberships(down) if (self.weights < 0).any() else None

    def matrix_of(self, entries: Floats) -> sparse.csc_array:
        """A sparse genes x sets array with other entries, one for each of `indices`."""
        shape = (len(self.genes), len(self))
        offsets = self.offsets.astype(np.intc if len(self.indices) < 2**31 else np.intp)
        return sparse.csc_array((entries, self.indices, offsets), shape=shape)

    def matrix_times(self, factors: Floats) -> sparse.csc_array:
        """`matrix`, with each gene's weights multiplied by its factor."""
        return self.matrix_of(self.weights * factors[self.indices])

    def span(self, index: int) -> slice:
        """Where set `index` lies in `indices` and `weights`."""
        index = range(len(self))[index]
        return slice(self.offsets[index], self.offsets[index + 1])

    def subset(self, keep: Flags) -> "MatchedSets":
        """The sets for which `keep` is true."""
        if keep.all():
            return self
        entries = np.repeat(keep, self.sizes)
        offsets = np.concatenate([[0], np.cumsum(self.sizes[keep])]).astype(np.intp)
        absent = None if self.absent is None else self.absent[:, keep]
        given = None if self.given_sizes is None else self.given_sizes[keep]
        indices, weights = self.indices[entries], self.weights[entries]
        return MatchedSets(
            self.names[keep], self.genes, indices, offsets, weights, absent, self.origins, given
        )

    def distinct(self) -> tuple[Flags, Integers]:
        """Which sets are the first with their genes and weights, and each set's place among those.

        Sets that matched the same genes are one test.
        """
        return self._distinct

    @cached_property
    def _distinct(self) -> tuple[Flags, Integers]:
        # Only sets with the same sum of their genes' hashes need to be compared.
        hashes = pd.util.hash_array(np.arange(len(self.genes))).take(self.indices)
        sums = np.diff(np.append(np.uint64(0), hashes.cumsum())[self.offsets])
        absent = np.zeros((len(self), 0)) if self.absent is None else self.absent.T
        firsts: dict[tuple[bytes, ...], int] = {}
        first = np.arange(len(self))
        for index in np.flatnonzero(pd.Index(sums).duplicated(keep=False)).tolist():
            parts = self[index], self.weights[self.span(index)], absent[index]
            first[index] = firsts.setdefault(tuple(part.tobytes() for part in parts), index)
        is_first = first == np.arange(len(self))
        return is_first, (is_first.cumsum() - 1)[first]

    def to_gene_sets(self) -> GeneSets:
        """The same sets by the genes' names."""
        weights = None if (self.weights == 1).all() else self.weights
        return GeneSets.from_arrays(
            self.names,
            self.genes,
            self.indices,
            self.offsets,
            weights,
            self.origins,
            self.given_sizes,
        )


def match_sets(
    gene_sets: GeneSets,
    genes: pd.Index,
    log: DropLog,
    *,
    min_size: int = 1,
    max_size: int | None = None,
    usable: Flags | None = None,
    count_absent: bool = False,
) -> MatchedSets:
    """The sets whose size among the `usable` genes is in range; the others go to the log."""
    column = genes.get_indexer(gene_sets.all_genes).astype(np.intc)
    if usable is not None:
        column[~usable[column]] = -1
    indices, offsets, weights = (
        column.take(gene_sets.members),
        gene_sets.offsets,
        gene_sets._member_weights,
    )
    absent = None
    if count_absent:
        signs = np.sign(gene_sets._all_weights()) * (indices < 0)
        absent = np.array([gene_sets.sum_by_set(signs == sign) for sign in (1, -1)])
    if (column < 0).any() or weights is not None:
        found = np.flatnonzero((indices >= 0) & (gene_sets._all_weights() != 0))
        indices, offsets = indices[found], np.searchsorted(found, offsets)
        weights = None if weights is None else weights[found]
    indices, weights = _sort_within_sets(indices, offsets, weights, len(genes))
    given = (gene_sets._as_given() if gene_sets.given_sizes is None else gene_sets).given_sizes
    matched = MatchedSets(
        gene_sets.names, genes, indices, offsets.copy(), weights, absent, gene_sets.origins, given
    )

    sizes = matched.sizes
    too_large = sizes > (np.inf if max_size is None else max_size)
    too_small = sizes < min_size
    for outside, limit, code in (
        (too_small, f"min_size={min_size}", "too_few_genes"),
        (too_large, f"max_size={max_size}", "too_many_genes"),
    ):
        reasons = (f"{count(size, 'gene')} matched, with {limit}" for size in sizes[outside])
        log.add("gene_set", matched.names[outside], reasons, code=code)
    if (too_small | too_large).all():
        raise CannotAnalyse(
            "no gene set has ",
            advice(
                "between ",
                Argument("min_size", min_size),
                " and ",
                Argument("max_size", max_size),
                instead="an allowed number",
            ),
            f" of the {count(len(genes), 'gene')} kept; the sets matched {sizes.min()} to "
            f"{sizes.max()}",
            code="no_set_in_range",
        )
    return matched.subset(~(too_small | too_large))


def _sort_within_sets(
    indices: Integers, offsets: Integers, weights: Floats | None, n_genes: int
) -> tuple[Integers, Floats]:
    # One sort of (set, column) pairs; the order in which a set lists its genes then changes no bit.
    base = pair_bases(np.diff(offsets), n_genes)
    pairs = base + indices
    if weights is None:
        pairs.sort()
        return (pairs - base).astype(np.intc, copy=False), np.ones(len(pairs))
    order = np.argsort(pairs)
    return indices[order], weights[order]


def refuse_weights(gene_sets: GeneSets, method: str) -> None:
    """For a method that would have to ignore the sets' weights or signs."""
    if gene_sets._member_weights is not None:
        weighted = gene_sets.names[gene_sets.sum_by_set(gene_sets._member_weights != 1) > 0]
        raise ArgumentError(
            f"{method} cannot use weights or signs, and these sets have them: {listing(weighted)}. "
            "Use UCell, ulm, mlm, singscore or fry, or discard them with ",
            Argument("unweighted", words="gene_sets.unweighted()"),
            ".",
        )
