"""Which clusters may be one kind of point, in different batches."""

from functools import cache

import numpy as np
import scipy

from corank._core.arrays import Array
from corank._core.graph.graph import members
from corank._core.graph.tuning import ENOUGH, SMALLEST, SOME
from corank._core.linear import nearest_centres
from corank._core.measures.mixing import are_of_other_batches, main_batches


class BatchesOfGroups:
    """`groups` and `batches` have a code for each point, or -1."""

    def __init__(self, coordinates: Array, groups: Array, batches: Array, n_groups: int) -> None:
        self._coordinates = coordinates
        self._groups = np.where(batches >= 0, groups, -1)
        self._batches = batches
        known = self._groups >= 0
        self._counts = np.zeros((n_groups, batches.max() + 1), np.int64)
        np.add.at(self._counts, (groups[known], batches[known]), 1)
        self._members = members(self._groups)
        self._centres = cache(self._centres_in)

    def main(self, group: int) -> tuple[int, ...]:
        return main_batches(self._counts[group])

    def are_apart(self, first: int, second: int) -> bool:
        """Whether two groups lie in different batches."""
        ours, theirs = self._counts[[first, second]]
        return min(ours.sum(), theirs.sum()) >= SMALLEST and are_of_other_batches(ours, theirs)

    def are_counterparts(self, first: int, second: int) -> bool:
        """Whether two groups lie in different batches, and each is the other's nearest there.

        Two cell types may also lie in one batch each. Those mostly have nearer kin in the other.
        """
        if not self.are_apart(first, second):
            return False
        return self._is_nearest(first, second) and self._is_nearest(second, first)

    def _is_nearest(self, group: int, other: int) -> bool:
        """Whether the other is nearest to some of this group, of all the groups in its batches."""
        rivals, centres = self._centres(self.main(other))
        is_rival = rivals != group
        if not is_rival.any():
            return False
        points = self._coordinates[self._members[group][:ENOUGH]]
        nearest = rivals[is_rival][nearest_centres(points, centres[is_rival])]
        return bool(np.mean(nearest == other) >= SOME)

    def _centres_in(self, batches: tuple[int, ...]) -> tuple[Array, Array]:
        """List the groups that these batches have, and where they lie in them."""
        points = np.flatnonzero(np.isin(self._batches, batches) & (self._groups >= 0))
        sizes = self._counts[:, list(batches)].sum(axis=1)
        ends = self._groups[points], points
        shape = len(sizes), len(self._groups)
        sums = scipy.sparse.csr_array((np.ones(len(points)), ends), shape) @ self._coordinates
        present = np.flatnonzero(sizes >= SMALLEST // 2)
        return present, sums[present] / sizes[present, None]
