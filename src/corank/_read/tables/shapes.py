"""Whether a square table holds distances, and which columns are a map's axes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from corank._core.arrays import is_sparse, row_blocks
from corank._core.errors import InputError
from corank._core.text import count, some, visible
from corank._read.source import Overrides, Source
from corank._read.table import About, Note, Table, noted, take_columns
from corank._read.tables.cells import counts_rows

_SIMILARITIES = (
    "this square table looks like similarities, since each point is largest with itself. corank "
    "needs distances: save 1 minus the similarities, or another function that falls as they rise."
)

_SURE = r"umap|(?:t|vi|bh|opt|fit|h)[-_. ]?sne(?!w)|pacmap|localmap|trimap|densmap|isomap|largevis"
_METHOD = re.compile(
    rf"({_SURE})|embedsom|diff(?:usion)?_?map|draw_graph|graph_f[ar]|force_?atlas|nmds"
    r"|(?<![a-z])(?:phate|lle|mde|ivis)(?![a-w])"
)
_AXIS = re.compile(r"[0-9]+|(?<![a-z])[abcxyz](?![a-z])")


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
    return replace(table, distances=True, may_be_points=is_stated is None)


def _are_similarities(table: Table) -> bool:
    """Whether a square table is largest on its diagonal, as similarities are.

    A large constant on the diagonal only hides each point from itself.
    """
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
        raise source.error(
            f"{_SIMILARITIES} If they are coordinates, give {flag('distances', False)}."
        )
    looks = "has the same names on both axes, but its diagonal is not zero"
    if not named:
        if not (zero_diagonal and values.min() >= -rounding):
            return False
        blocks = row_blocks(n, n, 1 << 22)
        if all(np.allclose(values[rows], values[:, rows].T, atol=rounding) for rows in blocks):
            return True
        looks = "has a zero diagonal, but is not symmetric"
    raise source.error(
        f"this square table {looks}. Say whether it holds distances with {flag('distances', True)} "
        f"or {flag('distances', False)}."
    )


def _refuse_cut_square(table: Table, source: Source) -> None:
    """Refuse distances that have lost their last rows or columns.

    They would pass for coordinates.
    """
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
            f"{source.overrides.flag('distances', False)}."
        )


def find_maps(names: Sequence[object]) -> list[list[int]]:
    """The columns of each nonlinear map, by their names: tSNE_1, UMAP2, x_umap, phate.x."""
    maps: dict[str, list[int]] = {}
    is_sure = {}
    for c, name in enumerate(str(name).lower() for name in names):
        if (method := _METHOD.search(name)) is None:
            continue
        rest = f"{name[: method.start()]} {name[method.end() :]}"
        if _AXIS.search(rest) or not rest.strip():  # pandas reads two UMAP as UMAP and UMAP.1
            family = method[0] + re.sub(r"[\W_]", "", _AXIS.sub("", rest))
            maps.setdefault(family, []).append(c)
            is_sure[family] = bool(method[1] and rest.strip())
    # One column may be a gene, such as Mde2.
    return [axes for family, axes in maps.items() if len(axes) > 1 or is_sure[family]]


def map_axes(names: Sequence[object]) -> list[int]:
    """The positions of all columns that belong to a map, unless there are no others."""
    axes = sorted(c for own in find_maps(names) for c in own)
    return axes if len(axes) < len(names) else []


def without_maps(data: Table) -> Table:
    """Leave out the data's columns that are named as a map's axes.

    With a map's own columns in the data, even noise would score well.
    """
    names = data.column_names or []
    if data.columns_chosen or data.distances or not (axes := map_axes(names)):
        return data
    note = Note(
        f"left out as a map's own columns: {some((names[c] for c in axes), 6)}",
        About.LEFT_OUT,
        advice=f"to keep them, name all the coordinates with {Overrides().flag('columns')}",
    )
    return take_columns(data, [c for c in range(len(names)) if c not in axes], note)


def only_the_map(embedding: Table) -> Table:
    """Keep only a map's axes, where other numbers, such as a cell's counts, stand beside them."""
    names = embedding.column_names or []
    if embedding.columns_chosen or embedding.distances:
        return embedding
    maps = [axes for axes in find_maps(names) if len(axes) > 1]
    if len(maps) > 1:
        choices = [",".join(names[c] for c in axes) for axes in maps]
        raise InputError(
            f"{embedding.source} holds more than one map. Choose among {some(choices, 9)}, "
            f"as in {embedding.source}::{visible(choices[0])}"
        )
    axes = maps[0] if maps else []
    if len(axes) in (0, len(names)):
        return embedding
    others = some((name for c, name in enumerate(names) if c not in axes), 6)
    advice = f"{Overrides(of_embedding=True).flag('columns')} chooses otherwise"
    note = Note(f"left out beside the map's axes: {others}", advice=advice)
    return replace(take_columns(embedding, axes, note), columns_chosen=True)
