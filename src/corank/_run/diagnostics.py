"""The stage that looks beyond the ranks: each map's structure, the ceiling, and the batches."""

from dataclasses import replace

from corank._engine.sources import source_for
from corank._inputs.problem import Problem
from corank._record.record import Record
from corank._record.structure import MapStructure, Mixing
from corank._run.drawn_points import Neighbourhoods, choose_drawn_points, drawn_map


def diagnose(
    problem: Problem, near: Neighbourhoods, threads: int, record: Record, *, with_structure: bool
) -> Record:
    """The record with its findings, and with the points that a report needs to show them."""
    structures = _structures(problem, record, threads) if with_structure else {}
    found = [one for one in structures.values() if isinstance(one, MapStructure)]
    detail, ceiling = choose_drawn_points(problem, record, near, found), record.run.ceiling
    if ceiling is None and (with_structure or record.run.options.controls):
        ceiling = _ceiling(problem, record, threads)

    embeddings = {
        name: replace(
            scores,
            structure=structures.get(name),
            mixing=_mixing(problem, near, name, record.run.k[0]),
            **drawn_map(problem.embeddings[name], near.in_embeddings[name], detail),
        )
        for name, scores in record.embeddings.items()
    }
    return replace(record, embeddings=embeddings).with_run(detail=detail, ceiling=ceiling)


def _structures(problem: Problem, record: Record, threads: int) -> dict[str, MapStructure | str]:
    """For each map: its structure, or why it has none."""
    maps = {name: space for name, space in problem.embeddings.items() if space.info.is_map}
    if not maps or not problem.data.has_distances:
        return dict.fromkeys(maps, "the data is given as lists of neighbours")
    from corank._structure.find import find_structures

    found = find_structures(
        [problem.data, *maps.values()],
        source_for(problem.data),
        problem.rows.labels,
        ranked=record.run.rows,
        seed=record.run.options.seed,
        threads=threads,
    )
    return {name: one for name, one in zip(maps, found, strict=True) if one is not None}


def _ceiling(problem: Problem, record: Record, threads: int) -> float | None:
    data = problem.data
    has_flat_map = any(space.info.is_flat for space in problem.embeddings.values())
    is_measurable = problem.rows.are_points and data.has_distances and not data.metric.is_function
    if not (has_flat_map and is_measurable):
        return None
    from corank._structure.ceiling import estimate_ceiling

    return estimate_ceiling(source_for(data), record.run.k[0], record.run.options.seed, threads)


def _mixing(problem: Problem, near: Neighbourhoods, name: str, k: int) -> list[Mixing] | None:
    if problem.rows.batches is None:
        return None
    from corank._structure.batches import measure_mixing

    before, after = near.in_data[:, :k], near.in_embeddings[name][:, :k]
    return measure_mixing(near.rows, before, after, problem.rows.batches, problem.rows.labels)
