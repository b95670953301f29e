"""Which units may trade places under a design, and the ways in which they can."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cytepool._common.arrays import Floats, Integers
from cytepool._common.errors import advice
from cytepool._common.labels import count
from cytepool.data.dropped import CannotAnalyse
from cytepool.design.sample_design import TOLERANCE

# Strata make a test exact, but freeze whatever part of the contrast lies between them. A further
# factor splits them only if this share of the contrast can still move; else it is a covariate.
MOVABLE_FOR_A_FACTOR = 0.9
# Blocks of unequal size never trade places. With less than this share left, the test is refused.
MOVABLE_FOR_BLOCKS = 0.5


@dataclass(frozen=True, eq=False)
class Permutations:
    """The relabellings of the units within strata.

    A relabelling gives each unit the index of the unit whose row of the design it takes.
    """

    strata: Integers
    kinds: Integers  # units with equal rows of the design are of one kind
    covariates: Floats  # an orthonormal basis of the nuisance terms that vary within strata
    factors: list[str]

    @classmethod
    def of(
        cls,
        columns: Floats,
        nuisance: Floats,
        direction: Floats,
        groupings: dict[str, Integers],
        block_sizes: Integers | None,
    ) -> Self:
        def movable(strata: Integers) -> float:
            return float(((direction - group_means(direction, strata)[strata]) ** 2).sum())

        strata, factors = np.zeros(len(direction), dtype=np.intp), []
        if not _is_nuisance(strata, nuisance).all():
            raise CannotAnalyse(
                "it tests a mean, or has no intercept beside it, and permuting samples leaves a "
                "mean as it is",
                advice("; use fry"),
                code="cannot_permute",
            )
        if block_sizes is not None and np.ptp(block_sizes):
            strata, factors = _renumbered(block_sizes), ["block size"]
            if movable(strata) < MOVABLE_FOR_BLOCKS:
                raise CannotAnalyse(
                    "only blocks with equally many samples can swap their labels, and too few of "
                    "those lie on both sides of the contrast",
                    advice("; score the sets and use limma"),
                    code="cannot_permute",
                )
        # The levels that the contrast compares stay together; each other level stands apart.
        partitions = {
            name: _renumbered(np.where(_is_nuisance(codes, nuisance)[codes], codes, -1))
            for name, codes in groupings.items()
        }
        finest_first = sorted(
            partitions.items(), key=lambda item: (-item[1].max(), np.bincount(item[1]).min())
        )
        enough = MOVABLE_FOR_A_FACTOR * movable(strata)
        for name, codes in finest_first:
            finer = _crossed(strata, codes)
            if finer.max() > strata.max() and movable(finer) >= enough:
                whole = codes.max() == groupings[name].max()
                strata = finer
                factors.append(name if whole else f"the compared levels of {name}")

        varying = nuisance - group_means(nuisance, strata)[strata]
        _, sizes, axes = np.linalg.svd(varying, full_matrices=False)
        rows = np.round(columns / np.abs(columns).max(axis=0), 10)
        kinds = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
        return cls(strata, kinds, nuisance @ axes[sizes > TOLERANCE].T, factors)

    @property
    def words(self) -> str:
        named = " and ".join(self.factors)
        named = named if len(self.factors) < 4 else count(self.strata.max() + 1, "group")
        within = f" within {named}" if named else ""
        return f"permutations{within}" + (" (Freedman-Lane)" if self.covariates.size else "")

    @property
    def total(self) -> int:
        """The number of distinct relabellings, the observed one among them."""
        within = math.prod(map(math.factorial, np.bincount(self.strata)))
        alike = np.bincount(_crossed(self.strata, self.kinds))
        return within // math.prod(map(math.factorial, alike))

    def random(self, seed: int, rows: slice) -> Integers:
        """Those rows of an endless list of random relabellings."""
        shuffled = np.argsort(self.strata + uniforms(seed, rows, len(self.strata)), kind="stable")
        orders = np.empty_like(shuffled)
        orders[:, np.argsort(self.strata, kind="stable")] = shuffled
        return orders

    def enumerated(self, rows: slice) -> Integers:
        """Those rows of the list of all relabellings other than the observed one."""
        numbers = np.arange(rows.start, rows.stop) + 1
        orders = np.empty((len(numbers), len(self.strata)), dtype=np.intp)
        for stratum in range(self.strata.max() + 1):
            units = np.flatnonzero(self.strata == stratum)
            units = units[np.argsort(self.kinds[units], kind="stable")]
            _, first, sizes = np.unique(self.kinds[units], return_index=True, return_counts=True)
            ways = math.factorial(len(units)) // math.prod(map(math.factorial, sizes))
            numbers, in_stratum = np.divmod(numbers, ways)
            orders[:, units] = units[first][_arrangements(in_stratum, sizes, ways)]
        return orders


def uniforms(seed: int, rows: slice, width: int) -> Floats:
    """Rows of one endless table of random numbers, so that no row depends on how work is split."""
    stream = np.random.PCG64(seed)
    stream.advance(rows.start * int(width))
    return np.random.Generator(stream).random((rows.stop - rows.start, width))


def group_means(values: Floats, codes: Integers) -> Floats:
    """The mean row of each group; `codes` number the groups from 0, without gaps."""
    sizes = np.bincount(codes)
    sums = np.add.reduceat(values[np.argsort(codes, kind="stable")], np.cumsum(sizes) - sizes)
    return (sums.T / sizes).T


def _arrangements(numbers: Integers, sizes: Integers, ways: int) -> Integers:
    """The `numbers`-th, in dictionary order, of the `ways` to arrange items of several kinds."""
    rows, length = np.arange(len(numbers)), sizes.sum()
    left, remaining = np.tile(sizes, (len(rows), 1)), np.full(len(rows), ways)
    kinds = np.empty((len(rows), length), dtype=np.intp)
    for place in range(length):
        by_next = remaining[:, None] * left // (length - place)
        ends = by_next.cumsum(axis=1)
        kinds[:, place] = chosen = (ends <= numbers[:, None]).sum(axis=1)
        remaining = by_next[rows, chosen]
        numbers = numbers - ends[rows, chosen] + remaining
        left[rows, chosen] -= 1
    return kinds


def _crossed(first: Integers, second: Integers) -> Integers:
    return _renumbered(first * (second.max() + 1) + second)


def _renumbered(codes: Integers) -> Integers:
    return np.unique(codes, return_inverse=True)[1]


def _is_nuisance(codes: Integers, nuisance: Floats) -> np.ndarray:
    """For each group, whether the null hypothesis lets it have a level of its own."""
    explained = np.bincount(codes) * (group_means(nuisance, codes) ** 2).sum(axis=1)
    return explained > 1 - TOLERANCE
