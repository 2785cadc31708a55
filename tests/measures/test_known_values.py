"""Published values, scikit-learn's, and the facts that docs/criteria.md states."""

import numpy as np
import pytest
from helpers import assert_same_bits, close, example
from oracle import distances, ranks
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.decomposition import PCA

import corank


@pytest.fixture(scope="module")
def digits():
    X = load_digits().data
    return X, PCA(2).fit_transform(X)


def reversed_ranks(n, **options):
    D = distances(example(n)[0])
    return corank.assess(corank.Distances(D), corank.Distances(n - ranks(D)), **options)


def test_values_from_quadra():
    a = corank.assess([0, 1, 4, 9, 16], [0, 4, 16, 1, 9])
    close(a.trustworthiness.values[:2], [1 / 5, 7 / 15])
    close(a.continuity.values[:2], [7 / 15, 1 / 3])
    assert corank.assess([0, 1, 3, 10], [0, 10, 3, 1]).auc == approx(-0.5)


def test_blobs():
    X = make_blobs(100, 10, centers=3, random_state=42)[0]
    a = corank.assess(X, PCA(2).fit_transform(X), k=5)
    expected = {
        "trustworthiness": 0.916370,
        "continuity": 0.937500,
        "q_nx": 0.306,
        "lcmc": 0.255495,
        "b_nx": 0.014,
        "mrre_intrusion": 0.102708,
        "mrre_extrusion": 0.074324,
        "w_lt(1, 1)": 0.101109,
        "w_ut(1, 1)": 0.073063,
    }
    assert a.to_frame().loc[5, list(expected)].to_dict() == approx(expected, abs=5e-7)
    assert (a.auc, a.recall(5).at(20)) == approx((0.468209, 0.916), abs=5e-7)


def test_k_beyond_half_of_the_points():
    rng = np.random.RandomState(5000)
    X, Y = rng.rand(7, 4), rng.rand(7, 2)
    assert corank.trustworthiness(X, Y, n_neighbors=5) == approx(0.571429, abs=5e-7)


@pytest.mark.filterwarnings("ignore::corank.TieWarning")
def test_k_max_is_compared_exactly():
    a = corank.assess([18, 0, 1, 18, 5, 15, 19], [11, 19, 4, 12, 13, 15, 17])
    assert (a.k_max, a.lcmc.values.argmax() + 1) == (1, 4)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan", "chebyshev"])
@pytest.mark.parametrize("k", [1, 12, 100])
def test_scikit_learn_agrees_without_ties(metric, k):
    X, Y = example(300, 20)
    expected = manifold.trustworthiness(X, Y, n_neighbors=k, metric=metric)
    close(corank.trustworthiness(X, Y, n_neighbors=k, metric=metric), expected)
    D = cdist(X, X, metric.replace("manhattan", "cityblock"))
    close(corank.trustworthiness(D, Y, n_neighbors=k, metric="precomputed"), expected)
    close(corank.continuity(X, Y, n_neighbors=k), manifold.trustworthiness(Y, X, n_neighbors=k))


@pytest.mark.filterwarnings("ignore::corank.TieWarning")
@pytest.mark.parametrize(
    ("X", "change"),
    [
        (load_iris().data, lambda X: X),
        (load_iris().data, lambda X: X * 2.0**-700),
        (np.random.default_rng(0).integers(0, 3, (80, 6)), lambda X: 3 * X - 10**6),
        (np.zeros((20, 6)), lambda X: X + 1),
    ],
)
def test_a_copy_scores_best_with_ties_too(X, change):
    a = corank.assess(X, change(X))
    frame = a.to_frame().iloc[:-1]
    assert (frame[["trustworthiness", "continuity", "q_nx", "r_nx", "u_d"]] == 1).all(axis=None)
    assert (frame.filter(regex="mrre|w_|u_.t|b_nx") == 0).all(axis=None)
    assert (a.pointwise() == 1).all(axis=None)
    assert a.auc == corank.trustworthiness(X, change(X)) == 1


def test_an_offset_changes_nothing():
    X, Y = (np.round(Z * 2**20) / 2**20 for Z in example(200))
    assert_same_bits(corank.assess(X + 1e8, Y + 1e8), corank.assess(X, Y))


def test_swapping_the_spaces_swaps_the_criteria():
    X, Y = example()
    a, b = (corank.assess(*pair, weights=[(2, 0.5)]).to_frame() for pair in ((X, Y), (Y, X)))
    pairs = [
        ("trustworthiness", "continuity"),
        ("mrre_intrusion", "mrre_extrusion"),
        ("u_lt", "u_ut"),
    ]
    for one, other in [*pairs, ("w_lt(1, 1)", "w_ut(1, 1)"), ("w_lt(2, 0.5)", "w_ut(2, 0.5)")]:
        assert a[one].equals(b[other])
        assert a[other].equals(b[one])
    close(a["w_lt(0, 0)"] - a["w_ut(0, 0)"], a["u_lt"] - a["u_ut"])


def test_rows_and_columns_of_the_matrix_sum_to_n():
    q = corank.assess(*example(70)).matrix.corner
    assert q.shape == (69, 69)
    assert set(q.sum(axis=0)) == set(q.sum(axis=1)) == {70}


@pytest.mark.parametrize("n", [3, 40, 41])
def test_reversed_ranks_score_worst(n):
    a = reversed_ranks(n, weights=[(2, 1), (1, 3), (400, 400)])
    assert not a.trustworthiness.values.any()
    assert not a.continuity.values.any()
    for curve in (a.mrre_intrusion, a.mrre_extrusion, a.w_lt(2, 1), a.w_ut(1, 3), a.w_lt(400, 400)):
        close(curve.values, 1)


def test_the_rank_errors_are_not_clipped():
    n = 100
    order = ranks(distances(example(n)[0]))
    shifted = np.where(order > 70, n - order, order + 29)
    a = corank.assess(corank.Distances(order), corank.Distances(shifted))
    assert 1 < a.mrre_intrusion.values.max() < 1.05


def test_digits(digits):
    X, Y = digits
    noise = np.random.default_rng(0).normal(size=Y.shape)
    c = corank.compare(X, {"noise": noise, "pca": Y})  # and no warning about ties
    assert c["pca"].q_nx.at(10) == approx(0.118, abs=5e-4)
    assert c["pca"].ties.data / c["pca"].ties.pairs == approx(0.29, abs=0.005)
    assert (c["pca"].q_local, c["pca"].q_global) == approx((0.35, 0.75), abs=0.005)
    assert c["noise"].auc == approx(0, abs=0.002)
    assert c.ranking == ["pca", "noise"]


def test_means_of_point_scores_are_the_scores(digits):
    a = corank.assess(*digits, k=[5, 1000])
    for K in a.k:
        expected = [a.q_nx.at(K), a.trustworthiness.at(K), a.continuity.at(K), a.auc]
        close(a.pointwise(K).mean(), expected)
