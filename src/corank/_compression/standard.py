"""The forms that are tried by default."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.principal import Scatter, leading_vectors
from corank._compression.codec import FIRST, FULL, PCA, unit_rows
from corank._compression.recipe import ASYMMETRIC, BITS, BITS_OF_VALUE, Recipe

_WIDTHS, _NARROWEST = 4, 2
_FEWEST_BITS = 32  # a shorter code is shared by too many vectors to rank them


def usual_widths(columns: int) -> list[int]:
    """The four powers of two below the data's own."""
    powers = (1 << power for power in range((columns - 1).bit_length() - 1, -1, -1))
    return [width for width in powers if width >= _NARROWEST][:_WIDTHS]


def standard_recipes(
    sample: Array, metric: str, widths: list[int], rng: np.random.Generator
) -> list[Recipe]:
    """Every precision of all columns, of the first ones, and of the principal components.

    Those of int8 are still without their ranges.
    """
    columns, scatter = sample.shape[1], _scatter_of(sample, metric)
    mean = scatter.mean.astype(np.result_type(sample.dtype, np.float32))

    def precisions(
        start: str, family: str, width: int, names: list[str], **parts: Any
    ) -> list[Recipe]:
        return [
            Recipe(
                name=start + name,
                family=family,
                metric=metric,
                width=width,
                precision=name,
                **parts,
            )
            for name in names
            if BITS_OF_VALUE[name] > 1 or width >= min(_FEWEST_BITS, columns)
        ]

    numbers, bits = ["float32", "float16", "int8"], [BITS, ASYMMETRIC]
    recipes = precisions("", FULL, columns, numbers + bits)
    recipes += precisions("centred ", FULL, columns, bits, mean=mean)
    if not widths:
        return recipes
    centred = axes = _axes(scatter.sums, max(widths))
    if metric != "euclidean":  # centring would change products and angles
        axes = _axes(scatter.sums + scatter.n * np.outer(scatter.mean, scatter.mean), max(widths))
    for width in widths:
        recipes += precisions(f"first {width}, ", FIRST, width, numbers + bits)
        start, own_mean = f"PCA {width}, ", mean if metric == "euclidean" else None
        recipes += precisions(start, PCA, width, numbers, mean=own_mean, axes=axes[:width])
        # Each bit weighs the same, so a random turn first spreads the variance over all of them.
        turn = np.linalg.qr(rng.normal(size=(width, width)))[0].astype(np.float32)
        recipes += precisions(start, PCA, width, bits, mean=mean, axes=turn @ centred[:width])
    return recipes


def _scatter_of(sample: Array, metric: str) -> Scatter:
    blocks = (
        sample[rows].astype(np.float64)
        for rows in row_blocks(len(sample), sample.shape[1], 1 << 20)
    )
    return Scatter.of(map(unit_rows, blocks) if metric == "cosine" else blocks, sample.shape[1])


def _axes(products: Array, number: int) -> Array:
    return np.ascontiguousarray(leading_vectors(products, number)[1], np.float32)
