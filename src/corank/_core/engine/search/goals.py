"""What the rows of a pruned search gather from each cell: counts, and shortlists of neighbours.

A row's values for one cell are few, so the lanes of a vector hold the row's targets, and not its
values. Only the values within reach are looked at.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64

from corank._core.arrays import Array
from corank._core.engine.by_counting import Counter
from corank._core.engine.kernels import simd, tiles
from corank._core.engine.kernels.jit import helper
from corank._core.engine.kernels.simd import count_true, larger, load, smaller, splat, store
from corank._core.engine.search.cells import PANEL
from corank._core.engine.search.swept import shortlist_length

_GROUP = PANEL // 2  # targets in a vector: their lower limits, and then their upper ones
# An entry of a shortlist is a float: a lower bound's leading bits above the point's index.
_POINT = (1 << 31) - 1
_ZERO = 2.0**-900
_EMPTY = 2.0**900


class Goals(NamedTuple):
    """The counts and the shortlists that some rows gather.

    Either the targets or the shortlists may be missing. Distances are in the kernel's units.
    """

    targets: Array
    columns: Array  # [row, place]: of `targets`, nearest first; -1 fills the first group
    limits: Array  # [row, group, lane], before the absolute error
    signs: Array  # with which each lane takes that error
    counts: Array  # [row, place]
    lane_counts: Array
    allowance: Array  # of doubts
    doubts: Array
    k: int
    last: int  # the place of a shortlist's last entry
    entries: Array  # [row, place], rising from a sentinel in place 0
    relative: float
    twins: Array
    repeats: Array

    @classmethod
    def of(cls, counter: Counter, k: int) -> "Goals":
        source = counter.source
        tile_kernel = counter.tile_kernel
        targets = counter.targets
        n_rows, width = targets.points.shape
        order = np.argsort(targets.distances)
        filler = ((0, 0), (-width % _GROUP, 0))
        expected = tile_kernel.expected(np.take_along_axis(targets.distances, order, axis=1))
        expected = np.pad(expected, filler, constant_values=-np.inf)
        signs = np.repeat(np.array([-1, 1], np.float32), _GROUP)
        limits = np.tile(expected.reshape(n_rows, -1, _GROUP), 2)
        limits *= 1 + tile_kernel.relative * signs.astype(float64)
        last = shortlist_length(k) if k else 0
        entries = np.full((n_rows, 1 + tiles.round_up(last, _GROUP)), _EMPTY)
        entries[:, 0] = 0
        return cls(
            targets=targets.points,
            columns=np.pad(order, filler, constant_values=-1),
            limits=limits.astype(np.float32),
            signs=signs,
            counts=np.zeros(expected.shape, np.int32),
            lane_counts=np.empty(PANEL, np.int32),
            allowance=counter.allowance,
            doubts=counter.doubts,
            k=k,
            last=last,
            entries=entries,
            relative=tile_kernel.relative,
            twins=source.twins,
            repeats=source.repeats,
        )

    def hand_counts_to(self, counter: Counter) -> None:
        rows, places = np.nonzero(self.columns >= 0)
        counter.nearer[rows, self.columns[rows, places]] += self.counts[rows, places]

    def shortlists(self) -> tuple[Array, Array]:
        """The points, and their lower bounds: infinite where a list has not filled."""
        words = self.entries[:, 1 : self.last + 1].view(int64)
        bounds = (words & ~_POINT).view(float64)
        return words & _POINT, np.select([bounds == _ZERO, bounds == _EMPTY], [0, np.inf], bounds)


@helper
def bound_of_last(goals: Any, r: int) -> float:
    """The lower bound of the last entry on a row's shortlist.

    A point with a greater lower bound cannot enter the shortlist.
    """
    return goals.entries[r, goals.last]


@helper
def add_to_shortlist(
    row: Array, panels: Array, points: Array, r: int, absolute: float, goals: Any
) -> None:
    """Add a row's values for one cell to its shortlist.

    Of identical points, only the first k + 1 can be among anyone's k nearest.
    """
    entries = goals.entries[r]
    growth = 1 + goals.relative
    for p in range(len(row) // PANEL):
        limit = splat(row, bound_of_last(goals, r) * growth + absolute)
        hits = simd.bits(load(row, p * PANEL) <= limit)
        while hits:
            lane = simd.lowest_bit(hits)
            hits &= hits - 1
            value = row[p * PANEL + lane]
            j = points[panels[p] * PANEL + lane]
            if value < np.inf and goals.repeats[j] <= goals.k:
                bound = float64(max((value - absolute) / growth, _ZERO))
                entry = splat(entries, int64(bound.view(int64) & ~_POINT | j).view(float64))
                for at in range(len(entries) - _GROUP, 0, -_GROUP):  # those above it move up
                    moved = larger(load(entries, at - 1), smaller(load(entries, at), entry))
                    store(entries, at, moved)


@helper
def add_to_counts(
    row: Array, panels: Array, points: Array, r: int, absolute: float, goals: Any, n_doubts: int
) -> int:
    """Count a row's values for one cell that are below each of its targets.

    Returns the new number of doubts, or -1 if they do not fit.
    """
    errors = load(goals.signs, 0) * splat(row, absolute)
    lanes = goals.lane_counts
    for group in range(goals.limits.shape[1]):
        own = goals.limits[r, group]
        limits = load(own, 0) + errors
        reach = splat(row, own[-1] + np.float32(absolute))
        below = simd.counters(row)
        for first in range(0, len(row), 2 * PANEL):
            hits = simd.bits(load(row, first) < reach)
            values = row[first:]
            if len(values) > PANEL:
                hits |= simd.bits(load(values, PANEL) < reach) << PANEL
            while hits:
                value = splat(row, values[np.uint64(simd.lowest_bit(hits))])
                below = count_true(below, value < limits)
                hits &= hits - 1
        store(lanes, 0, below)
        counts = goals.counts[r, group * _GROUP :]
        close = np.int32(0)
        for t in range(_GROUP):
            close |= lanes[t] ^ lanes[t + _GROUP]
        for t in range(_GROUP):
            counts[t] += lanes[t]
        for t in range(_GROUP if close else 0):
            if lanes[t] != lanes[t + _GROUP] and n_doubts >= 0:
                low = own[t] - np.float32(absolute)
                high = own[t + _GROUP] + np.float32(absolute)
                place = group * _GROUP + t
                n_doubts = _list_close(row, panels, points, r, place, low, high, goals, n_doubts)
    return n_doubts


@helper
def _list_close(
    row: Array,
    panels: Array,
    points: Array,
    r: int,
    place: int,
    low: float,
    high: float,
    goals: Any,
    n_doubts: int,
) -> int:
    """Go through the values between a target's limits: its twins are ties, and others doubts.

    Returns the new number of doubts, or -1 if they do not fit.
    """
    column = goals.columns[r, place]
    doubts = goals.doubts
    target = goals.targets[r, column]
    for p in range(len(row) // PANEL):
        values = load(row, p * PANEL)
        hits = simd.bits(values < splat(row, high)) ^ simd.bits(values < splat(row, low))
        while hits:
            j = points[panels[p] * PANEL + simd.lowest_bit(hits)]
            hits &= hits - 1
            if goals.twins[j] == goals.twins[target]:
                goals.counts[r, place] += j < target
            elif n_doubts == len(doubts):
                return -1
            else:
                doubts[n_doubts, 0] = r * goals.targets.shape[1] + column
                doubts[n_doubts, 1] = j
                n_doubts += 1
    return n_doubts
