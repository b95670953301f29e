"""False findings and power of composition_test, on the cell types of Kang's 8 unstimulated donors.

python benchmarks/composition_error_rates.py DATA
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import anndata
import numpy as np
import pandas as pd

import cytepool as cp

N_NULL, N_PLANTED = 400, 100
# The donors in each group, and each group's cells a sample.
ROWS = [(4, (500, 500)), (3, (500, 500)), (4, (60, 600))]


def study(donors: pd.DataFrame, row: tuple[int, tuple[int, int]], seed: int) -> dict[str, float]:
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
    figures = {}
    for as_in_r in (True, False):
        table = cp.composition_test(cube, cp.Design(cube, "~ group"), as_in_r=as_in_r).table()
        found = table.loc[table["adjusted_p_value"] <= 0.05, "cell_type"].tolist()
        if seed >= N_NULL:
            figures[f"power {as_in_r}"] = planted in found
        else:
            figures[f"tests {as_in_r}"] = (table["p_value"] < 0.05).mean()
            figures[f"studies {as_in_r}"] = bool(found)
    return figures


if __name__ == "__main__":
    labels = anndata.read_h5ad(Path(sys.argv[1], "single_cell", "kang_controls.h5ad"), "r").obs
    by_donor = pd.crosstab(labels["donor"].astype(str), labels["cell_type"].astype(str))
    measuring.print_header("Donors", "Cells a sample", "p < 0.05", "False discovery", "Power")
    with ProcessPoolExecutor() as pool:
        for row in ROWS:
            found = pool.map(partial(study, by_donor, row), range(N_NULL + N_PLANTED), chunksize=25)
            percent = 100 * pd.DataFrame(found, dtype=float).mean()
            pairs = [
                f"{percent[f'{figure} True']:.1f} → {percent[f'{figure} False']:.1f}"
                for figure in ("tests", "studies", "power")
            ]
            measuring.print_row([f"{row[0]} v {row[0]}", "{} v {}".format(*row[1]), *pairs])
