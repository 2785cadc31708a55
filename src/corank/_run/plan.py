"""All that is decided before the first row is ranked."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._base.progress import Report
from corank._inputs.labels import Labels
from corank._inputs.problem import Problem
from corank._record.options import AUTO, SAMPLED, Options
from corank._run.controls import Controls, make_controls, no_controls
from corank._run.depth import with_known_ranks
from corank._run.ties import TieTest, measure_ties, warn_of_ties
from corank._spaces.spaces import all_have_distances
from corank._store.checkpoints import StoredPlan, plan_in

EXACT_CONTROLS_UP_TO = 20_000  # rows
QUICK_ROWS = 1000  # twice as many are ranked whole, in about the same time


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
    """A run that goes on from a checkpoint follows the plan that it began with."""
    _check_possible(problem, options, execution)
    options = with_known_ranks(problem, options)
    if options.quick and options.sample is None and problem.rows.count > 2 * QUICK_ROWS:
        options = replace(options, sample=QUICK_ROWS)
    stored = plan_in(execution.checkpoint)
    options, controls = _settle_controls(problem, options, stored)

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
    problem: Problem, options: Options, stored: StoredPlan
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
    return options, make_controls(problem, options.seed, by_angle=stored.has_angular_controls)
