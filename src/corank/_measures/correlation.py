"""Correlations that are None, not NaN, where one side is constant."""

import numpy as np

from corank._base.arrays import Array


def spearman(first: Array, second: Array) -> float | None:
    x, y = _centred_ranks(first), _centred_ranks(second)
    if not (x.any() and y.any()):
        return None
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def _centred_ranks(values: Array) -> Array:
    """Equal values share the mean of their ranks."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2 - len(values) / 2)[groups]
