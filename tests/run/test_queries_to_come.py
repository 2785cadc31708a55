"""Intervals over queries, the control for angles, and what an earlier checkpoint keeps."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from released.search_recipe import ASKED, POINTS, SEARCH

import corank

RNG = np.random.default_rng(0)
X, Q = np.split(RNG.normal(size=(20_400, 12)) / np.arange(1, 13) ** 0.5 + 0.3, [400])


def assessed(queries, width=6, **options):
    asked = queries, queries[:, :width]
    return corank.assess(X, X[:, :width], queries=asked, k=10, up_to_k=10, **options)


def test_intervals_cover_the_recall_of_all_queries():
    truth = assessed(Q).recall().at(10)
    runs = [assessed(some) for some in np.split(Q, 200)]
    assert all(run.exact for run in runs)
    covered = [low <= truth <= high for low, high in (run.recall().interval(10) for run in runs)]
    assert 0.91 <= np.mean(covered) <= 0.99


def test_a_difference_has_the_interval_of_the_queries_differences():
    widths = {"six": 6, "five": 5}
    embeddings, asked = ({n: rows[:, :w] for n, w in widths.items()} for rows in (X, Q[:300]))
    both = corank.compare(X, embeddings, queries=(Q[:300], asked))
    terms = both["six"].pointwise().auc - both["five"].pointwise().auc
    _, low, high = both.difference("six", "five")
    assert high - low == pytest.approx(2 * 1.968 * terms.sem(), rel=0.02)
    assert both.to_dict()["exact"] is True


def test_queries_that_all_agree_leave_room_for_others():
    assert assessed(Q[:300], 12).recall().interval(10) == (pytest.approx(0.99, abs=1e-3), 1)


def test_very_many_queries_take_their_spread_from_some(monkeypatch):
    whole = assessed(Q[:4000]).q_nx
    monkeypatch.setattr("corank._assess.run.passes._MOST_ON_GRID", 1000)
    monkeypatch.setattr("corank._assess.run.passes._FOR_SPREAD", 1000)
    some = assessed(Q[:4000]).q_nx
    assert some.at(10) == whole.at(10)
    assert np.ptp(some.interval(10)) == pytest.approx(np.ptp(whole.interval(10)), rel=0.08)


def test_the_control_of_vectors_is_searched_by_angle_and_that_of_a_map_is_not():
    embeddings = {"wide": corank.Points(X[:, :6], metric="cosine"), "map": X[:, :2]}
    controls = corank.compare(X, embeddings, metric="cosine", controls=True).controls
    unit = X / np.linalg.norm(X, axis=1)[:, None]
    axes = np.linalg.svd(unit, full_matrices=False)[2][:6]
    expected = corank.assess(X, unit @ axes.T, metric="cosine", embedding_metric="cosine")
    assert controls["PCA to 6"].q_nx.at(12) == pytest.approx(expected.q_nx.at(12))
    assert controls["PCA to 2"].to_dict()["embeddings"][0]["metric"] == "euclidean"


def test_an_earlier_checkpoint_finishes_with_its_own_control(tmp_path):
    released = Path(__file__).parents[1] / "released"
    path = shutil.copy(released / "checkpoint-2-search.npz", tmp_path)
    unit, asked = (rows / np.linalg.norm(rows, axis=1)[:, None] for rows in (POINTS, ASKED))
    axes = np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False)[2][:4].T
    earlier = corank.assess(
        POINTS,
        unit @ axes,
        metric="cosine",
        embedding_metric="euclidean",
        queries=(ASKED, asked @ axes),
    )
    fresh = corank.assess(POINTS, POINTS[:, :4], **SEARCH)
    assert fresh.controls["PCA to 4"].auc != pytest.approx(earlier.auc)
    for _ in range(2):  # the second time, it has today's format
        resumed = corank.assess(POINTS, POINTS[:, :4], checkpoint=path, **SEARCH)
        assert resumed.controls["PCA to 4"].auc == pytest.approx(earlier.auc)
        assert resumed.q_nx.interval(12) == pytest.approx(fresh.q_nx.interval(12))


def test_in_order_is_said_only_when_it_is_so():
    for noise, is_said in ((1e-5, True), (0.03, False)):
        a = corank.assess(X, X + RNG.normal(0, noise, X.shape), up_to_k=200)
        assert 0.5 < a.u_d.at(5) <= 1 > a.u_d.at(200)
        assert (
            "keeps the neighbours in order" in a.to_dict()["embeddings"][0]["verdict"]
        ) is is_said
