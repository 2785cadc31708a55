"""Groups that differ in the data and that a map mixes. Groups that lie side by side are none."""

from typing import NamedTuple

import numpy as np
import scipy

from corank._assess.findings.structure import (
    BAD,
    MOST_CHOICES,
    Choice,
    Finding,
    FindingKind,
    Found,
    MapStructure,
    OfLabel,
    counted,
    grade_of,
    pair_title,
)
from corank._assess.findings.view import MapView, Search
from corank._core.arrays import Array
from corank._core.graph.borders import Borders
from corank._core.graph.connectivity import Grouping
from corank._core.graph.tuning import (
    ENOUGH,
    MIXED,
    MOST,
    NEIGHBOURS,
    SEPARATE,
    SMALLEST,
    SOME,
    WIDER,
)
from corank._core.pickling import stored
from corank._core.text import class_name, count, group
from corank._show.tables import Rows

# the kinds of overlaps
POPULATIONS = "populations"
CLASSES = "classes"

Among = dict[tuple[int, int], Array]  # for two groups: the points of the first among the second


OVERLAPS = "overlaps"
SHOWN = 2  # overlaps that the sentence names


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


class Mixture(NamedTuple):
    overlap: Overlap
    points: Array  # of either group, that lie among the other
    members: Array  # all points of both


def find_overlaps(view: MapView) -> list[Mixture]:
    """Find the classes and the populations that mix on the map.

    An overlap of populations is left out if one of their classes says the same.
    """
    populations = view.populations
    labels = view.labels
    of_populations = _mixtures(view, populations, POPULATIONS)
    if labels is None or labels.codes.max() < 0:
        return of_populations
    of_classes = _mixtures(view, labels.codes, CLASSES)
    said = {frozenset(overlap[:2]) for overlap, *_ in of_classes}

    def class_of(population: int | str) -> int:
        counts = np.bincount(labels.codes[populations == population] + 1)
        return int(counts.argmax()) - 1 if 2 * counts.max() > counts.sum() else -1

    found = []
    for one in of_classes:
        first, second = (labels.names[int(code)] for code in one.overlap[:2])
        found.append(one._replace(overlap=one.overlap._replace(first=first, second=second)))
    found += (
        one for one in of_populations if frozenset(map(class_of, one.overlap[:2])) not in said
    )
    return found


def _mixtures(view: MapView, groups: Array, kind: str) -> list[Mixture]:
    borders = Borders(Grouping(view.study.graph, groups), view.study.coordinates)
    sizes = borders.grouping.sizes
    nobody = np.zeros(0, np.int64)
    in_data = _among(groups, view.study.graph.neighbours, np.zeros_like(groups))
    on_map = _among(groups, view.graph.neighbours, view.islands)
    on_map |= _hidden(view, groups, on_map)

    found: dict[frozenset[int], Mixture] = {}
    for own, other in sorted(on_map, key=lambda pair: -len(on_map[pair]) / sizes[pair[0]]):
        pair = frozenset((own, other))
        share = len(on_map[own, other]) / sizes[own]
        if share < MIXED or pair in found or min(sizes[own], sizes[other]) < SMALLEST:
            continue
        before = max(
            len(in_data.get((a, b), ())) / sizes[a] for a, b in ((own, other), (other, own))
        )
        if before > SOME * share:
            continue
        border = borders.between(own, other)
        effect = borders.effect(own, other)
        if border.relation == SEPARATE or (effect is not None and effect.is_large):
            measures = border.relation, border.connectivity, border.effect_size
            overlap = Overlap(own, other, kind, float(share), float(before), *measures)
            points = np.r_[on_map[own, other], on_map.get((other, own), nobody)]
            found[pair] = Mixture(overlap, points, np.flatnonzero(np.isin(groups, [own, other])))
    return list(found.values())


