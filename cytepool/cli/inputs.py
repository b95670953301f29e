"""Reads the files that the command names."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from cytepool._common.labels import listing, locate, match_samples, unique_labels
from cytepool.cli.genes import read_map, with_new_names
from cytepool.cli.saved import is_saved, load_saved
from cytepool.cli.settings import OF_LABELS, OF_MAP, ONLY_CELLS, ONLY_TABLES, Settings
from cytepool.cli.sheets import join_sheet, log_ignored, read_sheet, sheet_to_join
from cytepool.cli.syntax import DELIMITERS, naming_options
from cytepool.cli.values import as_logarithms, choose_values
from cytepool.data.cube import Cube
from cytepool.data.dropped import OUTSIDE_THE_STUDY, DropLog, join_dropped
from cytepool.data.genes.gene_maps import GeneMap
from cytepool.data.matrices import combine_genes
from cytepool.data.sample_tables import only_columns
from cytepool.inference.results.samples import NOT_IN_DATA, without_outsiders
from cytepool.io.expression import read_expression
from cytepool.io.tables.columns import MAY_BE_EITHER
from cytepool.scoring.scores import PathwayScores

CELL_OPTIONS = {
    "sample": "--sample-column",
    "cell_type": "--cell-type-column",
    "condition": "--condition",
    "layer": "--layer",
    "n_cells": "--n-cells-column",
    "gene_names": "--gene-column",
    "combine_genes": "--combine-genes",
}
NEEDS_CELL_TYPE = (
    "Name the obs column that says a cell's type. To sum all of a sample's cells, write "
    "--cell-type-column none."
)
NEEDS_CONDITION = (
    "Name the column of the groups to compare, so that the expression filter keeps genes that one "
    "group alone expresses. For a study without groups, write --condition none."
)

Made = TypeVar("Made", bound=Any)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data, with words for what was done to them and a record of what was not read."""

    data: Cube | PathwayScores | pd.DataFrame
    samples: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    dropped: pd.DataFrame = field(default_factory=DropLog().frame)
    preparation: dict[str, str] = field(default_factory=dict)  # of a table's values

    @property
    def matrix(self) -> pd.DataFrame | None:
        return self.data if isinstance(self.data, pd.DataFrame) else None

    def keep_columns(self, columns: list[str], condition: str | None) -> "Inputs":
        if isinstance(self.data, pd.DataFrame):
            return replace(self, samples=only_columns(self.samples, columns, condition))
        data = self.data.keep_columns(columns)
        return replace(self, data=data, samples=data.samples)


def with_unread(made: Made, unread: pd.DataFrame) -> Made:
    """A cube, scores or a result, with what was not read from the files among its `dropped`."""
    if unread.empty:
        return made
    return replace(made, dropped=join_dropped([without_outsiders(unread), made.dropped]))


PREPARATION = {
    "table_zeros": "Zeros were taken as missing values.",
    "table_values": "The values were transformed to log2(x + 1).",
}


def with_history(made: Made, inputs: Inputs) -> Made:
    """Scores or a result, with what was not read and what was done to the table's values."""
    if inputs.preparation:
        steps = [PREPARATION[step] for step in inputs.preparation]
        methods = replace(made.methods, data=(*steps, *made.methods.data))
        made = replace(made, settings=made.settings | inputs.preparation, methods=methods)
    return with_unread(made, inputs.dropped)


def read_data(
    settings: Settings, gene_map: GeneMap | None, saved: tuple[type, ...] = (Cube,)
) -> Inputs:
    """Cells, tables, or an earlier step's file that holds one of the classes `saved`."""
    if any(map(is_saved, settings.data)):
        return _read_saved(settings, gene_map, saved)
    tables = [str(path) for path in settings.data if not holds_cells(path)]
    if tables and len(tables) < len(settings.data):
        raise ValueError(f"Give cells or tables, not both; these are no cells: {listing(tables)}.")
    return _read_tables(settings, gene_map) if tables else _read_cells(settings, gene_map)


def read_step_data(settings: Settings, saved: tuple[type, ...] = (Cube,)) -> Inputs:
    """For the steps that come after the cells were summed."""
    if cells := [str(path) for path in settings.data if holds_cells(path)]:
        raise ValueError(
            f"This step does not read cells, as in {listing(cells)}. Sum them with cytepool "
            "pseudobulk, and give it the cube."
        )
    return read_data(settings, read_map(settings), saved)


def holds_cells(path: Path) -> bool:
    # The reader of cells knows what to say of 10x's and other formats.
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix in (".h5ad", ".h5", ".loom") or path.is_dir()


