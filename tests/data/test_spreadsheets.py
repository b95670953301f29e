import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

from cytepool import write_table

LABELS = ["=1+1", "+x", "-x", "@x", " =x", 'a;=b,"c"\td\ne', "IFN-β", None]


@pytest.fixture
def table():
    columns = {"=name": LABELS, "level": pd.Categorical(LABELS), "effect": -np.arange(1, 9) / 3}
    columns |= {"dose": pd.Categorical([-1] * 8), "n": pd.array([*range(7), None], "Int64")}
    return pd.DataFrame(columns | {"flag": [True, False] * 4})


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "T.TSV.GZ"])
def test_text_files_keep_labels_as_text_and_numbers_as_numbers(name, table, tmp_path):
    write_table(table, tmp_path / name)
    delimiter = "," if "csv" in name else "\t"
    back = pd.read_csv(tmp_path / name, sep=delimiter, engine="pyarrow")
    expected = ["'=1+1", "'+x", "'-x", "'@x", "' =x", *LABELS[5:7], ""]
    assert back["'=name"].fillna("").tolist() == back["level"].fillna("").tolist() == expected
    for column in ("effect", "dose", "flag"):
        assert back[column].tolist() == table[column].tolist()
    assert back["n"].isna().tolist() == table["n"].isna().tolist()


def test_the_first_name_has_no_byte_order_mark_and_labelled_rows_are_kept(tmp_path):
    path = tmp_path / "table.csv"
    table = pd.DataFrame({"genes": [("A", "B"), ["-C"]]}, pd.Index(["=a", "b"], name="sample"))
    write_table(table, str(path))
    rows = list(csv.reader(path.read_text("utf-8").splitlines()))
    assert rows == [["sample", "genes"], ["'=a", "A; B"], ["b", "'-C"]]
    write_table(pd.DataFrame({"flag": pd.array([True, None, False]), "n": 1}), path)
    assert path.read_text().split()[1:] == ['"TRUE",1', ",1", '"FALSE",1']  # as R spells them
    write_table(table.set_axis([7, 8]), path)
    assert list(pd.read_csv(path)) == ["genes"]


@pytest.mark.parametrize(("name", "read"), [("t.csv", pd.read_csv), ("t.xlsx", pd.read_excel)])
def test_odd_shapes_lose_nothing(name, read, table, tmp_path):
    write_table(pd.DataFrame({"only": [1.5, np.nan, 2.5]}), tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name)["only"], [1.5, np.nan, 2.5])
    write_table(table.iloc[:0, 1:], tmp_path / name)
    assert list(read(tmp_path / name)) == list(table)[1:]
    dates = pd.to_datetime(["2020-01-02", None])
    odd = pd.DataFrame(
        {"a": [-1, "x"], "b": dates, "c": None, "d": pd.array(["u", None], "string")}
    )
    write_table(odd.rename(columns={"d": "a"}), tmp_path / name)
    assert read(tmp_path / name).to_numpy(object, na_value="").astype(str).tolist() == [
        ["-1", "2020-01-02 00:00:00", "", "u"],
        ["x", "", "", ""],
    ]


def test_in_a_workbook_text_is_text(tmp_path):
    labels = ["=1+1", "{=A1}", "SEPT2", "001", " a ", "http://a.b", "<r>&</r>", "a\x0bb", "a\0b"]
    numbers = [np.inf, np.nan, 1e-300, *range(6)]
    table = pd.DataFrame({"=label": labels, "x": numbers, "id": 2**60 + 1, "flag": True})
    write_table(table, tmp_path / "table.xlsx")
    label, x, identifier, flag = openpyxl.load_workbook(tmp_path / "table.xlsx").active.columns
    assert [unescape(cell.value) for cell in label] == ["=label", *labels]
    assert {(cell.data_type, cell.hyperlink) for cell in label} == {("s", None)}
    assert [cell.value for cell in x[1:5]] == ["inf", None, 1e-300, 0]
    assert identifier[1].value == str(2**60 + 1)
    assert flag[1].value is True


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (pd.DataFrame({"a": [1]}), "t.txt", "end it in .csv, .tsv"),
        (pd.DataFrame({"a": [1]}), "t.xlsx.gz", "end it in .csv, .tsv"),
        (pd.DataFrame({"a": ["x", "x\0y"]}), "t.csv", "null character"),
        (pd.DataFrame({"a": ["x\udc80"]}, dtype=object), "t.xlsx", "broken character"),
        (pd.DataFrame({"a": ["x" * 32_768]}), "t.xlsx", "'a' has a text of 32,768 characters"),
        (pd.DataFrame(index=range(2**20)), "t.xlsx", "1,048,576 rows"),
        (pd.DataFrame(np.zeros((1, 2**14)), ["a"]), "t.xlsx", "16,385 columns"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(table, name, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        write_table(table, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_only_a_frame_is_written(table, tmp_path):
    with pytest.raises(TypeError, match="got Series"):
        write_table(table["effect"], tmp_path / "table.csv")
