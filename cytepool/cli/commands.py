"""The commands, and how they end."""

import inspect
import io
import shlex
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from cytepool.cli.analysis import ALWAYS_WRITTEN, analyse
from cytepool.cli.folder import results_folder
from cytepool.cli.inputs import Inputs
from cytepool.cli.settings import Out, Overwrite, Settings
from cytepool.simulation.study import simulate_study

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


@app.command()
def run(**options: Any) -> None:
    """Score gene sets in your data, test the scores with limma, and write tables and plots.

    Cells:

    ```
    cytepool run cells.h5ad --sample-column sample \\
      --cell-type-column cell_type --condition condition \\
      --gene-sets sets.gmt --formula '~ donor + condition' --out results
    ```

    A table of counts:

    ```
    cytepool run counts.tsv --samples sheet.csv --condition group \\
      --gene-sets sets.gmt --formula '~ group' \\
      --contrast 'group[treated] - group[control]' --out results
    ```

    Mouse counts by Ensembl id, with sets that are downloaded:

    ```
    cytepool run counts.tsv --samples sheet.csv --condition group \\
      --species mouse --gene-map ensembl --gene-sets hallmark \\
      --formula '~ group' --out results
    ```
    """
    settings = Settings(**options)
    with _one_line_errors(unless=settings.traceback):
        for path in settings.input_paths:
            if not path.exists():
                raise FileNotFoundError(f"There is no file {str(path)!r}.")
        out, inputs = settings.out, settings.input_paths
        with results_folder(
            out, overwrite=settings.overwrite, inputs=inputs, expected=ALWAYS_WRITTEN
        ) as draft:
            summary = analyse(settings, draft)
    typer.echo(f"{summary}\n\nThe results are in {out}.")


# typer reads a command's options from its signature.
run.__signature__ = inspect.signature(Settings)  # type: ignore[attr-defined]
run.__annotations__ = Settings.__annotations__


@app.command()
def demo(
    out: Out,
    overwrite: Overwrite = False,
    seed: Annotated[int, typer.Option(help="The simulation's seed.", metavar="N")] = 0,
) -> None:
    """Run on a simulated study with five planted pathways, and show the command that does so."""
    cells, sets = "input/cells.h5ad", "input/gene_sets.gmt"
    settings = Settings(
        data=[out / cells],
        sample_column=["sample"],
        cell_type_column="cell_type",
        condition=["condition"],
        gene_sets=[out / sets],
        formula="~ donor + condition",
        contrast=["condition[stim] - condition[ctrl]"],
        out=out / "again",
    )
    with _one_line_errors(), results_folder(out, overwrite=overwrite) as draft:
        study = simulate_study(seed=seed)
        (draft / "input").mkdir()
        _write_cells(study.cells, draft / cells)
        study.gene_sets.write_gmt(draft / sets)
        inputs = Inputs(study.cube, study.cube.samples, [repr(study)])
        summary = analyse(settings, draft, (inputs, study.gene_sets))
    typer.echo(f"{summary}\n\nThe results are in {out}. This command makes them from the files:")
    typer.echo(shlex.join(settings.as_arguments()))


def _write_cells(cells: Any, path: Path) -> None:
    import h5py
    from anndata.io import write_elem

    # Built in memory, since HDF5 can crash Python after a write that the disk refused.
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        write_elem(file, "/", cells, dataset_kwargs={"compression": "gzip"})
    path.write_bytes(image.getbuffer())


@contextmanager
def _terminating_as_ctrl_c() -> Iterator[None]:
    """Clusters and containers stop a job with SIGTERM, at which Python would not clean up."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            restore.callback(signal.signal, signal.SIGTERM, earlier)
        yield


@contextmanager
def _one_line_errors(unless: bool = False) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OSError, MemoryError, NotImplementedError) as error:
        if unless:
            raise
        _report(str(error) or type(error).__name__)
        raise typer.Exit(1) from None


def _report(message: str) -> None:
    typer.echo(f"Error: {' '.join(message.split())}", err=True)
