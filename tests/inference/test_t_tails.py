"""The interpolated p-values of t, against SciPy's."""

import numpy as np
import pytest

from cytepool.inference.comparison.t_tails import interpolated_t_tails, t_tails


@pytest.mark.parametrize("df", [1, 2, 3, 7, 38, 1000, 100_000])
def test_the_error_is_far_below_a_tie(df):
    t = np.random.default_rng(0).uniform(-12, 12, (4, 5000))
    t[0, :4] = 0, 8, -1e9, np.inf
    got = interpolated_t_tails(t, df)
    np.testing.assert_allclose(got, t_tails(t, df), rtol=1e-11)
    assert got[0, 0] == 1
