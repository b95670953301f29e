"""A study by cell type: choosing one, and analysing each so that a failure never stops the rest."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.errors import Argument, ArgumentError, Part
from cytepool._common.labels import listing, locate
from cytepool._common.parallel import run_each
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse, DropLog, join_dropped
from cytepool.data.expression import Expression
from cytepool.data.kinds import Judgement, Kind
from cytepool.data.matrices import MatrixLike, as_measurements, is_anndata
from cytepool.data.sample_tables import as_sample_table
from cytepool.data.selection import Unselected

Value = TypeVar("Value", covariant=True)
Input = TypeVar("Input")
Output = TypeVar("Output")
# A matrix has no cell types; its one part goes by None.
CellType: TypeAlias = str | None
ExpressionLike: TypeAlias = Cube | MatrixLike


@dataclass(frozen=True, eq=False)
class ByCellType(Mapping[CellType, Value]):
    """A value for each cell type, with the study's sample table and what was left out so far."""

    parts: dict[CellType, Value]
    samples: pd.DataFrame
    dropped: pd.DataFrame

    def __getitem__(self, cell_type: CellType) -> Value:
        return self.parts[cell_type]

    def __iter__(self) -> Iterator[CellType]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def analyse(
        self,
        work: Callable[[Value, DropLog], Output],
        *,
        verb: str,
        executor: Executor | None = None,
        threads: int | None = 1,
    ) -> "ByCellType[Output]":
        """`work(value, log)` for each cell type, on the `executor` or else on `threads`.

        One whose work raises `CannotAnalyse` is recorded. If all do, that is an error, and `verb`
        completes its "Nothing could be ...".
        """
        attempt, items = partial(_attempt, work), list(self.items())
        attempts = list(
            run_each(attempt, items, label="cell types", executor=executor, threads=threads)
        )
        outputs, failures = {}, {}
        for name, (output, _) in zip(self, attempts, strict=True):
            if isinstance(output, CannotAnalyse):
                failures[name] = output
            else:
                outputs[name] = output
        if not outputs:
            raise _nothing_left(verb, failures)
        dropped = join_dropped([self.dropped, *(dropped for _, dropped in attempts)])
        return ByCellType(outputs, self.samples, dropped)

    def stack(self, frame_of: Callable[[Value], pd.DataFrame]) -> pd.DataFrame:
        """The cell types' frames one below another, with a first column `cell_type` for a cube."""
        frames = list(map(frame_of, self.values()))
        stacked = pd.concat(frames, ignore_index=True)
        if None not in self:
            names = np.array(list(self), dtype=object)
            stacked.insert(0, "cell_type", np.repeat(names, list(map(len, frames))))
        return stacked


def split_study(
    data: ExpressionLike, cell_type: str | Sequence[str] | None, values_are: Kind | None = None
) -> ByCellType[Unselected]:
    """A cube's counts in the cell types that are asked for, or a matrix as its one part."""
    if isinstance(data, Cube):
        if values_are not in (None, "counts"):
            raise ArgumentError(
                Argument("values_are", values_are), " describes a matrix; a Cube holds counts."
            )
        names = data.cell_types
        if cell_type is not None:
            names = names[locate(cell_type, names, "cell type")]
            if not len(names):
                raise ValueError("cell_type is empty. Name at least one, or give None for all.")
        parts: dict[CellType, Unselected] = {name: data.pseudobulks(name) for name in names}
        return ByCellType(parts, data.samples.copy(), data.dropped)
    if cell_type is not None:
        raise ArgumentError(
            Argument("cell_type", cell_type),
            f" needs a Cube, but the data are a {type(data).__name__}.",
        )
    log = DropLog()
    matrix = as_measurements(data, values_are, log)
    samples = as_sample_table(data.obs) if is_anndata(data) else pd.DataFrame(index=matrix.samples)
    return ByCellType({None: matrix}, samples.loc[matrix.samples], log.frame())


def judgement_of(study: ByCellType[Unselected]) -> Judgement | None:
    """What a matrix holds. A cube has none, since it normalizes its own counts."""
    matrix = study.get(None)
    return matrix.judgement if isinstance(matrix, Expression) else None


def genes_of(study: ByCellType[Unselected]) -> pd.Index:
    """All genes of a study, which its cell types share."""
    return next(iter(study.values())).genes


def rows_of(frame: pd.DataFrame, cell_type: CellType) -> pd.DataFrame:
    """One cell type's rows of a frame that `ByCellType.stack` made, or of a `.dropped`."""
    return frame if cell_type is None else frame[frame["cell_type"] == cell_type]


def layer_of(values: xr.DataArray, cell_type: CellType) -> xr.DataArray:
    """One cell type's part of an array that runs over a cube's cell types."""
    return values if cell_type is None else values.sel(cell_type=cell_type)


def choose_cell_type(
    cell_type: str | None, available: Iterable[CellType], dropped: pd.DataFrame
) -> CellType:
    """The one cell type that a caller means; it may go unnamed where there is no other."""
    available = list(available)
    names = pd.Index([name for name in available if name is not None], dtype=object)
    if cell_type is None:
        if len(available) == 1:
            return available[0]
        raise ValueError(f"Choose a cell_type: one of {listing(names, limit=30)}.")
    if not len(names):
        raise ValueError(f"cell_type={cell_type!r} does not apply: the data had no cell types.")
    if isinstance(cell_type, str) and cell_type in names:
        return cell_type
    lost = dropped[(dropped["kind"] == "cell_type") & (dropped["name"] == cell_type)]
    if len(lost):
        raise ValueError(f"The cell type {cell_type!r} was left out: {lost['reason'].iloc[0]}.")
    if not isinstance(cell_type, str | int | np.integer):
        raise TypeError(f"cell_type must be one name; got {cell_type!r}.")
    return str(names[locate(cell_type, names, "cell type")[0]])


def _attempt(
    work: Callable[[Input, DropLog], Output], item: tuple[CellType, Input]
) -> tuple[Output | CannotAnalyse, pd.DataFrame]:
    name, part = item
    log = DropLog(name)
    try:
        return work(part, log), log.frame()
    except CannotAnalyse as reason:
        log.add_refused("cell_type", {str(name): reason})
        return reason, log.frame()


def _nothing_left(verb: str, failures: dict[CellType, CannotAnalyse]) -> ArgumentError:
    alike: dict[str, list[CellType]] = {}
    for name, reason in failures.items():
        alike.setdefault(str(reason), []).append(name)
    parts: list[Part] = [f"Nothing could be {verb}:"]
    for names in alike.values():
        where = "" if None in names else f"{', '.join(map(str, names))}: "
        parts += ["\n  " if len(alike) > 1 else " ", where, failures[names[0]].text, "."]
    return ArgumentError(*parts)
