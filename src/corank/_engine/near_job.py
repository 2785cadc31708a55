"""The job of a quick estimate: exact nearest neighbours, and estimates of all farther ranks."""

from collections.abc import Iterator

import numpy as np

from corank._base.arrays import Array
from corank._engine.job import Job, Ranked
from corank._engine.kernels.sorting import index_type
from corank._engine.sources import DistanceSource

_ANCHORS = 2000  # random points for each row. A rank's error is then under 1% of all points.


class NearJob(Job):
    """A poor map's neighbours lie far off in the data, and counting up to those costs most.

    Each row has anchors of its own, so the error shows in the spread of the rows.
    """

    def _by_counting(self, rows: Array) -> Iterator[Ranked]:
        request = self.request
        index = index_type(self.request.n)
        draws = (np.random.default_rng([request.ties.seed, row]) for row in rows.tolist())
        anchors = np.array([np.sort(rng.integers(request.n, size=_ANCHORS)) for rng in draws])
        in_data, *in_maps = (
            one.nearest(rows, request.depth, self._scratch) for one in self._searches
        )
        ladder = _ladder(self.sources[0], rows, anchors)
        for source, on_map in zip(self.sources[1:], in_maps, strict=True):
            ours = np.ascontiguousarray(in_data.points)
            theirs = np.ascontiguousarray(on_map.points)
            l_of_k = self._ranks(source, rows, ours, theirs, _ladder(source, rows, anchors))
            k_of_l = self._ranks(self.sources[0], rows, theirs, ours, ladder)
            ties = np.column_stack([in_data.tied.sum(axis=1), on_map.tied.sum(axis=1)])
            yield Ranked(l_of_k.astype(index), k_of_l.astype(index), ties, (ours, theirs))

    def _ranks(
        self, source: DistanceSource, rows: Array, chosen: Array, nearest: Array, ladder: Array
    ) -> Array:
        """Of the chosen points in one space, whose `nearest` are known."""
        n = self.request.n
        depth = self.request.depth
        distances = _distances(source, rows, chosen)
        nearer = np.array(list(map(np.searchsorted, ladder, distances)))
        estimates = np.clip(np.rint(nearer * (n / _ANCHORS)), depth + 1, n - 1).astype(np.int64)
        is_same = chosen[:, :, None] == nearest[:, None]
        return np.where(is_same.any(axis=2), is_same.argmax(axis=2) + 1, estimates)


def _distances(source: DistanceSource, rows: Array, points: Array) -> Array:
    flat = source.pairs(np.repeat(rows, points.shape[1]), points.ravel().astype(np.int64))
    return flat.reshape(points.shape)


def _ladder(source: DistanceSource, rows: Array, anchors: Array) -> Array:
    return np.sort(_distances(source, rows, anchors), axis=1)
