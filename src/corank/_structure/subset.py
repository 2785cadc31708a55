"""Which points of a large run are tested: a random part, and the islands that it would miss."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._base.graphs import graph_of
from corank._engine.search import nearest
from corank._engine.sources import DistanceSource
from corank._structure.islands import SMALLEST, resolution

_RARE = 30  # points that are added of a patch which the random part hardly touches
_MOST_PATCHES = 50
_CELLS = (16, 4, 1)  # widths of a grid, in units of the finest that the eye sees
_SURROUNDINGS = 10  # neighbours in the data of each added point


def with_rare_islands(
    rows: Array, maps: list[Array], data: DistanceSource, threads: int, rng: np.random.Generator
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
    """Some points of each patch that stands alone and has few of `rows`."""
    tree, chosen = cKDTree(places), [rows[:0]]
    is_taken = np.zeros(len(places), bool)
    for cell in _CELLS:
        patches = _patches(places, cell * resolution(places) or 1)
        sizes = np.bincount(patches)
        drawn = np.bincount(patches[rows], minlength=len(sizes))
        thin = np.flatnonzero((sizes >= 2 * SMALLEST) & (drawn < np.minimum(sizes, _RARE)))
        for patch in thin[np.argsort(-sizes[thin], kind="stable")[: 4 * _MOST_PATCHES]]:
            own = np.flatnonzero(patches == patch)
            some = rng.permutation(own)[:_RARE]
            if (
                len(chosen) <= _MOST_PATCHES
                and not is_taken[own].any()
                and _is_alone(tree, own, some)
            ):
                chosen.append(some)
                is_taken[own] = True
    return np.concatenate(chosen)


def _is_alone(tree: cKDTree, patch: Array, some: Array) -> bool:
    """A grid also breaks the thin rim of an island into patches, but others lie close to those."""
    lengths, near = tree.query(tree.data[some], min(2 * len(patch), tree.n))
    to_others = np.where(np.isin(near, patch), np.inf, lengths).min(axis=1)
    return bool(np.median(to_others) > 3 * np.median(lengths[:, SMALLEST]))


def _patches(places: Array, width: float) -> Array:
    """Each point's patch of touching cells."""
    cells = np.floor(places / width).clip(-(1 << 19), 1 << 19)
    keys = (cells.astype(np.int64) + (1 << 19)) @ (1 << 21 * np.arange(places.shape[1]))
    _, first, cell_of = np.unique(keys, return_index=True, return_inverse=True)
    links = cKDTree(cells[first]).query_pairs(1.8, output_type="ndarray")
    graph = graph_of(links[:, 0], links[:, 1], len(first))
    return np.asarray(connected_components(graph, directed=False)[1][cell_of])
