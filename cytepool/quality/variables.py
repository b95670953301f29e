"""Sample columns as spaces of model columns, for the checks that fit them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.labels import locate, unique_labels
from cytepool.design.sample_design import TOLERANCE
from cytepool.design.variables import values_of_column


def names_of(variables: str | Iterable[str], samples: pd.DataFrame, argument: str) -> list[str]:
    if samples.columns.empty:
        raise ValueError(
            f"{argument} names sample columns, but these data have no sample table. Give yours "
            "as samples=, or add it to scores with with_samples."
        )
    names = samples.columns[locate(variables, samples.columns, "sample column")]
    return list(unique_labels(names, "variable", "Give each once."))


def columns_of(name: str, samples: pd.DataFrame) -> Floats:
    """Numbers as one column, and anything else as one for each level, as in a formula."""
    column = values_of_column(name, samples)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.eye(len(column.cat.categories))[column.cat.codes]
    return column.to_numpy(dtype=float)[:, None]


def centred_basis(blocks: Sequence[Floats]) -> Floats:
    """Orthonormal columns that span the blocks' columns, less their means."""
    columns = np.hstack(blocks)
    centred = columns - columns.mean(axis=0)
    left, sizes, _ = np.linalg.svd(centred / np.abs(columns).max(axis=0).clip(min=1e-300), False)
    return left[:, sizes > TOLERANCE]


def by_missing_values(values: Floats) -> Iterator[tuple[Flags, Integers | slice]]:
    """For each pattern of missing values: the samples that have one, and the features."""
    observed = ~np.isnan(values)
    if observed.all():
        yield observed[:, 0], slice(None)
        return
    patterns = pd.Series(map(bytes, np.packbits(observed.T, axis=1)))
    for features in patterns.groupby(patterns, sort=False).indices.values():
        yield observed[:, features[0]], features
