import numpy as np
import pytest
from helpers import assert_same_bits, example
from pytest import approx
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import corank

BINARY = np.random.default_rng(0).random((500, 20)) < 0.05
ONE_SPOT = np.zeros((500, 2))


def test_ties_by_index_make_agreement_out_of_nothing_and_warn():
    with pytest.warns(corank.TieWarning, match=r"raises .* by about 0\.1[56]") as caught:
        a = corank.assess(BINARY, ONE_SPOT, ties="index")
    assert caught[0].filename == __file__
    assert a.auc == approx(0.158, abs=5e-4)
    assert a.ties.embedding == 500 * 498


@pytest.mark.parametrize("width", [2, 8])
def test_by_default_the_order_of_the_rows_earns_nothing(width):
    spot = np.zeros((500, width))
    a = corank.assess(BINARY, spot)
    assert a.auc == approx(0, abs=0.005)
    assert "ties in the embedding are shuffled" in " ".join(repr(a).split())
    assert corank.assess(BINARY, spot, up_to_k=20).to_frame().equals(a.to_frame().loc[:20])
    assert corank.trustworthiness(BINARY, spot) == approx(a.trustworthiness.at(5))
    assert corank.continuity(BINARY, spot) == approx(a.continuity.at(5))
    kept = [np.sum(a.neighbours(row).kind == "kept") / 12 for row in range(0, 500, 25)]
    assert kept == a.pointwise().q_nx[::25].tolist()


@pytest.mark.parametrize("tied", [BINARY, np.random.default_rng(0).integers(0, 5, (300, 2))])
def test_tied_data_against_itself_is_perfect(tied):
    assert corank.assess(tied, 3 * tied).auc == 1


def test_only_an_embedding_whose_ties_matter_is_changed():
    noise, digits = np.random.default_rng(1).normal(size=(500, 2)), load_digits().data[:500]
    both = corank.compare(BINARY, {"noise": noise, "spot": ONE_SPOT})
    assert_same_bits(both["noise"], corank.assess(BINARY, noise, ties="index"))
    assert_same_bits(both["spot"], corank.assess(BINARY, ONE_SPOT))
    half = digits[:, :32]
    assert_same_bits(corank.assess(digits, half), corank.assess(digits, half, ties="index"))


def test_the_order_among_copies_decides_no_comparison():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10))
    X[rng.permutation(1000)[:500]] = 0
    exact = PCA(2).fit_transform(X)
    spread = exact + 1e-9 * rng.normal(size=exact.shape)
    c = corank.compare(X, {"exact": exact, "spread": spread}, controls=True)
    at_random = corank.assess(X, exact, ties="random").auc
    for one in (c["exact"], c["spread"], c.controls["PCA to 2"]):
        assert one.auc == approx(at_random, abs=0.01)


def test_a_copy_of_a_true_neighbour_is_found_by_vectors_that_keep_it_one():
    vectors = np.repeat(np.random.default_rng(0).normal(size=(20, 16)), 30, axis=0)
    assert corank.assess(vectors, vectors.astype(np.float16)).q_nx.at(10) == 1


@pytest.mark.parametrize("embedding", [ONE_SPOT, BINARY[:, :8], BINARY])
def test_both_routes_shuffle_alike(embedding):
    pytest.importorskip("torch")
    with_arrays = corank.assess(BINARY, embedding, backend="cpu")
    assert_same_bits(with_arrays, corank.assess(BINARY, embedding))


def test_random_ties_score_chance_and_follow_the_seed():
    a, same, other = (corank.assess(BINARY, ONE_SPOT, ties="random", seed=s) for s in (1, 1, 2))
    assert_same_bits(a, same)
    assert a.auc != other.auc
    assert a.auc == approx(0, abs=0.005)


def test_random_ties_are_uniform_and_independent_in_the_two_spaces():
    n = 60
    q = sum(
        corank.assess(np.zeros(n), np.zeros(n), ties="random", seed=s).matrix.corner
        for s in range(20)
    )
    expected = 20 * n / (n - 1)
    assert ((q - expected) ** 2 / expected).mean() == approx(1, abs=0.1)


def test_random_ties_leave_unequal_distances_in_order():
    X, Y = example()
    assert_same_bits(corank.assess(X, Y, ties="random"), corank.assess(X, Y))
    groups = np.repeat([0, 10, 30], 20)
    assert corank.assess(groups, groups, ties="random").q_nx.at(19) == 1


def test_random_ties_agree_between_routes():
    whole, part = (corank.assess(BINARY, ONE_SPOT, ties="random", up_to_k=k) for k in (None, 20))
    assert part.to_frame().equals(whole.to_frame().loc[:20])
