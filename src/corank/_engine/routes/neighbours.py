"""The exact K nearest neighbours, without a sort: from a k-d tree, or from tiles of distances."""

from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels import simd
from corank._engine.kernels.jit import kernel
from corank._engine.kernels.simd import load, splat
from corank._engine.routes.by_sorting import Ordered
from corank._engine.routes.sweep import Reader, sweep
from corank._engine.rulers import DenseRuler, Gauge, Probe, Ruler
from corank._engine.scratch import Scratch, shared
from corank._spaces.metrics import PRODUCT, SQUARED_DIFFERENCE

TREE_FEATURES = 5
TREE_POINTS = 3000  # for fewer, importing the tree takes longer than measuring all pairs
_TREE_ERROR = 1e-10  # far above the rounding of a tree's distances and of its pruning
_NOBODY = np.iinfo(np.int32).max


@kernel
def _keep_nearest(
    tile: Array, start: int, repeats: Array, k: int, best: Array, points: Array
) -> None:
    last = best.shape[1] - 1
    for r in range(len(best)):
        row, values, owners = tile[r], best[r], points[r]
        limit = splat(row, values[last])
        for first in range(0, len(row), simd.lanes(row)):
            hits = simd.bits(load(row, first) <= limit)
            while hits:
                column = first + simd.lowest_bit(hits)
                hits &= hits - 1
                value, j, p = row[column], start + column, last
                if repeats[j] > k or (value, j) > (values[last], owners[last]):
                    continue
                while p > 0 and (value, j) < (values[p - 1], owners[p - 1]):
                    values[p], owners[p] = values[p - 1], owners[p - 1]
                    p -= 1
                values[p], owners[p] = value, j
                limit = splat(row, values[last])


class Neighbours:
    """Finds the k nearest in one space. Of identical points, only the first k + 1 can be."""

    def __init__(self, ruler: Ruler, k: int) -> None:
        self.ruler, self.k = ruler, k
        self.uses_tree = (
            isinstance(ruler, DenseRuler)
            and ruler.term != PRODUCT
            and ruler.space.n_features <= TREE_FEATURES
            and ruler.space.queries is None
            and ruler.n >= TREE_POINTS
        )

    def of(self, rows: Array, scratch: Scratch) -> Ordered:
        """Ranks 1 to k, in columns 0 to k - 1."""
        if self.uses_tree:
            return self._from_tree(rows, self.k + 2, scratch)
        gauge = self.ruler.screen(np.float32)
        return self.from_sweep(gauge, gauge.probe(rows), scratch)

    def from_sweep(self, gauge: Gauge, probe: Probe, scratch: Scratch, *others: Reader) -> Ordered:
        """`others` read the same tiles."""
        ruler, k, rows = self.ruler, self.k, probe.rows
        shape = (len(rows), k if gauge.decisive else k + k // 4 + 8)
        best: Array = np.full(shape, np.finfo(gauge.dtype).max, gauge.dtype)
        points = np.full(shape, _NOBODY, np.int64)

        def read(tile: Array, start: int) -> None:
            _keep_nearest(tile, start, ruler.repeats, k, best, points)

        sweep(gauge, probe, ruler, scratch, read, *others)
        if gauge.decisive:
            return self._first(points, best)[0]

        values = best.astype(np.float64)
        kth = values[:, k - 1, None]
        within = values - kth <= 2 * probe.absolute[:, None] + gauge.relative * (values + kth)
        within &= points != _NOBODY
        result, _ = self._first(points, self._measure(rows, points, within))
        unproven = within[:, -1]
        if unproven.any():
            _replace(result, unproven, self._from_formula(rows[unproven], scratch))
        return result

    def _from_formula(self, rows: Array, scratch: Scratch) -> Ordered:
        return self.from_sweep(self.ruler.exact, self.ruler.exact.probe(rows), scratch)

    @shared
    def _tree(self) -> tuple[Any, Array]:
        from scipy.spatial import cKDTree

        assert isinstance(self.ruler, DenseRuler)
        members = np.flatnonzero(self.ruler.repeats <= self.k)
        return cKDTree(self.ruler.space.take(members), balanced_tree=False), members

    def _from_tree(self, rows: Array, count: int, scratch: Scratch) -> Ordered:
        assert isinstance(self.ruler, DenseRuler)
        tree, members = self._tree
        power = 2 if self.ruler.term == SQUARED_DIFFERENCE else 1
        reach, found = tree.query(self.ruler.space.take(rows), min(count, len(members)), p=power)
        points = members[found]
        result, kth = self._first(points, self._measure(rows, points, points != rows[:, None]))
        unproven = reach[:, -1] ** power * (1 - _TREE_ERROR) <= kth
        if count < len(members) and unproven.any():
            if count < 16 * self.k:
                _replace(result, unproven, self._from_tree(rows[unproven], 3 * count, scratch))
            else:
                _replace(result, unproven, self._from_formula(rows[unproven], scratch))
        return result

    def _measure(self, rows: Array, points: Array, wanted: Array) -> Array:
        distances = np.full(points.shape, np.inf)
        distances[wanted] = self.ruler.pairs(np.repeat(rows, wanted.sum(axis=1)), points[wanted])
        return distances

    def _first(self, points: Array, distances: Array) -> tuple[Ordered, Array]:
        """The k nearest of the candidates, and the distance of the last of them."""
        order = np.lexsort((points, distances))[:, : self.k]
        nearest = np.take_along_axis(distances, order, axis=1)
        tied = np.zeros(order.shape, np.bool_)
        tied[:, 1:] = nearest[:, 1:] == nearest[:, :-1]
        return Ordered(np.take_along_axis(points, order, axis=1), tied), nearest[:, -1]


def _replace(result: Ordered, rows: Array, better: Ordered) -> None:
    result.points[rows], result.tied[rows] = better
