"""The two measures of a self-organising map. `grid` has each unit's place, in whole steps."""

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from corank._base.arrays import Array, row_blocks
from corank._base.graphs import graph_of


def product(prototypes: Array, grid: Array) -> float:
    """The mean over units and k of log P3, where P3^2k is Q1 Q2 multiplied over k neighbours.

    Q1 is the ratio, in the data, of the distances to the l-th neighbour on the grid and to the
    l-th in the data; Q2 is the same ratio on the grid. Which of two equally far units comes first
    does not change their own distance, so ties on the grid go to the one nearer in the data.
    """
    units = len(grid)
    total = 0.0
    for rows in row_blocks(units, units):
        in_data = cdist(prototypes[rows], prototypes)
        on_grid = cdist(grid[rows], grid)
        by_grid = np.lexsort((in_data, on_grid))
        by_data = np.lexsort((on_grid, in_data))
        logs = np.log(np.maximum(in_data, 1e-12 * in_data.max()) * np.maximum(on_grid, 1))
        steps = np.take_along_axis(logs, by_grid, 1) - np.take_along_axis(logs, by_data, 1)
        total += float(np.sum(np.cumsum(steps[:, 1:], axis=1) / (2 * np.arange(1, units))))
    return total / (units * (units - 1))


def function(best_two: Array, grid: Array) -> dict[int, float]:
    units = len(grid)
    longest = int(grid.max())
    a, b = np.unique(np.vstack([best_two, best_two[:, ::-1]]), axis=0).T
    steps = abs(grid[a] - grid[b]).max(axis=1)
    touches = graph_of(a, b, units)
    paths = np.concatenate(
        [
            shortest_path(touches, unweighted=True, indices=np.arange(units)[rows])[
                cdist(grid[rows], grid, "cityblock") == 1
            ]
            for rows in row_blocks(units, units)
        ]
    )
    values = {-k: float(np.sum(paths > k) / units) for k in range(longest, 0, -1)}
    folds = {k: float(np.sum(steps > k) / units) for k in range(1, longest + 1)}
    return values | {0: values[-1] + folds[1]} | folds
