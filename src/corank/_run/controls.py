"""Baselines that give a score its meaning: plain PCA, and a map shuffled within its clusters."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.blas import one_blas_thread
from corank._base.clusters import at_most, k_means, nearest_centres
from corank._base.principal import Scatter, leading_vectors, principal_axes
from corank._base.text import count
from corank._inputs.labels import Labels
from corank._record.scores import PCA, SHUFFLED
from corank._spaces.spaces import Points, PointSpace, Space, has_coordinates, is_map
from corank._spaces.validation import as_spaces

_FITTED_ROWS = 100_000
_NARROW = 2048  # columns, up to which the covariance matrix is summed
_WIDE_VALUES = 1 << 25  # of wider data, about this many numbers are read
_WIDE = 16  # dimensions, from which PCA of sentence vectors finds more by cosine than by distance
_CLUSTERED_ROWS, _CLUSTERED_AXES = 20_000, 30


@dataclass
class Controls:
    """`of[e]` maps a kind of control to its place in `spaces`, or to the reason for none."""

    of: list[dict[str, int | str]]
    spaces: list[Space] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    clusters: Labels | None = None  # that were found in the data

    def add(self, name: str, space: Space, taken: list[str]) -> int:
        while name in taken or name in self.names:
            name += " (control)"
        self.spaces.append(replace(space, name=f"the control '{name}'"))
        self.names.append(name)
        return len(self.spaces) - 1


def no_controls(n_embeddings: int, reason: str | None = None) -> Controls:
    return Controls(
        [{PCA: reason, SHUFFLED: reason} if reason else {} for _ in range(n_embeddings)]
    )


def make_controls(
    spaces: list[Space], names: list[str], labels: Labels | None, seed: int, *, by_angle: bool
) -> Controls:
    """`spaces` are the data's and then those of the named embeddings.

    With `by_angle`, the control of vectors that are searched by cosine is searched so too.
    """
    data, *embeddings = spaces
    controls, rng = no_controls(len(embeddings)), np.random.default_rng([seed, 1])
    reasons = [_why_no_pca(data, space) for space in embeddings]
    sizes = {
        space.n_features or 0 for space, why in zip(embeddings, reasons, strict=True) if not why
    }
    angular = {space.n_features or 0 for space in embeddings if _has_angles(space)} & sizes
    angular = angular if by_angle and data.metric.angular else set()
    to_cluster = labels is None and any(map(is_map, embeddings)) and data.queries is None

    places = {}
    with one_blas_thread():  # so that the bits do not follow the number of threads
        if has_coordinates(data) and (sizes - angular or to_cluster):
            clustered = min(_CLUSTERED_AXES, data.n_features) if to_cluster else 0
            is_dot = data.metric.is_similarity
            projected = _project(data, max([*sizes - angular, clustered]), rng, centred=not is_dot)
            if to_cluster:
                controls.clusters = _find_clusters(projected[:, :clustered], rng)
            for size in sorted(sizes - angular):
                components = _as_space(projected[:, :size], data, "dot" if is_dot else "euclidean")
                places[size] = controls.add(f"PCA to {size}", components, names)
            del projected
        if has_coordinates(data) and angular:
            projected = _project(data, max(angular), rng, centred=False)
            for size in sorted(angular):
                components = _as_space(projected[:, :size], data, "cosine")
                places[size] = controls.add(f"PCA to {size}", components, names)
            del projected
        for own, embedding, name, why in zip(controls.of, embeddings, names, reasons, strict=True):
            if not embedding.info.is_lists:
                own[PCA] = why or places[embedding.n_features or 0]
            if is_map(embedding):
                shuffled = _shuffled(embedding, labels or controls.clusters, rng)
                own[SHUFFLED] = (
                    shuffled
                    if isinstance(shuffled, str)
                    else controls.add(f"{name} shuffled", shuffled, names)
                )
    return controls


def _has_angles(embedding: Space) -> bool:
    """In a few dimensions, giving up the length would cost the control more than it gains."""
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
    """The principal components of all rows. Centring would change their products and angles."""
    points, width = data.values.shape
    unit = math.ldexp(1.0, -math.frexp(data.extent)[1])

    def prepared(rows: slice | Array) -> Array:
        block = data.take(rows)
        return (
            block / np.linalg.norm(block, axis=1)[:, None] if data.metric.angular else block * unit
        )

    if width <= _NARROW:
        rows = at_most(points, _FITTED_ROWS, rng)
        parts = row_blocks(len(rows), width, 1 << 20)
        scatter = Scatter.of((prepared(rows[part]) for part in parts), width)
        mean = scatter.mean * centred
        about = scatter.mean - mean
        axes = leading_vectors(scatter.sums + scatter.n * np.outer(about, about), number)[1]
    else:
        sample = prepared(at_most(points, min(max(_WIDE_VALUES // width, 500), 3000) + number, rng))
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
    return as_spaces(Points(points, metric=metric), {}, [queries] if len(queries) else None)[0]


def _find_clusters(points: Array, rng: np.random.Generator) -> Labels:
    points = (points - points.mean(axis=0)).astype(np.float64)
    points /= abs(points).max() or 1
    k = int(np.clip(round(math.sqrt(len(points) / 7)), 2, 20))
    centres, *_ = k_means(points[at_most(len(points), _CLUSTERED_ROWS, rng)], k, rng)
    return Labels(list(map(str, range(len(centres)))), nearest_centres(points, centres))


def _shuffled(space: PointSpace, clusters: Labels | None, rng: np.random.Generator) -> Space | str:
    """Points without a label stay where they are."""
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
