"""Gathers the saved parts of a study, and writes its report and workbook."""

from dataclasses import replace

import pandas as pd

from cytepool._common.labels import listing
from cytepool.cli.drivers import drivers_of, leading
from cytepool.cli.inputs import Inputs, as_inputs, read_step_data
from cytepool.cli.methods import build_design
from cytepool.cli.outputs import with_folder
from cytepool.cli.saved import check_own_scorer, import_own_scorer, load_saved
from cytepool.cli.settings import OF_DESIGN, OF_READING, OF_SHEET, Settings
from cytepool.cli.sheets import sheet_to_join
from cytepool.data.cube import Cube
from cytepool.inference.results.result import Result
from cytepool.report.writing import write_report
from cytepool.scoring.scores import PathwayScores


def write_report_of(settings: Settings) -> list[str]:
    """Returns notes on what the files lack."""
    if settings.data[1:]:
        raise ValueError("Give one result. Its scores go after --scores, and a cube after --cube.")
    import_own_scorer(settings)
    result = load_saved(settings.data[0], (Result,))
    scores, cube, matrix, inputs = _read_study(settings)
    scores = scores and _as_tested(scores, result)
    notes = check_own_scorer(settings, scores)
    if inputs and (lacking := [own for own in result.sample_columns if own not in inputs.samples]):
        notes.append(
            f"The test used the sample columns {listing(lacking)}, which these data lack, so the "
            "report cannot show them. Give their sheet with --samples."
        )
    if settings.formula is None:
        settings.refuse(OF_DESIGN, "there is no --formula.")
    elif inputs is None:
        raise ValueError("--formula needs the samples, from --scores, --cube or --matrix.")
    design = build_design(settings, inputs) if inputs and settings.formula else None
    write_report(
        result,
        with_folder(settings.out),
        scores=scores,
        cube=cube,
        data=matrix,
        design=design,
        columns=settings.keep_column or (),
        title=settings.title,
    )
    if settings.workbook is not None:
        drivers = None
        if scores is not None:
            found, unexplained = drivers_of(result, scores, design, matrix)
            drivers, notes = leading(found), notes + unexplained
        result.write_workbook(with_folder(settings.workbook), drivers=drivers)
    return [*(inputs.notes if inputs else ()), *notes]


def _read_study(
    settings: Settings,
) -> tuple[PathwayScores | None, Cube | None, pd.DataFrame | None, Inputs | None]:
    """A report's scores, cube and matrix, and the one of them that has the samples' table."""
    scores = load_saved(settings.scores, (PathwayScores,)) if settings.scores else None
    if settings.cube and settings.matrix:
        raise ValueError("Give --cube or --matrix, not both.")
    if paths := [settings.cube] if settings.cube else settings.matrix:
        inputs = read_step_data(replace(settings, data=paths))
        if inputs.matrix is not None and scores is None:
            settings.require("formula", "Without --scores, the report finds the groups by it.")
        elif inputs.matrix is not None and scores is not None:
            scores = scores.with_samples(inputs.samples, overwrite=True)
        return scores, inputs.data if isinstance(inputs.data, Cube) else None, inputs.matrix, inputs
    if scores is None:
        settings.refuse(OF_READING, "there are no --scores, --cube or --matrix to read.")
        return None, None, None, None
    settings.refuse({*OF_READING} - {*OF_SHEET, "decimal"}, "there is no --matrix to read.")
    inputs = as_inputs(scores, sheet_to_join(settings), settings)
    assert isinstance(inputs.data, PathwayScores)
    return inputs.data, None, None, inputs


def _as_tested(scores: PathwayScores, result: Result) -> PathwayScores:
    """A test with --cell-type saw only some of the scores."""
    scoring = getattr(result, "scoring", None)
    names = {*result.cell_types, *result.dropped["cell_type"]} & {*scores.cell_types}
    if scoring is None or not names or scoring["checksum"] == scores.scoring["checksum"]:
        return scores
    return scores.sel(cell_type=sorted(map(str, names)))
