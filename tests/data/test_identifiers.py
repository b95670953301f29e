"""Spellings that mean the same gene match, and near misses are recorded."""

import anndata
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
    "commas": lambda gene: f"{gene},{gene}L",
    "StringTie": lambda gene: f"ENSG{GENES.index(gene):011}|{gene}",
    "scater": lambda gene: f"{gene}_ENSG{GENES.index(gene):011}",
    "versioned": lambda gene: f"ENSG{GENES.index(gene):011}.12_{gene}",
    "DepMap": lambda gene: f"{gene} ({7000 + GENES.index(gene)})",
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
    assert cp.GeneSets(SETS).coverage(data)["n_found"].tolist() == [10, 12]
    assert cp.GeneSets(SETS).filter(genes=data.columns).sizes.tolist() == [10, 12]
    renamed = cp.rename_genes(data, {gene: f"new{gene}" for gene in GENES})
    assert renamed.to_dict() == DATA.add_prefix("new").to_dict()


def test_a_group_counts_once_and_a_genes_own_row_comes_first():
    data = DATA.rename(columns={"GEN0": "A;B", "GEN1": "C;GEN2", "GEN3": "D;A"})
    assert cp.gsva(data, {"set": ["A", "B", "GEN2"]}).genes["set"] == ("A;B", "GEN2")
    assert cp.GeneSets({"set": ["A", "B", "GEN2"]}).coverage(data)["n_found"].item() == 2
    weighted = cp.ulm(data, {"set": {"A": 1, "B": 3, "GEN2": -1}})
    assert weighted.genes.to_frame()["weight"].tolist() == [2, -1]


def test_a_name_that_may_be_another_gene_is_recorded():
    data = DATA.rename(columns={"C1orf9": "C1ORF9", "GEN0": "GEN0 /// GEN99"})
    scores = cp.gsva(data, SETS)
    assert scores.dropped["name"].tolist() == ["C1orf9", "GEN0"]
    assert "'C1ORF9'" in scores.dropped["reason"][0]
    assert "2 unmatched genes" in repr(scores)
    assert cp.GeneSets(SETS).coverage(data)["n_found"].tolist() == [8, 12]
    tidied = cp.rename_genes(data, cp.GeneMap.plain(data.columns))
    assert "GEN0;GEN99" in cp.gsva(tidied, SETS).genes["first"]


@pytest.mark.parametrize("written", ["{}.0", "{:,}", "X{}", "GEN|{}"])
def test_entrez_numbers_match_however_they_are_written(written):
    numbers = range(7001, 7041)
    data, sets = DATA.set_axis(map(written.format, numbers), axis=1), {"set": numbers[:10]}
    assert cp.gsva(data, sets).scores.equals(cp.gsva(DATA.set_axis(numbers, axis=1), sets).scores)


def test_a_plants_gene_is_no_group():
    sets = cp.GeneSets({"set": ["PIP1", "2", "PIP2;1"]})
    assert sets.coverage(["PIP1;2", "PIP2;1"])["n_found"].item() == 1


def test_numbered_genes_are_not_entrez_ids(tmp_path):
    cells = anndata.AnnData(np.random.default_rng(2).poisson(1, (40, 3000)).astype("float32"))
    cells.obs["donor"] = np.repeat(list("abcd"), 10)
    cells.var["Symbol"] = [f"GN{number}" for number in range(3000)]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    sets = {"Repair": ["672", "675", "472", "545"]}
    for source in (cells, cells[:, ::3], tmp_path / "cells.h5ad"):
        with pytest.raises(ValueError, match=r"no Entrez ids.*gene_names='Symbol'"):
            cp.score_cells(source, sets)
    with pytest.raises(ValueError, match="gene_names='Symbol'"):
        cp.Cube.from_anndata(cells, sample="donor", cell_type=None, condition=None)
    with pytest.raises(ValueError, match="var column 'Symbol'"):
        cp.ssgsea(cells, sets)
    with pytest.raises(ValueError, match="numbered by their places"):
        cp.gsva(DATA.set_axis(range(40), axis=1), {"set": [1, 2, 9, 10, 12, 7157]})


def test_a_second_spelling_of_a_matched_gene_is_listed():
    genes = ["HLA-A", "HLA.A", "TP53", "TP53|7157", *(f"G{number}" for number in range(30))]
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (4, len(genes))), columns=genes)
    scores = cp.ssgsea(values, {"set": ["HLA-A", "TP53", "G1"]})
    assert set(scores.dropped.query("code == 'spare_row'")["name"]) == {"HLA.A", "TP53|7157"}
