"""Wide data, cut into compact cells, and each cell into panels of neighbouring points."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.blas import one_blas_thread
from corank._base.clusters import nearest_centres
from corank._engine.kernels import tiles
from corank._engine.kernels.simd import VECTOR_BYTES
from corank._engine.search import splitting
from corank._engine.search.sketch import MARGIN, Sketcher, as_columns
from corank._engine.threads import stop_if_asked

PANEL = VECTOR_BYTES // 4  # points that are measured, or skipped, together
CELL = 512  # points, at most
_PIECE_VALUES = 1 << 20


class Piece(NamedTuple):
    """Some cells, ready for the kernel."""

    first: int
    stop: int
    panels: Array  # packed for the product, each about its cell's centre


class Cells:
    """A place is a point's position among all panels, counting their padding."""

    def __init__(self, sketcher: Sketcher) -> None:
        self.tile_kernel = tile_kernel = sketcher.tile_kernel
        self.lattice = tile_kernel.source.lattice  # if there is one, the panels hold its words
        n, features = tile_kernel.space.values.shape
        sketches = np.empty((n, sketcher.width), np.float32)
        for rows in row_blocks(n, features):
            stop_if_asked()
            sketches[rows] = sketcher.sketch(rows)
        order, edges = _split(sketches)
        self._members = np.split(order, edges[1:-1])
        sizes = np.diff(edges)

        self.panel_starts = np.r_[0, np.cumsum(-(-sizes // PANEL))]  # of each cell
        paddings = np.repeat(PANEL * self.panel_starts[:-1] - edges[:-1], sizes)
        self.places = np.empty(n, np.int64)
        self.places[order] = np.arange(n) + paddings
        self.points = np.full(PANEL * self.panel_starts[-1], -1, np.int32)  # at each place
        self.points[self.places] = np.arange(n)

        self.sketches = self._pack_sketches(sketches)
        self.balls, self.radii = self._enclose(sketches)
        del sketches
        self.centres = np.array(
            [tile_kernel.scaled(own[:: 1 + len(own) // 16]).mean(axis=0) for own in self._members]
        )
        numbers = self.panel_starts[:-1] * PANEL * tile_kernel.depth // _PIECE_VALUES
        self._pieces = list(pairwise([*np.unique(numbers, return_index=True)[1], len(sizes)]))
        is_kept = tile_kernel.source.may_keep(2 if self.lattice else 4)
        self._kept = [self._pack(*piece) for piece in self._pieces] if is_kept else None

    @property
    def n_pieces(self) -> int:
        return len(self._pieces)

    def piece(self, number: int) -> Piece:
        return self._kept[number] if self._kept else self._pack(*self._pieces[number])

    def homes(self, rows: Array, sketches: Array) -> Array:
        """For each row, a cell that is likely to hold its neighbours."""
        if rows.max() < len(self.places):
            return np.searchsorted(self.panel_starts, self.places[rows] // PANEL, "right") - 1
        with one_blas_thread():  # queries
            return nearest_centres(sketches, self.balls[:, :-2].astype(np.float64))

    def _pack_sketches(self, sketches: Array) -> Array:
        depth = sketches.shape[1] + 2
        packed = tiles.aligned((self.panel_starts[-1], depth, PANEL), np.float32)
        packed[:, -1] = np.inf  # the padding is infinitely far
        for rows in row_blocks(len(sketches), depth):
            panels, lanes = np.divmod(self.places[rows], PANEL)
            packed[panels, :, lanes] = as_columns(sketches[rows])
        return packed

    def _enclose(self, sketches: Array) -> tuple[Array, Array]:
        """A ball around the sketches of each cell."""
        middles = np.empty((len(self._members), sketches.shape[1]), np.float32)
        radii = np.empty(len(self._members), np.float32)
        for cell, members in enumerate(self._members):
            own = sketches[members].astype(np.float64)
            middles[cell] = own.mean(axis=0)
            lengths, spreads = np.linalg.norm([own, own - middles[cell]], axis=2)
            radii[cell] = np.max(spreads + MARGIN * lengths)
        return as_columns(middles), radii

    def _pack(self, first: int, stop: int) -> Piece:
        stop_if_asked()
        starts = self.panel_starts[first : stop + 1] - self.panel_starts[first]
        if self.lattice is not None:
            words = tiles.aligned((starts[-1], self.lattice.depth, PANEL), np.int32)
            places = slice(PANEL * self.panel_starts[first], PANEL * self.panel_starts[stop])
            self.lattice.pack(np.maximum(self.points[places], 0), words)
            return Piece(first, stop, words)
        panels = tiles.aligned((starts[-1], self.tile_kernel.depth, PANEL), np.float32)
        for cell, (low, high) in enumerate(pairwise(starts), first):
            members = self._members[cell]
            self.tile_kernel.pack(members, panels[low:high], self.centres[cell], as_rows=False)
            panels[high - 1, -1, (len(members) - 1) % PANEL + 1 :] = np.inf
        return Piece(first, stop, panels)


def _split(sketches: Array) -> tuple[Array, Array]:
    """The points in the order of the cells, and where each cell starts."""
    n, width = sketches.shape
    order = np.arange(n, dtype=np.int32)
    starts = np.empty(n, np.int64)
    vectors = np.empty((3, width), np.float32)
    stack = np.empty((splitting.STACK, 2), np.int64)
    n_cells = splitting.split_by_means(
        sketches, order, np.empty(n), CELL, PANEL, vectors, stack, starts
    )
    return order, np.r_[starts[:n_cells], n]
