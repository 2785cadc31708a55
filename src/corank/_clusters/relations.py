"""How a user's clusters are related in the data, and what tells groups apart."""

from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import scipy

from corank._core.arrays import Array
from corank._core.graph.borders import Border, Borders, told_by
from corank._core.graph.connectivity import Grouping
from corank._core.graph.joining import Continua, join
from corank._core.graph.study import Study
from corank._core.graph.tuning import (
    ALL_PAIRS_UP_TO,
    FEW,
    INDISTINCT,
    LINKED,
    SEPARATE,
    SMALLEST,
    SOME,
    UNCLEAR,
    WALK_STEPS,
)
from corank._core.machine import one_blas_thread
from corank._core.measures.markers import Marker, find_markers
from corank._core.pickling import stored
from corank._core.problem import Genes, Labels


@stored
class Pair(NamedTuple):
    first: str
    second: str
    relation: str
    evidence: str
    links: int | None = None  # all measures are None where a cluster is too small
    expected_links: int | None = None
    connectivity: float | None = None
    connectivity_low: float | None = None
    connectivity_high: float | None = None
    effect_size: float | None = None
    effect_size_low: float | None = None
    effect_size_high: float | None = None
    told_by: str | None = None  # a numeric annotation that alone tells the two apart
    is_indirect: bool = False  # only other clusters join the two, or may

    def as_dict(self) -> dict[str, Any]:
        """Give the fields that users see."""
        return {name: value for name, value in self._asdict().items() if name in PAIR_COLUMNS}


PAIR_COLUMNS = [name for name in Pair._fields if name != "is_indirect"]


class Between(NamedTuple):
    """How two groups meet. There is no border where one is too small."""

    border: Border | None
    evidence: str
    is_indirect: bool = False


@stored
class ClusterFindings(NamedTuple):
    names: list[str]  # of the clusters that have points
    sizes: list[int]
    pairs: list[Pair]
    merged_names: list[str]  # for each cluster


def relate_clusters(study: Study, labels: Labels, covariates: dict[str, Array]) -> ClusterFindings:
    groups = study.of_nodes(labels.codes)
    sizes = labels.sizes
    names = labels.names
    used = np.flatnonzero(sizes).tolist()
    pairs = []
    covariates = {name: study.of_nodes(values) for name, values in covariates.items()}
    nodes = {code: np.flatnonzero(groups == code) for code in used}
    with one_blas_thread():
        relations = Relations(study, groups, len(names))
        for a, b in combinations(used, 2):
            border, evidence, is_indirect = relations.between(a, b)
            pair = Pair(names[a], names[b], UNCLEAR, evidence, is_indirect=is_indirect)
            if border is not None:
                pair = pair._replace(**border._asdict())
            if border is not None and (border.links or len(used) <= ALL_PAIRS_UP_TO):
                pair = pair._replace(told_by=told_by(covariates, nodes[a], nodes[b]))
            pairs.append(pair)
        firsts = relations.merged()
    merged = [" + ".join(names[b] for b in used if firsts[b] == firsts[a]) for a in used]
    return ClusterFindings([names[code] for code in used], sizes[used].tolist(), pairs, merged)


