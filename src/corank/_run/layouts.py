"""What a pass measures beside the ranks: how far the arrangement at large survives."""

from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._engine.job import Job
from corank._inputs.labels import Labels
from corank._measures import layout
from corank._measures.correlation import spearman
from corank._record.scores import Layout
from corank._run.plan import Plan


class NeighbourLists(NamedTuple):
    """Each is [listed row, rank - 1] -> point."""

    in_data: Array
    in_embedding: Array


class MeasuredLayout(NamedTuple):
    measures: Layout = Layout(None, None, None)
    shepard: tuple[Array, Array] | None = None


class _Sizes(NamedTuple):
    """Some distances in one space."""

    pairs: Array  # of random points, in any units that keep their order
    lengths: Array  # the same, in true units
    radii: Array  # from each listed row to its K-th neighbour
    centroids: Array | None  # between the clusters' means


def measure_layouts(
    job: Job, listed: Array, lists: list[NeighbourLists], plan: Plan, *, has_labels: bool
) -> list[MeasuredLayout]:
    """For each of the job's embeddings."""
    data = job.spaces[0]
    request = job.request
    clusters = plan.clusters
    # A metric in Python is slow, and so measures no further pairs unasked.
    is_slow = any(space.metric.is_function for space in job.spaces)
    if not data.has_distances or (is_slow and not (has_labels or plan.options.controls)):
        return [MeasuredLayout()] * len(lists)
    rng = np.random.default_rng([plan.options.seed, 2])
    pairs = layout.draw_pairs(data.n_points, request.n_queries, rng)
    rank = min(request.sizes[0], request.list_length) - 1

    def sizes_in(place: int, neighbours: Array) -> _Sizes:
        source = job.sources[place]
        distances = pairs.measure(source)
        radii = source.pairs(request.places_of(listed), neighbours[:, rank])
        centroids = layout.centroid_distances(job.spaces[place], clusters)
        return _Sizes(
            distances, source.in_true_units(distances), source.in_true_units(radii), centroids
        )

    before = sizes_in(0, lists[0].in_data)
    layouts = []
    for place, neighbours in enumerate(lists, 1):
        if job.spaces[place].has_distances:
            after = sizes_in(place, neighbours.in_embedding)
            layouts.append(_compared(before, after, clusters, listed))
        else:
            layouts.append(MeasuredLayout())
    return layouts


def _compared(
    before: _Sizes, after: _Sizes, clusters: Labels | None, listed: Array
) -> MeasuredLayout:
    sizes = None
    if clusters is not None:
        sizes = layout.size_agreement(before.radii, after.radii, clusters.codes[listed])
    measures = Layout(
        layout.centroid_correlation(before.centroids, after.centroids, clusters),
        layout.triplet_accuracy(before.pairs, after.pairs),
        spearman(before.radii, after.radii),
        sizes,
    )
    return MeasuredLayout(measures, layout.shepard_counts(before.lengths, after.lengths))
