"""Gaps between islands: whether the data has each of them too."""

from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from corank._assess.findings.structure import (
    BAD,
    DOUBTFUL,
    FAIR,
    Finding,
    FindingKind,
    Found,
    MapStructure,
    Painted,
    grade_of,
    pair_title,
)
from corank._assess.findings.view import MapView, Search
from corank._core.arrays import Array
from corank._core.graph.borders import Borders, told_by
from corank._core.graph.connectivity import Grouping
from corank._core.graph.graph import members
from corank._core.graph.joining import Continua
from corank._core.graph.tuning import (
    ALL_PAIRS_UP_TO,
    FALSE,
    FEW,
    LINKED,
    MOST_GAPS,
    REAL,
    SMALLEST,
    SOME,
    UNCLEAR,
)
from corank._core.pickling import stored
from corank._core.problem import Labels, RankedRows
from corank._core.text import count, first_few, group
from corank._show.tables import Rows

GAPS = "gaps"
BRIDGING = "bridging"  # a mark of points, and the subject of its sentence
BATCH = "batch"  # the subject of the gaps that follow the batches
_MOST = 0.75  # of the points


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
    is_indirect: bool = False  # only other points join the two sides, or may


def gaps_of(found: MapStructure) -> list[Gap]:
    return found.rows[GAPS]


def linked(found: MapStructure, answer: str) -> list[tuple[int, ...]]:
    """List the sets of islands that gaps with this answer tie together."""
    sets: dict[int, frozenset[int]] = {}
    for gap in gaps_of(found):
        first, second = (sets.get(island, frozenset([island])) for island in gap[:2])
        if gap.answer == answer and first is not second:
            joined = first | second
            sets |= dict.fromkeys(joined, joined)
    return sorted(tuple(sorted(islands)) for islands in set(sets.values()))


def count_false_gaps(found: MapStructure) -> int:
    """Count them so that a population in n islands has n - 1."""
    return sum(len(islands) - 1 for islands in linked(found, FALSE))


def separate_islands(found: MapStructure) -> list[int]:
    """List, from the largest on, each island whose gaps to those before it here are all real."""
    doubted: dict[int, set[int]] = {}
    for gap in gaps_of(found):
        if gap.answer != REAL:
            doubted.setdefault(gap.second, set()).add(gap.first)
    separate: set[int] = set()
    for island in range(len(found.island_names)):
        if separate.isdisjoint(doubted.get(island, ())):
            separate.add(island)
    return sorted(separate)


def large_gaps(found: MapStructure) -> list[Gap]:
    """List those between islands that hold more than a few of the points, or most together."""
    shares = np.bincount(found.islands) / len(found.islands)
    n_large = int(np.sum(shares >= FEW))
    n_for_most = int(np.searchsorted(np.cumsum(shares), _MOST)) + 1
    return [gap for gap in gaps_of(found) if gap.second < max(n_large, n_for_most)]


def _find(search: Search) -> Found:
    view = search.view
    continua = Continua(Borders(Grouping(view.study.graph, view.islands), view.study.coordinates))
    pairs, has_all_pairs = _pairs_to_judge(view, continua)
    gaps = _judged(view, continua, pairs, search.described)
    return Found(gaps, _torn(view, continua), {BRIDGING: continua.bridging()}, has_all_pairs)


def _pairs_to_judge(view: MapView, continua: Continua) -> tuple[list[tuple[int, int]], bool]:
    """List the pairs of islands to judge, and say whether they are all that are due.

    Among many islands, most real gaps are left out.
    """
    number = len(continua.possible_homes)
    if number <= ALL_PAIRS_UP_TO:
        return list(combinations(range(number), 2)), True
    sets = [own.tolist() for own in members(continua.possible_homes)]
    due = ((a, b) for own in sets for place, b in enumerate(own) for a in own[:place])
    further = list(islice(due, MOST_GAPS + 1))
    return sorted({*view.gap_widths, *further[:MOST_GAPS]}), len(further) <= MOST_GAPS


