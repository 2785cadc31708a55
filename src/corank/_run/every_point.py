"""Beside a sample's curves: every point's own scores at the run's K, and what they would cost."""

import os
from dataclasses import replace

from corank._base.arrays import Array
from corank._base.progress import reporting
from corank._engine.backends.choice import open_backend
from corank._engine.job import SORT_COST
from corank._engine.list_job import job_for
from corank._engine.rulers import Ruler
from corank._engine.search import can_count, search_for
from corank._inputs.prepare import Inputs
from corank._measures.pointwise import point_scores
from corank._record.options import Options
from corank._run.checkpoint import Checkpoint
from corank._run.ranking import Means, Ranking, request_for
from corank._run.schedule import Plan, rank_rows

SUFFIX = ".every-point"  # of this pass's own checkpoint


def score_every_point(
    inputs: Inputs, rulers: list[Ruler], options: Options, means: Means
) -> list[dict[str, Array]]:
    """For each embedding, its scores as [row, position of K]."""
    data = inputs.spaces[0]
    options = replace(options, up_to_k=max(options.k), sample=None, tolerance=None, controls=False)
    plan = Plan.of(data.n_queries or data.n, options, watched=0)
    request, checkpoint = request_for(inputs, options, plan), None
    if means.checkpoint is not None:
        path = os.fsdecode(means.checkpoint) + SUFFIX
        checkpoint = Checkpoint(path, inputs.spaces, 0, request, options)
    with (
        open_backend(
            job_for(inputs.spaces, request, rulers), means.backend, means.threads
        ) as workers,
        reporting(means.progress, task="Scored") as report,
    ):
        tallies = rank_rows(plan, request, workers, checkpoint, report)
    labelled = None if request.classes is None else request.classes >= 0
    return [point_scores(tally.records, request, labelled) for tally in tallies]


def seconds_for_every_point(rulers: list[Ruler], sample: Ranking) -> float:
    """On one core, roughly. The sample's neighbours show how many pairs could be skipped."""
    request, lists = sample.request, sample.lists[: len(rulers) - 1]
    k, population = max(request.sizes), request.population
    if request.tie_seed is not None or not can_count(rulers, k):
        return 1e-9 * population * request.n * sum(ruler.cost + SORT_COST for ruler in rulers)
    rows = sample.listed if request.n_queries is None else sample.listed + request.n - 1
    data, *embeddings = (search_for(ruler, population) for ruler in rulers)
    in_data = [data.cost_of_row(rows, both[:, 1, :k]) for both in lists]
    in_embeddings = sum(
        search.cost_of_row(rows, both[:, 0, :k])
        for search, both in zip(embeddings, lists, strict=True)
    )
    return 1e-9 * population * (max(in_data) + in_embeddings)
