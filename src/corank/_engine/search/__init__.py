"""Without a sort: each row's K nearest, and the ranks of a few chosen points.

All searches give the very same answers. They differ in how many pairs they leave unmeasured.
"""

import numpy as np

from corank._base.arrays import Array
from corank._engine import thrift
from corank._engine.arrays.library import Numpy
from corank._engine.arrays.ordering import Sorter
from corank._engine.routes.by_sorting import Ordered
from corank._engine.rulers import Ruler
from corank._engine.scratch import Scratch
from corank._engine.search.listed import SortedSearch
from corank._engine.search.pruned import PrunedSearch
from corank._engine.search.swept import Search
from corank._engine.search.tree import TreeSearch
from corank._engine.threads import in_order, split, split_evenly

__all__ = ["Search", "can_count", "nearest", "search_for"]

COUNT_UP_TO = 64  # counting takes time in proportion to K; beyond this, sorting is faster


def can_count(rulers: list[Ruler], k: int) -> bool:
    return k <= COUNT_UP_TO and all(ruler.tiled and ruler.own_rows is None for ruler in rulers)


def search_for(ruler: Ruler, n_rows: int) -> Search:
    """The fastest for about so many rows: a tree or cells must first be built."""
    for kind in (TreeSearch, PrunedSearch):
        if kind.pays(ruler, n_rows):
            return kind(ruler)
    return Search(ruler)


def nearest(ruler: Ruler, rows: Array, k: int, threads: int) -> Array:
    """[row, rank - 1] -> point."""
    seconds = len(rows) * ruler.n * thrift.PAIR_SECONDS / 2
    if not ruler.needs_kernels and thrift.stays_plain(seconds):
        sorter = Sorter(ruler, Numpy())
        blocks = split(rows, max(Numpy.block_pairs // ruler.n, 1))
        return np.concatenate([sorter.order(block)[0][:, 1 : k + 1].copy() for block in blocks])
    search = search_for(ruler, len(rows)) if ruler.windowed else SortedSearch(ruler)
    scratch = Scratch()

    def find(block: Array) -> Ordered:
        return search.nearest(block, k, scratch)

    blocks = split_evenly(rows, search.block_rows, threads)
    return np.concatenate(
        [found.points for found in in_order(find, blocks, threads)], dtype=np.int64
    )
