"""The true neighbours of the queries, and where each variant ranks them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from corank._base.arrays import Array
from corank._base.text import quoted
from corank._compression.codec import Codec
from corank._engine.queries import nearest, ranks_of
from corank._engine.scratch import Scratch
from corank._engine.search.listed import places_in
from corank._inputs.judgements import Judgements
from corank._measures.intervals import ENDLESS, margins
from corank._measures.relevance import gains_of, ideal_gains
from corank._record.curve import Estimate
from corank._record.relevance import Relevance
from corank._record.variants import Goal, Variant
from corank._spaces.spaces import Points, PointSpace, Space
from corank._spaces.validation import as_space

_LISTED = 100  # times K: how far a search of FAISS's is followed


class Judge:
    """Searches among these points. A query that is one of them leaves that point out."""

    def __init__(
        self, data: PointSpace, goal: Goal, threads: int, judgements: Judgements | None = None
    ) -> None:
        self._own = data.own_rows
        self._goal = goal
        self._threads = threads
        self._judgements = judgements
        # Here it is taken out afterwards, since counting is faster than sorting.
        self._data = replace(data, own_rows=None)
        self._chosen = self._own_last(
            nearest(self._data, goal.k + (self._own is not None), threads)
        )
        if self._own is not None:
            self._chosen[:, -1] = np.where(self._own < 0, self._chosen[:, -1], self._own)

    def among(self, rows: Array) -> "Judge":
        """For some of the points, rising, which include those that are queries."""
        data = self._data
        space = as_space(Points(data.values[rows], metric=data.metric.name), data.queries)
        assert isinstance(space, PointSpace)
        if self._own is not None:
            own = np.where(self._own < 0, -1, np.searchsorted(rows, self._own))
            space = replace(space, own_rows=own)
        return Judge(space, self._goal, self._threads)

    def variant(self, codec: Codec) -> Variant:
        codes = codec.encode_all(self._data.values, self._threads)
        goal = self._goal
        space = self._space_of(codec, codes)
        lists = None
        if space is None:
            length = min(max(_LISTED * goal.k, goal.shortlist or 0) + 1, len(codes))
            lists = codec.search(codes, self._data.queries, length, self._threads)
            ranks = places_in(lists, self._chosen, len(codes) + 2, Scratch())
            ranks = np.where(ranks > length, np.inf, ranks)
        else:
            ranks = ranks_of(space, self._chosen, self._threads).astype(np.float64)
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
            relevance=self._relevance(space, lists),
            aim=goal.aim,
        )

    def check_aim(self) -> None:
        if self._goal.aim != "recall":
            self._of_full_vectors.estimate(f"{self._goal.aim}_kept", self._goal.k)

    def _space_of(self, codec: Codec, codes: Array) -> Space | None:
        if (searched := codec.searched(codes, self._data.queries)) is None:
            return None
        points, queries = searched
        queries = codes[self._own] if queries is None else queries
        return as_space(points, queries, f"the variant {quoted(codec.name)}")

    def _own_last(self, lists: Array) -> Array:
        if self._own is None:
            return lists
        order = np.argsort(lists == self._own[:, None], axis=1, kind="stable")
        return np.take_along_axis(lists, order, axis=1)

    @cached_property
    def _of_full_vectors(self) -> Relevance:
        assert self._judgements is not None
        queries = np.unique(self._judgements.queries)
        k = self._goal.k
        gains = gains_of(self._judgements, self._chosen[queries, :k])
        return Relevance(queries, ideal_gains(self._judgements, k), gains, gains)

    def _relevance(self, space: Space | None, lists: Array | None) -> dict[str, Estimate]:
        """With a shortlist, after the original vectors have ranked it again."""
        if self._judgements is None:
            return {}
        goal = self._goal
        full = self._of_full_vectors
        length = goal.shortlist or goal.k
        if space is not None:
            lists = nearest(space, length + (self._own is not None), self._threads)
        assert lists is not None
        lists = self._own_last(lists)[:, :length]
        if goal.shortlist is not None:
            ranks = ranks_of(self._data, lists.clip(0), self._threads)
            order = np.argsort(np.where(lists < 0, np.inf, ranks), axis=1)
            lists = np.take_along_axis(lists, order, axis=1)
        gains = gains_of(self._judgements, lists[full.queries, : goal.k])
        return full._replace(in_embedding=gains).estimates(goal.k)


def _recall(ranks: Array, length: int) -> Estimate:
    found = ranks <= length
    value = float(found.mean())
    reach = margins(found.mean(axis=1), ENDLESS, 0)
    return Estimate(value, reach.around(value), bool(reach.holds))
