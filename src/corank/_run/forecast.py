"""How long an exact run will take, known before any of its work."""

from corank._base.progress import LONG_SECONDS, duration
from corank._base.text import tell
from corank._engine.job import SORT_COST
from corank._engine.search import COUNT_UP_TO
from corank._engine.sources import source_for
from corank._inputs.problem import Problem
from corank._record.options import Options
from corank._run.plan import Execution
from corank._spaces.spaces import all_have_distances

ADVICE = "For an estimate with 95% intervals in seconds, use --quick (quick=True)."
_BEYOND_THE_CACHE = 300_000  # points, at which sorting a row takes twice as long for each


def long_wait(problem: Problem, options: Options, execution: Execution) -> float | None:
    """In seconds. None if it is short, or if only its progress can tell."""
    is_sample = options.quick or options.sample is not None or options.tolerance is not None
    is_elsewhere = execution.backend is not None or execution.checkpoint is not None
    sorts = options.up_to_k is None or options.up_to_k > COUNT_UP_TO
    if is_sample or is_elsewhere or not sorts or not all_have_distances(problem.spaces):
        return None
    n = problem.data.n
    sorting = SORT_COST * min(1 + n / _BEYOND_THE_CACHE, 2.5)
    costs = (source_for(space).cost / 2 + sorting for space in problem.spaces)
    seconds = 1e-9 * problem.rows.count * n * sum(costs) / execution.threads
    return seconds if seconds > LONG_SECONDS else None


def announce(problem: Problem, options: Options, execution: Execution) -> None:
    if execution.progress is True and (seconds := long_wait(problem, options, execution)):
        tell(f"This will take about {duration(seconds)}. {ADVICE}")
