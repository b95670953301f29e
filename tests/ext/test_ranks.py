"""The radix sort against its NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

from cytepool._ext import ranks


def twin(values):
    order = np.argsort(-values, axis=1, kind="stable")
    position = np.where(np.isnan(values), values.shape[1], np.argsort(order, axis=1))
    lowest, highest = (
        np.nan_to_num([stats.rankdata(row, ties, nan_policy="omit") for row in values])
        for ties in ("min", "max")
    )
    return order, position, lowest, highest


def check(values):
    order, position, lowest, highest = twin(values)
    np.testing.assert_array_equal(ranks.order(values), order)
    np.testing.assert_array_equal(ranks.positions(values), position)
    np.testing.assert_array_equal(ranks.rank_range(values), [lowest, highest, position])


@pytest.mark.filterwarnings("ignore::scipy.stats._axis_nan_policy.SmallSampleWarning")
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=60), elements=st.floats()))
def test_any_floats(values):
    check(values)


@pytest.mark.filterwarnings("ignore::scipy.stats._axis_nan_policy.SmallSampleWarning")
@given(st.data(), st.integers(1, 40))
def test_counts_around_the_length_of_the_row(data, width):
    counts = st.sampled_from([np.nan, -0.0, *range(width + 2)])
    check(data.draw(arrays(float, (3, width), elements=counts)))


@pytest.mark.parametrize("width", [24, 25, 600, 601, 70_000])
def test_ties_and_last_bits_at_each_size_of_digit(width):
    random = np.random.default_rng(width)
    check(
        np.array(
            [
                random.normal(size=width),
                random.poisson(0.3, width) * random.choice([-1.0, 1.0], width),  # with -0.0
                random.integers(0, width + 1, width),
                1 + random.integers(0, 3000, width) * np.finfo(float).eps,
                np.where(random.random(width) < 0.5, np.nan, random.normal(size=width).round(1)),
            ]
        )
    )
