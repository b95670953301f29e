"""What limma does when depth, or the number of cells, goes with a contrast."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.inference.safeguards.thinning import thin

GENES = pd.Index([f"G{number}" for number in range(600)])
# Neighbouring sets overlap, and each holds genes of one abundance, as real ones tend to.
SETS = {f"set {start}": list(GENES[start : start + 20]) for start in range(0, 580, 10)}
UNEQUAL = [15] * 6 + [300] * 6
B_LESS_A = "group[b] - group[a]"


def simulate(
    cells=UNEQUAL, groups="a" * 6 + "b" * 6, *, seed=0, effect=1.0, reads=1.0, bursty=True
):
    """Sums of cells: `cells` a sample of the type "rare", and 100 of the type "even".

    Cells that are not `bursty` are all alike, so that fewer cells mean only fewer reads.
    """
    random, n = np.random.default_rng(seed), len(groups)
    names = [f"s{number}" for number in range(n)]
    table = {"sample": names, "group": list(groups), "donor": [f"d{i % 6}" for i in range(n)]}
    table = pd.DataFrame(table | {"dose": np.log(cells)})
    obs = pd.concat([table.assign(type="rare", n=cells), table.assign(type="even", n=100)])
    obs.index = [f"row{number}" for number in range(2 * n)]
    n_cells = obs[["n"]].to_numpy()
    means = np.tile(np.geomspace(0.05, 10, len(GENES)), (2 * n, 1))
    means[obs["group"] == "b", 400:420] *= effect
    means[:n] *= np.reshape(reads, (-1, 1))
    activity = random.gamma(n_cells / 2, 2, means.shape) if bursty else n_cells
    counts = random.poisson(means * activity)
    pooled = anndata.AnnData(counts, obs=obs, var=pd.DataFrame(index=GENES))
    return cp.Cube.from_anndata(
        pooled, sample="sample", cell_type="type", condition="group", n_cells="n"
    )


def rows_of(result, cell_type="rare"):
    table = (
        result.table()
        .query("cell_type == @cell_type")
        .drop(columns=["cell_type", "adjusted_p_value"])
    )
    return table.set_index(["contrast", table.columns[1]]).sort_index()


def depth_of(result, cell_type="rare"):
    return result.depth.query("cell_type == @cell_type").set_index("contrast")


@pytest.fixture(scope="module")
def cube():
    return simulate(effect=2.0)


@pytest.fixture(scope="module")
def scores(cube):
    return cp.gsva(cube, SETS | {"copy": SETS["set 400"]})


@pytest.fixture(scope="module")
def design(cube):
    return cp.Design(cube, "~ group", contrasts=B_LESS_A)


@pytest.fixture(scope="module")
def result(scores, design):
    return cp.limma(scores, design)


def false_shares(method, bursty):
    """The shares of sets at p < 0.05 in null studies, with depth ignored and by default."""
    shares = []
    for seed in range(15):
        scores = method(simulate(seed=seed, bursty=bursty), SETS, cell_type="rare")
        design = cp.Design(scores, "~ group")
        results = cp.limma(scores, design, depth="ignore"), cp.limma(scores, design)
        shares.append([(result.table()["p_value"] < 0.05).mean() for result in results])
    return np.mean(shares, axis=0)


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea])
def test_the_default_removes_the_false_findings_of_few_reads(method):
    ignored, adjusted = false_shares(method, bursty=False)
    assert 0.025 < adjusted < 0.075 < ignored


def test_the_default_lessens_those_of_few_bursty_cells():
    # Thinning reads cannot imitate the skew of a few cells, so some of its bias stays.
    ignored, adjusted = false_shares(cp.combined_z_scores, bursty=True)
    assert adjusted < ignored / 3


def test_a_lone_shallow_sample_is_not_measured_by_the_calm_of_the_others():
    shares = []
    for seed in range(10):
        scores = cp.gsva(simulate([15] + [300] * 8, "a" + "b" * 8, seed=seed), SETS)
        shares.append(rows_of(cp.limma(scores, cp.Design(scores, "~ group")))["p_value"] < 0.05)
    assert np.concatenate(shares).mean() < 0.075


def test_voom_weights_few_cells_down():
    shares = {"R": [], "auto": []}
    for seed in range(8):
        cube = simulate([15] * 3 + [300] * 9, "a" * 3 + "b" * 9, seed=seed, reads=10)
        for depth, own in shares.items():
            design = cp.Design(cube, "~ group")
            result = cp.limma_voom(cube, design, cell_type="rare", as_in_r=depth == "R")
            own.append((result.table()["p_value"] < 0.05).mean())
    assert np.mean(shares["R"]) > 0.15
    assert 0.02 < np.mean(shares["auto"]) < 0.06
    assert result.depth[["tracks", "adjusted"]].all(axis=None)
    assert result.depth["thinned_to"].isna().all()
    assert result.adjusted_scores is None
    assert "To adjust for depth in rare, the samples were weighted" in repr(result)


def test_a_planted_set_is_still_found(result):
    rows = rows_of(result).loc[B_LESS_A]
    assert rows["p_value"].min() == rows.loc["set 400", "p_value"] < 1e-4
    assert rows.loc["set 400", "effect"] > 0
    assert rows.loc["copy"].equals(rows.loc["set 400"])


def test_the_result_says_what_was_done(result, cube):
    rare, even = depth_of(result).iloc[0], depth_of(result, "even").iloc[0]
    logs = np.log(cube.counts.sel(cell_type="rare").sum("gene").to_numpy())
    in_b = (cube.samples["group"] == "b").to_numpy()
    assert rare["depth_ratio"] == pytest.approx(np.exp(logs[in_b].mean() - logs[~in_b].mean()))
    assert rare["cell_ratio"] == pytest.approx(20)
    assert rare["thinned_to"] == pytest.approx(np.exp(logs[~in_b].mean()), rel=0.1)
    assert rare["weight_ratio"] > 2
    assert [rare["tracks"], rare["adjusted"], even["tracks"], even["adjusted"]] == [1, 1, 0, 0]
    assert even[["thinned_to", "weight_ratio"]].isna().all()
    assert f"In rare, the samples that {B_LESS_A} compares differ" in repr(result)
    assert "To adjust for depth in rare, deep samples were thinned to" in repr(result)
    assert "depth in even" not in repr(result)


def test_ignoring_depth_gives_the_plain_numbers_and_says_so(scores, design):
    result = cp.limma(scores, design, depth="ignore")
    frame = scores.to_frame("rare").drop(columns="copy")
    plain = cp.limma(frame, design, trend=scores.genes["rare"].sizes, depth="ignore")
    wanted = plain.table().drop(columns="adjusted_p_value").set_index(["contrast", "gene_set"])
    pd.testing.assert_frame_equal(rows_of(result).loc[wanted.index, wanted.columns], wanted)
    assert "Depth was not adjusted for in rare" in repr(result)
    assert (result.adjusted_scores, result.depth_weights) == (None, None)
    assert plain.depth.empty
    assert "depth" not in repr(plain)


@pytest.mark.parametrize("method", ["limma", "limma_voom"])
def test_a_balanced_cell_type_is_adjusted_only_on_request(cube, scores, design, method):
    def run(depth):
        data = scores if method == "limma" else cube
        return getattr(cp, method)(data, design, depth=depth)

    pd.testing.assert_frame_equal(rows_of(run("auto"), "even"), rows_of(run("ignore"), "even"))
    assert run("adjust").depth["adjusted"].all()


@pytest.mark.parametrize(
    ("cells", "reads", "tracks"),
    [
        ([70] * 6 + [100] * 6, 1, False),
        ([50] * 6 + [100] * 6, 1, True),
        ([10, 20, 40, 80, 160, 320, 25, 50, 100, 200, 400, 800], 1, False),
        ([10, 20, 40, 80, 160, 320, 50, 100, 200, 400, 800, 1600], 1, True),
        ([100] * 12, [0.2] * 6 + [1] * 6, True),
        (UNEQUAL, [20] * 6 + [1] * 6, True),
        ([15, 300] * 6, 1, False),
    ],
)
def test_what_counts_as_tracking(cells, reads, tracks):
    cube = simulate(cells, reads=reads)
    result = cp.limma_voom(cube, cp.Design(cube, "~ group"), cell_type="rare")
    assert result.depth["tracks"].item() == result.depth["adjusted"].item() == tracks


def test_the_adjusted_scores_and_weights_are_those_that_were_tested(scores, design, result):
    alike = {"prior": cp.ConstantPrior(), "safeguards": cp.default_safeguards(without="few_cells")}
    tested = cp.limma(scores, design, **alike)
    again = cp.limma(
        result.adjusted_scores, design, weights=result.depth_weights, depth="ignore", **alike
    )
    pd.testing.assert_frame_equal(rows_of(again), rows_of(tested), rtol=1e-9)
    assert result.adjusted_scores.to_frame("even").equals(scores.to_frame("even"))
    assert not result.adjusted_scores.to_frame("rare").equals(scores.to_frame("rare"))


def test_a_prior_that_was_asked_for_is_not_capped(scores, design, result):
    assert result.prior.set_index("cell_type").loc["rare", "df"] <= 8
    assert set(cp.limma(scores, design, prior=cp.ConstantPrior()).prior["prior"]) == {
        "ConstantPrior"
    }


def test_only_the_seed_changes_the_draws(cube, scores, design, result):
    shuffled = cube.sel(sample=list(cube.samples.index[::-1]), gene=list(GENES[::-1]))
    one, other = (cp.limma(cp.combined_z_scores(c, SETS), design) for c in (cube, shuffled))
    pd.testing.assert_frame_equal(rows_of(one), rows_of(other), rtol=1e-8)
    assert cp.limma(scores, design) == result
    reseeded = rows_of(cp.limma(scores, design, seed=1))["t"]
    assert 0.9 < reseeded.corr(rows_of(result)["t"]) < 1 - 1e-6


def test_reversing_the_contrast_changes_only_signs(scores, result):
    back = cp.limma(scores, cp.Design(scores, "~ group", contrasts="group[a] - group[b]"))
    np.testing.assert_allclose(rows_of(back)["t"], -rows_of(result)["t"], rtol=1e-8)
    assert depth_of(back)["cell_ratio"].item() == pytest.approx(1 / 20)


@pytest.mark.parametrize("method", ["limma", "limma_voom"])
@pytest.mark.parametrize(
    ("formula", "block"), [("~ donor + group", None), ("~ group", "donor"), ("~ dose", None)]
)
def test_pairs_blocks_and_slopes(cube, scores, method, formula, block):
    data = scores if method == "limma" else cube
    result = getattr(cp, method)(data, cp.Design(cube, formula, block=block))
    assert depth_of(result)["cell_ratio"].item() == pytest.approx(20)
    assert depth_of(result)["adjusted"].item()
    best = rows_of(result)["p_value"].idxmin()[1]
    assert best in ("set 400", "copy", *SETS["set 400"])


def test_several_contrasts_and_an_f_test_share_one_adjustment():
    scores = cp.gsva(simulate([300] * 8 + [15] * 4, "aaaabbbbcccc"), SETS)
    contrasts = {"ba": B_LESS_A, "ca": "group[c] - group[a]", "cb": "group[c] - group[b]"}
    result = cp.limma(scores, cp.Design(scores, "~ group", contrasts=contrasts | {"any": "group"}))
    depth, effects = depth_of(result), rows_of(result)["effect"]
    assert depth["tracks"].to_dict() == {"ba": False, "ca": True, "cb": True, "any": True}
    assert depth["adjusted"].all()
    np.testing.assert_allclose(effects["ca"], effects["ba"] + effects["cb"], atol=1e-12)
    assert rows_of(result).loc["any", "f"].notna().all()


def test_given_weights_are_multiplied(scores, design):
    given = pd.Series(np.tile([1.0, 2.0, 3.0], 4), index=[f"s{n}" for n in range(12)])
    given["s0"] = 0
    # The adjusted scores no longer know their numbers of cells.
    alike = {"prior": cp.ConstantPrior(), "safeguards": cp.default_safeguards(without="few_cells")}
    result = cp.limma(scores, design, weights=given, min_effect=0.05, **alike)
    product = result.depth_weights.sel(cell_type="rare").to_pandas() * given
    again = cp.limma(
        result.adjusted_scores, design, weights=product, min_effect=0.05, depth="ignore", **alike
    )
    pd.testing.assert_frame_equal(rows_of(again), rows_of(result), rtol=1e-9)
    assert "s0" in result.dropped.query("cell_type == 'rare'")["name"].tolist()

    by_value = scores.scores * 0 + given.rename_axis("sample").to_xarray()
    same = cp.limma(scores, design, weights=by_value.fillna(1), min_effect=0.05, **alike)
    pd.testing.assert_frame_equal(rows_of(same), rows_of(result), rtol=1e-8)


class MeanCentred(cp.Scorer):
    def learn(self, values, sets):
        return values.mean(axis=0)

    def compute(self, values, sets, learned):
        return (values - learned) @ sets.matrix / sets.sizes


@pytest.mark.parametrize("against_reference", [False, True])
@pytest.mark.parametrize(
    "scorer", [MeanCentred(), cp.SSGSEA(), cp.CombinedZScores(), cp.GSVA(values="counts")]
)
def test_any_scorer_is_run_again(design, scorer, against_reference):
    def tested(effect):
        cube = simulate(effect=effect, bursty=False).sel(cell_type="rare")
        scores = fitted.score(cube) if against_reference else scorer.score(cube, SETS)
        return rows_of(cp.limma(scores, design)).loc[B_LESS_A]

    fitted = scorer.fit(simulate([100] * 12, seed=1), SETS)
    assert tested(effect=2.0)["t"].idxmax() == "set 400"
    assert (tested(effect=1.0)["p_value"] < 0.05).mean() < 0.25


def test_plage_keeps_its_direction_over_the_thinnings(cube, design):
    scores = cp.plage(cube, SETS)
    thinned = cp.limma(scores, design).adjusted_scores.to_frame("rare")
    assert thinned["set 400"].corr(scores.to_frame("rare")["set 400"]) > 0.9


def test_bulk_samples_are_judged_by_their_counts(cube):
    counts = cube.counts.sel(cell_type="rare").to_pandas() + 0.25
    bulk = cp.Cube.from_counts(counts, cube.samples, condition="group")
    result = cp.limma(cp.gsva(bulk, SETS), cp.Design(bulk, "~ group"))
    assert result.depth["adjusted"].item()
    assert result.depth["cell_ratio"].isna().all()
    assert "cells" not in repr(result)


def test_executors_and_files_change_nothing(scores, design, result, tmp_path):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        assert cp.limma(scores, design, executor=pool) == result
    scores.save(tmp_path / "scores.nc")
    result.save(tmp_path / "result.nc")
    assert cp.limma(cp.load(tmp_path / "scores.nc"), design) == result
    assert cp.load(tmp_path / "result.nc") == result


def test_thinning_keeps_a_share_of_the_reads():
    counts = np.full((3, len(GENES)), 100)
    thinned = thin(counts, GENES, np.array([0.1, 1.0, 3.0]), seed=0, n_draws=1)[0]
    assert thinned[0].mean() == pytest.approx(10, rel=0.05)
    assert thinned[0].var() == pytest.approx(9, rel=0.2)
    assert (thinned[1:] == 100).all()
    assert (counts == 100).all()


@pytest.mark.parametrize("share", [0.2, 0.3, 0.5, 0.8])
def test_each_of_several_thinnings_is_binomial_and_their_mean_varies_less(share):
    genes = pd.Index([f"g{number}" for number in range(20_000)])
    draws = thin(np.full((1, len(genes)), 100), genes, np.array([share]), seed=0, n_draws=5)[:, 0]
    variance = 100 * share * (1 - share)
    assert draws.mean(axis=1) == pytest.approx(100 * share, rel=0.01)
    assert draws.var(axis=1) == pytest.approx(variance, rel=0.05)
    assert draws.mean(axis=0).var() < 0.5 * variance / 5


def test_refusals(scores, design):
    with pytest.raises(ValueError, match=r"depth.*'auto'"):
        cp.Limma(depth=True)
    with pytest.raises(ValueError, match="seed"):
        cp.Limma(seed=-1)
    with pytest.raises(ValueError, match="needs the counts"):
        cp.limma(scores.to_frame("rare"), design, depth="adjust")
    with pytest.raises(ValueError, match=r"without their scorer.*depth='ignore'"):
        cp.limma(replace(scores, scorer=None), design)


def test_a_fresh_seed_is_recorded(scores, design):
    test = cp.Limma(seed=None)
    result = test.test(scores, design)
    assert cp.limma(scores, design, seed=result.settings["seed"]) == result
    assert test.seed is None


def test_voom_has_no_seed(cube, design):
    with pytest.raises(TypeError, match="seed"):
        cp.LimmaVoom(seed=1)
    assert "seed" not in cp.LimmaVoom().test(cube, design, robust=True).settings


def test_a_trend_on_the_mean_by_name(cube, design):
    values = cube.log_cpm("even")
    by_name, by_flag = (cp.limma(values, design, trend=trend) for trend in ("mean", True))
    pd.testing.assert_frame_equal(by_name.table(), by_flag.table())
