"""The stage that spreads lumps out again, where the data is a sheet or a solid of few dimensions.

t-SNE's forces crack such data into lumps with empty seams between them. The links between true
neighbours still cross those seams, and cross no true gap. So spots are scattered along the links,
and the points relax towards them, as in Lloyd's algorithm.
"""

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.spatial import cKDTree

from corank._core.arrays import Array
from corank._core.engine.threads import split
from corank.reduce.multiscale.neighbours import Lists, averaging

_LINKED = 32  # two points are linked if each is among so many of the other's nearest
_LONGEST = 2.5  # times the radius of that many on the map. A longer link spans a tear.
_SPOTS = 8  # for each point
_SHARERS = 8  # the nearest points, which a spot draws
_WATCHED = 32  # the nearest on the map, among which a point looks for strangers
_ROUNDS = 8
_RATE = 2.5
# Beyond the second of these local dimensions there are no seams, but stray links join clusters.
_DIMENSIONS = 4.0, 6.0
# Beyond the second of these ratios between scales, the data has lumps of its own.
_UNEVENNESS = 1.5, 2.0
_BLOCK = 200_000  # spots


def even_out(places: Array, lists: Lists, rng: np.random.Generator, threads: int) -> None:
    """Move `places` so that they cover the links between true neighbours evenly."""
    if len(places) <= 2 * _LINKED:
        return
    shares = _shares_to_move(lists)
    spots = _spots_on_links(places, lists, shares > 0, rng, threads)
    for _ in range(_ROUNDS if len(spots) else 0):
        tree = cKDTree(places, balanced_tree=False)
        moves = _RATE * shares[:, None] * _pull_of(spots, places, tree, threads)
        places += _without_approaches(moves, places, tree, lists, threads)


def _without_approaches(
    moves: Array, places: Array, tree: cKDTree, lists: Lists, threads: int
) -> Array:
    """Take out of each move what leads towards near points that are strangers in the data.

    Where a folded sheet meets itself, the seam is true, and must stay open.
    """
    for rows in split(np.flatnonzero(moves.any(axis=1)), _BLOCK // 20):
        near = tree.query(places[rows], _WATCHED + 1, workers=threads)[1][:, 1:]
        is_stranger = (near[:, :, None] != lists.points[rows, None]).all(axis=2)
        way = np.einsum("ij,ijk->ik", is_stranger, places[near] - places[rows, None])
        way /= np.linalg.norm(way, axis=1, keepdims=True) + 1e-30
        moves[rows] -= way * np.sum(moves[rows] * way, axis=1, keepdims=True).clip(min=0)
    return moves


def _shares_to_move(lists: Lists) -> Array:
    """1 for each point around which the data is even and has few dimensions, down to 0."""
    ranks = _LINKED // np.array([8, 4, 2, 1])
    radii = np.maximum(lists.distances[:, ranks - 1], 1e-30).astype(np.float64)
    mean = averaging(lists)
    # In d dimensions, twice the neighbours lie within a radius that is larger by 2 ** (1 / d).
    growth = np.maximum(mean @ (mean @ np.diff(np.log2(radii))), 1e-9)
    slowest = growth.min(axis=1)
    is_flat = np.interp(1 / slowest, _DIMENSIONS, (1.0, 0.0))
    is_even = np.interp(growth.max(axis=1) / slowest, _UNEVENNESS, (1.0, 0.0))
    return is_flat * is_even


def _spots_on_links(
    places: Array, lists: Lists, is_moved: Array, rng: np.random.Generator, threads: int
) -> Array:
    n = len(places)
    points = lists.points[:, :_LINKED].ravel()
    starts = np.arange(0, len(points) + 1, _LINKED)
    listed = csr_array((np.ones(len(points), bool), points, starts), (n, n))
    first, second = triu(listed.multiply(listed.T), format="coo").coords
    radii = cKDTree(places).query(places, [_LINKED + 1], workers=threads)[0][:, 0]
    lengths = np.linalg.norm(places[first] - places[second], axis=1)
    lengths /= np.minimum(radii[first], radii[second]) + 1e-30
    lengths[(lengths > _LONGEST) | ~(is_moved[first] | is_moved[second])] = 0
    if not lengths.any():
        return places[:0]
    links = np.sort(rng.choice(len(lengths), _SPOTS * is_moved.sum(), p=lengths / lengths.sum()))
    along = rng.random((len(links), 1))
    return along * places[first[links]] + (1 - along) * places[second[links]]


def _pull_of(spots: Array, places: Array, tree: cKDTree, threads: int) -> Array:
    """Each point's mean pull. A spot pulls by as much as it lies outside its nearest points."""
    pulls = np.zeros(places.shape)
    totals = np.full(len(places), 1e-9)
    for block in split(spots, _BLOCK):
        distances, near = tree.query(block, _SHARERS, workers=threads)
        weights = np.exp(-2 * (distances / (distances[:, -1:] + 1e-30)) ** 2)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, near.size + 1, _SHARERS)
        sharing = csr_array((weights.ravel(), near.ravel(), starts), (len(block), len(places)))
        pulls += sharing.T @ (block - sharing @ places)
        totals += sharing.sum(axis=0)
    return pulls / totals[:, None]
