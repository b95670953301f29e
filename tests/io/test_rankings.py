"""A ranked list or a table of results gives one signed statistic a gene."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp
from cytepool import read_expression, read_ranking

RNK = "MYC\t-2.5\nTP53\t10\nB2M\t9\nACTB\t9\n"
SORTED = [("TP53", 10), ("ACTB", 9), ("B2M", 9), ("MYC", -2.5)]
DESEQ2 = """"","baseMean","log2FoldChange","lfcSE","stat","pvalue","padj","symbol"
"E1",50,-1,0.5,-2,0.0455,0.09,"MYC"
"E2",0,NA,NA,NA,NA,NA,"XIST"
"E3",80,1.5,0.5,3,0.0027,0.01,"TP53"
"E4",9,0.1,0.5,0.2,0.84,NA,"ACTB"
"E5",70,6,1,6,NA,NA,NA
"""
Z = pd.Series(np.random.default_rng(0).normal(0, 2, 400), [f"G{n}" for n in range(400)])
P = 2 * stats.norm.sf(Z.abs())


def items(ranking):
    return list(ranking.items())


@pytest.fixture
def table(write):
    """Writes columns for the genes of Z, as R's write.csv would."""
    return lambda columns, rows=slice(None): write(pd.DataFrame(columns, Z.index)[rows].to_csv())


@pytest.mark.parametrize(
    ("top", "name"),
    [
        ("", "statistic"),
        ("# made in June\n#by me\n", "statistic"),
        ("gene\tmetric\n", "metric"),
        ("#Name\tmetric\n", "metric"),
        ("# note\nGeneName\tlogFC\n", "logFC"),
        ("\t0\n", "0"),
        ("x\n", "x"),
    ],
)
def test_a_rnk_file_is_sorted_as_numbers_with_ties_by_name(write, top, name):
    ranking = read_ranking(write(top + RNK, "a.rnk"))
    assert items(ranking) == SORTED
    assert (ranking.name, ranking.index.name, ranking.dtype) == (name, "gene", float)


def test_every_container_gives_the_same_ranking(write, workbook):
    rows = [line.split("\t") for line in RNK.splitlines()]
    assert items(read_ranking(workbook(ranks=rows))) == SORTED
    assert items(read_ranking(workbook(ranks=[[gene, float(x)] for gene, x in rows]))) == SORTED
    for content in (
        gzip.compress(RNK.encode()),
        RNK.encode("utf-16"),
        RNK.replace("\t", ";").replace(".", ","),
        "".join(f'"{gene}","{x}"\r\n' for gene, x in rows[::-1]),
        "".join(f"{x} {gene}\n" for gene, x in rows),
    ):
        assert items(read_ranking(write(content))) == SORTED


@pytest.mark.parametrize("first", ["IDS", "7157", "007", "nan"])
def test_the_first_gene_is_no_header(write, first):
    assert items(read_ranking(write(f"{first}\t2\n4609\t-1\n"))) == [(first, 2), ("4609", -1)]


def test_rows_without_a_name_or_a_statistic_are_listed(write):
    ranking = read_ranking(write(f"XIST\tNA\n{RNK}\t3\nNA\t4\n#OLD\t2\nHBB\t\nTotal\t1\n"))
    assert items(ranking) == SORTED
    assert ranking.attrs["ignored_rows"] == ["line 6", "line 7", "#OLD", "Total", "XIST", "HBB"]


def test_deseq2_gives_its_wald_statistic_without_the_outliers(write):
    ranking = read_ranking(write(DESEQ2))
    assert (ranking.name, items(ranking)) == ("stat", [("E3", 3), ("E4", 0.2), ("E1", -2)])
    assert ranking.attrs["ignored_rows"] == ["E2", "E5"]


def test_a_header_that_excel_moved_left_is_put_back(write, workbook):
    rows = [
        ["baseMean", "log2FoldChange", "stat", "pvalue"],
        ["A", 9, -1, -2, 0.04],
        ["B", 5, 1, 1, 0.3],
    ]
    assert items(read_ranking(workbook(results=rows))) == [("B", 1), ("A", -2)]
    with pytest.raises(ValueError, match="Column 4 has no name"):
        read_ranking(write("symbol,logFC,t,\nE1,A,1,2\nE2,B,-1,-3\n"))


def test_a_table_may_start_anywhere_on_its_sheet(workbook):
    rows = [[], [None, None, "logFC", "t"], [None, "A", -1, -2], [None, "B", 1, 3]]
    assert items(read_ranking(workbook(results=rows))) == [("B", 3), ("A", -2)]


