"""Up to some K on a GPU, without a sort: the K least values, and counts of those below a few."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.by_arrays import Measured, Numpy, Sorter, Tensor, Torch, shuffle_ties
from corank._core.engine.job import Job
from corank._core.engine.kernels.sorting import index_type
from corank._core.engine.request import move_last, unshared_ties
from corank._core.engine.tally import Tally, fill_grid, power_limbs, record_type
from corank._core.engine.threads import split, stop_if_asked

Order = tuple[Tensor, Tensor]  # the point of each rank, and whether it ties with the last


class Counted(NamedTuple):
    values: Tensor  # [row, rank - 1]
    in_doubt: Tensor  # rows with a tie or a near tie, which only a sort can settle


def nearest(library: Torch, measured: Measured, k: int) -> Counted:
    values, points = library.smallest(measured.values, k + 2)
    return Counted(points[:, 1:-1], measured.are_close(values[:, 1:-1], values[:, 2:]).any(1))


def ranks(library: Torch, measured: Measured, chosen: Tensor) -> Counted:
    """Count the ranks of the chosen points, and mark the rows that are in doubt.

    A rank is sure if the chosen point alone lies within the bound of its own value.
    """
    own = library.gather(measured.values, chosen)
    relative = measured.relative
    # Twice the bound and a few units in the last place, so that its own rounding cannot matter.
    reach = 4 * measured.absolute + (4 * relative + 4 * np.finfo(float).eps) * abs(own)
    reach += np.finfo(float).tiny
    limits = library.zeros_like(own).repeat(1, 2)
    limits[:, ::2] = own - reach
    limits[:, 1::2] = own + reach
    below = library.count_below(measured.values, limits)
    return Counted(below[:, ::2], (below[:, 1::2] - below[:, ::2] != 1).any(1))


class _Tables(NamedTuple):
    """The ranks and neighbours for one embedding, each as [row, rank - 1]."""

    l_of_k: Tensor
    k_of_l: Tensor
    in_data: Tensor  # the points
    in_embedding: Tensor
    ties: Array  # [row, space]


class ArrayJob(Job):
    def __init__(self, job: Job, library: Numpy) -> None:
        super().__init__(job.spaces, job.request, job.sources)
        self._library = library
        self._sorters = [Sorter(source, library) for source in self.sources]
        request = job.request
        put = library.put
        with self._as_memory_error():
            self._weights = put(request.pair_weights)
            self._classes = None if request.classes is None else put(request.classes)
            self._limbs = [put(power_limbs(request.n, power).T) for power in request.powers]
            for sorter in self._sorters:
                sorter.upload()
        library.size_blocks()

    @property
    def block_rows(self) -> int:
        return max(self._library.block_pairs // self.request.n, 1)

    @property
    def chunk_rows(self) -> int:
        return self.block_rows

    def tally(self, rows: Array) -> list[Tally]:
        """Tally the rows for each embedding.

        If another program takes the GPU's memory meanwhile, the blocks shrink.
        """
        with self._as_memory_error():
            while True:
                try:
                    return self._tally(rows)
                except self._library.out_of_memory:
                    if self.block_rows == 1:
                        raise
                    self._library.block_pairs = (
                        min(self.block_rows, len(rows)) // 2 * self.request.n
                    )

    @contextmanager
    def _as_memory_error(self) -> Iterator[None]:
        try:
            yield
        except self._library.out_of_memory as error:
            if isinstance(error, MemoryError):
                raise
            raise MemoryError(
                "The GPU cannot hold the data and one row of distances. Without a backend, corank "
                "ranks on this machine's cores, to the same result."
            ) from None

    def _tally(self, rows: Array) -> list[Tally]:
        tallies = [Tally.empty(self.request, len(rows)) for _ in self.sources[1:]]
        for block in split(rows, self.block_rows):
            route = self._counted if self._counts_on_device else self._sorted
            for tally, tables in zip(tallies, route(block), strict=True):
                stop_if_asked()
                self._add_rows(tally, tables.l_of_k, tables.k_of_l, tables.ties)
                self._add_neighbours(tally, block, (tables.in_data, tables.in_embedding))
        return tallies

    @property
    def _counts_on_device(self) -> bool:
        request = self.request
        is_short = request.up_to_k is not None and 4 * (request.up_to_k + 2) < request.n
        is_simple = request.ties.is_by_index and all(s.own_rows is None for s in self.sources)
        return isinstance(self._library, Torch) and is_short and is_simple

    def _sorted(self, block: Array) -> Iterator[_Tables]:
        library = self._library
        head = slice(1, self.request.depth + 1)
        ranks = library.arange(0, self.request.n)[None]
        data, data_tied = self._in_order(0, block, None)
        data_ties = self._count_ties(data_tied)
        k_of_point = library.zeros_like(data)
        library.scatter(k_of_point, data, ranks)
        for place in range(1, len(self.sources)):
            embedding, tied = self._in_order(place, block, (data, data_tied))
            k_of_l = library.gather(k_of_point, embedding)
            l_of_k = library.zeros_like(data)
            library.scatter(l_of_k, k_of_l, ranks)
            ties = np.c_[data_ties, self._count_ties(tied)]
            yield _Tables(l_of_k[:, head], k_of_l[:, head], data[:, head], embedding[:, head], ties)

    def _counted(self, block: Array) -> list[_Tables]:
        library = self._library
        k = self.request.depth
        rows = self.request.places_of(block)
        assert isinstance(library, Torch)
        data = self._sorters[0].measure(rows)
        in_data, in_doubt = nearest(library, data, k)
        found = []
        for sorter in self._sorters[1:]:
            embedding = sorter.measure(rows)
            near = nearest(library, embedding, k)
            l_of_k = ranks(library, embedding, in_data)
            k_of_l = ranks(library, data, near.values)
            in_doubt |= near.in_doubt | l_of_k.in_doubt | k_of_l.in_doubt
            no_ties = np.zeros((len(block), 2), np.int64)
            found.append(_Tables(l_of_k.values, k_of_l.values, in_data, near.values, no_ties))
        del data, embedding
        if len(doubtful := library.fetch(library.nonzero(in_doubt))):
            for tables, exact in zip(found, self._sorted(block[doubtful]), strict=True):
                for table, sure in zip(tables[:4], exact[:4], strict=True):
                    table[in_doubt] = sure
                tables.ties[doubtful] = exact.ties
        return found

    def _in_order(self, place: int, block: Array, data: Order | None) -> Order:
        """Order the points for these rows in one space, with the tie rule applied.

        `data` is the order of these rows in the data, unless that is what is asked for.
        """
        request = self.request
        fetch = self._library.fetch
        put = self._library.put
        rule = request.ties
        own = self.sources[place].own_rows
        rows = request.places_of(block)
        order = self._sorters[place].order(rows)
        if own is None and not rule.is_random and place not in rule.shuffled:
            return order
        points, tied = map(fetch, order)
        if own is not None:
            move_last(points, tied, own[block])
        if rule.is_random:
            shuffle_ties(points, tied, rows, rule.key(is_data=data is None))
        elif data is not None and place in rule.shuffled:
            is_map = self.spaces[place].info.is_map
            marks = unshared_ties((points, tied), (fetch(data[0]), fetch(data[1])), is_map=is_map)
            shuffle_ties(points, marks, rows, rule.key(is_data=False))
        return put(points), put(tied)

    def _count_ties(self, tied: Tensor) -> Array:
        return self._library.fetch(tied[:, : self.request.depth + 1].sum(1))

    def _add_rows(self, tally: Tally, l_of_k: Tensor, k_of_l: Tensor, ties: Array) -> None:
        request = self.request
        library = self._library
        fetch = self._library.fetch
        records = np.zeros(len(ties), record_type(request))
        records["ties"] = ties
        ranks = library.arange(1, request.depth + 1)
        for table, sums, powers, with_equal in (
            (l_of_k, tally.by_k, tally.powers_by_k, 1),
            (k_of_l, tally.by_l, tally.powers_by_l, 0),
        ):
            steps = table - ranks
            rises = steps.clip(0, None)
            for kind, terms in enumerate((steps > 0, rises, steps < 0, rises - steps)):
                sums[kind] += fetch(terms.sum(0))
            records["weight"] += fetch(((steps < with_equal) * self._weights).sum(1))
            for p, limbs in enumerate(self._limbs):
                for limb, terms in enumerate(limbs):
                    powers[p, :, limb] += fetch(terms[rises].sum(0))

        tally.add_cells(fetch(l_of_k[:, : request.corner]))
        if bins := request.bins:
            cells = ((ranks - 1) >> request.bin_shift) * bins + ((l_of_k - 1) >> request.bin_shift)
            tally.binned += fetch(library.bincount(cells.reshape(-1), bins**2)).reshape(bins, bins)
        for s, size in enumerate(request.sizes):
            in_embedding = fetch(l_of_k[:, :size])
            in_data = fetch(k_of_l[:, :size])
            np.add.at(tally.found_at[s], in_embedding.ravel() - 1, 1)
            records["shared"][:, s] = np.sum(in_embedding <= size, axis=1)
            records["k_excess"][:, s] = np.maximum(in_data - size, 0).sum(axis=1)
            records["l_excess"][:, s] = np.maximum(in_embedding - size, 0).sum(axis=1)
        if request.grid:  # these floats must be summed in order of rank, as the kernels do
            index = index_type(request.n)
            tables: tuple[Array, Array] = fetch(l_of_k).astype(index), fetch(k_of_l).astype(index)
            fill_grid(records, request, tables, self._scratch)
        tally.parts.append(records)

    def _add_neighbours(self, tally: Tally, rows: Array, nearest: tuple[Tensor, Tensor]) -> None:
        request = self.request
        fetch = self._library.fetch
        put = self._library.put
        tally.add_lists(request, rows, [fetch(one[:, : request.list_length]) for one in nearest])
        if request.classes is None or self._classes is None:
            return
        classes = self._classes
        own = put(request.classes[rows, None])
        for side, points in enumerate(nearest):
            same = (classes[points] == own) & (own >= 0)
            tally.alike[side] += fetch(same.sum(0))
            counts = same.cumsum(1)
            for name, at in (("alike", request.sizes), ("alike_on_grid", request.rank_grid)):
                tally.parts[-1][name][:, side] = fetch(counts[:, put(np.array(at, np.int64) - 1)])
