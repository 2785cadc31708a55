"""The stage that turns finished tallies into the record's numbers."""

from dataclasses import replace

import numpy as np

from corank._assess.record import Provenance, Record
from corank._assess.run.controls import Controls
from corank._assess.run.passes import Pass, Ranked
from corank._assess.run.plan import Plan, only_decided
from corank._assess.run.ranking import Tallies
from corank._assess.run.ties import notes_on_ties
from corank._assess.scores import Control, CoRankingMatrix, Run, Scalars, Scores, TieCounts
from corank._core import __version__
from corank._core.arrays import Array
from corank._core.engine.request import Request
from corank._core.engine.tally import Tally
from corank._core.measures.criteria import (
    class_terms_on_grid,
    point_areas,
    point_scores,
    terms_on_grid,
)
from corank._core.measures.intervals import ENDLESS, margins, with_unseen_rows
from corank._core.measures.sums import Sums, log_mean
from corank._core.problem import MapSource, Problem
from corank._show.curve import Band


def score(problem: Problem, plan: Plan, tallies: Tallies) -> Record:
    main = tallies.main
    sampled = tallies.of_controls
    run = _run_of(problem, plan, tallies)
    controls = {name: _scores(run, main, one) for name, one in main.controls.items()}
    paired = {}
    if sampled is not None:
        part = run.on_sample(sampled.rows, _added_classes(problem, sampled))
        controls = {name: _scores(part, sampled, one) for name, one in sampled.controls.items()}
        paired = {n: _scores(part, sampled, one)["r_nx"] for n, one in sampled.embeddings.items()}

    embeddings = {}
    for name, ranked in main.embeddings.items():
        scores = replace(
            _scores(run, main, ranked),
            source=problem.source_of(name),
            controls=_controls_of(name, plan.controls, controls),
            paired_r_nx=paired.get(name),
            every_point=tallies.every_point.get(name, {}),
        )
        embeddings[name] = only_decided(scores, problem.data, ranked.space)
    notes = [*problem.notes, *notes_on_ties(problem.embeddings, plan.embedding_ties)]
    provenance = Provenance(
        inputs=problem.inputs, origin=" ".join(notes) or None, command=problem.command
    )
    return Record(run=run, embeddings=embeddings, is_comparison=True, provenance=provenance)


def _run_of(problem: Problem, plan: Plan, tallies: Tallies) -> Run:
    ranked = tallies.main.rows
    rows = problem.rows
    clusters = plan.controls.clusters
    labels = rows.labels
    class_sizes = None
    if labels is not None:
        class_sizes = np.r_[labels.sizes, np.sum(labels.codes < 0)]
        labels = labels._replace(codes=labels.codes[ranked])
    return Run(
        version=__version__,
        options=plan.options,
        data=problem.data.info,
        n_points=rows.n_points,
        n_queries=rows.n_queries,
        rows=ranked,
        row_names=None if rows.names is None else rows.names[ranked],
        names_are_private=rows.names_are_private,
        are_cells=rows.are_cells,
        dropped_rows=problem.dropped_rows,
        labels=labels,
        class_sizes=class_sizes,
        found_clusters=None if clusters is None else len(clusters.names),
        detail=None,
        added_classes=_added_classes(problem, tallies.main),
        all_row_names=rows.names if tallies.every_point else None,
        over_queries=not rows.are_points,
        checksums=problem.checksums[0],
        every_point_seconds=tallies.every_point_seconds,
    )


def _added_classes(problem: Problem, done: Pass) -> Array | None:
    labels = problem.rows.labels
    return labels.codes[done.added] if labels and len(done.added) else None


def _controls_of(name: str, plan: Controls, scores: dict[str, Scores]) -> dict[str, Control | str]:
    made = {kind: Control(control, scores[control]) for kind, control in plan.of[name].items()}
    by_kind: dict[str, Control | str] = {**made, **plan.missing[name]}
    return dict(sorted(by_kind.items()))


def _scores(run: Run, done: Pass, ranked: Ranked) -> Scores:
    request = done.request
    tally = ranked.tally
    records = ranked.tally.records
    labelled = None if request.classes is None else request.classes[run.rows] >= 0
    sums = Sums(tally, request, 0 if labelled is None else int(labelled.sum()))
    return Scores(
        run=run,
        space=ranked.space.info,
        source=MapSource.as_given(run.data),
        scalars=_scalars(sums, request, ranked),
        curves=sums,
        bands=_bands(run, *ranked.spread, labelled) if run.has_intervals else {},
        shared=sums.shared,
        point_areas=point_areas(records, request),
        point_scores=point_scores(records, request, labelled),
        added_scores=ranked.added_scores,
        matrix=_matrix(tally, request),
        layout=ranked.layout.measures,
        shepard=ranked.layout.shepard,
        true_ranks=records["true_ranks"].copy() if request.keeps_ranks else None,
    )


def _scalars(sums: Sums, request: Request, ranked: Ranked) -> Scalars:
    k_max = q_local = q_global = None
    if request.up_to_k is None:
        k_max = sums.k_max()
        q_nx = sums.q_nx()
        q_local = float(q_nx[:k_max].mean())
        q_global = float(q_nx[k_max - 1 :].mean())
    records = ranked.tally.records
    r_nx = sums.r_nx()
    in_data, in_embedding = records["ties"].sum(axis=0, dtype=np.int64).tolist()
    return Scalars(
        area=log_mean(np.arange(1, len(r_nx) + 1), r_nx),
        k_max=k_max,
        q_local=q_local,
        q_global=q_global,
        ties=TieCounts(in_data, in_embedding, len(records) * request.depth),
        tie_effect=ranked.ties.effect,
        has_shuffled_ties=ranked.ties.is_shuffled,
    )


def _bands(run: Run, records: Array, request: Request, labelled: Array | None) -> dict[str, Band]:
    def band(terms: Array, population: float, worst: float | None) -> Band:
        reach = margins(terms, population, worst, mean_of=len(run.rows) if run.n_queries else None)
        if run.options.quick and not run.n_queries:
            reach = with_unseen_rows(reach, terms, population)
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
    corner = tally.corner
    if not request.bins:
        return CoRankingMatrix(corner, None, None)
    edges = np.minimum((np.arange(request.bins + 1) << request.bin_shift) + 1, request.n)
    return CoRankingMatrix(corner, tally.binned, edges)
