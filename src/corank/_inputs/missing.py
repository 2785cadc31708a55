"""Leaving out the points that lack a coordinate somewhere, as UMAP's disconnected ones do."""

import numpy as np

from corank._base.arrays import Array, as_matrix, is_sparse, row_blocks
from corank._base.errors import InputError
from corank._spaces.spaces import Distances, Points, unwrap


def incomplete_rows(given: dict[str, Points | Distances]) -> Array:
    """The rows with NaN in any of the points. Given distances must be whole."""
    incomplete = [np.zeros(0, np.int64)]
    for name, wrapped in given.items():
        values = as_matrix(unwrap(wrapped), name)
        if isinstance(wrapped, Distances) or values.dtype.kind != "f":
            continue
        if is_sparse(values):
            incomplete.append(values.tocoo().row[np.isnan(values.data)])
            continue
        for rows in row_blocks(len(values), values[:1].size, 1 << 22):
            block = values[rows].reshape(rows.stop - rows.start, -1)
            incomplete.append(rows.start + np.flatnonzero(np.isnan(block).any(axis=1)))
    return np.unique(np.concatenate(incomplete))


def with_rows(given: Points | Distances, name: str, kept: Array, n: int) -> Points | Distances:
    """`kept` are among the `n` rows that the input must have."""
    values = as_matrix(unwrap(given), name)
    if isinstance(given, Distances) and values.ndim == 1:
        from scipy.spatial.distance import squareform

        values = squareform(values, checks=False)
    if values.shape[0] != n:
        raise InputError(f"The data has {n:,} rows, but {name} has {values.shape[0]:,}.")
    if isinstance(given, Distances):
        return Distances(values[np.ix_(kept, kept)])
    return Points(values[kept], metric=given.metric)


def count_rows(given: Points | Distances) -> int:
    shape = np.shape(unwrap(given))
    is_condensed = isinstance(given, Distances) and len(shape) == 1
    return int((1 + np.sqrt(1 + 8 * shape[0])) // 2) if is_condensed else int(shape[0])
