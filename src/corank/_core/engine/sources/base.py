"""A source gives one space's distances: single pairs exactly, and whole tiles by a kernel."""

import weakref
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.engine.kernels import tiles
from corank._core.engine.threads import shared, stop_if_asked
from corank._core.spaces.metrics import PRODUCT, SQUARED_DIFFERENCE
from corank._core.spaces.spaces import ListSpace, PointSpace

RESIDENT_BYTES = 512 << 20  # larger data is packed again for each block of rows, piece by piece
_SMALL_BYTES = 16 << 20
ROUNDING = 2.0**-53  # the unit roundoff of float64


class Probe(NamedTuple):
    """Some rows, made ready for a tile kernel."""

    rows: Array
    absolute: Array  # each row's part of the error bound
    packed: Any = None


class TileKernel(ABC):
    """Fills tiles with values v for canonical distances c, where

        |v - expected(c)| <= absolute + relative * expected(c).

    Identical points always get identical values.
    """

    dtype: type = np.float64
    unit = 1.0
    relative = 0.0

    @property
    def decisive(self) -> bool:
        """Whether the values are exact, so that equal values are ties."""
        return self.relative == 0

    def prepare(self) -> None:
        """Build now what the first `fill` would."""
        return

    def probe(self, rows: Array) -> Probe:
        return Probe(rows, np.zeros(len(rows)))

    def expected(self, canonical: Array) -> Array:
        """The values that stand for these canonical distances."""
        return canonical * self.unit

    @abstractmethod
    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        """Measure the probe's rows against the points start to stop, into the corner of `out`.

        `start` is a multiple of ALIGN. `out` is padded to whole panels, and so are the values.
        """


class DistanceSource(ABC):
    """The distances of one space.

    Rows from `n - 1` on are queries, if the space has any: see `PointSpace`.
    """

    n: int
    cost: float  # roughly, nanoseconds for a pair
    exact: TileKernel
    tiled = True  # whether narrow tiles and single pairs are cheap, as counting needs
    windowed = True  # whether a tile kernel can fill some of the columns alone
    needs_kernels = False  # whether plain arrays cannot measure it
    fewest_rows = tiles.ROWS  # that its float64 tile kernel measures at once; fewer cost as much
    own_rows: Array | None = None  # as the space has them. Only sorting can give them last ranks.
    distrust = 0  # how many more blocks skip the filter, after it failed to decide one

    def screen(self, dtype: type) -> TileKernel:
        """The fastest tile kernel whose values are about as precise as `dtype`."""
        return self.exact

    @abstractmethod
    def pairs(self, i: Array, j: Array) -> Array:
        """The canonical distances from the points `i` to the points `j`."""

    def own(self, rows: Array) -> Array:
        """The column that each row leaves out."""
        return np.minimum(rows, self.n - 1)

    def in_true_units(self, canonical: Array) -> Array:
        """The distances themselves; for a similarity, its negative."""
        return canonical

    @shared
    def twins(self) -> Array:
        """For each point, a label that only identical points share."""
        return np.arange(self.n, dtype=np.int32)

    @shared
    def repeats(self) -> Array:
        """For each point, how many of its twins come before it."""
        order = np.argsort(self.twins, kind="stable")
        labels = self.twins[order]
        repeats = np.empty(self.n, np.int32)
        repeats[order] = np.arange(self.n) - np.searchsorted(labels, labels)
        return repeats


def find_twins(fingerprints: Array, manhattan: Any) -> Array:
    """Label points by the first one with their fingerprint, where the two really are the same."""
    twins = np.arange(len(fingerprints), dtype=np.int32)
    if np.diff(np.sort(fingerprints)).all():
        return twins
    _, firsts, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    later = np.flatnonzero(firsts[groups] != twins)
    same = later[manhattan(later, firsts[groups[later]]) == 0]
    twins[same] = firsts[groups[same]]
    return twins


def fingerprint_weights(n_features: int) -> Array:
    return np.sqrt(np.arange(n_features) + np.pi) % 1 + 0.5


