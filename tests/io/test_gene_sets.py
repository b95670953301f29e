import gzip

import pandas as pd
import pytest
from xopen import xopen

from cytepool import GeneSets, read_gene_sets

SETS = {"cell cycle": ["NA", "007"], "B": ["7157"]}
GMT = "cell cycle\t\tNA\t007\nB\tabout B\t7157\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gmt", GMT),
        ("a.GMT.gz", gzip.compress(GMT.encode(), mtime=0)),
        ("a.gmt.txt", GMT.replace("\n", "\t\t\r\n\r\n").encode("utf-16")),
        ("a.gmt", "# a comment\n" + GMT.replace("\t", " \t ")),
        ("a.gmt", GMT + "cell cycle\tagain\t007\tNA\tNA\n"),
        ("a.gmt", GMT.replace("about B", '"an open quote')),
        ("a.gmt", '"cell cycle"\t""\t"NA"\t"007"\n"B"\t"x"\t"7157"\n'),
        ("a.gmt", "cell cycle\t\tNA,1.0\t007,1.0\nB\t\t7157,1.0\n"),
        ("a.gmx", "cell cycle\tB\nna\tna\nNA\t7157\n007\n"),
        ("a.gmx", "cell cycle\tB\t\n\t\t\nNA\t\t\n007\t7157\t\n"),
        ("a.json", '{"cell cycle": {"geneSymbols": ["NA", "007"]}, "B": [7157]}'),
        ("a.csv", "source,target\ncell cycle,NA\nB,7157\ncell cycle,007\n"),
        ("a.csv", "Sets\nTarget;Source;Weight\nNA;cell cycle;1\n007;cell cycle;1,0\n7157;B;1\n"),
    ],
)
def test_every_format_gives_the_same_sets(write, name, content):
    assert read_gene_sets(write(content, name)) == SETS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gmt", GMT + "B\t\tMYC\n", "line 3: Two different sets are named 'B'"),
        ("a.gmx", "B\tB\nna\tna\nx\ty\n", "Two different sets"),
        ("a.json", '{"B": ["x"], "B": ["y"]}', "Two different sets"),
        ("a.gmt", "A\tTP53\tMDM2\nB\tMYC\tMAX\tTP53\n", "descriptions 'TP53' are genes"),
        ("a.gmx", "A\tB\nTP53\tMYC\nMDM2\tTP53\n", "descriptions 'TP53' are genes"),
        ("a.gmt", GMT + "C\t\tTP53,MDM2\n", "'TP53,MDM2' is not one gene"),
        ("a.gmt", "A\t\tTP53,0.5\tMYC,1.0\n", "Weights need a long table"),
        ("a.grp", "TP53, MDM2, BAX\nMYC\n", "commas join"),
        ("a.gmt", "B about MYC\n", "has no tab"),
        ("a.gmt", "\tabout\tMYC\n", "has no name"),
        ("a.gmt", "B\tMYC\n", "holds no genes"),
        ("a.gmx", "A,B\nna,na\nx,y\n", "tabs between"),
        ("a.grp", "MYC\tTP53\n", "one gene a line"),
        ("a.json", '{"B": ["x"', "not valid JSON"),
        ("a.json", '{"B": {"genes": ["x"]}}', "no list of gene names"),
        ("a.txt", GMT, "format='gmt'"),
        ("a.csv", "source,target,weight\nA,x,NA\n", "line 2: The weight 'NA'"),
        ("a.csv", "source,target,weight\nA,x,1\nA,x,2\n", "two different weights"),
        ("a.csv", "source,target,mor\nA,x,-1\n", "weight='mor'"),
        ("a.csv", "source,target\nA,y\n,x\n", "line 3: The column 'source' is empty"),
        ("a.csv", "source,target\nA,\nB,\n", "holds no genes"),
        ("a.csv", "source,target,weight\nA,x,1\nA,y,\n", "line 3: The column 'weight' is empty"),
        ("a.csv", "source,target,is_inhibition\nA,x,maybe\n", "true or false; it has 'maybe'"),
        ("a.csv", "source,target,mode\nA,x,Up\nA,y,Down\n", "weight='mode'"),
        ("a.gmt", "A\t\tCD4+\tCD4-\n", "a.gmt: .*'CD4' two different weights or signs"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_gene_sets(write(content, name))


def test_descriptions_are_kept(write):
    assert read_gene_sets(write(GMT), format="gmt").descriptions == {"B": "about B"}


def test_excels_quotes_are_removed(write):
    assert list(read_gene_sets(write('"a, b"\t\tMYC\n', "a.gmt"))) == ["a, b"]


def test_grp_is_named_by_its_file_or_as_msigdb_does(write):
    assert read_gene_sets(write("# mine\nMYC\n\nNA\n", "up.v1.grp")) == {"up.v1": ["MYC", "NA"]}
    assert read_gene_sets(write("UP\n# https://example.org\nMYC\n", "x.grp")) == {"UP": ["MYC"]}


def test_a_long_tables_columns_can_be_named(write):
    path = write("tf;gene;mor\nA;x;-0,5\n")
    options = {"source": "tf", "target": "gene"}
    assert read_gene_sets(path, weight="mor", **options).weights("A") == {"x": -0.5}
    assert not read_gene_sets(path, weight=None, **options).is_weighted
    assert read_gene_sets(path, source="TF", target="Gene", weight="MoR") == {"A": {"x": -0.5}}
    with pytest.raises(ValueError, match="weight='w' is not a column"):
        read_gene_sets(path, weight="w", **options)


def test_a_workbook_can_hold_a_set_in_each_column(workbook):
    path = workbook(sets=[["cell cycle", "B"], [], ["NA", 7157], ["007"]])
    assert read_gene_sets(path, format="gmx") == SETS


@pytest.mark.parametrize(
    ("name", "layout"),
    [("a.gmt", "{0}\t\t{0}\n"), ("a.gmx", "{0}\nna\n{0}\n"), ("a.json", '{{"{0}": ["{0}"]}}')],
)
def test_accents_are_composed_as_in_tables(write, name, layout):
    assert read_gene_sets(write(layout.format("e\u0301"), name)) == {"\u00e9": ["\u00e9"]}


@pytest.mark.parametrize("content", ["A\tTP53\tMDM2\n", "A\tENSG01\tENSG02\nB\tENSG03\tENSG04\n"])
def test_descriptions_that_only_look_like_genes_get_a_warning(write, content):
    with pytest.warns(UserWarning, match="look like genes"):
        read_gene_sets(write(content, "a.gmt"))


@pytest.mark.parametrize("texts", [("MYC", "TP53"), ("WP78", "WP534"), ("CP", "CP"), ("NA", "x")])
def test_short_descriptions_are_not_taken_for_genes(write, recwarn, texts):
    content = "MYC_UP\t{}\tTP53\tCP\nTP53_UP\t{}\tMYC\tNA\tPIP1,2\n".format(*texts)
    assert tuple(read_gene_sets(write(content, "a.gmt")).descriptions.values()) == texts
    assert not recwarn


@pytest.mark.parametrize("ending", ["gz", "xz", "bz2", "zst"])
def test_a_compressed_grp_is_named_without_its_endings(tmp_path, ending):
    with xopen(tmp_path / f"s.grp.{ending}", "w", threads=0) as file:
        file.write("MYC\n")
    assert read_gene_sets(tmp_path / f"s.grp.{ending}") == {"s": ["MYC"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gmt", "s\tna\tGEN11+\tGEN13-\tHLA-A\n"),
        ("a.gmt", "s\tna\tGEN11 +\tGEN13\N{MINUS SIGN}\tHLA-A\tGEN11\n"),
        ("a.gmx", "s\nna\nGEN11+\nGEN13-\nHLA-A\n"),
        ("s.grp", "GEN11+\nGEN13-\nHLA-A\n"),
        ("a.json", '{"s": ["GEN11+", "GEN13-", "HLA-A"]}'),
        ("a.csv", "source,target\ns,GEN11+\ns,GEN13-\ns,HLA-A\n"),
        ("a.csv", 'source,target\ns,"GEN11+, GEN13-, HLA-A"\n'),
    ],
)
def test_suffixes_are_signs_in_every_format(write, name, content):
    path = write(content, name)
    assert read_gene_sets(path).weights("s") == {"GEN11": 1, "GEN13": -1, "HLA-A": 1}
    assert read_gene_sets(path, weight=None).weights("s") == {"GEN11": 1, "GEN13": 1, "HLA-A": 1}
    literal = read_gene_sets(path, as_written=True)
    assert not literal.is_weighted
    assert "GEN13" not in literal["s"]


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("True", "False"), ("1E+00", "0.0")])
@pytest.mark.parametrize(
    "titles", ["is_stimulation\tis_inhibition", "Is Stimulation\tis.inhibition"]
)
def test_omnipaths_repressed_targets_fall(write, yes, no, titles):
    path = write(f"source\ttarget\t{titles}\nMYC\tTERT\t{yes}\t{no}\nMYC\tCDKN1A\t{no}\t{yes}\n")
    for sets in (read_gene_sets(path), GeneSets.from_frame(pd.read_table(path))):
        assert sets.weights("MYC") == {"TERT": 1, "CDKN1A": -1}


