"""Finds samples that resemble those of another label more than those of their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.labels import as_label

# A sample's margin is the log of its distance to the nearest other group over that to its own.
# With a typical margin below this, the expression hardly shows the column.
LEAST_MARGIN = 0.1
# A doubtful margin is below zero by this share of the typical one, and below that by this many
# robust standard deviations.
REVERSED, FAR = 0.5, 3.0
CLEAR_MARGIN = 0.3
MAX_LEVELS = 100


@dataclass(frozen=True)
class Doubt:
    row: int
    column: str
    label: str
    likely: str

    @property
    def sentence(self) -> str:
        return (
            f"Its {self.column} is given as {self.label}, but it resembles the samples of "
            f"{self.likely}; the label may be swapped."
        )


@dataclass(frozen=True, eq=False)
class Margins:
    """By sample; NaN for one that has no replicate. `likely` is its nearest other group."""

    values: Floats
    likely: Integers

    @property
    def typical(self) -> float:
        known = self.values[~np.isnan(self.values)]
        return float(np.median(known)) if len(known) >= 4 else -np.inf

    def doubtful(self, codes: Integers) -> Integers:
        if (typical := self.typical) < LEAST_MARGIN:
            return np.array([], int)
        # The spread above the median, since the samples that are sought widen that below.
        spread = 1.4826 * np.median(self.values[self.values >= typical] - typical)
        stands_out = self.values < min(-REVERSED * typical, typical - FAR * spread)
        # Some groups may be clear where others are not, as early and late in a time course.
        by_group = pd.Series(self.values).groupby(codes).median()
        of_given, of_likely = (by_group.reindex(at).to_numpy() for at in (codes, self.likely))
        clarity = np.minimum(of_given, of_likely)
        return np.flatnonzero(stands_out | ((clarity >= CLEAR_MARGIN) & (self.values < -clarity)))


def doubtful_labels(centred: Floats, samples: pd.DataFrame, condition: str | None) -> list[Doubt]:
    """Checks each column of groups against the samples x features values.

    Columns of large groups come first. A sample in doubt is then no yardstick for the rest, or its
    one replicate would be doubted along with it.
    """
    factors = {
        name: pd.factorize(column)
        for name, column in samples.items()
        if _has_groups(column)
        and (name == condition or column.dtype.kind not in "iuf" or column.value_counts().min() > 2)
    }
    doubts, trusted, gram = [], np.ones(len(samples), bool), centred @ centred.T
    for name in sorted(factors, key=lambda name: (len(factors[name][1]), name != condition)):
        codes, levels = factors[name]
        # A donor can hide the condition, and the condition can hide any other column.
        hiding = [other for other, _ in factors.values()] if name == condition else []
        hiding += [factors[condition][0]] if condition in factors else []
        views = [_distances(gram, other, trusted) for other in hiding if _is_crossed(codes, other)]
        if name == condition or not views:  # or a column could seem to do what the condition does
            views.append(_distances(gram, None, trusted))
        margins = max((_margins(view, codes, trusted) for view in views), key=lambda m: m.typical)
        for row in margins.doubtful(codes):
            label, likely = (as_label(levels[at[row]]) for at in (codes, margins.likely))
            doubts.append(Doubt(int(row), str(name), label, likely))
            trusted[row] = False
    return doubts


def _has_groups(column: pd.Series) -> bool:
    return 2 <= column.nunique() <= min(column.count() / 1.5, MAX_LEVELS)


def _is_crossed(codes: Integers, groups: Integers) -> bool:
    """Whether most groups have several levels, and most levels are in several groups."""
    met = pd.crosstab(codes, groups).to_numpy() > 0
    return bool(min(np.median(met.sum(axis=0)), np.median(met.sum(axis=1))) > 1)


def _distances(gram: Floats, within: Integers | None, trusted: Flags) -> Floats:
    """Between the samples' directions from their mean, or from the mean of their group."""
    unusable = np.eye(len(gram), dtype=bool)
    if within is not None:
        same = (within[:, None] == within) & trusted
        sizes = same.sum(axis=1, keepdims=True)
        centring = np.eye(len(gram)) - same / sizes.clip(min=1)
        gram = centring @ gram @ centring.T
        # Centring makes the two of a pair opposites, and leaves nothing of a lone sample.
        unusable |= (same & (sizes == 2)) | (sizes < 2) | (sizes < 2).T
    lengths = np.sqrt(gram.diagonal().clip(min=1e-150))
    return np.where(unusable, np.nan, np.sqrt((1 - gram / lengths / lengths[:, None]).clip(1e-12)))


def _margins(distances: Floats, codes: Integers, trusted: Flags) -> Margins:
    usable, rows = trusted & (codes >= 0), np.arange(len(codes))
    to_groups = np.full((len(codes), codes.max() + 1), np.nan)
    for level in np.unique(codes[usable]):
        # The lower median, which one stranger among two members cannot move.
        ordered = np.sort(distances[:, usable & (codes == level)], axis=1)
        to_groups[:, level] = ordered[rows, (np.isfinite(ordered).sum(axis=1) - 1) // 2]
    to_own = to_groups[rows, codes]
    to_groups[rows, codes] = np.nan
    margins = np.log(np.fmin.reduce(to_groups, axis=1) / to_own)
    likely = np.nan_to_num(to_groups, nan=np.inf).argmin(axis=1)
    return Margins(np.where(usable, margins, np.nan), likely)