def _read_saved(settings: Settings, gene_map: GeneMap | None, classes: tuple[type, ...]) -> Inputs:
    if settings.data[1:]:
        raise ValueError(f"Give one saved file alone; got {listing([*map(str, settings.data)])}.")
    settled = [*OF_LABELS, *ONLY_CELLS, *ONLY_TABLES]
    settings.refuse(settled, "that was settled when the saved file was made.")
    sheet, data = sheet_to_join(settings), load_saved(settings.data[0], classes)
    if isinstance(data, PathwayScores):
        settings.refuse(OF_MAP, "the genes are scored already.")
    return as_inputs(with_new_names(data, gene_map, settings), sheet, settings)


def as_inputs(data: Cube | PathwayScores, sheet: pd.DataFrame | None, settings: Settings) -> Inputs:
    """A cube or scores, joined by the sheet if there is one."""
    if sheet is None:
        return Inputs(data, data.samples)
    log = DropLog()
    data, note = join_sheet(data, sheet, settings, log)
    return Inputs(data, data.samples, [note], log.frame())


def cell_arguments(settings: Settings) -> dict[str, Any]:
    """How to open the cells, whether they are summed or scored."""
    if settings.combine_genes not in (None, "sum"):
        raise ValueError(f"Cells take --combine-genes sum; got {settings.combine_genes!r}.")
    return {
        "layer": settings.layer,
        "gene_names": settings.gene_column,
        "combine_genes": settings.combine_genes,
        "genes": "all" if settings.all_genes else "shared",
    }


def grouping_arguments(settings: Settings, sheet: pd.DataFrame | None) -> dict[str, Any]:
    """The columns of obs by which the cells are grouped."""
    settings.require("sample_column", "Name the obs column that says a cell's sample.")
    settings.require("cell_type_column", NEEDS_CELL_TYPE)
    settings.require("condition", NEEDS_CONDITION)
    is_in_sheet = sheet is not None and settings.group_column in sheet
    return {
        "sample": settings.sample_column,
        "cell_type": None if settings.cell_type_column == "none" else settings.cell_type_column,
        "condition": None if is_in_sheet else settings.group_column,
    }


def _read_cells(settings: Settings, gene_map: GeneMap | None) -> Inputs:
    settings.refuse(ONLY_TABLES, "the data are cells, and not a table.")
    sheet = sheet_to_join(settings)
    with naming_options(CELL_OPTIONS):
        cube = Cube.from_anndata(
            settings.data if settings.data[1:] else settings.data[0],
            n_cells=settings.n_cells_column,
            threads=settings.threads,
            **grouping_arguments(settings, sheet),
            **cell_arguments(settings),
        )
    return as_inputs(with_new_names(cube, gene_map, settings), sheet, settings)


def _read_tables(settings: Settings, gene_map: GeneMap | None) -> Inputs:
    # Only the values count here, since a script may pass --min-cells 10 for data of any kind.
    replace(settings, typed=frozenset()).refuse(
        [*ONLY_CELLS, "cell_type", "min_cells", "join_on"],
        "the data are a table, not cells in .h5ad or .zarr.",
    )
    if settings.combine_genes == "extreme":
        raise ValueError("--combine-genes extreme is for rankings. A table takes sum, mean or max.")
    if (settings.sample_column or [])[1:]:
        raise ValueError("Give --sample-column once: one column of a sheet names its samples.")
    settings.require("samples", "A table needs a sample sheet or a CLS file.")
    table = _read_table(settings)
    sheet = read_sheet(settings, next(iter(settings.sample_column or ()), None), table.index)
    if overlooked := _overlooked_samples(settings, table, sheet):
        if settings.data[1:]:
            raise ValueError(
                f"The sheet lists {listing(overlooked)}, which a table has as annotation or text. "
                "Rename or correct the column, or leave it out with --ignore-column."
            )
        table = _read_table(settings, [*table.index, *overlooked])
    log = DropLog()
    log.add(
        "column",
        table.attrs["ignored_columns"],
        "annotation, or named by --ignore-column",
        code="annotation",
    )
    log.add("row", table.attrs["ignored_rows"], "not a gene, or without a name", code="not_a_gene")
    log.add("line", table.attrs["ignored_lines"], "a title, comment or footnote", code="comment")
    log_ignored(sheet, log)
    table.attrs, sheet.attrs = {}, {}
    table, sheet = _match_names(table, sheet, settings.rename or [])
    if settings.group_column is not None:
        locate(settings.group_column, sheet.columns, "sample column")

    values, note = choose_values(table, settings)
    if settings.zeros == "missing":
        table = table.mask(table == 0)
    if values == "counts":
        settings.require("condition", NEEDS_CONDITION)
        _check_counts_are_summed(settings)
    if settings.gene_map is not None:
        rule = settings.combine_genes or ("highest" if values == "as-is" else "sum")
        table = with_new_names(table, gene_map, settings, rule)
    elif settings.combine_genes is not None:
        table = combine_genes(table, settings.combine_genes)
    unique_labels(table.columns, "gene", "Pass --combine-genes: sum for counts, or mean or max.")
    log.add(
        "sample",
        sheet.index.difference(table.index, sort=False),
        NOT_IN_DATA,
        code=OUTSIDE_THE_STUDY,
    )
    sheet = sheet.loc[table.index]
    if values == "counts":
        with naming_options({"not_counts": "pass --values linear or --values as-is"}):
            cube = Cube.from_counts(
                table, sheet, condition=settings.group_column, values_are="counts"
            )
        return Inputs(cube, cube.samples, [note], log.frame())
    # GSVA would take whole numbers for counts.
    matrix = as_logarithms(table.astype(float), values)
    preparation = {"table_values": "log2(x + 1)"} if values == "linear" else {}
    preparation |= {"table_zeros": "missing"} if settings.zeros == "missing" else {}
    return Inputs(matrix, sheet, [note], log.frame(), preparation)


