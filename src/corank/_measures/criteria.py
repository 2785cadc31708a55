"""Each criterion once: a formula over sums of the co-ranking matrix q, at every K.

k is the rank in the data and l the rank in the embedding. Entry K - 1 of a vector is for K.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from corank._base.arrays import Array
from corank._engine.request import Request
from corank._engine.tally import LARGER, LARGER_BY, SMALLER, SMALLER_BY, Tally, from_limbs

Weights = tuple[float, float]  # the exponents v and w
STANDARD_WEIGHTS: tuple[Weights, ...] = ((0, 0), (1, 1))
AREA, MEAN, KNN_GAIN = "auc_up_to", "mean_r_nx_up_to", "knn_gain"
NAMES = (  # of the curves that take no parameters
    *("trustworthiness", "continuity", "mrre_intrusion", "mrre_extrusion", "q_nx", "lcmc", "r_nx"),
    *("u_lt", "u_ut", "u_d", "b_nx", AREA, "knn_accuracy", KNN_GAIN),
)


def weighted_name(side: str, v: float, w: float) -> str:
    return f"w_{side}({v:.15g}, {w:.15g})"


def recall_name(k: int) -> str:
    return f"recall({k})"


def long_cumsum(steps: Array) -> Array:
    """Running sums of integers, rounded only at the end. They reach N³, which outgrows int64."""
    low = np.cumsum(steps & 0xFFFFFFFF)
    high = np.cumsum(steps >> 32) + (low >> 32)
    return np.asarray(high * 2.0**32 + (low & 0xFFFFFFFF))


def worst_excess(n: int, k: Array | float) -> Array:
    """G / 2N: one point's sum of rank - K over its K nearest, when all ranks are reversed."""
    k = np.asarray(k, np.float64)
    return np.where(2 * k < n, k * (2 * n - 3 * k - 1), (n - k) * (n - k - 1)) / 2


def worst_relative_error(n: int, depth: int) -> Array:
    """H / N, for K = 1 to depth."""
    j = np.arange(1.0, depth + 1)
    return np.cumsum(abs(n - 2 * j) / j)


def worst_weighted(n: int, depth: int, v: float, w: float) -> Array:
    """C / N, for K = 1 to depth, in units of (N - 2)^v."""
    j = np.arange(1.0, depth + 1)
    return np.cumsum((np.maximum(n - 2 * j, 0) / (n - 2)) ** v * j**-w)


def rescaled(n: int, k: Array, lost: Array) -> Array:
    """r_nx from the share of neighbours that are lost: 1 when none is, and 0 by chance."""
    return np.asarray(1 - lost * (n - 1) / (n - 1 - k))


