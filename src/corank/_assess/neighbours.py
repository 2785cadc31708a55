"""Single rows' neighbours with both their ranks. They are ranked when they are asked for."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._assess.run.ties import TieTest, rule_for
from corank._assess.scores import Scores
from corank._core.arrays import Array
from corank._core.checks import whole_number
from corank._core.engine.by_sorting import Ordered, order_by_distance
from corank._core.engine.sources import source_for
from corank._core.engine.sources.base import DistanceSource, ListSource
from corank._core.engine.threads import Scratch, split
from corank._core.errors import InputError
from corank._core.problem import Problem
from corank._core.text import quoted

if TYPE_CHECKING:
    import pandas as pd


_PAIRS = 12 << 20  # that are sorted at once


def neighbours_of(
    scores: Scores, problem: Problem | None, name: str, row: Any, k: int | None
) -> "pd.DataFrame":
    """Tabulate a row's K nearest neighbours in both spaces.

    Without the inputs, the lists that the run keeps of a map serve.
    """
    size = scores.run.k[0] if k is None else k
    if problem is None:
        return _from_record(scores, row, size)
    place = _place_of(row, problem.rows.names, problem.rows.count)
    return rank_rows(scores, problem, name, np.array([place]), size)[0]


def rank_rows(
    scores: Scores, problem: Problem, name: str, places: Array, k: int
) -> list["pd.DataFrame"]:
    """Rank these rows again, and return a frame of each one's neighbours.

    `name` is the embedding's among the problem's.
    """
    options = scores.run.options
    rows = problem.rows
    rule = rule_for([TieTest(is_shuffled=scores.scalars.has_shuffled_ties)], options)
    sources = [source_for(problem.data), source_for(problem.embeddings[name])]
    frames = []
    for block in split(
        places + (0 if rows.are_points else rows.n_points), max(_PAIRS // problem.data.n, 6)
    ):
        before, after = (_ordered(source, block) for source in sources)
        before.break_ties(block, rule, 0, before, is_map=False)
        after.break_ties(block, rule, 1, before, is_map=scores.space.is_map)
        for place in range(len(block)):
            in_data, embedded = (_known(order.points[place, 1:]) for order in (before, after))
            if scores.true_ranks is not None:
                in_data = _with_ties_in_favour(in_data, before.tied[place, 1:], embedded)
            frames.append(_frame(in_data, embedded, k, rows.point_names))
    return frames


def _ordered(source: DistanceSource, rows: Array) -> Ordered:
    """Each row's points from rank 0 on, as far as they are known, and then -1."""
    if not isinstance(source, ListSource):
        return order_by_distance(source, rows, Scratch(), "data")
    points = np.c_[rows, source.lists(rows)]
    return Ordered(points, np.zeros(points.shape, bool))


def _known(points: Array) -> Array:
    return points[points >= 0].astype(np.int64)


def _with_ties_in_favour(in_data: Array, tied: Array, listed: Array) -> Array:
    """Reorder equally distant points so that the listed ones come first, as in the run."""
    places = np.full(len(in_data) + 1, len(listed))
    places[listed] = np.arange(len(listed))
    return in_data[np.lexsort((places[in_data], np.cumsum(~tied)))]


def _from_record(scores: Scores, row: Any, k: int) -> "pd.DataFrame":
    detail = scores.run.detail
    run = scores.run
    lacking = "A control, or a run that was saved or pickled, holds no data"
    if detail is None or scores.neighbours is None:
        raise InputError(f"{lacking}, and neighbours only of maps. Assess the data again.")
    names = None
    if detail.names is not None:
        names = np.full(run.n_points, None)
        names[detail.points] = detail.names
    (listed,) = np.nonzero(detail.rows == _place_of(row, names, run.n_points))
    if not len(listed):
        raise InputError(f"{lacking}, and not this row's neighbours. Assess the data again.")
    return _frame(detail.neighbours[listed[0]], scores.neighbours[listed[0]], k, names)


def _place_of(row: Any, names: Array | None, n_rows: int) -> int:
    """Find a row's position by its name, as in the index of `pointwise`.

    A number is a position, unless the names are numbers.
    """
    if names is not None:
        (places,) = np.nonzero([name == row for name in names.tolist()])
        if len(places) > 1:
            raise InputError(f"{len(places):,} rows are named {quoted(row)}. Give a row's number.")
        if len(places):
            return int(places[0])
        if not isinstance(row, Integral) or any(isinstance(name, Integral) for name in names):
            raise InputError(f"No row is named {quoted(row)}.")
    return whole_number("The row", row, 0, n_rows - 1)


def _frame(in_data: Array, embedded: Array, k: int, names: Array | None) -> "pd.DataFrame":
    import pandas as pd

    k = whole_number("K", k, 1, len(in_data), " for this row")
    true = in_data[:k]
    seen = embedded[:k]
    points = np.r_[true, seen[~np.isin(seen, true)]]
    kinds = np.where(np.isin(points, seen), "kept", "torn").astype(object)
    kinds[k:] = "false"

    def ranks_in(order: Array) -> Any:
        (places,) = np.nonzero(np.isin(order, points))
        return pd.Series(places + 1, order[places], "Int64").reindex(points).array

    return pd.DataFrame(
        {"kind": kinds, "data_rank": ranks_in(in_data), "embedding_rank": ranks_in(embedded)},
        pd.Index(points if names is None else names[points].tolist(), name="neighbour"),
    )
