"""Points that a map puts among strangers, far more than it does the points around them.

The null model is the map's own ordinary error: what it does to a point's neighbours in the data,
and to its neighbours on the map. So a map that blurs everything alike has no misplaced points.
"""

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.clusters import sample_rows
from corank._engine.threads import in_order

_REFERENCES = 1000  # points, among which a rank is estimated
_LEVELS = 64  # of ranks that are told apart
_NEAR = 0.01  # of all points: ranks below this share are all alike
_FARTHER = 2.0  # times the ordinary error, at least
_DEVIATIONS = 2.6  # one point in 200 passes this by chance


def find_misplaced(
    points: Array,
    places: Array,
    in_data: Array,
    in_map: Array,
    rng: np.random.Generator,
    threads: int,
) -> Array:
    """`in_data` and `in_map` are each point's neighbours."""
    references = sample_rows(len(points), _REFERENCES, rng)
    floor = _NEAR + in_data.shape[1] / len(points)
    strangers = np.log(_ranks(points, in_map, references, threads) + floor).mean(axis=1)
    thrown = np.log(_ranks(places, in_data, references, threads) + floor).mean(axis=1)
    errors = (strangers + thrown) / 2
    ordinary = np.maximum(*(np.median(errors[near], axis=1) for near in (in_data, in_map)))
    excess = errors - ordinary
    spread = np.subtract(*np.quantile(excess, [0.75, 0.25])) / 1.349
    stands_out = excess > max(np.log(_FARTHER), np.median(excess) + _DEVIATIONS * spread)
    # A point on a border, or in a tiny island, still has some of its own around it.
    kept = np.sum(in_data[:, :, None] == in_map[:, None], axis=(1, 2))
    return stands_out & (kept <= 1 + in_data.shape[1] ** 2 / len(points))


def _ranks(points: Array, others: Array, references: Array, threads: int) -> Array:
    """For each point and each of its `others`, about the share of all points that are nearer."""
    anchors = points[references]
    norms = np.sum(anchors**2, axis=1)
    levels = np.unique(np.geomspace(1, len(anchors), _LEVELS).round().astype(np.int64))

    def nearer(rows: slice) -> Array:
        own, theirs = points[rows], points[others[rows]]
        # Both lack the point's own squared norm, which changes no order.
        ladder = np.sort(norms - 2 * own @ anchors.T, axis=1)[:, levels - 1]
        squares = np.einsum("ijk,ijk->ij", theirs, theirs - 2 * own[:, None])
        return np.r_[0, levels][np.sum(ladder[:, None] < squares[..., None], axis=2)]

    blocks = row_blocks(len(points), max(len(anchors), others.shape[1] * points.shape[1]))
    return np.concatenate(list(in_order(nearer, blocks, threads))) / len(anchors)
