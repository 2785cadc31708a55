"""Without a sort: each row's K nearest, and the ranks of a few chosen points.

All searches give the very same answers. They differ in how many pairs they leave unmeasured.
"""

import numpy as np

from corank._core.arrays import Array
from corank._core.engine import jit_policy
from corank._core.engine.by_arrays import Numpy, Sorter
from corank._core.engine.by_sorting import Ordered
from corank._core.engine.search.pruned import PrunedSearch
from corank._core.engine.search.swept import Search, SortedSearch
from corank._core.engine.search.tree import TreeSearch
from corank._core.engine.search.visiting import visit
from corank._core.engine.sources.base import DistanceSource
from corank._core.engine.threads import Scratch, in_order, split, split_evenly

COUNT_UP_TO = 64  # counting takes time in proportion to K; beyond this, sorting is faster
_A_SMALL_SEARCH = """
import sys, numpy as np
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.spaces.validation import as_space
points = np.random.default_rng(0).normal(size=(16_000, 32)) * 0.7 ** np.arange(32)
search_nearest(source_for(as_space(points.astype(sys.argv[1]), None)), np.arange(16_000), 15, 1)
"""


def can_count(sources: list[DistanceSource], k: int) -> bool:
    return k <= COUNT_UP_TO and all(source.tiled and source.own_rows is None for source in sources)


def search_for(source: DistanceSource, n_rows: int) -> Search:
    """The fastest for about so many rows: a tree or cells must first be built."""
    for kind in (TreeSearch, PrunedSearch):
        if kind.pays(source, n_rows):
            return kind(source)
    return Search(source)


def search_nearest(source: DistanceSource, rows: Array, k: int, threads: int) -> Array:
    """[row, rank - 1] -> point."""
    seconds = len(rows) * source.n * jit_policy.PAIR_SECONDS / 2
    if not source.needs_kernels and jit_policy.stays_plain(seconds):
        sorter = Sorter(source, Numpy())
        blocks = split(rows, max(Numpy.block_pairs // source.n, 1))
        return np.concatenate([sorter.order(block)[0][:, 1 : k + 1].copy() for block in blocks])
    search = search_for(source, len(rows)) if source.windowed else SortedSearch(source)
    if isinstance(search, PrunedSearch):
        dtype = search.source.space.compact(slice(0, 1)).dtype.name
        jit_policy.compile_on_another_core(visit, _A_SMALL_SEARCH, dtype)
    scratch = Scratch()

    def find(block: Array) -> Ordered:
        return search.nearest(block, k, scratch)

    blocks = split_evenly(rows, search.block_rows, threads)
    return np.concatenate(
        [found.points for found in in_order(find, blocks, threads)], dtype=np.int64
    )
