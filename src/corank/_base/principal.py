"""Principal axes, from plain linear algebra. scikit-learn would take a second to import."""

from collections.abc import Iterable

import numpy as np

from corank._base.arrays import Array
from corank._base.pickling import stored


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
    """Each row's largest entry is positive, as in scikit-learn."""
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
