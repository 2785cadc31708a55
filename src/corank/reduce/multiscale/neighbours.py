"""The nearest neighbours within some rows. Very many rows are searched a cell at a time."""

from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._engine.lengths import Lengths
from corank._engine.threads import in_order
from corank._spaces.spaces import has_rows

LISTED = 64  # the most that the engine finds without a sort
EXACT_UP_TO = 100_000
# the most points of a cell, and how often the rows are cut into cells
CELL = 16_000
CUTS = 6


class Lists(NamedTuple):
    """[row, rank - 1]. Points are positions among the rows that were searched."""

    points: Array
    distances: Array


def nearest_among(lengths: Lengths, rows: Array, rng: np.random.Generator, threads: int) -> Lists:
    """Exact up to EXACT_UP_TO rows. Beyond, the best that several ways of cutting them find."""
    k = min(LISTED, len(rows) - 1)
    if len(rows) <= EXACT_UP_TO:
        return _exact(lengths, rows, k, threads)
    best = Lists(np.zeros((len(rows), k), np.uint32), np.full((len(rows), k), np.inf, np.float32))

    def improve(cell: Array) -> None:
        found = _exact(lengths, rows[cell], k, 1)
        points = np.hstack([best.points[cell], cell[found.points]])
        distances = np.hstack([best.distances[cell], found.distances])
        best.points[cell], best.distances[cell] = _nearest_distinct(points, distances, k)

    for _ in range(CUTS):
        list(in_order(improve, _cells(lengths, rows, rng), threads))
    return best


def _exact(lengths: Lengths, rows: Array, k: int, threads: int) -> Lists:
    if has_rows(lengths.space):
        own = Lengths(lengths.space.of_rows(rows))
        points, distances = own.nearest(k, threads)
        return _nearest_distinct(points, distances * (own.scale / lengths.scale), k)

    def select(block: Array) -> Lists:
        tile = lengths.tile(rows[block])[:, rows]
        tile[np.arange(len(block)), block] = np.inf
        points = np.argpartition(tile, k - 1)[:, :k]
        return _nearest_distinct(points, np.take_along_axis(tile, points, axis=1), k)

    parts = in_order(select, lengths.blocks(np.arange(len(rows))), threads)
    return Lists(*map(np.vstack, zip(*parts, strict=True)))


def _nearest_distinct(points: Array, distances: Array, k: int) -> Lists:
    """Each row's k nearest in order, with a point that it lists twice taken once."""
    # The bits of a positive float32 sort as it does, so one sort orders both.
    bits = np.abs(distances, dtype=np.float32).view(np.uint32)
    keys = np.sort(bits.astype(np.uint64) << 32 | points.astype(np.uint64))
    keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = np.iinfo(np.uint64).max
    keys = np.sort(keys)[:, :k]
    return Lists(keys.astype(np.uint32), (keys >> 32).astype(np.uint32).view(np.float32))


def _cells(lengths: Lengths, rows: Array, rng: np.random.Generator) -> list[Array]:
    """Cut again and again between two random points. That needs no coordinates."""
    cells = []
    pending = [np.arange(len(rows))]
    while pending:
        cell = pending.pop()
        if len(cell) <= CELL:
            cells.append(np.sort(cell))
            continue
        first, second = (
            lengths.between(np.full(len(cell), pivot), rows[cell])
            for pivot in rng.choice(rows[cell], 2, replace=False)
        )
        cut = np.clip(np.count_nonzero(first < second), len(cell) // 4, 3 * len(cell) // 4)
        pending += np.split(cell[np.argsort(first - second, kind="stable")], [cut])
    return cells
