"""The options of all commands. One class gives them, their help and their record."""

import os
import re
from collections.abc import Collection
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cytepool.cli.record import expanded, take_defaults


def _option(panel: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel)


def _flag(panel: str, name: str, help: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel)


MAIN, DATA, CELLS, TABLES = "Analysis", "Any data", "Cells", "Tables"
SETS, NAMES, SHEET, LISTS = "Gene sets", "Identifiers", "Sample sheet", "Lists"
SCORING, TESTING, OUTPUT, REPEATING = "Scoring", "Testing", "Output", "Repeating a run"

ONLY_CELLS = ["cell_type_column", "layer", "n_cells_column", "all_genes"]
ONLY_TABLES = [
    *("values", "zeros", "rename", "ignore_column"),
    *("delimiter", "strand", "quantity", "worksheet"),
]
OF_SHEET = ["samples", "join_on", "text_column", "samples_delimiter", "samples_worksheet"]
OF_MAP = ["gene_map", "gene_map_source", "gene_map_target", "unmapped"]
OF_DOWNLOADS = ["species", "sets_species", "msigdb_version"]
OF_LABELS = ["condition", "sample_column", "gene_column", "combine_genes"]
OF_READING = [*OF_LABELS, "decimal", *ONLY_TABLES, *OF_SHEET, *OF_MAP, *OF_DOWNLOADS]
OF_SETS = ["gene_sets", "sets_option", "min_size", "max_size"]
OF_SELECTION = ["cell_type", "min_cells", "min_count"]
OF_SCORER = ["scorer", "scorer_option", "threads"]
OF_DESIGN = ["formula", "contrast", "block", "missing"]
OF_LIMMA = ["trend", "robust", "min_effect", "adjust", "depth", "seed", "as_in_r"]
OF_OTHER_TESTS = ["permutations", "rotate", "span", "against", "direction", "transform"]
OF_RANKING = [
    *("statistic", "gene_column", "cell_type", "contrast", "combine_genes", "allow_filtered"),
    *("worksheet", "delimiter"),
]
OF_LIST_TESTS = ["universe", "exponent", "alternative", "correlation", "ranks", "seed", "threads"]
OF_REFERENCE = ["reference", "reference_cell_type", "reference_values"]
OF_REPEATING = ["settings_file", "accept_changed_inputs", "trust_code"]
# What settings.json records.
OF_RUN = [
    *("data", *OF_READING, *ONLY_CELLS, *OF_SETS, *OF_SELECTION, *OF_SCORER, *OF_DESIGN, *OF_LIMMA),
    *("out", "overwrite", "traceback", "keep_column", "title"),
    *("no_plots", "no_report", "all_files"),
]

PLAIN = Path("plain")  # the gene map that is made from the data

