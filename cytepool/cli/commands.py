"""The commands, and how they end."""

import io
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from cytepool.cli.options.by_command import COMMANDS, CommandOptions, DemoOptions, RunOptions

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output that Windows sends to a file is in cp1252, which lacks Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _terminating_as_ctrl_c():
            return app(words or ["--help"], prog_name="cytepool", standalone_mode=False) or 0
    except typer.TyperException as error:
        _report(f"{error.format_message()} See --help.")
        return 2


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cytepool {version('cytepool')}")
        raise typer.Exit


@app.callback()
def _cytepool(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Which pathways change, in which cell type, between which samples?"""


def _add_command(name: str, kind: type[CommandOptions], panel: str) -> None:
    def command(context: typer.Context, **values: Any) -> None:
        options = kind.of(values, frozenset(each for each in values if _is_typed(context, each)))
        with _one_line_errors(unless=options.traceback):
            printed = _carry_out(options)
        typer.echo(printed)

    # typer reads a command's options from its signature.
    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for option_name, (value_type, declaration) in kind.declared().items():
        parameters.append(declaration.as_parameter(option_name, value_type))
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(name, help=kind.__doc__, rich_help_panel=panel)(command)


for _panel, _commands in COMMANDS.items():
    for _name, _kind in _commands.items():
        _add_command(_name, _kind, _panel)


def _is_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    # typer does not export the sources' class.
    return source is not None and source is type(source).COMMANDLINE


def _carry_out(options: CommandOptions) -> str:
    """Does the work, and returns what to print."""
    # Imported only now, to keep --help quick.
    from cytepool.cli import analysis, demo, steps

    if isinstance(options, RunOptions):
        return analysis.run(options)
    if isinstance(options, DemoOptions):
        return demo.run_demo(options)
    return steps.run_step(options)


@contextmanager
def _terminating_as_ctrl_c() -> Iterator[None]:
    """Clusters and containers stop a job with SIGTERM, at which Python would not clean up."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            restore.callback(signal.signal, signal.SIGTERM, earlier)
        yield


@contextmanager
def _one_line_errors(unless: bool) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OSError, MemoryError, NotImplementedError) as error:
        if unless:
            raise
        _report(str(error) or type(error).__name__)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo("Stopped before the work was finished.", err=True)
        raise


def _report(message: str) -> None:
    typer.echo(f"Error: {' '.join(message.split())}", err=True)
