"""One criterion at one K, with scikit-learn's signature."""

from typing import Any

import numpy as np

from corank._assess.options import Options
from corank._assess.run.ties import measure_ties, rule_for
from corank._core import checks
from corank._core.engine.backends import on_this_machine, records_of
from corank._core.engine.job import Job
from corank._core.engine.queries import ranks_of_neighbours
from corank._core.engine.request import Request
from corank._core.engine.search import can_count
from corank._core.measures.criteria import pair_weights
from corank._core.measures.sums import worst_excess
from corank._core.problem import ALONE
from corank._core.spaces.metrics import MetricLike
from corank._read.given import Given
from corank._read.prepare import prepare


def trustworthiness(
    X: Any,
    X_embedded: Any,
    *,
    n_neighbors: int = 5,
    metric: MetricLike = "euclidean",
    n_jobs: int | None = None,
) -> float:
    """How far the embedding's neighbours can be trusted: 1 if all are true neighbours, 0 at worst.

    It is 1 - 2/G times the sum of (rank in X - K) over each point's K nearest in the embedding that
    are not among its K nearest in X (Venna and Kaski, 2001). Unlike scikit-learn's
    function, it takes every K up to N - 2.

    Parameters
    ----------
    X
        The data, with a row for each point.
    X_embedded
        The embedding of the same points.
    n_neighbors
        The neighbourhood size K, from 1 to N - 2.
    metric
        For X alone: a name, a function of two vectors, or "precomputed".
    n_jobs
        Threads; all cores by default.

    Returns
    -------
    float

    Examples
    --------
    >>> import corank
    >>> round(corank.trustworthiness([0, 1, 4, 9, 16], [0, 4, 16, 1, 9], n_neighbors=2), 6)
    0.466667
    """
    return _one_criterion(X, X_embedded, n_neighbors, metric, n_jobs, ranked_in_data=True)


def continuity(
    X: Any,
    X_embedded: Any,
    *,
    n_neighbors: int = 5,
    metric: MetricLike = "euclidean",
    n_jobs: int | None = None,
) -> float:
    """How well true neighbours stay together: `trustworthiness` with the two spaces swapped.

    Parameters
    ----------
    X
        The data, with a row for each point.
    X_embedded
        The embedding of the same points.
    n_neighbors
        The neighbourhood size K, from 1 to N - 2.
    metric
        For X alone: a name, a function of two vectors, or "precomputed".
    n_jobs
        Threads; all cores by default.

    Returns
    -------
    float

    Examples
    --------
    >>> import corank
    >>> round(corank.continuity([0, 1, 4, 9, 16], [0, 4, 16, 1, 9], n_neighbors=2), 6)
    0.333333
    """
    return _one_criterion(X, X_embedded, n_neighbors, metric, n_jobs, ranked_in_data=False)


def _one_criterion(
    data: Any,
    embedding: Any,
    k: int,
    metric: MetricLike,
    n_jobs: int | None,
    *,
    ranked_in_data: bool,
) -> float:
    threads = checks.thread_count(n_jobs)
    given = Given(
        data=data,
        embeddings={ALONE: embedding},
        metric=metric,
        embedding_metric="euclidean",
        guesses=False,
    )
    problem = prepare(given)
    n = problem.data.n
    k = checks.whole_number("n_neighbors", k, 1, n - 2, f" for {n:,} points")
    tests = measure_ties(problem.data, problem.embeddings, Options(), threads)
    rule = rule_for(list(tests.values()), Options())
    job = Job(problem.spaces, Request(n, k, (k,), pair_weights(n, k), ties=rule))
    backend = on_this_machine(job, threads)

    if backend.job is job and rule.is_by_index and can_count(job.sources, k):
        ranked_in, chosen_in = job.sources if ranked_in_data else job.sources[::-1]
        excess = np.maximum(ranks_of_neighbours(chosen_in, ranked_in, k, threads) - k, 0).sum(
            axis=1
        )
    else:
        (records,) = records_of(backend, np.arange(n))
        excess = records["k_excess" if ranked_in_data else "l_excess"]
    return float(1 - sum(excess.ravel().tolist()) / (n * worst_excess(n, k)))
