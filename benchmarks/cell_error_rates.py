"""False findings and power of score_cells, by_sample and limma, on Kang's unstimulated cells.

    python benchmarks/cell_error_rates.py DATA [--studies 300] [--planted 60] [--rows 0 1 ...]

DATA is the folder of public data. docs/guide/cells.md explains the rows and columns.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import anndata
import numpy as np
import pandas as pd
from judging import FIGURES, in_either_direction, percent, verdicts_of
from null_studies import BLOOD, sources_in
from scipy import sparse

import cytepool as cp
from cytepool.simulation.cohorts import Study

COLUMNS = {"sample": "sample", "cell_type": None, "condition": "group"}
N_PLANTED = 4


@dataclass(frozen=True)
class Row:
    paired: bool
    reads: float  # the share of the second group's reads that is kept
    method: str = "ucell"
    cells: tuple[int, int] = (100, 100)
    filtered: float = 0  # the share of all cells that a threshold on detected genes removes
    smaller: bool = False  # whether the second group gets the cells that have fewer reads anyway

    def __str__(self) -> str:
        notes = {
            "{} v {} cells".format(*self.cells): self.cells[0] != self.cells[1],
            f"{self.filtered:.0%} of cells filtered": self.filtered,
            "smaller cells": self.smaller,
        }
        samples = "8 pairs" if self.paired else "4 v 4 donors"
        return ", ".join([samples, *(note for note, holds in notes.items() if holds)])


ROWS = [
    *(Row(True, reads) for reads in (1, 0.8, 0.5)),
    *(Row(False, reads) for reads in (1, 0.5)),
    Row(True, 1, cells=(200, 15)),
    Row(True, 0.5, "aucell"),
    Row(True, 0.5, "module_score"),
    Row(True, 0.5, filtered=0.1),
    # No null study: such cells may truly differ.
    Row(True, 1, smaller=True),
]


def draw(folder: Path, row: Row, is_planted: bool, seed: int) -> Study:
    """The study's data are its cells and their samples' mean scores."""
    random = np.random.default_rng([seed, is_planted])
    counts, genes, rows_of = sources_in(folder).cells()
    sets, cell_type = sources_in(folder).gene_sets("Reactome", BLOOD[0]), BLOOD[seed % 2]
    rows, labels = [], []
    for number, donor in enumerate(random.permutation(sorted({own for _, own in rows_of}))):
        cells = random.permutation(rows_of[cell_type, donor])
        if row.smaller:
            cells = cells[: sum(row.cells)]
            cells = cells[counts[cells].sum(axis=1).argsort(kind="stable")]
        for group, own in zip("ba", np.split(cells, np.cumsum(row.cells[::-1])), strict=False):
            if row.paired or group == "ab"[number % 2]:
                rows += list(own)
                labels += [(f"{donor} {group}", donor, group)] * len(own)
    obs = pd.DataFrame(labels, columns=["sample", "donor", "group"]).rename(index=str)
    kept = np.where(obs[["group"]] == "b", row.reads, 1.0).repeat(len(genes), axis=1)
    eligible = sets.sizes.index[sets.sizes.between(10, 60)]
    # Planting and the loss of reads are one thinning, of a sparse matrix.
    signs = {}
    for name in random.choice(eligible, N_PLANTED * is_planted, replace=False):
        group = random.choice(["a", "b"])
        signs[name] = 1 if group == "a" else -1
        lowered = np.ix_(obs["group"] == group, genes.get_indexer(sets[name]))
        kept[lowered] *= 2 ** (-0.3 if row.paired else -0.6)
    values = sparse.coo_array(counts[rows])
    values.data = random.binomial(values.data, kept[values.coords])
    cells = anndata.AnnData(values.tocsr(), obs, pd.DataFrame(index=genes))
    cells.layers["log"] = (cells.X * (1e4 / cells.X.sum(axis=1))[:, None]).tocsr().log1p()
    if row.filtered:
        detected = (cells.X > 0).sum(axis=1)
        cells = cells[detected > np.quantile(detected, row.filtered)].copy()

    means = cp.score_cells(cells, sets, row.method, layer="log", threads=1).by_sample(**COLUMNS)
    design = cp.Design(means, "~ donor + group" if row.paired else "~ group")
    return Study({"cells": cells, "means": means}, sets, design, {"gene_set": signs})


def of_means(data: dict, sets, design, seed, **options: object) -> pd.DataFrame:
    return in_either_direction(cp.limma(data["means"], design, **options))


def of_cube(data: dict, sets, design, seed) -> pd.DataFrame:
    scores = cp.gsva(cp.Cube.from_anndata(data["cells"], **COLUMNS), sets, threads=1)
    return in_either_direction(cp.limma(scores, design))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--planted", type=int, default=60)
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(ROWS)))
    given = parser.parse_args()
    analyses = {
        "ignored": partial(of_means, depth="ignore"),
        "bound": partial(of_means, safeguards=cp.default_safeguards(without="thinned_cells")),
        "default": of_means,
    }
    measuring.print_header("Samples", "Reads kept", "Method", *FIGURES.values(), "Power of a cube")
    for row in (ROWS[number] for number in given.rows):
        null = verdicts_of(analyses, partial(draw, given.data, row, False), range(given.studies))
        planted = verdicts_of(
            analyses | {"cube": of_cube}, partial(draw, given.data, row, True), range(given.planted)
        )
        *rates, cube = (percent(null.get(n, []), planted[n], N_PLANTED) for n in planted)
        figures = [" → ".join(f"{own[figure]:.1f}" for own in rates) for figure in FIGURES]
        measuring.print_row([row, f"{row.reads:.0%}", row.method, *figures, f"{cube['power']:.1f}"])
