"""Gene maps from tables, CHIP files and GTF."""

import gzip

import pytest

import cytepool as cp

TABLE = "ensgene,entrez,symbol\nENSG01,7,A\nENSG01,8,A\nENSG02,NA,B\nENSG03,9,\nENSG04,7,C\n"
GTF = """#!genome-build GRCh38
1\ts\tgene\t1\t9\t.\t+\t.\tgene_id "ENSG01.5"; havana_gene_name "X"; gene_name "A";
1\ts\texon\t1\t9\t.\t+\t.\tgene_id "ENSG01.5"; transcript_id "ENST01.1"; gene_name "A";
Y\ts\tgene\t1\t9\t.\t+\t.\tgene_id "ENSG01.5_PAR_Y"; gene_name "A";
1\ts\tgene\t1\t9\t.\t+\t.\tgene_id "ENSG02.1"; gene_type "lncRNA";
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="map.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        gene_map = cp.read_gene_map(tmp_path / name, **options)
        return {old: " ".join(new) for old, new in gene_map.items()}

    return read


def test_a_table_with_repeats_and_gaps(read):
    assert read(TABLE, source="ensgene") == {"ENSG01": "A", "ENSG02": "B", "ENSG04": "C"}
    assert read(TABLE, source="entrez") == {"7": "A C", "8": "A"}
    assert read(TABLE, source="symbol", target="entrez") == {"A": "7 8", "C": "7"}
    with pytest.raises(ValueError, match=r"'ensgene', 'entrez', 'symbol'.*source="):
        read(TABLE)
    with pytest.raises(ValueError, match="Did you mean 'entrez'"):
        read(TABLE, source="Entrez")


@pytest.mark.parametrize(
    "text",
    [
        "Gene stable ID\tGene name\nENSG01\tA\nENSG02\tB\nENSG03\t\n",
        "symbol;id\r\nA;ENSG01\r\nB;ENSG02\r\n",
        '"","symbol"\n"ENSG01","A"\n"ENSG02","B"\n',
        '"","id","symbol"\n"1","ENSG01","A"\n"2","ENSG02","B"\n',
        "ENSG01\tA\tGene Expression\nENSG02\tB\tGene Expression\n",
        'Probe Set ID\tGene Symbol\tGene Title\nENSG01\tA\t"open\nENSG02\tB\nENSG03\t---\tx\n',
    ],
)
def test_columns_that_need_no_naming(read, text):
    assert read(text) == {"ENSG01": "A", "ENSG02": "B"}


def test_the_direction_between_species_must_be_named(read):
    text = "human,mouse\nCCL5,Ccl5\nTP53,Trp53\n"
    assert read(text, source="mouse") == {"Ccl5": "CCL5", "Trp53": "TP53"}
    with pytest.raises(ValueError, match="source="):
        read(text)


def test_cells_that_join_names(read):
    text = "symbol\tprevious\nA\tA1|A2\nB /// C\tB1, B2\nPIP1;2\tP\nD\t\n"
    assert read(text) == {"A1": "A", "A2": "A", "B1": "B C", "B2": "B C", "P": "PIP1;2"}


def test_gtf(read):
    packed = gzip.compress(GTF.encode())
    assert read(GTF, "a.gtf") == read(packed, "a.gtf.gz") == {"ENSG01": "A"}
    assert read(GTF, "a.gtf", source="transcript_id") == {"ENST01": "A"}
    with pytest.raises(ValueError, match=r"'gene_id', 'gene_type'.*target="):
        read(GTF, "a.gtf", target="symbol")
    with pytest.raises(ValueError, match="cut short"):
        read(packed[:-20], "a.gtf.gz")


def test_a_table_without_a_header_loses_no_row(read):
    pairs = [("AAK1", "Aak1"), ("BRD4", "Brd4"), ("TP53", "Trp53"), ("ZYX", "Zyx")]
    wanted = {mouse: human for human, mouse in pairs}
    mgi = "".join(
        f"{human}\t  1{n}\t500{n}\t{mouse}\t  MGI:9{n}\t\t\n"
        for n, (human, mouse) in enumerate(pairs)
    )
    assert read(mgi, source="4", target="1") == wanted
    plain = "".join(f"{mouse},{human}\n" for human, mouse in pairs)
    with pytest.raises(ValueError, match="no header, give the columns' numbers"):
        read(plain)
    assert read(plain, source=1, target=2) == wanted


@pytest.mark.parametrize("written", ["7157.0", '"7,157"', "7 157", "7.157e+03"])
def test_entrez_numbers_are_whole(read, written):
    text = f"id,entrez\nENSG01,{written}\nENSG02,\n"
    assert read(text, source="id", target="entrez") == {"ENSG01": "7157"}
    assert read(text, source="entrez", target="id") == {"7157": "ENSG01"}