def _judged(
    view: MapView, continua: Continua, pairs: list[tuple[int, int]], described: RankedRows
) -> list[Gap]:
    are_few = len(continua.possible_homes) <= ALL_PAIRS_UP_TO
    islands = continua.borders.grouping.members
    covariates = {name: view.of_nodes(values) for name, values in described.covariates.items()}
    batches = None
    if described.batches is not None and described.batches.codes.max() >= 0:
        batches = BatchesOfIslands(
            view.islands, view.of_nodes(described.batches.codes), view.labels
        )
    gaps = []
    for a, b in pairs:
        border = continua.borders.between(a, b, always_with_effect=are_few)
        answer, evidence, is_indirect = continua.answer(a, b, border)
        gap = Gap(a, b, answer, evidence, is_indirect=is_indirect, **border._asdict())
        gap = gap._replace(neighbouring=(a, b) in view.gap_widths)
        if batches is not None:
            follows, label = (False, None) if answer == FALSE else batches.split(a, b)
            gap = gap._replace(follows_batch=follows, split_label=label)
        if answer != FALSE and (are_few or gap.neighbouring):
            gap = gap._replace(told_by=told_by(covariates, islands[a], islands[b]))
        gaps.append(gap)
    return gaps


class BatchesOfIslands:
    """Without labels, all points of an island count as one kind."""

    def __init__(self, islands: Array, batches: Array, labels: Labels | None) -> None:
        self._names = labels.names if labels is not None and labels.codes.max() >= 0 else None
        kinds = labels.codes if labels is not None and self._names else np.zeros_like(batches)
        number = int(batches.max()) + 1
        self._counts: list[dict[int, Array]] = []  # island -> kind -> points of each batch
        for own in members(islands):
            known = own[(batches[own] >= 0) & (kinds[own] >= 0)]
            sizes = np.bincount(kinds[known])
            common = np.flatnonzero(sizes >= max(SOME * len(own), SMALLEST)).tolist()
            self._counts.append(
                {
                    k: np.bincount(batches[known[kinds[known] == k]], minlength=number)
                    for k in common
                }
            )

    def split(self, first: int, second: int) -> tuple[bool, str | None]:
        """Whether the two hold one kind of point from different batches, and that kind's label."""
        for kind, counts in self._counts[first].items():
            other = self._counts[second].get(kind)
            if other is not None and _overlap(counts, other) <= SOME:
                return True, self._names[kind] if self._names else None
        return False, None


def _overlap(first: Array, second: Array) -> float:
    """Morisita's index: 1 for samples of one mixture, however small, and 0 for disjoint ones."""
    across = first @ second / (first.sum() * second.sum())
    within = sum(one @ (one - 1) / (one.sum() * (one.sum() - 1)) for one in (first, second)) / 2
    return float(across / within) if within else 1.0


def _torn(view: MapView, continua: Continua) -> Array:
    """Weigh each node on the smaller side of a false gap.

    The weight grows with the width of the gap, up to that side's radius.
    """
    islands = continua.borders.grouping.members
    widths: list[dict[int, float]] = [{} for _ in islands]
    for (a, b), width in view.gap_widths.items():
        widths[a][b] = widths[b][a] = width
    weights = np.zeros(len(islands))
    for smaller, larger, sureness in continua.sure.joins:
        others = set(larger)
        facing = (width for a in smaller for b, width in widths[a].items() if b in others)
        width = min(facing, default=np.inf)
        places = view.places[np.concatenate([islands[island] for island in smaller])]
        radius = np.median(np.linalg.norm(places - np.median(places, axis=0), axis=1))
        weight = sureness if width >= radius else sureness * width / radius
        weights[smaller] = np.maximum(weights[smaller], weight)
    return np.asarray(weights[view.islands])


class Bridge(NamedTuple):
    answer: str  # of its gap
    ends: tuple[int, int]  # among the places


