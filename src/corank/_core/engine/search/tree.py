"""The search for maps: a k-d tree that counts whole boxes.

A box's nearest and farthest corners are measured by the canonical formula itself. Rounding keeps
order, so they bound the canonical distances of its points exactly, and nothing is ever in doubt.
"""

from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import simd, tiles
from corank._core.engine.kernels.jit import helper, kernel
from corank._core.engine.kernels.simd import load, splat, store
from corank._core.engine.search.cells import split_on_axes
from corank._core.engine.search.swept import NOBODY, Found, Search, insert, with_ties
from corank._core.engine.sources.base import DistanceSource
from corank._core.engine.sources.dense import DenseSource
from corank._core.engine.threads import Scratch, shared, stop_if_asked
from corank._core.spaces.metrics import PRODUCT, SQUARED_DIFFERENCE

# below these, measuring all pairs is faster than building
FEWEST_POINTS = 3000
FEWEST_ROWS = 400
_FEATURES = 5
_COUNTING_FEATURES = 3  # in more, a large sphere cuts nearly every box
_LEAF = 64
_DEEPEST = 40
_BLOCK_ROWS = 2048


class _Tree(NamedTuple):
    """Node i has the children 2i and 2i + 1. The leaves come last; empty ones end the row."""

    boxes: Array  # [node, feature, low or high]
    members: Array  # [node]: how many, the first and the last
    coordinates: Array  # [leaf, feature, place]; infinite where there is no point
    points: Array  # [leaf, place]
    squared: bool  # or else Manhattan


