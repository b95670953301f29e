"""Centring within donors gives what their columns in the model matrix give."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.design import sample_design

CONTRASTS = {"within": "group", "slope": "age", "between": "donor[d1] - donor[d0]", "joint": "time"}


def both_ways(monkeypatch, run):
    absorbed = run()
    monkeypatch.setattr(sample_design, "MANY_LEVELS", 10**6)
    return absorbed, run()


@pytest.fixture(scope="module")
def sheet():
    random, donors = np.random.default_rng(0), np.repeat(np.arange(12), [1, 2, 3, 4] * 3)
    columns = {"donor": [f"d{n}" for n in donors], "age": random.normal(size=30)}
    columns |= {"group": random.permutation(list("a" * 9 + "b" * 21)), "time": list("xyz") * 10}
    return pd.DataFrame(columns).rename(index="s{}".format).sample(frac=1, random_state=0)


@pytest.mark.parametrize("missing", [0, 0.1, 0.6])
@pytest.mark.parametrize("weighted", [False, True])
def test_limma(monkeypatch, sheet, missing, weighted):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(30, 150)), sheet.index).add_prefix("g")
    data = data.mask(random.random(data.shape) < missing)
    weights = data.notna() * random.uniform(0.2, 3, data.shape) if weighted else None

    def run():
        design = cp.Design(sheet, "~ age + time + donor + group", contrasts=CONTRASTS)
        fit = cp.fit_linear_model(data, design, weights=weights)
        table = cp.limma(data, design, weights=weights).table()
        return fit, table.set_index(["contrast", "gene"]).sort_index().select_dtypes("number")

    (fit, table), (dense_fit, dense_table) = both_ways(monkeypatch, run)
    assert fit.solver.absorbed.max() == 11
    assert dense_fit.solver.absorbed is None
    pd.testing.assert_frame_equal(table, dense_table, rtol=1e-5)
    pd.testing.assert_frame_equal(fit.coefficients, dense_fit.coefficients, atol=1e-8)
    observed = data.notna()
    assert np.allclose(
        fit.fitted_values[observed].fillna(0), dense_fit.fitted_values[observed].fillna(0)
    )


def test_voom_with_its_model_of_the_counts(monkeypatch, study):
    cube = study.cube.sel(cell_type="B cells", gene=study.cube.genes[:400])

    def run():
        result = cp.limma_voom(cube, cp.Design(cube, "~ donor + condition"), depth="adjust")
        assert "count_model" in result.safeguards["safeguard"].tolist()
        return result.table().set_index("gene")[["effect", "p_value"]].sort_index()

    pd.testing.assert_frame_equal(*both_ways(monkeypatch, run), rtol=1e-6)
