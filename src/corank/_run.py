"""One run: check the input, rank the rows, and score the tallies."""

import warnings
from typing import Any

import numpy as np

from corank import _options
from corank._checkpoint import Checkpoint
from corank._engine.backends import check_backend, open_backend
from corank._engine.job import Job
from corank._engine.request import Request
from corank._engine.threads import available_cores
from corank._errors import TieWarning
from corank._files import PathLike
from corank._inputs import prepare
from corank._measures.criteria import STANDARD_WEIGHTS
from corank._measures.intervals import interval_grid
from corank._measures.pointwise import pair_weights
from corank._measures.ties import tie_effects
from corank._metrics import MetricLike
from corank._progress import Report, reporting
from corank._results import Run, Scores, SpaceInfo
from corank._schedule import Plan, rank_rows
from corank._scoring import score
from corank._space import MAX_POINTS
from corank._verdict import tie_warning
from corank._version import __version__

_ADVICE = "For an estimate with 95% intervals, rank fewer rows: --sample 2000 (sample=2000)."


def run_assessment(
    data: Any,
    embeddings: dict[str, Any],
    *,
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
    n_jobs: int | None,
    backend: Any,
    checkpoint: PathLike | None,
    progress: bool | Report,
) -> tuple[Run, list[Scores]]:
    """The keys of `embeddings` name them in messages."""
    threads = _options.thread_count(n_jobs, available_cores())
    seed = _options.seed(seed)
    tie_seed = _options.tie_seed(ties, seed)
    exponents = tuple(dict.fromkeys([*STANDARD_WEIGHTS, *_options.exponent_pairs(weights)]))
    sample = None if sample is None else _options.whole_number("sample", sample, 2, MAX_POINTS)
    tolerance = None if tolerance is None else _options.half_width(tolerance)
    check_backend(backend)
    spaces, names = prepare(data, embeddings, metric, embedding_metric, scale=scale)
    n = spaces[0].n
    if up_to_k is not None:
        up_to_k = _options.whole_number("The limit for K", up_to_k, 1, n - 1, f" for {n:,} points")
    sizes, depth = _options.neighbourhood_sizes(k, n, up_to_k), up_to_k or n - 1

    plan = Plan.of(n, sample, tolerance, seed)
    grid = interval_grid(depth, sizes, n) if plan.is_sample else ()
    request = Request(n, up_to_k, sizes, pair_weights(n, depth), exponents, tie_seed, grid)
    kept = None
    if checkpoint is not None:
        options = {
            "k": list(sizes),
            "up_to_k": up_to_k,
            "weights": list(map(list, exponents)),
            "sample": sample,
            "tolerance": tolerance,
            "seed": seed,
            "ties": ties,
        }
        kept = Checkpoint(checkpoint, spaces, request, options)

    effects: list[float | None] = [None] * len(embeddings)
    with open_backend(Job(spaces, request), backend, threads) as workers:
        with reporting(progress, "" if plan.is_sample else _ADVICE) as report:
            tallies = rank_rows(plan, request, workers, kept, report)
        rows = plan.order[: tallies[0].n_rows]
        if tie_seed is None and any(tally.records["ties"].any() for tally in tallies):
            effects = list(tie_effects(workers, request, rows, seed, tallies))
    del workers  # with the packed data and the threads' buffers, before the curves need memory
    for name, effect in zip(embeddings, effects, strict=True):
        if message := tie_warning(name, effect, 'Use ties="random" (--ties random).'):
            warnings.warn(message, TieWarning, stacklevel=3)

    in_order = np.argsort(rows)
    for tally in tallies:
        tally.parts = [tally.records[in_order]]
    rows = rows[in_order]
    data_info, *infos = (SpaceInfo(space.metric_name, space.n_features) for space in spaces)
    run = Run(
        n,
        rows,
        None if names is None else names[rows],
        sizes,
        up_to_k,
        seed,
        ties,
        data_info,
        __version__,
    )
    return run, [
        score(tally, request, info, effect)
        for tally, info, effect in zip(tallies, infos, effects, strict=True)
    ]
