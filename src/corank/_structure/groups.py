"""The borders between groups that the user names. No map is needed."""

from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._inputs.labels import Labels
from corank._record.clusters import ClusterFindings, Pair
from corank._record.structure import (
    FALSE,
    FEW,
    INDISTINCT,
    LINKED,
    REAL,
    SEPARATE,
    UNCLEAR,
    Border,
    Separation,
)
from corank._spaces.spaces import Space
from corank._structure.borders import Borders
from corank._structure.connectivity import Grouping
from corank._structure.gaps import Continua
from corank._structure.graph import members
from corank._structure.joining import join
from corank._structure.order import row_keys
from corank._structure.rare import with_rare_groups
from corank._structure.study import Study, rows_to_test
from corank._structure.technical import told_by
from corank._structure.tuning import ALL_PAIRS_UP_TO, SMALLEST, SOME, WALK_STEPS


def separation_of(space: Space, codes: Array, threads: int) -> Separation:
    """Of the rows with the codes 0 and 1. All others have -1."""
    with one_blas_thread():
        study = study_of_groups(space, [codes], threads)
        relations = Relations(study, study.of_nodes(codes), 2)
        border, evidence = relations.between(0, 1)
        if border is None:
            return Separation(UNCLEAR, evidence)
        answer = FALSE if relations.is_open(0, 1) else UNCLEAR
    return Separation(REAL if border.relation == SEPARATE else answer, evidence, **border._asdict())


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
            border, evidence = relations.between(a, b)
            pair = Pair(names[a], names[b], UNCLEAR, evidence)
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
        """`groups` has a code for each node. A group that is too small counts as having none."""
        sizes = np.bincount(groups + 1, minlength=number + 1)[1:]
        self._places = np.where(sizes >= SMALLEST, np.cumsum(sizes >= SMALLEST) - 1, -1)
        self._study = study
        self._given = Grouping(study.graph, np.append(self._places, -1)[groups])
        completed = Grouping(study.graph, _with_points_between(study, self._given))
        self._borders = Borders(completed, study.coordinates, self._given)

    @cached_property
    def _continua(self) -> Continua:
        return Continua(self._borders)

    def is_open(self, first: int, second: int) -> bool:
        return self._borders.is_open(*self._places[[first, second]].tolist())

    def between(self, first: int, second: int) -> tuple[Border | None, str]:
        """With its evidence. None where a group is too small."""
        a, b = self._places[[first, second]].tolist()
        if min(a, b) < 0:
            return None, f"a group needs {SMALLEST} different points to be judged"
        border = self._borders.between(
            a, b, always_with_effect=len(self._places) <= 3 * ALL_PAIRS_UP_TO
        )
        evidence = border.link_counts
        if self._borders.connectivity(a, b).is_open and not self._borders.is_open(a, b):
            return border, f"{evidence}, but they span an empty space"
        if border.relation != SEPARATE:
            return border, evidence
        if (
            border.links
            and (between := self._count_between(a, b)) >= FEW * self._given.sizes[[a, b]].sum()
        ):
            evidence += f", but {between:,} other points lie between the two"
            return border._replace(relation=UNCLEAR), evidence
        # A label that lies in two places joins nothing, so the populations must agree.
        if self._population(a) == self._population(b) and self._continua.may_be_one(a, b):
            if not self._continua.are_one(a, b):
                evidence += ", but other clusters may join the two"
                return border._replace(relation=UNCLEAR), evidence
            effect = self._borders.effect(a, b)
            relation = LINKED if effect is not None and effect.is_large else UNCLEAR
            return border._replace(
                relation=relation
            ), f"{evidence}, but other clusters join the two"
        return border, evidence

    def merged(self) -> Array:
        """For each group, the first that it is joined with. Joined groups are measured anew."""
        original = self._borders.grouping.codes
        latest = [self._borders]
        together = DisjointSet(range(len(self._given.sizes)))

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
        """The added points that are nearer to the middle between the two means than to either."""
        coordinates = self._study.coordinates
        completed = self._borders.grouping.codes
        first, second = (coordinates[self._given.members[own]].mean(axis=0) for own in (a, b))
        added = coordinates[(self._given.codes < 0) & ((completed == a) | (completed == b))]
        along = (added - (first + second) / 2) @ (second - first)
        return int(np.count_nonzero(abs(along) < np.sum((second - first) ** 2) / 4))


def study_of_groups(space: Space, groupings: list[Array], threads: int) -> Study:
    keys = row_keys(space)
    rows = rows_to_test(space, keys, is_exact=False)
    groups = [own for codes in groupings for own in members(codes)]
    with one_blas_thread():
        return Study(space, with_rare_groups(rows, groups, space, keys, threads), keys, threads)


def _with_points_between(study: Study, given: Grouping) -> Array:
    """A point of no group goes to the one that a walk from it meets most, within its population.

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
