"""Each command's help, the options that it alone has, and the groups that it shares."""

from pathlib import Path
from typing import Any, Literal

from cytepool.cli.options.declaration import (
    ABSENT,
    REQUIRED,
    Options,
    Panel,
    as_list,
    as_words,
    but,
    flag,
    option,
    repeatable,
)
from cytepool.cli.options.shared import (
    DELIMITER,
    OWN_SCORER,
    SEED,
    THREADS,
    WORKSHEET,
    CellOptions,
    DelimiterName,
    DesignOptions,
    LabelOptions,
    LimmaOptions,
    MapOptions,
    NotationOptions,
    ReadingOptions,
    ScorerOptions,
    SelectionOptions,
    SetOptions,
    SheetOptions,
    SurvivalOptions,
    class_option,
    is_name,
)
from cytepool.cli.record import take_defaults

SAVED, TABLE = (".nc",), (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")
PLOT_FORMATS = ("png", "pdf", "svg")
UNRELATED = "unrelated"  # for --paired, in place of a column


def _data(help: str) -> Any:
    return option(Panel.MAIN, help, "DATA", default=REQUIRED, reads=Path, is_positional=True)


def _out(help: str, endings: tuple[str, ...]) -> Any:
    return option(Panel.OUTPUT, help, "FILE", default=REQUIRED, writes=endings)


CELLS_OR_TABLES = _data("Cells in .h5ad or .zarr, or tables with genes in rows. One or several.")
CUBE_OR_TABLES = _data("A saved cube, or tables with genes in rows.")
FOLDER = option(Panel.OUTPUT, "The folder for the results.", "FOLDER", default=REQUIRED)
TITLE = option(Panel.OUTPUT, "The report's title.", "TEXT")
PERMUTATIONS = option(Panel.TESTING, "A gene-set test's draws. By default 9,999.", "N")
KEEP_COLUMN = repeatable(
    Panel.OUTPUT,
    "A sample column to keep in the results, although it is not analysed. Repeatable.",
    "COLUMN",
)


class CommandOptions(Options):
    """What every command has."""

    out: Path = FOLDER
    overwrite: bool = flag(Panel.OUTPUT, "Replace the earlier results. Other files stay.")
    traceback: bool = flag(Panel.GENERAL, "Show where in the code an error arose.")

    @property
    def input_paths(self) -> list[Path]:
        values = self.by_name()
        files = (
            declaration.reads(value)
            for name, (_, declaration) in self.declared().items()
            if declaration.reads
            for value in as_list(values[name])
        )
        return [file for file in files if file is not None]

    @property
    def downloads_something(self) -> bool:
        collections = [path for sets in self.find(SetOptions) for path in sets.gene_sets]
        maps = self.find(MapOptions)
        return any(map(is_name, collections)) or any(each.is_downloaded for each in maps)


class SavingOptions(CommandOptions):
    """For a step that saves an object."""

    table: Path | None = option(
        Panel.OUTPUT, "Also write a table: .csv, .tsv or .xlsx.", "FILE", writes=TABLE
    )
    dropped: Path | None = option(
        Panel.OUTPUT, "Also write a table of what was left out, and why.", "FILE", writes=TABLE
    )


class RepeatingOptions(Options):
    settings: Path | None = option(
        Panel.REPEATING,
        "Repeat the run that wrote this settings.json. Options that you add replace its.",
        "FILE",
        details={"is_eager": True, "callback": take_defaults},
    )
    accept_changed_inputs: bool = flag(Panel.REPEATING, "Go on although an input has changed.")
    trust_code: bool = flag(
        Panel.REPEATING, "Run the scorer, prior or formula that the file names."
    )


class RunOptions(CommandOptions):
    """Score gene sets in your data, test the scores, and write a report and tables.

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

    Survival:

    ```
    cytepool run counts.tsv --samples patients.csv --gene-sets sets.gmt \\
      --time-column months --event-column status --formula '~ age' --out results
    ```

    An earlier run again:

    ```
    cytepool run --settings results/settings.json --out again
    ```
    """

    data: list[Path] = CELLS_OR_TABLES
    keep_column: list[str] = KEEP_COLUMN
    title: str | None = TITLE
    plot_format: list[str] = option(
        Panel.OUTPUT, "The plots' format. Repeatable.", "|".join(PLOT_FORMATS), default=["png"]
    )
    no_plots: bool = flag(Panel.OUTPUT, "Write no folder of plots.")
    no_report: bool = flag(Panel.OUTPUT, "Write neither the report nor the workbook.")
    all_files: bool = flag(Panel.OUTPUT, "Write every table and plot, however large the study is.")
    sets: SetOptions = but(gene_sets=REQUIRED)
    design: DesignOptions
    survival: SurvivalOptions
    reading: ReadingOptions
    cells: CellOptions
    scoring: ScorerOptions
    selection: SelectionOptions
    limma: LimmaOptions
    repeating: RepeatingOptions

    def recorded(self) -> dict[str, Any]:
        """The options for settings.json, with None for any that has no value."""
        return {
            name: None if value == [] else value
            for name, value in self.by_name().items()
            if name not in RepeatingOptions.declared()
        }

    def as_arguments(self) -> list[str]:
        """The command that repeats the run. It lacks the options that it would refuse as idle."""
        given = {name for group in self.find(Options) for name in group.given()}
        if not self.downloads_something:
            given -= self.sets.download.given().keys()
        if self.no_report:
            given.discard("title")
        if self.no_plots:
            given.discard("plot_format")
        words = ["cytepool", "run", *map(str, self.data)]
        for name, value in self.recorded().items():
            if name in given and name != "data":
                words += as_words(name, value)
        return words


class DemoOptions(CommandOptions):
    """Run on a simulated study with five planted pathways, and show the command that does so."""

    seed: int = option(Panel.GENERAL, "The simulation's seed.", "N", default=0)


class PseudobulkOptions(SavingOptions):
    """Sum cells by sample and cell type, or read a table of counts, and save the cube.

    ```
    cytepool pseudobulk cells.h5ad --sample-column sample \\
      --cell-type-column cell_type --condition condition --out cube.nc
    ```
    """

    data: list[Path] = CELLS_OR_TABLES
    out: Path = _out("The cube, such as `cube.nc`.", SAVED)
    table: Path | None = option(
        Panel.OUTPUT,
        "Also write each pseudobulk's numbers of cells and counts.",
        "FILE",
        writes=TABLE,
    )
    keep_column: list[str] = repeatable(
        Panel.OUTPUT, "Keep only this sample column. Repeatable.", "COLUMN"
    )
    reading: ReadingOptions
    cells: CellOptions


class CheckOptions(CommandOptions):
    """Flag outliers, failed libraries and likely swapped labels.

    ```
    cytepool check cube.nc --out checks.csv
    ```
    """

    data: list[Path] = CUBE_OR_TABLES
    out: Path = _out("The table of checks: .csv, .tsv or .xlsx.", TABLE)
    keep_column: list[str] = repeatable(
        Panel.OUTPUT, "A sample column that the checks may quote. Repeatable.", "COLUMN"
    )
    reading: ReadingOptions
    selection: SelectionOptions = but(cell_type=ABSENT, min_count=ABSENT)


class ScoreOptions(SavingOptions):
    """Score gene sets in each sample and cell type.

    ```
    cytepool score cube.nc --gene-sets sets.gmt --out scores.nc
    ```
    """

    data: list[Path] = CUBE_OR_TABLES
    out: Path = _out("The scores, such as `scores.nc`.", SAVED)
    keep_column: list[str] = KEEP_COLUMN
    sets: SetOptions = but(gene_sets=REQUIRED)
    reading: ReadingOptions
    scoring: ScorerOptions
    selection: SelectionOptions


class ScoreCellsOptions(SavingOptions):
    """Score gene sets in each cell, or average those scores by sample for a test.

    ```
    cytepool score-cells cells.h5ad --gene-sets sets.gmt --out cells.nc --table cells.csv
    cytepool score-cells cells.h5ad --gene-sets sets.gmt --sample-column sample \\
      --cell-type-column cell_type --condition condition --keep-column donor --out means.nc
    ```
    """

    data: list[Path] = _data("Cells in .h5ad or .zarr. One or several.")
    out: Path = _out("The cells' scores or, with --sample-column, the samples' means.", SAVED)
    keep_column: list[str] = KEEP_COLUMN
    values: Literal["counts", "linear", "as-is"] | None = option(
        Panel.CELLS, "What the values are, if misjudged."
    )
    sets: SetOptions = but(gene_sets=REQUIRED, sets_species=ABSENT)
    labels: LabelOptions
    cells: CellOptions = but(n_cells_column=ABSENT)
    sheet: SheetOptions
    scoring: ScorerOptions = but(scorer="ucell")
    selection: SelectionOptions = but(cell_type=ABSENT, min_count=ABSENT)


class MethodOptions(Options):
    """The arguments that other tests than limma have."""

    permutations: int | None = PERMUTATIONS
    rotate: bool | None = option(
        Panel.TESTING, "Whether a gene-set test rotates samples, or permutes them."
    )
    missing_values: Literal["skip", "lowest"] | None = option(
        Panel.TESTING, "Whether a gene-set test skips a table's gaps, or takes them for low values."
    )
    span: float | None = option(Panel.TESTING, "The span of voom's trend.", "X")
    against: str | None = option(
        Panel.TESTING, "Compare responses with this cell type alone.", "NAME"
    )
    direction: Literal["up", "both"] = option(
        Panel.TESTING, "Whether markers may also be lower.", default="up"
    )
    transform: Literal["logit", "asin"] = option(
        Panel.TESTING, "The scale of the shares, for composition.", default="logit"
    )
    threads: int | None = THREADS


class ReferenceOptions(Options):
    reference: Path | None = option(
        Panel.TESTING,
        "Other subjects, for the genes' variances or correlation: a cube or a table.",
        "FILE",
        reads=Path,
    )
    reference_cell_type: str | None = option(
        Panel.TESTING, "The cell type, of a reference that has several.", "NAME"
    )
    reference_values: Literal["linear", "log"] | None = option(
        Panel.TESTING, "What the reference holds, if misjudged.", argument="values_are"
    )
    notation: NotationOptions


class TestOptions(SavingOptions):
    """Test scores, genes or gene sets, or compare the cell types.

    `--method` is `limma` for scores. For a cube it is `voom`, which tests each gene; a gene-set
    test such as `fry`, `camera`, `globaltest`, `gsea` or `gsa`; or a comparison of the cell types:
    `responses`, `markers` or `composition`. Name a gene-set test of your own as `file.py:Class`.
    With `--time-column` and `--event-column`, scores are related to survival.

    ```
    cytepool test scores.nc --formula '~ donor + condition' --out result.nc
    cytepool test cube.nc --method fry --gene-sets sets.gmt \\
      --formula '~ donor + condition' --out fry.nc --table fry.csv
    ```
    """

    data: list[Path] = _data("Saved scores, a saved cube, or tables with genes in rows.")
    out: Path = _out("The result, such as `result.nc`.", SAVED)
    method: str = class_option(Panel.MAIN, "The test; see above.", default="limma")
    method_option: list[str] = repeatable(
        Panel.MAIN, "A setting of the gene-set test's class. Repeatable.", "NAME=VALUE"
    )
    scorer: str | None = OWN_SCORER
    sets: SetOptions
    design: DesignOptions
    survival: SurvivalOptions
    reading: ReadingOptions
    selection: SelectionOptions
    limma: LimmaOptions
    others: MethodOptions
    like_samples: ReferenceOptions = but(reference_values=ABSENT)


class RankingOptions(Options):
    """How a ranking is read."""

    statistic: str | None = option(Panel.LISTS, "What to rank by.", "COLUMN")
    effect_column: str | None = option(
        Panel.LISTS, "The log fold changes, where that is not plain.", "COLUMN", argument="effect"
    )
    p_value_column: str | None = option(
        Panel.LISTS, "The p-values, where that is not plain.", "COLUMN", argument="p_value"
    )
    where: list[str] = repeatable(
        Panel.LISTS, "Read only the rows with this value.", "COLUMN=VALUE"
    )
    allow_filtered: bool = flag(Panel.LISTS, "Rank a table that seems to hold only hits.")
    cell_type: list[str] = repeatable(
        Panel.MAIN, "The one to read, of a table that has several.", "NAME"
    )
    contrast: list[str] = repeatable(
        Panel.MAIN, "The one to read, of a table that has several.", "NAME"
    )
    gene_column: str | None = option(
        Panel.DATA, "The table's column that names the genes.", "COLUMN", argument="gene_names"
    )
    combine_genes: Literal["sum", "mean", "max", "extreme"] | None = option(
        Panel.DATA, "For genes of one name. A ranking takes `mean` or `extreme`."
    )
    worksheet: str | None = WORKSHEET
    delimiter: DelimiterName | None = DELIMITER
    notation: NotationOptions


class ListMethodOptions(Options):
    """The arguments of the tests of lists."""

    universe: Path | None = option(
        Panel.LISTS, "All genes that could have been listed.", "FILE", reads=Path
    )
    seed: int = SEED
    exponent: float = option(Panel.TESTING, "GSEA's weight on the statistics.", "X", default=1.0)
    alternative: Literal["two-sided", "greater", "less"] = option(
        Panel.TESTING, "The ends that GSEA tests.", default="two-sided"
    )
    correlation: float | None = option(Panel.TESTING, "The correlation that camera assumes.", "X")
    ranks: bool = flag(Panel.TESTING, "Have camera use ranks.")
    as_in_r: bool = flag(
        Panel.TESTING, "Have GSEA take genes that tie in the order of their names."
    )
    threads: int | None = THREADS


class TestListOptions(SavingOptions):
    """Test gene sets in a ranked list or a list of genes, without samples.

    `--method` is `gsea` or `camera` for a ranking, or `over_representation` for a list.

    ```
    cytepool test-list deseq2.csv --gene-sets sets.gmt --out gsea.nc
    cytepool test-list hits.txt --method over_representation --universe tested.txt \\
      --gene-sets sets.gmt --out overlaps.nc
    ```
    """

    data: list[Path] = _data(
        "A .rnk file or a table of genes' tests; or the listed genes, one a line or as a table."
    )
    out: Path = _out("The result, such as `result.nc`.", SAVED)
    method: str = option(Panel.MAIN, "The test; see above.", "NAME", default="gsea")
    sets: SetOptions = but(gene_sets=REQUIRED)
    ranking: RankingOptions
    arguments: ListMethodOptions
    like_samples: ReferenceOptions
    renaming: MapOptions


class ReportOptions(CommandOptions):
    """Write a result as one HTML file that needs nothing else.

    `--formula`, with any contrasts, is needed only for a `--matrix` without scores, and for the
    driver genes of another test than limma.

    ```
    cytepool report result.nc --scores scores.nc --out report.html --workbook results.xlsx
    ```
    """

    data: list[Path] = _data("A saved result of any test.")
    out: Path = _out("The report, such as `report.html`.", (".html",))
    keep_column: list[str] = KEEP_COLUMN
    workbook: Path | None = option(
        Panel.OUTPUT, "Also write an .xlsx workbook with a legend.", "FILE", writes=(".xlsx",)
    )
    title: str | None = TITLE
    scores: Path | None = option(
        Panel.MAIN, "The scores that were tested, for plots and drivers.", "FILE", reads=Path
    )
    cube: Path | None = option(
        Panel.MAIN, "The cube to check; by default that of the scores.", "FILE", reads=Path
    )
    matrix: list[Path] = repeatable(
        Panel.MAIN,
        "The table behind scores that have no cube, with its options.",
        "FILE",
        reads=Path,
    )
    scorer: str | None = OWN_SCORER
    design: DesignOptions
    reading: ReadingOptions


class StudyOptions(Options):
    """The studies that are drawn from a cohort."""

    size: list[str] = repeatable(
        Panel.STUDIES,
        "The samples of a group, such as `8`, or of both, such as `3v9`. Repeatable. By default "
        "3, 5, 8, 12 and 20, as far as the cohort can supply them.",
        "N|NvN",
        argument="sizes",
    )
    effect: list[float] = repeatable(
        Panel.STUDIES,
        "The log2 change of a planted set's genes; 0 plants nothing. Repeatable. By default 0.5.",
        "X",
    )
    studies: int | None = option(
        Panel.STUDIES, "How many are drawn for each size and effect. By default 200.", "N"
    )
    paired: str | None = option(
        Panel.STUDIES,
        f"The sample column that names the subjects, or `{UNRELATED}` to pair any samples.",
        "COLUMN",
    )
    planted: int | None = option(
        Panel.STUDIES,
        "How many sets change in a study. By default 4, and at most a tenth of the sets.",
        "N",
        details={"min": 1},
    )
    planted_set: list[str] = repeatable(
        Panel.STUDIES, "A set to change in every planted study. Repeatable.", "NAME"
    )
    by_set: bool = flag(Panel.STUDIES, "Give each set's own error rate and power.")
    alpha: float | None = option(Panel.TESTING, "The level of the tests. By default 0.05.", "X")
    permutations: int | None = PERMUTATIONS
    seed: int = option(Panel.STUDIES, "For drawing the studies.", "N", default=0)


class PlanOptions(CommandOptions):
    """Measure methods' error rates and power on a cohort, and say how many samples a study needs.

    The cohort is like subjects, such as the controls of an earlier study. A table needs no sheet.

    ```
    cytepool plan counts.tsv --gene-sets sets.gmt --out rates.csv --plot power.png
    cytepool plan cube.nc --where condition=ctrl --cell-type Monocytes \\
      --gene-sets sets.gmt --method gsva --method fry --method lab.py:Mine \\
      --size 3 --size 6 --size 3v9 --effect 0.5 --effect 1 --out rates.csv
    ```
    """

    data: list[Path] = CUBE_OR_TABLES
    out: Path = _out("The table of rates: .csv, .tsv or .xlsx.", TABLE)
    plot: Path | None = option(
        Panel.OUTPUT, "Also draw them: .png, .pdf or .svg.", "FILE", writes=(".png", ".pdf", ".svg")
    )
    plot_rate: Literal["power", "matched_power", "false_studies", "size"] | None = option(
        Panel.OUTPUT, "The column to draw. By default the power, if anything is planted."
    )
    method: list[str] = class_option(
        Panel.MAIN,
        "A scorer such as `gsva`, whose scores limma tests; a gene-set test such as `fry` or "
        "`camera`; `voom`; or your own as `file.py:Class`. Repeatable.",
        default=["gsva"],
    )
    method_option: list[str] = repeatable(
        Panel.MAIN, "A setting, for each method that has it. Repeatable.", "NAME=VALUE"
    )
    where: list[str] = repeatable(
        Panel.MAIN, "Take only the samples with this value. Repeatable.", "COLUMN=VALUE"
    )
    threads: int | None = option(
        Panel.STUDIES,
        "The processes that run them. By default every core, or one for a class of your own.",
        "N",
    )
    studies_drawn: StudyOptions
    sets: SetOptions = but(gene_sets=REQUIRED)
    reading: ReadingOptions
    selection: SelectionOptions = but(min_cells=ABSENT, min_count=ABSENT)


# Under the headings of `cytepool --help`.
COMMANDS: dict[str, dict[str, type[CommandOptions]]] = {
    "The whole analysis": {"run": RunOptions, "demo": DemoOptions},
    "Steps for pipelines": {
        "pseudobulk": PseudobulkOptions,
        "check": CheckOptions,
        "score": ScoreOptions,
        "score-cells": ScoreCellsOptions,
        "test": TestOptions,
        "test-list": TestListOptions,
        "report": ReportOptions,
    },
    "Before a study": {"plan": PlanOptions},
}
