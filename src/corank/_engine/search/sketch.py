"""A point's sketch: its place along a few principal axes, and the length of what they leave.

Two sketches are no farther apart than their points. docs/architecture.md has the proof.
"""

import math

import numpy as np

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._engine.sources.filters import Filter

MOST_FEATURES = 8192  # up to here rounding stays within the margin
MARGIN = 2.0**-14  # of the two squared norms, taken off each squared distance between sketches
_MOST_AXES = 61
_SAMPLED = 2000
TRIED_ROWS = 64  # for an estimate of the pairs that are left


class Sketcher:
    """Works in the tile kernel's units."""

    def __init__(self, tile_kernel: Filter) -> None:
        self.tile_kernel = tile_kernel
        n = tile_kernel.space.values.shape[0]
        rows = np.random.default_rng(0).choice(n, min(n, _SAMPLED), replace=False)
        sample, norms = tile_kernel.offsets(rows)
        with one_blas_thread():
            self._axes = _find_axes(sample)
            self._sampled = as_columns(self.sketch(rows))
            squares = norms[:TRIED_ROWS, None] + norms - 2 * sample[:TRIED_ROWS] @ sample.T
        np.fill_diagonal(squares, np.inf)
        self.share_left_for_nearest = self.share_left(rows[:TRIED_ROWS], squares.min(axis=1))

    @property
    def width(self) -> int:
        return len(self._axes) + 1

    def sketch(self, rows: slice | Array) -> Array:
        offsets, norms = self.tile_kernel.offsets(rows)
        with one_blas_thread():
            along = offsets @ self._axes.T
        rest = norms - np.einsum("ij,ij->i", along, along)
        return np.c_[along, np.sqrt(np.maximum(rest, 0))]

    def share_left(self, rows: Array, reach: Array) -> float:
        """An estimate: of these rows' pairs, how many have sketches within the row's reach."""
        with one_blas_thread():
            bounds = as_rows(self.sketch(rows)) @ self._sampled.T
        return float(np.mean(bounds <= reach[:, None]))


def as_rows(sketches: Array) -> Array:
    """Their product with `as_columns` is below the squared distance of the points."""
    return np.c_[-2 * sketches, _shrunk(sketches), np.ones(len(sketches))].astype(np.float32)


def as_columns(sketches: Array) -> Array:
    return np.c_[sketches, np.ones(len(sketches)), _shrunk(sketches)].astype(np.float32)


def _shrunk(sketches: Array) -> Array:
    return (1 - MARGIN) * np.einsum("ij,ij->i", sketches, sketches, dtype=np.float64)


def _find_axes(sample: Array) -> Array:
    """Any orthonormal rows give true bounds. Those of most variance give tight ones."""
    radii = np.sqrt(np.einsum("ij,ij->i", sample, sample))
    sample = sample / np.maximum(radii, np.quantile(radii, 0.9) or 1)[:, None]  # or outliers steer
    sample -= sample.mean(axis=0)
    width = sample.shape[1]
    number = min(round(2 * math.sqrt(width)), _MOST_AXES, width)
    axes = np.random.default_rng(0).normal(size=(width, number))
    for _ in range(4):  # subspace iteration; Householder's QR is orthonormal for any input
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return np.ascontiguousarray(axes.T)
