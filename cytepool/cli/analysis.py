"""One run: the steps in a row, from the inputs to a folder of results."""

import shlex
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from cytepool._common.threads import at_most, meanwhile
from cytepool.cli.drivers import drivers_of, leading, of_the_best
from cytepool.cli.figures import draw_plots
from cytepool.cli.folder import results_folder, write_record
from cytepool.cli.genes import read_map, read_sets, release
from cytepool.cli.inputs import Inputs, read_data, with_history
from cytepool.cli.methods import build_design, build_limma, score_inputs
from cytepool.cli.outputs import dropped_by_name, require_inputs
from cytepool.cli.record import checksum
from cytepool.cli.repeating import as_recorded
from cytepool.cli.scorers import build_scorer
from cytepool.cli.settings import OF_RUN, Settings
from cytepool.cli.syntax import read_contrasts
from cytepool.cli.wording import in_own_words, summarize
from cytepool.data.cube import Cube
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.design.design import Design
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.results.result import SIGNIFICANT
from cytepool.io.writing.spreadsheets import write_table
from cytepool.report.writing import write_report
from cytepool.scoring.scores import PathwayScores

TABLES = ["results.csv", "drivers.csv", "scores.csv", "dropped.csv"]
REPORT, WORKBOOK, FINDINGS = "report.html", "results.xlsx", "findings.xlsx"
# The files of larger studies take longer than the analysis itself, so they need --all-files.
MAX_SCORES, MAX_WORKBOOK_ROWS = 1_000_000, 100_000
BRIEF_REPORT = (
    f"Since the study is large, {REPORT} lacks the driver genes; drivers.csv has those of the best "
    "findings. To add them, pass --all-files, or run this in the folder of results: "
    "cytepool report result.nc --scores scores.nc --out full.html"
)


def run(settings: Settings) -> str:
    checksum_once = cache(checksum)
    settings, notes = as_recorded(settings, checksum_once)
    require_inputs(settings)
    if settings.no_report:
        settings.refuse_typed(["title"], "with --no-report, there is no report.")
    expected = [*TABLES, "summary.txt", "scores.nc", "result.nc"]
    expected += [] if settings.no_report else [REPORT, WORKBOOK]
    out, paths = settings.out, settings.input_paths
    with results_folder(
        out, overwrite=settings.overwrite, inputs=paths, expected=expected
    ) as draft:
        summary = analyse(settings, draft, {str(own): checksum_once(own) for own in paths}, notes)
    first = "" if settings.no_report else f"; open {REPORT} first"
    return f"{summary}\n\nThe results are in {out}{first}."


