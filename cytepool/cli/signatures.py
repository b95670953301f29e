"""Gives each command its own choice of the options in `Settings`."""

from collections.abc import Collection, Mapping
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from cytepool.cli.settings import DEFAULTS, MAIN, OUTPUT, Settings

OF_EVERY_COMMAND = ["data", "out", "overwrite", "traceback"]


def signature_of(
    names: Collection[str],
    required: Collection[str],
    defaults: Mapping[str, Any],
    own: Mapping[str, Any],
) -> Signature:
    """The options `names`. `own` has the annotations of those whose help is the command's own."""
    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for name, annotation in (Settings.__annotations__ | dict(own)).items():
        if name in (*names, *own, *OF_EVERY_COMMAND):
            default = defaults.get(name, DEFAULTS[name])
            if name in ("data", "out", *required):
                default = Parameter.empty
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
    return Signature(parameters)


def argument(help: str) -> Any:
    return Annotated[list[Path], typer.Argument(metavar="DATA", help=help)]


def option(kind: Any, help: str, metavar: str | None = None, panel: str = MAIN) -> Any:
    details = typer.Option(help=help, metavar=metavar, rich_help_panel=panel, show_default=False)
    return Annotated[kind | None, details]


def out_file(help: str) -> Any:
    return option(Path, help, "FILE", OUTPUT)
