"""Work in parts whose number follows the points, so that the map does not follow the threads."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from corank._core.arrays import Array
from corank._core.engine.kernels.jit import fitting_kernel
from corank._core.engine.queries import Lengths
from corank._core.engine.threads import in_order
from corank._core.spaces.spaces import has_rows

_MOST = 8

LISTED = 64  # the most that the engine finds without a sort
EXACT_UP_TO = 100_000
# the most points of a cell, and how often the rows are cut into cells
CELL = 16_000
CUTS = 6

CLOSE = 10  # neighbours, over which sizes and distances to the landmarks are averaged
# of a point's radius over the median one
_WIDTH_POWER = 0.7
_WIDEST = 3.0
# times its neighbours' radius, at which a point is half let go
_LONELY = 1.9
_LONELY_POWER = 8


class Tasks:
    def __init__(self, n: int, pool: Executor) -> None:
        self.count = 1 if n < 600 else 2 if n < 20_000 else _MOST
        edges = np.linspace(0, n, self.count + 1).astype(int)
        self.slices = list(map(slice, edges, edges[1:]))
        self._spread: Any = pool.map if self.count > 1 else map
        self._sums = np.zeros((self.count, n, 3), np.float32)

    def run(self, function: Callable[..., Any], *parts: Any) -> list[Any]:
        return list(self._spread(function, *parts))

    def add_up(self, function: Callable[[Array, Array], None], rows: Array) -> Array:
        """`function(some rows, out)` writes a force on any of the points."""
        self.run(function, np.array_split(rows, self.count), self._sums)
        return self._sums.sum(axis=0)


class Lists(NamedTuple):
    """[row, rank - 1]. Points are positions among the rows that were searched."""

    points: Array
    distances: Array


def nearest_among(lengths: Lengths, rows: Array, rng: np.random.Generator, threads: int) -> Lists:
    """List each row's nearest neighbours among these rows.

    The lists are exact up to EXACT_UP_TO rows. Beyond, they are the best that several ways of
    cutting the rows find.
    """
    k = min(LISTED, len(rows) - 1)
    if len(rows) <= EXACT_UP_TO:
        return _exact(lengths, rows, k, threads)
    best = Lists(np.zeros((len(rows), k), np.uint32), np.full((len(rows), k), np.inf, np.float32))

    def improve(cell: Array) -> None:
        found = _exact(lengths, rows[cell], k, 1)
        points = np.hstack([best.points[cell], cell[found.points]])
        distances = np.hstack([best.distances[cell], found.distances])
        best.points[cell], best.distances[cell] = _nearest_distinct(points, distances, k)

    for _ in range(CUTS):
        list(in_order(improve, _cells(lengths, rows, rng), threads))
    return best


def _exact(lengths: Lengths, rows: Array, k: int, threads: int) -> Lists:
    if has_rows(lengths.space):
        own = Lengths(lengths.space.of_rows(rows))
        points, distances = own.nearest(k, threads)
        return _nearest_distinct(points, distances * (own.scale / lengths.scale), k)

    def select(block: Array) -> Lists:
        tile = lengths.tile(rows[block])[:, rows]
        tile[np.arange(len(block)), block] = np.inf
        points = np.argpartition(tile, k - 1)[:, :k]
        return _nearest_distinct(points, np.take_along_axis(tile, points, axis=1), k)

    parts = in_order(select, lengths.blocks(np.arange(len(rows))), threads)
    return Lists(*map(np.vstack, zip(*parts, strict=True)))


def _nearest_distinct(points: Array, distances: Array, k: int) -> Lists:
    """Each row's k nearest in order, with a point that it lists twice taken once."""
    # The bits of a positive float32 sort as it does, so one sort orders both.
    bits = np.abs(distances, dtype=np.float32).view(np.uint32)
    keys = np.sort(bits.astype(np.uint64) << 32 | points.astype(np.uint64))
    keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = np.iinfo(np.uint64).max
    keys = np.sort(keys)[:, :k]
    return Lists(keys.astype(np.uint32), (keys >> 32).astype(np.uint32).view(np.float32))


def _cells(lengths: Lengths, rows: Array, rng: np.random.Generator) -> list[Array]:
    """Split the rows into small cells, by cutting again and again between two random points.

    That needs no coordinates.
    """
    cells = []
    pending = [np.arange(len(rows))]
    while pending:
        cell = pending.pop()
        if len(cell) <= CELL:
            cells.append(np.sort(cell))
            continue
        first, second = (
            lengths.between(np.full(len(cell), pivot), rows[cell])
            for pivot in rng.choice(rows[cell], 2, replace=False)
        )
        cut = np.clip(np.count_nonzero(first < second), len(cell) // 4, 3 * len(cell) // 4)
        pending += np.split(cell[np.argsort(first - second, kind="stable")], [cut])
    return cells


def averaging(lists: Lists) -> csr_array:
    """The matrix that takes the mean over each point and its close neighbours."""
    n = len(lists.points)
    points = np.column_stack([np.arange(n), lists.points[:, :CLOSE]]).astype(np.int32)
    weights = np.full(points.size, 1 / points.shape[1], np.float32)
    return csr_array((weights, points.ravel(), np.arange(0, points.size + 1, points.shape[1])))


def _radii(lists: Lists) -> Array:
    radii = lists.distances[:, :CLOSE].mean(axis=1, dtype=np.float64)
    return np.maximum(radii, 1e-30)


def widths(lists: Lists) -> Array:
    """The width of each point's kernel on the map.

    Equal widths would give all clusters one density.
    """
    mean = averaging(lists)
    logs = mean @ (mean @ np.log(_radii(lists)))
    return np.clip(np.exp(_WIDTH_POWER * (logs - np.median(logs))), 1 / _WIDEST, _WIDEST)


def attachments(lists: Lists) -> Array:
    """How firmly each point is tied to its neighbours: about 1, but 0 for an outlier.

    Its far neighbours would otherwise draw an outlier in among them.
    """
    radii = _radii(lists)
    ratios = radii / np.median(radii[lists.points[:, :CLOSE]], axis=1)
    return 1 / (1 + np.minimum(ratios / _LONELY, 100) ** _LONELY_POWER)


@fitting_kernel
def add_similarities(
    distances: Array, perplexity: float, weights: Array, terms: Array, out: Array
) -> None:
    """Add each row's Gaussian similarities of this perplexity, which sum to its weight."""
    wanted = np.log(perplexity)
    for i in range(len(distances)):
        row = distances[i]
        least = float(row[0]) ** 2
        precision = 1 / max(float(row[min(int(perplexity), len(row) - 1)]) ** 2 - least, 1e-70)
        for _ in range(30):
            total = mean = second = 0.0
            for b in range(len(row)):
                x = min(precision * max(float(row[b]) ** 2 - least, 0.0), 50.0)
                terms[b] = np.exp(-x)
                total += terms[b]
                mean += terms[b] * x
                second += terms[b] * x * x
            mean /= total
            excess = np.log(total) + mean - wanted
            if abs(excess) < 0.02:
                break
            # Newton's step on the logarithm: the entropy falls by the variance of x.
            step = excess / (second / total - mean * mean + 1e-9)
            precision *= np.exp(max(min(step, 1.5), -1.5))
        for b in range(len(row)):
            out[i, b] += weights[i] * terms[b] / total
