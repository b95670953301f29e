"""What the base class does for every score."""

import inspect
from dataclasses import fields

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import cytepool as cp
from cytepool._common import memory
from cytepool.scoring.methods import distributions

CLASSIC = [cp.gsva, cp.ssgsea, cp.combined_z_scores, cp.plage]
FUNCTIONS = [*CLASSIC, cp.ulm, cp.mlm, cp.singscore]
CLASSES = [cp.GSVA, cp.SSGSEA, cp.CombinedZScores, cp.PLAGE, cp.ULM, cp.MLM, cp.Singscore]


@pytest.fixture
def data(small):
    return small("input_values").T


@pytest.mark.parametrize(("function", "scorer"), list(zip(FUNCTIONS, CLASSES, strict=True)))
def test_a_function_has_its_class_s_settings_and_defaults(function, scorer):
    parameters = inspect.signature(function).parameters.values()
    offered = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert offered == {field.name: field.default for field in fields(scorer)} | {
        "executor": None,
        "values_are": None,
    }


@pytest.mark.parametrize("method", FUNCTIONS)
def test_a_repeated_gene_counts_once(method, data):
    other = {"other": ["g007", "g008"]}
    once = method(data, {"set": ["g001", "g002", "g003"]} | other)
    twice = method(data, {"set": ["g003", "g001", "g002", "g001"]} | other)
    assert once.scores.equals(twice.scores)
    assert twice.n_genes.sel(gene_set="set") == 3


@pytest.mark.parametrize("method", FUNCTIONS)
def test_storage_never_changes_the_scores(method, data, small_sets):
    data = data.astype(np.float32).astype(float)
    frozen = data.to_numpy(copy=True)
    frozen.flags.writeable = False
    labels = {"obs": data[[]], "var": data.T[[]]}
    forms = [
        data.astype(np.float32),
        data.astype("Float64"),
        data.astype(object),
        *(
            pd.DataFrame(values, data.index, data.columns)
            for values in (frozen, np.ascontiguousarray(data))
        ),
        *(
            anndata.AnnData(form(data.to_numpy()), **labels)
            for form in (sparse.csr_matrix, sparse.csc_matrix)
        ),
        xr.DataArray(data.rename_axis(index="sample", columns="gene")).T,
    ]
    wanted = method(data, small_sets).scores
    for form in forms:
        np.testing.assert_allclose(method(form, small_sets).scores, wanted, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "scorer",
    [
        *(cp.GSVA(kernel=kernel) for kernel in ("gaussian", "poisson", "none")),
        *(c() for c in CLASSES[1:4]),
    ],
    ids=lambda scorer: getattr(scorer, "kernel", type(scorer).__name__),
)
def test_threads_and_chunks_change_no_bit(scorer, small_sets, small, monkeypatch):
    counts = np.random.default_rng(0).poisson(small("input_counts").mean(axis=1), (75, 300))
    data = pd.DataFrame(counts, columns=small("input_counts").index)
    wanted = scorer.score(data, small_sets, threads=1, values_are="linear").scores
    monkeypatch.setattr(distributions, "VALUES_IN_BLOCK", 1)
    monkeypatch.setattr("cytepool._ext.walk.N_LANES", 7)
    assert scorer.score(data, small_sets, threads=3, values_are="linear").scores.equals(wanted)


@pytest.mark.parametrize("method", [cp.gsva, cp.combined_z_scores, cp.plage])
def test_constant_and_empty_genes_are_dropped_before_matching(method, data, small_sets):
    scores = method(data.assign(g001=0.1, g002=np.nan), small_sets)
    assert scores.scores.equals(method(data.drop(columns=["g001", "g002"]), small_sets).scores)
    reasons = scores.dropped.set_index("name")["reason"]
    assert ("constant" in reasons["g001"], reasons["g002"]) == (True, "no values")
    assert scores.genes["up"] == small_sets["up"][2:]


@pytest.mark.parametrize("method", [cp.gsva, cp.combined_z_scores, cp.plage])
def test_one_sample_needs_a_cohort(method, data, small_sets):
    with pytest.raises(ValueError, match=r"needs a cohort.*ssgsea"):
        method(data.iloc[:1], small_sets)


@pytest.mark.parametrize("method", CLASSIC)
def test_infinity_is_refused_by_name(method, data, small_sets):
    data.loc["s03", "g007"] = -np.inf
    with pytest.raises(ValueError, match="'g007' is infinite in the sample 's03'"):
        method(data, small_sets)


def test_size_limits_apply_to_the_matched_size(data, small_sets):
    scores = cp.gsva(data, small_sets, min_size=7, max_size=7)
    assert list(scores.to_frame()) == ["partly_absent"]
    assert set(scores.dropped["name"]) == set(small_sets) - {"partly_absent"}
    with pytest.raises(ValueError, match="min_size=200"):
        cp.gsva(data, small_sets, min_size=200)


def test_a_transposed_frame(data, small_sets):
    with pytest.raises(ValueError, match="transposed"):
        cp.gsva(data.T, small_sets)


