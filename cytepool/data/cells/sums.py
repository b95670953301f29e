"""Adds one source's counts into a table of sums, which no order of the cells can change."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers, Numbers, evenly_spaced
from cytepool._common.errors import Argument, ArgumentError, Part
from cytepool._common.labels import listing
from cytepool._common.memory import require_memory
from cytepool._ext.pooling import add_counts
from cytepool.data.cells.labels import CellLabels, Columns
from cytepool.data.cells.repeated import GENE_GROUPS, Suspects, fingerprints
from cytepool.data.cells.sources import CellSource, Piece, open_cells
from cytepool.data.counts import is_whole
from cytepool.data.kinds import NOUNS, judge_cells

# Fractions are added as whole numbers of this unit, since sums of floats depend on their order.
UNIT = 2.0**-32
CELLS_JUDGED, LEAST_PER_SAMPLE = 1000, 10


class Totals:
    """Sums of counts. Their fractions get a table only when there are some."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self.whole = np.zeros((n_rows, n_columns), dtype=np.int64)
        self._fractions: Integers | None = None

    @property
    def fractions(self) -> Integers:
        if self._fractions is None:
            need = 2.0 * self.whole.nbytes
            require_memory(need, "Summing fractional counts", "Round them, or take fewer samples.")
            self._fractions = np.zeros(self.whole.shape, dtype=np.int64)
        return self._fractions

    def add(self, rows: Integers, other: "Totals") -> None:
        self.whole[rows] += other.whole
        if other._fractions is not None:
            self.fractions[rows] += other._fractions

    def counts(self) -> Numbers:
        if self._fractions is None or not self._fractions.any():
            return self.whole
        counts = self._fractions * UNIT
        counts += self.whole
        return counts


@dataclass(frozen=True, eq=False)
class Job:
    """One source, with the row of each cell and the column of each gene in the sums, or -1."""

    source: Any
    choices: Columns
    labels: CellLabels
    rows: Integers
    columns: Integers
    suspects: Suspects | None
    threads: int | None

    def add_to(self, totals: Totals) -> pd.DataFrame | None:
        """Adds the counts, and returns the suspects' fingerprints, taken in the same pass."""
        with open_cells(self.source, self.choices.layer) as cells:
            if cells.shape != (len(self.rows), len(self.columns)):
                raise ValueError(f"The matrix of {cells.name} does not fit its obs and var.")
            tables = [_Table(totals, self.rows, self.columns, cells.layout)]
            if self.suspects is not None:
                rows = np.full(len(self.rows), -1)
                rows[self.suspects.cells] = np.arange(len(self.suspects.cells))
                profiles = Totals(len(self.suspects.cells), GENE_GROUPS)
                tables.append(_Table(profiles, rows, self.suspects.gene_groups, cells.layout))
            judge_once = cache(lambda: self._judge(cells))

            def add(piece: Piece) -> None:
                for table in tables:
                    if (place := table.add_whole(piece)) >= 0:
                        _check_value(cells, piece, place)
                        judge_once()
                        if (place := table.add_rest(piece, place)) >= 0:
                            _check_value(cells, piece, place)

            wanted = [span for span in cells.pieces() if (tables[0].major[span] >= 0).any()]
            with closing(cells.read_each(wanted, self.threads, "summing cells")) as pieces:
                for piece in pieces:
                    add(piece)
            # A second pass over many cells is slow, and only tables of samples come rounded.
            if pd.Index(self.rows[self.rows >= 0]).is_unique:
                judge_once()
        return None if self.suspects is None else fingerprints(profiles.counts())

    def _judge(self, cells: CellSource) -> None:
        if self.choices.values_are == "counts":
            return
        sample = self.labels.sample
        chosen = _cells_to_judge(sample)
        values = cells.take(chosen)[:, np.flatnonzero(self.columns >= 0)]
        are_sums = self.choices.n_cells is not None
        n_cells = self.labels.n_cells.ravel()[self.labels.group[chosen]].clip(min=1)
        found = judge_cells(values, sample[chosen], n_cells if are_sums else None)
        if not found.allows_counts(are_sums=are_sums):
            raise _not_counts(
                cells,
                f"seems to hold {NOUNS[found.kind]} ({found.evidence})",
                " If they are counts after all, say so with ",
                Argument("values_are", "counts"),
                ".",
            )