class TreeSearch(Search):
    source: DenseSource

    @staticmethod
    def pays(source: DistanceSource, n_rows: int) -> bool:
        return (
            isinstance(source, DenseSource)
            and source.term != PRODUCT
            and source.space.n_features <= _FEATURES
            and source.n >= FEWEST_POINTS
            and n_rows >= FEWEST_ROWS
        )

    @property
    def block_rows(self) -> int:
        return _BLOCK_ROWS

    def prepare(self) -> None:
        _ = self._tree

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        source = self.source
        tree = self._tree
        if chosen.size and source.space.n_features > _COUNTING_FEATURES:
            return super().find(rows, k, chosen, scratch)
        stop_if_asked()
        places = source.space.take(rows)
        rows = rows.astype(np.int64)
        row = tiles.aligned((_LEAF,), np.float64)
        stack = np.empty((_DEEPEST, 3), np.int64)
        distances = np.full((len(rows), k), np.finfo(np.float64).max)
        points = np.full((len(rows), k), NOBODY, np.int64)
        if k:
            _find_nearest(tree, places, rows, distances, points, row, stack)
        ranks = np.empty(chosen.shape, np.int64)
        if chosen.size:
            limits = source.pairs(np.repeat(rows, chosen.shape[1]), chosen.ravel())
            limits = limits.reshape(chosen.shape)
            order = np.lexsort((chosen, limits))
            limits, targets = (np.take_along_axis(a, order, axis=1) for a in (limits, chosen))
            steps = np.zeros((len(rows), chosen.shape[1] + 1), np.int64)
            _count_nearer(tree, places, limits, targets.astype(np.int64), steps, row, stack)
            own = rows[:, None]
            counted_itself = (own < source.space.values.shape[0]) & ((limits > 0) | (own < targets))
            np.put_along_axis(ranks, order, 1 + steps.cumsum(axis=1)[:, :-1] - counted_itself, 1)
        return Found(with_ties(points, distances), ranks)

    def cost_of_row(self, rows: Array, chosen: Array) -> float:
        if self.source.space.n_features > _COUNTING_FEATURES:
            return super().cost_of_row(rows, chosen)
        return 60 * self.source.n**0.5  # a circle cuts about the root of all boxes

    def skips_most(self, chosen: Array) -> bool:
        return self.source.space.n_features <= _COUNTING_FEATURES

    @shared
    def _tree(self) -> _Tree:
        n = self.source.space.values.shape[0]
        points = self.source.space.take(slice(0, n))
        order = np.arange(n, dtype=np.int32)
        keys = np.empty(n)
        levels = ((n - 1) // _LEAF).bit_length()
        for level in range(levels, 0, -1):
            stop_if_asked()
            split_on_axes(points, order, keys, _LEAF << level)

        filled = -(-n // _LEAF)
        leaves = 1 << levels
        width = points.shape[1]
        ids = np.pad(order, (0, -n % _LEAF), "edge").reshape(filled, _LEAF)
        coordinates = tiles.aligned((filled, width, _LEAF), np.float64)
        for f in range(width):
            coordinates[:, f] = points[ids, f]
        boxes = np.full((2 * leaves, width, 2), [np.inf, -np.inf])
        members = np.full((2 * leaves, 3), [0, NOBODY, -1], np.int32)
        boxes[leaves:][:filled] = np.stack([coordinates.min(axis=2), coordinates.max(axis=2)], 2)
        sizes = np.minimum(n - _LEAF * np.arange(filled), _LEAF)
        members[leaves:][:filled] = np.c_[sizes, ids.min(axis=1), ids.max(axis=1)]
        coordinates[-1, :, sizes[-1] :] = np.inf
        for level in reversed(range(levels)):
            first = 1 << level
            stop = 2 << level
            for column, join in (
                (boxes[..., 0], np.minimum),
                (boxes[..., 1], np.maximum),
                (members[:, 0], np.add),
                (members[:, 1], np.minimum),
                (members[:, 2], np.maximum),
            ):
                column[first:stop] = join(
                    column[stop : 2 * stop : 2], column[stop + 1 : 2 * stop : 2]
                )
        return _Tree(boxes, members, coordinates, ids, self.source.term == SQUARED_DIFFERENCE)


@helper
def _span(boxes: Array, node: int, place: Array, squared: bool) -> Any:
    """The least and the greatest canonical distance that a point in the box can have."""
    least = greatest = 0.0
    for f in range(len(place)):
        below = boxes[node, f, 0] - place[f]
        above = place[f] - boxes[node, f, 1]
        near = max(below, above, 0.0)
        far = -min(below, above)
        least += near * near if squared else near
        greatest += far * far if squared else far
    return least, greatest


@helper
def _measure_leaf(coordinates: Array, place: Array, squared: bool, row: Array) -> None:
    for first in range(0, _LEAF, simd.lanes(row)):
        sums = splat(row, 0.0)
        for f in range(len(place)):
            difference = load(coordinates, f * _LEAF + first) - splat(row, place[f])
            sums = sums + (difference * difference if squared else simd.absolute(difference))
        store(row, first, sums)


@kernel
def _find_nearest(
    tree: _Tree,
    places: Array,
    rows: Array,
    distances: Array,
    found: Array,
    row: Array,
    stack: Array,
) -> None:
    boxes, members, coordinates, points, squared = tree
    leaves = len(boxes) // 2
    last = found.shape[1] - 1
    for r in range(len(rows)):
        place = places[r]
        best = distances[r]
        owners = found[r]
        stack[0, 0] = 1
        height = 1
        while height:
            height -= 1
            node = stack[height, 0]
            least = _span(boxes, node, place, squared)[0]
            if (least, members[node, 1]) > (best[last], owners[last]):
                continue
            if node < leaves:
                left = _span(boxes, 2 * node, place, squared)[0]
                nearer = 2 * node + (_span(boxes, 2 * node + 1, place, squared)[0] < left)
                stack[height, 0] = nearer ^ 1
                stack[height + 1, 0] = nearer
                height += 2
                continue
            _measure_leaf(coordinates[node - leaves], place, squared, row)
            for first in range(0, _LEAF, simd.lanes(row)):
                hits = simd.bits(load(row, first) <= splat(row, best[last]))
                while hits:
                    at = first + simd.lowest_bit(hits)
                    hits &= hits - 1
                    if points[node - leaves, at] != rows[r]:
                        insert(best, owners, row[at], points[node - leaves, at])


@kernel
def _count_nearer(
    tree: _Tree,
    places: Array,
    limits: Array,
    targets: Array,
    steps: Array,
    row: Array,
    stack: Array,
) -> None:
    """Add to steps[r, t] the number of points between target t - 1 and target t.

    The targets are in order. The stack holds nodes, each with the targets that its parent's box
    left open.
    """
    boxes, members, coordinates, points, squared = tree
    leaves = len(boxes) // 2
    for r in range(len(places)):
        place = places[r]
        limit = limits[r]
        target = targets[r]
        step = steps[r]
        stack[0, 0] = 1
        stack[0, 1] = 0
        stack[0, 2] = len(limit)
        height = 1
        while height:
            height -= 1
            node = stack[height, 0]
            start = stack[height, 1]
            stop = stack[height, 2]
            least, greatest = _span(boxes, node, place, squared)
            while start < stop and (limit[start], target[start]) <= (least, members[node, 1]):
                start += 1
            while start < stop and (limit[stop - 1], target[stop - 1]) > (
                greatest,
                members[node, 2],
            ):
                stop -= 1
            if start == stop:
                step[stop] += members[node, 0]
            elif node < leaves:
                for child in range(2):
                    stack[height, 0] = 2 * node + child
                    stack[height, 1] = start
                    stack[height, 2] = stop
                    height += 1
            else:
                _measure_leaf(coordinates[node - leaves], place, squared, row)
                before = 0
                for t in range(start, stop):
                    count = _count_in_leaf(row, points[node - leaves], limit[t], target[t])
                    step[t] += count - before
                    before = count
                step[stop] += members[node, 0] - before


@helper
def _count_in_leaf(row: Array, points: Array, limit: float, target: int) -> int:
    limits = splat(row, limit)
    below = 0
    up_to = 0
    for first in range(0, _LEAF, simd.lanes(row)):
        below |= simd.bits(load(row, first) < limits) << first
        up_to |= simd.bits(load(row, first) <= limits) << first
    count = simd.count_bits(below)
    ties = below ^ up_to
    while ties:
        count += points[simd.lowest_bit(ties)] < target
        ties &= ties - 1
    return count
