"""Distances along the data: the shortest paths through the graph of near neighbours.

A map that unrolls a sheet keeps these, and not the straight lines.
"""

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.queries import Lengths
from corank._core.linear import sample_rows
from corank._core.spaces.spaces import ListSpace, Space

NEIGHBOURS = 10
_MOST_POINTS = 5000
_LANDMARKS = 200
_PAIRS = 500  # for each landmark


class PathOrder:
    """Triplets of a landmark and two points, with which of the two is nearer along the data."""

    def __init__(self, space: Space, threads: int) -> None:
        self._order = np.zeros(0)
        if isinstance(space, ListSpace) or space.metric.is_similarity or space.n < 3 * NEIGHBOURS:
            return
        rng = np.random.default_rng(0)
        self._rows = sample_rows(space.n, _MOST_POINTS, rng)
        n = len(self._rows)
        self._landmarks = sample_rows(n, _LANDMARKS, rng)
        # Two different points, neither of which is the landmark.
        first = rng.integers(n - 1, size=(len(self._landmarks), _PAIRS))
        second = (first + rng.integers(1, n - 1, size=first.shape)) % (n - 1)
        self._pairs = [(self._landmarks[:, None] + 1 + steps) % n for steps in (first, second)]
        lengths = Lengths(space.of_rows(self._rows))
        self._order = self._signs(_along(lengths, self._landmarks, threads))

    def accuracy(self, embedding: Space) -> float | None:
        """How often the same point is the nearer one on the map. A tie in one space counts half."""
        if not len(self._order) or isinstance(embedding, ListSpace):
            return None
        if embedding.metric.is_similarity:
            return None
        on_map = Lengths(embedding.of_rows(self._rows)).tile(self._landmarks)
        return float(1 - abs(self._order - self._signs(on_map)).mean() / 2)

    def _signs(self, distances: Array) -> Array:
        first, second = (np.take_along_axis(distances, points, axis=1) for points in self._pairs)
        return np.asarray(np.sign(first - second))


def _along(lengths: Lengths, landmarks: Array, threads: int) -> Array:
    """[landmark, point]. Points that no path reaches come last, in the order of straight lines."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    points, steps = lengths.nearest(NEIGHBOURS, threads)
    starts = np.arange(0, points.size + 1, NEIGHBOURS, dtype=np.int32)
    graph = csr_array(
        (steps.ravel() + 1e-300, points.ravel().astype(np.int32), starts), (lengths.n,) * 2
    )
    paths = dijkstra(graph, directed=False, indices=landmarks)
    is_reached = np.isfinite(paths)
    return np.where(is_reached, paths, paths[is_reached].max() + lengths.tile(landmarks))
