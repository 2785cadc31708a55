"""The search that measures every pair, in tiles. It serves any source, and backs up the others."""

from functools import partial
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.by_counting import TILE_ROWS, Counter, Reader, Targets, sweep
from corank._core.engine.by_sorting import Ordered, order_by_distance
from corank._core.engine.kernels import simd
from corank._core.engine.kernels.jit import helper, kernel
from corank._core.engine.kernels.simd import load, splat
from corank._core.engine.sources.base import DistanceSource, ListSource, Probe, TileKernel
from corank._core.engine.threads import Scratch, split

NOBODY = np.iinfo(np.int32).max
# where packing the data weighs more than the cache
_LONG_ROWS = 200_000
_LARGER_BLOCK = 576

# in a block of rows
_ENTRIES = 1 << 19
_SORTED_PAIRS = 12 << 20


class Found(NamedTuple):
    nearest: Ordered  # ranks 1 to k, in columns 0 to k - 1
    ranks: Array  # of the chosen points


class Search:
    def __init__(self, source: DistanceSource) -> None:
        self.source = source

    @property
    def block_rows(self) -> int:
        """How many rows it likes to be given at once."""
        return self._tile_rows

    def prepare(self) -> None:
        """Build what all rows share, for which the threads would otherwise wait together."""
        self.source.screen(np.float32).prepare()
        _ = self.source.repeats

    def nearest(self, rows: Array, k: int, scratch: Scratch) -> Ordered:
        return self.find(rows, k, np.zeros((len(rows), 0), np.int64), scratch).nearest

    def ranks(self, rows: Array, chosen: Array, scratch: Scratch) -> Array:
        """The rank of each of chosen[r] among the neighbours of rows[r]."""
        return self.find(rows, 0, chosen, scratch).ranks

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        """Find each row's k nearest and the ranks of its chosen points, in one pass.

        If both are asked for, each row's chosen are k distinct or more.
        """
        return self.sweep(self.source.screen(np.float32), rows, k, chosen, scratch)

    def cost_of_row(self, rows: Array, chosen: Array) -> float:
        """Roughly, the nanoseconds of `find` for each row that is like these."""
        return self.source.n * (self.source.cost / 3 + 1.5) + self._cost_of_settling

    def skips_most(self, chosen: Array) -> bool:
        """Whether ranking these, for all points, beats measuring one half of the pairs."""
        return False

    def sweep(
        self, tile_kernel: TileKernel, rows: Array, k: int, chosen: Array, scratch: Scratch
    ) -> Found:
        found = Found(_unfilled(len(rows), k), np.empty(chosen.shape, np.int64))
        for block in split(np.arange(len(rows)), self._tile_rows):
            probe = tile_kernel.probe(rows[block])
            readers: list[Reader] = []
            if k:
                shortlist = _Shortlist(self.source, tile_kernel, probe, k)
                readers.append(shortlist.read)
            if chosen.size:
                targets = Targets.measure(self.source, tile_kernel, probe, chosen[block])
                counter = Counter(self.source, tile_kernel, targets)
                readers.append(counter.read)
            sweep(tile_kernel, probe, self.source, scratch, *readers)
            if k:
                nearest, unproven = shortlist.nearest()
                self.mend(nearest, probe.rows, unproven, scratch)
                found.nearest.points[block], found.nearest.tied[block] = nearest
            if chosen.size:
                found.ranks[block] = counter.ranks(scratch)
        return found

    def mend(self, nearest: Ordered, rows: Array, unproven: Array, scratch: Scratch) -> None:
        """Find the nearest of the unproven rows again, by the canonical formula."""
        if unproven.any():
            k = nearest.points.shape[1]
            no_one = np.zeros((unproven.sum(), 0), np.int64)
            again = self.sweep(self.source.exact, rows[unproven], k, no_one, scratch)
            nearest.points[unproven], nearest.tied[unproven] = again.nearest

    @property
    def _cost_of_settling(self) -> float:
        return 8000 + 1000 * self.source.cost

    @property
    def _tile_rows(self) -> int:
        return _LARGER_BLOCK if self.source.n > _LONG_ROWS else TILE_ROWS


def shortlist_length(k: int) -> int:
    """The length of a shortlist for the k nearest.

    It is enough that a filter's errors hardly ever push one of them off the end.
    """
    return k + k // 4 + 8


def measure_some(source: DistanceSource, rows: Array, points: Array, wanted: Array) -> Array:
    """Canonical distances from rows[r] to points[r], and infinity where they are not wanted."""
    distances = np.full(points.shape, np.inf)
    distances[wanted] = source.pairs(np.repeat(rows, wanted.sum(axis=1)), points[wanted])
    return distances


def first_of(points: Array, distances: Array, k: int) -> tuple[Ordered, Array]:
    """The k nearest of each row's candidates, and the distance of the last of them."""
    order = np.lexsort((points, distances))[:, :k]
    nearest = np.take_along_axis(distances, order, axis=1)
    return with_ties(np.take_along_axis(points, order, axis=1), nearest), nearest[:, -1]


def with_ties(points: Array, distances: Array) -> Ordered:
    """Mark the ties among points that are in order of distance."""
    tied = np.zeros(points.shape, np.bool_)
    tied[:, 1:] = distances[:, 1:] == distances[:, :-1]
    return Ordered(points, tied)


def _unfilled(n_rows: int, k: int) -> Ordered:
    return Ordered(np.empty((n_rows, k), np.int64), np.empty((n_rows, k), np.bool_))


