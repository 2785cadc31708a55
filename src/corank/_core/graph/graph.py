"""The graph of each point's nearest neighbours, on which connectivity is measured."""

from functools import cached_property

import numpy as np
import scipy

from corank._core.arrays import Array, graph_of, is_sparse, row_blocks
from corank._core.engine.sources import source_for
from corank._core.graph.tuning import NEIGHBOURS
from corank._core.spaces.spaces import Space, has_rows

_MANY_POINTS = 400


class Graph:
    def __init__(self, neighbours: Array) -> None:
        """Make the graph from `neighbours`, which is [point, rank - 1] -> point."""
        self.neighbours = neighbours
        self.n, self.k = neighbours.shape

    @classmethod
    def of_map(cls, places: Array) -> "Graph":
        near = scipy.spatial.cKDTree(places).query(places, min(NEIGHBOURS + 1, len(places)))[1]
        # Among points at one place, a point need not be its own first.
        own_last = np.argsort(near == np.arange(len(near))[:, None], axis=1, kind="stable")
        return cls(np.take_along_axis(near, own_last[:, :-1], axis=1))

    @cached_property
    def _ranks(self) -> "scipy.sparse.csr_array":
        points = np.repeat(np.arange(self.n), self.k)
        ranks = np.tile(np.arange(1, self.k + 1, dtype=np.int8), self.n)
        return graph_of(points, self.neighbours.ravel(), self.n, ranks)

    @cached_property
    def mutual(self) -> "scipy.sparse.csr_array":
        """The links that both ends chose. Each holds the least k at which they both do."""
        chosen = self._ranks
        chosen_by = self._ranks.T.tocsr()
        return chosen.maximum(chosen_by).multiply(chosen.minimum(chosen_by) > 0).tocsr()

    @cached_property
    def step(self) -> "scipy.sparse.csr_array":
        """One step of a random walk along the links that either end chose."""
        chosen = (self._ranks > 0).astype(np.float64)
        links = (chosen + chosen.T).tocsr()
        links.data /= np.repeat(links.sum(axis=1), np.diff(links.indptr))
        return links


def links_of(matrix: "scipy.sparse.csr_array", points: Array) -> tuple[Array, Array, Array]:
    """For each link of these points: the place of its start among them, its end, and its value.

    SciPy's own slicing does the same. It is faster for many points, but slow to start.
    """
    starts = matrix.indptr[points]
    counts = matrix.indptr[points + 1] - starts
    places = np.repeat(np.arange(len(points)), counts)
    if len(points) > _MANY_POINTS:
        rows = matrix[points]
        return places, rows.indices, rows.data
    entries = np.arange(len(places)) + np.repeat(starts - np.cumsum(counts) + counts, counts)
    return places, matrix.indices[entries], matrix.data[entries]


def members(codes: Array) -> list[Array]:
    """The points of each group, rising. Those of a negative code are in none."""
    order = np.argsort(codes, kind="stable")
    ends = np.searchsorted(codes[order], np.arange(codes.max() + 2))
    return np.split(order, ends)[1:-1]


def by_size(codes: Array) -> Array:
    """The same groups, numbered from the largest. Of two equal ones, that of the first point."""
    _, firsts, groups, sizes = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((firsts, -sizes)))[groups]


def row_keys(space: Space) -> Array:
    """A 64-bit hash of each row. Sums of integers are exact, and so alike in any order."""
    if not has_rows(space):
        source = source_for(space)
        everyone = np.arange(space.n)
        distances = (
            source.pairs(np.full(space.n - 1, i), np.delete(everyone, i)) for i in everyone
        )
        return np.array([_hashed(row, 0).sum() for row in distances])
    if is_sparse(space.values):
        values = space.values
        sums = np.cumsum(np.r_[np.uint64(0), _hashed(values.data, values.indices)])
        return np.diff(sums[values.indptr])
    blocks = row_blocks(space.n, space.n_features, 1 << 15)
    return np.concatenate([keys_of(space.raw(rows)) for rows in blocks])


def keys_of(points: Array) -> Array:
    return np.asarray(_hashed(points, np.arange(points.shape[1])).sum(axis=1))


def _hashed(values: Array, columns: Array | int) -> Array:
    """Hash each value with its column, by the finaliser of SplitMix64.

    Zero gives 0, so sparse and dense rows have the same key.
    """
    bits = (np.asarray(values, np.float64) + 0.0).view(np.uint64)
    for factor, shift in ((0xBF58476D1CE4E5B9, 30), (0x94D049BB133111EB, 27)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
        bits *= 2 * np.asarray(columns, np.uint64) + np.uint64(1)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
