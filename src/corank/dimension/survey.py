"""Estimators from how the number of neighbours grows with their distance.

`radii[i, k - 1]` is the distance from a point to its k-th nearest neighbour. Each function gives
NaN where the distances that it compares are all tied.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.optimize import brentq
from scipy.special import chdtri, chndtrix, digamma

from corank._core.arrays import Array
from corank._core.engine.threads import in_order
from corank._core.machine import one_blas_thread
from corank._core.progress import Report
from corank.dimension import plateau as patches
from corank.dimension.cloud import Cloud
from corank.dimension.plateau import Patches, measure_patch

LIKELIHOOD_NEIGHBOURS = 20
_TIED = 1e-6  # a logarithm of two distances' ratio, below which they count as equal
_DIMENSIONS = np.geomspace(0.1, 3000, 28)
_QUANTILES = (np.arange(12) + 0.5) / 12

MOST_ROWS = 5000  # whose distances to all points are measured
# on a line, a third of the points have such a leap by chance
_LEAP = 4.0
_FEWEST_GROUPS = 30
_RARE = 0.001  # the share of points that have a near copy's leap by chance
_PILOT_ROWS = 240
_PATCH_WORK = 2e10  # multiplications, for all patches of one size


def two_nn(radii: Array) -> float:
    """Facco et al., 2017: the slope of -log(1 - F) on log(r2 / r1), less the largest tenth.

    F is i / N for the i-th smallest ratio, counted from 1.
    """
    logs = np.sort(np.log(radii[:, 1] / radii[:, 0]))[: int(0.9 * len(radii))]
    survival = -np.log1p(-np.arange(1, len(logs) + 1) / len(radii))
    return float(logs @ survival / (logs @ logs)) if logs[-1] > _TIED else math.nan


def maximum_likelihood(radii: Array) -> float:
    """Levina and Bickel, 2004, with the inverses averaged, as MacKay and Ghahramani advise."""
    near = radii[:, :LIKELIHOOD_NEIGHBOURS]
    mean = float(np.log(near[:, -1:] / near[:, :-1]).mean())
    return 1 / mean if mean > _TIED else math.nan


def correlation_radii(radii: Array) -> Array:
    """Where the correlation integral is read: at the median 10th and 20th neighbour."""
    return np.median(radii[:, [radii.shape[1] // 2 - 1, -1]], axis=0)


def correlation_dimension(limits: Array, pairs_within: Array) -> float:
    """Grassberger and Procaccia, 1983: the slope of log(pairs within r) on log r."""
    step = math.log(limits[1] / limits[0])
    return math.log(pairs_within[1] / pairs_within[0]) / step if step > _TIED else math.nan


def gride(logs: Array, k: int) -> float:
    """Denti et al., 2022: the likeliest dimension, from each point's log(r_2k / r_k)."""
    logs = logs[logs > _TIED]  # a tie has no likelihood
    if not len(logs):
        return math.nan

    def slope(d: float) -> float:
        return float(1 / d + np.mean((k - 1) * logs / -np.expm1(-d * logs) - (2 * k - 1) * logs))

    return float(brentq(slope, 1e-6, 1e9))


def calibrated(logs: Array, k: int, n: int) -> float:
    """The dimension of the Gaussian whose n points have the same mean log(r_2k / r_k).

    The estimators above assume an even density out to the farthest neighbour. In many dimensions
    that fails for any n, and they fall short. Around a point of a Gaussian, squared distances
    follow a non-central chi-squared law, so the shortfall can be computed.
    """
    if (mean := logs.mean()) <= _TIED:
        return math.nan
    shares = np.exp(digamma([k, 2 * k]) - digamma(n))[:, None, None]
    d = _DIMENSIONS[:, None]
    inner, outer = chndtrix(shares, d, chdtri(d, _QUANTILES))
    if not np.all(inner > 0):  # as before SciPy 1.17. Its module of statistics is slow to import.
        inner, outer = scipy.stats.ncx2.ppf(shares, d, chdtri(d, _QUANTILES))
    expected = np.log(outer / inner).mean(axis=1) / 2
    return float(np.exp(np.interp(-np.log(mean), -np.log(expected), np.log(_DIMENSIONS))))


