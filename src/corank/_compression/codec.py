"""What every smaller form of the vectors can do."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from corank._base.arrays import Array, Matrix, row_blocks
from corank._base.blas import one_blas_thread
from corank._engine.threads import in_order
from corank._spaces.spaces import Points

FULL = "all columns"
FIRST = "first columns"
PCA = "PCA"
FAISS = "FAISS"
OWN = "your own"


class Codec(ABC):
    """Fitted already."""

    name: str
    family: str
    precision = ""  # of the numbers, where corank chose it

    @property
    @abstractmethod
    def shared_bytes(self) -> int | None:
        """Kept once for all vectors: axes, ranges and codebooks. None if it is not known."""

    @property
    def is_fitted(self) -> bool:
        """Then it may serve the vectors that it was fitted on better than others."""
        return self.shared_bytes != 0

    @abstractmethod
    def encode(self, rows: Matrix) -> Array:
        """What is stored, with a row for each vector."""

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        """A block at a time, so that only the codes are ever whole."""
        first = self.encode(rows[:1])
        codes = np.empty((rows.shape[0], first.shape[1]), first.dtype)

        def fill(block: slice) -> None:
            codes[block] = self.encode(rows[block])

        with one_blas_thread():
            list(in_order(fill, row_blocks(rows.shape[0], rows.shape[1], 1 << 18), threads))
        return codes

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Any] | None:
        """The points and queries as the engine ranks them. None if it has its own search."""
        return None

    def search(self, codes: Array, queries: Matrix, length: int, threads: int) -> Array:
        raise NotImplementedError


def unit_rows(rows: Array) -> Array:
    """A row of zeros stays one."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]
