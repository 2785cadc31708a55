"""The quick estimate: a sample of rows, whose far ranks come from thinned sets of the points.

A row needs every point only for its nearest ranks, and those are found without sorting. Among a
quarter of the points, rank k stands for rank 4k among all. Only the smallest set is sorted whole.
"""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array
from corank._engine.search import COUNT_UP_TO, can_count
from corank._engine.sources import source_for
from corank._inputs.problem import Problem
from corank._record.options import AUTO
from corank._record.record import Record
from corank._record.scores import Control, Scores
from corank._run.passes import ranked_among
from corank._run.plan import Execution, Plan
from corank._run.ranking import Tallies, rank
from corank._run.scoring import score
from corank._run.stitching import Level, stitched
from corank._spaces.spaces import PointSpace

_STEP = 4  # from one set to the next
_SORTED_UP_TO = 24_000  # points, among which thinning saves no time
_LAST_UP_TO = 64_000  # points of the last set. A thinned cluster of 200 or more keeps its peak.


def thins(problem: Problem, plan: Plan) -> bool:
    """Else the sampled rows are sorted among all points, which is slower and just as good."""
    options = plan.options
    tests = [*plan.embedding_ties.values(), *plan.control_ties.values()]
    if not options.quick or options.up_to_k is not None or not problem.rows.are_points:
        return False
    if problem.data.n <= _SORTED_UP_TO or _STEP * (options.sample or 0) > _SORTED_UP_TO:
        return False
    if options.ties not in (AUTO, "index") or any(test.is_shuffled for test in tests):
        return False
    are_points = all(isinstance(space, PointSpace) for space in problem.spaces)
    return are_points and can_count(list(map(source_for, problem.spaces)), max(options.k))


def estimate(problem: Problem, plan: Plan, execution: Execution) -> tuple[Record, Tallies]:
    """It takes seconds, so it runs on this machine and keeps no checkpoint."""
    # A search's shortlists are read from the far ranks, so there those must be exact.
    are_maps = all(space.info.is_map for space in problem.embeddings.values())
    near = replace(
        plan, options=replace(plan.options, up_to_k=COUNT_UP_TO), estimates_far_ranks=are_maps
    )
    tallies = rank(problem, near, execution._replace(backend=None, checkpoint=None))
    return _with_far_ranks(
        problem, plan, near, score(problem, near, tallies), execution.threads
    ), tallies


def _with_far_ranks(
    problem: Problem, plan: Plan, near_plan: Plan, near: Record, threads: int
) -> Record:
    spaces = problem.embeddings | plan.controls.spaces
    rows = near.run.rows
    levels: dict[str, list[Level]] = {name: [] for name in spaces}
    for points, is_last in _thinned_sets(problem, rows, plan.options.seed):
        found = ranked_among(problem, spaces, points, rows, plan if is_last else near_plan, threads)
        for name, sums in zip(spaces, found, strict=True):
            levels[name].append(Level(sums, (problem.data.n - 1) / (len(points) - 1)))

    run = replace(near.run, options=plan.options)

    def whole(name: str, scores: Scores) -> Scores:
        return replace(stitched(scores, levels[name]), run=run)

    controls = {name: Control(name, whole(name, one)) for name, one in near.controls.items()}
    embeddings = {}
    for name, scores in near.embeddings.items():
        own = {
            kind: controls[one.name] if isinstance(one, Control) else one
            for kind, one in scores.controls.items()
        }
        embeddings[name] = replace(whole(name, scores), controls=own)
    return replace(near, run=run, embeddings=embeddings)


def _thinned_sets(problem: Problem, rows: Array, seed: int) -> list[tuple[Array, bool]]:
    """Each holds the sampled rows, and says whether it is the last.

    The points are taken evenly along the first embedding, so each of its clusters gets its share.
    """
    first = next(iter(problem.embeddings.values()))
    assert isinstance(first, PointSpace)
    order = _along_a_curve(first)
    sets = []
    start = int(np.random.default_rng([seed, 5]).integers(1 << 30))
    step = _STEP
    while True:
        is_last = len(order) // step <= _LAST_UP_TO
        sets.append((np.union1d(order[start % step :: step], rows), is_last))
        if is_last:
            return sets
        step *= _STEP


def _along_a_curve(space: PointSpace) -> Array:
    """The points in strips of their first column, each strip sorted by the second."""
    columns = np.concatenate([space.raw(rows)[:, :2].copy() for rows in space.blocks(1 << 20)])
    edges = np.quantile(columns[:: len(columns) // 10_000 + 1, 0], np.linspace(0, 1, 65)[1:-1])
    by_second = np.argsort(columns[:, -1], kind="stable")
    strips = np.searchsorted(edges, columns[by_second, 0]).astype(np.uint8)
    return np.asarray(by_second[np.argsort(strips, kind="stable")])
