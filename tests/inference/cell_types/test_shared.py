"""Each set's mean change over the cell types, on a result of limma."""

import re
from dataclasses import replace

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import cytepool as cp

N_SETS, TYPES = 1000, list("ABCD")
GENES = [f"g{number}" for number in range(N_SETS)]


def scores_of(samples, values):
    """Scores that hold these samples x cell types x sets values, with NaN for what is absent."""
    obs = samples.merge(pd.DataFrame({"type": TYPES}), how="cross").assign(n=100).rename(index=str)
    counts = np.random.default_rng(0).poisson(100, (len(obs), N_SETS))
    pooled = anndata.AnnData(counts, obs, pd.DataFrame(index=GENES))
    cube = cp.Cube.from_anndata(
        pooled, sample="sample", cell_type="type", condition="group", n_cells="n"
    )
    scores = cp.CombinedZScores().score(cube, {gene: [gene] for gene in GENES}, min_size=1)
    coords = {"sample": samples["sample"], "cell_type": TYPES, "gene_set": GENES}
    array = scores.scores.copy()
    array.loc[{name: list(labels) for name, labels in coords.items()}] = xr.DataArray(
        values, {name: list(labels) for name, labels in coords.items()}
    )
    return replace(scores, scores=array)


def null_study(donors, groups, seed=0):
    """A sample's cell types have a correlation of a half, and so do a donor's samples."""
    random = np.random.default_rng(seed)
    samples = pd.DataFrame({"donor": [f"d{donor}" for donor in donors], "group": list(groups)})
    samples["sample"] = [f"s{number:02}" for number in range(len(samples))]

    def noise(n):
        return random.normal(size=(n, 1, N_SETS)) + random.normal(size=(n, len(TYPES), N_SETS))

    levels = 10 * np.arange(len(TYPES))[:, None]
    return samples, levels + noise(len(samples)) + noise(max(donors) + 1)[list(donors)]


