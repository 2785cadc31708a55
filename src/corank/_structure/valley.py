"""Whether the data thins out between two groups of points.

Two things would make a valley where there is none, and both are kept out. A line that is fitted to
the points finds a valley in any cloud of many columns, so each half of them is measured along the
other half's line. And groups that were cut from a cloud have borders of their own, so all points
in a convex tube are counted, whichever group they are in. Along such a tube, the density of a
log-concave cloud has one peak.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from corank._base.arrays import Array
from corank._structure.pieces import Pieces

VALLEY, CONTINUOUS, UNCLEAR = "valley", "continuous", "unclear"
_DEEP = 0.2  # of the lower peak's density, under which a dip is a valley
_SHALLOW = 0.4  # likewise, above which it is none
# Counts must rule out that a valley is as full as this, or continuous data as empty.
_NO_VALLEY, _NOT_CONTINUOUS = 0.7, 0.1
_VALLEY_LEVEL, _CONTINUOUS_LEVEL = 1e-3, 0.02
_SOME_DIP, _DIP_LEVEL = 0.45, 0.05
_BRIDGE, _BEYOND_TAILS = 0.01, 7  # of the density; interquartile ranges
_FLAT = 1.55  # at most so much denser is the whole of a flat floor than its middle
_SLANTED_COLUMNS = 12
_WALL, _FAR = 3.5, 7.0  # in spreads from the line: a piece bounds the tube; its points are skipped
_MOST_PIECES, _MOST_WALLS = 400, 24
_FEWEST, _ENOUGH = 4, 300  # points on a side


class Dip(NamedTuple):
    kind: str
    density: float  # the lowest between the sides, over that of the thinner side
    is_shown: bool = False  # whether the counts show some dip, if not a valley

    @property
    def is_low(self) -> bool:
        return self.kind == VALLEY or self.density < _SHALLOW


def dip_between(pieces: Pieces, first: Array, second: Array) -> Dip:
    """Each side is some of the pieces."""
    smaller = min(pieces.sizes[side].sum() for side in (first, second))
    if smaller < _FEWEST:
        return Dip(UNCLEAR, np.nan)
    share = min(_ENOUGH / smaller, 1)
    points = [pieces.points_of(side, share) for side in (first, second)]
    halves = [[one[half::2] for one in points] for half in (0, 1)]
    if any(np.array_equal(start.mean(axis=0), end.mean(axis=0)) for start, end in halves):
        return Dip(UNCLEAR, np.nan)
    others = _others_in_tube(pieces, points, np.r_[first, second], share)

    def look(*, slanted: bool) -> Dip:
        """The odd rows are measured along the line of the even ones, and the reverse."""
        lines = [_line(*half, slanted=slanted) for half in halves]
        left, right, rest = (
            np.concatenate(
                [of[1 - i :: 2] @ axis - middle for i, (axis, middle) in enumerate(lines)]
            )
            for of in (*points, others)
        )
        return _judge(np.sort(np.r_[left, right, rest]), left, right)

    dip = look(slanted=False)
    columns = pieces.points.shape[1]
    if dip.kind != VALLEY and 1 < columns <= min(_SLANTED_COLUMNS, sum(map(len, points)) / 6):
        slanted = look(slanted=True)
        return slanted if slanted.kind == VALLEY else dip
    return dip


def _line(start: Array, end: Array, *, slanted: bool) -> tuple[Array, float]:
    """A direction, and the middle of the two sides along it.

    Between two flat groups, the line through their means may cross the gap at a low angle. The
    slanted one is Fisher's, which crosses it squarely.
    """
    means = start.mean(axis=0), end.mean(axis=0)
    axis = means[1] - means[0]
    if slanted:
        scatter = np.r_[start - means[0], end - means[1]]
        within = scatter.T @ scatter
        axis = np.linalg.solve(within + (0.002 * within.trace() or 1) * np.eye(len(axis)), axis)
    axis = axis / np.linalg.norm(axis)
    return axis, float(axis @ (means[0] + means[1]) / 2)


def _others_in_tube(pieces: Pieces, sides: list[Array], own: Array, share: float) -> Array:
    """The tube's walls lie halfway to the pieces that are far from the line between the sides."""
    start, end = (side.mean(axis=0) for side in sides)
    length = np.linalg.norm(end - start)
    axis, offsets = (end - start) / (length or 1), pieces.centres - start
    along = offsets @ axis
    across = offsets - np.outer(along, axis)
    away = np.linalg.norm(across, axis=1)
    is_other = abs(along - length / 2) < length + 2 * pieces.radii
    is_other[own] = False
    near = np.flatnonzero(is_other)[np.argsort(away[is_other], kind="stable")[:_MOST_PIECES]]
    away, normals = away[near], across[near] / np.maximum(away[near], 1e-30)[:, None]
    scatter = np.concatenate([(side - side.mean(axis=0))[:: 1 + len(side) // 64] for side in sides])
    spreads = np.sqrt(np.mean((scatter @ normals.T) ** 2, axis=0))
    others = pieces.points_of(near[away <= _FAR * spreads], share)
    walls = np.flatnonzero(away > _WALL * spreads)[:_MOST_WALLS]
    limits = away[walls] / 2 + normals[walls] @ start
    return others[np.all(normals[walls] @ others.T < limits[:, None], axis=0)]


def _judge(everyone: Array, left: Array, right: Array) -> Dip:
    """All are positions along the line, and `everyone` is sorted."""

    def within(middles: Array | float, width: Array | float) -> Array:
        ends = np.searchsorted(everyone, middles + width / 2, side="right")
        return np.asarray(ends - np.searchsorted(everyone, middles - width / 2))

    quartiles = np.array([np.sort(x)[np.array([1, 2, 3]) * len(x) // 4] for x in (left, right)])
    middles = quartiles[:, 1]
    span = middles[1] - middles[0]
    widths = np.maximum(1.1 * (quartiles[:, 2] - quartiles[:, 0]), span / 8)
    if not widths.all():
        return Dip(UNCLEAR, np.nan)
    peaks = within(middles, widths)
    height = (peaks / widths).min()

    def chances(counts: Array, width: float, share: float) -> Array:
        """Of so few points or fewer, against each peak, if the density were `share` of its."""
        odds = share * width / (share * width + widths)
        return np.asarray(bdtr(counts[..., None], counts[..., None] + peaks, odds))

    def emptiest(width: float) -> Array:
        room = max(span - width, 0) / 2
        return np.asarray(within(middles.mean() + np.linspace(-room, room, 13), width).min())

    for width in np.array([0.8, 0.65, 0.5, 0.35, 0.2]) * span if span > 0 else ():
        count = emptiest(width)
        density = float(count / width / height)
        if density <= _DEEP and chances(count, width, _NO_VALLEY).max() < _VALLEY_LEVEL:
            floor = emptiest(span / 8)
            # Far beyond the reach of both sides' tails, a steady trickle of points is a bridge.
            is_far = span > _BEYOND_TAILS * np.max(quartiles[:, 2] - quartiles[:, 0])
            # So is a flat floor: between two tails, the middle is much emptier than the rest.
            narrow, wide = (within(middles.mean(), part * span) / part for part in (0.2, 0.5))
            is_bridged = (is_far or wide < _FLAT * narrow) and floor >= max(
                _FEWEST, _BRIDGE * height * span / 8
            )
            lowest = float(emptiest(span / 5) / (span / 5) / height)
            return Dip(UNCLEAR if is_bridged else VALLEY, lowest, is_shown=True)
    width = max(span / 3, widths.min() * 0.7)
    count = emptiest(width)
    density = float(count / width / height)
    is_full = count > 0 and 1 - chances(count - 1, width, _NOT_CONTINUOUS).max() < _CONTINUOUS_LEVEL
    is_shown = density < _SOME_DIP and chances(count, width, _NO_VALLEY).max() < _DIP_LEVEL
    return Dip(CONTINUOUS if density >= _SHALLOW and is_full else UNCLEAR, density, bool(is_shown))
