"""What a matrix holds is judged once, and each entry point takes only what it can."""

from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.data.kinds import judge

NAMES = [f"s{number}" for number in range(8)]
SHEET = pd.DataFrame({"group": list("aaaabbbb")}, NAMES)
DESIGN = cp.Design(SHEET, "~ group")
GENES = [f"g{number}" for number in range(3000)]
SETS = {f"set {start}": GENES[start : start + 15] for start in range(0, 600, 15)}
LENGTHS = np.random.default_rng(1).lognormal(0.7, 0.6, len(GENES))


@pytest.fixture(scope="module")
def counts():
    """Nothing changes, but the second group is twice as deep."""
    random = np.random.default_rng(0)
    means = np.sort(random.lognormal(4.5, 2.5, len(GENES))) * np.repeat([1, 2], 4)[:, None]
    return pd.DataFrame(random.poisson(means * random.gamma(20, 0.05, means.shape)), NAMES, GENES)


def per_million(values, totals):
    return values.div(totals, axis=0) * 1e6


def tpm(counts):
    return per_million(counts / LENGTHS, (counts / LENGTHS).sum(axis=1))


def intensities(counts):
    return (1e5 * (counts + 10)).mask(counts % 4 == 0, 0)


NORMALIZED = {
    "TPM": tpm,
    "rounded TPM": lambda counts: tpm(counts).round(),
    "some genes' TPM": lambda counts: tpm(counts).iloc[:, ::50],
    "FPKM": lambda counts: per_million(counts / LENGTHS, counts.sum(axis=1)),
    "filtered CPM": lambda counts: per_million(counts, counts.sum(axis=1)).iloc[:, 1000:-20],
    "log2 intensities": lambda counts: np.log2(counts + 1) + 14,
    "MaxQuant's intensities": intensities,
}
ESTIMATED = {
    "floats": lambda counts: counts.astype("float32"),
    "nullable": lambda counts: counts.astype("Int64"),
    "salmon": lambda counts: counts + 0.37 * (counts % 25 == 1),
    "length-scaled": lambda counts: counts * np.random.default_rng(0).normal(1, 0.05, counts.shape),
}
TAKE_NO_COUNTS = {
    "z-scores": lambda data, **said: cp.combined_z_scores(data, SETS, **said),
    "plage": lambda data, **said: cp.plage(data, SETS, **said),
    "ulm": lambda data, **said: cp.ulm(data, SETS, **said),
    "reference": lambda data, **said: cp.PLAGE().fit(data, SETS, **said),
    "fit": lambda data, **said: cp.fit_linear_model(data, DESIGN, **said),
    "limma": lambda data, **said: cp.limma(data, DESIGN, **said),
    "fry": lambda data, **said: cp.gene_set_test(data, SETS, DESIGN, "fry", **said),
}


@pytest.mark.parametrize("method", TAKE_NO_COUNTS)
def test_raw_counts_are_refused_in_any_form_unless_the_user_insists(counts, method):
    for form in (lambda counts: counts, *ESTIMATED.values()):
        with pytest.raises(ValueError, match=r"raw counts.*Cube.from_counts.*values_are='linear'"):
            TAKE_NO_COUNTS[method](form(counts))
    assert repr(TAKE_NO_COUNTS[method](counts, values_are="linear"))


@pytest.mark.parametrize("form", NORMALIZED)
def test_a_cube_refuses_normalized_values_unless_the_user_insists(counts, form):
    values = NORMALIZED[form](counts)
    with pytest.raises(ValueError, match=r"needs raw counts.*values_are='counts'"):
        cp.Cube.from_counts(values, SHEET, condition="group")
    cube = cp.Cube.from_counts(values, SHEET, condition="group", values_are="counts")
    np.testing.assert_array_equal(cube.counts[:, 0], values)


@pytest.mark.parametrize("form", ESTIMATED)
def test_a_cube_takes_estimated_counts(counts, form):
    values = ESTIMATED[form](counts)
    cube = cp.Cube.from_counts(values, SHEET, condition="group")
    np.testing.assert_array_equal(cube.counts[:, 0], values.astype(float))


def test_summaries_say_that_values_look_linear(counts):
    logs = np.log2(tpm(counts) + 1)
    for name, method in TAKE_NO_COUNTS.items():
        if name != "reference":
            assert "look linear" in repr(method(2**logs)), name
            assert "look linear" not in repr(method(logs)), name
    assert "look linear" not in repr(cp.ssgsea(2**logs, SETS))
    assert "look linear" in repr(cp.limma(cp.gsva(2**logs, SETS), DESIGN))
    unscaled = cp.ssgsea(logs, SETS, normalize=False).to_frame()
    assert "look linear" not in repr(cp.limma(unscaled, DESIGN))


