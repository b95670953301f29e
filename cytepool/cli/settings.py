"""The arguments of ``cytepool run``. One class gives the options, their help and their record."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cytepool.published.msigdb import VERSION


def _option(panel: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel)


def _flag(panel: str, name: str, help: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel)


MAIN, DATA, CELLS, TABLES = "Analysis", "Any data", "Cells", "Tables"
SETS, NAMES = "Gene sets", "Identifiers"
SCORING, TESTING, OUTPUT = "Scoring", "Testing", "Output"
ONLY_CELLS = ["cell_type_column", "layer", "n_cells_column", "all_genes", "cell_type", "min_cells"]
ONLY_TABLES = [
    *("samples", "values", "zeros", "rename", "ignore_column", "text_column"),
    *("delimiter", "samples_delimiter"),
    *("strand", "quantity", "worksheet", "samples_worksheet"),
]

DelimiterName = Literal["tab", "semicolon", "comma", "bar", "space"]
Out = Annotated[Path, _option(OUTPUT, "The folder for the results.", "FOLDER")]
Overwrite = Annotated[
    bool, _flag(OUTPUT, "--overwrite", "Replace an earlier run's results. Other files stay.")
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
    ]
    formula: Annotated[
        str, _option(MAIN, "Over the samples' columns, as in `'~ donor + condition'`.", "TEXT")
    ]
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
    no_plots: Annotated[bool, _flag(OUTPUT, "--no-plots", "Draw nothing.")] = False
    traceback: Annotated[
        bool, _flag(OUTPUT, "--traceback", "Show where in the code an error arose.")
    ] = False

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
        Literal["sum", "mean", "max"] | None,
        _option(DATA, "How to combine genes of one name. Counts take `sum`."),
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
        Path | None, _option(TABLES, "The sample sheet or CLS file. Tables need it.", "FILE")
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
        _option(TABLES, "A sheet's column of numbers to read as labels. Repeatable.", "COLUMN"),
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
        DelimiterName | None, _option(TABLES, "The same for the sample sheet.")
    ] = None
    samples_worksheet: Annotated[
        str | None, _option(TABLES, "The same for the samples.", "NAME")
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
        str, _option(SETS, "The release of MSigDB that is downloaded.", "VERSION")
    ] = VERSION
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
            "`aucell`, `module_score`, or your own as `module:Class`.",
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
    seed: Annotated[int, _option(TESTING, "For the thinning that adjusts for depth.", "N")] = 0
    as_in_r: Annotated[
        bool, _flag(TESTING, "--as-in-r", "Give R's numbers, without the safeguards.")
    ] = False

    @property
    def group_column(self) -> str | None:
        column, *others = self.condition or ["none"]
        if others:
            raise ValueError(
                "Give --condition once. For combinations of columns, add a column that names them."
            )
        return None if column == "none" else column

    @property
    def input_paths(self) -> list[Path]:
        files = [own for own in (*self.gene_sets, self.gene_map) if own and not is_name(own)]
        return [*self.data, *files, *([self.samples] if self.samples else [])]

    def require(self, name: str, reason: str) -> None:
        if getattr(self, name) is None:
            raise ValueError(f"{as_option(name)} is missing. {reason}")

    def refuse(self, names: list[str], reason: str) -> None:
        """Refuses options that were given and would have no effect."""
        if given := [name for name in self._given() if name in names]:
            raise ValueError(f"Leave out {' and '.join(map(as_option, given))}: {reason}")

    def as_arguments(self) -> list[str]:
        """The command that repeats the run."""
        words = ["cytepool", "run", *map(str, self.data)]
        for name, value in self._given().items():
            if isinstance(value, bool):
                words.append(as_option(name if value else f"no_{name}"))
            elif name != "data":
                for each in value if isinstance(value, list) else [value]:
                    words += [as_option(name), str(each)]
        return words

    def _given(self) -> dict[str, Any]:
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}


def is_name(path: Path) -> bool:
    """Whether an option names something published, as "hallmark" does, rather than a file."""
    return re.fullmatch(r"\w+", str(path)) is not None and not path.is_file()


def as_option(name: str) -> str:
    return "--" + name.replace("_", "-")
