"""What a source's `obs` and `var` say: each cell's pseudobulk, the sample table and the genes."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers
from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_labels, listing, locate, unique_labels
from cytepool.data.cells.files import StoredColumns
from cytepool.data.cells.sources import CellSource, open_cells
from cytepool.data.dropped import DropLog
from cytepool.data.genes.names import refuse_numbered_genes

ONE_CELL_TYPE = "all"
# What astype(str) makes of a missing value. It never makes "NA", which may be a donor's initials.
MISSING_AS_TEXT = frozenset({"nan", "NaN", "<NA>"})


@dataclass(frozen=True)
class Columns:
    """The caller's choice of columns and of the layer, and what they say it holds."""

    sample: list[str]
    cell_type: str | None
    condition: str | None
    layer: str | None = None
    n_cells: str | None = None
    gene_names: str | None = None
    combine_genes: str | None = None
    values_are: str | None = None

    def __post_init__(self) -> None:
        check_choice("values_are", self.values_are, [None, "counts"])
        check_choice("combine_genes", self.combine_genes, [None, "sum"])
        check_condition(self.condition)
        if not self.sample:
            raise ValueError("sample must name at least one column.")
        if self.cell_type is not None and self.cell_type == self.condition:
            raise ValueError(
                f"{self.condition!r} is both cell_type and condition. A cube compares samples "
                "within a cell type, so condition must be a fact about samples, or None."
            )


@dataclass(frozen=True, eq=False)
class CellLabels:
    """One source's labels. A cell's `group` is sample * len(cell_types) + cell type, or -1."""

    name: str
    group: Integers
    samples: pd.DataFrame
    cell_types: pd.Index
    n_cells: Integers
    genes: pd.Index  # may hold repeats and missing names
    dropped: pd.DataFrame

    @property
    def sample(self) -> Integers:
        """Each cell's row in `samples`, or -1."""
        return self.group // len(self.cell_types)


def check_condition(condition: object) -> None:
    if not isinstance(condition, str | None):
        raise TypeError(
            f"condition must name one column, or be None; got {condition!r}. For combinations, add "
            "a column such as table['group'] = table['tissue'] + ' ' + table['status']."
        )


def read_labels(columns: Columns, source: Any) -> CellLabels:
    with open_cells(source, columns.layer) as cells:
        log = DropLog()
        genes = read_gene_names(cells, columns.gene_names, columns.combine_genes, log)
        return label_cells(cells.name, cells.obs, columns, genes, log)


def label_cells(
    source: str, obs: Any, columns: Columns, genes: pd.Index, log: DropLog
) -> CellLabels:
    named = [*columns.sample, columns.cell_type, columns.condition, columns.n_cells]
    known = as_labels(list(obs), "column")
    locate([name for name in named if name is not None], known, f"column of {source}")

    labels = {name: _labels(source, obs, columns, name) for name in named[:-1] if name is not None}
    kept = np.ones(len(labels[columns.sample[0]]), dtype=bool)
    for name, label in labels.items():
        if (lacking := kept & (label.codes < 0)).any():
            log.add(
                "cell",
                as_labels(obs.index[lacking], "cell"),
                f"no label in {name!r}",
                code="no_label",
            )
            kept &= ~lacking
        if not kept.any():
            raise ValueError(f"No cell of {source} has a label in {name!r}.")

    sample = np.zeros(kept.sum(), dtype=np.int64)
    for name in columns.sample:
        combined = sample * len(labels[name].categories) + labels[name].codes[kept]
        sample = pd.factorize(combined, sort=True)[0]
    samples = _sample_table(obs, columns, np.flatnonzero(kept), sample)
    if columns.cell_type is None:
        kind, cell_types = 0, as_labels([ONE_CELL_TYPE], "cell_type")
    else:
        kind, used = pd.factorize(labels[columns.cell_type].codes[kept], sort=True)
        cell_types = unique_labels(labels[columns.cell_type].categories[used], "cell_type")

    group = np.full(len(kept), -1, dtype=np.int64)
    group[kept] = sample * len(cell_types) + kind
    weights = None if columns.n_cells is None else _cell_numbers(obs, columns.n_cells, kept)
    n_cells = np.bincount(group[kept], weights, minlength=len(samples) * len(cell_types))
    n_cells = n_cells.astype(np.int64).reshape(len(samples), -1)
    return CellLabels(source, group, samples, cell_types, n_cells, genes, log.frame())