def _among(groups: Array, neighbours: Array, islands: Array) -> Among:
    """For each pair of groups, list the points of the first that lie among the second.

    Neighbours count only in a point's own island, and only as many as its group could supply.
    """
    near = neighbours[:, : NEIGHBOURS // 2]
    number = int(groups.max()) + 1
    k = np.clip(np.bincount(groups + 1)[groups + 1] - 1, 1, near.shape[1])
    counts = (np.arange(near.shape[1]) < k[:, None]) & (islands[near] == islands[:, None])
    counts &= (groups[near] != groups[:, None]) & (groups[near] >= 0) & (groups[:, None] >= 0)
    points, ranks = np.nonzero(counts)
    keys, votes = np.unique(points * number + groups[near[points, ranks]], return_counts=True)
    points, others = np.divmod(keys, number)
    among: dict[tuple[int, int], list[int]] = {}
    for place in np.flatnonzero(votes >= SOME * k[points]).tolist():
        among.setdefault((int(groups[points[place]]), int(others[place])), []).append(points[place])
    return {pair: np.array(own) for pair, own in among.items()}


def _hidden(view: MapView, groups: Array, among: Among) -> Among:
    """Find the small groups that a larger one covers on the map.

    A tight clump has only itself for neighbours, but its host lies all around it.
    """
    found = {}
    contacts = Grouping(view.graph, groups)
    members = contacts.members
    for guest, own in enumerate(members):
        if not SMALLEST <= len(own) <= ENOUGH:
            continue
        for host in contacts.partners(guest)[:1]:
            if len(members[host]) < 2 * len(own):
                continue
            is_covered = _covered(view.places[own], view.places[members[host]])
            if is_covered.mean() >= MOST and is_covered.sum() > len(among.get((guest, host), ())):
                found[guest, host] = own[is_covered]
    return found


def _covered(own: Array, host: Array) -> Array:
    tree = scipy.spatial.cKDTree(host)
    spacing = np.median(tree.query(host[:ENOUGH], [SMALLEST])[0])
    lengths, near = tree.query(own, SMALLEST)
    towards = (host[near] - own[:, None]) / np.maximum(lengths, 1e-300)[..., None]
    # From beside a host, all directions to it lie in one half circle, whose mean has this length.
    is_surrounded = np.linalg.norm(towards.mean(axis=1), axis=1) < 2 / np.pi
    return np.asarray(is_surrounded & (lengths[:, -1] <= WIDER * spacing))


def _weights(view: MapView, mixtures: list[Mixture]) -> Array:
    """Weigh each point that lies among another group by how thoroughly the two are mixed."""
    weights = np.zeros(view.graph.n)
    for overlap, points, _ in mixtures:
        weight = min((overlap.mixed_in_map - MIXED) / (MOST - MIXED), 1)
        weights[points] = np.maximum(weights[points], weight)
    return weights


def _find(search: Search) -> Found:
    mixtures = search.of_map(find_overlaps)
    return Found([one.overlap for one in mixtures], _weights(search.view, mixtures))


def overlaps_of(found: MapStructure) -> list[Overlap]:
    return found.rows[OVERLAPS]


def names_of(found: MapStructure, overlap: Overlap) -> list[str]:
    return [
        found.population_names[one] if isinstance(one, int) else class_name(one)
        for one in (overlap.first, overlap.second)
    ]


def evidence_of(found: MapStructure, overlap: Overlap) -> str:
    first, second = names_of(found, overlap)
    return (
        f"{overlap.mixed_in_map:.0%} of {first} lies among {second} on the map; "
        f"in the data, {overlap.mixed_in_data:.0%} do"
    )


def _sentences(found: MapStructure) -> list[Finding]:
    texts = []
    for overlap in overlaps_of(found)[:SHOWN]:
        first, second = map(group, names_of(found, overlap))
        if isinstance(overlap.first, int):
            first += f" ({count(int(np.sum(found.populations == overlap.first)), 'point')})"
        texts.append(
            f"{overlap.mixed_in_map:.0%} of {first} lies among {second} "
            f"({overlap.mixed_in_data:.0%} in the data)"
        )
    if not texts:
        return []
    text = f"On the map, {', and '.join(texts)}."
    if more := len(overlaps_of(found)) - len(texts):
        text += f" The map has {count(more, 'more overlap')}."
    return [Finding(min(grade_of(found.shares[OVERLAPS]), BAD), "Overlaps", text, "overlap")]


def _table(structure: MapStructure) -> Rows:
    return [
        ["overlaps", "mixed on the map", "in the data"],
        *(
            [
                pair_title(names_of(structure, one)),
                f"{one.mixed_in_map:.0%}",
                f"{one.mixed_in_data:.0%}",
            ]
            for one in overlaps_of(structure)
        ),
    ]


def _choices(found: MapStructure, points: Array, of_label: OfLabel) -> list[Choice]:
    choices = []
    for overlap in overlaps_of(found)[:MOST_CHOICES]:
        names = names_of(found, overlap)
        masks = {}
        for side, name in zip(overlap[:2], names, strict=True):
            if isinstance(side, str):
                masks[name] = of_label(side)
            else:
                masks[name] = ((found.populations == side) & found.tested)[points]
        choices.append(Choice("overlap", pair_title(names), masks))
    return choices


KIND = FindingKind(
    name=OVERLAPS,
    row=Overlap,
    find=_find,
    rule=(
        f"Two groups that differ in the data overlap if {MIXED:.0%} of one lies among the other on "
        f"the map, by its {NEIGHBOURS // 2} nearest neighbours or under its cover, and at most a "
        "quarter as many do so in the data."
    ),
    meaning="An overlap mixes two groups that differ in the data.",
    sentences=_sentences,
    table=_table,
    fault="mixes groups that differ in the data",
    as_json=lambda found, row: row._asdict() | {"evidence": evidence_of(found, row)},
    tally=lambda structures: counted(sum(len(overlaps_of(one)) for one in structures), "overlap"),
    choices=_choices,
)
