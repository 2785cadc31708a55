"""What the files in this folder were made from. `python recipes.py FOLDER` writes a release's set.

The set of a release is written once, by that release, and never again.
"""

import gzip
import inspect
import json
import pickle
import shutil
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy.spatial.distance import pdist

import corank
from corank.cli import main

# Integers from a formula: no generator or library can change them.
X = pd.DataFrame(
    (np.arange(1, 121).reshape(40, 3) ** 3 * 7919) % 10_007, [f"p{i}" for i in range(40)]
)
EMBEDDINGS = {"two": X.iloc[:, :2], "last": X.iloc[:, 1:]}
OPTIONS = {"k": [3, 12], "weights": [(2, 1)], "sample": 35, "seed": 4}
LABELLED = {"labels": ["a", "b", None, "c"] * 10, "controls": True, **OPTIONS}
POINTS = X.to_numpy() / 10_007
COMMANDS = [
    "assess x.csv two.csv last.csv --k 3,12 --labels kind",
    "assess x.csv two.csv --sample 35 --seed 4 --target 0.8",
    "assess x.csv two.csv --up-to-k 5 --metric cosine --no-controls",
    "reduce x.csv -o map.csv",
    "explore x.csv two.csv -m pca -o out",
    "dimension x.csv",
    "inspect x.csv",
]
REDUCERS = {
    "PCA": {},
    "ICA": {"n_components": 2},
    "LocalPCA": {},
    "SOM": {},
    "Autoencoder": {"n_hidden": 4, "max_iter": 3, "tol": 0.9},
    "Sammon": {},
    "CCA": {"metric": "chebyshev"},
    "MultiscaleEmbedding": {"metric": "cosine", "climbing_steps": 20},
}


