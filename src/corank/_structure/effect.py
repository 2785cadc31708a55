"""Do two groups differ? The distance between their means, in standard deviations.

It is measured along Fisher's discriminant. Each fold of the points is measured on the direction
that the other folds give, so that fitting the direction adds nothing to the distance.
"""

import math
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._structure.tuning import DISTINCT_FROM, ENOUGH, FOLDS

HALVED_GAUSSIAN = 2 * math.sqrt(2 / (math.pi - 2))  # 2.65: the effect size of its two halves
_ONE_SIDED = 1.645  # standard errors at the level of 5%
_LARGEST = 1000.0  # stands for groups without any spread


class Effect(NamedTuple):
    value: float
    low: float
    high: float
    has_void: bool  # whether over a standard deviation between the two is quite empty

    # The halves of a cloud have 2.65 to 3.46, by its shape. So the threshold is only that
    # exact, and an interval may reach that far across it.
    @property
    def is_large(self) -> bool:
        return self.value >= DISTINCT_FROM and self.low > HALVED_GAUSSIAN

    @property
    def is_small(self) -> bool:
        return self.value < DISTINCT_FROM and self.high < 2 * DISTINCT_FROM - HALVED_GAUSSIAN


class Moments:
    """Of one group. For each fold: the count, mean and scatter of the points outside it."""

    def __init__(self, coordinates: Array, points: Array) -> None:
        self.points = coordinates[points[:ENOUGH]]
        self.folds = np.arange(len(self.points)) % FOLDS
        outside = [self.points[self.folds != fold] for fold in range(FOLDS)]
        self.counts = np.array([len(some) for some in outside])
        self.means = np.array([some.mean(axis=0) for some in outside])
        centred = (some - mean for some, mean in zip(outside, self.means, strict=True))
        self.scatters = np.array([some.T @ some for some in centred])

    def along(self, directions: Array, origins: Array) -> Array:
        return np.sum((self.points - origins[self.folds]) * directions[self.folds], axis=1)


def effect_size(first: Moments, second: Moments) -> Effect:
    covariances = _shrunk(first.scatters + second.scatters, first.counts + second.counts)
    directions = np.linalg.solve(covariances, (first.means - second.means)[..., None])[..., 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + np.finfo(float).tiny
    middles = (first.means + second.means) / 2
    ours = first.along(directions, middles)
    theirs = second.along(directions, middles)

    apart = max(ours.mean() - theirs.mean(), 0)
    spread = (ours.std() + theirs.std()) / 2
    value = float(apart / max(spread, apart / _LARGEST)) if apart else 0.0
    # The variance of a standardised difference, whose deviation is the mean of two.
    error = math.sqrt((1 / len(ours) + 1 / len(theirs)) * (1 + value**2 / 8))
    low = max(value - _ONE_SIDED * error, 0.0)
    high = value + _ONE_SIDED * error
    return Effect(value, low, high, bool(ours.min() - theirs.max() > spread))


def _shrunk(scatters: Array, counts: Array) -> Array:
    """Towards a sphere, by the oracle approximation of Chen and others (2010). Scale is lost."""
    width = scatters.shape[1]
    traces = np.trace(scatters, axis1=1, axis2=2)
    unit = scatters * (width / np.where(traces > 0, traces, 1))[:, None, None]
    squares = np.mean(unit**2, axis=(1, 2))
    weights = (squares + 1) / np.maximum((counts + 1) * (squares - 1 / width), squares + 1)
    return np.asarray((1 - weights[:, None, None]) * unit + weights[:, None, None] * np.eye(width))
