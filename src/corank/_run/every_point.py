"""Beside a sample's curves: every point's own scores at the run's K, and what they would cost."""

import os
from dataclasses import replace

from corank._base.arrays import Array
from corank._base.progress import reporting
from corank._engine.backends.choice import open_backend
from corank._engine.job import SORT_COST
from corank._engine.list_job import job_for
from corank._engine.search import can_count, search_for
from corank._engine.sources import DistanceSource
from corank._inputs.problem import Problem
from corank._measures.pointwise import point_scores
from corank._run.passes import Pass, request_for
from corank._run.plan import Execution, Plan
from corank._run.schedule import Schedule, rank_rows
from corank._spaces.spaces import all_have_distances
from corank._store.checkpoints import Checkpoint

SUFFIX = ".every-point"  # of this pass's own checkpoint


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
    """On one core, roughly. The sample's neighbours show how many pairs could be skipped."""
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
