"""The data, cut into more pieces than it has populations."""

import math
from dataclasses import dataclass

import numpy as np

from corank._base.arrays import Array
from corank._base.clusters import class_sums, k_means, nearest_centres

_SMALLEST = 20  # points, on average
_SMOOTHING = 8  # neighbours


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

    def rows_of(self, pieces: Array) -> Array:
        sizes = self.sizes[pieces]
        return np.arange(sizes.sum()) + np.repeat(self.starts[pieces + 1] - sizes.cumsum(), sizes)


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
    _, codes, sizes = np.unique(found, return_inverse=True, return_counts=True)
    centres = class_sums(points, codes, len(sizes)) / sizes[:, None]
    squares = np.bincount(codes, np.sum((points - centres[codes]) ** 2, axis=1))
    order = np.lexsort((rng.random(len(points)), codes))
    return Pieces(codes, points[order], np.r_[0, sizes.cumsum()], centres, np.sqrt(squares / sizes))
