"""The job of a quick estimate: each row's nearest exactly, and their far ranks from anchors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.job import Job, RankedBlock
from corank._core.engine.kernels.sorting import index_type
from corank._core.engine.search.swept import Search, SortedSearch
from corank._core.engine.sources.base import DistanceSource

_ANCHORS = 2000  # random points for each row. A rank's error is then under 1% of all points.


class _Draws(NamedTuple):
    """Each row has its own, so that their error shows in the spread of the rows."""

    anchors: Array  # [row, anchor]
    fractions: Array  # [row, 1], by which estimates are rounded up or down without a bias


class _Ladder(NamedTuple):
    """What is known of some rows in one space."""

    source: DistanceSource
    nearest: Array
    rungs: Array  # the anchors' rising distances
    passed: Array  # [row, 1]: the anchors that are no farther than the last of the nearest


class NearJob(Job):
    """A poor map's neighbours lie far off in the data, and counting up to those would cost most."""

    def _search(self, source: DistanceSource) -> Search:
        return super()._search(source) if source.windowed else SortedSearch(source)

    @property
    def _counts(self) -> bool:
        return True

    def _by_counting(self, rows: Array) -> Iterator[RankedBlock]:
        request = self.request
        index = index_type(request.n)
        streams = [np.random.default_rng([request.ties.seed, row]) for row in rows.tolist()]
        draws = _Draws(
            np.array([np.sort(rng.integers(request.n, size=_ANCHORS)) for rng in streams]),
            np.array([rng.random(1) for rng in streams]),
        )
        in_data, *in_maps = (
            one.nearest(rows, request.depth, self._scratch) for one in self._searches
        )
        ours = _ladder(self.sources[0], rows, in_data.points, draws)
        for source, on_map in zip(self.sources[1:], in_maps, strict=True):
            theirs = _ladder(source, rows, on_map.points, draws)
            l_of_k: Array = _ranks(theirs, rows, ours.nearest, draws).astype(index)
            k_of_l: Array = _ranks(ours, rows, theirs.nearest, draws).astype(index)
            ties = np.column_stack([in_data.tied.sum(axis=1), on_map.tied.sum(axis=1)])
            yield RankedBlock(l_of_k, k_of_l, ties, (ours.nearest, theirs.nearest))


def _distances(source: DistanceSource, rows: Array, points: Array) -> Array:
    flat = source.pairs(np.repeat(rows, points.shape[1]), points.ravel().astype(np.int64))
    return flat.reshape(points.shape)


def _ladder(source: DistanceSource, rows: Array, nearest: Array, draws: _Draws) -> _Ladder:
    rungs = np.sort(_distances(source, rows, draws.anchors), axis=1)
    passed = np.sum(rungs <= _distances(source, rows, nearest[:, -1:]), axis=1, keepdims=True)
    return _Ladder(source, np.ascontiguousarray(nearest), rungs, passed)


def _ranks(ladder: _Ladder, rows: Array, chosen: Array, draws: _Draws) -> Array:
    """The ranks of the chosen points: exact among the nearest, and else estimated.

    Only the points beyond the nearest are estimated. An estimate of all, raised to the number that
    is known, would be too high on average.
    """
    n = ladder.source.n
    depth = ladder.nearest.shape[1]
    distances = _distances(ladder.source, rows, chosen)
    nearer = np.array(list(map(np.searchsorted, ladder.rungs, distances)))
    between = np.maximum(nearer - ladder.passed, 0) * (n / _ANCHORS)
    estimates = np.minimum(depth + 1 + np.floor(between + draws.fractions), n - 1)
    is_same = chosen[:, :, None] == ladder.nearest[:, None]
    return np.where(is_same.any(axis=2), is_same.argmax(axis=2) + 1, estimates)