class Relations:
    def __init__(self, study: Study, groups: Array, number: int) -> None:
        """Prepare to judge the borders between these groups.

        `groups` has a code for each node. A group that is too small counts as having none.
        """
        sizes = np.bincount(groups + 1, minlength=number + 1)[1:]
        self._places = np.where(sizes >= SMALLEST, np.cumsum(sizes >= SMALLEST) - 1, -1)
        self._study = study
        self._given = Grouping(study.graph, np.append(self._places, -1)[groups])
        completed = Grouping(study.graph, _with_points_between(study, self._given))
        self._borders = Borders(completed, study.coordinates, self._given)

    @cached_property
    def _continua(self) -> Continua:
        return Continua(self._borders, Borders.is_open)

    def is_continuous(self, first: int, second: int) -> bool:
        return self._borders.is_continuous(*self._places[[first, second]].tolist())

    def has_valley(self, first: int, second: int) -> bool:
        """Whether their links would make the two one, but for a valley between them."""
        a, b = self._places[[first, second]].tolist()
        return self._borders.is_open(a, b) and self._borders.has_valley(a, b)

    def between(self, first: int, second: int) -> Between:
        """Judge the border of two groups."""
        a, b = self._places[[first, second]].tolist()
        if min(a, b) < 0:
            return Between(None, f"a group needs {SMALLEST} different points to be judged")
        border = self._borders.between(
            a, b, always_with_effect=len(self._places) <= 3 * ALL_PAIRS_UP_TO
        )
        evidence = border.link_counts
        if self._borders.connectivity(a, b).is_open and not self._borders.is_open(a, b):
            return Between(border, f"{evidence}, but they span an empty space")
        if border.relation != SEPARATE:
            return Between(border, evidence)
        if (
            border.links
            and (between := self._count_between(a, b)) >= FEW * self._given.sizes[[a, b]].sum()
        ):
            evidence += f", but {between:,} other points lie between the two"
            return Between(border._replace(relation=UNCLEAR), evidence)
        # A label that lies in two places joins nothing, so the populations must agree.
        if self._population(a) == self._population(b) and self._continua.may_be_one(a, b):
            if not self._continua.are_one(a, b):
                evidence += ", but other clusters may join the two"
                return Between(border._replace(relation=UNCLEAR), evidence, is_indirect=True)
            effect = self._borders.effect(a, b)
            relation = LINKED if effect is not None and effect.is_large else UNCLEAR
            evidence += ", but other clusters join the two"
            return Between(border._replace(relation=relation), evidence, is_indirect=True)
        return Between(border, evidence)

    def merged(self) -> Array:
        """For each group, the first that it is joined with. Joined groups are measured anew."""
        original = self._borders.grouping.codes
        latest = [self._borders]
        together = scipy.cluster.hierarchy.DisjointSet(range(len(self._given.sizes)))

        def if_indistinct(grouping: Grouping, smaller: int, larger: int) -> float | None:
            if latest[0].grouping is not grouping:
                latest[0] = Borders(grouping, self._study.coordinates)
            if (
                not latest[0].is_open(smaller, larger)
                or latest[0].between(smaller, larger).relation != INDISTINCT
            ):
                return None
            # Others may be joining the larger group in this same round.
            ours, theirs = (int(original[grouping.members[own][0]]) for own in (smaller, larger))
            pairs = product(together.subset(ours), together.subset(theirs))
            if any(self._borders.connectivity(*pair).is_closed for pair in pairs):
                return None
            together.merge(ours, theirs)
            return 1.0

        firsts = np.arange(len(self._places))
        judged = np.flatnonzero(self._places >= 0)
        if len(judged):
            homes = join(self._borders.grouping, if_indistinct).homes
            firsts[judged] = judged[np.unique(homes, return_index=True)[1][homes]]
        return firsts

    def _population(self, group: int) -> int:
        return int(np.bincount(self._study.populations[self._given.members[group]]).argmax())

    def _count_between(self, a: int, b: int) -> int:
        """Count the added points nearer to the middle between the two means than to either."""
        coordinates = self._study.coordinates
        completed = self._borders.grouping.codes
        first, second = (coordinates[self._given.members[own]].mean(axis=0) for own in (a, b))
        added = coordinates[(self._given.codes < 0) & ((completed == a) | (completed == b))]
        along = (added - (first + second) / 2) @ (second - first)
        return int(np.count_nonzero(abs(along) < np.sum((second - first) ** 2) / 4))


def _with_points_between(study: Study, given: Grouping) -> Array:
    """Return the groups' codes, with the points of no group shared out.

    A point of no group goes to the one that a walk from it meets most, within its population.

    Else the two ends of a path would look separate for lack of labels on its middle.
    """
    if given.codes.min() >= 0:
        return given.codes
    codes = given.codes.copy()
    populations = study.populations
    is_free = np.zeros(len(codes), bool)
    for own in given.members:
        # A few strays must not claim a population that belongs to neither group.
        homes = np.flatnonzero(np.bincount(populations[own]) >= SOME * len(own))
        is_free |= np.isin(populations, homes) & (codes < 0)
    while is_free.any():
        free = np.flatnonzero(is_free)
        steps = study.graph.step[free].tocoo()
        steps.data *= populations[free[steps.row]] == populations[steps.col]
        chances = np.zeros((len(codes), len(given.sizes)), np.float32)
        chances[codes >= 0, codes[codes >= 0]] = 1
        for _ in range(WALK_STEPS):
            chances[free] = steps @ chances
        reached = free[chances[free].any(axis=1)]
        if not len(reached):
            break
        codes[reached] = chances[reached].argmax(axis=1)
        is_free[reached] = False
    return codes


def cluster_markers(
    features: Genes | None, codes: Array, names: list[str], found: ClusterFindings
) -> tuple[Marker, ...]:
    """Find the markers that tell pairs of clusters apart, for the closest pairs first."""
    place = {name: code for code, name in enumerate(names)}
    pairs = sorted(
        found.pairs, key=lambda pair: (pair.relation == SEPARATE, -(pair.connectivity or 0))
    )
    return find_markers(features, codes, names, [(place[p.first], place[p.second]) for p in pairs])
