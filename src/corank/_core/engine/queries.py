"""Exact searches for queries, in the data or among codes."""

import math

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.by_counting import TILE_ROWS, Targets, ranks_by_symmetry
from corank._core.engine.kernels import tiles
from corank._core.engine.kernels.jit import fitting_kernel
from corank._core.engine.search import can_count, search_for, search_nearest
from corank._core.engine.search.swept import Found, Search, SortedSearch
from corank._core.engine.sources import source_for
from corank._core.engine.sources.base import DistanceSource
from corank._core.engine.sources.dense import DenseSource
from corank._core.engine.threads import Scratch, in_order, split, split_evenly
from corank._core.errors import InputError
from corank._core.spaces.spaces import ListSpace, Space, has_means

_TRUSTED = 2.0**26  # times its error bound, from which a filter's value stands
_PARALLEL = 1e-14  # what rounding leaves of the cosine distance between copies
_BLOCK_PAIRS = 1 << 20


def nearest(space: Space, k: int, threads: int, rows: Array | None = None) -> Array:
    """The k nearest points of these queries or of all, as [query, rank - 1].

    In a space without queries, `rows` are points.
    """
    rows = np.arange(space.n_queries or 0) if rows is None else rows
    if isinstance(space, ListSpace):
        return np.asarray(space.values[rows, :k], np.int64)
    no_one = np.zeros((len(rows), 0), np.int64)
    parts = [found.nearest.points for found in _find(space, rows, k, no_one, threads)]
    return np.concatenate(parts, dtype=np.int64)


def ranks_of(space: Space, chosen: Array, threads: int) -> Array:
    """The rank of each of chosen[q] among the neighbours of query q."""
    queries = np.arange(len(chosen))
    return np.concatenate([found.ranks for found in _find(space, queries, 0, chosen, threads)])


