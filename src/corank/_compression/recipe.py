"""corank's own forms: fewer columns, and then fewer bits. docs/formats.md has the formulas."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, Matrix
from corank._base.errors import InputError
from corank._compression.codec import Codec, unit_rows
from corank._spaces.scaled import ScaledColumns
from corank._spaces.spaces import Points

BITS = "bits"
ASYMMETRIC = "bits, float queries"
INT8 = "int8"
SYMMETRIC = "symmetric int8"
BITS_OF_VALUE = {"float32": 32, "float16": 16, SYMMETRIC: 8, INT8: 8, BITS: 1, ASYMMETRIC: 1}


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe(Codec):
    name: str
    family: str
    metric: str  # the data's
    width: int  # the columns that stay
    precision: str = "float32"
    mean: Array | None = None
    axes: Array | None = None  # [kept column, column]; without them, the first columns stay
    offset: Array | None = None  # of int8, for each column: a value is offset + step * code
    step: Array | None = None

    @property
    def bytes(self) -> int:
        return -(-self.width * BITS_OF_VALUE[self.precision] // 8)

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    @property
    def shared_bytes(self) -> int:
        return sum(part.nbytes for part in self.arrays.values())

    @property
    def search_metric(self) -> str:
        is_by_distance = self.metric == "euclidean" and self.precision != ASYMMETRIC
        return "euclidean" if is_by_distance else "dot"

    def with_ranges_of(self, sample: Array) -> "Recipe":
        """int8 spreads its 256 values over each column's range. Values beyond it are clipped.

        Symmetric int8 has one step for all columns and no offset, so its codes can be searched.
        """
        if BITS_OF_VALUE[self.precision] != 8:
            return self
        reduced = self.reduced(sample)
        if self.precision == SYMMETRIC:
            return replace(self, step=np.array([abs(reduced).max() / 127 or 1], np.float32))
        low = reduced.min(axis=0)
        high = reduced.max(axis=0)
        step = np.where(high > low, high / 255 - low / 255, 1)
        return replace(self, offset=low + 128 * step, step=step)

    def reduced(self, rows: Matrix, *, centred: bool = True) -> Array:
        """In float32, and for the cosine of unit length."""
        is_turned = self.axes is not None
        block = np.asarray(rows if is_turned else rows[:, : self.width])
        block = block.astype(np.result_type(block.dtype, np.float32), copy=False)
        if self.mean is not None:
            block = unit_rows(block) if self.metric == "cosine" else block
            block = block - self.mean if centred else block
        block = block if self.axes is None else block @ self.axes.T
        is_scaled = self.metric == "cosine" and BITS_OF_VALUE[self.precision] > 1
        return (unit_rows(block) if is_scaled else block).astype(np.float32, copy=False)

    def encode(self, rows: Matrix) -> Array:
        with np.errstate(over="raise"):
            try:
                return self._codes_of(self.reduced(rows))
            except FloatingPointError:
                raise InputError(f"The values are too large for {self.precision}.") from None

    def _codes_of(self, reduced: Array) -> Array:
        if BITS_OF_VALUE[self.precision] == 1:
            return np.packbits(reduced > 0, axis=1)
        if self.precision == SYMMETRIC:
            steps = reduced / np.asarray(self.step)
            return np.rint(steps, out=steps).clip(-127, 127, out=steps).astype(np.int8)
        if self.precision != INT8:
            return reduced.astype(self.precision, copy=False)
        steps = reduced - self.offset
        steps /= self.step
        return np.rint(steps, out=steps).clip(-128, 127, out=steps).astype(np.int8)

    def decode(self, codes: Array) -> Array:
        if BITS_OF_VALUE[self.precision] == 1:
            return np.unpackbits(codes, axis=1, count=self.width).astype(np.float32) * 2 - 1
        values = codes.astype(np.float32)
        if self.step is not None:
            values *= self.step
        if self.offset is not None:
            values += self.offset
        return values

    def queries(self, rows: Matrix) -> Array:
        """They stay floats, unless the search is one of codes among codes."""
        asked = self._reduced_queries(rows)
        return self.decode(self._codes_of(asked)) if self.precision in (BITS, SYMMETRIC) else asked

    def _reduced_queries(self, rows: Matrix) -> Array:
        return self.reduced(rows, centred=self.metric != "dot")  # a shift would change products

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Array]:
        """In the same order as `decode` and `queries` give, but without a copy of the codes."""
        asked = self._reduced_queries(queries)
        if self.precision == BITS:
            return Points(codes, metric="bits"), self._codes_of(asked)
        if self.precision == ASYMMETRIC:  # products with 0 and 1 have the order of those with ±1
            bits = Decoded(codes, self.width, lambda c: np.unpackbits(c, axis=1, count=self.width))
            return Points(bits, metric="dot"), _of_size(asked, 1)
        metric = self.search_metric
        if self.precision == SYMMETRIC:
            return Points(codes, metric=metric), self._codes_of(asked)
        if self.precision != INT8:
            return Points(codes, metric=metric), asked
        if metric == "dot":  # the offset adds the same to each product of a query
            return Points(codes, metric=metric), _of_size(asked * self.step, 64)
        return Points(Decoded(codes, self.width, lambda c: c * self.step)), asked - self.offset


def _of_size(queries: Array, size: float) -> Array:
    """Each times a power of two, which keeps its order. The engine is slow on short queries."""
    return np.ldexp(queries, np.frexp(size)[1] - np.frexp(abs(queries).max(axis=1))[1][:, None])


class Decoded(ScaledColumns):
    """Stands for a matrix whose rows are decoded as they are read."""

    def __init__(self, codes: Array, width: int, decode: Callable[[Any], Array]) -> None:
        self._values = codes
        self._decode = decode
        self.dtype = decode(codes[:1]).dtype
        self.shape = (len(codes), width)
        self.nbytes = len(codes) * width * self.dtype.itemsize

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._decode(self._values[rows])
