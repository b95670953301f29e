"""Means of cells' scores are tested at one depth, wherever the counts can be had."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytepool as cp
from cytepool.data.cells import stream

COLUMNS = {"sample": ["donor", "group"], "cell_type": "type", "condition": "group"}
GENES = [f"g{number}" for number in range(200)]
SETS = {f"set {start}": GENES[start : start + 10] for start in range(0, 200, 10)}
BOUND_ONLY = cp.default_safeguards(without="thinned_cells")


@pytest.fixture(scope="module")
def cells():
    """In the type "unequal", group b has half the reads, and less of "set 0"."""
    random = np.random.default_rng(0)
    levels = {"type": ["equal", "unequal"], "donor": [*"pqrstu"], "group": ["a", "b"]}
    obs = pd.MultiIndex.from_product([*levels.values(), range(25)], names=[*levels, "number"])
    obs = obs.to_frame(index=False).rename(index=str)
    means = random.lognormal(-0.3, 0.8, 200) * random.lognormal(0, 0.15, (len(obs), 1))
    shallow = ((obs["type"] == "unequal") & (obs["group"] == "b")).to_numpy()
    means[shallow] *= np.where(np.arange(200) < 10, 0.3, 0.5)
    return anndata.AnnData(sparse.csr_matrix(random.poisson(means)), obs, pd.DataFrame(index=GENES))


def transformed(cells, change, total=1e4, keep_counts=False):
    other = cells.copy()
    other.X = sparse.csr_matrix(cells.X.multiply(total / cells.X.sum(axis=1)))
    other.X.data = change(other.X.data).astype(np.float32)
    if keep_counts:
        other.layers["other"], other.layers["counts"] = -cells.X, cells.X
    return other


def means_of(cells, method="ucell", **options):
    return cp.score_cells(cells, SETS, method, **options).by_sample(**COLUMNS)


def thinned(means):
    return means.facts.of_cell_type("unequal").cell_depth.thinned_means


def run(means, formula="~ donor + group", **options):
    return cp.limma(means, cp.Design(means, formula), **options)


def found(result):
    return result.table().query("adjusted_p_value < 0.05")["gene_set"].tolist()


@pytest.fixture(scope="module")
def means(cells):
    return means_of(cells)


def test_thinning_finds_what_the_bound_hides_and_says_so(cells, means):
    result = run(means)
    assert found(result) == ["set 0"]
    assert found(run(means, safeguards=BOUND_ONLY)) == []
    folds = result.safeguards.set_index(["safeguard", "cell_type"])["value"]
    assert folds["thinned_cells"].index.tolist() == ["unequal"]
    assert folds["thinned_cells", "unequal"] > 1.5 > 1.03 > folds["detected_genes", "unequal"]
    assert "not for cells that hold less RNA" in repr(result)
    tested = result.adjusted_scores
    np.testing.assert_array_equal(tested.to_frame("unequal"), thinned(means))
    np.testing.assert_array_equal(tested.to_frame("equal"), means.to_frame("equal"))
    np.testing.assert_allclose(run(tested).table()["p_value"], result.table()["p_value"])
    assert run(means, depth="ignore").adjusted_scores is None


def test_a_plot_under_the_tests_p_value_shows_the_thinned_means(means):
    for result, shown in (None, means.to_frame("unequal")), (run(means), thinned(means)):
        ax = cp.plot_set_scores(means, "set 0", cell_type="unequal", result=result)
        (dots,) = (drawn for drawn in ax.collections if drawn.get_gid() == "scores")
        np.testing.assert_allclose(dots.get_offsets()[:, 1], shown["set 0"])


def test_the_plain_means_stay_and_only_the_deeper_group_is_thinned(means):
    is_same = (means.to_frame("unequal") == thinned(means)).all(axis=1)
    assert is_same.equals(means.samples["group"] == "b")


@pytest.mark.parametrize("method", ["aucell", "module_score", "ssgsea", "gsva", "ulm", "plage"])
def test_each_method_scores_thinned_cells_as_it_does_shallow_ones(cells, method):
    null = transformed(cells[cells.obs["type"] == "unequal", 10:], np.log1p)
    result = run(means_of(null, method))
    assert "thinned_cells" in set(result.safeguards["safeguard"])
    assert found(result) == []


@pytest.mark.parametrize(
    ("change", "keep_counts"),
    [
        (np.log1p, False),
        (lambda values: np.log2(values + 1), False),
        (lambda values: values, False),
        (lambda values: np.log1p(values).round(3), True),
        (np.sqrt, True),
    ],
)
def test_normalized_cells_are_thinned_as_their_counts_are(cells, means, change, keep_counts):
    again = means_of(transformed(cells, change, keep_counts=keep_counts))
    np.testing.assert_allclose(thinned(again), thinned(means), atol=1e-12)


def test_counts_are_recovered_in_a_cell_without_a_single_read(cells):
    cells = cells.copy()
    row = cells.X.data[cells.X.indptr[300] : cells.X.indptr[301]]
    row[row == 1] = 2
    logs = transformed(cells, np.log1p)
    np.testing.assert_allclose(thinned(means_of(logs)), thinned(means_of(cells)), atol=1e-12)


def test_no_order_block_thread_or_storage_changes_the_thinning(cells, means, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_VALUES", 5000)
    random = np.random.default_rng(0)
    shuffled = cells[random.permutation(cells.n_obs)][:, random.permutation(cells.n_vars)]
    shuffled = transformed(shuffled, np.log1p, keep_counts=True)
    shuffled[:250].copy().write_h5ad(tmp_path / "first.h5ad")
    rest = shuffled[250:].copy()
    rest.X = rest.X.tocsc()
    with ThreadPoolExecutor(2) as executor:
        scores = cp.score_cells([tmp_path / "first.h5ad", rest], SETS, threads=2, executor=executor)
    again = thinned(scores.keep_columns(["donor", "group", "type"]).by_sample(**COLUMNS))
    np.testing.assert_allclose(again.reindex_like(thinned(means)), thinned(means), atol=1e-12)


def test_equal_depths_are_not_read_again(cells, monkeypatch):
    scores = cp.score_cells(cells[cells.obs["type"] == "equal"], SETS)
    monkeypatch.delattr(stream.CellStream, "run")
    assert run(scores.by_sample(**COLUMNS)).adjusted_scores is None


def assert_bound_stays(means, reason):
    result = run(means)
    assert reason in repr(result)
    pd.testing.assert_frame_equal(result.table(), run(means, safeguards=BOUND_ONLY).table())


@pytest.mark.parametrize("change", ["one count", "emptied", "subset", "gone"])
def test_a_changed_source_is_noticed(cells, change, tmp_path):
    cells, path = cells.copy(), tmp_path / "cells.h5ad"
    cells.write_h5ad(path)
    scores = cp.score_cells(path, SETS)
    path.unlink()
    cells.X.data[-1] += 1
    if change == "emptied":
        cells.X.data[-1000:] = 0
    if change != "gone":
        cells[int(change == "subset") :].copy().write_h5ad(path)
    assert_bound_stays(scores.by_sample(**COLUMNS), "had changed or gone")


def test_without_the_cells_or_the_condition_the_bound_stays(cells, tmp_path):
    scores = cp.score_cells(cells, SETS)
    scores.save(tmp_path / "scores.nc")
    for copy in (cp.load(tmp_path / "scores.nc"), pickle.loads(pickle.dumps(scores))):
        assert_bound_stays(copy.by_sample(**COLUMNS), "saved or copied")
    assert_bound_stays(scores.by_sample(**COLUMNS | {"condition": None}), "no condition was named")


def test_values_without_counts_keep_the_bound(cells):
    assert_bound_stays(means_of(transformed(cells, np.sqrt)), "no whole counts")
    of_other_scale = transformed(cells, np.sqrt, keep_counts=True)
    assert_bound_stays(means_of(of_other_scale, "module_score"), "no whole counts")


def test_groups_that_were_normalized_to_their_own_depths_keep_the_bound(cells):
    own = np.where((cells.obs["group"] == "b") & (cells.obs["type"] == "unequal"), 100, 200)
    logs = transformed(cells, np.log1p, total=own[:, None])
    assert_bound_stays(means_of(logs, "module_score"), "not normalized to the same total")


def test_a_frame_keeps_the_bound(means):
    result = cp.limma(means.to_frame("unequal"), cp.Design(means, "~ donor + group"))
    assert found(result) == []
    assert "leaves the thinned ones behind" in repr(result)


def test_a_contrast_that_thinning_does_not_level_keeps_its_reads(means):
    design = cp.Design(means, "~ donor + group", contrasts="donor[q] - donor[p]")
    assert cp.limma(means, design).adjusted_scores is None


def test_thinned_means_are_saved_and_chosen_with_the_others(means, tmp_path):
    some = means.sel(donor=[*"pqrs"], gene_set=[*SETS][:5])
    some.save(tmp_path / "means.nc")
    loaded = cp.load(tmp_path / "means.nc")
    assert thinned(loaded).shape == (8, 5)
    assert run(loaded) == run(some)
    assert thinned(means.sel(cell_type="equal")) is None
