"""Whether a square table holds distances."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import is_sparse, row_blocks
from corank._base.text import count
from corank.io.source import Source
from corank.io.tables.column import counts_rows
from corank.io.tables.table import Table, noted

_SIMILARITIES = (
    "this square table looks like similarities, since each point is largest with itself. corank "
    "needs distances: save 1 minus the similarities, or another function that falls as they rise."
)


def settle_distances(table: Table, source: Source) -> Table:
    is_stated = source.overrides.distances
    if is_stated is None:
        _refuse_cut_square(table, source)
    if not (_holds_distances(table, source) if is_stated is None else is_stated):
        return table
    if len(table.shape) == 2 and table.shape[0] != table.shape[1]:
        raise source.error(
            f"it has {table.shape[0]:,} rows and {table.shape[1]:,} columns, "
            "but a distance matrix is square."
        )
    if is_stated and _are_similarities(table):
        raise source.error(_SIMILARITIES)
    if _same_names(table) and table.row_names != table.column_names:
        place = {name: c for c, name in enumerate(table.column_names or [])}
        order = [place[name] for name in table.row_names or []]
        table = noted(
            table,
            "columns put in the order of the rows",
            values=table.values[:, order],
            column_names=table.row_names,
        )
    return replace(table, distances=True)


def _are_similarities(table: Table) -> bool:
    """Each point is most like itself. A large constant on the diagonal only hides the point."""
    if len(table.shape) != 2 or len(table) < 3 or is_sparse(table.values):
        return False
    rows = np.arange(min(len(table), 200))
    own = rows
    if _same_names(table):
        own = np.array([(table.column_names or []).index(x) for x in (table.row_names or [])[:200]])
    corner = np.asarray(table.values[np.ix_(rows, own)], np.float64)
    diagonal = corner.diagonal()
    is_largest = np.mean(
        (diagonal > np.median(corner, axis=1)) & (diagonal >= corner.max(axis=1) - 1e-6)
    )
    is_hiding = diagonal.min() == diagonal.max() and diagonal[0] not in (1, 100)
    return bool(is_largest > 0.9 and not is_hiding)


def _same_names(table: Table) -> bool:
    rows = table.row_names
    columns = table.column_names
    return bool(
        rows
        and columns
        and set(rows) == set(columns)
        and len(set(rows)) == len(rows)
        and not counts_rows(rows)
    )


def _holds_distances(table: Table, source: Source) -> bool:
    values = table.values
    n = len(table)
    flag = source.overrides.flag
    if table.shape != (n, n) or n < 3 or is_sparse(values):
        return False
    named = _same_names(table)
    place = {name: c for c, name in enumerate(table.column_names or [])}
    own = [place[name] for name in table.row_names or []] if named else np.arange(n)
    diagonal = values[np.arange(n), own].astype(np.float64)
    rounding = 1e-6 * abs(float(values[0].max()))  # 1 - cosine leaves some on the diagonal
    zero_diagonal = bool(np.all(abs(diagonal) <= rounding))
    if named and zero_diagonal:
        return True
    if (
        _are_similarities(table)
        and (named or np.allclose(values[0], values[:, 0]))
        and np.count_nonzero(values[0]) > 1
    ):
        raise source.error(f"{_SIMILARITIES} If they are coordinates, give {flag('no-distances')}.")
    looks = "has the same names on both axes, but its diagonal is not zero"
    if not named:
        if not (zero_diagonal and values.min() >= -rounding):
            return False
        blocks = row_blocks(n, n, 1 << 22)
        if all(np.allclose(values[rows], values[:, rows].T, atol=rounding) for rows in blocks):
            return True
        looks = "has a zero diagonal, but is not symmetric"
    raise source.error(
        f"this square table {looks}. Say whether it holds distances with {flag('distances')} "
        f"or {flag('no-distances')}."
    )


def _refuse_cut_square(table: Table, source: Source) -> None:
    """Distances that have lost their last rows or columns would pass for coordinates."""
    if len(table.shape) < 2 or is_sparse(table.values) or table.columns_chosen:
        return
    rows, columns = table.shape
    side = min(table.shape)
    if rows == columns or side < 3 or 2 * side < max(table.shape):
        return
    corner = np.asarray(table.values[: min(side, 200), : min(side, 200)], np.float64)
    is_filled = corner.min() >= 0 and np.mean(corner > 0) > 0.5
    if is_filled and not corner.diagonal().any() and np.allclose(corner, corner.T):
        lost = count(abs(rows - columns), "column" if rows > columns else "row")
        raise source.error(
            f"it looks like a square of distances that lacks its last {lost}: it has {rows:,} rows "
            f"and {columns:,} columns. If these are coordinates, give "
            f"{source.overrides.flag('no-distances')}."
        )
