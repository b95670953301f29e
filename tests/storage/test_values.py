"""Every kind of value comes back as it was, and a change in any is noticed."""

import datetime
from collections import namedtuple
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cytepool._storage.classes import saved
from cytepool._storage.saveable import Saveable, load


@saved("Box", "value", shown="value")
@dataclass(frozen=True, eq=False)
class Box(Saveable):
    value: object


DAYS = pd.to_datetime(["2020-02-29 12:00", None, "1969-01-01 00:00"])
FRAME = pd.DataFrame(
    {
        "category": pd.Categorical(["b", None, "a"], ["z", "b", "a"], ordered=True),
        "numbered": pd.Categorical([3, 1, 3]),
        "binned": pd.cut([1.5, 7, 30], [0, 5, 10]),
        "nullable": pd.array([2**62 + 1, None, 0], "Int64"),
        "nullable float": pd.array([0.1, None, np.inf], "Float64"),
        "maybe": pd.array([True, None, False], "boolean"),
        "flag": [True, False, True],
        "string": pd.array(["", None, "NA"], "string"),
        "text": ["", np.nan, "細胞/🧬"],
        "a/b": np.array([None, np.nan, "nul\0inside"], object),
        "mixed": [1, True, "1"],
        "day": DAYS,
        "zoned": DAYS.tz_localize("Europe/Berlin"),
        "month": DAYS.to_period("M"),
        "wait": DAYS - DAYS[0],
        "date": [datetime.date(2020, 1, 2), datetime.time(3, 4), datetime.datetime(2020, 1, 2, 3)],
        "names": [["A", "B"], ("A", "B"), []],
        "number": np.array([np.nan, -np.inf, 0.1], np.float32),
    },
    index=pd.Index(["x", "", "x"], name="µ"),
)
FRAMES = [
    FRAME,
    FRAME.iloc[:0],
    FRAME[[]],
    pd.DataFrame(),
    FRAME[["flag", "flag", "text"]],
    FRAME.set_index(["text", "flag"]),
    FRAME.set_index("category"),
    pd.DataFrame(np.arange(6.0).reshape(2, 3)),
]


@pytest.mark.parametrize("frame", FRAMES)
def test_frames(frame, reloaded, tmp_path):
    loaded = reloaded(Box(frame))
    pd.testing.assert_frame_equal(loaded.value, frame, check_exact=True)
    assert loaded == Box(frame)
    with xr.open_dataset(tmp_path / "saved.nc") as shown:
        assert len(shown.load().data_vars) == frame.shape[1]


def test_cells_keep_their_types(reloaded):
    frame = reloaded(Box(FRAME)).value
    for name in ("a/b", "mixed", "names", "date"):
        assert list(map(repr, frame[name])) == list(map(repr, FRAME[name]))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6).reshape(2, 3).T,
        np.arange(9.0)[::2],
        np.array(1.5),
        np.empty((0, 3)),
        np.array([True, False]),
        np.array(["é", ""]),
        np.array([1 + 2j]),
        np.array([1, 2], ">i4"),
        np.array([0.5], np.float16),
        np.array([2**64 - 1], np.uint64),
        np.array([["a", None]], object),
    ],
)
def test_arrays(array, reloaded):
    np.testing.assert_array_equal(reloaded(Box(array)).value, array, strict=True)


@pytest.mark.parametrize(
    "kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array]
)
def test_sparse_arrays(kind, reloaded):
    dense = np.array([[0, 1.5, 0], [2, 0, 0]])
    loaded = reloaded(Box(kind(dense)))
    assert type(loaded.value) is kind
    np.testing.assert_array_equal(loaded.value.toarray(), dense)
    assert loaded == Box(kind(dense))


def test_labelled_arrays(reloaded):
    coords = {"a/b": ["x", "é"], "one": 3}
    array = xr.DataArray([1.0, np.nan], coords, ["a/b"], name="n", attrs={"unit": None})
    for labelled in (array, array.to_dataset()):
        xr.testing.assert_identical(reloaded(Box(labelled)).value, labelled)
    for series in (FRAME["category"], FRAME["text"].rename(None), FRAME["flag"].rename((1, 2))):
        pd.testing.assert_series_equal(reloaded(Box(series)).value, series)


text = st.text(st.characters(exclude_categories=()), max_size=5)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | text | st.binary(max_size=3)
nested = st.recursive(
    scalars | st.floats(width=32).map(np.float32),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.none() | text | st.integers(), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(nested, st.lists(text, max_size=4))
def test_plain_values_and_any_text(tmp_path_factory, value, labels):
    path = tmp_path_factory.getbasetemp() / "any.nc"
    Box((value, pd.Index(labels, dtype=object))).save(path)
    loaded, index = load(path).value
    assert repr(loaded) == repr(value)
    assert index.tolist() == labels


def test_any_difference_makes_objects_unequal():
    def column(values):
        return pd.DataFrame({"a": values})

    values = [
        *FRAMES,
        *(None, "", 1, True, [1], (1,), np.nan, np.inf, {None: 1}, {"None": 1}),
        *map(column, (["", "x"], [None, "x"], [1.0, 2.0], [1.0, np.nextafter(2, 3)], [1, 2])),
        column([1, 2]).rename_axis("row"),
        column(pd.Categorical(["x"], ["x", "y"])),
        column(pd.Categorical(["x"], ["y", "x"])),
        column(pd.Categorical(["x"], ["y", "x"], ordered=True)),
        np.zeros((2, 3)),
        np.zeros((3, 2)),
    ]
    assert all(Box(one) != Box(other) for one, other in combinations(values, 2))


def test_what_cannot_be_stored_is_named(tmp_path):
    loop = []
    loop.append(loop)
    for value, words in [
        ({"f": len}, r"\.value\['f'\] is of the type builtin"),
        (pd.DataFrame({"c": [object()]}), r"\.value\['c'\] is of the type object"),
        (namedtuple("Pair", "a b")(1, 2), "of the type Pair"),
        (loop, "contains itself"),
    ]:
        with pytest.raises(TypeError, match=words):
            Box(value).save(tmp_path / "box.nc")
    assert not list(tmp_path.iterdir())
