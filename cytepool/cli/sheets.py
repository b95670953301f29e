"""Reads the sample sheet, and joins it to data that have sample columns of their own."""

from dataclasses import replace

import pandas as pd

from cytepool._common.labels import as_label, listing
from cytepool.cli.settings import OF_SHEET, Settings
from cytepool.cli.syntax import DELIMITERS, naming_options
from cytepool.data.cube import Cube
from cytepool.data.dropped import OUTSIDE_THE_STUDY, DropLog
from cytepool.inference.results.samples import NOT_IN_DATA
from cytepool.io.samples import read_samples
from cytepool.io.tables.files import extensions
from cytepool.scoring.scores import PathwayScores

BY_SAMPLE = "a sheet with a row for each sample, whose values then count"


def read_sheet(settings: Settings, key: str | None, names: pd.Index | None = None) -> pd.DataFrame:
    """The sheet by its column `key`. `names` are a table's samples, which a CLS file needs."""
    assert settings.samples is not None
    by_position = "cls" in extensions(settings.samples)
    if by_position and names is None:
        raise ValueError("A CLS file goes with a table. Give --samples a sheet that has names.")
    if by_position:
        settings.refuse(["sample_column", "text_column"], "a CLS file has no columns.")
    options = {
        "sample": "--join-on" if names is None else "--sample-column",
        "text": "--text-column",
        "sheet": "--samples-worksheet",
        "delimiter": "--samples-delimiter",
        "decimal": "--decimal",
    }
    with naming_options(options | {"names": "the table"}):
        return read_samples(
            settings.samples,
            sample=key,
            names=names if by_position else None,
            text=settings.text_column or (),
            sheet=settings.samples_worksheet,
            delimiter=DELIMITERS.get(settings.samples_delimiter),
            decimal=settings.decimal,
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


def sheet_to_join(settings: Settings) -> pd.DataFrame | None:
    if settings.samples is None:
        settings.refuse(OF_SHEET, "there is no --samples sheet.")
        return None
    return read_sheet(settings, settings.join_on)


def join_sheet(
    data: Cube | PathwayScores, sheet: pd.DataFrame, settings: Settings, log: DropLog
) -> tuple[Cube | PathwayScores, str]:
    """The data with the sheet's columns, which may include the condition, and a note on those."""
    log_ignored(sheet, log)
    before, on = data.samples, settings.join_on
    if settings.group_column is not None:
        data = replace(data, condition=settings.group_column)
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
