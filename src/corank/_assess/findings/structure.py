"""What a map shows of the data's groups, and how it treats batches."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corank._assess.findings.extents import Extent
from corank._assess.findings.gaps import Gap
from corank._assess.findings.junctions import Junction
from corank._assess.findings.misplaced import Misplaced
from corank._assess.findings.overlaps import Overlap
from corank._core.arrays import Array
from corank._core.graph.tuning import FEW, REAL
from corank._core.pickling import stored
from corank._core.text import (
    BAD,
    DOUBTFUL,
    FAIR,
    GOOD,
    class_name,
    count,
    first_few,
    group,
    percent,
)

MISLEADING, BAD, DOUBTFUL, FAIR, GOOD = range(5)  # where room is short, the first are said
_MOST = 0.75

OVERLAP, JUNCTION, MISPLACED, BRIDGING, BATCH = (
    "overlap",
    "junction",
    "misplaced",
    "bridging",
    "batch",
)
SHOWN = 2  # overlaps that the sentence names


class Finding(NamedTuple):
    grade: int
    topic: str
    text: str
    subject: str | None = None  # what a map can show of it


@stored
class Damage(NamedTuple):
    """Shares of the points, each point weighed by how bad its fault is."""

    affected: float  # by any of the others
    torn: float  # by false gaps
    mixed: float  # by overlaps
    joined: float  # by false junctions
    misplaced: float


_UNKNOWN = Damage(*[math.nan] * len(Damage._fields))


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


def of_structure(found: MapStructure) -> list[Finding]:
    of_gaps = [_real_gaps, _bridging, _false_gaps, _unclear_gaps, _unjudged_gaps]
    kinds = [_batch_splits, _technical, _copies, *of_gaps, _overlaps, _junctions, _misplaced]
    return [finding for kind in kinds if (finding := kind(found))]


def _pair(found: MapStructure, gap: Gap) -> str:
    return " and ".join(group(found.island_names[island]) for island in gap[:2])


def _grade(share: float) -> int:
    return MISLEADING if share >= FEW else DOUBTFUL


def _heaviest(found: MapStructure, gaps: list[Gap]) -> Gap:
    """The one whose smaller island is largest; first among those that can be seen on the map."""
    return min(gaps, key=lambda gap: (not gap.neighbouring, gap.second, gap.first))


def _so_are(number: int, what: str) -> str:
    return f" So {'is' if number == 1 else 'are'} {count(number, what)}." if number else ""


def _batch_splits(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.follows_batch]):
        return None
    gap = min(gaps, key=lambda gap: (gap.second, gap.first))
    if gap.split_label is None:
        text = (
            f"The gap between {_pair(found, gap)} follows the batches, so it may be technical. "
            "Labels would show whether both hold the same kind of point."
        )
    else:
        labels = dict.fromkeys(group(class_name(str(one.split_label))) for one in [gap, *gaps])
        text = (
            f"Batches split {first_few(list(labels))}. Islands {gap.first} and {gap.second} hold "
            "the same label from different batches, so their gap may be technical."
        )
    return Finding(MISLEADING, "Batches", text, BATCH)


def _technical(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.told_by is not None]):
        return None
    gap = min(gaps, key=lambda gap: (gap.second, gap.first))
    text = (
        f"{group(str(gap.told_by))} alone tells {_pair(found, gap)} apart. If it measures the "
        "quality of a sample, that gap may be technical."
    )
    return Finding(BAD if gap in found.large_gaps else FAIR, "Islands", text)


def _copies(found: MapStructure) -> Finding | None:
    if not (names := [group(found.island_names[island]) for island in found.copied_islands]):
        return None
    text = (
        f"Duplicate rows make up most of {first_few(names)}. t-SNE and UMAP tend to draw "
        "duplicates as islands, so remove them and make the map again."
    )
    return Finding(BAD, "Islands", text)


def _real_gaps(found: MapStructure) -> Finding | None:
    islands, number = found.separate_islands, len(found.island_names)
    if len(islands) < 2 or not found.has_all_gaps:
        return None
    names = [found.island_names[island] for island in islands]
    if len(islands) == number > 5:
        text = f"All {number:,} islands are separate in the data too."
    elif names == [f"island {island}" for island in islands]:
        text = f"Islands {first_few(list(map(str, islands)), most=4)} are separate in the data too."
    else:
        listed = first_few(list(map(group, names)), "more", most=4)
        text = f"These islands are separate in the data too: {listed}."
    return Finding(DOUBTFUL, "Islands", text, REAL)


def _bridging(found: MapStructure) -> Finding | None:
    if found.bridging is None or not (number := int(found.bridging.sum())):
        return None
    text = (
        f"{count(number, 'point')} {'bridges' if number == 1 else 'bridge'} gaps that are "
        "otherwise real, as doublets do."
    )
    return Finding(FAIR, "Islands", text, BRIDGING)


def _false_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.answer == FALSE]):
        return None
    # A gap that is false only by way of other islands has less to show for itself.
    gap = _heaviest(found, [one for one in gaps if "other points" not in one.evidence] or gaps)
    text = f"The gap between {_pair(found, gap)} is false: {gap.evidence}."
    if gap.relation == LINKED:
        text += " The two differ, but points lie between them."
    if more := found.n_false_gaps - 1:
        text += f" The map has {count(more, 'more false gap')}."
    return Finding(_grade(found.damage.torn), "Islands", text, FALSE)


def _unclear_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.answer == UNCLEAR]):
        return None
    large = [gap for gap in found.large_gaps if gap.answer == UNCLEAR]
    gap = _heaviest(found, large or gaps)
    text = f"The gap between {_pair(found, gap)} is unclear: {gap.evidence}."
    text += _so_are(len(gaps) - 1, "more gap")
    return Finding(BAD if large else DOUBTFUL, "Islands", text, UNCLEAR)


def _unjudged_gaps(found: MapStructure) -> Finding | None:
    text = f"The map has {len(found.island_names):,} islands, and not all pairs were judged."
    return None if found.has_all_gaps else Finding(DOUBTFUL, "Islands", text)


def _overlaps(found: MapStructure) -> Finding | None:
    texts = []
    for overlap in found.overlap_list[:SHOWN]:
        first, second = map(group, found.names_of(overlap))
        if isinstance(overlap.first, int):
            first += f" ({count(int(np.sum(found.populations == overlap.first)), 'point')})"
        texts.append(
            f"{overlap.mixed_in_map:.0%} of {first} lies among {second} "
            f"({overlap.mixed_in_data:.0%} in the data)"
        )
    if not texts:
        return None
    text = f"On the map, {', and '.join(texts)}."
    if more := len(found.overlap_list) - len(texts):
        text += f" The map has {count(more, 'more overlap')}."
    return Finding(min(_grade(found.damage.mixed), BAD), "Overlaps", text, OVERLAP)


def _junctions(found: MapStructure) -> Finding | None:
    if not found.junction_list:
        return None
    one = found.junction_list[0]
    text = (
        f"A false junction: {group(one.first)} and {group(one.second)} touch on the map, with "
        f"{count(one.links_on_map, 'link')}, but have {one.links_in_data or 'none'} in the data."
    )
    if more := len(found.junction_list) - 1:
        text += f" The map has {count(more, 'more false junction')}."
    return Finding(min(_grade(found.damage.joined), BAD), "Junctions", text, JUNCTION)


def _misplaced(found: MapStructure) -> Finding:
    number, tested = int(found.misplaced.sum()), int(found.tested.sum())
    among = "" if found.tested.all() else f" of the {tested:,} that were tested"
    if not number:
        return Finding(GOOD, "Misplaced", f"No point{among} stands out as misplaced.")
    text = (
        f"{count(number, 'point')}{among} ({percent(number / tested)}) "
        f"{'sits' if number == 1 else 'sit'} among the wrong neighbours."
    )
    moves = Counter(one[1:] for one in found.misplaced_list if one.in_data != one.on_map)
    if moves and (number == 1 or max(moves.values()) > 1):
        (home, host), moved = min(moves.items(), key=lambda item: (-item[1], item[0]))
        which = "It is" if number == 1 else f"{moved:,} of them are"
        text += f" {which} among {group(home)} in the data, and among {group(host)} on the map."
    grade = min(_grade(number / tested), BAD if number >= tested / 100 else DOUBTFUL)
    return Finding(grade, "Misplaced", text, MISPLACED)
