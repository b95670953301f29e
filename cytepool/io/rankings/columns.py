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
from cytepool.io.rankings.rows import GeneRows
from cytepool.io.tables import numerals
from cytepool.io.tables.table import UNNAMED, key

# Two columns of one test rank the genes alike, apart from rounding and ties.
SAME_ORDER = 0.98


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
        for place in {*places.values()} - {*rows.cells}:
            raise self.table.file.error(f"{self._title(place)!r} cannot serve for two things.")
        self._numeric = [place for place in rows.cells if self._holds_values(place)]
        # A lone column is the statistic, and is parsed as one even if it has no number.
        lone = self._numeric or [*rows.cells.columns[rows.cells.any()]]
        if is_strict and not places and len(lone) == 1:
            places = {"statistic": lone[0]}
        # A damaged cell is an error in a column that may be ranked by, and not in any other.
        needed = [*places.values()]
        if is_strict and "statistic" not in places:
            needed += [p for p in self._numeric if self._role(p) not in (None, "adjusted")]
        self._parsed: dict[int, pd.Series | None] = dict(self._parse(sorted({*needed})))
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
        """The raw p-values of each test. There should be one."""
        if (named := self.named.get("p_value")) is not None:
            return [named]
        found = list(filter(holds_p_values, self.titled("p")))
        if not self.titled("p", "adjusted"):
            # A share of cells is spread like a p-value, but has nothing to do with a change.
            others = self.titled("effect", "statistic", None)
            found = list(filter(holds_p_values, self.titled(None)))
            found = [p for p in found if any(_vanishes_with(p, other) for other in others)]
        # Adjusted p-values follow the raw ones, and are larger.
        found.sort(key=lambda p: p.mean())
        return found[:1] + [p for p in found[1:] if not correlation(p, found[0]) > SAME_ORDER]

    @cached_property
    def effects(self) -> list[pd.Series]:
        """The log fold changes of each test. There should be one."""
        if (named := self.named.get("effect")) is not None:
            return [_as_logarithm(named)]
        found = [*map(_as_logarithm, self.titled("effect") or self.titled("ratio"))]
        # Beside summary.logFC or logFC, those such as logFC.B are of single comparisons.
        plain = [each for each in found if _is_plain(str(each.name))]
        if plain and all(agreement(plain[0], other) > SAME_ORDER for other in plain):
            return plain[:1]
        if found or len(self.p_values) != 1:
            return found
        return [each for each in self.titled(None) if _vanishes_with(self.p_values[0], each)]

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


def correlation(first: pd.Series, second: pd.Series) -> float:
    """Spearman's, over the genes that have both. NaN where either has one value."""
    both = pd.DataFrame({"first": first.to_numpy(), "second": second.to_numpy()}).dropna()
    return float(both.rank().corr().iloc[0, 1])


def agreement(first: pd.Series, second: pd.Series) -> float:
    """How often two signs agree, in the quarter of the genes for which `first` is largest."""
    signs = pd.Series(np.sign(first.to_numpy()) * np.sign(second.to_numpy()))
    sizes = pd.Series(first.abs().to_numpy())[signs.abs() == 1]
    return float((signs[sizes.index[sizes >= sizes.quantile(0.75)]] > 0).mean())


def has_both_signs(column: pd.Series) -> bool:
    """Apart from rounding error, which leaves some of edgeR's F just below zero."""
    finite = column[np.isfinite(column)]
    return bool(min(-finite.min(), finite.max()) > 1e-6 * finite.abs().max())


def _vanishes_with(p: pd.Series, column: pd.Series) -> bool:
    """Whether a column is signed, and near zero where p is largest, as a test's effect is."""
    if p.count() < ENOUGH or not has_both_signs(column):
        return False
    sizes = column.abs()
    return bool(3 * sizes[(p >= p.quantile(0.9)).to_numpy()].median() < sizes.median())


def _as_logarithm(effect: pd.Series) -> pd.Series:
    """A fold change that is written 0.5, or -2, for a halving becomes -1."""
    if proposed_by(effect.name) != "ratio" or effect.between(-1, 0, "neither").any():
        return effect
    with np.errstate(divide="ignore"):
        return np.log2(effect.abs()) * np.where(effect < 0, -1, 1)


def _is_plain(title: str) -> bool:
    """Whether a title needs its last word to say that it holds an effect."""
    return proposed_by(re.sub(r"[^\W_]+\W*$", "", title)) != proposed_by(title)
