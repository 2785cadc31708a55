"""--cluster-criteria."""

from typing import Any

from corank._base.errors import InputError
from corank._base.text import columns
from corank._inputs.problem import Problem
from corank._jobs.cluster_criteria import check_classes, criteria_of
from corank._views.tables import cluster_criteria_table
from corank.cli.terminal import show


def check(problem: Problem) -> None:
    """Before the long work."""
    if not all(space.has_distances for space in problem.spaces):
        raise InputError("--cluster-criteria needs coordinates, and not lists of neighbours.")
    check_classes(problem)


def measure(problem: Problem, seed: int) -> list[dict[str, Any]]:
    return [
        {"name": name, **criteria_of(problem, name, seed)._asdict()} for name in problem.embeddings
    ]


def show_table(found: list[dict[str, Any]]) -> None:
    rows = cluster_criteria_table(found)
    note = f"Steadiness and cohesiveness are of {found[0]['n_sampled']:,} points. 1 is best."
    show("\n".join(["", *columns(rows), note]))
