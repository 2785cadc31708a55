"""The map's side of the structure: the islands that the eye sees, and the rare ones.

An island is a dense patch with clearly emptier space around it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy

from corank._assess.findings.names import (
    group_names,
    main_label,
    name_by_labels,
    position,
    relative_positions,
)
from corank._core.arrays import Array, graph_of
from corank._core.graph.borders import Borders
from corank._core.graph.connectivity import Grouping
from corank._core.graph.graph import Graph, by_size, keys_of, members
from corank._core.graph.joining import Continua, join, voted
from corank._core.graph.study import Study, first_by_key
from corank._core.graph.tuning import (
    ALL_PAIRS_UP_TO,
    FINEST,
    MOST,
    NEIGHBOURS,
    SMALLEST,
    WIDER,
    WIDER_THAN_BEADS,
)
from corank._core.problem import Labels, RankedRows
from corank._core.spaces.spaces import PointSpace, Space

Made = TypeVar("Made")


class Islands(NamedTuple):
    codes: Array  # each point's island, the largest first
    # For each pair of neighbouring islands: by how much their gap is wider than the least that
    # the eye takes for one.
    gap_widths: dict[tuple[int, int], float]


def find_islands(places: Array, graph: Graph) -> Islands:
    """Find a map's islands, and the widths of the gaps between them.

    This is single linkage under mutual reachability, as in HDBSCAN, cut where a link is too long.
    """
    finest = resolution(places)
    places = places[:, np.ptp(places, axis=0) > finest] if finest else places[:, :0]
    if len(places) < 2 * SMALLEST or not places.size:
        return Islands(np.zeros(len(places), np.int64), {})
    # Moved by less than the eye sees, so that no two points coincide.
    places = places + np.random.default_rng(0).normal(0, finest / 100, places.shape)
    lengths, near = scipy.spatial.cKDTree(places).query(places, SMALLEST)
    radii = np.maximum(lengths[:, -1], finest)
    first, second = _links(places, near)
    apart = np.linalg.norm(places[first] - places[second], axis=1)
    # Of links that are equally hard to cross, the shorter is taken.
    reach = np.maximum(apart, np.maximum(radii[first], radii[second])) + 1e-6 * apart
    links = graph_of(first, second, len(places), reach / finest)
    tree = scipy.sparse.csgraph.minimum_spanning_tree(links).tocoo()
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
    """List the links to the nearest neighbours, and of a triangulation that spans the gaps.

    Each pair appears once.
    """
    n = len(places)
    if places.shape[1] == 1:
        order = np.argsort(places[:, 0])
        cells = np.c_[order[:-1], order[1:]]
    else:
        cells = scipy.spatial.Delaunay(places, qhull_options="QJ").simplices.astype(np.int64)
    first = np.r_[np.repeat(np.arange(n), near.shape[1]), cells.ravel()]
    second = np.r_[near.ravel(), np.roll(cells, 1, axis=1).ravel()]
    keys = (np.minimum(first, second) * n + np.maximum(first, second))[first != second]
    return np.divmod(np.unique(keys), n)


def _cut(tree: "scipy.sparse.coo_array", lengths: Array, widths: Array) -> Array:
    """Cut the tree into islands, and return each point's root.

    Points are joined along the tree, short links first, unless the link parts two islands.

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


class MapView:
    def __init__(self, study: Study, all_places: Array, labels: Labels | None) -> None:
        # Of a row's copies, the first in this order stands for their node.
        keys = keys_of(all_places[study.rows])
        order = np.lexsort((keys, study.nodes))
        self.study = study
        self.all_places = all_places
        self._rows = study.rows[order]
        self.places = self.of_nodes(all_places)
        self.graph = Graph.of_map(self.places)
        self.labels = None if labels is None else labels._replace(codes=self.of_nodes(labels.codes))

        # Copies that the map draws apart can form an island, so each of their places counts.
        is_spot = np.r_[True, np.diff(keys[order]) != 0]
        is_spot[study.firsts] = True
        spots = all_places[self._rows[is_spot]]
        found = find_islands(
            spots, self.graph if len(spots) == self.graph.n else Graph.of_map(spots)
        )
        of_rows = found.codes[np.cumsum(is_spot) - 1]
        holders = of_rows[study.firsts][study.nodes]
        of_rows = np.where(np.isin(of_rows, holders), of_rows, holders)

        self.all_islands = _by_size_in_order(of_rows[self._stand_ins])
        self.islands = self.of_nodes(self.all_islands)
        renumbered = dict(zip(of_rows.tolist(), self.all_islands[self._rows].tolist(), strict=True))
        self.gap_widths = {
            (min(renumbered[a], renumbered[b]), max(renumbered[a], renumbered[b])): width
            for (a, b), width in found.gap_widths.items()
            if a in renumbered and b in renumbered
        }

    def of_nodes(self, values: Array) -> Array:
        """Pick each node's value from those of all rows of the data."""
        return np.asarray(values[self._rows[self.study.firsts]])

    def for_all_rows(self, values: Array) -> Array:
        """Spread the nodes' values over all rows."""
        return np.asarray(values[self.study.nodes[self._stand_ins]])

    def marked(self, mask: Array) -> Array:
        """Turn a mask of the nodes into one of all rows. Only a tested row is ever marked."""
        return np.asarray(self.for_all_rows(mask) & self.tested)

    def rows_of(self, nodes: Array) -> Array:
        """The row that stands for each of these nodes."""
        return np.asarray(self._rows[self.study.firsts[nodes]])

    @cached_property
    def continua(self) -> Continua:
        """The sets of islands that the data joins."""
        borders = Borders(Grouping(self.study.graph, self.islands), self.study.coordinates)
        return Continua(borders, Borders.is_continuous)

    @cached_property
    def populations(self) -> Array:
        """The data's populations, parted further wherever a real gap of the map runs through one.

        The search for populations can pass over a border that is closed. The map has then shown
        where to look.
        """
        populations = self.study.populations
        sides = by_size(self.continua.possible_homes[self.islands])
        sides_in_data = voted(self.study.graph, sides)
        parted = populations.copy()
        taken = set()
        for side, own in enumerate(members(sides)):
            counts = np.bincount(populations[own])
            home = int(counts.argmax())
            if counts[home] < MOST * len(own):
                continue
            if home in taken:
                parted[(populations == home) & (sides_in_data == side)] = len(populations) + side
            taken.add(home)
        return by_size(parted)

    @cached_property
    def tested(self) -> Array:
        tested = np.zeros(len(self.all_places), bool)
        tested[self._rows] = True
        return tested

    @cached_property
    def _stand_ins(self) -> Array:
        """For each row, its place among the tested rows, or that of the nearest on the map."""
        stand_ins = np.empty(len(self.tested), np.int64)
        stand_ins[self._rows] = np.arange(len(self._rows))
        if not self.tested.all():
            tree = scipy.spatial.cKDTree(self.all_places[self._rows])
            others = self.all_places[~self.tested]
            stand_ins[~self.tested] = tree.query(others, workers=self.study.threads)[1]
        return stand_ins


