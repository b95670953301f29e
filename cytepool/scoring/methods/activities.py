"""Activities of pathways and regulators, from a linear model of a sample's genes on their weights.

These scorers use the public hooks alone, as one outside the package would.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.labels import listing
from cytepool._storage.classes import saved
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.learned import Splitter
from cytepool.scoring.methods.joint_model import NEGLIGIBLE, JointModel
from cytepool.scoring.scorer import Scorer

CITATION = "Badia-i-Mompel et al. (2022), Bioinformatics Advances 2:vbac016"
# By the sets that mlm scored, why it left some out. That spares solving their model again.
_unscored: WeakKeyDictionary[MatchedSets, dict[str, str]] = WeakKeyDictionary()


@saved("ULM")
class ULM(Scorer):
    """Do this sample's genes rise and fall with one set's weights?

    Each sample's p values are regressed on the set's weights, which are zero outside the set. The
    score is the slope's t value, r √((p − 2) / (1 − r²)) for the correlation r. Genes are not
    independent, so it is a score, to be tested across samples, and not a test itself. As in ssGSEA,
    highly expressed sets score high everywhere.

    **Missing values** are refused.

    Badia-i-Mompel et al. (2022), Bioinformatics Advances 2:vbac016. In R: ``decoupleR::run_ulm``.
    The settings are those of `Scorer`.

    Examples
    --------
    >>> import pandas as pd
    >>> sample = pd.DataFrame({"A": [9.0], "B": [1.0], "C": [4.0], "D": [6.0]})
    >>> ULM().score(sample, {"TF": {"A": 1, "B": -1}}).scores.round(2).item()
    5.66
    """

    uses_weights = True
    display_name = "a univariate linear model"
    citation = CITATION

    def compute(self, values: Numbers, sets: MatchedSets, learned: Any) -> Floats:
        centred = _centred(values)
        return _slope_t(centred @ sets.matrix, (centred**2).sum(axis=1), sets)

    def compute_sparse(self, cells: sparse.csr_array, sets: MatchedSets, learned: Any) -> Floats:
        sums, squares = (
            np.add.reduceat(terms, cells.indptr[:-1]) for terms in (cells.data, cells.data**2)
        )
        means = sums / cells.shape[1]
        products = sets.by_gene.sums_of(cells) - np.outer(means, sets.by_gene.totals)
        total = squares - sums * means
        return _slope_t(products, total * (total > NEGLIGIBLE * squares), sets)

    def splitter(self, values: Numbers, sets: MatchedSets, learned: Any) -> Splitter:
        """In proportion to each member's weight times its distance from the sample's mean."""
        centred, scores = _centred(values), self.compute(values, sets, learned)

        def shares(index: int) -> Floats:
            terms = centred[:, sets[index]] * sets.weights[sets.span(index)]
            return _scaled_to(terms, scores[:, index])

        return shares

    def why_unscored(self, sets: MatchedSets, learned: Any) -> dict[str, str]:
        return dict.fromkeys(sets.names[np.isnan(_spread(sets))], "it weighs every gene alike")


@saved("MLM")
class MLM(Scorer):
    """Do this sample's genes follow one set's weights, once the other sets are allowed for?

    Each sample's values are regressed on the weights of all sets at once, and a set's score is its
    coefficient's t value. It therefore depends on which other sets are scored. Sets that cannot
    be told apart on the genes scored get no score and are named in `.dropped`; they stay in the
    model, so the others' scores are adjusted for them.

    **Missing values** are refused.

    Badia-i-Mompel et al. (2022), Bioinformatics Advances 2:vbac016. In R: ``decoupleR::run_mlm``.
    The settings are those of `Scorer`.

    Examples
    --------
    >>> import pandas as pd
    >>> sample = pd.DataFrame([[9.0, 1.0, 4.0, 6.0, 5.0]], columns=list("ABCDE"))
    >>> sets = {"TF1": {"A": 1, "B": -1}, "TF2": {"C": 1}, "copy of TF2": {"C": 2}}
    >>> MLM().score(sample, sets).to_frame().columns.tolist()
    ['TF1']
    """

    uses_weights = True
    scores_sets_together = True
    display_name = "a multivariate linear model"
    citation = CITATION

    def compute(self, values: Numbers, sets: MatchedSets, learned: Any) -> Floats:
        model = JointModel(sets)
        if sets not in _unscored:
            _unscored[sets] = _reasons(sets, model)
        return _joint_t(values, sets, model)

    def splitter(self, values: Numbers, sets: MatchedSets, learned: Any) -> Splitter:
        """As for `ULM`, on what is left of each gene once the other sets have explained theirs."""
        model = JointModel(sets)
        slopes = model.coefficients(_centred(values) @ sets.matrix)
        residuals = _centred(values - slopes @ sets.matrix.T)
        scores = _joint_t(values, sets, model)

        def shares(index: int) -> Floats:
            weights = sets.weights[sets.span(index)]
            fitted = np.outer(slopes[:, index], weights - weights.sum() / len(sets.genes))
            return _scaled_to((residuals[:, sets[index]] + fitted) * weights, scores[:, index])

        return shares

    def why_unscored(self, sets: MatchedSets, learned: Any) -> dict[str, str]:
        return _unscored[sets] if sets in _unscored else _reasons(sets, JointModel(sets))


def _reasons(sets: MatchedSets, model: JointModel) -> dict[str, str]:
    if model.residual_df < 1:
        reason = f"{len(sets):,} sets are too many for {len(sets.genes):,} genes; raise min_size"
        return dict.fromkeys(sets.names, reason)
    reasons = {}
    for index in np.flatnonzero(~model.determined):
        tied = np.abs(model.null_space @ model.null_space[index]) > 1e-8
        others = sets.names[tied].drop(sets.names[index], errors="ignore")
        partners = listing(others) if len(others) else "the intercept"
        reasons[sets.names[index]] = f"on the genes scored, it cannot be told from {partners}"
    return reasons


def _slope_t(products: Floats, total: Floats, sets: MatchedSets) -> Floats:
    """From the centred values' products with the weights, and their sum of squares."""
    spread, df = _spread(sets), len(sets.genes) - 2
    residual = total[:, None] - products**2 / spread
    residual[~(residual > NEGLIGIBLE * total[:, None])] = np.nan
    return products / np.sqrt(spread * residual / (df if df > 0 else np.nan))


