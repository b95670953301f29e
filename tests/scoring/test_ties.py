"""Where many values are equal, the order of the genes changes no score."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

GENES = [f"g{number}" for number in range(600)]
SETS = {f"set {start}": GENES[start : start + 20] for start in range(0, 600, 20)}


def logs(n_samples, zeros=0.0):
    random = np.random.default_rng(0)
    values = random.gamma(4, 1, (n_samples, len(GENES)))
    return pd.DataFrame(values * (random.random(values.shape) >= zeros), columns=GENES)


CASES = {
    "two samples": (cp.GSVA(), logs(2)),
    "no kernel": (cp.GSVA(kernel="none", score_type="kuiper"), logs(4)),
    "missing": (cp.GSVA(kernel="none"), logs(4).mask(logs(4, 0.1) == 0)),
    "12 sparse samples": (cp.GSVA(), logs(12, 0.7)),
    "20 sparse samples": (cp.GSVA(), logs(20, 0.85)),
    "sparse counts": (cp.GSVA(), logs(12, 0.8).round().astype(int)),
    "sparse, no kernel": (cp.GSVA(kernel="none"), logs(20, 0.5)),
    "mostly zero": (cp.SSGSEA(), logs(8, 0.85)),
    "half zero, missing": (cp.SSGSEA(), logs(8, 0.6).mask(logs(8, 0.1) == 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_default_ignores_the_order_where_it_would_matter_and_says_so(case):
    scorer, data = CASES[case]
    scores = scorer.score(data, SETS)
    for genes in (GENES[::-1], np.random.default_rng(0).permutation(GENES)):
        np.testing.assert_allclose(
            scorer.score(data[genes], SETS).scores, scores.scores, atol=1e-12
        )
    assert scores.learned["ties"].item() == "average"
    assert "ties averaged" in repr(scores)
    genes = cp.explain(scores, "set 20", data=data)
    np.testing.assert_allclose(genes.shares.sum(axis=1), genes.scores)


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea])
def test_an_ordinary_cohort_keeps_the_rule_of_r(method):
    data = logs(8, 0.2)
    scores = method(data, SETS)
    assert scores.scores.equals(method(data, SETS, ties="order").scores)
    assert "ties averaged" not in repr(scores)


@pytest.mark.parametrize("method", [cp.gsva, cp.ssgsea])
def test_without_ties_both_rules_agree(method):
    by_order, averaged = (method(logs(30), SETS, ties=ties).scores for ties in ("order", "average"))
    assert abs(by_order - averaged).median() < 1e-12


def test_averaged_ssgsea_is_the_mean_over_all_orders():
    sample, sets = pd.DataFrame([[0, 0, 0, 2, 2.0]], columns=list("ABCDE")), {"set": list("ABD")}
    each = [
        cp.ssgsea(sample[list(order)], sets, normalize=False, ties="order").scores.item()
        for order in permutations(sample)
    ]
    assert cp.ssgsea(sample, sets, normalize=False).scores.item() == pytest.approx(np.mean(each))


def test_averaged_gsva_crosses_ties_in_one_step():
    # In the first sample A, B and C tie on top. They hold two of the three members, at the weight
    # (3 + 2 + 1) / 3, and one of the three others. D, E and F weigh (0 + 1 + 2) / 3.
    data = pd.DataFrame([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1.0]], columns=list("ABCDEF"))
    scores = cp.gsva(data, {"set": list("ABD")})
    assert scores.scores[0].item() == pytest.approx(4 / 5 - 1 / 3)
    heights = cp.explain(scores, "set", data=data).walk("0")["height"]
    np.testing.assert_allclose(heights, np.array([1, 2, 3, 2, 1, 0]) * (4 / 5 - 1 / 3) / 3)


@pytest.mark.parametrize("scorer", [cp.GSVA(kernel="none"), cp.SSGSEA()], ids=["gsva", "ssgsea"])
def test_a_new_sample_with_more_ties_than_its_reference(scorer):
    reference, new = logs(30), pd.concat([logs(1, 0.8), logs(1)], ignore_index=True)
    forth, back = (
        scorer.fit(reference[genes], SETS).score(new, values_are="log").to_frame()
        for genes in (GENES, GENES[::-1])
    )
    np.testing.assert_allclose(forth.iloc[0], back.iloc[0], atol=1e-12)
    alone = scorer.fit(reference, SETS).score(new[1:]).to_frame()
    np.testing.assert_allclose(forth[1:], alone, atol=1e-12)


def test_what_another_scorer_calls_ties_is_shown_as_it_is():
    class Mean(cp.Scorer):
        def learn(self, values, sets):
            return {"ties": "average"}

        def compute(self, values, sets, learned):
            return values @ sets.matrix / sets.sizes

    data = pd.DataFrame({"A": [1.5, 3.1], "B": [2.2, 6.4]}, index=["s1", "s2"])
    assert "its ties is average" in repr(Mean().score(data, {"both": ["A", "B"]}))


def test_sparse_logarithms_are_scored_as_they_are():
    rng = np.random.default_rng(9)
    is_seen = rng.random((20, len(GENES))) < rng.beta(0.6, 2, len(GENES))
    data = pd.DataFrame(rng.normal(6, 1.5, is_seen.shape) * is_seen, columns=GENES)
    np.testing.assert_allclose(cp.gsva(data[GENES[::-1]], SETS).scores, cp.gsva(data, SETS).scores)
