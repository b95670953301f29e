"""Contrasts: the questions that a design asks, as combinations of its coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_labels, listing, locate, unique_labels
from cytepool.design.contrast_syntax import Cell, ContrastReader, Sum
from cytepool.design.structure import Structure
from cytepool.design.wording import (
    as_measured_by,
    direction,
    in_words,
    slopes_of,
    term_title,
    two_sides,
)

# Text, or a number for each column of the model matrix.
OneContrast: TypeAlias = str | Sequence[float] | np.ndarray | pd.Series
ContrastsLike: TypeAlias = (
    OneContrast | Sequence[OneContrast] | Mapping[str, OneContrast | Sequence[OneContrast]]
)


@dataclass(frozen=True, eq=False)
class Contrast:
    """A hypothesis: that each row of `rows`, times the coefficients, is zero.

    A joint contrast is tested by F and has no direction; any other has one row, tested by t.
    """

    name: str
    words: str
    rows: Floats
    cells: list[Cell]
    is_joint: bool = False
    direction: str | None = None  # completes "A positive effect means higher ..."
    title: str = ""  # the name that the user gave, or else a few words such as "stim vs ctrl"


def build_contrasts(wanted: Any, structure: Structure) -> dict[str, Contrast]:
    """`wanted` is None for the last term, one contrast, a list of them, or a dict of names."""
    if wanted is None:
        term = tuple((name, None) for name in structure.last_term)
        splines = [n for n in structure.last_term if not structure.variables[n].is_factor]
        joint = any(len(structure.variables[name].levels) > 1 for name in splines)
        whole = ":".join(structure.last_term)
        wanted = whole if joint or _is_condition(term, structure) else _differences(term, structure)
    if isinstance(wanted, Mapping):
        contrasts = [
            replace(_contrast(value, structure, str(name)), title=str(name))
            for name, value in wanted.items()
        ]
    elif isinstance(wanted, list | tuple) and not _is_vector(wanted):
        contrasts = [_contrast(value, structure) for value in wanted]
    else:
        contrasts = [_contrast(wanted, structure)]
    if not contrasts:
        raise ValueError("contrasts is empty. Give at least one, or None for the last term.")
    unique_labels([contrast.name for contrast in contrasts], "contrast", "Give each once.")
    return {contrast.name: contrast for contrast in contrasts}


def _contrast(value: Any, structure: Structure, name: str | None = None) -> Contrast:
    if _is_vector(value):
        return _from_vector(value, structure, name)
    if isinstance(value, list | tuple) and value:
        parts = [_contrast(part, structure) for part in value]
        return _joint(name or ", ".join(part.name for part in parts), parts)
    if not isinstance(value, str):
        raise TypeError(f"A contrast is text, such as 'group[b] - group[a]'; got {value!r}.")
    total = ContrastReader(value, structure).read()
    terms = [cell for cell in total if cell and any(level is None for _, level in cell)]
    if not terms:
        return _from_sum(total, structure, value.strip(), name)
    if total != {terms[0]: 1}:
        raise ValueError(f"In {value!r}, a whole term cannot be part of a sum; name its levels.")
    parts = [_contrast(text, structure) for text in _differences(terms[0], structure)]
    if len(parts) == 1:
        default_name = terms[0][0][0] if _is_condition(terms[0], structure) else parts[0].name
        return replace(parts[0], name=name or default_name)
    joint = _joint(name or value.strip(), parts)
    words = f"any effect of {value.strip()} (F-test on {len(joint.rows)} df)"
    return replace(joint, words=words, title=term_title(terms[0], structure))


def _is_condition(term: Cell, structure: Structure) -> bool:
    """Whether a term is one such as I(age > 50), which is name enough for its contrast."""
    return len(term) == 1 and structure.variables[term[0][0]].is_condition


def _differences(term: Cell, structure: Structure) -> list[str]:
    """A term as single contrasts: each level against the reference, differenced across factors."""
    choices: list[list[tuple[str, ...]]] = []
    for name, level in term:
        variable = structure.variables[name]
        written = [f"{variable.alias or name}[{each}]" for each in variable.levels]
        if variable.is_slope:
            choices.append([(name,)])
        elif level is not None:
            choices.append([(written[variable.levels.index(level)],)])
        elif not variable.is_factor:
            choices.append([(column,) for column in written])
        elif len(written) > 1:
            reference = written.pop(variable.reference)
            choices.append([(other, reference) for other in written])
        else:
            raise ValueError(
                f"{name} has the one level {variable.levels[0]!r}: nothing to compare."
            )

    def spell(sides: tuple[tuple[str, ...], ...], after: tuple[str, ...] = ()) -> str:
        if not sides:
            return ":".join(after) or "Intercept"
        inner = [spell(sides[:-1], (side, *after)) for side in sides[-1]]
        nested = len(inner) > 1 and any(len(side) > 1 for side in sides[:-1])
        return " - ".join(f"({text})" if nested else text for text in inner)

    return [spell(sides) for sides in product(*choices)]


def _from_sum(total: Sum, structure: Structure, text: str, name: str | None) -> Contrast:
    cells = {cell: weight for cell, weight in total.items() if cell is not None and weight}
    if total.get(None):
        raise ArgumentError(
            f"{text!r} adds a number. To test against a threshold, use ",
            Argument("min_effect"),
            ".",
        )
    parts = [weight * structure.row(dict(cell)) for cell, weight in cells.items()]  # type: ignore[arg-type]
    row = np.sum(parts, axis=0) if parts else np.zeros(1)
    row[np.abs(row) <= 1e-12 * np.abs(parts).sum(axis=0)] = 0
    if not row.any():
        raise ValueError(
            f"The contrast {text!r} is zero under this formula. "
            "A difference of differences needs the interaction, as in '~ a * b'."
        )
    means = [w for cell, w in cells.items() if cell and not slopes_of(cell, structure)]
    if abs(sum(means) + cells.get((), 0) * bool(means)) > 1e-9 and None not in total:
        raise ValueError(
            f"The weights of the levels in {text!r} add up to {sum(means):g}, so it is a mean and "
            f"not a difference. Subtract the other level, or write '{text} - 0' to test the mean."
        )
    words, (higher, title) = in_words(cells, structure), direction(cells, structure)
    return Contrast(name or text, words, row[None], list(cells), direction=higher, title=title)


def _is_vector(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, Real) for item in value)
    return isinstance(value, pd.Series | np.ndarray) and value.ndim == 1


def _from_vector(value: Any, structure: Structure, name: str | None) -> Contrast:
    columns, weights = structure.matrix.columns, np.asarray(value, dtype=float)
    if isinstance(value, pd.Series):
        places = locate(as_labels(value.index, "column"), columns, "design column")
        weights = np.bincount(places, weights, minlength=len(columns)).astype(float)
    if len(weights) != len(columns) or not np.isfinite(weights).all() or not weights.any():
        raise ValueError(
            f"A contrast of numbers needs one for each column ({listing(columns, limit=20)}), "
            f"not all zero; got {weights.tolist()}."
        )
    words = two_sides({c: w for c, w in zip(columns, weights, strict=True) if w})
    higher, title = as_measured_by(words)
    return Contrast(name or words, words, weights[None], [], direction=higher, title=title)


def _joint(name: str, parts: list[Contrast]) -> Contrast:
    rows = np.concatenate([part.rows for part in parts])
    rank = np.linalg.matrix_rank(rows)
    if rank == 1:
        return replace(parts[0], name=name)
    words = f"any of: {'; '.join(part.words for part in parts)} (F-test on {rank} df)"
    cells = [cell for part in parts for cell in part.cells]
    independent = rows if rank == len(rows) else np.linalg.svd(rows)[2][:rank]
    title = " or ".join(part.title for part in parts)
    return Contrast(name, words, independent, cells, is_joint=True, title=title)
