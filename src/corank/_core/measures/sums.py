"""The formulas of the criteria, over sums of the co-ranking matrix q, at every K.

k is the rank in the data and l the rank in the embedding. Entry K - 1 of a vector is for K.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.request import Request
from corank._core.engine.tally import LARGER, LARGER_BY, SMALLER, SMALLER_BY, Tally, from_limbs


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


def running_mean(values: Array, power: int) -> Array:
    """The mean over the sizes 1 to K, for each K, with each size weighted by this power of it."""
    weights = np.arange(1.0, len(values) + 1) ** power
    return np.cumsum(values * weights) / np.cumsum(weights)


def log_mean(k: Array, values: Array) -> float:
    """The area under a curve on a logarithmic axis, against that under 1. For r_nx it is auc."""
    return float(np.sum(values / k) / np.sum(1 / k))


@dataclass(frozen=True, eq=False)
class Sums:
    """A finished tally, of whose rows `labelled` have a class."""

    tally: Tally
    request: Request
    labelled: int = 0

    @property
    def by_k(self) -> Array:
        return self.tally.by_k

    @property
    def by_l(self) -> Array:
        return self.tally.by_l

    @cached_property
    def rows(self) -> int:
        return self.tally.n_rows

    @cached_property
    def k(self) -> Array:
        return np.arange(1.0, self.request.depth + 1)

    @cached_property
    def shared(self) -> Array:
        """The sum of q over k <= K, l <= K. A pair enters at the larger of its two ranks."""
        return np.cumsum(self.rows - self.by_k[LARGER] + self.by_l[SMALLER])

    def share(self, entering: Array) -> Array:
        """A share of the K nearest for each K, from the pairs that enter at each."""
        return np.asarray(np.cumsum(entering) / (self.k * self.rows))

    def q_nx(self) -> Array:
        return np.asarray(self.shared / (self.k * self.rows))

    def lcmc(self) -> Array:
        return self.q_nx() - self.k / (self.request.n - 1)

    def r_nx(self) -> Array:
        n = self.request.n  # it is undefined at N - 1
        lost = (np.arange(1, len(self.k) + 1) * self.rows - self.shared) / (self.k * self.rows)
        return rescaled(n, self.k[: n - 2], lost[: n - 2])

    def k_max(self) -> int:
        """The first K at which lcmc is largest. Floats only pick the candidates."""
        lcmc = self.lcmc()

        def exactly(k: int) -> Fraction:
            return Fraction(int(self.shared[k - 1]), k * self.rows) - Fraction(
                k, self.request.n - 1
            )

        return int(max((np.flatnonzero(lcmc >= lcmc.max() - 1e-14) + 1).tolist(), key=exactly))

    def share_alike(self, alike: Array) -> Array:
        return np.cumsum(alike) / (self.k * self.labelled)

    def one_minus_excess(self, near: Array, far: Array) -> Array:
        """1 - 2/G times the sum of (far rank - K) q over near rank <= K < far rank.

        From K - 1 to K, each pair that was counted loses 1, and those of near rank K join.
        """
        n = self.request.n
        counted = np.cumsum(near[LARGER] - far[SMALLER])
        excess = long_cumsum(near[LARGER_BY] - np.r_[0, counted[:-1]])[: n - 2]
        return np.asarray(1 - excess / (self.rows * worst_excess(n, self.k[: n - 2])))

    def relative_rank_error(self, near: Array) -> Array:
        """1/H times the sum of |k - l| / near rank * q over near rank <= K."""
        errors = (near[LARGER_BY] + near[SMALLER_BY]) / self.rows
        return np.cumsum(errors / self.k) / worst_relative_error(self.request.n, len(self.k))

    def weighted(self, side: str, v: float, w: float) -> Array:
        """1/C times the sum of (far - near rank)^v / near rank^w * q over near <= K, far > near.

        Differences are in units of the largest, N - 2, so that no power overflows.
        """
        n = self.request.n
        near = self.by_l if side == "lt" else self.by_k
        if v in (0, 1):
            sums = near[LARGER_BY] / (n - 2) if v else near[LARGER]
        else:
            powers = self.tally.powers_by_l if side == "lt" else self.tally.powers_by_k
            sums = from_limbs(powers[self.request.powers.index(v)])
        return np.cumsum(sums / self.rows * self.k**-w) / worst_weighted(n, len(self.k), v, w)

    def recall(self, size: int) -> Array:
        """1/(KN) times the sum of q over k <= K, l <= L, for each L."""
        return np.cumsum(self.tally.found_at[self.request.sizes.index(size)]) / (size * self.rows)
