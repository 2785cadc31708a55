"""Steadiness and cohesiveness (Jeon, Ko, Jo, Kim and Seo, 2021), with the defaults of ZADU.

A random walk gathers a group in one space. The other space cuts it into clusters, and the score
falls with how much farther apart those are there.
"""

from collections import deque

import numpy as np
from scipy.sparse import csr_array

from corank._base.arrays import Array

_WALKS = 150
_STEPS = 0.3  # of the points, in a walk
_OFFSET = 0.1  # a distance is 1 / (similarity + this)
_SMALLEST_CLUSTER = 5


def shared_neighbours(neighbours: Array) -> Array:
    """[point, point], from 0 to 1. A shared neighbour counts more the nearer it is to both."""
    n, k = neighbours.shape
    weights = np.tile(np.arange(k + 1.0, 1, -1), n)
    ranked = csr_array((weights, neighbours.ravel(), np.arange(n + 1) * k), (n, n))
    similarity = (ranked @ ranked.T).toarray()
    np.fill_diagonal(similarity, 0)
    return np.asarray(similarity / (similarity.max() or 1))


def holding_together(
    neighbours: Array, here: Array, there: Array, rng: np.random.Generator
) -> float:
    """1 if the groups of one space stay whole in the other. `here` and `there` are similarities."""
    worst = np.max(1 / (there + _OFFSET) - 1 / (here + _OFFSET))
    chances = np.take_along_axis(here, neighbours, axis=1)
    if worst <= 0 or not len(starts := np.flatnonzero(chances.any(axis=1))):
        return 1.0
    distortion = weight = 0.0
    for start in rng.choice(starts, _WALKS).tolist():
        group = np.ix_(*[_walk(start, neighbours, chances, rng)] * 2)
        belongs = _clusters(there[group])
        pairs = np.outer(*[belongs.sum(axis=1)] * 2)
        near, far = (
            1 / (belongs @ one[group] @ belongs.T / pairs + _OFFSET) for one in (here, there)
        )
        is_farther = np.triu(far > near, 1)
        distortion += np.sum(((far - near) * pairs)[is_farther]) / worst
        weight += pairs[is_farther].sum()
    return float(1 - distortion / weight) if weight else 1.0


def _walk(start: int, neighbours: Array, chances: Array, rng: np.random.Generator) -> Array:
    """At least two points. Each neighbour is visited with its similarity as the chance."""
    while True:
        visited = [start]
        waiting = deque([start])
        while waiting and len(visited) <= max(int(_STEPS * len(neighbours)), 1):
            point = waiting.popleft()
            reached = neighbours[point, rng.random(neighbours.shape[1]) < chances[point]].tolist()
            visited += reached
            waiting += reached
        if len(visited) > 1:
            return np.unique(visited)


def _clusters(similarity: Array) -> Array:
    """[cluster, point]: 1 where it belongs. A point that HDBSCAN leaves out is its own cluster."""
    from sklearn.cluster import HDBSCAN

    codes = np.full(len(similarity), -1)
    if len(similarity) > _SMALLEST_CLUSTER:
        distances = 1 / (similarity + _OFFSET)
        np.fill_diagonal(distances, 0)
        codes = HDBSCAN(
            min_cluster_size=_SMALLEST_CLUSTER,
            min_samples=_SMALLEST_CLUSTER + 1,  # scikit-learn counts the point itself
            metric="precomputed",
            allow_single_cluster=True,
            copy=False,
        ).fit_predict(distances)
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return np.asarray(np.unique(codes)[:, None] == codes, np.float64)
