"""Leaving out the points that lack a coordinate somewhere, as UMAP's disconnected ones do."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array, is_sparse, row_blocks
from corank._base.errors import InputError
from corank._inputs.given import Input, Kind
from corank._spaces.validation import count_points


def incomplete_rows(inputs: list[Input]) -> Array | None:
    """A mask of the rows with NaN in any input, or None. Given distances must be whole."""
    n = _n_points(inputs[0])
    is_incomplete = np.zeros(n, bool)
    for one in inputs:
        values = one.table.values
        if _n_points(one) != n:
            raise InputError(f"The data has {n:,} rows, but {one.title} has {_n_points(one):,}.")
        if one.kind is Kind.DISTANCES or values.dtype.kind != "f":
            continue
        if is_sparse(values):
            entries = values.tocoo()
            is_incomplete[entries.row[np.isnan(entries.data)]] = True
            continue
        for rows in row_blocks(n, values[:1].size, 1 << 22):
            block = values[rows].reshape(rows.stop - rows.start, -1)
            is_incomplete[rows] |= np.isnan(block).any(axis=1)
    return is_incomplete if is_incomplete.any() else None


def with_rows(one: Input, is_kept: Array) -> Input:
    values = one.table.values
    if one.kind is Kind.DISTANCES:
        from scipy.spatial.distance import squareform

        square = squareform(values, checks=False) if values.ndim == 1 else values
        values = square[np.ix_(is_kept, is_kept)]
    else:
        values = (values.tocsr() if is_sparse(values) else values)[is_kept]
    return one.with_table(replace(one.table, values=values))


def _n_points(one: Input) -> int:
    if one.kind is Kind.DISTANCES:
        return count_points(one.table.values, one.title)
    return len(one.table)
