"""Against limma 3.62.1: 1e-8 for closed forms, 1e-6 for robust priors and voom, and 1e-3 where R
stops an optimizer early."""

from functools import partial

import numpy as np
import pytest

import cytepool as cp

limma = partial(cp.limma, as_in_r=True)
limma_voom = partial(cp.limma_voom, span=0.5, as_in_r=True)
FORMULA = "~ condition + batch + age"
R_NAMES = {
    "prior_df": "df_prior",
    "prior_variance": "s2_prior",
    "posterior_variance": "s2_posterior",
    "f": "F",
}


def assert_matches(result, wanted, tolerance):
    feature = "gene" if "gene" in result.table() else "gene_set"
    got = result.table().merge(result.variances).set_index(feature).rename(columns=R_NAMES)
    assert len(got) == len(wanted)
    for column in wanted.columns.drop("correlation", errors="ignore"):
        np.testing.assert_allclose(got.loc[wanted.index, column], wanted[column], rtol=tolerance)


@pytest.fixture
def design_of(small):
    def design(contrasts="condition[b] - condition[a]", **settings):
        return cp.Design(small("input_samples"), FORMULA, contrasts=contrasts, **settings)

    return design


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("name", ["values", "missing"])
def test_priors(name, trend, robust, small, design_of):
    result = limma(small(f"input_{name}").T, design_of(), trend=trend, robust=robust)
    wanted = small(f"limma_{name}{'_trend' * trend}{'_robust' * robust}")
    assert_matches(result, wanted, 1e-3 if name == "missing" else 1e-6 if robust else 1e-8)
    assert (wanted["df_prior"].nunique() > 1) == robust
    equal_df = "RobustPrior" if robust else "TrendPrior" if trend else "ConstantPrior"
    assert (
        result.prior["prior"].item().startswith("UnequalDfPrior" if name == "missing" else equal_df)
    )


def test_scores_with_the_size_trend(small, small_sets, design_of):
    scores = cp.gsva(small("input_values").T, small_sets)
    for trend in ("n_genes", scores.n_genes, scores.n_genes.to_series()[::-1]):
        result = limma(scores, design_of(), trend=trend, robust=True)
        assert_matches(result, small("limma_gsva_size_trend_robust"), 1e-6)


def test_weights_by_value(small, design_of):
    weights = small("input_weights").T.iloc[::-1, ::-1]
    result = limma(
        small("input_values").T, design_of("condition[c] - condition[b]"), weights=weights
    )
    assert_matches(result, small("limma_weights_c_vs_b"), 1e-8)


def test_treat(small, design_of):
    result = limma(small("input_values").T, design_of(), min_effect=0.5)
    assert_matches(result, small("limma_treat_0.5"), 1e-8)


def test_f(small, design_of):
    assert_matches(
        limma(small("input_values").T, design_of("condition")), small("limma_f_condition"), 1e-8
    )


def test_blocks(small, design_of):
    result, wanted = (
        limma(small("input_values").T, design_of(block="donor")),
        small("limma_block_donor"),
    )
    assert_matches(result, wanted, 1e-3)
    assert result.prior["correlation"].item() == pytest.approx(
        wanted["correlation"].iloc[0], rel=1e-3
    )


def test_voom(small, design_of):
    cube = cp.Cube.from_counts(
        small("input_counts").T, small("input_samples"), condition="condition"
    )
    assert_matches(limma_voom(cube, design_of()), small("voom"), 1e-6)
    weights = cp.LimmaVoom(span=0.5).voom(cube, design_of()).weights
    np.testing.assert_allclose(weights, small("voom_weights").T, rtol=1e-6)


def test_mammary_voom(mammary, real):
    design = cp.Design(
        mammary, "~ group", contrasts="group[luminal lactate] - group[luminal pregnant]"
    )
    assert_matches(limma_voom(mammary, design), real("mammary_voom"), 1e-6)


def test_proteins_with_missing_values(shared, real):
    folder = shared / "data" / "proteomics"
    design = cp.Design(cp.read_samples(folder / "costa_samples.tsv"), "~ Sex + FIR")
    result = limma(cp.read_expression(folder / "costa_log2.tsv"), design, trend=True)
    assert_matches(result, real("costa_limma_trend"), 1e-3)
