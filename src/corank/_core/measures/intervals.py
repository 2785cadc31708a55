"""95% intervals for a mean: over all rows from a sample of them, or over queries to come."""

import math
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array

Interval = tuple[float, float]

FEWEST_ROWS = 30
ENDLESS = math.inf  # the population of which queries are a sample
# An interval is in doubt beyond these; benchmarks/intervals.py shows what happens on both sides.
_SKEW = 0.35  # the skewness of the sample's mean
_ONE_POINT = 0.5  # what one worst point would move the mean by, in half-widths


class Estimate(NamedTuple):
    value: float
    interval: Interval | None = None  # in a sample
    holds: bool = True  # False where the interval may be too narrow


class Margins(NamedTuple):
    """The interval is from mean - below to mean + above. One entry for each column of terms."""

    below: Array
    above: Array
    holds: Array  # False where it may cover the exact value in fewer than 95% of runs

    def around(self, mean: float) -> tuple[float, float]:
        return mean - float(self.below), mean + float(self.above)


def margins(
    terms: Array, n: float, worst: float | None = None, *, mean_of: int | None = None
) -> Margins:
    """The margins of the 95% interval for the mean of each column of `terms`.

    `terms` has a row for each sampled row of the n. `worst` is the worst that a term can be.

    Student's interval with the finite-population correction, bent by the sample's skewness: rare
    bad points make the mean and its standard error err together. The bend is the monotone cubic
    known as Hall's transformation, with the coefficients for sampling without replacement.

    If the mean is of more rows than these, which only show their spread, `mean_of` counts them.
    """
    from scipy.special import stdtrit

    if len(terms) < 2:  # one point says nothing of the others
        reach = np.full(terms.shape[1:], float(n > 1))
        return Margins(reach, reach, reach == 0)
    m = mean_of or len(terms)
    mean = terms.mean(axis=0)
    unseen = 1 - m / n
    centred = np.where(np.ptp(terms, axis=0) > 0, terms - mean, 0.0)
    spread = np.sqrt((centred**2).sum(axis=0) / (len(terms) - 1))
    standard = centred / np.where(spread > 0, spread, 1)
    skewness = (standard**2 * standard).mean(axis=0)  # numpy's third power is ten times slower
    if unseen == 0:
        return Margins(0 * spread, 0 * spread, spread >= 0)
    error = spread * np.sqrt(unseen / m)
    skew = skewness / np.sqrt(m * unseen)
    a = skew * (1 + unseen) / 6
    b = skew * (2 * unseen - 1) / 6

    def unbent(quantile: float) -> Array:
        root = np.cbrt(1 + 3 * a * (quantile - b))
        return 3 * (quantile - b) / (root * root + root + 1)  # (root - 1) / a, also where a is 0

    quantile = stdtrit(m - 1, 0.975)
    below = np.maximum(error * unbent(quantile), 0)
    above = np.maximum(-error * unbent(-quantile), 0)
    holds = (abs(skew) <= _SKEW) & (spread > 0) & (min(m, n - m) >= FEWEST_ROWS)
    if worst is not None:
        # The best term is at the other end of 0 to 1, and no mean is better.
        below, above = (
            (np.minimum(below, mean), above) if worst else (below, np.minimum(above, 1 - mean))
        )
        # A sample that missed all of a few very bad points looks harmless, so its shape cannot
        # tell.
        holds &= abs(mean - worst) / m <= _ONE_POINT * quantile * error
    if worst is not None and n == ENDLESS:
        unlike = np.where(spread == 0, _most_unlike(len(terms)), 0) * abs(mean - worst)
        below, above = (below, above + unlike) if worst else (below + unlike, above)
        holds |= (spread == 0) & (mean != worst)
    return Margins(below, above, holds)


def _most_unlike(m: int) -> float:
    """If m random rows are all alike, at most this share of the others is unlike them."""
    return float(1 - 0.05 ** (1 / m))


def with_unseen_rows(reach: Margins, terms: Array, n: float) -> Margins:
    """Widen the intervals of columns whose terms are all alike, as those of rare events are.

    With 95% confidence, no more than a small share of the other rows differs, and each by up to 1.
    """
    if len(terms) < 2:
        return reach
    share = _most_unlike(len(terms)) * (1 - len(terms) / n)
    unlike = np.where(np.ptp(terms, axis=0) == 0, share, 0)
    return Margins(reach.below + unlike, reach.above + unlike, reach.holds)


def interval_grid(depth: int, sizes: tuple[int, ...], n: int) -> tuple[int, ...]:
    """The K that get intervals: all up to 20, eleven a decade beyond, the user's, and the ends."""
    steps = (25, 30, 40, 50, 60, 70, 80, 100, 120, 150, 200)
    grid = {
        *range(1, 21),
        *(step * 10**power for power in range(8) for step in steps),
        *sizes,
        depth,
    }
    grid |= {n - 1 - k for k in (1, 2, 5, *(10**power for power in range(1, 9))) if 2 * k < n}
    return tuple(sorted(k for k in grid if k < n))
