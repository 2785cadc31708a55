import numpy as np
import pytest
from helpers import KINDS, example
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.metrics.pairwise import haversine_distances

import corank
from corank._core.engine.queries import Lengths
from corank._core.spaces.validation import as_space


def literal(delta, d):
    factor, apart = delta @ d / (d @ d), delta > 0
    return (
        np.sqrt(np.sum((delta - factor * d) ** 2) / np.sum(delta**2)),
        np.sum((delta - d)[apart] ** 2 / delta[apart]) / delta.sum(),
        spearmanr(delta, d).statistic,
    )


def three(found):
    return found.stress, found.sammon_stress, found.rank_correlation


@pytest.mark.parametrize("kind", KINDS)
def test_lengths_are_right_to_seven_digits(kind):
    X = KINDS[kind](np.random.default_rng(1), 250, 9).astype(float)
    for values in (X, sparse.csr_array(X)):
        lengths, rows = Lengths(as_space(values)), np.arange(3, 200)
        assert_allclose(lengths.tile(rows) * lengths.scale, cdist(X[rows], X), rtol=1e-7)
        assert_allclose(
            lengths.tile(rows, 96, 201) * lengths.scale, cdist(X[rows], X[96:201]), rtol=1e-7
        )


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "correlation", "canberra"])
def test_equal_the_definitions(metric):
    X, Y = example(300)
    X[:30] = X[30:60]
    delta = pdist(X, metric)
    delta[delta < 1e-14] = 0
    expected = literal(delta, pdist(Y))
    found = corank.distance_criteria(X, Y, metric=metric)
    assert three(found) == approx(expected, rel=1e-7)
    assert_allclose(found.shepard, [delta, pdist(Y)], atol=1e-12)
    assert three(corank.distance_criteria(corank.Distances(delta), Y)) == approx(expected)


def test_great_circles_are_measured_in_radians():
    X, Y = example()
    X = np.tanh(X[:, :2])
    delta = haversine_distances(X)[np.triu_indices(len(X), 1)]
    assert corank.distance_criteria(X, Y, metric="haversine").shepard.data == approx(delta)


def test_stress_is_zadus_and_ignores_scale():
    from zadu.measures import scale_normalized_stress

    X, Y = example()
    theirs = scale_normalized_stress.measure(X, Y)["scale_normalized_stress"]
    for factor in (1, 1e-200, 1e200):
        assert corank.distance_criteria(X * factor, Y).stress == approx(theirs)
    assert corank.distance_criteria(X, 0.37 * X).stress < 1e-14


@pytest.mark.slow
def test_large_data_keeps_exact_stress_and_samples_the_pairs():
    X, Y = example(2300)
    stress, sammon, correlation = literal(pdist(X), pdist(Y))
    found = corank.distance_criteria(X, Y)
    assert not found.all_pairs
    assert len(found.shepard.data) == approx(1e6, rel=0.01)
    assert found.shepard.data.min() > 0
    assert (found.stress, found.sammon_stress) == approx((stress, sammon), rel=1e-7)
    assert found.rank_correlation == approx(correlation, abs=0.003)
    assert three(corank.distance_criteria(X, Y, n_jobs=1)) == three(found)
    assert three(corank.distance_criteria(X, Y, sample=500)) == approx(three(found), abs=0.02)


def test_undefined_values_are_none():
    X, _ = example()
    assert three(corank.distance_criteria(X, np.zeros(60))) == (1, approx(1), None)
    assert three(corank.distance_criteria(np.zeros(60), X)) == (None, None, None)
