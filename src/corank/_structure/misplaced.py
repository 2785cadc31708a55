"""Points that a map puts among the wrong neighbours, far more than it does the points around them.

So a map that blurs everything alike has no misplaced points.
"""

from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._structure.tuning import ENOUGH, NEIGHBOURS, SOME
from corank._structure.view import MapView


class Strays(NamedTuple):
    """Masks of the nodes."""

    misplaced: Array
    without_labels: Array  # labels may cut a continuum finely, and must not add to a map's damage


def find_misplaced(view: MapView, overlapping: list[Array]) -> Strays:
    """The points of an overlap are counted there."""
    is_single = np.ones(view.graph.n, bool)
    for points in overlapping:
        is_single[points] = False
    in_data, on_map = _near(view)
    found = _thrown_far(view, in_data, on_map)
    found |= _in_another_group(view.study.populations, in_data, on_map)
    found &= is_single
    if view.labels is None:
        return Strays(found, found)
    own = view.labels.codes
    home = _commonest(own[in_data])
    host = _commonest(own[on_map])
    # A point that the map takes from another class to its own is not among wrong neighbours.
    is_brought_home = (host == own) & (home != own) & (own >= 0)
    in_another_class = _in_another_group(own, in_data, on_map) & is_single
    return Strays(found & ~is_brought_home | in_another_class, found)


def surroundings(view: MapView, groups: Array, nodes: Array) -> list[Array]:
    """The group that is commonest around each node in the data, and that on the map."""
    return [_commonest(groups[near[nodes]]) for near in _near(view)]


def _near(view: MapView) -> tuple[Array, Array]:
    k = NEIGHBOURS // 2
    return view.study.graph.neighbours[:, :k], view.graph.neighbours[:, :k]


def _commonest(groups: Array) -> Array:
    """Of each row. Among equally common ones, that of the nearest neighbour."""
    votes = np.sum(groups[:, :, None] == groups[:, None], axis=2)
    return groups[np.arange(len(groups)), votes.argmax(axis=1)]


def _in_another_group(groups: Array, in_data: Array, on_map: Array) -> Array:
    """The map surrounds it with a group that is rare among its neighbours in the data."""
    home = _commonest(groups[in_data])
    host = _commonest(groups[on_map])
    points = np.flatnonzero((host != home) & (host != groups) & (host >= 0) & (home >= 0))
    host = host[points, None]
    share = np.mean(groups[on_map[points]] == host, axis=1)
    before = np.mean(groups[in_data[points]] == host, axis=1)
    # Where two groups blur into each other, the map does the same to all of its neighbours.
    ordinary = np.mean(groups[on_map[in_data[points]]] == host[..., None], axis=(1, 2))
    found = np.zeros(len(groups), bool)
    found[points] = (share > 1 / 2) & (share - np.maximum(before, ordinary) >= SOME)
    return found


def _thrown_far(view: MapView, in_data: Array, on_map: Array) -> Array:
    """Its neighbours in each space are far from it in the other."""
    ranks = np.minimum(_rank_of(view.places, in_data), _rank_of(view.study.coordinates, on_map))
    ordinary = np.maximum(*(np.median(ranks[near], axis=1) for near in (in_data, on_map)))
    return np.asarray(ranks - ordinary > np.maximum(ordinary, SOME))


def _rank_of(points: Array, others: Array) -> Array:
    """For each point, about the share of all points that are nearer than half of its `others`."""
    anchors = points[:ENOUGH]
    norms = np.sum(anchors**2, axis=1)
    shares = []
    for rows in row_blocks(len(points), max(len(anchors), others.shape[1] * points.shape[1])):
        own = points[rows]
        theirs = points[others[rows]]
        # Both lack the point's own squared norm, which changes no order.
        middle = np.median(np.einsum("ijk,ijk->ij", theirs, theirs - 2 * own[:, None]), axis=1)
        shares.append(np.mean(norms - 2 * own @ anchors.T < middle[:, None], axis=1))
    return np.concatenate(shares)
