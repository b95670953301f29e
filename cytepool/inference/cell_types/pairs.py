"""The levels of gene sets in two cell types, on one scale of log fold changes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.labels import count
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.design.design import Design
from cytepool.inference.cell_types.counts import GENE_VARIANCE, CompactCounts

# Fewer genes cannot tell a change in a set from a change in the library's size.
MIN_SHARED_GENES = 20
# In robust standard deviations: a gene that responds more is no yardstick of a library's size.
STABLE_WITHIN = 2.5


@dataclass(frozen=True, eq=False)
class PairLevels:
    """`levels` is 2 x sets x samples, in log2. A set of weight zero was not measured."""

    samples: Integers
    genes: Flags
    levels: Floats
    weights: Floats
    noise: Floats  # by set, the variance that its reads and its size lead one to expect


@dataclass(frozen=True, eq=False)
class PairMeasurer:
    """Measures the sets in a pair of cell types, on the samples and genes that both have."""

    members: sparse.csc_array  # sets x genes
    samples: pd.Index
    design: Design
    min_size: int

    def __call__(self, pair: tuple[CompactCounts, CompactCounts]) -> PairLevels | CannotAnalyse:
        try:
            return self.measure(*pair)
        except CannotAnalyse as reason:
            return reason

    def measure(self, first: CompactCounts, second: CompactCounts) -> PairLevels:
        samples, genes, counts, by_sample, by_gene = _shared_counts(first, second)
        contrasts = self._contrasts(samples).astype(counts.dtype)
        # A gene has one weight in both types: the precision of its difference between them.
        weights = 1 / ((len(samples) / by_gene).sum(axis=0) + GENE_VARIANCE)
        sizes = _library_sizes(counts, by_sample, weights, contrasts)
        gains = weights / _mean_rates(counts, sizes)

        members = self.members[:, genes]
        columns = np.column_stack([np.ones_like(weights), weights, *(gains * weights)])
        n_genes, set_weights, *of_one_read = (members @ columns).T
        measured = n_genes >= self.min_size
        totals = np.where(measured, set_weights, 1)
        # In this unit, a weighted sum is as noisy as a count.
        one_read = np.where(measured, np.array(of_one_read) / totals, 1)
        counts *= gains[:, :, None]
        reads = np.array([members @ of_type for of_type in counts])
        reads /= one_read[:, :, None]
        depths = (totals / one_read)[:, :, None] * sizes[:, None, :]
        noise = _sums(1 / (reads + 1)).sum(axis=0) / len(samples) + GENE_VARIANCE / n_genes.clip(1)
        return PairLevels(samples, genes, log_levels(reads, depths), set_weights * measured, noise)

    def _contrasts(self, samples: Integers) -> Floats:
        """Samples x comparisons: the weights by which the contrasts add up the samples."""
        model = self.design.model(self.samples[samples])
        testable = model.testable(self.design.contrasts, DropLog())
        if not model.df_residual:
            raise CannotAnalyse(
                "the samples that have both leave the design no replicates", code="no_replicates"
            )
        return model.basis @ model.in_basis(np.vstack([contrast.rows for contrast in testable])).T


def log_levels(reads: Floats, depths: Floats) -> Floats:
    """log2(reads / depths) of two cell types, with the same bias in both.

    The logarithm of few reads levels off, and sooner in the shallower type. So the deeper one takes
    about the mean that log(reads + 1/2) would have if it were thinned to the other's depth.
    """
    least = depths.min(axis=0)
    kept = np.divide(least, depths, out=depths)
    reads *= kept
    reads += (kept + (1 - kept) * np.exp(-reads.clip(0, 30))) / 2
    reads /= least
    return np.log2(reads, out=reads)


def _shared_counts(
    first: CompactCounts, second: CompactCounts
) -> tuple[Integers, Flags, Floats, Floats, Floats]:
    """The samples and genes that have counts in both types, and those as 2 x genes x samples.

    Their totals by sample and by gene follow.
    """
    samples, genes = np.flatnonzero(first.samples & second.samples), first.genes & second.genes
    if not len(samples):
        raise CannotAnalyse("no sample has enough cells of both", code="too_few_shared_samples")
    counts = np.empty((2, genes.sum(), len(first.samples)), np.float32)
    for shared, side in zip(counts, (first, second), strict=True):
        # Unless it may clip, `take` works on a copy.
        side.counts.take(np.flatnonzero(genes[side.genes]), axis=0, out=shared, mode="clip")
    counts = counts if len(samples) == len(first.samples) else counts.take(samples, axis=2)
    by_sample, by_gene = _totals(counts)
    has_reads, is_seen = by_sample.all(axis=0), by_gene.all(axis=0)
    if not (has_reads.all() and is_seen.all()):
        genes[genes], samples = is_seen, samples[has_reads]
        counts = counts.compress(is_seen, axis=1).compress(has_reads, axis=2)
        by_sample, by_gene = _totals(counts)
    if genes.sum() < MIN_SHARED_GENES:
        raise CannotAnalyse(
            f"too few genes have enough counts in both: {count(genes.sum(), 'gene')}, where "
            f"{MIN_SHARED_GENES} are needed",
            code="too_few_shared_genes",
        )
    return samples, genes, counts, by_sample, by_gene


def _sums(values: Floats) -> Floats:
    # Along the last axis. BLAS is several times as fast as `sum` along so short a one.
    return values @ np.ones(values.shape[-1], values.dtype)


def _by_sample(counts: Floats, gains: Floats) -> Floats:
    # With so small an output, @ would not let other threads run.
    return np.array(list(map(np.dot, gains, counts)))


def _totals(counts: Floats) -> tuple[Floats, Floats]:
    return _by_sample(counts, np.ones(counts.shape[:2], counts.dtype)), _sums(counts)


def _mean_rates(counts: Floats, sizes: Floats) -> Floats:
    # Each sample counts alike, or a type that grows in one group would mix its genes differently.
    return (counts @ (1 / sizes)[:, :, None])[:, :, 0] / sizes.shape[1]


def _library_sizes(counts: Floats, totals: Floats, weights: Floats, contrasts: Floats) -> Floats:
    """2 x samples: the weighted mean of the stable genes' counts, each over its own mean."""

    def sizes_by(gene_weights: Floats, earlier: Floats) -> Floats:
        gains = gene_weights / gene_weights.sum() / _mean_rates(counts, earlier)
        sizes = _by_sample(counts, gains)
        return np.where(sizes > 0, sizes, earlier)

    sizes = sizes_by(weights, totals)
    responses = counts @ (contrasts / sizes[:, :, None]) / _mean_rates(counts, sizes)[:, :, None]
    responses = np.hstack([*responses, responses[0] - responses[1]]).T
    distances = np.abs(responses - np.median(responses, axis=1, keepdims=True)) * np.sqrt(weights)
    spreads = 1.4826 * np.median(distances, axis=1, keepdims=True)
    furthest = (distances / np.maximum(spreads, 1e-12)).max(axis=0)
    return sizes_by(weights * (furthest <= max(STABLE_WITHIN, np.median(furthest))), sizes)