@pytest.mark.parametrize("set_names", [["up"], None])
def test_other_identifiers_with_chance_matches(data, small_sets, set_names):
    data.columns = ["g001", "g002", *(f"ENSG{number:011d}" for number in range(298))]
    with pytest.raises(ValueError, match=r"different identifiers.*ENSG0.*g003"):
        cp.gsva(data, small_sets.filter(set_names))


@pytest.mark.parametrize(
    ("rename", "cause"),
    [(str.upper, "case"), ("{}.4".format, "versions")],
)
def test_the_cause_of_a_mismatch_is_named(data, small_sets, rename, cause):
    with pytest.raises(ValueError, match=cause):
        cp.gsva(data.rename(columns=rename), small_sets)


def test_numbers_are_labels_and_never_positions(data):
    wanted = cp.gsva(data, {"set": ["g300", "g299"]}).scores
    data.columns = range(299, -1, -1)
    assert cp.gsva(data, {"set": ["0", "1"]}).scores.equals(wanted)
    assert cp.gsva(data.rename(columns=str), {"set": np.arange(2)}).scores.equals(wanted)


def test_repeated_names_are_refused_with_the_remedy(data, small_sets):
    with pytest.raises(ValueError, match=r"'g001'.*combine_genes"):
        cp.gsva(data.rename(columns={"g002": "g001"}), small_sets)
    with pytest.raises(ValueError, match=r"'s01'.*combine"):
        cp.gsva(data.rename(index={"s02": "s01"}), small_sets)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "Gaussian"}, "Did you mean 'gaussian'"),
        ({"exponent": -1}, "exponent"),
        ({"min_size": 0}, "min_size"),
        ({"min_size": 5, "max_size": 4}, "max_size"),
        ({"threads": 0}, "threads"),
        ({"values": "cpm"}, "values"),
    ],
)
def test_settings_are_checked_on_construction(settings, message):
    with pytest.raises(ValueError, match=message):
        cp.GSVA(**settings)


def test_an_option_holds_for_one_call(data, small_sets):
    scorer = cp.GSVA()
    assert scorer.score(data, small_sets, min_size=30).n_genes.min() >= 30
    assert scorer.min_size == 1
    with pytest.raises(TypeError, match="Did you mean 'min_size'"):
        scorer.score(data, small_sets, minsize=3)


@pytest.mark.parametrize(
    "option",
    [
        {"cell_type": "B"},
        {"values": "counts"},
        {"expression_filter": cp.ExpressionFilter(min_count=1)},
    ],
)
def test_a_matrix_refuses_what_it_would_ignore(data, small_sets, option):
    with pytest.raises(ValueError, match="Cube"):
        cp.gsva(data, small_sets, **option)


@pytest.mark.parametrize("method", [cp.combined_z_scores, cp.plage])
def test_counts_are_refused_where_they_would_measure_depth(method, study):
    with pytest.raises(ValueError, match="depth"):
        method(study.cube, study.gene_sets, values="counts")


@pytest.mark.parametrize("method", CLASSIC)
def test_a_cube_is_scored_cell_type_by_cell_type(method, study):
    scores = method(study.cube, study.gene_sets, min_size=8)
    assert scores.scores.dims == ("sample", "cell_type", "gene_set")
    assert scores.cell_types == ["T cells", "Monocytes", "B cells"]
    for name in scores.cell_types:
        alone = method(study.cube.log_cpm(name), study.gene_sets, min_size=8)
        pd.testing.assert_frame_equal(scores.to_frame(name), alone.to_frame())
        assert scores.genes[name] == alone.genes
        assert scores.n_genes.sel(cell_type=name).sum() == alone.n_genes.sum()
    assert scores.scores.sel(cell_type="Dendritic cells").isnull().all()
    assert "Dendritic cells: no sample has min_cells=10" in repr(scores)
    assert "Each cell type has its own scale" in repr(scores)


def test_choosing_a_cell_type(study):
    scores = cp.gsva(study.cube, study.gene_sets)
    one = cp.gsva(study.cube, study.gene_sets, cell_type="B cells")
    pd.testing.assert_frame_equal(one.to_frame(), scores.to_frame("B cells"))
    with pytest.raises(ValueError, match="Choose a cell_type"):
        scores.to_frame()
    with pytest.raises(ValueError, match="min_cells"):
        scores.to_frame("Dendritic cells")


def test_the_table_holds_each_score_beside_its_sample(study):
    scores = cp.gsva(study.cube, study.gene_sets)
    table = scores.table()
    assert len(table) == scores.scores.count()
    row = table.iloc[777]
    assert row["score"] == scores.to_frame(row["cell_type"]).loc[row["sample"], row["gene_set"]]
    assert row["sample"] == f"{row['donor']}_{row['condition']}"


def test_a_job_too_large_for_memory_is_refused_with_its_need(data, small_sets, monkeypatch):
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match=r"14 samples.*needs about"):
        cp.gsva(data, small_sets)


def test_labels_stay_text_in_a_notebook(study):
    cells = study.cells.copy()
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories({"B cells": "<b>B</b>"})
    cube = cp.Cube.from_anndata(cells, sample="sample", cell_type="cell_type", condition=None)
    for shown in (cube, cp.gsva(cube, study.gene_sets)):
        assert "&lt;b&gt;B" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
