"""Given lists of neighbours. They measure nothing: `search/listed.py` looks their ranks up."""

from corank._base.arrays import Array
from corank._engine.sources.base import DistanceSource
from corank._spaces.spaces import ListSpace


class ListSource(DistanceSource):
    needs_kernels = True
    cost = 0.0

    def __init__(self, space: ListSpace) -> None:
        self.space = space
        self.n = space.n

    def pairs(self, i: Array, j: Array) -> Array:
        raise AssertionError("lists of neighbours hold no distances")

    def lists(self, rows: Array) -> Array:
        return self.space.values[rows if self.space.n_queries is None else rows - (self.n - 1)]
