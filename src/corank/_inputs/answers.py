"""What a search returned: the table's own ids or its row numbers, and under which metric."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank._base.checks import is_chosen
from corank._base.errors import InputError, warn
from corank._inputs.given import Input, Kind
from corank._inputs.ids import could_be_ids, own_ids
from corank.io.tables.table import noted

# that are measured
_ROWS = 200
_ANSWERS = 20
_SURE = 3  # standard errors by which one reading must give nearer answers


def with_ids_as_rows(inputs: list[Input], match: str) -> list[Input]:
    """An index that was given ids returns those. Lists in row numbers stay as they are."""
    points = next((one for one in inputs if not one.is_lists), None)
    if points is None or match == "position" or not any(one.is_lists for one in inputs):
        return inputs
    if (ids := own_ids(points.table)) is None:
        return inputs
    return [_as_rows(one, points, ids, match) if one.is_lists else one for one in inputs]


def _as_rows(lists: Input, points: Input, ids: Array, match: str) -> Input:
    if not could_be_ids(lists.table):
        return lists
    answers = _whole(lists.table.values)
    order = np.argsort(ids)
    rows = order[np.searchsorted(ids, answers, sorter=order).clip(max=len(ids) - 1)]
    if np.any((ids[rows] != answers) & (answers >= 0)):
        return lists
    rows[answers < 0] = -1
    if answers.max() < len(ids) and match != "numbers":
        lead = _lead(points, rows, answers)
        if abs(lead) < _SURE:
            raise InputError(
                f"{lists.table.source} may list the ids of {points.table.source} or its row "
                "numbers, and neither gives nearer answers. For the ids use --match numbers, and "
                "for the row numbers --match position."
            )
        if lead < 0:
            return lists.noted("it lists row numbers, which give nearer answers than the ids would")
    table = noted(
        lists.table, f"it lists the ids of {points.table.source}, and not its row numbers"
    )
    return lists.with_table(replace(table, values=rows))


def _whole(values: Array) -> Array:
    """With -1 for none."""
    if values.dtype in (np.uint32, np.uint64):
        return values.view(f"i{values.dtype.itemsize}")
    return np.nan_to_num(values, nan=-1).astype(np.int64)


def _lead(points: Input, first: Array, second: Array) -> float:
    """By how many standard errors the first lists hold nearer points, under the clearest metric."""
    if len(first) != len(points.rows.table):
        return -np.inf  # which is an error of its own
    ours = _distances(points, first)
    theirs = _distances(points, second)
    leads = []
    for metric in ours:
        gains = np.sign(theirs[metric] - ours[metric])
        leads.append(np.nansum(gains) / np.sqrt(np.nansum(gains**2) or 1))
    return float(max(leads, key=abs))


def _distances(points: Input, lists: Array) -> dict[str, Array]:
    """For some metrics: [row, answer] -> a distance, or NaN for no answer."""
    lists = lists[:_ROWS, :_ANSWERS]
    values = points.table.values
    if points.kind is Kind.DISTANCES:
        given = values[np.arange(len(lists))[:, None], lists] if values.ndim == 2 else lists * 0
        return {"given": np.where(lists >= 0, given, np.nan)}

    def dense(block: Any) -> Array:
        rows = np.asarray(block.toarray() if is_sparse(block) else block, np.float64)
        return rows[:, None] if rows.ndim == 1 else rows  # a vector is one column

    values, asked = (x.tocsr() if is_sparse(x) else x for x in (values, points.rows.table.values))
    found = np.full((3, *lists.shape), np.nan)
    with np.errstate(all="ignore"):
        for row, own in enumerate(lists):
            query = dense(asked[row : row + 1])[0]
            answers = dense(values[own.clip(0)])
            products = answers @ query
            norms = np.linalg.norm(answers, axis=1)
            found[:, row] = np.where(
                own >= 0, [norms**2 - 2 * products, -products / norms, -products], np.nan
            )
    return dict(zip(("euclidean", "cosine", "dot"), found, strict=True))


def warn_of_another_metric(data: Input, lists: Input) -> None:
    """An index returns its answers in the order of its own metric."""
    if data.kind is not Kind.POINTS or is_chosen(data.metric) or data.table.noted_metric:
        return
    if not could_be_ids(lists.table) or len(lists.table) != len(data.rows.table):
        return
    in_order = {}
    for metric, distances in _distances(data, _whole(lists.table.values[:_ROWS])).items():
        steps = np.diff(distances)
        in_order[metric] = np.sum(steps >= 0) / max(int(np.sum(~np.isnan(steps))), _ANSWERS)
    likely = max(in_order, key=in_order.__getitem__)
    if in_order[likely] > max(0.95, in_order["euclidean"] + 0.1):
        warn(
            f"The answers in {lists.table.source} are in the order of the metric {likely}, but are "
            f"judged by Euclidean distance. If the index uses that metric, give --metric {likely}."
        )
