"""Exact searches for queries, in the data or among codes."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.scratch import Scratch
from corank._engine.search import Search, can_count, search_for
from corank._engine.search.listed import SortedSearch
from corank._engine.search.swept import Found
from corank._engine.sources import source_for
from corank._engine.threads import in_order, split_evenly
from corank._spaces.spaces import ListSpace, Space


def nearest(space: Space, k: int, threads: int, rows: Array | None = None) -> Array:
    """[query, rank - 1] -> point, for these queries or all. Without any, `rows` are points."""
    rows = np.arange(space.n_queries or 0) if rows is None else rows
    if isinstance(space, ListSpace):
        return np.asarray(space.values[rows, :k], np.int64)
    no_one = np.zeros((len(rows), 0), np.int64)
    parts = [found.nearest.points for found in _find(space, rows, k, no_one, threads)]
    return np.concatenate(parts, dtype=np.int64)


def ranks_of(space: Space, chosen: Array, threads: int) -> Array:
    """The rank of each of chosen[q] among the neighbours of query q."""
    queries = np.arange(len(chosen))
    return np.concatenate([found.ranks for found in _find(space, queries, 0, chosen, threads)])


def _find(space: Space, rows: Array, k: int, chosen: Array, threads: int) -> list[Found]:
    source = source_for(space)
    scratch = Scratch()
    queries = np.arange(len(chosen))
    places = rows if space.n_queries is None else rows + space.n - 1
    search: Search = SortedSearch(source)
    if can_count([source], chosen.shape[1] // 2):  # only one space is counted here, and not two
        search = search_for(source, len(queries))

    def find(block: Array) -> Found:
        return search.find(places[block], k, chosen[block], scratch)

    return list(in_order(find, split_evenly(queries, search.block_rows, threads), threads))
