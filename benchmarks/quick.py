"""How far the quick estimate errs, and how often its intervals hold the exact value."""

import argparse

import inputs
import numpy as np
from harness import row, table

import corank


def parted(n, d):
    """Twelve clusters of one size, far apart: R_NX has a sharp peak, which thinning rounds."""
    rng = np.random.default_rng(0)
    kinds = np.arange(n) % 12
    X = rng.normal(size=(n, d)) + 20 * rng.normal(size=(12, d))[kinds]
    return X, X[:, :2] + 100 * np.c_[kinds % 4, kinds // 4]


def trials(name, X, Y, seeds):
    exact = corank.assess(X, Y, structure=False, progress=False)
    errors, covered = [], []
    for seed in range(seeds):
        quick = corank.assess(X, Y, quick=True, seed=seed, structure=False, progress=False)
        frame = quick.to_frame().loc[: len(X) // 2]
        truth = exact.r_nx.values[frame.index - 1]
        errors.append([abs(quick.auc - exact.auc), abs(frame.r_nx - truth).max()])
        holds = (frame.r_nx_low <= truth) & (truth <= frame.r_nx_high)
        low, high = quick.auc_interval
        covered.append([low <= exact.auc <= high, holds[frame.r_nx_low.notna()].mean()])
    row(
        name,
        *(f"{x:.4f}" for x in np.max(errors, axis=0)),
        *(f"{x:.0%}" for x in np.mean(covered, axis=0)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    table(
        f"{options.points:,} points, {options.seeds} seeds",
        ["data", "largest error of auc", "of R_NX", "intervals that cover auc", "R_NX"],
    )
    for make in (inputs.atlas, inputs.cloud, parted):
        trials(make.__name__, *make(options.points, 50), options.seeds)
