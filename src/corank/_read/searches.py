"""The signs that a table's rows list the ids of neighbours, and are no coordinates."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import Array, as_dense, is_sparse, row_blocks
from corank._core.checks import is_chosen
from corank._core.errors import InputError, option
from corank._core.measures.witness import is_clear, is_gain
from corank._core.spaces.lists import without_own_points
from corank._core.spaces.spaces import ListSpace, PointSpace, Space, has_rows
from corank._core.text import count
from corank._read.given import Input, Kind
from corank._read.table import Table, noted

# that are looked at: rows, if there are more values than these
_ROWS = 2000
_VALUES = 1 << 24
_FIRST_ROWS = 200  # that settle most tables quickly
_EXPECTED_REPEATS = 8  # rows that would hold a number twice, were they coordinates
_RECURRING = 0.3  # the share of first answers that must be among the true neighbours
_NARROWEST = 5  # columns of ids for queries. Fewer could be the axes of a map.

# that are measured
_MEASURED_ROWS = 200
_ANSWERS = 20

_FEW = 0.25  # of the queries may equal a point and still be real queries, which keep that hit
_DIRECTIONS = 8  # along which rows are compared
_ROUNDING = 1e-3  # of the typical spacing of points; text files and float32 round by less


def are_lists(table: Table, n_points: int) -> bool:
    """Whether a table holds lists of neighbours.

    Its format may say so, or its numbers span the points and no row has one twice.
    """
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


def counted_ids(table: Table, used: Iterable[Any]) -> Array | None:
    """The numbers in a column that counts the rows from 1, unless a 0 among `used` refutes that."""
    ids = own_ids(table)
    return None if ids is None or any(str(key) == "0" for key in used) else ids


def lists_own_ids(table: Table, data: Table) -> bool:
    """Whether a table lists the ids that name the data's rows.

    They must be far apart, so that no map would hit them by chance.
    """
    if not _are_distinct_ids(table) or table.shape[1] < _NARROWEST:
        return False
    if (ids := own_ids(data)) is None or ids.max() <= len(ids):
        return False
    return bool(np.isin(table.values[:_FIRST_ROWS], np.r_[ids, -1]).all())


def look_like_ids(table: Table) -> bool:
    """Whether a table looks like the indices of neighbours.

    They may count from 1, or count points that no input holds.
    """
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
    """Whether the data lists the true neighbours of queries.

    Such ids say nothing by themselves: they count the other's rows, or recur in it.
    """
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
    """Whether a table may list a search's answers to the queries of the true lists.

    A map of whole numbers has no number twice either, but it shares none with the true lists.
    """
    if not _are_distinct_ids(table):
        return False
    if table.shape[1] >= _NARROWEST:
        return True
    if not could_be_ids(truth) or len(table) != len(truth):
        return False
    return _share_recurring(truth, table) > _RECURRING


def could_be_ids(table: Table) -> bool:
    """Whether the first rows hold whole numbers, with -1 or NaN for none."""
    values = table.values
    if table.distances or is_sparse(values) or values.ndim != 2 or not values.size:
        return False
    for rows in (1, _FIRST_ROWS):  # the first row settles nearly all tables
        first = np.nan_to_num(np.asarray(values[:rows], np.float64), nan=-1)
        if np.any(first != np.rint(first)):
            return False
    return bool(np.mean(first < -1) < 0.01 and first.max() < 2.0**53)


def _avoids_repeats(sample: Array, n_points: float) -> bool:
    """Whether far fewer rows hold a number twice than would by chance."""
    width = sample.shape[1]
    expected = len(sample) * -np.expm1(-width * (width - 1) / 2 / n_points)
    return bool(expected >= _EXPECTED_REPEATS and _repeats(sample) <= expected / 4)


def _share_recurring(truth: Table, other: Table) -> float:
    """The share of the other's first column that is in the same row of the truth."""
    return float(np.mean((truth.values[:_ROWS] == other.values[:_ROWS, :1]).any(axis=1)))


def _are_mutual(table: Table) -> bool:
    """Whether many rows list each other, as near neighbours do.

    Coordinates do so by chance alone.
    """
    if table.shape[1] < 2:
        return False
    ids = table.values
    rows = np.arange(min(len(table), _ROWS))
    listed = np.nan_to_num(ids[rows, 1]).astype(np.int64)
    lists_back = (ids[listed.clip(0, len(table) - 1)] == rows[:, None]).any(axis=1)
    by_chance = (ids[np.roll(listed, 1).clip(0, len(table) - 1)] == rows[:, None]).any(axis=1)
    return is_clear(1.0 * (lists_back & (listed != rows)) - by_chance)


def _is_even_graph(table: Table, n_points: int) -> bool:
    """Whether it is square, with about as many entries in each row, and none on the diagonal."""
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


def with_ids_as_rows(inputs: list[Input], match: str) -> list[Input]:
    """Turn lists of the points' own ids into lists of row numbers.

    An index that was given ids returns those. Lists in row numbers stay as they are.
    """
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
        are_ids = _are_nearer(points, rows, answers)
        if are_ids is None:
            raise InputError(
                f"{lists.table.source} may list the ids of {points.table.source} or its row "
                "numbers, and neither gives nearer answers. For the ids use "
                f"{option('match', 'numbers')}, and for the row numbers "
                f"{option('match', 'position')}."
            )
        if not are_ids:
            return lists.noted("it lists row numbers, which give nearer answers than the ids would")
    table = noted(
        lists.table, f"it lists the ids of {points.table.source}, and not its row numbers"
    )
    return lists.with_table(replace(table, values=rows))


