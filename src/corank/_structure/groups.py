"""The borders between groups that the user names. No map is needed."""

import numpy as np

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._record.structure import FEW, REAL, UNCLEAR, Separation
from corank._spaces.spaces import Space
from corank._structure.borders import Borders
from corank._structure.connectivity import Grouping
from corank._structure.gaps import Continua
from corank._structure.graph import members
from corank._structure.order import row_keys
from corank._structure.rare import with_rare_groups
from corank._structure.study import Study, rows_to_test
from corank._structure.tuning import SMALLEST, SOME, WALK_STEPS


def separation_of(space: Space, codes: Array, threads: int) -> Separation:
    """Of the rows with the codes 0 and 1. All others have -1."""
    with one_blas_thread():
        study = study_of_groups(space, [codes], threads)
        groups = study.of_nodes(codes)
        if np.bincount(groups + 1, minlength=3)[1:].min() < SMALLEST:
            return Separation(UNCLEAR, f"a group needs {SMALLEST} different points to be judged")
        continua = Continua(borders_of(study, groups))
        border = continua.borders.between(0, 1)
    found = Separation(*continua.answer(0, 1, border), **border._asdict())
    between = _count_between(study.coordinates, groups, continua.borders.grouping.codes)
    if found.answer == REAL and border.links and between >= FEW * np.count_nonzero(groups >= 0):
        evidence = f"{found.evidence}, but {between:,} other points lie between the two"
        return found._replace(answer=UNCLEAR, evidence=evidence, relation=UNCLEAR)
    return found


def _count_between(coordinates: Array, given: Array, completed: Array) -> int:
    """The added points that are nearer to the middle between the two means than to either."""
    first, second = (coordinates[given == group].mean(axis=0) for group in (0, 1))
    added = coordinates[(given < 0) & (completed >= 0)]
    along = (added - (first + second) / 2) @ (second - first)
    return int(np.count_nonzero(abs(along) < np.sum((second - first) ** 2) / 4))


def study_of_groups(space: Space, groupings: list[Array], threads: int) -> Study:
    keys = row_keys(space)
    rows = rows_to_test(space, keys, is_exact=False)
    groups = [own for codes in groupings for own in members(codes)]
    return Study(space, with_rare_groups(rows, groups, space, keys, threads), keys, threads)


def borders_of(study: Study, groups: Array) -> Borders:
    """`groups` has a code for each node."""
    given = Grouping(study.graph, groups)
    return Borders(
        Grouping(study.graph, _with_points_between(study, given)), study.coordinates, given
    )


def _with_points_between(study: Study, given: Grouping) -> Array:
    """A point of no group goes to the one that a walk from it meets most, within its population.

    Else the two ends of a path would look separate for lack of labels on its middle.
    """
    codes, populations = given.codes.copy(), study.populations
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
        codes[reached], is_free[reached] = chances[reached].argmax(axis=1), False
    return codes
