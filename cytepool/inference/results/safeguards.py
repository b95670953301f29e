"""The record of where a result departs from R's to keep its p-values honest, and its words."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.labels import range_of

Safeguard: TypeAlias = Literal[
    "capped_prior",
    "unequal_variances",
    "blocks",
    "saturation",
    "few_cells",
    "count_model",
    "correlation",
    "detected_genes",
]
COLUMNS = {"contrast": object, "safeguard": object, "value": float}
SENTENCES = {
    "capped_prior": "What a variance borrows from the other sets or genes was limited, to {} "
    "degrees of freedom.",
    "unequal_variances": "The samples that weigh most in the comparison, such as a smaller group, "
    "may vary more; they were allowed {} times the variance of the others.",
    "blocks": "Variation between blocks and within them was judged separately; the first makes up "
    "{} of the comparison's variance.",
    "saturation": "These scores level off at their ends, which can hide variation between "
    "replicates, so standard errors were increased for {} sets in a comparison.",
    "few_cells": "Samples of few cells keep a small bias, so variances were multiplied by {}.",
    "detected_genes": "The groups' cells differ {}-fold in detected genes, so each effect had to "
    "exceed what that could explain. Scores of a Cube keep more power where this is large.",
    "correlation": "The median correlation between a set's genes is {}.",
    "count_model": "A second test, of the counts, had to confirm each gene, and gave the larger "
    "p-value for {} genes in a comparison.",
}
FORMATS = {
    "few_cells": "{:.2f}",
    "detected_genes": "{:.2f}",
    "correlation": "{:.3f}",
    "unequal_variances": "{:.1f}",
    "blocks": "{:.0%}",
    "capped_prior": "{:.3g}",
}


def safeguard_table(rows: Iterable[tuple[str, Safeguard, float]] = ()) -> pd.DataFrame:
    """One cell type's rows of a result's `safeguards`, from (contrast, safeguard, value)."""
    cells = np.array(list(rows), object).reshape(-1, len(COLUMNS)).T
    columns = zip(COLUMNS.items(), cells, strict=True)
    return pd.DataFrame({name: pd.Series(own, dtype=kind) for (name, kind), own in columns})


def describe_safeguards(safeguards: pd.DataFrame, tests: pd.DataFrame) -> list[str]:
    """A sentence for each kind of safeguard that acted, and where, unless it did on all `tests`."""
    keys = [name for name in ("cell_type", "contrast") if name in tests and name in safeguards]
    tested, lines = tests[keys].drop_duplicates(), []
    for name, rows in safeguards.groupby("safeguard", sort=False):
        span = range_of(rows["value"], FORMATS.get(str(name), "{:,.0f}"))
        partial = [key for key in keys if rows[key].nunique() < tested[key].nunique()]
        where = "; ".join(", ".join(rows[key].unique()) for key in partial)
        sentence = SENTENCES[str(name)].format(span)
        lines.append(f"{sentence.removesuffix('.')} ({where})." if where else sentence)
    return lines