def analyse(
    settings: Settings,
    draft: Path,
    checksums: dict[str, str | None],
    notes: list[str],
    given: tuple[Inputs, GeneSets] | None = None,
) -> str:
    """Writes the results into `draft`, and returns their summary. `given` replaces reading."""
    with in_own_words() as warnings:
        # The settings are checked before the data are read, which may take minutes.
        read_contrasts(settings.contrast)
        scorer, limma = build_scorer(settings), build_limma(settings)
        gene_sets, gene_map = given[1] if given else read_sets(settings), read_map(settings)
        inputs = given[0] if given else read_data(settings, gene_map)
        design = build_design(settings, inputs)
        # Results are passed around, and a sample sheet may hold names and birth dates.
        kept = [*design.columns, *(settings.keep_column or ())]
        inputs = inputs.keep_columns(kept, settings.group_column)
        scores = score_inputs(scorer, inputs, gene_sets)
        result = with_history(limma.test(scores, design, threads=settings.threads), inputs)
        drivers, unexplained = drivers_of(result, scores, design, inputs.matrix)

        cube = inputs.data if isinstance(inputs.data, Cube) else None
        notes = [*notes, *inputs.notes, *unexplained]
        is_large = int(scores.scores.count()) > MAX_SCORES and not settings.all_files
        write_table(dropped_by_name(result, inputs.dropped), draft / "dropped.csv")
        tables = partial(_write_tables, draft, cube, scores, result, of_the_best(drivers), is_large)
        # Packing and writing leave Python free to draw.
        with at_most(settings.threads), meanwhile(tables) as writing:
            if not settings.no_plots:
                # The plot of cell counts also shows the cell types that were too small to score.
                whole, groups = replace(scores, cube=cube), _groups(settings, inputs, design)
                notes += draw_plots(draft / "plots", whole, result, groups, settings.all_files)
            if writing.done():
                writing.result()  # If it failed, nobody should wait for a report.
            if not settings.no_report:
                notes += _write_workbook(settings, draft, result, leading(drivers))
                write_report(
                    result,
                    draft / REPORT,
                    # Without their cube, the report does not trace sets to their genes.
                    scores=replace(scores, cube=None) if is_large else scores,
                    cube=cube,
                    data=inputs.matrix,
                    design=design,
                    columns=settings.keep_column or (),
                    title=settings.title,
                )
                notes += [BRIEF_REPORT] * (is_large and cube is not None)
            notes += writing.result()
    notes += warnings
    summary = summarize([gene_map, cube, design, scores, result, *notes], "see dropped.csv")
    (draft / "summary.txt").write_text(summary + "\n", encoding="utf-8")
    options = {name: getattr(settings, name) for name in OF_RUN}
    record = {
        "cytepool_version": version("cytepool"),
        "command": shlex.join(settings.as_arguments()),
        "working_directory": Path.cwd(),
        "options": options | {"msigdb_version": release(settings)},
        "inputs": checksums,
        "scoring": {"method": scores.method, **scores.settings},
        "testing": {"method": result.method, **result.settings, "contrasts": result.contrasts},
        "origins": [asdict(own) for own in (*result.origins, *getattr(gene_map, "origins", ()))],
        "notes": notes,
    }
    write_record(draft, record)
    return summary


def _write_tables(
    draft: Path,
    cube: Cube | None,
    scores: PathwayScores,
    result: LimmaResult,
    drivers: pd.DataFrame,
    is_large: bool,
) -> list[str]:
    write_table(result.table(), draft / "results.csv")
    write_table(drivers, draft / "drivers.csv")
    if cube is not None:
        write_table(result.depth, draft / "depth.csv")
    scores.save(draft / "scores.nc")
    result.save(draft / "result.nc")
    if is_large:
        names = "scores.csv is" if cube is None else "scores.csv and cube.nc are"
        return [
            f"{names} not written, since there are over {MAX_SCORES:,} scores. scores.nc holds "
            "every score, and any counts that were scored. To write all files, pass --all-files."
        ]
    write_table(scores.table(), draft / "scores.csv")
    if cube is not None:
        cube.sel(cell_type=scores.settings["cell_type"]).save(draft / "cube.nc")
    return []


def _write_workbook(
    settings: Settings, draft: Path, result: LimmaResult, drivers: pd.DataFrame
) -> list[str]:
    n_rows = len(result.tests) + len(result.dropped) + len(drivers)
    if n_rows <= MAX_WORKBOOK_ROWS or settings.all_files:
        result.write_workbook(draft / WORKBOOK, drivers=drivers)
        return []
    findings = result.tests[result.tests["adjusted_p_value"] <= SIGNIFICANT]
    write_table(findings.head(MAX_WORKBOOK_ROWS), draft / FINDINGS)
    which = "the" if len(findings) <= MAX_WORKBOOK_ROWS else f"the best {MAX_WORKBOOK_ROWS:,}"
    return [
        f"{WORKBOOK} is not written, since it would have {n_rows:,} rows. {FINDINGS} holds {which} "
        "findings, and results.csv every test. To write the whole workbook, pass --all-files."
    ]


def _groups(settings: Settings, inputs: Inputs, design: Design) -> pd.Series | None:
    """The condition or, where a matrix needs none, the column that ends the formula."""
    last = max(design.columns, key=(settings.formula or "").rfind, default=None)
    condition = inputs.data.condition if isinstance(inputs.data, Cube) else settings.group_column
    return inputs.samples.get(condition or last)
