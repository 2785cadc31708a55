"""The order of equally distant points. docs/criteria.md gives the reasons for each rule."""

from dataclasses import dataclass

import numpy as np

from corank._base.arrays import Array


@dataclass(frozen=True)
class TieRule:
    """By default the point in the earlier row comes first, in every space."""

    seed: int = 0
    is_random: bool = False  # every tie is shuffled, in every space
    shuffled: frozenset[int] = frozenset()  # embeddings, from 1, whose unshared ties are shuffled

    @property
    def is_by_index(self) -> bool:
        return not (self.is_random or self.shuffled)

    @property
    def name(self) -> str:
        if self.shuffled:
            return f"shuffled in embeddings {sorted(self.shuffled)}"
        return "random" if self.is_random else "index"

    def key(self, *, is_data: bool) -> np.uint64:
        """Each side shuffles its ties differently, or they would pass for kept neighbours."""
        return np.uint64(2 * self.seed + is_data)


def unshared_ties(
    embedding: tuple[Array, Array], data: tuple[Array, Array], *, is_map: bool
) -> Array:
    """The embedding's marks of ties, less the runs that the data has at the very same ranks.

    Each pair is the points in order, and the marks. A map shares a row's ties only if it keeps the
    whole row. Otherwise a map that draws copies on one spot would beat one that spreads them.
    """
    points, tied = embedding
    data_points, data_tied = data
    differs = (points != data_points) | (tied != data_tied)
    if is_map:
        return tied & differs.any(axis=1, keepdims=True)
    unshared = np.empty_like(tied)
    for row, marks in enumerate(tied):
        starts = np.flatnonzero(~marks)
        run_differs = np.logical_or.reduceat(differs[row], starts)
        unshared[row] = marks & np.repeat(run_differs, np.diff(starts, append=len(marks)))
    return unshared


def move_last(points: Array, tied: Array, own: Array) -> None:
    """Give each row's `own` point the last rank, in place. -1 stands for none."""
    for row in np.flatnonzero(own >= 0):
        rank = int(np.argmax(points[row] == own[row]))
        tied[row, rank + 1 : rank + 2] &= tied[row, rank]
        points[row, rank:-1] = points[row, rank + 1 :]
        tied[row, rank:-1] = tied[row, rank + 1 :]
        points[row, -1] = own[row]
        tied[row, -1] = False
