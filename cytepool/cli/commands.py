"""The commands, and how they end. Each imports its work when it runs, to keep --help quick."""

import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cytepool.cli import settings as groups
from cytepool.cli.settings import Out, Overwrite, Settings
from cytepool.cli.signatures import argument, option, out_file, signature_of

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


def _command(
    *names: str, required: Sequence[str] = (), defaults: Mapping[str, Any] = {}, **own: Any
) -> Callable[[Callable[[Settings], str]], None]:
    """Makes a command of a function, which gets the options `names` and returns what to print."""

    def register(work: Callable[[Settings], str]) -> None:
        def command(context: typer.Context, **options: Any) -> None:
            sources = {name: context.get_parameter_source(name) for name in options}
            typed = [name for name, own in sources.items() if own and own.name == "COMMANDLINE"]
            settings = Settings(**options, typed=frozenset(typed))
            with _one_line_errors(unless=settings.traceback):
                printed = work(settings)
            typer.echo(printed)

        # typer reads a command's options from its signature.
        signature = signature_of(names, required, defaults, own)
        command.__signature__ = signature  # type: ignore[attr-defined]
        command.__annotations__ = {n: each.annotation for n, each in signature.parameters.items()}
        panel = "The whole analysis" if work.__name__ == "run" else "Steps for pipelines"
        app.command(work.__name__.replace("_", "-"), help=work.__doc__, rich_help_panel=panel)(
            command
        )

    return register


@_command(*groups.OF_RUN, *groups.OF_REPEATING, required=["gene_sets", "formula"])
def run(settings: Settings) -> str:
    """Score gene sets in your data, test the scores with limma, and write a report and tables.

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

    An earlier run again:

    ```
    cytepool run --settings results/settings.json --out again
    ```
    """
    from cytepool.cli import analysis

    return analysis.run(settings)


@_command(
    *groups.OF_READING,
    *groups.ONLY_CELLS,
    *("keep_column", "dropped"),
    out=out_file("The cube, such as `cube.nc`."),
    table=option(Path, "Also write each pseudobulk's numbers of cells and counts.", "FILE"),
    keep_column=option(list[str], "Keep only this sample column. Repeatable.", "COLUMN"),
)
def pseudobulk(settings: Settings) -> str:
    """Sum cells by sample and cell type, or read a table of counts, and save the cube.

    ```
    cytepool pseudobulk cells.h5ad --sample-column sample \\
      --cell-type-column cell_type --condition condition --out cube.nc
    ```
    """
    from cytepool.cli import steps

    return steps.pseudobulk(settings)


@_command(
    *groups.OF_READING,
    "min_cells",
    data=argument("A saved cube, or tables with genes in rows."),
    out=out_file("The table of checks: .csv, .tsv or .xlsx."),
)
def check(settings: Settings) -> str:
    """Flag outliers, failed libraries and likely swapped labels.

    ```
    cytepool check cube.nc --out checks.csv
    ```
    """
    from cytepool.cli import steps

    return steps.check(settings)


@_command(
    *(*groups.OF_READING, *groups.OF_SETS, *groups.OF_SELECTION, *groups.OF_SCORER),
    *("keep_column", "table", "dropped"),
    required=["gene_sets"],
    data=argument("A saved cube, or tables with genes in rows."),
    out=out_file("The scores, such as `scores.nc`."),
)
def score(settings: Settings) -> str:
    """Score gene sets in each sample and cell type.

    ```
    cytepool score cube.nc --gene-sets sets.gmt --out scores.nc
    ```
    """
    from cytepool.cli import steps

    return steps.score(settings)


