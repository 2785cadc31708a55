"""L-BFGS with a diagonal first guess of the inverse Hessian, which scipy's does not take."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import tiles
from corank._core.engine.kernels.jit import fitting_kernel
from corank._core.engine.queries import Lengths
from corank._core.engine.threads import in_order, split
from corank._core.linear import sample_rows
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank.reduce.base import fraction, positive
from corank.reduce.scaling import KEPT_BYTES, LANDMARKS, Scaling, classical_start

_MEMORY = 12
_WINDOW = 10  # steps over which the gain is judged

# of a tile, which stays in the cache
_ROWS = tiles.ALIGN
_COLUMNS = 10 * tiles.ALIGN
_TINY = 1e-14  # of the data's size: points this near are the same


class StressDescent(NamedTuple):
    place: Array
    value: float
    steps: int
    converged: bool


def minimise(
    function: Callable[[Array], tuple[float, Array]],
    place: Array,
    ease: Array | float,
    max_steps: int,
    tolerance: float,
    report: Report,
    *,
    floor: float = 0.0,
) -> StressDescent:
    """Minimise a function by L-BFGS, starting from `place`.

    `function` gives a value and its gradient; `ease` times the gradient is a fair first step.

    It has converged when ten steps gain less than `tolerance` of the value, or at `floor`.
    """
    value, slope = function(place)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    values = deque([value], maxlen=_WINDOW + 1)
    for step in range(1, max_steps + 1):
        direction = -_apply_inverse(slope, history, ease)
        descent = _dot(direction, slope)
        size = 1.0
        while size > 1e-8:
            new_value, new_slope = function(place + size * direction)
            if new_value <= value + 1e-4 * size * descent:
                break
            size /= 4
        else:
            if not history:  # not even the gradient leads down
                return StressDescent(place, value, step, True)
            history.clear()
            continue
        move = size * direction
        change = new_slope - slope
        if (curvature := _dot(move, change)) > 0:
            history.append((move, change, curvature))
        place = place + move
        value = new_value
        slope = new_slope
        values.append(value)
        report(step, max_steps)
        if value <= floor or (
            len(values) > _WINDOW and values[0] - value <= tolerance * abs(value)
        ):
            return StressDescent(place, value, step, True)
    return StressDescent(place, value, max_steps, False)


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("ij,ij", a, b))  # BLAS would wake threads that then spin


def _apply_inverse(
    slope: Array, history: deque[tuple[Array, Array, float]], ease: Array | float
) -> Array:
    result = slope.copy()
    shares = []
    for move, change, curvature in reversed(history):
        shares.append(_dot(move, result) / curvature)
        result -= shares[-1] * change
    result *= ease
    if history:
        _, change, curvature = history[-1]
        result *= curvature / _dot(change, ease * change)
    for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
        result += (share - _dot(change, result) / curvature) * move
    return result


@fitting_kernel
def _add_stress(
    tile: Array, top: int, left: int, right: int, places: Array, slopes: Array, pulls: Array
) -> float:
    """Return the stress of a tile's pairs above the diagonal, and add their part to `slopes`.

    `places` and `slopes` have a row for each axis.
    """
    total = 0.0
    for r in range(len(tile)):
        i = top + r
        first = max(i + 1, left)
        wanted = tile[r, first - left : right - left]
        pull = pulls[: max(right - first, 0)]
        pull[:] = 1e-60
        for axis in range(len(places)):
            own = places[axis, i]
            others = places[axis, first:right]
            for j in range(len(pull)):
                pull[j] += (others[j] - own) * (others[j] - own)
        for j in range(len(pull)):
            distance = np.sqrt(pull[j])
            error = distance - wanted[j]
            share = error / (wanted[j] * distance) if wanted[j] > _TINY else 0.0
            pull[j] = share
            total += share * error * distance
        for axis in range(len(places)):
            own = places[axis, i]
            others = places[axis, first:right]
            theirs = slopes[axis, first:right]
            mine = 0.0
            for j in range(len(pull)):
                force = pull[j] * (others[j] - own)
                theirs[j] += force
                mine += force
            slopes[axis, i] -= mine
    return total


class _Stress:
    """Σ (δ - d)² / δ over the pairs, and its gradient."""

    def __init__(self, lengths: Lengths, threads: int) -> None:
        self.lengths = lengths
        self.threads = threads
        n = lengths.n
        # Rows from both ends make the tasks equal, and their number does not follow the threads.
        blocks = split(np.arange(n), _ROWS)
        tasks = min(max(len(blocks) // 5, 1), 32)
        ends = [*range(tasks), *reversed(range(tasks))]
        self.tasks = [
            [block for b, block in enumerate(blocks) if ends[b % len(ends)] == task]
            for task in range(tasks)
        ]
        self.width = _COLUMNS if lengths.source.windowed else n
        self.kept_from = n - int(np.sqrt(KEPT_BYTES / 4))
        self.kept: dict[tuple[int, int], Array] = {}

    def __call__(self, places: Array) -> tuple[float, Array]:
        def part(blocks: list[Array]) -> tuple[float, Array]:
            total = 0.0
            slopes = np.zeros(places.shape)
            pulls = np.empty(self.width)
            for rows in blocks:
                for tile, left, right in self.tiles(rows):
                    total += _add_stress(tile, rows[0], left, right, places, slopes, pulls)
            return total, slopes

        total = 0.0
        slopes = np.zeros(places.shape)
        for value, more in in_order(part, self.tasks, min(self.threads, len(self.tasks))):
            total = total + value
            slopes = slopes + 2 * more
        return total, slopes

    def tiles(self, rows: Array) -> Iterator[tuple[Array, int, int]]:
        top = int(rows[0])
        for left in range(top, self.lengths.n, self.width):
            right = min(left + self.width, self.lengths.n)
            if (tile := self.kept.get((top, left))) is None:
                tile = self.lengths.padded(rows, left, right)
                if top >= self.kept_from:
                    self.kept[top, left] = tile
            yield tile, left, right

    def sums(self) -> tuple[float, Array]:
        """Σδ over the pairs, and each point's Σ 1/δ: how stiffly it is held."""

        def part(rows: Array) -> tuple[float, Array]:
            tile = self.lengths.tile(rows)
            inverse = np.divide(1, tile, np.zeros(tile.shape), where=tile > _TINY)
            return tile.sum() / 2, inverse.sum(axis=1)

        blocks = self.lengths.blocks(np.arange(self.lengths.n))
        totals, stiffness = zip(*in_order(part, blocks, self.threads), strict=True)
        return float(np.sum(totals)), np.concatenate(stiffness)


