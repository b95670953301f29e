"""Scores that are weighted sums of standardized genes: combined z-scores and PLAGE."""

from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.parallel import chunks, run_on_threads
from cytepool._ext import components
from cytepool._storage.classes import saved
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.blocks import LazyRows
from cytepool.scoring.scorer import Scorer

# A block of sets holds about this many values: some tens of milliseconds.
VALUES_IN_BLOCK = 2**21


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
    display_name = "combined z-scores"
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
        z = _z_by_gene(values, moments)
        # Where two patterns are equally strong the start decides, so it follows the genes' names.
        start = pd.util.hash_array(sets.genes.to_numpy(), categorize=False) / 2.0**64 - 0.5

        def of_sets(block: slice) -> Floats:
            offsets = sets.offsets[block.start : block.stop + 1]
            members = sets.indices[offsets[0] : offsets[-1]]
            return components.first_loadings(z, members, offsets - offsets[0], start[members])

        blocks = chunks(len(sets), VALUES_IN_BLOCK // (sets.sizes.mean() * len(values)))
        parts = run_on_threads(of_sets, blocks, threads=self.threads, label="components")
        loadings, firsts = np.concatenate(parts), sets.offsets[:-1]
        direction, size = (np.add.reduceat(terms, firsts) for terms in (loadings, np.abs(loadings)))
        for index in np.flatnonzero(np.abs(direction) < 1e-9 * size).tolist():
            direction[index] = loadings[firsts[index] + sets.genes[sets[index]].argmin()]
        return loadings * np.where(direction < 0, -1, 1).repeat(sets.sizes)


def _z_by_gene(values: Numbers, moments: dict[str, Floats]) -> Floats:
    z = np.subtract(values.T, moments["mean"][:, None], order="C")
    z /= moments["sd"][:, None]
    return z
