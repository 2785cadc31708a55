"""Which of a command's files hold lists of neighbours."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank.io.tables.table import Table, noted

_ROWS, _VALUES = 2000, 1 << 24  # that are looked at: rows, if there are more values than these
_EXPECTED_REPEATS = 8  # rows that would hold a number twice, were they coordinates
_RECURRING = 0.3
_NARROWEST = 5  # columns of ids for queries. Fewer could be the axes of a map.


def settle_lists(
    data: Table, embeddings: list[Table], stated: tuple[bool | None, bool | None], *, asked: bool
) -> list[Table]:
    """All tables, with `_holds_lists` decided. `stated` has the two flags; `asked`, --queries."""
    is_truth = stated[0] is None and (
        _is_lists(data, len(data)) or any(_is_truth(data, e, asked=asked) for e in embeddings)
    )
    tables = [data := _settled(data, stated[0], guess=is_truth, flag="neighbours")]
    for table in embeddings:
        answers_queries = asked and len(table) != len(data) and not data._holds_lists
        guess = stated[1] is None and (
            _is_lists(table, len(data))
            or (answers_queries and (is_sparse(table.values) or _are_ids(table)))
            or (data._holds_lists and _are_distinct_ids(table) and _may_list(table, data))
        )
        tables.append(_settled(table, stated[1], guess=guess, flag="embedding-neighbours"))
    return tables


def _settled(table: Table, is_stated: bool | None, *, guess: bool, flag: str) -> Table:
    if guess:
        note = f"taken for lists of neighbours (--no-{flag} says otherwise)"
        return noted(table, note, _holds_lists=True)
    if is_stated:
        return noted(table, "lists of neighbours", _holds_lists=True)
    return replace(table, _holds_lists=False)


def _is_lists(table: Table, n_points: int) -> bool:
    """By its format; or since its numbers span the points, and no row has one twice."""
    if is_sparse(table.values):
        return not table.distances and (table._holds_lists or _is_graph(table, n_points))
    if not _are_ids(table):
        return False
    sample, width = _sample(table), table.shape[1]
    if table._holds_lists:
        return _repeats(sample) <= len(sample) / 2
    expected = len(sample) * -np.expm1(-width * (width - 1) / 2 / n_points)
    is_distinct = expected >= _EXPECTED_REPEATS and _repeats(sample) <= expected / 4
    spans = n_points / 2 <= np.quantile(sample, 0.99) <= n_points
    return bool(spans and (is_distinct or (len(table) == n_points and _are_mutual(table))))


def _is_truth(data: Table, other: Table, *, asked: bool) -> bool:
    """Of queries, whose ids say nothing by themselves: they count the other's rows, or recur."""
    if not _are_distinct_ids(data) or data.shape[1] < _NARROWEST:
        return False
    if len(data) != len(other):
        return asked and len(other) / 2 <= _sample(data).max() < len(other)
    if any(not name.isdecimal() for name in data.column_names or ()) or not _are_distinct_ids(
        other
    ):
        return False
    is_sparse_choice = _sample(data).max() > 4 * data.shape[1]  # and no shuffle of a few numbers
    return bool(is_sparse_choice and _share_recurring(data, other) > _RECURRING)


def _may_list(table: Table, truth: Table) -> bool:
    """A map of whole numbers has no number twice either, but it shares none with the true lists."""
    if table.shape[1] >= _NARROWEST or is_sparse(truth.values) or len(table) != len(truth):
        return table.shape[1] >= _NARROWEST
    return _share_recurring(truth, table) > _RECURRING


def _share_recurring(truth: Table, other: Table) -> float:
    """Of the other's first column, in the same row of the truth."""
    return float(np.mean((truth.values[:_ROWS] == other.values[:_ROWS, :1]).any(axis=1)))


def _are_mutual(table: Table) -> bool:
    """Near neighbours often list each other, which coordinates do by chance alone."""
    ids, rows = table.values, np.arange(min(len(table), _ROWS))
    listed = np.nan_to_num(ids[rows, min(1, table.shape[1] - 1)]).astype(np.int64)
    lists_back = (ids[listed.clip(0, len(table) - 1)] == rows[:, None]).any(axis=1)
    return bool(
        1 < table.shape[1] < len(table) / 20 and np.mean(lists_back & (listed != rows)) > 0.2
    )


def _is_graph(table: Table, n_points: int) -> bool:
    """Square, with about as many entries in each row, and none for the row itself."""
    lengths = np.diff(table.values.tocsr().indptr)
    is_even = np.mean(abs(lengths - np.median(lengths)) <= 1) > 0.9 and lengths.max() < n_points - 1
    return bool(table.shape == (n_points,) * 2 and is_even and not table.values.diagonal().any())


def _are_ids(table: Table) -> bool:
    if table.distances or is_sparse(table.values):
        return False
    first = np.nan_to_num(np.asarray(table.values[:_ROWS], np.float64), nan=-1)
    return bool(np.all(first == np.rint(first)) and np.mean(first < -1) < 0.01)


def _are_distinct_ids(table: Table) -> bool:
    return _are_ids(table) and _repeats(sample := _sample(table)) <= len(sample) / 100


def _sample(table: Table) -> Array:
    step = 1 if table.values.size <= _VALUES else len(table) // _ROWS + 1
    return np.nan_to_num(np.asarray(table.values[::step], np.float64), nan=-1)


def _repeats(sample: Array) -> int:
    in_order = np.sort(sample, axis=1)
    return int(((np.diff(in_order) == 0) & (in_order[:, 1:] >= 0)).any(axis=1).sum())
