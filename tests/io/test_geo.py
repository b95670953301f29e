import numpy as np
import pytest

from cytepool import read_expression, read_samples

SERIES = """!Series_title\t"An invented study, of 5" disks"
!Series_geo_accession\t"GSE0"

!Sample_title\t"sham 1"\t"sham 2"\t"drug 1"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"arm: sham"\t"arm: sham"\t"arm: drug"
!Sample_characteristics_ch1\t"age: 40"\t"age: 51"\t"age: 38"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"1_at"\t7.1\t7.2\t8.3
"2_at"\t5.5\tnull\t5.7
!series_matrix_table_end
"""
DATA_SET = """^DATABASE = Geo
^DATASET = GDS0
!dataset_title = An invented study
^SUBSET = GDS0_1
!subset_description = sham, early
!subset_sample_id = GSM1
!subset_type = agent
^SUBSET = GDS0_2
!subset_description = 035
!subset_sample_id = GSM2,GSM1
!subset_type = individual
^DATASET = GDS0
#ID_REF = probe
#GSM1 = Value for GSM1: first; src: liver
#GSM2 = Value for GSM2: second; src: liver
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGI
1_at\tGEN1\t1.5\t2.5\t4507
2_at\tGEN2\t3.5\t4.5
!dataset_table_end
"""


@pytest.mark.parametrize("form", ["tabs", "commas", "workbook"])
def test_a_series_matrix_gives_its_table_and_its_samples(write, workbook, form):
    path = write(SERIES.replace("\t", "," if form == "commas" else "\t"))
    if form == "workbook":
        path = workbook(series=[line.split("\t") for line in SERIES.replace('"', "").split("\n")])
    frame, samples = read_expression(path), read_samples(path)
    assert list(frame.index) == list(samples.index) == ["GSM1", "GSM2", "GSM3"]
    assert list(frame.columns) == ["1_at", "2_at"]
    np.testing.assert_array_equal(frame.T, [[7.1, 7.2, 8.3], [5.5, np.nan, 5.7]])
    assert samples.to_dict("list") == {
        "title": ["sham 1", "sham 2", "drug 1"],
        "arm": ["sham", "sham", "drug"],
        "age": [40, 51, 38],
    }
    assert "!Sample_title" in frame.attrs["ignored_lines"]
    assert samples.attrs["ignored_lines"][:2] == ["!Series_title", "!Series_geo_accession"]


def test_characteristics_go_by_their_names_and_not_by_their_lines(write):
    text = SERIES.replace('"arm: sham"\t"arm: drug"', '"age: 51"\t"smoker"')
    text = text.replace('"age: 51"\t"age: 38"', '""\t"time: 12:30"')
    text += '!Sample_characteristics_ch2\t"arm: pool"\t"arm: pool"\t"arm: pool"\n'
    samples = read_samples(write(text), sample="title")
    assert samples["age"].dropna().to_dict() == {"sham 1": 40, "sham 2": 51}
    assert samples.loc["drug 1"].dropna().to_dict() == {
        "geo_accession": "GSM3",
        "characteristics": "smoker",
        "time": "12:30",
        "arm_ch2": "pool",
    }


def test_the_table_alone_may_keep_its_last_line(write):
    frame = read_expression(write(SERIES.partition("table_begin\n")[2]))
    assert frame.shape == (3, 2)
    assert frame.attrs["ignored_lines"] == ["!series_matrix_table_end"]


def test_a_series_without_values_is_only_a_sheet(write):
    path = write("".join(line for line in SERIES.splitlines(True) if "_at" not in line))
    with pytest.raises(ValueError, match="supplementary files"):
        read_expression(path)
    assert len(read_samples(path)) == 3


def test_a_data_set_gives_its_table_and_its_subsets(write):
    path = write(DATA_SET)
    frame = read_expression(path, gene_names="IDENTIFIER")
    assert frame.to_dict("list") == {"GEN1": [1.5, 2.5], "GEN2": [3.5, 4.5]}
    assert frame.attrs["ignored_columns"] == ["ID_REF", "GI"]
    assert read_samples(path).fillna("").to_dict("index") == {
        "GSM1": {"title": "first", "agent": "sham, early", "individual": "035"},
        "GSM2": {"title": "second", "agent": "", "individual": "035"},
    }


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_expression, SERIES.partition('"2_at"')[0], "line 8: .* cut short"),
        (read_expression, SERIES.partition("!series_matrix")[0], "cut short"),
        (read_expression, SERIES.replace("7.2", "x"), "line 10: 'x'"),
        (read_expression, SERIES * 2, "second table"),
        (read_expression, "^SERIES = GSE0\n^SAMPLE = GSM1\n", "series matrix"),
        (read_samples, SERIES.replace('\t"age: 38"', ""), "line 7: .* 2 values for 3 samples"),
        (read_samples, SERIES.replace("Sample_geo", "Sample_"), "!Sample_geo_accession"),
        (read_samples, DATA_SET.replace("!subset_type = agent\n", ""), "lacks its type"),
    ],
)
def test_a_damaged_or_other_file_of_geo_is_refused(write, read, content, message):
    with pytest.raises(ValueError, match=message):
        read(write(content))
