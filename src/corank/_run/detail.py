"""What a run keeps beside its tallies, for a bounded set of rows: for the layout and the report."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._base.clusters import at_most
from corank._engine.job import Job
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._inputs.labels import Labels
from corank._inputs.prepare import Inputs
from corank._measures import layout
from corank._measures.pointwise import standing
from corank._record.run import WORST_ROWS, Detail
from corank._record.scores import Layout
from corank._record.structure import MapStructure
from corank._run.schedule import Plan
from corank._spaces.spaces import Space, is_map

ALL_POINTS_UP_TO = 100_000
# Neighbours in all lists. Where not all points are kept, each may bring a point of its own.
ENTRIES, SCATTERED_ENTRIES = 2_400_000, 150_000
_LONGEST, _FEW_ROWS = 100, 3000  # for more rows, lists are half as long
_SAMPLED_LENGTH = 25
_BACKGROUND = 20_000  # points without scores, which only show a large map's shape
_OF_AN_ISLAND = 20


def choose_lists(request: Request, plan: Plan, n_spaces: int, seed: int) -> Request:
    """Lists for all rows if they fit, even if that makes them short; else for a sample."""
    whole = not plan.is_sample and request.n <= ALL_POINTS_UP_TO
    entries = (ENTRIES if whole else SCATTERED_ENTRIES) // n_spaces
    usual = _LONGEST if len(plan.order) <= _FEW_ROWS else _LONGEST // 2
    needed = min(max(request.sizes), _LONGEST)
    # A sample that grows to a tolerance must keep the same lists as one of its final size.
    fitting = _SAMPLED_LENGTH if plan.is_sample else min(entries // len(plan.order), usual)
    length = min(max(fitting, needed), request.depth)
    number = max(entries // length, 100)
    rows = len(plan.order)
    order = plan.order if plan.is_sample or number >= rows else Plan.shuffled(rows, seed)
    return replace(request, listed=np.sort(order[:number]), list_length=length)


def measure_layouts(
    job: Job,
    listed: Array,
    lists: list[Array],
    clusters: Labels | None,
    seed: int,
    *,
    is_wanted: bool,
) -> list[tuple[Layout, tuple[Array, Array] | None]]:
    """For each embedding, its layout and its Shepard diagram."""
    slow = any(space.metric.is_function for space in job.spaces)
    unmeasured = Layout(None, None, None), None
    # A metric in Python measures no further pairs unasked.
    if (slow and not is_wanted) or job.spaces[0].info.is_lists:
        return [unmeasured] * len(lists)
    request = job.request
    n_points = request.n - (request.n_queries is not None)
    pairs = layout.draw_pairs(n_points, request.n_queries, np.random.default_rng([seed, 2]))
    rank = min(request.sizes[0], request.list_length) - 1
    rows = listed if request.n_queries is None else listed + n_points

    def measure(place: int, neighbours: Array) -> tuple[Array, Array, Array, Array | None]:
        ruler, space = job.rulers[place], job.spaces[place]
        distances, radii = (
            pairs.measure(ruler),
            ruler.in_true_units(ruler.pairs(rows, neighbours[:, rank])),
        )
        return (
            distances,
            ruler.in_true_units(distances),
            radii,
            layout.centroid_distances(space, clusters),
        )

    distances, lengths, radii, centroids = measure(0, lists[0][:, 0])
    layouts: list[tuple[Layout, tuple[Array, Array] | None]] = []
    for place, both in enumerate(lists, 1):
        if job.spaces[place].info.is_lists:
            layouts.append(unmeasured)
            continue
        own_distances, own_lengths, own_radii, own_centroids = measure(place, both[:, 1])
        measures = Layout(
            layout.correlation(centroids, own_centroids),
            layout.triplet_accuracy(distances, own_distances),
            layout.correlation(radii, own_radii),
            layout.size_agreement(radii, own_radii, clusters.codes[listed]) if clusters else None,
        )
        layouts.append((measures, layout.shepard_counts(lengths, own_lengths)))
    return layouts


def choose_detail(
    inputs: Inputs,
    listed: Array,
    lists: list[Array],
    rows: Array,
    tallies: list[Tally],
    everyone: list[dict[str, Array]],
    structures: list[MapStructure | str | None],
) -> Detail | None:
    """The points that a report draws: all, or a random subset and those that it may mark."""
    data, *embeddings = inputs.spaces
    in_maps = [both[:, 1] for both, space in zip(lists, embeddings, strict=False) if is_map(space)]
    if not in_maps or data.n_queries:
        return None
    neighbours, points, even = lists[0][:, 0].copy(), np.arange(data.n), None
    if data.n > ALL_POINTS_UP_TO:
        drawn = ALL_POINTS_UP_TO if everyone or len(rows) == data.n else _BACKGROUND
        background = at_most(data.n, drawn, np.random.default_rng(0))
        parts = [listed, _worst_rows(rows, tallies, everyone), background, neighbours, *in_maps]
        parts += [_landmarks(one) for one in structures if isinstance(one, MapStructure)]
        points = np.unique(np.concatenate([part.ravel() for part in parts]))
        even = np.isin(points, background)
    return Detail(
        points=points,
        names=None if inputs.row_names is None else inputs.row_names[points],
        classes=None if inputs.labels is None else inputs.labels.codes[points],
        rows=listed,
        neighbours=neighbours,
        even=even,
    )


def _worst_rows(rows: Array, tallies: list[Tally], everyone: list[dict[str, Array]]) -> Array:
    """Those that each embedding places worst, as the report will order them."""
    if everyone:
        return np.concatenate(
            [np.argsort(standing(own), kind="stable")[:WORST_ROWS] for own in everyone]
        )
    return np.concatenate([rows[np.argsort(one.records["weight"])[:WORST_ROWS]] for one in tallies])


def _landmarks(structure: MapStructure) -> Array:
    """The misplaced points, and a few of every island."""
    order = np.argsort(structure.islands, kind="stable")
    islands = structure.islands[order]
    firsts = order[np.arange(len(order)) - np.searchsorted(islands, islands) < _OF_AN_ISLAND]
    return np.r_[np.flatnonzero(structure.misplaced), firsts]


def drawn_map(embedding: Space, lists: Array, detail: Detail | None) -> dict[str, Any]:
    """The fields of a map's scores that a report draws from."""
    if detail is None or not is_map(embedding):
        return {}
    coordinates = _for_drawing(embedding.raw(detail.points))
    return {"coordinates": coordinates, "neighbours": lists[:, 1].copy()}


def _for_drawing(coordinates: Array) -> Array:
    """As float32, moved or scaled only if that could not hold them."""
    size, spread = abs(coordinates).max(), np.ptp(coordinates / 2, axis=0).max()
    if size and (not 1e-30 < size < 1e30 or spread < 1e-3 * size):
        coordinates = coordinates / size
        coordinates -= coordinates.mean(axis=0)
    return coordinates.astype(np.float32)
