"""The data's side of the structure, which all maps of a run share."""

import math
from functools import cached_property

import numpy as np

from corank._base.arrays import Array
from corank._base.clusters import k_means, nearest_centres
from corank._engine.search import nearest
from corank._engine.sources import source_for
from corank._spaces.spaces import DistanceSpace, PointSpace, Space
from corank._structure import coordinates
from corank._structure.connectivity import Grouping
from corank._structure.graph import Graph, by_size
from corank._structure.populations import find_populations
from corank._structure.tuning import (
    ALL_UP_TO,
    ENOUGH,
    MOST_SAMPLED,
    NEIGHBOURS,
    REGIONS,
    SEARCH_SECONDS,
)


def why_no_structure(data: Space) -> str | None:
    if not data.has_distances:
        return "the data is given as lists of neighbours"
    if data.metric.is_similarity:
        return "the dot product is no distance, so the data has no density under it"
    if data.queries is not None:
        return "the scores are those of queries, which form no map"
    return f"that needs {NEIGHBOURS} points" if data.n < NEIGHBOURS else None


def rows_to_test(space: Space, keys: Array, *, is_exact: bool, is_quick: bool = False) -> Array:
    """All rows, or a sample. An exact run has cost far more than testing all would."""
    if is_exact and space.n <= ALL_UP_TO and not space.metric.is_function:
        return np.arange(space.n)
    affordable = math.sqrt(SEARCH_SECONDS * 1e9 / max(source_for(space).cost, 1))
    most = int(min(max(affordable, ENOUGH), MOST_SAMPLED))
    if is_quick:  # a third of them costs a fifth
        most = min(most, max(MOST_SAMPLED // 3, space.n // 50))
    if space.n <= most:
        return np.arange(space.n)
    return np.flatnonzero(keys <= np.partition(keys, most)[most])


class Study:
    """Copies of a row are one node, since they would choose each other and so look like a group.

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
        self.graph = Graph(nearest(self.source, np.arange(n), min(NEIGHBOURS, n - 1), threads))

    def of_nodes(self, values: Array) -> Array:
        """From a value for each row of the whole data."""
        return np.asarray(values[self.rows[self.firsts]])

    @cached_property
    def coordinates(self) -> Array:
        return coordinates.of_data(self.space, self.source)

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
