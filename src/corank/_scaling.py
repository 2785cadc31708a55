"""Columns in different units: standardise them, or warn that one drowns the others."""

import warnings
from dataclasses import replace

import numpy as np

from corank._arrays import Array, is_sparse
from corank._errors import CorankWarning
from corank._metrics import ABSOLUTE_DIFFERENCE, SQUARED_DIFFERENCE
from corank._space import PointSpace, Space, as_spaces
from corank._text import quoted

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


def standardised(values: object) -> object:
    """Columns of unit variance. Sparse data is not centred, and constant columns stay constant."""
    (space,) = as_spaces(values, {})
    assert isinstance(space, PointSpace)
    mean, spread = moments(space)
    spread[spread == 0] = 1
    if is_sparse(space.values):
        matrix = space.values.astype(np.float64)
        matrix.data = np.ldexp(matrix.data, space.exponent) / spread[matrix.indices]
        return matrix
    out = np.empty(space.values.shape)
    for rows in space.blocks():
        out[rows] = (space.take(rows) - mean) / spread
    return out


def warn_if_one_column_decides(space: Space, names: list[str] | None) -> None:
    if not isinstance(space, PointSpace) or space.n_features < 2:
        return
    if space.metric.term not in (SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE):
        return
    step = max(space.n // 10_000, 1)
    spread = moments(replace(space, values=space.values[::step]))[1]
    parts = spread**2 if space.metric.term == SQUARED_DIFFERENCE else spread
    column = int(parts.argmax())
    if parts[column] > _DECIDES * parts.sum():
        warnings.warn(
            f"Column {quoted(names[column]) if names else column + 1} alone makes up "
            f"{parts[column] / parts.sum():.0%} of the data's distances. If the columns have "
            "different units, standardise them with --scale (scale=True).",
            CorankWarning,
            stacklevel=5,
        )
