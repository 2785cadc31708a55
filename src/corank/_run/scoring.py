"""A finished tally -> the numbers that an Assessment holds."""

from functools import partial

import numpy as np

from corank._base.arrays import Array
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._measures.criteria import Criteria, log_mean
from corank._measures.intervals import margins
from corank._measures.pointwise import class_terms_on_grid, point_areas, point_scores, terms_on_grid
from corank._record.curve import Band, Curve
from corank._record.scores import CoRankingMatrix, Scalars, Scores, SpaceInfo, TieCounts


def score(
    tally: Tally, request: Request, rows: Array, embedding: SpaceInfo, tie_effect: float | None
) -> Scores:
    """`rows` are those of the tally's records."""
    labelled = None if request.classes is None else request.classes[rows] >= 0
    criteria = Criteria(tally, request, 0 if labelled is None else int(labelled.sum()))
    records = tally.records
    bands = {} if len(rows) == request.population else _bands(records, request, labelled)
    make_curve = partial(_curve, criteria, np.arange(1, request.n), bands)
    r_nx = make_curve("r_nx")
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
        make_curve=make_curve,
        shared=criteria.shared,
        point_areas=point_areas(records, request),
        point_scores=point_scores(records, request, labelled),
        matrix=_matrix(tally, request),
    )


def _bands(records: Array, request: Request, labelled: Array | None) -> dict[str, Band]:
    def band(terms: Array, population: int, worst: float | None) -> Band:
        return Band(np.array(request.grid[: terms.shape[1]]), *margins(terms, population, worst))

    bands = {
        name: band(terms, request.population, worst)
        for name, terms, worst in terms_on_grid(records, request)
    }
    if labelled is not None and request.classes is not None:
        for name, terms in class_terms_on_grid(records[labelled], request).items():
            bands[name] = band(terms, int(np.sum(request.classes >= 0)), None)
    return bands


def _curve(criteria: Criteria, k: Array, bands: dict[str, Band], name: str) -> Curve:
    values = criteria.formulas[name]()
    return Curve(name, k[: len(values)], values, bands.get(name))


def _matrix(tally: Tally, request: Request) -> CoRankingMatrix:
    corner = tally.corner.astype(np.int64)
    if not request.bins:
        return CoRankingMatrix(corner, None, None)
    edges = np.minimum((np.arange(request.bins + 1) << request.bin_shift) + 1, request.n)
    return CoRankingMatrix(corner, tally.binned, edges)
