"""Each point's own term of the criteria, which are all means over the points."""

from collections.abc import Iterator

import numpy as np

from corank._base.arrays import Array
from corank._engine.request import Request
from corank._measures.criteria import (
    AREA,
    IN_READING_ORDER,
    KNN_GAIN,
    MEAN,
    Rows,
    recall_name,
    weighted_name,
)
from corank._measures.sums import rescaled, worst_excess, worst_relative_error, worst_weighted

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


def point_scores(records: Array, request: Request, labelled: Array | None) -> dict[str, Array]:
    """One row for each record and one column for each of the request's sizes."""
    rows = Rows(records, np.array(request.sizes), request.n)
    scores = {}
    for criterion in IN_READING_ORDER:
        if criterion.per_point is not None and not criterion.needs_labels:
            scores[criterion.name] = criterion.per_point(rows)
        elif criterion.per_point is not None and labelled is not None:
            scores[criterion.name] = np.where(labelled[:, None], criterion.per_point(rows), np.nan)
    return scores


def standing(scores: dict[str, Array]) -> Array:
    """For points that have no auc: how well each is placed at the first K."""
    names = [name for name in ("q_nx", "trustworthiness", "continuity") if name in scores]
    return np.mean([scores[name][:, 0] for name in names], axis=0)


def terms_on_grid(records: Array, request: Request) -> Iterator[tuple[str, Array, float | None]]:
    """Each curve's name, its rows' terms as [row, K of the grid], and the worst possible term."""
    from scipy.special import digamma

    n = request.n
    k = np.array(request.rank_grid)
    short = slice(np.searchsorted(k, n - 2, side="right"))
    (larger, _), (promoted, demoted) = (
        records[name].transpose(1, 0, 2) for name in ("larger", "smaller")
    )
    kept = (k - larger + demoted) / k
    for side, (excess, error) in enumerate(
        (("continuity", "mrre_extrusion"), ("trustworthiness", "mrre_intrusion"))
    ):
        yield excess, 1 - records["excess"][:, side, short] / worst_excess(n, k[short]), 0
        yield error, records["relative"][:, side] / worst_relative_error(n, request.depth)[k - 1], 1
    yield "q_nx", kept, 0
    yield "lcmc", kept, 0  # only the spread is used, and a shift leaves it alone
    yield "r_nx", (r_nx := rescaled(n, k[short], 1 - kept[:, short])), 0
    # Between the K of the grid, a row's r_nx is taken as a line. Only the spread is used.
    middles = np.c_[r_nx[:, :1], (r_nx[:, 1:] + r_nx[:, :-1]) / 2]
    steps = np.where(np.diff(k[short], prepend=0) == 1, r_nx, middles)
    for name, totals in ((AREA, digamma(k[short] + 1) - digamma(1)), (MEAN, k[short])):
        yield name, np.cumsum(steps * np.diff(totals, prepend=0), axis=1) / totals, 0
    yield "u_lt", promoted / k, None
    yield "u_ut", demoted / k, None
    yield "u_d", (k - larger - promoted) / k, 0
    yield "b_nx", (demoted - promoted) / k, None
    for e, (v, w) in enumerate(request.exponents):
        worst = worst_weighted(n, request.depth, v, w)[k - 1]
        for side, name in enumerate(("ut", "lt")):
            yield weighted_name(name, v, w), records["weighted"][:, e, side] / worst, 1
    for s, size in enumerate(request.sizes):
        yield recall_name(size), records["found"][:, s] / size, 0


def class_terms_on_grid(records: Array, request: Request) -> dict[str, Array]:
    """As `terms_on_grid`, for the records of the rows that have a class."""
    in_data, in_embedding = records["alike_on_grid"].transpose(1, 0, 2) / request.rank_grid
    return {"knn_accuracy": in_embedding, KNN_GAIN: in_embedding - in_data}
