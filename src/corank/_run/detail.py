"""What a run keeps beside its tallies, for a bounded set of rows: for the layout and the report."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank._base.clusters import at_most
from corank._base.errors import InputError
from corank._engine.job import Job
from corank._engine.request import Request
from corank._engine.rulers import ruler_for
from corank._inputs.labels import Labels
from corank._measures import layout
from corank._record.scores import Detail, Layout, Scores
from corank._run.schedule import Plan
from corank._spaces.spaces import DistanceSpace, PointSpace, Space

ALL_POINTS_UP_TO = 100_000
# Neighbours in all lists. Where not all points are kept, each may bring a point of its own.
ENTRIES, SCATTERED_ENTRIES = 2_400_000, 150_000
_LONGEST, _FEW_ROWS = 100, 3000  # for more rows, lists are half as long
_SAMPLED_LENGTH = 25
_BACKGROUND = 10_000  # points, so that the map of a sample has a shape
_SAMPLE_ROWS, _SAMPLE_VALUES, _SAMPLE_DISTANCES = 2500, 1 << 21, 1000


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
    job: Job, listed: Array, lists: list[Array], clusters: Labels | None, seed: int, is_wanted: bool
) -> list[tuple[Layout, tuple[Array, Array] | None]]:
    """For each embedding, its layout and its Shepard diagram."""
    slow = any(isinstance(one, PointSpace) and one.metric.is_function for one in job.spaces)
    if slow and not is_wanted:  # a metric in Python measures no further pairs unasked
        return [(Layout(None, None, None), None)] * len(lists)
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
    found: list[tuple[Layout, tuple[Array, Array] | None]] = []
    for place, both in enumerate(lists, 1):
        own_distances, own_lengths, own_radii, own_centroids = measure(place, both[:, 1])
        measures = Layout(
            layout.correlation(centroids, own_centroids),
            layout.triplet_accuracy(distances, own_distances),
            layout.correlation(radii, own_radii),
            layout.size_agreement(radii, own_radii, clusters.codes[listed]) if clusters else None,
        )
        found.append((measures, layout.shepard_counts(lengths, own_lengths)))
    return found


def keep_detail(
    spaces: list[Space],
    scores: list[Scores],
    listed: Array,
    lists: list[Array],
    names: Array | None,
    labels: Labels | None,
    n_ranked: int,
) -> Detail | None:
    """Gives each map's scores its coordinates and lists."""
    n, maps = spaces[0].n, [e for e, one in enumerate(scores) if one.embedding.is_map]
    if not maps or spaces[0].queries is not None:
        return None
    neighbours, points = lists[0][:, 0].copy(), np.arange(n)
    for e in maps:
        scores[e].neighbours = lists[e][:, 1].copy()
    if n_ranked < n or n > ALL_POINTS_UP_TO:
        background = at_most(n, _BACKGROUND, np.random.default_rng(0))
        parts = [listed, background, neighbours, *(lists[e][:, 1] for e in maps)]
        points = np.unique(np.concatenate([part.ravel() for part in parts]))
    for e in maps:
        space = spaces[e + 1]
        assert isinstance(space, PointSpace)
        scores[e].coordinates = _for_drawing(space.raw(points))
    return Detail(
        points,
        None if names is None else names[points],
        None if labels is None else labels.codes[points],
        listed,
        neighbours,
    )


def _for_drawing(coordinates: Array) -> Array:
    """As float32, moved or scaled only if that could not hold them."""
    size, spread = abs(coordinates).max(), np.ptp(coordinates / 2, axis=0).max()
    if size and (not 1e-30 < size < 1e30 or spread < 1e-3 * size):
        coordinates = coordinates / size
        coordinates -= coordinates.mean(axis=0)
    return coordinates.astype(np.float32)


class DimensionOfSample:
    """Holds a small copy of the data, and estimates its dimension when that is first wanted."""

    def __init__(self, data: Space, seed: int) -> None:
        rng = np.random.default_rng([seed, 3])
        self._seed, self._found = seed, dict[str, Any]()
        self._sample: Any = None
        if isinstance(data, DistanceSpace):
            rows = at_most(data.n, _SAMPLE_DISTANCES, rng)
            i, j = np.triu_indices(len(rows), 1)
            self._sample = DistanceSpace(
                data.name, ruler_for(data).pairs(rows[i], rows[j]), len(rows)
            )
        elif not data.metric.is_similarity and not data.metric.is_function:
            points = data.values.shape[0]
            each = data.values.nnz / points if is_sparse(data.values) else data.n_features
            rows = at_most(
                points, min(_SAMPLE_ROWS, max(int(_SAMPLE_VALUES / max(each, 1)), 200)), rng
            )
            self._sample = data.of_rows(rows)

    def __call__(self) -> dict[str, Any] | None:
        from corank.dimension.estimate import dimension_of

        if self._sample is not None:
            with suppress(InputError):  # too few distinct points
                self._found = dimension_of(self._sample, seed=self._seed, progress=False).to_dict()
            self._sample = None
        return self._found or None