def _joint_t(values: Numbers, sets: MatchedSets, model: JointModel) -> Floats:
    if model.residual_df < 1:
        return np.full((len(values), len(sets)), np.nan)
    centred, df = _centred(values), model.residual_df
    products = centred @ sets.matrix
    coefficients, total = model.coefficients(products), (centred**2).sum(axis=1)
    residual = total - (coefficients * products).sum(axis=1)
    residual[~(residual > NEGLIGIBLE * total)] = np.nan
    return coefficients / np.sqrt(np.outer(residual / df, model.unscaled_variances))


def _centred(values: Numbers) -> Floats:
    # Subtracting a value first makes a constant sample exactly zero.
    shifted = values - values[:, :1]
    return shifted - shifted.mean(axis=1, keepdims=True)


def _spread(sets: MatchedSets) -> Floats:
    """Each set's sum of squared weights about their mean over all genes; NaN if there is none."""
    squares = sets.matrix_of(sets.weights**2).sum(axis=0)
    spread = squares - sets.matrix.sum(axis=0) ** 2 / len(sets.genes)
    return np.where(spread > NEGLIGIBLE * squares, spread, np.nan)


def _scaled_to(terms: Floats, scores: Floats) -> Floats:
    sums = terms.sum(axis=1)
    return terms * np.divide(scores, sums, out=np.zeros(len(sums)), where=sums != 0)[:, None]
