"""The sums that every curve is made from, and how pairs of ranks are added to them.

Ranks arrive as two tables. l_of_k[r, k - 1] is the embedding rank of row r's k-th neighbour in the
data, and k_of_l[r, l - 1] the data rank of its l-th neighbour in the embedding. Walking both makes
every update sequential, so it vectorises.

Every sum is an integer, so no order of rows, threads or machines can change a bit of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import int32, uint32

from corank._base.arrays import Array
from corank._engine.kernels.jit import kernel
from corank._engine.kernels.simd import prefetch
from corank._engine.records import add_at_size, fill_grid, power_table, record_type
from corank._engine.request import Request
from corank._engine.scratch import Scratch

# The rows of `by_k` and `by_l`: how many pairs have a larger rank in the other space, and by how
# much in all; likewise for a smaller one.
LARGER, LARGER_BY, SMALLER, SMALLER_BY = range(4)
_LIMBS = 3  # powers are summed as fixed-point numbers of this many 32-bit parts
_STRETCH = 1024  # ranks whose 32-bit sums stay in the first cache
# in longer rows, random places are fetched so many steps ahead
_IN_CACHE = 200_000
_AHEAD = 48


@dataclass
class Tally:
    """One embedding against the data, over some rows. Entry m - 1 of a vector is for rank m."""

    by_k: Array
    by_l: Array
    powers_by_k: Array  # for each power, the sum of `power_table` at l - k > 0, in limbs
    powers_by_l: Array
    found_at: Array  # for each K, the pairs with k <= K by their l
    corner: Array  # empty in the tally of a few rows, which lists its `cells` instead
    binned: Array
    alike: Array  # in the data and in the embedding, the neighbours of the row's own class
    parts: list[Array] = field(default_factory=list)  # of the records, in the order of the rows
    lists: list[Array] = field(default_factory=list)  # [listed row, space, rank - 1] -> point
    cells: list[Array] = field(default_factory=list)  # of the corner, flat, once for each pair

    SUMS = ("by_k", "by_l", "powers_by_k", "powers_by_l", "found_at", "corner", "binned", "alike")

    @classmethod
    def empty(cls, request: Request, most_rows: int | None = None) -> "Tally":
        """The tally of a few rows takes half the memory, and half the traffic."""
        depth = request.depth
        small = most_rows is not None and most_rows * request.n < 1 << 31
        dtype = np.int32 if small else np.int64
        side = request.corner if most_rows is None else 0
        return cls(
            by_k=np.zeros((4, depth), dtype),
            by_l=np.zeros((4, depth), dtype),
            powers_by_k=np.zeros((len(request.powers), depth, _LIMBS), np.int64),
            powers_by_l=np.zeros((len(request.powers), depth, _LIMBS), np.int64),
            found_at=np.zeros((len(request.sizes), request.n - 1), dtype),
            corner=np.zeros((side, side), np.uint16 if request.population < 1 << 16 else np.int32),
            binned=np.zeros((request.bins, request.bins), dtype),
            alike=np.zeros((0 if request.classes is None else 2, depth), dtype),
        )

    @property
    def records(self) -> Array:
        if len(self.parts) > 1:
            self.parts = [np.concatenate(self.parts)]
        return self.parts[0]

    @property
    def neighbours(self) -> Array:
        if len(self.lists) > 1:
            self.lists = [np.concatenate(self.lists)]
        return self.lists[0]

    @property
    def n_rows(self) -> int:
        return sum(map(len, self.parts))

    def merge(self, later: "Tally") -> None:
        for name in set(self.SUMS) - {"corner"}:
            getattr(self, name)[...] += getattr(later, name)
        for cells in later.cells:
            np.add.at(self.corner.reshape(-1), cells, self.corner.dtype.type(1))
        self.parts += later.parts
        self.lists += later.lists

    def add_cells(self, l_of_k: Array) -> None:
        """For as many ranks as the corner has."""
        side = l_of_k.shape[1]
        cells = np.arange(-1, side * side - 1, side, dtype=np.int32) + l_of_k.astype(np.int32)
        self.cells.append(cells[l_of_k <= side])

    def add_lists(self, request: Request, rows: Array, nearest: Sequence[Array]) -> None:
        """`nearest` has each row's points from rank 1 on, in both spaces."""
        chosen = np.flatnonzero(request.is_listed(rows))
        heads = [points[chosen, : request.list_length] for points in nearest]
        self.lists.append(np.stack(heads, axis=1, dtype=np.int32, casting="unsafe"))

    def add_neighbours(
        self, request: Request, rows: Array, nearest: Sequence[Array], in_data: "Alike | None"
    ) -> None:
        """After `add_rows`: the lists, and the neighbours of each row's own class."""
        self.add_lists(request, rows, nearest)
        if in_data is None:
            return
        for side, alike in enumerate((in_data, count_alike(request, rows, nearest[1]))):
            self.alike[side] += alike.by_rank
            for name, at in (("alike", request.sizes), ("alike_on_grid", request.rank_grid)):
                self.parts[-1][name][:, side] = alike.counts[:, np.searchsorted(alike.marks, at)]

    def add_rows(
        self, request: Request, l_of_k: Array, k_of_l: Array, ties: Array, scratch: Scratch
    ) -> None:
        records = np.zeros(len(l_of_k), record_type(request))
        records["ties"] = ties
        if request.keeps_ranks:
            records["true_ranks"] = k_of_l
        weights = np.zeros(len(records), np.int64)
        sums = scratch.array("sums", (4, _STRETCH), uint32)
        depth = request.depth
        _walk(l_of_k, depth, request.n, request.pair_weights, 1, sums, self.by_k, weights)
        _walk(k_of_l, depth, request.n, request.pair_weights, 0, sums, self.by_l, weights)
        records["weight"] = weights
        self.add_cells(l_of_k[:, : request.corner])
        if request.bins:
            cells = scratch.array("cells", (depth,), np.uint16)
            _add_to_bins(l_of_k, request.bin_shift, request.bins, cells, self.binned.reshape(-1))
        for p, power in enumerate(request.powers):
            table = scratch.keep(f"limbs {power}", partial(power_limbs, request.n, power))
            _add_powers(l_of_k, table, self.powers_by_k[p])
            _add_powers(k_of_l, table, self.powers_by_l[p])
        at_sizes = np.empty((len(records), 3, len(request.sizes)), np.int64)
        for s, size in enumerate(request.sizes):
            add_at_size(l_of_k, k_of_l, size, s, at_sizes, self.found_at[s])
        records["shared"], records["k_excess"], records["l_excess"] = at_sizes.transpose(1, 0, 2)
        if request.grid:
            fill_grid(records, request, (l_of_k, k_of_l), scratch)
        self.parts.append(records)