class TunedSource(DistanceSource):
    """Points under a metric that sums a term over the features."""

    norms: Any
    lattice: Any = None  # where the points are small integers

    def __init__(self, space: PointSpace) -> None:
        assert space.metric.term is not None
        self.space = space
        self.n = space.n
        self.term = space.metric.term

    @abstractmethod
    def _sums(self, term: int, i: Array, j: Array) -> Array: ...

    def pairs(self, i: Array, j: Array) -> Array:
        sums = self._sums(self.term, i, j)
        if self.space.metric.angular:
            return np.asarray(1.0 - np.clip(sums / (self.norms[i] * self.norms[j]), -1.0, 1.0))
        if self.term == PRODUCT:
            tiles.products_to_keys(sums)
        return sums

    def may_keep(self, bytes_per_value: int, growth: int = 2) -> bool:
        """Whether a copy of the points, at this many bytes a value, may stay in memory.

        Unless it is small, a copy may be at most `growth` times the input's size.
        """
        values = self.space.values
        size = self.n * self.space.n_features * bytes_per_value
        modest = size <= _SMALL_BYTES or bytes_per_value <= growth * values.dtype.itemsize
        return size <= RESIDENT_BYTES and modest and not is_sparse(values)

    def finish(self, sums: Array, rows: Array, start: int, stop: int) -> None:
        """Turn a tile of canonical sums into canonical distances."""
        if self.space.metric.angular:
            tiles.products_to_cosine(sums, self.norms[rows], self.norms[start:stop])
        elif self.term == PRODUCT:
            tiles.products_to_keys(sums.reshape(-1))

    def in_true_units(self, canonical: Array) -> Array:
        if self.term == PRODUCT:
            return canonical if self.space.metric.angular else -tiles.keys_to_products(canonical)
        lengths = np.sqrt(canonical) if self.term == SQUARED_DIFFERENCE else canonical
        with np.errstate(over="ignore"):
            return np.ldexp(lengths, -self.space.exponent)


class ListSource(DistanceSource):
    needs_kernels = True
    cost = 0.0

    def __init__(self, space: ListSpace) -> None:
        self.space = space
        self.n = space.n

    def pairs(self, i: Array, j: Array) -> Array:
        raise AssertionError("lists of neighbours hold no distances")

    def lists(self, rows: Array) -> Array:
        return self.space.values[rows if self.space.n_queries is None else rows - (self.n - 1)]


class Packed(TileKernel):
    packed_as: type | None = None  # if not as the values

    def __init__(self, source: TunedSource, term: int, depth: int) -> None:
        # Weak, so that the packed data is freed with the source and not by a later collection.
        self.source: TunedSource = weakref.proxy(source)
        self.space = source.space
        self.term = term
        self.depth = depth

    @abstractmethod
    def pack_columns(self, points: slice, panels: Array) -> None: ...

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        self._fill(probe, start, stop, out, start)

    def prepare(self) -> None:
        _ = self._panels

    def fill_in_place(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        """Fill the columns start to stop of `out`, which has one for every point."""
        self._fill(probe, start, stop, out, 0)

    def _fill(self, probe: Probe, start: int, stop: int, out: Array, origin: int) -> None:
        for first, last in self._pieces(start, stop, 1 << (18 if self._panels is None else 21)):
            stop_if_asked()
            if self._panels is None:
                columns = self._new_panels(last - first)
                self.pack_columns(slice(first, last), columns)
            else:
                columns = self._part(self._panels, first, last)
            self.sum_tile(probe.packed, columns, out, first - origin)

    def sum_tile(self, rows: Array, columns: Array, out: Array, offset: int) -> None:
        tiles.sum_tile(self.term, rows, columns, out, offset)

    def _new_panels(self, count: int) -> Array:
        return tiles.column_panels(count, self.depth, self.packed_as or self.dtype)

    def _pieces(self, start: int, stop: int, values: int) -> list[tuple[int, int]]:
        step = tiles.round_up(max(values // self.depth, 1))
        return [(first, min(first + step, stop)) for first in range(start, stop, step)]

    @staticmethod
    def _part(panels: Array, first: int, last: int) -> Array:
        width = panels.shape[2]
        return panels[first // width : -(-last // width)]

    @shared
    def _panels(self) -> Array | None:
        if not self.source.may_keep(2 if self.packed_as else np.dtype(self.dtype).itemsize):
            return None
        panels = self._new_panels(self.space.n)
        for first, last in self._pieces(0, self.space.n, 1 << 18):
            self.pack_columns(slice(first, last), self._part(panels, first, last))
        return panels


class Canonical(Packed):
    def __init__(self, source: TunedSource) -> None:
        super().__init__(source, source.term, source.space.n_features)

    def pack_columns(self, points: slice, panels: Array) -> None:
        tiles.pack(self.space.take(points), panels)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        tiles.pack(self.space.take(rows), panels)
        return Probe(rows, np.zeros(len(rows)), panels)

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        super().fill(probe, start, stop, out)
        self.source.finish(out, probe.rows, start, stop)
