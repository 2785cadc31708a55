"""Criteria of whole clusters and classes, which other tools report."""

import math
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from corank._core import checks
from corank._core.arrays import Array, row_blocks
from corank._core.checks import AUTO, DEFAULT_METRIC
from corank._core.engine.sources import source_for
from corank._core.errors import InputError, warn
from corank._core.linear import class_sums, sample_rows
from corank._core.machine import one_blas_thread
from corank._core.pickling import stored
from corank._core.problem import ALONE, Labels, Problem
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import PointSpace, Space, has_coordinates
from corank._read.given import Given
from corank._read.prepare import prepare
from corank._show.result import Detail, Result, Section, fields_grid, said, versions

if TYPE_CHECKING:
    import pandas as pd

_MOST_POINTS = 3000  # for steadiness and cohesiveness, which hold every pair
_MOST_CLASSES = 2000

_WALKS = 150
_STEPS = 0.3  # of the points, in a walk
_OFFSET = 0.1  # a distance is 1 / (similarity + this)
_SMALLEST_CLUSTER = 5


class _Criteria(NamedTuple):
    steadiness: float  # falls where the embedding shows a group that the data lacks
    cohesiveness: float  # falls where it breaks up a group of the data
    label_trustworthiness: float | None  # falls where it mixes classes that are separate
    label_continuity: float | None  # falls where it parts classes that the data mixes
    n_sampled: int  # the points behind the first two


@stored
class ClusterCriteria(_Criteria, Result):
    """Each is 1 at best. `corank.cluster_criteria` makes it."""

    __slots__ = ()
    _question = "Does this embedding keep the clusters?"

    @property
    def verdict(self) -> str:
        """The criteria in words."""
        text = (
            f"Steadiness is {self.steadiness:.2f} and cohesiveness {self.cohesiveness:.2f}, "
            f"on {self.n_sampled:,} points."
        )
        if self.label_trustworthiness is not None:
            text += (
                f" Label trustworthiness is {self.label_trustworthiness:.2f} and label continuity "
                f"{self.label_continuity:.2f}."
            )
        return f"{text} Each is 1 at best."

    def to_frame(self) -> "pd.DataFrame":
        """One row, with a column for each field."""
        import pandas as pd

        return pd.DataFrame([self._asdict()])

    def to_dict(self) -> dict[str, Any]:
        """The fields and the verdict."""
        return versions() | {"verdict": self.verdict, **self._asdict()}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        return [said(self.verdict, style="answer"), fields_grid(self._asdict())]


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
    """Compute the cluster criteria of the embedding of this name."""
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


def shared_neighbours(neighbours: Array) -> Array:
    """The similarity of each two points by their shared neighbours, from 0 to 1.

    A shared neighbour counts more the nearer it is to both.
    """
    n, k = neighbours.shape
    weights = np.tile(np.arange(k + 1.0, 1, -1), n)
    ranked = csr_array((weights, neighbours.ravel(), np.arange(n + 1) * k), (n, n))
    similarity = (ranked @ ranked.T).toarray()
    np.fill_diagonal(similarity, 0)
    return np.asarray(similarity / (similarity.max() or 1))


def holding_together(
    neighbours: Array, here: Array, there: Array, rng: np.random.Generator
) -> float:
    """Score how whole the groups of one space stay in the other, with 1 for entirely.

    `here` and `there` are similarities.
    """
    worst = np.max(1 / (there + _OFFSET) - 1 / (here + _OFFSET))
    chances = np.take_along_axis(here, neighbours, axis=1)
    if worst <= 0 or not len(starts := np.flatnonzero(chances.any(axis=1))):
        return 1.0
    distortion = weight = 0.0
    for start in rng.choice(starts, _WALKS).tolist():
        group = np.ix_(*[_walk(start, neighbours, chances, rng)] * 2)
        belongs = _clusters(there[group])
        pairs = np.outer(*[belongs.sum(axis=1)] * 2)
        near, far = (
            1 / (belongs @ one[group] @ belongs.T / pairs + _OFFSET) for one in (here, there)
        )
        is_farther = np.triu(far > near, 1)
        distortion += np.sum(((far - near) * pairs)[is_farther]) / worst
        weight += pairs[is_farther].sum()
    return float(1 - distortion / weight) if weight else 1.0


def _walk(start: int, neighbours: Array, chances: Array, rng: np.random.Generator) -> Array:
    """Collect a group of at least two points by a random walk.

    Each neighbour is visited with its similarity as the chance.
    """
    while True:
        visited = [start]
        waiting = deque([start])
        while waiting and len(visited) <= max(int(_STEPS * len(neighbours)), 1):
            point = waiting.popleft()
            reached = neighbours[point, rng.random(neighbours.shape[1]) < chances[point]].tolist()
            visited += reached
            waiting += reached
        if len(visited) > 1:
            return np.unique(visited)


def _clusters(similarity: Array) -> Array:
    """Cluster the points by HDBSCAN, as [cluster, point] with 1 where a point belongs.

    A point that HDBSCAN leaves out is its own cluster.
    """
    from sklearn.cluster import HDBSCAN

    codes = np.full(len(similarity), -1)
    if len(similarity) > _SMALLEST_CLUSTER:
        distances = 1 / (similarity + _OFFSET)
        np.fill_diagonal(distances, 0)
        codes = HDBSCAN(
            min_cluster_size=_SMALLEST_CLUSTER,
            min_samples=_SMALLEST_CLUSTER + 1,  # scikit-learn counts the point itself
            metric="precomputed",
            allow_single_cluster=True,
            copy=False,
        ).fit_predict(distances)
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return np.asarray(np.unique(codes)[:, None] == codes, np.float64)


def label_scores(data: PointSpace, embedding: PointSpace, codes: Array) -> tuple[float, float]:
    """Compute the trustworthiness and the continuity of the labels.

    Trustworthiness falls where two classes are less apart in the embedding; continuity, more.

    Codes run from 0 without a gap. Points of negative code are left out.
    """
    pairs = np.triu_indices(codes.max() + 1, 1)
    lost = (_consistency(data, codes) - _consistency(embedding, codes))[pairs]
    return 1 - float(np.maximum(lost, 0).mean()), 1 - float(np.maximum(-lost, 0).mean())


def _consistency(space: PointSpace, codes: Array) -> Array:
    """[class, class]: of the points of both, the share that is nearer to its own class's mean."""
    sizes = np.bincount(codes[codes >= 0])
    blocks = list(row_blocks(space.n, max(space.n_features, len(sizes))))
    origin = _prepared(space, slice(0, 1))
    sums = sum(class_sums(_prepared(space, b) - origin, codes[b], len(sizes)) for b in blocks)
    means = sums / sizes[:, None]
    wins = np.zeros((len(sizes),) * 2)
    for block in blocks:
        own = codes[block]
        squares = np.sum(means**2, axis=1) - 2 * (_prepared(space, block) - origin) @ means.T
        lead = squares - np.take_along_axis(squares, own[:, None], axis=1)
        wins += class_sums(np.sign(lead) / 2 + 0.5, own, len(sizes))
    return np.asarray((wins + wins.T) / np.add.outer(sizes, sizes))


def _prepared(space: PointSpace, rows: slice) -> Array:
    block = space.take(rows)
    return block / np.linalg.norm(block, axis=1)[:, None] if space.metric.angular else block
