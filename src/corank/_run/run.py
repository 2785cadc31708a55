"""One run: plan it, rank the rows, and score the tallies."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.files import PathLike
from corank._base.progress import Report, reporting
from corank._base.version import __version__
from corank._engine.backends.choice import open_backend
from corank._engine.job import Job
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._inputs.prepare import Inputs
from corank._measures.intervals import interval_grid
from corank._measures.pointwise import pair_weights
from corank._record.options import Options
from corank._record.run import Run
from corank._record.scores import Control, Scores
from corank._run.checkpoint import Checkpoint, was_begun_without_controls
from corank._run.classes import rows_to_add, score_added_rows
from corank._run.controls import Controls, make_controls, no_controls
from corank._run.detail import choose_detail, choose_lists, drawn_map, measure_layouts
from corank._run.meaning import find_meaning
from corank._run.schedule import Plan, rank_rows
from corank._run.scoring import score
from corank._run.ties import tie_effects, warn_of_ties

_ADVICE = "For an estimate with 95% intervals, rank fewer rows: --sample 2000 (sample=2000)."


class Means(NamedTuple):
    """How a run is carried out. No result depends on these."""

    threads: int
    backend: Any
    checkpoint: PathLike | None
    progress: bool | Report


def run_assessment(
    inputs: Inputs, names: list[str], options: Options, means: Means
) -> dict[str, Scores]:
    """The scores of each named embedding."""
    data, *embeddings = inputs.spaces
    n_points = data.n - 1 if data.n_queries else data.n
    options = options.for_ranks(data.n, n_points)
    plan = Plan.of(data.n_queries or data.n, options, watched=len(names))
    request = _request(inputs, options, plan)
    point_labels = None if data.n_queries else inputs.labels
    controls = no_controls(len(names))
    if options.controls and was_begun_without_controls(means.checkpoint):
        controls = no_controls(len(names), "the checkpoint has none")
        options = replace(options, controls=False)
    elif options.controls:
        controls = make_controls(inputs.spaces, names, point_labels, options.seed)
    checkpoint = None
    if means.checkpoint is not None:
        checkpoint = Checkpoint(
            means.checkpoint, inputs.spaces, len(controls.spaces), request, options
        )

    job = Job([*inputs.spaces, *controls.spaces], request)
    effects: list[float | None] = [None] * (len(job.spaces) - 1)
    with open_backend(job, means.backend, means.threads) as workers:
        with reporting(means.progress, "" if plan.is_sample else _ADVICE) as report:
            tallies = rank_rows(plan, request, workers, checkpoint, report)
        rows = plan.order[: tallies[0].n_rows]
        has_ties = any(tally.records["ties"].any() for tally in tallies[: len(names)])
        if has_ties and options.tie_seed is None:
            effects = list(tie_effects(workers, request, rows, options.seed, tallies))
        added = (
            rows[:0]
            if inputs.labels is None
            else rows_to_add(plan.order, len(rows), inputs.labels.codes)
        )
        added_scores = score_added_rows(workers, request, added) if len(added) else []
    for embedding, effect in zip(embeddings, effects, strict=False):
        warn_of_ties(embedding.name, effect, 'Use ties="random" (--ties random).')

    rows, listed = _put_in_order(tallies, rows, request)
    lists = [tally.neighbours for tally in tallies]
    is_wanted = options.controls or inputs.labels is not None
    clusters = point_labels or controls.clusters
    layouts = measure_layouts(job, listed, lists, clusters, options.seed, is_wanted=is_wanted)
    meaning = find_meaning(inputs, job.rulers[0], options, rows, listed, lists, means.threads)
    infos = [space.info for space in job.spaces[1:]]
    del workers, job  # with the packed data and the threads' buffers, before the curves need memory

    labels = inputs.labels
    run = Run(
        version=__version__,
        options=options,
        data=data.info,
        n_points=n_points,
        n_queries=data.n_queries,
        rows=rows,
        row_names=None if inputs.row_names is None else inputs.row_names[rows],
        dropped_rows=tuple(inputs.dropped_rows),
        labels=None if labels is None else labels._replace(codes=labels.codes[rows]),
        class_sizes=None if labels is None else np.r_[labels.sizes, np.sum(labels.codes < 0)],
        found_clusters=None if controls.clusters is None else len(controls.clusters.names),
        detail=choose_detail(inputs, listed, lists, len(rows), meaning.structures),
        added_classes=labels.codes[added] if labels is not None and len(added) else None,
        ceiling=meaning.ceiling,
    )
    scores = [
        score(run, tally, request, space=info, tie_effect=effect, layout=layout, shepard=shepard)
        for tally, info, effect, (layout, shepard) in zip(
            tallies, infos, effects, layouts, strict=True
        )
    ]
    for place, own in enumerate(added_scores):
        scores[place] = replace(scores[place], added_scores=own)
    return {
        name: replace(
            scores[place],
            structure=meaning.structures[place],
            mixing=meaning.mixings[place],
            controls=_controls_of(place, controls, scores[len(names) :]),
            **drawn_map(embeddings[place], lists[place], run.detail),
        )
        for place, name in enumerate(names)
    }


def _request(inputs: Inputs, options: Options, plan: Plan) -> Request:
    data, labels = inputs.spaces[0], inputs.labels
    depth = options.up_to_k or data.n - 1
    request = Request(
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
    )
    return choose_lists(request, plan, len(inputs.spaces), options.seed)


def _put_in_order(tallies: list[Tally], rows: Array, request: Request) -> tuple[Array, Array]:
    """Sorts the records and the lists by row. Returns the rows of each."""
    listed = rows[request.is_listed(rows)]
    in_order, lists_in_order = np.argsort(rows), np.argsort(listed)
    for tally in tallies:
        tally.parts, tally.lists = [tally.records[in_order]], [tally.neighbours[lists_in_order]]
    return rows[in_order], listed[lists_in_order]


def _controls_of(place: int, controls: Controls, scores: list[Scores]) -> dict[str, Control | str]:
    return {
        kind: at if isinstance(at, str) else Control(controls.names[at], scores[at])
        for kind, at in controls.of[place].items()
    }
