"""Scores of cells against UCell, AUCell, GSVA, scanpy and decoupler."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp

FOLDER = Path(__file__).parents[2] / "reference"
SETS = cp.read_gene_sets(FOLDER / "input_cells_sets.gmt")
BOTH = SETS | cp.read_gene_sets(FOLDER / "input_cells_signed.gmt")
NETWORK = cp.read_gene_sets(FOLDER / "input_cells_network.tsv")
CASES = {
    "ucell_counts": (cp.UCell(), BOTH),
    "ucell_untied": (cp.UCell(), BOTH),
    "ucell_skip_counts": (cp.UCell(max_rank=300, down_weight=0.5, absent="skip"), BOTH),
    "ucell_panel": (cp.UCell(), SETS),
    "aucell_untied": (cp.AUCell(), SETS),
    "aucell_expected_counts": (cp.AUCell(), SETS),
    "ssgsea_expected_counts": (cp.SSGSEA(normalize=False), SETS),
    "ssgsea_expected_untied": (cp.SSGSEA(normalize=False), SETS),
    "score_genes_all_controls_untied": (cp.ModuleScore(), SETS),
    "ulm_untied": (cp.ULM(), NETWORK),
}


def read_input(name):
    kind = "untied" if name.endswith("untied") else "counts"
    table = pd.read_table(FOLDER / f"input_cells_{kind}.tsv.gz", index_col=0).T
    return table.iloc[:, :400] if name.endswith("panel") else table


@pytest.mark.parametrize("name", CASES)
def test_simulated(name, small, as_cells):
    (scorer, sets), data = CASES[name], read_input(name)
    wanted = small(f"cells_{name}").T.dropna(axis=1)
    # R gives 0 to an empty cell and to a set without any gene, where we give no score.
    filled = data.index[data.any(axis=1)]
    wanted = wanted.loc[
        wanted.index.isin(filled), sets.coverage(data)["n_found"][wanted.columns] > 0
    ]
    assert min(wanted.shape) >= 8
    for scores in (cp.score_cells(as_cells(data), sets, scorer), scorer.score(data, sets)):
        got = scores.to_frame()
        assert set(got.columns) == set(wanted.columns)
        np.testing.assert_allclose(got.reindex_like(wanted), wanted, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "scorer"), [("ucell", cp.UCell()), ("ssgsea_expected", cp.SSGSEA(normalize=False))]
)
def test_kang(name, scorer, shared, real):
    sets = cp.read_gene_sets(shared / "data" / "gene_sets" / "h.all.v7.0.symbols.gmt")
    got = cp.score_cells(shared / "data" / "single_cell" / "kang.h5ad", sets, scorer).to_frame()
    wanted = real(f"cells_kang_{name}").T
    np.testing.assert_allclose(got.reindex_like(wanted), wanted, rtol=0, atol=1e-8)


def sparse_gsva(data, members, averaged):
    """GSVA's sparse form, a step at a time. R's version 2 walks ties in the order of the genes."""
    stored = data.where(data != 0)
    places = stored.loc[:, stored.nunique() > 1].rank(method="max", pct=True)
    inside, scores = places.columns.isin(members), []
    for _, row in places.iterrows():
        z, rank = row.count(), row[::-1].rank(method="first")[::-1]
        weights = (((z + 1) / 2 - rank - 1).abs()).fillna(abs((z + 1) / 2 - 1))
        group = (
            row.fillna(0) if averaged else rank.fillna(pd.Series(range(-len(row), 0), row.index))
        )
        weights = weights.groupby(group).transform("mean") * inside
        steps = weights / weights.sum() - ~inside / (~inside).sum()
        heights = steps.groupby(group).sum()[::-1].cumsum()
        scores.append(max(heights.max(), 0) + min(heights.min(), 0))
    return scores


def test_gsva_takes_the_mean_step_of_a_walk_that_equals_r(small, as_cells):
    data, in_r = read_input("untied")[:12], small("cells_gsva2_sparse_untied").T
    got = cp.score_cells(as_cells(data), SETS, "gsva").to_frame()
    assert got.shape[1] >= 10
    for name in got:
        np.testing.assert_allclose(sparse_gsva(data, SETS[name], False), in_r[name], atol=1e-10)
        np.testing.assert_allclose(sparse_gsva(data, SETS[name], True), got[name], atol=1e-10)


def test_singscore_of_a_random_set_does_not_follow_depth(shared):
    cells = anndata.read_h5ad(shared / "data" / "single_cell" / "kang.h5ad")
    random = np.random.default_rng(0)
    sets = {str(number): random.choice(cells.var_names, 200, False) for number in range(40)}
    assert abs(cp.score_cells(cells, sets, "singscore").depth_correlation.mean()) < 0.1
    assert cp.score_cells(cells, sets, "singscore", ties="min").depth_correlation.mean() > 0.8
