"""What a map shows of the data's groups, and how it treats batches."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.pickling import stored

# the answers for a gap
REAL = "real"
FALSE = "false"
UNCLEAR = "unclear"
# with UNCLEAR, the relations
SEPARATE = "separate"
LINKED = "linked"
INDISTINCT = "indistinct"
# the kinds of overlaps
POPULATIONS = "populations"
CLASSES = "classes"
FEW = 0.05  # a fault in a smaller share of the points does not decide the headline
_MOST = 0.75


class Border(NamedTuple):
    """How two groups meet in the data. Gaps, overlaps and pairs of clusters have these fields."""

    relation: str
    links: int  # pairs of points, one on each side, that have each other as a neighbour
    expected_links: int  # if the data were continuous
    connectivity: float  # the one over the other
    connectivity_low: float
    connectivity_high: float
    effect_size: float | None  # None where a group has too few points
    effect_size_low: float | None
    effect_size_high: float | None

    @property
    def link_counts(self) -> str:
        links = {0: "no link crosses", 1: "1 link crosses"}.get(
            self.links, f"{self.links:,} links cross"
        )
        return f"{links} it, where continuous data would have about {self.expected_links:,}"


@stored
class Separation(NamedTuple):
    """Whether two groups are separate in the data. `corank.separation` makes it."""

    answer: str  # "real", "false" or "unclear"
    evidence: str
    shared: float | None = None  # only in what release 0.3 stored
    density: float | None = None  # likewise
    relation: str = UNCLEAR  # or "separate", "linked" or "indistinct"
    links: int | None = None
    expected_links: int | None = None
    connectivity: float | None = None
    connectivity_low: float | None = None
    connectivity_high: float | None = None
    effect_size: float | None = None
    effect_size_low: float | None = None
    effect_size_high: float | None = None


@stored
class Gap(NamedTuple):
    first: int
    second: int
    answer: str
    evidence: str
    shared: float | None = None  # only in what release 0.3 stored, which lacks the border
    density: float | None = None  # likewise
    neighbouring: bool = False  # on the map
    relation: str | None = None
    links: int | None = None
    expected_links: int | None = None
    connectivity: float | None = None
    connectivity_low: float | None = None
    connectivity_high: float | None = None
    effect_size: float | None = None
    effect_size_low: float | None = None
    effect_size_high: float | None = None
    follows_batch: bool | None = None  # None without batches
    split_label: str | None = None  # the label that it parts by batch
    told_by: str | None = None  # a numeric annotation that alone tells the two islands apart


@stored
class Overlap(NamedTuple):
    first: int | str  # a population's number, or a class's label
    second: int | str
    kind: str
    mixed_in_map: float  # the share of the first that lies among the second
    mixed_in_data: float
    relation: str | None = None  # these three are lacking in what release 0.3 stored
    connectivity: float | None = None
    effect_size: float | None = None


@stored
class Junction(NamedTuple):
    """Two parts of the data that touch on the map, and not in the data."""

    first: str  # its name
    second: str
    links_on_map: int
    links_in_data: int
    first_regions: tuple[int, ...]
    second_regions: tuple[int, ...]


@stored
class Misplaced(NamedTuple):
    row: int
    in_data: str  # the class or the population of most of its neighbours
    on_map: str


@stored
class Extent(NamedTuple):
    """A group's width, as a multiple of the median group's."""

    name: str
    in_data: float
    on_map: float


@stored
class Damage(NamedTuple):
    """Shares of the points, each point weighed by how bad its fault is."""

    affected: float  # by any of the others
    torn: float  # by false gaps
    mixed: float  # by overlaps
    joined: float  # by false junctions
    misplaced: float


_UNKNOWN = Damage(*[math.nan] * len(Damage._fields))


def class_name(label: str) -> str:
    """A bare number would read as a count."""
    return f"class {label}" if label.isdecimal() else label


@stored
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MapStructure:
    """A map's islands against the data's populations. `corank.Structure` explains the members."""

    islands: Array
    populations: Array
    misplaced: Array
    tested: Array
    island_names: list[str]
    population_names: list[str]
    gap_list: list[Gap]
    overlap_list: list[Overlap]
    has_all_gaps: bool  # False where there were too many pairs of islands
    # What release 0.3 stored lacks the rest.
    regions: Array | None = None
    bridging: Array | None = None
    junction_list: tuple[Junction, ...] = ()
    misplaced_list: tuple[Misplaced, ...] = ()
    extent_list: tuple[Extent, ...] = ()
    copied_islands: tuple[int, ...] = ()  # that are mostly copies of a few rows
    damage: Damage = _UNKNOWN

    def linked(self, answer: str) -> list[tuple[int, ...]]:
        """The sets of islands that gaps with this answer tie together."""
        sets: dict[int, frozenset[int]] = {}
        for gap in self.gap_list:
            first, second = (sets.get(island, frozenset([island])) for island in gap[:2])
            if gap.answer == answer and first is not second:
                sets |= dict.fromkeys(joined := first | second, joined)
        return sorted(tuple(sorted(members)) for members in set(sets.values()))

    @property
    def separate_islands(self) -> list[int]:
        """From the largest on, each island whose gaps to those before it here are all real."""
        doubted: dict[int, set[int]] = {}
        for gap in self.gap_list:
            if gap.answer != REAL:
                doubted.setdefault(gap.second, set()).add(gap.first)
        found: set[int] = set()
        for island in range(len(self.island_names)):
            if found.isdisjoint(doubted.get(island, ())):
                found.add(island)
        return sorted(found)

    @cached_property
    def large_gaps(self) -> list[Gap]:
        """Between islands that hold more than a few of the points, or most of them together."""
        shares = np.bincount(self.islands) / len(self.islands)
        number = max(int(np.sum(shares >= FEW)), int(np.searchsorted(np.cumsum(shares), _MOST)) + 1)
        return [gap for gap in self.gap_list if gap.second < number]

    @property
    def n_false_gaps(self) -> int:
        """A population in n islands has n - 1."""
        return sum(len(islands) - 1 for islands in self.linked(FALSE))

    def points_of(self, regions: tuple[int, ...]) -> Array:
        """A mask of one side of a junction."""
        assert self.regions is not None
        return np.isin(self.regions, regions)

    def names_of(self, overlap: Overlap) -> list[str]:
        return [
            self.population_names[one] if isinstance(one, int) else class_name(one)
            for one in (overlap.first, overlap.second)
        ]

    def evidence_of(self, overlap: Overlap) -> str:
        first, second = self.names_of(overlap)
        return (
            f"{overlap.mixed_in_map:.0%} of {first} lies among {second} on the map; "
            f"in the data, {overlap.mixed_in_data:.0%} do"
        )


class Mixing(NamedTuple):
    """How many of the K nearest are of another batch than the point's own."""

    label: str | None  # None for all points; else only neighbours of this label count
    n_points: int  # that were measured
    in_data: float
    in_embedding: float
    if_mixed: float  # if batches made no difference
    low: float  # the 95% interval of in_embedding less in_data
    high: float
    answer: str  # "more", "less", "same" or "unclear"