def test_zeros_that_stand_for_missing_intensities_are_refused(counts):
    for values in (intensities(counts), np.log2(intensities(counts) + 1)):
        for method in (TAKE_NO_COUNTS["limma"], lambda data: cp.gsva(data, SETS)):
            with pytest.raises(ValueError, match=r"data.mask\(data == 0\)"):
                method(values)
            assert repr(method(values.mask(values == 0)))


def test_gsva_of_raw_counts_is_not_misled_by_a_slight_difference_in_depth(counts):
    random = np.random.default_rng(0)
    sets = {f"set {start}": GENES[start : start + 30] for start in range(0, 3000, 60)}
    slight = counts.apply(lambda own: random.binomial(own, np.repeat([1, 0.75], 4)))
    cube = cp.Cube.from_counts(slight, SHEET, condition="group")
    with pytest.raises(ValueError, match=r"differ 1\.\d+-fold in depth.*Cube.from_counts"):
        cp.limma(cp.gsva(slight, sets), DESIGN)
    for depth, misled in ("ignore", True), ("auto", False):
        table = cp.limma(cp.gsva(cube, sets, values="counts"), DESIGN, depth=depth).table()
        assert (table["adjusted_p_value"] < 0.05).any() == misled
    balanced = cp.Design(SHEET.assign(group=list("abababab")), "~ group")
    assert (cp.limma(cp.gsva(counts, sets), balanced).table()["adjusted_p_value"] > 0.05).all()


@pytest.fixture(scope="module")
def cells(study):
    cells = study.cells[study.cells.obs["cell_type"] == "T cells"][::8].copy()
    counts = pd.DataFrame(cells.X.toarray(), cells.obs_names, cells.var_names)
    return anndata.AnnData(np.log1p(per_million(counts, 100 * counts.sum(axis=1))), cells.obs)


def test_cells_are_scored_but_never_tested_as_replicates(cells, study):
    design, frame = cp.Design(cells.obs, "~ condition"), cells.to_df()
    scores = cp.gsva(cells, study.gene_sets)
    assert "single cells" in repr(scores)
    attempts = [
        lambda: cp.limma(scores, design),
        lambda: cp.limma(scores.to_frame().iloc[5:], design),
        lambda: cp.limma(scores.scores, design),
        lambda: cp.fit_linear_model(scores, design),
        lambda: cp.limma(frame, design),
        lambda: cp.limma((frame - frame.mean()) / (frame.std() + 1), design),
        lambda: cp.gene_set_test(cells, study.gene_sets, design, "fry"),
        lambda: cp.Cube.from_counts(np.expm1(frame).round(), cells.obs, condition=None),
    ]
    for attempt in attempts:
        with pytest.raises(ValueError, match=r"single cells.*Cube.from_anndata.*average"):
            attempt()
    by_sample = scores.to_frame().groupby(cells.obs["sample"], observed=True).mean()
    assert len(cp.limma(by_sample, cp.Design(study.cube, "~ condition")).table())


def test_barcodes_mark_cells_whose_zeros_were_imputed():
    random = np.random.default_rng(0)
    barcodes = pd.Index(["".join(random.choice(list("ACGT"), 16)) + "-1" for _ in range(400)])
    assert judge(random.normal(size=(400, 50)), barcodes).kind == "cells"
    assert judge(random.normal(size=(96, 50)), barcodes[:96]).kind == "log"


@pytest.mark.parametrize("is_common", [True, False])
def test_a_panel_with_a_limit_of_detection_is_no_single_cells(is_common):
    values = np.random.default_rng(0).normal(6, 1.5, (60, 92)).round(2)
    floor = np.quantile(values, 0.2, axis=None if is_common else 0)
    assert judge(values.clip(min=floor), pd.RangeIndex(60).astype(str)).kind == "log"


def test_a_panel_of_cells_that_have_most_of_its_genes():
    counts = np.random.default_rng(0).poisson(1.3, (60, 92))
    for values in (counts, np.log1p(100 * counts / counts.sum(axis=1, keepdims=True))):
        assert judge(values, pd.RangeIndex(60).astype(str)).kind == "cells"


@pytest.mark.parametrize("spread", [1, 3, 20])
def test_large_z_scores_are_not_linear(spread):
    values = spread * np.random.default_rng(0).standard_t(3, (8, 3000))
    values[0, 0] = -60
    assert judge(values, SHEET.index).kind == "log"


