"""Points that a map puts among strangers, far more than it does the points around them.

The null model is the map's own ordinary error: what it does to a point's neighbours in the data,
and to its neighbours on the map. So a map that blurs everything alike has no misplaced points.
"""

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.clusters import at_most

_REFERENCES = 1000  # points, among which a rank is estimated
_NEAR = 0.01  # of all points: ranks below this share are all alike
_FARTHER = 2.2  # times the ordinary error, at least
_DEVIATIONS = 3.3  # one point in 2,000 passes this by chance


def find_misplaced(
    points: Array, places: Array, in_data: Array, in_map: Array, rng: np.random.Generator
) -> Array:
    """`in_data` and `in_map` are each point's neighbours."""
    references = at_most(len(points), _REFERENCES, rng)
    floor = _NEAR + in_data.shape[1] / len(points)
    strangers = _median_rank(points, in_map, references) + floor
    thrown = _median_rank(places, in_data, references) + floor
    errors = np.log(strangers * thrown) / 2
    ordinary = np.maximum(*(np.median(errors[near], axis=1) for near in (in_data, in_map)))
    excess = errors - ordinary
    spread = np.subtract(*np.quantile(excess, [0.75, 0.25])) / 1.349
    stands_out = excess > max(np.log(_FARTHER), np.median(excess) + _DEVIATIONS * spread)
    # A point on a border, or in a tiny island, still has some of its own around it.
    kept = np.sum(in_data[:, :, None] == in_map[:, None], axis=(1, 2))
    return stands_out & (kept <= 1 + in_data.shape[1] ** 2 / len(points))


def _median_rank(points: Array, others: Array, references: Array) -> Array:
    """The share of all points that are nearer to each point than the median of its `others`."""
    anchors = points[references]
    norms, shares = np.sum(anchors**2, axis=1), np.empty(len(points))
    for rows in row_blocks(len(points), max(len(anchors), others.shape[1] * points.shape[1])):
        own = points[rows]
        squares = np.median(np.sum((points[others[rows]] - own[:, None]) ** 2, axis=2), axis=1)
        limits = squares - np.sum(own**2, axis=1)
        shares[rows] = np.count_nonzero(norms - 2 * own @ anchors.T < limits[:, None], axis=1)
    return shares / len(anchors)
