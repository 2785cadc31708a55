"""Sparse points under a tuned metric, in time that follows the stored values."""

import weakref
from functools import partial
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels.jit import kernel
from corank._core.engine.kernels.tiles import scalar_term
from corank._core.engine.sources.base import (
    ROUNDING,
    Probe,
    TileKernel,
    TunedSource,
    find_twins,
    fingerprint_weights,
)
from corank._core.engine.threads import shared, stop_if_asked
from corank._core.spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT
from corank._core.spaces.spaces import PointSpace

Compressed = tuple[Array, Array, Array]  # where each row or column starts, indices, values


@kernel
def _sum_pairs(term: int, rows: Compressed, i: Array, j: Array, out: Array) -> None:
    """The canonical sums: features that both points lack add nothing, and are skipped."""
    starts, features, values = rows
    for pair in range(len(out)):
        p = starts[i[pair]]
        p_end = starts[i[pair] + 1]
        q = starts[j[pair]]
        q_end = starts[j[pair] + 1]
        total = 0.0
        while p < p_end or q < q_end:
            in_left = q == q_end or (p < p_end and features[p] <= features[q])
            in_right = p == p_end or (q < q_end and features[q] <= features[p])
            total += scalar_term(
                term, values[p] if in_left else 0.0, values[q] if in_right else 0.0
            )
            p = p + in_left
            q = q + in_right
        out[pair] = total


@kernel
def _sum_overlaps(
    term: int, rows: Compressed, columns: Compressed, i: int, sizes: Array, out: Array
) -> None:
    """Sums for point i against all, from the points' sizes and the features that they share."""
    for j in range(len(out)):
        out[j] = 0.0
    for p in range(rows[0][i], rows[0][i + 1]):
        x = rows[2][p]
        first = columns[0][rows[1][p]]
        last = columns[0][rows[1][p] + 1]
        points = columns[1][first:last]
        values = columns[2][first:last]
        for q in range(len(points)):
            y = values[q]
            out[points[q]] += abs(x - y) - abs(x) - abs(y) if term == ABSOLUTE_DIFFERENCE else x * y
    if term != PRODUCT:
        factor = 1.0 if term == ABSOLUTE_DIFFERENCE else -2.0
        for j in range(len(out)):
            out[j] = factor * out[j] + sizes[i] + sizes[j]


def _compressed(matrix: Any) -> Compressed:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


class SparseSource(TunedSource):
    tiled = windowed = False
    needs_kernels = True

    def __init__(self, space: PointSpace) -> None:
        from scipy.sparse import vstack

        super().__init__(space)
        matrix = vstack(space.parts, "csr", np.float64)  # a copy
        self.lengths = np.diff(matrix.indptr)
        exponents = np.repeat(np.broadcast_to(space.exponent, space.n_rows), self.lengths)
        matrix.data = np.ldexp(matrix.data, exponents)
        self.rows = _compressed(matrix)
        self.columns = _compressed(matrix[: self.n].tocsc())
        self.cost = float(np.sum((np.diff(self.columns[0]) / self.n) ** 2))
        self._fingerprints = (matrix @ fingerprint_weights(space.n_features))[: self.n]

        everyone = np.arange(space.n_rows)
        if self.term == ABSOLUTE_DIFFERENCE:
            self.sizes = np.asarray(abs(matrix).sum(axis=1)).ravel()
        else:
            self.sizes = self._sums(PRODUCT, everyone, everyone)
        self.norms = np.sqrt(self.sizes)
        self._overlaps = _Overlaps(self)
        self.exact = self._overlaps if self._overlaps.decisive else _Merged(self)

    def screen(self, dtype: type) -> TileKernel:
        return self._overlaps

    @shared
    def twins(self) -> Array:
        return find_twins(self._fingerprints, partial(self._sums, ABSOLUTE_DIFFERENCE))

    def _sums(self, term: int, i: Array, j: Array) -> Array:
        out = np.empty(len(i))
        _sum_pairs(term, self.rows, i.astype(np.int64), j.astype(np.int64), out)
        return out


class _Overlaps(TileKernel):
    """Measures pairs by the features that they share.

    For products these are the canonical sums, in their own order; else they are a filter.
    """

    def __init__(self, source: SparseSource) -> None:
        self.source = weakref.proxy(source)
        values = source.rows[2]
        lattice = 4 * source.sizes.max() < 1 / ROUNDING and np.array_equal(values, np.rint(values))
        if source.term != PRODUCT and not lattice:
            self.relative = 18 * (int(source.lengths.max()) + 4) * ROUNDING

    def probe(self, rows: Array) -> Probe:
        underflow = 0.0 if self.decisive else 2.0**-980
        return Probe(rows, self.relative * self.source.sizes[rows] + underflow)

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        source = self.source
        assert (start, stop) == (0, source.n)
        for row, i in zip(out, probe.rows, strict=False):
            stop_if_asked()
            _sum_overlaps(source.term, source.rows, source.columns, i, source.sizes, row[:stop])
        source.finish(out, probe.rows, start, stop)


class _Merged(TileKernel):
    def __init__(self, source: SparseSource) -> None:
        self.source = weakref.proxy(source)

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        for row, i in zip(out, probe.rows, strict=False):
            stop_if_asked()
            row[: stop - start] = self.source.pairs(
                np.full(stop - start, i), np.arange(start, stop)
            )
