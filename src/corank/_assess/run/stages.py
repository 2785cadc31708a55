"""The stages of a run, in their order. `later.py` has those that wait until they are needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from corank._assess.findings.find import find_structures
from corank._assess.findings.structure import MapStructure
from corank._assess.options import Options
from corank._assess.record import Record
from corank._assess.run import quick
from corank._assess.run.drawn_points import Neighbourhoods, choose_drawn_points, drawn_map
from corank._assess.run.plan import Execution, Plan, announce, make_plan
from corank._assess.run.ranking import rank
from corank._assess.run.scoring import score
from corank._core.engine.queries import nearest
from corank._core.engine.threads import beside
from corank._core.graph.study import Studies, why_no_structure
from corank._core.measures.mixing import Mixing, measure_mixing
from corank._core.measures.relevance import Relevance, gains_of, ideal_gains, to_fetch
from corank._core.problem import Problem
from corank._core.spaces.spaces import is_map

Diagnose = Callable[[Record], Record]

_DEPTH = 100  # results of each query that are graded, unless a larger K is asked for


def assess_problem(
    problem: Problem, options: Options, execution: Execution, studies: Studies
) -> tuple[Record, Diagnose | None]:
    """The record; and what adds the maps' structure to it, if that is left until it is wanted."""
    announce(problem, options, execution)
    plan = make_plan(problem, options, execution)  # K, the sample, the controls, the rule for ties
    is_exact = (plan.options.sample or problem.rows.count) >= problem.rows.count
    find = partial(_structures, problem, studies, is_quick=plan.options.quick)
    # The structure needs no ranks, but under a tolerance only they tell whether the run is exact.
    # A metric in Python need not be safe to call from two threads.
    is_plain = not any(space.metric.is_function for space in problem.spaces)
    if options.structure and options.tolerance is None and is_plain:
        with beside(partial(find, is_exact=is_exact), execution.threads) as structures:
            record, near = _ranked(problem, plan, execution)
            return diagnose(problem, near, record, structures()), None
    record, near = _ranked(problem, plan, execution)

    def with_structure(record: Record) -> Record:
        return diagnose(problem, near, record, find(is_exact=record.run.exact))

    if options.structure:
        return with_structure(record), None
    return diagnose(
        problem, near, record, {}
    ), with_structure if options.structure is None else None


def _ranked(problem: Problem, plan: Plan, execution: Execution) -> tuple[Record, Neighbourhoods]:
    if quick.thins(problem, plan):
        record, tallies = quick.estimate(problem, plan, execution)
    else:
        tallies = rank(problem, plan, execution)
        record = score(problem, plan, tallies)
    return with_relevance(problem, record, execution.threads), tallies.neighbourhoods()


def diagnose(
    problem: Problem,
    near: Neighbourhoods,
    record: Record,
    structures: dict[str, MapStructure | str],
) -> Record:
    """The record with its findings, and with the points that a report needs to show them."""
    found = [one for one in structures.values() if isinstance(one, MapStructure)]
    detail = choose_drawn_points(problem, record, near, found)
    embeddings = {
        name: replace(
            scores,
            structure=structures.get(name),
            mixing=_mixing(problem, near, name, record.run.k[0]),
            **drawn_map(problem.embeddings[name], near.in_embeddings[name], detail),
        ).with_source(scores.source)
        for name, scores in record.embeddings.items()
    }
    return replace(record, embeddings=embeddings).with_run(detail=detail)


def _structures(
    problem: Problem, studies: Studies, *, is_exact: bool, is_quick: bool
) -> dict[str, MapStructure | str]:
    """For each map: its structure, or why it has none."""
    if not (names := [name for name, space in problem.embeddings.items() if space.info.is_map]):
        return {}

    if reason := why_no_structure(problem.data):
        return dict.fromkeys(names, reason)
    maps = list(filter(is_map, problem.embeddings.values()))
    rows = problem.rows
    found = find_structures(studies, maps, rows, is_exact=is_exact, is_quick=is_quick)
    if rows.labels is None:  # no later stage needs the graph
        studies.forget()
    return dict(zip(names, found, strict=True))


def _mixing(problem: Problem, near: Neighbourhoods, name: str, k: int) -> list[Mixing] | None:
    if problem.rows.batches is None:
        return None
    before = near.in_data[:, :k]
    after = near.in_embeddings[name][:, :k]
    return measure_mixing(near.rows, before, after, problem.rows.batches, problem.rows.labels)


def with_relevance(problem: Problem, record: Record, threads: int) -> Record:
    if (judgements := problem.judgements) is None:
        return record
    depth = min(max(_DEPTH, *record.run.k), problem.rows.n_points)
    queries = np.unique(judgements.queries)
    ideal = ideal_gains(judgements, depth)
    length = to_fetch(judgements, depth, problem.rows.n_points)
    results = (nearest(space, length, threads, queries) for space in problem.spaces)
    in_data, *embedded = (gains_of(judgements, own, depth) for own in results)
    embeddings = {
        name: replace(scores, relevance=Relevance(queries, ideal, in_data, gains))
        for (name, scores), gains in zip(record.embeddings.items(), embedded, strict=True)
    }
    return replace(record, embeddings=embeddings)
