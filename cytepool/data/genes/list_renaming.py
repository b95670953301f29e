"""Gives a list of genes and its universe the same new names."""

from collections.abc import Iterable

import pandas as pd

from cytepool._common.labels import as_labels
from cytepool.data.genes.gene_maps import GeneMapLike, Unmapped
from cytepool.data.genes.renaming import rename_genes


def rename_with_universe(
    genes: Iterable[str],
    universe: Iterable[str],
    gene_map: GeneMapLike,
    *,
    unmapped: Unmapped = None,
) -> tuple[list[str], pd.Series]:
    """The genes and their universe under new names, for `over_representation`.

    A new name is listed if any of its old ones was. A listed gene outside the universe keeps its
    name, so that the test can report it.

    Examples
    --------
    >>> names = {"e1": "TP53", "e2": "TP53", "e3": "MYC"}
    >>> genes, universe = rename_with_universe(["e2"], ["e1", "e2", "e3"], names)
    >>> genes, sorted(universe)
    (['TP53'], ['MYC', 'TP53'])
    """
    listed, known = as_labels(genes, "gene"), as_labels(universe, "gene")
    # One renaming of the universe, so that both get the same names and it is recorded once.
    is_listed = pd.Series(known.isin(listed), known, dtype=float)
    is_listed = rename_genes(is_listed, gene_map, combine="extreme", unmapped=unmapped)
    renamed = is_listed.index.to_series()
    renamed.attrs = is_listed.attrs
    return [*is_listed.index[is_listed > 0], *listed.difference(known)], renamed
