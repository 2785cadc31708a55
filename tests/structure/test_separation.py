import numpy as np
import pytest
from sklearn.cluster import KMeans

import corank


@pytest.mark.parametrize(("n", "columns"), [(40, 1), (60, 500), (200, 2), (200, 30), (400, 1000)])
@pytest.mark.slow
def test_a_cloud_that_k_means_cut_is_never_really_parted(n, columns):
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(n, columns))
        first = KMeans(2, n_init=1, random_state=seed).fit_predict(X) == 0
        assert corank.separation(X, first, ~first).answer != "real"


@pytest.mark.parametrize("columns", [1, 2, 50, 500])
@pytest.mark.parametrize(("apart", "answer"), [(1, "false"), (10, "real")])
def test_two_gaussians(columns, apart, answer):
    X = np.random.default_rng(0).normal(size=(400, columns))
    X[:200, 0] += apart
    assert corank.separation(X, range(200), list(range(200, 400))).answer == answer


def test_the_points_between_count():
    X = np.random.default_rng(0).random((900, 2)) * [30, 1]
    left, right = X[:, 0] < 5, X[:, 0] > 25
    assert corank.separation(X, left, right).answer == "false"
    ends = left | right
    assert corank.separation(X[ends], left[ends], right[ends]).answer == "real"


def test_copies_of_points_are_no_evidence():
    X = np.repeat(np.random.default_rng(0).normal(size=(80, 20)), 15, axis=0)
    assert corank.separation(X, X[:, 0] > 0, X[:, 0] <= 0).answer == "false"


def test_a_thin_bridge_is_no_real_gap():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10))
    X[400:, 0] += np.r_[np.full(400, 20), rng.uniform(0, 20, 200)]
    assert corank.separation(X, range(400), range(400, 800)).answer != "real"


def test_logged_counts_have_no_gaps_between_their_levels():
    X = np.log1p(np.random.default_rng(0).poisson(3, (900, 2)))
    assert corank.separation(X, X[:, 0] > 0.8, X[:, 0] <= 0.8).answer != "real"


def test_long_clusters_side_by_side():
    second = np.arange(900) % 2 == 1
    X = np.random.default_rng(3).normal(size=(900, 2)) * [30, 1] + second[:, None] * [0, 8]
    assert corank.separation(X, second, ~second).answer != "false"


def test_too_few_points_leave_it_unclear():
    X = np.random.default_rng(0).normal(size=(200, 3))
    X[:3] += 50
    assert corank.separation(X, [0, 1, 2], range(3, 200)).answer == "unclear"
    assert corank.separation(X[:10], [0, 1, 2], range(3, 10)).answer == "unclear"


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ([], "no points"),
        ([1, 50], "row 50"),
        ([-1], "row -1"),
        ([True, False], "mask of 2"),
        ([0.5], "row numbers"),
        ([40, 41], "share 2 rows"),
        ([1] * 25 + [0] * 25, "0 and 1"),
    ],
)
def test_bad_groups(first, message):
    with pytest.raises(corank.InputError, match=message):
        corank.separation(np.random.default_rng(0).normal(size=(50, 2)), first, range(40, 50))