def test_many_rows_of_a_few_donors_are_not_replicates_whatever_their_values():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 30)))
    table = pd.DataFrame({"Donor ID": np.arange(240) // 40, "dose": np.arange(240) % 2})
    table["group"] = np.where(table["Donor ID"] < 3, "a", "b")
    with pytest.raises(ValueError, match=r"block='Donor ID'.*If the rows are cells"):
        cp.limma(data, cp.Design(table, "~ group"))
    for design in (cp.Design(table, "~ group", block="Donor ID"), cp.Design(table, "~ dose")):
        assert len(cp.limma(data, design).table()) == 30


@pytest.mark.parametrize("log", [np.log1p, lambda counts: np.log2(counts + 1).astype("float32")])
def test_logarithms_of_raw_counts_are_not_tested_where_depth_goes_with_the_contrast(counts, log):
    logs, balanced = log(counts), cp.Design(SHEET.assign(group=list("abababab")), "~ group")
    scores = cp.combined_z_scores(logs, SETS)
    tests = [partial(cp.limma, own) for own in (logs, scores, scores.to_frame(), scores.scores)]
    for test in (*tests, partial(cp.gene_set_test, logs, SETS, method="fry")):
        with pytest.raises(ValueError, match=r"nothing has normalized.*differ (1.9|2.0)\d-fold"):
            test(DESIGN)
        assert len(test(balanced).table()) == len(test(DESIGN, depth="ignore").table())


def test_a_small_or_deep_panel_holds_counts(counts):
    with pytest.raises(ValueError, match="raw counts"):
        cp.limma(counts.iloc[:, 2000:2008], DESIGN)
    deep = counts.iloc[:, -300:].copy()
    deep.iloc[0, 0] = 0
    assert cp.Cube.from_counts(deep, SHEET, condition="group").counts.sum() == deep.sum().sum()


def test_numbers_of_cells_are_not_tested_as_genes(study):
    design = cp.Design(study.cube, "~ condition")
    for numbers in (study.cube.n_cells, study.cube.n_cells.to_pandas()):
        with pytest.raises(ValueError, match="composition_test"):
            cp.limma(numbers, design)


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea, cp.combined_z_scores, cp.singscore])
def test_a_sample_of_zeros_gets_no_score(counts, method):
    logs = np.log2(tpm(counts) + 1)
    scores = method(logs.mul(logs.index != "s2", axis=0), SETS)
    assert scores.to_frame().equals(method(logs.drop("s2"), SETS).to_frame())
    dropped = cp.limma(scores, DESIGN).dropped.query("kind == 'sample'")
    assert dropped[["name", "reason"]].to_numpy().tolist() == [["s2", "no gene is expressed"]]


def test_a_baseline_of_zeros_among_log_ratios_is_a_sample(counts):
    logs = np.log2(tpm(counts) + 1)
    assert "s0" in cp.gsva(logs - logs.iloc[0], SETS).to_frame().index


@pytest.mark.parametrize("scorer", [cp.GSVA(), cp.CombinedZScores()], ids=repr)
def test_a_reference_refuses_another_scale(counts, scorer):
    logs = np.log2(tpm(counts) + 1)
    fitted = scorer.fit(logs.iloc[:6], SETS)
    for other in (2**logs, logs * np.log(2), (logs - logs.mean()) / (logs.std() + 0.1)):
        with pytest.raises(ValueError, match="another scale"):
            fitted.score(other.iloc[6:])
    assert fitted.score(logs.iloc[6:] + 0.5).scores.notnull().all()


def test_public_tables_are_judged_rightly(shared):
    kinds = {
        "bulk/airway_rawcounts.csv.gz": "counts",
        "bulk/fission_counts.csv.gz": "counts",
        "gsea/P53_collapsed_symbols.gct.gz": "linear",
        "gsea/Leukemia_collapsed_symbols.gct.gz": "linear",
        "proteomics/costa_log2.tsv": "log",
    }
    for name, kind in kinds.items():
        table = cp.read_expression(shared / "data" / name)
        assert judge(table.to_numpy(), table.index).kind == kind, name
    mammary = pd.read_table(
        shared / "data/bulk/GSE60450_Lactation-GenewiseCounts.txt.gz", index_col=0
    )
    lengths, raw = mammary.pop("Length") / 1000, mammary.T
    fpkm = per_million(raw / lengths, raw.sum(axis=1))
    for values in (fpkm, fpkm[6:], fpkm.iloc[:, ::13], fpkm.loc[:, (fpkm > 1).all()]):
        assert judge(values.to_numpy(), values.index).kind == "linear"
    scaled = raw * np.random.default_rng(0).lognormal(0, 0.15, raw.shape)
    assert judge(scaled.to_numpy(), scaled.index).kind == "counts"
    for name in ("kang", "kang_controls"):
        counts = anndata.read_h5ad(shared / "data" / "single_cell" / f"{name}.h5ad").to_df()
        assert judge(counts.to_numpy(), pd.RangeIndex(len(counts)).astype(str)).kind == "cells"
