"""Draws the README's picture from the simulated study."""

from pathlib import Path

import cytepool as cp

study = cp.simulate_study(seed=0)
scores = cp.gsva(study.cube, study.gene_sets, min_size=5)
design = cp.Design(scores, "~ donor + condition")
result = cp.limma(scores, design)
cp.plot_pathways(result).figure.savefig(Path(__file__).parent / "_static" / "pathways.png")
