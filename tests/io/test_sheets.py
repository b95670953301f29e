"""Sheets of nf-core, SDRF and GCT."""

import pytest

from cytepool import read_samples

LANES = "sample,fastq_1,condition\nm1,m1_1.fq.gz,sham\nm1,m1_2.fq.gz,sham\nm2,m2_1.fq.gz,drug\n"
SDRF = """Source Name|Characteristics[age]|Unit[time unit]|Protocol REF|Protocol REF|Assay Name|\
Factor Value[compound]
m1|3|week|P-1|P-2|a1|sham
m1|3|week|P-1|P-2|a2|sham
m2|5|week|P-1|P-2|a3|drug
""".replace("|", "\t")
GCT = """#1.3
2 4 1 2
id symbol w x y z
arm na sham sham drug drug
dose na -666 na 0.5 2
p1 GEN1 1.5 2.5 3.5 4.5
p2 GEN2 5.1 6.1 7.1 8.1
""".replace(" ", "\t")


@pytest.mark.parametrize("content", [LANES, LANES.replace("1.fq.gz,sham", "1.fq.gz,NA")])
def test_a_samples_lanes_become_one_row(write, content):
    samples = read_samples(write(content))
    assert samples.to_dict() == {"condition": {"m1": "sham", "m2": "drug"}}
    assert samples.attrs["ignored_columns"] == ["fastq_1"]


@pytest.mark.parametrize(
    "content", ["sample,group\na,x\na,y\n", "sample,lane,group\na,1,x\na,1,y\nb,2,y\n"]
)
def test_a_name_twice_without_two_runs_is_refused(write, content):
    with pytest.raises(ValueError, match="line 3: The sample 'a' occurs more than once"):
        read_samples(write(content))


@pytest.mark.parametrize("spell", [str, str.lower])
def test_sdrf_gives_a_row_a_source(write, spell):
    samples = read_samples(write(spell(SDRF)))
    assert samples.T.to_dict("list") == {"m1": [3, "week", "sham"], "m2": [5, "week", "drug"]}
    assert samples.attrs["ignored_columns"] == [spell("Protocol REF"), spell("Assay Name")]


def test_sdrf_keeps_numbers_of_different_units_apart(write):
    samples = read_samples(write(SDRF.replace("5\tweek", "3\tmonth")))
    assert samples["Characteristics[age]"].tolist() == ["3 week", "3 month"]


def test_sources_that_span_a_factor_are_not_taken_for_the_samples(write):
    path = write(SDRF.replace("a2\tsham", "a2\tdrug"))
    with pytest.raises(ValueError, match=r"compound\]' differs .* sample=.*'Assay Name'"):
        read_samples(path)
    compounds = read_samples(path, sample="Assay Name")["Factor Value[compound]"]
    assert compounds.to_dict() == {"a1": "sham", "a2": "drug", "a3": "drug"}


def test_a_gct_file_gives_its_samples_annotation(write):
    samples = read_samples(write(GCT))
    assert samples["arm"].to_dict() == {"w": "sham", "x": "sham", "y": "drug", "z": "drug"}
    assert samples["dose"].dropna().to_dict() == {"y": 0.5, "z": 2}
    with pytest.raises(ValueError, match="nothing about its samples"):
        read_samples(write("#1.2\n1\t1\nName\tDescription\ta\nx\tna\t1\n"))


def test_the_reserved_words_of_sdrf_are_missing(write):
    rows = ["m4|not available|Not Applicable|P-1|P-2|a4|not applicable", "m2|anonymized||||a5|"]
    path = write(SDRF + "".join(f"{row}\n" for row in rows).replace("|", "\t"))
    samples = read_samples(path)
    assert samples["Characteristics[age]"].dropna().to_dict() == {"m1": 3, "m2": 5}
    assert samples["Factor Value[compound]"].dropna().to_dict() == {"m1": "sham", "m2": "drug"}
    as_written = read_samples(path, text="Factor Value[compound]")
    assert as_written.at["m4", "Factor Value[compound]"] == "not applicable"
