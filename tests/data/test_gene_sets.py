import pickle

import numpy as np
import pandas as pd
import pytest

import cytepool as cp


@pytest.fixture
def sets():
    return cp.GeneSets({"a": ["X", "Y", "X"], "b": ["Y", 7, 8.0], "none": []}, {"a": "first"})


def test_it_is_a_mapping_of_text(sets):
    assert dict(sets) == {"a": ("X", "Y"), "b": ("Y", "7", "8"), "none": ()}
    assert ("a" in sets, "c" in sets) == (True, False)
    assert pickle.loads(pickle.dumps(sets)) == sets != {"a": ["X"]}


def test_filter(sets):
    assert list(sets.filter(min_size=1, max_size=2)) == ["a"]
    assert list(sets.filter(lambda name: len(name) == 1)) == ["a", "b"]
    assert sets.filter(["b"], genes=["X", 7]) == {"b": ["7"]}
    assert sets.filter("a").descriptions == {"a": "first"}


def test_combining_never_overwrites(sets):
    assert list(sets | {"a": ["Y", "X"], "c": ["Z"]}) == ["a", "b", "none", "c"]
    with pytest.raises(ValueError, match="'a', with different genes"):
        sets | {"a": ["Z"]}
    assert len(sets | sets.rename(str.upper)) == 6


def test_rename_genes(sets):
    mapping = pd.Series(["x1", "x2", "y", "y", None], index=["X", "X", "Y", 7, 8])
    assert sets.rename_genes(mapping) == {"a": ["x1", "x2", "y"], "b": ["y", "8"], "none": []}
    assert sets.rename_genes(mapping, unmapped="drop")["b"] == ("y",)
    with pytest.raises(ValueError, match="none of the sets' genes"):
        sets.rename_genes({"y": "Y"})


def test_coverage(sets, study):
    assert sets.coverage(pd.DataFrame(columns=["Y", 7]))["n_found"].tolist() == [1, 2, 0]
    assert (study.gene_sets.coverage(study.cube)["fraction"] == 1).all()


def test_weights_travel(tmp_path):
    sets = cp.GeneSets({"a": {"X": 2, "Y": -1}, "b": ["Y"]})
    assert cp.GeneSets.from_frame(sets.to_frame()) == sets != sets.unweighted()
    assert sets.rename_genes({"Y": "Z"}).weights("a") == {"X": 2, "Z": -1}
    with pytest.raises(ValueError, match="two different weights"):
        sets.rename_genes({"Y": "X"})
    with pytest.raises(ValueError, match="cannot hold weights"):
        cp.GeneSets({"a": {"X": 0.5}}).write_gmt(tmp_path / "sets.gmt")


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ({"a": "TP53"}, "list of genes"),
        ({"a": ["X", None]}, "missing value"),
        ({"a": {"X": np.nan}}, "not a finite number"),
        ({1: ["X"], "1": ["Y"]}, "more than once"),
        ("sets.gmt", "read_gene_sets"),
    ],
)
def test_bad_sets(sets, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cp.GeneSets(sets)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (pd.Series([1.0, -1.0], index=[7157, 4609]), "to_dict"),
        (pd.Series([1.0, -1.0], index=["A", "A"]), "two different weights"),
        (pd.Series([True, False], index=["A", "B"]), "mask"),
    ],
)
def test_an_ambiguous_series_is_refused(members, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        cp.GeneSets({"set": members})


def test_signs_under_another_name_are_not_lost():
    table = pd.DataFrame({"source": "TF", "target": ["A", "B"], "mor": [1, -1]})
    with pytest.raises(ValueError, match="weight='mor'"):
        cp.GeneSets.from_frame(table)
    assert cp.GeneSets.from_frame(table, weight="mor").weights("TF") == {"A": 1, "B": -1}


def test_one_gene_and_a_data_array_stand_for_their_names(study):
    sets = cp.GeneSets({"set": ["G0001", "other"]})
    assert sets.filter(genes="G0001")["set"] == ("G0001",)
    assert sets.coverage(study.cube.counts)["n_found"].item() == 1
