"""A sort of distinct 64-bit items, in time linear in their number.

A sample of the items gives their distribution, and that gives each item a bucket that it shares
with about one other. One pass moves the items to their buckets; a few vectorised exchanges of
neighbours sort nearly all buckets; the rest are sorted by insertion or, if large, in the same way.

Items are the bit patterns of positive normal floats, so they compare alike as integers and as
floats. Processors have a faster minimum for floats.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint32, uint64

from corank._core.arrays import Array
from corank._core.engine.kernels import simd
from corank._core.engine.kernels.jit import helper
from corank._core.engine.kernels.simd import load, order_pairs, store
from corank._core.engine.kernels.tiles import aligned

PAD = 64  # item buffers are this much longer than a row: vectors read past its end
_INSERTION = 32  # the largest bucket that is sorted by insertion
_STRIDE = 7  # every seventh item is sampled
_SEGMENTS = 1024  # the most linear pieces that describe the distribution
_FINE = 16  # bits of an item's place within its segment
_EXCHANGES = 5
_STRIP = 1024  # items that are exchanged together, within the first cache
_IN_CACHE = 1 << 17  # longer rows are first cut into pieces that fit the cache
_PIECE = 4096
_LEAD = 4  # zeros before the first bucket's count, which keep the counts aligned to words


def index_type(n: int) -> type:
    """The integer type that holds a rank, an index or a bucket.

    Narrow tables stay in the first cache for longer.
    """
    return np.uint16 if n < (1 << 16) - 2 * _SEGMENTS else uint32


class SortSpace(NamedTuple):
    """The buffers of one thread."""

    unsorted: Array
    items: Array
    places: Array
    buckets: Array
    origins: Array
    starts: Array
    offsets: Array
    slopes: Array
    pending: Array

    @classmethod
    def for_length(cls, n: int) -> "SortSpace":
        index = index_type(n)
        most_buckets = min(n, _IN_CACHE) + n // _PIECE + 2 * _SEGMENTS
        return cls(
            unsorted=aligned((n + PAD,), int64),
            items=aligned((n + PAD,), int64),
            places=aligned((n,), uint32),
            buckets=aligned((n,), index),
            origins=aligned((n,), index),
            starts=aligned((most_buckets // 4 * 4,), index),
            offsets=np.empty(_SEGMENTS + 2, int64),
            slopes=np.empty(_SEGMENTS + 2, int64),
            pending=np.empty((n // _INSERTION + 1, 2), int64),
        )


@helper
def _place(item: int, grid: tuple[int, int, int, int]) -> Any:
    """The item's segment, above _FINE bits of its place within it."""
    origin, top, up, down = grid
    return uint32(uint64(min(max(item, origin), top) - origin) << uint64(up) >> uint64(down))


@helper
def _bucket(place: Any, offsets: Array, slopes: Array) -> Any:
    segment = place >> uint32(_FINE)
    return uint64(offsets[segment] + int64(place) * slopes[segment]) >> uint64(2 * _FINE)


