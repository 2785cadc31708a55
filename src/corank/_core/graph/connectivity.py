"""Is there a gap? The links across a border, against those across a cut through either side."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from corank._core.arrays import Array
from corank._core.graph.graph import Graph, links_of, members
from corank._core.graph.tuning import (
    CLOSED_BELOW,
    ENOUGH,
    OPEN_FROM,
    SMALLEST,
    STRAY_BELOW,
    WALK_STEPS,
)

_STRETCH = 3  # neighbourhoods, over which the count of links no longer swings by chance
_TAILS = (0.05, 0.95)  # each end of an interval decides one answer, at the level of 5%


class Connectivity(NamedTuple):
    links: int
    expected: int  # if the data were continuous
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.links / max(self.expected, 1)

    @property
    def is_closed(self) -> bool:
        return self.value < CLOSED_BELOW and self.high < OPEN_FROM

    @property
    def is_open(self) -> bool:
        return self.value >= OPEN_FROM and self.low >= CLOSED_BELOW / 2


class Grouping:
    """Groups of a graph's points, numbered from 0, and the borders between them."""

    def __init__(self, graph: Graph, codes: Array) -> None:
        self.graph = graph
        self.codes = codes
        self.members = members(codes)
        self.sizes = np.array([len(points) for points in self.members])
        self._core_of = codes.copy()  # -1 for strays, once their group's core is known
        self._cores: dict[int, Array] = {}
        self._widths: dict[tuple[int, int], int] = {}
        self._place = np.full(graph.n, -1)  # scratch: all -1 between calls

    @cached_property
    def contacts(self) -> "scipy.sparse.csr_array":
        """[group, other group]: above 0 if any point of one has a neighbour in the other."""
        theirs = self.codes[self.graph.neighbours]
        points, ranks = np.nonzero((theirs != self.codes[:, None]) & (theirs >= 0))
        is_grouped = self.codes[points] >= 0
        points = points[is_grouped]
        ranks = ranks[is_grouped]
        # Near neighbours weigh most, since those of a small group run out.
        ends = self.codes[points], theirs[points, ranks]
        chosen = scipy.sparse.csr_array((1 / (ranks + SMALLEST), ends), (len(self.sizes),) * 2)
        return (chosen + chosen.T).tocsr()

    @cached_property
    def _in_contact(self) -> set[tuple[int, int]]:
        return set(zip(*(ends.tolist() for ends in self.contacts.nonzero()), strict=True))

    def partners(self, group: int) -> list[int]:
        """The groups that it has any contact with, the closest first."""
        own = slice(*self.contacts.indptr[group : group + 2])
        order = np.argsort(-self.contacts.data[own], kind="stable")
        return list(self.contacts.indices[own][order].tolist())

    def core(self, group: int) -> Array:
        """A group's points but for strays, which lie among others: a few would open any border."""
        if group not in self._cores:
            points = self.members[group]
            starts, ends, chances = links_of(self.graph.step, points)
            stays = np.bincount(starts, chances * (self.codes[ends] == group), len(points))
            is_stray = stays < STRAY_BELOW * np.median(stays)
            self._core_of[points[is_stray]] = -1
            self._cores[group] = points[~is_stray]
        return self._cores[group]

    def crossing(self, first: int, second: int) -> tuple[Array, Array]:
        """The two ends of each mutual link between the groups."""
        if self.sizes[first] > self.sizes[second]:
            return self.crossing(second, first)[::-1]
        points = self.core(first)
        _ = self.core(second)
        starts, ends, ranks = links_of(self.graph.mutual, points)
        crosses = (self._core_of[ends] == second) & (ranks <= self._k(first, second))
        return points[starts[crosses]], ends[crosses]

    def connectivity(self, first: int, second: int) -> Connectivity:
        """The links across a border, against those that continuous data would have.

        Their ratio is about 1 or more where the data is continuous, and 0 at a gap.
        """
        k = self._k(first, second)
        if (first, second) not in self._in_contact:
            return self._without_links(first, second, k)
        ours, theirs = self.crossing(first, second)
        if not len(ours):
            return self._without_links(first, second, k)
        sides = self._parallel_cuts(first, second, k), self._parallel_cuts(second, first, k)
        expected = min(_fullest(cuts, k) for cuts in sides)
        # The links of one point come and go together, so it is the points that count as evidence.
        loads = (np.unique(ends, return_counts=True)[1] for ends in (ours, theirs))
        carriers = len(ours) ** 2 / np.mean([load @ load for load in loads])
        low, high = scipy.special.gammaincinv([carriers, carriers + 1], _TAILS) / carriers
        value = len(ours) / max(expected, 1)
        return Connectivity(len(ours), expected, float(low * value), float(high * value))

    def is_plainly_open(self, smaller: int, larger: int) -> bool:
        """Whether a quick count of links already shows that the border is open.

        No cut through a group in order crosses much over half of its links.
        """
        _, ends, _ = links_of(self.graph.mutual, self.members[smaller])
        groups = self.codes[ends]
        links_within = np.count_nonzero(groups == smaller) / 2
        return len(self.crossing(smaller, larger)[0]) > max(OPEN_FROM * links_within, SMALLEST)

    def _k(self, first: int, second: int) -> int:
        """The number of neighbours that count at this border.

        Two groups that both have under k points would choose each other, however far apart.
        """
        larger = max(self.sizes[first], self.sizes[second])
        return int(min(max(larger, SMALLEST) - 1, self.graph.k))

    def _without_links(self, first: int, second: int, k: int) -> Connectivity:
        expected = chances = min(self._width(first, k), self._width(second, k))
        if (first, second) not in self._in_contact:  # every neighbour of every point is evidence
            chances = k * min(self.sizes[first], self.sizes[second])
        high = scipy.special.gammaincinv(1, _TAILS[1]) / max(chances, 1)
        return Connectivity(0, expected, 0.0, float(high))

    def _width(self, group: int, k: int) -> int:
        """The links across a group's fullest cut, where no border gives the cuts a direction."""
        if (group, k) not in self._widths:
            start = self.core(group)[:1]
            near = self._around(group, start, ENOUGH)
            nearness = self._nearness(near, np.isin(near, start).astype(float))
            self._widths[group, k] = _fullest(self._sweep(group, near, nearness, k), k)
        return self._widths[group, k]

    def _parallel_cuts(self, group: int, other: int, k: int) -> Array:
        """The mutual links across a cut that starts at the border, and passes point after point."""
        near = self.core(group)
        # Only the narrower side decides, so the far parts of a much larger one need no visit.
        if len(near) > (enough := max(2 * self.sizes[other], ENOUGH)):
            near = self._around(group, np.unique(self.crossing(group, other)[0]), enough)
        starts, ends, chances = links_of(self.graph.step, near)
        crosses = np.bincount(starts, chances * (self._core_of[ends] == other), len(near))
        return self._sweep(group, near, self._nearness(near, crosses), k)

    def _around(self, group: int, start: Array, enough: int) -> Array:
        """The group's points within as many links of `start` as it takes to have enough."""
        shells = [start]
        self._place[start] = 0
        while len(shells[-1]) and len(shells) < WALK_STEPS and sum(map(len, shells)) < enough:
            ends = links_of(self.graph.step, shells[-1])[1]
            shells.append(np.unique(ends[(self._core_of[ends] == group) & (self._place[ends] < 0)]))
            self._place[shells[-1]] = 0
        found = np.concatenate(shells)
        self._place[found] = -1
        return found

    def _nearness(self, points: Array, crosses: Array) -> Array:
        """The chance that a short walk from each point crosses, given that of a single step."""
        starts, ends, chances = links_of(self.graph.step, points)
        ends = self._places_among(points, ends)
        inside = ends >= 0
        row_ends = np.searchsorted(starts[inside], np.arange(len(points) + 1))
        step = scipy.sparse.csr_array((chances[inside], ends[inside], row_ends), (len(points),) * 2)
        nearness = np.zeros(len(points))
        for _ in range(WALK_STEPS):
            nearness = (nearness + crosses + step @ nearness) / 2
        return nearness

    def _sweep(self, group: int, points: Array, nearness: Array, k: int) -> Array:
        # The points that the walk never reached are in no order, so no cut may run among them.
        order = points[np.argsort(-nearness, kind="stable")[: np.count_nonzero(nearness)]]
        starts, ends, ranks = links_of(self.graph.mutual, order)
        counts = (self._core_of[ends] == group) & (ranks <= k)
        starts = starts[counts]
        ends = self._places_among(order, ends[counts])
        closes = (ends >= 0) & (ends < starts)  # else, passing its start opens a link
        return np.cumsum(np.bincount(starts, 1 - 2.0 * closes, len(order)))

    def _places_among(self, points: Array, wanted: Array) -> Array:
        """The place of each wanted point among `points`, or -1 if it is not among them."""
        self._place[points] = np.arange(len(points))
        places = self._place[wanted]
        self._place[points] = -1
        return np.asarray(places)


def _fullest(cuts: Array, k: int) -> int:
    """The highest mean over a stretch of cuts."""
    stretch = max(min(len(cuts) // _STRETCH, _STRETCH * k), 1)
    totals = np.cumsum(np.r_[0, cuts])
    return round((totals[stretch:] - totals[:-stretch]).max(initial=0) / stretch)
