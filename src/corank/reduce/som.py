"""The two measures of a self-organising map. `grid` has each unit's place, in whole steps."""

import math
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from corank._core.arrays import Array, graph_of, row_blocks
from corank._core.errors import InputError
from corank._core.linear import class_sums, principal_axes
from corank._core.progress import Report
from corank.reduce.base import InvertibleReducer, components, positive, standard_size

MOST_UNITS = 5000
_LAST_WIDTH = 0.8  # of the neighbourhood, in steps of the grid
_SETTLED = 1e-3  # the relative change in the quantisation error


def product(prototypes: Array, grid: Array) -> float:
    """The mean over units and k of log P3, where P3^2k is Q1 Q2 multiplied over k neighbours.

    Q1 is the ratio, in the data, of the distances to the l-th neighbour on the grid and to the
    l-th in the data; Q2 is the same ratio on the grid. Which of two equally far units comes first
    does not change their own distance, so ties on the grid go to the one nearer in the data.
    """
    units = len(grid)
    total = 0.0
    for rows in row_blocks(units, units):
        in_data = cdist(prototypes[rows], prototypes)
        on_grid = cdist(grid[rows], grid)
        by_grid = np.lexsort((in_data, on_grid))
        by_data = np.lexsort((on_grid, in_data))
        logs = np.log(np.maximum(in_data, 1e-12 * in_data.max()) * np.maximum(on_grid, 1))
        steps = np.take_along_axis(logs, by_grid, 1) - np.take_along_axis(logs, by_data, 1)
        total += float(np.sum(np.cumsum(steps[:, 1:], axis=1) / (2 * np.arange(1, units))))
    return total / (units * (units - 1))


def function(best_two: Array, grid: Array) -> dict[int, float]:
    units = len(grid)
    longest = int(grid.max())
    a, b = np.unique(np.vstack([best_two, best_two[:, ::-1]]), axis=0).T
    steps = abs(grid[a] - grid[b]).max(axis=1)
    touches = graph_of(a, b, units)
    paths = np.concatenate(
        [
            shortest_path(touches, unweighted=True, indices=np.arange(units)[rows])[
                cdist(grid[rows], grid, "cityblock") == 1
            ]
            for rows in row_blocks(units, units)
        ]
    )
    values = {-k: float(np.sum(paths > k) / units) for k in range(longest, 0, -1)}
    folds = {k: float(np.sum(steps > k) / units) for k in range(1, longest + 1)}
    return values | {0: values[-1] + folds[1]} | folds


