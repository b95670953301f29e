"""Which pathways does interferon beta change, in which blood cells?

    python examples/kang.py kang.h5ad ReactomePathways.gmt [--out FOLDER]

Kang et al. (2018, GEO GSE96583) sequenced blood cells of eight donors, with and without interferon
beta. The .h5ad file needs raw counts and the columns sample, donor, condition ("ctrl" and "stim")
and cell_type. The gene sets must use gene symbols.
"""

import argparse
from pathlib import Path

import cytepool as cp

CELL_TYPE = "CD14+ Monocytes"

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("cells", type=Path)
parser.add_argument("gene_sets", type=Path)
parser.add_argument("--out", type=Path, default=Path("kang-figures"))
paths = parser.parse_args()
paths.out.mkdir(parents=True, exist_ok=True)


def show(title, table, columns):
    print(f"\n{title}\n{table[columns].to_string(index=False, float_format='{:.2g}'.format)}")


# 1. Sum the cells. Rare cell types have too few cells in most samples, as the first plot shows.
cube = cp.Cube.from_anndata(
    paths.cells, sample="sample", cell_type="cell_type", condition="condition"
)
cp.plot_cell_counts(cube).figure.savefig(paths.out / "cells.png")
print(cube)

# 2. Score, and compare the conditions within donors. The summary names what could not be tested.
gene_sets = cp.read_gene_sets(paths.gene_sets)
scores = cp.gsva(cube, gene_sets, min_size=5)
design = cp.Design(cube, "~ donor + condition", contrasts="condition[stim] - condition[ctrl]")
result = cp.limma(scores, design)
print(f"\n{result}")
cp.plot_pathways(result).figure.savefig(paths.out / "pathways.png")
cp.plot_prior(result, cell_type=CELL_TYPE).figure.savefig(paths.out / "prior.png")

# 3. Reactome's sets overlap, so many discoveries are one finding under several names.
findings = result.distinct_findings()
findings = findings[findings["cell_type"] == CELL_TYPE]
show(
    f"Distinct findings in {CELL_TYPE}",
    findings.head(10),
    ["gene_set", "effect", "adjusted_p_value", "n_sets"],
)

# 4. Go back from the best finding to the samples, and to the genes.
best = findings["gene_set"].iloc[0]
drivers = cp.driver_genes(scores, best, design, cell_type=CELL_TYPE)
show(f"The genes that drive {best}", drivers.head(10), ["gene", "share", "gene_effect"])
ax = cp.plot_set_genes(scores, best, cell_type=CELL_TYPE, group_by="condition")
ax.figure.savefig(paths.out / "genes.png")

# 5. A second opinion, from a test of the sets' own genes that needs no scores.
second = cp.gene_set_test(cube, gene_sets, design, "fry", cell_type=CELL_TYPE, min_size=5).table()
show(
    "The same findings, by fry",
    second[second["gene_set"].isin(findings["gene_set"].head(10))],
    ["gene_set", "direction", "adjusted_p_value"],
)
print(f"\nThe figures are in {paths.out}")
