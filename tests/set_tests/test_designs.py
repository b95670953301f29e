"""Pairs, blocks, covariates and several groups: honoured or refused."""

from itertools import permutations, product

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool import set_tests as st
from cytepool.data.dropped import DropLog
from cytepool.data.genes.matching import match_sets
from cytepool.inference.comparison.hypothesis import hypothesis_of
from cytepool.set_tests.functions import as_test
from cytepool.set_tests.parts.trial import Sampling
from cytepool.simulation import ConfoundedExperiment, PairedExperiment, rejection_rates

NAMES = st.available_tests().index
PERMUTING = ["q2", "fcs_sc", "es_sc", "mean_t2", "sam_gs", "global_ancova", "hotelling"]
PERMUTING += ["gsea", "gsa", "gsa2", "safe", "safe_ks"]


def t_of(matrix, values):
    coefficients, squares, *_ = np.linalg.lstsq(matrix, values)
    variance = squares / (len(matrix) - matrix.shape[1]) * np.linalg.inv(matrix.T @ matrix)[-1, -1]
    return coefficients[-1] / np.sqrt(variance)


def scheme(result):
    return result.details.loc[0, ["null", "draws"]].tolist()


@pytest.fixture(scope="module")
def paired(make):
    study = make(group=list("aaaaaabbbbbb"), donor=list("uvwxyz") * 2, sex=list("fffmmm") * 2)
    study.data += np.tile(np.random.default_rng(1).normal(0, 3, (6, 60)), (2, 1))
    return study


def test_pairs_flip_the_signs_of_their_differences(paired, run):
    differences = (paired.data[6:] - paired.data[:6].to_numpy())[paired.sets["mixed"]].to_numpy()
    flipped = np.array(list(product([1, -1], repeat=6)))[..., None] * differences
    means = (flipped.mean(axis=1) / flipped.std(axis=1, ddof=1) * 6**0.5).mean(axis=1)
    table, result = run(paired, "q2", "~ donor + group")
    assert table.loc["mixed", "statistic"] == pytest.approx(means[0])
    assert table.loc["mixed", "p_value"] == np.mean(np.abs(means) >= abs(means[0]) - 1e-12)
    assert scheme(result) == ["permutations within donor", 64]
    assert result.details.loc[0, "smallest_p_value"] == 2 / 64 == table.loc["up", "p_value"]


@pytest.mark.parametrize("method", ["q2", "gsea", "globaltest", "camera"])
def test_pairs_mean_the_same_in_a_formula_a_block_and_a_matrix(paired, run, method):
    expected = run(paired, method, "~ donor + group")[0]["p_value"]
    np.testing.assert_allclose(
        run(paired, method, "~ sex + group", block="donor")[0]["p_value"], expected
    )
    matrix = cp.Design(paired.samples, "~ donor + group").matrix
    design = cp.Design.from_matrix(matrix, contrasts=[0] * 6 + [1])
    table = cp.gene_set_test(paired.data, paired.sets, design, method, permutations=199).table()
    np.testing.assert_allclose(table.set_index("gene_set").loc[expected.index, "p_value"], expected)


def test_a_contrast_between_blocks_moves_whole_blocks(paired, run, make):
    table, result = run(paired, "q2", "~ group + sex", block="donor")
    donors = make(sex=list("fffmmm"))
    donors.data[:] = (paired.data[:6].to_numpy() + paired.data[6:].to_numpy()) / 2
    # The groups count samples, of which each donor has two.
    by_donor = run(donors, "q2", "~ sex")[0].eval("n_plus = 2 * n_plus\nn_minus = 2 * n_minus")
    pd.testing.assert_frame_equal(table, by_donor)
    assert "the blocks were compared. Each set was judged against all 20 permutations" in repr(
        result
    )
    assert "no set can be significant" in repr(result)


def test_blocks_trade_places_only_with_those_of_their_size(make, run):
    study = make(donor=list("mnoopp" + "qrsstt"), group=list("aaaaaabbbbbb"))
    assert scheme(run(study, "q2", block="donor")[1]) == ["permutations within block size", 36]
    study = make(donor=list("mno" + "qqrrss"), group=list("aaabbbbbb"))
    with pytest.raises(ValueError, match="only blocks with equally many samples"):
        run(study, "q2", block="donor")


