"""Rows that are taken many at a time are those that are taken one by one."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cytepool as cp
from cytepool.io.tables import numerals
from cytepool.io.tables import table as tables
from cytepool.io.tables.files import File
from cytepool.io.tables.runs import plain_rows
from cytepool.io.tables.table import Table

ODD = [
    *("", " ", " a", "a ", "a b", "#", "#2", "a_table_end", "e\u0301", "\x0b", ",", "\t"),
    *('"', '""', '"a"', '"a"b', 'a"b"', '"a""b"', '" a"', '"#a"', '"a,b"', '"a\nb"'),
]
CELLS = st.one_of(st.just("g"), st.just("12"), st.sampled_from(ODD))


def until_refused(rows):
    found = []
    try:
        found.extend(rows)
    except ValueError as error:
        found.append(str(error))
    return found


@settings(max_examples=500, deadline=None)
@given(st.data(), st.sampled_from([1, 2, 3, 6]), st.sampled_from(",\t "), st.integers(1, 12))
def test_runs_hold_the_rows_the_notes_and_the_first_fault(data, width, delimiter, size):
    row = st.lists(CELLS, min_size=width, max_size=width) | st.lists(CELLS, max_size=width + 1)
    text = "\n".join(map(delimiter.join, data.draw(st.lists(row, max_size=6))))
    file = File(Path("a"), text.split("\n"))
    one, many = (Table(file, delimiter, ["a"] * width, 1) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "RUN_CELLS", size)
        rows = until_refused(
            row
            for run in many.runs()
            for row in zip(run.lines, run.first_cells(width), strict=True)
        )
    assert rows == until_refused(one.rows())
    assert many.notes == one.notes


def test_the_usual_rows_are_plain():
    assert plain_rows(['"a","b c",1,', "d,e,,2"], ",", 4) == ["a,b c,1,", "d,e,,2"]


def test_a_row_without_a_name_is_refused_before_a_later_short_one(tmp_path):
    (path := tmp_path / "a.csv").write_text("gene,a,b\n" + "g,1,2\n" * 300 + ",1,2\nh,1\n")
    with pytest.raises(ValueError, match="line 302: This row has no gene name"):
        cp.read_expression(path)


@pytest.mark.parametrize("size", [1, 4, 100])
def test_numbers_are_those_of_python_whatever_the_run(tmp_path, monkeypatch, size):
    monkeypatch.setattr(numerals, "RUN_CELLS", size)
    cells = ["+1", "1.", ".5", "-0", "1E+3", "1e999", "1e-999", "5e-324", "-Inf", "007"]
    cells += ["9007199254740993", "0." + "3" * 400, "2.2250738585072011e-308"]
    rows = "".join(f"g,{cell},{['', 'NA', 'n/a'][len(cell) % 3]}\n" for cell in cells)
    (path := tmp_path / "a.csv").write_text(f"gene,a,b\n{rows}g,-nan,1\n")
    values = cp.read_expression(path)
    np.testing.assert_array_equal(values.loc["a"], [*map(float, cells), np.nan])
    assert values.loc["b"].isna().sum() == len(cells)
