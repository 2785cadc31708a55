import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE

import corank
from corank._engine.lengths import Lengths
from corank._spaces.validation import as_space
from corank.reduce import MultiscaleEmbedding
from corank.reduce.multiscale import forces
from corank.reduce.multiscale.neighbourhoods import add_scale, find_neighbourhoods

DIGITS = load_digits().data
pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")


def lists_of(X, density):
    rng = np.random.default_rng(0)
    return find_neighbourhoods(Lengths(as_space(X)), density, rng, 1, lambda *_: None)


def tree_of(places):
    tree = forces.Tree.empty(len(places))
    return tree, tree.groups[: forces.build(places, tree)], forces.Work.empty(len(places))


@pytest.mark.slow
def test_lists_stand_for_all_ranks_and_reach_each_perplexity():
    X = np.random.default_rng(0).normal(size=(700, 5))
    near = lists_of(X, 16)
    ranks = np.take_along_axis(np.argsort(np.argsort(cdist(X, X))), near.points.astype(int), axis=1)
    assert near.widths.sum() == 699
    assert np.all(abs(ranks - near.ranks) <= (near.widths - 1) / 2)
    precisions = np.full(700, 1e-2)
    for perplexity in (256, 32, 2):
        found = np.zeros_like(near.squares)
        add_scale(
            near.squares, near.widths, perplexity, precisions, np.empty(len(near.ranks)), found
        )
        entropy = -np.sum(found * np.log(np.maximum(found / near.widths, 1e-30)), axis=1)
        assert_allclose(found.sum(axis=1), 1, rtol=1e-5)
        assert_allclose(np.exp(entropy), perplexity, rtol=0.03)


@pytest.mark.parametrize(("angle", "error"), [(1e-9, 1e-4), (0.6, 0.05)])
def test_the_first_gradient_is_that_of_tsnes_divergence(angle, error):
    rng = np.random.default_rng(0)
    places, near = 3 * rng.normal(size=(300, 3)), lists_of(rng.normal(size=(300, 4)), 4)
    places[:20] = places[0]
    similarities, pushes = rng.random(near.points.shape, np.float32), np.zeros((300, 3))
    tree, groups, work = tree_of(places)
    total = forces.divergence_gradient(
        places, tree, angle, near.points, similarities, pushes, groups, work
    )
    P, offsets = np.zeros((300, 300)), places[:, None] - places
    np.put_along_axis(P, near.points.astype(int), similarities, axis=1)
    kernels = 1 / (1 + np.sum(offsets**2, axis=2))
    assert total == approx(kernels.sum() - 300, rel=error)
    assert_allclose(
        work.on_points, np.einsum("ij,ijk->ik", (P + P.T) * kernels, offsets), atol=1e-4
    )
    exact = -np.einsum("ij,ijk->ik", kernels**2, offsets)
    assert np.linalg.norm(pushes - exact) < error * np.linalg.norm(exact)


def test_the_second_gradient_leads_up_auc_and_moves_nothing_as_a_whole():
    X = DIGITS[:300]
    places = np.pad(corank.reduce.PCA().fit_transform(X), ((0, 0), (0, 1)))
    near, spacings = lists_of(X, 16), np.sort(cdist(places, places))[:, 4].copy()
    tree, groups, work = tree_of(places)
    lists = near.points, near.ranks, near.widths
    forces.area_gradient(places, tree, 0.3, *lists, 1.0, 0.5, spacings, groups, work)
    slope = work.on_points
    assert np.all(abs(slope.sum(axis=0)) < 1e-4 * abs(slope).sum())
    step = 0.2 * spacings[:, None] * slope / np.linalg.norm(slope, axis=1, keepdims=True)
    down, here, up = (corank.assess(X, places + sign * step).auc for sign in (1, 0, -1))
    assert down + 0.005 < here < up - 0.005


@pytest.mark.parametrize(
    "X", [DIGITS[:400], corank.datasets.sphere(400).points], ids=["digits", "sphere"]
)
@pytest.mark.slow
def test_it_beats_tsne_and_the_climb_beats_the_first_stage(X):
    maps = {
        "tsne": TSNE(random_state=0).fit_transform(X),
        "first": MultiscaleEmbedding(climbing_steps=0).fit_transform(X),
        "both": MultiscaleEmbedding().fit_transform(X),
    }
    found = corank.compare(X, maps)
    assert found["both"].auc > max(found["tsne"].auc, found["first"].auc) + 0.02


@pytest.mark.slow
def test_new_points_land_among_their_neighbours():
    fitted = MultiscaleEmbedding(climbing_steps=200).fit(DIGITS[:500])
    new, old = DIGITS[500:700], DIGITS[:500]

    def score(places):
        return corank.assess(old, fitted.embedding_, queries=(new, places)).auc

    mean_of_five = fitted.embedding_[np.argsort(cdist(new, old))[:, :5]].mean(axis=1)
    assert score(fitted.transform(new)) > max(score(mean_of_five) + 0.03, 0.5)
    assert_array_equal(fitted.transform(old[:50]), fitted.embedding_[:50])


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.slow
def test_awkward_data_gives_a_finite_map(p):
    rng = np.random.default_rng(0)
    G = rng.normal(size=(120, 4))
    for X in (
        G[:4],
        np.repeat(G[:12], 10, axis=0),
        np.r_[G, G[[0] * 200]],
        np.r_[G, G[:1] * 1e9],
        G * 1e-200,
        np.eye(30),
    ):
        Y = MultiscaleEmbedding(p, steps_per_scale=20, climbing_steps=100).fit_transform(X)
        assert Y.shape == (len(X), p)
        assert np.isfinite(Y).all()
        assert len(X) < 100 or corank.assess(X, Y).auc > 0.25
    with pytest.raises(corank.InputError, match="up to 3 components"):
        MultiscaleEmbedding(4).fit(G)


@pytest.mark.slow
def test_memory_is_linear_and_threads_change_nothing():
    X = np.random.default_rng(0).normal(size=(12_000, 5))
    estimator = MultiscaleEmbedding(steps_per_scale=1, climbing_steps=2, progress=False)
    alone = estimator.set_params(n_jobs=1).fit_transform(X)
    tracemalloc.start()
    assert_array_equal(estimator.set_params(n_jobs=2).fit_transform(X), alone)
    assert tracemalloc.get_traced_memory()[1] < 12_000**2
    tracemalloc.stop()
