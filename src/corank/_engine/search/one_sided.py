"""For a single criterion at a single K: the ranks in one space of the neighbours in the other."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.routes.counting import Targets, ranks_by_symmetry
from corank._engine.routes.sweep import TILE_ROWS
from corank._engine.scratch import Scratch
from corank._engine.search import search_for
from corank._engine.sources import DenseSource, DistanceSource
from corank._engine.threads import in_order, split, split_evenly


def ranks_of_neighbours(
    chosen_in: DistanceSource, ranked_in: DistanceSource, k: int, threads: int
) -> Array:
    """The ranks of each point's k nearest."""
    rows = np.arange(chosen_in.n)
    scratch = Scratch()
    choosing = search_for(chosen_in, len(rows))
    ranking = search_for(ranked_in, len(rows))
    blocks = split_evenly(rows, choosing.block_rows, threads)
    found = list(in_order(lambda block: choosing.nearest(block, k, scratch), blocks, threads))
    chosen = np.concatenate([nearest.points for nearest in found])

    if isinstance(ranked_in, DenseSource) and not ranking.skips_most(chosen):
        tile_kernel = ranked_in.screen(np.float32)

        def measure(block: Array) -> Targets:
            return Targets.measure(ranked_in, tile_kernel, tile_kernel.probe(block), chosen[block])

        parts = in_order(measure, split(rows, TILE_ROWS), threads)
        targets = Targets(*map(np.concatenate, zip(*parts, strict=True)))
        return ranks_by_symmetry(ranked_in, tile_kernel, targets, threads)
    blocks = split_evenly(rows, ranking.block_rows, threads)
    ranks = in_order(lambda block: ranking.ranks(block, chosen[block], scratch), blocks, threads)
    return np.concatenate(list(ranks))
