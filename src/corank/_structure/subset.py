"""Which points of a large run are tested: a random part, and the islands that it would miss."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._engine.rulers import Ruler
from corank._structure.coordinates import nearest
from corank._structure.islands import SMALLEST, resolution

_RARE = 30  # points that are added of a patch which the random part hardly touches
_MOST_ADDED = 1500
_SURROUNDINGS = 10  # neighbours in the data of each added point


def with_rare_islands(
    rows: Array, maps: list[Array], data: Ruler, threads: int, rng: np.random.Generator
) -> Array:
    if len(rows) == len(maps[0]):
        return rows
    added = np.unique(np.concatenate([_missed(places, rows, rng) for places in maps]))
    if not len(added):
        return rows
    # Without their surroundings, points that a map tore from a cloud would be a dense clump in it.
    around = nearest(data, added, _SURROUNDINGS, threads)
    return np.unique(np.r_[rows, added, around.ravel()])


def _missed(places: Array, rows: Array, rng: np.random.Generator) -> Array:
    """Points of the patches on a grid that stand alone and have few of `rows`."""
    cells = np.floor(places / (2 * resolution(places) or 1)).clip(-(1 << 19), 1 << 19)
    keys = (cells.astype(np.int64) + (1 << 19)) @ (1 << 21 * np.arange(places.shape[1]))
    _, first, cell_of, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    links = cKDTree(cells[first]).query_pairs(1.8, output_type="ndarray")
    links = links[np.all(counts[links] > 1, axis=1)]  # stray points build no bridge
    graph = coo_array((np.ones(len(links)), tuple(links.T)), (len(first),) * 2)
    patches = connected_components(graph, directed=False)[1][cell_of]
    sizes = np.bincount(patches)
    drawn = np.bincount(patches[rows], minlength=len(sizes))
    thin = np.flatnonzero((sizes >= 2 * SMALLEST) & (drawn < np.minimum(sizes, _RARE)))
    thin = thin[np.argsort(-sizes[thin], kind="stable")[: _MOST_ADDED // _RARE]]
    chosen = [rng.permutation(np.flatnonzero(patches == patch))[:_RARE] for patch in thin]
    return np.concatenate([rows[:0], *chosen])
