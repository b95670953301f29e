"""Drops reads of the deep samples, as if they had been sequenced like the shallow ones."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Integers, Numbers
from cytepool._common.parallel import run_each, run_on_threads
from cytepool._common.threads import threads_for
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.selection import Selection
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
from cytepool.design.sample_design import SampleDesign
from cytepool.inference.depth import side_means
from cytepool.scoring.cell_type import CellTypeScores

N_THINNINGS = 5
LEVEL_ENOUGH = 1.1  # the ratio of depths that thinning may leave between a contrast's sides
MIN_SHALLOW_DF = 0.25


def thinned_scores(
    scores: CellTypeScores, model: SampleDesign, design: Design, seed: int
) -> tuple[CellTypeScores, float]:
    """The mean of the scores over several thinnings, and the depth that was thinned to.

    The log of a low count is biased, so a shallow sample scores differently from a deep one of
    the same tissue. Thinning gives both the same bias, and the mean takes back its noise.
    """
    expression, frame = scores.expression(), scores.frame
    part, depths = expression.pseudobulks, expression.library_sizes
    assert part is not None
    assert depths is not None
    fitted = depths[expression.samples.get_indexer(model.samples)]
    ceiling = common_depth(fitted, model, design)

    def score(counts: Numbers) -> Floats:
        return scores.rescore(replace(part, counts=counts)).to_numpy()

    total, n_scores = np.zeros((2, *frame.shape))
    n_draws = _n_thinnings(model, shallow=fitted < 2.01 * ceiling)
    draws = list(thin(part.counts, part.genes, ceiling / depths, seed, n_draws))
    threads = threads_for(None, scores.scorer and scores.scorer.scoring_hooks)
    for again in run_each(score, draws, label="thinnings", threads=threads):
        # A small set is lost from a thinning that leaves too few of its genes any counts.
        total += np.nan_to_num(again)
        n_scores += ~np.isnan(again)
    mean = pd.DataFrame(
        total / np.where(n_scores > 0, n_scores, np.nan), frame.index, frame.columns
    )
    return replace(scores, frame=mean), ceiling


def at_equal_depth(
    expression: Expression, model: SampleDesign, design: Design, seed: int, log: DropLog
) -> tuple[Expression, float]:
    """The genes' values for a gene-set test, and the depth that was thinned to.

    One thinning gives shallow and deep samples the same bias and nearly the same noise. A mean of
    several would be less noisy than a shallow sample, and so could not swap labels with one.
    """
    part, depths = expression.pseudobulks, expression.library_sizes
    assert part is not None
    assert depths is not None
    ceiling = common_depth(depths, model, design)
    part = replace(part, counts=thin(part.counts, part.genes, ceiling / depths, seed, 1)[0])
    counted = np.asarray(part.counts.any(axis=0))
    log.add(
        "gene", part.genes[~counted], "no counts after thinning to equal depth", code="thinned_away"
    )
    return Selection().normalized_anew(part.take(genes=counted)), ceiling


def common_depth(depths: Floats, model: SampleDesign, design: Design) -> float:
    """The depth to thin a cell type to, so that the sides of all its contrasts are level."""
    contrasts = model.testable(design.contrasts, DropLog())
    return min(_level_depth(depths, model, contrast) for contrast in contrasts)


def _level_depth(depths: Floats, model: SampleDesign, contrast: Contrast) -> float:
    """The highest ceiling on the depths that levels a contrast's sides.

    It lies between the shallow side's typical depth and half of that, so that one failed library
    cannot drag all the others down to its own.
    """
    logs = np.log(depths)
    for ceiling in min(side_means(logs, model, contrast)) - np.linspace(0, np.log(2), 15):
        if np.ptp(side_means(np.minimum(logs, ceiling), model, contrast)) <= np.log(LEVEL_ENOUGH):
            break
    return float(np.exp(ceiling))


def thin(counts: Numbers, genes: pd.Index, shares: Floats, seed: int, n_draws: int) -> Numbers:
    """Draws x samples x genes. In each draw, a sample's reads survive with the chance `shares`.

    A sample's draws are seeded by its own counts, taken in the order of the genes' names, so the
    order and the names of the samples change nothing.
    """
    order, thinned = genes.argsort(), np.repeat(counts[None], n_draws, axis=0)
    # A draw must not turn on the last bits of a share, which the order of summation sets.
    rounded = shares.astype(np.float32)

    def thin_sample(sample: int) -> None:
        whole = np.rint(counts[sample, order]).astype("<i8")
        random = np.random.default_rng([seed, 0, zlib.crc32(whole.tobytes())])
        for draw, kept in zip(thinned, _draws(whole, float(rounded[sample]), random), strict=False):
            if kept.any():  # An empty library could not be normalized.
                draw[sample, order] = kept

    run_on_threads(thin_sample, np.flatnonzero(rounded < 1).tolist(), threads=None, label="")
    return thinned


def _draws(reads: Integers, share: float, random: np.random.Generator) -> Iterator[Integers]:
    """Thinnings that overlap as little as they can, so that a few have the mean of many."""
    rarer = min(share, 1 - share)  # of being kept and being dropped
    while True:
        unused = reads
        for turn in range(int(1 / max(rarer, 1e-9))):
            chance = min(rarer / (1 - turn * rarer), 1)
            if share <= 0.5:
                kept = picked = random.binomial(unused, chance)
            else:
                picked = unused - random.binomial(unused, 1 - chance)
                kept = reads - picked
            unused = unused - picked
            yield kept


def _n_thinnings(model: SampleDesign, shallow: np.ndarray) -> int:
    """One, where the shallow samples have no replicates.

    A mean of thinnings varies less than a shallow sample. Weights allow for that, but only if some
    residuals show by how much. A single thinning leaves all samples about equally noisy.
    """
    shallow_df = (1 - (model.basis[shallow] ** 2).sum(axis=1)).sum()
    return N_THINNINGS if shallow_df > MIN_SHALLOW_DF + 1e-9 else 1
