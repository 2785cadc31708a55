"""A map as a witness of what it was made from. docs/files.md explains the method.

t-SNE and UMAP fit the very nearest neighbours of their input, noise and all. So they draw those of
the true input closer than those of any other candidate. The measures compare candidates, and cannot
prove one.
"""

import math
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array, row_blocks
from corank._core.graph.graph import keys_of
from corank._core.graph.tuning import NEIGHBOURS
from corank._core.machine import one_blas_thread

# Rows that are asked: so many tell a batch correction from none. Large data gets the fewest.
_MOST_ROWS = 600
_FEWEST_ROWS = 200
_PAIRS = 30_000_000  # that one candidate may cost, beyond the fewest rows
# The very nearest neighbours, on which a map leaves its imprint.
_VERY_NEAREST = 2
# How far the farther neighbours count against the nearest. At 0 the fewest columns would always
# win, and at 1 the layout would not count at all. This found most parts and widths in trials.
_WEIGHT_OF_FARTHER = 0.75
# Standard errors by which a lead is clear. Rows share neighbours, so two would be too few.
CLEAR = 3.0
# The lead in `fit` that chance and a map's own taste for fewer columns did not reach in trials.
_WIDE_LEAD = 0.2
# A map of fewer points says too little to stand against a record, or to give a width or a metric.
FEWEST_TO_DOUBT = 100
# The imprint that t-SNE and UMAP leave of their input. Columns that merely correlate leave less.
_FITTED = 1.0
# The share of neighbours that two readings have in common if only rounding tells them apart.
_ALIKE = 0.99
# The share of a column's variance that rounding leaves unexplained, if it is a linear function.
_ROUNDING = 1e-4


class Testimony(NamedTuple):
    """What a map says of one candidate. Each measure has a value for each row that was asked."""

    neighbours: Array  # in the candidate, the nearest first
    kept: Array  # how much closer than chance the map draws them, as a logarithm of their ranks
    imprint: Array  # how much closer it draws the very nearest than the farther ones
    fit: Array  # both in one, to choose among candidates


def is_clear(lead: Array) -> bool:
    """Whether the mean of these differences is above 0 beyond doubt."""
    return bool(lead.mean() * math.sqrt(len(lead)) > CLEAR * lead.std())


def is_gain(lead: Array) -> bool | None:
    """Whether these differences are clearly above 0 or clearly below. None if they are neither.

    They are counts, of which a few may all be equal by chance, so their spread is taken about 0.
    """
    total = float(lead.sum())
    return total > 0 if total**2 > CLEAR**2 * np.sum(np.square(lead, dtype=float)) else None


def overrules(first: Testimony, second: Testimony) -> bool:
    """Whether the first candidate fits so much better that it displaces a likelier second."""
    lead = first.fit - second.fit
    return is_clear(lead) and bool(lead.mean() > _WIDE_LEAD)


def has_imprint(testimony: Testimony) -> bool:
    """Whether the map shows a candidate at all. For a map of noise, the best one is chance."""
    return is_clear(testimony.imprint) and is_clear(testimony.kept - _WIDE_LEAD)


def is_map_of(testimony: Testimony) -> bool:
    """Whether the very nearest stand out on the map as they do only if it was fitted to them."""
    return is_clear(testimony.imprint - _FITTED)


def are_alike(first: Testimony, second: Testimony) -> bool:
    """Whether two candidates have the same neighbours."""
    is_shared = (first.neighbours[:, :, None] == second.neighbours[:, None]).any(axis=2)
    return bool(is_shared.mean() >= _ALIKE)


def prefers(first: Testimony, second: Testimony) -> bool:
    """Whether one measure is clearly for the first candidate, and none is for the second."""
    leads = (first.kept - second.kept, first.fit - second.fit)
    return any(map(is_clear, leads)) and not any(is_clear(-lead) for lead in leads)


