"""Local PCA: a flat piece for each region of a curved manifold."""

import math
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.linear import k_means, nearest_centres, principal_axes
from corank._core.progress import Report
from corank.reduce.base import (
    InvertibleReducer,
    components,
    fraction,
    generator,
    positive,
    standard_size,
)

_MARGIN = 1.25  # a cell's half-width, over the farthest coordinate in any region


class LocalPCA(InvertibleReducer):
    """Divide the data into regions by k-means, and run PCA in each.

    Kambhatla and Leen, 1997. The coordinates form an atlas: each region has a cell of a grid, in
    which its own principal components are drawn to scale. So `inverse_transform` needs nothing
    but the coordinates, and the map is torn between regions. Neighbouring regions get neighbouring
    cells as far as a linear view allows. A new point far outside stays at its cell's edge.

    Parameters
    ----------
    n_regions
        By default one for every 15 points and component, and at most 16.
    n_components
        The dimensions of the map.
    max_iter
        The most iterations.
    tol
        The change below which the fit has converged.
    random_state
        A seed or a generator. None is a fresh seed.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    centres_, components_ (for each region), labels_, n_iter_, converged_
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_regions: int | None = None,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = 0,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.n_regions = n_regions
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        points, self._mean, self._unit = standard_size(self._points(X, fitting=True))
        n = len(points)
        p = components(self.n_components, *points.shape)
        wanted = min(max(n // (15 * p), 1), 16) if self.n_regions is None else self.n_regions
        if positive("n_regions", wanted) * (p + 1) > n:
            raise InputError(
                f"{wanted:,} regions need {p + 1} points each, but the data has {n:,} in all."
            )
        most = positive("max_iter", self.max_iter)
        tol = fraction("tol", self.tol)
        with self._reporting("rounds", may_end_early=True) as report:
            self._centres, self.n_iter_, converged = k_means(
                points, wanted, generator(self.random_state), most, tol, report
            )
        used, self.labels_ = np.unique(nearest_centres(points, self._centres), return_inverse=True)
        members = [points[self.labels_ == r] for r in range(len(used))]
        self._centres = self._centres[used]
        self._means = np.array([region.mean(axis=0) for region in members])
        members = [region - mean for region, mean in zip(members, self._means, strict=True)]

        overall = principal_axes(points, p)
        self.components_ = np.array(
            [_turned(principal_axes(region, p), overall) for region in members]
        )
        reach = max(
            abs(region @ axes.T).max()
            for region, axes in zip(members, self.components_, strict=True)
        )
        self._reach = _MARGIN * reach if reach > 1e-6 else 1.0  # each region may be one spot
        self._cells = 2.02 * self._reach * _grid_places(self._means @ overall.T)
        self.n_components_ = p
        self.centres_ = self._means * self._unit + self._mean
        return self._finish(converged, "Raise max_iter.")

    def _encode(self, points: Array) -> Array:
        points = (points - self._mean) / self._unit
        labels = nearest_centres(points, self._centres)
        codes = np.empty((len(points), self.n_components_))
        for r, axes in enumerate(self.components_):
            codes[labels == r] = (points[labels == r] - self._means[r]) @ axes.T
        if len(self._cells) > 1:
            codes[:, :2] = np.clip(codes[:, :2], -self._reach, self._reach)
        return (codes + self._cells[labels]) * self._unit

    def _decode(self, codes: Array) -> Array:
        codes = codes / self._unit
        labels = cdist(codes[:, :2], self._cells[:, :2]).argmin(axis=1)
        points = self._means[labels]
        for r, axes in enumerate(self.components_):
            points[labels == r] += (codes[labels == r] - self._cells[r]) @ axes
        return points * self._unit + self._mean


def _turned(axes: Array, overall: Array) -> Array:
    """Turn the axes within their plane, to be as like the overall ones as they can be."""
    left, _, right = np.linalg.svd(overall @ axes.T)
    return left @ right @ axes


def _grid_places(centres: Array) -> Array:
    """Give each centre a cell of its own in a grid along the first two axes."""
    axes = min(centres.shape[1], 2)
    side = math.ceil(len(centres) ** (1 / axes))
    cells = np.indices((side,) * axes).reshape(axes, -1).T - (side - 1) / 2
    wished = centres[:, :axes] * (side / 2) / np.maximum(abs(centres[:, :axes]).max(axis=0), 1e-12)
    chosen = linear_sum_assignment(cdist(wished, cells, "sqeuclidean"))[1]
    return np.pad(cells[chosen], ((0, 0), (0, centres.shape[1] - axes)))