def test_targets_without_one_sign_are_set_aside_and_counted(write):
    path = write(
        "source,target,is_stimulation,is_inhibition,consensus_stimulation,consensus_inhibition\n"
        "A,settled,1,1,0,1\nA,both,1,1,1,1\nA,neither,0,0,0,0\n"
        "A,twice,1,0,1,0\nA,twice,0,1,0,1\nA,up,0,0,0,0\nA,up,1,0,1,0\n"
    )
    with pytest.warns(UserWarning, match="3 targets .* 'both in A', 'neither in A', 'twice in A'"):
        assert read_gene_sets(path).weights("A") == {"settled": -1, "up": 1}
    assert read_gene_sets(path, weight=None) == {"A": ["settled", "both", "neither", "twice", "up"]}


def test_signs_may_be_words(write):
    path = write("source,target,mode\nA,x,Activation\nA,y,Repression\n")
    assert read_gene_sets(path, weight="mode").weights("A") == {"x": 1, "y": -1}


@pytest.mark.parametrize("joint", [",", ", ", ";", "/", " /// "])
def test_a_cell_may_join_genes(write, joint):
    alpha, beta = ["GEN1", "GEN2", "GEN3"], ["T", "GEN5"]
    path = write(
        f'tissue,cell,genes\nblood,Alpha cells,"{joint.join(alpha)}"\n'
        f'blood,Beta cells,"{joint.join(beta)}"\nblood,Gamma cells,GEN6\n'
    )
    wanted = {"Alpha cells": alpha, "Beta cells": beta, "Gamma cells": ["GEN6"]}
    assert read_gene_sets(path, source="cell", target="genes") == wanted
    assert GeneSets.from_frame(pd.read_csv(path), source="cell", target="genes") == wanted


