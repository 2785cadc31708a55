"""Groups that differed before a correction, and that it makes indistinct.

Where the two lie in different batches, that may be right, or it may merge two cell types. It is
plainly right only if another population of those batches was shifted in the same way.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from corank._clusters.batches import BatchesOfGroups
from corank._clusters.relations import Relations, relate_clusters
from corank._core.arrays import Array
from corank._core.graph.borders import HALVED_GAUSSIAN, Effect, Moments, effect_size
from corank._core.graph.graph import members
from corank._core.graph.tuning import DISTINCT_FROM, ENOUGH, LINKED, NEIGHBOURS, SEPARATE, SMALLEST
from corank._core.problem import Labels
from corank._integration.measures import Measured, Sample

Pair = tuple[int, int]
_SLACK = DISTINCT_FROM - HALVED_GAUSSIAN  # the limit of indistinct pairs is only this exact


class Merges(NamedTuple):
    """The pairs of groups that one correction makes indistinct."""

    within_batches: list[Pair]  # which no batch effect can have parted
    explained: list[Pair]  # by the shift that another population shows between their batches
    doubtful: list[Pair]


class Sides(NamedTuple):
    """Groups of some batches, and the groups of other batches that they are joined with."""

    first: list[int]
    second: list[int]


class Groups:
    """The labels, or else groups that are found in the uncorrected data."""

    def __init__(self, before: Measured, sample: Sample) -> None:
        self._study = study = before.study
        self._sample = sample
        self._nodes = nodes = np.empty(len(study.rows), np.int64)
        nodes[study.rows] = study.nodes
        self._coordinates = study.coordinates[nodes]
        self.labels = sample.labels or _numbered(study.regions.codes[nodes])
        self.batches = self._batches_of(self.labels)
        if sample.labels is None and self._candidates():
            merged = relate_clusters(study, self.labels, {}).merged_names
            self.labels = _numbered(np.unique(merged, return_inverse=True)[1][self.labels.codes])
            self.batches = self._batches_of(self.labels)
        self.members = members(self.labels.codes)
        self._before = self._relations_in(before)

    def merges_of(self, correction: Measured) -> Merges:
        merges = Merges([], [], [])
        if not (candidates := self._candidates()):
            return merges
        after = self._relations_in(correction)
        pairs = [
            pair for pair in candidates if after.are_indistinct(*pair) and self._differed(pair)
        ]
        for pair in pairs:
            if not self.batches.are_apart(*pair):
                merges.within_batches.append(pair)
            elif self._is_explained(pair, correction.neighbours, after.effect(*pair)):
                merges.explained.append(pair)
            else:
                merges.doubtful.append(pair)
        return merges

    def gathered(self, pairs: list[Pair]) -> list[Sides]:
        """Gather pairs that share groups. The largest group's batches are one side of each."""
        sets = scipy.cluster.hierarchy.DisjointSet(group for pair in pairs for group in pair)
        for pair in pairs:
            sets.merge(*pair)
        found = []
        for joined in sets.subsets():
            by_batches: list[list[int]] = []
            for group in sorted(joined, key=lambda group: (-len(self.members[group]), group)):
                alike = (own for own in by_batches if not self.batches.are_apart(own[0], group))
                if (home := next(alike, None)) is None:
                    by_batches.append([group])
                else:
                    home.append(group)
            # Groups of different batches may each share some with the largest.
            first, *others = by_batches
            found += [Sides(first, other) for other in others] or [
                Sides([a], [b]) for a, b in pairs if a in joined
            ]
        return found

    def _candidates(self) -> list[Pair]:
        """List the pairs to watch. Found groups may be parts of one type, which may well mix."""
        pairs = combinations(range(len(self.labels.names)), 2)
        has_labels = self._sample.labels is not None
        return [pair for pair in pairs if has_labels or self.batches.are_apart(*pair)]

    def _batches_of(self, labels: Labels) -> BatchesOfGroups:
        batches = self._sample.batches.codes
        return BatchesOfGroups(self._coordinates, labels.codes, batches, len(labels.names))

    def _relations_in(self, space: Measured) -> Relations:
        study = space.study
        return Relations(study, study.of_nodes(self.labels.codes), len(self.labels.names))

    def _differed(self, pair: Pair) -> bool:
        """Whether two groups differed before. Related types may rightly come to touch."""
        border = self._before.between(*pair).border
        if border is None:
            return False
        effect = self._before.effect(*pair)
        return border.relation in (SEPARATE, LINKED) or bool(effect and effect.is_large)

    def _is_explained(self, pair: Pair, neighbours: Array, after: Effect | None) -> bool:
        """Whether two groups become indistinct under the shift of some other population."""
        first, second = (self._coordinates[self.members[group][:ENOUGH]] for group in pair)
        ours = Moments(first, np.arange(len(first)))
        for shift in self._shifts_beside(pair, neighbours):
            effect = effect_size(ours, Moments(second + shift, np.arange(len(second))))
            # Two neighbouring parts of a continuum may be nearly distinct after the correction too.
            if not effect.is_large or (after is not None and effect.low < after.high + _SLACK):
                return True
        return False

    def _shifts_beside(self, pair: Pair, neighbours: Array) -> Iterator[Array]:
        """Yield how far each other population lay from its match in the second group's batches.

        The pair's own populations cannot vouch for it: a whole lineage may be laid on another.
        """
        populations = self._populations
        homes = [np.bincount(populations[self.members[group]]).argmax() for group in pair]
        is_other = ~np.isin(populations, homes) & ~np.isin(self.labels.codes, pair)
        batches = self._sample.batches.codes
        ours, theirs = (is_other & np.isin(batches, self.batches.main(group)) for group in pair)
        # The correction has matched them: they are neighbours after it.
        starts = np.flatnonzero(ours & ~theirs)
        rows, ranks = np.nonzero((theirs & ~ours)[neighbours[starts, :SMALLEST]])
        starts = starts[rows]
        ends = neighbours[starts, ranks]
        sizes = np.bincount(populations[starts])
        for population in np.argsort(-sizes, kind="stable")[: np.sum(sizes >= NEIGHBOURS)]:
            own = populations[starts] == population
            yield np.mean(self._coordinates[starts[own]] - self._coordinates[ends[own]], axis=0)

    @cached_property
    def _populations(self) -> Array:
        return np.asarray(self._study.populations[self._nodes])


def _numbered(codes: Array) -> Labels:
    return Labels([str(code) for code in range(codes.max() + 1)], codes)
