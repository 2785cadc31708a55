"""How far the quick estimate errs, and how often its intervals hold the exact value."""

import argparse

import inputs
import numpy as np
import pandas as pd
from harness import row, table
from scipy.sparse import csr_array

import corank
from corank._assess.record import record_of


def parted(n, d):
    """Twelve clusters of one size, far apart: R_NX has a sharp peak, which thinning rounds."""
    rng = np.random.default_rng(0)
    kinds = np.arange(n) % 12
    X = rng.normal(size=(n, d)) + 20 * rng.normal(size=(12, d))[kinds]
    return X, X[:, :2] + 100 * np.c_[kinds % 4, kinds // 4]


def small_clusters(n, d, size=100):
    """Many far ranks are just beyond the nearest, where an anchor stands for too many points."""
    rng = np.random.default_rng(0)
    kinds = np.arange(n) // size
    centres = 20 * rng.normal(size=(kinds[-1] + 1, d))
    inside = rng.normal(size=(n, d))
    return centres[kinds] + inside, 100 * centres[kinds, :2] + inside[:, :2]


def sparse_counts(n, _):
    rng = np.random.default_rng(0)
    kinds = rng.integers(20, size=n)
    columns = np.arange(0, 1000, 25) + (kinds[:, None] + rng.poisson(3, (n, 40))) % 25
    starts = np.arange(0, columns.size + 1, 40)
    X = csr_array((rng.gamma(2, size=columns.size), columns.ravel(), starts), (n, 1000))
    return X, X @ rng.normal(size=(1000, 2)) + 30 * np.c_[kinds % 5, kinds // 5]


DATA = {
    "30 clusters": inputs.atlas,
    "one cloud": inputs.cloud,
    "photographs": inputs.photographs,
    "12 distant clusters of one size": parted,
    "clusters of 100": small_clusters,
    "sparse counts": sparse_counts,
}


def covered(quick, exact):
    """For each criterion, the share of K, evenly on a logarithmic axis, whose interval holds."""
    sizes = np.unique(np.rint(np.geomspace(1, quick.n_points // 2, 60)).astype(int))
    frame = quick.to_frame()
    low, high = quick.auc_interval
    shares = {"auc": float(low <= exact.auc <= high)}
    for name in (title.removesuffix("_low") for title in frame if title.endswith("_low")):
        ours, truth = (record_of(result).first[name] for result in (quick, exact))
        known = [(ours.interval(k), truth.at(k)) for k in sizes if k <= ours.k[-1]]
        shares[name] = np.mean([low - 1e-12 <= x <= high + 1e-12 for (low, high), x in known])
    return shares


def trials(name, X, Y, seeds):
    labels = np.searchsorted(np.quantile(Y[:, 0], [0.2, 0.4, 0.6, 0.8]), Y[:, 0])
    options = {"labels": labels, "structure": False, "progress": False, "ties": "index"}
    exact = corank.assess(X, Y, **options)
    errors, shares = [], []
    for seed in range(seeds):
        quick = corank.assess(X, Y, quick=True, seed=seed, **options)
        error = abs(quick.r_nx.values - exact.r_nx.values)[: len(Y) // 2].max()
        errors.append([abs(quick.auc - exact.auc), np.ptp(quick.auc_interval) / 2, error])
        shares.append(covered(quick, exact))
    shares = pd.DataFrame(shares).mean()
    largest = (f"{x:.4f}" for x in np.max(errors, axis=0))
    row(name, *largest, f"{shares.auc:.0%}", f"{shares.min():.0%}, {shares.idxmin()}")
    return shares


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=26_000)
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    errors = ["largest error of auc", "its widest margin", "largest error of R_NX"]
    table(
        f"{options.points:,} points, {options.seeds} seeds",
        ["data", *errors, "intervals that hold auc", "the criterion that they hold least"],
    )
    found = [trials(name, *make(options.points, 50), options.seeds) for name, make in DATA.items()]
    table("Over all data", ["criterion", "intervals that hold it"])
    for name, share in pd.DataFrame(found).mean().items():
        row(name, f"{share:.0%}")
