"""The points, scores, neighbours and islands that the page draws."""

import json
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from corank._assess.findings.find import kinds_in, lines_of
from corank._assess.findings.gaps import islands_by_subject
from corank._assess.findings.misplaced import MISPLACED
from corank._assess.findings.structure import Choice, MapStructure
from corank._assess.scores import ALWAYS_BAD, WORST_ROWS, DrawnPoints, Run, Scores
from corank._core.arrays import Array, most_central
from corank._core.text import distinctly_shortened, visible
from corank._show.page import deflated, fractions, whole_numbers

MOST_BYTES = 20_000_000  # of the maps; the rest of the page needs a few more
MOST_SIZES = 5  # of the run's K, that have verdicts and points' scores
_FIXED_POINT = (1 << 24) - 1
_NAMED_ISLANDS = 40


def pack_maps(maps: dict[str, Scores]) -> dict[str, Any] | None:
    """Pack the maps for the page, or return None if there is none to draw.

    Too much data is thinned: fewer points keep lists, and fewer others are drawn.
    """
    if not maps or any(scores.run.detail is None for scores in maps.values()):
        return None
    maps = _with_the_same_lists(maps)
    run = next(iter(maps.values())).run
    detail = _detail_of(next(iter(maps.values())))
    rng = np.random.default_rng(0)
    lists = [np.asarray(scores.neighbours) for scores in maps.values()]
    lists += [_detail_of(scores).neighbours for scores in maps.values()]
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
        points = np.unique(
            np.concatenate([even, worst[0], *(own[listed].ravel() for own in lists)])
        )
        subset = _Subset(run, detail, listed, points, np.isin(points, even))


def _detail_of(scores: Scores) -> DrawnPoints:
    assert scores.run.detail is not None
    return scores.run.detail


def _with_the_same_lists(maps: dict[str, Scores]) -> dict[str, Scores]:
    """Cut the lists of neighbours to the rows and the length that all sources have kept."""
    details = dict.fromkeys(map(_detail_of, maps.values()))
    if len(details) == 1:
        return maps
    rows = reduce(np.intersect1d, (detail.rows for detail in details))
    length = min(detail.neighbours.shape[1] for detail in details)

    def cut(lists: Any, detail: DrawnPoints) -> Array:
        return np.asarray(lists)[np.searchsorted(detail.rows, rows), :length]

    shared = {one: replace(one, rows=rows, neighbours=cut(one.neighbours, one)) for one in details}
    return {
        name: replace(
            scores,
            run=replace(scores.run, detail=shared[_detail_of(scores)]),
            neighbours=cut(scores.neighbours, _detail_of(scores)),
        )
        for name, scores in maps.items()
    }


def _worst(run: Run, detail: DrawnPoints, maps: dict[str, Scores]) -> Array:
    """The worst placed rows, as far down as the run kept their places; and on which map each is."""
    values = np.array([scores.placement for scores in maps.values()])
    order = np.argsort(values.min(axis=0), kind="stable")[:WORST_ROWS]
    rows = run.rows[order] if values.shape[1] == len(run.rows) else order
    is_kept = np.logical_and.accumulate(np.isin(rows, detail.points))
    return np.array([rows, values[:, order].argmin(axis=0)])[:, is_kept]