def test_a_sample_alone_in_its_block_is_recorded(make, run):
    study = make(donor=list("uvwxuvwz"), group=list("aaaabbbb"))
    assert run(study, "fry", block="donor")[1].dropped["name"].tolist() == ["s3", "s7"]


def test_a_contrast_that_needs_both_strata_is_refused(paired, run):
    contrast = "sex[m]:group[a] - sex[f]:group[a]"
    with pytest.raises(ValueError, match="neither within the blocks alone nor from their means"):
        run(paired, "fry", "~ sex * group", contrast, block="donor")


def test_an_interaction_is_permuted_within_donors(paired, run):
    _, result = run(paired, "q2", "~ sex * group", block="donor")
    assert scheme(result) == ["permutations within blocks (Freedman-Lane)", 64]


def test_a_covariate_is_adjusted_for_as_by_freedman_and_lane(make, run):
    study = make(group=list("aaabbb"), age=[31, 45, 52, 49, 60, 71])
    matrix = cp.Design(study.samples, "~ age + group").matrix.to_numpy()
    values = study.data[study.sets["mixed"]].to_numpy()
    fitted = matrix[:, :2] @ np.linalg.lstsq(matrix[:, :2], values)[0]
    orders = map(list, permutations(range(6)))
    means = np.array([t_of(matrix, fitted + (values - fitted)[order]).mean() for order in orders])
    table, result = run(study, "q2", "~ age + group", permutations=999)
    assert scheme(result) == ["permutations (Freedman-Lane)", 720]
    assert table.loc["mixed", "statistic"] == pytest.approx(means[0])
    assert table.loc["mixed", "p_value"] == np.mean(np.abs(means) >= abs(means[0]) - 1e-12)


def test_a_third_group_stays_out_of_the_permutations(make, run):
    study = make(group=list("aaaabbbbcccc"))
    table, result = run(study, "q2", contrasts="group[b] - group[a]")
    assert scheme(result) == ["permutations within the compared levels of group", 70]
    study.data[8:] += 100
    pd.testing.assert_frame_equal(run(study, "q2", contrasts="group[b] - group[a]")[0], table)


@pytest.mark.parametrize("method", PERMUTING)
def test_a_continuous_variable(make, run, method):
    study = make(age=np.linspace(20, 80, 24))
    study.data.iloc[:, :8] -= 0.08 * study.samples[["age"]].to_numpy()
    row = run(study, method, "~ age")[0].loc["up"]
    assert row["direction"] == "down"
    assert row["p_value"] < 0.05


@pytest.mark.parametrize("method", NAMES)
def test_a_reversed_contrast_changes_only_the_direction(two_groups, run, method):
    forth, _ = run(two_groups, method, contrasts="group[b] - group[a]")
    back, _ = run(two_groups, method, contrasts="group[a] - group[b]")
    column = "s" if method == "enhancement" else "p_value"
    np.testing.assert_allclose(back[column], forth[column], rtol=1e-8)
    assert forth.loc["up", "direction"] == "up"
    assert (
        back["direction"].tolist() == forth["direction"].map({"up": "down", "down": "up"}).tolist()
    )


def test_f_tests_and_means_are_refused(make, run):
    study = make(group=list("aaabbbccc"))
    with pytest.raises(ValueError, match="F-test"):
        run(study, "globaltest", contrasts="group")
    table, result = run(study, "fry", contrasts=["group", "group[c] - group[a]"])
    assert set(table["contrast"]) == {"group[c] - group[a]"}
    assert "left out: group: it is an F-test" in repr(result)
    with pytest.raises(ValueError, match="leaves a mean as it is"):
        run(study, "q2", contrasts="group[a] - 0")


def test_signal_to_noise_refuses_what_it_would_ignore(paired, run):
    with pytest.raises(ValueError, match="without pairs or covariates"):
        run(paired, st.GSEA("signal_to_noise"), "~ donor + group")


def test_no_replicates(make, run):
    with pytest.raises(ValueError, match="no replicates"):
        run(make(group=["a", "b"]), "gsea")


