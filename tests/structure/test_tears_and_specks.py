"""Loops that a map draws open, and clouds that it shatters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from known_maps import blobs, found
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

import corank


def ring(n=800, noise=0.4, seed=0):
    """The data, each point's angle, and a map of angle against radius."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, n)
    data = rng.normal(0, noise, (n, 10))
    data[:, :2] += 10 * np.c_[np.cos(angle), np.sin(angle)]
    return data, angle, np.c_[10 * angle, np.hypot(*data[:, :2].T)]


def tsne(data, perplexity):
    with threadpool_limits(1):
        return TSNE(perplexity=perplexity, random_state=0).fit_transform(data)


@pytest.mark.parametrize(("noise", "seed"), [(0.4, 0), (0.4, 1), (1.5, 2)])
def test_a_ring_drawn_as_a_line_has_one_tear_between_its_ends(noise, seed):
    data, angle, line = ring(noise=noise, seed=seed)
    a = corank.assess(data, line)
    (tear,) = a.structure.tears.itertuples()
    assert angle[list(tear.first_rows)].max() < np.pi / 2
    assert angle[list(tear.second_rows)].min() > 3 * np.pi / 2
    assert (tear.first, tear.second) == ("the left of the map", "the right of the map")
    # Two points at a distance d along the line are 1 - d apart round the ring: 16% have d > 0.6.
    assert a.structure.affected == pytest.approx(0.16, abs=0.04)
    assert a.trust == "partly"
    assert a.verdict.startswith("Read this map with care: it tears apart neighbours")
    assert found(data, data[:, :2]).tears.empty


def test_the_links_of_a_tear_are_the_mutual_neighbours_that_cross_it():
    data, angle, line = ring()
    chosen = np.argsort(np.argsort(cdist(data, data), axis=1), axis=1) <= 30
    (tear,) = found(data, line).tears.itertuples()
    mutual = chosen & chosen.T
    assert tear.links == mutual[np.ix_(tear.first_rows, tear.second_rows)].sum()
    assert tear.links >= 0.9 * mutual[np.ix_(angle < 1, angle > 5)].sum()


def test_eight_rotating_objects_have_eight_tears():
    rng = np.random.default_rng(0)
    angle = np.tile(np.linspace(0, 2 * np.pi, 72, endpoint=False), 8)
    objects = np.repeat(np.arange(8), 72)
    data = rng.normal(0, 0.05, (576, 30)) + 10 * rng.normal(size=(8, 30))[objects]
    data[:, :2] += 5 * np.c_[np.cos(angle), np.sin(angle)]
    lines = np.c_[angle + 10 * (objects % 3), rng.normal(0, 0.02, 576) + 5 * (objects // 3)]
    s = found(data, lines, labels=objects)
    assert sorted(s.tears["first"]) == [f"the left of class {number}" for number in range(8)]
    assert set(s.gaps.answer) == {"real"}


def test_a_path_whose_second_half_is_turned_round_is_torn_where_it_was_cut():
    rng = np.random.default_rng(0)
    data = rng.random((1200, 2)) * [60, 2]
    places = np.c_[np.where(data[:, 0] > 30, 90 - data[:, 0], data[:, 0]), data[:, 1]]
    stages = np.array(["early", "late"])[(data[:, 0] > 30).astype(int)]
    (tear,) = found(data, places, labels=stages).tears.itertuples()
    assert {tear.first, tear.second} == {"early", "late"}
    assert abs(data[[*tear.first_rows, *tear.second_rows], 0] - 30).max() < 3


def test_a_ring_that_is_open_in_the_data_has_no_tear():
    data, angle, line = ring()
    assert found(data[angle < 5.9], line[angle < 5.9]).tears.empty


@pytest.mark.parametrize("n", [500, 1500])
def test_an_unrolled_roll_has_no_tear_though_links_leap_its_windings(n):
    data, along = make_swiss_roll(n, noise=0.3, random_state=0)
    assert found(data, np.c_[along**2 / 2, data[:, 1]]).tears.empty


@pytest.mark.slow
@pytest.mark.parametrize("columns", [5, 50])
def test_a_flattened_cloud_has_neither_tears_nor_specks(columns):
    data = np.random.default_rng(0).normal(size=(600, columns))
    for places in (data[:, :2], tsne(data, 30)):
        s = found(data, places)
        assert (len(s.tears), s.beads) == (0, 0)


def test_tears_follow_neither_the_order_of_the_rows_nor_a_save(tmp_path):
    data, _, line = ring()
    a = corank.assess(data, line)
    order = np.random.default_rng(1).permutation(len(data))
    (tear,) = a.structure.tears.itertuples()
    (again,) = found(data[order], line[order], seed=3).tears.itertuples()
    assert sorted(order[list(again.first_rows)]) == list(tear.first_rows)
    assert again.share == pytest.approx(tear.share)
    a.save(tmp_path / "run.npz")
    for stored in (corank.load(tmp_path / "run.npz"), pickle.loads(pickle.dumps(a))):
        pd.testing.assert_frame_equal(stored.structure.tears, a.structure.tears)
    assert len(pickle.loads(pickle.dumps(a.structure)).tears) == 1


def test_the_figure_joins_both_ends_of_a_tear():
    data, _, line = ring()
    (arc,) = corank.plot.structure(corank.assess(data, line), ax=Figure().subplots()).lines
    assert arc.get_xdata()[0] < 5
    assert arc.get_xdata()[-1] > 58


@pytest.mark.slow
def test_a_tsne_of_perplexity_2_is_shattered():
    data = np.random.default_rng(0).normal(size=(600, 10))
    a = corank.assess(data, tsne(data, 2))
    assert a.structure.beads > 0.25
    assert a.trust == "no"
    assert f"{a.structure.beads:.0%} of the points are drawn in tight specks" in a.verdict
    assert "specks" in a.caption


def in_specks(n, rng, size=5):
    """Specks on a jittered grid, and the speck of each point."""
    specks = np.arange(n) // size
    side = int(np.ceil(np.sqrt(n / size)))
    centres = np.c_[specks % side, specks // side] + rng.normal(0, 0.1, (n // size, 2))[specks]
    return centres + rng.normal(0, 0.04, (n, 2)), specks


@pytest.mark.parametrize("size", [3, 5, 10])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_specks_that_the_data_has_too_are_no_fault(size, metric):
    rng = np.random.default_rng(0)
    places, specks = in_specks(900, rng, size)
    replicates = rng.normal(size=(900, 20))[specks] + rng.normal(0, 0.4, (900, 20))
    assert found(replicates, places, metric=metric).beads == 0
    assert found(rng.normal(size=(900, 20)), places, metric=metric).beads > 0.5


def test_specks_are_found_though_a_sample_would_thin_them_away(monkeypatch):
    rng = np.random.default_rng(0)
    places, _ = in_specks(3000, rng)
    data = rng.normal(size=(3000, 5))
    whole = found(data, places).beads
    monkeypatch.setattr(
        "corank._assess.findings.find.rows_to_test", lambda *_, **__: np.arange(500)
    )
    assert found(data, places, sample=50).beads == pytest.approx(whole, abs=0.05)


def test_threads_on_a_map_are_no_specks():
    data, _, line = ring()
    assert found(data, line[:, :1]).beads == 0
    assert found(data, line * [1, 0.001]).beads == 0
    assert found(*blobs()[::2]).beads == 0
