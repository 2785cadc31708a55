"""Curvilinear component analysis, on straight or graph distances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from corank._core.arrays import Array
from corank._core.engine.kernels.jit import fitting_kernel
from corank._core.engine.queries import Lengths
from corank._core.engine.threads import in_order
from corank._core.linear import sample_rows
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank.reduce.base import positive
from corank.reduce.scaling import KEPT_BYTES, LANDMARKS, Scaling, classical_start, neighbour_graph

GRAPH_PIVOTS = 1000
_FEWEST_PIVOTS = 350  # in an epoch; all points are pivots by the last one
_LAST_NEIGHBOURS = 10  # pivots within the last radius
_RATES = (0.5, 0.02)
_SETTLED = 0.1  # the typical move in the last epoch, over the radius


@fitting_kernel
def _pull(
    tile: Array, rows: Array, pivots: Array, places: Array, radius: float, rate: float, pulls: Array
) -> None:
    """Each pivot in turn stays still, and moves the points within the radius along their rays."""
    for r in range(len(pivots)):
        wanted = tile[rows[r]]
        pulls[:] = 1e-30
        for axis in range(len(places)):
            own = places[axis, pivots[r]]
            others = places[axis]
            for j in range(len(pulls)):
                pulls[j] += (others[j] - own) * (others[j] - own)
        for j in range(len(pulls)):
            # A step is a fraction of a distance, so float32 is precise enough for it.
            stretch = np.float32(wanted[j]) / np.sqrt(np.float32(pulls[j]))
            pulls[j] = rate * (stretch - 1) if pulls[j] <= radius * radius else 0.0
        for axis in range(len(places)):
            own = places[axis, pivots[r]]
            others = places[axis]
            for j in range(len(pulls)):
                others[j] += pulls[j] * (others[j] - own)


class CurvilinearComponentAnalysis(Scaling):
    """Keeps the distances that are short in the map. It may tear, but does not crush.

    Demartines and Hérault, 1997, with a step as the weighting. Its radius shrinks from the whole
    map to about ten neighbours. Time grows with N², and memory with N.

    Parameters
    ----------
    metric
        As for `corank.assess`, or "precomputed". Asymmetric distances are averaged.
    n_neighbors
        If given, distances are measured along the graph of this many neighbours, which unrolls
        a manifold (curvilinear distance analysis). Paths are kept from up to 1,000 points.
    n_components
        The dimensions of the map.
    n_epochs
        Passes over the points.
    random_state
        A seed or a generator. None is a fresh seed.
    n_jobs
        Threads; all cores by default.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    embedding_, radius_ (the last one), n_iter_, converged_
    """

    _advice = "Points were still moving. Raise n_epochs."

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        n_neighbors: int | None = None,
        n_epochs: int = 50,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.n_epochs = n_epochs
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _fit(self, lengths: Lengths, rng: np.random.Generator, threads: int) -> Array:
        n = lengths.n
        epochs = positive("n_epochs", self.n_epochs)
        kept = self._kept_distances(lengths, rng, threads)
        some = sample_rows(len(self._pivots), LANDMARKS, rng)
        sample = lengths.tile(some) if kept is None else kept[some]
        start = classical_start(sample, self._pivots[some], self.n_components_, rng)
        places = np.ascontiguousarray(start.T)
        pulls = np.empty(n)
        first, last = _radii(sample[:, self._pivots])
        del sample

        time = np.linspace(0, 1, epochs) if epochs > 1 else np.ones(1)
        radii = first * (last / first) ** time
        rates = _RATES[0] * (_RATES[1] / _RATES[0]) ** time
        # While the radius is wide every point is moved often, and a sample of pivots is enough.
        counts = np.minimum(np.maximum(n * time**3, _FEWEST_PIVOTS), len(self._pivots)).astype(int)

        def tasks() -> Iterator[tuple[int, Array]]:
            for epoch, number in enumerate(counts):
                chosen = rng.permutation(len(self._pivots))[:number]
                yield from ((epoch, block) for block in lengths.blocks(chosen))

        def measure(task: tuple[int, Array]) -> tuple[int, Array, Array, Array]:
            epoch, block = task
            if kept is None:
                return epoch, block, lengths.padded(block), np.arange(len(block))
            return epoch, block, kept, block

        done = 0
        before = None
        with self._reporting("pivots") as report:
            helpers = threads if kept is None else 1
            for epoch, block, tile, rows in in_order(measure, tasks(), helpers):
                if epoch == epochs - 1 and before is None:
                    before = places.copy()
                _pull(tile, rows, self._pivots[block], places, radii[epoch], rates[epoch], pulls)
                report(done := done + len(block), int(counts.sum()))
        self.radius_ = last * self._unit
        self.n_iter_ = epochs
        self.converged_ = np.median(np.linalg.norm(places - before, axis=0)) < _SETTLED * last
        return np.ascontiguousarray(places.T)

    def _kept_distances(
        self, lengths: Lengths, rng: np.random.Generator, threads: int
    ) -> Array | None:
        """The distances from each pivot to all points, or None if each epoch is to measure them."""
        self._pivots = np.arange(lengths.n)
        self._paths = None
        if self.n_neighbors is None:
            if 4 * lengths.n**2 > KEPT_BYTES:
                return None
            return np.vstack(
                list(map(lengths.tile, lengths.blocks(self._pivots))), dtype=np.float32
            )
        graph = neighbour_graph(lengths, self.n_neighbors, threads)
        self._pivots = sample_rows(lengths.n, GRAPH_PIVOTS, rng)
        paths = self._paths = np.empty((len(self._pivots), lengths.n), np.float32)
        for block in lengths.blocks(np.arange(len(paths))):
            paths[block] = dijkstra(graph, directed=False, indices=self._pivots[block])
        return paths

    def _pulls(self, distances: Array, places: Array) -> tuple[Array, Array, Array]:
        home = places[distances.argmin()]
        anchors = places[self._pivots]
        if self._paths is not None:
            near = np.argsort(distances)[: self.n_neighbors]
            distances = (self._paths[:, near] + distances[near]).min(axis=1)
        # Only what lies beside its nearest neighbour holds it, or it would fall into a tear.
        apart = np.linalg.norm(anchors - home, axis=1)
        held = np.argsort(apart)[: max(2 * _LAST_NEIGHBOURS, 3 * len(home))]
        return anchors[held], distances[held], 1 / distances[held] ** 2


# scikit-learn takes any class that is named CCA for canonical correlation analysis.
CCA = CurvilinearComponentAnalysis


def _radii(distances: Array) -> tuple[float, float]:
    """The widest radius and the last, from some pivots' distances to all pivots."""
    rank = min(_LAST_NEIGHBOURS, distances.shape[1] - 1)
    near = np.partition(np.where(distances > 0, distances, np.inf), rank - 1)[:, rank - 1]
    widest = float(distances.max()) or 1.0
    return widest, min(float(np.median(near)), widest)
