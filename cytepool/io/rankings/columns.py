"""Finds the p-values and the fold changes among a table's columns of numbers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, Part
from cytepool._common.labels import listing
from cytepool.data.genes.statistics import ENOUGH, Role, holds_p_values, proposed_by
from cytepool.io.rankings.header import titles_genes
from cytepool.io.rankings.rows import GeneRows, side_by_side
from cytepool.io.tables import numerals
from cytepool.io.tables.table import UNNAMED, key

# Two columns of one test rank the genes alike, apart from rounding and ties.
SAME_ORDER = 0.95
MOST_COMPARED = 500  # genes


class Columns:
    """A test's columns of numbers, each a Series by gene under its title.

    `named` has the titles that the user gave, by argument.
    """

    def __init__(
        self,
        rows: GeneRows,
        named: Mapping[str, str | None],
        decimal: str | None,
        is_strict: bool = True,
    ) -> None:
        self.table, self._rows, self._decimal = rows.table, rows, decimal
        places = {a: self.table.column(title, a) for a, title in named.items() if title is not None}
        if taken := [self._title(place) for place in places.values() if place not in rows.cells]:
            raise self.table.file.error(f"The column {taken[0]!r} cannot serve for two things.")
        if rows.beside and is_strict and "statistic" not in places and len(places) < 2:
            raise side_by_side(self.table, rows.beside)
        self._numeric = [place for place in rows.cells if self._holds_values(place)]
        # A lone column is the statistic, and is parsed as one even if it has no number.
        lone = self._numeric or [*rows.cells.columns[rows.cells.any()]]
        if is_strict and not places and len(lone) == 1:
            places = {"statistic": lone[0]}
        # A damaged cell is an error in a column that may be ranked by, and not in any other.
        needed = [*places.values()]
        if is_strict and "statistic" not in places and not rows.beside:
            needed += [p for p in self._numeric if self._role(p) not in (None, "adjusted", "log_p")]
        self._parsed: dict[int, pd.Series | None] = dict(self._parse(sorted({*needed})))
        if rows.beside:  # The other columns may be of other tables.
            self._numeric = []
        self.named = {argument: self._parsed[place] for argument, place in places.items()}

    def titled(self, *roles: Role | None) -> list[pd.Series]:
        """The columns whose titles propose one of these roles."""
        places = [place for place in self._numeric if self._role(place) in roles]
        for place in {*places} - self._parsed.keys():
            self._parsed[place] = None
            with suppress(ValueError):
                self._parsed |= self._parse([place])
        found = (self._parsed[place] for place in places)
        return [column for column in found if column is not None]

    @cached_property
    def p_values(self) -> list[pd.Series]:
        """The p-values of each test, as raw as the table has them. There should be one."""
        if (named := self.named.get("p_value")) is not None:
            return [_as_p_values(named)]
        logs = [column for column in self.titled("log_p") if not has_both_signs(column)]
        found = [*filter(holds_p_values, self.titled("p"))] or [*map(_as_p_values, logs)]
        if not found and not self.titled("p"):
            found = [*filter(holds_p_values, self.titled("adjusted"))] or self._untitled_p_values()
        # Adjusted p-values follow the raw ones, and are larger.
        found.sort(key=lambda p: p.mean())
        return found[:1] + [p for p in found[1:] if not concordance(p, found[0]) > SAME_ORDER]

    def _untitled_p_values(self) -> list[pd.Series]:
        # A share of cells is spread like a p-value, but has nothing to do with a change.
        signed = [*filter(has_both_signs, self.titled("log_fold", "effect", "statistic", None))]
        found = filter(holds_p_values, self.titled(None) if signed else [])
        return [p for p in found if any(vanishes_with(p, other) for other in signed)]

    @cached_property
    def effects(self) -> list[pd.Series]:
        """The log fold changes of each test. There should be one."""
        if (named := self.named.get("effect")) is not None:
            return [_as_logarithm(named)]
        folds = [*map(_as_logarithm, self.titled("log_fold") or self.titled("fold"))]
        # A difference or a coefficient may be one of anything, and so must go with the p-values.
        found = self._confirmed(folds) or folds or self._confirmed(self.titled("effect"))
        if not found and len(self.p_values) == 1:
            found = [each for each in self.titled(None) if vanishes_with(self.p_values[0], each)]
        # Beside summary.logFC or logFC, those such as logFC.B are of single comparisons.
        whole = [each for each in found if _is_unqualified(str(each.name))]
        if whole and all(agreement(whole[0], other) > SAME_ORDER for other in whole[1:]):
            return whole[:1]
        return found

    def _confirmed(self, effects: list[pd.Series]) -> list[pd.Series]:
        """Those that go with the p-values, where there are enough of them to tell."""
        if (
            len(self.p_values) != 1
            or self.p_values[0].count() < ENOUGH
            or self.p_values[0].max() < 0.5
        ):
            return effects
        return [each for each in effects if vanishes_with(self.p_values[0], each)]

    def only(self, argument: str) -> pd.Series | None:
        """The one column of `effect` or `p_value`, or None. Of several, the user must choose."""
        found = self.effects if argument == "effect" else self.p_values
        if found[1:]:
            raise self.of_different_tests(found, Argument(argument))
        return found[0] if found else None

    def of_different_tests(self, found: list[pd.Series], argument: Part) -> ValueError:
        return self.table.file.error(
            [
                f"The columns {listing([each.name for each in found], 12)} seem to come from "
                "different tests or comparisons. Choose the one that you mean with ",
                argument,
                ".",
            ]
        )

    def _title(self, place: int) -> str:
        return self.table.header[place] or "statistic"

    def _role(self, place: int) -> Role | None:
        return proposed_by(self.table.header[place])

    def _holds_values(self, place: int) -> bool:
        """Whether a column has numbers that are not the rows' own, or identifiers of genes."""
        title, cells = self.table.header[place], self._rows.cells[place]
        if titles_genes(title) or not any(map(numerals.is_number, cells.unique())):
            return False
        return not (place == 0 and key(title) in UNNAMED)

    def _parse(self, places: list[int]) -> dict[int, pd.Series]:
        if not places:
            return {}
        cells, titles = self._rows.cells, list(map(self._title, places))
        text = numerals.as_cells([cells[place].tolist() for place in places], titles)
        values = numerals.parse(self.table, text, cells.index.tolist(), self._decimal)
        return {
            place: pd.Series(column, self._rows.genes, name=title)
            for place, column, title in zip(places, values.T, titles, strict=True)
        }


