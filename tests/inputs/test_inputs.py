"""Every kind of input gives the bits of its plain float64 copy; bad input is named."""

import sys
import tracemalloc
import types

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_literal, assert_same_bits, example
from oracle import Oracle, distances
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics.pairwise import haversine_distances

import corank
from corank._core.arrays import is_sparse
from corank._core.spaces.metrics import metric_names

pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")
X, Y = example()
D = squareform(pdist(X))


def changed(array, place, value):
    array = np.array(array, np.float64)
    array[place] = value
    return array


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "i1", "u1", ">i4", "u8", "?", "O"])
@pytest.mark.parametrize("up_to_k", [None, 12])
@pytest.mark.slow
def test_dtypes(dtype, up_to_k):
    values = (abs(X) * 30 * (X > -0.5)).astype(dtype)
    expected = corank.assess(values.astype(np.float64), Y, up_to_k=up_to_k)
    assert_same_bits(corank.assess(values, Y, up_to_k=up_to_k), expected)


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def with_repeated_entries(values):
    half = sparse.csr_array(values / 2)
    parts = (np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr)
    return sparse.csr_array(parts, shape=values.shape)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        unaligned,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        pd.DataFrame,
        lambda x: pd.DataFrame(x).convert_dtypes(),
        pl.DataFrame,
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.lil_matrix,
        with_repeated_entries,
    ],
)
@pytest.mark.slow
def test_containers(wrap, metric):
    assert_same_bits(
        corank.assess(wrap(X), wrap(Y), metric=metric), corank.assess(X, Y, metric=metric)
    )


def test_memory_map(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_same_bits(
        corank.assess(np.load(tmp_path / "x.npy", mmap_mode="r"), Y), corank.assess(X, Y)
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "chebyshev"])
@pytest.mark.slow
def test_inputs_are_never_changed(metric):
    points, given, repeated = X.copy(), changed(D, (3, 3), 7), with_repeated_entries(X)
    embeddings = {"d": corank.Distances(given), "s": repeated}
    corank.compare(points, embeddings, metric=metric, embedding_metric="euclidean")
    corank.assess(points, corank.Distances(given), metric=metric, up_to_k=5)
    assert np.array_equal(points, X)
    assert np.array_equal(given, changed(D, (3, 3), 7))
    assert np.array_equal(repeated.data, with_repeated_entries(X).data)
    assert points.flags.writeable


def peak_bytes(call):
    call()  # compiling is not part of it
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_sparse_data_stays_sparse(metric):
    wide = sparse.random_array((300, 200_000), density=2e-4, rng=0)
    assert peak_bytes(lambda: corank.assess(wide, example(300)[1], metric=metric)) < 300 * 200_000


@pytest.mark.parametrize("up_to_k", [None, 12])
@pytest.mark.slow
def test_memory_is_far_below_a_byte_for_each_pair(up_to_k):
    data = example(12_000, 3)
    assert peak_bytes(lambda: corank.assess(*data, up_to_k=up_to_k, n_jobs=2)) < 12_000**2 / 2


@pytest.mark.parametrize("up_to_k", [None, 12])
def test_given_distances(up_to_k):
    rng = np.random.default_rng(0)
    asymmetric = rng.integers(0, 30, (60, 60)) / 7
    asymmetric[5, 6:9] = np.finfo(float).max
    np.fill_diagonal(asymmetric, rng.choice([np.nan, -1, np.inf, 3], 60))
    a = corank.assess(corank.Distances(asymmetric), corank.Distances(pdist(Y)), up_to_k=up_to_k)
    assert_literal(a, Oracle(asymmetric, squareform(pdist(Y))))
    assert corank.trustworthiness(asymmetric, Y, metric="precomputed") == a.trustworthiness.at(5)
    assert corank.continuity(asymmetric, Y, metric="precomputed") == a.continuity.at(5)


NOT_IN_SCIPY = {"l1", "l2", "manhattan", "haversine", "great_circle", "precomputed"}
NOT_IN_SCIPY |= {"bits", "dot", "inner_product"}


@pytest.mark.parametrize("name", sorted(set(metric_names()) - NOT_IN_SCIPY))
@pytest.mark.slow
def test_scipy_names(name):
    rng = np.random.default_rng(0)
    values = rng.random((130, 30))
    if name in (
        "dice",
        "hamming",
        "matching",
        "jaccard",
        "rogerstanimoto",
        "russellrao",
        "sokalsneath",
        "yule",
    ):
        values = values < 0.5
    embedding = example(130)[1]
    oracle = Oracle(squareform(pdist(values, name)), distances(embedding))
    assert_literal(corank.assess(values, embedding, metric=name), oracle)
    assert_literal(
        corank.assess(sparse.csr_array(values), embedding, metric=name, up_to_k=5), oracle
    )


