"""All that is decided before the first row is ranked."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from corank._assess.options import SAMPLED, Options
from corank._assess.run.checkpoints import StoredPlan, plan_in
from corank._assess.run.controls import Controls, make_controls, no_controls
from corank._assess.run.ties import TieTest, measure_ties, warn_of_ties
from corank._assess.scores import Scores, StoredCurves
from corank._core.arrays import Array
from corank._core.checks import AUTO
from corank._core.engine.job import SORT_COST
from corank._core.engine.search import COUNT_UP_TO
from corank._core.engine.sources import source_for
from corank._core.errors import InputError, option
from corank._core.files import PathLike
from corank._core.measures.criteria import Needs, needs_of_curves, recall_name
from corank._core.problem import Labels, Problem
from corank._core.progress import LONG_SECONDS, Report, duration
from corank._core.spaces.spaces import ListSpace, Space, all_have_distances
from corank._core.text import count, tell

EXACT_CONTROLS_UP_TO = 5000  # rows
QUICK_ROWS = 1000  # twice as many are ranked whole, in about the same time


def advice_on_quick() -> str:
    return f"For an estimate with 95% intervals in seconds, use {option('quick', True)}."


_BEYOND_THE_CACHE = 300_000  # points, at which sorting a row takes twice as long for each


class Execution(NamedTuple):
    """How a run is carried out. No result depends on it."""

    threads: int
    backend: Any = None
    checkpoint: PathLike | None = None
    progress: bool | Report = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    options: Options  # with K, the controls and the rule for ties settled
    controls: Controls
    clusters: Labels | None  # the points' labels, or else the clusters found for the controls
    embedding_ties: dict[str, TieTest]
    control_ties: dict[str, TieTest]
    stored: StoredPlan  # what a checkpoint keeps of this
    estimates_far_ranks: bool = False  # in the first pass of a quick estimate


def make_plan(problem: Problem, options: Options, execution: Execution) -> Plan:
    """Settle a run's K, its sample, its controls and its ties.

    A run that goes on from a checkpoint follows the plan that it began with.
    """
    _check_possible(problem, options, execution)
    options = with_known_ranks(problem, options)
    if options.quick and options.sample is None and problem.rows.count > 2 * QUICK_ROWS:
        options = replace(options, sample=QUICK_ROWS)
    stored = plan_in(execution.checkpoint)
    options, controls = _settle_controls(problem, options, stored, execution.threads)

    embedding_ties = measure_ties(problem.data, problem.embeddings, options, execution.threads)
    control_ties = measure_ties(problem.data, controls.spaces, options, execution.threads)
    if options.ties == "index":
        warn_of_ties(problem.embeddings, embedding_ties)
    tests = [*embedding_ties.values(), *control_ties.values()]
    if options.ties == AUTO and not any(test.is_shuffled for test in tests):
        options = replace(options, ties="index")
    return Plan(
        options=options,
        controls=controls,
        clusters=problem.rows.point_labels or controls.clusters,
        embedding_ties=embedding_ties,
        control_ties=control_ties,
        stored=stored,
    )


def _check_possible(problem: Problem, options: Options, execution: Execution) -> None:
    if all_have_distances(problem.spaces):
        return
    if options.ties == "random":
        raise InputError("Lists of neighbours have their order, so ties cannot be random.")
    if execution.backend is not None:
        raise InputError("Lists of neighbours are judged on this machine's cores, with no backend.")
    is_uneven = any(space.depth.shortest < space.depth.longest for space in problem.spaces)
    if problem.rows.batches is not None and is_uneven:
        raise InputError("The mixing of batches needs lists of neighbours that are equally long.")


def _settle_controls(
    problem: Problem, options: Options, stored: StoredPlan, threads: int
) -> tuple[Options, Controls]:
    if not options.controls:
        return options, no_controls(problem)
    if not stored.allows_controls:
        return replace(options, controls=False), no_controls(problem, "the checkpoint has none")
    if not problem.data.has_distances:
        reason = "the data is given as lists of neighbours"
        return replace(options, controls=False), no_controls(problem, reason)
    rows = problem.rows.count
    is_sample = options.tolerance is not None or (options.sample or rows) < rows
    is_large = rows > EXACT_CONTROLS_UP_TO and not is_sample
    if options.controls == SAMPLED and (stored.has_controls or not is_large):
        options = replace(options, controls=True)
    return options, make_controls(
        problem, options.seed, by_angle=stored.has_angular_controls, threads=threads
    )


def with_known_ranks(problem: Problem, options: Options) -> Options:
    """Settle K within the ranks that the spaces know.

    The data must know K ranks of every row; an embedding may miss some.
    """
    data = problem.data
    settled = options.for_ranks(data.n, data.n_points)
    depths = {data: data.depth.shortest}
    depths |= {space: space.depth.longest for space in problem.embeddings.values()}
    shallowest = min(depths, key=depths.__getitem__)
    depth = depths[shallowest]
    sizes = settled.k
    if options.k is None:
        usual = min(space.depth.usual for space in depths)
        sizes = (max(min(sizes[0], usual, depth), 1),)
    if (asked := max(*sizes, settled.up_to_k or 1)) > depth:
        raise InputError(f"K is {asked:,}, but {_end_of(shallowest, is_data=shallowest is data)}.")
    if settled.up_to_k is None and depth < data.n - 1:
        return replace(settled, k=sizes, up_to_k=depth)
    return replace(settled, k=sizes)


def _end_of(space: Space, *, is_data: bool) -> str:
    assert isinstance(space, ListSpace)
    if is_data and space.depth.shortest < space.depth.longest:
        held = count(space.depth.shortest, "neighbour")
        return f"row {space.lengths.argmin()} of {space.name}, counted from 0, lists {held}"
    own = "" if space.n_queries and not space.leaves_out_own_rows else " beside the point itself"
    return f"the lists of {space.name} hold {count(space.depth.longest, 'neighbour')}{own}"


def only_decided(scores: Scores, data: Space, embedding: Space) -> Scores:
    """Cut each curve where the two spaces stop deciding it."""
    if data.has_distances and embedding.has_distances:
        return scores
    ends, undecided = _ends(scores, data, embedding)
    values = {
        name: scores[name].values[: ends.get(name)].copy()
        for name in scores.curve_names
        if name not in undecided
    }

    def of_points(columns: dict[str, Array]) -> dict[str, Array]:
        lacking = {name for name, end in ends.items() if end < max(scores.run.k)}
        return {name: column for name, column in columns.items() if name not in lacking}

    true_ranks = None
    if isinstance(embedding, ListSpace) and (ranks := scores.true_ranks) is not None:
        is_listed = np.arange(ranks.shape[1]) < embedding.lengths[scores.run.rows, None]
        true_ranks = np.where(is_listed, ranks, -1)
    return replace(
        scores,
        curves=StoredCurves(scores.every_k, values, {}),
        bands={name: band for name, band in scores.bands.items() if name in values},
        point_scores=of_points(scores.point_scores),
        added_scores=of_points(scores.added_scores),
        every_point=of_points(scores.every_point),
        undecided=undecided,
        true_ranks=true_ranks,
    )


def _ends(scores: Scores, data: Space, embedding: Space) -> tuple[dict[str, int], dict[str, str]]:
    """The last K of the curves that may end early; and why those that have no K have none."""
    ends = {recall_name(size): embedding.depth.longest for size in scores.run.k}
    undecided = {}
    for name, needs in needs_of_curves(scores.run.options.weights).items():
        if name not in scores.curve_names:
            continue
        if Needs.FULL_LISTS in needs:
            ends[name] = embedding.depth.shortest
            if ends[name] == 0:
                undecided[name] = f"{name} needs neighbours in every list, and {_empty(embedding)}."
        for need, space, other in (
            (Needs.DATA_RANKS, data, embedding),
            (Needs.EMBEDDING_RANKS, embedding, data),
        ):
            if need in needs and space.depth.shortest < space.n - 1:
                ends[name] = 0
                undecided[name] = (
                    f"{name} needs the ranks in {space.name} of all neighbours in {other.name}, "
                    f"but its lists end at {space.depth.longest:,}. Coordinates would tell them."
                )
    return ends, undecided


def _empty(space: Space) -> str:
    assert isinstance(space, ListSpace)
    return f"row {space.lengths.argmin()} of {space.name} has none"


def long_wait(problem: Problem, options: Options, execution: Execution) -> float | None:
    """Estimate the seconds that a long run will take.

    Returns None if it is short, or if only its progress can tell.
    """
    seconds = 0 if execution.checkpoint is not None else _seconds(problem, options, execution)
    return seconds if seconds > LONG_SECONDS else None


def is_long(problems: list[Problem], options: Options, execution: Execution) -> bool:
    """Whether these runs are exact, and together take over a minute from their start."""
    return sum(_seconds(problem, options, execution) for problem in problems) > LONG_SECONDS


def _seconds(problem: Problem, options: Options, execution: Execution) -> float:
    """The time of an exact run that sorts on this machine. For any other it is 0."""
    is_sample = options.quick or options.sample is not None or options.tolerance is not None
    sorts = options.up_to_k is None or options.up_to_k > COUNT_UP_TO
    if is_sample or execution.backend is not None or not sorts:
        return 0
    if not all_have_distances(problem.spaces):
        return 0
    n = problem.data.n
    sorting = SORT_COST * min(1 + n / _BEYOND_THE_CACHE, 2.5)
    costs = (source_for(space).cost / 2 + sorting for space in problem.spaces)
    return 1e-9 * problem.rows.count * n * sum(costs) / execution.threads


def announce(problem: Problem, options: Options, execution: Execution) -> None:
    if execution.progress is True and (seconds := long_wait(problem, options, execution)):
        tell(f"This will take about {duration(seconds)}. {advice_on_quick()}")
