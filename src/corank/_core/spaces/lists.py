"""Lists of neighbours as users hold them -> valid spaces, or an error that names the row."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, Matrix, as_matrix, is_sparse, row_blocks
from corank._core.checks import whole_number
from corank._core.errors import InputError
from corank._core.spaces.spaces import ListSpace, Neighbours, Space
from corank._core.spaces.validation import MIN_POINTS, named_spaces
from corank._core.text import count

NONE = -1
MOST_POINTS = 1 << 27  # where only lists say how many; a tally has an entry for each
_ENOUGH_POINTS = 1 << 20
_MOST_PADDING = 1 << 24  # entries that a graph's few long rows may add to the others


class _Ids(NamedTuple):
    """Lists whose points are not yet known."""

    name: str
    ids: Array
    n_points: int | None
    is_graph: bool


def spaces_with_lists(given: dict[str, Any], queries: list[Any] | None) -> list[Space]:
    """Make valid spaces as `named_spaces` does, where some inputs may be `Neighbours`.

    Their place among `queries` holds None.
    """
    asked = dict(zip(given, queries or [None] * len(given), strict=True))
    lists = [_read(name, one) for name, one in given.items() if isinstance(one, Neighbours)]
    for own in lists:
        del asked[own.name]
    others = {name: given[name] for name in asked}
    measured = named_spaces(others, queries and list(asked.values())) if others else []
    notes: list[str] = []
    if measured:
        n_points = measured[0].n_points
        n_queries = measured[0].n_queries
    else:
        n_points, n_queries = _sizes_of(lists, notes, has_queries=queries is not None)
    spaces = {space.name: space for space in measured}
    for own in lists:
        spaces[own.name] = _as_space(own, n_points, n_queries, notes)
        notes = []
    return [spaces[name] for name in given]


def _read(name: str, given: Neighbours) -> _Ids:
    values = given.values
    n_points = given.n_points
    if n_points is not None:
        n_points = whole_number("n_points", n_points, MIN_POINTS, MOST_POINTS)
    values = as_matrix(values, name)
    if is_sparse(values):
        return _Ids(name, _lists_in_graph(values, name), values.shape[1], is_graph=True)
    ids = values[:, None] if values.ndim == 1 else values
    if ids.ndim != 2 or 0 in ids.shape or ids.dtype.kind == "b":
        raise InputError(f"{name} has shape {ids.shape}, but lists of neighbours are rows of ids.")
    if ids.dtype.kind == "f":
        ids = np.where(np.isnan(ids), NONE, ids)
        if (is_odd := (ids != np.rint(ids)) | (abs(ids) > 2.0**53)).any():
            row, place = np.argwhere(is_odd)[0]
            raise InputError(
                f"Row {row} of {name}, counted from 0, lists {ids[row, place]:g}, which is no id. "
                "Are these the distances that the search returned?"
            )
        ids = ids.astype(np.int64)
    elif ids.dtype in (np.uint32, np.uint64):  # their largest number is an index's -1
        ids = ids.view(f"i{ids.dtype.itemsize}")
    return _Ids(name, ids, n_points, is_graph=False)


def as_lists(values: Any, name: str) -> Matrix:
    """The lists as a matrix, with short ones padded by -1.

    Lists may have unequal lengths, as after a search within a radius or with a filter.
    """
    if isinstance(values, tuple) and len(values) == 2 and np.ndim(values[0]) == 2:
        raise InputError(f"{name} is a pair of arrays, as a search returns. Give the ids alone.")
    is_object = isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    if not (isinstance(values, list | tuple) or is_object) or not all(map(np.ndim, values)):
        return as_matrix(values, name)
    longest = max(map(len, values), default=0)
    return as_matrix([[*row, *[NONE] * (longest - len(row))] for row in values], name)


def _lists_in_graph(graph: Matrix, name: str) -> Array:
    """Each row's neighbours in a sparse graph of distances, the nearest first.

    A stored zero is a neighbour at no distance. Of equal distances, the earlier row is first.
    """
    lengths = np.diff(graph.indptr)
    distances = graph.data
    if not (is_valid := (distances >= 0) & np.isfinite(distances)).all():
        row = np.searchsorted(graph.indptr, is_valid.argmin(), side="right") - 1
        raise InputError(
            f"Row {row} of {name}, counted from 0, has the distance {distances[~is_valid][0]:g}."
        )
    largest = graph.max(axis=1).toarray().ravel()[lengths > 1]
    if len(largest) and np.allclose(largest, 1, rtol=1e-4, atol=0):
        raise InputError(
            f"The largest weight in each row of {name} is 1, so it holds connections, which give "
            'no order. Give a graph of distances, such as obsp["distances"] or mode="distance".'
        )
    width = max(min(lengths.max(), (4 * graph.nnz + _MOST_PADDING) // len(lengths)), 1)
    ids = np.full((len(lengths), width), NONE, np.int32)
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        for part in row_blocks(len(rows), length, 1 << 20):
            entries = graph.indptr[rows[part], None] + np.arange(length)
            order = np.argsort(distances[entries], kind="stable")[:, :width]
            ids[rows[part], : order.shape[1]] = graph.indices[entries[:, :1] + order]
    return ids


def _sizes_of(lists: list[_Ids], notes: list[str], *, has_queries: bool) -> tuple[int, int | None]:
    """The numbers of points and of queries, where all inputs are lists. May renumber their ids."""
    truth = lists[0]
    stated = next((own.n_points for own in lists if own.n_points), None)
    rows = len(truth.ids)
    if stated is not None:
        return stated, rows if has_queries or stated != rows else None
    largest = truth.ids.max(axis=1)
    are_other_rows = np.mean(largest > rows) > 0.5 or (rows >= 50 and largest.max() < 0.8 * rows)
    if not (has_queries or are_other_rows):
        return rows, None
    n_points = max(MIN_POINTS, *(int(own.ids.max()) + 1 for own in lists))
    guess = "" if has_queries else "The ids do not count the rows, so the rows are queries. "
    most = max(_ENOUGH_POINTS, 4 * sum(own.ids.size for own in lists))
    if n_points <= most:
        notes.append(f"{guess}The number of points is taken from the largest id.")
        return n_points, rows
    # A tally has an entry for each point. Among so many, chance finds nothing either way.
    known = np.unique(np.concatenate([own.ids[own.ids >= 0] for own in lists]))
    for place, own in enumerate(lists):
        ids = np.where(own.ids >= 0, np.searchsorted(known, own.ids), own.ids)
        lists[place] = own._replace(ids=ids)
    notes.append(f"{guess}The number of points is unknown, and is taken as {most:,}.")
    return most, rows


def _as_space(own: _Ids, n_points: int, n_queries: int | None, notes: list[str]) -> ListSpace:
    name = own.name
    rows = len(own.ids)
    if rows != (n_queries or n_points):
        hint = "" if n_queries else " If they answer queries, give those: queries=(Q, None)."
        wanted = count(n_queries or n_points, "query" if n_queries else "point")
        raise InputError(f"{name} has {count(rows, 'list')}, but there are {wanted}.{hint}")
    if own.n_points not in (None, n_points):
        raise InputError(f"{name} lists among {own.n_points:,} points, but there are {n_points:,}.")
    _check_range(own, n_points)
    ids: Array = np.empty(own.ids.shape, np.int32)
    for part in row_blocks(rows, ids.shape[1], 1 << 19):
        ids[part] = own.ids[part]
        _check_distinct(ids[part], part.start, name)
    ids, lengths, selves = _without(ids, None if n_queries else np.arange(rows), name)
    if selves:
        notes = [*notes, f"In {name}, points were dropped from their own lists ({selves:,})."]
    usual = int(np.median(lengths)) if own.is_graph else ids.shape[1]
    n = n_points + (n_queries is not None)
    return ListSpace(name, ids, lengths, n, n_queries, usual, tuple(notes))


def without_own_points(space: ListSpace, own: Array) -> ListSpace:
    """The lists without each query's own point. `own` has that point, or -1."""
    ids, lengths, _ = _without(space.values.copy(), own, space.name)
    usual = min(space.usual, ids.shape[1])
    return replace(space, values=ids, lengths=lengths, usual=usual, leaves_out_own_rows=True)


