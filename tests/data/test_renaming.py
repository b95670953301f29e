"""Gene maps, and data under new names."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

MAP = cp.GeneMap(
    {"ENSG01": "A", "ENSG02": "A", "ENSG03": "B", "ENSG04": ["C", "D"], "ENSG05": "NA"}
)
GENES = ["ENSG01.5", "ENSG03.1", "ENSG02.2", "ENSG04.1", "ENSG05.1"]
COUNTS = pd.DataFrame([[100, 7, 1, 5, 9], [200, 8, 2, 6, 0]], ["s1", "s2"], GENES)
SHEET = pd.DataFrame({"group": ["a", "b"]}, COUNTS.index)
RECORD = {
    "ENSG05.1": "unmapped identifier",
    "ENSG04.1": "ambiguous identifier",
    "ENSG01.5": "merged identifier",
    "ENSG02.2": "merged identifier",
}


def cube_of(counts):
    return cp.Cube.from_counts(counts, SHEET, condition="group", values_are="counts")


def record(holder):
    rows = holder.dropped[holder.dropped["kind"].str.endswith("identifier")]
    return dict(zip(rows["name"], rows["kind"], strict=True))


def test_two_identifiers_with_one_symbol_are_summed_and_recorded():
    cubes = cube_of(COUNTS).rename_genes(MAP), cube_of(cp.rename_genes(COUNTS, MAP))
    for cube in [*cubes, cp.rename_genes(cube_of(COUNTS), MAP)]:
        assert cube.genes.tolist() == ["A", "B"]
        assert cube.counts.to_numpy()[:, 0].tolist() == [[101, 7], [202, 8]]
        assert (cube.counts.dtype, record(cube)) == (np.int64, RECORD)
        assert "one of 2 that became 'A'" in cube.dropped["reason"].iloc[-1]
    assert COUNTS.attrs == {}


def test_the_record_reaches_scores_and_results(study):
    genes = study.cube.genes
    gene_map = {gene: f"new {gene}" for gene in genes[1:]} | {genes[2]: f"new {genes[1]}"}
    expected = {genes[0]: "unmapped identifier"} | dict.fromkeys(genes[1:3], "merged identifier")
    sets, cube = study.gene_sets.rename_genes(cp.GeneMap(gene_map)), study.cube
    design, logs = (
        cp.Design(cube, "~ condition"),
        cp.rename_genes(cube.log_cpm("B cells"), gene_map),
    )
    for data in (cube.rename_genes(gene_map), (logs + 1).iloc[::-1]):
        scores = cp.gsva(data, sets)
        for own in (scores, cp.limma(scores, design), cp.gene_set_test(data, sets, design, "fry")):
            assert record(own) == expected
            assert "1 unmapped identifier, 2 merged identifiers" in repr(own)
    assert record(cp.limma(logs, design)) == expected
    assert len(pd.concat([logs, logs])) == 2 * len(logs)


def test_the_copy_on_the_y_chromosome_never_collides_silently():
    counts = COUNTS.set_axis(
        ["ENSG01.5", "ENSG03.1", "ENSG01.5_PAR_Y", "Z97192.2", "Z97192.1"], axis=1
    )
    cube = cube_of(counts).rename_genes(cp.GeneMap.plain(counts.columns))
    assert cube.genes.tolist() == ["ENSG01", "ENSG03", "Z97192.2", "Z97192.1"]
    assert cube.counts.sel(gene="ENSG01").to_numpy().ravel().tolist() == [101, 202]
    assert record(cube) == dict.fromkeys(["ENSG01.5", "ENSG01.5_PAR_Y"], "merged identifier")


def test_a_version_is_stripped_from_accessions_only():
    gene_map = cp.GeneMap({"Z97192": "A", "NM_000546.5": "TP53", "ENSMUSG01": "Ccl5"})
    assert "Z97192.2" not in gene_map
    assert (gene_map["NM_000546.6"], gene_map["ENSMUSG01.12"]) == (("TP53",), ("Ccl5",))
    assert "ensmusg01" not in gene_map


def test_a_symbol_with_its_number_splits_and_a_question_mark_is_no_gene():
    counts = COUNTS.iloc[:, :3].set_axis(["TP53|7157", "?|100130426", "?|100133144"], axis=1)
    for gene_map in (cp.GeneMap.plain(counts.columns), {7157: "TP53", 100130426: "?"}):
        cube = cube_of(counts).rename_genes(gene_map)
        assert cube.genes.tolist() == ["TP53"]
        assert record(cube) == dict.fromkeys(counts.columns[1:], "unmapped identifier")


def test_entrez_numbers_match_as_numbers_and_as_text():
    numbered = COUNTS.set_axis([4, 3, 2, 1, 0], axis=1)
    for gene_map in ({"4": "A", "0": "B"}, pd.Series(["A", "B", "C"], [4.0, 0.0, np.nan])):
        assert cp.rename_genes(numbered, gene_map).to_dict("list") == {"A": [100, 200], "B": [9, 0]}


def test_of_logarithms_the_highest_gene_is_used_in_any_order():
    logs = np.log2(COUNTS + 1.5)
    for own in (logs, logs.iloc[:, ::-1]):
        assert cp.rename_genes(own, MAP)["A"].tolist() == logs["ENSG01.5"].tolist()
    averaged = cp.rename_genes(logs, MAP, combine="mean")["A"]
    np.testing.assert_allclose(averaged, (logs["ENSG01.5"] + logs["ENSG02.2"]) / 2)
    assert cp.rename_genes(COUNTS + 0.5, MAP)["A"].tolist() == [102, 203]


def test_a_ranking_gets_the_mean():
    ranking = pd.Series([1.0, 0.5, -5.0, 2.0, 3.0], GENES, name="t")
    renamed = cp.rename_genes(ranking, MAP)
    assert (renamed.to_dict(), renamed.name) == ({"A": -2, "B": 0.5}, "t")
    assert cp.rename_genes(ranking, MAP, combine="extreme").to_dict() == {"A": -5, "B": 0.5}
    assert cp.rename_genes(ranking.mask(ranking < 0), MAP)["A"] == 1
    assert cp.rename_genes(pd.Series({7157: -2}), {7157: "TP53"}).to_dict() == {"TP53": -2}
    with pytest.raises(ValueError, match="combine='sum' is not one of"):
        cp.rename_genes(ranking, MAP, combine="sum")


def test_a_list_of_genes_and_row_numbers_that_are_no_genes():
    gene_map = {1: "A1BG", 7157: "TP53", 672: "BRCA1"}
    for genes in ([7157, 672, 7157], pd.Series([7157, 672]), pd.Series(["7157", "672"], [1, 5])):
        assert cp.rename_genes(genes, gene_map).tolist() == ["TP53", "BRCA1"]
    for unclear in (pd.Series([7157, 672], [1, 5]), pd.Series([0.5, -1.5])):
        with pytest.raises(ValueError, match="genes or row numbers"):
            cp.rename_genes(unclear, gene_map)


def test_an_old_symbol_that_is_another_genes_name_stays():
    counts = COUNTS.iloc[:, :3].set_axis(["HAP1", "SEPT2", "APEX1"], axis=1)
    gene_map = cp.GeneMap({"HAP1": "APEX1", "HAP2": "HAP1", "SEPT2": "SEPTIN2"})
    cube = cube_of(counts).rename_genes(gene_map)
    assert cube.genes.tolist() == ["HAP1", "SEPTIN2", "APEX1"]
    assert record(cube) == {"HAP1": "ambiguous identifier"}


def test_a_map_of_a_few_changes_does_not_lose_the_other_genes(study):
    change = {study.cube.genes[0]: "new"}
    with pytest.raises(ValueError, match=r"knows only 1 of.*unmapped='keep'"):
        study.cube.rename_genes(change)
    kept = study.cube.rename_genes(change, unmapped="keep")
    assert kept.genes.tolist() == ["new", *study.cube.genes[1:]]
    np.testing.assert_array_equal(kept.counts, study.cube.counts)
    assert study.cube.rename_genes(change, unmapped="drop").genes.tolist() == ["new"]


def test_a_wrong_map_or_transposed_data_are_refused():
    with pytest.raises(ValueError, match=r"knows none.*'ENSG01\.5'.*'A'.*direction"):
        cp.rename_genes(COUNTS, MAP.reversed())
    with pytest.raises(ValueError, match="transposed"):
        cp.rename_genes(COUNTS.T, MAP)
    with pytest.raises(TypeError, match="read_gene_map"):
        cp.rename_genes(COUNTS, "genes.csv")


def test_sets_get_all_of_a_genes_names():
    sets = cp.GeneSets({"set": ["ENSG04.7", "ENSG01", "other"]})
    assert sets.rename_genes(MAP)["set"] == ("C", "D", "A", "other")
    assert cp.GeneSets({"set": ["A"]}).rename_genes(MAP.reversed())["set"] == ("ENSG01", "ENSG02")
    with pytest.raises(ValueError, match="reversed"):
        cp.GeneSets({"set": ["A"]}).rename_genes(MAP)


@pytest.mark.parametrize(
    ("style", "advice"),
    [
        ("ENSG{:011d}.4", "rename_genes(data, get_gene_map('ensembl', species='human'))"),
        ("ENSMUSG{:011d}", "get_gene_map('ensembl', species='mouse', to_species='human')"),
        ("{}", "get_gene_map('entrez', species='human')"),
        ("Ccl{}", "case is never ignored"),
        ("Ccl{}", "get_gene_sets(name, species='mouse')"),
        ("CCL{0} /// CCL{0}L", "GeneMap.plain"),
        ("{}_at", "rename_genes(data, read_gene_map(path))"),
    ],
)
def test_the_error_for_other_identifiers_names_the_call(style, advice):
    data = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (6, 300))).rename(
        columns=style.format
    )
    data = data.rename(columns={style.format(0): "CCL0"})
    with pytest.raises(ValueError, match="the sets have 'CCL0'") as error:
        cp.gsva(data, {"set": [f"CCL{number}" for number in range(200)]})
    assert advice in str(error.value)


def test_an_old_name_that_is_another_genes_new_one_follows_the_map():
    probes = pd.Series([5.0, -1.0, 0.5, 2.0], ["1", "2", "3", "4"], name="t")
    renamed = cp.rename_genes(probes, {"1": "7157", "2": "4", "3": "1"}, unmapped="drop")
    assert renamed.to_dict() == {"7157": 5.0, "4": -1.0, "1": 0.5}
    for gene_map in ({"A": "B", "B": "A"}, {"A": "B", "B": "C"}):
        assert cp.rename_genes(["A", "B"], gene_map).tolist() == [*gene_map.values()]


def test_a_group_stays_one_row_that_stands_for_its_genes():
    gene_map = {"P1": "A", "P2": "A", "P3": "B", "P4": "C", "probe": "D /// E"}
    renamed = cp.rename_genes(["P1;P2;P9", "P3;P4", "probe"], gene_map)
    assert renamed.tolist() == ["A", "B;C", "D;E"]
    assert cp.GeneSets({"set": ["A", "C", "E"]}).coverage(renamed)["n_found"].item() == 3


def test_the_highest_row_is_a_complete_one():
    rows = pd.DataFrame({"a": [np.nan, np.nan, np.nan, 21.2], "b": [20.5, 20.1, 20.7, 20.2]})
    assert cp.rename_genes(rows, {"a": "X", "b": "X"})["X"].tolist() == rows["b"].tolist()


def test_a_groups_members_are_renamed_as_single_genes_are():
    renamed = cp.rename_genes(
        ["SEPT1;ACTB", "SEPT1", "TP53"], {"SEPT1": "SEPTIN1"}, unmapped="keep"
    )
    assert renamed.tolist() == ["SEPTIN1;ACTB", "SEPTIN1", "TP53"]
    history = {"HAP1": "APEX1", "HLP": "HAP1", "SEPT1": "SEPTIN1", "MARCH1": "MARCHF1"}
    renamed = cp.rename_genes(["HAP1;SEPT1", "APEX1", "MARCH1"], history)
    assert renamed.tolist() == ["HAP1;SEPTIN1", "APEX1", "MARCHF1"]


def test_unspliced_rows_are_not_merged_into_their_gene():
    ranking = pd.Series([1.0, 5.0, 2.0], ["ENSG01", "ENSG01-U", "ENSG03-B"])
    assert cp.rename_genes(ranking, MAP).to_dict() == {"A": 1, "B": 2}


def test_the_plain_name_is_the_symbol():
    names = ["ENSG01.5|TP53", "4609|MYC", "ACTB (60)", "ENSG02.1|"]
    assert cp.rename_genes(names, cp.GeneMap.plain(names)).tolist() == [
        "TP53",
        "MYC",
        "ACTB",
        "ENSG02",
    ]
