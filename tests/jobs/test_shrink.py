"""Each recall against FAISS's own search of the same form, or against plain numpy."""

import json
import pickle
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pytest
from helpers import command
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import corank
from corank import InputError, Points, SmallVectors
from corank._core.linear import sample_rows

RNG = np.random.default_rng(0)
TURN = np.linalg.qr(RNG.normal(size=(64, 64)))[0]
ALL = ((RNG.normal(size=(2300, 64)) / np.arange(1, 65) ** 0.7) @ TURN + 0.05).astype(np.float32)
X, Q = np.split(ALL, [2000])


def prepared(rows, metric):
    rows = np.ascontiguousarray(rows, np.float32)
    return rows / np.linalg.norm(rows, axis=1)[:, None] if metric == "cosine" else rows


def searched(factory, metric, points=X, queries=Q, length=10):
    kind = faiss.METRIC_L2 if metric == "euclidean" else faiss.METRIC_INNER_PRODUCT
    index = faiss.index_factory(points.shape[1], factory, kind)
    index.train(prepared(points, metric))
    index.add(prepared(points, metric))
    return index.search(prepared(queries, metric), length)[1]


def per_query(truth, found):
    return np.array([len(set(a) & set(b)) / len(a) for a, b in zip(truth, found, strict=True)])


@pytest.fixture(scope="module", params=["euclidean", "cosine", "dot"])
def tried(request):
    found = corank.shrink(X, queries=Q, metric=request.param, faiss=False, progress=False)
    return request.param, found, searched("Flat", request.param)


def test_recalls_are_those_of_faiss(tried):
    metric, found, truth = tried
    frame = found.to_frame()
    for name, size, ids, tolerance in (
        ("float16", 128, searched("SQfp16", metric), 0.001),
        ("int8", 64, searched("SQ8", metric), 0.01),
        ("first 16, float32", 64, searched("Flat", metric, X[:, :16], Q[:, :16]), 0.001),
        ("first 32, int8", 32, searched("SQ8", metric, X[:, :32], Q[:, :32]), 0.01),
    ):
        assert frame.loc[name, "bytes"] == size
        assert frame.recall[name] == pytest.approx(per_query(truth, ids).mean(), abs=tolerance)


def test_bits_and_their_shortlist(tried):
    _, found, truth = tried
    frame = found.to_frame()
    for name, distances in (
        ("bits", cdist(Q > 0, X > 0, "hamming")),
        ("bits, float queries", -Q.astype(float) @ np.where(X > 0, 1, -1).T),
    ):
        order, own = np.argsort(distances, kind="stable"), frame.loc[name]
        terms, length = per_query(truth, order[:, :10]), int(own.shortlist)
        assert (own.bytes, own.recall) == (8, pytest.approx(terms.mean(), abs=0.001))
        half_width = 1.97 * terms.std(ddof=1) / np.sqrt(300)
        assert own.recall_high - own.recall_low == pytest.approx(2 * half_width, rel=0.03)
        longer, shorter = (per_query(truth, order[:, :n]).mean() for n in (length, length - 1))
        assert longer >= 0.95 - 1e-9 > shorter - 2e-9


def test_pca_is_that_of_scikit_learn():
    seen = []

    class Spy(PCA):
        def fit(self, rows):
            seen.append(rows)
            return super().fit(rows)

    frame = corank.shrink(
        X, queries=Q, dims=[16], faiss=False, variants={"spy": Spy(16)}
    ).to_frame()
    pca = PCA(16).fit(seen[0])
    ids = searched("Flat", "euclidean", pca.transform(X), pca.transform(Q))
    recall = per_query(searched("Flat", "euclidean"), ids).mean()
    assert len(seen[0]) == 1000
    for name in ("PCA 16, float32", "spy"):
        assert frame.recall[name] == pytest.approx(recall, abs=0.001)
    assert frame.shared_bytes["PCA 16, float32"] == 4 * 64 * 17


def test_a_form_that_learns_its_points_by_heart_is_not_recommended():
    class ByHeart:
        def fit(self, rows):
            self.known = rows[:, 0]

        def transform(self, rows):
            is_known = np.isin(rows[:, 0], [*self.known, *Q[:, 0]])
            return np.where(is_known[:, None], rows, 100 + rows[::-1])

    found = corank.shrink(X, queries=Q, dims=[], faiss=False, variants={"mine": ByHeart()})
    assert found.to_frame().recall["mine"] < 0.1


def test_one_column_fewer_than_the_best_width_misses_the_target():
    found = corank.shrink(X, queries=Q, metric="cosine", target=0.85, faiss=False)
    recall, width = found.to_frame().recall, found.vectors().codes.shape[1]
    assert found.best == f"PCA {width}, symmetric int8"
    assert width not in (16, 32)
    assert recall[f"PCA {width - 1}, symmetric int8"] < 0.85 <= recall[found.best]


