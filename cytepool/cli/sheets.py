"""Reads the sample sheet, and joins it to data that have sample columns of their own."""

from dataclasses import replace

import pandas as pd

from cytepool._common.labels import as_label, listing
from cytepool.cli.options.declaration import refuse
from cytepool.cli.options.shared import SheetOptions
from cytepool.cli.syntax import DELIMITERS, naming_options
from cytepool.data.cube import Cube
from cytepool.data.dropped import OUTSIDE_THE_STUDY, DropLog
from cytepool.data.sample_matching import NOT_IN_DATA
from cytepool.io.samples import read_samples
from cytepool.io.tables.files import extensions
from cytepool.scoring.scores import PathwayScores

BY_SAMPLE = "a sheet with a row for each sample, whose values then count"


def read_sheet(
    options: SheetOptions, key: str | None, table_samples: pd.Index | None = None
) -> pd.DataFrame:
    """The sheet by its column `key`. A CLS file takes its names from the `table_samples`."""
    assert options.samples is not None
    is_cls = "cls" in extensions(options.samples)
    if is_cls and table_samples is None:
        raise ValueError("A CLS file goes with a table. Give --samples a sheet that has names.")
    if is_cls:
        named = {} if key is None else {"sample_column": key}
        refuse(named | options.given("text_column"), "a CLS file has no columns.")
    key_option = "--join-on" if table_samples is None else "--sample-column"
    with naming_options(options.spellings() | {"sample": key_option, "names": "the table"}):
        return read_samples(
            options.samples,
            sample=key,
            names=table_samples if is_cls else None,
            text=options.text_column,
            sheet=options.samples_worksheet,
            delimiter=DELIMITERS.get(options.samples_delimiter),
            decimal=options.notation.decimal,
        )


def log_ignored(sheet: pd.DataFrame, log: DropLog) -> None:
    columns, lines = (sheet.attrs.get(f"ignored_{kind}", ()) for kind in ("columns", "lines"))
    log.add(
        "column",
        columns,
        "in the sheet, it repeats, or differs within a sample",
        code="ambiguous_column",
    )
    log.add("line", lines, "a title, comment or footnote of the sheet", code="comment")


def sheet_to_join(options: SheetOptions) -> pd.DataFrame | None:
    if options.samples is None:
        refuse(options.given(), "there is no --samples sheet.")
        return None
    return read_sheet(options, options.join_on)


def join_sheet(
    data: Cube | PathwayScores,
    sheet: pd.DataFrame,
    on: str | None,
    condition: str | None,
    log: DropLog,
) -> tuple[Cube | PathwayScores, str]:
    """The data with the sheet's columns, which may include the condition, and a note on those."""
    log_ignored(sheet, log)
    before = data.samples
    if condition is not None:
        data = replace(data, condition=condition)
    way_out = "correct the sheet, or name a column that both have with --join-on"
    with naming_options({"sample_names": way_out, "on": "--join-on", "overwrite": BY_SAMPLE}):
        # A row for each sample is a correction; a donor's column of the same name may be a clash.
        data = data.with_samples(sheet, on=on, overwrite=on is None)
    keys = before.index if on is None else list(map(as_label, before[on]))
    log.add("row", sheet.index.difference(keys, sort=False), NOT_IN_DATA, code=OUTSIDE_THE_STUDY)
    note = f"The sheet is matched by {on or 'sample'}, and gives {listing(sheet.columns, 12)}."
    if len(replaced := sheet.columns.intersection(before.columns)):
        note += f" Its values replace the data's own of {listing(replaced, 12)}."
    return data, note
