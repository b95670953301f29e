"""Gives each gene of a table of results one statistic, whose sign is its direction."""

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.errors import Argument, Part
from cytepool._common.labels import listing
from cytepool.data.genes.statistics import holds_p_values, proposed_by, why_no_ranking
from cytepool.io.rankings.columns import (
    SAME_ORDER,
    Columns,
    agreement,
    concordance,
    has_both_signs,
    vanishes_with,
)

# A statistic's least concordance with its p-values, and with the size of its fold changes.
FOLLOWS_P, FOLLOWS_EFFECT = 0.6, 0.3
SAME_SIGN = 0.8


def ranking_of(columns: Columns) -> pd.Series:
    """The column that was named, or else the best statistic that the others confirm."""
    if (chosen := columns.named.get("statistic")) is None:
        return _best_statistic(columns)
    # A probability of change, which is 1 - p, is spread as evenly as p.
    if holds_p_values(chosen) and (
        proposed_by(chosen.name) in ("p", "adjusted")
        or any(vanishes_with(chosen, effect) for effect in columns.effects)
    ):
        return _signed_z(columns, chosen)
    if problem := why_no_ranking(chosen):
        raise columns.table.file.error(problem)
    return chosen


def _best_statistic(columns: Columns) -> pd.Series:
    p = columns.only("p_value")
    proposed = [*columns.titled("statistic"), *filter(has_both_signs, columns.titled("log_p"))]
    found = [each for each in proposed if _is_statistic(each, p, columns)]
    if p is not None:
        found.sort(key=lambda each: np.round(concordance(each.abs(), p), 1))
    # In a table of the genes that rose, t is as positive as F.
    have_one_sign = columns.effects and not any(map(has_both_signs, columns.effects))
    signed = [
        each
        for each in found
        if has_both_signs(each) or (have_one_sign and agreement(each, columns.effects[0]) == 1)
    ]
    sizes = [each for each in found if not any(each is other for other in signed)]
    if (
        sizes
        and p is not None
        and "effect" not in columns.named
        and proposed_by(p.name) != "adjusted"
        and _has_several_df(sizes[0], p)
    ):
        raise _no_direction(columns, sizes[0])
    if not all(agreement(signed[0], other) > SAME_ORDER for other in signed[1:]):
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
    is_raw = p is not None and proposed_by(p.name) != "adjusted"
    return ranking.where(p.notna().to_numpy()) if p is not None and is_raw else ranking


def _is_statistic(column: pd.Series, p: pd.Series | None, columns: Columns) -> bool:
    """Whether the values bear out a title such as T or F, which a group of samples may have too."""
    if p is not None:
        # A one-sided p-value follows the statistic itself, and not its size.
        one_sided = abs(concordance(column, p)) if has_both_signs(column) else 0
        closeness = np.fmax(-concordance(column.abs(), p), one_sided)
        return bool(closeness > FOLLOWS_P or np.isnan(closeness))  # Equal values refute nothing.
    if columns.effects and not has_both_signs(column):
        return any(concordance(column, effect.abs()) > FOLLOWS_EFFECT for effect in columns.effects)
    if columns.effects:
        return any(abs(2 * agreement(column, e) - 1) > SAME_SIGN for e in columns.effects)
    return has_both_signs(column) and not any(map(has_both_signs, columns.titled(None)))


def _goes_with_effect(statistic: pd.Series, p: pd.Series | None, columns: Columns) -> bool:
    """False if it contradicts the fold change that was named. Otherwise that is a question."""
    effects = columns.effects
    if not effects or any(agreement(statistic, effect) > SAME_SIGN for effect in effects):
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