def test_symmetric_codes_are_searched_as_they_are(tried):
    metric, found, truth = tried
    small = found.vectors("symmetric int8")
    ids = searched("Flat", small.search_metric, small.codes, small.transform(Q))
    assert per_query(truth, ids).mean() == pytest.approx(
        found.to_frame().recall[small.name], abs=0.01
    )
    assert small.search_metric == ("euclidean" if metric == "euclidean" else "dot")


def test_other_searches_find_what_ours_does(tried):
    _, found, truth = tried
    for name in found.to_frame().index:
        small = found.vectors(name)
        ours = per_query(truth, small.search(Q)).mean()
        plain = searched("Flat", small.search_metric, small.decode(), small.queries(Q))
        index = small.to_faiss()
        for ids in (plain, index.search(Q, 10)[1]):
            assert per_query(truth, ids).mean() == pytest.approx(ours, abs=0.02), name
        assert index.sa_code_size() == small.codes[0].nbytes


def test_small_vectors_are_assessed_as_they_are_searched(tried, tmp_path, monkeypatch):
    metric, found, truth = tried
    monkeypatch.chdir(tmp_path)
    (small := found.vectors("PCA 32, int8")).save("small.npz")
    np.save("x", X), np.save("q", Q)
    recall = pytest.approx(per_query(truth, small.search(Q)).mean(), abs=0.001)
    assert corank.diff(X, small, queries=(Q, None), metric=metric, k=10).kept == recall
    assert corank.assess(X, small, queries=(Q, None), metric=metric).q_nx.at(10) == recall
    for spec in ("small.npz", "small.npz::vectors"):
        line = f"diff x.npy {spec} --queries q.npy --metric {metric} -k 10 --json"
        assert json.loads(command(line).stdout)["kept"] == recall


@pytest.mark.slow
def test_an_index_gets_the_recall_of_faiss_or_is_left_out():
    usable = ["IVF8,PQ32x4fs", "IVF4,PQ16x4fsr", "PQ32x4fs", "RaBitQfs", "OPQ8,PQ8"]
    variants = {name: name for name in [*usable, "HNSW8"]}
    found = corank.shrink(X, queries=Q, dims=[], faiss=False, variants=variants, progress=False)
    assert "Left out 'HNSW8'" in " ".join(found.to_dict()["notes"])
    truth = searched("Flat", "euclidean")
    for name in usable[:-1]:
        index = faiss.index_factory(64, name)
        index.train(X[::2])
        index.add(X)
        if name.startswith("IVF"):
            index.nprobe = 8
        theirs = per_query(truth, index.search(Q, 10)[1]).mean()
        assert found.to_frame().recall[name] == pytest.approx(theirs, abs=0.03), name
    for small in map(found.vectors, usable):
        assert_array_equal(small.to_faiss().search(Q, 10)[1], small.search(Q))


def test_the_best_is_the_smallest_that_reaches_the_target(tried):
    _, found, _ = tried
    frame = found.to_frame()
    assert frame.bytes[found.best] == frame.bytes[frame.recall >= 0.95].min()
    assert frame.bytes[found.safe] == frame.bytes[frame.recall_low >= 0.95].min()
    assert frame.bytes.max() < 256


def test_written_vectors_give_the_recall_that_was_promised(tried, tmp_path):
    _, found, truth = tried
    for name, own in found.to_frame().iterrows():
        found.vectors(name).save(tmp_path / "small.npz")
        small = SmallVectors.load(tmp_path / "small.npz")
        recall = per_query(truth, small.search(Q)).mean()
        if not own.shared_bytes:
            assert recall == pytest.approx(own.recall, abs=0.001)
        else:  # the points of the fit may do better than those that come later
            assert recall >= own.recall - 0.001
            assert name != found.best or recall <= own.recall + 0.02
        assert_array_equal(small.transform(X), small.codes)


def test_doubt_rescoring_and_no_answer():
    options = {"queries": Q, "faiss": False, "dims": [16]}
    recall = corank.shrink(X, **options).to_frame().query("bytes == 16").recall.max()
    barely = corank.shrink(X, target=recall - 0.001, **options)
    assert barely.best.startswith("PCA 16")
    assert barely.best != barely.safe
    assert "in doubt" in barely.verdict
    assert "in doubt" not in corank.shrink(X, target=recall - 0.05, **options).verdict
    assert "More queries might" in corank.shrink(X, target=recall + 0.001, **options).verdict
    rescored = corank.shrink(X, shortlist=100, **options)
    frame = rescored.to_frame()
    assert_array_equal(frame.rescored >= 0.95, frame.shortlist <= 100)
    assert frame.bytes[rescored.best] == frame.bytes[frame.shortlist <= 100].min() < 64
    none = corank.shrink(np.rint(X * 40).astype(np.int8), metric="euclidean", target=1, faiss=False)
    assert none.best is None
    with pytest.raises(InputError, match="No variant reaches"):
        none.vectors()


