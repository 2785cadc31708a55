"""Groups that differ in the data and that a map mixes. Groups that lie side by side are none."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._record.structure import CLASSES, POPULATIONS, SEPARATE, Overlap
from corank._structure.borders import Borders
from corank._structure.connectivity import Grouping
from corank._structure.tuning import ENOUGH, MIXED, MOST, NEIGHBOURS, SMALLEST, SOME, WIDER
from corank._structure.view import MapView

Among = dict[tuple[int, int], Array]  # for two groups: the points of the first among the second


class Mixture(NamedTuple):
    overlap: Overlap
    points: Array  # of either group, that lie among the other
    members: Array  # all points of both


def find_overlaps(view: MapView) -> list[Mixture]:
    """Of classes; and of populations, unless an overlap of their classes says the same."""
    populations = view.study.populations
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
    """Neighbours count only in a point's own island, and only as many as its group could supply."""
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
    """A tight clump has only itself for neighbours, but its host lies all around it."""
    found = {}
    contacts = Grouping(view.graph, groups)
    members = contacts.members
    for group, own in enumerate(members):
        if not SMALLEST <= len(own) <= ENOUGH:
            continue
        for host in contacts.partners(group)[:1]:
            if len(members[host]) < 2 * len(own):
                continue
            is_covered = _covered(view.places[own], view.places[members[host]])
            if is_covered.mean() >= MOST and is_covered.sum() > len(among.get((group, host), ())):
                found[group, host] = own[is_covered]
    return found


def _covered(own: Array, host: Array) -> Array:
    tree = cKDTree(host)
    spacing = np.median(tree.query(host[:ENOUGH], [SMALLEST])[0])
    lengths, near = tree.query(own, SMALLEST)
    towards = (host[near] - own[:, None]) / np.maximum(lengths, 1e-300)[..., None]
    # From beside a host, all directions to it lie in one half circle, whose mean has this length.
    is_surrounded = np.linalg.norm(towards.mean(axis=1), axis=1) < 2 / np.pi
    return np.asarray(is_surrounded & (lengths[:, -1] <= WIDER * spacing))