def test_relabellings_are_all_distinct_and_drawn_evenly(make):
    design = cp.Design(
        make(batch=list("xyxyxyx"), dose=[0, 0, 1, 1, 2, 1, 2]).samples, "~ batch + dose"
    )
    hypothesis = hypothesis_of(design.model(design.samples.index), design.contrasts["dose"])
    ways, dose = hypothesis.permutations, design.samples["dose"].to_numpy()
    listed = {tuple(row) for row in dose[ways.enumerated(slice(0, ways.total - 1))]}
    assert ways.total == 12 * 3 == len(listed | {tuple(dose)})
    drawn, counts = np.unique(dose[ways.random(0, slice(0, 36_000))], axis=0, return_counts=True)
    assert set(map(tuple, drawn)) == listed | {tuple(dose)}
    assert np.abs(counts - 1000).max() < 120


@pytest.mark.parametrize("experiment", [PairedExperiment, ConfoundedExperiment])
def test_the_size_is_nominal_with_pairs_and_with_a_confounder(experiment):
    settings = {"n_samples": 20, "n_genes": 40, "set_size": 8, "correlation": 0.4}
    methods = ["q2", "gsea", "gsa", "hotelling", "globaltest", "fry"]
    study, random, n_rejected = experiment(**settings), np.random.default_rng(0), np.zeros(6)
    design, tests = study.design, list(map(as_test, methods))
    hypothesis = hypothesis_of(design.model(design.samples.index), *design.contrasts.values())
    sets = match_sets(study.gene_sets.filter("tested"), study.genes, DropLog())
    # The arithmetic alone, since 3,600 whole calls would take a minute.
    for seed in range(600):
        comparison = st.Comparison.of(study.values(random), hypothesis)
        outcomes = (test.run_trial(comparison, sets, Sampling(39, seed))[1] for test in tests)
        n_rejected += [outcome.columns["p_value"][0] <= 0.05 for outcome in outcomes]
    assert (np.abs(n_rejected / 600 - 0.05) < 3 * (0.05 * 0.95 / 600) ** 0.5).all()
    # The same data mislead a design that leaves the term out.
    ignoring = experiment(**settings, formula="~ group")
    assert abs(rejection_rates("globaltest", ignoring, replications=200)["rate"][0] - 0.05) > 0.04


def test_a_shallow_group_is_no_finding():
    random = np.random.default_rng(0)
    samples = pd.DataFrame({"group": np.repeat(["a", "b"], 6)}).rename(index="s{}".format)
    rates = np.sort(random.lognormal(0, 1.2, 1200))
    counts = random.poisson(np.outer(np.repeat([2, 60], 6), rates))
    genes = [f"g{number}" for number in range(1200)]
    cube = cp.Cube.from_counts(
        pd.DataFrame(counts, samples.index, genes), samples, condition="group"
    )
    sets = {f"set {start}": genes[start : start + 20] for start in range(200, 1200, 20)}
    arguments = cube, sets, cp.Design(cube, "~ group"), "fry"
    adjusted, ignored = cp.gene_set_test(*arguments), cp.gene_set_test(*arguments, depth="ignore")
    assert (ignored.table()["adjusted_p_value"] <= 0.05).sum() > 5
    assert "p-values may be too small" in repr(ignored)
    assert (adjusted.table()["adjusted_p_value"] > 0.05).all()
    assert "To adjust for depth in bulk, deep samples were thinned" in repr(adjusted)


def pooled(n_cells, n_shallow, donor_sd=0.0):
    """Null pseudobulks of bursty cells; the first `n_shallow` samples are the group "a"."""
    random, n = np.random.default_rng(0), len(n_cells)
    obs = pd.DataFrame({"group": np.where(np.arange(n) < n_shallow, "a", "b"), "n": n_cells})
    obs = obs.rename(index="s{}".format).assign(type="rare", sample=lambda table: table.index)
    genes = [f"g{number}" for number in range(2000)]
    activity = random.gamma(obs[["n"]].to_numpy() / 2, 2, (n, 2000))
    activity *= random.lognormal(0, donor_sd, (n, 2000))
    cells = anndata.AnnData(random.poisson(2 * activity), obs, pd.DataFrame(index=genes))
    cube = cp.Cube.from_anndata(
        cells, sample="sample", cell_type="type", condition="group", n_cells="n"
    )
    sets = {f"set {start}": genes[start : start + 10] for start in range(0, 2000, 10)}
    return cube, sets, cp.Design(cube, "~ group")


