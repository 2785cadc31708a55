"""Queries that are rows of the data. Each would find itself in any embedding, even in noise."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.text import count
from corank._spaces.lists import without_own_points
from corank._spaces.spaces import ListSpace, PointSpace, Space, has_rows

_FEW = 0.25  # of the queries may equal a point and still be real queries, which keep that hit
_DIRECTIONS = 8  # along which rows are compared
_ROUNDING = 1e-3  # of the typical spacing of points; text files and float32 round by less


def leaving_out_own_rows(spaces: list[Space]) -> tuple[list[Space], list[str]]:
    """The spaces, in which each such query leaves out its own row; and a note, if any does."""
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
