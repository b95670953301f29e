"""
Quickstart
==========

From single cells to tested pathways, in a simulated study of 8 donors before and after stimulation.
"""

import cytepool as cp

study = cp.simulate_study(seed=0)

# Sum the cells' counts by sample and cell type. A path to an .h5ad file works here too.
cube = cp.Cube.from_anndata(
    study.cells, sample="sample", cell_type="cell_type", condition="condition"
)

# Score each gene set in each sample and cell type.
scores = cp.gsva(cube, study.gene_sets, min_size=5)

# Compare the conditions within donors.
design = cp.Design(cube, "~ donor + condition", contrasts="condition[stim] - condition[ctrl]")
result = cp.limma(scores, design)

top = result.table()[["cell_type", "gene_set", "effect", "adjusted_p_value"]].head(10)
print(top.to_string(index=False, float_format="{:.2g}".format))

ax = cp.plot_pathway_scores(scores, cell_type="Monocytes", group_by="condition")
ax.figure.savefig("pathway_scores.png")
cp.write_report(result, "report.html", scores=scores)
print("Saved pathway_scores.png, and report.html, which you can open in a browser.")
