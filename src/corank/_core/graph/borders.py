"""Do two groups differ, and does the data thin out between them?

Both are measured along Fisher's discriminant. Each fold of the points is measured on the direction
that the other folds give, so that fitting the direction adds nothing to the distance.
"""

import math
import re
from functools import cache
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.graph.connectivity import Grouping
from corank._core.graph.tuning import (
    ALONE_FROM,
    DISTINCT_FROM,
    ENOUGH,
    FOLDS,
    INDISTINCT,
    LINKED,
    NEIGHBOURS,
    SEPARATE,
    SMALLEST,
    UNCLEAR,
    VALLEY_BELOW,
)
from corank._core.measures.markers import share_told_apart

HALVED_GAUSSIAN = 2 * math.sqrt(2 / (math.pi - 2))  # 2.65: the effect size of its two halves
_HALVED_SEGMENT = math.sqrt(12)  # 3.46
_ONE_SIDED = 1.645  # standard errors at the level of 5%
_SURELY = 2.33  # and at 1%
_OF_QUALITY = re.compile(
    r"(?i)counts?(?![a-z])|n_?(genes?|features?|umis?)|mito|ribo|percent[._]|doublet|depth|detected"
)
_LARGEST = 1000.0  # stands for groups without any spread
_WINDOWS = 13  # from the middle of one group to that of the other, each a quarter of the way wide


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
    """A group's points and, for each fold, the count, mean and scatter of those outside it."""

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


