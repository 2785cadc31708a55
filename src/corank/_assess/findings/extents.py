"""How large a map draws each group, against how varied it is in the data."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from corank._assess.findings.structure import FindingKind, Found
from corank._assess.findings.view import MapView
from corank._core.arrays import Array
from corank._core.graph.graph import members
from corank._core.graph.tuning import ENOUGH, SMALLEST, SOME
from corank._core.pickling import stored
from corank._core.text import class_name

EXTENTS = "extents"


@stored
class Extent(NamedTuple):
    """A group's width, as a multiple of the median group's."""

    name: str
    in_data: float
    on_map: float
    share: float | None = None  # of the points, for the verdict alone; earlier releases lack it


def find_extents(view: MapView, island_names: list[str]) -> list[Extent]:
    """Measure each group's extent in the data and on the map.

    An extent is the median distance of two points, over that of the median group.
    """
    groups = _groups(view, island_names)
    source = view.study.source
    found = {}
    for name, points in groups.items():
        first, second = _pairs(points)
        in_data = float(np.median(source.in_true_units(source.pairs(first, second))))
        if view.study.space.metric.angular:  # one less the cosine grows as a squared length does
            in_data = max(in_data, 0) ** 0.5
        on_map = np.median(np.linalg.norm(view.places[first] - view.places[second], axis=1))
        if 0 < in_data < np.inf and on_map > 0:
            found[name] = in_data, float(on_map)
    if len(found) < 2:
        return []
    relative = np.array(list(found.values())) / np.median(list(found.values()), axis=0)
    shares = [len(groups[name]) / view.graph.n for name in found]
    return list(map(Extent, found, *relative.T.tolist(), shares))


def _groups(view: MapView, island_names: list[str]) -> dict[str, Array]:
    """The points of each group to measure, by its name.

    A group is a label within an island, so that no gap counts as extent. Without labels, it is an
    island.
    """
    islands = members(view.islands)
    labels = view.labels
    if labels is None or labels.codes.max() < 0:
        named = zip(island_names, islands, strict=True)
        return {name: own for name, own in named if len(own) >= SMALLEST}
    parts = []
    sizes = labels.sizes
    for island, own in enumerate(islands):
        codes, counts = np.unique(labels.codes[own], return_counts=True)
        for code, number in zip(codes.tolist(), counts.tolist(), strict=True):
            if code >= 0 and number >= max(SOME * min(sizes[code], len(own)), SMALLEST):
                parts.append(
                    (class_name(labels.names[code]), island, own[labels.codes[own] == code])
                )
    uses = Counter(name for name, _, _ in parts)
    return {
        name if uses[name] == 1 else f"{name} (island {island})": points
        for name, island, points in parts
    }


def _pairs(points: Array) -> tuple[Array, Array]:
    """Pair some of these points with each other.

    The nodes are in no order, so those that follow a node are random partners.
    """
    some = points[:ENOUGH]
    steps = range(1, min(len(some) // 2, SMALLEST) + 1)
    return np.tile(some, len(steps)), np.concatenate([np.roll(some, step) for step in steps])


# Its sentence is the answer on sizes, in `views/answers.py`.
KIND = FindingKind(
    name=EXTENTS,
    row=Extent,
    as_json=lambda _, row: {name: x for name, x in row._asdict().items() if name != "share"},
    find=lambda search: Found(find_extents(search.view, search.island_names)),
)
