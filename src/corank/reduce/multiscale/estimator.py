"""The estimator: its schedule, and the placing of new points."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from corank._base import checks
from corank._base.arrays import Array
from corank._base.clusters import at_most
from corank._base.errors import InputError
from corank._base.progress import Report
from corank._engine.lengths import Lengths
from corank._spaces.metrics import MetricLike
from corank.reduce.base import positive
from corank.reduce.multiscale.neighbourhoods import find_neighbourhoods
from corank.reduce.multiscale.stages import Descent
from corank.reduce.scaling import LANDMARKS, SAME, Scaling, classical_start

MOST_POINTS = 500_000
_JUDGES, _HOSTS = 64, 8  # a new point's nearest that score a place, and those that offer one


class MultiscaleEmbedding(Scaling):
    """A map that keeps neighbours at all scales. It has no perplexity to tune.

    First comes t-SNE on similarities averaged over the perplexities 2, 4, ... N/2, brought in from
    coarse to fine (Lee, Peluffo-Ordóñez and Verleysen, 2015; de Bodt et al., 2020). Then it climbs
    a smooth stand-in for auc. So it aims at the very criterion that corank ranks by.

    The data is ranked once, in time that grows with N². The rest takes N log N, in time and memory.
    Its schedule is fixed, so there is no convergence to report.

    Parameters
    ----------
    n_components
        From 1 to 3.
    metric
        As for `corank.assess`, or "precomputed". Asymmetric distances are averaged.
    steps_per_scale, climbing_steps
        By default 100 and 1,000, and beyond 5,000 points fewer. More gain a little. Without
        climbing it is plain multiscale t-SNE, whose clusters stand farther apart.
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
        self.n_components, self.metric = n_components, metric
        self.steps_per_scale, self.climbing_steps = steps_per_scale, climbing_steps
        self.random_state, self.n_jobs, self.progress = random_state, n_jobs, progress

    def _fit(self, lengths: Lengths, rng: np.random.Generator, threads: int) -> Array:
        n, p = lengths.n, self.n_components_
        if p > 3 or n > MOST_POINTS:
            raise InputError(
                f"MultiscaleEmbedding makes up to 3 components of up to {MOST_POINTS:,} points, "
                f"not {p:,} of {n:,}."
            )
        effort = min((5000 / n) ** 0.25, 1)
        each, climbing = round(100 * effort**1.5), round(1000 * effort)
        if self.steps_per_scale is not None:
            each = positive("steps_per_scale", self.steps_per_scale)
        if self.climbing_steps is not None:
            climbing = checks.whole_number("climbing_steps", self.climbing_steps, 0, 1 << 30)
        self.perplexities_ = 2.0 ** np.arange(max(n.bit_length() - 2, 1), 0, -1)
        self.n_iter_, self.converged_ = each * len(self.perplexities_) + climbing, True

        chosen = at_most(n, LANDMARKS, rng)
        start = classical_start(lengths.tile(chosen), chosen, p, rng)
        with self._reporting("rows") as report:
            near = find_neighbourhoods(lengths, 16 if n <= 10_000 else 12, rng, threads, report)
        with ThreadPoolExecutor(threads) as pool, self._reporting("steps") as report:
            descent = Descent(
                start + rng.normal(0, 1e-3 * start[:, 0].std(), start.shape), near, pool
            )
            stages = (
                descent.embed_neighbours(self.perplexities_, each),
                descent.climb_area(climbing, rng),
            )
            for done, _ in enumerate(chain(*stages), 1):
                report(done, self.n_iter_)
        places = descent.places[:, :p]
        return places / places.std()

    def _placer(self, places: Array) -> Callable[[Array], Array]:
        tree, judges = cKDTree(places), min(_JUDGES, len(places))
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
