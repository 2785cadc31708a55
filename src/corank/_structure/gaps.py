"""The answer for the gap between two groups, given all the other groups."""

import numpy as np

from corank._base.arrays import Array
from corank._record.structure import FALSE, REAL, UNCLEAR, Border
from corank._structure.borders import Borders
from corank._structure.connectivity import Grouping
from corank._structure.joining import join
from corank._structure.tuning import OPEN_FROM, SOME


class Continua:
    """Groups that the data surely joins are one continuum. It may join some of those further."""

    def __init__(self, borders: Borders) -> None:
        self.borders = borders
        self._latest = borders
        self.sure = join(borders.grouping, self._if_open)
        possible = join(self.sure.grouping, _unless_closed)
        self.possible_homes = possible.homes[self.sure.homes]

    def _if_open(self, grouping: Grouping, smaller: int, larger: int) -> float | None:
        """The sureness grows from 0, so that a map's damage does not jump at the threshold."""
        if self._latest.grouping is not grouping:
            self._latest = Borders(grouping, self.borders.coordinates)
        if not self._latest.is_open(smaller, larger):
            return None
        return min(self._latest.connectivity(smaller, larger).value / OPEN_FROM - 1, 1.0)

    def are_one(self, first: int, second: int) -> bool:
        return bool(self.sure.homes[first] == self.sure.homes[second])

    def may_be_one(self, first: int, second: int) -> bool:
        return bool(self.possible_homes[first] == self.possible_homes[second])

    def answer(self, first: int, second: int, border: Border) -> tuple[str, str]:
        """With its evidence."""
        links = self.borders.connectivity(first, second)
        if self.borders.is_open(first, second):
            return FALSE, border.link_counts
        if self.are_one(first, second):
            return FALSE, f"{border.link_counts}, but other points join the two sides"
        if links.is_open:
            return UNCLEAR, f"{border.link_counts}, but they span an empty space"
        if not links.is_closed:
            return UNCLEAR, border.link_counts
        if self.may_be_one(first, second):
            return UNCLEAR, f"{border.link_counts}, but other points may join the two sides"
        return REAL, border.link_counts

    def bridging(self) -> Array:
        """A mask of the points that carry links across real gaps."""
        grouping = self.sure.grouping
        possible = np.empty(len(grouping.sizes), int)
        possible[self.sure.homes] = self.possible_homes
        marked = np.zeros(grouping.graph.n, bool)
        for first in range(len(grouping.sizes)):
            for second in grouping.partners(first):
                if second > first and possible[first] != possible[second]:
                    marked[_carriers(grouping, first, second)] = True
        return marked


def _carriers(grouping: Grouping, first: int, second: int) -> Array:
    """The points of which a good part of the links cross. Their partners are only neighbours."""
    ends, loads = np.unique(np.concatenate(grouping.crossing(first, second)), return_counts=True)
    links = np.diff(grouping.graph.mutual.indptr)[ends]
    return np.asarray(ends[(loads > 1) & (loads >= SOME * links)])


def _unless_closed(grouping: Grouping, smaller: int, larger: int) -> float | None:
    return None if grouping.connectivity(smaller, larger).is_closed else 1.0