class Criteria:
    """All curves of one tally, by name."""

    def __init__(self, tally: Tally, request: Request, labelled: int = 0) -> None:
        """`labelled` of the tally's rows have a class."""
        self.tally, self.request, self.labelled = tally, request, labelled
        self.n, self.rows = request.n, tally.n_rows
        self._short = slice(min(request.depth, self.n - 2))  # some criteria are undefined at N - 1

    @property
    def formulas(self) -> dict[str, Callable[[], Array]]:
        by_k, by_l = self.tally.by_k, self.tally.by_l
        formulas: dict[str, Callable[[], Array]] = {
            "trustworthiness": partial(self._one_minus_excess, by_l, by_k),
            "continuity": partial(self._one_minus_excess, by_k, by_l),
            "mrre_intrusion": partial(self._relative_rank_error, by_l),
            "mrre_extrusion": partial(self._relative_rank_error, by_k),
            "q_nx": lambda: self._share(self.shared),
            "lcmc": lambda: self._share(self.shared) - self.k / (self.n - 1),
            "r_nx": self._r_nx,
            "u_lt": lambda: self._share(np.cumsum(by_k[SMALLER])),  # l < k <= K
            "u_ut": lambda: self._share(np.cumsum(by_l[SMALLER])),  # k < l <= K
            "u_d": lambda: self._share(np.cumsum(self.rows - by_k[SMALLER] - by_k[LARGER])),
            "b_nx": lambda: self._share(np.cumsum(by_l[SMALLER] - by_k[SMALLER])),
        }
        for v, w in self.request.exponents:
            for side, sums, powers in (
                ("lt", by_l, self.tally.powers_by_l),
                ("ut", by_k, self.tally.powers_by_k),
            ):
                formulas[weighted_name(side, v, w)] = partial(self._weighted, sums, powers, v, w)
        for size, found_at in zip(self.request.sizes, self.tally.found_at, strict=True):
            formulas[recall_name(size)] = partial(self._recall, size, found_at)
        if self.labelled:
            in_data, in_embedding = self.tally.alike
            formulas["knn_accuracy"] = partial(self._share_alike, in_embedding)
            formulas[KNN_GAIN] = lambda: self._share_alike(in_embedding - in_data)
        return formulas | {name: partial(self._of_r_nx, mean) for name, mean in RUNNING.items()}

    @cached_property
    def k(self) -> Array:
        return np.arange(1.0, self.request.depth + 1)

    @cached_property
    def shared(self) -> Array:
        """The sum of q over k <= K, l <= K. A pair enters at the larger of its two ranks."""
        return np.cumsum(self.rows - self.tally.by_k[LARGER] + self.tally.by_l[SMALLER])

    def k_max(self) -> int:
        """The first K at which lcmc is largest. Floats only pick the candidates."""
        lcmc = self.formulas["lcmc"]()

        def exactly(k: int) -> Fraction:
            return Fraction(int(self.shared[k - 1]), k * self.rows) - Fraction(k, self.n - 1)

        return int(max((np.flatnonzero(lcmc >= lcmc.max() - 1e-14) + 1).tolist(), key=exactly))

    def _share(self, pairs: Array) -> Array:
        return np.asarray(pairs / (self.k * self.rows))

    def _share_alike(self, alike: Array) -> Array:
        return np.cumsum(alike) / (self.k * self.labelled)

    def _r_nx(self) -> Array:
        lost = self._share(np.arange(1, len(self.k) + 1) * self.rows - self.shared)
        return rescaled(self.n, self.k[self._short], lost[self._short])

    def _of_r_nx(self, mean: Callable[[Array], Array]) -> Array:
        return mean(self._r_nx())

    def _one_minus_excess(self, near: Array, far: Array) -> Array:
        """1 - 2/G times the sum of (far rank - K) q over near rank <= K < far rank.

        From K - 1 to K, each pair that was counted loses 1, and those of near rank K join.
        """
        counted = np.cumsum(near[LARGER] - far[SMALLER])
        excess = long_cumsum(near[LARGER_BY] - np.r_[0, counted[:-1]])[self._short]
        return np.asarray(1 - excess / (self.rows * worst_excess(self.n, self.k[self._short])))

    def _relative_rank_error(self, near: Array) -> Array:
        """1/H times the sum of |k - l| / near rank * q over near rank <= K."""
        errors = (near[LARGER_BY] + near[SMALLER_BY]) / self.rows
        return np.cumsum(errors / self.k) / worst_relative_error(self.n, len(self.k))

    def _weighted(self, near: Array, powers: Array, v: float, w: float) -> Array:
        """1/C times the sum of (far - near rank)^v / near rank^w * q over near <= K, far > near.

        Differences are in units of the largest, N - 2, so that no power overflows.
        """
        if v in (0, 1):
            sums = near[LARGER_BY] / (self.n - 2) if v else near[LARGER]
        else:
            sums = from_limbs(powers[self.request.powers.index(v)])
        return np.cumsum(sums / self.rows * self.k**-w) / worst_weighted(self.n, len(self.k), v, w)

    def _recall(self, size: int, found_at: Array) -> Array:
        """1/(KN) times the sum of q over k <= K, l <= L, for each L."""
        return np.cumsum(found_at) / (size * self.rows)


def _running_mean(power: int, values: Array) -> Array:
    weights = np.arange(1.0, len(values) + 1) ** power
    return np.cumsum(values * weights) / np.cumsum(weights)


# Of r_nx, over the sizes 1 to K: its area on a logarithmic axis, and its plain mean.
RUNNING = {AREA: partial(_running_mean, -1), MEAN: partial(_running_mean, 0)}


def log_mean(k: Array, values: Array) -> float:
    """The area under a curve on a logarithmic axis, against that under 1. For r_nx it is auc."""
    return float(np.sum(values / k) / np.sum(1 / k))
