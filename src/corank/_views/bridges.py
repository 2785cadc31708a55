"""Where a picture of a map ties its islands together. The figure and the page both draw these."""

from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._record.structure import FALSE, UNCLEAR, MapStructure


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
