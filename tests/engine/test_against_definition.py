"""Every route against the literal definition, on data that is made to break filters."""

import numpy as np
import pytest
from helpers import KINDS, assert_literal, assert_same_bits, build_for_any_size, close, example
from hypothesis import assume, given
from hypothesis import strategies as st
from oracle import Oracle, distances
from scipy import sparse

import corank
from corank._core.engine import job
from corank._core.engine.search import pruned, tree
from corank._core.engine.sources import base, dense

pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")
METRICS = ["euclidean", "manhattan", "cosine", "correlation"]


def check_every_route(X, Y, K, metric="euclidean", given_as=np.asarray, sizes=()):
    oracle, n = Oracle.of(X, Y, metric), len(X)
    metrics = {"metric": metric, "embedding_metric": "euclidean"}
    options = {"ties": "index", "k": K, "weights": [(2, 1), (0.5, 1.5)], **metrics}
    whole = corank.assess(given_as(X), Y, **options)
    assert_literal(whole, oracle, [1, n - 2, n - 1, *sizes], [(0, 0), (1, 1), (2, 1), (0.5, 1.5)])
    assert_literal(
        corank.assess(given_as(X), Y, up_to_k=K, **options), oracle, [1], [(1, 1), (2, 1)]
    )
    default = corank.assess(given_as(X), Y, **metrics)
    for criterion in (corank.trustworthiness, corank.continuity):
        value = criterion(given_as(X), Y, n_neighbors=K, metric=metric)
        assert value == getattr(default, criterion.__name__).at(K)


@given(
    kinds=st.tuples(st.sampled_from(list(KINDS)), st.sampled_from(list(KINDS))),
    n=st.integers(3, 150),
    d=st.sampled_from([1, 2, 3, 5, 9, 17, 63, 70, 300]),
    p=st.integers(1, 7),
    metric=st.sampled_from(["euclidean", *METRICS]),
    storage=st.sampled_from(["dense", "streamed", "sparse"]),
    searches=st.sampled_from([(), (tree,), (pruned,), (tree, pruned)]),
    seed=st.integers(0, 2**32),
)
@pytest.mark.filterwarnings("ignore:.*(the default|looks like)")  # of random input, rightly
@pytest.mark.slow
def test_random_inputs(kinds, n, d, p, metric, storage, searches, seed):
    rng = np.random.default_rng(seed)
    X, Y = KINDS[kinds[0]](rng, n, d), KINDS[kinds[1]](rng, n, p)
    if storage == "sparse":
        X[:, 2:] *= rng.random(X[:, 2:].shape) < 0.3
    assume(metric != "correlation" or np.ptp(X, axis=1).all())
    assume(metric != "cosine" or X.any(axis=1).all())
    with pytest.MonkeyPatch.context() as patch:
        build_for_any_size(patch, searches)
        if storage == "streamed":
            patch.setattr(base, "RESIDENT_BYTES", 0)
            patch.setattr(dense, "STREAMED_POINTS", seed % 2 * n)
        given_as = {"dense": np.asarray, "streamed": np.asfortranarray, "sparse": sparse.csr_array}
        check_every_route(X, Y, int(rng.integers(1, n - 1)), metric, given_as[storage])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
@pytest.mark.parametrize("searches", [(), (tree, pruned)], ids=["swept", "built"])
def test_several_tiles_and_chunks(kind, searches, monkeypatch):
    build_for_any_size(monkeypatch, searches)
    rng = np.random.default_rng(1)
    X, Y = KINDS[kind](rng, 1100, 9), KINDS[kind](rng, 1100, 2)
    oracle = Oracle.of(X, Y)
    whole, part = (corank.assess(X, Y, up_to_k=k, ties="index") for k in (None, 12))
    assert_literal(whole, oracle, weights=[])
    assert_literal(part, oracle, weights=[])
    default = corank.assess(X, Y)
    assert corank.trustworthiness(X, Y, n_neighbors=12) == default.trustworthiness.at(12)
    assert corank.continuity(X, Y, n_neighbors=12) == default.continuity.at(12)


def test_every_k():
    check_every_route(*example(41), 30, sizes=range(1, 41))


@pytest.mark.slow
def test_large_data_keeps_a_corner_and_a_binned_view():
    X, Y = example(2100, 3)
    a = corank.assess(X, Y)
    assert a.matrix.corner.shape == (256, 256)
    assert (a.matrix.edges[0], a.matrix.edges[-1]) == (1, 2100)
    assert_literal(a, Oracle.of(X, Y), weights=[])


@pytest.mark.parametrize("metric", METRICS)
def test_metric_of_the_embedding(metric):
    X, Y = example()[0], example(seed=1)[0]
    oracle = Oracle.of(X, Y, embedding_metric=metric)
    assert_literal(corank.assess(X, Y, embedding_metric=metric), oracle)
    assert_literal(corank.assess(X, corank.Points(Y, metric=metric), up_to_k=20), oracle)


@pytest.mark.parametrize("up_to_k", [None, 12])
@pytest.mark.parametrize("ties", ["index", "random"])
@pytest.mark.slow
def test_threads_and_blocks_change_no_bit(up_to_k, ties, monkeypatch):
    rng = np.random.default_rng(2)
    X, Y = KINDS["decimals"](rng, 1000, 8), KINDS["duplicates"](rng, 1000, 2)
    options = {"up_to_k": up_to_k, "ties": ties}
    options["weights"] = [(1.5, 1)]
    expected = corank.assess(X, Y, n_jobs=1, **options)
    for threads in (2, 7):
        assert_same_bits(corank.assess(X, Y, n_jobs=threads, **options), expected)
    for rows in (1, 7, 200):
        monkeypatch.setattr(job.Job, "block_rows", rows)
        assert_same_bits(corank.assess(X, Y, **options), expected)


@pytest.mark.parametrize("options", [{}, {"up_to_k": 15}, {"ties": "random"}])
def test_compare_equals_separate_runs(options):
    X, Y = example(200)
    embeddings = {"b": Y, "a": np.round(X[:, :3]), "d": corank.Distances(distances(Y, "manhattan"))}
    c = corank.compare(X, embeddings, **options)
    assert list(c) == ["b", "a", "d"]
    for name, embedding in embeddings.items():
        assert_same_bits(c[name], corank.assess(X, embedding, **options))


def test_compare_ranks_the_data_once():
    calls = []

    def counted(a, b):
        calls.append(1)
        return abs(a - b).sum()

    X, Y = example(20)
    c = corank.compare(X, {"a": Y, "b": X[:, 2:], "c": X}, metric=counted)
    assert len(calls) == 20 * 20
    close(c.difference("a", "b"), [c["a"].auc - c["b"].auc] * 3)
    assert c.ranking == sorted(c, key=lambda name: -c[name].auc)
