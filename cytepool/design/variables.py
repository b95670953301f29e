"""The values of a formula's variables: complete, and each plainly a factor or numbers."""

import re
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues

from cytepool._common.labels import listing, suggestion
from cytepool.design.calls import Call
from cytepool.design.columns import as_covariate, numbers_subjects, texts_among_numbers


def values_of_column(name: str, samples: pd.DataFrame) -> pd.Series:
    column = _column(name, samples)
    if mixture := _mixture(name, column):
        raise ValueError(mixture)
    return column.astype(np.int64).astype("category") if numbers_subjects(column) else column


def values_of_call(call: Call, samples: pd.DataFrame) -> Any:
    """What formulaic can turn into columns. As in R, text and truth values are factors."""
    columns = {name: _column(name, samples) for name in call.columns}
    try:
        values = call.evaluate(
            {name: column.reset_index(drop=True) for name, column in columns.items()}
        )
    except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError) as error:
        # Python's own complaints about arguments name our function, and not the user's.
        reason = re.sub(r"^\S+\(\)", "the call", str(error)).rstrip(".")
        causes = [f"{call.name} cannot be computed: {reason}."]
        raise ValueError(
            " ".join([*causes, *map(_mixture, columns, columns.values())]).strip()
        ) from error
    if isinstance(values, FactorValues | dict) or np.ndim(values) == 2:
        return values
    if np.shape(values) != (len(samples),):
        raise ValueError(f"{call.name} does not give one value for each sample.")
    column = pd.Series(values).set_axis(samples.index)
    return column if column.dtype.kind == "f" else as_covariate(column, call.name)


def _column(name: str, samples: pd.DataFrame) -> pd.Series:
    if name not in samples:
        raise ValueError(
            f"The formula uses {name!r}, which is not a sample column."
            f"{suggestion(name, samples.columns)} The columns are "
            f"{listing(samples.columns, limit=20)}. A name with spaces or signs goes in "
            "backticks, as in `cell line`, and a cube keeps only the columns that are "
            "constant in a sample."
        )
    return as_covariate(samples[name], name)


def _mixture(name: str, column: pd.Series) -> str:
    """What to say of a column of numbers with a few texts, and nothing of any other."""
    if not (texts := texts_among_numbers(column)):
        return ""
    spelled = name if name.isidentifier() else f"`{name}`"
    return (
        f"The column {name!r} holds numbers, but also {listing(texts)}, in the samples "
        f"{listing(column.index[column.isin(texts)])}. For a slope, put numbers there or leave "
        f"those samples out. To make each value a group of its own, write C({spelled})."
    )
