"""Wide data, cut into compact cells, with a short sketch of each point.

A sketch is a point's place along a few principal axes, and the length of what they leave. Two
sketches are no farther apart than their points. docs/architecture.md has the proof, with rounding.
"""

import math
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.blas import one_blas_thread
from corank._base.clusters import nearest_centres
from corank._engine.kernels import tiles
from corank._engine.kernels.simd import VECTOR_BYTES
from corank._engine.rulers import DenseRuler
from corank._engine.rulers.filters import Filter
from corank._engine.search import splitting
from corank._engine.threads import stop_if_asked

PANEL = VECTOR_BYTES // 4  # points that are measured, or skipped, together
CELL = 512  # points, at most
MOST_FEATURES = 8192  # up to here the sketches' rounding stays within the margin
MARGIN = 2.0**-14  # of the two squared norms, taken off each squared distance between sketches
_MOST_AXES = 61
_FITTED_POINTS = 2000
_PIECE_VALUES = 1 << 21


class Piece(NamedTuple):
    """Some cells, ready for the kernel. Panels are counted from the first of all cells."""

    first: int
    stop: int
    panels: Array  # packed for the product, each about its cell's centre


class Cells:
    def __init__(self, ruler: DenseRuler, gauge: Filter) -> None:
        self.ruler, self.gauge = ruler, gauge
        n = ruler.space.values.shape[0]
        with one_blas_thread():
            self._axes = self._find_axes(n)
            sketches = np.empty((n, len(self._axes) + 1), np.float32)
            for rows in row_blocks(n, ruler.space.n_features):
                stop_if_asked()
                sketches[rows] = self.sketch(rows)
        order, edges = _split(sketches)
        sizes = np.diff(edges)
        self.panel_starts = np.r_[0, np.cumsum(-(-sizes // PANEL))]  # of each cell
        self.places = np.empty(n, np.int64)  # of each point, counting the padding
        self.places[order] = np.arange(n) + np.repeat(
            PANEL * self.panel_starts[:-1] - edges[:-1], sizes
        )
        self.points = np.full(PANEL * self.panel_starts[-1], -1, np.int32)  # at each place
        self.points[self.places] = np.arange(n)
        self._members = np.split(order, edges[1:-1])
        self._describe(sketches)
        self.centres = np.empty((len(sizes), ruler.space.n_features))
        for cell, members in enumerate(self._members):
            self.centres[cell] = self._scaled(members[:: 1 + len(members) // 16]).mean(axis=0)

        panel_values = PANEL * gauge.depth
        pieces = np.unique(
            self.panel_starts[:-1] * panel_values // _PIECE_VALUES, return_index=True
        )
        self._pieces = list(zip(pieces[1], [*pieces[1][1:], len(sizes)], strict=True))
        self._kept = [self._pack(*piece) for piece in self._pieces] if ruler.may_keep(4) else None

    @property
    def n_pieces(self) -> int:
        return len(self._pieces)

    def piece(self, number: int) -> Piece:
        return self._kept[number] if self._kept else self._pack(*self._pieces[number])

    def sketch(self, rows: slice | Array) -> Array:
        offsets = self._scaled(rows)
        offsets -= self.gauge.centre * self.gauge.scale
        along = offsets @ self._axes.T
        rest = np.einsum("ij,ij->i", offsets, offsets) - np.einsum("ij,ij->i", along, along)
        return np.c_[along, np.sqrt(np.maximum(rest, 0))]

    def homes(self, rows: Array, sketches: Array) -> Array:
        """For each row a cell that is likely to hold its neighbours."""
        if rows.max() >= len(self.places):  # queries
            return nearest_centres(sketches, self.balls[:, :-2].astype(np.float64))
        return np.searchsorted(self.panel_starts, self.places[rows] // PANEL, "right") - 1

    def _scaled(self, rows: slice | Array) -> Array:
        return self.ruler.space.compact(rows) * self.gauge.factors(rows)

    def _find_axes(self, n: int) -> Array:
        """Any orthonormal rows give true bounds. Those of most variance give tight ones."""
        width = self.ruler.space.n_features
        sample = self._scaled(np.arange(0, n, 1 + n // _FITTED_POINTS))
        sample -= np.median(sample[::8], axis=0)
        radii = np.sqrt(np.einsum("ij,ij->i", sample, sample))
        sample /= np.maximum(radii, np.quantile(radii, 0.9) or 1)[:, None]  # outliers do not steer
        number = min(round(2 * math.sqrt(width)), _MOST_AXES, width)
        axes = np.random.default_rng(0).normal(size=(width, number))
        for _ in range(4):  # subspace iteration; Householder's QR is orthonormal for any input
            axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
        return np.ascontiguousarray(axes.T)

    def _describe(self, sketches: Array) -> None:
        """Pack the sketches, and put a ball around those of each cell."""
        depth = sketches.shape[1] + 2
        self.sketches = tiles.aligned((self.panel_starts[-1], depth, PANEL), np.float32)
        self.sketches[:, -1] = np.inf  # the padding is infinitely far
        for rows in row_blocks(len(sketches), depth):
            panels, lanes = np.divmod(self.places[rows], PANEL)
            self.sketches[panels, :, lanes] = as_columns(sketches[rows])
        middles = np.empty((len(self._members), depth - 2), np.float32)
        self.radii = np.empty(len(self._members), np.float32)
        for cell, members in enumerate(self._members):
            own = sketches[members].astype(np.float64)
            middles[cell] = own.mean(axis=0)
            lengths, spread = np.linalg.norm([own, own - middles[cell]], axis=2)
            self.radii[cell] = np.max(spread + MARGIN * lengths)
        self.balls = as_columns(middles)

    def _pack(self, first: int, stop: int) -> Piece:
        starts, depth = self.panel_starts - self.panel_starts[first], self.gauge.depth
        panels = tiles.aligned((starts[stop], depth, PANEL), np.float32)
        for cell in range(first, stop):
            own = panels[starts[cell] : starts[cell + 1]]
            self.gauge.pack(self._members[cell], own, self.centres[cell], as_rows=False)
            own[-1, :, len(self._members[cell]) - PANEL * (len(own) - 1) :] = 0
            own[-1, -1, len(self._members[cell]) - PANEL * (len(own) - 1) :] = np.inf
        return Piece(first, stop, panels)


def as_rows(sketches: Array) -> Array:
    """Their product with `as_columns` is below the squared distance of the points."""
    return np.c_[-2 * sketches, _shrunk(sketches), np.ones(len(sketches))].astype(np.float32)


def as_columns(sketches: Array) -> Array:
    return np.c_[sketches, np.ones(len(sketches)), _shrunk(sketches)].astype(np.float32)


def _shrunk(sketches: Array) -> Array:
    return (1 - MARGIN) * np.einsum("ij,ij->i", sketches, sketches, dtype=np.float64)


def _split(sketches: Array) -> tuple[Array, Array]:
    """The points in the order of the cells, and where each cell starts."""
    n, width = sketches.shape
    order, starts = np.arange(n, dtype=np.int32), np.empty(n, np.int64)
    n_cells = splitting.split_by_means(
        sketches,
        order,
        np.empty(n),
        CELL,
        PANEL,
        np.empty((3, width), np.float32),
        np.empty((splitting.STACK, 2), np.int64),
        starts,
    )
    return order, np.r_[starts[:n_cells], n]
