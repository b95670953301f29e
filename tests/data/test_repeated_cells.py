"""The same cells in two sources are refused; equal barcodes alone are ordinary."""

from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytepool as cp

COLUMNS = {"sample": "sample", "cell_type": None, "condition": None}


def lane(seed, n_genes=80, mean=2):
    """Every lane has the same barcodes, and its own counts."""
    barcodes = np.random.default_rng(0).choice(list("ACGT"), (100, 16))
    obs = pd.DataFrame({"sample": ["a", "b"] * 50}, [f"{''.join(own)}-1" for own in barcodes])
    return anndata.AnnData(np.random.default_rng(seed).poisson(mean, (100, n_genes)), obs=obs)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(("first", "repeated"), [(100, "60 cells"), (41, "1 cell")])
def test_cells_in_two_files_are_refused(tmp_path, layout, first, repeated):
    cells, paths = lane(1), [tmp_path / "one.h5ad", tmp_path / "two.h5ad"]
    cells[:first].copy().write_h5ad(paths[0])
    other = cells[:39:-1, ::-1].copy()
    other.X = layout(other.X.astype(np.float32))
    other.write_h5ad(paths[1])
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            with pytest.raises(ValueError, match=rf"two.h5ad.* repeats {repeated} of .*one.h5ad"):
                cp.Cube.from_anndata(paths, **COLUMNS, executor=executor)


def test_one_repeated_cell_is_found_among_barcodes_shared_by_chance():
    first, second = lane(1), lane(2)
    second.X[7] = first.X[7]
    with pytest.raises(ValueError, match=r"repeats 1 cell .* sample 'b'"):
        cp.Cube.from_anndata([first, second], **COLUMNS)


def test_cells_are_known_after_merging_renamed_them_and_filtered_their_genes():
    cells = lane(1)
    merged = cells[:30, :60].copy()
    merged.obs_names = "run1_" + merged.obs_names + "-0"
    with pytest.raises(ValueError, match="repeats 30 cells"):
        cp.Cube.from_anndata([cells, merged], **COLUMNS)


def test_cells_that_are_only_numbered_are_known_by_their_counts():
    parts = [lane(1)[:55].copy(), lane(1)[50:].copy()]
    for part in parts:
        part.obs_names = [str(number) for number in range(len(part))]
    with pytest.raises(ValueError, match="repeats 5 cells"):
        cp.Cube.from_anndata(parts, **COLUMNS)


@pytest.mark.parametrize(("n_genes", "mean"), [(80, 2), (8, 0.2)])
@pytest.mark.parametrize("numbered", [False, True])
def test_equal_barcodes_in_two_lanes_are_ordinary(n_genes, mean, numbered):
    lanes = [lane(seed, n_genes, mean) for seed in (1, 2)]
    for own in lanes if numbered else []:
        own.obs_names = [str(number) for number in range(100)]
    cube = cp.Cube.from_anndata(lanes, **COLUMNS)
    assert cube.counts.sum() == lanes[0].X.sum() + lanes[1].X.sum()


def test_equal_barcodes_in_different_samples_are_ordinary():
    first, second = lane(1), lane(1)
    second.obs["sample"] = ["c", "d"] * 50
    assert cp.Cube.from_anndata([first, second], **COLUMNS).n_cells.sum() == 200