class _Shortlist:
    """Reads tiles and keeps each row's least values."""

    def __init__(
        self, source: DistanceSource, tile_kernel: TileKernel, probe: Probe, k: int
    ) -> None:
        self.source = source
        self.tile_kernel = tile_kernel
        self.probe = probe
        self.k = k
        shape = (len(probe.rows), k if tile_kernel.decisive else shortlist_length(k))
        self.values: Array = np.full(shape, np.finfo(tile_kernel.dtype).max, tile_kernel.dtype)
        self.points = np.full(shape, NOBODY, np.int64)

    def read(self, tile: Array, start: int) -> None:
        _keep_nearest(tile, start, self.source.repeats, self.k, self.values, self.points)

    def nearest(self) -> tuple[Ordered, Array]:
        """The k nearest, and the rows for which a point beyond the list may be one of them."""
        tile_kernel = self.tile_kernel
        probe = self.probe
        points = self.points
        k = self.k
        if tile_kernel.decisive:
            return with_ties(points, self.values), np.zeros(len(points), np.bool_)
        values = self.values.astype(np.float64)
        kth = values[:, k - 1, None]
        within = values - kth <= 2 * probe.absolute[:, None] + tile_kernel.relative * (values + kth)
        within &= points != NOBODY
        distances = measure_some(self.source, probe.rows, points, within)
        return first_of(points, distances, k)[0], within[:, -1]


@kernel
def _keep_nearest(
    tile: Array, start: int, repeats: Array, k: int, best: Array, points: Array
) -> None:
    """Insert a tile's least values into each row's shortlist.

    Of identical points, only the first k + 1 can be among anyone's k nearest.
    """
    last = best.shape[1] - 1
    for r in range(len(best)):
        row = tile[r]
        values = best[r]
        owners = points[r]
        limit = splat(row, values[last])
        for first in range(0, len(row), simd.lanes(row)):
            hits = simd.bits(load(row, first) <= limit)
            while hits:
                column = first + simd.lowest_bit(hits)
                hits &= hits - 1
                if repeats[start + column] <= k:
                    insert(values, owners, row[column], start + column)
                    limit = splat(row, values[last])


@helper
def insert(values: Array, points: Array, value: float, point: int) -> None:
    """Insert a point into a sorted list of fixed length, whose last entry drops off."""
    p = len(values) - 1
    if (value, point) > (values[p], points[p]):
        return
    while p > 0 and (value, point) < (values[p - 1], points[p - 1]):
        values[p] = values[p - 1]
        points[p] = points[p - 1]
        p -= 1
    values[p] = value
    points[p] = point


class ListSearch(Search):
    source: ListSource

    @property
    def block_rows(self) -> int:
        """The rows in a block.

        Its tally has an entry for each point, which should not outweigh its lists.
        """
        return max(max(_ENTRIES, self.source.n) // self.source.space.values.shape[1], 1)

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        lists = self.source.lists(rows)
        nearest = Ordered(lists[:, :k], np.zeros((len(rows), k), np.bool_))
        return Found(nearest, places_in(lists, chosen, self.source.n, scratch))


class SortedSearch(Search):
    """A search that sorts whole rows.

    It serves lists that are too long for counting, and spaces that cannot be counted.
    """

    @property
    def block_rows(self) -> int:
        return min(max(_SORTED_PAIRS // self.source.n, self.source.fewest_rows), 192)

    def prepare(self) -> None:
        self.source.screen(np.float64).prepare()

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        points, tied = order_by_distance(self.source, rows, scratch, "data")
        nearest = Ordered(points[:, 1 : k + 1].astype(np.int64), tied[:, 1 : k + 1].copy())
        return Found(nearest, places_in(points[:, 1:], chosen, self.source.n, scratch))


class PaddedSearch(Search):
    """Another search, which is kept from the -1 of short lists."""

    def __init__(self, search: Search) -> None:
        self.source = search.source
        self._search = search

    @property
    def block_rows(self) -> int:
        return self._search.block_rows

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        if not (is_none := chosen < 0).any():
            return self._search.find(rows, k, chosen.astype(np.int64), scratch)
        nearest = self._search.nearest(rows, k, scratch)
        ranks = self._search.ranks(rows, np.where(is_none, nearest.points[:, :1], chosen), scratch)
        return Found(nearest, np.where(is_none, self.source.n - 1, ranks))


def places_in(lists: Array, chosen: Array, n: int, scratch: Scratch) -> Array:
    """The place of each of chosen[r] in lists[r], from 1; n - 1 for a point that is not there."""
    places = np.empty(chosen.shape, np.int32)
    if chosen.size:
        table = scratch.keep("places", partial(np.zeros, n, np.int32))
        as_ids = partial(np.ascontiguousarray, dtype=np.int32)
        _look_up(as_ids(lists), as_ids(chosen), table, places)
    return places


@kernel
def _look_up(lists: Array, chosen: Array, table: Array, places: Array) -> None:
    """Fill `places` as `places_in` returns them. `table` is all zeros, before and after."""
    for r in range(len(lists)):
        for place, point in enumerate(lists[r]):
            if point >= 0:
                table[point] = place + 1
        for t, point in enumerate(chosen[r]):
            place = table[point] if point >= 0 else 0
            places[r, t] = place if place else len(table) - 1
        for point in lists[r]:
            table[max(point, 0)] = 0
