"""Small integers, such as bytes and counts: exact squared distances from 16-bit products."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels import simd, tiles
from corank._engine.kernels.jit import helper, kernel
from corank._engine.kernels.simd import VECTOR_BYTES, add_pair_products, load, splat, store
from corank._engine.kernels.tiles import ROWS
from corank._engine.sources.base import Probe, TunedSource
from corank._engine.sources.packed import Packed
from corank._engine.threads import stop_if_asked
from corank._spaces.spaces import PointSpace

_WIDTH = VECTOR_BYTES // 4
_LARGEST_NORM = 1 << 29  # squared. Then a coordinate fits 16 bits, and a squared distance 32.
_SPAN_BYTES = 256 << 10  # column panels of one pass, for the second cache


class Lattice:
    """A packed point is its coordinates about a centre, two to a word, and its squared norm."""

    def __init__(self, space: PointSpace, centre: Array, largest: float) -> None:
        self.space = space
        self.centre = centre
        self.largest = largest
        self.depth = (space.n_features + 1) // 2 + 1

    @classmethod
    def of(cls, space: PointSpace) -> "Lattice | None":
        """None unless all coordinates are integers, and no point is far from their median."""
        sample = space.take(np.arange(0, space.n, max(space.n // 63, 1)))
        centre = np.sort(sample, axis=0)[len(sample) // 2]
        largest = np.zeros(1)
        for rows in space.blocks():
            stop_if_asked()
            if not _is_whole(space.compact(rows), centre, largest) or largest[0] >= _LARGEST_NORM:
                return None
        return cls(space, centre, float(largest[0]))

    def words(self, rows: slice | Array) -> Array:
        points = self.space.compact(rows)
        words = np.zeros((len(points), self.depth), np.int32)
        _to_words(points, self.centre, words.view(np.int16), words)
        return words

    def pack(self, rows: slice | Array, panels: Array) -> None:
        tiles.pack(self.words(rows), panels)


class IntegerProduct(Packed):
    packed_as = np.int32

    def __init__(self, source: TunedSource, lattice: Lattice, dtype: type) -> None:
        super().__init__(source, source.term, lattice.depth)
        self.lattice = lattice
        self.dtype = dtype
        if dtype == np.float32 and 4 * lattice.largest >= 1 << 24:
            self.relative = 2.0**-22  # the exact value is rounded once

    def pack_columns(self, points: slice, panels: Array) -> None:
        self.lattice.pack(points, panels)

    def probe(self, rows: Array) -> Probe:
        words = np.pad(self.lattice.words(rows), ((0, -len(rows) % ROWS), (0, 0)))
        return Probe(rows, np.zeros(len(rows)), words)

    def sum_tile(self, rows: Array, columns: Array, out: Array, offset: int) -> None:
        if len(out) < len(rows) or out.shape[1] < offset + len(columns) * _WIDTH:
            raise AssertionError("the tile does not fit its buffer")
        six = np.empty(ROWS, np.int64)
        squares = np.empty((ROWS, _WIDTH), np.int32)
        _sum_tile(rows, columns, out, offset, six, squares)


@kernel
def _is_whole(points: Array, centre: Array, largest: Array) -> bool:
    """Also raises `largest` to the greatest squared norm about the centre."""
    for point in points:
        norm = 0
        fractions = 0
        for f in range(len(point)):
            step = np.int32(min(abs(point[f] - centre[f]), 32767.0))
            fractions += (np.rint(point[f]) != point[f]) | (np.rint(centre[f]) != centre[f])
            norm += int(step * step)
        if fractions:
            return False
        largest[0] = max(largest[0], norm)
    return True


@kernel
def _to_words(points: Array, centre: Array, halves: Array, words: Array) -> None:
    for i in range(len(points)):
        point = points[i]
        out = halves[i]
        norm = 0
        for f in range(len(point)):
            step = np.int32(point[f] - centre[f])
            out[f] = step
            norm += int(step * step)
        words[i, -1] = norm


@helper
def square_distances(rows: Array, six: Array, panel: Array, squares: Array) -> None:
    """From six packed rows to the points of a panel."""
    x0 = rows[six[0]]
    x1 = rows[six[1]]
    x2 = rows[six[2]]
    x3 = rows[six[3]]
    x4 = rows[six[4]]
    x5 = rows[six[5]]
    s0 = s1 = s2 = s3 = s4 = s5 = simd.counters(rows)
    last = len(panel) - 1
    for f in range(last):
        column = load(panel, f * _WIDTH)
        s0 = add_pair_products(s0, splat(rows, x0[f]), column)
        s1 = add_pair_products(s1, splat(rows, x1[f]), column)
        s2 = add_pair_products(s2, splat(rows, x2[f]), column)
        s3 = add_pair_products(s3, splat(rows, x3[f]), column)
        s4 = add_pair_products(s4, splat(rows, x4[f]), column)
        s5 = add_pair_products(s5, splat(rows, x5[f]), column)
    norms = load(panel, last * _WIDTH)
    store(squares, 0, norms + splat(rows, x0[last]) - s0 - s0)
    store(squares, _WIDTH, norms + splat(rows, x1[last]) - s1 - s1)
    store(squares, 2 * _WIDTH, norms + splat(rows, x2[last]) - s2 - s2)
    store(squares, 3 * _WIDTH, norms + splat(rows, x3[last]) - s3 - s3)
    store(squares, 4 * _WIDTH, norms + splat(rows, x4[last]) - s4 - s4)
    store(squares, 5 * _WIDTH, norms + splat(rows, x5[last]) - s5 - s5)


@kernel
def _sum_tile(
    rows: Array, columns: Array, out: Array, offset: int, six: Array, squares: Array
) -> None:
    span = max(1, _SPAN_BYTES // (columns.shape[1] * VECTOR_BYTES))
    for first in range(0, len(columns), span):
        for top in range(0, len(rows), ROWS):
            for i in range(ROWS):
                six[i] = top + i
            for c in range(first, min(first + span, len(columns))):
                square_distances(rows, six, columns[c], squares)
                for i in range(ROWS):
                    target = out[top + i, offset + c * _WIDTH :]
                    for lane in range(_WIDTH):
                        target[lane] = squares[i, lane]