def test_a_callable_may_be_asymmetric():
    def uphill(a, b):
        return np.maximum(b - a, 0).sum()

    assert_literal(corank.assess(X, Y, metric=uphill), Oracle(cdist(X, X, uphill), distances(Y)))


@pytest.mark.parametrize("name", ["dice", "hamming", "seuclidean", "s"])
def test_a_callables_name_means_nothing(name):
    def function(a, b):
        return abs(a - b).sum()

    function.__name__ = name
    assert_literal(corank.assess(X, Y, metric=function), Oracle.of(X, Y, "manhattan"))


def test_proportional_rows_under_jensen_shannon():
    rows = [[1, 2, 3], [3, 6, 9], [0.1, 0.2, 0.3], [5, 1, 1]]
    assert corank.assess(rows, [0, 0, 0, 9], metric="jensenshannon").q_nx.at(2) >= 0.75


def test_a_half_imported_scipy_does_no_harm(monkeypatch):
    expected = corank.assess(X, Y)
    monkeypatch.setitem(sys.modules, "scipy.sparse", types.ModuleType("scipy.sparse"))
    assert not is_sparse(X)
    assert corank.assess(X, Y).auc == expected.auc


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_scaling_columns_of_any_magnitude(wrap):
    assert corank.assess(wrap(Y * [1e200, 1e-200]), Y / Y.std(axis=0), scale=True).auc == 1


def test_great_circle():
    angles = np.random.default_rng(0).uniform([-1.5, -3.1], [1.5, 3.1], (60, 2))
    a = corank.assess(X, angles, embedding_metric="haversine")
    assert_literal(a, Oracle(distances(X), haversine_distances(angles)))
    with pytest.raises(corank.InputError, match="radians"):
        corank.assess(X, np.degrees(angles), embedding_metric="great_circle")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation"])
