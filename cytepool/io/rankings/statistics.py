"""Gives each gene of a table of results one statistic, whose sign is its direction."""

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.errors import Argument
from cytepool._common.labels import listing
from cytepool.io.tables.table import Table, key


def default_statistic(table: Table, numbers: dict[str, pd.Series]) -> pd.Series:
    """The best statistic that the columns allow. `numbers` has those columns by their roles."""
    signed, effect, p = (numbers.get(role) for role in ("signed", "effect", "p"))
    squared = numbers.get("squared")
    if signed is not None and signed.isna().all():
        # CytePool's F-tests leave t empty.
        signed = None
    if signed is not None and effect is not None and _is_deviance(signed, effect):
        if p is None or not _has_one_df(signed, p):
            raise _no_direction(table, signed)
        signed, squared = None, signed
    if signed is not None:
        # DESeq2 withholds the p-value of a gene with an outlier, but not its statistic.
        return signed if p is None or p.isna().all() else signed.where(p.notna())
    if squared is not None:
        if effect is None or effect.isna().all():
            raise _no_direction(table, squared)
        # With one degree of freedom, F is t squared and a likelihood ratio is z squared.
        root = np.sign(effect) * np.sqrt(squared.clip(lower=0))
        return (root if p is None else root.where(p.notna())).rename(
            f"signed root of {squared.name}"
        )
    if p is not None:
        return signed_z(table, p, effect)
    raise table.file.error(
        [
            "No column is plainly the genes' statistic. Choose it with ",
            Argument("statistic"),
            f"; there are {listing(table.header, 12)}. A table of samples goes to read_expression.",
        ]
    )


def signed_z(table: Table, p: pd.Series, effect: pd.Series | None) -> pd.Series:
    """The normal deviate of each two-sided p-value, with the sign of the effect."""
    if effect is None:
        raise table.file.error(
            [
                f"{p.name!r} holds p-values, which do not say whether a gene goes up or down. Add "
                "the log fold changes as a column 'logFC', or choose another column with ",
                Argument("statistic"),
                ".",
            ]
        )
    if len(outside := p[(p < 0) | (p > 1)]):
        raise table.file.error(
            f"{p.name!r} should hold p-values, but is not between 0 and 1 for "
            f"{listing(outside.index)}. If it holds another statistic, rename the column."
        )
    # Half of the smallest p-value is 0, but its logarithm is not.
    z = special.ndtri_exp(np.log(p.where(p > 0)) - np.log(2)).abs()
    # P-values too small to be written go just beyond the others, in the order of their effects.
    beyond = z.fillna(0).max() + effect.abs().where(p == 0).rank(pct=True)
    return (np.sign(effect) * z.where(p != 0, beyond)).rename(f"signed z of {p.name}")


def _is_deviance(statistic: pd.Series, effect: pd.Series) -> bool:
    """Whether DESeq2's stat is that of an LRT, and so positive for genes that go down too."""
    of_falling = statistic[effect < 0]
    return key(str(statistic.name)).startswith("stat") and np.sign(of_falling).sum() > 0


def _has_one_df(deviance: pd.Series, p: pd.Series) -> bool:
    # The margin allows for rounding. A second degree of freedom about doubles a p-value.
    is_telling = (deviance > 0.5) & (p > 0)
    ratios = special.chdtrc(1, deviance[is_telling]) / p[is_telling]
    return bool(len(ratios) and 0.8 < ratios.median() < 1.25)


def _no_direction(table: Table, statistic: pd.Series) -> ValueError:
    return table.file.error(
        [
            f"{statistic.name!r} has no sign, and the table has no fold change that belongs to "
            "it, as when a test compares more than two groups. Export the test of one contrast. "
            "To rank by how much the genes change in any direction, pass ",
            Argument("statistic", statistic.name),
            ".",
        ]
    )
