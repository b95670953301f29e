"""One run: from the inputs to the files of results."""

import shlex
import warnings
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from cytepool.cli.drivers import drivers_of
from cytepool.cli.figures import draw_plots
from cytepool.cli.folder import write_record
from cytepool.cli.genes import MENDS, read_map, read_sets
from cytepool.cli.inputs import Inputs, read_data
from cytepool.cli.scorers import SHARED, build_scorer
from cytepool.cli.settings import Settings, as_option
from cytepool.cli.syntax import in_options, naming_options, read_contrasts
from cytepool.data.cube import Cube
from cytepool.data.dropped import join_dropped
from cytepool.data.export import beside_samples
from cytepool.data.gene_maps import GeneMap
from cytepool.data.gene_sets import GeneSets
from cytepool.data.spreadsheets import write_table
from cytepool.design.design import Design
from cytepool.differential.limma import Limma
from cytepool.differential.limma_result import LimmaResult
from cytepool.scoring.scores import PathwayScores

OPTIONS = {name: as_option(name) for name in [*SHARED, "block", "min_effect", "depth", "seed"]} | {
    "contrasts": "--contrast",
    "min_count": "--min-count",
    "n_cells": "--n-cells-column",
    "text": "--text-column",
    "as_written": "--sets-option as_written=",
    "unweighted": "--sets-option weight=None",
    **MENDS,
}
ALWAYS_WRITTEN = [
    "results.csv",
    "drivers.csv",
    "scores.csv",
    "dropped.csv",
    "summary.txt",
    "scores.nc",
    "result.nc",
]


def analyse(settings: Settings, draft: Path, given: tuple[Inputs, GeneSets] | None = None) -> str:
    """Writes the results into `draft`, and returns their summary. `given` replaces reading."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # The settings are checked before the data are read, which may take minutes.
        contrasts = read_contrasts(settings.contrast)
        with naming_options(OPTIONS):
            scorer = build_scorer(settings)
            test = Limma(
                False if settings.trend == "none" else settings.trend,
                settings.robust,
                min_effect=settings.min_effect,
                adjust=settings.adjust,
                depth=settings.depth,
                seed=settings.seed,
                as_in_r=settings.as_in_r,
            )
        gene_sets = given[1] if given else read_sets(settings)
        gene_map = read_map(settings)
        inputs = given[0] if given else read_data(settings, gene_map)
        with naming_options(OPTIONS):
            design = Design(
                inputs.samples, settings.formula, contrasts=contrasts, block=settings.block
            )
            # Results are passed around, and a sample sheet may hold names and birth dates.
            kept = [*design.columns, *(settings.keep_column or ())]
            inputs = inputs.keep_columns(kept, settings.group_column)
            # What a table holds was settled when it was read.
            is_cube = isinstance(inputs.data, Cube)
            scores = scorer.score(inputs.data, gene_sets, values_are=None if is_cube else "log")
            result = test.test(scores, design)
        _write_tables(draft, inputs, scores, result)
        drivers, unexplained = drivers_of(result, scores, design, None if is_cube else inputs.data)
        write_table(drivers, draft / "drivers.csv")
        notes = inputs.notes + unexplained
        if not settings.no_plots:
            # The plot of cell counts also shows the cell types that were too small to score.
            whole = replace(scores, cube=inputs.data) if isinstance(inputs.data, Cube) else scores
            notes += draw_plots(draft / "plots", whole, result, _groups(settings, inputs, design))
    notes += dict.fromkeys(f"Warning: {in_options(each.message, OPTIONS)}" for each in caught)
    read = [own for own in (gene_map, inputs.data) if isinstance(own, GeneMap | Cube)]
    parts = [*map(repr, [*read, design, scores, result]), *notes]
    summary = "\n\n".join(parts).replace("see .dropped", "see dropped.csv")
    (draft / "summary.txt").write_text(summary + "\n", encoding="utf-8")
    record = {
        "cytepool_version": version("cytepool"),
        "command": shlex.join(settings.as_arguments()),
        "working_directory": Path.cwd(),
        "options": asdict(settings),
        "scoring": {"method": scores.method, **scores.settings},
        "testing": {"method": result.method, **result.settings, "contrasts": result.contrasts},
        "origins": [asdict(own) for own in (*result.origins, *getattr(gene_map, "origins", ()))],
        "notes": notes,
    }
    write_record(draft, record)
    return summary


def _write_tables(draft: Path, inputs: Inputs, scores: PathwayScores, result: LimmaResult) -> None:
    scored = scores.table()
    if isinstance(inputs.data, Cube):
        inputs.data.sel(cell_type=scores.settings["cell_type"]).save(draft / "cube.nc")
        write_table(result.depth, draft / "depth.csv")
    else:
        # The scores of a matrix know nothing of the sheet.
        rows = inputs.samples.index.get_indexer(scored["sample"])
        scored = beside_samples(scored, inputs.samples, rows)
    write_table(result.table(), draft / "results.csv")
    write_table(scored, draft / "scores.csv")
    write_table(join_dropped([inputs.dropped, result.dropped]), draft / "dropped.csv")
    scores.save(draft / "scores.nc")
    result.save(draft / "result.nc")


def _groups(settings: Settings, inputs: Inputs, design: Design) -> pd.Series | None:
    """The condition or, where a matrix needs none, the column that ends the formula."""
    last = max(design.columns, key=settings.formula.rfind, default=None)
    return inputs.samples.get(settings.group_column or last)
