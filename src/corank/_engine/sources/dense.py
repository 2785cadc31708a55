"""Points under a tuned metric."""

from functools import partial

import numpy as np

from corank._base.arrays import Array, read_only, row_blocks
from corank._engine.jit_policy import stays_plain
from corank._engine.kernels import tiles
from corank._engine.scratch import shared
from corank._engine.sources import streamed
from corank._engine.sources.base import (
    RESIDENT_BYTES,
    TileKernel,
    TunedSource,
    find_twins,
    fingerprint_weights,
)
from corank._engine.sources.filters import DotFilter, Filter
from corank._engine.sources.integers import IntegerProduct, Lattice
from corank._engine.sources.packed import Canonical
from corank._engine.sources.streamed import Streamed
from corank._engine.threads import stop_if_asked
from corank._spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT, SQUARED_DIFFERENCE
from corank._spaces.spaces import PointSpace

# With more points, six rows of distances would take much memory, and packing for them much time.
STREAMED_POINTS = 4_000_000
_STREAMED_FEATURES = 72
_TERM_SECONDS = 8e-9  # in numpy
_FEW_FEATURES = 4  # up to here the canonical formula is as fast as a float64 product
INTEGER_FEATURES = 16  # from here on, integers have a faster product of their own
_MOST_FEATURES = 1 << 20  # beyond this a float32 product's error bound says little


class DenseSource(TunedSource):
    def __init__(self, space: PointSpace) -> None:
        super().__init__(space)
        self.cost = space.n_features / 15
        self.exact = Canonical(self)
        is_narrow = self.term == SQUARED_DIFFERENCE and space.n_features <= _STREAMED_FEATURES
        self._is_streamed = is_narrow and space.n > STREAMED_POINTS
        if self._is_streamed:
            self.fewest_rows = streamed.ROWS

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
        for part in row_blocks(
            len(i), self.space.n_features, 1 << (17 if self._whole is None else 26)
        ):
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
