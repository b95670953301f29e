"""Each test against its formula, written out plainly for two groups."""

from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, stats

import cytepool as cp
from cytepool import set_tests as st
from cytepool.set_tests.methods.quadratic_forms import chance_of_positive_sum


def t_of(x, y):
    return stats.ttest_ind(x[y], x[~y]).statistic


def p_of(x, y):
    return stats.ttest_ind(x[y], x[~y]).pvalue


def f_of(x, y):
    return x[y].mean(axis=0) - x[~y].mean(axis=0)


def z_of(x, y):
    return stats.norm.ppf(stats.t.cdf(t_of(x, y), len(y) - 2))


def signal_to_noise(x, y):
    def sd(rows):
        return np.maximum(rows.std(axis=0, ddof=1), 0.2 * np.abs(rows.mean(axis=0)))

    return f_of(x, y) / (sd(x[y]) + sd(x[~y]))


def walk(u, g, weight):
    order = np.argsort(-u)
    rises = np.abs(u[order]) ** weight * g[order]
    return np.cumsum(rises / rises.sum() - ~g[order] / (~g).sum())


def es(u, g, weight=1):
    top, bottom = walk(u, g, weight).max(), walk(u, g, weight).min()
    return top if (u[g].sum() if abs(top + bottom) < 1e-12 else top + bottom) > 0 else bottom


def standardized(v, g):
    return (v[g].mean() - v.mean()) / v.std(ddof=1)


def both_parts(x, y, g):
    t = t_of(x, y)
    return standardized(np.maximum(t, 0), g), standardized(np.maximum(-t, 0), g)


def signed_maxmean(x, y, g):
    up, down = both_parts(x, y, g)
    return up if up >= down else -down


def rank_z(u, g):
    return stats.ranksums(u[g], u[~g]).statistic


def within(x, y):
    return np.vstack([x[y] - x[y].mean(axis=0), x[~y] - x[~y].mean(axis=0)])


def ancova(x, y, g):
    rss0, rss1 = ((x - x.mean(axis=0))[:, g] ** 2).sum(), (within(x, y)[:, g] ** 2).sum()
    return (len(y) - 2) * (rss0 - rss1) / rss1


def hotelling(x, y, g):
    residuals, f = within(x[:, g], y), f_of(x[:, g], y)
    covariance = residuals.T @ residuals / (len(y) - 2)
    return y.sum() * (~y).sum() / len(y) * f @ np.linalg.pinv(covariance, rcond=1e-10) @ f


def sam(x, y, g):
    return ((f_of(x, y) / (f_of(x, y) / t_of(x, y) + 0.3))[g] ** 2).sum()


PERMUTED = {
    "q2": (st.Q2(), lambda x, y, g: t_of(x, y)[g].mean(), np.abs),
    "q2 less": (st.Q2(alternative="less"), lambda x, y, g: t_of(x, y)[g].mean(), np.negative),
    "q2 abs": (st.Q2("abs_t"), lambda x, y, g: np.abs(t_of(x, y))[g].mean(), np.positive),
    "fcs_sc": (st.FCSSC(), lambda x, y, g: -np.log(p_of(x, y))[g].mean(), np.positive),
    "es_sc": (st.ESSC(), lambda x, y, g: stats.kstest(p_of(x, y)[g], "uniform")[0], np.positive),
    "mean_t2": (st.MeanTSquared(), lambda x, y, g: (t_of(x, y)[g] ** 2).mean(), np.positive),
    "sam_gs": (st.SAMGS(0.3), sam, np.positive),
    "ancova": (st.GlobalANCOVA(), ancova, np.positive),
    "hotelling": (st.Hotelling(), hotelling, np.positive),
    "gsa": (st.GSA(), lambda x, y, g: max(both_parts(x, y, g)), np.positive),
    "gsa greater": (st.GSA(alternative="greater"), signed_maxmean, np.positive),
    "gsa2": (st.GSA2(), lambda x, y, g: standardized(t_of(x, y), g), np.abs),
    "safe": (st.SAFE(), lambda x, y, g: rank_z(np.abs(t_of(x, y)), g), np.positive),
    "safe_ks": (
        st.SAFE("ks"),
        lambda x, y, g: walk(np.abs(t_of(x, y)), g, 0).max() * np.sqrt(g.sum() * (~g).sum()),
        np.positive,
    ),
}


def arrays(study):
    members = [study.data.columns.isin(genes) for genes in study.sets.values()]
    return study.data.to_numpy(), (study.samples["group"] == "b").to_numpy(), members


def labellings(y):
    return [np.isin(range(len(y)), chosen) for chosen in combinations(range(len(y)), y.sum())]


@pytest.fixture(scope="module")
def seven(make):
    return make(group=list("aaaabbb"))


@pytest.mark.parametrize(("method", "formula", "turn"), PERMUTED.values(), ids=PERMUTED)
def test_permutation_tests_equal_a_plain_enumeration(seven, run, method, formula, turn):
    x, y, members = arrays(seven)
    observed = np.array([formula(x, y, g) for g in members])
    null = np.array([[formula(x, other, g) for g in members] for other in labellings(y)])
    table, _ = run(seven, method)
    np.testing.assert_allclose(table["statistic"], observed, rtol=1e-8, atol=1e-12)
    np.testing.assert_allclose(table["p_value"], (turn(null) >= turn(observed) - 1e-9).mean(axis=0))


