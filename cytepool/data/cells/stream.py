"""The cells of one source or several, on one list of genes, worked through a block at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Integers
from cytepool._common.parallel import chunks, progress_bar, run_each
from cytepool._common.threads import thread_count, thread_pool
from cytepool.data.cells.sources import CellSource, open_cells
from cytepool.data.matrices import is_anndata

Output = TypeVar("Output")
# Stored values in a block, and blocks in one task for an executor.
BLOCK_VALUES = 2**20
BLOCKS_IN_TASK = 8
TASKS_AHEAD = 16
# The most stored values of the cells that stand for all, where a method must see many at once.
COHORT_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class Part:
    """One source, with the place of each of its genes among the stream's, or -1."""

    source: Any
    layer: str | None
    n_cells: int
    columns: Integers
    n_genes: int

    @cached_property
    def is_aligned(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.n_genes))

    def aligned(self, block: sparse.csr_array, name: str) -> sparse.csr_array:
        if block.dtype.kind == "f" and not np.isfinite(block.data).all():
            raise ValueError(
                f"There is a value of {block.data[~np.isfinite(block.data)][0]} in {name}. A gene "
                "that a cell lacks must be 0. After anndata.concat, give fill_value=0."
            )
        if self.is_aligned:
            return block
        kept = np.flatnonzero(self.columns >= 0)
        ones, shape = np.ones(len(kept), block.dtype), (len(self.columns), self.n_genes)
        return (
            block @ sparse.csr_array((ones, (kept, self.columns[kept])), shape)
        ).sorted_indices()


@dataclass(eq=False)
class CellStream:
    """All cells that are being scored, as a scorer's `learn_sparse` gets them.

    Its length is the number of cells.

    Attributes
    ----------
    genes : pandas.Index
        The names of a block's columns.
    """

    parts: list[Part]
    genes: pd.Index
    threads: int | None = None
    executor: Executor | None = None
    most_cells: int = 2**16  # in a block
    n_learned_from: int | None = field(default=None, init=False)

    def __len__(self) -> int:
        return sum(part.n_cells for part in self.parts)

    def map(self, work: Callable[[sparse.csr_array], Output]) -> Iterator[Output]:
        """`work(block)` for each block of cells x genes, in order. It runs in parallel."""
        return self.run(work, lambda rows, output: output, label="learning")

    @cached_property
    def cohort(self) -> sparse.csc_array:
        """All cells or, if they are many, evenly spaced ones with 8 million values besides zero."""
        # Counted in the cells themselves, since a dense matrix stores its zeros too.
        some = self.spaced(32)
        return self.spaced(COHORT_VALUES * some.shape[0] // max(some.nnz, 1)).tocsc()

    def spaced(self, n_cells: int) -> sparse.csr_array:
        # At most so many cells, evenly spaced over all sources.
        self.n_learned_from = n_cells = min(max(n_cells, 2), len(self))
        wanted, start, taken = np.arange(n_cells) * len(self) // n_cells, 0, []
        for part in self.parts:
            chosen = wanted[(start <= wanted) & (wanted < start + part.n_cells)] - start
            start += part.n_cells
            if len(chosen):
                with open_cells(part.source, part.layer) as cells:
                    taken.append(part.aligned(cells.take(chosen), cells.name))
        return sparse.vstack(taken, format="csr")

    def run(
        self,
        work: Callable[[sparse.csr_array], Any],
        then: Callable[[slice, Any], Output],
        *,
        label: str,
    ) -> Iterator[Output]:
        # `then(rows, work(block))` for each block. `then` runs in this process.
        with closing(progress_bar(len(self), label)) as bar:
            blocks = self._here(work, then) if self.executor is None else self._away(work, then)
            for rows, output in blocks:
                bar.update(rows.stop - rows.start)
                yield output

    def _here(self, work: Any, then: Any) -> Iterator[tuple[slice, Any]]:
        def one(part: Part, cells: CellSource, start: int, span: slice) -> tuple[slice, Any]:
            rows = slice(start + span.start, start + span.stop)
            return rows, then(rows, work(part.aligned(cells.block(span), cells.name)))

        workers = thread_count(self.threads)
        for part, start in zip(self.parts, self._starts, strict=True):
            with ExitStack() as stack:
                cells = stack.enter_context(open_cells(part.source, part.layer)).by_rows()
                # It ends before the file closes.
                pool = stack.enter_context(thread_pool(workers, workers)) if workers > 1 else None
                each = partial(one, part, cells, start)
                yield from run_each(each, self._spans(cells), executor=pool, ahead=2 * workers)

    def _away(self, work: Any, then: Any) -> Iterator[tuple[slice, Any]]:
        for outputs in run_each(
            partial(_run_task, work), self._tasks(), executor=self.executor, ahead=TASKS_AHEAD
        ):
            yield from ((rows, then(rows, output)) for rows, output in outputs)

    def _tasks(self) -> Iterator["_Task"]:
        """A worker reads a file of rows itself. Other cells are sent to it."""
        for part, start in zip(self.parts, self._starts, strict=True):
            with open_cells(part.source, part.layer) as stored:
                cells, is_sent = stored.by_rows(), is_anndata(part.source) or stored.layout == "csc"
                spans = self._spans(cells)
                for run in chunks(len(spans), BLOCKS_IN_TASK):
                    task_spans = spans[run]
                    if is_sent:
                        blocks = [
                            part.aligned(cells.block(span), cells.name) for span in task_spans
                        ]
                    yield _Task(start, task_spans, blocks if is_sent else part)

    @property
    def _starts(self) -> list[int]:
        return np.cumsum([0, *(part.n_cells for part in self.parts[:-1])]).tolist()

    def _spans(self, cells: CellSource) -> list[slice]:
        return [
            slice(piece.start + run.start, piece.start + run.stop)
            for piece in cells.pieces(BLOCK_VALUES)
            for run in chunks(piece.stop - piece.start, self.most_cells)
        ]


@dataclass(frozen=True, eq=False)
class _Task:
    start: int
    spans: list[slice]
    cells: Part | list[sparse.csr_array]


def _run_task(work: Callable[[sparse.csr_array], Any], task: _Task) -> list[tuple[slice, Any]]:
    rows = [slice(task.start + span.start, task.start + span.stop) for span in task.spans]
    if isinstance(part := task.cells, list):
        return list(zip(rows, map(work, part), strict=True))
    with open_cells(part.source, part.layer) as cells:
        blocks = (part.aligned(cells.block(span), cells.name) for span in task.spans)
        return list(zip(rows, map(work, blocks), strict=True))
