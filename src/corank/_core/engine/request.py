"""What the engine is asked to tally, and its rule for the order of equally distant points.

docs/criteria.md gives the reasons for each rule.
"""

from dataclasses import dataclass, field

import numpy as np

from corank._core.arrays import Array

WHOLE_MATRIX = 2000  # up to this many ranks the corner is the whole matrix
CORNER = 256
BINS = 256  # the most a side; a cell's number fits 16 bits


@dataclass(frozen=True)
class TieRule:
    """The order of equally distant points.

    By default the point in the earlier row comes first, in every space.
    """

    seed: int = 0
    is_random: bool = False  # every tie is shuffled, in every space
    shuffled: frozenset[int] = frozenset()  # embeddings, from 1, whose unshared ties are shuffled

    @property
    def is_by_index(self) -> bool:
        return not (self.is_random or self.shuffled)

    @property
    def name(self) -> str:
        if self.shuffled:
            return f"shuffled in embeddings {sorted(self.shuffled)}"
        return "random" if self.is_random else "index"

    def key(self, *, is_data: bool) -> np.uint64:
        """The key with which the data, or an embedding, shuffles its ties.

        The two keys differ, or shuffled ties would pass for kept neighbours.
        """
        return np.uint64(2 * self.seed + is_data)


def unshared_ties(
    embedding: tuple[Array, Array], data: tuple[Array, Array], *, is_map: bool
) -> Array:
    """The embedding's marks of ties, less the runs that the data has at the very same ranks.

    Each pair is the points in order, and the marks. A map shares a row's ties only if it keeps the
    whole row. Otherwise a map that draws copies on one spot would beat one that spreads them.
    """
    points, tied = embedding
    data_points, data_tied = data
    differs = (points != data_points) | (tied != data_tied)
    if is_map:
        return tied & differs.any(axis=1, keepdims=True)
    unshared = np.empty_like(tied)
    for row, marks in enumerate(tied):
        starts = np.flatnonzero(~marks)
        run_differs = np.logical_or.reduceat(differs[row], starts)
        unshared[row] = marks & np.repeat(run_differs, np.diff(starts, append=len(marks)))
    return unshared


def move_last(points: Array, tied: Array, own: Array) -> None:
    """Give each row's `own` point the last rank, in place. -1 stands for none."""
    for row in np.flatnonzero(own >= 0):
        rank = int(np.argmax(points[row] == own[row]))
        tied[row, rank + 1 : rank + 2] &= tied[row, rank]
        points[row, rank:-1] = points[row, rank + 1 :]
        tied[row, rank:-1] = tied[row, rank + 1 :]
        points[row, -1] = own[row]
        tied[row, -1] = False


@dataclass(frozen=True, eq=False)
class Request:
    n: int  # one more than the number of ranks
    up_to_k: int | None
    sizes: tuple[int, ...]  # the K at which each row keeps a record
    pair_weights: Array  # integers; each row sums the one at max(k, l) over its pairs
    exponents: tuple[tuple[float, float], ...] = ()  # (v, w) of sums of |k - l|^v / min(k, l)^w
    ties: TieRule = field(default_factory=TieRule)
    grid: tuple[int, ...] = ()  # the K at which each row keeps all its sums, for intervals
    n_queries: int | None = None  # without queries, the rows are the points
    classes: Array | None = None  # of each point, from 0; -1 for none
    listed: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # rows, rising,
    list_length: int = 0  # that keep this many of their nearest neighbours
    n_planned: int | None = None  # rows, if not all: it decides what is worth building for them
    keeps_ranks: bool = False  # each row keeps the data's ranks of the embedding's neighbours
    estimates_far_ranks: bool = False  # those beyond `up_to_k`

    @property
    def population(self) -> int:
        """How many rows there are to rank."""
        return self.n_queries or self.n

    def places_of(self, rows: Array) -> Array:
        """Where the rows stand in a space: queries come after the points."""
        return rows if self.n_queries is None else rows + self.n - 1

    def is_listed(self, rows: Array) -> Array:
        return np.searchsorted(self.listed, rows, "right") > np.searchsorted(self.listed, rows)

    @property
    def depth(self) -> int:
        """The last rank that is tallied."""
        return self.n - 1 if self.up_to_k is None else self.up_to_k

    @property
    def rank_grid(self) -> tuple[int, ...]:
        """The part of the grid within the tallied ranks. Only `found` needs the rest."""
        return tuple(k for k in self.grid if k <= self.depth)

    @property
    def powers(self) -> list[float]:
        """The v that need sums of their own."""
        return sorted({v for v, _ in self.exponents} - {0, 1})

    @property
    def corner(self) -> int:
        return self.depth if self.depth <= WHOLE_MATRIX else CORNER

    @property
    def bin_shift(self) -> int:
        """The shift that gives a rank's bin: rank k lies in bin (k - 1) >> bin_shift."""
        return ((self.n - 2) // BINS).bit_length()

    @property
    def bins(self) -> int:
        return ((self.n - 2) >> self.bin_shift) + 1 if self.up_to_k is None else 0
