"""The descent on one level: t-SNE's forces and the layout's, with t-SNE's gains and momentum."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from corank._base.arrays import Array
from corank.reduce.multiscale import affinities, forces
from corank.reduce.multiscale.layout import Layout
from corank.reduce.multiscale.neighbours import Lists
from corank.reduce.multiscale.tasks import Tasks

_ANGLE = 0.6  # under which a cell counts as one point
_RATE = 1.2
_MOMENTUM = 0.85
_LONGEST_STEP = 5.0
_OUTLIER_HOLD = 10  # times the layout's force, which alone holds an outlier


class Descent:
    """It moves `places`, and yields after every step."""

    def __init__(
        self, places: Array, lists: Lists, attached: Array, targets: Array, tasks: Tasks
    ) -> None:
        n = len(places)
        self._places = places
        self._lists = lists
        self._attached = attached
        self._tasks = tasks
        self._widths = affinities.widths(lists)
        self._layout = Layout(places, targets)
        self._tree = forces.Tree.empty(n)
        self._near = np.zeros((tasks.count, 5, n), np.float32)
        self._similarities = np.zeros_like(lists.distances)
        self._scales = 0
        self._pushes = np.zeros((n, 3))
        self._spots = np.column_stack([places, self._widths]).astype(np.float32)
        self._holds = 1 + _OUTLIER_HOLD * (1 - attached[:, None]) ** 2

    def add_scale(self, perplexity: float) -> None:
        distances = self._lists.distances
        reachable = min(perplexity, max(0.75 * distances.shape[1], 1))

        def add(rows: slice) -> None:
            terms = np.empty(distances.shape[1])
            out = self._similarities[rows]
            affinities.add_similarities(
                distances[rows], reachable, self._attached[rows], terms, out
            )

        self._tasks.run(add, self._tasks.slices)
        self._scales += 1

    def steps(self, exaggerations: Array) -> Iterator[None]:
        places = self._places
        speed = np.zeros(places.shape)
        gains = np.ones(places.shape)
        rates = _RATE * self._widths[:, None] ** 2
        for exaggeration in exaggerations:
            slope = self._gradient(exaggeration)
            gains = np.where(slope * speed < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
            speed = _MOMENTUM * speed - rates / exaggeration * gains * slope
            places += speed.clip(-_LONGEST_STEP, _LONGEST_STEP, out=speed)
            yield

    def _gradient(self, exaggeration: float) -> Array:
        tasks = self._tasks
        tree = self._tree
        layout = self._layout
        groups = tree.groups[: forces.build(self._places, self._widths, tree)]
        self._spots[:, :3] = self._places
        layout.fit_line()

        def push(some: Array, near: Array, rows: slice) -> float:
            layout.pull(rows)
            return forces.repel(tree, _ANGLE, some, near, self._pushes)

        kernels = sum(
            tasks.run(push, np.array_split(groups, tasks.count), self._near, tasks.slices)
        )
        attract = partial(forces.attract, self._spots, self._lists.points, self._similarities)
        pulls = tasks.add_up(attract, tree.order)  # in which near points follow each other
        return (
            pulls * (exaggeration / (2 * self._scales))
            + self._pushes * (self._attached.sum() / kernels)
            + layout.gradient() * self._holds
        )
