"""The groups that the eye sees on a map: dense patches with clearly emptier space between."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay, cKDTree

from corank._base.arrays import Array
from corank._base.graphs import graph_of
from corank._structure.connectivity import Grouping
from corank._structure.graph import Graph, by_size
from corank._structure.joining import join
from corank._structure.tuning import FINEST, SMALLEST, WIDER, WIDER_THAN_BEADS


class Islands(NamedTuple):
    codes: Array  # each point's island, the largest first
    # For each pair of neighbouring islands: by how much their gap is wider than the least that
    # the eye takes for one.
    gap_widths: dict[tuple[int, int], float]


def find_islands(places: Array, graph: Graph) -> Islands:
    """Single linkage under mutual reachability, as in HDBSCAN, cut where a link is too long."""
    finest = resolution(places)
    places = places[:, np.ptp(places, axis=0) > finest] if finest else places[:, :0]
    if len(places) < 2 * SMALLEST or not places.size:
        return Islands(np.zeros(len(places), np.int64), {})
    # Moved by less than the eye sees, so that no two points coincide.
    places = places + np.random.default_rng(0).normal(0, finest / 100, places.shape)
    lengths, near = cKDTree(places).query(places, SMALLEST)
    radii = np.maximum(lengths[:, -1], finest)
    first, second = _links(places, near)
    apart = np.linalg.norm(places[first] - places[second], axis=1)
    # Of links that are equally hard to cross, the shorter is taken.
    reach = np.maximum(apart, np.maximum(radii[first], radii[second])) + 1e-6 * apart
    links = graph_of(first, second, len(places), reach / finest)
    tree = minimum_spanning_tree(links).tocoo()
    widths = np.c_[WIDER * radii, WIDER_THAN_BEADS * np.maximum(lengths[:, 3], finest)]
    if places.shape[1] == 1:  # spacings on a line vary more
        widths *= [WIDER, 2 * WIDER_THAN_BEADS]
    empty = np.linalg.norm(places[tree.row] - places[tree.col], axis=1)
    codes = _cut(tree, np.log(np.c_[tree.data * finest, empty]), np.log(widths))
    # Chance leaves such spaces too, as in the tail of a cloud. So a border must not be open on the
    # map itself, by the measure that will judge it in the data.
    codes = by_size(join(Grouping(graph, by_size(codes)), _if_open).grouping.codes)
    pairs = np.sort(np.c_[codes[first], codes[second]], axis=1)
    crossing = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
    crossing = crossing[np.argsort(apart[crossing], kind="stable")]
    pairs, shortest = np.unique(pairs[crossing], axis=0, return_index=True)
    excess = np.maximum(apart[crossing[shortest]] - WIDER * np.median(radii), 0)
    return Islands(codes, dict(zip(map(tuple, pairs.tolist()), excess.tolist(), strict=True)))


def _if_open(grouping: Grouping, smaller: int, larger: int) -> float | None:
    return 1.0 if grouping.connectivity(smaller, larger).is_open else None


def resolution(places: Array) -> float:
    low, high = np.quantile(places, [0.01, 0.99], axis=0)
    return FINEST * float((high - low).max() or np.ptp(places, axis=0).max())


def _links(places: Array, near: Array) -> tuple[Array, Array]:
    """Each pair once: the nearest neighbours, and a triangulation that spans the gaps."""
    n = len(places)
    if places.shape[1] == 1:
        order = np.argsort(places[:, 0])
        cells = np.c_[order[:-1], order[1:]]
    else:
        cells = Delaunay(places, qhull_options="QJ").simplices.astype(np.int64)
    first = np.r_[np.repeat(np.arange(n), near.shape[1]), cells.ravel()]
    second = np.r_[near.ravel(), np.roll(cells, 1, axis=1).ravel()]
    keys = (np.minimum(first, second) * n + np.maximum(first, second))[first != second]
    return np.divmod(np.unique(keys), n)


def _cut(tree: coo_array, lengths: Array, widths: Array) -> Array:
    """Joins along the tree, short links first, unless both ends are islands already.

    A link has two lengths and a point two widths, as logarithms. A link parts two islands if
    either length is above the mean of that width in both.
    """
    parents = list(range(len(widths)))
    sizes = [1] * len(widths)
    sums = widths.tolist()

    def root(point: int) -> int:
        while parents[point] != point:
            point = parents[point]
        return point

    def parts(a: int, b: int, link: list[float]) -> bool:
        return min(sizes[a], sizes[b]) >= SMALLEST and any(
            length > max(sums[a][i] / sizes[a], sums[b][i] / sizes[b])
            for i, length in enumerate(link)
        )

    order = np.argsort(tree.data, kind="stable")
    links = zip(*(part[order].tolist() for part in (tree.row, tree.col, lengths)), strict=True)
    for first, second, link in links:
        smaller, larger = sorted((root(first), root(second)), key=sizes.__getitem__)
        if not parts(smaller, larger, link):
            parents[smaller] = larger
            sizes[larger] += sizes[smaller]
            sums[larger] = [x + y for x, y in zip(sums[larger], sums[smaller], strict=True)]
    return np.array([root(point) for point in range(len(parents))])
