"""Graphs in the form that `scipy.sparse.csgraph` takes."""

import numpy as np
from scipy.sparse import csr_array

from corank._base.arrays import Array


def graph_of(first: Array, second: Array, n: int, weights: Array | None = None) -> csr_array:
    """With an edge from each first to its second. Before 1.17.1, SciPy needs 32-bit indices."""
    ends = first.astype(np.int32), second.astype(np.int32)
    return csr_array((np.ones(len(first)) if weights is None else weights, ends), (n, n))
