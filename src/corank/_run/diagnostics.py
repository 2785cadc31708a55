"""The stage that looks beyond the ranks: each map's structure, and the batches."""

from dataclasses import replace

from corank._inputs.problem import Problem
from corank._record.record import Record
from corank._record.structure import MapStructure, Mixing
from corank._run.drawn_points import Neighbourhoods, choose_drawn_points, drawn_map
from corank._run.mixing import measure_mixing
from corank._spaces.spaces import is_map


def diagnose(
    problem: Problem, near: Neighbourhoods, threads: int, record: Record, *, with_structure: bool
) -> Record:
    """The record with its findings, and with the points that a report needs to show them."""
    structures = _structures(problem, record, threads) if with_structure else {}
    found = [one for one in structures.values() if isinstance(one, MapStructure)]
    detail = choose_drawn_points(problem, record, near, found)
    embeddings = {
        name: replace(
            scores,
            structure=structures.get(name),
            mixing=_mixing(problem, near, name, record.run.k[0]),
            **drawn_map(problem.embeddings[name], near.in_embeddings[name], detail),
        )
        for name, scores in record.embeddings.items()
    }
    return replace(record, embeddings=embeddings).with_run(detail=detail)


def _structures(problem: Problem, record: Record, threads: int) -> dict[str, MapStructure | str]:
    """For each map: its structure, or why it has none."""
    if not (names := [name for name, space in problem.embeddings.items() if space.info.is_map]):
        return {}
    from corank._structure.find import find_structures
    from corank._structure.study import why_no_structure

    if reason := why_no_structure(problem.data):
        return dict.fromkeys(names, reason)
    maps = list(filter(is_map, problem.embeddings.values()))
    rows = problem.rows
    found = find_structures(
        problem.data,
        maps,
        rows,
        is_exact=record.run.exact,
        is_quick=record.run.options.quick,
        threads=threads,
    )
    return dict(zip(names, found, strict=True))


def _mixing(problem: Problem, near: Neighbourhoods, name: str, k: int) -> list[Mixing] | None:
    if problem.rows.batches is None:
        return None
    before = near.in_data[:, :k]
    after = near.in_embeddings[name][:, :k]
    return measure_mixing(near.rows, before, after, problem.rows.batches, problem.rows.labels)
