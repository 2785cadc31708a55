"""Axes for vectors that share a large mean: one set for the points, and another for the queries.

The mean adds the same to all products of a query, so the points can do without it. What is left of
them matters as far as queries point along it. The two sets of axes are the product of lowest rank
that errs least on such queries.
"""

from functools import cached_property

import numpy as np

from corank._core.arrays import Array
from corank._core.linear import Scatter, leading_vectors
from corank._shrink.codec import unit_rows

_LARGE_MEAN = 0.25  # of the vectors' mean squared length
_FLOOR = 1e-6  # of the largest weight of a direction
_MOST_QUERIES = 20_000


class Alignment:
    """`queries` are the user's own, or None. The points stand in for those that are lacking."""

    def __init__(self, points: Scatter, queries: Array | None) -> None:
        self._points = points
        self._queries = None if queries is None or len(queries) < 2 else queries[:_MOST_QUERIES]
        shared = points.mean @ points.mean
        self.is_worthwhile = bool(shared > _LARGE_MEAN * (shared + points.sums.trace() / points.n))

    def axes(self, width: int) -> list[dict[str, Array]]:
        """The axes that are fitted to all queries, and then those without the even and the odd."""
        return [{"axes": a[:width].copy(), "query_axes": b[:width].copy()} for a, b in self._fits]

    @cached_property
    def _fits(self) -> list[tuple[Array, Array]]:
        if self._queries is None:
            return [self._fit(np.zeros((0, len(self._points.mean))))]
        queries = unit_rows(np.asarray(self._queries, np.float64))
        return [self._fit(some) for some in (queries, queries[1::2], queries[::2])]

    def _fit(self, queries: Array) -> tuple[Array, Array]:
        covariance = self._points.sums / self._points.n
        like_points = covariance + np.outer(self._points.mean, self._points.mean)
        # The points count as one query for each column, which steadies a fit to few queries.
        moments = queries.T @ queries + len(covariance) * like_points / like_points.trace()
        weights, directions = np.linalg.eigh(moments)
        roots = np.sqrt(np.maximum(weights / weights[-1], _FLOOR))
        weighing = directions * roots @ directions.T
        axes = leading_vectors(weighing @ covariance @ weighing, len(covariance))[1]
        undoing = directions / roots @ directions.T
        return (axes @ weighing).astype(np.float32), (axes @ undoing).astype(np.float32)
