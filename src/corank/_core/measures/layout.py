"""Measures of the overall layout: of random pairs, triplets, and the classes' means and sizes.

Correlations are None, not NaN, where one side is constant.
"""

from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.sources.base import DistanceSource
from corank._core.linear import class_sums, sample_rows
from corank._core.problem import Labels
from corank._core.spaces.metrics import distances_between
from corank._core.spaces.spaces import Space, has_means

PAIRS = 40_000
_MOST_ANCHORS = 4000
_MOST_OTHERS = 40
MOST_CLASSES = 1000  # the largest ones have centroids
FEWEST_CLASSES = 3
_FEWEST_MEMBERS = 5
_HANDFUL = 15  # points; a smaller class among far larger ones loses weight
_ALIKE = 0.1**2  # sizes that differ by under a tenth count as equal
_BINS = 64


def spearman(first: Array, second: Array, weights: Array | None = None) -> float | None:
    """Spearman's correlation, or None where one side is constant.

    A pair of weight 2 counts as if it stood there twice.
    """
    weights = np.ones(len(first)) if weights is None else weights
    x, y = (_centred_ranks(values, weights) * np.sqrt(weights) for values in (first, second))
    if len(first) < 2 or np.all(first == first[0]) or np.all(second == second[0]):
        return None
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def _centred_ranks(values: Array, weights: Array) -> Array:
    """The weighted ranks, less their mean. Equal values share the mean of their ranks."""
    groups = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(groups, weights)
    return (np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2)[groups]


class Pairs(NamedTuple):
    """Some rows, each with a few different points."""

    anchors: Array
    others: Array

    def measure(self, source: DistanceSource) -> Array:
        each = self.others.shape[1]
        return source.pairs(np.repeat(self.anchors, each), self.others.ravel()).reshape(-1, each)


def draw_pairs(n_points: int, n_queries: int | None, rng: np.random.Generator) -> Pairs:
    """Draw random rows, each with a few other points. Up to 41 points, these are all pairs."""
    anchors = sample_rows(n_queries or n_points, _MOST_ANCHORS, rng)
    choices = n_points - (n_queries is None)
    each = min(PAIRS // len(anchors), _MOST_OTHERS, choices)
    # Sorted draws, each moved up by its place, are distinct; turned round a circle they are even.
    steps = np.sort(rng.integers(choices - each + 1, size=(len(anchors), each))) + np.arange(each)
    others = (steps + rng.integers(choices, size=(len(anchors), 1))) % choices
    if n_queries is not None:
        return Pairs(anchors + n_points, others)
    return Pairs(anchors, others + (others >= anchors[:, None]))


def triplet_accuracy(in_data: Array, in_embedding: Array) -> float:
    """The share of triplets (anchor, j, k) in which the same of j and k is the nearer.

    A tie in one space alone counts half.
    """
    j, k = np.triu_indices(in_data.shape[1], 1)
    a, b = (
        (x[:, j] > x[:, k]).view(np.int8) - (x[:, j] < x[:, k]) for x in (in_data, in_embedding)
    )
    return float(1 - abs(a - b).mean() / 2)


def centroid_distances(space: Space, labels: Labels | None) -> Array | None:
    """The distances between the means of the classes, or None where there are none to compare.

    They are in the space's metric. For angles, the means are those of unit vectors.
    """
    if labels is None or not has_means(space):
        return None
    sizes = labels.sizes
    kept = _with_centroids(labels)
    if len(kept) < FEWEST_CLASSES:
        return None
    place = np.full(len(sizes) + 1, -1)
    place[kept] = np.arange(len(kept))
    sums = np.zeros((len(kept), space.n_features))
    for rows in space.blocks(1 << 20):
        points = space.take(rows)
        if space.metric.angular:
            points = points / np.linalg.norm(points, axis=1, keepdims=True)
        sums += class_sums(points, place[labels.codes[rows]], len(kept))
    means = sums / sizes[kept, None]
    distances = distances_between(space.metric, means, means)[np.triu_indices(len(kept), 1)]
    return distances if np.isfinite(distances).all() else None  # a mean may have no direction


def _with_centroids(labels: Labels) -> Array:
    sizes = labels.sizes
    return np.argsort(-sizes, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(sizes))]


def centroid_correlation(
    first: Array | None, second: Array | None, labels: Labels | None
) -> float | None:
    """The rank correlation of two spaces' `centroid_distances`.

    A map cannot place a handful of points, so such a class weighs little.
    """
    if first is None or second is None or labels is None:
        return None
    sizes = labels.sizes[_with_centroids(labels)]
    typical = sizes @ sizes / sizes.sum()  # the size of a random point's class
    weights = np.minimum(sizes / min(_HANDFUL, typical / 4), 1) ** 4
    return spearman(first, second, np.outer(weights, weights)[np.triu_indices(len(weights), 1)])


def size_agreement(first: Array, second: Array, codes: Array) -> float | None:
    """How well two spaces agree on the sizes of the classes, from -1 to 1.

    A class's size is the median distance of its points to their K-th neighbour, which leaves out
    the differences within it.
    """
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    groups = [rows for rows in groups if codes[rows[0]] >= 0 and len(rows) >= _FEWEST_MEMBERS]
    if len(groups) < FEWEST_CLASSES:
        return None
    a, b = (np.array([np.median(radii[rows]) for rows in groups]) for radii in (first, second))
    if min(a.min(), b.min()) <= 0:
        return None
    # Lin's concordance of the logarithms: it is low also where the order of sizes is right,
    # but their ratios are not.
    a, b = (np.log(x) - np.log(x).mean() for x in (a, b))
    return float(np.clip((2 * a @ b + _ALIKE * len(a)) / (a @ a + b @ b + _ALIKE * len(a)), -1, 1))


def shepard_counts(in_data: Array, in_embedding: Array) -> tuple[Array, Array]:
    """Pairs of distances in square bins, [data, embedding], and each side's range."""
    both = np.nan_to_num([in_data.ravel(), in_embedding.ravel()])
    ranges = np.column_stack([both.min(axis=1).clip(max=0), both.max(axis=1)])
    widths = np.diff(ranges / _BINS)
    bins = (both / _BINS - ranges[:, :1] / _BINS) / np.where(widths > 0, widths, 1) * _BINS
    rows, columns = bins.astype(np.int64).clip(0, _BINS - 1)
    return np.bincount(rows * _BINS + columns, minlength=_BINS**2).reshape(_BINS, _BINS), ranges
