"""One pass: plan it, rank its rows in some spaces, and score the tallies."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.clusters import at_most
from corank._base.files import PathLike
from corank._base.progress import Report, reporting
from corank._engine.backends.choice import on_this_machine, open_backend, records_of
from corank._engine.job import Job
from corank._engine.list_job import job_for
from corank._engine.request import Request
from corank._engine.rulers import Ruler
from corank._engine.tally import Tally
from corank._inputs.labels import Labels
from corank._inputs.prepare import Inputs
from corank._measures.intervals import interval_grid
from corank._measures.pointwise import pair_weights
from corank._record.options import Options
from corank._record.run import Run
from corank._record.scores import Layout, Scores
from corank._run.checkpoint import Checkpoint, has_earlier_rules
from corank._run.classes import rows_to_add, score_added_rows
from corank._run.detail import choose_lists, measure_layouts
from corank._run.schedule import Plan, rank_rows
from corank._run.scoring import Spread, score
from corank._run.ties import tie_effects
from corank._spaces.spaces import Space, SpaceInfo, has_lists

_ADVICE = "For an estimate with 95% intervals, rank fewer rows: --sample 2000 (sample=2000)."
_MOST_ON_GRID, _FOR_SPREAD = 20_000, 5000  # queries. Sums on the grid take a kilobyte for each.


class Means(NamedTuple):
    """How a run is carried out. No result depends on these."""

    threads: int
    backend: Any
    checkpoint: PathLike | None
    progress: bool | Report


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranking:
    """Lists have an entry for each embedding, and then for each control."""

    request: Request
    rows: Array  # rising, as are the tallies' records
    listed: Array  # the rows that have lists of neighbours
    tallies: list[Tally]
    spaces: list[SpaceInfo]
    tie_effects: list[float | None]
    layouts: list[tuple[Layout, tuple[Array, Array] | None]]
    added: Array  # rows for the class table alone
    added_scores: list[dict[str, Array]]
    spreads: list[Spread | None]

    @property
    def lists(self) -> list[Array]:
        return [tally.neighbours for tally in self.tallies]

    def scores(self, run: Run) -> list[Scores]:
        scores = [
            score(
                run,
                tally,
                self.request,
                space=self.spaces[place],
                tie_effect=self.tie_effects[place],
                layout=self.layouts[place][0],
                shepard=self.layouts[place][1],
                spread=self.spreads[place],
            )
            for place, tally in enumerate(self.tallies)
        ]
        for place, own in enumerate(self.added_scores):
            scores[place] = replace(scores[place], added_scores=own)
        return scores


def rank(
    inputs: Inputs,
    controls: list[Space],
    rulers: list[Ruler],
    clusters: Labels | None,
    options: Options,
    means: Means,
) -> Ranking:
    """`rulers` measure the inputs' spaces and then the controls."""
    data, n_named = inputs.spaces[0], len(inputs.spaces) - 1
    plan = Plan.of(data.n_queries or data.n, options, watched=n_named)
    request = choose_lists(request_for(inputs, options, plan), plan, n_named + 1, options.seed)
    if 0 < (data.n_queries or 0) <= _MOST_ON_GRID and not has_earlier_rules(means.checkpoint):
        request = _with_grid(request)
    checkpoint = None
    if means.checkpoint is not None:
        checkpoint = Checkpoint(means.checkpoint, inputs.spaces, len(controls), request, options)

    job = job_for([*inputs.spaces, *controls], request, rulers)
    effects: list[float | None] = [None] * (len(job.spaces) - 1)
    with open_backend(job, means.backend, means.threads) as workers:
        with reporting(means.progress, "" if plan.is_sample else _ADVICE) as report:
            tallies = rank_rows(plan, request, workers, checkpoint, report)
        rows = plan.order[: tallies[0].n_rows]
        has_ties = any(tally.records["ties"].any() for tally in tallies[:n_named])
        if has_ties and options.tie_seed is None and not has_lists(inputs.spaces):
            effects = list(tie_effects(workers, request, rows, options.seed, tallies))
        added = rows[:0]
        if inputs.labels is not None:
            added = rows_to_add(plan.order, len(rows), inputs.labels.codes)
        added_scores = score_added_rows(workers, request, added) if len(added) else []

    rows, listed = _put_in_order(tallies, rows, request)
    lists = [tally.neighbours for tally in tallies]
    is_wanted = bool(options.controls) or inputs.labels is not None
    return Ranking(
        request=request,
        rows=rows,
        listed=listed,
        tallies=tallies,
        spaces=[space.info for space in job.spaces[1:]],
        tie_effects=effects,
        layouts=measure_layouts(job, listed, lists, clusters, options.seed, is_wanted=is_wanted),
        added=added,
        added_scores=added_scores,
        spreads=_spreads(job, options.seed, means.threads),
    )


def _with_grid(request: Request) -> Request:
    return replace(request, grid=interval_grid(request.depth, request.sizes, request.n))


def _spreads(job: Job, seed: int, threads: int) -> list[Spread | None]:
    """Where queries were ranked without a grid, some are ranked again for their intervals."""
    if job.request.grid or not job.request.n_queries:
        return [None] * (len(job.spaces) - 1)
    rows = at_most(job.request.n_queries, _FOR_SPREAD, np.random.default_rng([seed, 4]))
    request = replace(_with_grid(job.request), n_planned=len(rows))
    backend = on_this_machine(job_for(job.spaces, request, job.rulers), threads)
    return [(records, request) for records in records_of(backend, rows, request.tie_seed)]


def request_for(inputs: Inputs, options: Options, plan: Plan) -> Request:
    data, labels = inputs.spaces[0], inputs.labels
    depth = options.up_to_k or data.n - 1
    return Request(
        n=data.n,
        up_to_k=options.up_to_k,
        sizes=options.k,
        pair_weights=pair_weights(data.n, depth),
        exponents=tuple(options.weights),
        tie_seed=options.tie_seed,
        grid=interval_grid(depth, options.k, data.n) if plan.is_sample else (),
        n_planned=plan.first_round,
        n_queries=data.n_queries,
        classes=None if labels is None or data.n_queries else labels.codes,
        keeps_ranks=has_lists(inputs.spaces) and not data.info.is_lists,
    )


def _put_in_order(tallies: list[Tally], rows: Array, request: Request) -> tuple[Array, Array]:
    """Sorts the records and the lists by row. Returns the rows of each."""
    listed = rows[request.is_listed(rows)]
    in_order, lists_in_order = np.argsort(rows), np.argsort(listed)
    for tally in tallies:
        tally.parts, tally.lists = [tally.records[in_order]], [tally.neighbours[lists_in_order]]
    return rows[in_order], listed[lists_in_order]