class SOM(InvertibleReducer):
    """A grid of prototypes, drawn over the data so that neighbours on the grid stay neighbours.

    Kohonen, 1982; here in the batch form, started on the principal plane, so nothing is random.
    `transform` gives the place of the best unit, shifted by up to half a step along the grid
    towards the point, so that the points of one unit do not coincide. `predict` gives the unit.

    Parameters
    ----------
    shape
        Units along each axis, or one number for all. By default about 5√N units in all, in the
        proportions of the data.
    n_epochs
        Passes while the neighbourhood shrinks. Up to `max_iter` in all are made, to settle.
    n_components
        The dimensions of the map.
    max_iter
        The most iterations.
    random_state
        A seed or a generator. None is a fresh seed.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    shape_, prototypes_, grid_ (a row for each unit), quantisation_error_, n_iter_, converged_
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        shape: int | tuple[int, ...] | None = None,
        n_epochs: int = 30,
        max_iter: int = 200,
        random_state: Any = 0,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.shape = shape
        self.n_epochs = n_epochs
        self.max_iter = max_iter
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        points, self._mean, self._unit = standard_size(self._points(X, fitting=True))
        n = len(points)
        p = components(self.n_components, *points.shape)
        epochs = positive("n_epochs", self.n_epochs)
        most = positive("max_iter", self.max_iter)
        axes = principal_axes(points, p)
        deviations = (points @ axes.T).std(axis=0)
        self.n_components_, self.shape_ = p, self._shape(n, deviations)
        self.grid_ = np.indices(self.shape_).reshape(p, -1).T
        spread = (self.grid_ / (np.array(self.shape_) - 1) - 0.5) * 12**0.5
        self._weights = spread * deviations @ axes

        widths = np.geomspace(_LAST_WIDTH, max(max(self.shape_) / 4, 1), epochs)[::-1]
        weighted = np.c_[points, np.ones(n)]
        error = math.inf
        converged = False
        with self._reporting("epochs") as report:
            for self.n_iter_ in range(1, most + 1):
                units = self._best(points)[:, 0]
                before = error
                error = np.linalg.norm(points - self._weights[units], axis=1).mean()
                if converged := self.n_iter_ > epochs and abs(before - error) <= _SETTLED * error:
                    break
                sums = class_sums(weighted, units, len(self.grid_)).reshape(*self.shape_, -1)
                width = widths[min(self.n_iter_, epochs) - 1]
                sums = gaussian_filter(sums, width, mode="constant", truncate=8, axes=range(p))
                sums = sums.reshape(len(self.grid_), -1)
                np.divide(sums[:, :-1], sums[:, -1:], self._weights, where=sums[:, -1:] > 0)
                report(min(self.n_iter_, epochs), epochs)
        self.prototypes_ = self._weights * self._unit + self._mean
        residuals = points - self._weights[self._best(points)[:, 0]]
        self.quantisation_error_ = float(np.linalg.norm(residuals, axis=1).mean() * self._unit)
        steps = [np.gradient(self._weights.reshape(*self.shape_, -1), axis=a) for a in range(p)]
        tangents = np.stack(steps, axis=-2).reshape(len(self.grid_), p, -1)
        self._to_grid = np.linalg.pinv(tangents, rcond=1e-6)
        return self._finish(converged, "Raise max_iter.")

    def predict(self, X: Any) -> Array:
        """Each point's best unit, as a row of `prototypes_`."""
        return self._best((self._points(X, fitting=False) - self._mean) / self._unit)[:, 0]

    def topographic_product(self) -> float:
        """The topographic product of Bauer and Pawelzik, 1992.

        Near 0 the grid's dimension suits the data; below 0 it is too low, so that the map folds,
        and above 0 it is too high.
        """
        return product(self._weights, self.grid_)

    def topographic_function(self, X: Any) -> dict[int, float]:
        """The topographic function of Villmann et al., 1997, by k.

        Two units touch if they are the best two for some point of X.

        At k > 0: how many units that are more than k steps away a unit touches, on average (folds).
        At k < 0: how many of its neighbours on the grid are more than -k touches away (tears).
        At 0: the sum of the values at 1 and -1, which is 0 where the topology is kept.
        """
        pairs = self._best((self._points(X, fitting=False) - self._mean) / self._unit, 2)
        return function(pairs, self.grid_)

    def _facts(self, X: Any) -> dict[str, Any]:
        return super()._facts(X) | {
            "topographic_product": self.topographic_product(),
            "topographic_function": self.topographic_function(X),
        }

    def _shape(self, n: int, deviations: Array) -> tuple[int, ...]:
        sides: Any = self.shape
        if sides is None:
            lengths = np.maximum(deviations, deviations[0] / 4)
            step = np.exp(np.log(lengths).mean()) / min(5 * n**0.5, 2500) ** (1 / len(lengths))
            sides = np.maximum(np.rint(lengths / step), 2).astype(int).tolist()
        sides = [sides] * len(deviations) if np.ndim(sides) == 0 else list(sides)
        shape = tuple(positive("A side of the grid", side) for side in sides)
        if len(shape) != len(deviations) or min(shape) < 2 or math.prod(shape) > MOST_UNITS:
            raise InputError(
                f"The grid {shape} needs a side of at least 2 for each of the {len(deviations)} "
                f"components, and at most {MOST_UNITS:,} units in all."
            )
        return shape

    def _best(self, points: Array, number: int = 1) -> Array:
        best = np.empty((len(points), number), np.int64)
        halves = np.sum(self._weights**2, 1) / 2
        for rows in row_blocks(len(points), len(halves), 1 << 18):
            scores = points[rows] @ self._weights.T
            scores -= halves
            for place in range(number):
                best[rows, place] = scores.argmax(axis=1)
                scores[np.arange(len(scores)), best[rows, place]] = -np.inf
        return best

    def _encode(self, points: Array) -> Array:
        points = (points - self._mean) / self._unit
        units = self._best(points)[:, 0]
        shifts = np.einsum("if,ifa->ia", points - self._weights[units], self._to_grid[units])
        return self.grid_[units] + 0.499 * np.tanh(2 * shifts)

    def _decode(self, codes: Array) -> Array:
        """The prototype of the nearest unit."""
        places = np.clip(np.rint(codes), 0, np.array(self.shape_) - 1).astype(np.int64)
        return self.prototypes_[np.ravel_multi_index(tuple(places.T), self.shape_)]
