"""Rows of distances -> the points in order of rank, with the neighbours that are too close to call.

A long row is cut into pieces that fit the cache. Each is sorted roughly by the fast sort, and what
that leaves open, or does not suit it, by the general one.

An item of the general sort holds a distance's leading bits above the point's index, so sorting
items breaks ties by index. Items that differ only in the index are sorted again on the bits that
were left out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint8, uint16, uint32, uint64

from corank._core.arrays import Array
from corank._core.engine.kernels import network, simd
from corank._core.engine.kernels.jit import helper, kernel
from corank._core.engine.kernels.network import NetworkSpace
from corank._core.engine.kernels.sorting import SortSpace, index_type, sort_items

_ZERO = 1 << 60  # the item of distance 0: a normal float, as is every item above it
_STRETCH = 512
_TINY = 4 * np.finfo(float64).smallest_normal
_INSERTION = 24  # the longest run that is sorted by insertion
_REST = 15  # pieces that skip the fast sort, after one that it did not suit
# of the histogram by which a long row is cut
_SEGMENT_BITS = 12
_SAMPLED = 4096
_LONG = 50_000  # from here on a row is cut, so that its buckets stay in the second cache
_PIECE = 16_000
_MOST_PIECES = 250


class OrderSpace(NamedTuple):
    """The buffers of one thread. Their pages take memory only once they are used."""

    general: SortSpace
    fast: NetworkSpace
    resting: Array
    segments: Array  # of each point of a long row
    pieces: Array  # of each segment
    cursors: Array
    values: Array  # piece by piece
    order: Array  # within one piece
    moved: Array

    @classmethod
    def for_length(cls, n: int) -> "OrderSpace":
        return cls(
            general=SortSpace.for_length(n),
            fast=NetworkSpace.new(),
            resting=np.zeros(1, int64),
            segments=np.empty(n, uint16),
            pieces=np.empty(1 << _SEGMENT_BITS, uint32),
            cursors=np.empty((1 << _SEGMENT_BITS) + 1, uint32),
            values=np.empty(n),
            order=np.empty(n, index_type(n)),
            moved=np.empty(n, uint32),
        )


@helper
def _bits(distance: float) -> Any:
    """A distance's bits, as an integer that rises with it.

    A filter's values below zero count as zero.
    """
    return max(float64(distance).view(int64), 0)


@helper
def _item(distance: float, point: int, index_mask: int) -> Any:
    return (int64(uint64(_bits(distance)) >> uint64(1)) & ~index_mask) + _ZERO + point


@helper
def _distance_of(item: int) -> float:
    return int64((item - _ZERO) << 1).view(float64)


@helper
def _sort_on_last_bits(
    row: Array, order: Array, start: int, stop: int, bits: int, space: Any
) -> None:
    items = space.items
    index_mask = (1 << bits) - 1
    left_out = (2 << bits) - 1
    while start < stop:
        end = start + 1
        while end < stop and items[end] >> bits == items[start] >> bits:
            end += 1
        for p in range(start, end):
            space.unsorted[p - start] = _ZERO | (_bits(row[order[p]]) & left_out) << bits | order[p]
        sort_items(start, end, int64(0), space)
        for p in range(start, end):
            order[p] = items[p] & index_mask
        start = end


@helper
def _link_run(row: Array, order: Array, close: Array, absolute: float, relative: float) -> bool:
    """Set `close` within a run from the full distances; False if the run is out of order."""
    previous = max(row[order[0]], 0.0)
    in_order = True
    for p in range(1, len(order)):
        value = max(row[order[p]], 0.0)
        in_order &= value >= previous
        close[p] = value - previous <= 2 * absolute + relative * value + relative * previous
        previous = value
    return in_order


@helper
def _widest_close_gap(item: int, absolute: float, relative: float, bits: int) -> Any:
    """The gap beyond which two items, from this one on, hold distances that are not close."""
    share = (2 * absolute + _TINY) / _distance_of(item) + 2 * relative
    return int64(min(share * 2.0**53 if share < 0.25 else np.inf, 2.0**62)) + (2 << bits)


@helper
def _unpack(items: Array, index_mask: int, gap: int, order: Array, marks: Array) -> int:
    """Take the indices out of the items, and mark each next item that may be close."""
    suspects = 0
    later = items[1:]
    for p in range(len(order)):
        order[p] = items[p] & index_mask
    for p in range(len(marks)):
        suspects += later[p] - items[p] <= gap
        marks[p] = 0
    if suspects:
        for p in range(len(marks)):
            marks[p] = later[p] - items[p] <= gap
    return suspects


@helper
def _order_any(
    row: Array, absolute: float, relative: float, order: Array, close: Array, space: Any
) -> None:
    """Order points by the general sort.

    They are those that `order` holds or, if it is as long as the row, all.
    """
    n = len(order)
    bits = 1
    while 1 << bits < len(row):
        bits += 1
    unsorted = space.unsorted
    items = space.items
    index_mask = (1 << bits) - 1
    used = 0
    if n == len(row):
        for j in range(n):
            unsorted[j] = _item(row[j], j, index_mask)
            used |= _bits(row[j])
    else:
        for p in range(n):
            unsorted[p] = _item(row[order[p]], order[p], index_mask)
            used |= _bits(row[order[p]])
    sort_items(int64(0), n, _ZERO + (1 << bits), space)

    close[0] = 0
    if relative == 0 and (used & ((2 << bits) - 1)) == 0:  # exact, and no bit was left out
        later = items[1:]
        marks = close[1:]
        for p in range(n):
            order[p] = items[p] & index_mask
        for p in range(n - 1):
            marks[p] = (later[p] ^ items[p]) <= index_mask
        return

    suspects = 0
    for start in range(0, n, _STRETCH):
        stop = min(start + _STRETCH, n)
        gap = _widest_close_gap(items[start], absolute, relative, bits)
        suspects += _unpack(
            items[start:], index_mask, gap, order[start:stop], close[start + 1 : stop + 1]
        )
    p = 1
    while suspects:
        p = next_marked(close, p)
        start = p - 1
        while p < n and close[p]:
            p += 1
        suspects -= p - start - 1
        if not _link_run(row, order[start:p], close[start:p], absolute, relative):
            _sort_on_last_bits(row, order, start, p, bits, space)
            _link_run(row, order[start:p], close[start:p], absolute, relative)


@helper
def _insert_each(row: Array, order: Array) -> None:
    for p in range(1, len(order)):
        point = order[p]
        q = p
        while q and (_bits(row[order[q - 1]]), order[q - 1]) > (_bits(row[point]), point):
            order[q] = order[q - 1]
            q -= 1
        order[q] = point


@helper
def _order_piece(
    row: Array, absolute: float, relative: float, order: Array, close: Array, space: Any
) -> None:
    n = len(row)
    marked = -1
    if space.resting[0]:
        space.resting[0] -= 1
    elif network.SHORTEST <= n <= network.LONGEST:
        marked = network.sort_roughly(row, absolute, relative, order, close, space.fast)
        space.resting[0] = _REST * (marked < 0)
    if marked < 0:
        _order_any(row, absolute, relative, order, close, space.general)
        return
    p = next_marked(close, 1) if marked else n
    while p < n:
        start = p - 1
        while p < n and close[p]:
            p += 1
        if p - start <= _INSERTION:
            _insert_each(row, order[start:p])
            _link_run(row, order[start:p], close[start:p], absolute, relative)
        else:
            _order_any(row, absolute, relative, order[start:p], close[start:p], space.general)
        p = next_marked(close, p)


@helper
def _cut(row: Array, absolute: float, points: Array, space: Any) -> int:
    """Cut a row into pieces of rising distances, and return their number.

    Each piece is in the order of its points. Afterwards each of `space.cursors` is the end of its
    piece.
    """
    segments = space.segments
    pieces = space.pieces
    cursors = space.cursors
    values = space.values
    first, last, shift = network.find_range(row, absolute, _SAMPLED, _SEGMENT_BITS)
    step = uint64(shift + network.FINE)
    size = max(_PIECE, len(row) // _MOST_PIECES)
    for j in range(len(row)):
        segments[j] = uint64(min(max(float64(row[j]).view(int64), first), last) - first) >> step
    pieces[:] = 0
    for j in range(len(row)):
        pieces[segments[j]] += uint32(1)
    piece = filled = cursors[0] = 0
    for segment in range(len(pieces)):
        count = pieces[segment]
        if count and filled > cursors[piece] and filled + count > cursors[piece] + size:
            piece += 1
            cursors[piece] = filled
        pieces[segment] = piece
        filled = filled + count
    for j in range(len(row)):
        own = pieces[segments[j]]
        at = cursors[own]
        cursors[own] = at + uint32(1)
        values[at] = row[j]
        points[at] = j
        simd.prefetch(values, at + 16)
        simd.prefetch(points, at + 32)
    return piece + 1


@helper
def _order_row(
    row: Array, own: int, absolute: float, relative: float, order: Array, close: Array, space: Any
) -> None:
    row[own] = 0.0
    if len(row) <= _LONG:
        _order_piece(row, absolute, relative, order, close, space)
    else:
        start = 0
        for stop in space.cursors[: _cut(row, absolute, order, space)]:
            points = order[start:stop]
            within = space.order[: stop - start]
            values = space.values[start:stop]
            _order_piece(values, absolute, relative, within, close[start:stop], space)
            moved = space.moved
            for p in range(len(points)):  # in sequence, since they come from memory
                moved[p] = points[p]
            for p in range(len(points)):
                points[p] = moved[within[p]]
            if start:
                _link_run(row, order[start - 1 : start + 1], close[start - 1 :], absolute, relative)
            start = stop
    # The row's own point goes before its twins.
    p = 0
    carried = own
    while order[p] != own:
        order[p], carried = carried, order[p]
        p += 1
    order[p] = carried
    close[1] = 0


@helper
def next_marked(marks: Array, p: int) -> int:
    """The first position from p on that is marked, or the length."""
    n = len(marks)
    while p + 32 <= n and not marks[p]:
        window = marks[p:]
        found = uint8(0)
        for q in range(32):
            found |= window[q]
        if found:
            break
        p += 32
    while p < n and not marks[p]:
        p += 1
    return p


@kernel
def order_rows(
    values: Array,
    own: Array,
    absolute: Array,
    relative: float,
    order: Array,
    close: Array,
    space: Any,
) -> None:
    """Fill order[r, k] with the point of rank k; rank 0 is the row's own point.

    close[r, k] is 1 where ranks k - 1 and k lie within the values' error bound of each other.
    With a bound of zero, that is a tie.
    """
    for r in range(len(own)):
        _order_row(
            values[r, : order.shape[1]], own[r], absolute[r], relative, order[r], close[r], space
        )


@kernel
def count_marks(marks: Array, length: int, out: Array) -> None:
    for r in range(len(out)):
        row = marks[r]
        count = uint32(0)
        for p in range(length):
            count = uint32(count + row[p])
        out[r] = count


@kernel
def list_doubts(order: Array, close: Array, twins: Array, out: Array, failed: Array) -> int:
    """List the flat positions of all runs of close ranks, except runs of one repeated point.

    A row that has more than its share of `out` is marked in `failed` instead.
    """
    rows, n = close.shape
    count = 0
    for r in range(rows):
        before = count
        points = order[r]
        p = next_marked(close[r], 0)
        while p < n and not failed[r]:
            start = p - 1
            mixed = False
            while p < n and close[r, p]:
                mixed |= twins[points[p]] != twins[points[start]]
                p += 1
            if mixed and count - before + p - start > len(out) // rows:
                count = before
                failed[r] = True
            elif mixed:
                for q in range(start, p):
                    out[count] = r * n + q
                    count += 1
            p = next_marked(close[r], p)
    return count


@helper
def _mix(state: Any) -> Any:
    """The next number of the SplitMix64 generator."""
    z = uint64(state) + uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> uint64(27)) * uint64(0x94D049BB133111EB)
    return z ^ z >> uint64(31)


@kernel
def shuffle_ties(order: Array, tied: Array, own: Array, key: int) -> None:
    """Shuffle each run of ties. The draw depends on the key and the row's point alone."""
    for r in range(len(own)):
        stream = _mix(_mix(key) + uint64(own[r]))
        start = 0
        for p in range(order.shape[1]):
            if tied[r, p]:
                q = start + int64(_mix(stream + uint64(p)) % uint64(p - start + 1))
                order[r, p], order[r, q] = order[r, q], order[r, p]
            else:
                start = p
