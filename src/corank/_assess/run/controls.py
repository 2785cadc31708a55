"""Baselines that give a score its meaning: plain PCA, and a map shuffled within its clusters."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from corank._assess.scores import PCA, SHUFFLED
from corank._core.arrays import Array, row_blocks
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


def make_controls(problem: Problem, seed: int, *, by_angle: bool) -> Controls:
    """Make each embedding's PCA and shuffled controls, or note why one is missing.

    With `by_angle`, the control of vectors that are searched by cosine is searched so too.
    """
    controls = no_controls(problem)
    rng = np.random.default_rng([seed, 1])
    with one_blas_thread():  # so that the bits do not follow the number of threads
        by_width = _add_pca(controls, problem, rng, by_angle=by_angle)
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
    controls: Controls, problem: Problem, rng: np.random.Generator, *, by_angle: bool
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
        projected = _project(data, max([*own, for_clusters]), rng, centred=metric == "euclidean")
        if for_clusters:
            controls.clusters = _find_clusters(projected[:, :for_clusters], rng)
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


def _project(data: PointSpace, number: int, rng: np.random.Generator, *, centred: bool) -> Array:
    """Project all rows on their principal axes.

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
    projected = np.empty((data.n_rows, len(axes)), np.float32 if narrow else np.float64)
    for block in data.blocks(1 << 20):
        projected[block] = (prepared(block) - mean) @ axes.T
    return projected


def _as_space(projected: Array, data: PointSpace, metric: str) -> Space:
    rounded = np.where(abs(projected) < 1e-30, 0, projected)  # rounding errors, too small to square
    if metric == "cosine":  # a row across all the axes still needs a direction
        rounded[~rounded.any(axis=1), -1] = 1
    points, queries = np.split(rounded, [data.values.shape[0]])
    space = as_space(Points(points, metric=metric), queries if len(queries) else None)
    assert isinstance(space, PointSpace)
    return replace(space, own_rows=data.own_rows)


def _find_clusters(points: Array, rng: np.random.Generator) -> Labels:
    points = (points - points.mean(axis=0)).astype(np.float64)
    points /= abs(points).max() or 1
    k = int(np.clip(round(math.sqrt(len(points) / 7)), 2, 20))
    centres, *_ = k_means(points[sample_rows(len(points), _CLUSTERED_ROWS, rng)], k, rng)
    return Labels(list(map(str, range(len(centres)))), nearest_centres(points, centres))


def _shuffled(space: PointSpace, clusters: Labels | None, rng: np.random.Generator) -> Space | str:
    """Shuffle a map's points within each cluster, or return why that cannot be done.

    Points without a label stay where they are.
    """
    if space.queries is not None:
        return "the queries belong to no cluster of the points"
    codes = (clusters or _find_clusters(space.take(slice(None)), rng)).codes
    members = np.flatnonzero(codes >= 0)
    if (classes := len(np.unique(codes[members]))) < 2:
        return "there are fewer than two clusters"
    if classes == len(members):
        return "no cluster has two members"
    places = np.arange(space.n)
    by_class = members[np.argsort(codes[members], kind="stable")]
    places[by_class] = members[np.lexsort((rng.random(len(members)), codes[members]))]
    return space.of_rows(places)
