"""What the reducers that work on distances share: their input, their start, and new points."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import squareform

from corank._base import checks
from corank._base.arrays import Array, is_sparse, row_blocks
from corank._base.blas import one_blas_thread
from corank._base.errors import InputError
from corank._base.principal import double_centred, leading_vectors
from corank._engine.kernels.jit import fitting_kernel
from corank._engine.lengths import Lengths
from corank._engine.sources import DenseSource
from corank._engine.threads import in_order
from corank._spaces.metrics import MetricLike, distances_between, is_precomputed
from corank._spaces.spaces import (
    Distances,
    DistanceSpace,
    Points,
    PointSpace,
    Space,
    has_rows,
    unwrap,
)
from corank._spaces.validation import as_space
from corank.io.tables.table import Table
from corank.reduce.base import SAME_POINT, Reducer, components, dense, generator

KEPT_BYTES = 12 << 20  # of distances; the others are measured again whenever they are needed
LANDMARKS = 300  # of the start
SAME = 1e-14  # of the data's size; a cosine distance to oneself is not quite 0


@fitting_kernel
def _settle(anchors: Array, wanted: Array, weights: Array, place: Array, step: Array) -> None:
    """Move one point to the least Σ weight (wanted - distance)², by majorisation."""
    total = weights.sum()
    for _ in range(200):
        step[:] = 0.0
        for j in range(len(anchors)):
            square = 1e-60
            for a in range(len(place)):
                square += (place[a] - anchors[j, a]) ** 2
            pull = weights[j] * (wanted[j] / np.sqrt(square) - 1)
            for a in range(len(place)):
                step[a] += pull * (place[a] - anchors[j, a])
        moved = 0.0
        for a in range(len(place)):
            place[a] += 1.8 * step[a] / total  # anything below 2 still descends
            moved += (step[a] / total) ** 2
        if moved < 1e-12:
            break


class Scaling(Reducer):
    """A map whose distances imitate the data's. Inside, lengths are in the units of `Lengths`."""

    metric: MetricLike
    n_jobs: int | None
    random_state: Any
    _advice: str  # for a fit that has not converged

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """X holds points, `corank.Distances`, or a square matrix if the metric is "precomputed"."""
        threads = checks.thread_count(self.n_jobs)
        space = self._space_of(X)
        self.n_components_ = components(self.n_components, space.n, space.n_features)
        lengths = Lengths(space)
        if not any(lengths.tile(rows).any() for rows in lengths.blocks(np.arange(space.n))):
            raise InputError(SAME_POINT)
        self._unit = lengths.scale
        self._space = space if has_rows(space) else None
        with one_blas_thread():
            places = self._fit(lengths, generator(self.random_state), threads)
        self.embedding_ = (places - places.mean(axis=0))[first_twins(lengths)] * self._unit
        return self._finish(self.converged_, self._advice)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Place each new point alone, with the fitted ones held still.

        After a fit to distances, X holds each new point's distances to the fitted points.
        """
        new = dense(self._matrix(values_of(X), fitting=False))
        new = new if self._space else _not_negative(new)
        known = self._space
        places = self.embedding_ / self._unit
        place_one = self._placer(places)

        def place(rows: slice) -> Array:
            distances = new[rows]
            if known:
                distances = _distances_to(known, distances, self._unit)
            else:
                distances = distances / self._unit
            if not np.isfinite(distances).all():
                row = rows.start + np.argwhere(~np.isfinite(distances))[0, 0]
                raise InputError(f"Row {row} has no finite distance to the fitted points.")
            return np.array(list(map(place_one, distances)))

        threads = checks.thread_count(self.n_jobs)
        blocks = list(row_blocks(len(new), len(places)))
        placed = []
        with self._reporting("blocks of new points") as report:
            for part in in_order(place, blocks, threads):
                placed.append(part)
                report(len(placed), len(blocks))
        return np.vstack(placed) * self._unit

    def _fit(self, lengths: Lengths, rng: np.random.Generator, threads: int) -> Array:
        raise NotImplementedError

    def _placer(self, places: Array) -> Callable[[Array], Array]:
        """A new point's distances to the fitted points -> its place."""
        return partial(self._place, places=places)

    def _pulls(self, distances: Array, places: Array) -> tuple[Array, Array, Array]:
        """The points that hold a new one, the distances that they want, and their weights."""
        raise NotImplementedError

    def _place(self, distances: Array, places: Array) -> Array:
        nearest = int(distances.argmin())
        place = places[nearest].copy()
        if distances[nearest] > SAME:
            anchors, wanted, weights = self._pulls(distances, places)
            _settle(np.ascontiguousarray(anchors), wanted, weights, place, np.empty(len(place)))
        return place

    def _space_of(self, X: Any) -> Space:
        metric = X.metric if isinstance(X, Points) else self.metric
        content = unwrap(X)
        given = isinstance(X, Distances) or (isinstance(content, Table) and content.distances)
        if not (given or is_precomputed(metric)):
            matrix = self._matrix(content, fitting=True)
            points = dense(matrix)
            is_callers = not is_sparse(matrix) and np.may_share_memory(points, matrix)
            kept = np.array(points, order="C", copy=is_callers or None)
            return as_space(Points(kept, metric=metric))
        values = values_of(X)
        if isinstance(X, Distances | Table) and np.ndim(values) == 1:
            values = symmetric_matrix(as_space(Distances(values)))
        space = as_space(Distances(_not_negative(dense(self._matrix(values, fitting=True)))))
        return DistanceSpace(space.name, symmetric_matrix(space), space.n)


