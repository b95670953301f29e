"""The groups of a sample variable, in the order that a plot shows them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytepool._common.labels import as_label, locate, match_samples, unique_labels

# A numeric variable with more values than this is a measurement, and not a set of levels.
MAX_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Groups:
    """Samples in order, and the number of the group of each.

    Samples without a value form a last group, which `known` leaves out.
    """

    variable: str | None
    names: list[str]
    codes: pd.Series
    known: pd.Series
    values: pd.Series | None = None

    @property
    def samples(self) -> pd.Index:
        return self.codes.index

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)


def sample_variable(
    argument: str, choice: str | pd.Series, table: pd.DataFrame, samples: pd.Index
) -> pd.Series:
    """A column of the sample table, or a Series matched by name, for these samples."""
    if isinstance(choice, pd.Series):
        names = unique_labels(choice.index, "sample", f"Give {argument} one value a sample.")
        rows = match_samples(samples, names, wanted_in="the plot", known_in=argument)
        name = argument.removesuffix("_by") if choice.name is None else as_label(choice.name)
        return choice.iloc[rows].set_axis(samples).rename(name)
    if not isinstance(choice, str):
        raise TypeError(
            f"{argument} must be a sample column's name, or a Series indexed by sample; "
            f"got {type(choice).__name__}."
        )
    if table.columns.empty:
        raise ValueError(
            f"{argument}={choice!r} names a column, but these data have no sample table. "
            f"Give a Series indexed by sample, such as {argument}=samples[{choice!r}]."
        )
    return table.iloc[:, locate(choice, table.columns, "sample column")[0]].loc[samples]


def is_measurement(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and values.nunique() > MAX_LEVELS


def group_samples(choice: str | pd.Series | None, table: pd.DataFrame, samples: pd.Index) -> Groups:
    """Categories keep their order, numbers rise, and other values come as they first appear.

    A measurement is cut into quartiles, with the samples in rising order.
    """
    if choice is None:
        return Groups(None, [""], pd.Series(0, samples), pd.Series(False, samples))
    values = sample_variable("group_by", choice, table, samples)
    known = values.dropna()
    if pd.api.types.is_numeric_dtype(known) or isinstance(known.dtype, pd.CategoricalDtype):
        known = known.sort_values(kind="stable")
    if is_measurement(known):
        numbers = pd.factorize(np.ceil(4 * known.rank(pct=True)))[0]
        ranges = known.groupby(numbers).agg(["min", "max"]).to_numpy()
        names = [" to ".join(dict.fromkeys(f"{end:g}" for end in ends)) for ends in ranges]
    else:
        numbers, levels = pd.factorize(known)
        names = [as_label(level) for level in levels]
        if pd.api.types.is_float_dtype(known):
            short = [as_label(float(f"{level:.6g}")) for level in levels]
            names = short if len(set(short)) == len(short) and known.abs().max() < 1e6 else names
    lacking = samples[values.isna().to_numpy()]
    codes = pd.Series(np.r_[numbers, [len(names)] * len(lacking)], [*known.index, *lacking])
    codes = codes.astype(int).sort_values(kind="stable")
    names_shown = [*names, "(missing)"] if len(lacking) else names
    return Groups(str(values.name), names_shown, codes, codes < len(names), values)
