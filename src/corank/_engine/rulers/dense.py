"""Points under a tuned metric. docs/architecture.md proves the filter's error bound."""

import math
import weakref
from abc import abstractmethod
from functools import partial

import numpy as np

from corank._base.arrays import Array, is_sparse, read_only, row_blocks
from corank._engine.kernels import tiles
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
from corank._spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT
from corank._spaces.spaces import PointSpace

RESIDENT_BYTES = 512 << 20  # larger data is packed again for each block of rows, piece by piece
_SMALL_BYTES = 16 << 20
_FEW_FEATURES = 4  # up to here the canonical formula is as fast as a float64 product
_MOST_FEATURES = 1 << 20  # beyond this a float32 product's error bound says little


class DenseRuler(TunedRuler):
    def __init__(self, space: PointSpace) -> None:
        super().__init__(space)
        self.cost = space.n_features / 15
        self.exact = _Canonical(self)

    def screen(self, dtype: type) -> Gauge:
        if self.term == ABSOLUTE_DIFFERENCE:
            return self.exact
        if dtype == np.float32 and self.space.n_features <= _MOST_FEATURES:
            return self._narrow
        return self.exact if self.space.n_features <= _FEW_FEATURES else self._wide

    def may_keep(self, bytes_per_value: int, growth: int = 2) -> bool:
        """Unless it is small, a copy may be at most `growth` times the input's size."""
        values = self.space.values
        size = self.n * self.space.n_features * bytes_per_value
        modest = size <= _SMALL_BYTES or bytes_per_value <= growth * values.dtype.itemsize
        return size <= RESIDENT_BYTES and modest and not is_sparse(values)

    @shared
    def norms(self) -> Array:
        return np.sqrt(self._with_each(None))

    @shared
    def twins(self) -> Array:
        fingerprints = self._with_each(fingerprint_weights(self.space.n_features)[None])
        return find_twins(fingerprints[: self.n], partial(self._sums, ABSOLUTE_DIFFERENCE))

    def _with_each(self, vector: Array | None) -> Array:
        """Each row's canonical product with the vector, or with itself."""
        products = np.empty(self.space.n_rows)
        for rows in self.space.blocks(1 << 19):
            stop_if_asked()
            block, each = self.space.compact(rows), np.arange(rows.stop - rows.start)
            other = block if vector is None else read_only(vector.astype(block.dtype))
            tiles.sum_pairs(PRODUCT, block, each, other, each * (vector is None), products[rows])
        return products

    @shared
    def _narrow(self) -> Gauge:
        return self._filter(np.float32)

    @shared
    def _wide(self) -> Gauge:
        return self._filter(np.float64)

    def _filter(self, dtype: type) -> Gauge:
        return (_DotFilter if self.space.metric.is_similarity else _Filter)(self, dtype)

    @shared
    def _whole(self) -> Array | None:
        """All rows as `compact` gives them, if that needs no copy or only a small one."""
        space, corner = self.space, self.space.compact(slice(0, 2))
        free = not is_sparse(space.values) and np.may_share_memory(corner, space.values)
        small = self.may_keep(corner.itemsize, 1) and space.values.nbytes <= RESIDENT_BYTES // 4
        return space.compact(slice(None)) if small or (free and space.queries is None) else None

    def _sums(self, term: int, i: Array, j: Array) -> Array:
        i, j, out = i.astype(np.int64), j.astype(np.int64), np.empty(len(i))
        for part in row_blocks(
            len(i), self.space.n_features, 1 << (17 if self._whole is None else 26)
        ):
            stop_if_asked()
            if self._whole is None:
                rows, left = np.unique(i[part], return_inverse=True)
                each, take = np.arange(len(left)), self.space.compact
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
        self.ruler.finish(out, probe.rows, start, stop)


class _Filter(_Packed):
    """Squared Euclidean distance as one matrix product; for angles, between unit vectors."""

    def __init__(self, ruler: DenseRuler, dtype: type) -> None:
        space, features = ruler.space, ruler.space.n_features
        super().__init__(ruler, tiles.FUSED_PRODUCT, features + 2)
        self.dtype, angular = dtype, space.metric.angular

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
        self._pack(points, panels, as_rows=False)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = self._pack(rows, panels, as_rows=True)
        return Probe(rows, self.relative * norms + self.floor, panels)

    def _find_centre(self) -> Array:
        """The bound grows with the distance from it. A median ignores outliers, and being one of
        the coordinates it keeps integers integers."""
        rows = np.arange(0, self.space.n, max(self.space.n // 63, 1))
        sample = self.space.take(rows)
        sample = sample / self.ruler.norms[rows, None] if self.space.metric.angular else sample
        return np.sort(sample, axis=0)[len(sample) // 2]

    def _pack(self, rows: slice | Array, panels: Array, *, as_rows: bool) -> Array:
        points = self.space.compact(rows)
        norms, factors = np.empty(len(points)), np.full(len(points), self.scale)
        if self.space.metric.angular:
            factors /= self.ruler.norms[rows]
        staged: Array = np.zeros((panels.shape[2], self.depth), self.dtype)
        centre = self.centre * self.scale
        tiles.pack_for_product(points, factors, centre, as_rows, panels, norms, staged)
        return norms

    def _is_lattice(self, largest_integer: float) -> bool:
        """Whether every partial sum is an integer that the dtype holds, so that nothing rounds."""
        if not np.array_equal(self.centre, np.rint(self.centre)):
            return False
        whole = self.space.dtype.kind != "f"
        for rows in self.space.blocks():
            block = self.space.take(rows)
            offsets = block - self.centre
            if 4 * np.einsum("ij,ij->i", offsets, offsets).max() >= largest_integer:
                return False
            if not (whole or np.array_equal(block, np.rint(block))):
                return False
        return True


class _DotFilter(_Filter):
    """Twice (the largest squared norm less the product): positive, and falling as it rises."""

    def __init__(self, ruler: DenseRuler, dtype: type) -> None:
        super().__init__(ruler, dtype)
        self.largest = float(ruler.norms.max()) * self.scale
        # Of integers the squared norm is one too, so that their values stay exact.
        self.offset = 2 * self.largest**2
        if self.decisive:
            self.offset = 2 * round(float(ruler.norms.max()) ** 2) * self.unit
        self.precision = float(np.finfo(dtype).eps) / 2

    def expected(self, canonical: Array) -> Array:
        return self.offset - 2 * self.unit * tiles.keys_to_products(canonical)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = np.sqrt(self._pack(rows, panels, as_rows=True))
        panels[:, -2], panels[:, -1] = self.offset, 0  # in place of the two norms
        if self.decisive:
            return Probe(rows, np.zeros(len(rows)), panels)
        rounding = self.relative * norms * self.largest + 16 * self.precision * self.offset
        return Probe(rows, rounding + self.depth * 2.0**-100, panels)

    def _find_centre(self) -> Array:
        return np.zeros(self.space.n_features)
