"""Vector search: queries, the dot product, packed bits, narrow dtypes and recall."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import KINDS, assert_literal, assert_same_bits, close, example
from oracle import Oracle, distances
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

import corank
from corank import InputError, Points, assess, compare
from corank._engine.kernels import tiles
from corank._engine.rulers import ruler_for
from corank._spaces.validation import as_space

pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")
ROUTES = [{}, {"up_to_k": 7}]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [3, 70])
@pytest.mark.slow
def test_the_dot_product_ranks_as_its_formula(kind, d):
    rng = np.random.default_rng(d)
    X = KINDS[kind](rng, 130, d) * rng.choice([-1, 1], d) * rng.choice([-1, 1, 1], (130, 1))
    Y = KINDS["lattice"](rng, 130, 5) - 2
    oracle = Oracle.of(X, Y, "dot", "dot")
    for values in (X, sparse.csr_array(X)):
        for route in ROUTES:
            assert_literal(
                assess(values, Y, metric="dot", embedding_metric="dot", k=5, **route), oracle
            )
    Z = X[:, :2] * 1.0
    expected = Oracle.of(X, Z, "dot").at(5)["trustworthiness"]
    close(corank.trustworthiness(X, Z, n_neighbors=5, metric="dot"), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_dot_filter_keeps_its_bound(kind, dtype):
    ruler = ruler_for(
        as_space(Points(KINDS[kind](np.random.default_rng(0), 96, 300), metric="dot"))
    )
    gauge, rows, out = ruler.screen(dtype), np.arange(96), np.empty((96, 96), dtype)
    probe = gauge.probe(rows)
    gauge.fill(probe, 0, 96, out)
    expected = gauge.expected(ruler.pairs(np.repeat(rows, 96), np.tile(rows, 96))).reshape(96, 96)
    assert np.all(abs(out - expected) <= probe.absolute[:, None])


def test_keys_keep_every_bit_of_a_product():
    products = np.array([1e150, 1 + 2**-52, 1, 1e-140, 0, -0.0, -1e-140, -1, -1 - 2**-52, -1e150])
    keys = products.copy()
    tiles.products_to_keys(keys)
    assert keys[0] > 0
    assert np.sign(np.diff(keys)).tolist() == [1, 1, 1, 1, 0, 1, 1, 1, 1]
    assert tiles.keys_to_products(keys).tolist() == products.tolist()


@pytest.mark.parametrize("width", [1, 8, 13, 48])
@pytest.mark.slow
def test_bits_rank_as_the_hamming_distance(width):
    X = np.random.default_rng(width).normal(size=(700, 8 * width))
    packed = np.packbits(X > 0, axis=1)
    D = cdist(X > 0, X > 0, "hamming")
    oracle = Oracle(distances(X, "cosine"), D)
    for route in ROUTES:
        a = assess(X, Points(packed, metric="bits"), metric="cosine", k=5, **route)
        assert_literal(a, oracle)
        signed = (packed.astype(int) - 128).astype(np.int8)  # as sentence-transformers writes them
        assert_same_bits(
            a, assess(X, signed, metric="cosine", embedding_metric="bits", k=5, **route)
        )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation", "dot"])
@pytest.mark.parametrize("kind", ["gaussian", "lattice", "decimals", "duplicates", "near twins"])
@pytest.mark.slow
def test_queries_are_ranked_against_all_points(metric, kind):
    rng = np.random.default_rng(3)
    both = KINDS[kind](rng, 135, 9) + np.arange(9)
    X, Qx = both[:110], np.r_[both[110:], both[:4]]  # the last queries are points too
    Y, Qy = X[:, :3], Qx[:, :3]
    oracle = Oracle.of_queries(X, Y, Qx, Qy, metric)
    for values, queries in ((X, Qx), (sparse.csr_array(X), Qx), (X, sparse.csr_array(Qx))):
        for route in ROUTES:
            a = assess(values, Y, queries=(queries, Qy), metric=metric, k=[5, 1], **route)
            assert_literal(a, oracle, () if route else (109, 110))
            assert (a.n_points, a.n_queries, a.n_sampled, a.exact) == (110, 29, 29, True)


@pytest.mark.slow
def test_queries_in_many_tiles_and_with_other_metrics():
    rng = np.random.default_rng(0)
    X, Qx = np.split(rng.integers(0, 256, (3200, 4), np.uint8), [3170])
    for metric, name in (
        ("bits", "bits"),
        ("l2", "euclidean"),
        (lambda a, b: abs(a - b).sum(), "manhattan"),
    ):
        n = 100 if callable(metric) else 3170
        oracle = Oracle.of_queries(X[:n], X[:n, :2], Qx, Qx[:, :2], name)
        a = assess(
            X[:n],
            X[:n, :2],
            queries=(Qx, Qx[:, :2]),
            metric=metric,
            embedding_metric="euclidean",
            up_to_k=10,
            k=10,
        )
        close(a.recall(10).values, oracle.recall(10))
        close(a.pointwise()["trustworthiness"], oracle.pointwise(10)["trustworthiness"])


def test_queries_with_scaling_sampling_and_one_alone():
    X, Y = example(400)
    X = X * np.arange(1, 7) + 5
    Z = (X - X[:300].mean(axis=0)) / X[:300].std(axis=0)
    whole = assess(X[:300], Y[:300], queries=(X[300:], Y[300:]), scale=True)
    assert_literal(whole, Oracle.of_queries(Z[:300], Y[:300], Z[300:], Y[300:]))
    some = assess(Z[:300], Y[:300], queries=(Z[300:], Y[300:]), sample=60)
    assert (some.exact, some.n_sampled) == (False, 60)
    close(some.pointwise(), whole.pointwise().loc[some.rows])
    low, high = some.auc_interval
    assert (high - low) / 2 == approx(2 * some.pointwise().auc.std() * np.sqrt(0.4 / 60), rel=0.05)
    one = assess(Z[:300], Y[:300], queries=(Z[300], Y[300]))
    close(one.pointwise(), whole.pointwise()[:1])
    assert "1 query among 300 points" in repr(one)


@pytest.mark.slow
def test_the_shortest_shortlist(tmp_path):
    X = np.random.default_rng(0).normal(size=(25_000, 24)).astype(np.float32)
    Q = np.random.default_rng(1).normal(size=(40, 24)).astype(np.float32)
    c = compare(
        X, {"8": X[:, :8], "20": X[:, :20]}, queries=(Q, {"8": Q[:, :8], "20": Q[:, :20]}), k=10
    )
    c.save(tmp_path / "run.npz")
    loaded = corank.load(tmp_path / "run.npz")
    assert loaded.to_dict() == c.to_dict()
    true = np.argsort(cdist(Q, X))[:, :10]
    for name in c:
        p = int(name)
        places = np.take_along_axis(np.argsort(np.argsort(cdist(Q[:, :p], X[:, :p]))), true, 1) + 1
        for target in (0.5, 0.95, 0.951, 1):
            expected = np.sort(places.ravel())[int(np.ceil(round(target * 400, 6))) - 1]
            assert c[name].shortlist(target=target) == expected
            assert loaded[name].shortlist(10, target=target) == expected
    text = repr(c)
    assert text.index("shortlist for 95%") < text.index("trustworthiness")
    assert "A search finds" in text
    with pytest.raises(InputError, match="share above 0"):
        c["8"].shortlist(target=95)


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
@pytest.mark.slow
def test_narrow_dtypes_are_never_widened_whole(dtype, metric):
    X = (30 * np.random.default_rng(0).standard_normal((60_000, 384), np.float32)).astype(dtype)
    for route in ({"sample": 12}, {"sample": 12, "up_to_k": 10}):
        route["embedding_metric"] = "euclidean"
        small = (
            assess(x, x[:, :8], metric=metric, **route) for x in (X[:500], X[:500].astype(float))
        )
        assert_same_bits(*small)
        tracemalloc.start()
        assess(X, X[:, :8], metric=metric, **route)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 7 * X.size


X, Y = example()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embedding_metric": "bits"}, "packed bytes, but the embedding holds floats"),
        ({"data": (X * 1000).astype(int), "metric": "bits"}, "numbers from -"),
        ({"data": X * 1e70, "metric": "dot"}, "1e-60 to 1e60"),
        ({"metric": "dot", "scale": True}, "not standardised"),
        (
            {"queries": (X[:5, :4], Y[:5])},
            r"queries of the data have the shape \(5, 4\), but the data has 6",
        ),
        ({"queries": (X[:5, :4], Y[:5]), "scale": True}, r"shape \(5, 4\)"),
        ({"queries": (X[:5], Y[:4])}, "5 queries, but the embedding has 4"),
        (
            {"data": pd.DataFrame(X), "queries": (pd.DataFrame(X).iloc[:, ::-1], Y)},
            "columns in another order",
        ),
        ({"queries": X[:5]}, "must be a pair"),
        ({"queries": (X[:5], Y[:5] * np.nan)}, "queries of the embedding has NaN"),
        ({"queries": (X[:5] * 0, Y[:5]), "metric": "cosine"}, "Query 0 of the data.* all zeros"),
        ({"queries": (X[:5], Y[:5]), "data": corank.Distances(pdist(X))}, "need coordinates"),
        ({"queries": (X[:5], Y[:5]), "labels": range(60)}, "60 labels for 5 queries"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        assess(**{"data": X, "embedding": Y} | options)


def test_a_similarity_is_no_distance():
    for job in (corank.intrinsic_dimension, lambda data: corank.distance_criteria(data, Y)):
        with pytest.raises(InputError, match="no distance"):
            job(Points(X, metric="dot"))
