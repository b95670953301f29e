"""Sums over groups of samples, along the last axis of an array."""

import numpy as np

from cytepool._common.arrays import Floats, Integers
from cytepool._ext import groups


class Grouping:
    """`codes` number each sample's group from 0."""

    def __init__(self, codes: Integers) -> None:
        self.codes, self.sizes = np.ascontiguousarray(codes, np.intp), np.bincount(codes)

    def sums(self, values: Floats) -> Floats:
        rows = np.ascontiguousarray(values, float).reshape(-1, len(self.codes))
        sums = groups.sums(rows, self.codes, len(self.sizes))
        return sums.reshape(*values.shape[:-1], len(self.sizes))

    def spread(self, by_group: Floats) -> Floats:
        """Each sample's value of its group."""
        return by_group.take(self.codes, axis=-1)
