"""Input on which no gate can pass, since it cannot tell a good embedding from noise."""

import numpy as np

from corank._base.errors import InputError
from corank._base.text import count
from corank._engine.sources import source_for
from corank._inputs.problem import Problem

_ROWS = 25  # that are asked whether any point is nearer to them than another


def check_gateable(problem: Problem, *, uses_judgements: bool) -> None:
    """Before the long work."""
    if problem.data.has_distances and _has_no_order(problem):
        raise InputError(
            "A gate cannot tell a good embedding from noise here: in the data, no point is nearer "
            "than any other. Are all its rows the same?"
        )
    judgements = problem.judgements
    if (
        uses_judgements
        and judgements is not None
        and judgements.n_left_out > len(judgements.grades)
    ):
        total = count(judgements.n_left_out + len(judgements.grades), "judgement")
        raise InputError(
            f"A gate cannot rest on these judgements: {judgements.n_left_out:,} of the {total} "
            "name a query or a point that is not in the input. Check that they use the same IDs, "
            "or keep only those of these queries and points."
        )


def _has_no_order(problem: Problem) -> bool:
    """Whether most rows are equally far from all the points."""
    rows = problem.rows
    source = source_for(problem.data)
    first = 0 if rows.are_points else rows.n_points  # queries follow the points
    asked = first + np.unique(np.linspace(0, rows.count - 1, _ROWS).astype(np.int64))

    def is_flat(row: int, points: np.ndarray) -> bool:
        others = points[points != row]
        return bool(np.ptp(source.pairs(np.full(len(others), row), others)) == 0)

    everyone = np.arange(rows.n_points)
    # A few points settle nearly every row.
    flat = [is_flat(row, everyone[:50]) and is_flat(row, everyone) for row in asked]
    return 2 * sum(flat) > len(flat)
