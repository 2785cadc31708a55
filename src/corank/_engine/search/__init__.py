"""Without a sort: each row's K nearest, and the ranks of a few chosen points.

All searches give the very same answers. They differ in how many pairs they leave unmeasured.
"""

import numpy as np

from corank._base.arrays import Array
from corank._engine.routes.by_sorting import Ordered
from corank._engine.rulers import Ruler
from corank._engine.scratch import Scratch
from corank._engine.search.pruned import PrunedSearch
from corank._engine.search.swept import Search
from corank._engine.search.tree import TreeSearch
from corank._engine.threads import in_order, split_evenly

__all__ = ["Search", "nearest", "search_for"]


def search_for(ruler: Ruler, n_rows: int) -> Search:
    """The fastest for about so many rows: a tree or cells must first be built."""
    for kind in (TreeSearch, PrunedSearch):
        if kind.pays(ruler, n_rows):
            return kind(ruler)
    return Search(ruler)


def nearest(ruler: Ruler, rows: Array, k: int, threads: int) -> Array:
    """[row, rank - 1] -> point."""
    search, scratch = search_for(ruler, len(rows)), Scratch()

    def find(block: Array) -> Ordered:
        return search.nearest(block, k, scratch)

    blocks = split_evenly(rows, search.block_rows, threads)
    return np.concatenate(
        [found.points for found in in_order(find, blocks, threads)], dtype=np.int64
    )
