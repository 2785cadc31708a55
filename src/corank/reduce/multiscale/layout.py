"""The force that keeps the layout: distances to landmarks should rise with those in the data."""

import numpy as np
from numpy import float32

from corank._base.arrays import Array
from corank._engine.kernels.jit import fitting_kernel
from corank._engine.lengths import Lengths
from corank._engine.threads import split
from corank.reduce.multiscale.affinities import averaging
from corank.reduce.multiscale.neighbours import Lists

LANDMARKS = 256  # the first of the rows, which come in random order
_STRENGTH = 3.0
_USUAL = 99  # percent of the distances count in full, and longer ones by their logarithm
_LONGEST = 4  # times the usual
_FITTED = 1000  # points on which the line between the two distances is fitted


def targets_of(lengths: Lengths, rows: Array, lists: Lists, attached: Array) -> Array:
    """[point, landmark]: the distance in the data, in 16 bits.

    Much of a single point's distances is its own noise, which would spray it out of its cluster.
    So all but outliers take the mean of their close neighbours'.
    """
    landmarks = rows[:LANDMARKS]
    mean = averaging(lists)
    among = lengths.between(
        np.repeat(landmarks, len(landmarks)), np.tile(landmarks, len(landmarks))
    )
    # Where a single outlier is over a hundredth of the points, the second limit holds.
    usual = min(np.percentile(among, _USUAL), 10 * np.percentile(among, 75)) or 1.0
    targets = np.empty((len(rows), len(landmarks)), np.uint16)
    for block in split(np.arange(len(landmarks)), 12):
        own = (lengths.tile(landmarks[block]).T[rows] / usual).clip(max=1e30).astype(float32)
        own = np.minimum(own, 1 + np.log(own.clip(min=1))).clip(max=_LONGEST)
        own += attached[:, None] * (mean @ own - own)
        targets[:, block[0] : block[-1] + 1] = own * (65_000 / _LONGEST)
    return targets


class Layout:
    """The gradient of what a straight line through both distances leaves unexplained."""

    def __init__(self, places: Array, targets: Array) -> None:
        self._places = places
        self._targets = targets
        self._marks = np.zeros((3, targets.shape[1]), float32)
        self._offset = self._slope = self._weight = 0.0
        self.forces = np.zeros(places.shape)

    def fit_line(self) -> None:
        self._marks[:] = self._places[: self._marks.shape[1]].T
        self._offset, self._slope, variance = _line(
            self._places[:_FITTED], self._marks, self._targets
        )
        self._weight = _STRENGTH / (variance + 2 * _STRENGTH)  # finite, though the map shrinks

    def pull(self, rows: slice) -> None:
        line = float32(self._offset), float32(self._slope), self._weight
        _pull(self._places[rows], self._marks, self._targets[rows], *line, self.forces[rows])

    def gradient(self) -> Array:
        """Without the part that would move or shrink the whole map, which gains nothing."""
        forces = self.forces
        centred = self._places - self._places.mean(axis=0)
        stretch = np.vdot(forces, centred) / (np.vdot(centred, centred) + 1e-300)
        return forces - forces.mean(axis=0) - stretch * centred


@fitting_kernel
def _line(places: Array, marks: Array, targets: Array) -> tuple[float, float, float]:
    """The offset and slope of the map's distances over the targets, and their variance."""
    sum_e = sum_t = sum_ee = sum_tt = sum_et = 0.0
    for i in range(len(places)):
        x = float32(places[i, 0])
        y = float32(places[i, 1])
        z = float32(places[i, 2])
        for m in range(marks.shape[1]):
            dx = x - marks[0, m]
            dy = y - marks[1, m]
            dz = z - marks[2, m]
            e = float(np.sqrt(dx * dx + dy * dy + dz * dz))
            t = float(targets[i, m])
            sum_e = sum_e + e
            sum_t = sum_t + t
            sum_ee = sum_ee + e * e
            sum_tt = sum_tt + t * t
            sum_et = sum_et + e * t
    pairs = len(places) * marks.shape[1]
    e = sum_e / pairs
    t = sum_t / pairs
    slope = max(sum_et / pairs - e * t, 0.0) / (sum_tt / pairs - t * t + 1)
    return e - slope * t, slope, sum_ee / pairs - e * e


@fitting_kernel
def _pull(
    places: Array,
    marks: Array,
    targets: Array,
    offset: float,
    slope: float,
    weight: float,
    out: Array,
) -> None:
    for i in range(len(places)):
        x = float32(places[i, 0])
        y = float32(places[i, 1])
        z = float32(places[i, 2])
        px = py = pz = float32(0)
        for m in range(marks.shape[1]):
            dx = x - marks[0, m]
            dy = y - marks[1, m]
            dz = z - marks[2, m]
            wanted = max(offset + slope * float32(targets[i, m]), float32(0))
            pull = float32(1) - wanted / np.sqrt(dx * dx + dy * dy + dz * dz + float32(1))
            px = px + pull * dx
            py = py + pull * dy
            pz = pz + pull * dz
        each = weight / marks.shape[1]
        out[i, 0] = each * px
        out[i, 1] = each * py
        out[i, 2] = each * pz
