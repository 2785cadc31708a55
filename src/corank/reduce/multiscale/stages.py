"""The two descents: neighbour embedding from coarse to fine, and then the climb of auc."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank.reduce.multiscale import forces
from corank.reduce.multiscale.neighbourhoods import Neighbourhoods, add_scale

_ANGLES = 0.6, 0.45  # under which a cell counts as one point, in each stage
_RATE, _MOMENTUM = 1.2, 0.8  # of the first stage
# From the start of the climb to its end: the blur, in octaves of the squared distance, and the
# step, as a share of the room around a point.
_BLURS, _STEPS = (1.0, 0.25), (0.7, 0.025)
_MEAN_DECAY, _SQUARE_DECAY = 0.07, 0.02
_MOST_TASKS = 8


class Descent:
    """Each stage yields after every step. The tasks, and so the map, do not follow the threads."""

    def __init__(self, start: Array, near: Neighbourhoods, pool: Executor) -> None:
        n = len(start)
        self.places = np.pad(start / (start[:, 0].std() or 1), ((0, 0), (0, 3 - start.shape[1])))
        self.near, self.pool, self.tree = near, pool, forces.Tree.empty(n)
        tasks = 2 ** int(np.log2(np.clip(n / 300, 1, 2 if n < 4000 else _MOST_TASKS)))
        self.works = [forces.Work.empty(n) for _ in range(tasks)]

    def embed_neighbours(self, perplexities: Array, steps: int) -> Iterator[None]:
        """t-SNE's descent on the mean of the similarities so far; each round adds a finer scale."""
        near, places, n = self.near, self.places, len(self.places)
        similarities, precisions = np.zeros_like(near.squares), np.full(n, 1e-2)
        pushes, speed, gains = np.zeros((n, 3)), np.zeros((n, 3)), np.ones((n, 3))
        edges = np.linspace(0, n, len(self.works) + 1).astype(int)

        def add(perplexity: float, rows: slice) -> None:
            own, terms = (near.squares[rows], near.widths), np.empty(len(near.widths))
            add_scale(*own, perplexity, precisions[rows], terms, similarities[rows])

        gradient = partial(
            forces.divergence_gradient,
            places,
            self.tree,
            _ANGLES[0],
            near.points,
            similarities,
            pushes,
        )
        for scales, perplexity in enumerate(perplexities, 1):
            list(self.pool.map(partial(add, perplexity), map(slice, edges, edges[1:])))
            for _ in range(steps):
                kernels, pulls = self._gather(gradient)
                slope = pulls / (2 * scales) + pushes * (n / sum(kernels))
                gains = np.where(slope * speed < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
                speed = _MOMENTUM * speed - _RATE * gains * slope
                places += speed
                yield

    def climb_area(self, steps: int, rng: np.random.Generator) -> Iterator[None]:
        """Adam's steps, each in proportion to the room around its point, as the blur narrows."""
        near, places = self.near, self.places
        spacings = cKDTree(places).query(places, [min(5, len(places))])[0][:, 0]
        mean, square = np.zeros(places.shape), np.zeros((len(places), 1))
        lists = near.points, near.ranks, near.widths
        for step, time in enumerate(np.linspace(0, 1, steps), 1):
            blur = _BLURS[0] * (_BLURS[1] / _BLURS[0]) ** time
            rate = _STEPS[0] * (_STEPS[1] / _STEPS[0]) ** (time**2)
            # Copies have no room between them, and a lost point must not run away.
            usual = np.median(spacings[::7]) + 1e-6
            np.clip(spacings, 1e-3 * usual, 1e3 * usual + 0.1, out=spacings)
            settings = _ANGLES[1], *lists, blur, rng.random(), spacings
            slope = self._gather(partial(forces.area_gradient, places, self.tree, *settings))[1]
            mean += _MEAN_DECAY * (slope - mean)
            sizes = np.einsum("ij,ij->i", slope, slope)[:, None]
            square += max(_SQUARE_DECAY, 1 / step) * (sizes - square)
            places -= mean * (rate * spacings[:, None] / np.sqrt(square + 1e-300))
            yield

    def _gather(self, gradient: Callable[[Array, forces.Work], Any]) -> tuple[list[Any], Array]:
        groups = self.tree.groups[: forces.build(self.places, self.tree)]
        spread: Any = self.pool.map if len(self.works) > 1 else map
        results = list(spread(gradient, np.array_split(groups, len(self.works)), self.works))
        return results, sum((work.on_points for work in self.works), np.zeros(self.places.shape))
