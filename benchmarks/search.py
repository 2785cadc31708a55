"""Recall of a prefix, beside two exact FAISS searches. See docs/search.md."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import describe_machine, race, row, table

import corank

WIDTH, PREFIX, QUERIES, K = 384, 64, 1000, 10


def vectors(n, seed):
    """Unit vectors around 1,000 topics, with variances that fall along the columns."""
    rng, spread = np.random.default_rng(seed), np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5
    X = rng.standard_normal((n, WIDTH), np.float32)
    X += np.random.default_rng(0).standard_normal((1000, WIDTH), np.float32)[
        rng.integers(1000, size=n)
    ]
    X *= spread
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X


def load(folder):
    return [np.load(Path(folder, name)) for name in ("points.npy", "queries.npy")]


def with_faiss(metric, X, Q):
    import faiss

    found = []
    for width in (WIDTH, PREFIX):
        points, queries = (np.ascontiguousarray(one[:, :width]) for one in (X, Q))
        index = (faiss.IndexFlatL2 if metric == "euclidean" else faiss.IndexFlatIP)(width)
        if metric == "cosine":
            points, queries = points.copy() if width == WIDTH else points, queries.copy()
            faiss.normalize_L2(points)
            faiss.normalize_L2(queries)
        index.add(points)
        found.append(index.search(queries, K)[1])
    return np.mean([len(set(a) & set(b)) for a, b in zip(*found, strict=True)]) / K


def with_corank(metric, X, Q):
    a = corank.assess(
        X,
        X[:, :PREFIX],
        queries=(Q, Q[:, :PREFIX]),
        metric=metric,
        embedding_metric=metric,
        k=K,
        up_to_k=K,
        progress=False,
    )
    return a.recall(K).at(K)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    describe_machine("faiss-cpu")
    table(
        f"Recall at K = {K} of {QUERIES:,} queries among {options.points:,} points",
        [
            "metric",
            "FAISS, s",
            "corank, s",
            "ratio",
            "FAISS, MB",
            "corank, MB",
            "their recall",
            "ours",
        ],
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "points.npy"), vectors(options.points, 1))
        np.save(Path(folder, "queries.npy"), vectors(QUERIES, 2))
        for metric in ("euclidean", "dot", "cosine"):
            contenders = {
                f: (partial(f, metric), partial(load, folder)) for f in (with_faiss, with_corank)
            }
            theirs, ours = race(contenders, options.rounds, warm_rows=70_000).values()
            times = (theirs.seconds, ours.seconds, ours.seconds / theirs.seconds)
            sizes = (f"{found.megabytes:,.0f}" for found in (theirs, ours))
            row(
                metric,
                *(f"{x:.2f}" for x in times),
                *sizes,
                f"{theirs.value:.4f}",
                f"{ours.value:.4f}",
            )
