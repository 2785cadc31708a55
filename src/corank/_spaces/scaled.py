"""Standardised columns that are computed as their rows are read."""

import mmap
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array


class Units(NamedTuple):
    """Each column is first brought near 1, which is exact, so that its squares stay in range."""

    exponents: Array
    mean: Array | float = 0.0
    spread: Array | float = 1.0

    def apply(self, rows: Array) -> Array:
        block = np.array(rows, np.float64, order="C")
        np.ldexp(block, self.exponents, out=block)
        block -= self.mean
        block /= self.spread
        return block


class ScaledColumns:
    """Stands for a matrix of float64, of which only whole rows can be taken."""

    dtype = np.dtype(np.float64)
    ndim = 2

    def __init__(self, values: Array, units: Units) -> None:
        self._values = values
        self._units = units
        self.shape = values.shape
        self.nbytes = 8 * values.size

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._units.apply(self._values[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """For the reducers that need all rows at once."""
        return np.asarray(self[:], dtype)


def is_mapped(values: Any) -> bool:
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)
