"""What a column of numbers by gene holds: its title proposes, and its values confirm."""

import re
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.labels import listing

Role: TypeAlias = Literal[
    "log_p", "adjusted", "p", "log_fold", "fold", "effect", "statistic", "places"
]

# These search a title's words, which are in lower case and have a space on either side.
_P = r" (p|pr|q) |[pq] ?val|padj| (fdr|fwer) "
_PROPOSALS: list[tuple[str, Role]] = [
    (rf"(?=.*log)(?=.*({_P}|logp))", "log_p"),
    (rf"(?=.*(adj|correct|fdr|fwer|q ?val| q ))(?=.*({_P}))", "adjusted"),
    (_P, "p"),
    (r"lfc|(?=.*(log| l fc))(?=.*(fold|fc |ratio ))", "log_fold"),
    (r"fold|fc ", "fold"),
    (r" (effect|coef\w*|beta|estimate|diff\w*) ", "effect"),
    (r"stat(istic)?s? |scores? |wald|chi ?sq| (t|z|f|lr|lrt) ", "statistic"),
    (r" (rank|place|position|order)s? ", "places"),
]
# Fewer values say too little about what they are.
ENOUGH = 20


def proposed_by(title: object) -> Role | None:
    """What a title such as "avg_log2FC" or "Pr(>Chisq)" says that its column holds."""
    words = " ".join(["", *re.findall("[a-z]+", str(title).lower()), ""])
    if re.search(r" (se|sd|ci|lfcse) |err", words):  # An estimate's precision is none of them.
        return None
    return next((role for pattern, role in _PROPOSALS if re.search(pattern, words)), None)


def holds_p_values(column: pd.Series) -> bool:
    """Those of unchanged genes spread evenly up to 1, and the others gather near 0."""
    values = column.dropna()
    if not values.between(0, 1).all():
        return False
    if proposed_by(column.name) in ("p", "adjusted"):
        return True
    low, *middle, high = np.histogram(values, 4, (0, 1))[0]
    return len(values) >= 5 * ENOUGH and 1.5 * low >= max(middle) and high >= 0.03 * len(values)


def why_no_ranking(column: pd.Series) -> str | None:
    """Why the genes with the highest of these values would not be those that rose most."""
    name, values = "The ranking" if column.name is None else repr(column.name), column.dropna()
    # A sign does not mend them.
    if holds_p_values(column.abs() if proposed_by(column.name) == "p" else column):
        return (
            f"{name} holds p-values, to judge by its numbers from 0 to 1. They put the least "
            "changed genes on top, and do not say whether a gene goes up or down. Rank by a signed "
            "statistic, such as t. If these are no p-values, subtract their median."
        )
    if _holds_places(values):
        return (
            f"{name} holds places, such as {listing([*map(int, np.unique(values)[:3])])}, and does "
            "not say whether the first is the top or the bottom. Rank by the statistic that gave "
            "this order. If only the order is left and 1 is the gene that rose most, take the "
            "middle place minus each gene's own."
        )
    return None


def _holds_places(values: pd.Series) -> bool:
    """Whether they count the genes, of which some may tie and some may have been removed since."""
    # Genes that tie share the mean of their places.
    if not (values.between(0, 10 * len(values)).all() and (2 * values % 1 == 0).all()):
        return False
    if proposed_by(values.name) == "places":
        return True
    # Numbers that fall down the list are the usual way to make a ranking of an order.
    if len(values) < ENOUGH or values.is_monotonic_decreasing:
        return False
    starts_counting = values.min() == 1 or (values.min() == 0 and values.name is not None)
    evenness = (values / values.max() - values.rank(pct=True)).abs().mean()
    return bool(starts_counting and 2 * values.max() > len(values) and evenness < 0.05)