@dataclass(frozen=True, eq=False)
class Survey:
    near: Array  # [row, k - 1]: the distance to each of the first neighbours
    doubling: Array  # [row, s]: the distance to neighbour 2^s
    limits: Array  # two distances,
    pairs_within: Array  # and the pairs that are no farther apart than each
    patches: list[Patches]  # of sizes that double

    def reach_of_groups(self, n: int) -> float | None:
        """A distance that parts each point's few very near neighbours from all others.

        It is None unless most points have such neighbours.
        """
        leaps = self.near[:, 1:] / self.near[:, :-1]
        rows = np.flatnonzero(leaps.max(axis=1) > _LEAP)
        at = leaps[rows].argmax(axis=1)
        if len(rows) < 0.6 * len(leaps) or n < _FEWEST_GROUPS * (np.median(at) + 2):
            return None
        return float(np.median(np.sqrt(self.near[rows, at] * self.near[rows, at + 1])))

    def reach_of_copies(self) -> float | None:
        """A distance like `reach_of_groups`, where only some points have very near neighbours.

        It is None unless far more do than chance explains.

        In d dimensions, a neighbour is L times nearer than the next for one point in L^d.
        """
        if self.doubling.shape[1] < 5:
            return None
        inverse_of_d = np.median(np.log2(self.doubling[:, 4] / self.doubling[:, 3]))
        leap = max(_LEAP, _RARE ** -min(inverse_of_d, 2))
        leaps = self.near[:, 1:] / self.near[:, :-1]
        rows = np.flatnonzero(leaps.max(axis=1) > leap)
        if len(rows) < max(10 * _RARE * len(leaps), 10):
            return None
        return float(np.median(self.near[rows, leaps[rows].argmax(axis=1) + 1]) / leap)

    def local_rank(self) -> int:
        """The largest rank that the typical patch has at any scale.

        A far outlier can drown the other directions in the spectrum, but not in the patches.
        """
        ranks = (np.sum(p.variances > 1e-10 * p.variances[:, :1], axis=1) for p in self.patches)
        return max((int(np.median(rank)) for rank in ranks), default=0)


def survey(
    cloud: Cloud, width: int, rng: np.random.Generator, threads: int, report: Report
) -> Survey:
    n = cloud.n
    lengths = cloud.lengths
    rows = rng.permutation(n)[:MOST_ROWS]
    ranks = 2 ** np.arange(max((n // 2).bit_length(), 2))
    first = np.arange(1, min(LIKELIHOOD_NEIGHBOURS, n - 1) + 1)
    pilot = [np.sort(lengths.tile(block))[:, first] for block in lengths.blocks(rows[:_PILOT_ROWS])]
    limits = correlation_radii(np.vstack(pilot))

    def radii(block: Array) -> tuple[Array, Array, Array]:
        ordered = np.sort(lengths.tile(block))
        within = [np.searchsorted(row[1:], limits, side="right") for row in ordered]
        return ordered[:, first], ordered[:, ranks], np.sum(within, axis=0)

    sizes = [int(size) for size in ranks if size >= patches.SMALLEST]

    def shapes(task: tuple[Array, np.random.Generator]) -> list[list[tuple[Array, float]]]:
        block, own_rng = task
        return [
            [measure_patch(cloud, _members(order, size, own_rng)) for size in sizes]
            for order in np.argsort(lengths.tile(block), kind="stable")
        ]

    side = patches.MOST_MEMBERS
    n_centres = int(np.clip(_PATCH_WORK / (side**2 * (width + 16 * min(width, side))), 30, 150))
    blocks = lengths.blocks(rows)
    centres = np.array_split(rows[:n_centres], min(n, 15))
    measured = []
    shaped = []
    steps = len(blocks) + len(centres)
    for part in in_order(radii, blocks, threads):
        measured.append(part)
        report(len(measured), steps)
    with one_blas_thread():
        tasks = zip(centres, rng.spawn(len(centres)), strict=True)
        for done, some in enumerate(in_order(shapes, tasks, threads), 1):
            shaped += some
            report(len(blocks) + done, steps)

    near, doubling, within = zip(*measured, strict=True)
    by_size = [
        Patches(size, *map(np.array, zip(*found, strict=True)))
        for size, found in zip(sizes, zip(*shaped, strict=True), strict=True)
    ]
    return Survey(np.vstack(near), np.vstack(doubling), limits, np.sum(within, axis=0), by_size)


def _members(order: Array, size: int, rng: np.random.Generator) -> Array:
    if size <= patches.MOST_MEMBERS:
        return order[: size + 1]
    return order[rng.choice(size + 1, patches.MOST_MEMBERS + 1, replace=False)]
