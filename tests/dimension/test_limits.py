"""Where no single number is honest."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import corank
from corank import intrinsic_dimension


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_too_few_points_give_a_lower_bound():
    found = intrinsic_dimension(normal(100, 384))
    assert "at least 99" in found.verdict
    assert found.range == (99, 384)


@pytest.mark.slow
def test_skewed_columns_give_a_range_that_holds_the_truth():
    found = intrinsic_dimension(np.exp(normal(2000, 100)))
    assert found.range[0] < 100 == found.range[1]
    assert "no plateau" in found.verdict


@pytest.mark.parametrize("distance", [1e-6, 1e-3])
def test_near_copies_of_some_points_are_left_out(distance):
    X = normal(1000, 5)
    found = intrinsic_dimension(np.r_[X, X[:300] + 3 * distance * X[-300:]])
    assert found.estimate == 5
    assert found.methods["twonn"] == pytest.approx(5, abs=0.6)


def test_distances_to_the_nearest_are_no_coordinates_but_rising_curves_are():
    X = normal(500, 5)
    for first in (0, 1):
        with pytest.raises(corank.InputError, match="sorted distances"):
            intrinsic_dimension(np.sort(cdist(X, X))[:, first:30])
    assert intrinsic_dimension(np.cumsum(abs(X), axis=1)).estimate >= 4
