"""Where the gene-set tests depart from R's, against the formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp


def normal(n_samples, n_features=400, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_samples, n_features)))


def groups(labels, formula="~ group", **settings):
    return cp.Design(pd.DataFrame({"group": list(labels)}), formula, **settings)


def acted(result):
    return result.safeguards.set_index("safeguard")["value"].to_dict()


@pytest.fixture(scope="module")
def paired(study):
    return cp.Design(study.cube, "~ donor + condition")


def test_a_set_test_keeps_the_effect_where_it_evens_the_variances():
    data, design = normal(12).add_prefix("g"), groups("a" * 3 + "b" * 9)
    data.iloc[:3] *= 3
    test = cp.GeneSetTest("effect", cp.set_tests.Mean(), cp.set_tests.SamplePermutation()).test
    ours, in_r = (test(data, {"set": ["g0", "g1"]}, design, as_in_r=r) for r in (False, True))
    assert acted(ours)["unequal_variances"] == pytest.approx(9, rel=0.25)
    assert ours.table()["statistic"].item() == pytest.approx(in_r.table()["statistic"].item())


def test_camera_follows_its_documented_steps(study, paired):
    data = study.cube.log_cpm("T cells")
    result = cp.gene_set_test(data, study.gene_sets, paired, "camera")
    table, model = result.table().set_index("gene_set"), paired.matrix.to_numpy()
    by_gene = [
        cp.limma(data, paired, as_in_r=True, prior=prior)
        .table()
        .set_index("gene")
        .loc[data.columns]
        for prior in (None, cp.NoPrior())
    ]
    z = (np.sign(by_gene[0]["t"]) * stats.norm.isf(by_gene[0]["p_value"] / 2)).to_numpy()
    residuals = (data - model @ np.linalg.lstsq(model, data)[0]).to_numpy()
    residuals = residuals / np.linalg.norm(residuals, axis=0) * z / by_gene[1]["t"].to_numpy()
    inside = np.array([data.columns.isin(study.gene_sets[name]) for name in table.index])
    m, others = inside.sum(axis=1), (~inside).sum(axis=1)
    gaps, f, d = inside / m[:, None] - ~inside / others[:, None], 1 / m + 1 / others, 7
    v = np.array(
        [m * z[i].var() + (~i).sum() * z[~i].var() for m, i in zip(m, inside, strict=True)]
    )
    v /= len(z) - 2

    def tested(c, df):
        c = np.maximum(c, f)
        variance = v * f + c - f
        t, df = gaps @ z / np.sqrt(variance), df * np.maximum(variance / c, 1) ** 2
        return t, 2 * stats.t.sf(np.abs(t), np.minimum(df, len(z) - 2))

    c = np.square(gaps @ residuals.T).sum(axis=1)
    statistic, own = tested(c, d)
    prior = cp.CappedPrior(cp.SizePrior()).fit(m * c, np.full(len(m), float(d)), m)
    moderated = (d * c + prior.df * prior.variance / m * v.clip(1, 2)) / (d + prior.df)
    steadied = np.sqrt(own * tested(moderated, d + prior.df)[1])
    least = np.minimum(own, own**3 / 0.05**2)
    assert 0 < (least > steadied).mean() < 1
    np.testing.assert_allclose(table["statistic"], statistic, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(table["p_value"], np.maximum(steadied, least), rtol=1e-4)
    assert "inter-gene correlation of each set was estimated" in repr(result)


def test_camera_s_own_test_is_the_t_test_of_a_set_whose_genes_move_as_one():
    # Its genes' t values have become normal scores, so the residuals must shrink likewise.
    data, design = normal(6, 4000).add_prefix("g"), groups("aaabbb")
    shared = np.array([-3, 1, 2, 11, 16, 13.0])
    data.iloc[:, :100] = shared[:, None] + data.iloc[:, :100] / 100
    data.iloc[:, 100:] *= np.geomspace(0.1, 30, 3900)  # so that the genes' prior hardly acts
    row = cp.gene_set_test(data, {"one": data.columns[:100]}, design, "camera").table().iloc[0]
    wanted = stats.ttest_ind(shared[3:], shared[:3])
    assert row["statistic"] == pytest.approx(wanted.statistic, rel=0.02)
    assert row["p_value"] == pytest.approx(wanted.pvalue, rel=0.1)
    assert row["correlation"] == pytest.approx(1, abs=1e-3)


def test_camera_s_tails_add_up_and_genes_without_an_effect_keep_their_noise():
    data, design = normal(6).add_prefix("g"), groups("aaabbb")
    data.iloc[:, :20] += 3 * np.array([1, 0, -1, 1, 0, -1])[:, None]
    data.iloc[3:, :10] = data.iloc[:3, :10].to_numpy()
    data.iloc[3:, 10:20] += 2
    nearly = data + 1e-4 * normal(6, seed=1).to_numpy()
    sets = {"tied": data.columns[:20]}

    def row(values, **options):
        return cp.set_tests.Camera(**options).test(values, sets, design).table().iloc[0]

    assert row(data)["statistic"] == pytest.approx(row(nearly)["statistic"], rel=0.001)
    tails = [row(data, alternative=side)["p_value"] for side in ("greater", "less")]
    assert sum(tails) == pytest.approx(1)
    assert row(data)["p_value"] == pytest.approx(2 * min(tails))


def test_fry_ignores_the_order_of_the_samples_and_the_names_of_levels(study):
    data, table = study.cube.log_cpm("T cells"), study.cube.samples
    renamed = table.assign(
        donor=table["donor"].map(lambda name: f"x{9 - int(name[1:])}").astype(str)
    )

    def p_values(data, table, **options):
        design = cp.Design(table, "~ donor + condition")
        result = cp.gene_set_test(data, study.gene_sets, design, "fry", **options)
        return result.table().set_index("gene_set")["p_value"].sort_index()

    wanted = p_values(data, table)
    np.testing.assert_allclose(p_values(data[::-1], renamed), wanted, rtol=1e-8)
    assert np.corrcoef(np.log(p_values(data, table, as_in_r=True)), np.log(wanted))[0, 1] > 0.99


def test_camera_finds_a_correlated_set_amid_a_broad_response():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(8, 2000)) + rng.normal(0, 0.7, (8, 40)).repeat(50, axis=1)
    values[4:] += rng.normal(0, 4, 2000) + 5 * (np.arange(2000) < 50)
    data = pd.DataFrame(values).add_prefix("g")
    sets = {f"set{number}": data.columns[50 * number : 50 * number + 50] for number in range(40)}
    design = cp.Design(pd.DataFrame({"group": list("aaaabbbb")}), "~ group")
    table = cp.gene_set_test(data, sets, design, "camera").table()
    assert table.query("adjusted_p_value <= 0.05")["gene_set"].tolist() == ["set0"]
