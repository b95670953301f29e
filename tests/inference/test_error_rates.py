"""Seeded simulations: null p-values are uniform, and 95% intervals cover 95% of true effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp

N_FEATURES = 10_000
SAMPLES = pd.DataFrame(
    {"group": list("abc") * 4, "donor": np.arange(12) // 3, "age": np.arange(12.0) % 5}
)


def simulate(case, effect):
    """Data whose b - a is `effect`, with the arguments of Design and limma that suit them."""
    random = np.random.default_rng(1)
    level = random.uniform(0, 10, N_FEATURES)
    noise = random.normal(size=(12, N_FEATURES))
    sd = np.sqrt(6 / random.chisquare(6, N_FEATURES))
    design, settings = {}, {"robust": "robust" in case, "trend": "trend" in case}
    if "trend" in case:
        sd = sd * np.exp(-level / 5) / 5
    if "block" in case:
        noise = noise + random.normal(size=(4, N_FEATURES))[SAMPLES["donor"]]
        design["block"] = "donor"
    if "weights" in case:
        settings["weights"] = pd.DataFrame(random.uniform(0.1, 3, noise.shape))
        noise = noise / np.sqrt(settings["weights"].to_numpy())
    if "missing" in case:
        noise[3:][random.random(noise[3:].shape) < 0.2] = np.nan
    values = level + sd * noise + effect * (SAMPLES[["group"]] == "b").to_numpy()
    return pd.DataFrame(values), design, settings


CASES = [
    "plain",
    "trend",
    "robust",
    "trend robust",
    "weights",
    "missing",
    "missing trend robust",
    "block",
]


@pytest.mark.parametrize("case", CASES)
def test_null_p_values_are_uniform(case):
    data, design, settings = simulate(case, effect=0)
    contrasts = ["group[b] - group[a]", "group", "age"]
    result = cp.limma(
        data, cp.Design(SAMPLES, "~ group + age", contrasts=contrasts, **design), **settings
    )
    for _, p_values in result.table().groupby("contrast")["p_value"]:
        assert stats.kstest(p_values, "uniform").statistic < 0.02
        assert 0.04 < (p_values < 0.05).mean() < 0.06


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_effect(case):
    data, design, settings = simulate(case, effect=1.5)
    design = cp.Design(SAMPLES, "~ group + age", contrasts="group[b] - group[a]", **design)
    table = cp.limma(data, design, **settings).table()
    assert 0.94 < ((table["ci_low"] < 1.5) & (table["ci_high"] > 1.5)).mean() < 0.96


def test_treat_holds_its_level_at_the_threshold():
    data, _, _ = simulate("plain", effect=1.5)
    design = cp.Design(SAMPLES, "~ group", contrasts="group[b] - group[a]")
    assert 0.04 < (cp.limma(data, design, min_effect=1.5).table()["p_value"] < 0.05).mean() < 0.06


def test_voom_holds_its_level_with_unequal_depths():
    random = np.random.default_rng(0)
    means = np.outer(random.uniform(0.3, 3, 12), random.lognormal(4.5, 1, N_FEATURES))
    counts = pd.DataFrame(random.negative_binomial(20, 20 / (20 + means)))
    cube = cp.Cube.from_counts(counts, SAMPLES, condition="group")
    design = cp.Design(cube, "~ group", contrasts="group[b] - group[a]")
    assert 0.04 < (cp.limma_voom(cube, design).table()["p_value"] < 0.05).mean() < 0.06
