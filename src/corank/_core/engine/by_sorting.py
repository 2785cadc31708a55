"""The route for all K: sort each row, and let the canonical formula decide what is too close."""

from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import ordering, tiles
from corank._core.engine.kernels.sorting import index_type
from corank._core.engine.mirror import Mirror
from corank._core.engine.request import TieRule, move_last, unshared_ties
from corank._core.engine.sources.base import DistanceSource, TileKernel
from corank._core.engine.threads import Scratch

VALUES = "values"  # the scratch buffer that holds distances until they are sorted
_DOUBTFUL_SHARE = 32  # with more than one doubt in this many ranks, measuring again is faster
_DISTRUST = 16


class Ordered(NamedTuple):
    points: Array  # [row, k]: the point of rank k
    tied: Array  # [row, k]: whether rank k is as far as rank k - 1

    def count_ties(self, columns: int) -> Array:
        counts = np.empty(len(self.tied), np.int64)
        ordering.count_marks(self.tied.view(np.uint8), columns, counts)
        return counts

    def break_ties(
        self, rows: Array, rule: TieRule, place: int, data: "Ordered", *, is_map: bool
    ) -> None:
        """Shuffle the ties in place, if the rule asks for that.

        `place` is the number of this space, and that of the data is 0.
        """
        if rule.is_random:
            ordering.shuffle_ties(self.points, self.tied, rows, rule.key(is_data=place == 0))
        elif place in rule.shuffled:
            tied = unshared_ties(self, data, is_map=is_map)
            ordering.shuffle_ties(self.points, tied, rows, rule.key(is_data=False))


def order_by_distance(
    source: DistanceSource, rows: Array, scratch: Scratch, name: str, mirror: Mirror | None = None
) -> Ordered:
    """Order all points by their distance from each row.

    The result stays in the scratch buffers called `name`.
    """
    result = _order(source, rows, scratch, name, mirror)
    if source.own_rows is not None:
        move_last(*result, source.own_rows[rows - (source.n - 1)])
    return result


def _order(
    source: DistanceSource, rows: Array, scratch: Scratch, name: str, mirror: Mirror | None
) -> Ordered:
    shape = (len(rows), source.n)
    result = Ordered(
        scratch.array(f"{name} order", shape, index_type(source.n)),
        scratch.array(f"{name} ties", shape, np.bool_),
    )
    tile_kernel = source.exact if source.distrust > 0 else source.screen(np.float64)
    source.distrust -= 1  # threads race here, but only the speed depends on it
    _sort(source, tile_kernel, rows, scratch, result, mirror)
    if tile_kernel.decisive or not result.tied.any():
        return result

    failed = _settle_doubts(source, rows, scratch, result)
    if failed.any():
        again = Ordered(result.points[failed], result.tied[failed])
        _sort(source, source.exact, rows[failed], scratch, again)
        result.points[failed], result.tied[failed] = again
        if failed.mean() > 0.5:
            source.distrust = _DISTRUST
    return result


def _sort(
    source: DistanceSource,
    tile_kernel: TileKernel,
    rows: Array,
    scratch: Scratch,
    out: Ordered,
    mirror: Mirror | None = None,
) -> None:
    shape = (tiles.round_up(len(rows), tiles.ROWS), tiles.round_up(source.n))
    values = scratch.array(VALUES, shape, np.float64)
    probe = tile_kernel.probe(rows)
    if mirror is not None and mirror.pays(source, tile_kernel, rows):
        mirror.fill(tile_kernel, probe, source.n, values)
    else:
        tile_kernel.fill(probe, 0, source.n, values)
    space = scratch.keep("sort", lambda: ordering.OrderSpace.for_length(source.n))
    close = out.tied.view(np.uint8)
    ordering.order_rows(
        values, source.own(rows), probe.absolute, tile_kernel.relative, out.points, close, space
    )


def _settle_doubts(source: DistanceSource, rows: Array, scratch: Scratch, result: Ordered) -> Array:
    """Turn the marks of close ranks into marks of ties. Returns the rows that have too many."""
    failed = np.zeros(len(rows), np.bool_)
    places = scratch.array("doubts", (len(rows) * (source.n // _DOUBTFUL_SHARE + 8),), np.int64)
    close = result.tied.view(np.uint8)
    places = places[: ordering.list_doubts(result.points, close, source.twins, places, failed)]
    if len(places):
        points = result.points.reshape(-1)
        tied = result.tied.reshape(-1)
        candidates = points[places]
        runs = np.cumsum(~tied[places])
        distances = source.pairs(rows[places // source.n], candidates)
        order = np.lexsort((candidates, distances, runs))
        points[places] = candidates[order]
        tied[places[1:]] &= np.diff(distances[order]) == 0
    return failed