def _without(ids: Array, own: Array | None, name: str) -> tuple[Array, Array, int]:
    """Drops each row's own point, in place. Returns the lists, their lengths, and the drops."""
    selves = 0
    for part in row_blocks(len(ids), ids.shape[1], 1 << 19):
        block = ids[part]
        if own is not None:
            is_self = (block == own[part, None]) & (block != NONE)
            selves += int(np.count_nonzero(is_self))
            block[is_self] = NONE
        _close_up(block)
    # A search that mostly finds each point itself was asked for one more than it gives.
    if own is not None and 2 * selves > np.count_nonzero(own != NONE):
        ids = ids[:, : max(ids.shape[1] - 1, 1)]
    lengths = np.full(len(ids), ids.shape[1])
    if (ids[:, -1] == NONE).any():
        lengths = np.count_nonzero(ids != NONE, axis=1)
    if not lengths.any():
        raise InputError(f"The lists of {name} hold no neighbour.")
    return ids, lengths, selves


def _check_range(own: _Ids, n_points: int) -> None:
    ids = own.ids
    low = int(own.ids.min())
    high = int(own.ids.max())
    if low >= NONE and high < n_points:
        return
    row, place = np.argwhere((ids < NONE) | (ids >= n_points))[0]
    hint = " They seem to count from 1: subtract 1." if high <= n_points and low > 0 else ""
    if high > n_points == len(ids):
        hint = " If the rows are queries, say so: Neighbours(ids, n_points=)."
    raise InputError(
        f"Row {row} of {own.name}, counted from 0, lists {int(ids[row, place]):,}, but the points "
        f"are numbered from 0 to {n_points - 1:,}, with -1 for none.{hint}"
    )


def _check_distinct(block: Array, first_row: int, name: str) -> None:
    in_order = np.sort(block, axis=1)
    if (is_twice := (in_order[:, 1:] == in_order[:, :-1]) & (in_order[:, 1:] != NONE)).any():
        row, place = np.argwhere(is_twice)[0]
        raise InputError(
            f"Row {first_row + row} of {name}, counted from 0, lists {in_order[row, place]:,} "
            "twice. A place without a neighbour holds -1."
        )


def _close_up(block: Array) -> None:
    """Moves each row's neighbours to its front."""
    if not (is_listed := block != NONE).all():
        listed = block[is_listed]
        lengths = np.count_nonzero(is_listed, axis=1)
        block[:] = NONE
        block[np.arange(block.shape[1]) < lengths[:, None]] = listed