def _labels(source: str, obs: Any, columns: Columns, name: str) -> pd.Categorical:
    """A column of `obs`, in which blanks and missing values that became text are missing."""
    labels = _categories(obs, name)
    texts = [level for level in labels.categories if isinstance(level, str)]
    missing = set(MISSING_AS_TEXT.intersection(texts))
    if name == columns.condition:
        return _without(labels, missing)  # Here "None" is no treatment.
    if name in columns.sample:
        # A sample's name is often joined from a donor and more, as in "nan_ctrl".
        missing |= {text for text in texts if MISSING_AS_TEXT.intersection(re.split("[_-]", text))}
    if "None" in texts and (labels == "None").any():
        if name in columns.sample and len(set(columns.sample) - {columns.condition}) > 1:
            raise ArgumentError(
                f"In {source}, the column {name!r} holds the text 'None', which may be a "
                "missing label or a level such as no treatment. If it is a level, rename it or "
                "give the column as ",
                Argument("condition"),
                ". If not, replace it by a missing value.",
            )
        missing.add("None")
    return _without(labels, missing)


def _categories(table: Any, name: str) -> pd.Categorical:
    labels = pd.Categorical(table.labels(name) if isinstance(table, StoredColumns) else table[name])
    blank = [level for level in labels.categories if isinstance(level, str) and not level.strip()]
    return _without(labels, blank)


def _without(labels: pd.Categorical, levels: Collection[str]) -> pd.Categorical:
    # Unlike remove_categories, this keeps the order of the other levels.
    return labels.set_categories(labels.categories.drop(list(levels))) if levels else labels


def _sample_table(obs: Any, columns: Columns, rows: Integers, sample: Integers) -> pd.DataFrame:
    """The columns that are constant within each sample. `sample` numbers the cells at `rows`."""
    first = np.empty(sample.max() + 1, dtype=np.intp)
    first[sample[::-1]] = rows[::-1]
    table = {}
    for name in obs:
        if name in (columns.cell_type, columns.n_cells) and name not in columns.sample:
            continue
        column = pd.Series(obs[name]).reset_index(drop=True)
        if column.dtype == object and not pd.api.types.is_hashable(tuple(column)):
            continue  # Lists are no facts about a sample.
        codes = pd.factorize(column)[0]
        if (varies := codes[rows] != codes[first][sample]).any():
            if name == columns.condition:
                cell = rows[varies][0]
                raise condition_varies(
                    columns, [pd.Series(obs[c]).iloc[cell] for c in columns.sample]
                )
        else:
            table[str(name)] = _text_as_missing(column.iloc[first].reset_index(drop=True))
    samples = pd.DataFrame(table)
    parts = zip(*(as_labels(samples[name], "sample") for name in columns.sample), strict=True)
    advice = "Different values of the sample columns join to one name; add a column of names."
    return samples.set_axis(unique_labels(map("_".join, parts), "sample", advice))


def _text_as_missing(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(_without(column.array, MISSING_AS_TEXT & set(column.cat.categories)))
    return column.mask(column.isin(MISSING_AS_TEXT)) if column.dtype.kind == "O" else column


def condition_varies(columns: Columns, example: list[Any]) -> ValueError:
    both = [*columns.sample, columns.condition]
    return ArgumentError(
        f"{columns.condition!r} varies within the sample {'_'.join(map(str, example))!r}, but a "
        "sample has one condition. Use ",
        Argument("sample", both, words=f"sample={json.dumps(both)}"),
        ".",
    )


def _cell_numbers(obs: Any, name: str, kept: np.ndarray) -> np.ndarray:
    column = pd.Series(obs[name])[kept]
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    if not (valid := (numbers >= 0) & (numbers == np.rint(numbers))).all():
        raise ArgumentError(
            Argument("n_cells", name),
            f" must hold whole numbers of cells; got {listing(column[~valid])}.",
        )
    return numbers


def read_gene_names(
    cells: CellSource, column: str | None, combine: str | None, log: DropLog
) -> pd.Index:
    """The genes' names, with None for a gene without one. They may repeat only to be `combine`d."""
    if column is None:
        others = ((name, pd.Series(_categories(cells.var, name))) for name in cells.var)
        refuse_numbered_genes(cells.var.index, others)
        names = np.asarray(cells.var.index, dtype=object)
    else:
        known = as_labels(list(cells.var), "column")
        locate(column, known, f"var column of {cells.name}")
        names = np.asarray(_categories(cells.var, column).astype(object))
    named = pd.notna(names)
    if not named.all():
        unnamed = as_labels(cells.var.index[~named], "gene")
        log.add("gene", unnamed, f"no name in {column!r}", code="no_label")
    labels = np.full(len(names), None, dtype=object)
    labels[named] = as_labels(names[named], "gene")
    if combine is None:
        unique_labels(
            labels[named], "gene", ["To add them up, pass ", Argument("combine_genes", "sum"), "."]
        )
    return pd.Index(labels, dtype=object)
