"""Points that a map puts among the wrong neighbours, far more than it does the points around them.

So a map that blurs everything alike has no misplaced points.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from corank._assess.findings.overlaps import find_overlaps
from corank._assess.findings.structure import (
    BAD,
    DOUBTFUL,
    GOOD,
    Finding,
    FindingKind,
    Found,
    MapStructure,
    counted,
    grade_of,
)
from corank._assess.findings.view import MapView, Search
from corank._core.arrays import Array, row_blocks
from corank._core.graph.borders import Borders
from corank._core.graph.connectivity import Grouping
from corank._core.graph.tuning import ENOUGH, NEIGHBOURS, SOME
from corank._core.pickling import stored
from corank._core.text import class_name, count, group, percent

MISPLACED = "misplaced"  # a mark of points, and the subject of its sentence
MISPLACED_ROWS = "misplaced_among"


@stored
class Misplaced(NamedTuple):
    row: int
    in_data: str  # the class or the population of most of its neighbours
    on_map: str


class Strays(NamedTuple):
    """Masks of the nodes."""

    misplaced: Array
    without_labels: Array  # labels may cut a continuum finely, and must not add to a map's damage


def find_misplaced(view: MapView, overlapping: list[Array]) -> Strays:
    """Find the points that the map puts among the wrong neighbours.

    The points of an overlap are left out, since they are counted there.
    """
    is_single = np.ones(view.graph.n, bool)
    for points in overlapping:
        is_single[points] = False
    in_data, on_map = _near(view)
    found = _thrown_far(view, in_data, on_map)
    found |= _in_another_group(view.populations, in_data, on_map)
    found &= is_single
    if view.labels is None:
        return Strays(found, found)
    own = view.labels.codes
    home = _commonest(own[in_data])
    host = _commonest(own[on_map])
    # A point that the map takes from another class to its own is not among wrong neighbours.
    is_brought_home = (host == own) & (home != own) & (own >= 0)
    in_another_class = _in_another_group(own, in_data, on_map) & is_single
    # Labels may cut a continuum anywhere, and a step across such a cut is no fault.
    borders = Borders(Grouping(view.study.graph, own), view.study.coordinates)
    for point in np.flatnonzero(in_another_class):
        in_another_class[point] = not borders.is_continuous(*sorted((home[point], host[point])))
    return Strays(found & ~is_brought_home | in_another_class, found)


def surroundings(view: MapView, groups: Array, nodes: Array) -> list[Array]:
    """The group that is commonest around each node in the data, and that on the map."""
    return [_commonest(groups[near[nodes]]) for near in _near(view)]


def _near(view: MapView) -> tuple[Array, Array]:
    k = NEIGHBOURS // 2
    return view.study.graph.neighbours[:, :k], view.graph.neighbours[:, :k]


def _commonest(groups: Array) -> Array:
    """The commonest group of each row.

    Among equally common ones, that of the nearest neighbour wins.
    """
    votes = np.sum(groups[:, :, None] == groups[:, None], axis=2)
    return groups[np.arange(len(groups)), votes.argmax(axis=1)]


def _in_another_group(groups: Array, in_data: Array, on_map: Array) -> Array:
    """Mark each point that the map surrounds with a group that is rare around it in the data."""
    home = _commonest(groups[in_data])
    host = _commonest(groups[on_map])
    points = np.flatnonzero((host != home) & (host != groups) & (host >= 0) & (home >= 0))
    host = host[points, None]
    share = np.mean(groups[on_map[points]] == host, axis=1)
    before = np.mean(groups[in_data[points]] == host, axis=1)
    # Where two groups blur into each other, the map does the same to all of its neighbours.
    ordinary = np.mean(groups[on_map[in_data[points]]] == host[..., None], axis=(1, 2))
    found = np.zeros(len(groups), bool)
    found[points] = (share > 1 / 2) & (share - np.maximum(before, ordinary) >= SOME)
    return found


def _thrown_far(view: MapView, in_data: Array, on_map: Array) -> Array:
    """Mark each point whose neighbours in each space are far from it in the other."""
    ranks = np.minimum(_rank_of(view.places, in_data), _rank_of(view.study.coordinates, on_map))
    ordinary = np.maximum(*(np.median(ranks[near], axis=1) for near in (in_data, on_map)))
    return np.asarray(ranks - ordinary > np.maximum(ordinary, SOME))


def _rank_of(points: Array, others: Array) -> Array:
    """For each point, about the share of all points that are nearer than half of its `others`."""
    anchors = points[:ENOUGH]
    norms = np.sum(anchors**2, axis=1)
    shares = []
    for rows in row_blocks(len(points), max(len(anchors), others.shape[1] * points.shape[1])):
        own = points[rows]
        theirs = points[others[rows]]
        # Both lack the point's own squared norm, which changes no order.
        middle = np.median(np.einsum("ijk,ijk->ij", theirs, theirs - 2 * own[:, None]), axis=1)
        shares.append(np.mean(norms - 2 * own @ anchors.T < middle[:, None], axis=1))
    return np.concatenate(shares)


def _find(search: Search) -> Found:
    overlapping = [one.points for one in search.of_map(find_overlaps)]
    strays = find_misplaced(search.view, overlapping)
    rows = _described(search.view, strays.misplaced, search.population_names)
    return Found(rows, strays.without_labels, {MISPLACED: strays.misplaced})


def _described(view: MapView, mask: Array, population_names: list[str]) -> list[Misplaced]:
    """Each such row, with the class or else the population around it in the data and on the map."""
    groups = view.populations
    names = population_names
    if view.labels is not None and view.labels.codes.max() >= 0:
        groups = view.labels.codes
        names = [*map(class_name, view.labels.names), "unlabelled points"]
    rows = np.flatnonzero(view.marked(mask))
    nodes = view.for_all_rows(np.arange(len(mask)))[rows]
    around = zip(rows.tolist(), *surroundings(view, groups, nodes), strict=True)
    return [Misplaced(row, names[home], names[host]) for row, home, host in around]


def misplaced_in_all(found: MapStructure) -> int:
    """Count the misplaced points. Where only some were tested, it is an estimate for all."""
    number = int(found.marks[MISPLACED].sum())
    if found.tested.all():
        return number
    return int(float(f"{number / found.tested.mean():.2g}"))


def _tally(structures: list[MapStructure]) -> str:
    number = sum(map(misplaced_in_all, structures))
    about = "" if not number or all(found.tested.all() for found in structures) else "about "
    return about + counted(number, "misplaced point")


def _sentence(found: MapStructure) -> Finding:
    number = int(found.marks[MISPLACED].sum())
    tested = int(found.tested.sum())
    among = "" if found.tested.all() else f" of the {tested:,} that were tested"
    if not number:
        return Finding(GOOD, "Misplaced", f"No point{among} stands out as misplaced.")
    whom = "other neighbours than in the data" if found.is_assumed else "the wrong neighbours"
    text = (
        f"{count(number, 'point')}{among} ({percent(number / tested)}) "
        f"{'sits' if number == 1 else 'sit'} among {whom}."
    )
    if among:
        text += f" That makes about {misplaced_in_all(found):,} in all."
    moves = Counter(one[1:] for one in found.rows[MISPLACED_ROWS] if one.in_data != one.on_map)
    if moves and (number == 1 or max(moves.values()) > 1):
        (home, host), moved = min(moves.items(), key=lambda item: (-item[1], item[0]))
        which = f"{moved:,} of {'the tested' if among else 'them'} are"
        if moved == number and not among:
            which = "It is" if number == 1 else "They are"
        text += f" {which} among {group(home)} in the data, and among {group(host)} on the map."
    grade = min(grade_of(number / tested), BAD if number >= tested / 100 else DOUBTFUL)
    return Finding(grade, "Misplaced", text, MISPLACED)


KIND = FindingKind(
    name=MISPLACED_ROWS,
    row=Misplaced,
    find=_find,
    rule=(
        "A point is misplaced if the map puts it far from its neighbours in the data, or among "
        "another group that has a border with its own, and does not do so with those neighbours."
    ),
    tally=_tally,
    sentences=lambda found: [_sentence(found)],
    fault="puts many points among the wrong neighbours",
    difference="puts many points among other neighbours",
)
