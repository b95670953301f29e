"""Writes a simulated study: python simulate.py CELLS.h5ad SETS.gmt"""

import sys

import cytepool as cp

study = cp.simulate_study(seed=0)
study.cells.write_h5ad(sys.argv[1])
study.gene_sets.write_gmt(sys.argv[2])
