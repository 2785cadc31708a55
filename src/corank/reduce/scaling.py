"""What the reducers that work on distances share: their input, their start, and new points."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn.preprocessing import StandardScaler

from corank._core import checks
from corank._core.arrays import Array, graph_of, is_sparse, row_blocks
from corank._core.engine.kernels.jit import fitting_kernel
from corank._core.engine.queries import Lengths
from corank._core.engine.sources.dense import DenseSource
from corank._core.engine.threads import in_order
from corank._core.errors import InputError
from corank._core.linear import double_centred, leading_vectors
from corank._core.machine import one_blas_thread
from corank._core.spaces.metrics import MetricLike, distances_between, is_precomputed
from corank._core.spaces.spaces import (
    Distances,
    DistanceSpace,
    Points,
    PointSpace,
    Space,
    has_rows,
    unwrap,
)
from corank._core.spaces.validation import as_space
from corank._read.table import Table
from corank.reduce.base import SAME_POINT, Reducer, components, dense, generator

KEPT_BYTES = 12 << 20  # of distances; the others are measured again whenever they are needed
LANDMARKS = 300  # of the start
SAME = 1e-14  # of the data's size; a cosine distance to oneself is not quite 0

_ORDINARY = 2.0**20  # the data's extent may be this many times above or below 1
_FAR = 1000  # extents from the origin
_UNSHIFTABLE = ("cosine", "correlation", "precomputed")
# The power of a length that each setting is measured in.
_SETTINGS = {"radius": 1, "disconnection_distance": 1, "gamma": -2}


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
        """Fit the map.

        X holds points, `corank.Distances`, or a square matrix if the metric is "precomputed".
        """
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
        """Return a function that places a new point, given its distances to the fitted ones."""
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
    """The distances as a square matrix, with a zero diagonal and the two directions averaged."""
    matrix = (
        dense(given.values) if given.values.ndim == 2 else squareform(given.values, checks=False)
    )
    if matrix.diagonal().any() or not np.array_equal(matrix, matrix.T):
        matrix = matrix / 2 + matrix.T / 2
        np.fill_diagonal(matrix, 0)
    return matrix


def _not_negative(distances: Array) -> Array:
    """Return the distances, or refuse negative ones in words that scikit-learn's checks expect."""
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
    """The distances from new points to the space's, in `unit`s.

    In an extreme unit, Euclidean points are scaled first, so that their squares stay in range.
    """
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


def neighbour_graph(lengths: Lengths, n_neighbors: Any, threads: int) -> Any:
    """Edges in the units of `lengths`, to be read both ways. A graph in pieces is refused."""
    n = lengths.n
    k = checks.whole_number("n_neighbors", n_neighbors, 1, n - 1, f" for {n:,} points")
    points, distances = lengths.nearest(k, threads)
    # Sparse graphs take an edge of length 0 for none.
    edges = np.maximum(distances.ravel(), np.finfo(float).tiny)
    graph = graph_of(np.repeat(np.arange(n), k), points.ravel(), n, edges)
    refuse_pieces(graph, f"each point's {k} nearest neighbours", "n_neighbors")
    return graph


def refuse_pieces(graph: Any, of_what: str, setting: str) -> None:
    pieces, labels = connected_components(graph, directed=False)
    if pieces > 1:
        sizes = np.sort(np.bincount(labels))[::-1]
        raise InputError(
            f"The graph of {of_what} falls into {pieces:,} pieces, of "
            f"{', '.join(f'{size:,}' for size in sizes[:4])}{', ...' if pieces > 4 else ''} "
            "points, and "
            f"no path joins them. Raise {setting}, reduce each piece alone, or use a method "
            "without a graph."
        )


def conditioning_for(estimator: Any, matrix: Array) -> StandardScaler | None:
    """The rescaling that the matrix must pass through first, if any.

    The estimator's settings are changed to the new unit.
    """
    settings = estimator.get_params()
    if settings.get("kernel", "rbf") != "rbf":  # other kernels are meant to see offset and scale
        return None
    low = matrix.min(axis=0) / 2
    high = matrix.max(axis=0) / 2
    if settings.get("metric") in _UNSHIFTABLE:
        centre = np.zeros(len(low))
        extent = max(-low.min(), high.max())
    else:
        centre = low + high
        extent = (high - low).max()
    is_ordinary = 1 / _ORDINARY <= extent <= _ORDINARY
    if is_ordinary and abs(centre).max() <= _FAR * extent:
        return None
    unit = 1.0 if is_ordinary else math.ldexp(1.0, math.frexp(extent)[1] - 1)  # so nothing rounds
    if settings.get("metric") not in ("cosine", "correlation"):  # whose distances have no unit
        given = (name for name in _SETTINGS if settings.get(name) is not None)
        estimator.set_params(**{name: settings[name] / unit ** _SETTINGS[name] for name in given})
    if centre.any():  # a middle value, which an outlier does not move away from the others
        centre = np.quantile(matrix[:: max(len(matrix) // 255, 1)], 0.5, axis=0, method="lower")
    return rescaling(centre, unit)


def rescaling(centre: Array, unit: float) -> StandardScaler:
    """Make (x - centre) / unit one of scikit-learn's own steps, which pickles without corank."""
    step = StandardScaler().fit(centre[None] * 0)
    step.mean_ = centre
    step.scale_ = np.full(len(centre), unit)
    return step
