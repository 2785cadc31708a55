"""Columns in different units: standardise them, or warn that one drowns the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, as_matrix, is_sparse
from corank._base.errors import InputError, warn
from corank._base.text import quoted
from corank._spaces.metrics import (
    find_metric,
    is_precomputed,
)
from corank._spaces.spaces import Distances, Points, PointSpace, Space, has_means
from corank._spaces.validation import finite_points

_DECIDES = 0.9  # of the summed variance


def moments(space: PointSpace) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, in units that cannot overflow."""
    origin = space.take(slice(0, 1))[0]  # so that a constant column has exactly no spread
    if is_sparse(space.values):
        columns = space.values.tocsc().astype(np.float64)
        stored, owner = (
            np.ldexp(columns.data, space.exponent),
            np.repeat(np.arange(len(origin)), np.diff(columns.indptr)),
        )
        zeros = space.n - np.diff(columns.indptr)
        mean = (
            origin
            + (np.bincount(owner, stored - origin[owner], len(origin)) - zeros * origin) / space.n
        )
        squares = np.bincount(owner, (stored - mean[owner]) ** 2, len(origin)) + zeros * mean**2
    else:
        mean = (
            origin
            + sum((space.take(rows) - origin).sum(axis=0) for rows in space.blocks()) / space.n
        )
        squares = sum(((space.take(rows) - mean) ** 2).sum(axis=0) for rows in space.blocks())
    return mean, np.sqrt(squares / space.n)


def standardised(data: Points | Distances, queries: Any = None) -> tuple[Points, Any]:
    """Columns of mean 0 and variance 1, and the queries in the same units.

    Constant columns stay constant. Sparse data is not centred, so it takes only the metrics that a
    shift leaves alone.
    """
    if isinstance(data, Distances) or is_precomputed(data.metric):
        raise InputError("Given distances have no columns to standardise.")
    space, metric = finite_points(data.values), find_metric(data.metric)
    sparse = is_sparse(space.values)
    if not metric.has_means or metric.is_similarity or (sparse and metric.angular):
        raise InputError(
            f"Columns are not standardised for the {metric.name} "
            f"metric{' on sparse data' if sparse else ''}, "
            "where a shift changes what it means. Prepare them as you need beforehand."
        )
    matrix: Any = (
        space.values.astype(np.float64) if sparse else np.array(space.values, np.float64, order="C")
    )
    values, columns = (matrix.data, matrix.indices) if sparse else (matrix, slice(None))
    # Each column is first brought near 1, which is exact, so that its squares stay in range.
    sizes = (
        abs(matrix).max(axis=0).toarray().ravel()
        if sparse
        else np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    )
    np.ldexp(values, -np.frexp(sizes)[1][columns], out=values)
    mean, spread = moments(replace(space, values=matrix))
    values -= 0 if sparse else mean
    values /= np.where(spread > 0, spread, 1)[columns]
    if (
        queries is not None
        and np.shape(queries := as_matrix(queries, "the queries"))[-1:] == sizes.shape
    ):
        queries = np.ldexp(
            queries.toarray() if is_sparse(queries) else queries,
            -np.frexp(sizes)[1],
            dtype=np.float64,
        )
        queries = (queries - (0 if sparse else mean)) / np.where(spread > 0, spread, 1)
    return Points(matrix, metric=data.metric), queries


def warn_if_one_column_decides(space: Space, names: list[str] | None) -> None:
    if not (has_means(space) and space.metric.sums_differences and space.n_features > 1):
        return
    step = max(space.n // 10_000, 1)
    spread = moments(replace(space, values=space.values[::step], queries=None))[1]
    parts = spread**2 if space.metric.is_euclidean else spread
    column = int(parts.argmax())
    if parts[column] > _DECIDES * parts.sum():
        warn(
            f"Column {quoted(names[column]) if names else column + 1} alone makes up "
            f"{parts[column] / parts.sum():.0%} of the data's distances. If the columns have "
            "different units, standardise them with --scale (scale=True)."
        )