class Alike(NamedTuple):
    """In one space, the neighbours that are of their row's own class."""

    by_rank: Array
    marks: Array  # some K
    counts: Array  # [row, mark]


def count_alike(request: Request, rows: Array, points: Array) -> Alike:
    marks = np.array(sorted({*request.sizes, *request.rank_grid, request.depth}))
    alike = Alike(
        np.zeros(request.depth, np.int32), marks, np.zeros((len(rows), len(marks)), np.int32)
    )
    _add_alike(points, request.classes, rows, marks, alike.by_rank, alike.counts)
    return alike


def power_limbs(n: int, power: float) -> Array:
    rest = power_table(n, power)
    limbs = np.empty((n - 1, _LIMBS), np.int64)
    for limb in range(_LIMBS):
        rest, limbs[:, limb] = np.modf(rest * 2.0**32)
    return limbs


def from_limbs(sums: Array) -> Array:
    return (sums * 2.0 ** (-32 * np.arange(1, _LIMBS + 1))).sum(axis=-1)


@kernel
def invert(by_data: Array, k_of_point: Array) -> None:
    """Each row's order of the points -> each point's rank. All embeddings share the data's."""
    for r in range(len(by_data)):
        points = by_data[r]
        ranks = k_of_point[r]
        n = by_data.shape[1]
        ahead = _AHEAD if n > _IN_CACHE else 0
        for k in range(n):
            if ahead:
                prefetch(ranks, points[uint32(min(k + ahead, n - 1))])
            ranks[points[k]] = k


