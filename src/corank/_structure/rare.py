"""The rare islands and groups that a sample of a large run would miss."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._base.graphs import graph_of
from corank._engine.search import nearest
from corank._engine.sources import source_for
from corank._spaces.spaces import Space
from corank._structure.islands import resolution
from corank._structure.tuning import ALL_PAIRS_UP_TO, NEIGHBOURS, SMALLEST, WIDER_THAN_BEADS


def with_rare_groups(
    rows: Array, groups: list[Array], space: Space, keys: Array, threads: int
) -> Array:
    """`rows`, and enough points of each group that has too few among them."""
    is_drawn = np.zeros(space.n, bool)
    is_drawn[rows] = True
    thin = [own for own in groups if is_drawn[own].sum() < min(len(own), NEIGHBOURS)]
    if not thin:
        return rows
    added = np.unique(np.concatenate([_some(own, keys) for own in thin]))
    # Without their surroundings, points that a map tore from a cloud would be a dense clump in it.
    around = nearest(source_for(space), added, SMALLEST, threads)
    return np.unique(np.r_[rows, added, around.ravel()])


def rare_islands(places: Array, rows: Array, keys: Array) -> list[Array]:
    """The patches of a map that stand alone and have few of `rows`, the largest first."""
    if len(rows) == len(places):
        return []
    found: list[Array] = []
    is_taken = np.zeros(len(places), bool)
    finest = resolution(places) or 1
    for width in (16 * finest, 4 * finest, finest):
        patches = _patches(places, width)
        sizes = np.bincount(patches)
        drawn = np.bincount(patches[rows], minlength=len(sizes))
        thin = np.flatnonzero((sizes >= 2 * SMALLEST) & (drawn < np.minimum(sizes, NEIGHBOURS)))
        for patch in thin[np.argsort(-sizes[thin], kind="stable")[: 4 * ALL_PAIRS_UP_TO]]:
            own = np.flatnonzero(patches == patch)
            if not is_taken[own].any() and _is_alone(places, own, _some(own, keys)):
                found.append(own)
                is_taken[own] = True
            if len(found) == ALL_PAIRS_UP_TO:
                return found
    return found


def _some(points: Array, keys: Array) -> Array:
    return np.asarray(points[np.argsort(keys[points], kind="stable")[:NEIGHBOURS]])


def _is_alone(places: Array, patch: Array, some: Array) -> bool:
    """A grid also breaks the thin rim of an island into patches, but others lie close to those."""
    spacing = np.median(cKDTree(places[patch]).query(places[some], [SMALLEST + 1])[0])
    reach = WIDER_THAN_BEADS * spacing
    low = places[patch].min(axis=0) - reach
    high = places[patch].max(axis=0) + reach
    near = np.flatnonzero((places[:, 0] >= low[0]) & (places[:, 0] <= high[0]))
    near = near[np.all((places[near] >= low) & (places[near] <= high), axis=1)]
    others = np.setdiff1d(near, patch, assume_unique=True)
    return bool(np.median(cKDTree(places[others]).query(places[some])[0]) > reach)


def _patches(places: Array, width: float) -> Array:
    """Each point's patch of touching cells of a grid."""
    cells = np.floor(places / width).clip(-(1 << 19), 1 << 19)
    keys = (cells.astype(np.int64) + (1 << 19)) @ (1 << 21 * np.arange(places.shape[1]))
    _, first, cell_of = np.unique(keys, return_index=True, return_inverse=True)
    links = cKDTree(cells[first]).query_pairs(1, p=np.inf, output_type="ndarray")
    graph = graph_of(links[:, 0], links[:, 1], len(first))
    return np.asarray(connected_components(graph, directed=False)[1][cell_of])
