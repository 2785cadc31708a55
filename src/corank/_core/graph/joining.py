"""Joins groups whose border is open, measures again, and goes on until none is.

Measuring again matters: a few doublets touch two lineages, but once they have joined one of them,
their links to the other are few beside that lineage's width.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from corank._core.arrays import Array, graph_of
from corank._core.graph.borders import Borders
from corank._core.graph.connectivity import Grouping
from corank._core.graph.graph import Graph, by_size
from corank._core.graph.tuning import OPEN_FROM, SMALLEST, SOME

# For a grouping, one of its groups and a larger one: how surely the two are one, from 0 to 1,
# or None if they stay apart.
JoinRule = Callable[[Grouping, int, int], float | None]


class Join(NamedTuple):
    """One join of two groups. Both sides are lists of the groups that there were at the start."""

    smaller: list[int]
    larger: list[int]
    sureness: float


class Joined(NamedTuple):
    grouping: Grouping  # at the end
    homes: Array  # for each group at the start, its group at the end
    joins: list[Join]


def join(grouping: Grouping, judge: JoinRule) -> Joined:
    parts = [[group] for group in range(len(grouping.sizes))]
    homes = np.arange(len(parts))
    joins = []
    refused: set[tuple[int, ...]] = set()
    while chosen := _choose(grouping, judge, parts, refused):
        targets = np.arange(len(parts))
        for smaller, (larger, sureness) in chosen.items():
            joins.append(Join(parts[smaller], parts[larger], sureness))
            parts[larger] = parts[larger] + parts[smaller]
            targets[smaller] = larger
        kept, targets = np.unique(targets, return_inverse=True)
        parts = [parts[group] for group in kept]
        homes = targets[homes]
        grouping = Grouping(grouping.graph, np.append(targets, -1)[grouping.codes])
    return Joined(grouping, homes, joins)


def _choose(
    grouping: Grouping, judge: JoinRule, parts: list[list[int]], refused: set[tuple[int, ...]]
) -> dict[int, tuple[int, float]]:
    """Choose one round's joins: for a group, the partner that it joins and the sureness.

    From the smallest group on, each joins its closest partner that is open to it. A group waits for
    the next round if it is about to change, or if its closest partner is.
    """
    chosen: dict[int, tuple[int, float]] = {}
    growing = set()
    passed = set()
    for group in np.argsort(grouping.sizes, kind="stable").tolist():
        passed.add(group)
        if group in growing:
            continue
        for partner in grouping.partners(group):
            # A group only ever grows, so its first part and its number of parts identify it.
            one, other = sorted((parts[own][0], len(parts[own])) for own in (group, partner))
            if (*one, *other) in refused:
                continue
            if partner in passed:
                break
            sureness = judge(grouping, group, partner)
            if sureness is not None:
                chosen[group] = partner, sureness
                growing.add(partner)
                break
            refused.add((*one, *other))
    return chosen


def find_populations(graph: Graph) -> Array:
    """Each point's population, the largest first."""
    pieces = Grouping(graph, by_size(voted(graph, _pieces(graph))))
    # A small piece of a cloud has too few links to show that a border is closed. So the clouds
    # grow first, and only then is a border without any link judged.
    grown = join(pieces, _if_linked).grouping
    return by_size(voted(graph, join(grown, _unless_closed_or_small).grouping.codes))


def _pieces(graph: Graph) -> Array:
    """Groups that are just large enough to have a border: each smaller one joins its closest."""
    codes = _components(np.arange(graph.n), graph.neighbours[:, 0], graph.n)
    while True:
        grouping = Grouping(graph, codes)
        has_partner = np.diff(grouping.contacts.indptr) > 0
        small = np.flatnonzero((grouping.sizes < SMALLEST) & has_partner)
        if not len(small):
            return codes
        closest = np.array([grouping.partners(group)[0] for group in small.tolist()])
        codes = _components(small, closest, len(grouping.sizes))[codes]


def _components(first: Array, second: Array, n: int) -> Array:
    return np.asarray(
        scipy.sparse.csgraph.connected_components(graph_of(first, second, n), directed=False)[1]
    )


def _if_linked(grouping: Grouping, smaller: int, larger: int) -> float | None:
    is_linked = len(grouping.crossing(smaller, larger)[0]) > 0
    return _unless_closed_or_small(grouping, smaller, larger) if is_linked else None


def _unless_closed_or_small(grouping: Grouping, smaller: int, larger: int) -> float | None:
    if grouping.sizes[smaller] < SMALLEST or grouping.is_plainly_open(smaller, larger):
        return 1.0
    return None if grouping.connectivity(smaller, larger).is_closed else 1.0


def voted(graph: Graph, codes: Array) -> Array:
    """Move each point to the group that has most of its nearest, which mends ragged borders."""
    votes = np.sort(codes[graph.neighbours[:, : SMALLEST - 1]], axis=1)
    middle = votes[:, votes.shape[1] // 2]
    has_majority = np.mean(votes == middle[:, None], axis=1) > 1 / 2
    return np.where(has_majority, middle, codes)


class Continua:
    """Groups that the data surely joins are one continuum. It may join some of those further."""

    def __init__(self, borders: Borders, are_joined: Callable[[Borders, int, int], bool]) -> None:
        self.borders = borders
        self._are_joined = are_joined
        self._latest = borders
        self.sure = join(borders.grouping, self._if_open)
        possible = join(self.sure.grouping, _unless_closed)
        self.possible_homes = possible.homes[self.sure.homes]

    def _if_open(self, grouping: Grouping, smaller: int, larger: int) -> float | None:
        """How surely two groups are one, or None unless their border is open.

        The sureness grows from 0, so that a map's damage does not jump at the threshold.
        """
        if self._latest.grouping is not grouping:
            self._latest = Borders(grouping, self.borders.coordinates)
        if not self._are_joined(self._latest, smaller, larger):
            return None
        return min(self._latest.connectivity(smaller, larger).value / OPEN_FROM - 1, 1.0)

    def are_one(self, first: int, second: int) -> bool:
        return bool(self.sure.homes[first] == self.sure.homes[second])

    def may_be_one(self, first: int, second: int) -> bool:
        return bool(self.possible_homes[first] == self.possible_homes[second])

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


class Ways:
    """The shortest ways from group to group, by some steps."""

    def __init__(self, steps: list[tuple[int, int]], n_groups: int) -> None:
        ends = np.array(steps, np.int64).reshape(-1, 2)
        self._graph = graph_of(ends[:, 0], ends[:, 1], n_groups)
        self._towards = cache(self._next_steps)

    def _next_steps(self, goal: int) -> Array:
        search = scipy.sparse.csgraph.breadth_first_order(self._graph, goal, directed=False)
        return np.asarray(search[1])

    def between(self, first: int, second: int) -> tuple[int, ...]:
        """List the groups on the way, without its two ends."""
        next_steps = self._towards(second)
        way = []
        group = int(next_steps[first])
        while group >= 0 and group != second:
            way.append(group)
            group = int(next_steps[group])
        return tuple(way)
