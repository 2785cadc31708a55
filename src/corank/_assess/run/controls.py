"""Baselines that give a score its meaning: plain PCA, and a map shuffled within its clusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from corank._assess.scores import PCA, SHUFFLED
from corank._core.arrays import Array, row_blocks
from corank._core.engine.threads import in_order
from corank._core.linear import (
    Scatter,
    k_means,
    leading_vectors,
    nearest_centres,
    principal_axes,
    sample_rows,
)
from corank._core.machine import one_blas_thread
from corank._core.problem import Labels, Problem
from corank._core.spaces.spaces import Points, PointSpace, Space, has_coordinates, is_map
from corank._core.spaces.validation import as_space
from corank._core.text import count

_FITTED_ROWS = 100_000
_NARROW = 2048  # columns, up to which the covariance matrix is summed
_WIDE_VALUES = 1 << 25  # of wider data, about this many numbers are read
_WIDE = 16  # dimensions, from which PCA of sentence vectors finds more by cosine than by distance
_CLUSTERED_ROWS = 20_000
_CLUSTERED_AXES = 30

Project = Callable[[slice | Array], Array]


@dataclass
class Controls:
    """`of[embedding]` maps each kind of control to its name, and `missing` to why it has none."""

    of: dict[str, dict[str, str]]
    missing: dict[str, dict[str, str]]
    spaces: dict[str, Space] = field(default_factory=dict)
    clusters: Labels | None = None  # that were found in the data

    def add(self, name: str, space: Space) -> str:
        while name in self.of or name in self.spaces:
            name += " (control)"
        self.spaces[name] = replace(space, name=f"the control '{name}'")
        return name


def no_controls(problem: Problem, reason: str | None = None) -> Controls:
    missing = {} if reason is None else {PCA: reason, SHUFFLED: reason}
    names = problem.embeddings
    return Controls({name: {} for name in names}, {name: dict(missing) for name in names})


def make_controls(problem: Problem, seed: int, *, by_angle: bool, threads: int = 1) -> Controls:
    """Make each embedding's PCA and shuffled controls, or note why one is missing.

    With `by_angle`, the control of vectors that are searched by cosine is searched so too.
    """
    controls = no_controls(problem)
    rng = np.random.default_rng([seed, 1])
    with one_blas_thread():  # so that the bits do not follow the number of threads
        by_width = _add_pca(controls, problem, rng, threads, by_angle=by_angle)
        clusters = problem.rows.point_labels or controls.clusters
        for name, embedding in problem.embeddings.items():
            if (reason := _why_no_pca(problem.data, embedding)) is None:
                controls.of[name][PCA] = by_width[embedding.n_features or 0]
            elif embedding.has_distances:
                controls.missing[name][PCA] = reason
            if is_map(embedding):
                shuffled = _shuffled(embedding, clusters, rng)
                if isinstance(shuffled, str):
                    controls.missing[name][SHUFFLED] = shuffled
                else:
                    controls.of[name][SHUFFLED] = controls.add(f"{name} shuffled", shuffled)
    return controls


def _add_pca(
    controls: Controls, problem: Problem, rng: np.random.Generator, threads: int, *, by_angle: bool
) -> dict[int, str]:
    """Add a PCA control for each width, and return their names by width.

    It also finds clusters for maps without labels.
    """
    data = problem.data
    embeddings = problem.embeddings.values()
    if not has_coordinates(data):
        return {}
    widths = {one.n_features or 0 for one in embeddings if _why_no_pca(data, one) is None}
    angular = set()
    if by_angle and data.metric.angular:
        angular = widths & {one.n_features or 0 for one in embeddings if _has_angles(one)}
    rows = problem.rows
    clustered = 0
    if rows.are_points and rows.labels is None and any(map(is_map, embeddings)):
        clustered = min(_CLUSTERED_AXES, data.n_features)

    names = {}
    whose = f" for {next(iter(problem.embeddings))}" if problem.is_one_of_several else ""
    plain_metric = "dot" if data.metric.is_similarity else "euclidean"
    for metric, own, for_clusters in (
        (plain_metric, widths - angular, clustered),
        ("cosine", angular, 0),
    ):
        if not own and not for_clusters:
            continue
        widest = max(own, default=0)
        project = _projection(data, max(widest, for_clusters), rng, centred=metric == "euclidean")
        projected, clusters = _projected(data, project, widest, for_clusters, rng, threads)
        controls.clusters = clusters or controls.clusters
        for width in sorted(own):
            space = _as_space(projected[:, :width], data, metric)
            names[width] = controls.add(f"PCA to {width}{whose}", space)
        del projected
    return names


def _has_angles(embedding: Space) -> bool:
    """Whether an embedding's control should be searched by cosine.

    In a few dimensions, giving up the length would cost the control more than it gains.
    """
    is_wide = (embedding.n_features or 0) >= _WIDE
    return embedding.info.is_for_search and (is_wide or not embedding.metric.sums_differences)


def _why_no_pca(data: Space, embedding: Space) -> str | None:
    for space, side in ((data, "the data"), (embedding, "the embedding")):
        if not has_coordinates(space):
            held = "packed bits" if space.n_features else "distances"
            return f"{side} is given as {held}, not as coordinates"
    if (embedding.n_features or 0) >= min(data.n_features or 0, data.n - 1):
        return f"in {count(embedding.n_features or 0, 'dimension')} PCA would keep everything"
    return None


def _projection(
    data: PointSpace, number: int, rng: np.random.Generator, *, centred: bool
) -> Project:
    """Fit the principal axes, and return the function that projects some rows on them.

    Centring is optional, since it changes their products and angles.
    """
    points, width = data.values.shape
    unit = math.ldexp(1.0, -math.frexp(data.extent)[1])

    def prepared(rows: slice | Array) -> Array:
        block = data.take(rows)
        return (
            block / np.linalg.norm(block, axis=1)[:, None] if data.metric.angular else block * unit
        )

    if width <= _NARROW:
        rows = sample_rows(points, _FITTED_ROWS, rng)
        parts = row_blocks(len(rows), width, 1 << 20)
        scatter = Scatter.of((prepared(rows[part]) for part in parts), width)
        mean = scatter.mean * centred
        about = scatter.mean - mean
        axes = leading_vectors(scatter.sums + scatter.n * np.outer(about, about), number)[1]
    else:
        sample = prepared(
            sample_rows(points, min(max(_WIDE_VALUES // width, 500), 3000) + number, rng)
        )
        sample -= (mean := sample.mean(axis=0) * centred)
        axes = principal_axes(sample, number)
    narrow = data.dtype.itemsize <= 4 and number > _CLUSTERED_AXES
    dtype = np.float32 if narrow else np.float64
    return lambda rows: ((prepared(rows) - mean) @ axes.T).astype(dtype, copy=False)


def _projected(
    data: PointSpace,
    project: Project,
    width: int,
    for_clusters: int,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Array, Labels | None]:
    """All rows on the first `width` axes, and their clusters on the first `for_clusters`."""
    clusters = None
    if for_clusters:
        rows = sample_rows(data.n_rows, _CLUSTERED_ROWS, rng)
        parts = row_blocks(len(rows), data.n_features, 1 << 20)
        sample = np.concatenate([project(rows[part])[:, :for_clusters] for part in parts])
        clusters = _Clusters(sample, data.n_rows, rng)
    projected = np.empty((data.n_rows, width), project(slice(0, 1)).dtype)
    codes = np.empty(data.n_rows, np.int64)

    def fill(rows: slice) -> None:
        block = project(rows)
        projected[rows] = block[:, :width]
        if clusters is not None:
            codes[rows] = clusters.codes_of(block[:, :for_clusters])

    list(in_order(fill, data.blocks(1 << 20), threads))
    return projected, None if clusters is None else Labels(clusters.names, codes)


def _as_space(projected: Array, data: PointSpace, metric: str) -> Space:
    rounded = np.where(abs(projected) < 1e-30, 0, projected)  # rounding errors, too small to square
    if metric == "cosine":  # a row across all the axes still needs a direction
        rounded[~rounded.any(axis=1), -1] = 1
    points, queries = np.split(rounded, [data.values.shape[0]])
    space = as_space(Points(points, metric=metric), queries if len(queries) else None)
    assert isinstance(space, PointSpace)
    return replace(space, own_rows=data.own_rows)


class _Clusters:
    """The clusters that k-means finds in a sample of n points."""

    def __init__(self, sample: Array, n: int, rng: np.random.Generator) -> None:
        self._mean = sample.mean(axis=0)
        self._extent = float(abs(sample - self._mean).max()) or 1
        k = int(np.clip(round(math.sqrt(n / 7)), 2, 20))
        self._centres, *_ = k_means(self._standard(sample), k, rng)
        self.names = list(map(str, range(len(self._centres))))

    def _standard(self, points: Array) -> Array:
        return (points - self._mean).astype(np.float64, copy=False) / self._extent

    def codes_of(self, points: Array) -> Array:
        return nearest_centres(self._standard(points), self._centres)


def _shuffled(space: PointSpace, clusters: Labels | None, rng: np.random.Generator) -> Space | str:
    """Shuffle a map's points within each cluster, or return why that cannot be done.

    Points without a label stay where they are.
    """
    if space.queries is not None:
        return "the queries belong to no cluster of the points"
    if clusters is None:
        points = space.take(slice(None))
        sample = points[sample_rows(len(points), _CLUSTERED_ROWS, rng)]
        codes = _Clusters(sample, len(points), rng).codes_of(points)
    else:
        codes = clusters.codes
    members = np.flatnonzero(codes >= 0)
    if (classes := len(np.unique(codes[members]))) < 2:
        return "there are fewer than two clusters"
    if classes == len(members):
        return "no cluster has two members"
    places = np.arange(space.n)
    own = codes[members].astype(np.min_scalar_type(codes.max()))  # small integers sort faster
    drawn = np.argsort(rng.random(len(members)))
    shuffled = drawn[np.argsort(own[drawn], kind="stable")]
    places[members[np.argsort(own, kind="stable")]] = members[shuffled]
    return space.of_rows(places)
