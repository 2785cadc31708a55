"""Groups that the data parts and a map mixes. Groups that only lie side by side are none."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from corank._base.arrays import Array

_AMONG = 0.25  # of a point's neighbours are another group's, if it lies among that group
_MIXED = 0.4  # of a group lie among another, in an overlap
_PARTED = 0.15  # at most so many do in the data
_COVERED = 0.9  # of a small group lie on top of another, if it is hidden there
_FEWEST, _SMALL = 8, 300  # points of a group


class Mixture(NamedTuple):
    hidden: int  # the group of which more lies among the other
    host: int
    in_map: float  # that share
    in_data: float


def find_mixtures(groups: Array, places: Array, in_map: Array, in_data: Array) -> list[Mixture]:
    """`in_map` and `in_data` are each point's neighbours. Negative groups are left out."""
    sizes = np.bincount(groups[groups >= 0])
    there, here = _among(groups, in_data, _AMONG), _among(groups, in_map, _AMONG)
    found: dict[frozenset[int], Mixture] = {}
    for own, other in _among(groups, in_map, 0):
        if min(sizes[own], sizes[other]) < _FEWEST:
            continue
        share = here.get((own, other), 0) / sizes[own]
        if share < _MIXED and sizes[own] <= min(_SMALL, sizes[other] / 2):
            covered = _covered(places[groups == own], places[groups == other])
            share = covered if covered >= _COVERED else share
        before = max(there.get((a, b), 0) / sizes[a] for a, b in ((own, other), (other, own)))
        pair = frozenset((own, other))
        if share >= _MIXED and before <= _PARTED and (pair not in found or share > found[pair][2]):
            found[pair] = Mixture(own, other, float(share), float(before))
    return sorted(found.values(), key=lambda one: (-one.in_map, one.hidden, one.host))


def _among(groups: Array, neighbours: Array, share: float) -> dict[tuple[int, int], int]:
    """For two groups: how many of the first have this share of neighbours in the second."""
    number, theirs = int(groups.max()) + 1, groups[neighbours]
    rows, ranks = np.nonzero((theirs != groups[:, None]) & (theirs >= 0) & (groups[:, None] >= 0))
    keys, counts = np.unique(rows * number + theirs[rows, ranks], return_counts=True)
    rows, others = np.divmod(keys[counts >= share * neighbours.shape[1]], number or 1)
    pairs, points = np.unique(np.c_[groups[rows], others], axis=0, return_counts=True)
    return dict(zip(map(tuple, pairs.tolist()), points.tolist(), strict=True))


def _covered(own: Array, host: Array) -> float:
    """A tight clump has only itself for neighbours, but the host's points are all around it."""
    tree = cKDTree(host)
    spacing = np.median(tree.query(host[:: 1 + len(host) // 300], [_FEWEST])[0])
    lengths, near = tree.query(own, _FEWEST)
    towards = (host[near] - own[:, None]) / np.maximum(lengths, 1e-300)[..., None]
    is_surrounded = np.linalg.norm(towards.mean(axis=1), axis=1) < 0.7
    return float(np.mean(is_surrounded & (lengths[:, -1] <= 2 * spacing)))
