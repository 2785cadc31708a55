"""What a run is asked to tally. It is fixed before the first row is ranked."""

from dataclasses import dataclass, field

import numpy as np

from corank._base.arrays import Array
from corank._engine.ties import TieRule

WHOLE_MATRIX = 2000  # up to this many ranks the corner is the whole matrix
CORNER = 256
BINS = 256  # the most a side; a cell's number fits 16 bits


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
        """The ranks that are tallied are 1 to this."""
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
        """Rank k lies in bin (k - 1) >> bin_shift."""
        return ((self.n - 2) // BINS).bit_length()

    @property
    def bins(self) -> int:
        return ((self.n - 2) >> self.bin_shift) + 1 if self.up_to_k is None else 0
