"""corank's own forms: fewer columns, and then fewer bits. docs/formats.md has the formulas."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corank._core.arrays import Array, Matrix, row_blocks
from corank._core.errors import InputError
from corank._core.linear import Scatter, leading_vectors
from corank._core.spaces.spaces import Points
from corank._core.spaces.validation import ScaledColumns
from corank._shrink.alignment import Alignment
from corank._shrink.codec import ALIGNED, FIRST, FULL, PCA, Codec, unit_rows

BITS = "bits"
ASYMMETRIC = "bits, float queries"
INT8 = "int8"
SYMMETRIC = "symmetric int8"
BITS_OF_VALUE = {"float32": 32, "float16": 16, SYMMETRIC: 8, INT8: 8, BITS: 1, ASYMMETRIC: 1}

_WIDTHS = 4
_NARROWEST = 2
FEWEST_BITS = 32  # a shorter code is shared by too many vectors to rank them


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
    query_axes: Array | None = None  # if the queries have their own; then nothing is rescaled
    # Of a recipe that was fitted to the queries: the same without the even ones, and the odd ones.
    stand_ins: tuple["Recipe", ...] = ()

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
    def is_fitted(self) -> bool:
        return self.axes is not None  # a mean and a range cannot learn single points

    @property
    def search_metric(self) -> str:
        is_by_distance = self.metric == "euclidean" and self.precision != ASYMMETRIC
        return "euclidean" if is_by_distance else "dot"

    def with_ranges_of(self, sample: Array) -> "Recipe":
        """Fit the recipe's 8-bit steps to the sample.

        int8 spreads its 256 values over each column's range. Values beyond it are clipped.

        Symmetric int8 has one step for all columns and no offset, so its codes can be searched.
        """
        if BITS_OF_VALUE[self.precision] != 8:
            return self
        stand_ins = tuple(one.with_ranges_of(sample) for one in self.stand_ins)
        reduced = self.reduced(sample)
        if self.precision == SYMMETRIC:
            return replace(self, step=np.array([abs(reduced).max() / 127 or 1], np.float32))
        low = reduced.min(axis=0)
        high = reduced.max(axis=0)
        step = np.where(high > low, high / 255 - low / 255, 1)
        return replace(self, offset=low + 128 * step, step=step, stand_ins=stand_ins)

    def reduced(self, rows: Matrix, *, centred: bool = True) -> Array:
        """Reduce the rows to the recipe's width, in float32.

        For the cosine they get unit length, unless only one bit of each value is kept.
        """
        is_turned = self.axes is not None
        block = np.asarray(rows if is_turned else rows[:, : self.width])
        block = block.astype(np.result_type(block.dtype, np.float32), copy=False)
        if self.mean is not None:
            block = unit_rows(block) if self.metric == "cosine" else block
            block = block - self.mean if centred else block
        block = block if self.axes is None else block @ self.axes.T
        is_scaled = self.metric == "cosine" and BITS_OF_VALUE[self.precision] > 1
        is_scaled &= self.query_axes is None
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
        """Reduce queries for a search of the decoded vectors.

        They stay floats, unless the search is one of codes among codes.
        """
        asked = self._reduced_queries(rows)
        return self.decode(self._codes_of(asked)) if self.precision in (BITS, SYMMETRIC) else asked

    def _reduced_queries(self, rows: Matrix) -> Array:
        if self.query_axes is not None:
            return np.asarray(rows @ self.query_axes.T, np.float32)
        return self.reduced(rows, centred=self.metric != "dot")  # a shift would change products

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Array]:
        """The points and queries as the engine ranks them.

        They rank as those of `decode` and `queries` do, but need no copy of the codes.
        """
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
    """Scale each query to about this size by a power of two, which keeps its order.

    The engine is slow on short queries.
    """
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


def usual_widths(columns: int) -> list[int]:
    """The widths that are tried by default: the four powers of two below the data's own."""
    powers = (1 << power for power in range((columns - 1).bit_length() - 1, -1, -1))
    return [width for width in powers if width >= _NARROWEST][:_WIDTHS]


