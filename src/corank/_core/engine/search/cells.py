"""Cutting a set of points in two, again and again: for the tree, and for the cells."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array, row_blocks
from corank._core.engine.kernels import tiles
from corank._core.engine.kernels.jit import fitting_kernel, helper, kernel
from corank._core.engine.kernels.simd import VECTOR_BYTES
from corank._core.engine.sources.filters import Filter
from corank._core.engine.threads import stop_if_asked
from corank._core.linear import nearest_centres
from corank._core.machine import one_blas_thread

# points and rounds of the two means
_SAMPLED = 96
_ROUNDS = 3
_LOPSIDED = 16  # no side has less than this part of the points, which bounds the depth
STACK = 512  # more than that depth

MOST_FEATURES = 8192  # up to here rounding stays within the margin
MARGIN = 2.0**-14  # of the two squared norms, taken off each squared distance between sketches
_MOST_AXES = 61
_SAMPLED_FOR_SKETCH = 2000
TRIED_ROWS = 64  # for an estimate of the pairs that are left

PANEL = VECTOR_BYTES // 4  # points that are measured, or skipped, together
CELL = 512  # points, at most
_PIECE_VALUES = 1 << 20


@helper
def _select(keys: Array, order: Array, count: int) -> None:
    """Move the `count` least keys to the front, with their points. Ties go by the points."""
    low = 0
    high = len(keys) - 1
    state = np.uint64(count)
    while low < count <= high:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        at = low + np.int64((state >> np.uint64(32)) % np.uint64(high - low + 1))
        key = keys[at]
        point = order[at]
        keys[at] = keys[high]
        order[at] = order[high]
        front = low
        for p in range(low, high):  # without a branch, which would be wrong half of the time
            own_key = keys[p]
            own_point = order[p]
            keys[p] = keys[front]
            order[p] = order[front]
            keys[front] = own_key
            order[front] = own_point
            front += (own_key < key) | ((own_key == key) & (own_point < point))
        keys[high] = keys[front]
        order[high] = order[front]
        keys[front] = key
        order[front] = point
        if front < count:
            low = front + 1
        else:
            high = front - 1 if front > count else low - 1


@kernel
def split_on_axes(points: Array, order: Array, keys: Array, size: int) -> None:
    """Halve each stretch of `size` points along its widest axis."""
    for start in range(0, len(order) - size // 2, size):
        members = order[start : start + size]
        widest = -1.0
        axis = 0
        for f in range(points.shape[1]):
            low = np.inf
            high = -np.inf
            for p in range(0, len(members), 1 + len(members) // _SAMPLED):
                low = min(low, points[members[p], f])
                high = max(high, points[members[p], f])
            if high - low > widest:
                widest = high - low
                axis = f
        for p in range(len(members)):
            keys[p] = points[members[p], axis]
        _select(keys[: len(members)], members, size // 2)


@fitting_kernel
def _plane_between_means(points: Array, members: Array, means: Array, normal: Array) -> float:
    """Two means of a sample -> the plane between them, as its normal and its offset."""
    step = 1 + len(members) // _SAMPLED
    width = points.shape[1]
    first = means[0]
    second = means[1]
    offset = 0.0
    for f in range(width):
        first[f] = points[members[0], f]
    for turn in range(2):  # they start far apart
        origin = means[turn]
        target = means[1 - turn]
        farthest = -1.0
        for p in range(0, len(members), step):
            point = points[members[p]]
            square = np.float32(0)
            for f in range(width):
                square += (point[f] - origin[f]) * (point[f] - origin[f])
            if square > farthest:
                farthest = float(square)
                for f in range(width):
                    target[f] = point[f]
    for done in range(_ROUNDS + 1):
        offset = 0.0
        for f in range(width):
            normal[f] = second[f] - first[f]
            offset += normal[f] * (second[f] + first[f]) / 2
        if done == _ROUNDS:
            break
        sampled = beyond = 0
        for f in range(width):
            first[f] = second[f] = 0
        for p in range(0, len(members), step):
            point = points[members[p]]
            along = np.float32(0)
            for f in range(width):
                along += point[f] * normal[f]
            mean = means[int(along > offset)]
            for f in range(width):
                mean[f] += point[f]
            sampled = sampled + 1
            beyond = beyond + int(along > offset)
        for f in range(width):
            first[f] /= max(sampled - beyond, 1)
            second[f] /= max(beyond, 1)
    return offset


@fitting_kernel
def split_by_means(
    points: Array,
    order: Array,
    keys: Array,
    cell: int,
    panel: int,
    vectors: Array,
    stack: Array,
    cell_starts: Array,
) -> int:
    """Order the points into cells of at most `cell`, each a run of compact panels.

    Cuts follow the data's own gaps. Within a cell they are rounded to whole panels.
    Returns the number of cells.
    """
    normal = vectors[2]
    n_cells = 0
    height = 1
    cell_stop = 0
    stack[0, 0] = 0
    stack[0, 1] = len(order)
    while height:
        height -= 1
        start = stack[height, 0]
        stop = stack[height, 1]
        size = stop - start
        members = order[start:stop]
        if size <= cell and start >= cell_stop:
            cell_starts[n_cells] = start
            cell_stop = stop
            n_cells += 1
        if size <= panel:
            continue
        offset = _plane_between_means(points, members, vectors, normal)
        count = 0
        for p in range(size):
            point = points[members[p]]
            along = np.float32(0)
            for f in range(len(normal)):
                along += point[f] * normal[f]
            keys[p] = along
            count += along <= offset
        if size <= cell:
            count = panel * min(max((count + panel // 2) // panel, 1), (size - 1) // panel)
        else:
            count = min(max(count, 1 + size // _LOPSIDED), size - 1 - size // _LOPSIDED)
        _select(keys[:size], members, count)
        stack[height, 0] = start + count  # the first part is taken up first
        stack[height + 1, 0] = start
        stack[height + 1, 1] = start + count
        height += 2
    return n_cells


class Sketcher:
    """Makes sketches: short vectors whose distances bound those of the points from below.

    It works in the tile kernel's units.
    """

    def __init__(self, tile_kernel: Filter) -> None:
        self.tile_kernel = tile_kernel
        n = tile_kernel.space.values.shape[0]
        rows = np.random.default_rng(0).choice(n, min(n, _SAMPLED_FOR_SKETCH), replace=False)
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
        """Estimate the share of these rows' pairs whose sketches are within the row's reach."""
        with one_blas_thread():
            bounds = as_rows(self.sketch(rows)) @ self._sampled.T
        return float(np.mean(bounds <= reach[:, None]))


def as_rows(sketches: Array) -> Array:
    """Pack sketches as the rows of a product.

    Their product with `as_columns` is below the squared distance of the points.
    """
    return np.c_[-2 * sketches, _shrunk(sketches), np.ones(len(sketches))].astype(np.float32)


def as_columns(sketches: Array) -> Array:
    return np.c_[sketches, np.ones(len(sketches)), _shrunk(sketches)].astype(np.float32)


def _shrunk(sketches: Array) -> Array:
    return (1 - MARGIN) * np.einsum("ij,ij->i", sketches, sketches, dtype=np.float64)


def _find_axes(sample: Array) -> Array:
    """Orthonormal rows that roughly span the directions of most variance.

    Any orthonormal rows give true bounds. Those of most variance give tight ones.
    """
    radii = np.sqrt(np.einsum("ij,ij->i", sample, sample))
    sample = sample / np.maximum(radii, np.quantile(radii, 0.9) or 1)[:, None]  # or outliers steer
    sample -= sample.mean(axis=0)
    width = sample.shape[1]
    number = min(round(2 * math.sqrt(width)), _MOST_AXES, width)
    axes = np.random.default_rng(0).normal(size=(width, number))
    for _ in range(4):  # subspace iteration; Householder's QR is orthonormal for any input
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return np.ascontiguousarray(axes.T)


class Piece(NamedTuple):
    """Some cells, ready for the kernel."""

    first: int
    stop: int
    panels: Array  # packed for the product, each about its cell's centre


class Partition:
    """The points, cut into cells of whole panels.

    A place is a point's position among all panels, counting their padding.
    """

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
    stack = np.empty((STACK, 2), np.int64)
    n_cells = split_by_means(sketches, order, np.empty(n), CELL, PANEL, vectors, stack, starts)
    return order, np.r_[starts[:n_cells], n]
