"""What follows from each layer's nearest neighbours, which are found once."""

import math
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array, row_blocks
from corank._core.engine.queries import Lengths, ranks_of_chosen
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.spaces.spaces import PointSpace
from corank.dimension.survey import calibrated

_INNER = 8  # the dimension is read between this neighbour and the one of twice its rank


class Near(NamedTuple):
    points: Array  # [row, rank - 1], up to K
    dimension: float
    hubness: float
    crowded: float  # the share of the rows that have K copies or more


def near_in(space: PointSpace, k: int, threads: int) -> Near:
    n = space.n
    rows = np.arange(n)
    inner = min(_INNER, (n - 1) // 2)
    points = search_nearest(source_for(space), rows, max(k, 2 * inner), threads)
    hubness = _skewness(np.bincount(points[:, :k].ravel(), minlength=n))
    if space.metric.is_similarity:  # a product orders neighbours, but has no lengths
        return Near(points[:, :k], math.nan, hubness, 0.0)
    lengths = Lengths(space)
    near, far, last = (lengths.between(rows, points[:, rank - 1]) for rank in (inner, 2 * inner, k))
    # One less the cosine grows as the square of the distance.
    logs = np.log(far[near > 0] / near[near > 0]) / (2 if space.metric.angular else 1)
    dimension = min(calibrated(logs, inner, n), space.n_features) if len(logs) > n / 2 else math.nan
    return Near(points[:, :k], dimension, hubness, float(np.mean(last == 0)))


def _skewness(counts: Array) -> float:
    deviations = counts - counts.mean()
    variance = np.mean(deviations**2)
    return float(np.mean(deviations**3) / variance**1.5) if variance else 0.0


def shared_neighbours(first: Array, second: Array) -> Array:
    """For each row, the share of its neighbours that both layers have."""
    shared = np.empty(len(first))
    for rows in row_blocks(len(first), 2 * first.shape[1], 1 << 20):
        both = np.sort(np.hstack([first[rows], second[rows]]))
        shared[rows] = np.sum(both[:, 1:] == both[:, :-1], axis=1)
    return shared / first.shape[1]


def imbalances_towards(space: PointSpace, nearest: Array, threads: int) -> Array:
    """The information imbalance from each layer to this one.

    `nearest` is [row, layer], each row's nearest neighbour there.
    """
    ranks = ranks_of_chosen(source_for(space), nearest, threads)
    return np.asarray(2 / space.n * ranks.mean(axis=0))
