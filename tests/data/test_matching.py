"""Matched sets that are one test."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cytepool import MatchedSets

MEMBERS = st.dictionaries(st.integers(0, 2), st.sampled_from([1.0, -1.0]))


@given(st.lists(st.tuples(MEMBERS, st.integers(0, 1)), max_size=30))
def test_distinct_sets_differ_in_genes_weights_or_absent_genes(sets):
    pairs = np.reshape([pair for own, _ in sets for pair in sorted(own.items())], (-1, 2))
    offsets = np.cumsum([0, *(len(own) for own, _ in sets)])
    absent = np.array([[n for _, n in sets]] * 2)
    names = pd.RangeIndex(len(sets)), pd.RangeIndex(3)
    is_first, place = MatchedSets(*names, pairs[:, 0], offsets, pairs[:, 1], absent).distinct()
    firsts = [own for index, own in enumerate(sets) if own not in sets[:index]]
    assert [sets[index] for index in np.flatnonzero(is_first)] == firsts
    assert [firsts[index] for index in place] == sets
