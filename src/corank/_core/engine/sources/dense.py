"""Dense points under a tuned metric.

Millions of narrow points are streamed: a few rows against the data as it lies, with nothing packed.
"""

from functools import partial

import numpy as np

from corank._core.arrays import Array, read_only, row_blocks
from corank._core.engine.jit_policy import stays_plain
from corank._core.engine.kernels import tiles
from corank._core.engine.kernels.jit import Kernel, fitting_kernel, kernel
from corank._core.engine.sources.base import (
    RESIDENT_BYTES,
    ROUNDING,
    Canonical,
    Probe,
    TileKernel,
    TunedSource,
    find_twins,
    fingerprint_weights,
)
from corank._core.engine.sources.filters import DotFilter, Filter, IntegerProduct, Lattice
from corank._core.engine.threads import shared, stop_if_asked
from corank._core.spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT, SQUARED_DIFFERENCE
from corank._core.spaces.spaces import PointSpace

ROWS = 3

# With more points, six rows of distances would take much memory, and packing for them much time.
STREAMED_POINTS = 4_000_000
_STREAMED_FEATURES = 72
_TERM_SECONDS = 8e-9  # in numpy
_FEW_FEATURES = 4  # up to here the canonical formula is as fast as a float64 product
INTEGER_FEATURES = 16  # from here on, integers have a faster product of their own
_MOST_FEATURES = 1 << 20  # beyond this a float32 product's error bound says little


class Streamed(TileKernel):
    """Squared differences: in the canonical order, or regrouped into vectors."""

    def __init__(self, space: PointSpace, *, is_exact: bool) -> None:
        self.space = space
        self._sum = _sum_in_order if is_exact else _sum_regrouped
        if not is_exact:  # neither sum has negative terms, so each errs by (D + 2) roundings
            self.relative = 3 * (space.n_features + 4) * ROUNDING

    def probe(self, rows: Array) -> Probe:
        underflow = 0.0 if self.decisive else 2.0**-980
        return Probe(rows, np.full(len(rows), underflow), self.space.take(rows))

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        for part in row_blocks(stop - start, self.space.n_features, 1 << 20):
            stop_if_asked()
            points = self.space.compact(slice(start + part.start, start + part.stop))
            self._sum(probe.packed, points, out, part.start)


def _summing(name: str) -> Kernel:
    def sum_squares(rows: Array, points: Array, out: Array, offset: int) -> None:
        last = len(rows) - 1
        for r0 in range(0, len(rows), ROWS):
            r1 = min(r0 + 1, last)
            r2 = min(r0 + 2, last)
            x0 = rows[r0]
            x1 = rows[r1]
            x2 = rows[r2]
            out0 = out[r0, offset:]
            out1 = out[r1, offset:]
            out2 = out[r2, offset:]
            for j in range(len(points)):
                point = points[j]
                s0 = 0.0
                s1 = 0.0
                s2 = 0.0
                for f in range(len(point)):
                    d0 = x0[f] - point[f]
                    d1 = x1[f] - point[f]
                    d2 = x2[f] - point[f]
                    s0 = s0 + d0 * d0
                    s1 = s1 + d1 * d1
                    s2 = s2 + d2 * d2
                out0[j] = s0
                out1[j] = s1
                out2[j] = s2

    sum_squares.__qualname__ = name  # numba names cache files after the function
    return sum_squares


_sum_in_order = kernel(_summing("sum_in_order"))

_sum_regrouped = fitting_kernel(_summing("sum_regrouped"))


class DenseSource(TunedSource):
    def __init__(self, space: PointSpace) -> None:
        super().__init__(space)
        self.cost = space.n_features / 15
        self.exact = Canonical(self)
        is_narrow = self.term == SQUARED_DIFFERENCE and space.n_features <= _STREAMED_FEATURES
        self._is_streamed = is_narrow and space.n > STREAMED_POINTS
        if self._is_streamed:
            self.fewest_rows = ROWS

    def screen(self, dtype: type) -> TileKernel:
        if self.term == ABSOLUTE_DIFFERENCE:
            return self.exact
        features = self.space.n_features
        if self._is_streamed and dtype == np.float64:
            return Streamed(self.space, is_exact=features <= _FEW_FEATURES or self.wide.decisive)
        if features >= INTEGER_FEATURES and self.lattice is not None:
            return self._integers_narrow if dtype == np.float32 else self._integers_wide
        if dtype == np.float32 and features <= _MOST_FEATURES:
            return self.narrow
        return self.exact if features <= _FEW_FEATURES else self.wide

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
            block = self.space.compact(rows)
            each = np.arange(rows.stop - rows.start)
            other = block if vector is None else read_only(vector.astype(block.dtype))
            _sum_pairs(PRODUCT, block, each, other, each * (vector is None), products[rows])
        return products

    @shared
    def narrow(self) -> Filter:
        return self._filter(np.float32)

    @shared
    def wide(self) -> Filter:
        return self._filter(np.float64)

    @shared
    def lattice(self) -> Lattice | None:
        return Lattice.of(self.space) if self.term == SQUARED_DIFFERENCE else None

    @shared
    def _integers_narrow(self) -> TileKernel:
        assert self.lattice is not None
        return IntegerProduct(self, self.lattice, np.float32)

    @shared
    def _integers_wide(self) -> TileKernel:
        assert self.lattice is not None
        return IntegerProduct(self, self.lattice, np.float64)

    def _filter(self, dtype: type) -> Filter:
        return (DotFilter if self.space.metric.is_similarity else Filter)(self, dtype)

    @shared
    def _whole(self) -> Array | None:
        """All rows as `compact` gives them, if that needs no copy or only a small one."""
        space = self.space
        corner = self.space.compact(slice(0, 2))
        free = isinstance(space.values, np.ndarray) and np.may_share_memory(corner, space.values)
        small = self.may_keep(corner.itemsize, 1) and space.values.nbytes <= RESIDENT_BYTES // 4
        return space.compact(slice(None)) if small or (free and space.queries is None) else None

    def _sums(self, term: int, i: Array, j: Array) -> Array:
        i, j, out = i.astype(np.int64), j.astype(np.int64), np.empty(len(i))
        budget = 1 << (17 if self._whole is None else 26)
        for part in row_blocks(len(i), self.space.n_features, budget):
            stop_if_asked()
            if self._whole is None:
                rows, left = np.unique(i[part], return_inverse=True)
                each = np.arange(len(left))
                take = self.space.compact
                _sum_pairs(term, take(rows), left, take(j[part]), each, out[part])
            else:
                _sum_pairs(term, self._whole, i[part], self._whole, j[part], out[part])
        return out


def _sum_pairs(term: int, left: Array, i: Array, right: Array, j: Array, out: Array) -> None:
    if not stays_plain(len(out) * left.shape[1] * _TERM_SECONDS):
        tiles.sum_pairs(term, left, i, right, j, out)
        return
    for part in row_blocks(len(out), left.shape[1]):
        x = left[i[part]].astype(np.float64)
        y = right[j[part]]
        if term == PRODUCT:
            terms = x * y
        elif term == ABSOLUTE_DIFFERENCE:
            terms = abs(x - y)
        else:
            terms = (x - y) ** 2
        out[part] = 0.0 + np.cumsum(terms, axis=1)[:, -1]  # unlike `sum`, from first to last
