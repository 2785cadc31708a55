"""The stage that ranks rows: the main pass, and the further passes that the options ask for."""

import os
from dataclasses import dataclass, replace

from corank._assess.options import SAMPLED
from corank._assess.run.checkpoints import Checkpoint
from corank._assess.run.drawn_points import Neighbourhoods
from corank._assess.run.passes import Pass, one_pass, request_for
from corank._assess.run.plan import Execution, Plan
from corank._assess.run.schedule import Schedule, rank_rows
from corank._core.arrays import Array
from corank._core.engine.backends import for_one_run, job_for, open_backend
from corank._core.engine.job import SORT_COST
from corank._core.engine.search import can_count, search_for
from corank._core.engine.sources import source_for
from corank._core.engine.sources.base import DistanceSource
from corank._core.measures.criteria import point_scores
from corank._core.problem import Problem
from corank._core.progress import reporting
from corank._core.spaces.spaces import all_have_distances

CONTROL_ROWS = 1000

SUFFIX = ".every-point"  # of this pass's own checkpoint


@dataclass(frozen=True, eq=False, kw_only=True)
class Tallies:
    main: Pass
    of_controls: Pass | None  # where an exact run ranks its controls on a sample
    every_point: dict[str, dict[str, Array]]  # beside a sample, each embedding's point scores
    every_point_seconds: float | None  # that those would take, where they were not asked for

    def neighbourhoods(self) -> Neighbourhoods:
        """The little that the diagnosis needs of the tallies."""
        ranked = self.main.embeddings
        return Neighbourhoods(
            rows=self.main.listed,
            in_data=next(iter(ranked.values())).neighbours.in_data,
            in_embeddings={name: one.neighbours.in_embedding for name, one in ranked.items()},
        )


def rank(problem: Problem, plan: Plan, execution: Execution) -> Tallies:
    with for_one_run(execution.backend) as backend:
        return _passes(problem, plan, execution._replace(backend=backend))


def _passes(problem: Problem, plan: Plan, execution: Execution) -> Tallies:
    options = plan.options
    sources = list(map(source_for, problem.spaces))  # they pack the data, so all passes share them
    are_controls_apart = options.controls == SAMPLED
    main = one_pass(problem, plan, execution, sources, with_controls=not are_controls_apart)

    of_controls = None
    if are_controls_apart and plan.controls.spaces:
        on_sample = replace(plan, options=replace(options, sample=CONTROL_ROWS))
        briefly = execution._replace(checkpoint=None, progress=False)
        of_controls = one_pass(problem, on_sample, briefly, sources, with_controls=True)

    every_point = {}
    seconds = None
    if len(main.rows) < problem.rows.count:
        if options.every_point:
            every_point = score_every_point(problem, plan, execution, sources)
        elif not options.quick:
            seconds = seconds_for_every_point(problem, sources, main)
    return Tallies(
        main=main, of_controls=of_controls, every_point=every_point, every_point_seconds=seconds
    )


def score_every_point(
    problem: Problem, plan: Plan, execution: Execution, sources: list[DistanceSource]
) -> dict[str, dict[str, Array]]:
    """For each embedding, its scores as [row, position of K]."""
    options = replace(
        plan.options, up_to_k=max(plan.options.k), sample=None, tolerance=None, controls=False
    )
    schedule = Schedule.of(problem.rows.count, options, watched=0)
    request = request_for(problem, options, schedule, list(plan.embedding_ties.values()))
    checkpoint = None
    if execution.checkpoint is not None:
        path = os.fsdecode(execution.checkpoint) + SUFFIX
        checkpoint = Checkpoint(path, problem.spaces, {}, request, options, plan.stored)
    job = job_for(problem.spaces, request, sources)
    with (
        open_backend(job, execution.backend, execution.threads) as backend,
        reporting(execution.progress, task="Scored") as report,
    ):
        tallies = rank_rows(schedule, request, backend, checkpoint, report)
    labelled = None if request.classes is None else request.classes >= 0
    return {
        name: point_scores(tally.records, request, labelled)
        for name, tally in zip(problem.embeddings, tallies, strict=True)
    }


def seconds_for_every_point(
    problem: Problem, sources: list[DistanceSource], sample: Pass
) -> float | None:
    """Estimate the seconds that one core takes to score every point.

    The sample's neighbours show how many pairs could be skipped.
    """
    if not all_have_distances(problem.spaces):
        return None
    request = sample.request
    k = max(request.sizes)
    population = request.population
    if not (request.ties.is_by_index and can_count(sources, k)):
        return 1e-9 * population * request.n * sum(source.cost + SORT_COST for source in sources)
    rows = request.places_of(sample.listed)
    lists = [ranked.neighbours for ranked in sample.embeddings.values()]
    data, *embeddings = (search_for(source, population) for source in sources)
    in_data = max(data.cost_of_row(rows, own.in_embedding[:, :k]) for own in lists)
    in_embeddings = sum(
        search.cost_of_row(rows, own.in_data[:, :k])
        for search, own in zip(embeddings, lists, strict=True)
    )
    return 1e-9 * population * (in_data + in_embeddings)
