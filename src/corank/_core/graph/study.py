"""The data's side of a test: which rows are tested, their graph, and a few coordinates for them.

The coordinates serve for what a graph cannot measure, such as a mean.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from corank._core.arrays import Array, is_sparse, row_blocks
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.engine.sources.base import DistanceSource
from corank._core.graph.connectivity import Grouping
from corank._core.graph.graph import Graph, by_size, members, row_keys
from corank._core.graph.joining import find_populations
from corank._core.graph.tuning import (
    ALL_UP_TO,
    ENOUGH,
    MOST_AXES,
    MOST_SAMPLED,
    NEIGHBOURS,
    REGIONS,
    SEARCH_SECONDS,
    SMALLEST,
)
from corank._core.linear import double_centred, k_means, leading_vectors, nearest_centres
from corank._core.machine import one_blas_thread
from corank._core.spaces.spaces import DistanceSpace, PointSpace, Space, has_coordinates

Squares = Callable[[Array], Array]  # some points -> [point, landmark]: their squared distances

_BLOCK = 1 << 21  # numbers


def why_no_structure(data: Space) -> str | None:
    if not data.has_distances:
        return "the data is given as lists of neighbours"
    if data.metric.is_similarity:
        return "the dot product is no distance, so the data has no density under it"
    if data.queries is not None:
        return "the scores are those of queries, which form no map"
    return f"that needs {NEIGHBOURS} points" if data.n < NEIGHBOURS else None


def rows_to_test(space: Space, keys: Array, *, is_exact: bool, is_quick: bool = False) -> Array:
    """The rows to test: all, or a sample. An exact run has cost far more than testing all would."""
    if is_exact and space.n <= ALL_UP_TO and not space.metric.is_function:
        return np.arange(space.n)
    most = min(_affordable(space), MOST_SAMPLED)
    if is_quick:  # a third of them costs a fifth
        most = min(most, max(MOST_SAMPLED // 3, space.n // 50))
    if space.n <= most:
        return np.arange(space.n)
    return np.flatnonzero(keys <= np.partition(keys, most)[most])


def can_test_all(space: Space) -> bool:
    """Whether a run that ranked only a sample can still afford to test every row."""
    return space.n <= min(_affordable(space), ALL_UP_TO)


def _affordable(space: Space) -> int:
    rows = math.sqrt(SEARCH_SECONDS * 1e9 / max(source_for(space).cost, 1))
    return max(int(rows), ENOUGH)


class Study:
    """The tested rows of the data, and the graph of their neighbours.

    Copies of a row are one node, since they would choose each other and so look like a group.

    Nodes are numbered in the order of their keys.
    """

    def __init__(self, whole: Space, rows: Array, keys: Array, threads: int) -> None:
        assert isinstance(whole, PointSpace | DistanceSpace)
        self.rows = rows[np.argsort(keys[rows], kind="stable")]
        is_new = np.r_[True, np.diff(keys[self.rows]) != 0]
        if len(alike := np.flatnonzero(~is_new)) and whole.n_features is None:
            # Points that lie alike among the others have the same key, and need not be copies.
            is_new[alike] = source_for(whole).pairs(self.rows[alike - 1], self.rows[alike]) != 0
        if is_new.sum() < NEIGHBOURS:  # a handful of values are groups after all
            is_new[:] = True
        self.nodes = np.cumsum(is_new) - 1  # of each of `rows`
        self.firsts = np.flatnonzero(is_new)  # each node's first place in `rows`
        self.threads = threads
        self.space = whole.of_rows(self.rows[self.firsts])
        self.source = source_for(self.space)
        n = len(self.firsts)
        self.graph = Graph(
            search_nearest(self.source, np.arange(n), min(NEIGHBOURS, n - 1), threads)
        )

    def of_nodes(self, values: Array) -> Array:
        """Each node's value, from a value for each row of the whole data."""
        return np.asarray(values[self.rows[self.firsts]])

    @cached_property
    def coordinates(self) -> Array:
        return of_data(self.space, self.source)

    @cached_property
    def populations(self) -> Array:
        return find_populations(self.graph)

    @cached_property
    def regions(self) -> Grouping:
        """Compact parts of the populations, of about equal size."""
        number = max(min(REGIONS, self.graph.n // NEIGHBOURS), 1)
        # The nodes are in the order of their keys, so this start follows from the data alone.
        some = self.coordinates[: REGIONS * ENOUGH // 4]
        centres = k_means(some, number, np.random.default_rng(0))[0]
        parts = nearest_centres(self.coordinates, centres)
        return Grouping(self.graph, by_size(parts + number * self.populations))


def with_rare_groups(
    rows: Array, groups: list[Array], space: Space, keys: Array, threads: int
) -> Array:
    """`rows`, and enough points of each group that has too few among them."""
    is_drawn = np.zeros(space.n, bool)
    is_drawn[rows] = True
    thin = [own for own in groups if is_drawn[own].sum() < min(len(own), NEIGHBOURS)]
    if not thin:
        return rows
    added = np.unique(np.concatenate([first_by_key(own, keys) for own in thin]))
    # Without their surroundings, points that a map tore from a cloud would be a dense clump in it.
    around = search_nearest(source_for(space), added, SMALLEST, threads)
    return np.unique(np.r_[rows, added, around.ravel()])


def first_by_key(points: Array, keys: Array) -> Array:
    return np.asarray(points[np.argsort(keys[points], kind="stable")[:NEIGHBOURS]])


class Studies:
    """Makes the studies of one space, and builds the graph only once for the same rows."""

    def __init__(self, space: Space, threads: int) -> None:
        self.space = space
        self.threads = threads
        self._latest: Study | None = None

    @cached_property
    def keys(self) -> Array:
        return row_keys(self.space)

    def of(self, rows: Array, groups: list[Array]) -> Study:
        """Study these rows, and enough points of each group that has too few among them."""
        with one_blas_thread():
            rows = with_rare_groups(rows, groups, self.space, self.keys, self.threads)
            if self._latest is None or not np.array_equal(np.sort(self._latest.rows), rows):
                self._latest = Study(self.space, rows, self.keys, self.threads)
        return self._latest

    def of_groups(self, groupings: list[Array]) -> Study:
        """Study the rows that are enough to judge the groups of these labellings."""
        rows = rows_to_test(self.space, self.keys, is_exact=False)
        return self.of(rows, [own for codes in groupings for own in members(codes)])

    def forget(self) -> None:
        """Let go of the graph, and of its copy of the data."""
        self._latest = None


def of_data(space: Space, source: DistanceSource, landmarks: Array | None = None) -> Array:
    """Coordinates that are centred, of ordinary size, and have about the space's distances."""
    if landmarks is None:  # the rows are in no order, so the first are a random sample
        landmarks = np.arange(min(space.n, MOST_AXES if space.metric.is_function else ENOUGH))
    if not has_coordinates(space) or not (space.metric.is_euclidean or space.metric.angular):
        return _standard(_scaled(_from_pairs(source, landmarks), landmarks, space.n, 1))
    if space.n_features <= MOST_AXES:
        return _standard(_rows(space, np.arange(space.n), dense=True))
    stays_sparse = is_sparse(space.values) and not space.metric.centred
    squares = _from_products(space, landmarks, dense=not stays_sparse)
    return _standard(_scaled(squares, landmarks, space.n, 1 if stays_sparse else space.n_features))


def of_map(space: PointSpace) -> Array:
    """A map's coordinates as the eye sees them, whatever its metric. A globe has no edge."""
    places = space.raw(slice(None))
    if space.metric.is_on_sphere:
        north, east = places.T
        places = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return _standard(places)


def _standard(points: Array) -> Array:
    points = points / (abs(points).max() or 1)
    points -= np.median(points, axis=0)
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    # A wild point is drawn in, or it would take all digits from the rest.
    if limit := 1000 * np.quantile(radii, 0.98):
        points *= (limit / np.maximum(radii, limit))[:, None]
    points /= abs(points).max() or 1
    points[abs(points) < 1e-30] = 0  # rounding errors, too small to square
    return points


def _rows(space: PointSpace, rows: Array, *, dense: bool) -> Array:
    """The rows, at a size that is safe to square; under an angle, at length 1."""
    if dense:
        block = space.take(rows)
        if space.metric.angular:
            return block / np.linalg.norm(block, axis=1)[:, None]
        return block / (space.extent or 1)
    block = space.values[rows].astype(np.float64)
    exponents = space.exponent[rows] if isinstance(space.exponent, np.ndarray) else space.exponent
    counts = np.diff(block.indptr)
    block.data = np.ldexp(block.data, np.repeat(np.broadcast_to(exponents, len(rows)), counts))
    if space.metric.angular:
        block.data /= np.repeat(np.sqrt(_squared_norms(block)), counts)
    else:
        block.data /= space.extent or 1
    return block


def _squared_norms(block: Array) -> Array:
    products = block.multiply(block) if is_sparse(block) else block**2  # type: ignore[attr-defined]
    return np.asarray(products.sum(axis=1)).ravel()


def _from_products(space: PointSpace, landmarks: Array, *, dense: bool) -> Squares:
    anchors = _rows(space, landmarks, dense=dense)
    origin = np.median(anchors, axis=0) if dense else 0
    anchors = anchors - origin
    norms = _squared_norms(anchors)

    def squares(points: Array) -> Array:
        block = _rows(space, points, dense=dense) - origin
        products = block @ anchors.T
        products = products if dense else products.toarray()
        return np.asarray(_squared_norms(block)[:, None] + norms - 2 * products)

    return squares


def _from_pairs(source: DistanceSource, landmarks: Array) -> Squares:
    def lengths(points: Array) -> Array:
        pairs = np.repeat(landmarks, len(points)), np.tile(points, len(landmarks))
        found = source.in_true_units(source.pairs(*pairs))
        return np.where(pairs[0] == pairs[1], 0, found).reshape(len(landmarks), -1).T

    among = lengths(landmarks)
    unit = abs(among[np.isfinite(among)]).max() or 1
    # Between the parts of a graph there is no path, and so no finite distance.
    return lambda points: np.nan_to_num(lengths(points) / unit, posinf=2) ** 2


def _scaled(squares: Squares, landmarks: Array, n: int, width: int) -> Array:
    """Coordinates for all n points, by landmark scaling (de Silva and Tenenbaum, 2004)."""
    among = squares(landmarks)
    inner = double_centred((among + among.T) / 2)
    values, vectors = leading_vectors(inner, min(MOST_AXES, max(len(landmarks) // 4, 2)))
    # A distance that is not Euclidean bends straight data. Axes no larger than the
    # negative ones are that bend, and not the data's.
    kept = values > max(-np.linalg.eigvalsh(inner)[0], 1e-12 * values[0], 0)
    kept[0] = True
    axes = vectors[kept] / np.sqrt(np.maximum(values[kept, None], 1e-300))
    blocks = (np.arange(n)[rows] for rows in row_blocks(n, len(landmarks) + width, _BLOCK))
    return np.concatenate([(among.mean(axis=0) - squares(rows)) @ axes.T / 2 for rows in blocks])
