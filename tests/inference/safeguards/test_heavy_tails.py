"""Features that follow small groups by chance, and sets that are more correlated than the rest."""

import numpy as np
import pandas as pd

import cytepool as cp

DESIGN = cp.Design(pd.DataFrame({"group": list("aaabbb")}), "~ group")
WITHOUT = cp.default_safeguards(without="heavy_tails")


def n_found(result):
    return (result.table()["adjusted_p_value"] <= 0.05).sum()


def test_genes_that_are_on_or_off():
    n_false = np.zeros(2, int)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        values = rng.normal(8, 0.5, (6, 1000))
        values[:, :100] += 6 * rng.integers(2, size=(6, 100))
        n_false += [
            n_found(cp.limma(pd.DataFrame(values), DESIGN, safeguards=s)) > 0
            for s in (WITHOUT, None)
        ]
    assert n_false[0] > 30
    assert n_false[1] <= 4


def test_normal_genes_keep_their_power():
    found = np.zeros(2, int)
    for seed in range(20):
        values = np.random.default_rng(seed).normal(8, 0.5, (6, 1000))
        values[3:, :50] += 2.5
        found += [
            n_found(cp.limma(pd.DataFrame(values), DESIGN, safeguards=s)) for s in (WITHOUT, None)
        ]
    assert found[1] > 0.93 * found[0] > 500


def test_camera_holds_for_one_correlated_set_among_others():
    sets, rejected = {f"set{n}": [str(20 * n + i) for i in range(20)] for n in range(50)}, []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        values = rng.normal(8, 1, (6, 1000))
        values[:, :20] += 0.8 * rng.normal(size=(6, 1))
        table = cp.gene_set_test(pd.DataFrame(values), sets, DESIGN, "camera").table()
        rejected.append(table.set_index("gene_set").loc["set0", "p_value"] < 0.05)
    assert np.mean(rejected) <= 0.1


def test_genes_that_were_never_detected_change_no_other_test():
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 0.5, (6, 300))).add_prefix("g")
    values.iloc[3:, :30] += 3
    undetected = pd.DataFrame(0.0, values.index, [f"off{number}" for number in range(280)])
    whole = cp.limma(values.join(undetected), DESIGN, values_are="log")
    pd.testing.assert_frame_equal(whole.table(), cp.limma(values, DESIGN).table())
    assert whole.dropped.query("code == 'constant'")["name"].tolist() == [*undetected]
    assert n_found(whole) >= 30