def _cells_to_judge(sample: Integers) -> Integers:
    """Evenly spaced cells of every sample, since a file may join samples of different history."""
    each = max(CELLS_JUDGED // (sample.max() + 1), LEAST_PER_SAMPLE)
    groups = pd.Series(sample).groupby(sample).indices
    spaced = [evenly_spaced(cells, each) for number, cells in groups.items() if number >= 0]
    return np.sort(np.concatenate(spaced))


def sum_apart(n_genes: int, job: Job) -> tuple[Integers, Totals, pd.DataFrame | None]:
    """The rows of the whole that one source adds to, its sums for them, and its fingerprints."""
    rows = np.unique(job.rows[job.rows >= 0])
    sums = Totals(len(rows), n_genes)
    renumbered = replace(job, rows=np.where(job.rows < 0, -1, np.searchsorted(rows, job.rows)))
    return rows, sums, renumbered.add_to(sums)


class _Table:
    """Totals, with the place in them of each row and column of a piece."""

    def __init__(self, totals: Totals, rows: Integers, columns: Integers, layout: str) -> None:
        self.totals = totals
        starts = np.where(rows < 0, -1, rows * totals.whole.shape[1]).astype(np.int64)
        columns = columns.astype(np.int64)
        self.major: Integers = columns if layout == "csc" else starts
        self.minor: Integers = starts if layout == "csc" else columns

    def add_whole(self, piece: Piece) -> int:
        """Adds values up to the first that is no whole count. Returns its place, or -1."""
        return self._add(piece.data, piece, self._runs(piece), self.totals.whole)

    def add_rest(self, piece: Piece, place: int) -> int:
        """Goes on at `place`, with fractions. Returns the place of what is no count, or -1."""
        starts, stops, targets = self._runs(piece)
        done = np.flatnonzero((starts <= place) & (place < stops))[0]
        starts[done] = place
        runs = starts[done:], stops[done:], targets[done:]
        exact = is_whole(piece.data)
        whole = np.where(exact, np.rint(piece.data), np.floor(piece.data))
        if (bad := self._add(whole, piece, runs, self.totals.whole)) < 0 and not exact.all():
            with np.errstate(invalid="ignore"):  # Cells without a label may hold anything.
                units = np.where(exact, 0, np.rint((piece.data - whole) / UNIT))
            self._add(units, piece, runs, self.totals.fractions)
        return bad

    def _runs(self, piece: Piece) -> tuple[Integers, Integers, Integers]:
        targets = self.major[piece.span]
        # Taking a pseudobulk's cells one after another keeps its sums in the cache.
        order = np.argsort(targets)[(targets < 0).sum() :]
        return piece.indptr[order], piece.indptr[order + 1], targets[order]

    def _add(
        self, data: Numbers, piece: Piece, runs: tuple[Integers, Integers, Integers], sums: Integers
    ) -> int:
        return add_counts(data, piece.indices, *runs, self.minor, sums.reshape(-1))


def _check_value(cells: CellSource, piece: Piece, place: int) -> None:
    """Refuses what stopped the sum, unless it is a count with a fraction."""
    if not 0 <= piece.indices[place] < cells.shape[cells.layout != "csc"]:
        raise ValueError(f"The sparse matrix of {cells.name} is damaged: an index is out of range.")
    if not 0 <= float(piece.data[place]) < 9e15:
        raise _not_counts(cells, f"holds {piece.data[place]:g}")


def _not_counts(cells: CellSource, reason: str, *remark: Part) -> ValueError:
    advice: list[Part] = ["It has no layers that could hold them."]
    if cells.layers:
        layers = listing(cells.layers, limit=20)
        advice = ["Choose the counts with ", Argument("layer"), f"; the layers are {layers}."]
    return ArgumentError(
        f"In {cells.name}, {cells.matrix_name} {reason}, so these are not raw counts. ",
        *advice,
        *remark,
    )
