import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

import corank
from corank._core.engine.queries import Lengths
from corank._core.spaces.validation import as_space
from corank.reduce.multiscale import descent as forces
from corank.reduce.multiscale import evening, neighbours
from corank.reduce.multiscale.estimator import MultiscaleEmbedding
from corank.reduce.multiscale.neighbours import add_similarities
from corank.reduce.pca import PCA

DIGITS = load_digits().data
pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")


def lists_of(X):
    rows = np.arange(len(X))
    return neighbours.nearest_among(Lengths(as_space(X)), rows, np.random.default_rng(0), 1)


def radii(Y):
    found = np.linalg.norm(Y - np.median(Y, axis=0), axis=1)
    return found / np.median(found)


@pytest.mark.parametrize("perplexity", [48, 12, 2])
def test_similarities_reach_their_perplexity(perplexity):
    distances = lists_of(np.random.default_rng(0).normal(size=(300, 5))).distances
    found = np.zeros_like(distances)
    add_similarities(distances, float(perplexity), np.ones(300), np.empty(64), found)
    assert_allclose(found.sum(axis=1), 1, rtol=1e-5)
    entropy = -np.sum(found * np.log(np.maximum(found, 1e-30)), axis=1)
    assert_allclose(np.exp(entropy), perplexity, rtol=0.03)


@pytest.mark.slow
def test_lists_from_cells_hold_nearly_all_true_neighbours(monkeypatch):
    X = np.random.default_rng(0).normal(size=(5000, 6))
    true = np.argsort(cdist(X[:300], X))[:, 1:13]
    assert_array_equal(lists_of(X).points[:300, :12], true)
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(neighbours, "CELL", 800)
    found = lists_of(X)
    assert all(len({*row, i}) == 65 for i, row in enumerate(found.points.tolist()))
    assert np.mean(found.points[:300, :12, None] == true[:, None]) * 12 > 0.98


@pytest.mark.parametrize(("angle", "error"), [(1e-9, 1e-4), (0.6, 0.08)])
def test_the_forces_are_those_of_their_formulas(angle, error):
    rng = np.random.default_rng(0)
    places, widths = 3 * rng.normal(size=(300, 3)), rng.uniform(0.8, 1.25, 300)
    places[:20], widths[:20] = places[0], widths[0]
    offsets, both = places[:, None] - places, np.outer(widths, widths)
    inverses = 1 / (both + np.sum(offsets**2, axis=2))

    tree, pushes = forces.Tree.empty(300), np.zeros((300, 3))
    groups = tree.groups[: forces.build(places, widths, tree)]
    total = forces.repel(tree, angle, groups, np.zeros((5, 300), np.float32), pushes)
    assert total == approx(np.sum(both * inverses) - 300, rel=error)
    exact = -np.einsum("ij,ijk->ik", both * inverses**2, offsets)
    assert np.linalg.norm(pushes - exact) < error * np.linalg.norm(exact)

    points = lists_of(rng.normal(size=(300, 4))).points
    similarities, P = rng.random(points.shape, np.float32), np.zeros((300, 300))
    np.put_along_axis(P, points.astype(int), similarities, axis=1)
    spots, pulls = np.c_[places, widths].astype(np.float32), np.empty((300, 3), np.float32)
    forces.attract(spots, points, similarities, tree.order, pulls)
    assert_allclose(pulls, np.einsum("ij,ijk->ik", (P + P.T) * inverses, offsets), atol=1e-4)


@pytest.mark.parametrize(
    "X", [DIGITS[:600], corank.datasets.swiss_roll(600).points], ids=["digits", "roll"]
)
@pytest.mark.slow
def test_it_keeps_tsnes_neighbours_and_pcas_layout(X):
    maps = {
        "tsne": TSNE(random_state=0).fit_transform(X),
        "pca": PCA().fit_transform(X),
        "unclimbed": MultiscaleEmbedding(climbing_steps=0).fit_transform(X),
        "ours": MultiscaleEmbedding().fit_transform(X),
    }
    found = corank.compare(X, maps)
    layout = {name: spearmanr(pdist(X), pdist(Y)).statistic for name, Y in maps.items()}
    assert found["ours"].q_nx.at(10) > 0.95 * found["tsne"].q_nx.at(10)
    assert layout["ours"] > 0.9 * layout["pca"]
    assert found["ours"].auc > found["tsne"].auc + 0.02
    assert found["ours"].q_nx.at(10) > found["unclimbed"].q_nx.at(10)