class Recipes:
    """Makes them from the rows that may be fitted on. Those of int8 still lack their ranges."""

    def __init__(self, sample: Array, queries: Array | None, metric: str, seed: int) -> None:
        self._metric = metric
        self._seed = seed
        self._columns = sample.shape[1]
        blocks = (
            sample[rows].astype(np.float64)
            for rows in row_blocks(len(sample), self._columns, 1 << 20)
        )
        self._scatter = Scatter.of(
            map(unit_rows, blocks) if metric == "cosine" else blocks, self._columns
        )
        self._mean = self._scatter.mean.astype(np.result_type(sample.dtype, np.float32))
        self._axes: dict[bool, Array] = {}
        self._alignment = Alignment(self._scatter, queries)
        self.can_align = metric != "euclidean" and self._alignment.is_worthwhile

    def usual(self, widths: list[int]) -> list[Recipe]:
        """List recipes in every precision: of all columns, the first ones, and principal axes."""
        columns = self._columns
        recipes = [self.one(FULL, columns, precision) for precision in BITS_OF_VALUE]
        for precision in (BITS, ASYMMETRIC):
            recipes.append(self._made("centred ", FULL, columns, precision, mean=self._mean))
        for width in sorted(widths, reverse=True):
            recipes += [
                self.one(family, width, precision)
                for family in (FIRST, PCA)
                for precision, bits in BITS_OF_VALUE.items()
                if bits > 1 or width >= FEWEST_BITS
            ]
            if self.can_align:
                recipes.append(self.one(ALIGNED, width, INT8))
        return recipes

    def filling(self, size: int) -> list[Recipe]:
        """List the recipes that are cut down to just this many bytes."""
        kinds = [(family, precision) for family in (FIRST, PCA) for precision in BITS_OF_VALUE]
        kinds += [(ALIGNED, INT8)] if self.can_align else []
        recipes = []
        for family, precision in kinds:
            width = 8 * size // BITS_OF_VALUE[precision]
            if (FEWEST_BITS if BITS_OF_VALUE[precision] == 1 else 1) <= width < self._columns:
                recipes.append(self.one(family, width, precision))
        return recipes

    def one(self, family: str, width: int, precision: str) -> Recipe:
        if family == ALIGNED:
            whole, *stand_ins = (
                self._made(f"aligned {width}, ", family, width, precision, mean=self._mean, **axes)
                for axes in self._alignment.axes(width)
            )
            return replace(whole, stand_ins=tuple(stand_ins))
        # Centring would change products and angles.
        mean = self._mean if self._metric == "euclidean" else None
        if family != PCA:
            own_mean = mean[:width] if mean is not None and precision == SYMMETRIC else None
            start = "" if family == FULL else f"first {width}, "
            return self._made(start, family, width, precision, mean=own_mean)
        if BITS_OF_VALUE[precision] > 1:
            axes = self._leading_axes(width, centred=mean is not None)
        else:  # each bit weighs the same, so a random turn spreads the variance over all of them
            noise = np.random.default_rng([self._seed, width]).normal(size=(width, width))
            turn = np.linalg.qr(noise)[0].astype(np.float32)
            mean = self._mean
            axes = turn @ self._leading_axes(width, centred=True)
        return self._made(f"PCA {width}, ", PCA, width, precision, mean=mean, axes=axes)

    def _made(self, start: str, family: str, width: int, precision: str, **parts: Any) -> Recipe:
        return Recipe(
            name=start + precision,
            family=family,
            metric=self._metric,
            width=width,
            precision=precision,
            **parts,
        )

    def _leading_axes(self, number: int, *, centred: bool) -> Array:
        if len(self._axes.get(centred, ())) < number:
            scatter = self._scatter
            products = scatter.sums + (not centred) * scatter.n * np.outer(
                scatter.mean, scatter.mean
            )
            most = min(2 * number, self._columns)  # the search for a width goes no further
            self._axes[centred] = np.ascontiguousarray(
                leading_vectors(products, most)[1], np.float32
            )
        return self._axes[centred][:number]
