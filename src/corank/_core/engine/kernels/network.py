"""The fast sort, for up to 65,535 distances of which few are equal. It leaves the close calls open.

A histogram spreads the distances evenly over buckets of about six. Each goes straight into the
next free slot of its bucket, as 16 bits of its place within it above its index. A sorting network
then sorts eight buckets at once, one in each lane of its vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint16, uint32, uint64

from corank._core.arrays import Array
from corank._core.engine.kernels import simd
from corank._core.engine.kernels.jit import helper
from corank._core.engine.kernels.simd import SLOTS, SQUARE
from corank._core.engine.kernels.tiles import aligned

LONGEST = (1 << 16) - 1
SHORTEST = 200  # for fewer, the histogram costs more than it saves
FINE = 19  # bits of a distance's place within its segment of the histogram
_MEAN = 6  # distances in a bucket. One bucket in 5,000 then overflows.
_STRIDE = 10_960  # from one slot of a bucket to the next: more than the most buckets
_SEGMENT_BITS = 9
_SAMPLED = 256
_LARGEST = (0x7FF << 52) - 1  # the bits of the largest float
_WIDEST_GAP = 1 << 10  # of the 2^16 places in a bucket
_TOO_MANY = 8  # with more than one in so many left open, the general sort is faster


class NetworkSpace(NamedTuple):
    """The buffers of one thread."""

    places: Array
    counts: Array  # of each segment
    lines: Array  # [segment]: where it starts among the buckets, above how far it reaches
    cursors: Array  # [bucket]: its next free place in `slots`
    starts: Array
    slots: Array  # [slot, bucket]; all bits are set in an empty one
    spilled: Array  # what did not fit: its place, and its item
    items: Array

    @classmethod
    def new(cls) -> "NetworkSpace":
        slots = aligned((SLOTS * _STRIDE,), uint32)
        slots[:] = np.iinfo(uint32).max
        return cls(
            places=aligned((LONGEST,), uint32),
            counts=np.empty(1 << _SEGMENT_BITS, uint32),
            lines=np.empty(1 << _SEGMENT_BITS, uint64),
            cursors=aligned((_STRIDE,), uint32),
            starts=aligned((_STRIDE,), uint32),
            slots=slots,
            spilled=np.empty((LONGEST, 2), uint32),
            items=aligned((LONGEST + 2 * SLOTS,), uint32),
        )


@helper
def find_range(values: Array, absolute: float, sampled: int, segment_bits: int) -> Any:
    """The bits of two distances that enclose nearly all, and the shift that gives a place.

    The bits of a float rise with it, about as its logarithm does. The sample's extremes may be
    outliers, and values near the filter's error are noise, so neither sets the range.
    """
    least = low = np.inf
    most = high = 0.0
    for j in range(0, len(values), max(len(values) // sampled, 1)):
        value = values[uint64(j)]
        low = min(low, max(least, value))
        least = min(least, value)
        high = max(high, min(most, value))
        most = max(most, value)
    floor = max(absolute * 2.0**24, high * 2.0**-32, 1e-290)
    first = float64(max(low, floor)).view(int64)
    last = float64(max(high, floor)).view(int64)
    spare = (last - first) // 16
    first = first - 2 * spare
    last = last + min(spare, _LARGEST - last)
    shift = 0
    while (last - first) >> shift >> FINE >> segment_bits:
        shift += 1
    return first, last, shift


@helper
def _plan(values: Array, absolute: float, relative: float, space: Any) -> Any:
    """Plan the buckets from a histogram of the values.

    Returns the number of buckets, and a gap: items farther apart than that are not close.
    """
    places = space.places[: len(values)]
    counts = space.counts
    lines = space.lines
    first, last, shift = find_range(values, absolute, _SAMPLED, _SEGMENT_BITS)
    low = int64(first).view(float64)
    high = int64(last).view(float64)
    step = uint64(shift)
    for j in range(len(values)):
        value = values[j] if values[j] > low else low
        value = value if value < high else high
        places[j] = uint64(float64(value).view(int64) - first) >> step
    segments = ((last - first) >> shift >> FINE) + 1
    for segment in range(segments):
        counts[segment] = 0
    for j in range(len(places)):
        counts[places[j] >> uint32(FINE)] += uint32(1)
    edge = steepest = 0
    for segment in range(segments):
        slope = int(int64(counts[segment])) * ((1 << 16) // _MEAN)
        lines[segment] = edge << 32 | slope
        edge = edge + slope
        steepest = max(steepest, slope)
    share = 4 * (absolute / low + relative)
    gap = (share * 2.0**53 / (1 << shift) + 1) * steepest / (1 << FINE) + 1
    return (edge >> 16) + 1, int64(min(gap, 2.0 * _WIDEST_GAP) if share < 0.25 else 2 * _WIDEST_GAP)


@helper
def _deal(n: int, n_buckets: int, space: Any) -> int:
    """Deal the items into their buckets, and return how many did not fit.

    Joined, the two loops would wait for each other's loads.
    """
    places = space.places[:n]
    lines = space.lines
    cursors = space.cursors
    slots = space.slots
    spilled = space.spilled
    n_spilled = 0
    for j in range(n):
        line = lines[places[j] >> uint32(FINE)]
        within = uint64(places[j] & uint32((1 << FINE) - 1))
        places[j] = (line >> uint64(32)) + (uint64(uint32(line)) * within >> uint64(FINE))
    for bucket in range(n_buckets + SQUARE):
        cursors[bucket] = bucket
    for j in range(n):
        bucket = places[j] >> uint32(16)
        item = uint32(places[j] << uint32(16) | uint32(j))
        at = cursors[bucket]
        cursors[bucket] = at + uint32(_STRIDE)
        if at < uint32(SLOTS * _STRIDE):
            slots[at] = item
        else:
            spilled[n_spilled, 0] = at
            spilled[n_spilled, 1] = item
            n_spilled += 1
    return n_spilled


@helper
def sort_roughly(
    values: Array, absolute: float, relative: float, order: Array, marks: Array, space: Any
) -> int:
    """Fill `order`. Within each run of `marks` it may be wrong, and neighbours may be close.

    Returns about how many are marked, or -1 if this sort does not suit the values.
    """
    n = len(values)
    cursors = space.cursors
    starts = space.starts
    items = space.items
    n_buckets, gap = _plan(values, absolute, relative, space)
    if gap > _WIDEST_GAP:
        return -1
    n_spilled = _deal(n, n_buckets, space)
    filled = uint32(0)
    for bucket in range(n_buckets + SQUARE):
        starts[bucket] = filled
        filled = uint32(filled + cursors[bucket] // uint32(_STRIDE))
    for first in range(0, n_buckets, SQUARE):
        simd.sort_columns(space.slots, first, _STRIDE, items, starts)
    if n_spilled > n // _TOO_MANY:
        return -1
    for at, item in space.spilled[:n_spilled]:
        items[starts[at % _STRIDE] + at // _STRIDE] = item

    later = items[1:]
    later_marks = marks[1:]
    widest = uint16(gap)
    marked = uint32(0)
    for p in range(n):
        order[p] = uint16(items[p])
    for p in range(n - 1):  # the difference wraps around from one bucket to the next
        is_near = uint16(uint16(later[p] >> uint32(16)) - uint16(items[p] >> uint32(16))) <= widest
        later_marks[p] = is_near
        marked = uint32(marked + is_near)
    for at, _ in space.spilled[:n_spilled]:
        if at // _STRIDE == SLOTS:  # the whole bucket, and its neighbour on each side
            marks[starts[at % _STRIDE] : starts[at % _STRIDE + 1] + 1] = 1
    marks[0] = 0
    return -1 if marked > n // _TOO_MANY else marked + n_spilled