class Witness:
    """Rows that the map lacks are left out of every candidate."""

    def __init__(self, places: Array) -> None:
        places = np.asarray(places, np.float64).reshape(len(places), -1)
        self.points = np.flatnonzero(np.isfinite(places).all(axis=1))
        self._places = _of_ordinary_size(places[self.points])
        n = len(self.points)
        self._k = min(NEIGHBOURS, n // 3)
        # By their places, so that the order of the rows does not choose them.
        self._order = np.argsort(keys_of(self._places[:, :3]), kind="stable")
        number = min(max(_PAIRS // max(n, 1), _FEWEST_ROWS), _MOST_ROWS)
        self.rows = self._order[:number]  # among `points`
        if self.can_tell:
            self._radii, self._log_ranks = self._rings()

    @property
    def can_tell(self) -> bool:
        """Whether there are enough points to have nearer and farther neighbours."""
        return self._k >= 2 * _VERY_NEAREST

    def on_points(self, values: Array, *, by_angle: bool = False) -> Testimony:
        """Ask about coordinates, under the Euclidean or the cosine distance."""
        own = values if len(self.points) == len(values) else values[self.points]
        return self.on_neighbours(nearest_of_rows(own, self.rows, self._k, by_angle=by_angle))

    def on_distances(self, square: Array) -> Testimony:
        """Ask about a square of distances."""
        distances = np.array(square[np.ix_(self.points[self.rows], self.points)], np.float64)
        distances[np.arange(len(self.rows)), self.rows] = np.inf
        return self.on_neighbours(_smallest(distances, self._k))

    def on_neighbours(self, neighbours: Array) -> Testimony:
        """Ask about each of `rows`' neighbours, which count among `points`."""
        squares = self._squares_to(neighbours)
        rings = np.sum(self._radii[:, None] < squares[:, :, None], axis=2)
        closeness = math.log(len(self.points)) - 1 - self._log_ranks[rings]  # 0 by chance
        half = max(neighbours.shape[1] // 2, 1)
        nearest = closeness[:, :_VERY_NEAREST].mean(axis=1)
        farther = closeness[:, -half:].mean(axis=1)
        fit = nearest - _WEIGHT_OF_FARTHER * farther
        return Testimony(neighbours, closeness[:, :half].mean(axis=1), nearest - farther, fit)

    def is_linear_in(self, values: Array) -> bool:
        """Whether the map is a linear function of these columns, as PCA is of its input."""
        return self.unexplained_by(values) < _ROUNDING

    def unexplained_by(self, values: Array) -> float:
        rows = self._order[:_MOST_ROWS]
        return _unexplained(self._places[rows], values[self.points[rows]])

    def _squares_to(self, others: Array) -> Array:
        offsets = self._places[others] - self._places[self.rows, None]
        return np.asarray(np.einsum("ijk,ijk->ij", offsets, offsets))

    def _rings(self) -> tuple[Array, Array]:
        """Measure squared radii about each row, and the logarithm of the rank that each stands for.

        The first are those of its nearest points. The others come from ever thinner samples.
        """
        n = len(self.points)
        radii = [self._squares_to(nearest_of_rows(self._places, self.rows, self._k))]
        ranks = [np.arange(1.0, self._k + 1)]
        size = n
        while ranks[-1][-1] < n / 2:
            size = max(size // 8, self._k)
            sample = self._order[-size:]
            offsets = self._places[sample]
            centres = self._places[self.rows]
            nearest = _smallest(np.sum(offsets**2, axis=1) - 2 * centres @ offsets.T, self._k)
            stands_for = np.arange(1, self._k + 1) * n / (size + 1)
            is_farther = stands_for > ranks[-1][-1]
            radii.append(self._squares_to(sample[nearest[:, is_farther]]))
            ranks.append(stands_for[is_farther])
        rising = np.maximum.accumulate(np.hstack(radii), axis=1)
        return rising, np.log(np.concatenate([*ranks, [(ranks[-1][-1] + n) / 2]]))


def is_linear(results: Array, inputs: Array) -> bool:
    """Whether each column of the results is a linear function of the inputs, up to rounding."""
    return _unexplained(results, inputs) < _ROUNDING


def _unexplained(results: Array, inputs: Array) -> float:
    """The largest share of a result's variance that no linear function of the inputs explains.

    With hardly more rows than inputs, that would be 0 for anything, so it counts as 1. So it does
    for inputs too wide to solve for at once.
    """
    if 2 * inputs.shape[1] > _MOST_ROWS:
        return 1.0
    is_whole = np.isfinite(results).all(axis=1) & np.isfinite(inputs).all(axis=1)
    if is_whole.sum() < inputs.shape[1] + 2 * _VERY_NEAREST:
        return 1.0
    left, right = (standardised(np.asarray(x[is_whole], np.float64)) for x in (inputs, results))
    with one_blas_thread():
        rest = right - left @ np.linalg.lstsq(left, right)[0]
    return float(np.mean(rest**2, axis=0).max()) if right.any() else 1.0


def standardised(columns: Array) -> Array:
    """Give each column mean 0 and variance 1. A constant one becomes 0."""
    centred = columns - columns.mean(axis=0)
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)  # so that no square overflows
    return np.asarray(centred / np.maximum(centred.std(axis=0), 1e-300))


def nearest_of_rows(values: Array, rows: Array, k: int, *, by_angle: bool = False) -> Array:
    """Find these rows' K nearest, up to rounding. A missing value counts as its column's mean."""
    # Components are mostly stored as float32, which is twice as fast.
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    points = _of_ordinary_size(np.array(values, dtype), is_centred=not by_angle)
    if by_angle:
        points /= np.sqrt(np.einsum("ij,ij->i", points, points)).clip(1e-30)[:, None]
    right = np.c_[points, np.einsum("ij,ij->i", points, points)].T
    left = np.c_[-2 * points[rows], np.ones(len(rows), dtype)]
    found = []
    for block in row_blocks(len(rows), len(points), 1 << 22):
        squares = left[block] @ right  # less each row's own norm, which changes no order
        squares[np.arange(len(squares)), rows[block]] = np.inf
        found.append(_smallest(squares, k))
    return np.concatenate(found)


def _of_ordinary_size(points: Array, *, is_centred: bool = True) -> Array:
    """Scale and centre the points in place, so that their products are safe."""
    is_known = np.isfinite(points)
    missing = np.nonzero(~is_known[: 0 if is_known.all() else None])  # a search is slow
    points[missing] = 0
    points /= max(points.max(initial=0), -points.min(initial=0)) or 1
    if is_centred:
        n_known = len(points) - np.bincount(missing[1], minlength=points.shape[1])
        points -= (points.sum(axis=0) / np.maximum(n_known, 1)).astype(points.dtype)
        points[missing] = 0
    return points


def _smallest(values: Array, k: int) -> Array:
    """Find the places of each row's K smallest values, in their order.

    They lie in the K groups whose minima are smallest, and minima are quick to take.
    """
    n_rows, n = values.shape
    size = max(math.isqrt(n // k), 1)
    n_groups = n // size
    minima = values[:, : size * n_groups].reshape(n_rows, size, n_groups).min(axis=1)
    groups = np.argpartition(minima, k - 1, axis=1)[:, :k]
    members = (groups[:, :, None] + n_groups * np.arange(size)).reshape(n_rows, -1)
    places = np.c_[members, np.tile(np.arange(size * n_groups, n), (n_rows, 1))]
    rows = np.arange(n_rows)[:, None]
    found = places[rows, np.argpartition(values[rows, places], k - 1, axis=1)[:, :k]]
    return np.asarray(found[rows, np.argsort(values[rows, found], axis=1)])
