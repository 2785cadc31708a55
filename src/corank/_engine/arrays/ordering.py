"""Rows in order of distance: a float64 product, a sort, and the canonical formula for doubts."""

from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._engine.arrays.library import Numpy, Tensor
from corank._engine.kernels import tiles
from corank._engine.scratch import shared
from corank._engine.sources import DenseSource, DistanceSource
from corank._spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT

_FEW_FEATURES = 4  # up to here the canonical formula is as fast as a product
_DOUBTFUL_SHARE = 16  # with more than one doubt in this many ranks, measuring again is faster


class Measured(NamedTuple):
    """[row, point], with the row's own point lowest. docs/architecture.md derives the bound."""

    values: Tensor
    absolute: Tensor
    relative: float

    def are_close(self, before: Tensor, after: Tensor) -> Tensor:
        """Whether rounding may have changed the order of two values, or they are equal."""
        return after - before <= 2 * self.absolute + self.relative * (before + after)


class Sorter:
    """Dense points are measured where the arrays are. Other sources measure on the host."""

    def __init__(self, source: DistanceSource, library: Numpy) -> None:
        self.source = source
        self.library = library

    @property
    def _multiplies(self) -> bool:
        source = self.source
        if not isinstance(source, DenseSource) or source.term == ABSOLUTE_DIFFERENCE:
            return False
        return source.space.n_features > _FEW_FEATURES

    def upload(self) -> None:
        if isinstance(self.source, DenseSource):
            _ = self._columns if self._multiplies else self._features

    def measure(self, rows: Array) -> "Measured":
        if not self._multiplies:
            values = self._canonical(rows)
            absolute = 0.0
            relative = 0.0
        else:
            assert isinstance(self.source, DenseSource)
            tile_kernel = self.source.wide
            put = self.library.put
            offsets, norms = tile_kernel.offsets(rows)
            columns, column_terms = self._columns
            values = put(-2 * offsets) @ columns.T
            values += put(tile_kernel.row_terms(norms))[:, None]
            values += column_terms
            values = values.clip(0, None)
            absolute = put(tile_kernel.absolute(norms))[:, None]
            relative = tile_kernel.relative
        return Measured(self._own_first(values, rows), absolute, relative)

    def order(self, rows: Array) -> tuple[Tensor, Tensor]:
        """As `Ordered`: the point of each rank from 0 on, and whether it ties with the last."""
        if not self._multiplies:
            return self._by_formula(rows)
        source = self.source
        measured = self.measure(rows)
        assert isinstance(source, DenseSource)
        values, points = self.library.sort(measured.values)
        close = self.library.zeros_like(points) != 0
        close[:, 2:] = measured.are_close(values[:, 1:-1], values[:, 2:])
        if not source.wide.decisive:
            failed = self.library.nonzero(close.sum(1) > source.n // _DOUBTFUL_SHARE)
            close[failed] = False
            self._settle(rows, points, close)
            if len(failed):
                points[failed], close[failed] = self._by_formula(rows[self.library.fetch(failed)])
        return points, close

    def _own_first(self, values: Tensor, rows: Array) -> Tensor:
        values[self.library.arange(0, len(rows)), self.library.put(self.source.own(rows))] = -np.inf
        return values

    def _settle(self, rows: Array, points: Tensor, close: Tensor) -> None:
        """Turn the marks of close ranks into marks of ties."""
        put = self.library.put
        fetch = self.library.fetch
        in_run = close | close  # a copy, in either library
        in_run[:, :-1] |= close[:, 1:]
        places = self.library.nonzero(in_run)
        if not len(places):
            return
        flat_points = points.reshape(-1)
        flat_close = close.reshape(-1)
        candidates = fetch(flat_points[places])
        tied = fetch(flat_close[places])
        distances = self.source.pairs(rows[fetch(places) // self.source.n], candidates)
        order = np.lexsort((candidates, distances, np.cumsum(~tied)))
        tied[1:] &= np.diff(distances[order]) == 0
        flat_points[places] = put(candidates[order])
        flat_close[places] = put(tied)

    def _by_formula(self, rows: Array) -> tuple[Tensor, Tensor]:
        values, points = self.library.sort(self._own_first(self._canonical(rows), rows))
        tied = self.library.zeros_like(points) != 0
        tied[:, 1:] = values[:, 1:] == values[:, :-1]
        return points, tied

    def _canonical(self, rows: Array) -> Tensor:
        """Or values in the same order. Each operator rounds alone, so that nothing is fused."""
        source = self.source
        put = self.library.put
        if not isinstance(source, DenseSource):
            out = np.empty((tiles.round_up(len(rows), tiles.ROWS), tiles.round_up(source.n)))
            source.exact.fill(source.exact.probe(rows), 0, source.n, out)
            return put(out[: len(rows), : source.n] + 0.0)  # a GPU sorts -0 before 0
        sums: Tensor = 0.0
        for x, y in zip(put(source.space.take(rows).T[:, :, None]), self._features, strict=True):
            if source.term == PRODUCT:
                sums += x * y
            else:
                difference = x - y
                sums += (
                    abs(difference)
                    if source.term == ABSOLUTE_DIFFERENCE
                    else difference * difference
                )
        if source.space.metric.angular:
            lengths = put(source.norms[rows, None]) * put(source.norms[: source.n])
            return 1.0 - (sums / lengths).clip(-1.0, 1.0)
        return 0.0 - sums if source.term == PRODUCT else sums

    @shared
    def _features(self) -> Tensor:
        """[feature, point]."""
        assert isinstance(self.source, DenseSource)
        points = self.source.space.take(slice(0, self.source.n))
        return self.library.put(np.ascontiguousarray(points.T))

    @shared
    def _columns(self) -> tuple[Tensor, Tensor]:
        assert isinstance(self.source, DenseSource)
        offsets, norms = self.source.wide.offsets(slice(0, self.source.n))
        return self.library.put(offsets), self.library.put(self.source.wide.column_terms(norms))


def shuffle_ties(points: Array, tied: Array, own: Array, key: np.uint64) -> None:
    """As the kernel of this name does: the second of every run takes its turn, then the third."""
    rows, places = np.nonzero(tied)
    starts = np.maximum.accumulate(np.where(tied, 0, np.arange(tied.shape[1])), axis=1)
    turns = places - starts[rows, places]
    streams = _mix(_mix(np.array([key])) + own.astype(np.uint64))
    draws = _mix(streams[rows] + places.astype(np.uint64)) % (turns + 1).astype(np.uint64)
    others = places - turns + draws.astype(np.int64)
    by_turn = np.argsort(turns)
    for now in np.split(by_turn, np.flatnonzero(np.diff(turns[by_turn])) + 1):
        r = rows[now]
        p = places[now]
        q = others[now]
        points[r, p], points[r, q] = points[r, q], points[r, p]


def _mix(states: Array) -> Array:
    """The next numbers of the SplitMix64 generator."""
    z = states + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)
