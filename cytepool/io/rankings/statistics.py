"""Gives each gene of a table of results one statistic, whose sign is its direction."""

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.errors import Argument, Part
from cytepool._common.labels import listing
from cytepool.data.genes.statistics import holds_p_values, why_no_ranking
from cytepool.io.rankings.columns import (
    SAME_ORDER,
    Columns,
    agreement,
    correlation,
    has_both_signs,
)

# A statistic follows its p-value at least this closely, and has its fold change's sign this often.
FOLLOWS = 0.8


def ranking_of(columns: Columns) -> pd.Series:
    """The column that was named, or else the best statistic that the others confirm."""
    if (chosen := columns.named.get("statistic")) is None:
        return _best_statistic(columns)
    if holds_p_values(chosen):
        return _signed_z(columns, chosen)
    if problem := why_no_ranking(chosen):
        raise columns.table.file.error(problem)
    return chosen


def _best_statistic(columns: Columns) -> pd.Series:
    p = columns.only("p_value")
    found = [each for each in columns.titled("statistic") if _is_statistic(each, p, columns)]
    signed, sizes = ([s for s in found if has_both_signs(s) is kind] for kind in (True, False))
    if sizes and p is not None and "effect" not in columns.named and _has_several_df(sizes[0], p):
        raise _no_direction(columns, sizes[0])
    if not all(correlation(signed[0], other) > SAME_ORDER for other in signed[1:]):
        raise columns.of_different_tests(signed, Argument("statistic"))
    if signed and _goes_with_effect(signed[0], p, columns):
        ranking = signed[0]
    elif sizes:
        if len(columns.effects) != 1:
            raise _no_direction(columns, sizes[0])
        # With one degree of freedom, F is t squared and a likelihood ratio is z squared.
        root = np.sign(columns.effects[0]) * np.sqrt(sizes[0].abs())
        ranking = root.rename(f"signed root of {sizes[0].name}")
    elif p is not None or columns.titled("p"):
        return _signed_z(columns, columns.titled("p")[0] if p is None else p)
    else:
        raise columns.table.file.error(
            [
                "No column is plainly the genes' statistic. Choose it with ",
                Argument("statistic"),
                ", or name the columns of ",
                Argument("p_value"),
                " and ",
                Argument("effect"),
                f"; there are {listing(columns.table.header, 12)}. A table of samples goes to "
                "read_expression.",
            ]
        )
    # DESeq2 withholds the p-value of a gene with an outlier, but not its statistic.
    return ranking if p is None else ranking.where(p.notna().to_numpy())


def _is_statistic(column: pd.Series, p: pd.Series | None, columns: Columns) -> bool:
    """Whether the values bear out a title such as T or F, which a group of samples may have too."""
    if p is not None:
        # A one-sided p-value follows the statistic itself, and not its size.
        one_sided = abs(correlation(column, p)) if has_both_signs(column) else 0
        return not np.fmax(-correlation(column.abs(), p), one_sided) <= FOLLOWS
    if columns.effects and not has_both_signs(column):
        return any(correlation(column, effect.abs()) > 0.5 for effect in columns.effects)
    if columns.effects:
        return any(abs(2 * agreement(column, e) - 1) > FOLLOWS for e in columns.effects)
    return has_both_signs(column) and not any(map(has_both_signs, columns.titled(None)))


def _goes_with_effect(statistic: pd.Series, p: pd.Series | None, columns: Columns) -> bool:
    """False if it contradicts the fold change that was named. Otherwise that is a question."""
    effects = columns.effects
    if not effects or any(agreement(statistic, effect) > FOLLOWS for effect in effects):
        return True
    if "effect" in columns.named and p is not None:
        return False
    effect = effects[0]
    by_effect = Argument("statistic" if p is None else "effect", effect.name)
    raise columns.table.file.error(
        [
            f"{statistic.name!r} and {effect.name!r} disagree on whether the genes go up or down, "
            f"for {1 - agreement(statistic, effect):.0%} of those that change most. To rank by the "
            "first, pass ",
            Argument("statistic", statistic.name),
            ". To take the direction from the second, pass ",
            by_effect,
            ".",
        ]
    )


def _has_several_df(size: pd.Series, p: pd.Series) -> bool:
    """At large p, a statistic on one degree of freedom is at most 1.4 z², and on two over 2 z²."""
    telling = (p.between(0.5, 0.95) & (size > 0)).to_numpy()
    return bool((size[telling] / special.ndtri(p[telling] / 2) ** 2).median() > 1.8)


def _signed_z(columns: Columns, p: pd.Series) -> pd.Series:
    """The normal deviate of each two-sided p-value, with the sign of the effect."""
    if len(outside := p[(p < 0) | (p > 1)]):
        raise columns.table.file.error(
            [
                f"{p.name!r} should hold p-values, but is not between 0 and 1 for "
                f"{listing(outside.index)}. Name the column of p-values with ",
                Argument("p_value"),
                ", or the one to rank by with ",
                Argument("statistic"),
                ".",
            ]
        )
    if (effect := columns.only("effect")) is None:
        raise columns.table.file.error(
            [
                f"{p.name!r} holds p-values, which do not say whether a gene goes up or down. Name "
                "the column of log fold changes with ",
                Argument("effect"),
                ", or choose another column to rank by with ",
                Argument("statistic"),
                f"; there are {listing(columns.table.header, 12)}.",
            ]
        )
    # Half of the smallest p-value is 0, but its logarithm is not.
    z = special.ndtri_exp(np.log(p.where(p > 0)) - np.log(2)).abs()
    # P-values too small to be written go just beyond the others, in the order of their effects.
    beyond = z.fillna(0).max() + effect.abs().where(p == 0).rank(pct=True)
    return (np.sign(effect) * z.where(p != 0, beyond)).rename(f"signed z of {p.name}")


def _no_direction(columns: Columns, statistic: pd.Series) -> ValueError:
    message: list[Part] = [
        f"{statistic.name!r} has no sign, and the table has no fold change that belongs to it, as "
        "when a test compares more than two groups. Export the test of one contrast, or name the "
        "column that gives the direction with ",
        Argument("effect"),
        ". To rank by how much the genes change in any direction, pass ",
        Argument("statistic", statistic.name),
        ".",
    ]
    return columns.table.file.error(message)
