"""Each kind of finding, on a map that has it and on one that does not."""

import tracemalloc

import numpy as np
import pytest
from known_maps import blobs, found, said
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.decomposition import PCA

import corank

X, GROUPS, Y = blobs()


def test_the_links_of_a_gap_are_the_mutual_neighbours_that_cross_it():
    data = np.random.default_rng(0).random((600, 2)) * [6, 1]
    right = data[:, 0] > 3
    chosen = np.argsort(np.argsort(cdist(data, data), axis=1), axis=1) <= 30
    (gap,) = found(data, data + 5 * right[:, None]).gaps.itertuples()
    assert gap.links == np.sum((chosen & chosen.T)[right][:, ~right])
    assert gap.connectivity == gap.links / gap.expected_links
    assert gap.connectivity_low < gap.connectivity < gap.connectivity_high
    assert f"{gap.links} links" in gap.evidence
    assert f"about {gap.expected_links}" in gap.evidence


@pytest.mark.parametrize(("apart", "relation"), [(0, "indistinct"), (10, "separate")])
def test_the_effect_size_of_two_halves_of_a_cloud(apart, relation):
    data = np.random.default_rng(0).normal(size=(1000, 10))
    right = data[:, 0] > 0
    data[right, 0] += apart
    result = corank.separation(data, right, ~right)
    expected = (2 * np.sqrt(2 / np.pi) + apart) / np.sqrt(1 - 2 / np.pi)
    assert result.effect_size == pytest.approx(expected, rel=0.08)
    assert result.relation == relation


def test_the_ends_of_a_path_are_linked():
    data = np.random.default_rng(0).random((900, 2)) * [30, 1]
    assert corank.separation(data, data[:, 0] < 5, data[:, 0] > 25).relation == "linked"


def test_points_halfway_bridge_a_real_gap():
    data, groups, places = blobs((500, 500), columns=10, apart=7)
    rng = np.random.default_rng(1)
    doublets = (data[groups == 0][:12] + data[groups == 1][:12]) / 2
    at = rng.normal(size=(12, 2)) + 20 * (np.arange(12) % 2)[:, None] * [1, 0]
    a = corank.assess(np.r_[data, doublets], np.r_[places, at], structure=True)
    assert list(a.structure.gaps.answer) == ["real"]
    assert a.structure.bridging[1000:].mean() > 0.5
    assert a.structure.bridging[:1000].sum() <= 5
    assert np.array_equal(a.pointwise().bridging, a.structure.bridging)
    assert not found(X, Y).bridging.any()


def test_damage_follows_the_width_of_a_false_gap_and_the_size_of_what_it_tears_off():
    data = np.random.default_rng(0).random((2000, 2)) * [10, 1]
    half, speck = data[:, :1] > 5, data[:, :1] > 9.9
    shifts = (half * [0.35, 0], half * [0.8, 0], half * [5, 0], speck * [5, 0])
    crack, wider, torn, small = (found(data, data + shift).affected for shift in shifts)
    assert 0 < crack < 0.1 < wider < torn
    assert torn == pytest.approx(min(half.mean(), 1 - half.mean()), abs=0.01)
    assert 0 < small <= speck.mean() + 0.002
    assert said(data, data + shifts[3])["verdict"].startswith("This map has one large island")
    assert said(data, data + shifts[2])["verdict"].startswith("Do not trust this map")


def test_two_overlaid_groups_weigh_a_lot():
    assert found(X, Y).affected == 0
    assert found(X, Y - (GROUPS == 1)[:, None] * [20, 0]).affected == pytest.approx(2 / 3, abs=0.05)


def test_branches_that_a_map_crushes_together_count_without_labels():
    rng = np.random.default_rng(0)
    arm, along = rng.integers(3, size=1200), rng.uniform(0, 20, 1200)
    data = along[:, None] * np.eye(10)[arm] + rng.normal(0, 0.4, (1200, 10))

    def drawn(angles):
        return along[:, None] * np.c_[np.cos(angles), np.sin(angles)][arm] + data[:, 3:5]

    assert found(data, drawn([0, 2, 4])).affected < 0.02
    assert found(data, drawn([0, 0, 3])).affected > 0.3


