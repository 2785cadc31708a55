"""Gaps between islands: whether the data has each of them too."""

from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from corank._assess.findings.batches import BatchesOfIslands
from corank._assess.findings.gap_answers import answer_gaps
from corank._assess.findings.structure import (
    BAD,
    DOUBTFUL,
    FAIR,
    MOST_CHOICES,
    Choice,
    Finding,
    FindingKind,
    Found,
    Line,
    MapStructure,
    counted,
    grade_of,
    pair_title,
)
from corank._assess.findings.view import MapView, Search
from corank._core.arrays import Array
from corank._core.graph.borders import told_by
from corank._core.graph.graph import members
from corank._core.graph.tuning import (
    ALL_PAIRS_UP_TO,
    CLOSED_BELOW,
    FALSE,
    FEW,
    LINKED,
    MOST_GAPS,
    NEIGHBOURS,
    OPEN_FROM,
    REAL,
    UNCLEAR,
    VALLEY_BELOW,
)
from corank._core.pickling import stored
from corank._core.text import count, first_few, group, shortened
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
    is_indirect: bool = False  # only other islands join the two, or may; such a pair is not counted
    joined_by: tuple[int, ...] = ()  # those islands, in the order of the shortest way
    has_valley: bool = False  # links cross it, but the data thins out between the two
    first_batches: tuple[str, ...] = ()  # that make up most of each side, if it follows the batches
    second_batches: tuple[str, ...] = ()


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


def own_gaps(found: MapStructure, answer: str) -> list[Gap]:
    """List the gaps with this answer, without the pairs that only other islands join."""
    return [gap for gap in gaps_of(found) if gap.answer == answer and not gap.is_indirect]


def count_false_gaps(found: MapStructure) -> int:
    return len(own_gaps(found, FALSE))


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


def doubtful_gaps(found: MapStructure) -> list[Gap]:
    """List the unclear gaps between large islands for which not even a valley speaks."""
    unclear = (gap for gap in large_gaps(found) if gap.answer == UNCLEAR)
    return [gap for gap in unclear if not gap.is_indirect and not gap.has_valley]


def _find(search: Search) -> Found:
    view = search.view
    pairs, has_all_pairs = _pairs_to_judge(view)
    gaps = _judged(search, pairs)
    return Found(gaps, _weights(view), {BRIDGING: view.continua.bridging()}, has_all_pairs)


def _pairs_to_judge(view: MapView) -> tuple[list[tuple[int, int]], bool]:
    """List the pairs of islands to judge, and say whether they are all that are due.

    Among many islands, most real gaps are left out.
    """
    number = len(view.continua.possible_homes)
    if number <= ALL_PAIRS_UP_TO:
        return list(combinations(range(number), 2)), True
    sets = [own.tolist() for own in members(view.continua.possible_homes)]
    due = ((a, b) for own in sets for place, b in enumerate(own) for a in own[:place])
    further = list(islice(due, MOST_GAPS + 1))
    return sorted({*view.gap_widths, *further[:MOST_GAPS]}), len(further) <= MOST_GAPS


def _judged(search: Search, pairs: list[tuple[int, int]]) -> list[Gap]:
    view = search.view
    of_islands = view.continua.borders
    islands = of_islands.grouping.members
    are_few = len(islands) <= ALL_PAIRS_UP_TO
    borders = {pair: of_islands.between(*pair, always_with_effect=are_few) for pair in pairs}
    answers = answer_gaps(view.continua, borders, search.island_names)
    covariates = {name: view.of_nodes(one) for name, one in search.described.covariates.items()}
    batches = search.described.batches
    of_batches = None
    if batches is not None and batches.codes.max() >= 0:
        of_batches = BatchesOfIslands(view, batches)
    gaps = []
    for a, b in pairs:
        gap = Gap(a, b, **answers[a, b]._asdict(), **borders[a, b]._asdict())
        gap = gap._replace(neighbouring=(a, b) in view.gap_widths)
        if of_batches is not None:
            split = None if gap.answer == FALSE else of_batches.split(a, b)
            gap = gap._replace(follows_batch=split is not None, **split._asdict() if split else {})
        if gap.answer != FALSE and (are_few or gap.neighbouring):
            gap = gap._replace(told_by=told_by(covariates, islands[a], islands[b]))
        gaps.append(gap)
    return gaps


