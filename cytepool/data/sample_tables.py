"""Sample tables: checking one, joining another to it, and handing out a copy."""

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_label, listing, locate, match_samples, unique_labels


class Sampled:
    """Data that keep a table of their samples: a `Cube` or a `PathwayScores`."""

    _samples: pd.DataFrame
    condition: str | None

    @property
    def samples(self) -> pd.DataFrame:
        """A copy of the sample table, with the columns that are constant within each sample."""
        return SampleTable(self._samples, copy=True)


def as_sample_table(samples: pd.DataFrame) -> pd.DataFrame:
    """A copy of a sample table with its rows and columns named by text."""
    if not isinstance(samples, pd.DataFrame):
        raise TypeError(
            "samples must be a DataFrame with the sample names as its index; "
            f"got {type(samples).__name__}."
        )
    # Row numbers are no names, even after sorting or filtering has shuffled them.
    if samples.index.name is None and samples.index.dtype.kind in "iu" and "sample" in samples:
        samples = samples.set_index("sample")
    table = samples.copy()
    table.index = unique_labels(samples.index, "sample", "A sample table has one row a sample.")
    table.columns = unique_labels(map(as_label, samples.columns), "column", "Rename them.")
    return table.rename_axis(columns=None)


def joined(
    samples: pd.DataFrame, sheet: pd.DataFrame | pd.Series, on: str | None, overwrite: bool
) -> pd.DataFrame:
    """`samples` with the sheet's columns, matched by the samples' names or by their column `on`."""
    if isinstance(sheet, pd.Series):
        if sheet.name is None:
            raise ValueError("The Series has no name for its column. Give one, with .rename(name).")
        sheet = sheet.to_frame()
    keys = samples.index
    if on is not None:
        column = samples.iloc[:, locate(on, samples.columns, "sample column")[0]]
        if column.isna().any():
            raise ValueError(f"These samples have no {on!r}: {listing(keys[column.isna()])}.")
        keys = pd.Index(list(map(as_label, column)), dtype=object)
        if isinstance(sheet, pd.DataFrame):
            sheet = sheet[sheet[on].notna()].set_index(on) if on in sheet else sheet
            unique_labels(sheet.index, on, f"The sheet needs one row for each {on}.")
    table, result = as_sample_table(sheet), samples.copy()
    given = keys.isin(table.index)
    if not given.any():
        raise ArgumentError(
            f"The sheet's rows are not named after the {on or 'sample'}s, which are "
            f"{listing(keys.unique(), 3)}. Its other columns are {listing(table.columns, 12)}. "
            "Give a column that both have as ",
            Argument("on"),
            ".",
        )
    if not (
        overwrite and table.columns.isin(samples.columns).all() and table.index.isin(keys).all()
    ):
        wanted_in = "the data" if on is None else f"the data, by {on},"
        match_samples(keys.unique(), table.index, wanted_in=wanted_in, known_in="the sheet")
    for name, values in table.reindex(keys).set_axis(samples.index).items():
        if name in samples:
            old, new = (
                column.map(as_label, na_action="ignore").astype(object)
                for column in (samples[name], values)
            )
            differs = given & old.notna() & (old != new)
            if differs.any() and not overwrite:
                raise ArgumentError(
                    f"The data have a column {name!r} already, and the sheet's differs from it for "
                    f"{listing(samples.index[differs])}. Rename the sheet's column, or give ",
                    Argument("overwrite", True),
                    ".",
                )
            if not given.all():
                values = _corrected(samples[name], values[given])
        result[name] = values
    return result


def _corrected(column: pd.Series, corrections: pd.Series) -> pd.Series:
    merged = column.astype(object).mask(column.index.isin(corrections.index), corrections)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return merged.infer_objects()
    levels = column.cat.categories.union(corrections.dropna().unique(), sort=False)
    return merged.astype(pd.CategoricalDtype(levels, column.cat.ordered))