@_command(
    *(*groups.OF_LABELS, *groups.OF_SHEET, *groups.OF_SETS, *groups.OF_SCORER),
    *("cell_type_column", "layer", "all_genes", "min_cells", "species", "msigdb_version"),
    *("decimal", "keep_column", "table", "dropped"),
    required=["gene_sets"],
    defaults={"scorer": "ucell"},
    data=argument("Cells in .h5ad or .zarr. One or several."),
    out=out_file("The cells' scores or, with --sample-column, the samples' means."),
    values=option(Literal["counts", "linear", "as-is"], "What the values are, if misjudged."),
)
def score_cells(settings: Settings) -> str:
    """Score gene sets in each cell, or average those scores by sample for a test.

    ```
    cytepool score-cells cells.h5ad --gene-sets sets.gmt --out cells.nc --table cells.csv
    cytepool score-cells cells.h5ad --gene-sets sets.gmt --sample-column sample \\
      --cell-type-column cell_type --condition condition --keep-column donor --out means.nc
    ```
    """
    from cytepool.cli import steps

    return steps.score_cells(settings)


OWN_SCORER = option(str, "Your own scorer that made the scores, as `file.py:Class`.", "NAME")


@_command(
    *(*groups.OF_READING, *groups.OF_SETS, *groups.OF_SELECTION, *groups.OF_DESIGN),
    *(*groups.OF_LIMMA, *groups.OF_OTHER_TESTS, "method", "threads", "table", "dropped"),
    data=argument("Saved scores, a saved cube, or tables with genes in rows."),
    out=out_file("The result, such as `result.nc`."),
    scorer=OWN_SCORER,
)
def test(settings: Settings) -> str:
    """Test scores, genes or gene sets, or compare the cell types.

    `--method` is `limma` for scores. For a cube it is `voom`, which tests each gene; a gene-set
    test such as `fry`, `camera`, `globaltest`, `gsea` or `gsa`; or a comparison of the cell types:
    `responses`, `markers` or `composition`.

    ```
    cytepool test scores.nc --formula '~ donor + condition' --out result.nc
    cytepool test cube.nc --method fry --gene-sets sets.gmt \\
      --formula '~ donor + condition' --out fry.nc --table fry.csv
    ```
    """
    from cytepool.cli import steps

    return steps.test(settings)


@_command(
    *(*groups.OF_RANKING, *groups.OF_SETS, *groups.OF_LIST_TESTS, *groups.OF_REFERENCE),
    *(*groups.OF_MAP, *groups.OF_DOWNLOADS, "method", "decimal", "table", "dropped"),
    required=["gene_sets"],
    defaults={"method": "gsea"},
    data=argument("A .rnk file or a table of genes' tests; or a list with one gene a line."),
    out=out_file("The result, such as `result.nc`."),
    cell_type=option(list[str], "The one to read, of a table that has several.", "NAME"),
    contrast=option(list[str], "The one to read, of a table that has several.", "NAME"),
)
def test_list(settings: Settings) -> str:
    """Test gene sets in a ranked list or a list of genes, without samples.

    `--method` is `gsea` or `camera` for a ranking, or `over_representation` for a list.

    ```
    cytepool test-list deseq2.csv --gene-sets sets.gmt --out gsea.nc
    cytepool test-list hits.txt --method over_representation --universe tested.txt \\
      --gene-sets sets.gmt --out overlaps.nc
    ```
    """
    from cytepool.cli import steps

    return steps.test_list(settings)


@_command(
    *(*groups.OF_READING, *groups.OF_DESIGN),
    *("scores", "cube", "matrix", "keep_column", "title", "workbook"),
    data=argument("A saved result of any test."),
    out=out_file("The report, such as `report.html`."),
    scorer=OWN_SCORER,
)
def report(settings: Settings) -> str:
    """Write a result as one HTML file that needs nothing else.

    `--formula`, with any contrasts, is needed only for a `--matrix` without scores, and for the
    driver genes of another test than limma.

    ```
    cytepool report result.nc --scores scores.nc --out report.html --workbook results.xlsx
    ```
    """
    from cytepool.cli import steps

    return steps.report(settings)


@app.command(rich_help_panel="The whole analysis")
def demo(
    out: Out,
    overwrite: Overwrite = False,
    seed: Annotated[int, typer.Option(help="The simulation's seed.", metavar="N")] = 0,
) -> None:
    """Run on a simulated study with five planted pathways, and show the command that does so."""
    from cytepool.cli.demo import run_demo

    with _one_line_errors():
        printed = run_demo(out, overwrite, seed)
    typer.echo(printed)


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
