"""From a formula and a sample table to a model matrix whose columns can be reasoned about."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Integers
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_label, listing, suggestion
from cytepool.design.splines import ns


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
    scale: float = 1.0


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
            columns = reduce(np.kron, reversed(coded), np.array([group.scale]))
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


def structure_of_formula(formula: str, samples: pd.DataFrame) -> Structure:
    # formulaic takes a while to import, and scoring does not need it.
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser.types import Term
    from formulaic.transforms import TRANSFORMS

    if not isinstance(formula, str):
        raise TypeError(f"formula must be text, such as '~ batch + condition'; got {formula!r}.")
    if "|" in formula and "`" not in formula:
        raise ArgumentError(
            f"{formula!r} has a random effect. Give that column as ", Argument("block"), " instead."
        )
    functions = {"ns": ns, "factor": TRANSFORMS["C"]}
    try:
        as_written = Formula(formula, _ordering="none")
        if not isinstance(as_written, SimpleFormula) or not len(as_written):
            raise ValueError(f"A formula has terms to the right of ~ only; got {formula!r}.")
        factors = {f.expr: f for term in as_written for f in term.factors if not _is_number(f)}
        table = _formula_table(samples, factors, {*TRANSFORMS, *functions})

        def evaluate(terms: Any) -> Any:
            with np.errstate(all="ignore"):
                return Formula(terms).get_model_matrix(table, context=functions, na_action="ignore")

        matrix = evaluate(formula)
        alone = {name: evaluate([Term([factor])]) for name, factor in factors.items()}
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The formula {formula!r} cannot be used: {reason}") from error

    spec = matrix.model_spec
    states = {factor.expr: state for factor, state in spec.factor_contrasts.items()}
    variables = {name: _variable(name, alone[name], states.get(name), table) for name in factors}

    def coding(scoped: Any) -> Floats:
        name = scoped.factor.expr
        if name not in states:
            return np.eye(len(variables[name].levels))
        return np.asarray(states[name].get_coding_matrix(reduced_rank=scoped.reduced), dtype=float)

    groups = [
        ColumnGroup(str(term.term), {f.factor.expr: coding(f) for f in part.factors}, part.scale)
        for term in spec.structure
        for part in term.scoped_terms
    ]
    frame = pd.DataFrame(
        matrix.to_numpy(dtype=float), samples.index, list(map(str, matrix.columns))
    )
    named = [[f.expr for f in term.factors if f.expr in factors] for term in as_written]
    structure = Structure(frame, variables, groups, next(filter(None, reversed(named)), []))
    if len(structure.term_of_column) != frame.shape[1]:
        raise ValueError(
            f"A term of {formula!r} holds the intercept again. For a spline, use ns(x, df=3)."
        )
    return structure


def _is_number(factor: Any) -> bool:
    return bool(factor.eval_method.value == "literal")


def _formula_table(samples: pd.DataFrame, factors: dict[str, Any], known: set[str]) -> pd.DataFrame:
    """The columns that the formula uses: complete, and each plainly a factor or a number."""
    columns = {}
    for expression, factor in factors.items():
        plain = factor.eval_method.value == "lookup"
        for name in [expression] if plain else _names_in(expression):
            if name in samples:
                columns[name] = as_covariate(samples[name], name)
            elif plain or name not in known:
                raise ValueError(
                    f"The formula uses {name!r}, which is not a sample column."
                    f"{suggestion(name, samples.columns)} The columns are "
                    f"{listing(samples.columns, limit=20)}. A name with spaces or signs goes in "
                    "backticks, as in C(`a.b`), and a cube keeps only the columns that are "
                    "constant in a sample."
                )
    return pd.DataFrame(columns, index=samples.index)


def _names_in(expression: str) -> list[str]:
    quoted = re.findall(r"`([^`]*)`|Q\(['\"](.*?)['\"]\)", expression)
    tree = ast.parse(re.sub(r"`[^`]*`", "0", expression))
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    return [*map("".join, quoted), *names]


def as_covariate(column: pd.Series, name: str) -> pd.Series:
    """Numbers as floats, and text, categories and booleans as categories that all occur."""
    blank = column.isna() | column.astype(str).str.strip().eq("")
    if blank.any():
        raise ValueError(
            f"These samples have no {name!r}: {listing(column.index[blank])}. "
            "Fill it in, or leave the samples out, as with cube.sel(sample=...)."
        )
    column = column.infer_objects()
    if column.dtype.kind in "mM":
        raise ValueError(f"{name!r} holds times. Give it as numbers for a slope, or as text.")
    if column.dtype.kind in "iuf":
        return column.astype(float if column.dtype.kind == "f" else np.int64)
    column = column.astype("category").cat.remove_unused_categories()
    padded = [level for level in map(str, column.cat.categories) if level != level.strip()]
    if padded:
        raise ValueError(
            f"These values of {name!r} have spaces around them: {listing(padded)}. "
            "Remove those, as with .str.strip()."
        )
    return column


def _variable(name: str, columns: pd.DataFrame, state: Any, table: pd.DataFrame) -> Variable:
    values = columns.to_numpy(dtype=float)
    undefined = ~np.isfinite(values).all(axis=1) if state is None else ~values.any(axis=1)
    if undefined.any():
        raise ValueError(f"{name} has no finite value for {listing(table.index[undefined])}.")
    if state is None:
        numbers = [str(number + 1) for number in range(values.shape[1])]
        return Variable(name, numbers, means=values.mean(axis=0))
    inner = re.match(r"(?:C|factor)\(`?([^`,()]+)`?[,)]", name)
    levels = [as_label(level) for level in state.levels]
    return Variable(name, levels, codes=values.argmax(axis=1), alias=inner and inner[1])
