"""What a map shows of the data's groups, and how it treats batches."""

from dataclasses import dataclass
from typing import NamedTuple

from corank._base.arrays import Array
from corank._base.pickling import stored

REAL, FALSE, UNCLEAR = "real", "false", "unclear"
POPULATIONS, CLASSES = "populations", "classes"  # the kinds of overlaps


@stored
class Separation(NamedTuple):
    """Whether the data parts two groups. `corank.separation` makes it."""

    answer: str  # "real", "false" or "unclear"
    evidence: str
    shared: float  # of one group, the share in a part of the data that the other holds too
    density: float | None  # in the valley between them, over that of the thinner side


@stored
class Gap(NamedTuple):
    first: int
    second: int
    answer: str
    evidence: str
    shared: float
    density: float | None
    neighbouring: bool  # on the map


@stored
class Overlap(NamedTuple):
    first: int | str  # a population's number, or a class's label
    second: int | str
    kind: str
    mixed_in_map: float  # the share of the first that lies among the second
    mixed_in_data: float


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

    def linked(self, answer: str) -> list[tuple[int, ...]]:
        """The sets of islands that gaps with this answer tie together."""
        sets: dict[int, frozenset[int]] = {}
        for gap in self.gap_list:
            first, second = (sets.get(island, frozenset([island])) for island in gap[:2])
            if gap.answer == answer and first is not second:
                sets |= dict.fromkeys(joined := first | second, joined)
        return sorted(tuple(sorted(members)) for members in set(sets.values()))

    @property
    def sound_islands(self) -> list[int]:
        """Those whose gaps are all real."""
        doubted = {island for gap in self.gap_list if gap.answer != REAL for island in gap[:2]}
        return [island for island in range(len(self.island_names)) if island not in doubted]

    @property
    def n_false_gaps(self) -> int:
        """A population in n islands has n - 1."""
        return sum(len(islands) - 1 for islands in self.linked(FALSE))

    def names_of(self, overlap: Overlap) -> list[str]:
        return [
            self.population_names[one]
            if isinstance(one, int)
            else f"class {one}"
            if one.isdecimal()
            else one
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
