"""A set's mean expression, less that of control genes."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.checks import check_whole
from cytepool._storage.classes import saved
from cytepool.data.cells.stream import CellStream
from cytepool.data.genes.matching import MatchedSets
from cytepool.data.genes.memberships import Memberships
from cytepool.scoring.learned import Splitter
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.walk import rank_genes


@saved("ModuleScore", "n_bins")
@dataclass(kw_only=True, repr=False, eq=False)
class ModuleScore(Scorer):
    """Are a set's genes higher in this cell than other genes of like abundance?

    The genes are put into bins by their mean over all cells. The score is the members' mean value,
    less that of the controls: every other gene in a bin that holds a member. scanpy and Seurat
    draw some of those at random; taking all leaves nothing to chance. It needs log-normalized
    values, and depends on the other cells through the bins alone.

    **Missing values** are refused.

    Tirosh et al. (2016), Science 352:189. In scanpy: ``tl.score_genes`` with a huge ``ctrl_size``.
    The settings of `Scorer` apply too.

    Parameters
    ----------
    n_bins
        The number of bins, counted as scanpy does: the last holds only what is left over.

    Examples
    --------
    >>> import pandas as pd
    >>> cells = pd.DataFrame({"A": [3.0, 0.0], "B": [1.0, 2.0], "C": [0.0, 0.5]})
    >>> ModuleScore(n_bins=3).score(cells, {"A": ["A"]}).to_frame()["A"].tolist()
    [2.0, -2.0]
    """

    n_bins: int = 25

    needs_cohort = False  # which keeps the genes that no cell expresses among the controls
    display_name = "module scores"
    citation = "Tirosh et al. (2016), Science 352:189"

    def check_settings(self) -> None:
        super().check_settings()
        check_whole("n_bins", self.n_bins, minimum=2)

    def learn(self, values: Numbers, sets: MatchedSets) -> dict[str, Any]:
        return self._bins(values.mean(axis=0), sets)

    def learn_sparse(self, cells: CellStream, sets: MatchedSets) -> dict[str, Any]:
        learned = self._bins(reduce(np.add, cells.map(_gene_totals)) / len(cells), sets)
        return learned | {"bins": Memberships(learned["bins"])}

    def compute(self, values: Numbers, sets: MatchedSets, learned: dict[str, Any]) -> Floats:
        return _scores(values @ sets.matrix, values @ learned["bins"], sets, learned)

    def compute_sparse(
        self, cells: sparse.csr_array, sets: MatchedSets, learned: dict[str, Any]
    ) -> Floats:
        return _scores(sets.by_gene.sums_of(cells), learned["bins"].sums_of(cells), sets, learned)

    def splitter(self, values: Numbers, sets: MatchedSets, learned: dict[str, Any]) -> Splitter:
        """Each member's distance from the controls' mean, over the number of members."""
        scores = self.compute(values, sets, learned)

        def shares(index: int) -> Floats:
            members = values[:, sets[index]]
            return (
                members - members.mean(axis=1, keepdims=True) + scores[:, [index]]
            ) / members.shape[1]

        return shares

    def why_unscored(self, sets: MatchedSets, learned: dict[str, Any]) -> dict[str, str]:
        reason = "its genes' bins hold no other gene to serve as a control; lower n_bins"
        return dict.fromkeys(sets.names[np.isnan(learned["n_controls"])], reason)

    def _bins(self, means: Floats, sets: MatchedSets) -> dict[str, Any]:
        # Rounding keeps the order of addition from parting two genes of one mean.
        rank = rank_genes([means.round(12)], ties="min")[0].astype(int)
        of_gene = rank // max(round(len(rank) / (self.n_bins - 1)), 1)
        bins = sparse.csr_array((np.ones(len(rank)), (np.arange(len(rank)), of_gene)))
        used = sparse.csr_array(1.0 * (sets.matrix.T @ bins > 0))
        n_controls = used @ np.bincount(of_gene) - sets.sizes
        return {"bins": bins, "used": used, "n_controls": np.where(n_controls, n_controls, np.nan)}


def _gene_totals(cells: sparse.csr_array) -> Numbers:
    return np.ones(cells.shape[0]) @ cells


def _scores(members: Floats, by_bin: Floats, sets: MatchedSets, learned: dict[str, Any]) -> Floats:
    controls = (learned["used"] @ by_bin.T).T - members
    return members / sets.sizes - controls / learned["n_controls"]
