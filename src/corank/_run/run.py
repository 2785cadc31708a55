"""The stages of a run, in their order."""

from collections.abc import Callable
from functools import partial

from corank._inputs.problem import Problem
from corank._record.options import Options
from corank._record.record import Record
from corank._run import quick
from corank._run.diagnostics import diagnose
from corank._run.forecast import announce
from corank._run.plan import Execution, make_plan
from corank._run.ranking import rank
from corank._run.relevance import with_relevance
from corank._run.scoring import score

Diagnose = Callable[[Record], Record]


def assess_problem(
    problem: Problem, options: Options, execution: Execution
) -> tuple[Record, Diagnose | None]:
    """The record; and what adds the maps' structure to it, if that is left until it is wanted."""
    announce(problem, options, execution)
    plan = make_plan(problem, options, execution)  # K, the sample, the controls, the rule for ties
    if quick.thins(problem, plan):
        record, tallies = quick.estimate(problem, plan, execution)
    else:
        tallies = rank(problem, plan, execution)
        record = score(problem, plan, tallies)
    record = with_relevance(problem, record, execution.threads)
    add_findings = partial(diagnose, problem, tallies.neighbourhoods(), execution.threads)
    record = add_findings(record, with_structure=bool(options.structure))
    if options.structure is None:
        return record, partial(add_findings, with_structure=True)
    return record, None