def concordance(first: pd.Series, second: pd.Series) -> float:
    """From 1 if two columns put genes in the same order, to -1. NaN if either has one value.

    It is Goodman and Kruskal's gamma, which ties do not lower, on some pairs of genes.
    """
    both = np.column_stack([first, second])
    both = np.nan_to_num(both[~np.isnan(both).any(axis=1)])
    both = both[:: len(both) // MOST_COMPARED + 1]
    orders = (both[:, None] > both).astype(np.int8) - (both[:, None] < both)
    signs = orders[..., 0] * orders[..., 1]
    return float(signs.sum() / n_pairs) if (n_pairs := np.count_nonzero(signs)) else np.nan


def agreement(first: pd.Series, second: pd.Series) -> float:
    """How often two signs agree, in the quarter of the genes for which `first` is largest."""
    signs = pd.Series(np.sign(first.to_numpy()) * np.sign(second.to_numpy()))
    sizes = pd.Series(first.abs().clip(upper=1e300).to_numpy())[signs.abs() == 1]
    return float((signs[sizes.index[sizes >= sizes.quantile(0.75)]] > 0).mean())


def has_both_signs(column: pd.Series) -> bool:
    """Apart from rounding error, which leaves some of edgeR's F just below zero."""
    finite = column[np.isfinite(column)]
    return bool(min(-finite.min(), finite.max()) > 1e-6 * finite.abs().max())


def vanishes_with(p: pd.Series, column: pd.Series) -> bool:
    """Whether a column is signed, and near zero where p is largest, as a test's effect is."""
    if p.count() < ENOUGH or not has_both_signs(column):
        return False
    sizes = column.abs().clip(upper=1e300)
    return bool(3 * sizes[(p >= p.quantile(0.9)).to_numpy()].median() < sizes.median())


def _as_p_values(column: pd.Series) -> pd.Series:
    """A volcano plot's -log10(p) becomes p."""
    return 10 ** -column.abs() if proposed_by(column.name) == "log_p" else column


def _as_logarithm(effect: pd.Series) -> pd.Series:
    """A fold change that is written 0.5, or -2, for a halving becomes -1."""
    if proposed_by(effect.name) != "fold" or effect.between(-1, 0, "neither").any():
        return effect
    with np.errstate(divide="ignore"):
        return np.log2(effect.abs()) * np.where(effect < 0, -1, 1)


def _is_unqualified(title: str) -> bool:
    """Whether a title ends with what it holds, and not with the name of one comparison."""
    return proposed_by(re.sub(r"[^\W_]+\W*$", "", title)) != proposed_by(title)
