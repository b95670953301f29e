"""Reads the files that the command names."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import pandas as pd

from cytepool._common.labels import listing, locate, match_samples, unique_labels
from cytepool.cli.genes import with_new_names
from cytepool.cli.settings import ONLY_CELLS, ONLY_TABLES, Settings
from cytepool.cli.syntax import naming_options
from cytepool.cli.values import as_logarithms, choose_values
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.gene_maps import GeneMap
from cytepool.data.matrices import combine_genes
from cytepool.data.sample_tables import only_columns
from cytepool.reading import read_expression, read_samples
from cytepool.reading.columns import MAY_BE_EITHER
from cytepool.reading.delimiters import Delimiter
from cytepool.reading.files import extensions

DELIMITERS: dict[str | None, Delimiter] = {
    "tab": "\t",
    "semicolon": ";",
    "comma": ",",
    "bar": "|",
    "space": " ",
}
NEEDS_CELL_TYPE = (
    "Name the obs column that says a cell's type. To sum all of a sample's cells, write "
    "--cell-type-column none."
)
NEEDS_CONDITION = (
    "Name the column of the groups to compare, so that the expression filter keeps genes that one "
    "group alone expresses. For a study without groups, write --condition none."
)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data to score, with words for what was done to them and a record of what was not read."""

    data: Cube | pd.DataFrame
    samples: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    dropped: pd.DataFrame = field(default_factory=DropLog().frame)

    def keep_columns(self, columns: list[str], condition: str | None) -> "Inputs":
        data = self.data.keep_columns(columns) if isinstance(self.data, Cube) else self.data
        return replace(self, data=data, samples=only_columns(self.samples, columns, condition))


def read_data(settings: Settings, gene_map: GeneMap | None) -> Inputs:
    tables = [str(path) for path in settings.data if not _holds_cells(path)]
    if tables and len(tables) < len(settings.data):
        raise ValueError(f"Give cells or tables, not both; these are no cells: {listing(tables)}.")
    return _read_tables(settings, gene_map) if tables else _read_cells(settings, gene_map)


def _holds_cells(path: Path) -> bool:
    # The reader of cells knows what to say of 10x's and other formats.
    return path.suffix.lower() in (".h5ad", ".h5", ".loom") or path.is_dir()


def _read_cells(settings: Settings, gene_map: GeneMap | None) -> Inputs:
    settings.refuse(ONLY_TABLES, "the data are cells, whose obs describes the samples.")
    settings.require("sample_column", "Name the obs column that says a cell's sample.")
    settings.require("cell_type_column", NEEDS_CELL_TYPE)
    settings.require("condition", NEEDS_CONDITION)
    _check_counts_are_summed(settings)
    options = {
        "sample": "--sample-column",
        "cell_type": "--cell-type-column",
        "condition": "--condition",
        "layer": "--layer",
        "n_cells": "--n-cells-column",
        "gene_names": "--gene-column",
        "combine_genes": "--combine-genes",
    }
    with naming_options(options):
        cube = Cube.from_anndata(
            settings.data if settings.data[1:] else settings.data[0],
            sample=settings.sample_column or [],
            cell_type=None if settings.cell_type_column == "none" else settings.cell_type_column,
            condition=settings.group_column,
            layer=settings.layer,
            n_cells=settings.n_cells_column,
            gene_names=settings.gene_column,
            combine_genes="sum" if settings.combine_genes else None,
            genes="all" if settings.all_genes else "shared",
        )
    return Inputs(with_new_names(cube, gene_map, settings), cube.samples)


def _read_tables(settings: Settings, gene_map: GeneMap | None) -> Inputs:
    settings.refuse(ONLY_CELLS, "the data are a table, not cells in .h5ad or .zarr.")
    settings.require("samples", "A table needs a sample sheet or a CLS file.")
    table = _read_table(settings)
    sheet = _read_sheet(settings, table.index)
    if overlooked := _overlooked_samples(settings, table, sheet):
        if settings.data[1:]:
            raise ValueError(
                f"The sheet lists {listing(overlooked)}, which a table has as annotation or text. "
                "Rename or correct the column, or leave it out with --ignore-column."
            )
        table = _read_table(settings, [*table.index, *overlooked])
    log = DropLog()
    log.add("column", table.attrs["ignored_columns"], "annotation, or named by --ignore-column")
    log.add("row", table.attrs["ignored_rows"], "not a gene, or without a name")
    log.add("line", table.attrs["ignored_lines"], "a title, comment or footnote")
    log.add(
        "column",
        sheet.attrs.get("ignored_columns", ()),
        "in the sheet, it repeats, or differs within a sample",
    )
    log.add(
        "line", sheet.attrs.get("ignored_lines", ()), "a title, comment or footnote of the sheet"
    )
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
    if values == "counts":
        with naming_options({"not_counts": "pass --values linear or --values as-is"}):
            cube = Cube.from_counts(
                table, sheet, condition=settings.group_column, values_are="counts"
            )
        return Inputs(cube, cube.samples, [note], log.frame())
    log.add("sample", sheet.index.difference(table.index, sort=False), "not in the table")
    # GSVA would take whole numbers for counts.
    matrix = as_logarithms(table.astype(float), values)
    return Inputs(matrix, sheet.loc[table.index], [note], log.frame())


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


def _read_sheet(settings: Settings, names: pd.Index) -> pd.DataFrame:
    assert settings.samples is not None
    columns = settings.sample_column or []
    if columns[1:]:
        raise ValueError("Give --sample-column once: one column of a sheet names its samples.")
    by_position = "cls" in extensions(settings.samples)
    if by_position:
        settings.refuse(["sample_column", "text_column"], "a CLS file has no columns.")
    options = {
        "sample": "--sample-column",
        "text": "--text-column",
        "sheet": "--samples-worksheet",
        "delimiter": "--samples-delimiter",
        "decimal": "--decimal",
    }
    with naming_options(options | {"names": "the table"}):
        return read_samples(
            settings.samples,
            sample=columns[0] if columns else None,
            names=names if by_position else None,
            text=settings.text_column or (),
            sheet=settings.samples_worksheet,
            delimiter=DELIMITERS.get(settings.samples_delimiter),
            decimal=settings.decimal,
        )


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
