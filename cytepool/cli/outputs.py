"""The files that a step reads and writes. They are checked before the work, and written after."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from cytepool.cli.options.by_command import CommandOptions, SavingOptions
from cytepool.cli.options.declaration import as_option, refuse
from cytepool.cli.options.shared import DownloadOptions
from cytepool.data.dropped import join_dropped
from cytepool.io.writing.spreadsheets import write_table


def require_inputs(options: CommandOptions) -> None:
    for path in options.input_paths:
        if not path.exists():
            raise FileNotFoundError(f"There is no file {str(path)!r}.")
    if not options.downloads_something:
        for download in options.find(DownloadOptions):
            refuse(download.typed(), "neither gene sets nor a gene map are downloaded.")


def checked_outputs(options: CommandOptions) -> list[Path]:
    """The files that a step will write, if it may."""
    inputs, values = {path.resolve() for path in options.input_paths}, options.by_name()
    outputs: list[Path] = []
    for name, (_, declaration) in options.declared().items():
        endings, path = declaration.writes, values[name]
        if not endings or path is None:
            continue
        given = f"{as_option(name)} {str(path)!r}"
        if path.is_dir() or not path.name.lower().endswith(endings):
            raise ValueError(f"{given} must name a file that ends in {' or '.join(endings)}.")
        if path.resolve() in {*inputs, *map(Path.resolve, outputs)}:
            raise ValueError(f"{given} is also another file of this step. Choose another name.")
        if path.exists() and not options.overwrite:
            raise ValueError(f"{given} exists. Pass --overwrite to replace it, or name another.")
        outputs.append(path)
    return outputs


def with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def dropped_by_name(made: Any, unread: pd.DataFrame) -> pd.DataFrame:
    """The record of what `with_unread` returned, with the names that it withheld."""
    return join_dropped([unread, made.dropped.iloc[len(unread) :]])


def save(
    options: SavingOptions,
    made: Any,
    table: Callable[[], pd.DataFrame],
    unread: pd.DataFrame | None = None,
) -> None:
    """--out comes last, so that a workflow tool which finds it can count on the tables."""
    if options.table is not None:
        write_table(table(), with_folder(options.table))
    if options.dropped is not None:
        dropped = made.dropped if unread is None else dropped_by_name(made, unread)
        write_table(dropped, with_folder(options.dropped))
    made.save(with_folder(options.out))
