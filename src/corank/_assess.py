"""assess and compare: check the input, run the engine over the rows, and score the tallies."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from corank import _options
from corank._arrays import Array
from corank._engine.job import Job
from corank._engine.request import Request
from corank._engine.rulers import ruler_for
from corank._engine.tally import Tally
from corank._engine.threads import available_cores, in_order, split
from corank._errors import InputError, TieWarning
from corank._inputs import prepare
from corank._measures.criteria import STANDARD_WEIGHTS, Weights
from corank._measures.pointwise import pair_weights
from corank._measures.ties import tie_effects
from corank._metrics import MetricLike
from corank._progress import Report, reporting
from corank._results import Assessment, Comparison, Run, Scores, SpaceInfo
from corank._scoring import score
from corank._space import Space
from corank._text import visible
from corank._verdict import tie_warning
from corank._version import __version__


def assess(
    data: Any,
    embedding: Any,
    *,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike = "euclidean",
    scale: bool = False,
    up_to_k: int | None = None,
    seed: int = 0,
    ties: str = "index",
    weights: Iterable[Weights] = (),
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Assessment:
    """Measure what an embedding kept of the data's neighbourhoods, exactly and at every size K.

    Parameters
    ----------
    data, embedding
        One row for each point: arrays, DataFrames, sparse matrices, memory maps or `Table`s.
        Either may be `Points` with a metric of its own, or `Distances`.
    k
        The K at which each point's own scores and recall are kept: one or several. The default is
        12, or less for little data. The curves hold every K regardless.
    metric, embedding_metric
        A name, or a function of two vectors.
    scale
        Standardise the data's columns first.
    up_to_k
        Stop the curves at this K, which is faster. There is then no auc.
    seed
        For everything that is random.
    ties
        Of equally distant points the one in the earlier row comes first ("index"), or they are
        shuffled, independently in the two spaces ("random").
    weights
        Exponents (v, w) for `w_lt` and `w_ut`, beside (0, 0) and (1, 1).
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    progress
        Whether a long run reports on standard error, or a function of (rows done, rows in all).

    Examples
    --------
    >>> import corank
    >>> a = corank.assess([0, 1, 4, 9, 16], [0, 4, 16, 1, 9])
    >>> round(a.trustworthiness.at(1), 6), round(a.continuity.at(2), 6)
    (0.2, 0.333333)

    References
    ----------
    J. A. Lee and M. Verleysen, "Rank-based quality assessment of nonlinear dimensionality
    reduction", 2008.
    """
    options = {name: value for name, value in locals().items() if name in _defaults()}
    run, scores = _run(data, {"the embedding": embedding}, **options)
    return Assessment(run, *scores)


def compare(data: Any, embeddings: Mapping[str, Any], **options: Any) -> Comparison:
    """Assess several embeddings of the same data, which is ranked only once.

    `embeddings` maps names to embeddings. The options are those of `assess`.

    >>> import corank
    >>> c = corank.compare([0, 1, 3, 10], {"mixed": [0, 10, 3, 1], "scaled": [0, 2, 6, 20]})
    >>> c.ranking, c["mixed"].auc
    (['scaled', 'mixed'], -0.5)
    """
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise InputError('Give the embeddings by name, such as {"umap": U, "tsne": T}.')
    if not all(isinstance(name, str) for name in embeddings):
        raise InputError(f"The names of embeddings must be strings, not {list(embeddings)!r}.")
    check_option_names("compare", options)
    labelled = {f"the embedding '{visible(name)}'": one for name, one in embeddings.items()}
    run, scores = _run(data, labelled, **_defaults() | options)
    return Comparison(run, dict(zip(embeddings, scores, strict=True)))


def _defaults() -> dict[str, Any]:
    return assess.__kwdefaults__ or {}


def check_option_names(function: str, options: dict[str, Any]) -> None:
    if unknown := options.keys() - _defaults().keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")


def _run(
    data: Any,
    embeddings: dict[str, Any],
    *,
    k: Any,
    metric: MetricLike,
    embedding_metric: MetricLike,
    scale: bool,
    up_to_k: int | None,
    seed: int,
    ties: str,
    weights: Any,
    n_jobs: int | None,
    progress: bool | Report,
) -> tuple[Run, list[Scores]]:
    threads = _options.thread_count(n_jobs, available_cores())
    seed = _options.whole_number("seed", seed, 0, 2**63 - 1)
    tie_seed = _options.tie_seed(ties, seed)
    exponents = tuple(dict.fromkeys([*STANDARD_WEIGHTS, *_options.exponent_pairs(weights)]))
    spaces, names = prepare(data, embeddings, metric, embedding_metric, scale=scale)
    n = spaces[0].n
    if up_to_k is not None:
        up_to_k = _options.whole_number("The limit for K", up_to_k, 1, n - 1, f" for {n:,} points")
    request = Request(
        n=n,
        up_to_k=up_to_k,
        sizes=_options.neighbourhood_sizes(k, n, up_to_k),
        powers=tuple(sorted({v for v, _ in exponents} - {0, 1})),
        pair_weights=pair_weights(n, up_to_k or n - 1),
        tie_seed=tie_seed,
    )

    job, rows = Job([ruler_for(space) for space in spaces], request), np.arange(n)
    with reporting(progress) as report:
        tallies = _tally(job, rows, threads, report)
    effects: list[float | None] = [None] * len(tallies)
    if tie_seed is None and any(tally.records["ties"].any() for tally in tallies):
        effects = list(tie_effects(job, rows, seed, threads))
    for name, effect in zip(embeddings, effects, strict=True):
        if message := tie_warning(name, effect, 'Use ties="random" (--ties random).'):
            warnings.warn(message, TieWarning, stacklevel=3)

    run = Run(n, rows, names, request.sizes, up_to_k, seed, ties, _info(spaces[0]), __version__)
    each = zip(tallies, spaces[1:], effects, strict=True)
    return run, [
        score(tally, request, exponents, _info(space), effect) for tally, space, effect in each
    ]


def _info(space: Space) -> SpaceInfo:
    return SpaceInfo(space.metric_name, space.n_features)


def _tally(job: Job, rows: Array, threads: int, report: Report) -> list[Tally]:
    totals: list[Tally] = []
    done = 0
    report(done, len(rows))
    with closing(in_order(job.tally, split(rows, job.chunk_rows), threads)) as chunks:
        for tallies in chunks:
            done += len(tallies[0].records)
            for total, tally in zip(totals, tallies, strict=False):
                total.merge(tally)
            totals = totals or tallies
            report(done, len(rows))
    return totals
