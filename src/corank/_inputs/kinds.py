"""Whether an input holds points, distances or lists of neighbours, where nobody has said."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse, spaced_rows
from corank._base.errors import InputError
from corank._inputs.given import Form, Input, Kind
from corank._inputs.ids import (
    are_lists,
    are_truth,
    could_be_ids,
    lists_own_ids,
    look_like_ids,
    may_answer,
)

FEWEST_ROWS = 20  # to tell anything by
# points: to tell by, and that are looked at
_FEWEST_CONDENSED = 10
_MOST_CONDENSED = 60


def with_lists_recognised(inputs: list[Input], *, has_queries: bool) -> list[Input]:
    """The data comes first. An input that has queries of its own holds points."""
    data, *embeddings = inputs
    is_truth = any(are_truth(data.table, one.table, has_queries=has_queries) for one in embeddings)
    if _is_open(data) and (is_truth or are_lists(data.table, len(data.table))):
        data = _as_lists(data)
    settled = [data]
    for one in embeddings:
        if data.is_lists:
            is_answer = may_answer(one.table, data.table)
        else:
            has_other_rows = has_queries and len(one.table) != len(data.table)
            is_answer = has_other_rows and (is_sparse(one.table.values) or could_be_ids(one.table))
        is_listing = is_answer or lists_own_ids(one.table, data.table)
        if _is_open(one) and (is_listing or are_lists(one.table, len(data.table))):
            one = _as_lists(one)
        settled.append(one)
    return settled


def _is_open(one: Input) -> bool:
    is_matrix = one.table.values.ndim == 2 and 0 not in one.table.shape
    return is_matrix and not one.is_stated and one.queries is None


def _as_lists(one: Input) -> Input:
    way = one.flag("no-neighbours") if one.form is Form.TABLE else "corank.Points"
    return one.noted(f"taken for lists of neighbours ({way} says otherwise)", kind=Kind.LISTS)


def check_kind(one: Input, *, takes_lists: bool) -> Input:
    """Refuse what looks like another kind than it would be taken for."""
    values = one.table.values
    if one.is_lists and not takes_lists:
        raise InputError(f"{one.title} is lists of neighbours, which only assess and compare take.")
    if len(one.table) < FEWEST_ROWS or values.ndim > 2 or 0 in values.shape:
        return one
    if one.is_lists:
        return _with_sparse_graph(one) if _has_missing_edges(values) else one
    if one.kind is Kind.DISTANCES:
        if _has_missing_edges(values):
            raise _not_points(one, "a graph of neighbours, with 0 for no edge", takes_lists)
    elif not one.is_known_as_points:
        if _is_graph(values):
            raise _not_points(one, "a graph of neighbours", takes_lists)
        if look_like_ids(one.table):
            raise _not_points(one, "the indices of neighbours", takes_lists)
        if _are_distances_to_nearest(values):
            raise InputError(
                f"{one.table.source} looks like each point's sorted distances to its nearest "
                f"neighbours. Give the points, or all their distances. {_if_points(one)}"
            )
        if _are_condensed(values):
            raise InputError(
                f"{one.table.source} looks like condensed distances, as scipy's pdist returns "
                f"them. If so, give {one.flag('distances')} (corank.Distances). {_if_points(one)}"
            )
    return one


def _not_points(one: Input, looks_like: str, takes_lists: bool) -> InputError:
    advice = "Give the coordinates in which the neighbours were found."
    if takes_lists:
        advice = f"If so, give {one.flag('neighbours')} (corank.Neighbours)."
    if one.kind is Kind.POINTS:
        advice += f" {_if_points(one)}"
    return InputError(f"{one.table.source} looks like {looks_like}. {advice}")


def _if_points(one: Input) -> str:
    return f"If it holds coordinates, give {one.flag('metric')} euclidean (corank.Points)."


def _with_sparse_graph(one: Input) -> Input:
    from scipy.sparse import csr_array

    graph = csr_array(np.asarray(one.table.values, np.float64))
    return one.with_table(replace(one.table, values=graph, distances=False))


def _is_graph(values: Any) -> bool:
    """Square, with a few positive weights in each row and one value on the diagonal."""
    n = values.shape[0]
    if values.shape != (n, n):
        return False
    rows = spaced_rows(values)
    sample = values[rows]
    edges = (sample != 0).sum(axis=1)
    diagonal = sample[np.arange(len(rows)), rows] * 1.0
    return bool(sample.min() >= 0 and np.ptp(diagonal) == 0 and 1 < np.median(edges) < 0.6 * n)


def _has_missing_edges(values: Any) -> bool:
    """In a dense square. Points at a true distance of 0 would have equal rows, and these do not."""
    if is_sparse(values) or not _is_graph(values):
        return False
    sample: Array = values[spaced_rows(values)[:100]]
    partners = values.shape[1] - 1 - (sample[:, ::-1] == 0).argmax(axis=1)
    return bool(np.mean(~np.isclose(sample, values[partners]).all(axis=1)) > 0.5)


def _are_distances_to_nearest(values: Any) -> bool:
    """Rising rows could be growth curves. But two points that are each other's nearest share
    that distance, so many of the first values come exactly twice, and few of the last."""
    if is_sparse(values) or values.ndim != 2 or values.shape[1] < 3 or values.dtype.kind != "f":
        return False
    sample = values[spaced_rows(values)]
    if not (np.all(sample[:, 1:] >= sample[:, :-1]) and sample.min() >= 0):
        return False

    def share_in_pairs(column: Array) -> float:
        counts = np.unique(np.asarray(column, np.float32), return_counts=True)[1]
        return 2 * int(np.sum(counts == 2)) / len(column) if counts.max() <= 4 else 0.0

    first = values[:, int(not sample[:, 0].any())]  # after each point's distance to itself
    return share_in_pairs(first) > 0.1 + 2 * share_in_pairs(values[:, -1])


def _are_condensed(values: Any) -> bool:
    """Folded into a square, the numbers obey the triangle inequality, and not by chance."""
    length = values.shape[0]
    n = (1 + math.isqrt(1 + 8 * length)) // 2
    if is_sparse(values) or values.size != length or n * (n - 1) // 2 != length:
        return False
    if n < _FEWEST_CONDENSED:
        return False
    i, j = np.triu_indices(min(n, _MOST_CONDENSED), 1)
    pairs = np.asarray(values.reshape(-1)[i * n - i * (i + 1) // 2 + j - i - 1], np.float64)
    if not (np.isfinite(pairs).all() and pairs.min() >= 0 and pairs.any()):
        return False

    def folded(distances: Array) -> Array:
        square = np.zeros((j[-1] + 1,) * 2)
        square[i, j] = square[j, i] = np.sqrt(distances)  # as roots, cosine distances obey too
        return square

    def obeys(square: Array) -> bool:
        return bool(np.all(square[:, None] <= 1.001 * (square[:, :, None] + square[None])))

    square = folded(pairs)
    shuffled = folded(np.random.default_rng(0).permutation(pairs))
    # Some points are far from all others, so the rows of true distances differ in their means.
    has_outer_points = square.mean(axis=1).std() > 2 * shuffled.mean(axis=1).std()
    return obeys(square) and (has_outer_points or not obeys(shuffled))
