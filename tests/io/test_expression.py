import datetime
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from cytepool import Cube, read_expression

CLEAN = "gene,a,Müller\nNA,1,2500\n007,30,0\nTP53,5,6\n"
EXPECTED = pd.DataFrame(
    [[1, 30, 5], [2500, 0, 6]],
    pd.Index(["a", "Müller"], dtype=object, name="sample"),
    pd.Index(["NA", "007", "TP53"], dtype=object, name="gene"),
)
TABS = CLEAN.replace(",", "\t")
FORMS = {
    "clean": CLEAN,
    "tabs": TABS,
    "spaces": CLEAN.replace(",", "  "),
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": TABS.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "title": "Counts of run 3\n\n" + CLEAN,
    "title with comma": "Counts, run 3\n" + CLEAN,
    "padded title": "Counts,,\n,,\n" + CLEAN,
    "group names": ",treated,\n" + CLEAN,
    "comments": '# made by "a, b, c\n' + CLEAN + "# end\n",
    "commented header": "#" + CLEAN,
    "footnote": CLEAN + "\nSource: the core,,\n",
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "rows end in a delimiter": "gene,a,Müller\nNA,1,2500,\n007,30,0,\nTP53,5,6,\n",
    "padding": CLEAN.replace(",", " , "),
    "short header": TABS.removeprefix("gene\t"),
    "write.table": '"a" "Müller"\n"NA" 1 2500\n"007" 30 0\n"TP53" 5 6\n',
    "write.csv": '"","a","Müller"\n"NA",1,2500\n"007",30,0\n"TP53",5,6\n',
    "row numbers": ",gene,a,Müller\n1,NA,1,2500\n2,007,30,0\n3,TP53,5,6\n",
    "short header, row numbers": "gene a Müller\n1 NA 1 2500\n2 007 30 0\n3 TP53 5 6\n",
    "whole floats": "gene,a,Müller\nNA,1.0,2.5e3\n007,30.000,0\nTP53,5,6\n",
    "exponents": CLEAN.replace("2500", "2.500E+03").replace(",", "\t"),
    "decimal commas": "sep=;\ngene;a;Müller\nNA;1,0;2.500,0\n007;30,0;0,0\nTP53;5,0;6,0\n",
    "short header, commas": "a;Müller\nNA;1,0;2500,0\n007;30,0;0,0\nTP53;5,0;6,0\n",
    "thousands": 'gene,a,Müller\nNA,1,"2,500.0"\n007,30,0\nTP53,5,6\n',
    "spaced thousands": CLEAN.replace("2500", "2\u00a0500"),
    "descriptions": "gene,about,a,Müller\nNA,x [H;1],1,2500\n007,y [H;2],30,0\nTP53,z [;],5,6",
    "exons": "Geneid,Chr,Start,End,a,Müller\nNA,1;1,2;3,4;5,1,2500\n007,2;2,2;3,4;5,30,0\n"
    "TP53,X;X,2;3,4;5,5,6\n",
    "positions": "gene,Start,End,Length,a,Müller\nNA,1,2,2,1,2500\n007,3,4,2,30,0\nTP53,5,6,2,5,6",
    "tallies": "gene,a,Müller\nNA,1,2500\n007,30,0\nTP53,5,6\nUnassigned_X,9,9\nMean,12,835\n",
    "totals": "gene,a,Müller,Total\nNA,1,2500,2501\n007,30,0,30\nTP53,5,6,11\nTotal,36,2506,2542\n",
    "gct 1.2": "#1.2\n3\t2\nNAME\tDescription\ta\tMüller\nNA\t1\t1\t2500\n007\t2\t30\t0\n"
    "TP53\t3\t5\t6\n",
    "gct 1.3": "#1.3\n3\t2\t1\t1\nid\tscore\ta\tMüller\ndose\tna\t1\t2\nNA\t1\t1\t2500\n"
    "007\t2\t30\t0\nTP53\t3\t5\t6\n",
}
STAR = "N_unmapped\t9\t9\t9\nN_multimapping\t1\t1\t1\nN_noFeature\t2\t50\t3\nN_ambiguous\t1\t0\t1\n"
STAR += "g1\t30\t1\t29\ng2\t20\t2\t18\n"