def public_surface():
    """Each public name with its parameters and members, and each command with its flags."""

    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [
            [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found
        ]

    names = {}
    for module in (corank, corank.reduce, corank.plot, corank.datasets):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            names[path] = parameters(item) if inspect.isfunction(item) else []
            if not inspect.isclass(item) or issubclass(item, Exception):
                continue
            if module is corank.reduce or name in ("Points", "Distances"):
                names[path] = parameters(item)
            for member in {*dir(item), *getattr(item, "__dataclass_fields__", ())}:
                value = getattr(item, member, None)
                is_ours = inspect.isfunction(value) and value.__module__.startswith("corank")
                if member[0] != "_":
                    names[f"{path}.{member}"] = parameters(value) if is_ours else []
    flags = {
        name: sorted(flag for one in command.params for flag in (*one.opts, *one.secondary_opts))
        for name, command in main.commands.items()
    }
    return {"names": dict(sorted(names.items())), "flags": flags}


def printed_json(line):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        X.add_prefix("x").assign(kind=LABELLED["labels"]).to_csv("x.csv")
        for name, embedding in EMBEDDINGS.items():
            embedding.add_prefix("y").to_csv(f"{name}.csv")
        return json.loads(CliRunner().invoke(main, [*line.split(), "--json"]).stdout)


def objects():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        corank.compare(X, EMBEDDINGS, **LABELLED).save("run.npz")
        X.add_prefix("x").to_csv("x.csv")
        loaded, table = corank.load("run.npz"), corank.read("x.csv")
    comparison = corank.compare(X, EMBEDDINGS, **LABELLED)
    return {
        "assessment": corank.assess(X, EMBEDDINGS["two"], controls=True),
        "of distances": corank.assess(corank.Distances(pdist(X)), EMBEDDINGS["two"], up_to_k=5),
        "of queries": corank.assess(
            POINTS[:30], POINTS[:30, :2], queries=(POINTS[30:], POINTS[30:, :2])
        ),
        "comparison": comparison,
        "loaded": loaded,
        "curve": comparison["two"].q_nx,
        "exploration": corank.explore(X, methods=["pca", "cca"], repeats=2, progress=False),
        "dimension": corank.intrinsic_dimension(X),
        "distance criteria": corank.distance_criteria(X, EMBEDDINGS["two"]),
        "table": table,
        "wrappers": [corank.Points(POINTS, metric="cosine"), corank.Distances(pdist(X))],
        "sample": corank.datasets.sphere(10),
        "scorer": corank.scorer("q_nx", k=5, metric="cosine"),
        "reduction": corank.reduce.embed(POINTS, "pca"),
    }


def later_objects():
    """The kinds that came with release 0.3."""
    kinds = np.arange(240) % 3
    cloud = (np.arange(1, 961).reshape(240, 4) ** 3 * 7919) % 10_007 / 10_007
    clusters = cloud + 9 * kinds[:, None]
    mapped = corank.assess(clusters, clusters[:, :2], labels=kinds, structure=True)
    shrinkage = corank.shrink(cloud, faiss=False, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        benchmark = corank.benchmark({"x": POINTS}, ["pca"], output=folder, progress=False)
    return {
        "mapped": mapped,
        "structure": mapped.structure,
        "parts": [mapped.layout, mapped.ties, mapped.blocks(5), mapped.matrix],
        "separation": corank.separation(clusters, kinds == 0, kinds == 1),
        "cluster criteria": corank.cluster_criteria(POINTS, POINTS[:, :2]),
        "neighbours": corank.Neighbours((np.arange(40)[:, None] + np.arange(1, 6)) % 40),
        "shrinkage": shrinkage,
        "small vectors": shrinkage.vectors("first 2, int8" if shrinkage.best is None else None),
        "benchmark": benchmark,
        "error": corank.InputError("a message"),
    }


def newest_objects():
    """The kinds that came with release 0.4, and a map with every kind of fault."""
    kinds = np.arange(240) % 3
    cloud = (np.arange(1, 961).reshape(240, 4) ** 3 * 7919) % 10_007 / 10_007
    clusters = cloud + 9 * kinds[:, None]
    halves = np.where(kinds == 0, 3 * (cloud[:, 0] > 0.5), kinds)
    batch = np.arange(240) // 120
    # It cuts the first cluster in two, lays the third on the second, and throws one point far.
    faulty = cloud[:, :2] + np.array([[0, 0], [9, 9], [9, 9], [-9, 0]])[halves]
    faulty[1] = faulty[0] + 0.01
    mapped = corank.assess(clusters, faulty, labels=kinds, batch=batch, structure=True)
    shifted = clusters + 3 * batch[:, None]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        X.add_prefix("x").assign(text=[f"words of row {i}" for i in range(40)]).to_csv(
            "x.csv", index=False
        )
        table = corank.read("x.csv")
    return {
        "faulty": mapped,
        "its structure": mapped.structure,
        "clusters": corank.assess_clusters(clusters, halves, embedding=faulty),
        "sweep": corank.assess_clusters(clusters, {"coarse": kinds, "fine": halves}),
        "integration": corank.assess_integration(
            shifted, {"clean": clusters}, batch=batch, labels=kinds
        ),
        "changes": corank.diff(POINTS, POINTS[:, :2], k=3, labels=LABELLED["labels"]),
        "table with free text": table,
    }


def objects_of_release_0_5():
    """The kinds that came with release 0.5."""
    cloud = (np.arange(1, 7201).reshape(240, 30) ** 3 * 7919) % 10_007 / 10_007
    wide = cloud + 3 * cloud[:, :3] @ cloud[:3]
    queries = wide[:40] + cloud[40:80] / 2
    judgements = {query: {query: 1} for query in range(40)}
    narrow = (queries, queries[:, :4])
    return {
        "components": corank.choose_components(wide, progress=False),
        "layers": corank.compare_layers([cloud, wide, wide[:, :9]], progress=False),
        "upgrade": corank.diff(wide, wide[:, :4], queries=narrow, relevance=judgements, k=10),
    }


def fitted_reducers():
    """Each with the places that it gives some new points."""
    with warnings.catch_warnings(action="ignore"):  # that these points suit no reducer
        fitted = {
            name: getattr(corank.reduce, name)(**own).fit(POINTS) for name, own in REDUCERS.items()
        }
    return {name: (one, one.transform(POINTS[:5] + 0.01)) for name, one in fitted.items()}


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    (folder / "surface.json").write_text(json.dumps(public_surface()) + "\n")
    (folder / "printed.json").write_text(json.dumps({c: printed_json(c) for c in COMMANDS}) + "\n")
    (folder / "objects.pickle.gz").write_bytes(gzip.compress(pickle.dumps(objects())))
    (folder / "later-objects.pickle.gz").write_bytes(gzip.compress(pickle.dumps(later_objects())))
    (folder / "newest-objects.pickle.gz").write_bytes(gzip.compress(pickle.dumps(newest_objects())))
    newer = gzip.compress(pickle.dumps(objects_of_release_0_5()))
    (folder / "objects-of-0.5.pickle.gz").write_bytes(newer)
    (folder / "reducers.pickle").write_bytes(pickle.dumps(fitted_reducers()))
    with chdir(folder):
        corank.explore(X, methods=["pca", "cca"], repeats=2, progress=False, output="explored")
        shutil.copy("explored/run.npz", "explored.npz")
        shutil.make_archive("explored", "zip", "explored")  # as it is, with its list of files
        shutil.rmtree("explored")
