"""What a run is asked to tally. It is fixed before the first row is ranked."""

from dataclasses import dataclass

from corank._arrays import Array

WHOLE_MATRIX = 2000  # up to this many ranks the corner is the whole matrix
CORNER = 256
BINS = 256  # the most a side; a cell's number fits 16 bits


@dataclass(frozen=True, eq=False)
class Request:
    n: int
    up_to_k: int | None
    sizes: tuple[int, ...]  # the K at which each row keeps a record
    powers: tuple[float, ...]  # exponents of |k - l| to sum, beside 0 and 1
    pair_weights: Array  # integers; each row sums the one at max(k, l) over its pairs
    tie_seed: int | None  # None breaks ties by index

    @property
    def depth(self) -> int:
        """The ranks that are tallied are 1 to this."""
        return self.n - 1 if self.up_to_k is None else self.up_to_k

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
