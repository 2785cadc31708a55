"""Points under a tuned metric. docs/architecture.md proves the filter's error bound."""

import math
import weakref
from abc import abstractmethod
from functools import partial

import numpy as np

from corank._arrays import Array, is_sparse, read_only, row_blocks
from corank._engine import tiles
from corank._engine.rulers.base import (
    ROUNDING,
    Gauge,
    Probe,
    TunedRuler,
    find_twins,
    fingerprint_weights,
)
from corank._engine.scratch import shared
from corank._engine.threads import stop_if_asked
from corank._metrics import ABSOLUTE_DIFFERENCE, PRODUCT
from corank._space import PointSpace

RESIDENT_BYTES = 512 << 20  # larger data is packed again for each block of rows, piece by piece
_FEW_FEATURES = 4  # up to here the canonical formula is as fast as a float64 product
_MOST_FEATURES = 1 << 20  # beyond this a float32 product's error bound says little


class DenseRuler(TunedRuler):
    def __init__(self, space: PointSpace) -> None:
        assert space.metric.term is not None
        self.space, self.n, self.term = space, space.n, space.metric.term
        self.cost = space.n_features / 15
        self.exact = _Canonical(self)

    def screen(self, dtype: type) -> Gauge:
        if self.term == ABSOLUTE_DIFFERENCE:
            return self.exact
        if dtype == np.float32 and self.space.n_features <= _MOST_FEATURES:
            return self._narrow
        return self.exact if self.space.n_features <= _FEW_FEATURES else self._wide

    def may_keep(self, bytes_per_value: int) -> bool:
        size = self.n * self.space.n_features * bytes_per_value
        return size <= RESIDENT_BYTES and not is_sparse(self.space.values)

    @shared
    def norms(self) -> Array:
        everyone = np.arange(self.n)
        return np.sqrt(self._sums(PRODUCT, everyone, everyone))

    @shared
    def twins(self) -> Array:
        weights = read_only(fingerprint_weights(self.space.n_features)[None])
        fingerprints = np.empty(self.n)
        for rows in self.space.blocks():
            each = np.arange(rows.stop - rows.start)
            block = self.space.take(rows)
            tiles.sum_pairs(PRODUCT, block, each, weights, each * 0, fingerprints[rows])
        return find_twins(fingerprints, partial(self._sums, ABSOLUTE_DIFFERENCE))

    @shared
    def _narrow(self) -> Gauge:
        return _Filter(self, np.float32)

    @shared
    def _wide(self) -> Gauge:
        return _Filter(self, np.float64)

    @shared
    def _whole(self) -> Array | None:
        """All points as `take` gives them, if that needs no copy or only a small one."""
        values = self.space.values
        corner = self.space.take(slice(0, 2))
        free = not is_sparse(values) and np.may_share_memory(corner, values)
        return self.space.take(slice(None)) if free or self.may_keep(32) else None

    def _sums(self, term: int, i: Array, j: Array) -> Array:
        i, j, out = i.astype(np.int64), j.astype(np.int64), np.empty(len(i))
        for part in row_blocks(
            len(i), self.space.n_features, 1 << (17 if self._whole is None else 26)
        ):
            stop_if_asked()
            if self._whole is None:
                rows, left = np.unique(i[part], return_inverse=True)
                each, take = np.arange(len(left)), self.space.take
                tiles.sum_pairs(term, take(rows), left, take(j[part]), each, out[part])
            else:
                tiles.sum_pairs(term, self._whole, i[part], self._whole, j[part], out[part])
        return out


class _Packed(Gauge):
    """A gauge that sums a term over packed rows and columns."""

    def __init__(self, ruler: DenseRuler, term: int, depth: int) -> None:
        # Weak, so that the packed data is freed with the ruler and not by a later collection.
        self.ruler: DenseRuler = weakref.proxy(ruler)
        self.space, self.term, self.depth = ruler.space, term, depth

    @abstractmethod
    def pack_columns(self, points: slice, panels: Array) -> None: ...

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        for first, last in self._pieces(start, stop, 1 << (18 if self._panels is None else 21)):
            stop_if_asked()
            if self._panels is None:
                columns = tiles.column_panels(last - first, self.depth, self.dtype)
                self.pack_columns(slice(first, last), columns)
            else:
                columns = self._part(self._panels, first, last)
            tiles.sum_tile(self.term, probe.packed, columns, out, first - start)

    def _pieces(self, start: int, stop: int, values: int) -> list[tuple[int, int]]:
        step = tiles.round_up(max(values // self.depth, 1))
        return [(first, min(first + step, stop)) for first in range(start, stop, step)]

    @staticmethod
    def _part(panels: Array, first: int, last: int) -> Array:
        width = panels.shape[2]
        return panels[first // width : -(-last // width)]

    @shared
    def _panels(self) -> Array | None:
        if not self.ruler.may_keep(np.dtype(self.dtype).itemsize):
            return None
        panels = tiles.column_panels(self.space.n, self.depth, self.dtype)
        for first, last in self._pieces(0, self.space.n, 1 << 18):
            self.pack_columns(slice(first, last), self._part(panels, first, last))
        return panels


class _Canonical(_Packed):
    def __init__(self, ruler: DenseRuler) -> None:
        super().__init__(ruler, ruler.term, ruler.space.n_features)

    def pack_columns(self, points: slice, panels: Array) -> None:
        tiles.pack(self.space.take(points), panels)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        tiles.pack(self.space.take(rows), panels)
        return Probe(rows, np.zeros(len(rows)), panels)

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        super().fill(probe, start, stop, out)
        if self.term == PRODUCT:
            norms = self.ruler.norms
            tiles.products_to_cosine(out, norms[probe.rows], norms[start:stop])


class _Filter(_Packed):
    """Squared Euclidean distance as one matrix product; for angles, between unit vectors."""

    def __init__(self, ruler: DenseRuler, dtype: type) -> None:
        space, features = ruler.space, ruler.space.n_features
        super().__init__(ruler, tiles.FUSED_PRODUCT, features + 2)
        self.dtype, angular = dtype, space.metric.angular

        # The bound grows with the distance from the centre. A median ignores outliers, and being
        # one of the coordinates it keeps integers integers.
        sample = self._points(slice(0, space.n, max(space.n // 63, 1)))
        self.centre = np.sort(sample, axis=0)[len(sample) // 2]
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
        self._pack(points, panels, as_rows=False)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = self._pack(rows, panels, as_rows=True)
        return Probe(rows, self.relative * norms + self.floor, panels)

    def _points(self, rows: slice | Array) -> Array:
        points = self.space.take(rows)
        if self.space.metric.angular:
            return read_only(points / self.ruler.norms[rows, None])
        return points

    def _pack(self, rows: slice | Array, panels: Array, *, as_rows: bool) -> Array:
        points = self._points(rows)
        norms = np.empty(len(points))
        tiles.pack_for_product(points, self.centre, self.scale, as_rows, panels, norms)
        return norms

    def _is_lattice(self, largest_integer: float) -> bool:
        """Whether every partial sum is an integer that the dtype holds, so that nothing rounds."""
        if not np.array_equal(self.centre, np.rint(self.centre)):
            return False
        for rows in self.space.blocks():
            block = self.space.take(rows)
            offsets = block - self.centre
            if 4 * np.einsum("ij,ij->i", offsets, offsets).max() >= largest_integer:
                return False
            if not np.array_equal(block, np.rint(block)):
                return False
        return True
