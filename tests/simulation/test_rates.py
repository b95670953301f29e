"""The experiments, the rates, and a small seeded part of the published study."""

import multiprocessing
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp
from cytepool import simulation as sim
from cytepool.set_tests import SamplePermutation, SetStatistic

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "examples" / "simulation_study.py"
SMALL = sim.Experiment(n_samples=12, n_genes=60, set_size=10, n_de=3, correlation=0.2)


def test_an_experiment_has_the_stated_effects_and_correlation():
    experiment = sim.Experiment(
        n_samples=4000,
        n_genes=400,
        set_size=20,
        n_de=6,
        effect=1.5,
        correlation=0.6,
        correlated="de",
        background_de=0.3,
    )
    data, sets, _ = experiment.simulate(seed=0)
    effects = (data[2000:].mean() - data[:2000].mean()).to_numpy()
    np.testing.assert_allclose(effects[:20], [1.5] * 6 + [0] * 14, atol=0.12)
    assert np.mean(effects[20:] > 1) == pytest.approx(0.3, abs=0.07)
    expected = np.eye(20)
    expected[:6, :6] = 0.6 + 0.4 * np.eye(6)
    np.testing.assert_allclose(data[:2000][list(sets["tested"])].cov(), expected, atol=0.11)
    assert data.equals(experiment.simulate(seed=0).data)


@pytest.mark.parametrize(
    ("table", "experiment"),
    [(2, sim.size_experiment(0.4)), (3, sim.competitive_size_experiment(12, 0.8))],
)
def test_a_column_of_each_published_table(table, experiment):
    published = pd.read_csv(ROOT / "examples" / "published_rates.csv", comment="#").query(
        "table == @table and n_de == @experiment.n_de and correlation == @experiment.correlation"
    )
    methods = {name: sim.paper_methods()[name] for name in published["method"]}
    rates = sim.rejection_rates(methods, experiment, replications=100, permutations=99)["rate"]
    theirs, n_theirs = published["published"].to_numpy(), published["replications"].to_numpy()
    assert len(rates) >= 7
    assert (np.abs(rates - theirs) <= sim.rate_tolerance(rates, 100, theirs, n_theirs)).all()


def test_rates_are_those_of_the_public_calls():
    def by_hand(data, gene_sets, design):
        return cp.limma(cp.gsva(data, gene_sets), design)

    def fry(data, gene_sets, design):
        table = cp.gene_set_test(data, gene_sets, design, "fry").table()
        return table.set_index("gene_set").loc["tested", "p_value"]

    methods = [cp.GSVA(), by_hand, cp.set_tests.Fry(), fry]
    rates = sim.rejection_rates(methods, SMALL, replications=25, alpha=0.3).set_index("method")
    assert 0 < rates.loc["GSVA + limma", "rate"] == rates.loc["by_hand", "rate"] < 1
    assert 0 < rates.loc["Fry", "rate"] == rates.loc["fry", "rate"] < 1
    interval = stats.binomtest(round(25 * rates.loc["fry", "rate"]), 25).proportion_ci()
    np.testing.assert_allclose(rates.loc["fry", ["ci_low", "ci_high"]].tolist(), interval)


def test_a_rate_depends_on_its_seed_alone():
    def rate(methods="gsa", experiments=SMALL, **options):
        options |= {"replications": 45, "permutations": 19, "alpha": 0.3}
        return sim.rejection_rates(methods, experiments, **options)["rate"].iloc[-1]

    assert rate(["fry", "gsa"], [sim.size_experiment(n_genes=80), SMALL]) == rate()
    assert len({rate(seed=seed) for seed in range(4)}) > 1
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert rate(executor=pool) == rate()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sim.Experiment(n_de=41), "n_de must be"),
        (lambda: sim.Experiment(n_samples=7), "must be even"),
        (lambda: sim.size_experiment(1.5), "correlation must be"),
        (lambda: sim.rejection_rates([], SMALL), "methods is empty"),
        (lambda: sim.rejection_rates(["fry", "fry"], SMALL), "more than once"),
        (lambda: sim.rejection_rates("fry", sim.size_experiment), "must be an Experiment"),
        (lambda: sim.rejection_rates("fry", SMALL, replications=0), "replications must be"),
        (lambda: sim.rejection_rates(lambda *_: np.nan, SMALL), "must give the set 'tested'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


class Undefined(SetStatistic):
    competitive = False

    def compute(self, scores, sets):
        return np.full((len(scores), len(sets)), np.nan)


def test_a_statistic_that_is_nan_gets_no_rate():
    test = cp.GeneSetTest("t", Undefined(), SamplePermutation())
    for method in (test, lambda *study: cp.gene_set_test(*study, test)):
        with pytest.raises(ValueError, match=r"is not NaN|no set has a statistic"):
            sim.rejection_rates(method, SMALL, replications=3)


def test_the_script_writes_every_table_and_figure(tmp_path, monkeypatch):
    arguments = [str(tmp_path), "--workers", "1", "--share", "0.001"]
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *arguments])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    plt.close("all")
    assert len(list(tmp_path.glob("figure-*.png"))) == 5
    table = pd.read_csv(tmp_path / "table-2.csv", index_col=0)
    assert table.shape == (20, 5)
    assert table.loc["Q1", "r = 0.8"].startswith("0.282 / ")


def test_the_manuals_rates_agree_with_the_published_ones():
    rates = pd.read_csv(ROOT / "docs" / "simulation-study" / "rates.csv")
    compared = runpy.run_path(str(SCRIPT))["beside_published"](rates)
    assert compared.query("reproducible == 'yes'")["agrees"].tolist() == [True] * 128
