"""Every result has the same face, and every function takes what its command takes."""

import json
from collections import Counter
from html import unescape

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from h5py._objects import ObjectID
from helpers import command

import corank
from corank._core.graph.study import Study

RNG = np.random.default_rng(0)
KINDS = np.arange(240) % 3
X = RNG.normal(size=(240, 6)) + 9 * np.eye(6)[KINDS]
Y = X[:, :2] + RNG.normal(scale=0.1, size=(240, 2))
BATCHES = np.arange(240) % 2
QUIET = {"progress": False}

RESULTS = {
    "assess": lambda: corank.assess(X, Y),
    "compare": lambda: corank.compare(X, {"a": Y, "b": X[:, 3:5]}),
    "structure": lambda: corank.assess(X, Y).structure,
    "distance_criteria": lambda: corank.distance_criteria(X, Y),
    "clusters": lambda: corank.assess_clusters(X, KINDS),
    "sweep": lambda: corank.assess_clusters(X, {"a": KINDS, "b": BATCHES}),
    "separation": lambda: corank.separation(X, KINDS == 0, KINDS == 1),
    "cluster_criteria": lambda: corank.cluster_criteria(X[:60], Y[:60], labels=KINDS[:60]),
    "integration": lambda: corank.assess_integration(X, {"cut": X[:, :4]}, batch=BATCHES),
    "diff": lambda: corank.diff(X, X[:, :4]),
    "shrink": lambda: corank.shrink(X, faiss=False, **QUIET),
    "dimension": lambda: corank.intrinsic_dimension(X),
    "components": lambda: corank.choose_components(np.tile(X, 5) + RNG.normal(size=(240, 30))),
    "layers": lambda: corank.compare_layers([X, Y]),
    "upgrade": lambda: corank.diff(X, Y, queries=(X[:9] + 1, Y[:9]), relevance={0: {0: 1}}),
    "explore": lambda: corank.explore(X, methods=["pca"], **QUIET),
    "benchmark": lambda: corank.benchmark({"x": X}, ["pca"], **QUIET),
}


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.slow
def test_every_result_has_one_face(name, tmp_path):
    result = RESULTS[name]()
    first_sentence = result.verdict.split(". ")[0]
    assert len(first_sentence.split()) > 2
    assert isinstance(result.to_frame(), pd.DataFrame)
    assert len(result.to_frame())
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain.get("verdict", result.verdict) == result.verdict
    assert first_sentence in unescape(result._repr_html_())
    assert first_sentence in unescape(result.report(tmp_path / "a.html").read_text("utf-8"))
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(corank.InputError, match="force=True"):
        result.report(tmp_path / "mine.html")


@pytest.fixture
def adata(in_empty_folder):
    obs = pd.DataFrame({"kind": KINDS.astype(str), "donor": BATCHES.astype(str)})
    obs.index = [f"cell{row}" for row in range(len(X))]
    genes = RNG.normal(size=(240, 9))
    cells = anndata.AnnData(genes, obs, obsm={"X_pca": X, "X_umap": Y, "smaller": X[:, :4]})
    cells.write_h5ad("cells.h5ad")
    pd.DataFrame(Y, obs.index, ["x", "y"])[::-1].to_csv("map.csv")
    np.save("x.npy", X)
    np.save("y.npy", Y)
    return cells


def test_paths_and_anndata_give_the_score_of_the_arrays(adata):
    found = [
        corank.assess("cells.h5ad::X_pca", "map.csv"),
        corank.assess("cells.h5ad"),
        corank.assess("x.npy", "y.npy"),
        corank.assess(adata, "X_umap"),
        corank.assess(adata, Y),
        corank.compare(adata)["X_umap"],
        corank.compare("cells.h5ad", ["map.csv"])["map"],
    ]
    assert {one.auc for one in found} == {corank.assess(X, Y).auc}
    assert corank.distance_criteria(adata, "X_umap").stress == corank.distance_criteria(X, Y).stress
    assert corank.separation(adata, KINDS == 0, KINDS == 1).answer == "real"
    assert corank.reduce.embed("x.npy", "pca").coordinates.shape == (240, 2)


CALLS = {
    "assess cells.h5ad --labels kind": lambda: corank.compare(
        "cells.h5ad", labels="kind", controls=True
    ),
    "clusters cells.h5ad --labels kind --data-dims 4": lambda: corank.assess_clusters(
        "cells.h5ad", "kind", data_dims=4
    ),
    "clusters cells.h5ad --labels kind --labels donor": lambda: corank.assess_clusters(
        "cells.h5ad", ["kind", "donor"]
    ),
    "integration cells.h5ad::X_pca cells.h5ad::smaller --batch donor": lambda: (
        corank.assess_integration("cells.h5ad::X_pca", ["cells.h5ad::smaller"], batch="donor")
    ),
    "diff x.npy y.npy": lambda: corank.diff("x.npy", "y.npy"),
    "shrink x.npy --no-faiss": lambda: corank.shrink("x.npy", faiss=False, **QUIET),
    "dimension cells.h5ad": lambda: corank.intrinsic_dimension("cells.h5ad"),
    "layers x.npy y.npy": lambda: corank.compare_layers(["x.npy", "y.npy"]),
    "explore cells.h5ad -m pca": lambda: corank.explore("cells.h5ad", methods=["pca"], **QUIET),
}


@pytest.mark.parametrize("line", CALLS)
@pytest.mark.slow
def test_a_command_gives_what_its_function_gives(line, adata):
    printed = json.loads(command(f"{line} --json").stdout)
    returned = json.loads(json.dumps(CALLS[line]().to_dict()))
    assert {key: printed[key] for key in returned} == returned


@pytest.mark.parametrize(
    "line",
    [
        "assess cells.h5ad --labels kind --batch donor --report a.html",
        "assess cells.h5ad::X_pca cells.h5ad::X_umap --labels kind --save run.npz",
        "clusters cells.h5ad --labels kind --labels donor --report a.html",
    ],
)
@pytest.mark.slow
def test_a_file_is_opened_once_and_the_graph_built_once(line, adata, monkeypatch):
    calls = Counter()

    def count_calls(kind):
        original = kind.__init__

        def counted(self, first, *arguments, **options):
            is_new = not isinstance(first, ObjectID)  # an item's way to its open file
            calls[kind.__name__] += is_new
            original(self, first, *arguments, **options)

        monkeypatch.setattr(kind, "__init__", counted)

    count_calls(h5py.File)
    count_calls(Study)
    command(line)
    assert calls == {"File": 1, "Study": 1}


def test_an_error_names_the_keyword_in_python_and_the_flag_in_the_command(adata):
    np.save("lists.npy", np.argsort(abs(Y[:, :1] - Y[:, 0]), axis=1)[:, 1:20])
    with pytest.raises(corank.InputError, match="dims=") as raised:
        corank.assess("x.npy", "lists.npy", dims=2)
    assert "--" not in str(raised.value)
    assert "--dims" in command("assess x.npy lists.npy --dims 2", status=2).stderr
