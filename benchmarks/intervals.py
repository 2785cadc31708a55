"""How often the 95% intervals cover the exact value. See docs/large-data.md.

A row's scores do not depend on which other rows are sampled. So one exact run gives every row's
scores, and each simulated run draws its rows from those.
"""

import inputs
import numpy as np
from harness import row, table

import corank
from corank._core.measures.intervals import margins

N, RUNS = 20_000, 4000


def misplaced(share):
    """A nearly perfect embedding, but for a share of the points that lie anywhere."""
    rng = np.random.default_rng(0)
    X = rng.random((N, 2))
    Y = X + 0.001 * rng.normal(size=X.shape)
    Y[: int(share * N)] = rng.random((int(share * N), 2))
    return X, Y


def simulate(scores, m):
    rng = np.random.default_rng(m)
    samples = np.array([rng.choice(scores, m, replace=False) for _ in range(RUNS)]).T
    found, error = margins(samples, N, worst=0), samples.mean(axis=0) - scores.mean()
    covered = (-found.above <= error) & (error <= found.below)
    return f"{covered.mean():.1%}" + (
        f" ({1 - found.holds.mean():.0%})" if not found.holds.all() else ""
    )


if __name__ == "__main__":
    cases = {
        "clusters": inputs.clusters(N, 50),
        "photographs": inputs.photographs(N, 50),
        "2% misplaced": misplaced(0.02),
        "0.5% misplaced": misplaced(0.005),
        "0.1% misplaced": misplaced(0.001),
    }
    sizes = (200, 500, 2000, 10_000)
    table(
        f"Coverage in {RUNS:,} runs, N = {N:,}, K = 12. In brackets, "
        "the runs that mark it as doubtful.",
        ["data", "score", "exact", *(f"{m:,} rows" for m in sizes)],
    )
    for name, data in cases.items():
        points = corank.assess(*data, progress=False).pointwise()
        for score in ("auc", "q_nx", "trustworthiness"):
            scores = points[score].to_numpy()
            row(name, score, f"{scores.mean():.4f}", *(simulate(scores, m) for m in sizes))