def _read_table(settings: Settings, samples: list[str] | None = None) -> pd.DataFrame:
    options = {
        "gene_names": "--gene-column",
        "ignore": "--ignore-column",
        "sheet": "--worksheet",
        "decimal": "--decimal",
        "strand": "--strand",
        "quantity": "--quantity",
        "samples": "",
        "delimiter": "--delimiter",
        "path": "Give each file a name of its own.",
    }
    with naming_options(options), warnings.catch_warnings():
        # The sheet says which.
        warnings.filterwarnings("ignore", f".*{MAY_BE_EITHER}")
        return read_expression(
            settings.data if settings.data[1:] else settings.data[0],
            gene_names=settings.gene_column,
            samples=samples,
            ignore=settings.ignore_column or (),
            sheet=settings.worksheet,
            decimal=settings.decimal,
            strand=settings.strand,
            quantity=settings.quantity,
            delimiter=DELIMITERS.get(settings.delimiter),
        )


def _overlooked_samples(settings: Settings, table: pd.DataFrame, sheet: pd.DataFrame) -> list[str]:
    """The columns that the reader set aside unasked, although the sheet lists them."""
    rules = list(map(_renaming, settings.rename or ()))

    def renamed(name: str) -> str:
        return reduce(lambda text, rule: rule(text), rules, name)

    absent = {*map(renamed, sheet.index)} - {*map(renamed, table.index)}
    asked = settings.ignore_column or ()
    return [c for c in table.attrs["ignored_columns"] if renamed(c) in absent and c not in asked]


def _renaming(rule: str) -> Callable[[str], str]:
    old, sign, new = rule.partition("=")
    if not (old and sign) or old.count("*") > 1:
        raise ValueError(f"--rename takes OLD=NEW, with at most one * in OLD; got {rule!r}.")
    pattern = re.compile(re.escape(old).replace(r"\*", ".*"))
    return lambda name: new.join(pattern.split(name))


def _match_names(
    table: pd.DataFrame, sheet: pd.DataFrame, rules: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both, with their samples renamed by the rules. The sheet must then list the table's."""
    for rule in rules:
        rename = _renaming(rule)
        if all(rename(name) == name for name in [*table.index, *sheet.index]):
            raise ValueError(
                f"--rename {rule!r} changes no name. The table has {listing(table.index, 3)}, and "
                f"the sheet {listing(sheet.index, 3)}."
            )
        advice = f"--rename {rule!r} makes different samples alike."
        table, sheet = (
            frame.set_axis(unique_labels(list(map(rename, frame.index)), "sample", advice))
            for frame in (table, sheet)
        )
    way_out = (
        "replace what differs with --rename OLD=NEW, choose the sheet's names with "
        "--sample-column, or leave a sample out with --ignore-column"
    )
    with naming_options({"sample_names": way_out}):
        match_samples(table.index, sheet.index, wanted_in="the table", known_in="the sheet")
    return table, sheet


def _check_counts_are_summed(settings: Settings) -> None:
    if settings.combine_genes not in (None, "sum"):
        raise ValueError(f"Counts take --combine-genes sum; got {settings.combine_genes!r}.")
