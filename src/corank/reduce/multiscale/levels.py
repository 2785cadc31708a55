"""From coarse to fine: a sample of the points is laid out first, and grows level by level."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from corank._base.arrays import Array
from corank._engine.lengths import Lengths
from corank.reduce.multiscale.affinities import attachments
from corank.reduce.multiscale.climb import climb
from corank.reduce.multiscale.descent import Descent
from corank.reduce.multiscale.layout import targets_of
from corank.reduce.multiscale.neighbours import Lists, nearest_among
from corank.reduce.multiscale.tasks import Tasks
from corank.reduce.scaling import classical_start

GROWTH = 4  # of the points, from level to level
_FIRST_LEVEL = 4000  # points, at most
PERPLEXITIES = 48.0, 12.0  # on each level, among its own points
_EXAGGERATION = 4.0  # of the pull at the first step, so that clusters can pass through each other
_REGATHERING = 2.0  # the same when a level begins, so that its new points find their cluster
_START_SIZE = 5.0  # of the first map, in kernel widths
_STRETCH = 1.5  # of the map when it grows


def level_sizes(n: int) -> list[int]:
    return [n] if n <= _FIRST_LEVEL else [*level_sizes(n // GROWTH), n]


def perplexities(n: int) -> Array:
    """The scales in the order in which they join, as they count among all n points."""
    sizes = level_sizes(n)
    scales = [PERPLEXITIES[0] * n / sizes[0], *(PERPLEXITIES[1] * n / size for size in sizes)]
    return np.minimum(scales, max(0.75 * (n - 1), 1))


@dataclass
class Levels:
    """`steps` yields after every step, and leaves the map in `places`."""

    lengths: Lengths
    rows: Array  # in random order, so that the first are a sample
    n_components: int
    rng: np.random.Generator
    pool: Executor
    threads: int
    places: Array = field(default_factory=lambda: np.empty((0, 3)))

    def steps(self, each: int, climbing: int) -> Iterator[None]:
        for size in level_sizes(len(self.rows)):
            lists = nearest_among(self.lengths, self.rows[:size], self.rng, self.threads)
            tasks = Tasks(size, self.pool)
            yield from self._descend(lists, tasks, each)
        yield from climb(self.places, lists.points, climbing, tasks, self.threads)

    def _descend(self, lists: Lists, tasks: Tasks, steps: int) -> Iterator[None]:
        attached = attachments(lists)
        is_first = len(self.places) == 0
        targets = targets_of(self.lengths, self.rows[: len(attached)], lists, attached)
        self.places = self._start(targets) if is_first else self._grown(lists)
        descent = Descent(self.places, lists, attached, targets, tasks)
        descent.add_scale(PERPLEXITIES[0])
        if is_first:
            yield from descent.steps(np.geomspace(_EXAGGERATION, 1, steps))
        descent.add_scale(PERPLEXITIES[1])
        first = 1.0 if is_first else _REGATHERING
        yield from descent.steps(np.geomspace(first, 1 / first, steps).clip(min=1))

    def _start(self, targets: Array) -> Array:
        landmarks = np.arange(targets.shape[1])
        start = classical_start(targets.T, landmarks, self.n_components, self.rng)
        start = start / start[:, 0].std() + self.rng.normal(0, 1e-2, start.shape)
        return np.pad(_START_SIZE * start, ((0, 0), (0, 3 - self.n_components)))

    def _grown(self, lists: Lists) -> Array:
        """Each new point starts beside the nearest of the old ones."""
        n = len(lists.points)
        old = len(self.places)
        hosts = lists.points[np.arange(n), (lists.points < old).argmax(axis=1)] % old
        hosts[:old] = np.arange(old)
        places = _STRETCH * self.places[hosts]
        places[:, : self.n_components] += self.rng.normal(0, 0.1, (n, self.n_components))
        return places
