"""Principal axes, from plain linear algebra. scikit-learn would take a second to import."""

from collections.abc import Callable, Iterable

import numpy as np

from corank._core.arrays import Array, row_blocks
from corank._core.pickling import stored


@stored
class Scatter:
    """The mean and the centred sums of products, merged as by Chan, Golub and LeVeque."""

    def __init__(self, width: int) -> None:
        self.n = 0
        self._offset = np.zeros(width)
        self.sums = np.zeros((width, width))

    @classmethod
    def of(cls, blocks: Iterable[Array], width: int) -> "Scatter":
        scatter = cls(width)
        for points in blocks:
            scatter.add(points)
        return scatter

    @property
    def mean(self) -> Array:
        return self._origin + self._offset

    def add(self, points: Array) -> None:
        if not self.n:
            self._origin = points[0].copy()  # so that a constant column has exactly no spread
        with np.errstate(all="ignore"):
            centred = points - self._origin
            centred -= (mean := centred.mean(axis=0))
            step = mean - self._offset
            share = len(points) / (self.n + len(points))
            self.sums += centred.T @ centred + np.outer(step, step * self.n * share)
        self._offset += step * share
        self.n += len(points)


def leading_vectors(symmetric: Array, number: int) -> tuple[Array, Array]:
    """The largest eigenvalues, falling, and their vectors as rows."""
    from scipy.linalg import eigh

    side = len(symmetric)
    values, vectors = eigh(symmetric, subset_by_index=(max(side - number, 0), side - 1))
    if len(values) < min(number, side):  # LAPACK can miss a part of many equal eigenvalues
        values, vectors = (part[..., -number:] for part in np.linalg.eigh(symmetric))
    return values[::-1], with_fixed_signs(vectors.T[::-1])


def with_fixed_signs(axes: Array) -> Array:
    """The axes, turned so that the largest entry of each is positive, as in scikit-learn."""
    return axes * np.sign(axes[np.arange(len(axes)), abs(axes).argmax(axis=1), None])


def principal_axes(centred: Array, number: int) -> Array:
    """The first directions of most variance, as rows. Too few points are completed by zeros."""
    if len(centred) >= centred.shape[1]:
        return leading_vectors(centred.T @ centred, number)[1]
    values, vectors = leading_vectors(centred @ centred.T, number)
    real = values > 1e-12 * values[0]
    axes = with_fixed_signs(vectors[real] @ centred / np.sqrt(values[real, None]))
    return np.pad(axes, ((0, number - len(axes)), (0, 0)))


def double_centred(squares: Array) -> Array:
    """Squared distances -> inner products about the mean."""
    means = squares.mean(axis=0)
    return (means + means[:, None] - squares - means.mean()) / 2


def sample_rows(n: int, most: int, rng: np.random.Generator) -> Array:
    """All rows, or a sample of them, rising."""
    return np.arange(n) if n <= most else np.sort(rng.choice(n, most, replace=False))


def class_sums(points: Array, codes: Array, classes: int) -> Array:
    """The sum of the points of each class. Points whose code is negative are left out."""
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
    """Choose up to k starting centres by greedy k-means++.

    Of a few points that are drawn by their distance, the best is taken.
    """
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
