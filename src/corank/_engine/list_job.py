"""The job of a run in which some spaces are given lists of neighbours."""

from collections.abc import Iterator

import numpy as np

from corank._base.arrays import Array
from corank._engine.job import Job, Ranked
from corank._engine.near_job import NearJob
from corank._engine.request import Request
from corank._engine.search import Search, can_count
from corank._engine.search.listed import ListSearch, PaddedSearch, SortedSearch
from corank._engine.sources import DistanceSource, ListSource
from corank._spaces.spaces import Space, all_have_distances


def job_for(spaces: list[Space], request: Request, sources: list[DistanceSource]) -> Job:
    if request.estimates_far_ranks:
        return NearJob(spaces, request, sources)
    return (Job if all_have_distances(spaces) else ListJob)(spaces, request, sources)


class ListJob(Job):
    """Lists cannot be sorted, so every space is asked for its nearest and for chosen ranks."""

    def _search(self, source: DistanceSource) -> Search:
        if isinstance(source, ListSource):
            return ListSearch(source)
        if can_count([source], self.request.depth):
            return PaddedSearch(super()._search(source))
        return SortedSearch(source)

    @property
    def _counts(self) -> bool:
        return True

    @property
    def block_rows(self) -> int:
        return min(search.block_rows for search in self._searches)

    def _by_counting(self, rows: Array) -> Iterator[Ranked]:
        data, *embeddings = self._searches
        for search, ranked in zip(embeddings, super()._by_counting(rows), strict=True):
            if isinstance(search, ListSearch) and not isinstance(data, ListSearch):
                ranked = self._with_ties_in_favour(rows, search, ranked)
            in_data, listed = ranked.nearest
            yield ranked._replace(nearest=(in_data, listed.clip(min=0)))  # as indices, they must do

    def _with_ties_in_favour(self, rows: Array, search: ListSearch, ranked: Ranked) -> Ranked:
        """An answer as near as a true neighbour is a hit: the data's ties follow the list."""
        in_data, listed = ranked.nearest
        k = self.request.depth
        source = self.sources[0]
        k_of_l = ranked.k_of_l
        # The listed points come first, so that a stable sort prefers them.
        points = np.hstack([listed, in_data]).astype(np.int64)
        is_void = np.hstack([listed < 0, ranked.l_of_k <= k])  # none, or in both halves
        distances = source.pairs(np.repeat(rows, 2 * k), points.clip(min=0).ravel()).reshape(
            -1, 2 * k
        )
        is_within = (distances <= distances[:, -1:]) & ~is_void
        order = np.lexsort((distances, ~is_within), axis=1)
        nearest = np.take_along_axis(points, order[:, :k], axis=1)
        if np.array_equal(nearest, in_data):
            return ranked
        ranks = np.where(is_within[:, :k], np.argsort(order, axis=1)[:, :k] + 1, k_of_l)
        l_of_k = search.ranks(rows, nearest, self._scratch).astype(k_of_l.dtype)
        return Ranked(l_of_k, ranks.astype(k_of_l.dtype), ranked.ties, (nearest, listed))
