"""Recall of a prefix and `shrink`, beside exact FAISS searches; and lists. See docs/search.md."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import describe_machine, measure, race, row, table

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


def of_prefix(loader, rounds):
    header = ["FAISS, s", "corank, s", "ratio", "FAISS, MB", "corank, MB", "their recall", "ours"]
    table(f"Recall at K = {K} of {QUERIES:,} queries", ["metric", *header])
    for metric in ("euclidean", "dot", "cosine"):
        contenders = {f: (partial(f, metric), loader) for f in (with_faiss, with_corank)}
        theirs, ours = race(contenders, rounds, warm_rows=70_000).values()
        times = (f"{x:.2f}" for x in (theirs.seconds, ours.seconds, ours.seconds / theirs.seconds))
        sizes = (f"{found.megabytes:,.0f}" for found in (theirs, ours))
        row(metric, *times, *sizes, f"{theirs.value:.4f}", f"{ours.value:.4f}")


def shrunk(X, Q):
    return corank.shrink(X, queries=Q, metric="cosine", faiss=False, progress=False).to_frame()


def of_shrink(loader):
    theirs = measure(partial(with_faiss, "cosine"), loader)
    ours = measure(shrunk, loader)
    table("shrink, beside FAISS on one variant", ["", "variants", "seconds", "MB", "that recall"])
    recall = ours.value.recall[f"first {PREFIX}, float32"]
    row("FAISS", 1, f"{theirs.seconds:.0f}", f"{theirs.megabytes:,.0f}", f"{theirs.value:.4f}")
    row("corank", len(ours.value), f"{ours.seconds:.0f}", f"{ours.megabytes:,.0f}", f"{recall:.4f}")


def two_sets_of_lists(n):
    """The second has the first's neighbours from the 21st on, and twenty others."""
    steps = np.random.default_rng(0).integers(1, n // 121, (n, 120), np.int32).cumsum(1, np.int32)
    ids = (steps + np.arange(n, dtype=np.int32)[:, None]) % n
    return ids[:, :100].copy(), ids[:, 20:].copy()


def by_sets(truth, found):
    return (
        sum(len({*a.tolist()} & {*b.tolist()}) for a, b in zip(truth, found, strict=True))
        / truth.size
    )


def by_corank(truth, found):
    lists = map(corank.Neighbours, (truth, found))
    return corank.assess(*lists, k=100, progress=False).recall(100).at(100)


def of_lists(n):
    table(f"Two sets of {n:,} lists of 100", ["", "seconds", "MB", "recall"])
    for function in (by_sets, by_corank):
        seconds, megabytes, recall = measure(function, partial(two_sets_of_lists, n))
        row(function.__name__, f"{seconds:.1f}", f"{megabytes:,.0f}", f"{recall:.4f}")


if __name__ == "__main__":
    parts = ["prefix", "shrink", "lists"]
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    chosen = options.only or parts
    describe_machine("faiss-cpu")
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "points.npy"), vectors(options.points, 1))
        np.save(Path(folder, "queries.npy"), vectors(QUERIES, 2))
        if "prefix" in chosen:
            of_prefix(partial(load, folder), options.rounds)
        if "shrink" in chosen:
            of_shrink(partial(load, folder))
    if "lists" in chosen:
        of_lists(options.points)
