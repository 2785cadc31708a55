"""Which of a command's files hold lists of neighbours."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank.io.tables.table import Table, noted

_ROWS = 2000  # that are looked at
_EXPECTED_REPEATS = 8  # rows that would hold a number twice, were they coordinates


def settle_lists(
    data: Table, embeddings: list[Table], stated: tuple[bool | None, bool | None], *, asked: bool
) -> list[Table]:
    """All tables, with `_holds_lists` decided. `stated` has the two flags; `asked`, --queries."""

    def settled(table: Table, is_stated: bool | None, guess: bool, flag: str) -> Table:
        if is_stated is None and guess:
            note = f"taken for lists of neighbours (--no-{flag} says otherwise)"
            return noted(table, note, _holds_lists=True)
        if is_stated:
            return noted(table, "lists of neighbours", _holds_lists=True)
        return replace(table, _holds_lists=False)

    data = settled(data, stated[0], _is_lists(data, len(data)), "neighbours")
    tables = [data]
    for table in embeddings:
        answers_queries = asked and len(table) != len(data) and not data._holds_lists
        meets_lists = data._holds_lists and not is_sparse(table.values) and _are_ids(table)
        guess = (
            _is_lists(table, len(data))
            or (answers_queries and _are_ids(table))
            or (meets_lists and _repeats(table) <= len(_sample(table)) / 100)
        )
        tables.append(settled(table, stated[1], guess, "embedding-neighbours"))
    return tables


def _is_lists(table: Table, n_points: int) -> bool:
    """By its format; or since its numbers span the points, and no row has one twice."""
    if table.distances:
        return False
    if is_sparse(table.values):
        return table._holds_lists or _is_graph(table, n_points)
    if not _are_ids(table):
        return False
    sample, width = _sample(table), table.shape[1]
    expected = len(sample) * -np.expm1(-width * (width - 1) / 2 / n_points)
    if table._holds_lists:
        return _repeats(table) <= len(sample) / 2
    spans = n_points / 2 <= np.quantile(sample, 0.99) <= n_points
    return bool(spans and expected >= _EXPECTED_REPEATS and _repeats(table) <= expected / 4)


def _is_graph(table: Table, n_points: int) -> bool:
    """Square, with about as many entries in each row, and none for the row itself."""
    lengths = np.diff(table.values.tocsr().indptr)
    is_even = np.mean(abs(lengths - np.median(lengths)) <= 1) > 0.9 and lengths.max() < n_points - 1
    return bool(table.shape == (n_points,) * 2 and is_even and not table.values.diagonal().any())


def _sample(table: Table) -> Array:
    rows = (
        slice(None) if table.values.size <= 1 << 24 else slice(None, None, len(table) // _ROWS + 1)
    )
    return np.asarray(table.values[rows], np.float64)


def _are_ids(table: Table) -> bool:
    if is_sparse(table.values):  # a graph from the queries to the points
        return table.shape[0] < table.shape[1]
    first = np.asarray(table.values[:_ROWS], np.float64)
    return bool(
        not table.distances and np.all(first == np.rint(first)) and np.mean(first < -1) < 0.01
    )


def _repeats(table: Table) -> int:
    in_order = np.sort(_sample(table), axis=1)
    return int(((np.diff(in_order) == 0) & (in_order[:, 1:] >= 0)).any(axis=1).sum())
