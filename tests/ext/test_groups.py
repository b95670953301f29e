import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cytepool._ext import groups


def twin(rows, codes, n_groups):
    return rows @ np.eye(n_groups)[codes]


@given(st.integers(0, 5), st.lists(st.integers(0, 6), max_size=20), st.integers(0, 99))
def test_sums(n_rows, codes, seed):
    rows = np.random.default_rng(seed).integers(-99, 99, (n_rows, len(codes))).astype(float)
    codes = np.array(codes, np.intp)
    assert np.array_equal(groups.sums(rows, codes, 7), twin(rows, codes, 7))