class Sammon(Scaling):
    """The map with the least Sammon's stress, Σ (δ - d)² / δ / Σδ. It may crush, but does not tear.

    Sammon, 1969; here by L-BFGS from classical scaling, to a local optimum. Pairs of identical
    points are left out of the sum and share a place. Each step takes time in proportion to N²,
    and memory in proportion to N.

    Parameters
    ----------
    metric
        As for `corank.assess`, or "precomputed". Asymmetric distances are averaged.
    tol
        It stops when ten steps together lower the stress by less than this share.
    n_components
        The dimensions of the map.
    max_iter
        The most iterations.
    random_state
        A seed or a generator. None is a fresh seed.
    n_jobs
        Threads; all cores by default.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    embedding_, stress_, n_iter_, converged_
    """

    _advice = "Raise max_iter."

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _fit(self, lengths: Lengths, rng: np.random.Generator, threads: int) -> Array:
        most = positive("max_iter", self.max_iter)
        tol = fraction("tol", self.tol)
        chosen = sample_rows(lengths.n, LANDMARKS, rng)
        start = classical_start(lengths.tile(chosen), chosen, self.n_components_, rng)
        stress = _Stress(lengths, threads)
        total, stiffness = stress.sums()
        with self._reporting("steps", may_end_early=True) as report:
            outcome = minimise(
                stress,
                np.ascontiguousarray(start.T),
                0.5 / np.maximum(stiffness, _TINY),
                most,
                tol,
                report,
                floor=1e-15 * total,
            )
        self.stress_ = outcome.value / total
        self.n_iter_ = outcome.steps
        self.converged_ = outcome.converged
        return np.ascontiguousarray(outcome.place.T)

    def _facts(self, X: Any) -> dict[str, Any]:
        return super()._facts(X) | {"sammon_stress": self.stress_}

    def _pulls(self, distances: Array, places: Array) -> tuple[Array, Array, Array]:
        return places, distances, 1 / distances
