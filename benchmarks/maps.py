"""MultiscaleEmbedding beside other neighbour embeddings, at their defaults. See docs/maps.md."""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import describe_machine, measure, row, table
from inputs import clusters, photographs, stored
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale

import corank
from corank import datasets
from corank._base.machine import available_cores


def multiscale(X, seed):
    return corank.reduce.MultiscaleEmbedding(random_state=seed, progress=False).fit_transform(X)


def first_stage(X, seed):
    estimator = corank.reduce.MultiscaleEmbedding(
        climbing_steps=0, random_state=seed, progress=False
    )
    return estimator.fit_transform(X)


def sklearn_tsne(X, seed):
    from sklearn.manifold import TSNE

    return TSNE(random_state=seed).fit_transform(X)


def open_tsne(X, seed):
    from openTSNE import TSNE

    return np.asarray(TSNE(random_state=seed, n_jobs=available_cores()).fit(X))


def umap(X, seed):
    from umap import UMAP

    return UMAP(random_state=seed).fit_transform(X)


def pacmap(X, seed):
    from pacmap import PaCMAP

    return PaCMAP(random_state=seed).fit_transform(X)


def fmsne(python, function, X, seed):
    """The authors' package builds only with Cython 0.29 and numpy 1, so it has its own Python."""
    code = (
        "import fmsne, numpy as np, sys; X = np.load(sys.argv[1]); "
        f"np.save(sys.argv[1], fmsne.{function}(X, rand_state=np.random.RandomState({seed})))"
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "X.npy"), np.ascontiguousarray(X))
        subprocess.run([python, "-c", code, path], check=True, capture_output=True)
        return np.load(path)


PEERS = [sklearn_tsne, open_tsne, umap, pacmap]


def data_sets():
    sets = {
        "digits": load_digits().data,
        "tumours": scale(load_breast_cancer().data),
        "photographs": photographs(2000, 192)[0],
        "noisy sphere": datasets.sphere(1000).points,
        "Swiss roll": datasets.swiss_roll(1500).points,
        "clusters": clusters(1500, 50)[0],
    }
    if folder := os.environ.get("CORANK_PUBLIC_DATA"):
        sets["blood cells"] = np.asarray(corank.read(f"{folder}/pbmc700.h5ad::X_pca"), float)
        sets["earthquakes"] = scale(np.asarray(corank.read(f"{folder}/r-datasets.xlsx::quakes")))
    return sets


def scores_of(a):
    return [a.auc, a.r_nx.at(10), a.r_nx.at(a.n_points // 4), *a.layout]


def quality(seeds, python):
    methods, leads, results = [multiscale, first_stage, *PEERS], [], {}
    for function in ("fmstsne", "fmssne") if python else ():
        methods.append(partial(fmsne, python, function))
        methods[-1].__name__ = function
    for method in methods:
        method(load_digits().data[:300], 0)  # imports and compiles
    header = [
        "auc",
        "r_nx(10)",
        "r_nx(N/4)",
        "centroids",
        "triplets",
        "density",
        "sizes",
        "seconds",
    ]
    table(f"Means of {seeds} seeds", ["data", "method", *header, "range of auc"])
    for name, X in data_sets().items():
        for method in methods:
            runs = []
            for seed in range(1 if isinstance(method, partial) else seeds):
                start = time.perf_counter()
                Y = method(X, seed)
                seconds = time.perf_counter() - start
                runs.append(
                    [*scores_of(corank.assess(X, Y, controls=True, progress=False)), seconds]
                )
            means = results[name, method] = np.mean(np.array(runs, float), axis=0)
            row(
                name,
                method.__name__,
                *(f"{x:.3f}" for x in means),
                f"{np.ptp([run[0] for run in runs]):.3f}",
            )
        leads.append(results[name, multiscale][0] - max(results[name, peer][0] for peer in PEERS))
    table("Means over the data sets", ["method", *header])
    for method in methods:
        means = np.nanmean([found for (_, one), found in results.items() if one is method], axis=0)
        row(method.__name__, *(f"{x:.3f}" for x in means))
    print(f"\nLead in auc over the best peer: {np.mean(leads):.3f}, at least {min(leads):.3f}")


def seeded(method, X, _):
    return method(X, 0)


def large(n):
    table(
        f"{n:,} photographs, D = 50",
        ["method", "seconds", "peak MB", "auc", "r_nx(10)", "triplets"],
    )
    with tempfile.TemporaryDirectory() as folder:
        load = stored(photographs, n, 50, Path(folder))
        for method in (multiscale, open_tsne):
            seconds, megabytes, Y = measure(partial(seeded, method), load, warm_rows=1000)
            a = corank.assess(load()[0], Y, sample=2000, progress=False)
            found = (f"{x:.3f}" for x in (a.auc, a.r_nx.at(10), a.layout.triplet_accuracy))
            row(method.__name__, f"{seconds:.0f}", f"{megabytes:.0f}", *found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=["quality", "large"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--fmsne", metavar="PYTHON", help="an interpreter that has fmsne")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    describe_machine("scikit-learn", "openTSNE", "umap-learn", "pacmap")
    if options.only != "large":
        quality(options.seeds, options.fmsne)
    if options.only != "quality":
        large(50_000)
