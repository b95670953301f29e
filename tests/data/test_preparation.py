"""What the command decides about a table, a script can decide too, in Python's words."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.data.dropped import OUTSIDE_THE_STUDY, DropLog
from cytepool.data.genes.list_renaming import rename_with_universe
from cytepool.data.preparation import prepare_table
from cytepool.data.sample_matching import match_to_sheet, overlooked_samples

GENES = [f"g{n}" for n in range(200)]
SHEET = pd.DataFrame({"group": list("aaabbb")}, [f"s{n}" for n in range(6)])


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    means = np.outer(rng.uniform(0.5, 2, 6), [*rng.uniform(50, 500, 199), 0])
    return pd.DataFrame(rng.poisson(means), SHEET.index, GENES)


def test_plain_counts_become_a_cube_and_plain_logarithms_stay(counts):
    prepared = prepare_table(counts, SHEET, condition="group")
    assert prepared.data.counts.equals(cp.Cube.from_counts(counts, SHEET, condition="group").counts)
    assert "values='counts'" in prepared.note
    logs = np.log2(counts + 1.5)
    pd.testing.assert_frame_equal(prepare_table(logs, SHEET, condition=None).data, logs)


def test_genes_are_summed_before_the_logarithm(counts):
    names = {gene: gene for gene in GENES} | {"g1": "g0"}
    prepared = prepare_table(counts, SHEET, condition=None, values="linear", gene_map=names)
    np.testing.assert_allclose(prepared.data["g0"], np.log2(counts["g0"] + counts["g1"] + 1))


def test_the_methods_text_says_what_was_done_in_its_order(counts):
    prepared = prepare_table(counts, SHEET, condition=None, values="linear", zeros="missing")
    assert prepared.data["g199"].isna().all()
    scores = cp.gsva(prepared.data, {"set": GENES[:10]}, values_are="log")
    recorded = prepared.recorded_in(scores)
    assert recorded.methods.data[:2] == (
        "Zeros were taken as missing values.",
        "The values were transformed to log2(x + 1).",
    )
    assert recorded.settings["table_zeros"] == "missing"


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda counts: counts * 1.1, {}, "not whole. Say what they are: values='counts'"),
        (
            lambda counts: counts.mask(counts < 60, 0) * 1e5,
            {"values": "linear"},
            "Give zeros='missing'",
        ),
        (lambda counts: counts - 1, {"values": "linear"}, "goes down to -1"),
        (lambda counts: counts, {"values": "log"}, "values='log' is not one of"),
        (lambda counts: counts, {"zeros": "missing"}, "a count of zero is a measurement"),
        (lambda counts: counts, {"combine_genes": "max"}, "Counts take combine_genes='sum'"),
        (lambda counts: counts.rename(columns={"g1": "g0"}), {}, "Pass combine_genes="),
    ],
)
def test_a_doubt_names_the_argument(counts, change, arguments, message):
    table = change(counts.assign(g198=0))
    with pytest.raises(ValueError, match=message):
        prepare_table(table, SHEET, condition="group", **arguments)


def test_samples_are_renamed_and_the_sheets_others_are_recorded(counts):
    log = DropLog()
    table = counts.iloc[[2, 0]].rename(index="/bam/{}".format)
    table, sheet = match_to_sheet(table, SHEET, rename="*/=", log=log)
    assert list(table.index) == list(sheet.index) == ["s2", "s0"]
    assert log.frame()["name"].tolist() == ["s1", "s3", "s4", "s5"]
    assert set(log.frame()["code"]) == {OUTSIDE_THE_STUDY}


@pytest.mark.parametrize(
    ("rule", "message"),
    [("s", "takes OLD=NEW"), ("x=y", "rename='x=y' changes no name"), ("s*=s", "samples alike")],
)
def test_a_bad_rule_for_names(counts, rule, message):
    with pytest.raises(ValueError, match=message):
        match_to_sheet(counts, SHEET, rename=[rule])


def test_a_column_that_the_sheet_lists_is_no_annotation(counts):
    sheet = SHEET.rename(index={"s0": "GCfb"})
    assert overlooked_samples(["Length", "GC"], counts[1:], sheet, ["fb="]) == ["GC"]


def test_a_listed_gene_outside_its_universe_keeps_its_name():
    names = {"e1": "A", "e2": "A", "e3": "B", "e4": "C"}
    genes, universe = rename_with_universe(["e2", "e4"], ["e1", "e2", "e3"], names)
    assert (genes, sorted(universe)) == (["A", "e4"], ["A", "B"])
