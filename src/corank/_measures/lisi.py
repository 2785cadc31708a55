"""The local inverse Simpson index (Korsunsky and others, 2019), on scib-metrics' scale."""

import numpy as np

from corank._base.arrays import Array

NEIGHBOURS = 90
_HALVINGS = 24


def neighbour_weights(distances: Array) -> Array:
    """Weights that fall with the distance, at a perplexity of a third of the neighbours."""
    gaps = distances - distances[:, :1]
    gaps /= np.maximum(gaps.mean(axis=1, keepdims=True), np.finfo(float).tiny)
    wanted = np.log((distances.shape[1] + 1) // 3)
    log_rate = np.zeros((len(gaps), 1))
    step = 10.0
    for _ in range(_HALVINGS):
        weights = np.exp(-gaps * np.exp(log_rate))
        total = weights.sum(axis=1, keepdims=True)
        entropy = (
            np.log(total) + np.exp(log_rate) * np.sum(weights * gaps, axis=1, keepdims=True) / total
        )
        log_rate += np.where(entropy > wanted, step, -step)
        step /= 2
    return np.asarray(weights / total)


def scaled_lisi(weights: Array, groups: Array) -> float | None:
    """`groups` is [row, neighbour]. The median row's number of groups, from 0 (one) to 1 (all)."""
    kinds = np.unique(groups[groups >= 0])
    if len(kinds) < 2:
        return None
    weights = np.where(groups >= 0, weights, 0)
    simpson = np.zeros(len(groups))
    for kind in kinds:
        simpson += np.sum(weights * (groups == kind), axis=1) ** 2
    known = weights.any(axis=1)
    return float(
        (np.median(weights.sum(axis=1)[known] ** 2 / simpson[known]) - 1) / (len(kinds) - 1)
    )
