"""Scores a cell type again as if its deep samples had been sequenced like its shallow ones."""

import secrets
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.arrays import Floats, Numbers
from cytepool._common.parallel import run_each
from cytepool.data.cell_types import CellType
from cytepool.data.cohort import Cohort, Pseudobulks
from cytepool.data.dropped import DropLog
from cytepool.data.gene_sets import GeneSets
from cytepool.data.matching import MatchedSets
from cytepool.data.normalization import Normalization
from cytepool.linear_models.contrasts import Contrast
from cytepool.linear_models.depth import side_means
from cytepool.linear_models.design import Design
from cytepool.linear_models.fit import LinearFit
from cytepool.linear_models.model import Model
from cytepool.scoring.problem import Problem, read_only
from cytepool.scoring.reference import FittedScorer
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.scores import PathwayScores

N_THINNINGS = 12
LEVEL_ENOUGH = 1.1  # the ratio of depths that thinning may leave between a contrast's sides
MIN_SHALLOW_DF = 0.25


@dataclass(frozen=True, eq=False)
class ScoredCellType:
    """One cell type's scores, and what they were made from. A matrix's have no `pseudobulks`."""

    name: CellType
    scores: pd.DataFrame
    sets: MatchedSets
    pseudobulks: Pseudobulks | None
    scorer: Scorer | FittedScorer | None
    gene_sets: GeneSets

    @classmethod
    def of(cls, scores: PathwayScores, name: CellType) -> "ScoredCellType":
        cube = scores.cube
        return cls(
            name,
            scores.to_frame(name),
            scores._sets(name),
            None if cube is None else cube._pseudobulks(str(name)),
            scores.scorer,
            scores._matched[name],
        )

    def thinned_scores(self, fit: LinearFit, seed: int) -> tuple[pd.DataFrame, float]:
        """The mean of the scores over several thinnings, and the depth that was thinned to.

        The log of a low count is biased, so a shallow sample scores differently from a deep one of
        the same tissue. Thinning gives both the same bias, and the mean takes back its noise.
        """
        assert self.pseudobulks is not None
        model, cohort = fit._model, self._pose(self.pseudobulks)[1].cohort
        part, depths = cohort.pseudobulks, cohort.library_sizes
        assert part is not None
        assert depths is not None
        fitted = depths[cohort.samples.get_indexer(model.samples)]
        ceiling = common_depth(fitted, model, fit.design)

        def score(draw: int) -> Floats:
            counts = thin(part.counts, part.genes, ceiling / depths, seed, draw)
            return self._score(replace(part, counts=counts)).reindex_like(self.scores).to_numpy()

        total, n_scores = np.zeros((2, *self.scores.shape))
        draws = range(_n_thinnings(model, shallow=fitted < 2.01 * ceiling))
        for scores in run_each(score, draws, label="thinnings"):
            # A small set is lost from a thinning that leaves too few of its genes any counts.
            total += np.nan_to_num(scores)
            n_scores += ~np.isnan(scores)
        mean = total / np.where(n_scores > 0, n_scores, np.nan)
        thinned = pd.DataFrame(mean, self.scores.index, self.scores.columns)
        thinned.attrs = self.scores.attrs
        return thinned, ceiling

    def _score(self, part: Pseudobulks) -> pd.DataFrame:
        """Scores the genes that passed the filter before thinning; a reference fixes its own."""
        if isinstance(self.scorer, Scorer):
            cohort = self.scorer._selection().normalized(part, *Normalization.learn(part.counts))
            scorer, problem = self._pose(cohort)
        else:
            scorer, problem = self._pose(part)
        scored = problem.solve(scorer, DropLog())
        return pd.DataFrame(scored.scores, index=scored.samples, columns=problem.sets.names)

    def _pose(self, part: Pseudobulks | Cohort) -> tuple[Scorer, Problem]:
        if self.scorer is None:
            raise ValueError(
                f"Adjusting for depth scores {self.name} again, and these scores were loaded "
                "without their scorer. Import its class before loading them, score the cube again, "
                "or give depth='ignore'."
            )
        return self.scorer._pose(part, self.gene_sets, DropLog(self.name))


def chosen_seed(seed: int | None) -> int:
    """The seed that was given, or for None a fresh one, which the result then records."""
    return secrets.randbits(32) if seed is None else int(seed)


def common_depth(depths: Floats, model: Model, design: Design) -> float:
    """The depth to thin a cell type to, so that the sides of all its contrasts are level."""
    contrasts = model.testable(design.contrasts, DropLog())
    return min(_level_depth(depths, model, contrast) for contrast in contrasts)


def _level_depth(depths: Floats, model: Model, contrast: Contrast) -> float:
    """The highest ceiling on the depths that levels a contrast's sides.

    It lies between the shallow side's typical depth and half of that, so that one failed library
    cannot drag all the others down to its own.
    """
    logs = np.log(depths)
    for ceiling in min(side_means(logs, model, contrast)) - np.linspace(0, np.log(2), 15):
        if np.ptp(side_means(np.minimum(logs, ceiling), model, contrast)) <= np.log(LEVEL_ENOUGH):
            break
    return float(np.exp(ceiling))


def thin(counts: Numbers, genes: pd.Index, shares: Floats, seed: int, draw: int) -> Numbers:
    """A copy of the counts in which each read of a sample survives with the chance `shares`.

    A sample's draws are seeded by its own counts, taken in the order of the genes' names, so the
    order and the names of the samples change nothing.
    """
    order, thinned = genes.argsort(), counts.copy()
    # A draw must not turn on the last bits of a share, which the order of summation sets.
    rounded = shares.astype(np.float32)
    for sample in np.flatnonzero(rounded < 1):
        whole = np.rint(counts[sample, order]).astype("<i8")
        random = np.random.default_rng([seed, draw, zlib.crc32(whole.tobytes())])
        kept = random.binomial(whole, rounded[sample])
        if kept.any():  # An empty library could not be normalized.
            thinned[sample, order] = kept
    return thinned


def _n_thinnings(model: Model, shallow: np.ndarray) -> int:
    """One, where the shallow samples have no replicates.

    A mean of thinnings varies less than a shallow sample. Weights allow for that, but only if some
    residuals show by how much. A single thinning leaves all samples about equally noisy.
    """
    shallow_df = (1 - (model.basis[shallow] ** 2).sum(axis=1)).sum()
    return N_THINNINGS if shallow_df > MIN_SHALLOW_DF + 1e-9 else 1


def with_thinned(scores: PathwayScores, thinned: dict[CellType, pd.DataFrame]) -> PathwayScores:
    """The scores with some cell types' replaced. No counts give these, so they keep no cube."""
    values: xr.DataArray = scores.scores.copy()
    for name, frame in thinned.items():
        place = {"cell_type": name, "sample": list(frame.index), "gene_set": list(frame.columns)}
        values.loc[place] = frame.to_numpy()
    return replace(
        scores,
        scores=values.copy(data=read_only(values.to_numpy())),
        settings=scores.settings | {"thinned": list(thinned)},
        scorer=None,
        cube=None,
    )
