"""Estimators from the shape of neighbourhoods: local PCA, and angles."""

import math
from dataclasses import dataclass

import numpy as np

from corank._base.arrays import Array
from corank.dimension.cloud import Cloud

SMALLEST = 8  # neighbours in a patch
MOST_MEMBERS = 256  # of a larger patch, a sample of this many is measured
_GAP = 2.5  # between two eigenvalues, beyond what sampling alone opens
_FUKUNAGA = 0.05
_EVEN = 2.0  # between the quartiles of the patches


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
        """Between even directions in d dimensions, the mean squared cosine is 1 / d.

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
