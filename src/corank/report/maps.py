"""The points, scores, neighbours and islands that the page draws."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._base.text import shortened, visible
from corank._record.run import Detail, Run
from corank._record.scores import ALWAYS_BAD, Scores
from corank._record.structure import CLASSES, FALSE, REAL, UNCLEAR, MapStructure
from corank._views.bridges import bridges
from corank._views.findings import OVERLAP
from corank.report.packing import deflated, fractions, whole_numbers

MOST_BYTES = 20_000_000  # of the maps; the rest of the page needs a few more
MOST_SIZES = 5  # of the run's K, that have verdicts and points' scores
_FIXED_POINT = (1 << 24) - 1
_WORST, _NAMED_ISLANDS = 200, 40


def pack_maps(run: Run, maps: dict[str, Scores]) -> dict[str, Any] | None:
    """Too much data is thinned: fewer points keep lists, and fewer others are drawn."""
    if run.detail is None or not maps:
        return None
    detail, rng = run.detail, np.random.default_rng(0)
    lists = [detail.neighbours, *(np.asarray(scores.neighbours) for scores in maps.values())]
    worst = _worst(run, detail, maps)
    subset = _Subset(
        run, detail, np.arange(len(detail.rows)), detail.points, detail.evenly_drawn(run)
    )
    while True:
        packed = subset.pack(maps, worst)
        if len(json.dumps(packed)) <= MOST_BYTES or len(subset.listed) == 1:
            return packed
        listed = np.sort(rng.permutation(subset.listed)[: (len(subset.listed) + 2) // 3])
        even = rng.permutation(subset.points[subset.even])
        even = np.r_[even[: len(even) // 2], detail.rows[listed]]
        points = np.unique(np.concatenate([even, worst, *(own[listed].ravel() for own in lists)]))
        subset = _Subset(run, detail, listed, points, np.isin(points, even))


def _worst(run: Run, detail: Detail, maps: dict[str, Scores]) -> Array:
    """The rows with the lowest score on any map, as far down as the run kept their places."""
    lowest = np.min([scores.point_areas for scores in maps.values()], axis=0)
    rows = run.rows[np.argsort(lowest, kind="stable")[:_WORST]]
    return rows[np.logical_and.accumulate(np.isin(rows, detail.points))]


@dataclass
class _Subset:
    """The page numbers the points by their place in `points`."""

    run: Run
    detail: Detail
    listed: Array  # among the detail's lists
    points: Array
    even: Array  # a mask of those that are drawn; the others only get marks

    def pack(self, maps: dict[str, Scores], worst: Array) -> dict[str, Any]:
        detail, own = self.detail, np.searchsorted(self.detail.points, self.points)
        names = None if detail.names is None else json.dumps(list(map(visible, detail.names[own])))
        scored = np.isin(self.points, self.run.rows)
        return {
            "count": len(self.points),
            "drawn": int(self.even.sum()),
            "scored": int(scored[self.even].sum()),
            "ranked": len(self.run.rows),
            "listed": len(self.listed),
            "length": detail.neighbours.shape[1],
            "numbers": whole_numbers(self.points),
            "even": whole_numbers(self.even),
            "names": None if names is None else deflated(names.encode()),
            "classes": None if detail.classes is None else whole_numbers(detail.classes[own] + 1),
            "rows": self._places(detail.rows[self.listed]),
            "neighbours": self._places(detail.neighbours[self.listed]),
            "worst": self._places(worst),
            "maps": [self._map(name, scores, own) for name, scores in maps.items()],
        }

    def _places(self, rows: Array) -> dict[str, Any]:
        return whole_numbers(np.searchsorted(self.points, rows))

    def _of_points(self, values: Array, steps: int) -> dict[str, Any]:
        """`values` are those of the ranked rows, or of all."""
        every = np.full(self.run.n_points, np.nan)
        every[slice(None) if len(values) == len(every) else self.run.rows] = values
        return fractions(every[self.points], steps)

    def _map(self, name: str, scores: Scores, own: Array) -> dict[str, Any]:
        places = np.asarray(scores.coordinates, np.float64)[own]
        places -= places.min(axis=0)
        places *= _FIXED_POINT / (places.max() or 1)
        titles = [f"axis {axis}" for axis in range(1, places.shape[1] + 1)]
        if scores.space.rules.is_on_sphere:
            places, titles = places[:, ::-1], ["longitude", "latitude"]
        columns, bad = (
            scores.every_point or scores.point_scores,
            scores.point_scores.get(ALWAYS_BAD),
        )
        return {
            "name": visible(name),
            "axes": [whole_numbers(np.rint(axis)) for axis in places.T],
            "titles": titles,
            "neighbours": self._places(np.asarray(scores.neighbours)[self.listed]),
            "scores": {
                k: {
                    key: self._of_points(columns[key][:, place], k if key == "q_nx" else 1000)
                    for key in ("q_nx", "trustworthiness", "continuity")
                    if key in columns
                }
                for place, k in enumerate(self.run.k[:MOST_SIZES])
            },
            "area": self._of_points(scores.point_areas, 1000),
            "bad": None if bad is None else self._of_points(bad[:, 0], 1),
            "structure": self._structure(scores.structure, places),
        }

    def _structure(self, found: MapStructure | str | None, places: Array) -> dict[str, Any] | None:
        if not isinstance(found, MapStructure):
            return None
        islands, names = found.islands[self.points], []
        for island in (
            np.unique(islands)[:_NAMED_ISLANDS].tolist() if found.island_names[1:] else ()
        ):
            members = np.flatnonzero(islands == island)
            offsets = places[members] - np.median(places[members], axis=0)
            middle = members[np.linalg.norm(offsets, axis=1).argmin()]
            names.append({"point": int(middle), "text": shortened(found.island_names[island], 34)})
        return {
            "islands": whole_numbers(islands),
            "populations": whole_numbers(found.populations[self.points]),
            "populationNames": list(map(visible, found.population_names)),
            "islandNames": list(map(visible, found.island_names)),
            "misplaced": whole_numbers(np.flatnonzero(found.misplaced[self.points])),
            "names": names,
            "bridges": [bridge._asdict() for bridge in bridges(found, places, islands)],
            "subjects": self._subjects(found),
        }

    def _subjects(self, found: MapStructure) -> dict[str, dict[str, Any]]:
        """For each kind of finding, the groups that it is about: by which numbering, and which."""
        subjects: dict[str, dict[str, Any]] = {
            REAL: {"by": "islands", "groups": found.sound_islands}
        }
        for answer in (FALSE, UNCLEAR):
            groups = sorted(island for own in found.linked(answer) for island in own)
            subjects[answer] = {"by": "islands", "groups": groups}
        if named := found.overlap_list[:2]:
            sides = [side for one in named if one.kind == named[0].kind for side in one[:2]]
            subjects[OVERLAP] = {"by": "populations", "groups": list(dict.fromkeys(sides))}
            if named[0].kind == CLASSES and self.run.labels is not None:
                codes = [
                    self.run.labels.names.index(str(side)) + 1 for side in dict.fromkeys(sides)
                ]
                subjects[OVERLAP] = {"by": "classes", "groups": codes}
        return subjects
