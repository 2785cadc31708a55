"""A table with centred columns, and the principal components of some of them.

Centring would fill a sparse table, so there the means are taken off each product instead.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy import float32

from corank._core.arrays import Array, Matrix, as_dense, is_sparse, row_blocks

LIMIT = 10  # deviations, at which Seurat and Scanpy's tutorial cut off scaled values
_BLOCK = 1 << 22  # values
_MOST_FOR_PRODUCTS = 4000  # columns, up to which the products of all pairs of them are kept
_SPARE = 10  # further directions, which let the last wanted ones converge
_ROUNDS = 8


class Centred:
    """With `scale`, the columns have equal variance. Values beyond `limit` are then cut off."""

    def __init__(self, values: Matrix, *, scale: bool = False, limit: float = np.inf) -> None:
        self.n, self.width = values.shape
        means, deviations = moments(values)
        self.n_varying = int(np.count_nonzero(deviations))
        # Even unscaled values get one common unit, so that float32 holds their squares.
        self.unit = 1.0 if scale else float(deviations.max())
        factors = np.divide(
            1, deviations if scale else self.unit, np.zeros(self.width), where=deviations > 0
        )
        make = _scaled_sparse if is_sparse(values) else _scaled_dense
        self._values = make(values, means, factors, limit)
        self._means = moments(self._values)[0].astype(float32)

    def times(self, axes: Array) -> Array:
        return np.asarray(self._values @ axes - self._means @ axes)

    def transposed_times(self, scores: Array) -> Array:
        return np.asarray(self._values.T @ scores - np.outer(self._means, scores.sum(axis=0)))

    def in_blocks(self, columns: Array, size: int) -> Iterator[Array]:
        """Yield the values of these columns, dense and `size` columns at a time."""
        own = self._values[:, columns]
        if is_sparse(own):
            own = own.tocsc()
        for some in row_blocks(len(columns), 1, size):
            yield np.ascontiguousarray(as_dense(own[:, some]) - self._means[columns[some]])

    def components(self, columns: Array, number: int, rng: np.random.Generator) -> Array:
        """The first principal components of these columns alone, by subspace iteration."""
        mask = np.zeros((self.width, 1), float32)
        mask[columns] = 1
        axes = mask * rng.standard_normal((self.width, min(number + _SPARE, len(columns))), float32)
        for _ in range(_ROUNDS):
            axes[columns] = np.linalg.qr(self._covariance_times(axes)[columns])[0]
        turned = np.linalg.eigh(axes.T @ self._covariance_times(axes))[1]
        return self.times(axes @ turned[:, ::-1][:, :number])

    def is_uncorrelated(self) -> bool:
        """Whether the columns correlate far less than even noise does."""
        if self._products is None:
            return False
        sizes = np.sqrt(self._products.diagonal()) + 1e-30
        correlations = np.triu(self._products / sizes / sizes[:, None], 1)
        return bool(abs(correlations).max() < 0.1 / np.sqrt(self.n))

    def _covariance_times(self, axes: Array) -> Array:
        if self._products is None:
            return self.transposed_times(self.times(axes)) / float32(self.n)
        return np.asarray(self._products @ axes)

    @cached_property
    def _products(self) -> Array | None:
        if self.width > _MOST_FOR_PRODUCTS:
            return None
        products = np.zeros((self.width, self.width), float32)
        for rows in row_blocks(self.n, self.width, _BLOCK):
            block = as_dense(self._values[rows]) - self._means
            products += block.T @ block
        return products / float32(self.n)


def moments(values: Any) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. That of a constant column is exactly 0."""
    n, width = values.shape
    sums = np.zeros(width)
    squares = np.zeros(width)
    origin = np.zeros(width) if is_sparse(values) else np.asarray(values[0], np.float64)
    if is_sparse(values):
        for stored in row_blocks(values.nnz, 1, _BLOCK):
            numbers = values.data[stored].astype(np.float64)
            sums += np.bincount(values.indices[stored], numbers, width)
            squares += np.bincount(values.indices[stored], numbers**2, width)
    else:
        for rows in row_blocks(n, width):
            block = values[rows] - origin
            sums += block.sum(axis=0)
            squares += np.einsum("ij,ij->j", block, block)
    spread = squares - sums**2 / n
    return origin + sums / n, np.sqrt(np.where(spread > 1e-12 * squares, spread, 0) / (n - 1))


def _scaled_sparse(values: Any, means: Array, factors: Array, limit: float) -> Any:
    from scipy.sparse import csr_array

    numbers = np.empty(values.nnz, float32)
    highest = limit + means * factors
    for stored in row_blocks(values.nnz, 1, _BLOCK):
        columns = values.indices[stored]
        numbers[stored] = np.minimum(values.data[stored] * factors[columns], highest[columns])
    return csr_array((numbers, values.indices, values.indptr), values.shape)


def _scaled_dense(values: Any, means: Array, factors: Array, limit: float) -> Any:
    scaled = np.empty(values.shape, float32)
    for rows in row_blocks(*values.shape):
        scaled[rows] = np.minimum((values[rows] - means) * factors, limit)
    return scaled
