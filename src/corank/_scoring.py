"""A finished tally -> the numbers that an Assessment holds."""

from functools import partial

import numpy as np

from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._measures.criteria import Criteria, Weights, log_mean
from corank._measures.pointwise import point_areas, point_scores
from corank._results import CoRankingMatrix, Curve, Scalars, Scores, SpaceInfo, TieCounts


def score(
    tally: Tally,
    request: Request,
    weights: tuple[Weights, ...],
    embedding: SpaceInfo,
    tie_effect: float | None,
) -> Scores:
    criteria, records = Criteria(tally, request, weights), tally.records
    r_nx = _curve(criteria, "r_nx")
    k_max = q_local = q_global = None
    if request.up_to_k is None:
        k_max, q_nx = criteria.k_max(), criteria.formulas["q_nx"]()
        q_local, q_global = float(q_nx[:k_max].mean()), float(q_nx[k_max - 1 :].mean())
    in_data, in_embedding = records["ties"].sum(axis=0, dtype=np.int64).tolist()
    ties = TieCounts(in_data, in_embedding, len(records) * request.depth)
    return Scores(
        embedding=embedding,
        scalars=Scalars(log_mean(r_nx.k, r_nx.values), k_max, q_local, q_global, ties, tie_effect),
        curve_names=list(criteria.formulas),
        make_curve=partial(_curve, criteria),
        shared=criteria.shared,
        point_areas=point_areas(records, request),
        point_scores=point_scores(records, request),
        matrix=_matrix(tally, request),
    )


def _curve(criteria: Criteria, name: str) -> Curve:
    values = criteria.formulas[name]()
    return Curve(name, np.arange(1, len(values) + 1), values)


def _matrix(tally: Tally, request: Request) -> CoRankingMatrix:
    corner = tally.corner.astype(np.int64)
    if not request.bins:
        return CoRankingMatrix(corner, None, None)
    edges = np.minimum((np.arange(request.bins + 1) << request.bin_shift) + 1, request.n)
    return CoRankingMatrix(corner, tally.binned, edges)
