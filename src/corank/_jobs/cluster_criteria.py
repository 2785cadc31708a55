"""Criteria of whole clusters and classes, which other tools report."""

import math
from typing import Any, NamedTuple

import numpy as np

from corank._base import checks
from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._base.checks import AUTO, DEFAULT_METRIC
from corank._base.clusters import sample_rows
from corank._base.errors import InputError, warn
from corank._base.pickling import stored
from corank._engine.sources import source_for
from corank._inputs.given import ALONE, Given
from corank._inputs.labels import Labels
from corank._inputs.prepare import prepare
from corank._inputs.problem import Problem
from corank._measures.class_pairs import label_scores
from corank._measures.walks import holding_together, shared_neighbours
from corank._spaces.metrics import MetricLike
from corank._spaces.spaces import Space, has_coordinates

_MOST_POINTS = 3000  # for steadiness and cohesiveness, which hold every pair
_MOST_CLASSES = 2000


@stored
class ClusterCriteria(NamedTuple):
    """Each is 1 at best. `corank.cluster_criteria` makes it."""

    steadiness: float  # falls where the embedding shows a group that the data lacks
    cohesiveness: float  # falls where it breaks up a group of the data
    label_trustworthiness: float | None  # falls where it mixes classes that are separate
    label_continuity: float | None  # falls where it parts classes that the data mixes
    n_sampled: int  # the points behind the first two


def cluster_criteria(
    data: Any,
    embedding: Any,
    *,
    labels: Any = None,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = AUTO,
    scale: bool = False,
    drop_missing: bool = False,
    seed: int = 0,
) -> ClusterCriteria:
    """Steadiness and cohesiveness, and label trustworthiness and continuity, as ZADU has them.

    The first two are random, by 0.01 or 0.02, and above 3,000 points are those of a sample.

    Parameters
    ----------
    data, embedding, metric, embedding_metric, scale, drop_missing, seed
        As for `assess`.
    labels
        As for `assess`. Without two classes, or without means in both spaces, the criteria of
        labels are None.

    Returns
    -------
    ClusterCriteria

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.cluster_criteria(X, 2 * X, labels=X[:, 0] > 0)[:4]
    (1.0, 1.0, 1.0, 1.0)
    """
    given = Given(
        data=data,
        embeddings={ALONE: embedding},
        metric=metric,
        embedding_metric=embedding_metric,
        scale=scale,
        labels=labels,
        drop_missing=drop_missing,
    )
    return criteria_of(prepare(given), ALONE, checks.seed(seed))


def check_classes(problem: Problem) -> None:
    labels = problem.rows.labels
    if labels is not None and (number := np.count_nonzero(labels.sizes)) > _MOST_CLASSES:
        raise InputError(f"There are {number:,} classes; at most {_MOST_CLASSES:,} are compared.")


def criteria_of(problem: Problem, name: str, seed: int) -> ClusterCriteria:
    """Of the embedding of this name."""
    check_classes(problem)
    spaces = (problem.data, problem.embeddings[name])
    rng = np.random.default_rng(seed)
    rows = sample_rows(problem.data.n, _MOST_POINTS, rng)
    with one_blas_thread():
        of_labels = _of_labels(*spaces, problem.rows.labels)
        in_data, in_map = (_nearest_among(space, rows) for space in spaces)
        before = shared_neighbours(in_data)
        after = shared_neighbours(in_map)
        return ClusterCriteria(
            holding_together(in_map, after, before, rng),
            holding_together(in_data, before, after, rng),
            *of_labels,
            len(rows),
        )


def _nearest_among(space: Space, rows: Array) -> Array:
    source = source_for(space)
    k = math.isqrt(len(rows))
    lists = np.empty((len(rows), k), np.int64)
    for place, row in enumerate(rows):
        order = np.argsort(source.pairs(np.full(len(rows), row), rows), kind="stable")[: k + 1]
        lists[place] = order[order != place][:k]
    return lists


def _of_labels(
    data: Space, embedding: Space, labels: Labels | None
) -> tuple[float | None, float | None]:
    if labels is None:
        return None, None
    is_used = labels.sizes > 0
    has_means = all(one.metric.is_euclidean or one.metric.angular for one in (data, embedding))
    if not (
        has_coordinates(data) and has_coordinates(embedding) and has_means and is_used.sum() > 1
    ):
        warn(
            "The criteria of labels need two classes, and Euclidean or cosine distances on both "
            "sides."
        )
        return None, None
    return label_scores(data, embedding, np.r_[np.cumsum(is_used) - 1, -1][labels.codes])