@pytest.mark.parametrize("power", [-1000, -664, -399, 470, 664, 1020])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
@pytest.mark.slow
def test_extreme_magnitudes_are_ranked_right(metric, power, wrap):
    scaled = wrap(np.ldexp(X, power))
    for up_to_k in (None, 12):
        options = {"metric": metric, "up_to_k": up_to_k}
        assert_same_bits(
            corank.assess(scaled, np.ldexp(Y, -power // 2), **options),
            corank.assess(X, Y, **options),
        )


def test_mixed_magnitudes():
    far = changed(X, 0, 1e200)
    assert_literal(corank.assess(far, Y), Oracle.of(changed(X, 0, 1e100), Y))
    assert_literal(
        corank.assess(changed(X, (0, 0), 1e-300), Y), Oracle.of(changed(X, (0, 0), 0), Y)
    )
    lengths = np.ldexp(1.0, np.linspace(-900, 900, 60).astype(int))[:, None]
    assert_literal(corank.assess(X * lengths, Y, metric="cosine"), Oracle.of(X, Y, "cosine"))


NAMES = [f"cell{i}" for i in range(60)]
BAD = [
    (X, Y[:50], {}, "data has 60 rows, but the embedding has 50"),
    (X, Y.T, {}, "the embedding looks transposed"),
    (X.T, Y, {}, "the data looks transposed"),
    (changed(X, (7, 3), np.nan), Y, {}, "data has NaN .* row 7, column 3"),
    (X, changed(Y, (59, 1), -np.inf), {}, "embedding has infinity at row 59, column 1"),
    (sparse.csc_array(changed(X * (X > 0), (7, 3), np.nan)), Y, {}, "row 7, column 3"),
    (pd.DataFrame(changed(X, (7, 3), np.nan)).convert_dtypes(), Y, {}, "row 7, column 3"),
    (np.ma.masked_greater(changed(X, (4, 1), 99), 50), Y, {}, "masked value in row 4"),
    (X[:2], Y[:2], {}, "2 points.*at least 3"),
    ([], [], {}, "0 points"),
    (X[:, :0], Y, {}, "at least one column"),
    (X.reshape(60, 2, 3), Y, {}, r"shape \(60, 2, 3\)"),
    (None, Y, {}, r"shape \(\)"),
    ([[1, 2], [3], [4, 5]], Y, {}, "not a table of numbers"),
    (X * 1j, Y, {}, "complex"),
    (X.astype(str), Y, {}, "text"),
    ("data.csv", Y, {}, "data.csv: no such file"),
    (pl.DataFrame({"id": NAMES}), Y, {}, "no column holds coordinates"),
    (pd.DataFrame(X, NAMES), pd.DataFrame(Y, range(5, 65)), {}, "share no row name.*match="),
    (X, Y, {"controls": "no"}, "controls must be True or False"),
    (X, Y, {"structure": "no"}, "structure must be True or False"),
    (X, Y, {"match": "name"}, "match must be one of"),
    (X, Y, {"k": 59}, "from 1 to 58 for 60 points"),
    (X, Y, {"k": [5, 0]}, "from 1 to 58"),
    (X, Y, {"k": 2.5}, "whole number"),
    (X, Y, {"k": []}, "at least one"),
    (X, Y, {"k": 12, "up_to_k": 5}, "from 1 to 5"),
    (X, Y, {"up_to_k": 60}, "from 1 to 59"),
    (X, Y, {"metric": "euclid"}, "Unknown metric 'euclid'.*cosine.*euclidean"),
    (X, Y, {"ties": "first"}, "'index' or 'random'"),
    (X, Y, {"weights": (2, 1)}, "pairs"),
    (X, Y, {"weights": [(-1, 1)]}, "0 or more"),
    (X, Y, {"n_jobs": 0}, "n_jobs"),
    (X, Y, {"seed": -1}, "seed"),
    (changed(X, 9, 0), Y, {"metric": "cosine"}, "Row 9 of the data.*all zeros"),
    (sparse.csr_array(changed(X, 9, 0)), Y, {"metric": "cosine"}, "Row 9 of the data.*all zeros"),
    (changed(X, 9, 0.1), Y, {"metric": "correlation"}, "Row 9 of the data.*constant"),
    (X, Y, {"metric": "haversine"}, "has 6 columns"),
    (X, Y, {"metric": lambda a, b: np.nan}, "from row 0 to row 1 of the data is nan"),
    (changed(X, np.s_[:, 2], 0.1), Y, {"metric": "seuclidean"}, "Column 2"),
    (np.c_[X, X[:, 0]], Y, {"metric": "mahalanobis"}, "singular"),
    (X * 1e-200, Y, {"metric": "seuclidean"}, "Rescale"),
    (changed(X * 1e-200, 0, 1e200), Y, {}, "Rows 1 and 2 of the data differ by less"),
    (X * [1, 1, 1, 1, 1, 1e-162], Y, {"metric": "seuclidean"}, "Rescale or round"),
    (np.c_[Y[:, 0], Y @ [1, 1e-6]], Y, {"metric": "mahalanobis"}, "or nearly"),
    (X > 0, Y, {"metric": "jaccard", "scale": True}, "not standardised for the jaccard"),
    (sparse.csr_array(X), Y, {"metric": "cosine", "scale": True}, "on sparse data"),
    (sparse.csr_array((np.ones(4), [0, 1, 2, 10**8], np.arange(5)), (4, 3)), Y[:4], {}, "indices"),
    ([10**400, 1, 2], Y[:3], {}, "not a table"),
    (X, Y, {"metric": np.eye(2)}, "Unknown metric"),
    (X, Y, {"metric": lambda a, b: a - b}, "one real number"),
    (corank.Distances(X), Y, {}, r"\(60, 6\), but a distance matrix is square"),
    (corank.Distances(changed(D, (2, 5), -1)), Y, {}, "negative distance -1 at row 2, column 5"),
    (corank.Distances(changed(D, (2, 5), np.inf)), Y, {}, "infinity at row 2, column 5"),
    (corank.Distances(changed(pdist(X), 8, np.nan)), Y, {}, "NaN .* position 8"),
    (corank.Distances(np.ones(7)), Y, {}, "7 condensed"),
    (corank.Distances(sparse.csr_array(D)), Y, {}, "every pair"),
]


@pytest.mark.parametrize(
    ("data", "embedding", "options", "message"), BAD, ids=[bad[3] for bad in BAD]
)
def test_bad_input(data, embedding, options, message):
    with pytest.raises(corank.InputError, match=message):
        corank.assess(data, embedding, **options)


@pytest.mark.skipif(np.finfo("g").maxexp == 1024, reason="long doubles are doubles here")
@pytest.mark.parametrize("factor", ["1e-400", "1e400"])
def test_long_doubles_beyond_float64(factor):
    with pytest.raises(corank.InputError, match="range of float64"):
        corank.assess(X * np.longdouble(factor), Y)


def test_errors_of_the_other_entry_points():
    assert issubclass(corank.InputError, ValueError)
    with pytest.raises(corank.InputError, match="n_neighbors is 59.*1 to 58"):
        corank.trustworthiness(X, Y, n_neighbors=59)
    with pytest.raises(corank.InputError, match="'umap' has NaN"):
        corank.compare(X, {"pca": Y, "umap": Y * np.nan})
    with pytest.raises(corank.InputError, match="by name"):
        corank.compare(X, [Y])
    with pytest.raises(TypeError, match="n_neighbors"):
        corank.compare(X, {"pca": Y}, n_neighbors=3)
