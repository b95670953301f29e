"""Cells arrive in blocks, whatever their storage, and a scorer takes the blocks one by one."""

import numpy as np
import pytest
from scipy import sparse

import cytepool as cp
from cytepool.data.cell_sources import open_cells
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.scoring.cell_type import compute_scores


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_the_blocks_make_up_the_matrix(study, layout, stored, tmp_path):
    cells = study.cells[:60, :200].copy()
    counts = cells.X.toarray()
    cells.X = layout(counts)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    with open_cells(tmp_path / "cells.h5ad" if stored else cells, None) as source:
        blocks = list(source.blocks(1000))
    assert len(blocks) > 3
    assert [row for span, _ in blocks for row in range(60)[span]] == list(range(60))
    for span, block in blocks:
        np.testing.assert_array_equal(block.toarray(), counts[span])
        assert block.data.all()


def test_what_was_learned_scores_any_block(study):
    cells, scorer = study.cells[:60], cp.Singscore()
    learned = scorer.fit(cells[:1].to_df(), study.gene_sets).references[None]
    whole = scorer.score(cells.to_df(), study.gene_sets).to_frame()
    with open_cells(cells.copy(), None) as source:
        for span, block in source.blocks(20_000):
            rows = Expression(block.toarray(), cells.obs_names[span], cells.var_names)
            scores = compute_scores(scorer, rows, learned, DropLog())
            np.testing.assert_allclose(scores.frame, whole[span])
