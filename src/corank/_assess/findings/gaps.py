"""Where a picture of a map ties its islands together. The figure and the page both draw these."""

from typing import NamedTuple

import numpy as np

from corank._assess.findings.structure import FALSE, UNCLEAR, MapStructure
from corank._assess.findings.view import MapView
from corank._core.arrays import Array
from corank._core.graph.joining import Continua
from corank._core.pickling import stored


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


def torn(view: MapView, continua: Continua) -> Array:
    """The smaller side of each false gap, by how wide the gap is beside that side's radius."""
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
        g for g in found.gap_list if g.answer in (FALSE, UNCLEAR) and {*g[:2]} <= members.keys()
    ]
    gaps.sort(
        key=lambda g: (g.answer != FALSE, np.linalg.norm(middles[g.first] - middles[g.second]))
    )
    tied, lines = DisjointSet(members), []
    for gap in gaps:
        if tied.merge(gap.first, gap.second):
            first, second = members[gap.first], members[gap.second]
            second = second[:: len(second) // 2000 + 1]
            lengths, nearest = cKDTree(places[first]).query(places[second])
            # Not the very nearest pair, which may be two strays.
            typical = np.argsort(lengths)[len(lengths) // 10]
            lines.append(Bridge(gap.answer, (int(first[nearest[typical]]), int(second[typical]))))
    return lines