def test_a_path_whose_ends_meet_on_the_map_has_a_false_junction():
    rng = np.random.default_rng(0)
    t, across = rng.random(1500), rng.normal(0, 0.4, 1500)
    data, stages = np.c_[60 * t, across], np.array(["early", "middle", "late"])[(3 * t).astype(int)]

    def bent(turn):
        return (10 + across[:, None]) * np.c_[np.cos(turn * t), np.sin(turn * t)]

    assert found(data, bent(5)).junctions.empty
    s = found(data, bent(2 * np.pi), labels=stages)
    (junction,) = s.junctions.itertuples()
    assert {junction.first, junction.second} == {"early", "late"}
    assert junction.links_in_data == 0 < junction.links_on_map
    assert np.ptp(t[np.isin(s.regions, junction.first_regions)]) < 0.2
    assert "false junction" in said(data, bent(2 * np.pi))["verdict"]


@pytest.mark.parametrize("columns", [3, 6, 30])
def test_a_flattened_cloud_has_no_junction(columns):
    data = np.random.default_rng(0).normal(size=(2000, columns))
    assert found(data, data[:, :2], up_to_k=12).junctions.empty


def test_a_misplaced_point_is_told_with_its_neighbours():
    moved, rows = Y.copy(), np.flatnonzero(GROUPS == 0)[:3]
    moved[rows, 0] += 40
    labels = np.array(["B", "NK", "T"])[GROUPS]
    among = found(X, moved, labels=labels).misplaced_among
    assert among.to_dict("index") == {row: {"in_data": "B", "on_map": "T"} for row in rows}
    assert "among B in the data, and among T on the map" in said(X, moved, labels=labels)["verdict"]


@pytest.mark.parametrize("sizes", [[10] * 18, [60] * 6 + [10]])
def test_small_islands_overlap_nothing(sizes):
    data, _, places = blobs(sizes, apart=14)
    assert found(data, places).overlaps.empty


def test_islands_that_are_batches_come_first():
    labels = np.array(["Jurkat", "Jurkat", "293T"])[GROUPS]
    mixed = np.arange(600) % 2
    batch = np.where(GROUPS == 2, mixed, GROUPS)
    a = corank.assess(X, Y, structure=True, labels=labels, batch=batch)
    (gap,) = a.structure.gaps.query("follows_batch").itertuples()
    assert (gap.answer, gap.split_label) == ("real", "Jurkat")
    verdict = a.to_dict()["embeddings"][0]["verdict"]
    assert verdict.startswith("Read this map with care: it shows batches as islands. Batches split")
    assert "may only be batches" in said(X, Y, batch=batch)["verdict"]
    assert not found(X, Y, labels=labels, batch=mixed).gaps.follows_batch.any()


@pytest.mark.parametrize(
    ("drawn", "answer"), [([1, 2, 4, 8, 4], "yes"), ([1, 1.2, 1.9, 3, 1], "no")]
)
def test_sizes_are_judged_by_their_extent(drawn, answer):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(5), [150, 150, 150, 150, 15])
    noise, centres = rng.normal(size=(len(groups), 2)), 100.0 * np.c_[groups, groups % 2]
    data = centres + noise * np.array([1, 2, 4, 8, 4])[groups, None]
    for labels in (groups, None):
        entry = said(data, centres + noise * np.array(drawn)[groups, None], labels=labels)
        assert entry["answers"]["cluster_sizes"]["answer"] == answer


def test_the_resolution_is_where_the_longest_reliable_stretch_starts(tmp_path):
    a = corank.assess(X, Y)
    holds = "".join("x" if value >= 0.5 else " " for value in a.r_nx.values)
    assert a.resolution == holds.index(max(holds.split(), key=len)) + 1
    a.save(tmp_path / "run.npz")
    assert corank.load(tmp_path / "run.npz").resolution == a.resolution
    assert corank.assess(X, X).resolution == 1
    assert corank.assess(X, Y[::-1]).resolution is None


def test_a_handful_of_points_hardly_moves_the_correlation_of_long_distances():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(10), [100] * 6 + [5] * 4)
    centres = 30 * rng.normal(size=(10, 2))
    drawn = np.r_[centres[:6], 90 * rng.normal(size=(4, 2))]
    noise = rng.normal(size=(len(labels), 2))
    a = corank.assess(centres[labels] + noise, drawn[labels] + noise, labels=labels)
    assert spearmanr(cdist(centres, centres).ravel(), cdist(drawn, drawn).ravel())[0] < 0.6
    assert a.layout.centroid_correlation > 0.9


@pytest.mark.slow
def test_wide_sparse_data_stays_sparse():
    data = sparse.random(500, 200_000, 1e-4, "csr", random_state=np.random.default_rng(0))
    places = PCA(2, random_state=0).fit_transform(data)
    found(data[:100], places[:100])
    tracemalloc.start()
    found(data, places)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # dense, it takes 800 MB
