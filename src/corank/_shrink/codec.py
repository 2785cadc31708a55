"""What every smaller form of the vectors can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from corank._core.arrays import Array, Matrix, as_matrix, is_sparse, read_only, row_blocks
from corank._core.engine.threads import in_order
from corank._core.errors import InputError
from corank._core.machine import one_blas_thread
from corank._core.spaces.spaces import Points, PointSpace, unwrap
from corank._core.text import quoted
from corank._read.kinds import are_codes, are_signs_of

FULL = "all columns"
FIRST = "first columns"
PCA = "PCA"
ALIGNED = "aligned with the queries"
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
        """The bytes kept once for all vectors: axes, ranges and codebooks. None if not known."""

    @property
    def is_fitted(self) -> bool:
        """Whether the form was, or may have been, fitted to some vectors.

        Then it may serve those better than others.
        """
        return self.shared_bytes != 0

    @abstractmethod
    def encode(self, rows: Matrix) -> Array:
        """What is stored, with a row for each vector."""

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        """Encode the rows a block at a time, so that only the codes are ever whole."""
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
    """Scale each row to unit length. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def is_method(given: Any) -> bool:
    return callable(given) or (hasattr(given, "fit") and hasattr(given, "transform"))


class Finished(Codec):
    """Vectors that the user made, with their queries if the data has any."""

    family = OWN
    shared_bytes = None

    def __init__(self, name: str, space: PointSpace) -> None:
        if is_sparse(space.values):
            raise InputError(f"The variant {quoted(name)} is sparse, and has no size in bytes.")
        self.name = name
        self._space = space

    @property
    def is_fitted(self) -> bool:
        return False  # as far as corank knows

    def encode(self, rows: Matrix) -> Array:
        return self._space.values

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        return self._space.values

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Any]:
        return Points(codes, metric=self._space.metric.name), self._space.queries


class Own(Codec):
    """An estimator, or a function of rows."""

    family = OWN
    shared_bytes = None

    def __init__(self, name: str, given: Any, metric: Any, sample: Array) -> None:
        self.name = name
        self.metric = metric
        self._function = given
        self._has_fit = hasattr(given, "fit")
        if self._has_fit:
            from sklearn.base import clone

            estimator = self._called(given) if isinstance(given, type) else clone(given, safe=False)
            self._called(estimator.fit, sample.copy())
            self._function = estimator.transform

    @property
    def is_fitted(self) -> bool:
        return self._has_fit

    def encode(self, rows: Matrix) -> Array:
        view = read_only(rows)  # the data must serve the other variants too
        vectors = self._called(self._function, view)
        name = f"The variant {quoted(self.name)}"
        codes = as_matrix(unwrap(vectors), name)
        if is_sparse(codes) or codes.ndim != 2 or len(codes) != len(rows):
            raise InputError(
                f"{name} has the shape {codes.shape}, but it needs a dense row for each of the "
                f"{len(rows):,} vectors."
            )
        if isinstance(vectors, Points):
            self.metric = vectors.metric
        elif are_signs_of(codes, rows):
            self.metric = "bits"
        elif self.metric != "bits" and are_codes(codes):
            raise InputError(
                f"{name} looks like packed bits or a quantiser's codes. Say how they are searched, "
                'by returning corank.Points(codes, metric="bits") or another metric.'
            )
        return codes

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        return self.encode(rows)

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Array]:
        asked = self.encode(queries)
        return Points(codes, metric=self.metric), asked

    def _called(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:  # the user's code may raise anything
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"The variant {quoted(self.name)} failed. {cause}") from error
