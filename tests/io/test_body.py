"""The body that pyarrow splits holds the rows that are read one by one."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cytepool as cp
from cytepool.io.tables import body as bodies
from cytepool.io.tables.body import Body
from cytepool.io.tables.files import File
from cytepool.io.tables.table import Table

ODD = [
    *("", " ", " a", "a ", "a b", "#", "#2", "a_table_end", "e\u0301", "\u2009a", ",", "\t"),
    *('"', '""', '"a"', '"a"b', 'a"b"', '"a""b"', '" a"', '"#a"', '"a,b"', '"a\nb"'),
    *(' "a"', '"a" ', '#"', '"a'),
]
CELLS = st.one_of(st.just("g"), st.just("12"), st.sampled_from(ODD))


def rows_or_refusal(read):
    try:
        return list(read())
    except ValueError as error:
        return str(error)


@settings(max_examples=1000, deadline=None)
@given(st.data(), st.sampled_from([1, 2, 3, 6]), st.sampled_from(",\t "))
def test_the_body_holds_the_rows_the_notes_and_the_first_fault(data, width, delimiter):
    whole = st.lists(CELLS, min_size=width, max_size=width)
    rows = st.lists(whole, max_size=3) | st.lists(whole | st.lists(CELLS, max_size=width + 1))
    text = "\n".join(map(delimiter.join, data.draw(rows)))
    file = File(Path("a"), text.split("\n"))
    one, many = (Table(file, delimiter, ["a"] * width, 1) for _ in range(2))

    def at_once():
        body = Body.of(many)
        return zip(body.lines, body.first_cells(width), strict=True)

    assert rows_or_refusal(at_once) == rows_or_refusal(one.rows)
    assert many.notes == one.notes


def test_the_usual_rows_are_not_read_one_by_one(monkeypatch):
    monkeypatch.delattr(Table, "rows")
    file = File(Path("a"), ['"a","b, c",1,', "d, e,,2", ""])
    body = Body.of(Table(file, ",", list("abcd"), 1))
    assert list(body.first_cells(4)) == [["a", "b, c", "1", ""], ["d", "e", "", "2"]]


def test_footnotes_below_them_change_nothing(monkeypatch):
    monkeypatch.delattr(Body, "_rewritten")
    table = Table(File(Path("a"), ["a,1", "b,2", ",", "Source: the core", ""]), ",", list("ab"), 1)
    assert Body.of(table).column(0) == ["a", "b"]
    assert table.notes == {4: "Source: the core"}


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (",1,2", "This row has no gene name"),
        ("h,1", "The row 'h' has 2 cells"),
        ("h,1,x", "'x' in the column 'b' is not a number"),
        ("h,1,1-2", "'1-2' in the column 'b' is not a number"),
        ('h,1,"1,234"', "'1,234' is ambiguous"),
    ],
)
def test_a_fault_in_a_later_block_is_named_by_its_line(write, monkeypatch, row, problem):
    monkeypatch.setattr(bodies, "_MIN_BLOCK_BYTES", 1)
    path = write("gene,a,b\n" + "g,1,2\n" * 3000 + f"{row}\ng,1,2\n")
    with pytest.raises(ValueError, match=f"line 3002: {problem}"):
        cp.read_expression(path)


@pytest.mark.parametrize("n_rows", [2, 256])
def test_numbers_are_those_of_python_whatever_the_block(tmp_path, monkeypatch, n_rows):
    monkeypatch.setattr(bodies, "_MIN_BLOCK_BYTES", 1)
    monkeypatch.setattr(bodies, "_BLOCK_ROWS", n_rows)
    cells = ["+1", "1.", ".5", "-0", "1E+3", "1e999", "1e-999", "5e-324", "-Inf", "007"]
    cells += ["9007199254740993", "0." + "3" * 400, "2.2250738585072011e-308"]
    cells *= 3
    rows = "".join(f"g,{cell},{['', 'NA', 'n/a'][len(cell) % 3]}\n" for cell in cells)
    (path := tmp_path / "a.csv").write_text(f"gene,a,b\n{rows}g,-nan,1\n")
    values = cp.read_expression(path)
    np.testing.assert_array_equal(values.loc["a"], [*map(float, cells), np.nan])
    assert values.loc["b"].isna().sum() == len(cells)
