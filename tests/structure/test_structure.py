"""Maps whose truth is known by construction."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from known_maps import answers, blobs, found, same_partition
from scipy.spatial.distance import pdist

import corank

X, GROUPS, Y = blobs()
SPLIT = Y + ((GROUPS == 0) & (Y[:, 0] > 0))[:, None] * [0, 20]


def test_an_honest_map():
    s = found(X, Y)
    assert same_partition(s.islands, GROUPS)
    assert same_partition(s.populations, GROUPS)
    assert list(s.gaps.answer) == ["real"] * 3
    assert s.overlaps.empty
    assert not s.misplaced.any()
    assert s.tested.all()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (X, {}),
        (X * 1e-20 + 1e-15, {}),
        (np.round(X), {}),
        (X + 3, {"metric": "cosine"}),
        (X, {"metric": "manhattan"}),
        (X, {"metric": "chebyshev"}),
        (X, {"sample": 50}),
        (X, {"up_to_k": 5}),
        (corank.Distances(pdist(X)), {}),
        (np.c_[X, np.random.default_rng(1).normal(size=(600, 300))], {}),
    ],
)
@pytest.mark.slow
def test_a_cluster_split_in_two(data, options):
    s = found(data, SPLIT, **options)
    assert s.islands.max() == 3
    assert answers(s, GROUPS) == {(True, "false"), (False, "real")}


@pytest.mark.parametrize("places", [SPLIT[:, :1] + 3 * SPLIT[:, 1:], np.c_[SPLIT, X[:, 2]]])
def test_maps_of_one_and_three_dimensions(places):
    assert answers(found(X, places), GROUPS) == {(True, "false"), (False, "real")}


def test_a_curved_trajectory_cut_in_three():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 5, 900)
    data = rng.normal(0, 0.3, (900, 30))
    data[:, :2] += 10 * np.c_[np.cos(t), np.sin(t)]
    a = corank.assess(data, np.c_[t + 2 * (t * 0.6).astype(int), data[:, 2]], structure=True)
    assert list(a.structure.gaps.answer) == ["false"] * 3
    entry = a.to_dict()["embeddings"][0]
    assert entry["verdict"].startswith("Do not trust this map: it shows gaps")
    assert entry["answers"]["cluster_distances"]["answer"] == "no"


@pytest.mark.slow
def test_hundreds_of_islands_in_one_cloud():
    data = np.random.default_rng(0).random((6000, 2)) * 15
    s = found(data, data + 4 * np.floor(data), up_to_k=12)
    islands = s.islands.max() + 1
    assert islands > 200
    assert len(s.gaps) == islands * (islands - 1) // 2
    assert set(s.gaps.answer) == {"false"}


@pytest.mark.parametrize("columns", [2, 30])
@pytest.mark.slow
def test_more_clusters_than_the_root_of_the_points(columns):
    rng = np.random.default_rng(0)
    groups = np.arange(3000) % 150
    grid = np.c_[groups % 15, groups // 15] * 20
    centres = grid if columns == 2 else 3 * rng.normal(size=(150, columns))[groups]
    noise = rng.normal(size=(3000, columns))
    s = found(centres + noise, grid + noise[:, :2], up_to_k=12)
    assert same_partition(s.islands, groups)
    assert "false" not in set(s.gaps.answer)
    assert np.mean(s.gaps.answer == "real") > 0.95


def test_a_part_torn_off_and_put_beside_another_cluster_is_not_endorsed():
    torn = (GROUPS == 0) & (Y[:, 0] > 1.1)
    s = found(X, Y + torn[:, None] * [17, 0])
    (gap,) = s.gaps.query("answer != 'real'").itertuples()
    assert {gap.first, gap.second} == set(s.islands[GROUPS == 0])


def test_copies_make_no_islands():
    s = found(*(np.repeat(one[:150], 10, axis=0) for one in (X, Y)), ties="random")
    assert list(s.gaps.answer) == ["real"] * 3


def test_rounded_values_have_no_real_gaps():
    data = np.round(np.random.default_rng(0).normal(size=(1500, 2)) * 1.5)
    assert "real" not in set(found(data, data, ties="random").gaps.answer)


@pytest.mark.parametrize("tightness", [1, 0.01])
def test_twenty_rare_points_hidden_in_a_large_cluster(tightness):
    data, groups, places = blobs((500, 500, 20))
    places[groups == 2] = (places[groups == 2] - [40, 0]) * tightness
    s = found(data, places)
    (overlap,) = s.overlaps.itertuples()
    assert np.array_equal(s.populations == overlap.first, groups == 2)
    assert set(groups[s.populations == overlap.second]) == {0}


def test_overlaps_and_islands_are_named_by_labels():
    names = np.array(["B", "NK", "T"])[GROUPS]
    s = found(X, Y - (GROUPS == 1)[:, None] * [20, 0], labels=names)
    (overlap,) = s.overlaps.itertuples()
    assert {overlap.first, overlap.second} == {"B", "NK"}
    assert s.island_names == ["B & NK", "T"]


def test_neither_neighbours_nor_classes_that_the_data_mixes_overlap():
    rng = np.random.default_rng(0)
    s = found(X, rng.random((600, 2)) + GROUPS[:, None] * [1, 0], labels=rng.integers(3, size=600))
    assert s.islands.max() == 0
    assert s.populations.max() == 2
    assert s.overlaps.empty


def test_planted_points_and_no_others_are_misplaced():
    moved = Y.copy()
    moved[:12, 0] += 20 * ((GROUPS[:12] + 1) % 3 - GROUPS[:12])
    a = corank.assess(X, moved, structure=True)
    assert list(np.flatnonzero(a.structure.misplaced)) == list(range(12))
    assert np.array_equal(a.pointwise().misplaced, a.structure.misplaced)
    assert set(a.structure.gaps.answer) == {"real"}


def test_noise_has_nothing_to_find():
    rng = np.random.default_rng(0)
    a = corank.assess(rng.normal(size=(500, 50)), rng.normal(size=(500, 2)), structure=True)
    s = a.structure
    assert (s.populations.max(), len(s.gaps), len(s.overlaps), s.misplaced.sum()) == (0, 0, 0, 0)
    assert a.to_dict()["embeddings"][0]["verdict"].startswith("Do not trust")


@pytest.mark.filterwarnings("ignore::corank.CorankWarning")
@pytest.mark.parametrize("side", ["data", "map", "both"])
@pytest.mark.parametrize("odd", ["equal", "two values", "a line", "an outlier"])
@pytest.mark.slow
def test_degenerate_inputs_get_answers(side, odd):
    made = {
        "equal": np.ones((600, 2)),
        "two values": np.c_[GROUPS > 0, GROUPS > 0] * 1.0,
        "a line": np.c_[Y[:, 0], 2 * Y[:, 0]],
        "an outlier": np.r_[Y[1:], [[1e12, 0]]],
    }[odd]
    a = corank.assess(X if side == "map" else made, Y if side == "data" else made, structure=True)
    assert len(a.structure.islands) == 600
    assert side != "both" or "false" not in set(a.structure.gaps.answer)
    json.dumps(a.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_a_large_sample_keeps_rare_islands_and_invents_no_gap():
    data, groups, places = blobs((150_000, 100_000, 40), columns=8)
    torn = np.argsort(np.linalg.norm(data - data[np.argmax(groups == 0)], axis=1))[:40]
    places[torn] = places[torn] / 4 + [0, 30]
    a = corank.assess(data, places, structure=True, sample=50, up_to_k=12)
    s = a.structure
    assert s.tested.sum() < 40_000
    assert np.array_equal(a.pointwise().tested, s.tested[a.rows])
    assert sorted(np.bincount(s.islands)) == [40, 40, 100_000, 149_960]
    assert answers(s, groups) - {(True, "unclear")} <= {(True, "false"), (False, "real")}


def test_why_there_is_none():
    assert corank.assess(X, Y, structure=False).structure is None
    assert found(X, X[:, :5]) is None
    for data, places, options, why in [
        (X[:20], Y[:20], {}, "30 points"),
        (X, Y, {"metric": "dot", "embedding_metric": "euclidean"}, "dot product"),
        (X, Y, {"queries": (X[:9], Y[:9])}, "queries"),
    ]:
        a = corank.assess(data, places, structure=True, **options)
        assert a.structure is None
        assert why in a.to_dict()["embeddings"][0]["missing_structure"]


def test_threads_and_other_maps_change_nothing():
    alone = found(X, SPLIT, n_jobs=1)
    together = corank.compare(X, {"a": Y, "b": SPLIT}, structure=True, n_jobs=3)["b"].structure
    assert np.array_equal(alone.islands, together.islands)
    pd.testing.assert_frame_equal(alone.gaps, together.gaps)


def test_saved_and_pickled(tmp_path):
    options = {"labels": GROUPS, "batch": np.arange(600) % 2, "controls": True, "sample": 30}
    a = corank.assess(X, SPLIT - (GROUPS == 2)[:, None] * [20, 0], structure=True, **options)
    a.save(tmp_path / "run.npz")
    for again in (corank.load(tmp_path / "run.npz"), pickle.loads(pickle.dumps(a))):
        assert again.to_dict() == a.to_dict()
        pd.testing.assert_frame_equal(again.pointwise(), a.pointwise())
        pd.testing.assert_frame_equal(again.structure.overlaps, a.structure.overlaps)


def test_the_figure_bridges_the_false_gap():
    from matplotlib.figure import Figure

    a = corank.assess(X, SPLIT, structure=True, labels=np.array(["a$", "b", "c"])[GROUPS])
    ax = corank.plot.structure(a, ax=Figure().subplots())
    (line,) = ax.lines
    assert sorted(line.get_ydata() > 10) == [False, True]
    assert max(line.get_xdata()) < 10
    assert len(ax.texts) == 4
    with pytest.raises(corank.InputError, match="structure=True"):
        corank.plot.structure(corank.assess(X, Y, structure=False))
