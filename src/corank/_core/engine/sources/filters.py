"""Distances as one matrix product. docs/engine.md proves the error bound."""

import math

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import simd, tiles
from corank._core.engine.kernels.jit import helper, kernel
from corank._core.engine.kernels.simd import VECTOR_BYTES, add_pair_products, load, splat, store
from corank._core.engine.kernels.tiles import ROWS
from corank._core.engine.sources.base import ROUNDING, Packed, Probe, TunedSource
from corank._core.engine.threads import stop_if_asked
from corank._core.spaces.spaces import PointSpace

_WIDTH = VECTOR_BYTES // 4
_LARGEST_NORM = 1 << 29  # squared. Then a coordinate fits 16 bits, and a squared distance 32.
_SPAN_BYTES = 256 << 10  # column panels of one pass, for the second cache


class Filter(Packed):
    """Squared Euclidean distance as one matrix product; for angles, between unit vectors."""

    def __init__(self, source: TunedSource, dtype: type) -> None:
        space = source.space
        features = source.space.n_features
        super().__init__(source, tiles.FUSED_PRODUCT, features + 2)
        self.dtype = dtype
        angular = space.metric.angular

        self.centre = self._find_centre()
        self.scale = math.ldexp(1.0, 40 - math.frexp(space.extent)[1])
        self.unit = self.scale**2 * (2 if angular else 1)

        precision = float(np.finfo(dtype).eps) / 2
        if not angular and self._is_lattice(1 / precision):
            self.floor = 0.0
            return
        roundings = min(self.depth, tiles.RUN) + self.depth // tiles.RUN + 16
        self.relative = 3 * (roundings * precision + 3 * (features + 4) * ROUNDING)
        self.floor = self.depth * 2.0**-120  # underflow
        if angular:
            self.floor += 10 * (features + 8) * ROUNDING * self.scale**2

    def pack_columns(self, points: slice, panels: Array) -> None:
        self.pack(points, panels, as_rows=False)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = self.pack(rows, panels, as_rows=True)
        return Probe(rows, self.absolute(norms), panels)

    def absolute(self, norms: Array) -> Array:
        """The rows' part of the error bound, from their squared norms."""
        return self.relative * norms + self.floor

    def offsets(self, rows: slice | Array) -> tuple[Array, Array]:
        """The rows about the centre, and their squared norms.

        A value is -2 times the product of two offsets, plus a row's and a column's term.
        """
        offsets = self.scaled(rows)
        offsets -= self.centre * self.scale
        return offsets, np.einsum("ij,ij->i", offsets, offsets)

    def row_terms(self, norms: Array) -> Array:
        return norms

    def column_terms(self, norms: Array) -> Array:
        return norms

    def _find_centre(self) -> Array:
        """A centre for the points: the median of a sample.

        The error bound grows with the distance from it. A median ignores outliers, and being one of
        the coordinates it keeps integers integers.
        """
        rows = np.arange(0, self.space.n, max(self.space.n // 63, 1))
        sample = self.space.take(rows)
        sample = sample / self.source.norms[rows, None] if self.space.metric.angular else sample
        return np.sort(sample, axis=0)[len(sample) // 2]

    def factors(self, rows: slice | Array) -> Array:
        """A column: what brings each of the rows into the tile kernel's units."""
        if self.space.metric.angular:
            return self.scale / self.source.norms[rows, None]
        return np.broadcast_to(self.scale, (self.space.n_rows, 1))[rows].copy()

    def scaled(self, rows: slice | Array) -> Array:
        return self.space.compact(rows) * self.factors(rows)

    def pack(
        self, rows: slice | Array, panels: Array, centre: Array | None = None, *, as_rows: bool
    ) -> Array:
        """Pack the rows into `panels`, and return their squared norms.

        The bound holds about any centre, given in these units.
        """
        points = self.space.compact(rows)
        factors = self.factors(rows)[:, 0]
        centre = self.centre * self.scale if centre is None else centre
        norms = np.empty(len(points))
        staged: Array = np.zeros((panels.shape[2], self.depth), self.dtype)
        tiles.pack_for_product(points, factors, centre, as_rows, panels, norms, staged)
        return norms

    def _is_lattice(self, largest_integer: float) -> bool:
        """Whether every partial sum is an integer that the dtype holds, so that nothing rounds."""
        if not np.array_equal(self.centre, np.rint(self.centre)):
            return False
        whole = self.space.dtype.kind != "f"
        for rows in reversed(self.space.blocks()):  # queries first: among codes, they are floats
            block = self.space.take(rows)
            offsets = block - self.centre
            if 4 * np.einsum("ij,ij->i", offsets, offsets).max() >= largest_integer:
                return False
            if not (whole or np.array_equal(block, np.rint(block))):
                return False
        return True


class DotFilter(Filter):
    """Twice (the largest squared norm less the product): positive, and falling as it rises."""

    def __init__(self, source: TunedSource, dtype: type) -> None:
        super().__init__(source, dtype)
        self.largest = float(source.norms.max()) * self.scale
        # Of integers the squared norm is one too, so that their values stay exact.
        self.offset = 2 * self.largest**2
        if self.decisive:
            self.offset = 2 * round(float(source.norms.max()) ** 2) * self.unit
        self.precision = float(np.finfo(dtype).eps) / 2

    def expected(self, canonical: Array) -> Array:
        return self.offset - 2 * self.unit * tiles.keys_to_products(canonical)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = self.pack(rows, panels, as_rows=True)
        # in place of the two norms
        panels[:, -2] = self.offset
        panels[:, -1] = 0
        return Probe(rows, self.absolute(norms), panels)

    def absolute(self, norms: Array) -> Array:
        if self.decisive:
            return np.zeros(len(norms))
        rounding = self.relative * np.sqrt(norms) * self.largest + 16 * self.precision * self.offset
        return rounding + self.depth * 2.0**-100

    def row_terms(self, norms: Array) -> Array:
        return np.full(len(norms), self.offset, np.float64)

    def column_terms(self, norms: Array) -> Array:
        return np.zeros(len(norms))

    def _find_centre(self) -> Array:
        return np.zeros(self.space.n_features)


class Lattice:
    """Points whose coordinates are small integers.

    A packed point is its coordinates about a centre, two to a word, and its squared norm.
    """

    def __init__(self, space: PointSpace, centre: Array, largest: float) -> None:
        self.space = space
        self.centre = centre
        self.largest = largest
        self.depth = (space.n_features + 1) // 2 + 1

    @classmethod
    def of(cls, space: PointSpace) -> "Lattice | None":
        """The lattice of a space.

        It is None unless all coordinates are integers, and no point is far from their median.
        """
        sample = space.take(np.arange(0, space.n, max(space.n // 63, 1)))
        if np.any(sample != np.rint(sample)):  # so most data need not compile the test below
            return None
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
    """Whether the points and the centre have only whole coordinates.

    It also raises `largest` to the greatest squared norm about the centre.
    """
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
    """Fill `squares` with the squared distances from six packed rows to a panel's points."""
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
