"""The command takes a gene-set test or a prior of one's own."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import cytepool as cp

CODE = """
from dataclasses import dataclass
import numpy as np
import cytepool as cp
from cytepool.set_tests import Mean, SamplePermutation

class MeanOf(cp.GeneSetTest):
    def __init__(self, statistic="t"):
        super().__init__(statistic, Mean(), SamplePermutation())

@dataclass(repr=False)
class MedianPrior(cp.Prior):
    df: float

    def fit(self, variances, df, covariate):
        return cp.FittedPrior(variance=np.nanmedian(variances), df=self.df)
"""
TEST = (
    "test counts.csv --samples sheet.csv --condition group --formula '~ group' --out result.nc "
    "--method"
)
PRIOR = "--prior code/own_lab.py:MedianPrior --prior-option df=6"


@pytest.fixture
def lab(bulk, tmp_path):
    """The user's file, in a folder where no process would look unasked."""
    path = tmp_path / "code/own_lab.py"
    path.parent.mkdir()
    path.write_text(CODE)
    yield path
    sys.modules.pop("own_lab", None)


def test_a_gene_set_test_whose_result_loads_without_it(lab, bulk, succeeds):
    succeeds(f"{TEST} code/own_lab.py:MeanOf --method-option statistic=effect --gene-sets sets.gmt")
    test = sys.modules.pop("own_lab").MeanOf("effect")
    lab.unlink()
    cube = cp.Cube.from_counts(bulk.counts, bulk.sheet, condition="group")
    expected = test.test(cube, bulk.sets, cp.Design(cube, "~ group"), min_size=5)
    pd.testing.assert_frame_equal(cp.load("result.nc").table(), expected.table())


def test_a_recorded_prior_is_checked_and_needs_trust(lab, bulk, succeeds, fails):
    succeeds(f"{bulk.line} {PRIOR}")
    del sys.modules["own_lab"]
    assert json.loads(Path("out/settings.json").read_text())["inputs"]["code/own_lab.py"]
    again = "run --settings out/settings.json --out again"
    assert "the prior 'code/own_lab.py:MedianPrior'" in fails(again)
    first = cp.load("out/result.nc")
    assert "own_lab" not in sys.modules
    assert first.prior["df"].tolist() == [6]
    succeeds(f"{again} --trust-code")
    assert cp.load("again/result.nc") == first
    lab.write_text(CODE + "# changed\n")
    assert "have changed" in fails(f"{again} --trust-code --overwrite")


def test_a_built_in_prior_by_name(bulk, succeeds):
    succeeds(f"{TEST} voom --prior none")
    assert cp.load("result.nc").prior["df"].tolist() == [0]


def test_other_processes_find_the_class(lab, succeeds):
    line = "plan counts.csv --gene-sets sets.gmt --method code/own_lab.py:MeanOf --size 4"
    succeeds(f"{line} --studies 2 --out one.csv")
    succeeds(f"{line} --studies 2 --out two.csv --threads 2")
    assert Path("two.csv").read_text() == Path("one.csv").read_text()
    assert pd.read_csv("two.csv")[["method", "refused"]].to_numpy().tolist() == [["MeanOf", 0]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("code/own_lab.py:MedianPrior", "not a subclass of cytepool.GeneSetTest"),
        ("safe_ks --method-option colour=red", "SAFE has no setting 'colour'"),
        ("voom --method-option span=1", "Leave out --method-option"),
        (f"fry {PRIOR}", "Leave out --prior"),
        (f"voom {PRIOR} --robust", "Leave out --robust"),
        ("voom --prior code/own_lab.py:MedianPrior", "Give --prior-option df=VALUE"),
        ("voom --prior-option df=6", "there is no --prior"),
        ("voom --prior trend", "--trend"),
    ],
)
def test_bad_input(lab, fails, options, words):
    assert words in fails(f"{TEST} {options}")
