"""Spellings that mean the same gene match, and near misses are recorded."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

GENES = ["HLA-A", "HLA-B", "7SK", "C1orf9", *(f"GEN{number}" for number in range(36))]
SETS = {"first": GENES[:10], "second": GENES[8:20]}
DATA = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (6, 40)), list("uvwxyz"), GENES)
DESIGN = cp.Design(pd.DataFrame({"group": list("aaabbb")}, DATA.index), "~ group")
SPELLINGS = {
    "protein groups": lambda gene: f"{gene};{gene}L",
    "named second": lambda gene: f"{gene}L; {gene}",
    "R": lambda gene: gene.replace("-", ".").replace("7SK", "X7SK"),
    "spaces": lambda gene: f"{gene} " if gene.endswith("1") else gene,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_give_the_same_result(spelling):
    data = DATA.rename(columns=SPELLINGS[spelling])
    assert cp.gsva(data, SETS).scores.equals(cp.gsva(DATA, SETS).scores)
    assert cp.GSVA().fit(data, SETS).score(data).scores.equals(cp.gsva(DATA, SETS).scores)
    tests = (cp.gene_set_test(own, SETS, DESIGN, "fry").table() for own in (data, DATA))
    pd.testing.assert_frame_equal(*tests)


def test_a_group_counts_once_and_a_genes_own_row_comes_first():
    data = DATA.rename(columns={"GEN0": "A;B", "GEN1": "C;GEN2", "GEN3": "D;A"})
    assert cp.gsva(data, {"set": ["A", "B", "GEN2"]}).genes["set"] == ("A;B", "GEN2")
    weighted = cp.ulm(data, {"set": {"A": 1, "B": 3, "GEN2": -1}})
    assert weighted.genes.to_frame()["weight"].tolist() == [2, -1]


def test_a_name_that_may_be_another_gene_is_recorded():
    data = DATA.rename(columns={"C1orf9": "C1ORF9", "GEN0": "GEN0 /// GEN99"})
    scores = cp.gsva(data, SETS)
    assert scores.dropped["name"].tolist() == ["C1orf9", "GEN0"]
    assert "'C1ORF9'" in scores.dropped["reason"][0]
    assert "2 unmatched genes" in repr(scores)