@pytest.mark.parametrize("metric", ["euclidean", "dot"])
def test_points_that_serve_as_queries_leave_themselves_out_and_are_not_fitted_on(metric):
    seen = []

    class Spy:
        def fit(self, rows):
            seen.append(rows)

        def transform(self, rows):
            return rows[:, :16]

    variants = {"spy": Spy(), "finished": X[:, :16]}
    found = corank.shrink(X, metric=metric, faiss=False, dims=[16], variants=variants)
    is_query = np.isin(np.arange(2000), sample_rows(2000, 400, np.random.default_rng(0)))
    assert found.to_dict()["n_queries"] == 400
    assert not np.isin(X[is_query, 0], seen[0][:, 0]).any()
    kept = (
        corank.assess(X, X[:, :16], metric=metric, embedding_metric=metric, k=10).pointwise().q_nx
    )
    for name in ("finished", "first 16, float32"):
        assert found.to_frame().recall[name] == pytest.approx(kept[is_query].mean())


def test_nothing_is_fitted_on_the_queries():
    first, second = (corank.shrink(X, queries=own, faiss=False) for own in (Q, 50 * Q[:20] + 3))
    for name in ("PCA 32, int8", "centred bits"):
        assert_array_equal(first.vectors(name).codes, second.vectors(name).codes)


@pytest.mark.slow
def test_the_quantisers_of_faiss():
    seen = []

    class Spy(PCA):
        def fit(self, rows):
            seen.append(rows)
            return super().fit(rows)

    variants = {"SQ4": "SQ4", "spy": Spy(2)}
    found = corank.shrink(X, queries=Q, dims=[], variants=variants, progress=False)
    frame, later = found.to_frame(), X[~np.isin(X[:, 0], seen[0][:, 0])]
    for name, factory, size in (
        ("PQ16", "PQ16np", 16),
        ("RaBitQ", "RaBitQ", 16),
        ("SQ4", "SQ4", 32),
    ):
        assert frame.loc[name, "bytes"] == size  # RaBitQ's with its two factors
        index, recalls = faiss.index_factory(64, factory), []
        index.train(seen[0])
        for points in (X, seen[0], later):
            index.reset()
            index.add(points)
            truth = searched("Flat", "euclidean", points)
            recalls.append(per_query(truth, index.search(Q, 10)[1]).mean())
        # Only codebooks learn their points well enough to flatter the recall.
        gain = (recalls[1] - recalls[2]) / 2
        if name == "PQ16":
            assert recalls[0] - gain < frame.recall[name] < recalls[0] - gain / 3
        else:
            assert frame.recall[name] == pytest.approx(recalls[0], abs=0.001)
    assert frame.recall["OPQ8,PQ8"] > frame.recall["PQ8"]


def test_own_variants_with_their_own_metric():
    def bits(rows):
        return Points(np.packbits(rows > 0, axis=1), metric="bits")

    variants = {"function": bits, "pair": (bits(X), bits(Q))}
    frame = corank.shrink(X, queries=Q, dims=[], faiss=False, variants=variants).to_frame()
    assert frame.recall["function"] == frame.recall["pair"] == frame.recall["bits"]


