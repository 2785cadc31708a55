"""What is kept of each row: a few sums at the request's sizes and, in a sample, on its grid."""

from functools import partial
from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels.jit import helper, kernel
from corank._engine.request import Request
from corank._engine.scratch import Scratch

_STRETCH = 64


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
    """Entry d is d^v in units of the largest, (n - 2)^v, so that nothing overflows; 0 for d = 0."""
    return np.r_[0.0, (np.arange(1, n - 1) / (n - 2)) ** v]


@kernel
def add_at_size(
    l_of_k: Array, k_of_l: Array, size: int, s: int, out: Array, found_at: Array
) -> None:
    """`out` is [row, sum, position of the size]."""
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
            for first in range(start, grid[g], _STRETCH):
                length = min(_STRETCH, grid[g] - first)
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
    """`tables` are l_of_k and k_of_l."""
    grid = np.array(request.rank_grid)
    n = request.n
    counts = np.empty((2, 4, len(records), len(grid)), np.int64)
    ratios = np.empty((2, 2, len(records), len(grid)))
    for side, table in enumerate(tables):
        _counts_on_grid(table, grid, counts[side])
        _ratios_on_grid(table, grid, ratios[side], np.empty((2, _STRETCH)))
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
