"""The searches that skip pairs: their bounds, and their answers against a sort of all distances."""

import numpy as np
import pytest
from helpers import KINDS, assert_same_bits, build_for_any_size
from numpy.testing import assert_array_equal
from oracle import distances

import corank
from corank._core.engine.search import cells, pruned, search_for, tree, visiting
from corank._core.engine.search import cells as sketch
from corank._core.engine.sources import base, source_for
from corank._core.engine.threads import Scratch
from corank._core.spaces.validation import as_space

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::corank.CorankWarning")]


def groups(rng, n, d):
    spreads = 1 / np.arange(1, d + 1)
    return (
        8 * rng.normal(size=(12, d))[rng.integers(12, size=n)] + rng.normal(size=(n, d))
    ) * spreads


def flat(rng, n, d):
    """Sketches lose nothing of it, so only the margin keeps their bounds true."""
    return rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) + 300 * rng.integers(2, size=(n, 1))


ALL_KINDS = KINDS | {
    "groups": groups,
    "flat": flat,
    "bytes": lambda rng, n, d: np.rint(groups(rng, n, d) * 400),
    "flat with ties": lambda rng, n, d: (
        rng.integers(60, size=(n, 2)) @ rng.integers(1, 9, (2, d)) / 10
    ),
}


def ruler_of(X, metric="euclidean", queries=None):
    space = [as_space(corank.Points(X, metric=metric), queries)]
    return source_for(space[0])


def check_search(search, D, rows, k=12):
    """D has the rows' distances to all points, and -1 for a row's own."""
    order = np.argsort(D, axis=1, kind="stable")[:, int(D.min() < 0) :]
    rng = np.random.default_rng(0)
    far = np.array([rng.permutation(order.shape[1])[:20] for _ in rows])
    near = np.array([rng.permutation(80)[:k] for _ in rows])
    sorted_distances = np.take_along_axis(D, order[:, :k], axis=1)
    for ranks in (near, far):
        found = search.find(rows, k, np.take_along_axis(order, ranks, axis=1), Scratch())
        assert_array_equal(found.ranks, ranks + 1)
        for nearest in (found.nearest, search.nearest(rows, k, Scratch())):
            assert_array_equal(nearest.points, order[:, :k])
            assert_array_equal(nearest.tied[:, 1:], np.diff(sorted_distances) == 0)


def with_own_first(D):
    np.fill_diagonal(D, -1)
    return D


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_sketches_and_balls_bound_the_canonical_distance_from_below(kind, metric):
    for d in (3, 40, 1500):
        X = ALL_KINDS[kind](np.random.default_rng(d), 200, d) + (metric == "cosine") * 0.01
        source = ruler_of(X, metric)
        tile_kernel = source.narrow
        sketcher, reach = (
            sketch.Sketcher(tile_kernel),
            tile_kernel.expected(distances(X, metric)) + tile_kernel.floor,
        )
        rows, layout = sketch.as_rows(sketcher.sketch(np.arange(200))), cells.Partition(sketcher)
        columns = layout.sketches.transpose(0, 2, 1).reshape(len(layout.points), -1)
        assert np.all(rows @ columns[layout.places].T <= reach.astype(np.float32))
        limits = np.sqrt(reach.min(axis=1)).astype(np.float32) + layout.radii[0]
        assert np.all(rows @ layout.balls[0] <= limits * limits)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_pruned_search_equals_a_sort(kind, metric, monkeypatch):
    build_for_any_size(monkeypatch, [pruned])
    monkeypatch.setattr(base, "RESIDENT_BYTES", len(kind) % 2 << 30)
    monkeypatch.setattr(cells, "_PIECE_VALUES", 20_000)
    X = ALL_KINDS[kind](np.random.default_rng(0), 2500, 20) + (metric == "cosine") * 0.01
    search, rows = search_for(ruler_of(X, metric), 2500), np.arange(0, 2500, 5)
    assert isinstance(search, pruned.PrunedSearch)
    check_search(search, with_own_first(distances(X, metric))[rows], rows)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_tree_search_equals_a_sort(kind, metric, monkeypatch):
    build_for_any_size(monkeypatch, [tree])
    for n, d in ((1025, 1), (1500, 2), (1024, 3), (700, 5)):
        X = ALL_KINDS[kind](np.random.default_rng(d), n, d)
        search, rows = search_for(ruler_of(X, metric), n), np.arange(0, n, 5)
        assert isinstance(search, tree.TreeSearch)
        check_search(search, with_own_first(distances(X, metric))[rows], rows)


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("kind", ["groups", "bytes", "near twins"])
def test_queries(kind, d, monkeypatch):
    build_for_any_size(monkeypatch, [tree, pruned])
    X = ALL_KINDS[kind](np.random.default_rng(0), 2000, d)
    X[-5:] = X[:5]
    search = search_for(ruler_of(X[:1800], queries=X[1800:]), 200)
    check_search(search, distances(X, "euclidean")[1800:, :1800], np.arange(1800, 2000))


def test_the_cells_of_other_groups_are_not_measured(monkeypatch):
    """They are spoilt here, so that measuring them would make them everyone's nearest."""
    build_for_any_size(monkeypatch, [pruned])
    X = np.random.default_rng(0).normal(size=(4000, 20)) + 100 * (np.arange(4000) >= 2000)[:, None]
    search, rows = search_for(ruler_of(X), 4000), np.arange(300)
    layout = search._cells
    is_other = layout.points.reshape(-1, cells.PANEL)[:, 0] >= 2000
    layout.piece(0).panels[is_other] = 0
    check = search.nearest(rows, 12, Scratch())
    expected = np.argsort(with_own_first(distances(X[:2000], "euclidean"))[rows])[:, 1:13]
    assert_array_equal(check.points, expected)
    monkeypatch.setattr(visiting, "ABROAD", visiting.EVERYWHERE)
    layout.radii[:], layout.sketches[:] = np.inf, 0
    monkeypatch.setattr(search, "mend", lambda *_: None)
    assert (search.nearest(rows, 12, Scratch()).points >= 2000).any()


@pytest.fixture(scope="module")
def atlas():
    X = groups(np.random.default_rng(0), 12_000, 60)
    return X, X[:, :2] + 0.1 * X[:, 2:4]


def test_large_runs_take_the_new_routes_to_the_same_bits(atlas, monkeypatch):
    X, Y = atlas
    assert isinstance(search_for(ruler_of(X), len(X)), pruned.PrunedSearch)
    assert isinstance(search_for(ruler_of(Y), len(X)), tree.TreeSearch)
    assert search_for(ruler_of(X), len(X))._sketcher.share_left_for_nearest < pruned.MOST_LEFT

    def results():
        options = {"up_to_k": 20, "labels": X[:, 0] > 0, "controls": True}
        return corank.assess(X, Y, **options), corank.trustworthiness(X, Y), corank.continuity(X, Y)

    built = results()
    build_for_any_size(monkeypatch, [])
    swept = results()
    assert_same_bits(built[0], swept[0])
    assert built[1:] == swept[1:]


def test_ctrl_c_and_a_checkpoint(atlas, tmp_path):
    seen = []

    def interrupt(done, total):
        seen.append(done)
        if done and len(seen) == 2:
            raise KeyboardInterrupt

    options = {"up_to_k": 12, "checkpoint": tmp_path / "c", "progress": interrupt}
    with pytest.raises(KeyboardInterrupt):
        corank.assess(*atlas, **options)
    assert_same_bits(corank.assess(*atlas, **options), corank.assess(*atlas, up_to_k=12))
    assert 0 < seen[1] == seen[2] < seen[-1] == 12_000
