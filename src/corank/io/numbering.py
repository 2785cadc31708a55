"""Rows that are numbered out of order, against a table that has no numbers of its own.

Either the one was sorted after the other was made, and the numbers match the rows; or the other
was made from the sorted one, and positions do. Under the wrong reading the two tables have no
neighbours in common, so they mostly show which it is.
"""

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank.io.tables.table import Table

_ROWS = 400
_NEAREST = 10
_SURE = 4  # standard errors by which one reading must keep more neighbours


def are_matched_by_number(data: Table, other: Table, places: Array) -> bool | None:
    """`places` has the other's row for each of the data's, by number. None if nothing tells."""
    if 1 in (len(data.shape), len(other.shape)) and (data.distances or other.distances):
        return None
    rows = np.random.default_rng(0).permutation(len(data))[:_ROWS]
    in_data = _nearest_among(data, rows)

    def kept(own_rows: Array) -> Array:
        return np.sum(in_data[:, :, None] == _nearest_among(other, own_rows)[:, None], axis=(1, 2))

    gain = kept(places[rows]) - kept(rows)
    if abs(gain.mean()) * np.sqrt(len(rows)) <= _SURE * gain.std():
        return None
    return bool(gain.mean() > 0)


def _nearest_among(table: Table, rows: Array) -> Array:
    if table.distances:
        distances = np.array(table.values[np.ix_(rows, rows)], np.float64)
    else:
        products = _products(table, rows)
        distances = products.diagonal() - 2 * products  # squared, less each row's constant
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, : min(_NEAREST, len(rows) // 4 + 1)]


def _products(table: Table, rows: Array) -> Array:
    if is_sparse(table.values):
        block = table.values.tocsr()[rows].astype(np.float64)
        return (block @ block.T).toarray()
    block = np.asarray(table.values[rows], np.float64).reshape(len(rows), -1)
    block = np.where(np.isfinite(block), block, 0)
    block /= abs(block).max() or 1
    block -= block.mean(axis=0)
    return block @ block.T
