"""What a run keeps of a bounded set of rows, so that a report can draw them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corank._assess.findings.structure import MapStructure
from corank._assess.findings.tears import tears_of
from corank._assess.record import Record
from corank._assess.run.schedule import Schedule
from corank._assess.scores import WORST_ROWS, DrawnPoints, Scores
from corank._core.arrays import Array
from corank._core.engine.request import Request
from corank._core.linear import sample_rows
from corank._core.problem import Problem
from corank._core.spaces.spaces import Space, is_map

ALL_POINTS_UP_TO = 100_000
# Neighbours in all lists. Where not all points are kept, each may bring a point of its own.
ENTRIES = 2_400_000
SCATTERED_ENTRIES = 150_000
# for more rows, lists are half as long
_LONGEST = 100
_FEW_ROWS = 3000
_SAMPLED_LENGTH = 25
_BACKGROUND = 20_000  # points without scores, which only show a large map's shape
_OF_AN_ISLAND = 20


class Neighbourhoods(NamedTuple):
    rows: Array  # that have lists
    in_data: Array  # [listed row, rank - 1] -> point
    in_embeddings: dict[str, Array]


def choose_lists(request: Request, schedule: Schedule, n_spaces: int, seed: int) -> Request:
    """Choose which rows keep lists of neighbours, and how long the lists are.

    All rows do if they fit, even if that makes the lists short. Otherwise a sample does.
    """
    whole = not schedule.is_sample and request.n <= ALL_POINTS_UP_TO
    entries = (ENTRIES if whole else SCATTERED_ENTRIES) // n_spaces
    usual = _LONGEST if len(schedule.order) <= _FEW_ROWS else _LONGEST // 2
    needed = min(max(request.sizes), _LONGEST)
    # A sample that grows to a tolerance must keep the same lists as one of its final size.
    fitting = _SAMPLED_LENGTH if schedule.is_sample else min(entries // len(schedule.order), usual)
    length = min(max(fitting, needed), request.depth)
    number = max(entries // length, 100)
    rows = len(schedule.order)
    order = (
        schedule.order if schedule.is_sample or number >= rows else Schedule.shuffled(rows, seed)
    )
    return replace(request, listed=np.sort(order[:number]), list_length=length)


def _worst_rows(scores: Scores) -> Array:
    """The worst placed rows, in the order that a report will give them."""
    places = np.argsort(scores.placement, kind="stable")[:WORST_ROWS]
    return places if scores.every_point else scores.run.rows[places]


def choose_drawn_points(
    problem: Problem, record: Record, near: Neighbourhoods, structures: list[MapStructure]
) -> DrawnPoints | None:
    """The points that a report draws: all, or a random subset and those that it may mark."""
    rows = problem.rows
    n = problem.data.n
    in_maps = [near.in_embeddings[name] for name, one in problem.embeddings.items() if is_map(one)]
    if not in_maps or not rows.are_points:
        return None
    points = np.arange(n)
    even = None
    if n > ALL_POINTS_UP_TO:
        are_all_scored = record.run.exact or record.first.every_point
        drawn = ALL_POINTS_UP_TO if are_all_scored else _BACKGROUND
        background = sample_rows(n, drawn, np.random.default_rng(0))
        parts = [
            near.rows,
            *map(_worst_rows, record.embeddings.values()),
            background,
            near.in_data,
            *in_maps,
        ]
        parts += map(_landmarks, structures)
        points = np.unique(np.concatenate([part.ravel() for part in parts]))
        if problem.is_one_of_several:  # any point may be a neighbour in the data of another map
            points = np.arange(n)
        even = np.isin(points, background)
    return DrawnPoints(
        points=points,
        names=None if rows.names is None else rows.names[points],
        classes=None if rows.labels is None else rows.labels.codes[points],
        batches=None
        if rows.batches is None
        else rows.batches._replace(codes=rows.batches.codes[points]),
        rows=near.rows,
        neighbours=near.in_data.copy(),
        even=even,
    )


def _landmarks(structure: MapStructure) -> Array:
    """The misplaced and bridging points, the ends of tears, and a few of every island."""
    order = np.argsort(structure.islands, kind="stable")
    islands = structure.islands[order]
    firsts = order[np.arange(len(order)) - np.searchsorted(islands, islands) < _OF_AN_ISLAND]
    is_marked = np.any(list(structure.marks.values()), axis=0)
    ends = [row for tear in tears_of(structure) for row in tear.first_rows + tear.second_rows]
    return np.r_[np.flatnonzero(is_marked), firsts, np.array(ends, np.int64)]


def drawn_map(embedding: Space, neighbours: Array, detail: DrawnPoints | None) -> dict[str, Any]:
    """The fields of a map's scores that a report draws from."""
    if detail is None or not is_map(embedding):
        return {}
    coordinates = _for_drawing(embedding.raw(detail.points))
    return {"coordinates": coordinates, "neighbours": neighbours.copy()}


def _for_drawing(coordinates: Array) -> Array:
    """Convert coordinates to float32, moved or scaled only if that could not hold them."""
    size = abs(coordinates).max()
    spread = np.ptp(coordinates / 2, axis=0).max()
    if size and (not 1e-30 < size < 1e30 or spread < 1e-3 * size):
        coordinates = coordinates / size
        coordinates -= coordinates.mean(axis=0)
    return coordinates.astype(np.float32)