def _find(space: Space, rows: Array, k: int, chosen: Array, threads: int) -> list[Found]:
    source = source_for(space)
    scratch = Scratch()
    queries = np.arange(len(chosen))
    places = rows if space.n_queries is None else rows + space.n - 1
    search: Search = SortedSearch(source)
    if can_count([source], chosen.shape[1] // 2):  # only one space is counted here, and not two
        search = search_for(source, len(queries))

    def find(block: Array) -> Found:
        return search.find(places[block], k, chosen[block], scratch)

    return list(in_order(find, split_evenly(queries, search.block_rows, threads), threads))


def ranks_of_neighbours(
    chosen_in: DistanceSource, ranked_in: DistanceSource, k: int, threads: int
) -> Array:
    """The ranks in `ranked_in` of each point's k nearest in `chosen_in`."""
    rows = np.arange(chosen_in.n)
    scratch = Scratch()
    choosing = search_for(chosen_in, len(rows))
    blocks = split_evenly(rows, choosing.block_rows, threads)
    found = list(in_order(lambda block: choosing.nearest(block, k, scratch), blocks, threads))
    return ranks_of_chosen(ranked_in, np.concatenate([near.points for near in found]), threads)


def ranks_of_chosen(ranked_in: DistanceSource, chosen: Array, threads: int) -> Array:
    """The rank of each of chosen[i] among the neighbours of the point i."""
    rows = np.arange(ranked_in.n)
    scratch = Scratch()
    is_counted = can_count([ranked_in], chosen.shape[1])
    ranking = search_for(ranked_in, len(rows)) if is_counted else SortedSearch(ranked_in)
    if is_counted and isinstance(ranked_in, DenseSource) and not ranking.skips_most(chosen):
        tile_kernel = ranked_in.screen(np.float32)

        def measure(block: Array) -> Targets:
            return Targets.measure(ranked_in, tile_kernel, tile_kernel.probe(block), chosen[block])

        parts = in_order(measure, split(rows, TILE_ROWS), threads)
        targets = Targets(*map(np.concatenate, zip(*parts, strict=True)))
        return ranks_by_symmetry(ranked_in, tile_kernel, targets, threads)
    blocks = split_evenly(rows, ranking.block_rows, threads)
    ranks = in_order(lambda block: ranking.ranks(block, chosen[block], scratch), blocks, threads)
    return np.concatenate(list(ranks))


@fitting_kernel
def _convert(values: Array, limits: Array, factor: float, root: bool, doubts: Array) -> None:
    """Turn the values into lengths, in place.

    Those below their row's limit are counted in `doubts`, and become -1.
    """
    for r in range(len(limits)):
        row = values[r]
        limit = limits[r]
        count = 0
        for j in range(len(row)):
            value = row[j]
            count += value < limit
            length = np.sqrt(value * factor) if root else value * factor
            row[j] = -1.0 if value < limit else length
        doubts[r] = count


class Lengths:
    """Tiles of distances, in units of `scale`: a power of two that keeps their squares in range.

    They are right to seven digits, or with `exact` to the last. Equal points are 0 apart.
    """

    def __init__(self, space: Space, *, exact: bool = False) -> None:
        self.space = space
        self.n = space.n
        self.source = source_for(space)
        metric = space.metric
        if metric.is_similarity:
            raise InputError(
                f"The {metric.name} product orders neighbours, but it is no distance, and "
                "distances are needed here. Use cosine or euclidean."
            )
        self._root = metric.is_euclidean
        self._angular = metric.angular
        self._to_distance = metric.to_distance
        self._tile_kernel = self.source.exact
        self._factor = 1.0
        shift = -math.frexp(self.tile(np.zeros(1, np.int64)).max())[1]
        self._factor = math.ldexp(1.0, min(2 * shift if self._root else shift, 1000))
        shift = (math.frexp(self._factor)[1] - 1) // (1 + self._root)
        if has_means(space) and metric.sums_differences:
            shift += int(space.exponent)
        self.scale = math.ldexp(1.0, min(-shift, 1023))
        if not exact:
            self._tile_kernel = self.source.screen(np.float64)

    def tile(self, rows: Array, start: int = 0, stop: int | None = None) -> Array:
        """The distances from `rows` to the points `start`, a multiple of ALIGN, to `stop`."""
        return self.padded(rows, start, stop)[:, : (stop or self.n) - start]

    def padded(self, rows: Array, start: int = 0, stop: int | None = None) -> Array:
        """The distances of `tile`, contiguous for a kernel, with columns to spare."""
        stop = stop or self.n
        tile_kernel = self._tile_kernel
        if not self.source.windowed and (start, stop) != (0, self.n):
            return np.ascontiguousarray(self.padded(rows)[:, start:stop])
        out = np.empty((tiles.round_up(len(rows), tiles.ROWS), tiles.round_up(stop - start)))
        probe = tile_kernel.probe(rows)
        tile_kernel.fill(probe, start, stop, out)
        out = out[: len(rows)]
        own = np.flatnonzero((rows >= start) & (rows < stop))
        out[:, stop - start :] = out[own, rows[own] - start] = np.inf
        if self._to_distance:
            out = self._to_distance(out)
        doubts = np.empty(len(rows), np.int64)
        _convert(
            out, _TRUSTED * probe.absolute, self._factor / tile_kernel.unit, self._root, doubts
        )
        if len(unsure := np.flatnonzero(doubts)):
            r, c = np.nonzero(out[unsure] < 0)
            out[unsure[r], c] = self.between(rows[unsure[r]], c + start)
        if self._angular:
            out[out < _PARALLEL * self._factor] = 0.0
        out[:, stop - start :] = out[own, rows[own] - start] = 0.0
        return out

    def blocks(self, rows: Array) -> list[Array]:
        """Pieces of `rows` whose tiles are of a handy size."""
        return split(rows, tiles.ROWS * min(max(_BLOCK_PAIRS // self.n // tiles.ROWS, 4), 40))

    def nearest(self, k: int, threads: int) -> tuple[Array, Array]:
        """Each point's k nearest others in no order, and their distances."""
        rows = np.arange(self.n)
        if can_count([self.source], k):
            points = search_nearest(self.source, rows, k, threads)
            return points, self.between(np.repeat(rows, k), points.ravel()).reshape(-1, k)

        def select(block: Array) -> tuple[Array, Array]:
            tile = self.tile(block)
            tile[np.arange(len(block)), block] = np.inf
            points = np.argpartition(tile, k - 1, axis=1)[:, :k].copy()
            return points, np.take_along_axis(tile, points, axis=1)

        found, lengths = zip(*in_order(select, self.blocks(rows), threads), strict=True)
        return np.vstack(found), np.vstack(lengths)

    def between(self, i: Array, j: Array) -> Array:
        """The distances of single pairs, from the points `i` to the points `j`."""
        values = self.source.pairs(i, j)
        values = (self._to_distance(values) if self._to_distance else values) * self._factor
        if self._angular:
            values[values < _PARALLEL * self._factor] = 0.0
        return np.sqrt(values) if self._root else values
