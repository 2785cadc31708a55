"""One run: check the input, rank the rows, and score the tallies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base import checks as _options
from corank._base.arrays import Array
from corank._base.errors import InputError, TieWarning, warn
from corank._base.files import PathLike
from corank._base.progress import Report, reporting
from corank._base.text import some, visible
from corank._base.version import __version__
from corank._engine.backends.choice import check_backend, open_backend
from corank._engine.job import Job
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._inputs.prepare import prepare
from corank._measures.criteria import STANDARD_WEIGHTS
from corank._measures.intervals import interval_grid
from corank._measures.pointwise import pair_weights
from corank._record.scores import Control, Run, Scores, SpaceInfo
from corank._run.checkpoint import Checkpoint, was_begun_without_controls
from corank._run.controls import Controls, make_controls, no_controls
from corank._run.detail import DimensionOfSample, choose_lists, keep_detail, measure_layouts
from corank._run.schedule import Plan, rank_rows
from corank._run.scoring import score
from corank._run.ties import tie_effects
from corank._spaces.metrics import MetricLike
from corank._spaces.validation import MAX_POINTS
from corank._views.verdict import tie_warning

_ADVICE = "For an estimate with 95% intervals, rank fewer rows: --sample 2000 (sample=2000)."


def run_assessment(
    data: Any,
    embeddings: dict[str, Any],
    *,
    alone: bool,
    k: Any,
    metric: MetricLike,
    embedding_metric: MetricLike,
    scale: bool,
    up_to_k: int | None,
    sample: int | None,
    tolerance: float | None,
    seed: int,
    ties: str,
    weights: Any,
    labels: Any,
    controls: bool,
    queries: Any,
    drop_missing: bool,
    n_jobs: int | None,
    backend: Any,
    checkpoint: PathLike | None,
    progress: bool | Report,
) -> tuple[Run, list[Scores]]:
    """An embedding that is `alone` is not called by its name in messages."""
    threads = _options.thread_count(n_jobs)
    seed = _options.seed(seed)
    tie_seed = _options.tie_seed(ties, seed)
    exponents = tuple(dict.fromkeys([*STANDARD_WEIGHTS, *_options.exponent_pairs(weights)]))
    sample = None if sample is None else _options.whole_number("sample", sample, 2, MAX_POINTS)
    tolerance = None if tolerance is None else _options.half_width(tolerance)
    check_backend(backend)
    titles = ["the embedding" + f" '{visible(name)}'" * (not alone) for name in embeddings]
    spaces, names, classes, sources, dropped_rows, origin = prepare(
        data,
        dict(zip(titles, embeddings.values(), strict=True)),
        metric,
        embedding_metric,
        scale=scale,
        labels=labels,
        queries=None if queries is None else _each_query(queries, list(embeddings)),
        drop_missing=drop_missing,
    )
    n, n_queries = spaces[0].n, spaces[0].n_queries
    n_points = n - (n_queries is not None)
    if up_to_k is not None:
        why = f" for {n_points:,} points"
        up_to_k = _options.whole_number("The limit for K", up_to_k, 1, n - 1, why)
    sizes, depth = _options.neighbourhood_sizes(k, n, up_to_k, n_points), up_to_k or n - 1

    plan = Plan.of(n_queries or n, sample, tolerance, seed, len(embeddings))
    of_points = None if n_queries else classes
    request = Request(
        n,
        up_to_k,
        sizes,
        pair_weights(n, depth),
        exponents,
        tie_seed,
        interval_grid(depth, sizes, n) if plan.is_sample else (),
        n_queries,
        of_points and of_points.codes,
    )
    request = choose_lists(request, plan, len(spaces), seed)
    baselines = no_controls(len(embeddings))
    if controls and checkpoint is not None and was_begun_without_controls(checkpoint):
        baselines, controls = no_controls(len(embeddings), "the checkpoint has none"), False
    elif controls:
        baselines = make_controls(spaces, list(embeddings), of_points, seed)
    options = {
        "k": list(sizes),
        "up_to_k": up_to_k,
        "weights": list(map(list, exponents)),
        "sample": sample,
        "tolerance": tolerance,
        "seed": seed,
        "ties": ties,
        "controls": bool(controls),
    }
    kept = None
    if checkpoint is not None:
        kept = Checkpoint(checkpoint, spaces, len(baselines.spaces), request, options)

    job = Job([*spaces, *baselines.spaces], request)
    effects: list[float | None] = [None] * (len(job.spaces) - 1)
    with open_backend(job, backend, threads) as workers:
        with reporting(progress, "" if plan.is_sample else _ADVICE) as report:
            tallies = rank_rows(plan, request, workers, kept, report)
        rows = plan.order[: tallies[0].n_rows]
        if tie_seed is None and any(one.records["ties"].any() for one in tallies[: len(titles)]):
            effects = list(tie_effects(workers, request, rows, seed, tallies))
    for title, effect in zip(titles, effects, strict=False):
        if message := tie_warning(title, effect, 'Use ties="random" (--ties random).'):
            warn(message, TieWarning)

    rows, listed = _put_in_order(tallies, rows, request)
    lists = [tally.neighbours for tally in tallies]
    is_wanted = bool(controls or classes)
    layouts = measure_layouts(job, listed, lists, of_points or baselines.clusters, seed, is_wanted)
    data_info, *infos = (SpaceInfo(space.metric_name, space.n_features) for space in job.spaces)
    del workers, job  # with the packed data and the threads' buffers, before the curves need memory

    scores = [
        replace(score(tally, request, rows, info, effect), layout=layout, shepard=shepard)
        for tally, info, effect, (layout, shepard) in zip(
            tallies, infos, effects, layouts, strict=True
        )
    ]
    scores = _with_controls(scores, baselines)
    run = Run(
        n_points,
        rows,
        None if names is None else names[rows],
        sizes,
        up_to_k,
        seed,
        ties,
        data_info,
        __version__,
        n_queries,
        classes and classes._replace(codes=classes.codes[rows]),
        classes and np.r_[classes.sizes, np.sum(classes.codes < 0)],
        baselines.clusters and len(baselines.clusters.names),
        keep_detail(spaces, scores, listed, lists, names, classes, len(rows)),
        {
            "inputs": sources,
            "options": {**options, "scale": bool(scale)},
            "dropped_rows": dropped_rows,
            "origin": origin,
        },
        DimensionOfSample(spaces[0], seed),
    )
    return run, scores


def _each_query(queries: Any, names: list[str]) -> list[Any]:
    """The data's, and then each embedding's."""
    if not isinstance(queries, tuple | list) or len(queries) != 2:
        raise InputError("queries must be a pair: the queries in the data, and in the embedding.")
    in_data, embedded = queries
    if not isinstance(embedded, Mapping) and len(names) == 1:
        return [in_data, embedded]
    if not isinstance(embedded, Mapping) or set(embedded) != set(names):
        raise InputError(
            "The second of queries must map each embedding's name to its queries: "
            f"{some(names, 9)}."
        )
    return [in_data, *(embedded[name] for name in names)]


def _put_in_order(tallies: list[Tally], rows: Array, request: Request) -> tuple[Array, Array]:
    """Sorts the records and the lists by row. Returns the rows of each."""
    listed = rows[request.is_listed(rows)]
    in_order, lists_in_order = np.argsort(rows), np.argsort(listed)
    for tally in tallies:
        tally.parts, tally.lists = [tally.records[in_order]], [tally.neighbours[lists_in_order]]
    return rows[in_order], listed[lists_in_order]


def _with_controls(scores: list[Scores], controls: Controls) -> list[Scores]:
    """The embeddings' scores, each with its controls, whose scores come after theirs."""
    own, others = scores[: len(controls.of)], scores[len(controls.of) :]
    made = list(map(Control, controls.names, others))
    for one, places in zip(own, controls.of, strict=True):
        one.controls = {
            kind: at if isinstance(at, str) else made[at] for kind, at in places.items()
        }
    return own
