"""Estimators from the shape of neighbourhoods: local PCA, and angles."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from corank._core.arrays import Array
from corank.dimension.cloud import Cloud

SMALLEST = 8  # neighbours in a patch
MOST_MEMBERS = 256  # of a larger patch, a sample of this many is measured
_GAP = 2.5  # between two eigenvalues, beyond what sampling alone opens
_FUKUNAGA = 0.05
_EVEN = 2.0  # between the quartiles of the patches

_CLUSTER_JUMP = 7.0  # along a line, twice the neighbours have four times the variance
_LEVEL = 1.15  # the highest over the lowest reading of a plateau
_WINDOW = 3  # scales in a plateau, at least
_SHORTFALL = 1.17  # how far an edge or a skewed density can lower the reading
_UNEVEN = 1.7  # and how far axes of very unequal length can
# dimensions, between which angles take over
_ANGLES_FROM = 15
_ANGLES_ALONE = 30
_ANGLES_SCALE = 4  # 32 neighbours; in smaller patches the angles read too high


def measure_patch(cloud: Cloud, members: Array) -> tuple[Array, float]:
    """The variances along a patch's axes, and the mean squared cosine of its members' angles."""
    gram = cloud.gram(members)
    m = len(members)
    variances = cloud.variances(members, gram)[: m - 1]
    inverse = 1 / np.maximum(gram.diagonal(), 1e-12 * variances[0])
    squares = (inverse @ gram**2 @ inverse - m) / (m * (m - 1))
    # Seen from their own mean, members lean apart by a cosine of 1 / (m - 1).
    return np.maximum(variances, 1e-12 * variances[0]), float(squares - 1 / (m - 1) ** 2)


@dataclass(frozen=True, eq=False)
class Patches:
    """Neighbourhoods of one size, around some points."""

    size: int
    variances: Array  # [patch, axis]
    squared_cosines: Array

    def by_angles(self) -> float:
        """Estimate the dimension from the angles within the patches.

        Between even directions in d dimensions, the mean squared cosine is 1 / d.

        Thordsen and Schubert, 2020; here from the patch's mean, which an edge does not bias.
        """
        mean = float(self.squared_cosines.mean())
        return 1 / mean if mean > 1e-9 else math.nan

    def by_local_pca(self) -> float:
        """Fukunaga and Olsen, 1971: the mean number of eigenvalues above 5% of the largest."""
        return float((self.variances > _FUKUNAGA * self.variances[:, :1]).sum(axis=1).mean())

    def tangent(self, rank: int) -> int:
        """The axes before the first clear gap in the typical patch's spectrum; 0 for no gap."""
        members = min(self.size, MOST_MEMBERS)
        variances = self.variances[:, : min(rank, members // 2 + 1)]
        ratios = np.median(variances[:, :-1] / variances[:, 1:], axis=0)
        clear = ratios >= _GAP * (1 + 2 * np.arange(1, len(ratios) + 1) / members)
        return int(clear.argmax()) + 1 if clear.any() else 0

    def largest_variance(self) -> float:
        return float(np.median(self.variances[:, 0]))

    def is_even_beyond(self, axes: int) -> bool:
        """Whether the other axes hold about the same variance everywhere, as noise does."""
        low, high = np.quantile(self.variances[:, axes:].sum(axis=1), [0.25, 0.75])
        return bool(high < _EVEN * low)


@dataclass(frozen=True)
class Reading:
    estimate: int
    low: int
    high: int
    scales: slice | None  # of the plateau
    by_gap: bool = False
    under_noise: bool = False
    by_floor: bool = False  # of the spectrum


def scales_within_clusters(patches: list[Patches]) -> int | None:
    """The largest patch before one that leaps a void, if any does."""
    for small, large in pairwise(patches):
        if large.largest_variance() > _CLUSTER_JUMP * small.largest_variance():
            return small.size
    return None


def weight_of_angles(by_distances: Array, rank: int) -> float:
    start = np.median(np.fmin(by_distances[:_WINDOW], rank))
    return float(np.clip((start - _ANGLES_FROM) / (_ANGLES_ALONE - _ANGLES_FROM), 0, 1))


def blend(by_distances: Array, by_angles: Array, rank: int) -> Array:
    """Blend the estimates by distances and by angles into one curve.

    Distances resist curvature better, but in many dimensions they are all alike.
    """
    by_angles = by_angles.copy()
    by_angles[:_ANGLES_SCALE] = by_angles[: _ANGLES_SCALE + 1][-1]
    by_distances = np.where(np.isnan(by_distances), by_angles, by_distances)
    weight = weight_of_angles(by_distances, rank)
    mixed = by_distances ** (1 - weight) * by_angles**weight
    return np.fmin(np.where(np.isnan(mixed), by_distances, mixed), rank)


def read(
    smooth: Array,
    by_distances: Array,
    by_angles: Array,
    patches: list[Patches],
    tangents: list[int],
    rank: int,
    n: int,
) -> Reading:
    """Read the dimension from a gap in the patches' spectra, or else from the curve's level.

    The last scales of `smooth` are those of `patches` and `tangents`.
    """
    return _read_gap(smooth, patches, tangents, n) or _read_level(
        smooth, by_distances, by_angles, rank
    )


def _read_gap(smooth: Array, patches: list[Patches], tangents: list[int], n: int) -> Reading | None:
    """The first stretch of scales over which the same axes stand clear of the others."""
    finest = float(smooth[:2].mean())
    offset = len(smooth) - len(patches)
    for axes, group in groupby(range(len(tangents)), tangents.__getitem__):
        run = list(group)
        first = patches[run[0]]
        after = tangents[run[-1] + 1 : run[-1] + 2]
        under_noise = finest > axes + max(0.5, 0.2 * axes)
        if not 0 < axes <= _UNEVEN * finest or first.size > max(n / 4, 16):
            continue
        # Large patches overlap, which would make anything look even.
        small = next(patch for patch in patches if patch.size >= min(max(32, 2 * axes), first.size))
        # Noise is the same everywhere and in all directions, so it has no gap of its own.
        if under_noise and (max(tangents[: run[0] + 1]) > axes or not small.is_even_beyond(axes)):
            continue
        # One scale is enough only where noise ends and curvature begins.
        if len(run) == 1 and not (under_noise and after > [axes]):
            continue
        # A late gap after a longer plateau closes a thin dimension, as the width of a ribbon is.
        if first.size > n / 8 and _level_run(smooth, 0) > len(run) + 1:
            continue
        low = round(finest) if axes > _SHORTFALL * finest else axes
        scales = slice(offset + run[0], offset + run[-1] + 1)
        return Reading(axes, max(low, 1), axes, scales, by_gap=True, under_noise=under_noise)
    return None


def _level_run(smooth: Array, first: int) -> int:
    """How many scales from `first` on are level."""
    rest = smooth[first:]
    return int(np.sum(np.maximum.accumulate(rest) <= _LEVEL * np.minimum.accumulate(rest)))


def _is_plateau(smooth: Array, first: int) -> bool:
    """Whether a level stretch begins at this scale.

    The shortest stretch does not count if it is only a part of a steady fall.
    """
    run = _level_run(smooth, first)
    around = smooth[first : first + _WINDOW + 2]
    falls = np.all(np.diff(around) < 0) and around[0] > _LEVEL**0.5 * around[:_WINDOW][-1]
    return run > _WINDOW or (run == _WINDOW and not falls)


def _read_level(smooth: Array, by_distances: Array, by_angles: Array, rank: int) -> Reading:
    """Read the dimension from the first level stretch; without one, from the smallest scales."""
    # The smallest scales share one reading of the angles, so that they are level proves nothing.
    shared = _ANGLES_SCALE if weight_of_angles(by_distances, rank) > 0.5 else 0
    reach = min(shared + _WINDOW, len(smooth))
    starts = (s for s in range(len(smooth)) if _is_plateau(smooth, s))
    first = next((s for s in starts if s + _level_run(smooth, s) >= reach), None)
    if first is None:
        scales = None
        value = float(np.median(smooth[:_WINDOW]))
        spread = np.r_[smooth, by_distances[0], smooth.max() * _SHORTFALL]
    else:
        scales = slice(first, first + _level_run(smooth, first))
        value = float(smooth[first : first + _WINDOW].mean())
        spread = np.r_[smooth[scales], np.fmin.reduce(by_angles[scales])]
    # Curvature can only raise the curve, so a lower start counts, unless it is far lower:
    # that comes from tight groups of points, such as repeated measurements.
    if 0.6 * value < (finest := float(smooth[:2].mean())) < value / _LEVEL**0.5:
        value = finest
        scales = scales if first == 0 else None
    estimate = rank if rank <= _SHORTFALL * value else max(round(value), 1)
    ends = np.clip(np.rint(np.r_[spread, estimate, value * _SHORTFALL]), 1, rank)
    return Reading(estimate, int(np.nanmin(ends)), int(np.nanmax(ends)), scales)
