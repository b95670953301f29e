"""False findings and power of limma's mean over cell types, on real cells and hearts.

python benchmarks/shared_error_rates.py DATA [--studies 120] [--only WORD]
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import numpy as np
from judging import FIGURES, OncePerStudy, percent, verdicts_of
from null_studies import BLOOD, Layout, draw_study, heart_cohort

import cytepool as cp
from cytepool.simulation.cohorts import Study

IN_BLOOD, IN_HEARTS = 0.3, 1.0  # the planted log2 changes
FOUR = Layout((4, 4), BLOOD[:1], "Reactome", all_cell_types=True, effect=IN_BLOOD)
PAIRS = replace(FOUR, groups=(0, 0), in_both=4, formula="~ donor + group")
BLOCKS = replace(PAIRS, in_both=6, formula="~ group", block="donor")
# Each row's layout, and the chance that a cell type is absent from a sample of each group.
ROWS = {
    "Blood, 4 v 4": (FOUR, (0, 0)),
    "Blood, 3 v 3": (replace(FOUR, groups=(3, 3)), (0, 0)),
    "Blood, 4 pairs": (PAIRS, (0, 0)),
    "Blood, 4 v 4, types absent": (FOUR, (0.05, 0.4)),
    "Blood, 6 pairs as blocks, types absent": (BLOCKS, (0.05, 0.4)),
    "Blood, 4 v 4, 100 v 15 cells": (replace(FOUR, cells=(100, 15)), (0, 0)),
    "Hearts, 3 v 3": (None, (0, 0)),
}


def draw(folder: Path, row: str, is_planted: bool, seed: int) -> Study:
    layout, absent = ROWS[row]
    if layout is None:
        cohort = heart_cohort(folder)
        return cohort.draw((3, 3), 0, cohort.plantable(4), seed, IN_HEARTS * is_planted)
    study = draw_study(folder, layout, is_planted, seed)
    if not any(absent):
        return study
    pooled = study.data.to_anndata()
    chances = np.where(pooled.obs["group"] == "a", *absent)
    kept = pooled[np.random.default_rng(seed).random(len(chances)) >= chances].copy()
    cube = cp.Cube.from_anndata(
        kept, sample="sample", cell_type="cell_type", condition="group", n_cells="n_cells"
    )
    return replace(study, data=cube)


def analyse(cube: cp.Cube, sets: cp.GeneSets, design: cp.Design) -> cp.LimmaResult:
    return cp.limma(cp.gsva(cube, sets, min_size=5), design)


def measure(folder: Path, row: str, n_studies: int) -> list[str]:
    result_of = OncePerStudy(analyse)
    routes = {
        "mean": lambda cube, sets, design, seed: result_of(cube, sets, design).shared,
        "single": lambda cube, sets, design, seed: result_of(cube, sets, design),
    }
    null = verdicts_of(routes, partial(draw, folder, row, False), range(n_studies))
    planted = verdicts_of(routes, partial(draw, folder, row, True), range(n_studies // 5))
    mean, single = (percent(null[name], planted[name]) for name in routes)
    return [f"{mean[figure]:.1f} ({single[figure]:.1f})" for figure in FIGURES]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", type=int, default=120)
    parser.add_argument("--only", default="", help="Run the rows whose name holds this.")
    options = parser.parse_args()
    measuring.print_header("Study", *FIGURES.values())
    for row in (name for name in ROWS if options.only in name):
        measuring.print_row([row, *measure(options.data, row, options.studies)])