DelimiterName = Literal["tab", "semicolon", "comma", "bar", "space"]
Out = Annotated[Path, _option(OUTPUT, "The folder for the results.", "FOLDER")]
Overwrite = Annotated[
    bool, _flag(OUTPUT, "--overwrite", "Replace the earlier results. Other files stay.")
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA",
            help="Cells in .h5ad or .zarr, or tables with genes in rows. One or several.",
        ),
    ]
    gene_sets: Annotated[
        list[Path],
        _option(
            MAIN,
            "A collection to download, such as `hallmark`, `reactome`, `wikipathways` or `go_bp`; "
            "or a file: GMT, GMX, GRP, JSON, or a long table. Repeat it to combine them.",
            "NAME|FILE",
        ),
    ] = field(default_factory=list)
    method: Annotated[str, _option(MAIN, "The test; see above.", "NAME")] = "limma"
    formula: Annotated[
        str | None,
        _option(MAIN, "Over the samples' columns, as in `'~ donor + condition'`.", "TEXT"),
    ] = None
    contrast: Annotated[
        list[str] | None,
        _option(
            MAIN,
            "As in `'condition[stim] - condition[ctrl]'`, optionally after `NAME=`. Repeatable. "
            "By default, each level of the formula's last term against the first.",
            "TEXT",
        ),
    ] = None
    block: Annotated[
        str | None, _option(MAIN, "A repeated unit that cannot be in the formula.", "COLUMN")
    ] = None
    missing: Annotated[
        Literal["refuse", "drop"],
        _option(MAIN, "What becomes of a sample without a value in a column of the design."),
    ] = "refuse"
    # A list, so that a second one is refused rather than taken in place of the first.
    condition: Annotated[
        list[str] | None,
        _option(
            MAIN,
            "The groups to compare, or `none`. Counts need it, so that the expression filter keeps "
            "genes that one group alone expresses. It also groups the samples in plots.",
            "COLUMN",
        ),
    ] = None

    out: Out
    overwrite: Overwrite = False
    keep_column: Annotated[
        list[str] | None,
        _option(
            OUTPUT,
            "A sample column to keep in the results, although it is not analysed. Repeatable.",
            "COLUMN",
        ),
    ] = None
    table: Annotated[
        Path | None, _option(OUTPUT, "Also write a table: .csv, .tsv or .xlsx.", "FILE")
    ] = None
    dropped: Annotated[
        Path | None, _option(OUTPUT, "Also write a table of what was left out, and why.", "FILE")
    ] = None
    workbook: Annotated[
        Path | None, _option(OUTPUT, "Also write an .xlsx workbook with a legend.", "FILE")
    ] = None
    title: Annotated[str | None, _option(OUTPUT, "The report's title.", "TEXT")] = None
    no_plots: Annotated[bool, _flag(OUTPUT, "--no-plots", "Write no folder of plots.")] = False
    no_report: Annotated[
        bool, _flag(OUTPUT, "--no-report", "Write neither the report nor the workbook.")
    ] = False
    all_files: Annotated[
        bool,
        _flag(OUTPUT, "--all-files", "Write every table and plot, however large the study is."),
    ] = False
    traceback: Annotated[
        bool, _flag(OUTPUT, "--traceback", "Show where in the code an error arose.")
    ] = False

    settings_file: Annotated[
        Path | None,
        typer.Option(
            "--settings",
            help="Repeat the run that wrote this settings.json. Options that you add replace its.",
            metavar="FILE",
            rich_help_panel=REPEATING,
            is_eager=True,
            callback=take_defaults,
        ),
    ] = None
    accept_changed_inputs: Annotated[
        bool, _flag(REPEATING, "--accept-changed-inputs", "Go on although an input has changed.")
    ] = False
    trust_code: Annotated[
        bool, _flag(REPEATING, "--trust-code", "Run the scorer or formula that the file names.")
    ] = False

    scores: Annotated[
        Path | None, _option(MAIN, "The scores that were tested, for plots and drivers.", "FILE")
    ] = None
    cube: Annotated[
        Path | None, _option(MAIN, "The cube to check; by default that of the scores.", "FILE")
    ] = None
    matrix: Annotated[
        list[Path] | None,
        _option(MAIN, "The table behind scores that have no cube, with its options.", "FILE"),
    ] = None

    sample_column: Annotated[
        list[str] | None,
        _option(
            DATA,
            "What names the samples. Cells need it; repeat it to join columns. In a sheet, by "
            "default `sample` or the first.",
            "COLUMN",
        ),
    ] = None
    gene_column: Annotated[
        str | None, _option(DATA, "What names the genes, in `var` or in the table.", "COLUMN")
    ] = None
    combine_genes: Annotated[
        Literal["sum", "mean", "max", "extreme"] | None,
        _option(
            DATA,
            "For genes of one name. Counts take `sum`; a ranking `mean` or `extreme`.",
        ),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        _option(DATA, "The decimal mark, where numbers such as 1,234 leave it open."),
    ] = None

    cell_type_column: Annotated[
        str | None, _option(CELLS, "What names the cell types, or `none`. Cells need it.", "COLUMN")
    ] = None
    layer: Annotated[
        str | None, _option(CELLS, "The layer of raw counts, or `raw`. By default X.", "NAME")
    ] = None
    n_cells_column: Annotated[
        str | None, _option(CELLS, "The cell numbers, if rows are pseudobulks already.", "COLUMN")
    ] = None
    all_genes: Annotated[
        bool, _flag(CELLS, "--all-genes", "Count zero for genes that one of the files lacks.")
    ] = False
    cell_type: Annotated[
        list[str] | None, _option(CELLS, "Analyse this cell type only. Repeatable.", "NAME")
    ] = None
    min_cells: Annotated[
        int, _option(CELLS, "The fewest cells that a sample needs in a cell type.", "N")
    ] = 10

    samples: Annotated[
        Path | None,
        _option(
            SHEET,
            "The sample sheet or CLS file. Tables need it; other data gain its columns.",
            "FILE",
        ),
    ] = None
    join_on: Annotated[
        str | None,
        _option(
            SHEET, "Match the sheet by this column, such as the donor, not by sample.", "COLUMN"
        ),
    ] = None
    values: Annotated[
        Literal["counts", "linear", "as-is"] | None,
        _option(
            TABLES,
            "`counts` are filtered and normalized, `linear` values such as TPM become log2(x + 1), "
            "and `as-is` suits logarithms. Needed unless the numbers make it plain.",
        ),
    ] = None
    zeros: Annotated[
        Literal["missing", "measured"] | None,
        _option(
            TABLES, "What a 0 among intensities means. MaxQuant writes it for a missing value."
        ),
    ] = None
    rename: Annotated[
        list[str] | None,
        _option(
            TABLES,
            "Replace text in the sample names of both files, so that they match: `'.=-'`, or "
            "`'fb='` to delete. `*` stands for any text. Repeatable.",
            "OLD=NEW",
        ),
    ] = None
    ignore_column: Annotated[
        list[str] | None, _option(TABLES, "A table's column to leave out. Repeatable.", "COLUMN")
    ] = None
    text_column: Annotated[
        list[str] | None,
        _option(SHEET, "A sheet's column of numbers to read as labels. Repeatable.", "COLUMN"),
    ] = None
    strand: Annotated[
        Literal["unstranded", "forward", "reverse"] | None,
        _option(TABLES, "Which of STAR's counts to read."),
    ] = None
    quantity: Annotated[
        str | None, _option(TABLES, "Which of MaxQuant's columns to read, such as `iBAQ`.", "NAME")
    ] = None
    worksheet: Annotated[
        str | None, _option(TABLES, "The table's sheet, in a workbook of several.", "NAME")
    ] = None
    delimiter: Annotated[
        DelimiterName | None, _option(TABLES, "What stands between the table's cells, if unclear.")
    ] = None
    samples_delimiter: Annotated[
        DelimiterName | None, _option(SHEET, "What stands between the sheet's cells, if unclear.")
    ] = None
    samples_worksheet: Annotated[
        str | None, _option(SHEET, "The samples' sheet, in a workbook of several.", "NAME")
    ] = None

    gene_map: Annotated[
        Path | None,
        _option(
            NAMES,
            "Rename the data's genes: to symbols from `ensembl`, `entrez` or an old `symbol`, by a "
            "download; or by a table, CHIP file or GTF. `plain` only removes versions.",
            "NAME|FILE",
        ),
    ] = None
    gene_map_source: Annotated[
        str | None, _option(NAMES, "The map's column of the data's identifiers.", "COLUMN")
    ] = None
    gene_map_target: Annotated[
        str | None, _option(NAMES, "Its column of new names; by default the symbols.", "COLUMN")
    ] = None
    unmapped: Annotated[
        Literal["drop", "keep"] | None,
        _option(NAMES, "What becomes of genes without a new name. By default they are dropped."),
    ] = None
    species: Annotated[
        Literal["human", "mouse"], _option(NAMES, "The data's species, for downloads.")
    ] = "human"
    sets_species: Annotated[
        Literal["human", "mouse"] | None,
        _option(NAMES, "The sets' species, if another. A downloaded map then gives orthologues."),
    ] = None

    msigdb_version: Annotated[
        str | None, _option(SETS, "Another release of MSigDB to download.", "VERSION")
    ] = None
    sets_option: Annotated[
        list[str] | None,
        _option(
            SETS,
            "An argument of `read_gene_sets`, as in `format=gmt` or `weight=None`. Repeatable.",
            "NAME=VALUE",
        ),
    ] = None
    min_size: Annotated[int, _option(SETS, "The fewest matched genes in a set.", "N")] = 5
    max_size: Annotated[int | None, _option(SETS, "The most matched genes in a set.", "N")] = None

    scorer: Annotated[
        str,
        _option(
            SCORING,
            "`gsva`, `ssgsea`, `combined_z_scores`, `plage`, `singscore`, `ulm`, `mlm`, `ucell`, "
            "`aucell`, `module_score`, or your own as `file.py:Class` or `module:Class`.",
            "NAME",
        ),
    ] = "gsva"
    scorer_option: Annotated[
        list[str] | None,
        _option(SCORING, "A setting of the scorer, as in `kernel=none`. Repeatable.", "NAME=VALUE"),
    ] = None
    min_count: Annotated[
        float | None,
        _option(SCORING, "The reads that the expression filter asks for. By default 10.", "X"),
    ] = None
    threads: Annotated[int | None, _option(SCORING, "By default, every core.", "N")] = None

    trend: Annotated[
        Literal["auto", "n_genes", "mean", "none"],
        _option(TESTING, "What the prior variance follows; `auto` is the sets' sizes."),
    ] = "auto"
    robust: Annotated[bool, _option(TESTING, "Protect the prior from outlying variances.")] = False
    min_effect: Annotated[
        float, _option(TESTING, "Test whether an effect's size exceeds this.", "X")
    ] = 0.0
    adjust: Annotated[
        Literal["contrast", "cell_type", "all"],
        _option(
            TESTING,
            "Adjust p-values over a contrast's cell types, within each cell type, or over all.",
        ),
    ] = "contrast"
    depth: Annotated[
        Literal["auto", "ignore", "adjust"],
        _option(TESTING, "What to do where sequencing depth differs between the groups."),
    ] = "auto"
    seed: Annotated[int, _option(TESTING, "For random draws, and the thinning for depth.", "N")] = 0
    as_in_r: Annotated[
        bool, _flag(TESTING, "--as-in-r", "Give R's numbers, without the safeguards.")
    ] = False

    permutations: Annotated[
        int | None, _option(TESTING, "A gene-set test's draws. By default 9,999.", "N")
    ] = None
    rotate: Annotated[
        bool | None, _option(TESTING, "Whether a gene-set test rotates samples, or permutes them.")
    ] = None
    span: Annotated[float | None, _option(TESTING, "The span of voom's trend.", "X")] = None
    against: Annotated[
        str | None, _option(TESTING, "Compare responses with this cell type alone.", "NAME")
    ] = None
    direction: Annotated[
        Literal["up", "both"], _option(TESTING, "Whether markers may also be lower.")
    ] = "up"
    transform: Annotated[
        Literal["logit", "asin"], _option(TESTING, "The scale of the shares, for composition.")
    ] = "logit"

    statistic: Annotated[str | None, _option(LISTS, "What to rank by.", "COLUMN")] = None
    allow_filtered: Annotated[
        bool, _flag(LISTS, "--allow-filtered", "Rank a table that seems to hold only hits.")
    ] = False
    universe: Annotated[
        Path | None, _option(LISTS, "All genes that could have been listed, one a line.", "FILE")
    ] = None
    reference: Annotated[
        Path | None,
        _option(LISTS, "Like samples, for the genes' correlation: a cube or a table.", "FILE"),
    ] = None
    reference_cell_type: Annotated[
        str | None, _option(LISTS, "The cell type, of a reference that has several.", "NAME")
    ] = None
    reference_values: Annotated[
        Literal["linear", "log"] | None, _option(LISTS, "What the reference holds, if misjudged.")
    ] = None
    exponent: Annotated[float, _option(TESTING, "GSEA's weight on the statistics.", "X")] = 1.0
    alternative: Annotated[
        Literal["two-sided", "greater", "less"], _option(TESTING, "The ends that GSEA tests.")
    ] = "two-sided"
    correlation: Annotated[
        float | None, _option(TESTING, "The correlation that camera assumes.", "X")
    ] = None
    ranks: Annotated[bool, _flag(TESTING, "--ranks", "Have camera use ranks.")] = False

    # No option: the names of those on the command line, even if with their default value.
    typed: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        # A shell leaves the ~ of --out=~/x, and a path must be checked as it will be written.
        for name, value in vars(self).items():
            if isinstance(value, Path):
                object.__setattr__(self, name, expanded(value))
            elif isinstance(value, list) and all(isinstance(own, Path) for own in value):
                object.__setattr__(self, name, list(map(expanded, value)))
        object.__setattr__(self, "scorer", os.path.expanduser(self.scorer))

    @property
    def downloads(self) -> bool:
        gene_map = [] if self.gene_map in (None, PLAIN) else [self.gene_map]
        return any(own is not None and is_name(own) for own in (*self.gene_sets, *gene_map))

    @property
    def group_column(self) -> str | None:
        column, *others = self.condition or ["none"]
        if others:
            raise ValueError(
                "Give --condition once. For combinations of columns, add a column that names them."
            )
        return None if column == "none" else column

    @property
    def scorer_file(self) -> Path | None:
        module = self.scorer.rpartition(":")[0]
        return Path(module) if module.endswith(".py") else None

    @property
    def input_paths(self) -> list[Path]:
        files = [own for own in (*self.gene_sets, self.gene_map) if own and not is_name(own)]
        others = self.samples, self.scorer_file, self.universe, self.reference, self.scores
        return [*self.data, *files, *filter(None, (*others, self.cube)), *(self.matrix or ())]

    def require(self, name: str, reason: str) -> None:
        if getattr(self, name) in (None, []):
            raise ValueError(f"{as_option(name)} is missing. {reason}")

    def given(self, names: Collection[str]) -> dict[str, Any]:
        """Those of the options that were typed, or differ from their default."""
        values = {name: getattr(self, name) for name in DEFAULTS if name in names}
        return {n: own for n, own in values.items() if n in self.typed or own != DEFAULTS[n]}

    def refuse(self, names: Collection[str], reason: str) -> None:
        """Refuses options that were given and would have no effect."""
        if given := self.given(names):
            options = (_as_words(name, value)[0] for name, value in given.items())
            raise ValueError(f"Leave out {' and '.join(options)}: {reason}")

    def refuse_typed(self, names: Collection[str], reason: str) -> None:
        """As `refuse`, but lets the values pass that a repeated run takes from its record."""
        self.refuse(self.typed.intersection(names), reason)

    def as_arguments(self) -> list[str]:
        """The command that repeats the run."""
        idle = [*OF_DOWNLOADS * (not self.downloads), *["title"] * self.no_report]
        given = self.given(set(OF_RUN) - {"data", *idle})
        words = (word for name, value in given.items() for word in _as_words(name, value))
        return ["cytepool", "run", *map(str, self.data), *words]


DEFAULTS = {
    own.name: own.default if own.default_factory is MISSING else own.default_factory()
    for own in fields(Settings)
}


def _as_words(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [as_option(name if value else f"no_{name}")]
    values = value if isinstance(value, list) else [value]
    return [word for each in values for word in (as_option(name), str(each))]


def is_name(path: Path, folder: Path = Path()) -> bool:
    """Whether an option names something published, as "hallmark" does, rather than a file."""
    return re.fullmatch(r"\w+", str(path)) is not None and not (folder / path).is_file()


def as_option(name: str) -> str:
    return "--" + name.replace("_", "-")
