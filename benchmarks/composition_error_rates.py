"""False findings and power of composition_test, on the cell types of Kang's 8 unstimulated donors.

python benchmarks/composition_error_rates.py DATA
"""

import sys
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import anndata
import numpy as np
import pandas as pd
from judging import FIGURES, arrows, in_either_direction, percent, verdicts_of

import cytepool as cp
from cytepool.simulation.cohorts import Study

N_NULL, N_PLANTED = 400, 100
# The donors in each group, and each group's cells a sample.
ROWS = [(4, (500, 500)), (3, (500, 500)), (4, (60, 600))]


def draw(donors: pd.DataFrame, row: tuple[int, tuple[int, int]], seed: int) -> Study:
    random, (n_donors, sizes) = np.random.default_rng(seed), row
    planted, rows = random.choice(donors.sum().nlargest(5).index), []
    for number, donor in enumerate(random.permutation(donors.index)[: 2 * n_donors]):
        cells = donors.loc[donor].copy()
        if seed >= N_NULL and number % 2:
            cells[planted] //= 3
        size = min(sizes[number % 2], cells.sum())
        drawn = random.multivariate_hypergeometric(cells.to_numpy(), size)
        rows += [(donor, "ab"[number % 2], *each) for each in zip(donors, drawn, strict=True)]
    obs = pd.DataFrame(rows, columns=["donor", "group", "type", "n"]).rename(index=str)
    pooled = anndata.AnnData(np.ones((len(obs), 1)), obs)
    cube = cp.Cube.from_anndata(
        pooled, sample="donor", cell_type="type", condition="group", n_cells="n"
    )
    truth = {"cell_type": {planted: -1}} if seed >= N_NULL else {}
    return Study(cube, None, cp.Design(cube, "~ group"), truth)


def analyse(cube: cp.Cube, sets, design, seed, as_in_r: bool) -> pd.DataFrame:
    return in_either_direction(cp.composition_test(cube, design, as_in_r=as_in_r))


if __name__ == "__main__":
    labels = anndata.read_h5ad(Path(sys.argv[1], "single_cell", "kang_controls.h5ad"), "r").obs
    by_donor = pd.crosstab(labels["donor"].astype(str), labels["cell_type"].astype(str))
    analyses = {"R": partial(analyse, as_in_r=True), "default": partial(analyse, as_in_r=False)}
    measuring.print_header("Donors", "Cells a sample", *FIGURES.values())
    for row in ROWS:
        verdicts = verdicts_of(analyses, partial(draw, by_donor, row), range(N_NULL + N_PLANTED))
        rates = [percent(own[:N_NULL], own[N_NULL:], n_planted=1) for own in verdicts.values()]
        measuring.print_row([f"{row[0]} v {row[0]}", "{} v {}".format(*row[1]), *arrows(*rates)])