class Search:
    """What the test of each kind of finding gets: one map, and what the tests share."""

    def __init__(
        self,
        view: MapView,
        data: Space,
        embedding: PointSpace,
        described: RankedRows,
        of_data: dict[Any, Any],
    ) -> None:
        self.view = view
        self.data = data  # all its rows, and not only the tested ones
        self._embedding = embedding
        self.described = described
        self.island_names = group_names("island", view.islands, view.labels)
        self.population_names = group_names("population", view.populations, view.labels)
        self._of_map: dict[Any, Any] = {}
        self._of_data = of_data

    def of_map(self, make: Callable[[MapView], Made]) -> Made:
        """Call `make` once for this map, however many tests ask."""
        if make not in self._of_map:
            self._of_map[make] = make(self.view)
        return self._of_map[make]

    def of_data(self, make: Callable[[Study], Made]) -> Made:
        """Call `make` once for all maps of the run."""
        if make not in self._of_data:
            self._of_data[make] = make(self.view.study)
        return self._of_data[make]

    def name_both(self, first: Array, second: Array) -> tuple[str, str]:
        """Name two sets of nodes on one island: by their labels if those differ, else by place."""
        view = self.view
        ours = name_by_labels(view.labels, first)
        theirs = name_by_labels(view.labels, second)
        if ours and theirs and main_label(view.labels, first) != main_label(view.labels, second):
            return ours, theirs
        island = int(np.bincount(view.islands[np.r_[first, second]]).argmax())
        title = self.island_names[island] if self.island_names[1:] else "the map"
        whole = self._as_drawn[view.islands == island]
        middles = [np.median(self._as_drawn[nodes], axis=0) for nodes in (first, second)]
        ours, theirs = (f"the {position(middle, whole)} of {title}" for middle in middles)
        if ours != theirs:
            return ours, theirs
        our_part, their_part = relative_positions(*middles)
        return f"{ours} ({our_part} part)", f"{theirs} ({their_part} part)"

    @cached_property
    def _as_drawn(self) -> Array:
        """Each node's place across, up, and perhaps towards the reader."""
        places = self.view.places
        if self._embedding.metric.is_on_sphere:  # latitude comes first
            return self.view.of_nodes(self._embedding.raw(slice(None)))[:, ::-1]
        return places if places.shape[1] > 1 else np.c_[places, np.zeros(len(places))]


def _by_size_in_order(codes: Array) -> Array:
    """Renumber the groups from the largest.

    Equal ones keep their order, whatever that of the rows.
    """
    return np.asarray(np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes])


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
            if not is_taken[own].any() and _is_alone(places, own, first_by_key(own, keys)):
                found.append(own)
                is_taken[own] = True
            if len(found) == ALL_PAIRS_UP_TO:
                return found
    return found


def _is_alone(places: Array, patch: Array, some: Array) -> bool:
    """Whether a patch lies well apart from all other points.

    A grid also breaks the thin rim of an island into patches, but others lie close to those.
    """
    spacing = np.median(scipy.spatial.cKDTree(places[patch]).query(places[some], [SMALLEST + 1])[0])
    reach = WIDER_THAN_BEADS * spacing
    low = places[patch].min(axis=0) - reach
    high = places[patch].max(axis=0) + reach
    near = np.flatnonzero((places[:, 0] >= low[0]) & (places[:, 0] <= high[0]))
    near = near[np.all((places[near] >= low) & (places[near] <= high), axis=1)]
    others = np.setdiff1d(near, patch, assume_unique=True)
    return bool(np.median(scipy.spatial.cKDTree(places[others]).query(places[some])[0]) > reach)


def _patches(places: Array, width: float) -> Array:
    """Each point's patch of touching cells of a grid."""
    cells = np.floor(places / width).clip(-(1 << 19), 1 << 19)
    keys = (cells.astype(np.int64) + (1 << 19)) @ (1 << 21 * np.arange(places.shape[1]))
    occupied = np.unique(keys)
    cell_of = np.searchsorted(occupied, keys)
    holders = np.empty(len(occupied), np.int64)
    holders[cell_of] = np.arange(len(keys))
    links = scipy.spatial.cKDTree(cells[holders]).query_pairs(1, p=np.inf, output_type="ndarray")
    graph = graph_of(links[:, 0], links[:, 1], len(occupied))
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1][cell_of])
