"""The tally of some rows: sums by rank, and a record of each row.

A record has a few sums at the request's sizes and, in a sample, on its grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint32

from corank._core.arrays import Array
from corank._core.engine.kernels.jit import helper, kernel
from corank._core.engine.kernels.simd import prefetch
from corank._core.engine.request import Request
from corank._core.engine.threads import Scratch

_RECORD_STRETCH = 64

# The rows of `by_k` and `by_l`: how many pairs have a larger rank in the other space, and by how
# much in all; likewise for a smaller one.
LARGER, LARGER_BY, SMALLER, SMALLER_BY = range(4)
_LIMBS = 3  # powers are summed as fixed-point numbers of this many 32-bit parts
_STRETCH = 1024  # ranks whose 32-bit sums stay in the first cache
# in longer rows, random places are fetched so many steps ahead
_IN_CACHE = 200_000
_AHEAD = 48


def record_type(request: Request) -> np.dtype[Any]:
    each = (len(request.sizes),)
    grid = len(request.rank_grid)
    # Neighbours of the row's own class, in the data and in the embedding.
    alike = [("alike", np.int32, (2, *each)), ("alike_on_grid", np.int32, (2, grid))]
    return np.dtype(
        [
            ("weight", np.int64),  # the sum of request.pair_weights
            ("ties", np.int32, (2,)),  # in the data, in the embedding
            ("shared", np.int32, each),  # neighbours among the K nearest in both spaces
            ("k_excess", np.int64, each),  # the sum of k - K over l <= K < k
            ("l_excess", np.int64, each),  # the sum of l - K over k <= K < l
            # On the grid. Side 0 sums over k <= K, and side 1 over l <= K; m is that rank, and o
            # the other. Only their spread between rows is used, for which float32 is enough.
            ("larger", np.int32, (2, grid)),  # pairs with o > m
            ("smaller", np.int32, (2, grid)),
            ("excess", np.float32, (2, grid)),  # o - K over o > K
            ("relative", np.float32, (2, grid)),  # |o - m| / m
            ("weighted", np.float32, (len(request.exponents), 2, grid)),
            ("found", np.int32, (*each, len(request.grid))),  # pairs with k <= the size and l <= K
            *(alike if request.classes is not None else ()),
            *([("true_ranks", np.int32, (request.depth,))] if request.keeps_ranks else ()),
        ]
    )


def power_table(n: int, v: float) -> Array:
    """A table whose entry d is d^v, and 0 for d = 0.

    It is in units of the largest, (n - 2)^v, so that nothing overflows.
    """
    return np.r_[0.0, (np.arange(1, n - 1) / (n - 2)) ** v]


@kernel
def add_at_size(
    l_of_k: Array, k_of_l: Array, size: int, s: int, out: Array, found_at: Array
) -> None:
    """Write each row's shared neighbours and excesses at one size, and add to `found_at`.

    `out` is [row, sum, position of the size].
    """
    for r in range(len(out)):
        shared = k_excess = l_excess = 0
        for m in range(size):
            found_at[l_of_k[r, m] - 1] += 1
            shared += l_of_k[r, m] <= size
            k_excess += max(k_of_l[r, m] - size, 0)
            l_excess += max(l_of_k[r, m] - size, 0)
        out[r, 0, s] = shared
        out[r, 1, s] = k_excess
        out[r, 2, s] = l_excess


@kernel
def _counts_on_grid(other: Array, grid: Array, counts: Array) -> None:
    for r in range(len(other)):
        larger = larger_ranks = smaller = smaller_at = start = 0
        for g in range(len(grid)):
            ranks = other[r, start : grid[g]]
            for i in range(len(ranks)):
                o = ranks[i]
                m = start + i + 1
                larger += o > m
                larger_ranks += o if o > m else 0
                smaller += o < m
                smaller_at += m if o < m else 0
            counts[0, r, g] = larger
            counts[1, r, g] = larger_ranks
            counts[2, r, g] = smaller
            counts[3, r, g] = smaller_at
            start = grid[g]


@kernel
def _ratios_on_grid(other: Array, grid: Array, ratios: Array, parts: Array) -> None:
    """The sums of o / m - 1 where it is positive, and where negative. Each runs in order of rank.

    The divisions are done first, in vectors. Two rows are summed side by side.
    """
    for r in range(0, len(other), 2):
        s = min(r + 1, len(other) - 1)
        start = 0
        above = below = next_above = next_below = 0.0
        for g in range(len(grid)):
            for first in range(start, grid[g], _RECORD_STRETCH):
                length = min(_RECORD_STRETCH, grid[g] - first)
                own = other[r, first:]
                following = other[s, first:]
                x = parts[0]
                y = parts[1]
                for i in range(length):
                    m = np.int32(first + i + 1)
                    x[i] = np.int32(own[i]) / m - 1
                    y[i] = np.int32(following[i]) / m - 1
                for i in range(length):
                    above = above + _positive(x[i])
                    below = below + _positive(-x[i])
                    next_above += _positive(y[i])
                    next_below += _positive(-y[i])
            ratios[0, r, g] = above
            ratios[1, r, g] = below
            ratios[0, s, g] = next_above
            ratios[1, s, g] = next_below
            start = grid[g]


@helper
def _positive(value: float) -> float:
    return value if value > 0 else 0.0


@kernel
def _weighted_on_grid(
    other: Array, grid: Array, powers: Array, discounts: Array, out: Array
) -> None:
    for r in range(len(other)):
        total = 0.0
        start = 0
        for g in range(len(grid)):
            for m in range(start, grid[g]):
                total += powers[max(other[r, m] - m - 1, 0)] * discounts[m]
            out[r, g] = total
            start = grid[g]


def fill_grid(
    records: Array, request: Request, tables: tuple[Array, Array], scratch: Scratch
) -> None:
    """Fill in the records' sums at each K of the grid. `tables` are l_of_k and k_of_l."""
    grid = np.array(request.rank_grid)
    n = request.n
    counts = np.empty((2, 4, len(records), len(grid)), np.int64)
    ratios = np.empty((2, 2, len(records), len(grid)))
    for side, table in enumerate(tables):
        _counts_on_grid(table, grid, counts[side])
        _ratios_on_grid(table, grid, ratios[side], np.empty((2, _RECORD_STRETCH)))
    for side, table in enumerate(tables):
        larger, larger_ranks, smaller, _ = counts[side]
        *_, inside, inside_ranks = counts[1 - side]
        records["larger"][:, side] = larger
        records["smaller"][:, side] = smaller
        # Of the pairs with o > m, those with o <= K are the other side's pairs with o < m.
        records["excess"][:, side] = larger_ranks - inside_ranks - grid * (larger - inside)
        records["relative"][:, side] = ratios[side].sum(axis=0)
        for e, (v, w) in enumerate(request.exponents):
            sums = larger if (v, w) == (0, 0) else ratios[side, 0] / (n - 2)
            if (v, w) not in ((0, 0), (1, 1)):
                powers = scratch.keep(f"power {v}", partial(power_table, n, v))
                discounts = scratch.keep(f"discount {w}", partial(_discounts, request.depth, w))
                _weighted_on_grid(table, grid, powers, discounts, sums)
            records["weighted"][:, e, side] = sums
    for s, size in enumerate(request.sizes):
        for found, ranks in zip(records["found"][:, s], tables[0], strict=True):
            found[:] = np.searchsorted(np.sort(ranks[:size]), request.grid, side="right")


def _discounts(depth: int, w: float) -> Array:
    return np.arange(1.0, depth + 1) ** -w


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
        """A tally of no rows yet.

        One for a few rows, by `most_rows`, takes half the memory and half the traffic.
        """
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
        """List the pairs that fall in the corner. `l_of_k` has as many ranks as the corner."""
        side = l_of_k.shape[1]
        cells = np.arange(-1, side * side - 1, side, dtype=np.int32) + l_of_k.astype(np.int32)
        self.cells.append(cells[l_of_k <= side])

    def add_lists(self, request: Request, rows: Array, nearest: Sequence[Array]) -> None:
        """Keep the nearest neighbours of the listed rows.

        `nearest` has each row's points from rank 1 on, in both spaces.
        """
        chosen = np.flatnonzero(request.is_listed(rows))
        heads = [points[chosen, : request.list_length] for points in nearest]
        self.lists.append(np.stack(heads, axis=1, dtype=np.int32, casting="unsafe"))

    def add_neighbours(
        self, request: Request, rows: Array, nearest: Sequence[Array], in_data: "Alike | None"
    ) -> None:
        """Add the lists, and the neighbours of each row's own class. Call it after `add_rows`."""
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