def test_joined_genes_share_their_rows_weight(write):
    path = write("source\ttarget\tweight\nA\t['x1', 'x2']\t-2\nA\t7157,4609,\t1\n")
    assert read_gene_sets(path).weights("A") == {"x1": -2, "x2": -2, "7157": 1, "4609": 1}


@pytest.mark.parametrize(
    "name",
    ["PIP1;2", "CYCD3;10", "CD16/32", "PC(16:0/18:1)", "N,N-dimethylglycine", "a virus, whole"],
)
def test_a_name_with_a_separator_stays_whole(write, name):
    assert read_gene_sets(write(f"source\ttarget\nA\t{name}\nA\tMYC\n"))["A"] == (name, "MYC")


@pytest.mark.parametrize("blank", ["", "-", "#N/A"])
def test_rows_without_a_gene_are_set_aside_and_counted(write, blank):
    path = write(
        f"cell,marker,Symbol\nAlpha cells,GEN1,GEN1\nAlpha cells,some antigen,{blank}\n"
        f"Beta cells,GEN2,GEN2\nGamma cells,a lectin,{blank}\n"
    )
    with pytest.warns(UserWarning, match="2 rows .* line 3, 5. .* nothing of 'Gamma cells'"):
        sets = read_gene_sets(path, source="cell", target="Symbol")
    assert sets == {"Alpha cells": ["GEN1"], "Beta cells": ["GEN2"]}


@pytest.mark.parametrize(
    "genes",
    [
        {"AB,CD": 1},
        {"PIP1,2": 1, "TP53,1.0": 1, "1,25-dihydroxyvitamin D3": -1},
        {"CD8A": 1, "CD4": -1},
        {"NAD+": 1, "Cl-": 1, "H+": -1, "---": 1},
    ],
)
def test_a_written_gmt_keeps_commas_and_signs(tmp_path, genes):
    GeneSets({"growth, early": genes}).write_gmt(tmp_path / "a.gmt")
    assert read_gene_sets(tmp_path / "a.gmt").weights("growth, early") == genes


def test_a_long_table_with_unnamed_columns(tmp_path):
    (tmp_path / "sets.csv").write_text("source,target,,\nTF,A,x,y\nTF,B,x,y\n")
    assert read_gene_sets(tmp_path / "sets.csv")["TF"] == ("A", "B")
