"""From counts to log-CPM: TMM library sizes (Robinson and Oshlack 2010) and a prior count."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cytepool._common.arrays import Floats, Numbers
from cytepool._storage.classes import Stored, saved

RATIO_TRIM = 0.3
ABUNDANCE_TRIM = 0.05
PRIOR_COUNT = 2.0


@saved("Normalization", "baseline", "baseline_size", "centre", "mean_size")
@dataclass(frozen=True, eq=False)
class Normalization(Stored):
    """What TMM and log-CPM learn from a cohort, so that later samples can join its scale.

    Attributes
    ----------
    baseline
        The counts of the sample that every other is compared with.
    baseline_size
        That sample's library size.
    centre
        The geometric mean of the cohort's factors, which makes them multiply to one.
    mean_size
        The cohort's mean normalized library size, at which the prior count is 2.
    """

    baseline: Floats
    baseline_size: float
    centre: float
    mean_size: float

    @classmethod
    def learn(cls, counts: Numbers) -> tuple[Self, Floats]:
        """The normalization of samples x genes `counts`, and their normalized library sizes."""
        sizes = counts.sum(axis=1).astype(float)
        baseline = counts[_typical_sample(counts, sizes)].astype(float)
        factors = _trimmed_mean_ratios(counts, baseline)
        centre = np.exp(np.log(factors).mean())
        normalized = sizes * (factors / centre)
        return cls(baseline, baseline.sum(), centre, normalized.mean()), normalized

    def library_sizes(self, counts: Numbers) -> Floats:
        """Normalized library sizes of further samples, each independent of the others."""
        factors = _trimmed_mean_ratios(counts, self.baseline)
        # The baseline is cut down to the genes of the new data; its full size keeps the scale.
        factors *= self.baseline_size / self.baseline.sum()
        return counts.sum(axis=1) * (factors / self.centre)

    def log_cpm(self, counts: Numbers, library_sizes: Floats) -> Floats:
        """log2 counts per million, as edgeR's ``cpm(log=TRUE)`` gives them."""
        # As a share of the library the prior is one number, so every zero gets the same bits.
        prior = PRIOR_COUNT / self.mean_size
        return np.log2((counts / library_sizes[:, None] + prior) * (1e6 / (1 + 2 * prior)))


def _typical_sample(counts: Numbers, sizes: Floats) -> int:
    seen = counts.any(axis=0)
    quartiles = np.quantile(counts if seen.all() else counts[:, seen], 0.75, axis=1) / sizes
    if np.median(quartiles) == 0:
        return int(np.sqrt(counts).sum(axis=1).argmax())
    return int(np.abs(quartiles - quartiles.mean()).argmin())


def _trimmed_mean_ratios(counts: Numbers, baseline: Floats) -> Floats:
    """Each sample's TMM factor: the weighted, trimmed mean of its M values against the baseline."""
    factors = np.ones(len(counts))
    seen, baseline_size = baseline > 0, baseline.sum()
    for sample, row in enumerate(counts):
        both, size = seen & (row > 0), float(row.sum())
        observed, base = row[both].astype(float), baseline[both]
        if not len(observed):
            continue
        share, base_share = observed / size, base / baseline_size
        log_ratio = np.log2(share / base_share)
        abundance = np.log2(share) + np.log2(base_share)
        central = _is_central(log_ratio, RATIO_TRIM) & _is_central(abundance, ABUNDANCE_TRIM)
        if central.any() and np.abs(log_ratio).max() >= 1e-6:
            observed, base = observed[central], base[central]
            variance = (1 / observed - 1 / size) + (1 / base - 1 / baseline_size)
            factors[sample] = 2 ** np.average(log_ratio[central], weights=1 / variance)
    return factors


def _is_central(values: Floats, trim: float) -> np.ndarray:
    """Whether a value's rank, the mean rank for ties, survives trimming at both ends."""
    ordered = np.sort(values)
    cut = int(len(values) * trim)
    low, high = ordered[cut], ordered[-1 - cut]

    def tie_survives(value: float) -> bool:
        first, last = ordered.searchsorted(value) + 1, ordered.searchsorted(value, "right")
        return bool(cut + 1 <= (first + last) / 2 <= len(values) - cut)

    above = values >= low if tie_survives(low) else values > low
    return above & (values <= high if tie_survives(high) else values < high)
