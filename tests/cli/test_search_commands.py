"""Lists of neighbours in files, shrink, diff and the gates."""

import json
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph

import corank
from corank.cli import main

RNG = np.random.default_rng(0)
X, Q = np.split(RNG.normal(size=(800, 16)).astype(np.float32), [600])
TRUTH = np.argsort(cdist(Q, X))[:, :20]
FOUND = np.argsort(cdist(Q[:, :12], X[:, :12]))[:, :50]
RECALL = np.mean([len(set(a[:10]) & set(b[:10])) for a, b in zip(TRUTH, FOUND, strict=True)]) / 10


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def kept(line):
    return json.loads(run(f"{line} --json").stdout)["embeddings"][0]["criteria"][0]["q_nx"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in {"x": X, "q": Q, "found": FOUND, "truth": TRUTH}.items():
        np.save(name, values)
    for name, ids in {"truth": TRUTH, "found": FOUND}.items():
        np.c_[np.full(200, ids.shape[1]), ids].astype("<i4").tofile(f"{name}.ivecs")
    np.save("padded", np.c_[FOUND, np.full(200, np.nan)])
    np.r_[TRUTH.shape, TRUTH.ravel(), TRUTH.ravel()].astype("<i4").tofile("truth.ibin")
    np.savetxt("found.csv", FOUND, "%d", ",")
    with h5py.File("ann.hdf5", "w") as file:
        file.update(train=X, test=Q, neighbors=TRUTH.astype(np.int32), distances=TRUTH / 7)


@pytest.mark.parametrize(
    "inputs",
    [
        "x.npy found.npy --queries q.npy",
        "x.npy found.csv --queries q.npy",
        "truth.ivecs found.ivecs",
        "truth.ivecs found.npy",
        "truth.npy found.npy",
        "truth.ibin found.csv",
        "x.npy padded.npy --queries q.npy",
        "ann.hdf5::neighbors found.npy",
        "ann.hdf5::train found.ivecs --queries ann.hdf5::test",
    ],
)
def test_lists_in_files(inputs):
    assert kept(f"assess {inputs} -k 10") == pytest.approx(RECALL)
    assert "lists of neighbours" in run(f"assess {inputs} --verbose").stderr


def test_true_lists_against_vectors_with_queries():
    np.save("y", X[:, :12])
    np.save("qy", Q[:, :12])
    for truth in ("truth.ivecs", "truth.npy"):
        assert kept(f"assess {truth} y.npy --queries qy.npy -k 10") == pytest.approx(RECALL)
    assert "Of 200 queries" in " ".join(run("diff truth.npy found.npy -k 3").stdout.split())


def test_graphs_and_the_lists_of_all_points():
    graph = kneighbors_graph(X, 14, mode="distance")
    cells = anndata.AnnData(X, obsm={"X_umap": X[:, :2]}, obsp={"distances": graph})
    cells.obs_names = [f"c{i}" for i in range(600)]
    cells.write_h5ad("cells.h5ad")
    sparse.save_npz("graph.npz", graph)
    np.save("map", X[:, :2])
    np.save("own", np.argsort(cdist(X, X))[:, :15])
    expected = corank.assess(X, X[:, :2]).q_nx.at(12)
    for lists in ("cells.h5ad::obsp/distances", "graph.npz", "own.npy"):
        assert kept(f"assess {lists} cells.h5ad::X_umap") == pytest.approx(expected)
        assert kept(f"assess map.npy {lists}") == pytest.approx(expected)
    pd.DataFrame(X[:, :2], cells.obs_names, ["x", "y"])[::-1].to_csv("turned.csv")
    assert "another order" in run("assess turned.csv cells.h5ad::obsp/distances", 2).stderr


def test_narrow_lists_name_each_other():
    np.save("two", np.argsort(cdist(X, X))[:, 1:3])
    assert kept("assess x.npy two.npy") == 1


def test_whole_coordinates_are_not_taken_for_lists():
    np.save("own", np.argsort(cdist(X, X))[:, :15])
    for columns in (2, 8):
        np.save("whole", np.random.default_rng(0).integers(600, size=(600, columns)))
        for data in ("x.npy", "own.npy"):
            assert "--no-embedding-neighbours" not in run(f"assess {data} whole.npy").output


def test_gates_on_a_shortlist():
    line = "assess x.npy found.npy --queries q.npy -k 10 --fail-under"
    within = np.mean([len(set(a[:10]) & set(b)) for a, b in zip(TRUTH, FOUND, strict=True)]) / 10
    run(f"{line} recall@50={within - 0.001}")
    assert "recall@50 at K=10" in run(f"{line} recall@50={within + 0.001}", 1).stderr
    for undecided in ("recall@51=0.1", "recall@9=0.1", "continuity=0.1", "0.1"):
        run(f"{line} {undecided}", 2)
    assert "| in 20 | in 100 |" in run(f"{line} recall=0 --format markdown").stdout


def test_the_scorer_takes_the_gates_names():
    pca = PCA(8).fit(X)
    recall = corank.assess(X, pca.transform(X), k=10).recall()
    assert corank.scorer("recall@40", k=10)(pca, X) == recall.at(40)
    assert corank.scorer("recall", k=10)(pca, X) == recall.at(10)


def test_a_baseline_fails_only_on_a_drop_that_the_interval_supports():
    def with_strangers(rows):
        ids = FOUND.copy()
        ids[:rows, :5] = np.argsort(-cdist(Q[:rows], X))[:, :5]
        np.save("new", ids)

    run("assess x.npy found.npy --queries q.npy -k 10 --save old.npz")
    line = "assess x.npy new.npy --queries q.npy --baseline old.npz"
    for rows, status in ((0, 0), (1, 0), (20, 1)):
        with_strangers(rows)
        assert "recall at K=10 differs from the baseline's" in run(line, status).stderr
    np.save("new", TRUTH)
    run(line)
    np.save("other", Q[::-1])
    assert "other queries" in run(line.replace("q.npy", "other.npy"), 2).stderr
    assert "same --metric" in run(f"{line} --metric cosine", 2).stderr
    np.save("new", np.c_[FOUND[:, :10], np.full((200, 40), -1)])
    assert "Failed: new: recall@20" in run(line, 1).stderr
    assert "at K = 10" in run(f"{line} -k 5", 2).stderr
    assert "overwrite" in run(f"{line} --save old.npz", 2).stderr
    assert "cannot be paired" in run("assess x.npy --dims 8 --baseline old.npz", 2).stderr


def test_shrink_writes_what_it_names():
    line = "shrink x.npy --queries q.npy --no-faiss --variant SQ6 -o small.npz --plot sizes.svg"
    printed = json.loads(run(f"{line} --json").stdout)
    small = corank.SmallVectors.load("small.npz")
    assert small.name == printed["best"]
    assert "SQ6" in {variant["name"] for variant in printed["variants"]}
    assert Path("sizes.svg").exists()
    assert "overwrite" in run("shrink x.npy -o x.npy", 2).stderr
    np.save("bytes", np.rint(X * 20).astype(np.int8))
    run("shrink bytes.npy --no-faiss -o none.npz", 1)
    assert not Path("none.npz").exists()


def test_diff_names_what_was_moved():
    names, kinds = [f"item{i}" for i in range(600)], np.where(np.arange(600) < 30, "moved", "rest")
    old, new = pd.DataFrame(X, names).add_prefix("c"), pd.DataFrame(X, names).add_prefix("c")
    new.iloc[:30] = -3 * X[:30]
    old.assign(kind=kinds).to_csv("old.csv")
    new[::-1].to_csv("new.csv")
    printed = json.loads(run("diff old.csv new.csv --labels kind -k 5 --json").stdout)
    assert [own["label"] for own in printed["classes"]] == ["moved", "rest"]
    for row in printed["rows"]:
        place = names.index(row["row"])
        before, after = (np.argsort(cdist(own[place : place + 1], own)[0]) for own in (old, new))
        assert place < 30
        assert [one["row"] for one in row["lost"]] == [names[i] for i in before[1:6]]
        assert [one["old_rank"] for one in row["gained"]] == np.argsort(before)[after[1:6]].tolist()
    assert printed["rows"][0]["lost"][0]["row"] in run("diff old.csv new.csv -k 5").stdout
    assert "Nothing changed" in run("diff x.npy x.npy --metric cosine").stdout
