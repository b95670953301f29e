"""Names of genes, samples, sets and cell types. They are text, and never positions."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, ArgumentError, Message, parts_of

HOW_TO_COMBINE_GENES = (
    "Combine them first: cytepool.combine_genes(data, 'sum') for counts, 'mean' for logarithms."
)


def as_label(value: object) -> str:
    """A name as text. 7, 7.0 and "7" are one name; "007" is another."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def as_labels(values: Any, name: str) -> pd.Index:
    """Names as an index of text. `name` says what they name, such as "gene"."""
    if not isinstance(values, pd.Index):
        is_ready = isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
        values = pd.Index(
            values.copy() if is_ready else list(values), dtype=object, tupleize_cols=False
        )
    if isinstance(values, pd.MultiIndex):
        raise ValueError(f"The {name} names have {values.nlevels} levels; give each one name.")
    if values.hasnans:
        place = int(np.flatnonzero(values.isna())[0]) + 1
        raise ValueError(
            f"The {name} in place {place} has no name. If it is called 'NA', "
            "read the file with cytepool's readers or with keep_default_na=False."
        )
    if values.dtype == object and values.inferred_type == "string":
        return values.rename(name)  # which keeps its table for lookups
    labels = values.to_numpy(dtype=object)
    if pd.api.types.infer_dtype(labels) != "string":
        labels = np.array([as_label(value) for value in labels], dtype=object)
    return pd.Index(labels, dtype=object, name=name)


def unique_labels(values: Iterable[object], name: str, advice: Message = "") -> pd.Index:
    """Like `as_labels`, but refuses a name that occurs twice."""
    labels = as_labels(values, name)
    if not labels.is_unique:
        repeated = labels[labels.duplicated()].unique()
        advice = advice or (
            HOW_TO_COMBINE_GENES
            if name == "gene"
            else "Rename them, or combine repeated rows with data.groupby(level=0)."
        )
        raise ArgumentError(
            f"These {name} names occur more than once: {listing(repeated)}. ", *parts_of(advice)
        )
    return labels


def locate(wanted: Any, labels: pd.Index, what: str) -> np.ndarray:
    """The positions of one name or of several among `labels`; an unknown name is an error."""
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    names = as_labels(np.asarray(list(wanted), dtype=object) if several else [wanted], what)
    positions = labels.get_indexer(names)
    if (positions < 0).any():
        unknown = names[positions < 0]
        raise ValueError(
            f"There is no {what} {listing(unknown)}.{suggestion(unknown[0], labels)} "
            f"There are: {listing(labels, limit=12)}."
        )
    return positions


def choose_one(wanted: object, labels: pd.Index, what: str) -> str:
    """The one name that a caller means; it may be None where there is no other."""
    if wanted is None and len(labels) > 1:
        raise ValueError(f"Choose a {what}: one of {listing(labels, limit=30)}.")
    return str(labels[0 if wanted is None else locate([wanted], labels, what)[0]])


def match_samples(
    wanted: pd.Index, known: pd.Index, *, wanted_in: str, known_in: str
) -> np.ndarray:
    """The positions of the samples `wanted` among `known`, or an error with the near misses."""
    positions = known.get_indexer(wanted)
    if (positions >= 0).all():
        return positions
    lacking, spare = wanted[positions < 0], known.difference(wanted, sort=False)
    message = f"{count(len(lacking), 'sample')} of {wanted_in} not found in {known_in}: "
    message += f"{listing(lacking)}."
    if not len(spare):
        raise ValueError(f"{message} Add them there, or leave them out of {wanted_in}.")
    near = [
        f"{name!r} ~ {close[0]!r}"
        for name in lacking[:5]
        if (close := difflib.get_close_matches(name, spare[:2000], n=1))
    ]
    # Names that are nothing like the samples' may be of the wrong column, such as the patients'.
    if near or (positions >= 0).any():
        message += f" Only in {known_in}: {listing(spare)}."
    else:
        message += f" None of the {count(len(spare), 'name')} in {known_in} is like them."
    if near:
        message += f" Near misses: {', '.join(near)}."
    way_out = Argument("sample_names", words="rename one side")
    raise ArgumentError(f"{message} Samples are matched by name, so ", way_out, ".")


def listing(items: Collection[object], limit: int = 5) -> str:
    """The first few items, quoted, and how many more there are."""
    shown = ", ".join(
        repr(item.item() if isinstance(item, np.generic) else item) for item in islice(items, limit)
    )
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown or "none"


def suggestion(value: object, choices: Iterable[object]) -> str:
    """A sentence that offers the closest choice, or nothing."""
    by_lower_case = {str(choice).lower(): choice for choice in islice(choices, 100_000)}
    close = difflib.get_close_matches(str(value).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def range_of(numbers: pd.Series, template: str = "{:,}") -> str:
    """Such as "3 to 8", or "3" if the least and the greatest read alike."""
    return " to ".join(dict.fromkeys(map(template.format, (numbers.min(), numbers.max()))))


def count(number: int, noun: str) -> str:
    """For example "1 gene" or "2,000 genes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