@dataclass
class _Subset:
    """The page numbers the points by their place in `points`."""

    run: Run
    detail: DrawnPoints
    listed: Array  # among the detail's lists
    points: Array
    even: Array  # a mask of those that are drawn; the others only get marks

    def pack(self, maps: dict[str, Scores], worst: Array) -> dict[str, Any]:
        detail = self.detail
        batches = detail.batches
        own = np.searchsorted(self.detail.points, self.points)
        # Rows are numbered as in the input, where some may have been left out.
        run = self.run
        names = None
        numbers = np.delete(
            np.arange(run.n_points + len(run.dropped_rows)), list(run.dropped_rows)
        )[self.points]
        if detail.names is not None and detail.names[own].tolist() != numbers.tolist():
            names = json.dumps(list(map(visible, detail.names[own])))
        scored = np.isin(self.points, self.run.rows)
        return {
            "count": len(self.points),
            "drawn": int(self.even.sum()),
            "scored": int(scored[self.even].sum()),
            "ranked": self.run.n_points
            if next(iter(maps.values())).every_point
            else len(self.run.rows),
            "listed": len(self.listed),
            "length": detail.neighbours.shape[1],
            "numbers": whole_numbers(numbers),
            "even": whole_numbers(self.even),
            "names": None if names is None else deflated(names.encode()),
            "classes": None if detail.classes is None else whole_numbers(detail.classes[own] + 1),
            "batches": batches and whole_numbers(batches.codes[own] + 1),
            "batchNames": batches and list(map(visible, batches.names)),
            "rows": self._places(detail.rows[self.listed]),
            "neighbours": self._places(detail.neighbours[self.listed]),
            "worst": self._places(worst[0]),
            "worstOn": worst[1].tolist(),
            "maps": [self._map(name, scores, own) for name, scores in maps.items()],
        }

    def _places(self, rows: Array) -> dict[str, Any]:
        return whole_numbers(np.searchsorted(self.points, rows))

    def _of_points(self, values: Array, steps: int) -> dict[str, Any]:
        """Pack a value for each drawn point. `values` are those of the ranked rows, or of all."""
        every = np.full(self.run.n_points, np.nan)
        every[slice(None) if len(values) == len(every) else self.run.rows] = values
        return fractions(every[self.points], steps)

    def _map(self, name: str, scores: Scores, own: Array) -> dict[str, Any]:
        places = np.asarray(scores.coordinates, np.float64)[own]
        places -= places.min(axis=0)
        places *= _FIXED_POINT / (places.max() or 1)
        titles = [f"axis {axis}" for axis in range(1, places.shape[1] + 1)]
        if scores.space.rules.is_on_sphere:
            places = places[:, ::-1]
            titles = ["longitude", "latitude"]
        columns = scores.every_point or scores.point_scores
        bad = scores.point_scores.get(ALWAYS_BAD)
        truth = _detail_of(scores).neighbours
        return {
            "name": visible(name),
            "axes": [whole_numbers(np.rint(axis)) for axis in places.T],
            "titles": titles,
            "neighbours": self._places(np.asarray(scores.neighbours)[self.listed]),
            "truth": None if truth is self.detail.neighbours else self._places(truth[self.listed]),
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
        short_names = distinctly_shortened(found.island_names, 34)
        islands = found.islands[self.points]
        names = []
        for island in (
            np.unique(islands)[:_NAMED_ISLANDS].tolist() if found.island_names[1:] else ()
        ):
            members = np.flatnonzero(islands == island)
            middle = members[most_central(places[members])]
            names.append({"point": int(middle), "text": short_names[island]})
        return {
            "islands": whole_numbers(islands),
            "tested": whole_numbers(found.tested[self.points]),
            "populations": whole_numbers(found.populations[self.points]),
            "populationNames": list(map(visible, found.population_names)),
            "islandNames": list(map(visible, found.island_names)),
            "misplaced": whole_numbers(np.flatnonzero(found.marks[MISPLACED][self.points])),
            "names": names,
            "isAssumed": found.is_assumed,
            "lines": [line._asdict() for line in lines_of(found, self.points, places)],
            **self._subjects(found),
        }

    def _subjects(self, found: MapStructure) -> dict[str, Any]:
        """Pack what each finding shows: some islands or groups of points, and each row alone."""
        choices: dict[str, list[Choice]] = {}
        for kind in kinds_in(found):
            for choice in kind.choices(found, self.points, self._of_label):
                choices.setdefault(choice.subject, []).append(choice)
        subjects = islands_by_subject(found)
        groups = {name: self._coded(own) for name, own in choices.items() if name not in subjects}
        titles = {}
        for subject, own in choices.items():
            if own[1:]:
                titles[subject] = [choice.title for choice in own]
                groups |= {f"{subject}.{n}": self._coded([one]) for n, one in enumerate(own, 1)}
        return {"subjects": subjects, "groups": groups, "choices": titles}

    def _coded(self, choices: list[Choice]) -> dict[str, Any]:
        """Give each group of these choices a code. Where two share a point, the first has it."""
        names: list[str] = []
        masks: list[Array] = []
        for number, choice in enumerate(choices, 1):
            # A group within another keeps its own colour.
            for name, mask in sorted(choice.groups.items(), key=lambda item: item[1].sum()):
                if name not in names:
                    names.append(name)
                    masks.append(mask)
                elif not np.array_equal(mask, masks[names.index(name)]):  # another of that name
                    names.append(f"{name} ({choice.subject} {number})")
                    masks.append(mask)
        codes = np.zeros(len(self.points))
        for code, mask in reversed(list(enumerate(masks, 1))):
            codes[mask] = code
        return {"codes": whole_numbers(codes), "names": list(map(visible, names))}

    def _of_label(self, label: str) -> Array:
        assert self.run.labels is not None
        assert self.detail.classes is not None
        classes = self.detail.classes[np.searchsorted(self.detail.points, self.points)]
        return classes == self.run.labels.names.index(label)
