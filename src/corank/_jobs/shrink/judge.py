"""The true neighbours of the queries, and where each variant ranks them."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array
from corank._base.text import quoted
from corank._compression import searching
from corank._compression.codec import Codec
from corank._engine.scratch import Scratch
from corank._engine.search.listed import places_in
from corank._measures.intervals import ENDLESS, margins
from corank._record.curve import Estimate
from corank._record.variants import Goal, Variant
from corank._spaces.spaces import PointSpace
from corank._spaces.validation import as_space

_LISTED = 100  # times K: how far a search of FAISS's is followed


class Judge:
    """A query that is one of the points leaves that point out."""

    def __init__(self, data: PointSpace, goal: Goal, threads: int) -> None:
        self._own, self._goal, self._threads = data.own_rows, goal, threads
        # Here it is taken out afterwards, since counting is faster than sorting.
        self._data = replace(data, own_rows=None)
        self._chosen = searching.nearest(self._data, goal.k + (self._own is not None), threads)
        if self._own is not None:  # each query's own point goes last
            order = np.argsort(self._chosen == self._own[:, None], axis=1, kind="stable")
            self._chosen = np.take_along_axis(self._chosen, order, axis=1)
            self._chosen[:, -1] = np.where(self._own < 0, self._chosen[:, -1], self._own)

    def variant(self, codec: Codec) -> Variant:
        codes, goal = codec.encode_all(self._data.values, self._threads), self._goal
        ranks = self._ranks(codec, codes)
        if self._own is not None:
            ranks = ranks[:, :-1] - ((ranks[:, -1:] < ranks[:, :-1]) & (self._own[:, None] >= 0))
        in_order = np.sort(ranks, axis=None)
        needed = in_order[np.searchsorted(np.arange(1, ranks.size + 1) / ranks.size, goal.target)]
        return Variant(
            name=codec.name,
            family=codec.family,
            precision=codec.precision,
            bytes=codes[0].nbytes,
            shared_bytes=codec.shared_bytes,
            recall=_recall(ranks, goal.k),
            rescored=None if goal.shortlist is None else _recall(ranks, goal.shortlist),
            shortlist=int(needed) if np.isfinite(needed) else None,
        )

    def _ranks(self, codec: Codec, codes: Array) -> Array:
        """Infinite beyond the end of a search's lists."""
        data, goal = self._data, self._goal
        if (searched := codec.searched(codes, data.queries)) is None:
            length = min(max(_LISTED * goal.k, goal.shortlist or 0) + 1, len(codes))
            lists = codec.search(codes, data.queries, length, self._threads)
            ranks = places_in(lists, self._chosen, len(codes) + 2, Scratch())
            return np.where(ranks > length, np.inf, ranks)
        points, queries = searched
        name = f"the variant {quoted(codec.name)}"
        queries = codes[self._own] if queries is None else queries
        space = as_space(points, queries, name)
        return searching.ranks_of(space, self._chosen, self._threads).astype(np.float64)


def _recall(ranks: Array, length: int) -> Estimate:
    found = ranks <= length
    value, reach = float(found.mean()), margins(found.mean(axis=1), ENDLESS, 0)
    return Estimate(value, reach.around(value), bool(reach.holds))