@kernel
def compose(k_of_point: Array, by_embedding: Array, l_of_k: Array, k_of_l: Array) -> None:
    """The data's ranks, and an order with the row's own point first -> the tables of ranks."""
    for r in range(len(k_of_point)):
        ranks = k_of_point[r]
        points = by_embedding[r, 1:]
        forward = l_of_k[r]
        backward = k_of_l[r]
        n = len(points)
        ahead = _AHEAD if n > _IN_CACHE else 0
        for l in range(n):
            if ahead:
                prefetch(ranks, points[uint32(min(l + ahead, n - 1))])
            backward[l] = ranks[points[l]]
        for l in range(n):
            if ahead:
                prefetch(forward, backward[uint32(min(l + ahead, n - 1))])
            forward[uint32(backward[l] - 1)] = l + 1


@kernel
def _walk(
    other: Array,
    depth: int,
    n: int,
    weights: Array,
    with_equal: int,
    sums: Array,
    out: Array,
    totals: Array,
) -> None:
    group = (1 << 32) // n  # rows whose sums fit 32 bits
    for top in range(0, len(other), group):
        for start in range(0, depth, _STRETCH):
            length = min(_STRETCH, depth - start)
            larger = sums[0]
            larger_by = sums[1]
            smaller = sums[2]
            smaller_by = sums[3]
            for m in range(length):
                larger[m] = larger_by[m] = smaller[m] = smaller_by[m] = 0
            for r in range(top, min(top + group, len(other))):
                ranks = other[r, start:]
                stretch = weights[start:]
                total = 0
                for m in range(length):
                    step = int32(int32(ranks[m]) - int32(start + m + 1))
                    larger[m] += step > int32(0)
                    larger_by[m] += max(step, int32(0))
                    smaller[m] += step < int32(0)
                    smaller_by[m] -= min(step, int32(0))
                    total += stretch[m] & -np.int64(step < int32(with_equal))
                totals[r] += total
            for kind in range(4):
                target = out[kind, start:]
                for m in range(length):
                    target[m] += sums[kind, m]


@kernel
def _add_to_bins(l_of_k: Array, shift: int, bins: int, cells: Array, binned: Array) -> None:
    depth = len(cells)
    step = uint32(shift & 31)
    quarter = depth // 4
    a = cells
    b = cells[quarter:]
    c = cells[2 * quarter :]
    d = cells[3 * quarter :]
    for r in range(len(l_of_k)):
        ranks = l_of_k[r]
        for k in range(depth):
            cells[k] = (uint32(k) >> step) * uint32(bins) + (uint32(ranks[k] - 1) >> step)
        # Neighbouring ranks often share a cell, and would wait for each other's increment.
        for k in range(quarter):
            binned[a[k]] += 1
            binned[b[k]] += 1
            binned[c[k]] += 1
            binned[d[k]] += 1
        for k in range(4 * quarter, depth):
            binned[cells[k]] += 1


@kernel
def _add_alike(
    points: Array, classes: Array, rows: Array, marks: Array, total: Array, counts: Array
) -> None:
    for r in range(len(rows)):
        own = classes[rows[r]]
        count = 0
        start = 0
        for m in range(len(marks) if own >= 0 else 0):
            some = points[r, start : marks[m]]
            sums = total[start:]
            for k in range(len(some)):
                same = classes[uint32(some[k])] == own
                sums[k] += same
                count += same
            counts[r, m] = count
            start = marks[m]


@kernel
def _add_powers(other: Array, table: Array, out: Array) -> None:
    for r in range(len(other)):
        for m in range(len(out)):
            step = max(other[r, m] - m - 1, 0)
            for limb in range(_LIMBS):
                out[m, limb] += table[step, limb]
