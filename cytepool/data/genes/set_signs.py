"""Signs at the end of genes' names, as UCell writes them: CD8A+ rises, and CD4- falls."""

import re
import warnings

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.errors import Argument, ArgumentWarning
from cytepool._common.labels import listing

SIGNS = {"+": 1.0, "-": -1.0, "\N{MINUS SIGN}": -1.0, "\N{EN DASH}": -1.0}
# Below this share of the genes, a last + or - may well be part of a name, as in NAD+.
RARE = 0.05

_has_letter_or_digit = re.compile(r"[^\W_]").search


def ends_in_sign(name: str) -> bool:
    """A placeholder such as "---" does not."""
    return name[-1:] in SIGNS and bool(_has_letter_or_digit(name))


def may_have_signs(genes: pd.Index) -> bool:
    """A quick look, which spares most collections the work of `split_signs`."""
    joined = "\0".join(genes.to_numpy()) + "\0"
    return any(f"{sign}\0" in joined for sign in SIGNS)


def split_signs(
    genes: pd.Index, members: Integers, weights: Floats | None, literal: Flags | bool = False
) -> tuple[pd.Index, Integers, Floats | None]:
    """The genes, members and weights, with signs moved from names to weights.

    The members marked `literal` keep their names.
    """
    signs = np.array([SIGNS[gene[-1]] if ends_in_sign(gene) else 0 for gene in genes])
    signed = (signs != 0)[members] & ~np.asarray(literal)
    if not signed.any():
        return genes, members, weights
    if len(found := genes[np.unique(members[signed])]) < RARE * len(genes):
        warnings.warn(
            ArgumentWarning(
                f"The last character of {listing(found)} was read as a sign, for a gene that rises "
                "(+) or falls (-). If it is part of the name, read or build the sets with ",
                Argument("as_written", True),
                ".",
            ),
            stacklevel=3,
        )
    stems = np.array([gene[:-1].rstrip() for gene in genes], dtype=object)
    codes, names = pd.factorize(np.where(signed, stems[members], genes.to_numpy()[members]))
    weights = np.where(signed, signs[members], 1.0 if weights is None else weights)
    return pd.Index(names, dtype=object, name="gene"), codes.astype(np.intc), weights


def with_signs(weights: dict[str, float]) -> list[str]:
    """One set's names, written so that `split_signs` gives back the names and weights."""
    for gene, weight in weights.items():
        if weight != 1 and (weight != -1 or not _has_letter_or_digit(gene)):
            raise ValueError(
                f"GMT cannot hold weights other than 1 and -1, such as {weight:g} for {gene!r}. "
                "Write .to_frame() as a table, or .unweighted() as GMT."
            )
    return [_signed(gene, weight) for gene, weight in weights.items()]


def _signed(gene: str, weight: float) -> str:
    if weight < 0:
        return f"{gene}-"
    return f"{gene}+" if ends_in_sign(gene) else gene
