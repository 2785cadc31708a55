"""The signs that a table's rows list the ids of neighbours, and are no coordinates."""

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank.io.tables.table import Table

# that are looked at: rows, if there are more values than these
_ROWS = 2000
_VALUES = 1 << 24
_FIRST_ROWS = 200  # that settle most tables quickly
_EXPECTED_REPEATS = 8  # rows that would hold a number twice, were they coordinates
_RECURRING = 0.3  # the share of first answers that must be among the true neighbours
_NARROWEST = 5  # columns of ids for queries. Fewer could be the axes of a map.


def are_lists(table: Table, n_points: int) -> bool:
    """By its format; or since its numbers span the points, and no row has one twice."""
    if is_sparse(table.values):
        return not table.distances and (table.holds_lists or _is_even_graph(table, n_points))
    if not could_be_ids(table):
        return False
    first = np.asarray(table.values[:_FIRST_ROWS], np.float64)
    if _repeats(first) > len(first) / 2:  # as in counts and pixels
        return False
    if table.holds_lists:
        return True
    sample = _sample(table)
    spans = n_points / 2 <= np.quantile(sample, 0.99) <= n_points
    is_mutual = len(table) == n_points and _are_mutual(table)
    return bool(spans and (_avoids_repeats(sample, n_points) or is_mutual))


def own_ids(table: Table) -> Array | None:
    """The whole numbers that name a table's rows, unless they are its row numbers."""
    for keys in filter(None, [table.row_names, *table.other_keys]):
        if all(key.isascii() and key.isdecimal() and len(key) < 19 for key in keys):
            ids = np.array(keys, np.int64)
            if len(np.unique(ids)) == len(ids) and not np.array_equal(ids, np.arange(len(ids))):
                return ids
    return None


def lists_own_ids(table: Table, data: Table) -> bool:
    """Ids that are far apart, so that no map would hit them by chance."""
    if not _are_distinct_ids(table) or table.shape[1] < _NARROWEST:
        return False
    if (ids := own_ids(data)) is None or ids.max() <= len(ids):
        return False
    return bool(np.isin(table.values[:_FIRST_ROWS], np.r_[ids, -1]).all())


def look_like_ids(table: Table) -> bool:
    """They may count from 1, or count points that no input holds."""
    if not _are_distinct_ids(table) or table.shape[1] < 2:
        return False
    first = table.values[:_ROWS, 0]
    if np.mean(first - first.min() == np.arange(len(first))) > 0.9:  # each finds itself first
        return bool(table.values[:_ROWS].max() <= len(table))
    sample = _sample(table)
    # Each column of ids covers the whole range, which columns of measurements seldom all do.
    spans = np.ptp(sample, axis=0).min() > 0.6 * sample.max() >= 0.3 * len(table)
    return bool(spans and _avoids_repeats(sample, sample.max() + 1))


def are_truth(data: Table, other: Table, *, has_queries: bool) -> bool:
    """Of queries, whose ids say nothing by themselves: they count the other's rows, or recur."""
    if not _are_distinct_ids(data) or data.shape[1] < _NARROWEST:
        return False
    if len(data) != len(other):
        return has_queries and len(other) / 2 <= _sample(data).max() < len(other)
    has_titles = any(not name.isdecimal() for name in data.column_names or ())
    if has_titles or not _are_distinct_ids(other):
        return False
    is_sparse_choice = _sample(data).max() > 4 * data.shape[1]  # and no shuffle of a few numbers
    return bool(is_sparse_choice and _share_recurring(data, other) > _RECURRING)


def may_answer(table: Table, truth: Table) -> bool:
    """A map of whole numbers has no number twice either, but it shares none with the true lists."""
    if not _are_distinct_ids(table):
        return False
    if table.shape[1] >= _NARROWEST:
        return True
    if not could_be_ids(truth) or len(table) != len(truth):
        return False
    return _share_recurring(truth, table) > _RECURRING


def could_be_ids(table: Table) -> bool:
    """Whole numbers, with -1 or NaN for none."""
    values = table.values
    if table.distances or is_sparse(values) or values.ndim != 2 or not values.size:
        return False
    for rows in (1, _FIRST_ROWS):  # the first row settles nearly all tables
        first = np.nan_to_num(np.asarray(values[:rows], np.float64), nan=-1)
        if np.any(first != np.rint(first)):
            return False
    return bool(np.mean(first < -1) < 0.01 and first.max() < 2.0**53)


def _avoids_repeats(sample: Array, n_points: float) -> bool:
    """Far fewer rows hold a number twice than would by chance."""
    width = sample.shape[1]
    expected = len(sample) * -np.expm1(-width * (width - 1) / 2 / n_points)
    return bool(expected >= _EXPECTED_REPEATS and _repeats(sample) <= expected / 4)


def _share_recurring(truth: Table, other: Table) -> float:
    """Of the other's first column, in the same row of the truth."""
    return float(np.mean((truth.values[:_ROWS] == other.values[:_ROWS, :1]).any(axis=1)))


def _are_mutual(table: Table) -> bool:
    """Near neighbours often list each other, which coordinates do by chance alone."""
    if not 1 < table.shape[1] < len(table) / 20:
        return False
    ids = table.values
    rows = np.arange(min(len(table), _ROWS))
    listed = np.nan_to_num(ids[rows, 1]).astype(np.int64)
    lists_back = (ids[listed.clip(0, len(table) - 1)] == rows[:, None]).any(axis=1)
    return bool(np.mean(lists_back & (listed != rows)) > 0.2)


def _is_even_graph(table: Table, n_points: int) -> bool:
    """Square, with about as many entries in each row, and none for the row itself."""
    if table.shape != (n_points, n_points):
        return False
    lengths = np.diff(table.values.tocsr().indptr)
    is_even = np.mean(abs(lengths - np.median(lengths)) <= 1) > 0.9
    is_partial = lengths.min() > 1 and lengths.max() < n_points - 1
    return bool(is_even and is_partial and not table.values.diagonal().any())


def _are_distinct_ids(table: Table) -> bool:
    if not could_be_ids(table):
        return False
    first = np.asarray(table.values[:_FIRST_ROWS], np.float64)
    return _repeats(first) <= len(first) / 100


def _sample(table: Table) -> Array:
    step = 1 if table.values.size <= _VALUES else len(table) // _ROWS + 1
    return np.nan_to_num(np.asarray(table.values[::step], np.float64), nan=-1)


def _repeats(sample: Array) -> int:
    in_order = np.sort(sample, axis=1)
    return int(((np.diff(in_order) == 0) & (in_order[:, 1:] >= 0)).any(axis=1).sum())
