"""The map's side of the structure: where it puts the study's nodes, and which island holds each."""

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._inputs.labels import Labels
from corank._structure.graph import Graph
from corank._structure.islands import find_islands
from corank._structure.order import keys_of
from corank._structure.study import Study


class MapView:
    def __init__(self, study: Study, all_places: Array, labels: Labels | None) -> None:
        # Of a row's copies, the first in this order stands for their node.
        keys = keys_of(all_places[study.rows])
        order = np.lexsort((keys, study.nodes))
        self.study = study
        self._all_places = all_places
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
        """From a value for each row of the whole data."""
        return np.asarray(values[self._rows[self.study.firsts]])

    def for_all_rows(self, values: Array) -> Array:
        """From a value for each node."""
        return np.asarray(values[self.study.nodes[self._stand_ins]])

    def marked(self, mask: Array) -> Array:
        """From a mask of the nodes. Only a tested row is ever marked."""
        return np.asarray(self.for_all_rows(mask) & self.tested)

    @cached_property
    def tested(self) -> Array:
        tested = np.zeros(len(self._all_places), bool)
        tested[self._rows] = True
        return tested

    @cached_property
    def _stand_ins(self) -> Array:
        """For each row, its place among the tested rows, or that of the nearest on the map."""
        stand_ins = np.empty(len(self.tested), np.int64)
        stand_ins[self._rows] = np.arange(len(self._rows))
        if not self.tested.all():
            tree = cKDTree(self._all_places[self._rows])
            others = self._all_places[~self.tested]
            stand_ins[~self.tested] = tree.query(others, workers=self.study.threads)[1]
        return stand_ins


def _by_size_in_order(codes: Array) -> Array:
    """Numbered from the largest. Equal ones keep their order, whatever that of the rows."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes])
