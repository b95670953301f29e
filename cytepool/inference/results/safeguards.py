"""The record of where a result departs from R's to keep its p-values honest, and its words."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from cytepool._common.errors import ending_with

COLUMNS = {"contrast": object, "safeguard": object, "value": float, "about": object}


def safeguard_table(rows: Iterable[tuple[str, str, float, str]] = ()) -> pd.DataFrame:
    """One cell type's rows of a result's `safeguards`, from (contrast, safeguard, value, about)."""
    cells = np.array(list(rows), object).reshape(-1, len(COLUMNS)).T
    columns = zip(COLUMNS.items(), cells, strict=True)
    return pd.DataFrame({name: pd.Series(column, dtype=kind) for (name, kind), column in columns})


def describe_safeguards(
    safeguards: pd.DataFrame, sentences: Mapping[str, str], tests: pd.DataFrame
) -> list[str]:
    """The sentence of each safeguard that acted, and where, unless it did on all `tests`."""
    keys = [name for name in ("cell_type", "contrast") if name in tests and name in safeguards]
    tested, lines = tests[keys].drop_duplicates(), list[str]()
    for name, rows in safeguards.groupby("safeguard", sort=False):
        partial = [key for key in keys if rows[key].nunique() < tested[key].nunique()]
        where = "; ".join(", ".join(rows[key].unique()) for key in partial)
        lines.append(ending_with(sentences[str(name)], f" ({where})" if where else ""))
    return lines
