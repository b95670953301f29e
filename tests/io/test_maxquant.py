import re

import pytest

from cytepool import read_expression

GROUPS = """Protein IDs|Gene names|Peptides a|Score|Intensity|Intensity a|Intensity H 1|iBAQ|\
iBAQ peptides|iBAQ a|iBAQ H 1|LFQ intensity a|LFQ intensity H 1|Only identified by site|Reverse|\
Potential contaminant|id|Site IDs
P1;P9|GEN1;GEN1L|3|9.5|30|10|20|3|10|1|2|100|0||||0|4;5
P2||3|9.5|70|30|40|7|10|3|4|300|400||||1
P3|GEN3|3|9.5|2|1|1|2|1|1|1|1|1|+|||2
REV__P4||3|9.5|2|1|1|2|1|1|1|1|1||+||3
P5;CON__P5|KRT1|3|9.5|2|1|1|2|1|1|1|1|1|||+|4
""".replace("|", "\t")
EARLY = "Protein IDs,LFQ intensity a,LFQ intensity b,id,Site IDs\nP1,1000,2000,0,4;5\nP2,3000,0,1\n"


def one_row(write, columns):
    numbers = ",".join(map(str, range(len(columns))))
    return write(f"Protein IDs,{','.join(columns)}\nP1,{numbers}\n")


def test_lfq_intensities_are_read_without_the_flagged_rows(write):
    frame = read_expression(write(GROUPS))
    assert list(frame.index) == ["LFQ intensity a", "LFQ intensity H 1"]
    assert frame.fillna(-1).to_dict("list") == {"P1;P9": [100, -1], "P2": [300, 400]}
    assert frame.attrs["ignored_rows"] == [
        "P3 (Only identified by site)",
        "REV__P4 (Reverse)",
        "P5;CON__P5 (Potential contaminant)",
    ]


def test_groups_without_a_gene_are_set_aside(write):
    frame = read_expression(write(GROUPS), gene_names="Gene names")
    assert frame.fillna(-1).to_dict("list") == {"GEN1;GEN1L": [100, -1]}
    assert frame.attrs["ignored_rows"][0] == "P2"


@pytest.mark.parametrize(
    ("choice", "values"),
    [
        ({"quantity": "iBAQ"}, [[1, 3], [2, 4]]),
        ({"quantity": "intensity"}, [[10, 30], [20, 40]]),
        ({"samples": ["iBAQ a"]}, [[1, 3]]),
    ],
)
def test_other_columns_can_be_chosen(write, choice, values):
    assert read_expression(write(GROUPS), **choice).to_numpy().tolist() == values


def test_a_header_may_have_passed_through_r(write):
    header, rows = GROUPS.split("\n", 1)
    frame = read_expression(write(re.sub("[ /]", ".", header) + "\n" + rows))
    assert frame.fillna(-1).to_numpy().tolist() == [[100, 300], [-1, 400]]


def test_decoys_are_known_without_their_column(write):
    frame = read_expression(write("Protein IDs,a,b\nP1,1,2\nREV__P2,3,4\nCON__P3,5,6\n"))
    assert frame.to_dict("list") == {"P1": [1, 2]}


def test_reporters_are_read_without_their_sums_and_counts(write):
    kinds = [f"Reporter intensity{kind}" for kind in (" corrected", "", " count")]
    columns = [f"{kind} {n}{run}" for run in ("", " x") for kind in kinds for n in (1, 2)]
    frame = read_expression(one_row(write, [*columns, "Intensity", "Intensity x"]))
    assert list(frame.index) == [f"Reporter intensity corrected {n} x" for n in (1, 2)]


def test_silac_needs_a_choice(write):
    kinds = ["Ratio H/L", "Ratio H/L normalized", "Ratio H/L variability [%]", "Ratio H/L count"]
    kinds += ["Intensity", "Intensity L", "Intensity H"]
    path = one_row(write, [f"{kind}{run}" for run in ("", " a") for kind in kinds])
    with pytest.raises(ValueError, match=r"quantity=; .* 'Ratio H/L normalized'"):
        read_expression(path)
    for kind in kinds:
        assert list(read_expression(path, quantity=kind).index) == [f"{kind} a"]


def test_a_quantity_that_is_not_there(write):
    with pytest.raises(ValueError, match="there are 'Intensity', 'iBAQ', 'LFQ intensity'"):
        read_expression(write(GROUPS), quantity="Top3")
    with pytest.raises(ValueError, match="which this file lacks"):
        read_expression(write("gene,a\nx,1\n"), quantity="iBAQ")
    with pytest.raises(ValueError, match="no columns for single experiments"):
        read_expression(one_row(write, ["Peptides", "Score", "Intensity"]))


@pytest.mark.parametrize("samples", [None, ["LFQ intensity a", "LFQ intensity b"]])
def test_a_row_may_end_early_but_not_lack_a_sample(write, samples):
    frame = read_expression(write(EARLY), samples=samples)
    assert frame.fillna(-1).to_dict("list") == {"P1": [1000, 2000], "P2": [3000, -1]}
    for last in ("P3,5000\n", "P3,5000,2\n", "P3,5000,6000,2"):
        with pytest.raises(ValueError, match=r"line 4: .* cut short"):
            read_expression(write(EARLY + last), samples=samples)


def test_a_list_of_spectra_may_be_long(write):
    assert read_expression(write(GROUPS.replace("4;5", "123456;" * 30_000))).shape == (2, 2)
