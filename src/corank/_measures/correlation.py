"""Correlations that are None, not NaN, where one side is constant."""

import numpy as np

from corank._base.arrays import Array


def spearman(first: Array, second: Array, weights: Array | None = None) -> float | None:
    """A pair of weight 2 counts as if it stood there twice."""
    weights = np.ones(len(first)) if weights is None else weights
    x, y = (_centred_ranks(values, weights) * np.sqrt(weights) for values in (first, second))
    if len(first) < 2 or np.all(first == first[0]) or np.all(second == second[0]):
        return None
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def _centred_ranks(values: Array, weights: Array) -> Array:
    """Equal values share the mean of their ranks."""
    groups = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(groups, weights)
    return (np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2)[groups]
