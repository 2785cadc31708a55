"""Which clusters to join: the parts of one cloud, and clusters that are all indistinct."""

import numpy as np
import scipy

from corank._core.arrays import Array
from corank._core.graph.borders import Moments, effect_size
from corank._core.graph.connectivity import Grouping
from corank._core.graph.study import Study
from corank._core.graph.tuning import ABOVE_A_CLOUD, ENOUGH, FEW, SMALLEST


def is_one_cloud(study: Study, parts: list[Array]) -> bool:
    """Whether these clusters together look like one Gaussian cloud, however they are cut in two.

    Two of many small parts of a cloud seem to differ, since the points between them belong to
    others. A cut through all of it leaves no point out, and a Gaussian's effect size is known.
    """
    everyone = np.sort(np.concatenate(parts))
    if np.bincount(study.populations[everyone]).max() < (1 - FEW) * len(everyone):
        return False
    sides = [*_lower_ends(study.coordinates, everyone), *_branches(study.coordinates, parts)]
    for side in sides:
        rest = np.setdiff1d(everyone, side, assume_unique=True)
        if min(len(side), len(rest)) < SMALLEST:
            continue
        effect = effect_size(Moments(study.coordinates, side), Moments(study.coordinates, rest))
        if effect.value > _of_a_cut_gaussian(len(side) / len(everyone)) + ABOVE_A_CLOUD:
            return False
    return True


def _lower_ends(coordinates: Array, points: Array) -> list[Array]:
    """Cut the points across their longest axis, which asks nothing of the labels.

    The cut into halves shows a path, and that of two-means a smaller group at one end.
    """
    some = coordinates[points[: 4 * ENOUGH]]
    axis = np.linalg.eigh(np.atleast_2d(np.cov(some.T)))[1][:, -1]
    along = coordinates[points] @ axis
    order = np.argsort(along, kind="stable")
    sizes = np.arange(1, len(points))
    between = np.cumsum(along[order] - along.mean())[:-1] ** 2 / (sizes * sizes[::-1])
    return [np.sort(points[order[:size]]) for size in (len(points) // 2, between.argmax() + 1)]


def _branches(coordinates: Array, parts: list[Array]) -> list[Array]:
    """List the points of each part, and of each branch of Ward's tree over the parts."""
    centres = np.array([coordinates[own].mean(axis=0) for own in parts])
    branches = list(parts)
    tree = scipy.cluster.hierarchy.ward(scipy.spatial.distance.pdist(centres))
    for first, second in tree[:-1, :2].astype(int):
        branches.append(np.sort(np.r_[branches[first], branches[second]]))
    return branches


def _of_a_cut_gaussian(share: float) -> float:
    """The effect size between the two sides of a flat cut that parts this share from a Gaussian."""
    cut = scipy.special.ndtri(share)
    density = np.exp(-(cut**2) / 2) / np.sqrt(2 * np.pi)
    means = density / np.array([-share, 1 - share])
    deviations = np.sqrt(1 + cut * means - means**2)
    return float((means[1] - means[0]) / deviations.mean())


def join_indistinct(
    study: Study, grouping: Grouping, is_indistinct: Array, clouds: list[list[int]]
) -> Array:
    """Give each group the number of its merged group. Those of a cloud are one from the start.

    Others are joined only if every two of them are indistinct, and together they are one cloud.
    So neither two halves nor a chain of small steps join the two ends of a path.
    """
    together = scipy.cluster.hierarchy.DisjointSet(range(len(grouping.sizes)))
    for first, *others in clouds:
        for other in others:
            together.merge(first, other)
    pairs = np.argwhere(np.triu(is_indistinct)).tolist()
    closeness = [grouping.contacts[a, b] / grouping.sizes[[a, b]].min() for a, b in pairs]
    for place in np.argsort(closeness, kind="stable")[::-1]:
        ours, theirs = (sorted(together.subset(group)) for group in pairs[place])
        if ours == theirs or not is_indistinct[np.ix_(ours, theirs)].all():
            continue
        if is_one_cloud(study, [grouping.members[group] for group in (*ours, *theirs)]):
            together.merge(*pairs[place])
    return np.unique(
        [together[group] for group in range(len(grouping.sizes))], return_inverse=True
    )[1]
