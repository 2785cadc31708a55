"""The one function of the engine: some rows -> a tally for each embedding.

Everything else only chooses rows and schedules `Job.tally`. See docs/engine.md.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.engine.by_sorting import VALUES, order_by_distance
from corank._core.engine.kernels.sorting import index_type
from corank._core.engine.mirror import Mirror
from corank._core.engine.request import Request
from corank._core.engine.search import can_count, search_for
from corank._core.engine.search.swept import ListSearch, PaddedSearch, Search, SortedSearch
from corank._core.engine.sources import source_for
from corank._core.engine.sources.base import DistanceSource, ListSource
from corank._core.engine.tally import Tally, compose, count_alike, invert
from corank._core.engine.threads import Scratch, in_order, split, stop_if_asked
from corank._core.spaces.spaces import Space, all_have_distances

BLOCK_PAIRS = 24 << 20  # the pairs in a large block of sorted rows, about 17 bytes each
_SMALL_BLOCK_PAIRS = 3 << 19  # in a smaller one, the calls between kernels begin to show
SORT_COST = 8.0  # nanoseconds for a pair in one space, beside measuring it
_CHUNK_TIME = 0.25e9
_FEWEST_ROWS = 24  # or making and merging its tally would rival ranking its rows


class RankedBlock(NamedTuple):
    """Some rows in the data and in one embedding."""

    l_of_k: Array
    k_of_l: Array
    ties: Array  # each row's, in both spaces
    nearest: tuple[Array, Array]  # each row's points from rank 1 on, in both spaces


class Job:
    def __init__(
        self, spaces: list[Space], request: Request, sources: list[DistanceSource] | None = None
    ) -> None:
        """Prepare a source and a search for each space. The data's space comes first."""
        self.spaces = spaces
        self.request = request
        self._scratch = Scratch()
        self.sources = sources or [source_for(space) for space in spaces]
        self._mirrors = [Mirror() for _ in self.sources]
        self._searches = list(map(self._search, self.sources))

    def _search(self, source: DistanceSource) -> Search:
        return search_for(source, self.request.n_planned or self.request.population)

    def __reduce__(self) -> tuple[type, tuple[list[Space], Request]]:
        """Pickle only the input. Each worker prepares it for its own processor."""
        return Job, (self.spaces, self.request)

    def __sizeof__(self) -> int:
        """About the bytes that a worker prepares of the spaces.

        This is for Dask, which moves small things freely.
        """
        return sum(map(size_of, self.spaces))

    @property
    def _counts(self) -> bool:
        request = self.request
        is_simple = request.up_to_k is not None and request.ties.is_by_index
        return is_simple and can_count(self.sources, request.depth)

    @property
    def block_rows(self) -> int:
        """The rows in a block: enough to pay for reading the data, few enough for the cache."""
        if self._counts:
            return self._searches[0].block_rows
        n = self.request.n
        step = max(source.fewest_rows for source in self.sources)
        is_narrow = max(source.cost for source in self.sources) < 16
        wanted = min(max(_SMALL_BLOCK_PAIRS // n, 48), 192) if is_narrow else 192
        # Wide data is packed again for each block, so a block may take a third of its memory.
        rows = min(wanted, max(BLOCK_PAIRS // n, (self.spaces[0].n_features or 0) // 12))
        return max(rows // step, 1) * step

    @property
    def chunk_rows(self) -> int:
        """Rows of one task for a thread."""
        n = self.request.n
        block = self.block_rows
        if self._counts:
            return block
        in_time = _CHUNK_TIME / (n * sum(source.cost + SORT_COST for source in self.sources))
        # Making and merging a chunk's tally should not cost more than its rows.
        balanced = max(n // 48, self.request.corner // 4)
        return block * max(int(min(max(in_time, _FEWEST_ROWS), balanced)) // block, 1)

    def prepare(self, threads: int) -> None:
        """Let each thread build another space's search."""
        if self._counts and all_have_distances(self.spaces):
            list(in_order(lambda search: search.prepare(), self._searches, threads))

    def tally(self, rows: Array) -> list[Tally]:
        tallies = [Tally.empty(self.request, len(rows)) for _ in self.sources[1:]]
        route = self._by_counting if self._counts else self._by_sorting
        for block in split(rows, self.block_rows):
            alike = None  # in the data, which all embeddings share, unless lists reorder its ties
            for tally, ranked in zip(tallies, route(self.request.places_of(block)), strict=True):
                stop_if_asked()
                tally.add_rows(self.request, *ranked[:3], self._scratch)
                if self.request.classes is not None and (alike is None or self._counts):
                    alike = count_alike(self.request, block, ranked.nearest[0])
                tally.add_neighbours(self.request, block, ranked.nearest, alike)
        return tallies

    def _by_sorting(self, rows: Array) -> Iterator[RankedBlock]:
        scratch = self._scratch
        n = self.request.n
        index = index_type(self.request.n)
        data = order_by_distance(self.sources[0], rows, scratch, "data", self._mirrors[0])
        data.break_ties(rows, self.request.ties, 0, data, is_map=False)
        data_ties = data.count_ties(self.request.depth + 1)
        k_of_point = scratch.array("ranks", (len(rows), n), index)
        invert(data.points, k_of_point)
        for place, source in enumerate(self.sources[1:], 1):
            embedding = order_by_distance(source, rows, scratch, "embedding", self._mirrors[place])
            is_map = self.spaces[place].info.is_map
            embedding.break_ties(rows, self.request.ties, place, data, is_map=is_map)
            # The distances have served, so the tables take their place.
            l_of_k, k_of_l = scratch.array(VALUES, (2, len(rows), n - 1), index)
            compose(k_of_point, embedding.points, l_of_k, k_of_l)
            ties = embedding.count_ties(self.request.depth + 1)
            nearest = data.points[:, 1:], embedding.points[:, 1:]
            yield RankedBlock(l_of_k, k_of_l, np.column_stack([data_ties, ties]), nearest)

    def _by_counting(self, rows: Array) -> Iterator[RankedBlock]:
        scratch = self._scratch
        data, *embeddings = self._searches
        index = index_type(self.request.n)
        k = self.request.depth
        in_embeddings = [search.nearest(rows, k, scratch) for search in embeddings]
        # One pass over the data serves its own neighbours and those of every embedding.
        chosen = np.hstack([nearest_found.points for nearest_found in in_embeddings])
        in_data, ranks = data.find(rows, k, chosen, scratch)
        data_ranks = np.hsplit(ranks, len(embeddings))

        for search, nearest_found, k_of_l in zip(
            embeddings, in_embeddings, data_ranks, strict=True
        ):
            l_of_k = search.ranks(rows, in_data.points, scratch)
            ties = np.column_stack([in_data.tied.sum(axis=1), nearest_found.tied.sum(axis=1)])
            nearest = (
                np.ascontiguousarray(in_data.points),
                np.ascontiguousarray(nearest_found.points),
            )
            yield RankedBlock(l_of_k.astype(index), k_of_l.astype(index, order="C"), ties, nearest)


def size_of(space: Space) -> int:
    parts = (part.data if is_sparse(part) else part for part in space.parts)
    return sum(int(getattr(part, "nbytes", 0)) for part in parts)


class ListJob(Job):
    """A job in which some spaces are lists of neighbours.

    Lists cannot be sorted, so every space is asked for its nearest and for chosen ranks.
    """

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

    def _by_counting(self, rows: Array) -> Iterator[RankedBlock]:
        data, *embeddings = self._searches
        for search, ranked in zip(embeddings, super()._by_counting(rows), strict=True):
            if isinstance(search, ListSearch) and not isinstance(data, ListSearch):
                ranked = self._with_ties_in_favour(rows, search, ranked)
            in_data, listed = ranked.nearest
            yield ranked._replace(nearest=(in_data, listed.clip(min=0)))  # as indices, they must do

    def _with_ties_in_favour(
        self, rows: Array, search: ListSearch, ranked: RankedBlock
    ) -> RankedBlock:
        """Reorder the data's ties to follow the list, and rank the block again.

        So an answer as near as a true neighbour is a hit.
        """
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
        return RankedBlock(l_of_k, ranks.astype(k_of_l.dtype), ranked.ties, (nearest, listed))
