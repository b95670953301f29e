"""UCell and AUCell: how many of a set's genes are among a cell's highest, and how high."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.checks import check_choice, check_number, check_whole
from cytepool._storage.classes import saved
from cytepool.data.cells.stream import CellStream
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.blocks import LazyRows
from cytepool.scoring.learned import Splitter
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.sparse import RankedCells
from cytepool.scoring.walk import rank_genes

AUC_SHARE = 0.05


class TopRanks(Scorer):
    """Adds up what each member gains from its place in the ranking, down to a `max_rank`."""

    needs_cohort = False
    takes_counts = True
    reads_in_place = True

    def learn(self, values: Numbers, sets: MatchedSets) -> dict[str, Any]:
        return self.limits(sets)

    def learn_sparse(self, cells: CellStream, sets: MatchedSets) -> dict[str, Any]:
        return self.limits(sets)

    def limits(self, sets: MatchedSets) -> dict[str, Any]:
        """The `max_rank`, and by set the `most` that its genes could gain."""
        raise NotImplementedError

    def gain(self, first: Floats, last: Floats, max_rank: int) -> Floats:
        """What a gene gains in a group of ties that fills these places."""
        raise NotImplementedError

    def compute(self, values: Numbers, sets: MatchedSets, learned: dict[str, Any]) -> Floats:
        def score(rows: slice) -> Floats:
            return self.compute_sparse(sparse.csr_array(values[rows], dtype=float), sets, learned)

        return LazyRows(len(values), score).computed(len(sets), threads=self.threads, label="ranks")

    def gains_by_gene(self, values: Numbers, max_rank: int) -> Floats:
        first, last = (rank_genes(-1.0 * values, ties) for ties in ("min", "max"))
        return self.gain(first, last, max_rank)


@saved("UCell", "max_rank", "down_weight", "absent")
@dataclass(kw_only=True, repr=False, eq=False)
class UCell(TopRanks):
    """Are a set's genes among the highest of this cell? A Mann-Whitney U, from 0 to 1.

    With M for `max_rank`, a gene of rank r from the top gains max(M − r, 0); ties take their mean
    rank. For k genes, u is their gains over the most that they could gain, kM − k(k + 1) / 2. The
    score is u of the up genes less `down_weight` times u of the down genes, and at least 0. A down
    gene has a negative weight, or is written as "CD4-". No score depends on another cell or set.

    **Missing values** are refused.

    Andreatta and Carmona (2021), Computational and Structural Biotechnology Journal 19:3796.
    In R: ``UCell::ScoreSignatures_UCell``. The settings of `Scorer` apply too.

    Parameters
    ----------
    max_rank
        Genes below this rank gain nothing. About the number of genes that a cell detects suits
        best. A set with more genes than this gets no score.
    down_weight
        How much the down genes count; R's ``w_neg``.
    absent
        A set's genes that the data lack count as not expressed ("impute"), or not at all ("skip").

    Examples
    --------
    >>> import pandas as pd
    >>> cell = pd.DataFrame({"A": [9], "B": [5], "C": [1], "D": [0], "E": [0]})
    >>> UCell(max_rank=4).score(cell, {"top": ["A", "B"], "low": ["C", "D"]}).scores.values
    array([[1. , 0.2]])
    """

    max_rank: int = 1500
    down_weight: float = 1
    absent: Literal["impute", "skip"] = "impute"

    uses_weights = True
    citation = "Andreatta and Carmona (2021), Computational and Structural Biotechnology J 19:3796"

    @property
    def counts_absent_genes(self) -> bool:
        return self.absent == "impute"

    def check_settings(self) -> None:
        super().check_settings()
        check_whole("max_rank", self.max_rank, minimum=2)
        check_number("down_weight", self.down_weight, minimum=0)
        check_choice("absent", self.absent, ["impute", "skip"])

    def limits(self, sets: MatchedSets) -> dict[str, Any]:
        max_rank = min(self.max_rank, len(sets.genes))
        n_down = sets.matrix_of(1.0 * (sets.weights < 0)).sum(axis=0)
        k = np.array([sets.sizes - n_down, n_down]) + (0 if sets.absent is None else sets.absent)
        most = np.where(k > 0, k * max_rank - k * (k + 1) / 2, np.inf)
        return {"max_rank": max_rank, "most": np.where(k.sum(axis=0) > max_rank, np.nan, most)}

    def gain(self, first: Floats, last: Floats, max_rank: int) -> Floats:
        return np.maximum(max_rank - (first + last) / 2, 0)

    def compute_sparse(
        self, cells: sparse.csr_array, sets: MatchedSets, learned: dict[str, Any]
    ) -> Floats:
        ranked, (most_up, most_down) = RankedCells(cells), learned["most"]
        up, down = sets.sides
        gain = partial(self.gain, max_rank=learned["max_rank"])
        scores = ranked.sums(gain, up)
        scores /= most_up
        if down is not None:
            lowered = ranked.sums(gain, down)
            scores = np.maximum(scores - self.down_weight * lowered / most_down, 0)
        return scores

    def splitter(self, values: Numbers, sets: MatchedSets, learned: dict[str, Any]) -> Splitter:
        """Each member's gain, on its side's scale; none where the score was raised to 0."""
        gains = self.gains_by_gene(values, learned["max_rank"])

        def shares(index: int) -> Floats:
            up, down = learned["most"][:, index]
            scale = np.where(sets.weights[sets.span(index)] > 0, 1 / up, -self.down_weight / down)
            parts = gains[:, sets[index]] * scale
            return parts * (parts.sum(axis=1, keepdims=True) > 0)

        return shares

    def why_unscored(self, sets: MatchedSets, learned: dict[str, Any]) -> dict[str, str]:
        reason = f"it has more genes than the max_rank of {learned['max_rank']:,}"
        return dict.fromkeys(sets.names[np.isnan(learned["most"][0])], reason)


@saved("AUCell", "max_rank")
@dataclass(kw_only=True, repr=False, eq=False)
class AUCell(TopRanks):
    """How quickly do a cell's highest genes take in a set? An area under a curve, from 0 to 1.

    With T for `max_rank`, the gene in place d from the top gains max(T − d, 0), and the score is
    the members' gains over the most that as many genes could gain. R puts ties in a random order;
    here each takes its mean gain over all orders. No score depends on another cell or set.

    **Missing values** are refused.

    Aibar et al. (2017), Nature Methods 14:1083. In R: ``AUCell::AUCell_run``.
    The settings of `Scorer` apply too.

    Parameters
    ----------
    max_rank
        Where the curve ends; by default after 5% of the genes. R's ``aucMaxRank``.

    Examples
    --------
    >>> import pandas as pd
    >>> cell = pd.DataFrame({"A": [9], "B": [5], "C": [5], "D": [0], "E": [0]})
    >>> AUCell(max_rank=3).score(cell, {"top": ["A"], "tied": ["B"]}).scores.values
    array([[1.  , 0.25]])
    """

    max_rank: int | None = None

    citation = "Aibar et al. (2017), Nature Methods 14:1083"

    def check_settings(self) -> None:
        super().check_settings()
        check_whole("max_rank", self.max_rank, minimum=2, optional=True)

    def limits(self, sets: MatchedSets) -> dict[str, Any]:
        n_genes = len(sets.genes)
        max_rank = min(self.max_rank or max(math.ceil(AUC_SHARE * n_genes), 2), max(n_genes, 2))
        most = _sum_to(max_rank - 1) - _sum_to(max_rank - 1 - sets.sizes)
        return {"max_rank": max_rank, "most": most}

    def gain(self, first: Floats, last: Floats, max_rank: int) -> Floats:
        return (_sum_to(max_rank - first) - _sum_to(max_rank - last - 1)) / (last - first + 1)

    def compute_sparse(
        self, cells: sparse.csr_array, sets: MatchedSets, learned: dict[str, Any]
    ) -> Floats:
        gain = partial(self.gain, max_rank=learned["max_rank"])
        scores = RankedCells(cells).sums(gain, sets.by_gene)
        scores /= learned["most"]
        return scores

    def splitter(self, values: Numbers, sets: MatchedSets, learned: dict[str, Any]) -> Splitter:
        """Each member's gain."""
        gains = self.gains_by_gene(values, learned["max_rank"])
        return lambda index: gains[:, sets[index]] / learned["most"][index]


def _sum_to(number: Any) -> Any:
    """1 + 2 + ... + number."""
    positive = np.maximum(number, 0)
    return positive * (positive + 1) / 2
