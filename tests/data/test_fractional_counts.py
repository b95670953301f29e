"""Corrected and estimated counts of cells are summed; normalized values are refused."""

from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytepool as cp
from cytepool.data.cells import sources as cell_sources

COLUMNS = {"sample": "sample", "cell_type": None, "condition": None}


def per(counts, total):
    return counts * total / counts.sum(axis=1, keepdims=True)


def soup(counts, share):
    return share * np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())


def subtracted(counts, random, share=0.1):
    """As by SoupX: each cell loses the counts that are expected from the ambient RNA."""
    return (counts - soup(counts, share)).clip(0)


def weighted(counts, random, shape=(2, 18)):
    """As by decontX: each count times the chance that it is the cell's own."""
    ambient = random.beta(*shape, (len(counts), 1))
    foreign = ambient * random.lognormal(0, 0.7, counts.shape[1])
    return counts * (1 - ambient) / (1 - ambient + foreign)


def shared_out(counts, random):
    """As by alevin: some reads are shared between genes."""
    shares = random.choice([1 / 2, 1 / 3, 2 / 3, 0.137], counts.shape)
    return counts + shares * (random.random(counts.shape) < 0.15 * (counts > 0).mean())


def by_size_factors(counts, random):
    sizes = counts.sum(axis=1, keepdims=True) * random.lognormal(0, 0.1, (len(counts), 1))
    return counts * sizes.mean() / sizes


def unit_variance(values):
    return values / (values.std(axis=0) + 1e-9)


COUNTS = {
    "SoupX": subtracted,
    "SoupX, much soup": lambda counts, random: subtracted(counts, random, 0.3),
    "SoupX, from text": lambda counts, random: subtracted(counts, random).round(3),
    "decontX": weighted,
    "decontX, much soup": lambda counts, random: weighted(counts, random, (2, 6)),
    "decontX, from text": lambda counts, random: weighted(counts, random).round(2),
    "alevin": shared_out,
    "only high counts corrected": lambda counts, _: np.where(counts > 8, 9.3, counts),
    "a little off each": lambda counts, random: (counts - 0.3 * random.random(counts.shape)).clip(
        0
    ),
}
NOT_COUNTS = {
    "CP10k": lambda counts, _: per(counts, 1e4),
    "CP10k, from text": lambda counts, _: per(counts, 1e4).round(2),
    "CP10k of some genes": lambda counts, _: per(counts, 1e4) * (np.arange(counts.shape[1]) % 2),
    "CPM": lambda counts, _: per(counts, 1e6),
    "proportions": lambda counts, _: per(counts, 1),
    "median": lambda counts, _: per(counts, np.median(counts.sum(axis=1))),
    "size factors": by_size_factors,
    "factors just under 1": lambda counts, random: (
        counts * random.uniform(0.8, 1, (len(counts), 1))
    ),
    "FPKM": lambda counts, random: per(counts, 1e6) / random.lognormal(1, 1, counts.shape[1]),
    "log1p": lambda counts, _: np.log1p(counts),
    "log2": lambda counts, _: np.log2(counts + 1),
    "log10": lambda counts, _: np.log10(counts + 1),
    "square roots": lambda counts, _: np.sqrt(counts),
    "log1p of CP10k": lambda counts, _: np.log1p(per(counts, 1e4)),
    "log1p of median": lambda counts, _: np.log1p(per(counts, np.median(counts.sum(axis=1)))),
    "log2 of size factors": lambda counts, random: np.log2(by_size_factors(counts, random) + 1),
    "z-scores": lambda counts, _: unit_variance(counts - counts.mean(axis=0)),
    "unit variance": lambda counts, _: unit_variance(counts),
    "unit variance of logs": lambda counts, _: unit_variance(np.log1p(per(counts, 1e4))),
    "SoupX, CP10k": lambda counts, random: per(subtracted(counts, random), 1e4),
    "SoupX, size factors": lambda counts, random: by_size_factors(
        subtracted(counts, random), random
    ),
    "SoupX, log1p": lambda counts, random: np.log1p(subtracted(counts, random)),
    "SoupX, log2": lambda counts, random: np.log2(subtracted(counts, random) + 1),
    "decontX, log1p of CP10k": lambda counts, random: np.log1p(per(weighted(counts, random), 1e4)),
    "alevin, log2": lambda counts, random: np.log2(shared_out(counts, random) + 1),
}


@pytest.fixture(scope="module", params=["simulated", "Kang"])
def counts(request):
    if request.param == "Kang":
        path = request.getfixturevalue("shared") / "data" / "single_cell" / "kang.h5ad"
        return anndata.read_h5ad(path).X[::10].toarray().astype(float)
    random = np.random.default_rng(0)
    means = np.outer(random.lognormal(0, 0.4, 200), random.lognormal(-1.5, 1.5, 1000))
    return random.poisson(means).astype(float)


def as_cells(values, layout=sparse.csr_matrix):
    obs = pd.DataFrame({"sample": np.arange(len(values)) % 4}, map(str, range(len(values))))
    return anndata.AnnData(layout(values.astype(np.float32)), obs=obs)


def assert_sums(cube, values):
    sums = pd.DataFrame(values.astype(np.float32), dtype=float).groupby(lambda row: row % 4).sum()
    np.testing.assert_allclose(cube.counts[:, 0], sums, rtol=2e-6, atol=1e-8)


@pytest.mark.parametrize("form", COUNTS)
def test_corrected_counts_are_summed(counts, form):
    values = COUNTS[form](counts, np.random.default_rng(1))
    assert_sums(cp.Cube.from_anndata(as_cells(values), **COLUMNS), values)


