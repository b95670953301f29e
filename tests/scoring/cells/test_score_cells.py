"""Whatever the storage, the order of the genes or the workers, cells get the same scores."""

from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytepool as cp
from cytepool.data.cells import stream as cell_stream

SPARSE = ["ucell", "aucell", "module_score", "ssgsea", "gsva", "singscore", "ulm"]


class Centred(cp.Scorer):
    def learn(self, values, sets):
        return values.mean(axis=0)

    def compute(self, values, sets, learned):
        return (values - learned) @ sets.matrix / sets.sizes


def stored_as(cells, layout):
    other = cells.copy()
    other.X = layout(cells.X)
    return other


def with_stored_zeros(matrix):
    every = sparse.csr_matrix(np.ones(matrix.shape))
    every.data = matrix.toarray().ravel()
    return every


@pytest.mark.parametrize("method", SPARSE)
def test_storage_order_blocks_and_workers_change_nothing(
    method, logs, study, tmp_path, monkeypatch
):
    def score(cells, **options):
        return cp.score_cells(cells, study.gene_sets, method, **options).scores

    wanted = score(logs, threads=1)
    assert wanted.notnull().all()
    shuffled = logs[:, np.random.default_rng(0).permutation(logs.n_vars)].copy()
    np.testing.assert_allclose(score(shuffled), wanted, atol=1e-11)
    np.testing.assert_allclose(score([logs[:50].copy(), shuffled[50:].copy()]), wanted, atol=1e-11)

    monkeypatch.setattr(cell_stream, "BLOCK_VALUES", 5000)
    for layout in (sparse.csc_matrix, sparse.csr_matrix.toarray, with_stored_zeros):
        assert score(stored_as(logs, layout), threads=3).equals(wanted)
    logs.write_h5ad(tmp_path / "cells.h5ad")
    stored_as(logs, sparse.csc_matrix).write_h5ad(tmp_path / "columns.h5ad")
    with ThreadPoolExecutor(2) as pool:
        for source in (logs, tmp_path / "cells.h5ad", tmp_path / "columns.h5ad"):
            assert score(source, executor=pool).equals(wanted)