@pytest.mark.parametrize(
    ("name", "score", "weight"), [("t", t_of, 1), ("signal_to_noise", signal_to_noise, 1.5)]
)
def test_gsea_with_its_normalized_score_fdr_and_leading_edge(make, run, name, score, weight):
    two_groups = make(group=list("aaaaabbbb"))
    two_groups.data.iloc[5:, 30:40] -= 1
    x, y, members = arrays(two_groups)
    observed = np.array([es(score(x, y), g, weight) for g in members])
    null = np.array([[es(score(x, other), g, weight) for g in members] for other in labellings(y)])
    assert observed.min() < 0 < observed.max()
    up, down = np.mean(null, axis=0, where=null > 0), -np.mean(null, axis=0, where=null < 0)
    nes, null_nes = (values / np.where(values > 0, up, down) for values in (observed, null))

    def beyond(values, limit):
        return np.mean(np.abs(values[values * limit > 0]) >= abs(limit) - 1e-9)

    table, _ = run(two_groups, st.GSEA(name, weight=weight), rotate=False)
    np.testing.assert_allclose(table["statistic"], observed)
    np.testing.assert_allclose(table["p_value"], list(map(beyond, null.T, observed)))
    np.testing.assert_allclose(table["normalized_score"], nes)
    fdr = [min(beyond(null_nes, one) / beyond(nes, one), 1) for one in nes]
    np.testing.assert_allclose(table["fdr"], fdr)
    order = np.argsort(-score(x, y))
    for g, value, edge in zip(members, observed, table["leading_edge"], strict=True):
        peak = np.abs(walk(score(x, y), g, weight)).argmax()
        side = order[: peak + 1] if value > 0 else order[:peak:-1]
        assert edge == tuple(two_groups.data.columns[side[g[side]]])


def test_gsa_with_pooled_moments(seven, run):
    x, y, members = arrays(seven)
    t = np.array([t_of(x, other) for other in labellings(y) if (other != y).any()])
    parts = np.maximum([t, -t], 0)
    z = (parts - parts.mean(axis=(1, 2), keepdims=True)) / parts.std(axis=(1, 2), keepdims=True)
    table, _ = run(seven, st.GSA(moments="pooled"))
    reached = [(z[..., g].mean(axis=2).max(axis=0) >= max(both_parts(x, y, g))) for g in members]
    np.testing.assert_allclose(table["p_value"], (1 + np.sum(reached, axis=1)) / 35)


def two_sided(z):
    return 2 * stats.norm.sf(abs(z))


def spread(u, g):
    return u[g].var() * g.sum()


ANALYTIC = {
    "page": (st.PAGE(), lambda x, y, g: two_sided(g.sum() ** 0.5 * standardized(f_of(x, y), g))),
    "category": (st.Category(), lambda x, y, g: two_sided(z_of(x, y)[g].sum() / g.sum() ** 0.5)),
    "wilcoxon": (st.IrizarryWilcoxon(), lambda x, y, g: two_sided(rank_z(t_of(x, y), g))),
    "es_sc": (st.ESSC("analytic"), lambda x, y, g: stats.kstest(p_of(x, y)[g], "uniform")[1]),
    "normality": (st.NormalityOfT("t"), lambda x, y, g: stats.kstest(t_of(x, y)[g], "norm")[1]),
    "fisher": (st.FisherMethod(), lambda x, y, g: stats.combine_pvalues(p_of(x, y)[g])[1]),
    "chi2": (
        st.IrizarryChiSquare(),
        lambda x, y, g: stats.chi2.sf(spread(z_of(x, y), g), g.sum() - 1),
    ),
    "chi2 as normal": (
        st.IrizarryChiSquare("t", null="normal"),
        lambda x, y, g: stats.norm.sf(spread(t_of(x, y), g), g.sum() - 1, (2 * g.sum() - 2) ** 0.5),
    ),
    "chi2 competitive": (
        st.IrizarryChiSquare("t", competitive=True),
        lambda x, y, g: stats.chi2.sf(
            spread(t_of(x, y), g) / t_of(x, y)[~g].var(ddof=1), g.sum() - 1
        ),
    ),
    "over-representation": (
        st.OverRepresentation(0.3, adjusted=False, moderated=False),
        lambda x, y, g: stats.fisher_exact(
            stats.contingency.crosstab(g, p_of(x, y) <= 0.3).count, "greater"
        )[1],
    ),
}


@pytest.mark.parametrize(("method", "formula"), ANALYTIC.values(), ids=ANALYTIC)
def test_analytic_p_values(two_groups, run, method, formula):
    x, y, members = arrays(two_groups)
    expected = [formula(x, y, g) for g in members]
    np.testing.assert_allclose(run(two_groups, method)[0]["p_value"], expected, rtol=1e-8)


