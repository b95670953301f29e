"""Reads tables with genes in rows and their sheet, and has the library prepare them."""

import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cytepool._common.errors import ArgumentWarning
from cytepool._common.labels import listing
from cytepool.cli.genes import SPELLINGS, map_for
from cytepool.cli.options.declaration import refuse
from cytepool.cli.options.shared import ReadingOptions
from cytepool.cli.sheets import log_ignored, read_sheet
from cytepool.cli.syntax import DELIMITERS, in_options, naming_options, one_or_several
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.gene_maps import GeneMap
from cytepool.data.preparation import PreparedTable, prepare_table
from cytepool.data.sample_matching import match_to_sheet, overlooked_samples
from cytepool.io.expression import read_expression

# The command's words for the library's advice.
ADVICE = {
    "samples": "",
    "path": "Give each file a name of its own.",
    "sample_names": (
        "replace what differs with --rename OLD=NEW, choose the sheet's names with "
        "--sample-column, or leave a sample out with --ignore-column"
    ),
    "as_cells": "as an .h5ad file with --sample-column",
    "not_counts": "pass --values linear or --values as-is",
}


def read_tables(
    paths: list[Path], options: ReadingOptions, gene_map: GeneMap | None, log: DropLog
) -> tuple[PreparedTable, pd.DataFrame]:
    """The prepared table and its samples' rows of the sheet. `log` gets what was not read."""
    labels, tables = options.labels, options.tables
    if labels.combine_genes == "extreme":
        raise ValueError("--combine-genes extreme is for rankings. A table takes sum, mean or max.")
    spellings = labels.spellings() | tables.spellings() | ADVICE
    with naming_options(spellings):
        table, sheet = _read_both(paths, options, log)
        table, sheet = match_to_sheet(table, sheet, rename=tables.rename, log=log)
    # The choices of these options are plain words, which need no quotes.
    with naming_options(SPELLINGS), naming_options(spellings, show=str):
        prepared = prepare_table(
            table,
            sheet,
            condition=labels.group_column,
            values=tables.values,
            zeros=tables.zeros,
            combine_genes=labels.combine_genes,
            gene_map=map_for(table.columns, gene_map, options.renaming),
            unmapped=options.renaming.unmapped,
        )
    if isinstance(prepared.data, Cube):
        sheet = prepared.data.samples
    return replace(prepared, note=in_options(prepared.note, spellings, show=str)), sheet


def _read_both(
    paths: list[Path], options: ReadingOptions, log: DropLog
) -> tuple[pd.DataFrame, pd.DataFrame]:
    keys = options.labels.sample_column
    if len(keys) > 1:
        raise ValueError("Give --sample-column once: one column of a sheet names its samples.")
    table = _read_table(paths, options)
    if options.sheet.samples is None:
        of_sheet = options.sheet.given() | options.labels.given("sample_column")
        refuse(of_sheet | options.tables.given("rename"), "there is no --samples sheet.")
        sheet = pd.DataFrame(index=table.index)
    else:
        sheet = read_sheet(options.sheet, keys[0] if keys else None, table.index)
    asked = options.tables.ignore_column
    annotation = [column for column in table.attrs["ignored_columns"] if column not in asked]
    if overlooked := overlooked_samples(annotation, table, sheet, options.tables.rename):
        if len(paths) > 1:
            raise ValueError(
                f"The sheet lists {listing(overlooked)}, which a table has as annotation or text. "
                "Rename or correct the column, or leave it out with --ignore-column."
            )
        table = _read_table(paths, options, [*table.index, *overlooked])
    columns, rows, lines = (table.attrs[f"ignored_{kind}"] for kind in ("columns", "rows", "lines"))
    log.add("column", columns, "annotation, or named by --ignore-column", code="annotation")
    log.add("row", rows, "not a gene, or without a name", code="not_a_gene")
    log.add("line", lines, "a title, comment or footnote", code="comment")
    log_ignored(sheet, log)
    table.attrs, sheet.attrs = {}, {}
    return table, sheet


def _read_table(
    paths: list[Path], options: ReadingOptions, samples: list[str] | None = None
) -> pd.DataFrame:
    tables = options.tables
    with warnings.catch_warnings():
        # The reader asks whether a column is a sample or annotation. A sheet says which.
        if options.sheet.samples is not None:
            warnings.simplefilter("ignore", ArgumentWarning)
        return read_expression(
            one_or_several(paths),
            gene_names=options.labels.gene_column,
            samples=samples,
            ignore=tables.ignore_column,
            sheet=tables.worksheet,
            decimal=tables.notation.decimal,
            strand=tables.strand,
            quantity=tables.quantity,
            delimiter=DELIMITERS.get(tables.delimiter),
        )
