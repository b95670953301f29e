"""Whether a reference can stand for new samples: the same scale, and the genes that matter."""

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import count, listing
from cytepool.data.cell_types import CellType
from cytepool.data.expression import Expression
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.kinds import ENOUGH_GENES
from cytepool.data.selection import Unselected
from cytepool.scoring.learned import Learned, scale_of

# Data whose spread differs from the reference's by this factor are on another scale. That of
# natural logarithms and of log2 differs by 1.44.
OTHER_SPREAD = 1.3
# Codes in `.dropped`, for genes that the reference lost.
STRONG, DOMINANT, SPORADIC = "strong_in_new_data", "dominant_in_new_data", "sporadic_in_reference"
REASONS = {
    STRONG: "in the top quarter of a new sample, but hardly expressed in the reference",
    DOMINANT: "in the top 1% of a new sample, but hardly expressed in the reference",
    SPORADIC: "in the top quarter of too few of the reference's samples",
}
STRONG_COUNT = 30
# Nearly every real sample has a few strong genes of its own. This many blind a set's score.
BLINDING_GENES, BLINDING_SHARE, DOMINANT_SHARE = 3, 0.1, 0.02


def require_same_scale(new: Expression, reference: Learned) -> None:
    shared = new.genes.isin(reference.genes)
    if reference.scale is None or shared.sum() < ENOUGH_GENES:
        return
    (mean, sd), (new_mean, new_sd) = reference.scale, scale_of(new.values[:, shared])
    most = OTHER_SPREAD + 2 / np.sqrt(shared.sum())  # Few genes give a rough spread.
    if abs(mean) < sd / 2:
        # Standardized genes keep no levels of their own, so a sample's spread varies more.
        most *= 3
    if abs(new_mean - mean) > 1.5 * max(sd, new_sd) or not sd / most <= new_sd <= sd * most:
        raise ArgumentError(
            "The new data are on another scale than the reference: a sample's values are about "
            f"{new_mean:.3g} ± {new_sd:.3g}, and were {mean:.3g} ± {sd:.3g} there. Normalize and "
            "transform them as the reference was. If they were, say what they are, as with ",
            Argument("values_are", "log"),
            ".",
        )


def induced_among(
    lost: pd.Index, part: Unselected, samples: pd.Index, reference: Learned
) -> pd.Series:
    """The codes of the genes that the reference `lost` and a new sample expresses."""
    if not (candidates := part.genes.isin(lost)).any():
        return pd.Series([], dtype=object)
    if isinstance(part, Expression):
        values, least = part.values, -np.inf
    else:
        values, least = part.counts[part.samples.index.isin(samples)], STRONG_COUNT
    used = values[:, part.genes.isin(reference.genes)]
    levels = np.maximum(np.nanquantile(used, [0.75, 0.99], axis=1, keepdims=True), least)
    strong, dominant = (values[:, candidates] > levels).any(axis=1)
    return pd.Series(np.where(dominant, DOMINANT, STRONG), part.genes[candidates])[strong]


def refuse_induced(
    dropped: pd.DataFrame,
    sets: GeneSets,
    reference: Learned,
    cell_type: CellType,
    is_filtered: bool,
) -> None:
    """Refuses scores that would miss a change, by one cell type's rows of their `dropped`."""
    genes = dropped.loc[dropped["code"].isin([STRONG, DOMINANT]), "name"]
    dominant = dropped.loc[dropped["code"] == DOMINANT, "name"]
    missed, n_dominant = (
        sets.sum_by_set(sets.all_genes.isin(names)[sets.members]) for names in (genes, dominant)
    )
    scored = reference.gene_sets.sizes.reindex(sets.names).to_numpy(dtype=float)
    many = missed >= np.maximum(BLINDING_GENES, BLINDING_SHARE * (scored + missed))
    if (blind := many | (n_dominant >= DOMINANT_SHARE * (scored + missed))).any():
        worst = sets.names[np.where(blind, missed, 0).argmax()]
        where = "" if cell_type is None else f" of {cell_type}"
        unfiltered = ", or with expression_filter=None" if is_filtered else ""
        raise ArgumentError(
            f"The new samples strongly express genes that the reference{where} hardly did, so the "
            f"scores of {count(blind.sum(), 'set')} would miss the change: {worst!r} lacks "
            f"{listing(genes[genes.isin(sets[worst])])}. Fit the scorer on a reference that "
            f"includes such samples{unfiltered}. To score "
            "without those genes, give .score ",
            Argument("induced_genes", "ignore"),
            ".",
        )
