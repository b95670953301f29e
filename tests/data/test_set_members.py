"""The numbering of the sets' genes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytepool import GeneSets
from cytepool.data.set_members import number_genes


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
