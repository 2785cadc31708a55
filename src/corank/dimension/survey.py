"""One pass over the distances gathers what every nonlinear estimator needs."""

from dataclasses import dataclass

import numpy as np

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._base.progress import Report
from corank._engine.threads import in_order
from corank.dimension import growth, patches
from corank.dimension.cloud import Cloud
from corank.dimension.patches import Patches, measure_patch

MOST_ROWS = 5000  # whose distances to all points are measured
# on a line, a third of the points have such a leap by chance
_LEAP = 4.0
_FEWEST_GROUPS = 30
_RARE = 0.001  # the share of points that have a near copy's leap by chance
_PILOT_ROWS = 240
_PATCH_WORK = 2e10  # multiplications, for all patches of one size


@dataclass(frozen=True, eq=False)
class Survey:
    near: Array  # [row, k - 1]: the distance to each of the first neighbours
    doubling: Array  # [row, s]: the distance to neighbour 2^s
    limits: Array  # two distances,
    pairs_within: Array  # and the pairs that are no farther apart than each
    patches: list[Patches]  # of sizes that double

    def reach_of_groups(self, n: int) -> float | None:
        """If most points have a few neighbours that are far nearer than all others, a distance
        between the two."""
        leaps = self.near[:, 1:] / self.near[:, :-1]
        rows = np.flatnonzero(leaps.max(axis=1) > _LEAP)
        at = leaps[rows].argmax(axis=1)
        if len(rows) < 0.6 * len(leaps) or n < _FEWEST_GROUPS * (np.median(at) + 2):
            return None
        return float(np.median(np.sqrt(self.near[rows, at] * self.near[rows, at + 1])))

    def reach_of_copies(self) -> float | None:
        """Likewise if only some points have such neighbours, but far more than chance explains.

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
        """A far outlier can drown the other directions in the spectrum, but not in the patches."""
        ranks = (np.sum(p.variances > 1e-10 * p.variances[:, :1], axis=1) for p in self.patches)
        return max((int(np.median(rank)) for rank in ranks), default=0)


def survey(
    cloud: Cloud, width: int, rng: np.random.Generator, threads: int, report: Report
) -> Survey:
    n = cloud.n
    lengths = cloud.lengths
    rows = rng.permutation(n)[:MOST_ROWS]
    ranks = 2 ** np.arange(max((n // 2).bit_length(), 2))
    first = np.arange(1, min(growth.LIKELIHOOD_NEIGHBOURS, n - 1) + 1)
    pilot = [np.sort(lengths.tile(block))[:, first] for block in lengths.blocks(rows[:_PILOT_ROWS])]
    limits = growth.correlation_radii(np.vstack(pilot))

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
