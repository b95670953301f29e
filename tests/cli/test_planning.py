"""`cytepool plan` gives the library's table, and its errors name options."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.set_tests import Camera

PLAN = "plan counts.csv --gene-sets sets.gmt --studies 2 --threads 1 --out rates.csv"


def assert_written(*arguments, **options):
    rates = cp.compare_methods(*arguments, studies=2, threads=1, **options)
    pd.testing.assert_frame_equal(pd.read_csv("rates.csv"), pd.DataFrame(rates), check_dtype=False)


def test_counts_without_a_sheet(bulk, succeeds):
    methods = "--method gsva --method fry --method voom"
    printed = succeeds(f"{PLAN} {methods} --size 3v4 --effect 1 --seed 3 --plot plots/power.svg")
    methods = [cp.GSVA(), "fry", cp.LimmaVoom()]
    assert_written(methods, bulk.counts, bulk.sets, sizes=[(3, 4)], effect=1, seed=3)
    assert "for 80% power" in printed
    assert "planted sets found" in Path("plots/power.svg").read_text()


def test_pairs_of_normalized_values_set_by_set(bulk, succeeds):
    logs = np.log2(bulk.counts + 1.5)
    logs.T.to_csv("counts.csv")
    succeeds(f"{PLAN} --samples sheet.csv --paired donor --by-set --planted-set set3")
    pairs = bulk.sheet["donor"]
    assert_written(None, logs, bulk.sets, paired=pairs, by_set=True, planted="set3")


def test_one_group_and_cell_type_of_a_cube(bulk, study, succeeds):
    study.cube.save("cube.nc")
    study.gene_sets.write_gmt("sets.gmt")
    line = f"{PLAN.replace('counts.csv', 'cube.nc')} --where condition=ctrl --cell-type Monocytes"
    methods = "--method fry --method camera --method-option correlation=0.05"
    succeeds(f"{line} {methods} --size 3 --planted 2")
    cohort = study.cube.sel(condition="ctrl", cell_type="Monocytes")
    assert_written(["fry", Camera(correlation=0.05)], cohort, study.gene_sets, sizes=3, planted=2)


def test_a_column_that_no_sheet_explains_is_mentioned(bulk, succeeds):
    bulk.counts.rename(index={"s-7": "GC"}).T.to_csv("counts.csv")
    assert "pass --ignore-column 'GC'." in succeeds(f"{PLAN} --method fry --size 3 --effect 0")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--size 5", "Give --size of at most 4"),
        ("--size 3x9", "as in 3v9"),
        ("--size 1v4", "Each group of --size must be"),
        ("--effect -1", "--effect must be"),
        ("--studies 0", "--studies must be"),
        ("--method camra", "Did you mean 'camera'"),
        ("--method fry --method fry", "Give each --method once"),
        ("--method fry --method gsva --method-option colour=red", "no setting of any --method"),
        ("--method voom --values linear", "--method voom needs raw counts"),
        ("--where group=a", "--samples is missing"),
        ("--samples sheet.csv --where group", "--where takes COLUMN=VALUE"),
        ("--samples sheet.csv --where group=a --paired donor", "give --paired unrelated."),
        ("--rename s=t", "there is no --samples sheet"),
        ("--planted 2 --planted-set set1", "Leave out --planted"),
        ("--by-set --plot power.png", "Leave out --plot"),
    ],
)
def test_bad_input(bulk, fails, options, words):
    assert words in fails(f"{PLAN} {options}")
    assert not Path("rates.csv").exists()