def test_pseudobulks_of_corrected_counts_are_read(counts):
    cube = cp.Cube.from_anndata(as_cells(subtracted(counts, None)), **COLUMNS)
    again = cp.Cube.from_anndata(cube.to_anndata(), **COLUMNS, n_cells="n_cells")
    np.testing.assert_allclose(again.counts, cube.counts, rtol=2e-6, atol=1e-8)


@pytest.mark.parametrize("form", NOT_COUNTS)
def test_normalized_values_are_refused(counts, form):
    cells = as_cells(NOT_COUNTS[form](counts, np.random.default_rng(1)))
    with pytest.raises(ValueError, match="not raw counts"):
        cp.Cube.from_anndata(cells, **COLUMNS)


@pytest.mark.parametrize("form", ["median", "log1p of CP10k", "log2"])
@pytest.mark.parametrize("corrected", [False, True])
def test_one_normalized_sample_among_counts_is_refused(counts, form, corrected):
    values = subtracted(counts, None) if corrected else counts.copy()
    values[3::4] = NOT_COUNTS[form](counts, None)[3::4]
    with pytest.raises(ValueError, match="not raw counts"):
        cp.Cube.from_anndata(as_cells(values), **COLUMNS)


@pytest.mark.parametrize("form", ["CP10k", "log1p of CP10k", "log1p"])
@pytest.mark.parametrize("how", ["sum", "mean"])
def test_pseudobulks_of_normalized_cells_are_refused(counts, form, how):
    rows = pd.DataFrame(NOT_COUNTS[form](counts, None)).groupby(lambda row: row % 4).agg(how)
    cells = as_cells(rows.to_numpy())
    cells.obs["n"] = 50
    with pytest.raises(ValueError, match="not raw counts"):
        cp.Cube.from_anndata(cells, **COLUMNS, n_cells="n")


def test_float32_counts_after_log1p_and_expm1_are_the_counts_again(counts):
    blurred = np.expm1(np.log1p(counts.astype(np.float32)))
    assert (blurred != counts).any()
    cube = cp.Cube.from_anndata(as_cells(blurred), **COLUMNS)
    assert cube.counts.dtype == np.int64
    assert cube.counts.equals(cp.Cube.from_anndata(as_cells(counts), **COLUMNS).counts)


def test_a_small_panel_of_corrected_counts_is_summed():
    random = np.random.default_rng(0)
    values = (random.poisson(6, (48, 60)) - random.uniform(0, 0.3, (48, 60))).clip(0)
    cube = cp.Cube.from_anndata(as_cells(values), **COLUMNS)
    assert_sums(cube, values)
    assert_sums(cp.Cube.from_anndata(cube.to_anndata(), **COLUMNS, n_cells="n_cells"), values)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_sums_do_not_depend_on_pieces_layout_or_executor(counts, layout, monkeypatch):
    values = np.vstack([counts[:52], weighted(counts[52:], np.random.default_rng(1))])
    whole = cp.Cube.from_anndata(as_cells(values), **COLUMNS)
    assert_sums(whole, values)
    for name in ("PIECE_IN_MEMORY", "PIECE_FROM_FILE", "PIECE_FOR_FEW"):
        monkeypatch.setattr(cell_sources, name, 5000)
    cells = as_cells(values, layout)
    parts = [cells[:40].copy(), cells[40:120].copy(), cells[:119:-1].copy()]
    with ThreadPoolExecutor(2) as pool:
        for source, executor in [(cells, None), (parts, None), (parts, pool)]:
            assert cp.Cube.from_anndata(source, **COLUMNS, executor=executor).counts.equals(
                whole.counts
            )


@pytest.mark.parametrize("value", [-0.5, np.nan, np.inf, 1e20])
def test_what_is_no_count_is_refused_among_fractions(counts, value):
    values = subtracted(counts, None)
    values[-1, -1] = value
    with pytest.raises(ValueError, match="not raw counts"):
        cp.Cube.from_anndata(as_cells(values), **COLUMNS)


@pytest.mark.parametrize("n_cells", [None, "n"])
@pytest.mark.parametrize("transform", [np.asarray, np.log1p])
def test_sums_of_normalized_cells_are_refused(n_cells, transform):
    random, sizes = np.random.default_rng(0), np.arange(20, 100, 10)
    means = random.lognormal(-2, 1.5, 1500) * random.lognormal(0, 0.3, (sizes.sum(), 1))
    counts = random.poisson(means)
    values = transform(per(counts, np.median(counts.sum(axis=1))))
    names = list("abcdefgh")
    sums = anndata.AnnData(
        np.add.reduceat(values, np.cumsum(sizes) - sizes)[:, counts.mean(axis=0) > 0.02],
        pd.DataFrame({"sample": names, "n": sizes}, names),
    )
    with pytest.raises(ValueError, match="sums of normalized cells"):
        cp.Cube.from_anndata(sums, n_cells=n_cells, **COLUMNS)


def test_large_sums_of_normalized_cells_are_known_by_their_totals():
    sizes, names = np.array([900, 1500, 2100, 3000]), list("abcd")
    values = per(np.random.default_rng(0).lognormal(0, 1, (4, 200)), 1253) * sizes[:, None]
    sums = anndata.AnnData(values, pd.DataFrame({"sample": names, "n": sizes}, names))
    with pytest.raises(ValueError, match="every cell adds up to 1,253"):
        cp.Cube.from_anndata(sums, n_cells="n", **COLUMNS)