@pytest.mark.parametrize("method", ["fry", "globaltest", "q2"])
def test_a_few_samples_with_few_cells_are_refused(method):
    arguments = *pooled([15] * 3 + [300] * 9, 3), method
    with pytest.raises(ValueError, match=r"samples with few cells.*use limma.*depth='ignore'"):
        cp.gene_set_test(*arguments)
    assert "not adjusted for in rare" in repr(cp.gene_set_test(*arguments, depth="ignore"))


@pytest.mark.parametrize(
    ("n_cells", "n_shallow", "donor_sd"),
    [([15] * 6 + [300] * 6, 6, 0), ([15] * 9 + [300] * 3, 9, 0), ([400] * 3 + [2000] * 9, 3, 0.4)],
    ids=["equal groups", "most are shallow", "donors differ more than cells do"],
)
def test_few_cells_are_tested_where_they_cannot_mislead(n_cells, n_shallow, donor_sd):
    result = cp.gene_set_test(*pooled(n_cells, n_shallow, donor_sd), "globaltest")
    assert "In rare, the samples that group[b] - group[a] compares" in repr(result)
    assert result.depth["adjusted"].item()
    assert (result.table()["adjusted_p_value"] > 0.05).all()


def test_the_variance_ratio_of_two_groups_is_welchs_over_students(make):
    design = cp.Design(make(group=list("aaabbbbbbbbb")).samples, "~ group")
    hypothesis = hypothesis_of(design.model(design.samples.index), *design.contrasts.values())
    expected = (4 / 3 + 1 / 9) / ((2 * 4 + 8 * 1) / 10 * (1 / 3 + 1 / 9))
    assert hypothesis.variance_ratio(np.repeat([4, 1], [3, 9])) == pytest.approx(expected)


def repeated(make, sizes, n_first, donor_sd):
    donor = np.repeat(np.arange(len(sizes)), sizes)
    study = make(n_genes=1000, shift=0, donor=donor, group=np.where(donor < n_first, "a", "b"))
    study.data += np.random.default_rng(1).normal(0, donor_sd, (len(sizes), 1000))[donor]
    study.sets = {f"set {at}": study.data.columns[at : at + 2] for at in range(0, 1000, 2)}
    return study


@pytest.mark.parametrize("method", ["fry", "globaltest", "camera"])
def test_a_contrast_that_rests_on_small_blocks_is_refused(make, run, method):
    with pytest.raises(ValueError, match=r"smaller blocks.*use limma"):
        run(repeated(make, [1] * 4 + [4] * 8, 4, 0.5), method, block="donor")


@pytest.mark.parametrize("method", ["fry", "globaltest"])
@pytest.mark.parametrize(
    ("sizes", "n_first", "donor_sd"), [([1, 4] * 6, 4, 0.5), ([1] * 4 + [4] * 8, 4, 5)]
)
def test_unequal_blocks_that_cannot_mislead_keep_the_size(
    make, run, method, sizes, n_first, donor_sd
):
    table, _ = run(repeated(make, sizes, n_first, donor_sd), method, block="donor")
    assert 0.02 < (table["p_value"] < 0.05).mean() < 0.08


@pytest.mark.parametrize("method", ["fry", "gsea"])
def test_one_donor_in_both_groups_does_not_carry_the_test(make, run, method):
    study = make(donor=np.repeat(range(12), 2), group=["b"] + ["a"] * 11 + ["b"] * 12)
    with pytest.raises(ValueError, match=r"only 8% of its information lies within blocks"):
        run(study, method, block="donor")


def test_a_block_on_one_side_is_recorded(make, run):
    study = make(donor=list("uvwxuvwxzz"), group=list("aaaabbbbbb"))
    dropped = run(study, "fry", block="donor")[1].dropped
    assert dropped["name"].tolist() == ["s8", "s9"]
    assert dropped["reason"].str.contains("adds nothing to the estimate").all()


def test_a_block_without_its_pair_is_in_no_groups_size():
    sheet = pd.DataFrame({"donor": list("aabbccdde"), "visit": [0, 1] * 4 + [0]})
    data = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (9, 40))).add_prefix("g")
    for formula in ("~ C(visit)", "~ visit"):
        design = cp.Design(sheet, formula, block="donor")
        table = cp.gene_set_test(data, {"set": data.columns[:9]}, design, "fry").table()
        assert table[["n_plus", "n_minus"]].to_numpy().tolist() == [[4, 4]]
