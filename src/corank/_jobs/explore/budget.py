"""How a time budget is shared. Only the reducers can be ended, so the rest is estimated first."""

import time

import numpy as np

from corank._base.errors import warn
from corank._base.progress import duration
from corank._engine.jit_policy import has_kernels
from corank._spaces.spaces import Space
from corank.reduce.methods import rows_to_assess

_SHARE = 0.7  # of the time that is left, for one run while others wait
_FOR_DIMENSION = 0.2  # of the budget, at most
_CAUTION = 1.25
# Seconds, on a machine that sorts half a million numbers in _SORT.
_SORT = 0.035
# on one thread
_PAIR = 9e-9
_PAIR_AND_COLUMN = 1.2e-10
# its structure, figures and files
_MAP = 0.9
_POINT_OF_MAP = 3.5e-5
_FIXED = 1.5
_COMPILING = 30.0
_DIMENSION = 0.5
_POINT_OF_DIMENSION = 1.4e-4
_MOST_POINTS = 100_000  # beyond which the structure and the dimension take a sample
_PLAIN = 1500  # points, up to which nothing is compiled


class Budget:
    def __init__(self, seconds: float, began: float, space: Space, threads: int) -> None:
        self._seconds = seconds
        self._end = began + seconds
        self._space = space
        self._threads = threads
        numbers = np.random.default_rng(0).random(500_000)
        started = time.perf_counter()
        np.argsort(numbers)
        self._slowness = _CAUTION * max((time.perf_counter() - started) / _SORT, 0.7)

    def announce(self, maps: int) -> None:
        """Say so now, if even this many maps cannot be compared in time."""
        if (over := self._to_finish(maps) - self._left) > 0:
            needed = duration(self._seconds + over)
            warn(
                f"The time budget of {self._seconds:g} s cannot be kept: to read the data, compare "
                f"the maps and write the report may take {needed}. No reducer but PCA is started.",
                UserWarning,
            )

    def allows_dimension(self, maps: int) -> bool:
        points = min(self._space.n, _MOST_POINTS) * (1 + (self._space.n_features or 0) / 800)
        cost = self._slowness * (_DIMENSION + _POINT_OF_DIMENSION * points)
        return cost < min(_FOR_DIMENSION * self._seconds, self._left - self._to_finish(maps))

    def for_run(self, maps: int, *, is_last: bool) -> float:
        """For the run that would make one more than these maps."""
        return (self._left - self._to_finish(maps + 1)) * (1 if is_last else _SHARE)

    @property
    def _left(self) -> float:
        return self._end - time.monotonic()

    def _to_finish(self, maps: int) -> float:
        n = self._space.n
        columns = self._space.n_features or 0
        pairs = n * (rows_to_assess(n) or n) / min(self._threads, 8)
        ranking = pairs * ((2 * maps + 2) * _PAIR + columns * _PAIR_AND_COLUMN)  # with the controls
        each = maps * _MAP + (maps + 1) * _POINT_OF_MAP * min(n, _MOST_POINTS) + maps * n * 1e-5
        compiling = _COMPILING if n > _PLAIN and not has_kernels() else 0
        return self._slowness * (_FIXED + ranking + each + compiling)