@pytest.mark.filterwarnings("ignore:.*sample or annotation")
@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_give_the_clean_result(write, form):
    pd.testing.assert_frame_equal(read_expression(write(FORMS[form])), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gene,a,b\nx,1,2\ny,oops,3\nz,4,5\n", "line 3: 'oops' in the column 'a'"),
        ("gene,a,b\nx,low,2\ny,low,3\nz,4,5\n", "line 2: 'low' in the column 'a'"),
        ("gene,a,b\nx,5%,2\ny,7%,3\n", "line 2: '5%'"),
        ("gene,a,b\nx,1_000,2\n", "'1_000'"),
        ("gene,a,b\nx,1-2,2\ny,1,2\n", "'1-2'"),
        ("gene\ta\tb\nx\t1,234\t2\n", "line 2: '1,234' is ambiguous"),
        ("gene\ta\tb\nx\t1.234\t2\n", "'1.234' is ambiguous"),
        ("gene;a;b\nx;1.234;2.345\n", "'1.234' is ambiguous"),
        ("gene;a;b\nx;1,5;2.5\n", "'2.5' .* decimal mark ','"),
        ("gene,a,b\nx,1,2\nz,1,2\ny,3", "line 4: .* cut short"),
        ("gene,a,b\nx,1,2\ny,3,4\nz,1,5,2\n", "line 4: .* has 4 cells"),
        ("gene,a,a\nx,1,2\n", "more than once: 'a'"),
        ("a,b,\nx,1,2\ny,3,4\n", "Column 3 holds numbers but has no name"),
        ("gene,a,b\nx,1,2\n,3,4\n", "line 3: This row has no gene name"),
        ("x,1,2\ny,3,4\n", "Add a header"),
        ("ENSG01,TSPAN6,1,2\nENSG02,TNMD,3,4\n", "Add a header"),
        ("TSPAN6,coding,10\nTNMD,coding,3\n", "Add a header"),
        ("TSPAN6,1,2,coding\nTNMD,3,4,coding\n", "Add a header"),
        ("A1BG\t\nA2M\t3\n__no_feature\t9\n", "line 1: 'A1BG' .* gene without a count"),
        ("gene,a,b\nx,1,#DIV/0!\ny,3,#DIV/0!\n", "'#DIV/0!' in the column 'b'"),
        ("a,b,c\n1,2,3\n1,5,6\n", "does not look like gene names"),
        ("a,b,gene\n1,2,x\n3,4,y\n", "does not look like gene names"),
        ('gene\tabout\ta\nx\t"open\t1\ny\tz\t2\nw\t5"\t3\n', "line 2: A quote"),
        ('gene,about,a\nx,"open,1\ny,z,2\n', "line 2: A quote"),
        ("gene,about\nx,words\n", "holds a sample's numbers"),
        ("gene,a,b\n", "no genes"),
        (FORMS["gct 1.2"].rpartition("TP53")[0], "declares 3 genes"),
        (FORMS["gct 1.3"].rpartition("TP53")[0].replace("1\t1\nid", "1\t2\nid"), "declares 3"),
        ("#1.2\nthree\n", "line of 2 sizes"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_expression(write(content))


def test_one_late_number_makes_a_column_a_sample(write):
    rows = "".join(f"g{number},Filtered,1\n" for number in range(500))
    with pytest.raises(ValueError, match="'Filtered' in the column 'a'"):
        read_expression(write(f"gene,a,b\n{rows}last,2,1\n"))


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_settles_an_ambiguous_number(write, decimal, value):
    assert read_expression(write("gene;a\nx;1,234\n"), decimal=decimal).iat[0, 0] == value


def test_three_decimals_throughout_are_not_thousands(write):
    assert read_expression(write("gene\ta\tb\nx\t1.234\t12.500\n")).iat[1, 0] == 12.5


@pytest.mark.parametrize("cell", ["-3", "NA", "", "0.5", "1e300"])
def test_what_cannot_be_a_count_makes_floats(write, cell):
    assert set(read_expression(write(f"gene,a,b\nx,{cell},2\ny,3,4\n")).dtypes) == {np.dtype(float)}


def test_everything_set_aside_is_listed(write):
    path = write("Run 3\ngene_id,gene_name,Length,note,a\ng1,A,100,ok,1\n__no_feature,,,,7\n")
    assert read_expression(path).attrs == {
        "ignored_columns": ["gene_name", "Length", "note"],
        "ignored_rows": ["__no_feature"],
        "ignored_lines": ["Run 3"],
        "date_like_genes": [],
    }


def test_another_column_can_name_the_genes(write):
    path = write("gene_id,gene_name,a\n11,A,1\n12,,2\n13,A,3\n")
    frame = read_expression(path, gene_names="gene_name")
    assert list(frame.columns) == ["A", "A"]
    assert frame.to_numpy().tolist() == [[1, 3]]
    assert frame.attrs["ignored_rows"] == ["12"]
    with pytest.raises(ValueError, match="Did you mean 'gene_name'"):
        read_expression(path, gene_names="genename")


@pytest.mark.filterwarnings("ignore:.*sample or annotation")
def test_samples_and_ignore_choose_columns(write):
    path = write("gene,mappability,Start,End,Total\nx,0.5,1,2,9\n")
    assert list(read_expression(path, ignore=["mappability"]).index) == ["Start", "End"]
    assert list(read_expression(path, samples=["Total", "End"])["x"]) == [9, 2]
    assert read_expression(path, samples=["End"]).iat[0, 0] == 2


def test_a_first_column_of_unexplained_numbers_is_not_taken_for_a_sample(write):
    path = write("number,symbol,a\n7157,TP53,1\n")
    with pytest.raises(ValueError, match="ignore="):
        read_expression(path, gene_names="symbol")
    assert list(read_expression(path, gene_names="symbol", ignore=["number"]).index) == ["a"]


def test_samples_may_be_numbered(write):
    assert list(read_expression(write("gene,01,02\nx,1,2\n")).index) == ["01", "02"]
    assert list(read_expression(write("locus,1,2\nx,1,2\n"), gene_names="locus").index) == [
        "1",
        "2",
    ]


def test_dates_among_genes_are_reported(write, workbook):
    with pytest.warns(UserWarning, match="Excel"):
        frame = read_expression(write("gene,a\n2-Sep,1\nMar-01,2\nsep-1,3\nOct-4,4\nSEPT2,5\n"))
    assert frame.attrs["date_like_genes"] == ["2-Sep", "Mar-01"]
    with pytest.warns(UserWarning, match="2020-09-02"):
        read_expression(workbook(counts=[["gene", "a"], [datetime.datetime(2020, 9, 2), 1]]))


def test_a_workbook_gives_the_clean_result(workbook):
    rows = [["Title"], [], ["gene", "a", "Müller"], ["NA", 1, 2500], ["007", 30.0, 0]]
    path = workbook(notes=[["Read me"]], counts=[*rows, ["TP53", "5", 6]], empty=[])
    pd.testing.assert_frame_equal(read_expression(path), EXPECTED)


def test_a_workbook_with_two_tables_needs_a_sheet(workbook):
    path = workbook(counts=[["gene", "a"], [7157, 1]], tpm=[["gene", "a"], [7157, 1.234]])
    with pytest.raises(ValueError, match="'counts', 'tpm' with sheet="):
        read_expression(path)
    for decimal in (None, ".", ","):
        assert read_expression(path, sheet="tpm", decimal=decimal).at["a", "7157"] == 1.234


def test_estimated_counts_make_a_cube(write):
    path = write("gene_id\tgene_name\ta\tb\ng1\tA\t723.0\t10.5\ng2\tB\t0\t99.25\n")
    samples = pd.DataFrame({"group": ["y", "x"]}, index=["b", "a"])
    cube = Cube.from_counts(read_expression(path), samples, condition="group")
    assert cube.counts.sel(sample="b", gene="g2").item() == 99.25


def test_htseq_files_are_matched_by_gene_and_named_by_file(write):
    first = write("g1\t1\ng2\t2\n__no_feature\t9\n", "s1.htseq.counts.txt")
    second = write(gzip.compress(b"g2\tB\t4\ng1\tA\t3\n__no_feature\t\t9\n"), "s2_counts.tsv.gz")
    frame = read_expression([first, second])
    assert frame.to_dict("index") == {"s1": {"g1": 1, "g2": 2}, "s2": {"g1": 3, "g2": 4}}
    assert list(read_expression({"x": second, "y": first})["g1"].items()) == [("x", 3), ("y", 1)]
    with pytest.raises(ValueError, match="only one has 'g2'"):
        read_expression([first, write("g1\t1\n", "short.txt")])
    with pytest.raises(ValueError, match="more than once"):
        read_expression([first, first])


def test_star_needs_the_strand(write):
    paths = [write(STAR, "s1_ReadsPerGene.out.tab"), write(STAR, "s2.ReadsPerGene.out.tab")]
    with pytest.raises(ValueError, match=r"'forward' \(3 reads\), 'reverse' \(47 reads\)"):
        read_expression(paths)
    for strand, counts in {"unstranded": [30, 20], "forward": [1, 2], "reverse": [29, 18]}.items():
        frame = read_expression(paths, strand=strand)
        assert list(frame.index) == ["s1", "s2"]
        assert frame.to_numpy().tolist() == [counts, counts]


def test_salmon_files_give_their_counts_and_are_named_by_folder(write):
    text = "Name\tLength\tEffectiveLength\tTPM\tNumReads\ng1\t900\t750.5\t3.2\t12.500\n"
    frame = read_expression([write(text, f"{name}/quant.genes.sf") for name in ("a", "b")])
    assert frame["g1"].to_dict() == {"a": 12.5, "b": 12.5}


def test_bad_arguments_are_named(write):
    path = write(CLEAN)
    for option in ({"decimal": ";"}, {"strand": "yes"}, {"strand": "reverse"}, {"sheet": "x"}):
        with pytest.raises(ValueError, match=next(iter(option))):
            read_expression(path, **option)
    with pytest.raises(ValueError, match="empty list"):
        read_expression([])
    with pytest.raises(TypeError, match="got DataFrame"):
        read_expression(EXPECTED)


def test_a_spoilt_first_count_does_not_make_a_header(write):
    with pytest.raises(ValueError, match=r"line 1: '#REF!' .* is not a number"):
        read_expression(write("ENSG01\t#REF!\nENSG02\t5\n__no_feature\t9\n"))


@pytest.mark.parametrize("name", ["S", "Tx", "PR", "Target", "External"])
def test_part_of_an_annotations_name_is_a_sample(write, recwarn, name):
    assert list(read_expression(write(f"gene,G1,{name}\nx,1,2\n")).index) == ["G1", name]
    assert not recwarn


@pytest.mark.parametrize(
    ("header", "samples", "words"),
    [
        ("a,GC,b", ["a", "GC", "b"], "'GC' .* is read as a sample"),
        ("Length,GC,b", ["b"], "'GC' .* is set aside"),
        ("a,Total,b", ["a", "b"], "'Total' .* is set aside"),
        ("a,Protein,b", ["a", "b"], "'Protein' .* is set aside"),
        ("Start,Length,b", ["b"], "'Start' .* is set aside"),
    ],
)
def test_an_ambiguous_column_gets_a_warning_until_it_is_settled(
    write, recwarn, header, samples, words
):
    path, names = write(f"gene,{header}\nx,1,2,3\n"), header.split(",")
    assert list(read_expression(path, samples=names).index) == names
    assert list(read_expression(path, ignore=names[:2]).index) == ["b"]
    assert not recwarn
    with pytest.warns(UserWarning, match=words):
        assert list(read_expression(path).index) == samples


def test_homers_annotation_is_no_sample(write, recwarn):
    path = write("Transcript/RepeatID,chr,start,end,Length,Copies,a\nNM_1,chr1,1,5,4,1,3\n")
    assert read_expression(path).to_dict() == {"NM_1": {"a": 3}}
    assert not recwarn


def test_a_file_without_a_header_keeps_its_first_gene(write):
    rest = "ENSG02\tTNMD\t3\n"
    assert read_expression(write("ENSG01\tTSPAN6\t10\n" + rest)).to_dict("index") == {
        "table": {"ENSG01": 10, "ENSG02": 3}
    }
    frame = read_expression(write("ENSG01\tTSPAN6\t\n" + rest))
    np.testing.assert_array_equal(frame, [[np.nan, 3]])
    assert list(read_expression(write("locus,symbol,1,2\nx,A,3,4\n")).index) == ["1", "2"]


def test_a_formula_needs_its_saved_value(workbook):
    path = workbook(counts=[["gene", "a", "b"], ["x", 1, "=1+1"], ["y", 2, '=""']])
    with pytest.raises(ValueError, match="formula in C2 has no saved value"):
        read_expression(path)
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, xml in parts.items():
            xml = xml.replace(b"1+1</f>", b"1+1</f><v>2</v>")
            book.writestr(name, xml.replace(b'r="C3"', b'r="C3" t="str"'))
    np.testing.assert_array_equal(read_expression(path).loc["b"], [2, np.nan])


@pytest.mark.parametrize("title", [",gene", "gene.1", "symbol", ","])
def test_tables_side_by_side_must_line_up(write, title):
    gap = "," * title.count(",")
    header = f"gene,s1,s2,{title},s3,s4\n"
    with pytest.raises(ValueError, match=r"line 2: .* second table, which has 'MYC' where"):
        read_expression(write(f"{header}TP53,1,2,{gap}MYC,30,40\nMYC,3,4,{gap}TP53,10,20\n"))
    frame = read_expression(write(f"{header}TP53,1,2,{gap}TP53,10,20\nMYC,3,4,{gap}MYC,30,40\n"))
    assert frame["TP53"].to_dict() == {"s1": 1, "s2": 2, "s3": 10, "s4": 20}


def test_samples_named_as_the_genes_column_are_no_second_table(write):
    assert read_expression(write("ID,ID.1,ID.2\n7,1,2\n9,7,4\n5,0,1\n")).shape == (2, 3)


def test_text_in_a_workbook_is_as_ambiguous_as_in_a_text_file(workbook):
    path = workbook(counts=[["gene", "a", "b"], ["x", 701, "1.099"], ["y", 2.125, 3]])
    with pytest.raises(ValueError, match=r"row 2: '1\.099' is ambiguous"):
        read_expression(path)
    assert read_expression(path, decimal=",").to_dict("list") == {"x": [701, 1099], "y": [2.125, 3]}
    for settled in (["x", 701, 1.099], ["x", 701, "1.099", "0.5"]):
        path = workbook(counts=[["gene", *"abc"[: len(settled) - 1]], settled])
        assert read_expression(path).at["b", "x"] == 1.099


def test_rows_without_a_name_in_the_first_column_are_counted(write):
    path = write("Hugo_Symbol,Entrez_Gene_Id,s1\n,900001,0\n,,7\nGEN1,1,3.5\n,900001,2\n")
    frame = read_expression(path, gene_names="Hugo_Symbol")
    assert frame.to_dict() == {"GEN1": {"s1": 3.5}}
    assert frame.attrs["ignored_rows"] == ["900001", "900001", "line 3"]
    with pytest.raises(ValueError, match="gene_names='Hugo_Symbol'"):
        read_expression(path)


def test_a_row_may_leave_off_text_but_no_number(write):
    assert read_expression(write("gene,a,note\nx,1,fine\ny,2\n")).to_numpy().tolist() == [[1, 2]]
    with pytest.raises(ValueError, match=r"line 3: .* has 2 cells"):
        read_expression(write("gene,a,Length\nx,1,900\ny,800\n"))


@pytest.mark.parametrize(
    "content",
    [
        "g1\tA\tcoding\t10\ng2\tB\tlncRNA\t3\n",
        "TP53\tA\tcoding\t10\nMYC\tB\tlncRNA\t3\n__no_feature\t\t\t9\n",
        "TP53\tX\t1\t10\nMYC\t17\t2\t3\n__no_feature\t\t\t9\n",
    ],
)
def test_htseq_counts_follow_any_attributes(write, content):
    frame = read_expression(write(content, "s1.txt"))
    assert frame.T.to_dict("list") == {"s1": [10, 3]}
    assert frame.attrs["ignored_columns"] == ["attribute_1", "attribute_2"]


def test_htseq_counts_of_several_samples_need_a_header(write):
    with pytest.raises(ValueError, match="Add a header"):
        read_expression(write("g1\tA\t1\t10\ng2\tB\t2\t3\n__no_feature\t\t8\t9\n"))


@pytest.mark.parametrize(
    "top", ["#1.2\n2\t1\nName\tDescription", "#1.3\n2\t1\t1\t0\nid\tsymbol", "id\tgene"]
)
@pytest.mark.parametrize("first", [0, 1])
def test_row_numbers_are_no_genes(write, top, first):
    path = write(f"{top}\ta\n{first}\tTP53\t5\n{first + 1}\tMYC\t6\n")
    assert read_expression(path).loc["a"].to_dict() == {"TP53": 5, "MYC": 6}


@pytest.mark.parametrize("description", ["na", "a kinase"])
def test_a_numbered_gct_file_without_names_needs_a_choice(write, description):
    path = write(f"#1.2\n2\t1\nName\tDescription\ta\n1\t{description}\t5\n2\tna\t6\n")
    with pytest.raises(ValueError, match=r"'Name' numbers the rows.* gene_names="):
        read_expression(path)
    assert list(read_expression(path, gene_names="Name").columns) == ["1", "2"]


@pytest.mark.parametrize(
    ("program", "header"),
    [
        ("DESeq2", "baseMean,log2FoldChange,lfcSE,stat,pvalue,padj"),
        ("edgeR", "logFC,logCPM,F,PValue,FDR"),
        ("limma", "logFC,AveExpr,t,P.Value,adj.P.Val,B"),
        ("Seurat", "p_val,avg_log2FC,pct.1,pct.2,p_val_adj"),
        ("scanpy", "scores,logfoldchanges,pvals,pvals_adj"),
    ],
)
def test_a_table_of_results_is_named(write, program, header):
    statistics = header.split(",")
    path = write(f",{header},s1\nTP53,{'0.5,' * len(statistics)}7\n")
    with pytest.raises(ValueError, match=f"results, as {program} writes them"):
        read_expression(path)
    for choice in ({"ignore": statistics}, {"samples": ["s1"]}):
        assert read_expression(path, **choice).to_dict() == {"TP53": {"s1": 7}}
