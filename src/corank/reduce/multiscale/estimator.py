"""From coarse to fine: a sample of the points is laid out first, and grows level by level."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from corank._core import checks
from corank._core.arrays import Array
from corank._core.engine.queries import Lengths
from corank._core.errors import InputError
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank.reduce.base import positive
from corank.reduce.multiscale.climb import climb
from corank.reduce.multiscale.descent import Descent, targets_of
from corank.reduce.multiscale.evening import even_out
from corank.reduce.multiscale.neighbours import Lists, Tasks, attachments, nearest_among
from corank.reduce.multiscale.rim import bring_in, frame
from corank.reduce.scaling import SAME, Scaling, classical_start, first_twins

GROWTH = 4  # of the points, from level to level
_FIRST_LEVEL = 4000  # points, at most
PERPLEXITIES = 48.0, 12.0  # on each level, among its own points
_EXAGGERATION = 4.0  # of the pull at the first step, so that clusters can pass through each other
_REGATHERING = 2.0  # the same when a level begins, so that its new points find their cluster
_START_SIZE = 5.0  # of the first map, in kernel widths
_STRETCH = 1.5  # of the map when it grows

_STEPS_PER_SCALE = 250
_CLIMBING_STEPS = 100
# a new point's nearest that score a place, and those that offer one
_JUDGES = 64
_HOSTS = 8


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
        frame(self.places, attachments(lists))
        even_out(self.places, lists, self.rng, self.threads)
        yield from climb(self.places, lists.points, climbing, tasks, self.threads)

    def _descend(self, lists: Lists, tasks: Tasks, steps: int) -> Iterator[None]:
        attached = attachments(lists)
        is_first = len(self.places) == 0
        targets = targets_of(self.lengths, self.rows[: len(attached)], lists, attached)
        holds = bring_in(targets, attached)
        self.places = self._start(targets) if is_first else self._grown(lists)
        descent = Descent(self.places, lists, attached, targets, holds, tasks)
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
        """Return the starting places for a larger set of points.

        Each new point starts beside the nearest of the old ones.
        """
        n = len(lists.points)
        old = len(self.places)
        hosts = lists.points[np.arange(n), (lists.points < old).argmax(axis=1)] % old
        hosts[:old] = np.arange(old)
        places = _STRETCH * self.places[hosts]
        places[:, : self.n_components] += self.rng.normal(0, 0.1, (n, self.n_components))
        return places


class MultiscaleEmbedding(Scaling):
    """A map that keeps both near neighbours and the layout. It has no perplexity to tune.

    It is t-SNE at several scales, from coarse to fine, with a second force that keeps distances to
    landmarks in step with the data's. Clusters keep their relative sizes, and rare types lie
    at the rim. Lumps that the data lacks are spread out, and a short climb then puts near
    neighbours into their true order.

    Time and memory grow about as N does. Its schedule is fixed, so it always counts as converged.

    Parameters
    ----------
    n_components
        From 1 to 3.
    metric
        As for `corank.assess`, or "precomputed". Asymmetric distances are averaged.
    steps_per_scale, climbing_steps
        By default 250 and 100. More gain a little. Without climbing, fewer neighbours are kept.
    random_state
        A seed or a generator. None is a fresh seed.
    n_jobs
        Threads; all cores by default.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    embedding_, perplexities_, n_iter_
    """

    _advice = ""

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        steps_per_scale: int | None = None,
        climbing_steps: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.steps_per_scale = steps_per_scale
        self.climbing_steps = climbing_steps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _fit(self, lengths: Lengths, rng: np.random.Generator, threads: int) -> Array:
        if (p := self.n_components_) > 3:
            raise InputError(f"MultiscaleEmbedding makes up to 3 components, not {p:,}.")
        each = _STEPS_PER_SCALE
        climbing = _CLIMBING_STEPS
        if self.steps_per_scale is not None:
            each = positive("steps_per_scale", self.steps_per_scale)
        if self.climbing_steps is not None:
            climbing = checks.whole_number("climbing_steps", self.climbing_steps, 0, 1 << 30)
        # Copies would fill each other's lists, so only the first of them is laid out.
        twins = first_twins(lengths)
        rows = rng.permutation(np.unique(twins))
        self.perplexities_ = perplexities(len(rows))
        self.n_iter_ = each * len(self.perplexities_) + climbing
        self.converged_ = True

        with ThreadPoolExecutor(threads) as pool, self._reporting("steps") as report:
            levels = Levels(lengths, rows, p, rng, pool, threads)
            for done, _ in enumerate(levels.steps(each, climbing), 1):
                report(done, self.n_iter_)
        places = np.empty((lengths.n, p))
        places[rows] = levels.places[:, :p]
        return places[twins] / places[twins].std()

    def _placer(self, places: Array) -> Callable[[Array], Array]:
        tree = cKDTree(places)
        judges = min(_JUDGES, len(places))
        ranks = np.arange(1.0, judges + 1)

        def place(distances: Array) -> Array:
            """Try places among a new point's neighbours, and return the one with the best auc."""
            near = np.argpartition(distances, judges - 1)[:judges]
            near = near[np.lexsort((near, distances[near]))]
            if distances[near[0]] <= SAME:
                return places[near[0]]
            # Around each host, means of the neighbours that lie by it and not beyond a tear.
            theirs = places[near]
            apart = cdist(theirs[:_HOSTS], theirs, "sqeuclidean")
            room = np.sort(apart)[:, min(6, judges - 1), None] + 1e-300
            with np.errstate(over="ignore"):
                weights = np.vstack([np.exp(-apart / room) / ranks**power for power in (0.5, 1, 2)])
            offers = weights @ theirs / weights.sum(axis=1, keepdims=True)
            true = np.full(len(places), np.inf)
            true[near] = ranks
            scores = np.sum(1 / np.maximum(true[tree.query(offers, judges)[1]], ranks), axis=1)
            return offers[scores.argmax()]

        return place
