"""Sample columns as spaces of model columns, for the checks that fit them."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.labels import locate, unique_labels
from cytepool.design.columns import as_covariate, numbers_subjects


def names_of(variables: str | Iterable[str], samples: pd.DataFrame, argument: str) -> list[str]:
    if samples.columns.empty:
        raise ValueError(
            f"{argument} names sample columns, but these data have no sample table. Give yours "
            "as samples=, or add it to scores with with_samples."
        )
    names = [variables] if isinstance(variables, str) else list(variables)
    for name in names:
        if (column := column_name(name, samples)) == name and _may_be_groups(samples[column]):
            raise ValueError(
                f"The column {name!r} holds whole numbers that repeat, which may name groups or "
                f"measure something. Write 'C({name})' for groups, or 'I({name})' for a slope."
            )
    return list(unique_labels(names, "variable", "Give each once."))


def column_name(name: str, samples: pd.DataFrame) -> str:
    """The column that a variable such as "C(batch)" uses."""
    if name not in samples and (wrapped := re.fullmatch(r"[CI]\((.+)\)", str(name))):
        name = wrapped[1]
    return str(samples.columns[locate([name], samples.columns, "sample column")[0]])


def _may_be_groups(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or numbers_subjects(column):
        return False
    # Pairs of which one lacks a sample are groups too.
    return 2 < column.nunique() <= (column.count() + 1) / 2 and not (column.dropna() % 1).any()


def columns_of(name: str, samples: pd.DataFrame) -> Floats:
    """Numbers as one column, and anything else as one for each level, as in a formula."""
    # It needs formulaic, which takes a while to import.
    from cytepool.design.variables import values_of_column

    source = column_name(name, samples)
    if name == f"C({source})":
        column = as_covariate(samples[source], source).astype("category")
    else:
        column = values_of_column(source, samples)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.eye(len(column.cat.categories))[column.cat.codes]
    return column.to_numpy(dtype=float)[:, None]


def model_matrix(names: Iterable[str], samples: pd.DataFrame) -> Floats:
    """An intercept, and the columns of each variable."""
    return np.hstack([np.ones((len(samples), 1)), *(columns_of(name, samples) for name in names)])


def by_missing_values(values: Floats) -> Iterator[tuple[Flags, Integers | slice]]:
    """For each pattern of missing values: the samples that have one, and the features."""
    observed = ~np.isnan(values)
    if observed.all():
        yield observed[:, 0], slice(None)
        return
    patterns = pd.Series(map(bytes, np.packbits(observed.T, axis=1)))
    for features in patterns.groupby(patterns, sort=False).indices.values():
        yield observed[:, features[0]], features
