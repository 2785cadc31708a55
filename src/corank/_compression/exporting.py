"""Small vectors as a FAISS index, which takes queries as the original vectors did."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._compression.quantisers import Quantiser, library
from corank._compression.recipe import ASYMMETRIC, BITS, BITS_OF_VALUE, Recipe


def as_index(codec: Recipe | Quantiser, codes: Array, columns: int) -> Any:
    faiss = library()
    if isinstance(codec, Quantiser):
        index = codec.filled(codes)
        steps = [faiss.NormalizationTransform(columns)] if codec.metric == "cosine" else []
    else:
        index = _empty_index(codec)
        steps = _steps(codec, columns)
        for rows in row_blocks(len(codes), codec.width):
            index.add(codec.decode(codes[rows]))
    if not steps:
        return index
    whole = faiss.IndexPreTransform(index)
    for step in reversed(steps):
        whole.prepend_transform(step)
    return whole


def _steps(recipe: Recipe, columns: int) -> list[Any]:
    """What `Recipe.reduced` does to a query."""
    faiss = library()
    steps = []
    if recipe.axes is None and recipe.width < columns:
        steps.append(_linear(np.eye(recipe.width, columns)))
    if recipe.mean is not None and recipe.metric != "dot":
        if recipe.metric == "cosine":
            steps.append(faiss.NormalizationTransform(len(recipe.mean)))
        steps.append(centring := faiss.CenteringTransform(len(recipe.mean)))
        centring.train(np.array([recipe.mean], np.float32))
    if recipe.axes is not None:
        steps.append(_linear(recipe.axes))
    if recipe.metric == "cosine":
        steps.append(faiss.NormalizationTransform(recipe.width))
    return steps


def _linear(matrix: Array) -> Any:
    faiss = library()
    step = faiss.LinearTransform(matrix.shape[1], len(matrix), False)
    faiss.copy_array_to_vector(np.ravel(matrix).astype(np.float32), step.A)
    step.is_trained = True
    return step


def _empty_index(recipe: Recipe) -> Any:
    """One that stores a vector in as many bytes as the recipe does, and without loss."""
    faiss = library()
    width = recipe.width
    kind = faiss.METRIC_L2 if recipe.search_metric == "euclidean" else faiss.METRIC_INNER_PRODUCT
    if recipe.precision == BITS:
        return faiss.IndexLSH(width, width, False, False)
    if recipe.precision == ASYMMETRIC:
        index = faiss.IndexPQ(width, width, 1, kind)
        faiss.copy_array_to_vector(
            np.tile(np.array([-1, 1], np.float32), width), index.pq.centroids
        )
    elif BITS_OF_VALUE[recipe.precision] == 8:
        assert recipe.step is not None
        index = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_8bit, kind)
        # FAISS decodes its code c, from 0 to 255, as lowest + (c + 0.5) * range / 255.
        step = np.broadcast_to(recipe.step, width)
        lowest = (0 if recipe.offset is None else recipe.offset) - 128.5 * step
        faiss.copy_array_to_vector(np.r_[lowest, 255 * step].astype(np.float32), index.sq.trained)
    elif recipe.precision == "float16":
        index = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_fp16, kind)
    else:
        index = faiss.IndexFlat(width, kind)
    index.is_trained = True
    return index
