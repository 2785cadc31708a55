"""Given lists of neighbours, against the same run on coordinates and against plain counting."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import corank
from corank import InputError, Neighbours

RNG = np.random.default_rng(0)
X, Q = np.split(RNG.normal(size=(340, 8)), [300])
Y, QY = X[:, :5], Q[:, :5]
SHARED = ["q_nx", "lcmc", "r_nx", "u_lt", "u_ut", "u_d", "b_nx", "auc_up_to"]
INTRUSIONS, EXTRUSIONS = ["trustworthiness", "mrre_intrusion"], ["continuity", "mrre_extrusion"]


def lists(points, length, queries=None):
    order = np.argsort(cdist(points if queries is None else queries, points), kind="stable")
    return order[:, 1 : length + 1] if queries is None else order[:, :length]


def share_found(truth, found):
    return np.mean([len(set(a) & set(b)) for a, b in zip(truth, found, strict=True)]) / len(
        truth[0]
    )


@pytest.mark.parametrize("length", [15, 80])  # counted, and sorted
@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("sides", ["data", "embedding", "both"])
def test_lists_give_what_their_coordinates_do(sides, asked, length):
    spaces, queries = [X, Y], [Q, QY] if asked else [None, None]
    whole = corank.assess(X, Y, queries=tuple(queries) if asked else None, k=10)
    for place in {"data": [0], "embedding": [1], "both": [0, 1]}[sides]:
        spaces[place] = Neighbours(lists(spaces[place], length, queries[place]), n_points=300)
        queries[place] = None
    a = corank.assess(*spaces, queries=tuple(queries) if asked else None, k=10)
    decided = SHARED + INTRUSIONS * (sides == "embedding") + EXTRUSIONS * (sides == "data")
    for name in SHARED + INTRUSIONS + EXTRUSIONS:
        if name in decided:
            assert_allclose(getattr(a, name).values, getattr(whole, name).values[:length])
            assert_allclose(getattr(a, name).interval(10), getattr(whole, name).interval(10))
        else:
            with pytest.raises(InputError, match=f"{name} needs the ranks.*end at {length}"):
                getattr(a, name)
    recall = a.recall(10).values
    assert len(recall) == (len(whole.recall(10)) if sides == "data" else length)
    assert_allclose(recall, whole.recall(10).values[: len(recall)])
    assert_allclose(a.w_lt(0, 0).values, whole.w_lt(0, 0).values[:length])
    assert a.auc is None
    with pytest.raises(InputError, match="these lists of neighbours"):
        a.q_nx.at(length + 1)


def test_true_ranks_and_short_lists():
    ids = lists(Y, 10, QY)
    ids[3, 6:], ids[5, 2] = -1, -1
    a = corank.assess(X, Neighbours(ids), queries=(Q, None), k=10)
    ranks = np.argsort(np.argsort(cdist(Q, X))) + 1
    for row, own in enumerate(ids):
        listed = own[own >= 0]
        assert a.true_ranks[row].tolist() == [*ranks[row, listed], *[-1] * (10 - len(listed))]
    assert a.recall(10).at(10) == pytest.approx(share_found(lists(X, 10, Q), ids))
    assert len(a.trustworthiness) == 6
    assert "trustworthiness" not in a.pointwise()
    assert a.shortlist(10) is None
    assert "Short of 10 neighbours: 2 lists" in " ".join(repr(a).split())
    ragged = Neighbours([list(own[own >= 0]) for own in ids])
    assert corank.assess(X, ragged, queries=(Q, None), k=10).to_dict() == a.to_dict()


@pytest.mark.parametrize("length", [3, 299])
def test_the_last_rank_is_not_taken_for_a_missing_point(length):
    ids = lists(X[:, :1], length)
    ids[0, -1] = -1
    a = corank.assess(X, Neighbours(ids), k=2)
    longest = len(a.recall(2))
    assert a.recall(2).at(longest) == pytest.approx(share_found(lists(X, 2), ids[:, :longest]))


def test_whole_lists_decide_everything():
    a = corank.assess(Neighbours(lists(X, 299)), Neighbours(lists(Y, 299)))
    pd.testing.assert_frame_equal(a.to_frame(), corank.assess(X, Y).to_frame())


@pytest.mark.parametrize(
    "given",
    [
        np.c_[np.arange(300), lists(Y, 9)],
        np.insert(lists(Y, 9), 4, np.arange(300), axis=1),
        lists(Y, 9).astype(np.float32),
        lists(Y, 9).astype(np.uint64),
        pd.DataFrame(lists(Y, 9)),
        kneighbors_graph(Y, 9, mode="distance"),
        kneighbors_graph(Y, 10, mode="distance", include_self=True).tocsc(),
    ],
)
def test_the_forms_of_lists(given):
    a = corank.assess(X, Neighbours(given))
    assert a.k == (9,)
    assert_allclose(a.q_nx.values, corank.assess(X, Y).q_nx.values[:9])


def changed(row, place, value, dtype=int):
    ids = lists(Y, 10).astype(dtype)
    ids[row, place] = value
    return ids


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (changed(7, 2, 300), "Row 7 .* lists 300"),
        (changed(7, 2, -2), "Row 7 .* lists -2"),
        (changed(7, 2, 2**32 + 5), "Row 7 .* lists 4,294,967,301"),
        (changed(8, slice(2), 41), "Row 8 .* lists 41 twice"),
        (changed(9, 0, 0.5, float), "Row 9 .* no id"),
        (lists(Y, 10) + 1, "count from 1"),
        (lists(Y, 10, QY), "40 lists, but there are 300 points. If they answer queries"),
        (lists(Y, 5), "K is 10, but the lists of the embedding hold 5"),
        (kneighbors_graph(Y, 10), "connections"),
        (-kneighbors_graph(Y, 10, mode="distance"), "Row 0 .* distance -"),
        ((cdist(Y, Y)[:, :10], lists(Y, 10)), "the ids alone"),
    ],
)
def test_bad_lists(ids, message):
    with pytest.raises(InputError, match=message):
        corank.assess(X, Neighbours(ids), k=10)


def test_true_lists_must_reach_k():
    truth = lists(X, 10)
    truth[17, 4:] = -1
    with pytest.raises(InputError, match="row 17 of the data, counted from 0, lists 4"):
        corank.assess(Neighbours(truth), Y, k=10)
    assert corank.assess(Neighbours(truth), Y).k == (4,)


def test_a_stored_zero_is_a_neighbour():
    graph = sparse.csr_array(([2.0, 0.0] * 4, [1, 2, 0, 2, 0, 3, 0, 1], [0, 2, 4, 6, 8]))
    assert corank.assess(Neighbours(graph), Neighbours([[2], [2], [3], [1]])).q_nx.at(1) == 1


def test_two_sets_of_lists_show_that_their_rows_are_queries():
    truth, found = lists(X, 10, Q), lists(Y, 30, QY)
    a = corank.assess(Neighbours(truth), Neighbours(found))
    assert a.n_queries == 40
    assert a.recall(10).at(30) == pytest.approx(share_found(truth, found))
    assert "the rows are queries" in " ".join(repr(a).split())


def test_lists_beside_coordinates_with_labels_controls_and_a_sample(tmp_path):
    options = {"labels": X[:, 0] > 0, "controls": True, "structure": True, "sample": 100, "k": 5}
    both = corank.compare(
        X, {"lists": Neighbours(lists(Y, 20)), "Y": Y, "map": X[:, :2]}, **options
    )
    for name in ("knn_gain", "trustworthiness"):
        assert_array_equal(getattr(both["lists"], name).values, getattr(both["Y"], name).values)
    both.save(tmp_path / "run.npz")
    for again in (corank.load(tmp_path / "run.npz"), pickle.loads(pickle.dumps(both))):
        assert again.to_dict() == both.to_dict()
        assert_array_equal(again["lists"].true_ranks, both["lists"].true_ranks)
        with pytest.raises(InputError, match="continuity needs the ranks"):
            again["lists"].continuity.at(5)
        assert "lists" in again.to_table() + again.report(tmp_path / "page.html").read_text()


def test_a_map_against_a_graph(tmp_path):
    a = corank.assess(Neighbours(lists(X, 15)), X[:, :2], controls=True, structure=True)
    assert a.continuity.at(12) == corank.assess(X, X[:, :2]).continuity.at(12)
    assert a.structure is None
    assert "given as lists of neighbours" in a.report(tmp_path / "page.html").read_text()


def test_lists_whose_rows_are_in_another_order_are_refused():
    frame = pd.DataFrame(X, [f"p{i}" for i in range(300)])
    with pytest.raises(InputError, match="another order"):
        corank.assess(frame, Neighbours(pd.DataFrame(lists(Y, 10), frame.index[::-1])))


def test_other_functions_refuse_lists():
    with pytest.raises(InputError, match="only assess and compare"):
        corank.intrinsic_dimension(Neighbours(lists(X, 10)))


@pytest.mark.parametrize("asked", [False, True])
def test_one_rows_neighbours(asked):
    names = np.array([f"p{i}" for i in range(300)])
    queries = (Q, QY) if asked else None
    frame = corank.assess(pd.DataFrame(X, names), Y, queries=queries).neighbours(7, k=20)
    before, after = (
        np.argsort(np.argsort(cdist(rows[7:8], points)[0])) + asked
        for points, rows in ((X, Q if asked else X), (Y, QY if asked else Y))
    )
    near_before, near_after = ((ranks > 0) & (ranks <= 20) for ranks in (before, after))
    for kind, chosen in (
        ("kept", near_before & near_after),
        ("torn", near_before & ~near_after),
        ("false", ~near_before & near_after),
    ):
        own = frame[frame.kind == kind].loc[names[chosen]]
        assert len(own) == (frame.kind == kind).sum() > 0
        assert own.data_rank.tolist() == before[chosen].tolist()
        assert own.embedding_rank.tolist() == after[chosen].tolist()


@pytest.mark.filterwarnings("ignore::corank.CorankWarning")
def test_one_rows_neighbours_follow_the_rule_for_ties():
    a = corank.assess(np.rint(X), np.rint(Y), ties="random", seed=3)
    kept = [(a.neighbours(row).kind == "kept").sum() / 12 for row in range(30)]
    assert_allclose(kept, a.pointwise().q_nx[:30])


def test_one_rows_neighbours_never_come_from_other_data():
    data = pd.DataFrame(X.copy(), [f"p{i}" for i in range(300)])
    embedding = X[:, :2].copy()
    a = corank.compare(data, {"wide": Y, "map": embedding})["map"]
    fresh, loaded = a.neighbours("p7"), pickle.loads(pickle.dumps(a)).neighbours("p7")
    pd.testing.assert_frame_equal(loaded, fresh.where(loaded.notna()))
    assert_array_equal(loaded.data_rank.isna(), fresh.data_rank > 100)
    with pytest.raises(InputError, match="No row is named 'q'"):
        a.neighbours("q")
    embedding *= 2
    with pytest.raises(InputError, match="changed after it was assessed"):
        a.neighbours("p7")


def test_a_search_that_returns_too_few_misses_the_rest():
    ids = np.c_[lists(X, 5, Q), np.full((40, 5), -1)]
    a = corank.assess(X, Neighbours(ids), queries=(Q, None))
    assert (a.k, a.recall().at(10)) == ((10,), 0.5)


def test_more_queries_than_points():
    a = corank.assess(Neighbours(lists(Q, 10, X)), Neighbours(lists(QY, 10, Y)))
    assert (a.n_points, a.n_queries, a.k) == (40, 300, (10,))
