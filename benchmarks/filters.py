"""Does a looser expression filter find more in shallow samples, at the same error rate?

    python benchmarks/filters.py DATA [STUDIES]

DATA is the folder of public data. docs/guide/cubes.md explains the table.
"""

import sys
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import numpy as np
import pandas as pd

import cytepool as cp

MIN_COUNTS, READS = (10, 3, 1), 30_000

if __name__ == "__main__":
    folder, n_studies = Path(sys.argv[1]), int([*sys.argv[2:], 200][0])
    hallmark = cp.read_gene_sets(folder / "gene_sets/h.all.v7.0.symbols.gmt")
    columns = {"sample": "sample", "cell_type": "cell_type", "condition": "condition"}
    kang = cp.Cube.from_anndata(folder / "single_cell/kang.h5ad", **columns).sel(condition="ctrl")
    deep = cp.read_expression(folder / "cohorts/pickrell.tsv.gz")
    shares = READS / deep.sum(axis=1).to_numpy()[:, None]
    thinned = pd.DataFrame(
        np.random.default_rng(0).binomial(deep, shares), deep.index, deep.columns
    )
    cohorts = {
        "Kang's monocytes": kang.sel(cell_type="CD14+ Monocytes"),
        "Kang's CD4 T cells": kang.sel(cell_type="CD4 T cells"),
        f"Pickrell's lines, at {READS:,} reads": thinned,
    }
    methods = {
        str(least): cp.GSVA(expression_filter=cp.ExpressionFilter(min_count=least))
        for least in MIN_COUNTS
    }
    measuring.print_header("Cohort", *(f"`min_count={least}`" for least in MIN_COUNTS))
    for name, cohort in cohorts.items():
        rates = cp.compare_methods(methods, cohort, hallmark, sizes=4, studies=n_studies)
        pairs = 100 * rates[["false_studies", "power"]].to_numpy()
        measuring.print_row([name, *("{:.1f} / {:.0f}".format(*pair) for pair in pairs)])