def _weights(view: MapView) -> Array:
    """Weigh each node on the smaller side of a false gap.

    The weight grows with the width of the gap, up to that side's radius.
    """
    islands = view.continua.borders.grouping.members
    widths: list[dict[int, float]] = [{} for _ in islands]
    for (a, b), width in view.gap_widths.items():
        widths[a][b] = widths[b][a] = width
    weights = np.zeros(len(islands))
    for smaller, larger, sureness in view.continua.sure.joins:
        others = set(larger)
        facing = (width for a in smaller for b, width in widths[a].items() if b in others)
        width = min(facing, default=np.inf)
        places = view.places[np.concatenate([islands[island] for island in smaller])]
        radius = np.median(np.linalg.norm(places - np.median(places, axis=0), axis=1))
        weight = sureness if width >= radius else sureness * width / radius
        weights[smaller] = np.maximum(weights[smaller], weight)
    return np.asarray(weights[view.islands])


def _lines(found: MapStructure, points: Array, places: Array) -> list[Line]:
    """The fewest and shortest lines that tie together what belongs together, or may."""
    from scipy.cluster.hierarchy import DisjointSet
    from scipy.spatial import cKDTree

    islands = found.islands[points]
    members = {island: np.flatnonzero(islands == island) for island in np.unique(islands).tolist()}
    middles = {island: np.median(places[own], axis=0) for island, own in members.items()}
    doubted = [*own_gaps(found, FALSE), *own_gaps(found, UNCLEAR)]
    gaps = [gap for gap in doubted if {*gap[:2]} <= members.keys()]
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
            lines.append(Line(gap.answer, (int(first[nearest[typical]]), int(second[typical]))))
    return lines


def _sentences(found: MapStructure) -> list[Finding]:
    kinds = (_real_gaps, _bridging, _false_gaps, _unclear_gaps, _unjudged_gaps)
    findings = (kind(found) for kind in kinds)
    return [finding for finding in findings if finding]


def both_islands(found: MapStructure, gap: Gap) -> str:
    return " and ".join(group(found.island_names[island]) for island in gap[:2])


def _weight_order(gap: Gap) -> tuple[int, bool, int]:
    """Put first the gap whose smaller island is largest, and then one that the eye compares."""
    return gap.second, not gap.neighbouring, gap.first


def _real_gaps(found: MapStructure) -> Finding | None:
    islands = separate_islands(found)
    number = len(found.island_names)
    if len(islands) < 2 or GAPS in found.incomplete:
        return None
    names = [found.island_names[island] for island in islands]
    if len(islands) == number > 5:
        text = f"All {number:,} islands are separate in the data too."
    elif names == [f"island {island}" for island in islands]:
        numbers = first_few(list(map(str, islands)), "further ones", most=4)
        text = f"Islands {numbers} are separate in the data too."
    else:
        listed = first_few(list(map(group, names)), "more", most=4)
        text = f"These islands are separate in the data too: {listed}."
    return Finding(DOUBTFUL, "Islands", text, REAL)


def _bridging(found: MapStructure) -> Finding | None:
    if BRIDGING not in found.marks or not (number := int(found.marks[BRIDGING].sum())):
        return None
    text = (
        f"{count(number, 'point')}{found.among_tested} {'has' if number == 1 else 'have'} close "
        "neighbours on both sides of a gap that is otherwise real."
    )
    return Finding(FAIR, "Islands", text, BRIDGING)


def _answer(found: MapStructure, gap: Gap) -> str:
    return "not in the data" if found.is_assumed and gap.answer == FALSE else gap.answer


def _evidence(found: MapStructure, gap: Gap) -> str:
    return f"{found.among_tested.lstrip()}, {gap.evidence}".removeprefix(", ")


def _false_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := own_gaps(found, FALSE)):
        return None
    gap = min(gaps, key=_weight_order)
    text = (
        f"The gap between {both_islands(found, gap)} is {_answer(found, gap)}: "
        f"{_evidence(found, gap)}."
    )
    if gap.relation == LINKED:
        text += " The data changes across it, but without a break."
    if gaps[1:]:
        text += f" The map has {len(gaps):,} {'such' if found.is_assumed else 'false'} gaps in all."
    return Finding(grade_of(found.shares[GAPS]), "Islands", text, FALSE)


