"""Whether a sample column is a factor or numbers."""

import re

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import listing

# A number beyond what could be measured or told, such as >89, <0.5 or 90+.
_is_limit = re.compile(r"[<>≤≥]=?\s*-?[\d.,]+|[\d.,]+\s*\+").fullmatch


class MissingCovariate(ArgumentError):
    """Some samples have no value in a column that a design uses."""

    column: str
    samples: pd.Index


def as_covariate(column: pd.Series, name: str) -> pd.Series:
    """Numbers as floats, and text, categories and booleans as categories that all occur."""
    blank = column.isna() | column.astype(str).str.strip().eq("")
    if blank.any():
        error = MissingCovariate(
            f"These samples have no {name!r}: {listing(column.index[blank])}. Fill it in, or "
            "leave them out with ",
            Argument("missing", "drop"),
            ".",
        )
        error.column, error.samples = name, column.index[blank]
        raise error
    column = column.infer_objects()
    if column.dtype.kind in "mM":
        raise ValueError(f"{name!r} holds times. Give it as numbers for a slope, or as text.")
    if column.dtype.kind in "iuf":
        return column.astype(float if column.dtype.kind == "f" else np.int64)
    column = column.astype("category").cat.remove_unused_categories()
    padded = [level for level in map(str, column.cat.categories) if level != level.strip()]
    if padded:
        raise ValueError(
            f"These values of {name!r} have spaces around them: {listing(padded)}. "
            "Remove those, as with .str.strip()."
        )
    return column


def texts_among_numbers(column: pd.Series) -> list[str]:
    """The few texts that keep a column from being numbers; none for an ordinary factor."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    levels = column.cat.categories.astype(str)
    is_number = np.isfinite(pd.to_numeric(levels, errors="coerce").to_numpy(dtype=float))
    texts = list(levels[~is_number])
    few = is_number.sum() > len(texts) or (is_number.any() and all(map(_is_limit, texts)))
    return texts if few else []
