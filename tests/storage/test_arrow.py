"""Columns that pandas holds with Arrow."""

import subprocess
import sys

import pandas as pd
import pytest

import cytepool as cp

pa = pytest.importorskip("pyarrow")
TEXT = [pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.large_string()), "string[pyarrow]"]


def cube_with(dtype):
    counts = pd.DataFrame({"A": [1, 2, 3], "B": [4, 5, 6]}, ["s1", "s2", "s3"])
    sheet = pd.DataFrame(
        {"group": ["a", "b", "b"], "note": ["é", None, ""]}, counts.index, dtype=dtype
    )
    sheet["age"] = pd.array([30, None, 41], "int64[pyarrow]")
    return cp.Cube.from_counts(counts, sheet, condition="group")


@pytest.mark.parametrize("dtype", [*TEXT, "string[python]"])
def test_a_sample_column_of_text_loads_equal(dtype, reloaded):
    cube = cube_with(dtype)
    assert cube.samples["note"].dtype == dtype
    loaded = reloaded(cube)
    assert loaded == cube
    pd.testing.assert_frame_equal(loaded.samples, cube.samples)


def test_the_file_opens_where_pyarrow_is_not_installed(tmp_path):
    for place, dtype in enumerate(TEXT):
        cube_with(dtype).save(tmp_path / f"{place}.nc")
    script = """
import glob
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *where: None if name == "pyarrow" else find(name, *where)
import cytepool as cp
for path in glob.glob("*.nc"):
    print(ascii(cp.load(path).samples[["note", "age"]].to_numpy().tolist()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.splitlines() == [r"[['\xe9', 30], [<NA>, <NA>], ['', 41]]"] * 3