def _on_the_discriminant(first: Moments, second: Moments) -> tuple[Array, Array]:
    """Place each group's points along the direction that separates them, the first above."""
    covariances = _shrunk(first.scatters + second.scatters, first.counts + second.counts)
    directions = np.linalg.solve(covariances, (first.means - second.means)[..., None])[..., 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + np.finfo(float).tiny
    middles = (first.means + second.means) / 2
    return first.along(directions, middles), second.along(directions, middles)


def _effect_and_error(ours: Array, theirs: Array) -> tuple[float, float]:
    apart = max(ours.mean() - theirs.mean(), 0)
    spread = (ours.std() + theirs.std()) / 2
    value = float(apart / max(spread, apart / _LARGEST)) if apart else 0.0
    # The variance of a standardised difference, whose deviation is the mean of two.
    return value, math.sqrt((1 / len(ours) + 1 / len(theirs)) * (1 + value**2 / 8))


def effect_size(first: Moments, second: Moments) -> Effect:
    """The distance between the two means, in standard deviations."""
    ours, theirs = _on_the_discriminant(first, second)
    value, error = _effect_and_error(ours, theirs)
    low = max(value - _ONE_SIDED * error, 0.0)
    high = value + _ONE_SIDED * error
    has_void = ours.min() - theirs.max() > (ours.std() + theirs.std()) / 2
    return Effect(value, low, high, bool(has_void))


def has_valley(first: Moments, second: Moments, share: float) -> bool:
    """Whether the density falls clearly between two groups, which are this `share` of the data."""
    ours, theirs = _on_the_discriminant(first, second)
    # Maps tear a thread where chance has thinned it. Its two sides are then hardly further apart
    # than the halves of an even segment. With more data elsewhere, chance has had more tries.
    value, error = _effect_and_error(ours, theirs)
    top = np.median(ours)
    bottom = np.median(theirs)
    if value - _SURELY * (1 - share) * error < _HALVED_SEGMENT or top <= bottom:
        return False
    along = np.sort(np.r_[ours, theirs])
    middles = np.linspace(bottom, top, _WINDOWS)
    reach = (top - bottom) / 8
    counts = np.searchsorted(along, middles + reach) - np.searchsorted(along, middles - reach)
    lowest = counts.argmin()
    peak = min(counts[: lowest + 1].max(), counts[lowest:].max())
    return bool(counts[lowest] < VALLEY_BELOW * peak)


def _shrunk(scatters: Array, counts: Array) -> Array:
    """Shrink the scatters towards a sphere, which loses their scale.

    The weights are the oracle approximation of Chen and others (2010).
    """
    width = scatters.shape[1]
    traces = np.trace(scatters, axis1=1, axis2=2)
    unit = scatters * (width / np.where(traces > 0, traces, 1))[:, None, None]
    squares = np.mean(unit**2, axis=(1, 2))
    weights = (squares + 1) / np.maximum((counts + 1) * (squares - 1 / width), squares + 1)
    return np.asarray((1 - weights[:, None, None]) * unit + weights[:, None, None] * np.eye(width))


class Border(NamedTuple):
    """How two groups meet in the data. Gaps, overlaps and pairs of clusters have these fields."""

    relation: str
    links: int  # pairs of points, one on each side, that have each other as a neighbour
    expected_links: int  # if the data were continuous
    connectivity: float  # the one over the other
    connectivity_low: float
    connectivity_high: float
    effect_size: float | None  # None where a group has too few points
    effect_size_low: float | None
    effect_size_high: float | None

    @property
    def link_counts(self) -> str:
        links = {0: "no link crosses", 1: "1 link crosses"}.get(
            self.links, f"{self.links:,} links cross"
        )
        return f"{links} it, where continuous data would have about {self.expected_links:,}"


class Borders:
    def __init__(
        self, grouping: Grouping, coordinates: Array, given: Grouping | None = None
    ) -> None:
        """Prepare to measure the borders of a grouping.

        Where points between the groups were added to them, the effect is that of the `given`.
        """
        self.grouping = grouping
        self._core = (given or grouping).core
        self._moments = cache(lambda group: Moments(coordinates, self._core(group)))
        self.coordinates = coordinates
        self._has_points_between = given is not None and np.any(given.codes != grouping.codes)
        self.connectivity = cache(grouping.connectivity)
        self.effect = cache(self._effect)
        self.has_valley = cache(self._has_valley)

    def _effect(self, first: int, second: int) -> Effect | None:
        """The effect size between two groups, or None where one has too few points."""
        if min(len(self._core(group)) for group in (first, second)) < FOLDS:
            return None
        return effect_size(self._moments(first), self._moments(second))

    def _has_valley(self, first: int, second: int) -> bool:
        """Whether the links between two groups leap a valley, as they do under much noise.

        Only the points around those links count. Far from the border, a bent path would pile up
        along any one direction, and leave a valley that the path does not have.
        """
        ours, theirs = self.grouping.crossing(first, second)
        # The nodes are in no order, so the first links are a random sample.
        ends = np.r_[ours[:ENOUGH], theirs[:ENOUGH]]
        around = np.union1d(ends, self.grouping.graph.neighbours[ends])
        groups = self.grouping.codes[around]
        # Both sides are thinned alike, so that their densities stay comparable.
        step = -(-max(np.sum(groups == first), np.sum(groups == second), 1) // ENOUGH)
        sides = [around[groups == group][::step] for group in (first, second)]
        if min(map(len, sides)) < FOLDS:
            return False
        # A curve that bends sharply piles up too. But it is crossed in short steps, and no leap.
        steps = self.coordinates[ours[:ENOUGH]] - self.coordinates[theirs[:ENOUGH]]
        apart = np.subtract(*(self.coordinates[side].mean(axis=0) for side in sides))
        if np.quantile(np.linalg.norm(steps, axis=1), 0.1) < np.linalg.norm(apart) / 2:
            return False
        moments = [Moments(self.coordinates, side) for side in sides]
        return has_valley(moments[0], moments[1], sum(map(len, sides)) / self.grouping.graph.n)

    def between(self, first: int, second: int, *, always_with_effect: bool = True) -> Border:
        """Measure the border between two groups.

        Without `always_with_effect`, separate groups get no effect size: it costs more, and their
        relation does not need it.
        """
        links = self.connectivity(first, second)
        effect = self.effect(first, second) if always_with_effect or not links.is_closed else None
        return Border(
            self._relation(first, second, effect),
            links.links,
            links.expected,
            links.value,
            links.low,
            links.high,
            *(effect[:3] if effect else (None, None, None)),
        )

    def is_continuous(self, first: int, second: int) -> bool:
        """Whether the data runs on across the border without a valley: a gap there is false."""
        return self.connectivity(first, second).is_open and not self.has_valley(first, second)

    def is_open(self, first: int, second: int) -> bool:
        """Whether links cross the border, and points lie between the two groups."""
        if not self.connectivity(first, second).is_open:
            return False
        # Links also leap between thin sheets that lie side by side. Only beside a small group
        # does chance leave such a void.
        if min(self.grouping.sizes[[first, second]]) < 2 * NEIGHBOURS or self._has_points_between:
            return True
        effect = self.effect(first, second)
        return effect is None or not effect.has_void

    def _relation(self, first: int, second: int, effect: Effect | None) -> str:
        if self.connectivity(first, second).is_closed:
            return SEPARATE
        if effect is None or not self.is_open(first, second):
            return UNCLEAR
        if effect.is_large:
            return LINKED
        return INDISTINCT if effect.is_small else UNCLEAR


def measures_quality(name: str) -> bool:
    """Whether an annotation has a name that Scanpy, Seurat or scater give to measures of quality.

    Its values cannot tell: a pseudotime parts the islands just as the total count does.
    """
    return bool(_OF_QUALITY.search(name))


def told_by(covariates: dict[str, Array], first: Array, second: Array) -> str | None:
    """The annotation that alone tells two groups apart best. A measure of quality comes first."""
    first = first[:ENOUGH]
    second = second[:ENOUGH]
    shares = {}
    for name, values in covariates.items():
        if min(np.isfinite(values[own]).sum() for own in (first, second)) >= SMALLEST:
            shares[name] = share_told_apart(values[first], values[second])
    enough = [name for name, share in shares.items() if share >= ALONE_FROM]
    return max(enough, key=lambda name: (measures_quality(name), shares[name]), default=None)
