import numpy as np
import pytest
from helpers import assert_same_bits, example
from pytest import approx

import corank

BINARY = np.random.default_rng(0).random((500, 20)) < 0.05
ONE_SPOT = np.zeros((500, 2))


def test_ties_by_index_make_agreement_out_of_nothing_and_warn():
    with pytest.warns(
        corank.TieWarning, match=r'raises .* by about 0\.1[56].*ties="random"'
    ) as caught:
        a = corank.assess(BINARY, ONE_SPOT)
    assert caught[0].filename == __file__
    assert a.auc == approx(0.158, abs=5e-4)
    assert a.ties.embedding == 500 * 498


@pytest.mark.parametrize(
    "call",
    [lambda X, Y: corank.assess(X, Y, up_to_k=12), corank.trustworthiness, corank.continuity],
)
def test_the_other_route_warns_too(call):
    with pytest.warns(corank.TieWarning):
        call(BINARY, ONE_SPOT)


def test_only_the_affected_embedding_is_named():
    noise = np.random.default_rng(1).normal(size=(500, 2))
    with pytest.warns(corank.TieWarning, match="'spot'") as caught:
        corank.compare(BINARY, {"noise": noise, "spot": ONE_SPOT})
    assert len(caught) == 1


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
