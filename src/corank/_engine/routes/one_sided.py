"""For a single criterion at a single K: the ranks in one space of the neighbours in the other."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.routes.counting import Targets, ranks_by_symmetry, ranks_of
from corank._engine.routes.neighbours import Neighbours
from corank._engine.routes.sweep import TILE_ROWS
from corank._engine.rulers import DenseRuler, Ruler
from corank._engine.scratch import Scratch
from corank._engine.threads import in_order, split


def ranks_of_neighbours(
    chosen_in: Ruler, ranked_in: Ruler, k: int, threads: int
) -> tuple[Array, int]:
    """The ranks of each point's k nearest, and the number of ties among those neighbours."""
    neighbours, scratch = Neighbours(chosen_in, k), Scratch()
    blocks = split(np.arange(chosen_in.n), TILE_ROWS)
    gauge = ranked_in.screen(np.float32)
    ties: list[int] = []

    def select(rows: Array) -> Array:
        found = neighbours.of(rows, scratch)
        ties.append(int(found.tied.sum()))
        return found.points

    def measure(rows: Array) -> Targets:
        return Targets.measure(ranked_in, gauge, gauge.probe(rows), select(rows))

    if isinstance(ranked_in, DenseRuler):
        parts = in_order(measure, blocks, threads)
        targets = Targets(*map(np.concatenate, zip(*parts, strict=True)))
        return ranks_by_symmetry(ranked_in, gauge, targets, threads), sum(ties)
    ranks = in_order(lambda rows: ranks_of(ranked_in, rows, select(rows), scratch), blocks, threads)
    return np.concatenate(list(ranks)), sum(ties)