def test_the_cells_that_gsva_learns_from_do_not_depend_on_storage(logs, study, monkeypatch):
    monkeypatch.setattr(cell_stream, "COHORT_VALUES", logs.X.nnz // 2)
    dense = stored_as(logs, sparse.csr_matrix.toarray)
    one, other = (cp.score_cells(cells, study.gene_sets, "gsva") for cells in (logs, dense))
    assert one.scores.equals(other.scores)
    assert one.learned["n_cells"] < logs.n_obs


def test_a_zarr_store_a_backed_file_and_a_view(logs, study, tmp_path):
    wanted = cp.score_cells(logs, study.gene_sets).scores
    logs.write_zarr(tmp_path / "cells.zarr")
    logs.write_h5ad(tmp_path / "cells.h5ad")
    for source in (tmp_path / "cells.zarr", anndata.read_h5ad(tmp_path / "cells.h5ad", "r")):
        assert cp.score_cells(source, study.gene_sets).scores.equals(wanted)
    assert cp.score_cells(logs[5:20], study.gene_sets).scores.equals(wanted[5:20])


@pytest.mark.parametrize(
    "scorer",
    [
        cp.UCell(),
        cp.AUCell(),
        cp.ModuleScore(),
        cp.SSGSEA(),
        cp.Singscore(),
        cp.ULM(),
        cp.MLM(),
        cp.CombinedZScores(),
        cp.SSGSEA(ties="order"),
        Centred(),
    ],
    ids=lambda scorer: type(scorer).__name__,
)
def test_cells_score_as_their_dense_matrix_does(scorer, logs, study, monkeypatch):
    monkeypatch.setattr(cell_stream, "BLOCK_VALUES", 20_000)
    wanted = scorer.score(logs.to_df().astype(float), study.gene_sets).to_frame()
    got = cp.score_cells(logs, study.gene_sets, scorer).to_frame()
    np.testing.assert_allclose(got, wanted, atol=1e-9)


@pytest.mark.parametrize(
    "scorer", [cp.UCell(), cp.AUCell(max_rank=1900), cp.SSGSEA(), cp.Singscore()], ids=repr
)
def test_negative_values_rank_below_the_zeros(scorer, logs, study):
    frame = logs.to_df()
    signed = frame * np.where(np.arange(frame.shape[1]) % 3, 1, -1)
    got = cp.score_cells(anndata.AnnData(signed), study.gene_sets, scorer).to_frame()
    np.testing.assert_allclose(
        got, scorer.score(signed + 100.0, study.gene_sets).to_frame(), atol=1e-9
    )


@pytest.mark.parametrize("method", ["ucell", "aucell", "module_score", "gsva", "singscore", "ulm"])
def test_a_set_scores_alone_as_among_others(method, logs, study):
    among = cp.score_cells(logs, study.gene_sets, method).to_frame()["Cell cycle"]
    alone = cp.score_cells(logs, study.gene_sets.filter(["Cell cycle"]), method).to_frame()
    np.testing.assert_allclose(alone["Cell cycle"], among, atol=1e-12)


def test_a_subclass_that_changes_compute_does_not_inherit_the_sparse_path(counts, study):
    class Doubled(cp.Singscore):
        def compute(self, values, sets, learned):
            return 2 * super().compute(values, sets, learned)

    plain, doubled = (
        cp.score_cells(counts, study.gene_sets, own()) for own in (cp.Singscore, Doubled)
    )
    np.testing.assert_allclose(doubled.scores, 2 * plain.scores, atol=1e-12)


def test_a_scorer_that_must_see_many_cells_says_how_many_it_saw(logs, study, monkeypatch):
    monkeypatch.setattr("cytepool.scoring.cells.score_cells.DENSE_COHORT", 50 * logs.n_vars)
    assert "learned from 50 evenly spaced cells" in repr(
        cp.score_cells(logs, study.gene_sets, Centred())
    )


def test_ucell_runs_from_0_to_1_and_says_when_cells_are_shallow(as_cells):
    frame = pd.DataFrame(0, ["cell"], [f"g{number}" for number in range(5000)])
    frame.iloc[0, :40] = np.arange(40, 0, -1)
    scores = cp.score_cells(
        as_cells(frame), {"top": frame.columns[:9], "off": frame.columns[50:59]}
    )
    assert scores.scores.to_numpy().tolist() == [[1, 0]]
    assert "100% of the cells detect fewer genes than the max_rank of 1,500" in repr(scores)


def test_empty_cells_absent_genes_and_unscored_sets_are_recorded(logs, study, as_cells):
    frame = pd.DataFrame(logs.X.toarray(), logs.obs_names, logs.var_names)
    frame.iloc[3] = 0
    sets = {
        "all": frame.columns,
        "some": [*study.gene_sets["Cell cycle"], "lost"],
        "none": ["gone"],
    }
    for method in ("ucell", "module_score", "ssgsea", "gsva", "ulm"):
        scores = cp.score_cells(as_cells(frame), sets, method)
        assert scores.to_frame().columns.tolist() == ["some"]
        assert scores.to_frame()["some"].isna().to_numpy().nonzero()[0].tolist() == [3]
        dropped = scores.dropped.query("kind != 'gene'").groupby("kind")["name"].agg(set).to_dict()
        assert dropped == {
            "cell": {frame.index[3]},
            "gene_set": {"all", "none"},
            "set_gene": {"lost", "gone"},
        }


def test_the_wrong_kind_of_values_is_refused(logs, counts, study):
    for method in ("module_score", "ulm", "combined_z_scores", Centred()):
        with pytest.raises(ValueError, match=r"X holds raw counts.*needs normalized.*log1p"):
            cp.score_cells(counts, study.gene_sets, method)
    with pytest.raises(ValueError, match=r"logarithms.*needs raw counts.*layer=: 'counts'"):
        cp.score_cells(logs, study.gene_sets, cp.GSVA(kernel="poisson"))
    with pytest.raises(ValueError, match="Normalize all sources alike"):
        cp.score_cells([logs, counts], study.gene_sets, "gsva")
    assert (
        cp.score_cells(counts, study.gene_sets, "ulm", values_are="linear").values_are == "linear"
    )
    broken = logs.copy()
    broken.X.data[-1] = np.nan
    with pytest.raises(ValueError, match="value of nan"):
        cp.score_cells(broken, study.gene_sets)


def test_raw_is_never_chosen_silently(logs, study):
    cells = logs[:, :1000].copy()
    cells.raw = logs
    assert cp.score_cells(cells, study.gene_sets).scores.equals(
        cp.score_cells(logs[:, :1000], study.gene_sets).scores
    )
    assert cp.score_cells(cells, study.gene_sets, layer="raw").scores.equals(
        cp.score_cells(logs, study.gene_sets).scores
    )


def test_genes_of_one_name_can_be_summed(counts, study):
    halves = anndata.concat([counts, counts[:, :300]], axis=1, index_unique="-")
    halves.var["symbol"] = halves.var_names.str[:-2]
    with pytest.raises(ValueError, match="combine_genes='sum'"):
        cp.score_cells(halves, study.gene_sets, gene_names="symbol")
    got = cp.score_cells(halves, study.gene_sets, gene_names="symbol", combine_genes="sum")
    frame = counts.to_df() * np.where(np.arange(counts.n_vars) < 300, 2, 1)
    np.testing.assert_allclose(got.scores, cp.UCell().score(frame, study.gene_sets).scores)


@pytest.mark.parametrize("scorer", [cp.UCell, cp.AUCell, cp.ModuleScore])
def test_the_new_scorers_keep_the_contract_and_score_cubes(scorer, study):
    from cytepool.testing import check_scorer

    check_scorer(scorer)
    sets = {name: [*genes, "absent"] for name, genes in study.gene_sets.items()}
    scores = scorer(cell_type="Monocytes").score(study.cube, sets)
    design = cp.Design(scores, "~ donor + condition")
    for depth in ("auto", "adjust"):
        table = cp.limma(scores, design, depth=depth).table().set_index("gene_set")
        assert table.loc["Antiviral response", "adjusted_p_value"] < 0.05
    shares = cp.driver_genes(scores, "Antiviral response", sample="D01_stim")["share"]
    assert shares.sum() == pytest.approx(scores.to_frame().loc["D01_stim", "Antiviral response"])


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("method", ["aucell", "module_score", "gsva"])
def test_scaled_cells_are_refused_with_the_layers(logs, study, method, centred):
    scaled, values = logs.copy(), logs.X.toarray()
    scaled.X = ((values - centred * values.mean(axis=0)) / (values.std(axis=0) + 1e-9)).clip(max=10)
    with pytest.raises(ValueError, match=r"scaled gene by gene.*layer=: 'counts'"):
        cp.score_cells(scaled, study.gene_sets, method)
    assert cp.score_cells(scaled, study.gene_sets, "aucell", values_are="log").values_are == "log"


def test_past_the_memory_the_refusal_says_what_to_do(logs, study, monkeypatch):
    class Greedy(cp.Scorer):
        def compute(self, values, sets, learned):
            return np.empty(2**60, np.uint8)

    with pytest.raises(MemoryError, match=r"more memory than the system gives.*fewer sets"):
        cp.score_cells(logs, study.gene_sets, Greedy())
    monkeypatch.setattr("cytepool._common.memory.ALWAYS_FITS", 0)
    monkeypatch.setattr("cytepool._common.memory.available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match=r"cells x 100 sets needs about.*fewer sets"):
        cp.score_cells(logs, study.gene_sets)
