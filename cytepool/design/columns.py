"""Whether a sample column is a factor or numbers."""

import re

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import listing

# A number beyond what could be measured or told, such as >89, <0.5 or 90+.
_is_limit = re.compile(r"[<>≤≥]=?\s*-?[\d.,]+|[\d.,]+\s*\+").fullmatch
_SUBJECT = r"donor|patient|subject|individual|ind|participant|volunteer|mouse|rat|animal"
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "0", "1", "0.0", "1.0"}
_ID = r"([ ._-]?(id|no|nr|number|name|code))?"
_is_named_like_subjects = re.compile(rf"({_SUBJECT}){_ID}", re.IGNORECASE).fullmatch
# Such a column names the subjects of single cells, but may also name a project or a pool.
may_name_subjects = re.compile(rf"sample{_ID}|orig\.ident", re.IGNORECASE).fullmatch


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


def names_subjects(column: pd.Series) -> bool:
    """Whether a column is named like subjects, and does not merely say who is a patient."""
    if not _is_named_like_subjects(str(column.name)):
        return False
    return not {str(value).lower() for value in column.dropna().unique()} <= _YES_OR_NO


def numbers_subjects(column: pd.Series) -> bool:
    """Whether a column's numbers are the names of subjects, which no slope can be fitted to."""
    return names_subjects(column) and column.dtype.kind in "iuf" and not (column.dropna() % 1).any()


def level_codes(column: pd.Series) -> Integers:
    """Numbers the values from 0. Samples without one have nothing in common, and get one each."""
    codes = pd.factorize(column.astype(str).where(column.notna()))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    return codes


def texts_among_numbers(column: pd.Series) -> list[str]:
    """The few texts that keep a column from being numbers; none for an ordinary factor."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    levels = column.cat.categories.astype(str)
    is_number = np.isfinite(pd.to_numeric(levels, errors="coerce").to_numpy(dtype=float))
    texts = list(levels[~is_number])
    few = is_number.sum() > len(texts) or (is_number.any() and all(map(_is_limit, texts)))
    return texts if few else []
