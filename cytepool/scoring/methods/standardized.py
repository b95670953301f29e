"""Scores that are weighted sums of standardized genes: combined z-scores and PLAGE."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.parallel import chunks, run_each
from cytepool.data.matching import MatchedSets
from cytepool.scoring.blocks import LazyRows
from cytepool.scoring.scorer import Scorer
from cytepool.storage.classes import saved


class StandardizedSum(Scorer):
    """Standardizes each gene over the cohort, and adds a set's genes with `loadings`."""

    needs_cohort = True
    competitive = False

    def loadings(self, values: Numbers, sets: MatchedSets, moments: dict[str, Floats]) -> Floats:
        """One factor for each entry of ``sets.indices``."""
        raise NotImplementedError

    def learn(self, values: Numbers, sets: MatchedSets) -> dict[str, Any]:
        mean, sd = np.empty((2, values.shape[1]))
        for genes in chunks(values.shape[1], 2**17 // len(values)):
            block = values[:, genes]
            mean[genes], sd[genes] = block.mean(axis=0), block.std(axis=0, ddof=1)
        if (gaps := np.isnan(mean)).any():
            mean[gaps] = np.nanmean(values[:, gaps], axis=0)
            sd[gaps] = np.nanstd(values[:, gaps], axis=0, ddof=1)
        moments: dict[str, Floats] = {"mean": mean, "sd": sd}
        return moments | {"loadings": self.loadings(values, sets, moments)}

    def compute(self, values: Numbers, sets: MatchedSets, learned: dict[str, Any]) -> Floats:
        loadings = sets.matrix_of(learned["loadings"]).T
        scores = LazyRows(
            len(values), lambda rows: (loadings @ _z_by_gene(values[rows], learned)).T
        )
        return scores.computed(len(sets), threads=self.threads, label="sums")

    def shares(
        self, values: Numbers, sets: MatchedSets, learned: dict[str, Any], index: int
    ) -> Floats:
        """Each member's z-score times its loading."""
        genes = sets[index]
        z = (values[:, genes] - learned["mean"][genes]) / learned["sd"][genes]
        return z * learned["loadings"][sets.span(index)]


@saved("CombinedZScores")
class CombinedZScores(StandardizedSum):
    """How far are a set's genes, together, from their cohort means in this sample?

    Each gene is standardized over its observed samples; the score is Σ z / √k over the k members.
    Independent standard normal genes give a standard normal score, and correlated genes a wider
    one. A sample is compared with other samples, and a gene never with other genes.

    **Missing values:** a sample that lacks a member gets NaN for that set.

    Lee et al. (2008), PLoS Computational Biology 4:e1000217.
    In R: ``GSVA::gsva(zscoreParam(...))``. The settings are those of `Scorer`.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"A": [1.0, 2.0, 3.0], "B": [10.0, 20.0, 30.0]})
    >>> CombinedZScores().score(data, {"AB": ["A", "B"]}).to_frame()["AB"].round(3).tolist()
    [-1.414, 0.0, 1.414]
    """

    takes_missing_values = True
    citation = "Lee et al. (2008), PLoS Computational Biology 4:e1000217"

    def loadings(self, values: Numbers, sets: MatchedSets, moments: dict[str, Floats]) -> Floats:
        return np.repeat(1 / np.sqrt(sets.sizes), sets.sizes)


@saved("PLAGE")
class PLAGE(StandardizedSum):
    """Where does this sample lie along the strongest pattern that a set's genes share?

    The score is the first right singular vector of the set's standardized genes x samples matrix:
    it has mean zero and length one. Genes that move in opposite ways add up rather than cancel,
    and the pattern need not be the one that you study.

    The sign makes the score correlate positively with the members' average z-score. Where that
    correlation is zero, as for two opposed genes, the gene whose name sorts first counts upwards.

    **Missing values** are refused.

    Tomfohr, Lu and Kepler (2005), BMC Bioinformatics 6:225.
    In R: ``GSVA::gsva(plageParam(...))``. The settings are those of `Scorer`.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"A": [1.0, 2.0, 3.0], "B": [30.0, 20.0, 10.0]})
    >>> PLAGE().score(data, {"AB": ["A", "B"]}).to_frame()["AB"].round(3).tolist()
    [-0.707, 0.0, 0.707]
    """

    citation = "Tomfohr, Lu and Kepler (2005), BMC Bioinformatics 6:225"

    def loadings(self, values: Numbers, sets: MatchedSets, moments: dict[str, Floats]) -> Floats:
        z, names = _z_by_gene(values, moments), sets.genes.to_numpy()

        def of_set(genes: np.ndarray) -> Floats:
            loadings = _first_component(z[genes])
            direction = loadings.sum()
            if abs(direction) < 1e-9 * np.abs(loadings).sum():
                direction = loadings[names[genes].argmin()]
            return -loadings if direction < 0 else loadings

        return np.concatenate(list(run_each(of_set, list(sets), label="components")))


def _z_by_gene(values: Numbers, moments: dict[str, Floats]) -> Floats:
    z = np.subtract(values.T, moments["mean"][:, None], order="C")
    z /= moments["sd"][:, None]
    return z


def _first_component(z: Floats) -> Floats:
    """The genes' loadings that give the first right singular vector of genes x samples `z`."""
    # The top eigenvector of the smaller Gram matrix is all that is needed.
    by_gene = len(z) <= z.shape[1]
    gram = z @ z.T if by_gene else z.T @ z
    squares, vector, found, _, failed = lapack.dsyevr(gram.T, range="I", il=len(gram), iu=len(gram))
    if failed or not found:  # LAPACK's search by index can miss a repeated eigenvalue.
        squares, vector = (part[..., ::-1] for part in np.linalg.eigh(gram))
    return vector[:, 0] / np.sqrt(squares[0]) if by_gene else z @ vector[:, 0] / squares[0]
