"""The table that `compare_methods` returns, and what it comes to in sentences."""

import html
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.errors import joined

WANTED_POWER = 0.8


class MethodRates(pd.DataFrame):
    """A DataFrame of methods' error rates and power, which also prints its `summary`.

    Each row is a `method` with groups of `n_a` and `n_b` samples, and a planted `effect`. The rates
    are shares, and each has its standard error in a column that ends in ``_se``.

    =================  ==========================================================================
    size               The tests of a null study with p ≤ alpha. Write ``rates["size"]``.
    false_studies      The null studies with any adjusted p ≤ alpha.
    power              The planted sets with an adjusted p ≤ alpha, in the right direction.
    matched_power      The same, at the cut that leaves just alpha of the null studies false.
    refused            The studies that the method refused. The other rates leave them out.
    untested           The sets that got no p-value. The other rates leave them out too.
    =================  ==========================================================================
    """

    _metadata: ClassVar = ["_notes"]

    @classmethod
    def of(cls, table: pd.DataFrame, alpha: float, is_paired: bool, notes: list[str]) -> Self:
        rates = cls(table)
        rates.attrs, rates._notes = {"alpha": alpha, "paired": is_paired}, notes
        return rates

    @property
    def _alpha(self) -> float:
        return float(self.attrs["alpha"])

    def summary(self) -> str:
        """Whether each method holds its error rate, and how many samples give it 80% power."""
        sentences: list[str] = []
        for name, rows in self.groupby("method", sort=False):
            if "gene_set" in rows:
                sentences += self._worst_set(str(name), rows)
                continue
            sentences += self._errors(str(name), rows)
            for effect, own in rows.dropna(subset="power").groupby("effect", sort=False):
                sentences.append(f"For a log2 change of {effect:g}, {name} {self._needs(own)}")
        return joined("\n", [*sentences, *self._notes])

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None, "display.width", 120):
            return f"{self._shown()!r}\n\n{self._summary_if_whole()}".rstrip()

    def _repr_html_(self) -> str:
        words = html.escape(self._summary_if_whole())
        kind = 'class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap"'
        return f"{self._shown()._repr_html_() or ''}<pre {kind}>{words}</pre>"

    def _shown(self) -> pd.DataFrame:
        """Without the columns that would crowd out the rates."""
        idle = [name for name in ("refused", "untested") if name in self and not self[name].any()]
        hidden = [*self.filter(regex="_se$"), "studies", *idle]
        return pd.DataFrame(self).drop(columns=hidden, errors="ignore").round(3)

    def _summary_if_whole(self) -> str:
        try:
            return (
                self.summary() + "\nThe columns that end in _se, not shown, hold standard errors."
            )
        except KeyError:  # A column was deleted in place.
            return ""

    def _groups(self, row: pd.Series) -> str:
        if row["n_a"] != row["n_b"]:
            return f"{row['n_a']} against {row['n_b']} samples"
        return f"{row['n_a']} {self._unit}"

    @property
    def _unit(self) -> str:
        return "pairs" if self.attrs["paired"] else "samples a group"

    def _errors(self, name: str, rows: pd.DataFrame) -> Iterator[str]:
        if rows["false_studies"].isna().all():
            return
        n_answered = rows["studies"] * (1 - rows["refused"])
        # The exact chance of so many, which allows for the look at several sizes.
        n_false = (rows["false_studies"] * n_answered).fillna(0).round()
        chances = special.bdtrc(n_false - 1, n_answered.round().astype(int), self._alpha)
        too_many = rows[chances < 0.05 / len(rows.groupby(["n_a", "n_b"]))]
        worst = (too_many if len(too_many) else rows).nlargest(1, "false_studies").iloc[0]
        if len(too_many):
            yield (
                f"{name} finds too much: {worst['false_studies']:.0%} of the null studies with "
                f"{self._groups(worst)} had a finding, where {100 * self._alpha:g}% may. "
                "That flatters its power, so judge it by its matched power."
            )
        elif n_answered.max() * self._alpha < 4:
            yield (
                f"At its worst size, {name} had a finding in {worst['false_studies']:.0%} of the "
                "null studies, but they are too few to show whether it holds its error rate."
            )
        else:
            yield (
                f"At its worst size, {name} had a finding in {worst['false_studies']:.1%} of the "
                f"null studies, which is not clearly more than the {100 * self._alpha:g}% allowed."
            )
        if (untested := rows["untested"].max()) >= 0.005:
            yield f"{name} gave no p-value to up to {untested:.0%} of the sets."

    def _needs(self, rows: pd.DataFrame) -> str:
        if (are_equal := rows["n_a"] == rows["n_b"]).sum() > 1:
            rows = rows[are_equal]
        rows = rows.iloc[np.argsort((rows["n_a"] + rows["n_b"]).to_numpy(), kind="stable")]
        # A size is enough only if no larger one falls short.
        n_short = np.flatnonzero(np.append(True, rows["power"] < WANTED_POWER))[-1]
        row = rows.iloc[min(n_short, len(rows) - 1)]
        found = f"it found {row['power']:.0%} of what was planted"
        wanted = f"for {WANTED_POWER:.0%} power"
        if n_short == len(rows):
            return f"needs more than {self._groups(row)} {wanted}: with those {found}."
        both = rows.iloc[max(n_short - 1, 0) : n_short + 1]
        if not n_short or (both["n_a"] != both["n_b"]).any():
            return f"needs no more than {self._groups(row)} {wanted}: with those {found}."
        # The normal score of power rises about in line with the root of the number of samples.
        scores = special.ndtri(both["power"].clip(0.005, 0.995))
        root = np.interp(special.ndtri(WANTED_POWER), scores, np.sqrt(both["n_a"]))
        needed = int(np.ceil(root**2 - 1e-9))
        return f"needs about {needed} {self._unit} {wanted}: with {row['n_a']} {found}."

    def _worst_set(self, name: str, rows: pd.DataFrame) -> Iterator[str]:
        for _, row in rows.dropna(subset="size").nlargest(1, "size").iterrows():
            yield (
                f"{name} was wrong most often about {row['gene_set']}, which had p ≤ "
                f"{self._alpha:g} in {row['size']:.1%} of the null studies with "
                f"{self._groups(row)}. Chance alone makes the worst of many sets somewhat higher "
                f"than {100 * self._alpha:g}%."
            )