def test_arguments_choose_the_columns(write):
    ranking = read_ranking(write(DESEQ2), gene_names="symbol", statistic="log2FoldChange")
    assert items(ranking) == [("TP53", 1.5), ("ACTB", 0.1), ("MYC", -1)]
    assert ranking.attrs["ignored_rows"] == ["E5", "XIST"]
    by_p = read_ranking(write(DESEQ2), statistic="pvalue")
    assert by_p.to_dict() == pytest.approx({"E3": 3, "E4": 0.2, "E1": -2}, abs=0.002)


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"log2FoldChange": Z / 3, "stat": Z**2, "pvalue": P}, "signed root of stat"),
        ({"baseMean": 9, "log2FoldChange": Z / 9, "lfcSE": 1, "pvalue": P}, "signed z of pvalue"),
        ({"logFC": Z / 3, "logCPM": 5, "LR": Z**2, "PValue": P}, "signed root of LR"),
        ({"logFC": Z / 3, "logCPM": 5, "F": Z**2, "PValue": P}, "signed root of F"),
        ({"logFC": Z / 3, "logCPM": 5, "PValue": P, "FDR": P**0.5}, "signed z of PValue"),
        ({"logFC": Z / 3, "AveExpr": 5, "t": Z, "P.Value": P, "B": Z**2}, "t"),
        ({"p_val": P, "avg_log2FC": Z / 3, "pct.1": 1, "pct.2": 1}, "signed z of p_val"),
        ({"scores": Z, "logfoldchanges": np.nan, "pvals": P, "pvals_adj": P}, "scores"),
    ],
)
def test_each_program_gives_a_signed_statistic(table, columns, name):
    ranking = read_ranking(table(columns))
    assert ranking.name == name
    assert list(ranking.index) == list(Z.sort_values(ascending=False).index)
    np.testing.assert_allclose(ranking, Z[ranking.index], rtol=1e-9)


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"log2FoldChange": Z, "stat": Z**2, "pvalue": stats.chi2.sf(Z**2, 2)}, "stat"),
        ({"logFC.b": Z, "logFC.c": Z, "logCPM": 5, "LR": Z**2, "PValue": P}, "LR"),
        ({"b": Z, "c": Z, "AveExpr": 5, "F": Z**2, "P.Value": P}, "F"),
    ],
)
def test_a_test_of_several_groups_has_no_direction(table, columns, name):
    with pytest.raises(ValueError, match=f"has no sign.*statistic='{name}'"):
        read_ranking(table(columns))
    assert read_ranking(table(columns), statistic=name).to_dict() == (Z**2).to_dict()


def test_p_values_of_zero_go_beyond_the_others_by_their_effects(write):
    rows = "A,0,1\nB,0,3\nC,5e-324,9\nD,1,-0.1\nE,0,-2\nF,0,-Inf\n"
    ranking = read_ranking(write("gene,p_val,avg_log2FC\n" + rows))
    assert list(ranking.index) == list("BACDEF")
    assert ranking.is_unique
    assert 38 < ranking["C"] < ranking.abs().max() < 40


def test_seurats_clusters_are_read_one_at_a_time_under_their_true_names(write):
    path = write(
        '"p_val" "avg_log2FC" "pct.1" "pct.2" "p_val_adj" "cluster" "gene"\n'
        '"A" 0.01 1 1 1 1 "0" "A"\n"B" 0.9 -1 1 1 1 "0" "B"\n'
        '"B.1" 0.01 1 1 1 1 "1" "B"\n"A.1" 0.9 -1 1 1 1 "1" "A"\n'
    )
    with pytest.raises(ValueError, match=r"each 'cluster'. Choose one of '0', '1' with cell_type="):
        read_ranking(path)
    with pytest.raises(ValueError, match="cell_type=2 is not in the column 'cluster'"):
        read_ranking(path, cell_type=2)
    assert [list(read_ranking(path, cell_type=n).index) for n in (0, "1")] == [
        ["A", "B"],
        ["B", "A"],
    ]


def test_seurats_row_names_yield_to_its_column_of_genes(write):
    path = write(",p_val,avg_log2FC,pct.1,pct.2,gene\nA.1,0.01,1,1,1,A\nB,0.9,-1,1,1,B\n")
    assert list(read_ranking(path).index) == ["A", "B"]


def test_scanpys_groups_are_never_mixed(write):
    path = write(
        ",group,names,scores,logfoldchanges,pvals,pvals_adj\n"
        "0,T,A,2,1,0.04,1\n1,T,B,-0.1,1,0.9,1\n2,NK,C,3,1,0.003,1\n"
    )
    with pytest.raises(ValueError, match="'T', 'NK' with cell_type="):
        read_ranking(path)
    assert items(read_ranking(path, cell_type="T")) == [("A", 2), ("B", -0.1)]


def test_a_group_that_says_up_or_down_is_annotation(table):
    assert len(read_ranking(table({"t": Z, "group": np.where(Z > 0, "up", "down")}))) == 400


