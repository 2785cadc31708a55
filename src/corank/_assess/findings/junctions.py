"""Parts of the data that touch on a map, though they are far apart in the data."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy

from corank._assess.findings.overlaps import OVERLAPS, find_overlaps
from corank._assess.findings.structure import (
    BAD,
    MOST_CHOICES,
    Choice,
    Finding,
    FindingKind,
    Found,
    MapStructure,
    counted,
    grade_of,
    pair_title,
)
from corank._assess.findings.view import Search
from corank._core.arrays import Array, most_central
from corank._core.graph.connectivity import Grouping
from corank._core.graph.study import Study
from corank._core.graph.tuning import OPEN_FROM, REGIONS, SMALLEST, SOME
from corank._core.pickling import stored
from corank._core.text import count, group
from corank._show.tables import Rows

JUNCTIONS = "junctions"
_MOST_RINGS = 4


@stored
class Junction(NamedTuple):
    """Two parts of the data that touch on the map, and not in the data."""

    first: str  # its name
    second: str
    links_on_map: int
    links_in_data: int
    first_regions: tuple[int, ...]
    second_regions: tuple[int, ...]


class _Contact(NamedTuple):
    """Of two regions, on the map."""

    first: int
    second: int
    links: int
    island: int
    weight: float  # from 0, where the border is only just open, to 1


class Junctions:
    """What the maps of a run share: which regions are neighbours in the data."""

    def __init__(self, study: Study) -> None:
        self.regions = regions = study.regions
        self.judged = np.flatnonzero(regions.sizes >= SMALLEST).tolist()
        self.centres = np.array([study.coordinates[own].mean(axis=0) for own in regions.members])
        self.populations = study.populations[[own[0] for own in regions.members]]
        self.adjacent = np.eye(len(regions.sizes), dtype=bool)
        for a, b in _pairs_in_contact(regions, self.judged):
            is_linked = len(regions.crossing(a, b)[0]) > 0
            self.adjacent[a, b] = self.adjacent[b, a] = is_linked

    def of(self, search: Search, overlaps: list[Array]) -> tuple[list[Junction], Array]:
        """The junctions, and each node's weight. `overlaps` has the nodes of each overlap."""
        view = search.view
        drawn = Grouping(view.graph, self.regions.codes)
        islands = [np.bincount(view.islands[own]).argmax() for own in drawn.members]
        contacts = []
        for a, b in _pairs_in_contact(drawn, self.judged):
            if islands[a] != islands[b] or not self._are_far(a, b):
                continue
            links = drawn.connectivity(a, b)
            if len(self.regions.crossing(a, b)[0]) >= SOME * links.links:
                continue
            if links.is_open and not self._is_flattened(drawn, a, b):
                weight = min(links.value / OPEN_FROM - 1, 1)
                contacts.append(_Contact(a, b, links.links, int(islands[a]), weight))
        weights = np.zeros(len(drawn.sizes))
        for a, b, *_, weight in contacts:
            # A few strays do not make all of the large region that they touch false.
            sizes = drawn.sizes[[a, b]]
            reached = np.minimum(2 * sizes.min() / sizes, 1)
            weights[[a, b]] = np.maximum(weights[[a, b]], weight * reached)
        # An overlap has said more of its regions than that they touch.
        counts = (np.bincount(drawn.codes[nodes], minlength=len(weights)) for nodes in overlaps)
        overlaid = [set(np.flatnonzero(2 * own > drawn.sizes).tolist()) for own in counts]
        contacts = [c for c in contacts if not any({c.first, c.second} <= own for own in overlaid)]
        found = [self._junction(search, own) for own in self._gathered(contacts)]
        return sorted(found, key=lambda one: -one.links_on_map), weights[drawn.codes]

    def _are_far(self, a: int, b: int) -> bool:
        """Whether two regions are in different populations, or have no neighbour in common."""
        if self.populations[a] != self.populations[b]:
            return True
        return not np.any(self.adjacent[a] & self.adjacent[b])

    def _is_flattened(self, drawn: Grouping, a: int, b: int) -> bool:
        """Whether two regions touch on the map only because a solid cloud was flattened.

        Any 2-D map of a solid cloud puts its front on its back, but its middle is there too.
        """
        if self.populations[a] != self.populations[b]:
            return False
        middle = (self.centres[a] + self.centres[b]) / 2
        half = np.linalg.norm(self.centres[a] - middle)
        between = np.flatnonzero(np.linalg.norm(self.centres - middle, axis=1) < half / 2)
        return bool({*between.tolist()} & {*drawn.partners(a)} & {*drawn.partners(b)})

    def _gathered(self, contacts: list[_Contact]) -> list[list[_Contact]]:
        """Gather adjacent contacts into junctions, turned so that their sides agree."""
        both_ways = [*contacts, *map(_turned, contacts)]
        sets = scipy.cluster.hierarchy.DisjointSet(both_ways)
        for one, other in combinations(both_ways, 2):
            if self._are_close(one.first, other.first) and self._are_close(
                one.second, other.second
            ):
                sets.merge(one, other)
        found = []
        seen = set()
        for contact in contacts:
            if frozenset(contact[:2]) not in seen:
                own = sorted(sets.subset(contact))
                found.append([c for c in own if c.first < c.second or _turned(c) not in own])
                seen |= {frozenset(c[:2]) for c in own}
        return found

    def _are_close(self, a: int, b: int) -> bool:
        return bool(self.adjacent[a, b] and self.populations[a] == self.populations[b])

    def _junction(self, search: Search, contacts: list[_Contact]) -> Junction:
        sides = sorted({c.first for c in contacts}), sorted({c.second for c in contacts})
        # A region's points on other islands touch nothing here, and must not give it their name.
        is_there = search.view.islands == max(contacts, key=lambda c: c.links).island
        nodes = (np.flatnonzero(np.isin(self.regions.codes, side) & is_there) for side in sides)
        names = search.name_both(*nodes)
        in_data = sum(len(self.regions.crossing(c.first, c.second)[0]) for c in contacts)
        on_map = sum(c.links for c in contacts)
        return Junction(names[0], names[1], on_map, in_data, tuple(sides[0]), tuple(sides[1]))


