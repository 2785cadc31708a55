"""How a user's clusters are related in the data."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from corank._clusters.batches import BatchesOfGroups
from corank._clusters.merging import is_one_cloud, join_indistinct
from corank._core.arrays import Array
from corank._core.graph.borders import Border, Borders, Effect, told_by
from corank._core.graph.connectivity import Grouping
from corank._core.graph.graph import members
from corank._core.graph.joining import Continua, Ways
from corank._core.graph.study import Study
from corank._core.graph.tuning import (
    ALL_PAIRS_UP_TO,
    DISTINCT_FROM,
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
from corank._core.pickling import stored
from corank._core.problem import Labels
from corank._core.text import first_few, group

RELATIONS = (INDISTINCT, UNCLEAR, LINKED, SEPARATE)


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
    joined_by: tuple[str, ...] = ()  # those clusters, in the order of the shortest way
    follows_batch: bool | None = None  # None without batches
    first_batches: tuple[str, ...] = ()  # that make up most of each, if it follows the batches
    second_batches: tuple[str, ...] = ()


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
    clouds: Sequence[str] = ()  # those of the merged names whose parts are one cloud


def doubtful_pairs(found: ClusterFindings) -> list[Pair]:
    """List the pairs that may not differ.

    An unclear gap between two that differ is no such doubt.
    """
    unclear = (pair for pair in found.pairs if pair.relation == UNCLEAR)
    return [pair for pair in unclear if (pair.effect_size or 0) < DISTINCT_FROM]


def closest_first(pairs: Iterable[Pair]) -> list[Pair]:
    return sorted(
        pairs, key=lambda pair: (RELATIONS.index(pair.relation), -(pair.connectivity or 0))
    )


def relate_clusters(
    study: Study, labels: Labels, covariates: dict[str, Array], batches: Labels | None = None
) -> ClusterFindings:
    names = [name for name, size in zip(labels.names, labels.sizes, strict=True) if size]
    groups = study.of_nodes(labels.without_gaps())
    with one_blas_thread():
        relations = Relations(study, groups, len(names))
        pairs = _pairs(relations, names)
        clouds = relations.clouds()
        for cloud in clouds:
            for pair in combinations(cloud, 2):
                pairs[pair] = _within_one_cloud(pairs[pair])
        _name_the_ways(pairs, names)
        _add_annotations(pairs, study, groups, covariates)
        if batches is not None and batches.codes.max() >= 0:
            _add_batches(pairs, study, groups, batches)
        indistinct = [pair for pair, one in pairs.items() if one.relation == INDISTINCT]
        firsts = relations.merged(indistinct, clouds)
    merged = [_joined_name(names, np.flatnonzero(firsts == first)) for first in firsts]
    sizes = labels.sizes[labels.sizes > 0].tolist()
    of_clouds = [
        merged[cloud[0]] for cloud in clouds if merged.count(merged[cloud[0]]) == len(cloud)
    ]
    return ClusterFindings(names, sizes, list(pairs.values()), merged, of_clouds)


def _joined_name(names: list[str], parts: Array) -> str:
    name = " + ".join(names[part] for part in parts)
    while len(parts) > 1 and name in names:  # labels that were merged before may have this name
        name = f"({name})"
    return name


Pairs = dict[tuple[int, int], Pair]  # by the places of the two among the names


def _pairs(relations: "Relations", names: list[str]) -> Pairs:
    pairs = {}
    for a, b in combinations(range(len(names)), 2):
        border, evidence, is_indirect = relations.between(a, b)
        pair = Pair(names[a], names[b], UNCLEAR, evidence, is_indirect=is_indirect)
        pairs[a, b] = pair if border is None else pair._replace(**border._asdict())
    return pairs


def _within_one_cloud(pair: Pair) -> Pair:
    if pair.relation == INDISTINCT:
        return pair
    evidence = "both are parts of one cloud, whose other parts lie between and around them"
    return pair._replace(relation=INDISTINCT, evidence=evidence, is_indirect=False)


def _name_the_ways(pairs: Pairs, names: list[str]) -> None:
    """Name the clusters that join each pair which has no open border of its own."""
    steps = [
        pair
        for pair, one in pairs.items()
        if one.links and one.relation != SEPARATE and not one.is_indirect
    ]
    sure = Ways([pair for pair in steps if pairs[pair].relation != UNCLEAR], len(names))
    possible = Ways(steps, len(names))
    short_names = list(map(group, names))
    for pair, one in pairs.items():
        if one.is_indirect and (way := sure.between(*pair) or possible.between(*pair)):
            evidence = f"{one.evidence}: {first_few([short_names[place] for place in way])}"
            joined_by = tuple(names[place] for place in way)
            pairs[pair] = one._replace(evidence=evidence, joined_by=joined_by)


def _add_annotations(
    pairs: Pairs, study: Study, groups: Array, covariates: dict[str, Array]
) -> None:
    covariates = {name: study.of_nodes(values) for name, values in covariates.items()}
    nodes = members(groups)
    for (a, b), pair in pairs.items() if covariates else ():
        if pair.links or (pair.links is not None and len(nodes) <= ALL_PAIRS_UP_TO):
            pairs[a, b] = pair._replace(told_by=told_by(covariates, nodes[a], nodes[b]))


def _add_batches(pairs: Pairs, study: Study, groups: Array, batches: Labels) -> None:
    number = max((b for _, b in pairs), default=0) + 1
    of_groups = BatchesOfGroups(study.coordinates, groups, study.of_nodes(batches.codes), number)
    for (a, b), pair in pairs.items():
        pairs[a, b] = pair._replace(follows_batch=False)
        if pair.relation != INDISTINCT and of_groups.are_counterparts(a, b):
            ours, theirs = (tuple(batches.names[x] for x in of_groups.main(one)) for one in (a, b))
            pairs[a, b] = pair._replace(
                follows_batch=True, first_batches=ours, second_batches=theirs
            )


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

    def clouds(self) -> list[list[int]]:
        """List the groups of each continuum that is one cloud."""
        judged = np.flatnonzero(self._places >= 0)
        if len(judged) < 2:
            return []
        continua = (own for own in members(self._continua.sure.homes) if len(own) > 1)
        return [
            judged[own].tolist()
            for own in continua
            if is_one_cloud(self._study, [self._borders.grouping.members[place] for place in own])
        ]

    def merged(self, indistinct: list[tuple[int, int]], clouds: list[list[int]]) -> Array:
        """For each group, the first that it is joined with."""
        firsts = np.arange(len(self._places))
        if indistinct:
            judged = np.flatnonzero(self._places >= 0)
            is_indistinct = np.zeros((len(judged),) * 2, bool)
            is_indistinct[tuple(self._places[np.transpose(indistinct)])] = True
            of_clouds = [self._places[cloud].tolist() for cloud in clouds]
            is_indistinct |= is_indistinct.T
            homes = join_indistinct(self._study, self._borders.grouping, is_indistinct, of_clouds)
            firsts[judged] = judged[np.unique(homes, return_index=True)[1][homes]]
        return firsts

    def effect(self, first: int, second: int) -> Effect | None:
        a, b = self._places[[first, second]].tolist()
        return None if min(a, b) < 0 else self._borders.effect(a, b)

    def are_indistinct(self, first: int, second: int) -> bool:
        """Whether the two are, by their own border. This is quicker than `between`."""
        a, b = self._places[[first, second]].tolist()
        if min(a, b) < 0 or not self._borders.is_open(a, b):
            return False
        return self._borders.between(a, b).relation == INDISTINCT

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