def _whole(values: Array) -> Array:
    """The ids as signed integers, with -1 for none."""
    if values.dtype in (np.uint32, np.uint64):
        return values.view(f"i{values.dtype.itemsize}")
    return np.nan_to_num(values, nan=-1).astype(np.int64)


def _are_nearer(points: Input, first: Array, second: Array) -> bool | None:
    """Whether the first lists hold nearer points, under the clearest metric. None if unclear."""
    if len(first) != len(points.rows.table):
        return False  # which is an error of its own
    ours = _distances(points, first)
    theirs = _distances(points, second)
    gains = (np.nan_to_num(np.sign(theirs[metric] - ours[metric])).ravel() for metric in ours)
    return is_gain(max(gains, key=lambda gain: abs(gain.mean())))


def _distances(points: Input, lists: Array) -> dict[str, Array]:
    """Measure the first lists under some metrics: [row, answer] -> a distance, or NaN for none."""
    lists = lists[:_MEASURED_ROWS, :_ANSWERS]
    values = points.table.values
    if points.kind is Kind.DISTANCES:
        given = values[np.arange(len(lists))[:, None], lists] if values.ndim == 2 else lists * 0
        return {"given": np.where(lists >= 0, given, np.nan)}

    def dense(block: Any) -> Array:
        rows = as_dense(block, np.float64)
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


def refuse_another_metric(data: Input, lists: Input) -> None:
    """Refuse lists in the order of another metric than the Euclidean, where the user chose none.

    An index returns its answers in the order of its own metric.
    """
    if data.kind is not Kind.POINTS or is_chosen(data.metric) or data.table.noted_metric:
        return
    if not could_be_ids(lists.table) or len(lists.table) != len(data.rows.table):
        return
    in_order = {}
    for metric, distances in _distances(data, _whole(lists.table.values[:_MEASURED_ROWS])).items():
        steps = np.diff(distances)
        in_order[metric] = np.sum(steps >= 0) / max(int(np.sum(~np.isnan(steps))), _ANSWERS)
    likely = max(in_order, key=in_order.__getitem__)
    if in_order[likely] > max(0.95, in_order["euclidean"] + 0.1):
        raise InputError(
            f"The answers in {lists.table.source} are in the order of the metric {likely}, and not "
            f"of Euclidean distance. Say which is to judge them: {option('metric', likely)} or "
            f"{option('metric', 'euclidean')}."
        )


def leaving_out_own_rows(spaces: list[Space]) -> tuple[list[Space], list[str]]:
    """Let queries that are rows of the data leave out their own row. Returns the spaces and notes.

    If only a few queries equal a point, they keep that hit.
    """
    measured = [space for space in spaces if has_rows(space) and space.queries is not None]
    if not measured:
        return spaces, []
    own = _equal_points(measured[:1])
    number = int(np.sum(own >= 0))
    total = len(own)
    if number == 0:
        return spaces, []
    if number <= _FEW * total:
        return spaces, [f"Of the {total:,} queries, {number:,} equal a point, and keep that hit."]
    if len(measured) > 1:  # among copies in the data, its own is the one that it equals everywhere
        everywhere = _equal_points(measured)
        own = np.where((everywhere >= 0) & (own >= 0), everywhere, own)
    note = (
        f"Of the {count(total, 'query')}, {number:,} are rows of the data. Each leaves out its own "
        "row, which it would find in any embedding."
    )
    return [_leaving_out(space, own) for space in spaces], [note]


def _leaving_out(space: Space, own: Array) -> Space:
    if isinstance(space, ListSpace):
        return without_own_points(space, own)
    assert isinstance(space, PointSpace)
    return replace(space, own_rows=own)


def _equal_points(spaces: list[PointSpace]) -> Array:
    """For each query, a point that it equals up to rounding in all these spaces, or -1."""
    from scipy.spatial import cKDTree

    n_points = spaces[0].values.shape[0]
    points, queries = np.split(np.hstack([_sketch(space) for space in spaces]), [n_points])
    spacing = n_points ** (-1 / min(spaces[0].n_features, _DIRECTIONS))
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    nearest = tree.query(queries, distance_upper_bound=_ROUNDING * spacing)[1]
    return np.where(nearest < n_points, nearest, -1)


def _sketch(space: PointSpace) -> Array:
    """The points and then the queries along a few random directions, in units of their spread."""
    directions = np.random.default_rng(0).normal(size=(space.n_features, _DIRECTIONS))
    parts = []
    for part in space.parts:
        for rows in row_blocks(part.shape[0], space.n_features, 1 << 22):
            parts.append(part[rows] @ (directions / space.n_features))
    sketch = np.concatenate(parts).astype(np.float64)
    if space.metric.angular:  # a query may have been scaled to unit length
        sketch /= np.maximum(abs(sketch).max(axis=1, keepdims=True), 1e-300)
    sketch = sketch / 2 - np.median(sketch[:10_000] / 2, axis=0)
    spread = np.median(abs(sketch[:10_000])) or abs(sketch).max() or 1
    with np.errstate(over="ignore"):
        return np.clip(sketch / spread, -1e100, 1e100)
