"""The searches of a run that has given lists of neighbours.

A point that a list lacks gets the last rank. That is right for every criterion which only asks
whether it is among the first K; `_run/depth.py` drops the others.
"""

from functools import partial

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels.jit import kernel
from corank._engine.routes.by_sorting import Ordered, order_by_distance
from corank._engine.scratch import Scratch
from corank._engine.search.swept import Found, Search
from corank._engine.sources import ListSource

# in a block of rows
_ENTRIES = 1 << 19
_SORTED_PAIRS = 12 << 20


class ListSearch(Search):
    source: ListSource

    @property
    def block_rows(self) -> int:
        """A block's tally has an entry for each point, which should not outweigh its lists."""
        return max(max(_ENTRIES, self.source.n) // self.source.space.values.shape[1], 1)

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        lists = self.source.lists(rows)
        nearest = Ordered(lists[:, :k], np.zeros((len(rows), k), np.bool_))
        return Found(nearest, places_in(lists, chosen, self.source.n, scratch))


class SortedSearch(Search):
    """For lists that are longer than counting serves, and for spaces that cannot be counted."""

    @property
    def block_rows(self) -> int:
        return min(max(_SORTED_PAIRS // self.source.n, self.source.fewest_rows), 192)

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        points, tied = order_by_distance(self.source, rows, scratch, "data")
        nearest = Ordered(points[:, 1 : k + 1].astype(np.int64), tied[:, 1 : k + 1].copy())
        return Found(nearest, places_in(points[:, 1:], chosen, self.source.n, scratch))


class PaddedSearch(Search):
    """Another search, which is kept from the -1 of short lists."""

    def __init__(self, search: Search) -> None:
        self.source = search.source
        self._search = search

    @property
    def block_rows(self) -> int:
        return self._search.block_rows

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        if not (is_none := chosen < 0).any():
            return self._search.find(rows, k, chosen.astype(np.int64), scratch)
        nearest = self._search.nearest(rows, k, scratch)
        ranks = self._search.ranks(rows, np.where(is_none, nearest.points[:, :1], chosen), scratch)
        return Found(nearest, np.where(is_none, self.source.n - 1, ranks))


def places_in(lists: Array, chosen: Array, n: int, scratch: Scratch) -> Array:
    """The place of each of chosen[r] in lists[r], from 1; n - 1 for a point that is not there."""
    places = np.empty(chosen.shape, np.int32)
    if chosen.size:
        table = scratch.keep("places", partial(np.zeros, n, np.int32))
        as_ids = partial(np.ascontiguousarray, dtype=np.int32)
        _look_up(as_ids(lists), as_ids(chosen), table, places)
    return places


@kernel
def _look_up(lists: Array, chosen: Array, table: Array, places: Array) -> None:
    """`table` is all zeros, before and after."""
    for r in range(len(lists)):
        for place, point in enumerate(lists[r]):
            if point >= 0:
                table[point] = place + 1
        for t, point in enumerate(chosen[r]):
            place = table[point] if point >= 0 else 0
            places[r, t] = place if place else len(table) - 1
        for point in lists[r]:
            table[max(point, 0)] = 0
