"""The steps of a pipeline. Each reads the file of the one before, and returns what to print."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import pandas as pd

from cytepool._common.labels import count, listing
from cytepool.cli.genes import read_map, read_sets
from cytepool.cli.inputs import (
    CELL_OPTIONS,
    Inputs,
    as_inputs,
    cell_arguments,
    grouping_arguments,
    holds_cells,
    read_data,
    read_step_data,
    with_history,
    with_unread,
)
from cytepool.cli.lists import run_list_test
from cytepool.cli.methods import choose_test, score_inputs
from cytepool.cli.outputs import TABLE_ENDINGS, check_outputs, require_inputs, save, with_folder
from cytepool.cli.reporting import write_report_of
from cytepool.cli.saved import SUFFIX, check_own_scorer, import_own_scorer
from cytepool.cli.scorers import build_scorer
from cytepool.cli.settings import OF_SHEET, Settings
from cytepool.cli.sheets import sheet_to_join
from cytepool.cli.syntax import naming_options
from cytepool.cli.wording import in_own_words, summarize
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.io.writing.spreadsheets import write_table
from cytepool.quality.qc import sample_qc
from cytepool.scoring.cells import score_cells as scoring
from cytepool.scoring.scores import PathwayScores

Work = Callable[[Settings], list[Any]]


def _step(*endings: str) -> Callable[[Work], Callable[[Settings], str]]:
    """What all steps share. The work returns the objects and notes of its summary."""

    def wrap(work: Work) -> Callable[[Settings], str]:
        @wraps(work)
        def step(settings: Settings) -> str:
            require_inputs(settings)
            check_outputs(settings, endings)
            with in_own_words() as warnings:
                parts = work(settings)
            files = settings.out, settings.table, settings.dropped, settings.workbook
            written = f"Written: {', '.join(str(path) for path in files if path)}"
            dropped = f"see {settings.dropped}" if settings.dropped else "--dropped FILE lists them"
            return summarize([*parts, *warnings, written], dropped)

        return step

    return wrap


@_step(SUFFIX)
def pseudobulk(settings: Settings) -> list[Any]:
    gene_map = read_map(settings)
    inputs = read_data(settings, gene_map)
    if settings.keep_column:
        inputs = inputs.keep_columns(settings.keep_column, settings.group_column)
    if not isinstance(inputs.data, Cube):
        raise ValueError(
            "A cube holds raw counts, and the table holds normalized values. Give that table "
            "straight to cytepool check, score or test."
        )
    cube = with_unread(inputs.data, inputs.dropped)
    sizes = cube.dataset[["n_cells"]].assign(counts=cube.counts.sum("gene"))
    save(settings, cube, lambda: sizes.to_dataframe().reset_index(), inputs.dropped)
    whole = (
        "The cube holds all sample columns, for the later steps. Before you share it or its "
        "scores, name those to keep with --keep-column."
    )
    return [gene_map, cube, *inputs.notes, None if settings.keep_column else whole]


@_step(*TABLE_ENDINGS)
def check(settings: Settings) -> list[Any]:
    inputs = read_step_data(settings)
    assert not isinstance(inputs.data, PathwayScores)
    if inputs.matrix is None:
        checks = sample_qc(inputs.data, min_cells=settings.min_cells)
    else:
        # What a table holds was settled when it was read.
        checks = sample_qc(
            inputs.data, samples=inputs.samples, condition=settings.group_column, values_are="log"
        )
    write_table(checks, with_folder(settings.out))
    flagged = checks[checks["flagged"]]
    lines = [
        f"{len(flagged)} flagged, of {count(checks['checked'].sum(), 'check')}. A flag removes "
        "no sample."
    ]
    for row in flagged.to_dict("records"):
        where = f" in {row['cell_type']}" if row.get("cell_type") else ""
        lines.append(f"  {row['sample']}{where}: {row['reason']}")
    if n_unchecked := (~checks["checked"]).sum():
        lines.append(f"  {n_unchecked:,} more could not be checked; the table says why.")
    return [*inputs.notes, "\n".join(lines)]


@_step(SUFFIX)
def score(settings: Settings) -> list[Any]:
    scorer, gene_sets = build_scorer(settings), read_sets(settings)
    inputs = read_step_data(settings)
    # The scores of a saved cube hold that cube, with the columns that it was given.
    if settings.keep_column or settings.samples:
        inputs = _only_asked_columns(inputs, settings)
    return _save_scores(settings, inputs, score_inputs(scorer, inputs, gene_sets))


@_step(SUFFIX)
def score_cells(settings: Settings) -> list[Any]:
    if others := [str(path) for path in settings.data if not holds_cells(path)]:
        raise ValueError(f"This step takes cells in .h5ad or .zarr; got {listing(others)}.")
    if not settings.sample_column:
        of_means = ["cell_type_column", "condition", "min_cells", *OF_SHEET]
        settings.refuse(of_means, "without --sample-column, the cells are not averaged by sample.")
    sheet = sheet_to_join(settings)
    grouping = grouping_arguments(settings, sheet) if settings.sample_column else None
    with naming_options(CELL_OPTIONS):
        cells = scoring.score_cells(
            settings.data if settings.data[1:] else settings.data[0],
            read_sets(settings),
            build_scorer(settings),
            values_are="log" if settings.values == "as-is" else settings.values,
            **cell_arguments(settings),
        )
        if grouping is None:
            cells = cells.keep_columns(settings.keep_column or [])
            save(settings, cells, cells.to_frame)
            return [cells]
        means = cells.by_sample(min_cells=settings.min_cells, **grouping)
    inputs = _only_asked_columns(as_inputs(means, sheet, settings), settings)
    assert isinstance(inputs.data, PathwayScores)
    return _save_scores(settings, inputs, inputs.data)


@_step(SUFFIX)
def test(settings: Settings) -> list[Any]:
    run_test = choose_test(settings)
    import_own_scorer(settings)
    inputs = read_step_data(settings, (PathwayScores, Cube))
    notes = check_own_scorer(settings, inputs.data)
    design, result = run_test(inputs)
    result = with_history(result, inputs)
    save(settings, result, result.table, inputs.dropped)
    return [design, result, *inputs.notes, *notes]


@_step(SUFFIX)
def test_list(settings: Settings) -> list[Any]:
    log = DropLog()
    result = with_unread(run_list_test(settings, log), log.frame())
    save(settings, result, result.table, log.frame())
    return [result]


@_step(".html")
def report(settings: Settings) -> list[Any]:
    return write_report_of(settings)


def _only_asked_columns(inputs: Inputs, settings: Settings) -> Inputs:
    """Scores are passed around, and a sample table may hold names and birth dates."""
    naming = [name for name in settings.sample_column or () if name in inputs.samples]
    kept = inputs.keep_columns([*naming, *(settings.keep_column or ())], settings.group_column)
    if not len(others := inputs.samples.columns.difference(kept.samples.columns, sort=False)):
        return kept
    note = (
        f"The sample columns {listing(others, 12)} are not saved. If the test's formula needs one, "
        "name it here with --keep-column, or give the test a sheet with --samples."
    )
    return replace(kept, notes=[*kept.notes, note])


def _save_scores(settings: Settings, inputs: Inputs, scores: PathwayScores) -> list[Any]:
    scores = with_history(scores, inputs)

    def table() -> pd.DataFrame:
        shown = [*(settings.keep_column or ()), *filter(None, [settings.group_column])]
        return scores.keep_columns(shown).table()

    save(settings, scores, table, inputs.dropped)
    return [scores, *inputs.notes]
