"""singscore: mean ranks of the genes that should be up and of those that should be down."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.checks import check_choice
from cytepool._storage.classes import saved
from cytepool.data.cells.stream import CellStream
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.blocks import row_blocks
from cytepool.scoring.learned import Splitter
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.sparse import RankedCells
from cytepool.scoring.ties import TIES_IN_WORDS, averaged_rows, learn_ties
from cytepool.scoring.walk import rank_genes


@saved("Singscore", "ties")
@dataclass(kw_only=True, repr=False, eq=False)
class Singscore(Scorer):
    """Are a set's up genes near the top of this sample, and its down genes near the bottom?

    Each sample ranks its p genes. For the k genes with a positive
    weight, (mean rank − (p + 1) / 2) / (p − k) runs from −1/2, when they are the lowest genes, to
    1/2. The same for the genes with a negative weight is subtracted. Only the weights' signs
    count, and a set without weights is all up. No score depends on another sample or set.

    **Missing values:** p and k count a sample's observed genes. A set gets NaN where it has fewer
    than `min_size` of them, or none of its up genes or none of its down genes.

    Foroutan et al. (2018), BMC Bioinformatics 19:404. In R: ``singscore::simpleScore``.
    The settings of `Scorer` apply too.

    Parameters
    ----------
    ties
        Equal values take their lowest rank ("min"), as in R, or their "average". With many zeros,
        the lowest ranks make every score follow depth. "auto" is "min" unless ties are that common,
        as in single cells.

    Examples
    --------
    >>> import pandas as pd
    >>> sample = pd.DataFrame({"A": [9.0], "B": [1.0], "C": [4.0]})
    >>> Singscore().score(sample, {"signature": {"A": 1, "B": -1}}).scores.item()
    1.0
    """

    ties: Literal["auto", "min", "average"] = "auto"

    needs_cohort = False
    takes_missing_values = True
    takes_counts = True
    uses_weights = True
    reads_in_place = True
    _learned_in_words = TIES_IN_WORDS
    display_name = "singscore"
    citation = "Foroutan et al. (2018), BMC Bioinformatics 19:404"

    def check_settings(self) -> None:
        super().check_settings()
        check_choice("ties", self.ties, ["auto", "min", "average"])

    def learn(self, values: Numbers, sets: MatchedSets) -> dict[str, Any]:
        every_gene = np.arange(values.shape[1])
        return learn_ties(self.ties, sets.genes, every_gene, lambda genes: values[:, genes], "min")

    def learn_sparse(self, cells: CellStream, sets: MatchedSets) -> None:
        return None

    def compute_sparse(self, cells: sparse.csr_array, sets: MatchedSets, learned: Any) -> Floats:
        ranked, p = RankedCells(cells), cells.shape[1]

        def offset(first: Floats, last: Floats) -> Floats:
            return (p + 1) / 2 - (last if self.ties == "min" else (first + last) / 2)

        scores = np.zeros((cells.shape[0], len(sets)))
        for sign, side in zip((1, -1), sets.sides, strict=True):
            if side is not None:
                k = side.totals
                room = np.where(k < p, np.maximum(k * (p - k), 1), np.nan)
                scores += sign * ranked.sums(offset, side) / room
        return scores

    def compute(self, values: Numbers, sets: MatchedSets, learned: Any) -> Floats:
        sides = {sign: sets.matrix_of(1.0 * (np.sign(sets.weights) == sign)) for sign in (1, -1)}
        scores = np.zeros((len(values), len(sets)))
        for samples in row_blocks(len(values)):
            offset, observed = self._rank_offsets(values[samples], learned)
            for sign, side in sides.items():
                k = observed @ side
                room = k * (observed.sum(axis=1, keepdims=True) - k)
                part = sign * (offset @ side) / np.where(room > 0, room, np.nan)
                scores[samples] += np.where(side.sum(axis=0) > 0, part, 0)
            scores[samples][observed @ (sides[1] + sides[-1]) < self.min_size] = np.nan
        return scores

    def splitter(self, values: Numbers, sets: MatchedSets, learned: Any) -> Splitter:
        """Each member's rank, as a distance from the middle, on its side's scale."""
        offset, observed = self._rank_offsets(values, learned)
        n_genes = observed.sum(axis=1, keepdims=True)

        def shares(index: int) -> Floats:
            signs = np.sign(sets.weights[sets.span(index)])
            seen = observed[:, sets[index]]
            k = np.where(signs > 0, (seen @ (signs > 0))[:, None], (seen @ (signs < 0))[:, None])
            room = k * (n_genes - k)
            return signs * offset[:, sets[index]] / np.where(room > 0, room, np.nan)

        return shares

    def _rank_offsets(self, values: Numbers, learned: Any) -> tuple[Floats, Floats]:
        """Each rank less the middle one, and 1 for an observed value; both 0 for a missing one."""
        rank = rank_genes(values, ties="min")
        if np.any(averaged := averaged_rows(self.ties, learned, values)):
            rank = np.where(np.reshape(averaged, (-1, 1)), rank_genes(values), rank)
        observed = 1.0 * ~np.isnan(rank)
        return np.nan_to_num(rank - (observed.sum(axis=1, keepdims=True) + 1) / 2), observed
