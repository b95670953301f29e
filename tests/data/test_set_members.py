"""The numbering of the sets' genes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytepool import GeneSets
from cytepool.data.genes.set_members import number_genes


@given(st.lists(st.lists(st.text("abé ", max_size=3))))
def test_genes_are_numbered_in_order_of_appearance(members):
    listed = [gene for genes in members for gene in genes]
    codes, genes = number_genes(["set"] * len(members), members)
    assert list(genes) == list(dict.fromkeys(listed))
    assert list(genes[codes]) == listed


def test_genes_become_plain_text():
    genes = GeneSets({"a": np.array(["x", "7"]), "b": [7]})["a"]
    assert list(map(type, genes)) == [str, str]


def test_a_zero_byte_in_a_name_is_refused():
    with pytest.raises(ValueError, match="zero byte"):
        GeneSets({"a": ["x\0y", "x\0z"]})


def test_suffixes_in_a_list_are_signs_and_in_a_mapping_part_of_the_name():
    sets = GeneSets({"list": ["CD8A+", "CD4-", "CD3E", "---"], "mapping": {"CD4-": 2, "NAD+": 1}})
    assert sets.weights("list") == {"CD8A": 1, "CD4": -1, "CD3E": 1, "---": 1}
    assert sets.weights("mapping") == {"CD4-": 2, "NAD+": 1}
    assert (sets | {"more": ["MYC"]}).filter(["list", "mapping"]) == sets
    assert GeneSets.from_frame(sets.to_frame()) == sets


def test_plus_signs_alone_leave_a_set_unweighted():
    sets = GeneSets({"a": ["CD8A+", "CD8B+", "CD8A"]})
    assert (sets["a"], sets.is_weighted) == (("CD8A", "CD8B"), False)


def test_a_rare_suffix_is_pointed_out_and_may_be_kept():
    sets = {"a": [f"metabolite{number}" for number in range(30)] + ["NAD+"]}
    with pytest.warns(UserWarning, match=r"'NAD\+' was read as a sign.*as_written=True"):
        assert GeneSets(sets)["a"][-1] == "NAD"
    assert GeneSets(sets, as_written=True)["a"][-1] == "NAD+"
