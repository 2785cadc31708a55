"""The stage that ranks rows: the main pass, and the further passes that the options ask for."""

from dataclasses import dataclass, replace

from corank._base.arrays import Array
from corank._engine.backends.choice import for_one_run
from corank._engine.sources import source_for
from corank._inputs.problem import Problem
from corank._record.options import SAMPLED
from corank._run.drawn_points import Neighbourhoods
from corank._run.every_point import score_every_point, seconds_for_every_point
from corank._run.passes import Pass, one_pass
from corank._run.plan import Execution, Plan

CONTROL_ROWS = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class Tallies:
    main: Pass
    of_controls: Pass | None  # where an exact run ranks its controls on a sample
    every_point: dict[str, dict[str, Array]]  # beside a sample, each embedding's point scores
    every_point_seconds: float | None  # that those would take, where they were not asked for

    def neighbourhoods(self) -> Neighbourhoods:
        """The little that the diagnosis needs of the tallies."""
        ranked = self.main.embeddings
        return Neighbourhoods(
            rows=self.main.listed,
            in_data=next(iter(ranked.values())).neighbours.in_data,
            in_embeddings={name: one.neighbours.in_embedding for name, one in ranked.items()},
        )


def rank(problem: Problem, plan: Plan, execution: Execution) -> Tallies:
    with for_one_run(execution.backend) as backend:
        return _passes(problem, plan, execution._replace(backend=backend))


def _passes(problem: Problem, plan: Plan, execution: Execution) -> Tallies:
    options = plan.options
    sources = list(map(source_for, problem.spaces))  # they pack the data, so all passes share them
    are_controls_apart = options.controls == SAMPLED
    main = one_pass(problem, plan, execution, sources, with_controls=not are_controls_apart)

    of_controls = None
    if are_controls_apart and plan.controls.spaces:
        on_sample = replace(plan, options=replace(options, sample=CONTROL_ROWS))
        briefly = execution._replace(checkpoint=None, progress=False)
        of_controls = one_pass(problem, on_sample, briefly, sources, with_controls=True)

    every_point = {}
    seconds = None
    if len(main.rows) < problem.rows.count:
        if options.every_point:
            every_point = score_every_point(problem, plan, execution, sources)
        elif not options.quick:
            seconds = seconds_for_every_point(problem, sources, main)
    return Tallies(
        main=main, of_controls=of_controls, every_point=every_point, every_point_seconds=seconds
    )
