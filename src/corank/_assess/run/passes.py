"""What a pass measures beside the ranks: how far the arrangement at large survives."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from corank._assess.options import Options
from corank._assess.run.checkpoints import Checkpoint
from corank._assess.run.drawn_points import choose_lists
from corank._assess.run.plan import Execution, Plan, advice_on_quick, long_wait
from corank._assess.run.schedule import Schedule, rank_rows, rows_to_add, score_added_rows
from corank._assess.run.ties import TieTest, rule_for
from corank._assess.scores import Layout
from corank._core.arrays import Array
from corank._core.engine.backends import job_for, on_this_machine, open_backend, records_of
from corank._core.engine.job import Job
from corank._core.engine.request import Request, TieRule
from corank._core.engine.sources import source_for
from corank._core.engine.sources.base import DistanceSource
from corank._core.engine.tally import Tally
from corank._core.linear import sample_rows
from corank._core.measures import layout
from corank._core.measures.criteria import pair_weights
from corank._core.measures.intervals import interval_grid
from corank._core.measures.layout import spearman
from corank._core.measures.sums import Sums
from corank._core.problem import Labels, Problem
from corank._core.progress import reporting
from corank._core.spaces.spaces import PointSpace, Space, all_have_distances

# queries. Sums on the grid take a kilobyte for each.
_MOST_ON_GRID = 20_000
_FOR_SPREAD = 5000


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
    """Measure how each of the job's embeddings keeps the data's layout."""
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


class Spread(NamedTuple):
    """The records whose spread gives the intervals."""

    records: Array
    request: Request


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranked:
    """What a pass found of one embedding or control."""

    space: Space
    ties: TieTest
    tally: Tally
    neighbours: NeighbourLists
    layout: MeasuredLayout
    added_scores: dict[str, Array]  # of the pass's `added` rows
    spread: Spread


@dataclass(frozen=True, eq=False, kw_only=True)
class Pass:
    request: Request
    rows: Array  # rising, as are the tallies' records
    listed: Array  # the rows that have lists of neighbours
    added: Array  # rows for the class table alone
    embeddings: dict[str, Ranked]
    controls: dict[str, Ranked]


def one_pass(
    problem: Problem,
    plan: Plan,
    execution: Execution,
    sources: list[DistanceSource],
    *,
    with_controls: bool,
) -> Pass:
    """Rank the scheduled rows in every embedding, and in the controls if asked.

    `sources` measure the problem's spaces.
    """
    controls = plan.controls.spaces if with_controls else {}
    spaces = problem.embeddings | controls
    tests = plan.embedding_ties | plan.control_ties
    schedule = Schedule.of(problem.rows.count, plan.options, watched=len(problem.embeddings))
    request = _request(problem, plan, schedule, [tests[name] for name in spaces])
    job = job_for(
        [problem.data, *spaces.values()], request, [*sources, *map(source_for, controls.values())]
    )
    checkpoint = None
    if execution.checkpoint is not None:
        checkpoint = Checkpoint(
            execution.checkpoint, problem.spaces, controls, request, plan.options, plan.stored
        )

    with open_backend(job, execution.backend, execution.threads) as backend:
        is_told = schedule.is_sample or long_wait(problem, plan.options, execution) is not None
        with reporting(execution.progress, "" if is_told else advice_on_quick()) as report:
            tallies = rank_rows(schedule, request, backend, checkpoint, report)
        added = rows_to_add(
            schedule.order, tallies[0].n_rows, problem.rows.labels, is_quick=plan.options.quick
        )
        added_scores = score_added_rows(backend, request, added) if len(added) else None
    rows, listed = _put_in_order(tallies, schedule.order[: tallies[0].n_rows], request)

    lists = [NeighbourLists(*tally.neighbours.transpose(1, 0, 2)) for tally in tallies]
    layouts = measure_layouts(job, listed, lists, plan, has_labels=problem.rows.labels is not None)
    spreads = _spreads(job, tallies, plan.options.seed, execution.threads)
    ranked = {
        name: Ranked(
            space=space,
            ties=tests[name],
            tally=tallies[place],
            neighbours=lists[place],
            layout=layouts[place],
            added_scores=added_scores[place] if added_scores else {},
            spread=spreads[place],
        )
        for place, (name, space) in enumerate(spaces.items())
    }
    return Pass(
        request=request,
        rows=rows,
        listed=listed,
        added=added,
        embeddings={name: ranked[name] for name in problem.embeddings},
        controls={name: ranked[name] for name in controls},
    )


def ranked_among(
    problem: Problem,
    spaces: dict[str, Space],
    points: Array,
    rows: Array,
    plan: Plan,
    threads: int,
) -> list[Sums]:
    """For each of `spaces`, the sums of some rows among some of the points.

    `points` and `rows` are both rising.
    """
    n = len(points)
    labels = problem.rows.labels
    up_to_k = plan.options.up_to_k
    request = Request(
        n=n,
        up_to_k=up_to_k,
        sizes=(1,),
        pair_weights=pair_weights(n, up_to_k or n - 1),
        ties=TieRule(plan.options.seed),
        estimates_far_ranks=plan.estimates_far_ranks,
        n_planned=len(rows),
        classes=None if labels is None else labels.codes[points],
    )
    thinned = [
        x.of_rows(points) for x in (problem.data, *spaces.values()) if isinstance(x, PointSpace)
    ]
    request = _with_grid(request)
    job = job_for(list(thinned), request, list(map(source_for, thinned)))
    schedule = Schedule(np.searchsorted(points, rows), len(rows), None, 0)
    tallies = rank_rows(schedule, request, on_this_machine(job, threads), None, lambda *_: None)
    labelled = 0 if labels is None else int(np.sum(labels.codes[rows] >= 0))
    return [Sums(tally, request, labelled) for tally in tallies]


def request_for(
    problem: Problem, options: Options, schedule: Schedule, tests: list[TieTest]
) -> Request:
    data = problem.data
    labels = problem.rows.point_labels
    depth = options.up_to_k or data.n - 1
    return Request(
        n=data.n,
        up_to_k=options.up_to_k,
        sizes=options.k,
        pair_weights=pair_weights(data.n, depth),
        exponents=tuple(options.weights),
        ties=rule_for(tests, options),
        grid=interval_grid(depth, options.k, data.n) if schedule.is_sample else (),
        n_planned=schedule.first_round,
        n_queries=data.n_queries,
        classes=None if labels is None else labels.codes,
        keeps_ranks=data.has_distances and not all_have_distances(problem.spaces),
    )


def _request(problem: Problem, plan: Plan, schedule: Schedule, tests: list[TieTest]) -> Request:
    request = request_for(problem, plan.options, schedule, tests)
    request = replace(request, estimates_far_ranks=plan.estimates_far_ranks)
    request = choose_lists(request, schedule, len(problem.spaces), plan.options.seed)
    # Queries stand for those to come, so even all of them have intervals.
    if plan.stored.has_query_grid and 0 < (request.n_queries or 0) <= _MOST_ON_GRID:
        return _with_grid(request)
    return request


def _with_grid(request: Request) -> Request:
    return replace(request, grid=interval_grid(request.depth, request.sizes, request.n))


def _spreads(job: Job, tallies: list[Tally], seed: int, threads: int) -> list[Spread]:
    """Return each embedding's spread over the rows.

    Where queries were ranked without a grid, some are ranked again for their intervals.
    """
    if job.request.grid or not job.request.n_queries:
        return [Spread(tally.records, job.request) for tally in tallies]
    rows = sample_rows(job.request.n_queries, _FOR_SPREAD, np.random.default_rng([seed, 4]))
    request = replace(_with_grid(job.request), n_planned=len(rows))
    backend = on_this_machine(job_for(job.spaces, request, job.sources), threads)
    return [Spread(records, request) for records in records_of(backend, rows)]


def _put_in_order(tallies: list[Tally], rows: Array, request: Request) -> tuple[Array, Array]:
    """Sort the records and the lists by row, and return the rows of each."""
    listed = rows[request.is_listed(rows)]
    in_order = np.argsort(rows)
    lists_in_order = np.argsort(listed)
    for tally in tallies:
        tally.parts = [tally.records[in_order]]
        tally.lists = [tally.neighbours[lists_in_order]]
    return rows[in_order], listed[lists_in_order]
