"""A valley between two windings is no reason to part a sheet that runs on elsewhere."""

import numpy as np
import pytest

import corank


def populations(X):
    return corank.assess(X, X, structure=True, up_to_k=12).structure.populations


@pytest.mark.parametrize(("shape", "n"), [("swiss_roll", 1000), ("helix", 2000), ("helix", 1000)])
def test_one_wound_shape_is_one_population(shape, n):
    found = [populations(getattr(corank.datasets, shape)(n, seed=s).points) for s in range(10)]
    assert sum(not own.any() for own in found) >= 9


def test_two_helices_that_wind_round_each_other_stay_apart():
    first, second = (corank.datasets.helix(2000, noise=0.02, seed=s).points for s in (0, 1))
    found = populations(np.r_[first, second + np.array([0, 0, 0.5])])
    assert set(found[:2000]).isdisjoint(found[2000:])
