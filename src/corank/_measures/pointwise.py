"""Each point's own term of q_nx, trustworthiness, continuity and auc."""

import numpy as np

from corank._arrays import Array
from corank._engine.request import Request
from corank._measures.criteria import worst_excess

# Weights are integers, so that their sums are exact in any order. All of a row's stay below 2^63.
_WEIGHT_UNIT = 2.0**-56


def pair_weights(n: int, depth: int) -> Array:
    """What a pair adds to the sum of r_nx(K) / K, by the rank max(k, l) at which it enters."""
    k = np.arange(1.0, min(depth, n - 2) + 1)
    weights = np.zeros(depth, np.int64)
    gains = (n - 1) / (k * k * (n - 1 - k))
    weights[: len(k)] = np.rint(np.cumsum(gains[::-1])[::-1] / _WEIGHT_UNIT)
    return weights


def point_areas(records: Array, request: Request) -> Array:
    """Each row's auc; under `up_to_k`, over the K that were tallied."""
    lost = (request.pair_weights.sum() - records["weight"]) * _WEIGHT_UNIT
    return np.asarray(1 - lost / np.sum(1 / np.arange(1.0, min(request.depth, request.n - 2) + 1)))


def point_scores(records: Array, request: Request) -> dict[str, Array]:
    """One row for each record and one column for each of the request's sizes."""
    sizes = np.array(request.sizes)
    worst = worst_excess(request.n, sizes)
    return {
        "q_nx": records["shared"] / sizes,
        "trustworthiness": 1 - records["k_excess"] / worst,
        "continuity": 1 - records["l_excess"] / worst,
    }
