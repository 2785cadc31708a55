"""The data, cut into more pieces than it has populations."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from corank._base.arrays import Array
from corank._base.clusters import class_sums, k_means, nearest_centres
from corank._base.graphs import graph_of
from corank._base.principal import leading_vectors

_SMALLEST = 20  # points, on average
_SMOOTHING, _LINKED = 8, 6  # neighbours
_AXES = 6
_FEWEST = 7  # points that are split off a piece
_TWO_GROUPS = 0.17  # of the variance along a line is left by a cut. A uniform piece leaves 0.25.


@dataclass(frozen=True, eq=False)
class Pieces:
    codes: Array  # each row's piece
    points: Array  # by piece, and within each in random order
    starts: Array  # of each piece in `points`, and the end
    centres: Array
    radii: Array  # the root mean square of the distances to the centre

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def points_of(self, pieces: Array, share: float) -> Array:
        """That share of each piece's points, at random."""
        sizes = np.ceil(share * self.sizes[pieces]).astype(np.int64)
        offsets = np.repeat(self.starts[pieces] + sizes - sizes.cumsum(), sizes)
        return self.points.take(np.arange(sizes.sum()) + offsets, axis=0)


def cut_into_pieces(points: Array, neighbours: Array, rng: np.random.Generator) -> Pieces:
    """Each point goes where the mean of its neighbours does.

    In many columns noise hides a small group from k-means. Those means have less of it.
    """
    smooth = points.copy()
    for column in neighbours[:, :_SMOOTHING].T:
        smooth += points[column]
    smooth /= 1 + neighbours[:, :_SMOOTHING].shape[1]
    smooth -= smooth.mean(axis=0)
    number = max(round(len(points) / max(_SMALLEST, math.sqrt(len(points)))), 3)
    found = nearest_centres(smooth, k_means(smooth, number, rng, max_rounds=12)[0])
    found = _split_further(_apart_in_graph(found, neighbours), points, smooth)
    _, codes, sizes = np.unique(found, return_inverse=True, return_counts=True)
    centres = class_sums(points, codes, len(sizes)) / sizes[:, None]
    squares = np.bincount(codes, np.sum((points - centres[codes]) ** 2, axis=1))
    order = np.lexsort((rng.random(len(points)), codes))
    return Pieces(codes, points[order], np.r_[0, sizes.cumsum()], centres, np.sqrt(squares / sizes))


def _apart_in_graph(codes: Array, neighbours: Array) -> Array:
    """Data may have more clusters than k-means has pieces. No neighbour leads out of those."""
    n, near = len(codes), neighbours[:, :_LINKED]
    rows, ranks = np.nonzero(codes[near] == codes[:, None])
    graph = graph_of(rows, near[rows, ranks], n)
    parts = connected_components(graph, directed=False)[1]
    # A crumb goes where its nearest neighbour in a larger part is, if it has one.
    is_whole = np.bincount(parts)[parts] >= _FEWEST
    hosts = np.c_[np.arange(n), neighbours]
    host = hosts[np.arange(n), is_whole[hosts].argmax(axis=1)]
    return np.where(is_whole[host], parts[host], n + codes)


def _split_further(codes: Array, points: Array, smooth: Array) -> Array:
    """Cuts each piece that is two groups along one of its longest axes, again and again."""
    waiting, final = [np.flatnonzero(codes == code) for code in np.unique(codes)], codes.copy()
    number = 0
    while waiting:
        rows = waiting.pop()
        if len(rows) >= 2 * _FEWEST:
            centred = smooth[rows] - smooth[rows].mean(axis=0)
            along = points[rows] @ leading_vectors(centred.T @ centred, _AXES)[1].T
            along = (along - along.mean(axis=0)) / np.maximum(along.std(axis=0), 1e-12)
            before = np.arange(_FEWEST, len(rows) - _FEWEST + 1)[:, None]
            sums = np.cumsum(np.sort(along, axis=0), axis=0)[before[:, 0] - 1]
            explained = sums**2 / (before * (len(rows) - before))
            if explained.max() > 1 - _TWO_GROUPS:
                place, axis = np.unravel_index(explained.argmax(), explained.shape)
                waiting += np.split(rows[np.argsort(along[:, axis])], before[place])
                continue
        final[rows], number = number, number + 1
    return final