def bridges(found: MapStructure, places: Array, islands: Array) -> list[Bridge]:
    """The fewest and shortest lines that tie together what belongs together, or may."""
    from scipy.cluster.hierarchy import DisjointSet
    from scipy.spatial import cKDTree

    members = {island: np.flatnonzero(islands == island) for island in np.unique(islands).tolist()}
    middles = {island: np.median(places[own], axis=0) for island, own in members.items()}
    gaps = [
        g for g in gaps_of(found) if g.answer in (FALSE, UNCLEAR) and {*g[:2]} <= members.keys()
    ]
    gaps.sort(
        key=lambda g: (g.answer != FALSE, np.linalg.norm(middles[g.first] - middles[g.second]))
    )
    tied = DisjointSet(members)
    lines = []
    for gap in gaps:
        if tied.merge(gap.first, gap.second):
            first = members[gap.first]
            second = members[gap.second]
            second = second[:: len(second) // 2000 + 1]
            lengths, nearest = cKDTree(places[first]).query(places[second])
            # Not the very nearest pair, which may be two strays.
            typical = np.argsort(lengths)[len(lengths) // 10]
            lines.append(Bridge(gap.answer, (int(first[nearest[typical]]), int(second[typical]))))
    return lines


def _sentences(found: MapStructure) -> list[Finding]:
    kinds = (_real_gaps, _bridging, _false_gaps, _unclear_gaps, _unjudged_gaps)
    findings = (kind(found) for kind in kinds)
    return [finding for finding in findings if finding]


def both_islands(found: MapStructure, gap: Gap) -> str:
    return " and ".join(group(found.island_names[island]) for island in gap[:2])


def _heaviest(found: MapStructure, gaps: list[Gap]) -> Gap:
    """The gap whose smaller island is largest, preferring those that can be seen on the map."""
    return min(gaps, key=lambda gap: (not gap.neighbouring, gap.second, gap.first))


def _so_are(number: int, what: str) -> str:
    return f" So {'is' if number == 1 else 'are'} {count(number, what)}." if number else ""


def _real_gaps(found: MapStructure) -> Finding | None:
    islands = separate_islands(found)
    number = len(found.island_names)
    if len(islands) < 2 or GAPS in found.incomplete:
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
    if BRIDGING not in found.marks or not (number := int(found.marks[BRIDGING].sum())):
        return None
    text = (
        f"{count(number, 'point')} {'bridges' if number == 1 else 'bridge'} gaps that are "
        "otherwise real, as doublets do."
    )
    return Finding(FAIR, "Islands", text, BRIDGING)


def _answer(found: MapStructure, gap: Gap) -> str:
    return "not in the data" if found.is_assumed and gap.answer == FALSE else gap.answer


def _false_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in gaps_of(found) if gap.answer == FALSE]):
        return None
    # A gap that is false only by way of other islands has less to show for itself.
    gap = _heaviest(found, [one for one in gaps if not one.is_indirect] or gaps)
    text = f"The gap between {both_islands(found, gap)} is {_answer(found, gap)}: {gap.evidence}."
    if gap.relation == LINKED:
        text += " The two differ, but points lie between them."
    if more := count_false_gaps(found) - 1:
        noun = "more such gap" if found.is_assumed else "more false gap"
        text += f" The map has {count(more, noun)}."
    return Finding(grade_of(found.shares[GAPS]), "Islands", text, FALSE)


def _unclear_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in gaps_of(found) if gap.answer == UNCLEAR]):
        return None
    large = [gap for gap in large_gaps(found) if gap.answer == UNCLEAR]
    gap = _heaviest(found, large or gaps)
    text = f"The gap between {both_islands(found, gap)} is unclear: {gap.evidence}."
    text += _so_are(len(gaps) - 1, "more gap")
    return Finding(BAD if large else DOUBTFUL, "Islands", text, UNCLEAR)


def _unjudged_gaps(found: MapStructure) -> Finding | None:
    text = f"The map has {len(found.island_names):,} islands, and not all pairs were judged."
    return Finding(DOUBTFUL, "Islands", text) if GAPS in found.incomplete else None


def _table(structure: MapStructure) -> Rows:
    """Tabulate the gaps, the doubted first.

    Of the real ones, only those that the eye compares are listed.
    """
    gaps = [gap for gap in gaps_of(structure) if gap.neighbouring or gap.answer != REAL]
    gaps.sort(key=lambda gap: (FALSE, UNCLEAR, REAL).index(gap.answer))
    return [
        ["gaps", "answer", "relation", "links", "expected", "effect size"],
        *(
            [
                pair_title([structure.island_names[island] for island in gap[:2]]),
                _answer(structure, gap),
                gap.relation or "-",
                _shown(gap.links, ","),
                _shown(gap.expected_links, ","),
                _shown(gap.effect_size, ".1f"),
            ]
            for gap in gaps
        ),
    ]


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _as_json(_: MapStructure, gap: Gap) -> dict[str, Any]:
    return {name: value for name, value in gap._asdict().items() if name != "is_indirect"}


def _painted(found: MapStructure, points: Array, _: Any) -> Painted:
    bridging = found.marks.get(BRIDGING)
    return {BRIDGING: {} if bridging is None else {BRIDGING: bridging[points]}}


def islands_by_subject(found: MapStructure) -> dict[str, list[int]]:
    """List the islands that the report shows for each sentence on gaps."""
    subjects = {REAL: separate_islands(found)}
    for answer in (FALSE, UNCLEAR):
        subjects[answer] = sorted(island for own in linked(found, answer) for island in own)
    subjects[BATCH] = sorted({x for gap in gaps_of(found) if gap.follows_batch for x in gap[:2]})
    return subjects


KIND = FindingKind(
    name=GAPS,
    row=Gap,
    find=_find,
    sentences=_sentences,
    table=_table,
    fault="shows gaps that the data does not have",
    as_json=_as_json,
    painted=_painted,
)
