"""An order of the rows that follows from their values alone.

Whatever breaks a tie or takes a sample goes by this order. It is as good as random, and yet the
same under every seed and however the rows were sorted.
"""

import numpy as np

from corank._base.arrays import Array, is_sparse, row_blocks
from corank._engine.sources import source_for
from corank._spaces.spaces import Space, has_rows


def row_keys(space: Space) -> Array:
    """A 64-bit hash of each row. Sums of integers are exact, and so alike in any order."""
    if not has_rows(space):
        source = source_for(space)
        everyone = np.arange(space.n)
        distances = (
            source.pairs(np.full(space.n - 1, i), np.delete(everyone, i)) for i in everyone
        )
        return np.array([_hashed(row, 0).sum() for row in distances])
    if is_sparse(space.values):
        values = space.values
        sums = np.cumsum(np.r_[np.uint64(0), _hashed(values.data, values.indices)])
        return np.diff(sums[values.indptr])
    blocks = row_blocks(space.n, space.n_features, 1 << 15)
    return np.concatenate([keys_of(space.raw(rows)) for rows in blocks])


def keys_of(points: Array) -> Array:
    return np.asarray(_hashed(points, np.arange(points.shape[1])).sum(axis=1))


def _hashed(values: Array, columns: Array | int) -> Array:
    """The finaliser of SplitMix64. Zero gives 0, so sparse and dense rows have the same key."""
    bits = (np.asarray(values, np.float64) + 0.0).view(np.uint64)
    for factor, shift in ((0xBF58476D1CE4E5B9, 30), (0x94D049BB133111EB, 27)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
        bits *= 2 * np.asarray(columns, np.uint64) + np.uint64(1)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