@helper
def _plan_buckets(source: Array, floor: int, space: Any) -> Any:
    """Cut the sample's range into segments and give each buckets in proportion to its items."""
    n = len(source)
    offsets = space.offsets
    slopes = space.slopes
    low = np.iinfo(int64).max
    high = floor
    for j in range(0, n, _STRIDE):
        item = source[uint64(j)]
        low = min(low, item if item >= floor else low)
        high = max(high, item)
    low = min(low, high)
    shift = 0
    while (high - low) >> shift >= min(max(n // 32, 8), _SEGMENTS):
        shift += 1
    step = 1 << shift
    segments = (high - low) // step + 3  # one more at each end, for what the sample missed
    top = low + (segments - 1) * step - 1
    grid = (low - step, top, max(_FINE - shift, 0), max(shift - _FINE, 0))

    for segment in range(segments):
        slopes[segment] = 0
    for j in range(0, n, _STRIDE):
        slopes[_place(source[uint64(j)], grid) >> uint32(_FINE)] += 1
    share = (_STRIDE << _FINE) // (1 if n <= _IN_CACHE else _PIECE)
    edge = 0
    for segment in range(segments):
        slopes[segment] = slopes[segment] * share + (1 << _FINE) // (1 if n <= _IN_CACHE else 16)
        offsets[segment] = edge - (segment << _FINE) * slopes[segment]
        edge += slopes[segment] << _FINE
    return grid, (edge >> 2 * _FINE) + 1


@helper
def _counts_to_starts(counts: Array, length: int) -> None:
    """Turn the counts into starts, in place. One product sums all the counts in a word."""
    words = counts.view(uint64)
    bits = uint64(8 * counts.itemsize)
    ones = ~uint64(0) // ((uint64(1) << bits) - uint64(1))
    filled = uint64(0)
    for w in range(length * counts.itemsize // 8 + 1):
        sums = words[w] * ones
        words[w] = filled + sums - words[w]
        filled += (sums >> (uint64(64) - bits)) * ones


@helper
def _fill_buckets(source: Array, out: Array, grid: Any, n_buckets: int, space: Any) -> None:
    """Move the items into their buckets in `out`.

    Afterwards bucket b lies from starts[_LEAD - 1 + b] to the next start, in the source's order.

    Each step is a loop of its own: joined, they wait for each other's loads and are slower.
    """
    places = space.places
    buckets = space.buckets
    origins = space.origins
    starts = space.starts
    cursors = space.starts[_LEAD:]
    offsets = space.offsets
    slopes = space.slopes
    for b in range(n_buckets + 2 * _LEAD):
        starts[b] = 0
    for j in range(len(source)):
        places[j] = _place(source[j], grid)
    for j in range(len(source)):
        buckets[j] = _bucket(places[j], offsets, slopes)
    for j in range(len(source)):
        cursors[buckets[j]] += uint32(1)
    _counts_to_starts(cursors, n_buckets)
    for j in range(len(source)):
        bucket = buckets[j]
        at = cursors[bucket]
        cursors[bucket] = at + uint32(1)
        origins[at] = j
    for p in range(len(source)):
        out[p] = source[origins[p]]


@helper
def _exchange_neighbours(items: Array) -> None:
    width = simd.lanes(items)
    for strip in range(0, len(items), _STRIP):
        for exchange in range(_EXCHANGES):
            first = max(strip - width, 0) + (exchange & 1)
            for p in range(first, min(strip + _STRIP, len(items) - width + 1), width):
                store(items, p, order_pairs(load(items, p)))


@helper
def _insertion_sort(items: Array) -> None:
    for p in range(1, len(items)):
        item = items[p]
        q = uint64(p)
        while q > 0 and items[q - uint64(1)] > item:
            items[q] = items[q - uint64(1)]
            q -= uint64(1)
        items[q] = item


@helper
def _sort_once(start: int, stop: int, floor: int, space: Any, waiting: int) -> int:
    """Sort the items by one pass of buckets, and return the height of `space.pending`.

    The large buckets that are still out of order are left on that stack.
    """
    n = stop - start
    source = space.unsorted[:n]
    items = space.items[start:stop]
    grid, buckets = _plan_buckets(source, floor, space)
    _fill_buckets(source, items, grid, buckets, space)
    floats = items.view(float64)
    if n <= _IN_CACHE:
        _exchange_neighbours(floats)
    p = 0
    while p < n - 1:
        descents = simd.bits(load(floats, p + 1) < load(floats, p))
        if descents == 0:
            p += simd.lanes(floats)
            continue
        p += simd.lowest_bit(descents)
        if p >= n - 1:
            break
        bucket = int64(_bucket(_place(items[p], grid), space.offsets, space.slopes))
        left = int64(space.starts[_LEAD - 1 + bucket])
        right = int64(space.starts[_LEAD + bucket])
        if right - left <= _INSERTION:
            _insertion_sort(items[left:right])
        else:
            space.pending[waiting, 0] = start + left
            space.pending[waiting, 1] = start + right
            waiting += 1
        p = int(right)
    return waiting


@helper
def sort_items(start: int, stop: int, floor: int, space: Any) -> None:
    """Sort the first stop - start of `space.unsorted` into `space.items[start:stop]`.

    Items below `floor` are expected to be in order already; they do not shape the buckets.
    """
    if stop - start <= _INSERTION:
        for p in range(stop - start):
            space.items[start + p] = space.unsorted[p]
        _insertion_sort(space.items[start:stop])
        return
    waiting = 0
    while True:
        waiting = _sort_once(start, stop, floor, space, waiting) - 1
        if waiting < 0:
            return
        start = space.pending[waiting, 0]
        stop = space.pending[waiting, 1]
        floor = 0
        run = space.items[start:stop]
        source = space.unsorted
        for p in range(len(run)):
            source[p] = run[p]
