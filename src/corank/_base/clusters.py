"""k-means, and the means of classes."""

from collections.abc import Callable

import numpy as np

from corank._base.arrays import Array, row_blocks


def sample_rows(n: int, most: int, rng: np.random.Generator) -> Array:
    """All rows, or a sample of them, rising."""
    return np.arange(n) if n <= most else np.sort(rng.choice(n, most, replace=False))


def class_sums(points: Array, codes: Array, classes: int) -> Array:
    """Points whose code is negative are left out."""
    from scipy.sparse import csr_array

    rows = np.flatnonzero(codes >= 0)
    return csr_array((np.ones(len(rows)), (codes[rows], rows)), (classes, len(codes))) @ points


def nearest_centres(points: Array, centres: Array) -> Array:
    halves = np.sum(centres**2, axis=1) / 2
    blocks = row_blocks(len(points), len(centres))
    return np.concatenate([np.argmin(halves - points[rows] @ centres.T, axis=1) for rows in blocks])


def k_means(
    points: Array,
    k: int,
    rng: np.random.Generator,
    max_rounds: int = 50,
    tolerance: float = 1e-4,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[Array, int, bool]:
    """Up to k centres, the rounds taken, and whether they settled. The points are centred.

    Lloyd's rounds, until the centres move by less than `tolerance` of the variance.
    """
    centres = _spread_centres(points, k, rng)
    limit = tolerance * np.einsum("ij,ij", points, points) / len(points)
    for done in range(1, max_rounds + 1):
        codes = nearest_centres(points, centres)
        sizes = np.bincount(codes, minlength=len(centres))
        before = centres[sizes > 0]
        centres = class_sums(points, codes, len(centres))[sizes > 0] / sizes[sizes > 0, None]
        report(done, max_rounds)
        if np.sum((centres - before) ** 2) <= limit:
            return centres, done, True
    return centres, max_rounds, False


def _spread_centres(points: Array, k: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++: of a few points that are drawn by their distance, the best is taken."""
    norms = np.einsum("ij,ij->i", points, points)

    def squares(rows: Array) -> Array:
        return np.maximum(norms[rows, None] + norms - 2 * points[rows] @ points.T, 0)

    chosen = [rng.integers(len(points))]
    nearest = squares(np.array(chosen))[0]
    while len(chosen) < k and nearest.sum() > 1e-12 * norms.sum():
        rows = rng.choice(len(points), 4, p=nearest / nearest.sum())
        options = np.minimum(squares(rows), nearest)
        nearest = options[best := options.sum(axis=1).argmin()]
        chosen.append(rows[best])
    return points[chosen]
