"""The estimator: its schedule, and the placing of new points."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from corank._base import checks
from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.progress import Report
from corank._engine.lengths import Lengths
from corank._spaces.metrics import MetricLike
from corank.reduce.base import positive
from corank.reduce.multiscale.levels import Levels, perplexities
from corank.reduce.scaling import SAME, Scaling, first_twins

_STEPS_PER_SCALE = 250
_CLIMBING_STEPS = 100
# a new point's nearest that score a place, and those that offer one
_JUDGES = 64
_HOSTS = 8


class MultiscaleEmbedding(Scaling):
    """A map that keeps both near neighbours and the layout. It has no perplexity to tune.

    It is t-SNE at several scales, from coarse to fine, with a second force that keeps distances to
    landmarks in step with the data's. Clusters keep their relative sizes, and outliers stay out.
    A short climb then puts near neighbours into their true order.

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
            """Of some places among its nearest neighbours, the one with the best auc."""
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