def test_what_does_not_fit_float16_is_left_out_and_said():
    found = corank.shrink(X * 1e7, queries=Q * 1e7, dims=[], faiss=False)
    assert "float16" not in found.to_frame().index
    assert "too large for float16" in " ".join(repr(found).split())
    assert found.best == "symmetric int8"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "manhattan"}, "takes the metrics"),
        ({"queries": Q[:, :9]}, "64 columns"),
        ({"shortlist": 5}, "shortlist is 5"),
        ({"dims": [64]}, "dims is 64"),
        ({"variants": {"int8": np.sign}}, "one of corank's"),
        ({"variants": {"mine": X[:5]}}, "has 5"),
        ({"variants": {"mine": lambda rows: rows[:5]}}, "dense row for each"),
        ({"variants": {"mine": lambda rows: rows[:, 99]}}, "failed. IndexError"),
        ({"variants": {"mine": X[:, :8]}, "queries": Q}, "with its queries"),
        ({"variants": {"mine": "PQ7"}}, "FAISS cannot make codes of 'mine'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        corank.shrink(X, faiss=False, **options)


def test_pickles(tried):
    _, found, _ = tried
    assert len(pickled := pickle.dumps(found)) < X.nbytes / 20
    assert pickle.loads(pickled).to_dict() == found.to_dict()
    small = found.vectors("PCA 16, int8")
    assert_array_equal(pickle.loads(pickle.dumps(small)).search(Q), small.search(Q))


def test_names_guard_against_a_mix_up(tmp_path):
    frame = pd.DataFrame(X.copy(), [f"p{i}" for i in range(2000)]).add_prefix("c")
    found = corank.shrink(frame, faiss=False, dims=[], variants={"mine": frame[::-1]})
    assert found.to_frame().recall["mine"] == 1
    found.vectors().save(tmp_path / "small.npz")
    small = SmallVectors.load(tmp_path / "small.npz")
    assert small.row_names == frame.index.tolist()
    with pytest.raises(InputError, match="columns in another order"):
        small.transform(frame.iloc[:, ::-1])


def test_changed_data_gives_no_vectors():
    data = X.copy()
    found = corank.shrink(data, faiss=False, dims=[])
    data *= 5
    with pytest.raises(InputError, match="changed after"):
        found.vectors()


def test_cells_of_an_inverted_file_cost_no_recall():
    found = corank.shrink(X, queries=Q, faiss=False, dims=[], variants={"cells": "IVF16,Flat"})
    assert found.to_frame().recall["cells"] == pytest.approx(1, abs=0.001)


def test_int8_is_charged_only_what_it_costs(tried):
    _, found, truth = tried
    recall = found.to_frame().recall
    for name in ("first 32, symmetric int8", "first 32, int8"):
        delivered = per_query(truth, found.vectors(name).search(Q)).mean()
        assert recall[name] == pytest.approx(delivered, abs=1e-9)
        assert recall[name] == pytest.approx(recall["first 32, float16"], abs=0.01)


def test_a_trivial_saving_of_columns_is_not_recommended():
    points, queries = np.split(np.random.default_rng(0).normal(size=(1200, 64)), [1000])
    options = {"queries": queries, "target": 0.8, "faiss": False}
    assert corank.shrink(points, dims=[63], **options).best.startswith(("first 63", "PCA 63"))
    assert corank.shrink(points, **options).best == "symmetric int8"


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_vectors_with_a_large_mean_get_axes_that_hold_for_new_queries(metric, tmp_path):
    rng = np.random.default_rng(1)
    mean, apart = rng.normal(size=(2, 64))
    points = (rng.normal(size=(3000, 64)) / np.arange(1, 65) ** 0.4) @ TURN + mean
    asked = (rng.normal(size=(600, 64)) / np.arange(1, 65) ** 0.4) @ TURN + mean + 0.3 * apart
    queries, later = np.split(asked, 2)
    found = corank.shrink(points, queries=queries, metric=metric, dims=[16], faiss=False)
    recall = found.to_frame().recall
    assert recall["aligned 16, int8"] > recall["PCA 16, int8"] + 0.05
    found.vectors("aligned 16, int8").save(tmp_path / "small.npz")
    small = SmallVectors.load(tmp_path / "small.npz")
    truth = searched("Flat", metric, points, later)
    plain = np.argsort(-small.queries(later) @ small.decode().T)[:, :10]
    for ids in (small.search(later), plain, small.to_faiss().search(later, 10)[1]):
        assert per_query(truth, ids).mean() == pytest.approx(recall[small.name], abs=0.03)


@pytest.mark.usefixtures("in_empty_folder")
def test_a_limit_of_bytes_gives_the_best_that_fits_as_an_index_of_faiss():
    found = corank.shrink(X, queries=Q, max_bytes=20, faiss=False)
    frame = found.to_frame()
    assert found.best == frame.recall[frame.bytes <= 20].idxmax()
    assert frame.bytes[found.best] == 20
    assert found.verdict.startswith("Within 20 bytes")
    np.save("x", X), np.save("q", Q)
    for _ in range(2):  # it replaces its own
        command("shrink x.npy --queries q.npy --bytes 20 --no-faiss -o small.faiss")
    ids = faiss.read_index("small.faiss").search(Q, 10)[1]
    recall = per_query(searched("Flat", "euclidean"), ids).mean()
    assert recall == pytest.approx(frame.recall[found.best], abs=0.005)
    Path("mine.faiss").write_text("mine")
    assert "exists" in command("shrink x.npy -o mine.faiss", status=2).stderr
    with pytest.raises(InputError, match="number of bytes is 0"):
        corank.shrink(X, max_bytes=0)


@pytest.mark.slow
def test_a_rotation_with_fewer_rows_than_columns_is_left_out():
    wide = np.random.default_rng(0).normal(size=(600, 384))
    found = corank.shrink(wide, max_bytes=8, dims=[], progress=False)
    assert "PQ8" in found.to_frame().index
    assert "Left out 'OPQ8,PQ8'" in " ".join(str(found).split())