def test_globaltest_by_two_moments(two_groups, run):
    x, y, members = arrays(two_groups)
    n, e, gamma, normal = len(y), y - y.mean(), [], []
    for g in members:
        centred = (x - x.mean(axis=0))[:, g]
        a = centred @ centred.T / g.sum()
        q, mean = e @ a @ e / (e @ e / (n - 1)), np.trace(a)
        variance = 2 * ((n - 1) * np.trace(a @ a) - mean**2) / (n + 1)
        gamma.append(stats.chi2.sf(2 * mean * q / variance, 2 * mean**2 / variance))
        normal.append(stats.norm.sf(q, mean, variance**0.5))
    np.testing.assert_allclose(run(two_groups, st.Globaltest("gamma"))[0]["p_value"], gamma)
    np.testing.assert_allclose(run(two_groups, st.Globaltest("normal"))[0]["p_value"], normal)


def test_globaltest_by_permutation_is_global_ancova(two_groups, run):
    permuted, _ = run(two_groups, st.Globaltest("permutation"))
    assert permuted["p_value"].equals(run(two_groups, "global_ancova")[0]["p_value"])


@pytest.mark.parametrize(("first", "second"), [(1, 1), (1, 8), (3, 40), (1, 900), (200, 300)])
@pytest.mark.parametrize("p_value", [0.99, 0.5, 1e-3, 1e-5, 1e-30])
def test_sums_of_chi_squares_keep_their_far_tail(first, second, p_value):
    share = stats.beta.isf(p_value, first / 2, second / 2)
    weights = np.repeat([1 - share, -share], [first, second])
    expected = stats.beta.sf(share, first / 2, second / 2) if 1 - share > 1e-12 else 0
    assert chance_of_positive_sum(weights) == pytest.approx(expected, rel=1e-5, abs=0)


def test_sums_of_chi_squares_equal_imhofs_integral():
    w = np.random.default_rng(0).normal(-0.2, 1, 12)

    def imhof(u):
        return np.sin(np.arctan(w * u).sum() / 2) / (u * np.prod(1 + (w * u) ** 2) ** 0.25)

    expected = 0.5 + integrate.quad(imhof, 0, np.inf)[0] / np.pi
    assert chance_of_positive_sum(w) == pytest.approx(expected, rel=1e-7)


def test_sampled_genes_follow_the_law_of_all_subsets(make, run):
    study = make(n_genes=14, group=list("aaaaabbbb"), shift=0.5)
    study.sets = {"three": ["g0", "g1", "g9"], "five": ["g2", "g8", "g10", "g11", "g12"]}
    x, y, members = arrays(study)
    t, logs = t_of(x, y), -np.log(p_of(x, y))

    def share(scores, g, turn=np.positive, pool=slice(None)):
        means = np.mean(list(combinations(scores[pool], g.sum())), axis=1)
        return np.mean(turn(means) >= turn(scores[g].mean()) - 1e-12)

    for method, column, expected in [
        ("q1", "p_value", [share(t, g, lambda m: np.abs(m - t.mean())) for g in members]),
        ("fcs", "p_value", [share(logs, g) for g in members]),
        (st.MeanTSquared("gene_sampling"), "p_value", [share(t**2, g) for g in members]),
        ("enhancement", "s", [share(np.abs(t), g, pool=~g) for g in members]),
    ]:
        table, _ = run(study, method, permutations=40_000)
        np.testing.assert_allclose(table[column], expected, atol=0.01)


def test_rank_sum_corrects_for_ties(two_groups, run):
    class Rounded(st.GeneStatistic):
        def compute(self, fits):
            return fits.t.round()

    x, y, members = arrays(two_groups)
    u, options = t_of(x, y).round(), {"use_continuity": False, "method": "asymptotic"}
    expected = [stats.mannwhitneyu(u[g], u[~g], **options).pvalue for g in members]
    table, _ = run(two_groups, st.IrizarryWilcoxon(Rounded()))
    np.testing.assert_allclose(table["p_value"], expected)


def test_sam_chooses_the_s0_that_steadies_d(make, run):
    study = make(n_genes=1000, group=list("aaabbb"))
    x, y, _ = arrays(study)
    error = f_of(x, y) / t_of(x, y)
    bins = np.argsort(error).reshape(100, 10)
    candidates = [0, *np.percentile(error, range(5, 101, 5))]
    spreads = [stats.median_abs_deviation((f_of(x, y) / (error + s))[bins], 1) for s in candidates]
    s0 = candidates[stats.variation(spreads, axis=1).argmin()]
    assert s0 > 0
    chosen, given = run(study, "sam_gs")[0], run(study, st.SAMGS(s0))[0]
    np.testing.assert_allclose(chosen["statistic"], given["statistic"])


@pytest.mark.parametrize("trend", [False, True])
def test_moderated_t_is_limmas(two_groups, run, trend):
    _, result = run(two_groups, st.GSEA(st.ModeratedT(trend)), permutations=3)
    limma = cp.limma(
        two_groups.data, cp.Design(two_groups.samples, "~ group"), trend=trend, as_in_r=True
    )
    expected = limma.table().set_index("gene").loc[result.ranking["gene"], "t"]
    np.testing.assert_allclose(result.ranking["score"], expected)