def symmetric_matrix(given: Space) -> Array:
    """Square, with zeros on the diagonal and the two directions averaged."""
    matrix = (
        dense(given.values) if given.values.ndim == 2 else squareform(given.values, checks=False)
    )
    if matrix.diagonal().any() or not np.array_equal(matrix, matrix.T):
        matrix = matrix / 2 + matrix.T / 2
        np.fill_diagonal(matrix, 0)
    return matrix


def _not_negative(distances: Array) -> Array:
    """In the words that scikit-learn's checks expect."""
    row, column = np.unravel_index(distances.argmin(), distances.shape)
    if distances[row, column] < -SAME * distances.max():
        raise InputError(
            f"Negative values in data: the distance at row {row}, column {column}, counted from "
            f"0, is {distances[row, column]:g}."
        )
    return distances


def values_of(X: Any) -> Any:
    content = unwrap(X)
    return content.values if isinstance(content, Table) else content


def _distances_to(space: PointSpace, new: Array, unit: float) -> Array:
    """In `unit`s. Euclidean distances are scaled first, so that their squares stay in range."""
    if space.metric.is_euclidean and not 1e-100 < unit < 1e100:
        return distances_between(space.metric, new / unit, space.values / unit)
    return distances_between(space.metric, new, space.values) / unit


def first_twins(lengths: Lengths) -> Array:
    """For each point, the first one that is the very same."""
    if not has_rows(space := lengths.space):
        blocks = row_blocks(space.n, space.n)
        firsts = np.concatenate([space.values[rows].argmin(axis=1) for rows in blocks])
        for row in np.flatnonzero(firsts != np.arange(space.n)):
            if not np.array_equal(space.values[row], space.values[firsts[row]]):
                firsts[row] = row
        return firsts
    if isinstance(lengths.source, DenseSource):  # which finds them without a copy of the data
        return lengths.source.twins
    _, firsts, groups = np.unique(space.values, axis=0, return_index=True, return_inverse=True)
    return firsts[groups.ravel()]


def classical_start(distances: Array, chosen: Array, p: int, rng: np.random.Generator) -> Array:
    """Classical scaling of the chosen points, and the rest by their distances to those.

    de Silva and Tenenbaum, 2004. A little noise parts the points that the projection merges.
    """
    among = distances[:, chosen].astype(np.float64) ** 2
    used = min(p, len(chosen))
    values, vectors = leading_vectors(double_centred(among), used)
    real = values > 1e-12 * values[0]
    vectors = vectors.T * real / (-2 * np.sqrt(np.where(real, values, 1)))
    places = np.zeros((distances.shape[1], p))
    for part in row_blocks(len(places), len(chosen)):
        places[part, :used] = (
            np.square(distances[:, part].T, dtype=np.float64) - among.mean(axis=0)
        ) @ vectors
    return places + rng.normal(0, 1e-7, places.shape)
