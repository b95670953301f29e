"""voom's span, and the model of the counts that confirms its findings."""

import numpy as np
import pytest
from scipy import optimize, stats

import cytepool as cp
from cytepool.inference.linear.negative_binomial import Counts, NegativeBinomial


def acted(result):
    return result.safeguards.set_index("safeguard")["value"].to_dict()


@pytest.fixture(scope="module")
def paired(study):
    return cp.Design(study.cube, "~ donor + condition")


def test_voom_confirms_a_contrast_between_few_donors_whatever_else_is_asked(study):
    cube = study.cube.sel(cell_type="T cells")
    for contrasts in ["sex", "condition"], ["condition", "sex"]:
        design = cp.Design(cube, "~ sex + condition", contrasts=contrasts, block="donor")
        confirmed = cp.limma_voom(cube, design).safeguards.query("safeguard == 'count_model'")
        assert confirmed["contrast"].tolist() == ["sex[m] - sex[f]"]


@pytest.fixture(scope="module")
def counts():
    random = np.random.default_rng(0)
    means = np.outer(np.repeat([1, 3], 4), random.lognormal(2, 1.5, 200))
    values = random.negative_binomial(10, 10 / (10 + means)).astype(float)
    values[:4, 0], values[:, 1] = 0, [0] * 7 + [5000]
    return Counts(values, np.log(np.repeat([1.0, 3.0], 4)), np.ones(values.shape))


def test_the_count_model_reaches_the_highest_likelihood(counts):
    basis = np.linalg.qr(np.column_stack([np.ones(8), np.arange(8) > 3, np.arange(8) % 3]))[0]
    deviances = counts.fit(basis, None, 0.1)[1]
    for gene, y in enumerate(counts.values.T[:15]):

        def deviance(coefficients, y=y):
            means = np.exp(basis @ coefficients + counts.log_sizes)
            exact, fitted = (stats.nbinom.logpmf(y, 10, 10 / (10 + own)) for own in (y, means))
            return 2 * (exact - fitted).sum()

        best = optimize.minimize(deviance, basis.T @ np.log(y + 1), method="Nelder-Mead")
        assert deviances[gene] == pytest.approx(best.fun, abs=0.02)


def test_the_count_model_finds_the_dispersion_and_holds_its_level(counts):
    basis = np.linalg.qr(np.column_stack([np.ones(8), np.arange(8) > 3]))[0]
    model = NegativeBinomial(counts.take(np.arange(2, 200)), basis)
    assert model._dispersion == pytest.approx(0.1, rel=0.3)
    assert stats.kstest(model.test(np.array([[0.0, 1.0]]))[0], "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("formula", "block"), [("~ donor + condition", None), ("~ condition", "donor")]
)
def test_the_counts_confirm_voom_in_a_small_study(study, formula, block):
    cube = study.cube.sel(donor=["D01", "D02", "D03", "D04"], cell_type="Monocytes")
    result = cp.limma_voom(cube, cp.Design(cube, formula, block=block))
    table = result.table()
    own = 2 * stats.t.sf(table["t"].abs(), table["df"])
    assert (table["p_value"] >= own * (1 - 1e-9)).all()
    assert (table["p_value"] > own * (1 + 1e-9)).sum() == acted(result)["count_model"]
    planted = [gene for name in study.planted["gene_set"] for gene in study.gene_sets[name]]
    assert table["gene"][:10].isin(planted).all()


def test_voom_takes_limmas_current_span(study, paired):
    default = cp.LimmaVoom().voom(study.cube, paired, "T cells")
    span = 0.3 + 0.7 * (50 / len(default.trend)) ** (1 / 3)
    explicit, old = (
        cp.LimmaVoom(span=own).voom(study.cube, paired, "T cells") for own in (span, 0.5)
    )
    assert default.weights.equals(explicit.weights)
    assert not default.weights.equals(old.weights)
