"""corank's own forms of one set of vectors."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.principal import Scatter, leading_vectors
from corank._compression.codec import FIRST, FULL, PCA, unit_rows
from corank._compression.recipe import ASYMMETRIC, BITS, BITS_OF_VALUE, SYMMETRIC, Recipe

_WIDTHS = 4
_NARROWEST = 2
FEWEST_BITS = 32  # a shorter code is shared by too many vectors to rank them


def usual_widths(columns: int) -> list[int]:
    """The four powers of two below the data's own."""
    powers = (1 << power for power in range((columns - 1).bit_length() - 1, -1, -1))
    return [width for width in powers if width >= _NARROWEST][:_WIDTHS]


class Recipes:
    """Makes them from the rows that may be fitted on. Those of int8 still lack their ranges."""

    def __init__(self, sample: Array, metric: str, seed: int) -> None:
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

    def usual(self, widths: list[int]) -> list[Recipe]:
        """Every precision of all columns, of the first ones, and of the principal components."""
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
        return recipes

    def one(self, family: str, width: int, precision: str) -> Recipe:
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