def _unclear_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := own_gaps(found, UNCLEAR)):
        return None
    doubtful = doubtful_gaps(found)
    gap = min(doubtful or gaps, key=_weight_order)
    text = f"The gap between {both_islands(found, gap)} is unclear: {_evidence(found, gap)}."
    if gaps[1:]:
        text += f" The map has {len(gaps):,} unclear gaps in all."
    return Finding(BAD if doubtful else DOUBTFUL, "Islands", text, UNCLEAR)


def _unjudged_gaps(found: MapStructure) -> Finding | None:
    text = f"The map has {len(found.island_names):,} islands, and not all pairs were judged."
    return Finding(DOUBTFUL, "Islands", text) if GAPS in found.incomplete else None


def _table(found: MapStructure) -> Rows:
    """Tabulate the gaps, the doubted first.

    Of the real ones, only those that the eye compares are listed.
    """
    gaps = [gap for gap in gaps_of(found) if gap.neighbouring or gap.answer != REAL]
    gaps.sort(key=lambda gap: (gap.is_indirect, (FALSE, UNCLEAR, REAL).index(gap.answer)))
    return [
        ["gaps", "answer", "relation", f"links{found.among_tested}", "expected", "effect size"],
        *(
            [
                _title(found, gap),
                _way(found, gap) if gap.is_indirect else _answer(found, gap),
                gap.relation or "-",
                _shown(gap.links, ","),
                _shown(gap.expected_links, ","),
                _shown(gap.effect_size, ".1f"),
            ]
            for gap in gaps
        ),
    ]


def _title(found: MapStructure, gap: Gap) -> str:
    return pair_title([found.island_names[island] for island in gap[:2]])


def _way(found: MapStructure, gap: Gap) -> str:
    names = [shortened(found.island_names[island], 30) for island in gap.joined_by]
    verb = "joined" if gap.answer == FALSE else "perhaps joined"
    return f"{verb} by {first_few(names, most=1) if names else 'others'}"


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _choices(found: MapStructure, points: Array, _: Any) -> list[Choice]:
    islands = found.islands[points]
    by_subject = {
        FALSE: own_gaps(found, FALSE),
        UNCLEAR: own_gaps(found, UNCLEAR),
        BATCH: [gap for gap in gaps_of(found) if gap.follows_batch],
    }
    choices = []
    for subject, gaps in by_subject.items():
        for gap in sorted(gaps, key=_weight_order)[:MOST_CHOICES]:
            masks = {found.island_names[island]: islands == island for island in gap[:2]}
            choices.append(Choice(subject, _title(found, gap), masks))
    if BRIDGING in found.marks:
        choices.append(Choice(BRIDGING, BRIDGING, {BRIDGING: found.marks[BRIDGING][points]}))
    return choices


def _tally(structures: list[MapStructure]) -> str:
    noun = "extra gap" if any(found.is_assumed for found in structures) else "false gap"
    false = counted(sum(map(count_false_gaps, structures)), noun)
    unclear = counted(sum(len(doubtful_gaps(found)) for found in structures), "doubtful gap")
    return ", ".join(filter(None, [false, unclear]))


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
    rule=(
        f"Two points are linked if each is among the other's {NEIGHBOURS} nearest neighbours in "
        "the data. The connectivity of two islands is the number of links between them, over the "
        "number that cross a parallel cut through either. Their gap is false if that is at least "
        f"{OPEN_FROM:g} and surely above {CLOSED_BELOW / 2:g}, unless the density along Fisher's "
        f"discriminant falls below {VALLEY_BELOW:g} of that on both sides. Islands with a false "
        "gap are then joined and measured again, so a border that is open only together with its "
        "neighbours also counts. A gap is real if its connectivity is below "
        f"{CLOSED_BELOW:g} and surely below {OPEN_FROM:g}, and no other islands may join its two "
        "sides. Every other gap is unclear. A pair that only other islands join is not counted."
    ),
    sentences=_sentences,
    table=_table,
    fault="shows gaps that the data does not have",
    subject=FALSE,
    tally=_tally,
    choices=_choices,
    lines=_lines,
)
