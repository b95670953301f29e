"""Writes the cells_* files that come from Python packages. Run it after make_cells.R."""

import warnings

import anndata
import decoupler
import numpy as np
import pandas as pd
import pyucell
import scanpy
from ctxcore.genesig import GeneSignature
from ctxcore.recovery import enrichment4cells
from scipy import sparse

MAX_RANK, AUC_RANK, PANEL, SEED = 1500, 150, 400, 0
SCORE_GENES = {"n_bins": 25, "ctrl_size": 50, "random_state": 0, "ctrl_as_ref": True}

warnings.simplefilter("ignore")
scanpy.settings.verbosity = 0


def read_gmt(path):
    return {f[0]: f[2:] for f in (line.rstrip("\n").split("\t") for line in open(path))}


def save(cells_by_sets, name):
    cells_by_sets.T.rename_axis("gene_set").astype(float).to_csv(
        f"small/cells_{name}.tsv", sep="\t", float_format="%.15g", na_rep="NA"
    )


def as_cells(table):
    return anndata.AnnData(
        sparse.csr_matrix(table.values),
        pd.DataFrame(index=table.index),
        pd.DataFrame(index=table.columns),
    )


def ucell(table, sets):
    cells = as_cells(table)
    pyucell.compute_ucell_scores(cells, sets, max_rank=MAX_RANK, suffix="", n_jobs=1)
    return cells.obs


def score_genes(table, **options):
    cells = as_cells(table)
    for name, genes in sets.items():
        try:
            scanpy.tl.score_genes(cells, genes, score_name=name, **options)
        except RuntimeError:  # its bins hold no other gene
            cells.obs[name] = np.nan
    return cells.obs


counts, untied = (
    pd.read_table(f"small/input_cells_{n}.tsv.gz", index_col=0).T.astype(float)
    for n in ("counts", "untied")
)
sets, signed = read_gmt("small/input_cells_sets.gmt"), read_gmt("small/input_cells_signed.gmt")

save(ucell(counts, sets | signed), "pyucell_counts")
save(ucell(counts.iloc[:, :PANEL], sets), "pyucell_panel")

deep = untied[(untied > 0).sum(axis=1) >= AUC_RANK]
ranks = deep.rank(axis=1, ascending=False, method="first").astype(int) - 1
save(
    pd.DataFrame(
        {
            name: enrichment4cells(ranks, GeneSignature(name, genes), AUC_RANK / deep.shape[1])[
                "AUC"
            ].values
            for name, genes in sets.items()
        },
        deep.index,
    ),
    "ctxcore_untied",
)

save(score_genes(untied, **SCORE_GENES), "score_genes_untied")
save(score_genes(counts, **SCORE_GENES), "score_genes_counts")
save(score_genes(untied, **SCORE_GENES | {"ctrl_size": 10**6}), "score_genes_all_controls_untied")

rng = np.random.default_rng(SEED)
net = pd.DataFrame(
    [(s, g, rng.normal(0.5, 1)) for s in sets for g in sets[s]],
    columns=["source", "target", "weight"],
).round(3)
net.to_csv("small/input_cells_network.tsv", sep="\t", index=False)
save(
    decoupler.mt.ulm(untied.drop(["one_gene", "empty"]), net, tmin=1, empty=False)[0], "ulm_untied"
)
