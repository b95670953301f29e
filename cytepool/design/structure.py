"""A model matrix whose columns can be reasoned about."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Variable:
    """One ingredient of a formula: a factor with `codes`, or a covariate with `means`.

    A covariate's `levels` number its columns, of which a spline has several.
    """

    name: str
    levels: list[str]
    codes: Integers | None = None
    means: Floats | None = None
    alias: str | None = None  # "donor" for C(donor)
    reference: int = 0  # the level with which the others are compared by default
    columns: tuple[str, ...] = ()  # of the sample table
    is_condition: bool = False  # such as I(age > 50)

    @property
    def is_factor(self) -> bool:
        return self.codes is not None

    @property
    def is_slope(self) -> bool:
        return not self.is_factor and len(self.levels) == 1


@dataclass(frozen=True, eq=False)
class ColumnGroup:
    """Neighbouring columns of a term: a product of variables, each coded as levels x columns."""

    term: str
    codings: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Structure:
    """A model matrix, and how its columns come from the variables."""

    matrix: pd.DataFrame
    variables: dict[str, Variable]
    groups: list[ColumnGroup]
    last_term: list[str]

    @property
    def term_of_column(self) -> list[str]:
        sizes = [np.prod([c.shape[1] for c in g.codings.values()], dtype=int) for g in self.groups]
        return [group.term for group, n in zip(self.groups, sizes, strict=True) for _ in range(n)]

    def row(self, levels: Mapping[str, str]) -> Floats:
        """The combination of coefficients that stands for some levels, or for a slope.

        Other factors are averaged with equal weights, and other covariates held at their means.
        """
        slopes = {name for name in levels if not self.variables[name].is_factor}
        parts = []
        for group in self.groups:
            coded = [self._weights(name, levels) @ coding for name, coding in group.codings.items()]
            # Within a product, the first variable's columns vary fastest.
            columns: Floats = reduce(np.kron, reversed(coded), np.array([1.0]))
            parts.append(columns * (slopes <= group.codings.keys()))
        return np.concatenate(parts)

    def _weights(self, name: str, levels: Mapping[str, str]) -> Floats:
        variable = self.variables[name]
        if name in levels:
            return np.array([float(level == levels[name]) for level in variable.levels])
        if variable.means is not None:
            return variable.means
        return np.full(len(variable.levels), 1 / len(variable.levels))


def structure_of_matrix(matrix: pd.DataFrame) -> Structure:
    """Each column as a covariate of its own."""
    variables = {name: Variable(name, ["1"], means=np.zeros(1)) for name in matrix.columns}
    groups = [ColumnGroup(name, {name: np.eye(1)}) for name in matrix.columns]
    return Structure(matrix, variables, groups, [matrix.columns[-1]])
