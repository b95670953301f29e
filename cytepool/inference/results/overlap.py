"""Groups significant sets that share most of their genes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cytepool.data.cell_types import CellType
from cytepool.data.genes.gene_sets import GeneSets


def group_overlapping(
    table: pd.DataFrame, genes: Mapping[CellType, GeneSets], min_overlap: float
) -> pd.DataFrame:
    """The rows of a table, sorted by p-value, that no earlier row stands for."""
    keys = table[[name for name in ("cell_type", "contrast", "direction") if name in table]]
    if "direction" not in table and "effect" in table:
        keys = keys.assign(direction=np.sign(table["effect"]))
    similar: dict[int, list[str]] = {}
    for _, family in table.groupby([keys[name] for name in keys], dropna=False, observed=True):
        sets = genes[family["cell_type"].iloc[0] if "cell_type" in family else None]
        names = family["gene_set"].to_numpy()
        members = sets.incidence()[sets.names.get_indexer(names)]
        sizes, by_gene = members.sum(axis=1), members.T.tocsr()
        free = np.ones(len(names), dtype=bool)
        for leader in range(len(names)):
            if free[leader]:
                free[leader] = False
                shared = (members[[leader]] @ by_gene).toarray()[0]
                joins = free & (shared > min_overlap * np.maximum(sizes, sizes[leader]))
                similar[family.index[leader]] = names[joins].tolist()
                free &= ~joins
    findings = table[table.index.isin(list(similar))]
    others = pd.Series(similar, dtype=object).reindex(findings.index)
    n_sets = others.map(len).astype(int) + 1
    return findings.assign(n_sets=n_sets, similar_sets=others).reset_index(drop=True)
