"""The files that a step reads and writes. They are checked before the work, and written after."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from cytepool.cli.settings import OF_DOWNLOADS, Settings, as_option
from cytepool.data.dropped import join_dropped
from cytepool.io.writing.spreadsheets import write_table

TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")


def require_inputs(settings: Settings) -> None:
    for path in settings.input_paths:
        if not path.exists():
            raise FileNotFoundError(f"There is no file {str(path)!r}.")
    if not settings.downloads:
        settings.refuse_typed(OF_DOWNLOADS, "neither gene sets nor a gene map are downloaded.")


def check_outputs(settings: Settings, endings: tuple[str, ...]) -> None:
    """`endings` are those that --out may have."""
    wanted = {"out": endings, "table": TABLE_ENDINGS, "dropped": TABLE_ENDINGS}
    taken = {path.resolve() for path in settings.input_paths}
    for name, own in (wanted | {"workbook": (".xlsx",)}).items():
        if (path := getattr(settings, name)) is None:
            continue
        given = f"{as_option(name)} {str(path)!r}"
        if path.is_dir() or not path.name.lower().endswith(own):
            raise ValueError(f"{given} must name a file that ends in {' or '.join(own)}.")
        if path.resolve() in taken:
            raise ValueError(f"{given} is also another file of this step. Choose another name.")
        if path.exists() and not settings.overwrite:
            raise ValueError(f"{given} exists. Pass --overwrite to replace it, or name another.")
        taken.add(path.resolve())


def with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def dropped_by_name(made: Any, unread: pd.DataFrame) -> pd.DataFrame:
    """The record of what `with_unread` returned, with the names that it withheld."""
    return join_dropped([unread, made.dropped.iloc[len(unread) :]])


def save(
    settings: Settings,
    made: Any,
    table: Callable[[], pd.DataFrame],
    unread: pd.DataFrame | None = None,
) -> None:
    """--out comes last, so that a workflow tool which finds it can count on the tables."""
    if settings.table is not None:
        write_table(table(), with_folder(settings.table))
    if settings.dropped is not None:
        dropped = made.dropped if unread is None else dropped_by_name(made, unread)
        write_table(dropped, with_folder(settings.dropped))
    made.save(with_folder(settings.out))
