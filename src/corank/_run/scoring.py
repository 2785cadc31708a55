"""A finished tally -> the numbers that an Assessment holds."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._measures.intervals import ENDLESS, margins
from corank._measures.pointwise import class_terms_on_grid, point_areas, point_scores, terms_on_grid
from corank._measures.sums import Sums, log_mean
from corank._record.curve import Band
from corank._record.run import Run
from corank._record.scores import CoRankingMatrix, Layout, Scalars, Scores, TieCounts
from corank._spaces.spaces import SpaceInfo

Spread = tuple[Array, Request]  # some rows' records on a grid, where the run's own have none


def score(
    run: Run,
    tally: Tally,
    request: Request,
    *,
    space: SpaceInfo,
    tie_effect: float | None,
    layout: Layout,
    shepard: tuple[Array, Array] | None,
    spread: Spread | None,
) -> Scores:
    """The tally's records are those of `run.rows`."""
    labelled = None if request.classes is None else request.classes[run.rows] >= 0
    sums, records = (
        Sums(tally, request, 0 if labelled is None else int(labelled.sum())),
        tally.records,
    )
    k_max = q_local = q_global = None
    if request.up_to_k is None:
        k_max, q_nx = sums.k_max(), sums.q_nx()
        q_local, q_global = float(q_nx[:k_max].mean()), float(q_nx[k_max - 1 :].mean())
    in_data, in_embedding = records["ties"].sum(axis=0, dtype=np.int64).tolist()
    ties, r_nx = TieCounts(in_data, in_embedding, len(records) * request.depth), sums.r_nx()
    area = log_mean(np.arange(1, len(r_nx) + 1), r_nx)
    return Scores(
        run=run,
        space=space,
        scalars=Scalars(area, k_max, q_local, q_global, ties, tie_effect),
        curves=sums,
        bands=_bands(run, *spread or (records, request), labelled) if run.has_intervals else {},
        shared=sums.shared,
        point_areas=point_areas(records, request),
        point_scores=point_scores(records, request, labelled),
        matrix=_matrix(tally, request),
        layout=layout,
        shepard=shepard,
        true_ranks=records["true_ranks"].copy() if request.keeps_ranks else None,
    )


def _bands(run: Run, records: Array, request: Request, labelled: Array | None) -> dict[str, Band]:
    def band(terms: Array, population: float, worst: float | None) -> Band:
        reach = margins(terms, population, worst, mean_of=len(run.rows) if run.n_queries else None)
        return Band(np.array(request.grid[: terms.shape[1]]), *reach)

    bands = {
        name: band(terms, ENDLESS if run.n_queries else request.population, worst)
        for name, terms, worst in terms_on_grid(records, request)
    }
    if labelled is not None and request.classes is not None:
        for name, terms in class_terms_on_grid(records[labelled], request).items():
            bands[name] = band(terms, int(np.sum(request.classes >= 0)), None)
    return bands


def _matrix(tally: Tally, request: Request) -> CoRankingMatrix:
    corner = tally.corner.astype(np.int64)
    if not request.bins:
        return CoRankingMatrix(corner, None, None)
    edges = np.minimum((np.arange(request.bins + 1) << request.bin_shift) + 1, request.n)
    return CoRankingMatrix(corner, tally.binned, edges)
