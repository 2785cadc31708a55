"""A job that fills the same tallies as the kernels do. Every sum is an integer here too."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.arrays.library import Numpy, Tensor
from corank._engine.arrays.ordering import Sorter, shuffle_ties
from corank._engine.job import Job
from corank._engine.kernels.sorting import index_type
from corank._engine.records import fill_grid, record_type
from corank._engine.tally import Tally, power_limbs
from corank._engine.threads import split, stop_if_asked
from corank._engine.ties import move_last, unshared_ties

Order = tuple[Tensor, Tensor]  # the point of each rank, and whether it ties with the last


class ArrayJob(Job):
    def __init__(self, job: Job, library: Numpy) -> None:
        super().__init__(job.spaces, job.request, job.sources)
        self._library = library
        self._sorters = [Sorter(source, library) for source in self.sources]
        self._weights = library.put(job.request.pair_weights)

    @property
    def block_rows(self) -> int:
        return max(self._library.block_pairs // self.request.n, 1)

    @property
    def chunk_rows(self) -> int:
        return self.block_rows

    def tally(self, rows: Array) -> list[Tally]:
        request, library = self.request, self._library
        tallies = [Tally.empty(request, len(rows)) for _ in self.sources[1:]]
        ranks = library.arange(0, request.n)[None]
        for block in split(rows, self.block_rows):
            data, data_tied = self._in_order(0, block, None)
            data_ties = self._count_ties(data_tied)
            k_of_point = library.zeros_like(data)
            library.scatter(k_of_point, data, ranks)
            for place, tally in enumerate(tallies, 1):
                stop_if_asked()
                embedding, tied = self._in_order(place, block, (data, data_tied))
                ties = self._count_ties(tied)
                k_of_l, l_of_k = library.gather(k_of_point, embedding), library.zeros_like(data)
                library.scatter(l_of_k, k_of_l, ranks)
                head = slice(1, request.depth + 1)
                self._add_rows(tally, l_of_k[:, head], k_of_l[:, head], np.c_[data_ties, ties])
                self._add_neighbours(tally, block, (data[:, head], embedding[:, head]))
        return tallies

    def _in_order(self, place: int, block: Array, data: Order | None) -> Order:
        """`data` is the order of these rows in the data, unless that is what is asked for."""
        request, fetch, put = self.request, self._library.fetch, self._library.put
        rule, own = request.ties, self.sources[place].own_rows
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
        request, library, fetch = self.request, self._library, self._library.fetch
        records = np.zeros(len(ties), record_type(request))
        records["ties"], ranks = ties, library.arange(1, request.depth + 1)
        for table, sums, powers, with_equal in (
            (l_of_k, tally.by_k, tally.powers_by_k, 1),
            (k_of_l, tally.by_l, tally.powers_by_l, 0),
        ):
            steps = table - ranks
            rises = steps.clip(0, None)
            for kind, terms in enumerate((steps > 0, rises, steps < 0, rises - steps)):
                sums[kind] += fetch(terms.sum(0))
            records["weight"] += fetch(((steps < with_equal) * self._weights).sum(1))
            for p, power in enumerate(request.powers):
                for limb, terms in enumerate(library.put(power_limbs(request.n, power).T)):
                    powers[p, :, limb] += fetch(terms[rises].sum(0))

        side = request.corner
        inside = l_of_k[:, :side] <= side
        cells = ((ranks[:side] - 1) * side + l_of_k[:, :side] - 1)[inside]
        np.add.at(tally.corner.reshape(-1), fetch(cells), np.int32(1))
        if bins := request.bins:
            cells = ((ranks - 1) >> request.bin_shift) * bins + ((l_of_k - 1) >> request.bin_shift)
            tally.binned += fetch(library.bincount(cells.reshape(-1), bins**2)).reshape(bins, bins)
        for s, size in enumerate(request.sizes):
            in_embedding, in_data = fetch(l_of_k[:, :size]), fetch(k_of_l[:, :size])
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
        request, fetch, put = self.request, self._library.fetch, self._library.put
        tally.add_lists(request, rows, [fetch(one[:, : request.list_length]) for one in nearest])
        if request.classes is None:
            return
        classes, own = put(request.classes), put(request.classes[rows, None])
        for side, points in enumerate(nearest):
            same = (classes[points] == own) & (own >= 0)
            tally.alike[side] += fetch(same.sum(0))
            counts = same.cumsum(1)
            for name, at in (("alike", request.sizes), ("alike_on_grid", request.rank_grid)):
                tally.parts[-1][name][:, side] = fetch(counts[:, put(np.array(at, np.int64) - 1)])
