"""Tiles of distances, handed to whoever selects or counts in them while they are in the cache."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import simd, tiles
from corank._core.engine.kernels.jit import helper, kernel
from corank._core.engine.kernels.simd import count_true, load, splat
from corank._core.engine.sources.base import DistanceSource, Probe, TileKernel
from corank._core.engine.threads import Scratch, in_order, split, stop_if_asked

TILE_ROWS = 5 * tiles.ALIGN
TILE_COLUMNS = 10 * tiles.ALIGN

Reader = Callable[[Array, int], None]  # a tile, and the point of its first column

_DOUBTS_IN_TILE = 256  # for one row; with more, it is counted again by the canonical formula
_DOUBTFUL_SHARE = 32  # likewise with more than one doubt in this many points
_HOPELESS = 0.5  # with this share of such rows, symmetry pays for counting all of them again


def fill_tile(
    tile_kernel: TileKernel, probe: Probe, own: Array, start: int, stop: int, scratch: Scratch
) -> Array:
    """Measure the probe's rows against the points `start` to `stop`, and return the tile.

    Each row's own column and the padding are infinitely far.
    """
    stop_if_asked()
    shape = (tiles.round_up(len(own)), tiles.round_up(stop - start))
    tile = scratch.array("tile", shape, tile_kernel.dtype)
    tile_kernel.fill(probe, start, stop, tile)
    tile[:, stop - start :] = np.inf
    inside = np.flatnonzero((own >= start) & (own < stop))
    tile[inside, own[inside] - start] = np.inf
    return tile


def sweep(
    tile_kernel: TileKernel,
    probe: Probe,
    source: DistanceSource,
    scratch: Scratch,
    *readers: Reader,
) -> None:
    n = source.n
    own = source.own(probe.rows)
    # In sorted data the nearest points lie by the rows themselves; seen first, they set tight
    # limits.
    for start in sorted(
        range(0, n, TILE_COLUMNS), key=lambda s: abs(s + TILE_COLUMNS // 2 - own[0])
    ):
        tile = fill_tile(tile_kernel, probe, own, start, min(start + TILE_COLUMNS, n), scratch)
        for read in readers:
            read(tile, start)


class Targets(NamedTuple):
    """For each row, the chosen points. A value below `low` is nearer, one above `high` farther."""

    rows: Array
    own: Array  # the column that the row leaves out
    points: Array
    distances: Array
    low: Array
    high: Array

    @classmethod
    def measure(
        cls, source: DistanceSource, tile_kernel: TileKernel, probe: Probe, points: Array
    ) -> "Targets":
        points = np.ascontiguousarray(points, np.int64)
        flat = source.pairs(np.repeat(probe.rows, points.shape[1]), points.ravel())
        distances = flat.reshape(points.shape)
        expected = tile_kernel.expected(distances)
        error = probe.absolute[:, None] + tile_kernel.relative * expected
        # Rounding the limits is safe: no value of the dtype lies between a limit and its rounding.
        low, high = np.array([expected - error, expected + error], tile_kernel.dtype)
        return cls(probe.rows, source.own(probe.rows), points, distances, low, high)


@helper
def count_below(row: Array, low: float, high: float) -> tuple[int, int]:
    """How many values are below `low`, and how many more are not above `high`."""
    lows = splat(row, low)
    highs = splat(row, high)
    below = up_to = simd.counters(row)
    for first in range(0, len(row), simd.lanes(row)):
        values = load(row, first)
        below = count_true(below, values < lows)
        up_to = count_true(up_to, values <= highs)
    nearer = simd.total(below)
    return nearer, simd.total(up_to) - nearer


@helper
def least_in_lanes(row: Array) -> Any:
    """The least value in each lane, over all vectors of the row."""
    least = load(row, 0)
    for first in range(0, len(row), simd.lanes(row)):
        least = simd.smaller(least, load(row, first))
    return least


@helper
def _count_label(labels: Array, label: int) -> int:
    count = np.int32(0)
    for j in range(len(labels)):
        count = np.int32(count + (labels[j] == label))
    return int(count)


@kernel
def _count_tile(
    tile: Array,
    first_row: int,
    n_rows: int,
    start: int,
    targets: Targets,
    twins: Array,
    decisive: bool,
    nearer: Array,
    allowance: Array,
    doubts: Array,
    n_doubts: int,
) -> int:
    """Add to `nearer`, and to `doubts` what the values cannot decide. Returns their number."""
    stop = start + tile.shape[1]
    width = targets.points.shape[1]
    for r in range(first_row, first_row + n_rows):
        if allowance[r] < 0:
            continue
        row = tile[r - first_row]
        own = targets.own[r]
        before = n_doubts
        label = -1
        copies = 0
        least = least_in_lanes(row)
        for t in range(width):
            low = targets.low[r, t]
            high = targets.high[r, t]
            target = targets.points[r, t]
            if not simd.bits(least <= splat(row, high)):  # as in most tiles of a long row
                continue
            count, close = count_below(row, low, high)
            nearer[r, t] += count
            if close == 0:
                continue
            if not start <= target < stop:
                if not decisive and twins[target] != label:
                    label = twins[target]
                    copies = _count_label(twins[start:stop], label)
                    copies -= start <= own < stop and twins[own] == label
                if decisive or close == copies:  # all are ties, and all on one side of the target
                    nearer[r, t] += close if target >= stop else 0
                    continue
            lows = splat(row, low)
            highs = splat(row, high)
            for first in range(0, len(row), simd.lanes(row)):
                values = load(row, first)
                hits = simd.bits(values <= highs) ^ simd.bits(values < lows)
                while hits:
                    j = start + first + simd.lowest_bit(hits)
                    hits &= hits - 1
                    if decisive or twins[j] == twins[target]:
                        nearer[r, t] += j < target
                    elif n_doubts - before < _DOUBTS_IN_TILE:
                        doubts[n_doubts, 0] = r * width + t
                        doubts[n_doubts, 1] = j
                        n_doubts += 1
                    else:
                        allowance[r] = -1
            if allowance[r] < 0:
                break
        allowance[r] -= n_doubts - before
        if allowance[r] < 0:
            n_doubts = before
    return n_doubts


class Counter:
    """Reads tiles and counts, for each target, the points that rank before it."""

    def __init__(self, source: DistanceSource, tile_kernel: TileKernel, targets: Targets) -> None:
        self.source = source
        self.tile_kernel = tile_kernel
        self.targets = targets
        rows, width = targets.points.shape
        self.nearer = np.zeros((rows, width), np.int64)
        self.allowance = np.full(rows, source.n // _DOUBTFUL_SHARE + 4 * width)
        self.doubts = np.empty((2 * min(rows, TILE_COLUMNS) * _DOUBTS_IN_TILE, 2), np.int64)
        self.n_doubts = 0

    def read(self, tile: Array, start: int, first_row: int = 0) -> None:
        self.n_doubts = _count_tile(
            tile,
            first_row,
            min(len(tile), len(self.nearer) - first_row),
            start,
            self.targets,
            self.source.twins,
            self.tile_kernel.decisive,
            self.nearer,
            self.allowance,
            self.doubts,
            self.n_doubts,
        )
        if self.n_doubts > len(self.doubts) // 2:
            self.settle()

    def settle(self) -> None:
        """Decide the doubts by the canonical formula."""
        slots, points = self.doubts[: self.n_doubts].T
        self.n_doubts = 0
        targets = self.targets
        distances = self.source.pairs(targets.rows[slots // self.nearer.shape[1]], points)
        limits = targets.distances.ravel()[slots]
        chosen = targets.points.ravel()[slots]
        before = (distances < limits) | ((distances == limits) & (points < chosen))
        np.add.at(self.nearer.reshape(-1), slots[before], 1)

    def ranks(self, scratch: Scratch) -> Array:
        self.settle()
        targets = self.targets
        for failed in split(np.flatnonzero(self.allowance < 0), TILE_ROWS):
            self.nearer[failed] = -1 + _ranks_by(
                self.source.exact,
                self.source,
                targets.rows[failed],
                targets.points[failed],
                scratch,
            )
        return self.nearer + 1


def _ranks_by(
    tile_kernel: TileKernel, source: DistanceSource, rows: Array, points: Array, scratch: Scratch
) -> Array:
    probe = tile_kernel.probe(rows)
    counter = Counter(source, tile_kernel, Targets.measure(source, tile_kernel, probe, points))
    sweep(tile_kernel, probe, source, scratch, counter.read)
    return counter.ranks(scratch)


def ranks_by_symmetry(
    source: DistanceSource, tile_kernel: TileKernel, targets: Targets, threads: int
) -> Array:
    """The ranks for all rows of a symmetric space: each tile also serves its mirror image."""
    n = source.n
    scratch = Scratch()
    counters: list[Counter] = []

    def new_counter() -> Counter:
        counters.append(counter := Counter(source, tile_kernel, targets))
        return counter

    def count_strip(top: int) -> None:
        counter = scratch.keep("counter", new_counter)
        bottom = min(top + TILE_ROWS, n)
        if np.mean(counter.allowance < 0) > _HOPELESS:
            counter.allowance[:] = -1
            return
        probe = tile_kernel.probe(targets.rows[top:bottom])
        counter.read(fill_tile(tile_kernel, probe, probe.rows, top, bottom, scratch), top, top)
        for start in range(bottom, n, TILE_COLUMNS):
            tile = fill_tile(
                tile_kernel, probe, probe.rows, start, min(start + TILE_COLUMNS, n), scratch
            )
            counter.read(tile, start, top)
            mirror = scratch.array("mirror", tile.shape[::-1], tile.dtype)
            tiles.transpose(tile, mirror)
            counter.read(mirror, top, start)
        counter.settle()

    for _ in in_order(count_strip, range(0, n, TILE_ROWS), threads):
        pass
    ranks: Array = 1 + np.sum([counter.nearer for counter in counters], axis=0)

    def count_again(rows: Array) -> None:
        ranks[rows] = _ranks_by(source.exact, source, rows, targets.points[rows], scratch)

    failed = np.flatnonzero(np.any([counter.allowance < 0 for counter in counters], axis=0))
    if len(failed) > _HOPELESS * n:
        exact = targets._replace(low=targets.distances, high=targets.distances)
        return ranks_by_symmetry(source, source.exact, exact, threads)
    for _ in in_order(count_again, split(failed, TILE_ROWS), threads):
        pass
    return ranks