UNPAIRED, PAIRED = (range(16), "ab" * 8), (np.arange(16) // 2, "ab" * 8)
NESTED = (np.arange(24) // 2, "aabb" * 6)


@pytest.mark.parametrize(
    ("layout", "formula", "block", "weighted"),
    [
        (UNPAIRED, "~ group", None, False),
        (UNPAIRED, "~ group", None, True),
        (PAIRED, "~ donor + group", None, True),
        (PAIRED, "~ group", "donor", False),
        (NESTED, "~ group", "donor", False),
    ],
)
def test_absent_cell_types_neither_bias_the_mean_nor_its_error(layout, formula, block, weighted):
    samples, values = null_study(*layout)
    weights, in_b = None, np.flatnonzero(samples["group"] == "b")
    if weighted:
        spread = np.random.default_rng(1).uniform(0.4, 1.6, values.shape[:2])
        values *= spread[:, :, None]
        weights = xr.DataArray(spread**-2, {"sample": list(samples["sample"]), "cell_type": TYPES})
        values -= (10 * np.arange(len(TYPES)) * (spread - 1))[:, :, None]
    values[in_b] += 1
    values[in_b[:4], 1] = values[in_b[-3:], 3] = values[0, 2] = np.nan
    scores = scores_of(samples, values)
    design = cp.Design(samples.set_index("sample")[::-1], formula, block=block)
    shared = cp.limma(scores, design, weights=weights).shared
    errors = (shared["effect"] - 1) / shared["standard_error"]
    assert (shared["n_cell_types"] == 4).all()
    assert abs(errors.mean()) < 0.1
    assert shared["effect"].var() == pytest.approx(np.square(shared["standard_error"]).mean(), 0.15)
    assert ((shared["ci_low"] > 1) | (shared["ci_high"] < 1)).mean() < 0.06


@pytest.mark.parametrize("n_pairs", [0, 1, 4])
def test_samples_without_their_pair_keep_the_error_between_blocks(n_pairs):
    samples, values = null_study(*PAIRED)
    alone = np.array([0, 3, 4, 7, 8, 11, 12, 15])[n_pairs:]
    values[alone, 1:3] = values[alone ^ 1, 3] = np.nan
    scores = scores_of(samples, values)
    design = cp.Design(scores, "~ group", block="donor")
    shared, in_r = (cp.limma(scores, design, as_in_r=r).shared for r in (False, True))
    assert shared["effect"].var() == pytest.approx(np.square(shared["standard_error"]).mean(), 0.15)
    assert all((table["p_value"] < 0.05).mean() < 0.07 for table in (shared, in_r))


@pytest.fixture(scope="module")
def complete():
    samples, values = null_study(*UNPAIRED)
    samples["dose"] = list("xyzw" * 4)
    samples["weight"] = np.linspace(1, 4, len(samples))
    return samples.set_index("sample"), values, scores_of(samples, values)


@pytest.mark.parametrize("weights", [None, "weight"])
def test_with_all_samples_it_is_limma_of_the_mean_scores(complete, weights):
    samples, values, scores = complete
    design = cp.Design(samples, "~ dose", contrasts=["dose[y] - dose[x]", "dose"])
    means = pd.DataFrame(values.mean(axis=1), samples.index, GENES)
    settings = {"weights": weights, "as_in_r": True}
    expected = cp.limma(means, design, values_are="log", **settings).table()
    shared = cp.limma(scores, design, **settings).shared
    both = shared.merge(expected, left_on=["contrast", "gene_set"], right_on=["contrast", "gene"])
    assert len(both) == 2 * N_SETS
    for name in ("effect", "f", "df", "p_value", "adjusted_p_value"):
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"], rtol=1e-4, atol=1e-5)


def test_a_set_is_averaged_over_the_cell_types_that_score_it():
    samples, values = null_study(*UNPAIRED)
    values[:, 2:, :100] = values[:3, :2, :100] = values[5, 0, 200] = values[:, 1:, 150] = np.nan
    scores = scores_of(samples, values)
    result = cp.limma(scores, cp.Design(scores, "~ group"))
    shared, own = result.shared.set_index("gene_set"), result.table().groupby("gene_set")
    assert result.dropped.query("kind == 'shared effect'")["name"].tolist() == ["g150"]
    assert shared["n_cell_types"].to_dict() == own.size().drop("g150").to_dict()
    assert shared.loc[["g0", "g100"], "n_cell_types"].tolist() == [2, 4]
    assert shared.loc[["g0", "g100"], "n_minus"].tolist() == [6, 8]
    np.testing.assert_allclose(shared["effect"], own["effect"].mean()[shared.index], atol=1e-5)


@pytest.fixture(scope="module")
def scores(study):
    twin = {"Twin": study.gene_sets["Antiviral response"]}
    return cp.gsva(study.cube, study.gene_sets | twin, min_size=5)


@pytest.fixture(scope="module")
def design(study):
    return cp.Design(study.cube, "~ donor + condition")


@pytest.fixture(scope="module")
def result(scores, design):
    return cp.limma(scores, design)


def test_it_is_a_family_of_its_own_with_the_columns_of_responses(study, design, result):
    shared = result.shared
    assert list(shared) == list(cp.compare_responses(study.cube, study.gene_sets, design).shared)
    assert shared["gene_set"][:2].tolist() == ["Antiviral response", "Twin"]
    assert shared.loc[1, "adjusted_p_value"] == pytest.approx(
        shared.loc[0, "p_value"] * (len(shared) - 1), abs=0
    )
    genes = {gene for sets in result.genes.values() for gene in sets["Twin"]}
    assert shared.loc[0, "n_genes"] == len(genes)


def test_there_is_none_without_several_cell_types_of_scores(study, scores, design):
    one = cp.gsva(study.cube, study.gene_sets, cell_type="T cells")
    frame = scores.to_frame("T cells")
    for other in cp.limma(one, design), cp.limma(frame, design), cp.limma_voom(study.cube, design):
        assert other.shared is None
        assert "mean change" not in repr(other)


def test_it_tests_the_scores_that_were_adjusted_for_depth(scores, design):
    adjusted = cp.limma(scores, design, depth="adjust")
    means = adjusted.table().groupby("gene_set")["effect"].mean()[adjusted.shared["gene_set"]]
    assert adjusted.adjusted_scores is not None
    np.testing.assert_allclose(adjusted.shared["effect"], means, atol=1e-5)


def test_a_safeguard_widens_its_errors_once(scores, design, result):
    class Doubled(cp.Safeguard):
        def inflate(self, contrast, case):
            return 4.0

    wider = cp.limma(scores, design, safeguards=[*cp.default_safeguards(), Doubled()])
    before, after = (own.shared.set_index("gene_set")["standard_error"] for own in (result, wider))
    np.testing.assert_allclose(after[before.index], 2 * before, rtol=1e-5)


def test_a_failure_is_recorded_and_leaves_the_main_test_as_it_was(scores, design, result):
    class Fussy(cp.Safeguard):
        def check(self, contrast, case):
            case.cell_type.lower()

    failed = cp.limma(scores, design, safeguards=[*cp.default_safeguards(), Fussy()])
    assert failed.shared is None
    pd.testing.assert_frame_equal(failed.table(), result.table(), check_exact=True)
    assert failed.dropped.query("kind == 'shared test'")["code"].tolist() == ["failed"]
    assert "The mean over the cell types was not tested for" in repr(failed)


def test_false_replicates_are_refused_alike():
    samples, values = null_study(np.arange(32) // 2, "aabb" * 4 + "cd" * 8)
    scores = scores_of(samples, values)
    contrasts = {"between": "group[b] - group[a]", "within": "group[d] - group[c]"}
    result = cp.limma(scores, cp.Design(scores, "~ group", contrasts=contrasts))
    assert set(result.shared["contrast"]) == set(result.table()["contrast"]) == {"within"}
    assert result.dropped.query("kind == 'shared test'")["name"].tolist() == ["between"]


def test_the_summary_the_workbook_the_report_and_the_file_have_it(result, tmp_path):
    n_found = (result.shared["adjusted_p_value"] <= 0.05).sum()
    assert f"significant in {n_found} of {len(result.shared)} tests (see .shared)" in repr(result)
    result.write_workbook(tmp_path / "result.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "result.xlsx")["Shared changes"]
    assert sheet.max_row == len(result.shared) + 1
    cp.write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    table = re.search(r'<div class="shared">.*?</table>', page, re.DOTALL)[0]
    assert re.findall(r">([^<]+)</a>", table) == result.shared["gene_set"][:n_found].tolist()
    assert f"{result.shared.loc[0, 'effect']:+.2f}" in table
    result.save(tmp_path / "result.nc")
    pd.testing.assert_frame_equal(cp.load(tmp_path / "result.nc").shared, result.shared)