@pytest.mark.slow
def test_one_cloud_gets_no_outliers_and_true_ones_stay_out():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1000, 50))
    Y = MultiscaleEmbedding().fit_transform(X)
    assert radii(Y).max() < 1.5 * radii(PCA().fit_transform(X)).max()
    assert len(corank.assess(X, Y, structure=True).structure.island_names) == 1
    X[:3] *= 6
    found = radii(MultiscaleEmbedding().fit_transform(X))
    assert found[:3].min() > 1.5 * found[3:].max()


@pytest.mark.slow
def test_populations_stand_apart_and_keep_the_order_of_their_spreads():
    rng = np.random.default_rng(2)
    labels, spreads = np.arange(1000) % 4, np.array([0.5, 0.8, 1.2, 1.8])
    X = 5 * rng.normal(size=(4, 30))[labels] + spreads[labels, None] * rng.normal(size=(1000, 30))
    Y = MultiscaleEmbedding().fit_transform(X)
    assert silhouette_score(Y, labels) > 0.6
    assert np.all(np.diff([Y[labels == one].var(axis=0).sum() for one in range(4)]) > 0)


def covered(Y):
    """The share of the picture's area that the box between the 1% and 99% quantiles takes."""
    return np.prod(np.diff(np.quantile(Y, [0.01, 0.99], axis=0), axis=0) / np.ptp(Y, axis=0))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_a_remote_rare_type_stays_together_and_leaves_the_picture_to_the_others(seed):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(1488) % 4, np.full(12, 4)]
    X = 1.5 * rng.normal(size=(5, 30))[labels] + rng.normal(size=(1500, 30))
    X[labels == 4] += 12 * rng.normal(size=30) + 4 * rng.normal(size=(12, 30))
    Y = MultiscaleEmbedding(random_state=seed).fit_transform(X)
    rare = Y[labels == 4]
    assert covered(Y) > 0.6
    assert pdist(rare).max() < cdist(rare, Y[labels < 4]).min()


def emptiest_circle(Y):
    """The largest empty circle in the middle of a map, over the usual one."""
    axes = np.linspace(*np.quantile(Y, [0.25, 0.75], axis=0), 80).T
    distances = cdist(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2), Y).min(axis=1)
    return np.quantile(distances, 0.99) / np.median(distances)


@pytest.mark.xfail(strict=True, reason="its holes are about 10% wider, as docs/maps.md says")
@pytest.mark.slow
def test_an_even_cube_has_no_larger_holes_than_a_random_scatter():
    X = np.random.default_rng(3).random((1500, 3))
    by_chance = np.sqrt(np.log(100) / np.log(2))  # of points that are scattered at random
    assert emptiest_circle(MultiscaleEmbedding().fit_transform(X)) < by_chance


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_evening_out_narrows_the_holes_in_a_cube(seed, monkeypatch):
    X = np.random.default_rng(seed).random((1500, 3))
    evened = emptiest_circle(MultiscaleEmbedding().fit_transform(X))
    monkeypatch.setattr(evening, "_ROUNDS", 0)
    assert evened < emptiest_circle(MultiscaleEmbedding().fit_transform(X))


@pytest.mark.parametrize("size", [10, 25, 150])
@pytest.mark.slow
def test_true_lumps_in_few_dimensions_are_not_spread_out(size):
    labels = np.arange(900) // size
    centres = np.column_stack(np.unravel_index(labels, (5, 5, 5)))
    X = centres + 0.06 * np.random.default_rng(0).normal(size=(900, 3))
    assert silhouette_score(MultiscaleEmbedding().fit_transform(X), labels) > 0.6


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
        assert len(X) < 100 or corank.assess(X, Y, ties="index").auc > 0.25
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
