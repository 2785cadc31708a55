"""What follows from the products of a layer's columns: CKA, the effective rank and anisotropy."""

from collections.abc import Iterator

import numpy as np

from corank._core.arrays import Array, as_dense, row_blocks
from corank._core.spaces.spaces import PointSpace

_BLOCK = 1 << 21  # values
_DOUBLE_UP_TO = 1 << 22  # values of a layer, beyond which the products of two take float32
_ROUNDING = 1e-14  # of the largest eigenvalue


class Centred:
    """A layer's rows less their mean, in a unit that keeps their squares in range."""

    def __init__(self, space: PointSpace) -> None:
        self._values = space.values
        self.n = space.n
        self.width = space.n_features
        self._unit = max(float(abs(block).max()) for block in self._raw()) or 1.0
        self._mean = sum((block / self._unit).sum(axis=0) for block in self._raw()) / self.n

    def _raw(self) -> Iterator[Array]:
        for rows in row_blocks(self.n, self.width, _BLOCK):
            yield as_dense(self._values[rows], np.float64).reshape(-1, self.width)

    def blocks(self) -> Iterator[Array]:
        return (block / self._unit - self._mean for block in self._raw())

    def whole(self, dtype: type) -> Array:
        return np.vstack([block.astype(dtype) for block in self.blocks()])

    def of_rows(self) -> Array:
        """The products of all pairs of rows, for a layer that is wider than it is long."""
        whole = self.whole(np.float64)
        return whole @ whole.T

    def eigenvalues(self) -> Array:
        """The squares of the singular values."""
        is_long = self.width < self.n
        products = sum(block.T @ block for block in self.blocks()) if is_long else self.of_rows()
        values = np.linalg.eigvalsh(products)
        return np.asarray(values[values > _ROUNDING * values[-1]])

    def anisotropy(self) -> float:
        """The mean cosine over all pairs of different rows. A row of zeros has 0 with all."""
        total = np.zeros(self.width)
        n_directed = 0
        for block in self._raw():
            lengths = np.linalg.norm(block / self._unit, axis=1)
            total += (1 / np.where(lengths > 0, lengths, np.inf)) @ (block / self._unit)
            n_directed += int(np.count_nonzero(lengths))
        return min(float(total @ total - n_directed) / (self.n * (self.n - 1)), 1.0)


def effective_rank(eigenvalues: Array) -> float:
    shares = np.sqrt(eigenvalues) / np.sqrt(eigenvalues).sum()
    return float(np.exp(-shares @ np.log(shares)))


def cka(layers: list[Centred], eigenvalues: list[Array]) -> Iterator[tuple[int, int, float]]:
    """Yield the linear centred kernel alignment of each pair, with their places."""
    norms = [np.linalg.norm(values) for values in eigenvalues]
    for first, layer in enumerate(layers[:-1]):
        dtype = np.float64 if layer.n * layer.width <= _DOUBLE_UP_TO else np.float32
        is_wide = layer.width >= layer.n
        held = layer.of_rows() if is_wide else layer.whole(dtype)
        for second, other in enumerate(layers[first + 1 :], first + 1):
            if is_wide:
                theirs = other.whole(np.float64)
                square = np.vdot(held @ theirs, theirs)
            else:
                square = _squared_product(held, other)
            yield first, second, min(float(square / (norms[first] * norms[second])), 1.0)


def _squared_product(held: Array, other: Centred) -> float:
    """‖AᵀB‖², a block of rows at a time."""
    products = np.zeros((held.shape[1], other.width))
    start = 0
    for block in other.blocks():
        products += held[start : start + len(block)].T @ block.astype(held.dtype)
        start += len(block)
    return float(np.vdot(products, products))