def only_columns(
    samples: pd.DataFrame, columns: str | Iterable[str], condition: str | None
) -> pd.DataFrame:
    wanted = samples.columns[locate(columns, samples.columns, "sample column")]
    return samples.loc[:, samples.columns.isin([*wanted, condition])]


class SampleTable(pd.DataFrame):
    """A copy of an object's sample table. It refuses a change that would be lost with it.

    ``cube.samples["age"] = ...`` changes a copy that nothing refers to. pandas finds such chained
    assignments in the same way, by counting the references.
    """

    def __setitem__(self, key: Any, value: Any) -> None:
        if sys.getrefcount(self) <= _Probe.in_setitem and _is_not_local(self):
            _Refusing.refuse()
        super().__setitem__(key, value)

    def __setattr__(self, name: str, value: Any) -> None:
        is_column = not name.startswith("_") and name not in ("attrs", "flags")
        if is_column and sys.getrefcount(self) <= _Probe.in_setattr and _is_not_local(self):
            _Refusing.refuse()
        super().__setattr__(name, value)

    def __delitem__(self, key: Any) -> None:
        if sys.getrefcount(self) <= _Probe.in_setitem and _is_not_local(self):
            _Refusing.refuse()
        super().__delitem__(key)


def _guard(name: str, harmless: Callable[[Any], Any]) -> None:
    """A table without a name gets `harmless(attribute)` in place of pandas' attribute."""

    def get(self: SampleTable) -> Any:
        nameless = sys.getrefcount(self) <= _Probe.in_property and _is_not_local(self)
        attribute = getattr(pd.DataFrame, name).__get__(self)
        return harmless(attribute) if nameless else attribute

    setattr(SampleTable, name, property(get))


def _not_in_place(method: Any) -> Any:
    return lambda *arguments, **named: (
        _Refusing.refuse() if named.get("inplace") else method(*arguments, **named)
    )


def _is_not_local(table: SampleTable) -> bool:
    # Python 3.14 does not count a local variable's reference.
    return all(variable is not table for variable in sys._getframe(2).f_locals.values())


class _Refusing:
    """An indexer that only reads."""

    def __init__(self, indexer: Any) -> None:
        self._indexer = indexer

    def __getitem__(self, key: Any) -> Any:
        return self._indexer[key]

    def __call__(self, axis: Any = None) -> "_Refusing":
        return _Refusing(self._indexer(axis))

    def __setitem__(self, key: Any, value: Any) -> None:
        self.refuse()

    @staticmethod
    def refuse(*_: Any, **__: Any) -> None:
        raise TypeError(
            ".samples is a copy, so a change to it would be lost. Make a cube with the new or "
            "corrected columns, as in cube = cube.with_samples(sheet), or with fewer columns, "
            "as in cube = cube.keep_columns(names)."
        )


class _Probe:
    """Counts the references that this Python holds to an object without a name."""

    in_setitem = in_setattr = in_property = 0

    def __setattr__(self, name: str, value: Any) -> None:
        _Probe.in_setattr = sys.getrefcount(self)

    def __setitem__(self, key: Any, value: Any) -> None:
        _Probe.in_setitem = sys.getrefcount(self)

    @property
    def references(self) -> int:
        return sys.getrefcount(self)


_Probe()[0] = None
_Probe().any = None
_Probe.in_property = _Probe().references

for _name in ("loc", "iloc", "at", "iat"):
    _guard(_name, _Refusing)
for _name in ("insert", "isetitem", "update"):
    _guard(_name, lambda _: _Refusing.refuse)
for _name, _method in inspect.getmembers(pd.DataFrame, inspect.isfunction):
    # query and eval look for variables in their caller, so they cannot be wrapped.
    is_plain = not _name.startswith("_") and _name not in ("query", "eval")
    if is_plain and "inplace" in inspect.signature(_method).parameters:
        _guard(_name, _not_in_place)