def test_our_own_table_of_genes_reads_back(tmp_path):
    cube = cp.simulate_study(seed=0).cube
    tests = cp.LimmaVoom().test(cube, cp.Design(cube, "~ donor + condition")).table()
    both = pd.concat(
        [tests, tests.assign(contrast="back", t=-tests["t"], effect=-tests["effect"])],
        ignore_index=True,
    )
    cp.write_table(both, path := tmp_path / "genes.csv")
    with pytest.raises(ValueError, match="'back' with contrast="):
        read_ranking(path, cell_type="T cells")
    expected = -tests[tests["cell_type"] == "T cells"].set_index("gene")["t"]
    assert read_ranking(path, cell_type="T cells", contrast="back").to_dict() == expected.to_dict()
    with pytest.raises(ValueError, match=r"as CytePool writes them.*read_ranking"):
        read_expression(path)


@pytest.mark.parametrize(
    ("rows", "sign"),
    [
        (P < 0.05, "no 'p_val' is above 0.0"),
        (Z.abs() > 0.5, "no 'avg_log2FC' lies between -0.1 and 0.1"),
        (Z > 0, "no 'avg_log2FC' is negative"),
    ],
)
def test_a_table_of_hits_is_refused_unless_one_insists(table, rows, sign):
    path = table({"p_val": P, "avg_log2FC": Z / 5, "pct.1": 1, "pct.2": 1}, rows)
    with pytest.raises(ValueError, match=f"{sign}.*over_representation.*allow_filtered=True"):
        read_ranking(path)
    assert len(read_ranking(path, allow_filtered=True)) == rows.sum()


def test_a_ranked_list_may_be_positive_but_may_not_lack_its_middle(table):
    assert len(read_ranking(table({"metric": Z.abs() + 1}))) == 400
    with pytest.raises(ValueError, match="no 'metric' lies between -2 and 2"):
        read_ranking(table({"metric": Z}, Z.abs() > 2))


def test_repeated_genes_are_combined_on_request(write):
    path = write("A\t1\nB\t2\nA\t-4\n")
    with pytest.raises(ValueError, match=r"more than once: 'A'.*combine_genes='mean'"):
        read_ranking(path)
    assert items(read_ranking(path, combine_genes="mean")) == [("B", 2), ("A", -1.5)]
    ranking = read_ranking(path, combine_genes="extreme")
    assert (items(ranking), ranking.attrs["combined_genes"]) == ([("B", 2), ("A", -4)], ["A"])


def test_row_numbers_are_no_genes(write):
    assert list(read_ranking(write(",t,ID\n2,3,A\n1,-1,B\n")).index) == ["A", "B"]
    assert list(read_ranking(write(",t\n7157,3\n1,-1\n")).index) == ["7157", "1"]


def test_text_among_p_values_does_not_stop_another_statistic(write):
    path = write("gene,logFC,p\nA,2,<0.001\nB,-1,0.7\n")
    assert items(read_ranking(path, statistic="logFC")) == [("A", 2), ("B", -1)]


def test_dates_get_a_warning(write):
    with pytest.warns(UserWarning, match="dates: '2-Sep'"):
        read_ranking(write("2-Sep\t1\nMYC\t-1\n"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("A\tInf\nB\t1\nC\t-Inf\n", {}, "infinite for 'A', 'C'.*statistic="),
        ("A\t1\nB\thigh\n", {}, "line 2: 'high' in the column 'statistic' is not a number"),
        ("A\t#DIV/0!\nB\t1\n", {}, "line 1: '#DIV/0!'"),
        ("A\t1\t2\nB\t3\t4\n", {}, "Add a header"),
        ("gene\nA\nB\n", {}, "No column is plainly"),
        ("gene,t\n", {}, "no genes"),
        ("A\tNA\nB\tNA\n", {}, "No row has both"),
        ("gene,a,b\nA,1,2\nB,3,4\n", {}, "statistic=.*; there are 'gene', 'a', 'b'"),
        ("gene,pvalue\nA,0.1\nB,0.9\n", {}, "do not say whether a gene goes up or down"),
        ("gene,logFC,pvalue\nA,1,12\nB,-1,0.9\n", {}, "not between 0 and 1 for 'A'"),
        ("gene,t,t.1\nA,1,2\nB,-3,4\nC,2,-1\n", {}, "different tests"),
        (",t,cell_type\nA,1,T\nA1,2,B\n", {}, "'T', 'B' with cell_type="),
        (",t\n2,3\n1,-1\n", {}, "No column plainly names the genes"),
        ("baseMean,stat\n2.5,3\n1.5,-1\n", {}, "No column plainly names the genes"),
        (DESEQ2, {"statistic": "Stat"}, "Did you mean 'stat'"),
        (DESEQ2, {"cell_type": "T"}, "cell_type='T' was given, but"),
    ],
)
def test_refusals_name_their_cause(write, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_ranking(write(content), **options)
