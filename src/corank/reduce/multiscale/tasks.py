"""Work in parts whose number follows the points, so that the map does not follow the threads."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from corank._base.arrays import Array

_MOST = 8


class Tasks:
    def __init__(self, n: int, pool: Executor) -> None:
        self.count = 1 if n < 600 else 2 if n < 20_000 else _MOST
        edges = np.linspace(0, n, self.count + 1).astype(int)
        self.slices = list(map(slice, edges, edges[1:]))
        self._spread: Any = pool.map if self.count > 1 else map
        self._sums = np.zeros((self.count, n, 3), np.float32)

    def run(self, function: Callable[..., Any], *parts: Any) -> list[Any]:
        return list(self._spread(function, *parts))

    def add_up(self, function: Callable[[Array, Array], None], rows: Array) -> Array:
        """`function(some rows, out)` writes a force on any of the points."""
        self.run(function, np.array_split(rows, self.count), self._sums)
        return self._sums.sum(axis=0)
