"""False findings and power of score_cells, by_sample and limma, on Kang's unstimulated cells.

    python benchmarks/cell_error_rates.py DATA [--studies 300] [--planted 60]

DATA is the folder of public data. docs/guide/cells.md explains the rows and columns.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import anndata
import numpy as np
import pandas as pd
from null_studies import BLOOD, Sources
from scipy import sparse

import cytepool as cp

COLUMNS = {"sample": "sample", "cell_type": None, "condition": "group"}
N_PLANTED = 4


@dataclass(frozen=True)
class Row:
    paired: bool
    reads: float  # the share of the second group's reads that is kept
    method: str = "ucell"
    cells: tuple[int, int] = (100, 100)


ROWS = [
    *(Row(True, reads) for reads in (1, 0.8, 0.5)),
    *(Row(False, reads) for reads in (1, 0.5)),
    Row(True, 1, cells=(200, 15)),
    Row(True, 0.5, "aucell"),
    Row(True, 0.5, "module_score"),
]
sources = cache(Sources)


def study(folder: Path, row: Row, job: tuple[int, bool]) -> dict[str, float]:
    random, (seed, plant) = np.random.default_rng(job), job
    counts, genes, rows_of = sources(folder).cells()
    sets, cell_type = sources(folder).gene_sets("Reactome", BLOOD[0]), BLOOD[seed % 2]
    rows, labels = [], []
    for number, donor in enumerate(random.permutation(sorted({own for _, own in rows_of}))):
        cells = random.permutation(rows_of[cell_type, donor])
        for group, own in zip("ba", np.split(cells, np.cumsum(row.cells[::-1])), strict=False):
            if row.paired or group == "ab"[number % 2]:
                rows += list(own)
                labels += [(f"{donor} {group}", donor, group)] * len(own)
    obs = pd.DataFrame(labels, columns=["sample", "donor", "group"]).rename(index=str)
    kept = np.where(obs[["group"]] == "b", row.reads, 1.0).repeat(len(genes), axis=1)
    eligible = sets.sizes.index[sets.sizes.between(10, 60)]
    planted = random.choice(eligible, N_PLANTED * plant, replace=False)
    for name in planted:
        lowered = np.ix_(obs["group"] == random.choice(["a", "b"]), genes.get_indexer(sets[name]))
        kept[lowered] *= 2 ** (-0.3 if row.paired else -0.6)
    values = sparse.coo_array(counts[rows])
    values.data = random.binomial(values.data, kept[values.coords])
    cells = anndata.AnnData(values.tocsr(), obs, pd.DataFrame(index=genes))
    cells.layers["log"] = (cells.X * (1e4 / cells.X.sum(axis=1))[:, None]).tocsr().log1p()

    means = cp.score_cells(cells, sets, row.method, layer="log", threads=1).by_sample(**COLUMNS)
    design = cp.Design(means, "~ donor + group" if row.paired else "~ group")
    results = {
        "ignored": cp.limma(means, design, depth="ignore"),
        "default": cp.limma(means, design),
    }
    if plant:
        results["cube"] = cp.limma(
            cp.gsva(cp.Cube.from_anndata(cells, **COLUMNS), sets, threads=1), design
        )
    figures = {}
    for name, result in results.items():
        table = result.table().set_index("gene_set")
        found = table["adjusted_p_value"] <= 0.05
        if plant:
            figures[f"power {name}"] = found.reindex(planted, fill_value=False).mean()
        else:
            figures |= {f"tests {name}": (table["p_value"] < 0.05).mean(), name: found.any()}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--planted", type=int, default=60)
    given = parser.parse_args()
    jobs = [(n, False) for n in range(given.studies)] + [(n, True) for n in range(given.planted)]
    measuring.print_header(
        "Samples", "Reads kept", "Method", "p < 0.05", "False discovery", "Power", "Power of a cube"
    )
    with ProcessPoolExecutor() as pool:
        for row in ROWS:
            found = pool.map(partial(study, given.data, row), jobs, chunksize=10)
            percent = 100 * pd.DataFrame(found, dtype=float).mean()
            pairs = [
                f"{percent[f'{figure}ignored']:.1f} → {percent[f'{figure}default']:.1f}"
                for figure in ("tests ", "", "power ")
            ]
            samples = "8 pairs" if row.paired else "4 v 4 donors"
            samples += ", {} v {} cells".format(*row.cells) * (row.cells[0] != row.cells[1])
            measuring.print_row(
                [samples, f"{row.reads:.0%}", row.method, *pairs, f"{percent['power cube']:.1f}"]
            )
