"""Joins groups whose border is open, measures again, and goes on until none is.

Measuring again matters: a few doublets touch two lineages, but once they have joined one of them,
their links to the other are few beside that lineage's width.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._structure.connectivity import Grouping

# For a grouping, one of its groups and a larger one: how surely the two are one, from 0 to 1,
# or None if they stay apart.
Judge = Callable[[Grouping, int, int], float | None]


class Join(NamedTuple):
    """Both sides are lists of the groups that there were at the start."""

    smaller: list[int]
    larger: list[int]
    sureness: float


class Joined(NamedTuple):
    grouping: Grouping  # at the end
    homes: Array  # for each group at the start, its group at the end
    joins: list[Join]


def join(grouping: Grouping, judge: Judge) -> Joined:
    parts = [[group] for group in range(len(grouping.sizes))]
    homes = np.arange(len(parts))
    joins = []
    refused: set[tuple[int, ...]] = set()
    while chosen := _choose(grouping, judge, parts, refused):
        targets = np.arange(len(parts))
        for smaller, (larger, sureness) in chosen.items():
            joins.append(Join(parts[smaller], parts[larger], sureness))
            parts[larger] = parts[larger] + parts[smaller]
            targets[smaller] = larger
        kept, targets = np.unique(targets, return_inverse=True)
        parts = [parts[group] for group in kept]
        homes = targets[homes]
        grouping = Grouping(grouping.graph, np.append(targets, -1)[grouping.codes])
    return Joined(grouping, homes, joins)


def _choose(
    grouping: Grouping, judge: Judge, parts: list[list[int]], refused: set[tuple[int, ...]]
) -> dict[int, tuple[int, float]]:
    """One round, from the smallest group on. Each joins its closest partner that is open to it.

    A group waits for the next round if it is about to change, or if its closest partner is.
    """
    chosen: dict[int, tuple[int, float]] = {}
    growing = set()
    passed = set()
    for group in np.argsort(grouping.sizes, kind="stable").tolist():
        passed.add(group)
        if group in growing:
            continue
        for partner in grouping.partners(group):
            # A group only ever grows, so its first part and its number of parts identify it.
            one, other = sorted((parts[own][0], len(parts[own])) for own in (group, partner))
            if (*one, *other) in refused:
                continue
            if partner in passed:
                break
            sureness = judge(grouping, group, partner)
            if sureness is not None:
                chosen[group] = partner, sureness
                growing.add(partner)
                break
            refused.add((*one, *other))
    return chosen