def _turned(contact: _Contact) -> _Contact:
    return contact._replace(first=contact.second, second=contact.first)


def _pairs_in_contact(grouping: Grouping, groups: list[int]) -> list[tuple[int, int]]:
    wanted = set(groups)
    return [(a, b) for a in groups for b in grouping.partners(a) if b > a and b in wanted]


def _find(search: Search) -> Found:
    overlaid = [one.members for one in search.of_map(find_overlaps)]
    return Found(*search.of_data(Junctions).of(search, overlaid))


def junctions_of(found: MapStructure) -> list[Junction]:
    return found.rows[JUNCTIONS]


def _noun(found: MapStructure) -> str:
    return "junction" if found.is_assumed else "false junction"


def _sentences(found: MapStructure) -> list[Finding]:
    if not junctions_of(found):
        return []
    one = junctions_of(found)[0]
    noun = _noun(found)
    text = (
        f"A {noun}: {group(one.first)} and {group(one.second)} touch on the map, with "
        f"{count(one.links_on_map, 'link')}{found.among_tested}, but have "
        f"{one.links_in_data or 'none'} in the data."
    )
    if more := len(junctions_of(found)) - 1:
        text += f" The map has {count(more, f'more {noun}')}."
    return [Finding(min(grade_of(found.shares[JUNCTIONS]), BAD), "Junctions", text, "junction")]


def _table(structure: MapStructure) -> Rows:
    return [
        [f"{_noun(structure)}s", f"links on the map{structure.among_tested}", "in the data"],
        *(
            [pair_title([one.first, one.second]), f"{one.links_on_map:,}", f"{one.links_in_data:,}"]
            for one in junctions_of(structure)
        ),
    ]


def _tally(structures: list[MapStructure]) -> str:
    noun = min(map(_noun, structures), key=len)
    return counted(sum(len(junctions_of(found)) for found in structures), noun)


def _side(found: MapStructure, regions: tuple[int, ...]) -> Array:
    assert found.regions is not None
    return np.isin(found.regions, regions)


def _choices(found: MapStructure, points: Array, _: Any) -> list[Choice]:
    choices = []
    for one in junctions_of(found)[:MOST_CHOICES]:
        sides = {one.first: one.first_regions, one.second: one.second_regions}
        masks = {name: (_side(found, own) & found.tested)[points] for name, own in sides.items()}
        choices.append(Choice("junction", pair_title([one.first, one.second]), masks))
    return choices


def _ringed(found: MapStructure, points: Array, places: Array) -> list[tuple[str, Array]]:
    """Find the middle of the place where the two sides touch."""
    middles = []
    for one in junctions_of(found)[:_MOST_RINGS]:
        first = places[_side(found, one.first_regions)[points]]
        second = places[_side(found, one.second_regions)[points]]
        if len(first) and len(second):
            by_nearness = np.argsort(scipy.spatial.cKDTree(second).query(first)[0])
            contact = first[by_nearness[: max(len(first) // 10, 1)]]
            middles.append(contact[most_central(contact)])
    return [(_noun(found), middle) for middle in middles]


KIND = FindingKind(
    name=JUNCTIONS,
    row=Junction,
    find=_find,
    rule=(
        f"The data was cut into about {REGIONS} compact regions. Two of them form a junction if "
        "they are continuous on the map, but in the data belong to different populations or share "
        "no neighbouring region."
    ),
    meaning="At a junction, parts that are far apart in the data touch.",
    sentences=_sentences,
    table=_table,
    fault="joins groups that are apart in the data",
    implied_by=OVERLAPS,  # groups that lie on top of each other also touch
    tally=_tally,
    choices=_choices,
    ringed=_ringed,
)
