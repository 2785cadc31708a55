"""Whether the data parts two groups of points, such as two islands of a map."""

import numpy as np

from corank._base.arrays import Array
from corank._record.structure import FALSE, REAL, UNCLEAR, Separation
from corank._structure.populations import Populations

_PRESENT = 0.2  # of a group or of a part of the data, from which the one holds the other
_SOME, _SOME_POINTS = 0.08, 15  # likewise, from which that is more than strays
_FEWEST, _SMALL = 4, 20  # points
_NEAREST, _CLOSED = 12, 0.9  # a small group keeps to itself if it has this share of its nearest


class Holdings:
    """Which parts of the data each group holds. A few stray points make no holding."""

    def __init__(self, groups: list[Array], populations: Populations, neighbours: Array) -> None:
        """Each group is a list of rows. `neighbours` are those of the data."""
        self._keeps_to_itself = [
            len(rows) < _SMALL
            and np.isin(neighbours[rows, : max(min(len(rows) - 1, _NEAREST), 1)], rows).mean()
            > _CLOSED
            for rows in groups
        ]
        self._valleys = populations.valleys
        cores = _unbroken(groups, populations)
        self._cores, self._has_core = _held(groups, cores)
        self._has_some = _held(groups, cores, _SOME, _SOME_POINTS)[1] | self._has_core
        self._populations, self._has_population = _held(groups, populations.codes)

    def sharing(self) -> Array:
        """[group, group]: whether they hold the same population."""
        held = np.c_[self._has_population, self._has_some].astype(np.float32)
        return held @ held.T > 0

    def between(self, first: int, second: int) -> Separation:
        def shared(shares: Array, held: Array) -> float:
            """Of the group that has more in what both hold."""
            return float(shares[[first, second]][:, held[first] & held[second]].sum(axis=1).max())

        if share := shared(self._cores, self._has_core):
            if self._keeps_to_itself[first] or self._keeps_to_itself[second]:
                why = "one of them keeps to itself in the data, but is too small to show a valley"
                return Separation(UNCLEAR, why, share, None)
            why = "the data runs on from one to the other, and no valley of density was found"
            return Separation(FALSE, why, share, None)
        if share := shared(self._populations, self._has_population):
            why = "the data shows neither a clear valley nor a full passage"
            return Separation(UNCLEAR, why, share, None)
        if share := shared(self._cores, self._has_some):
            why = "they are mostly different populations, but a part of one lies in the other"
            return Separation(UNCLEAR, why, share, None)
        ours, theirs = (np.flatnonzero(self._has_population[one]) for one in (first, second))
        if not (len(ours) and len(theirs)):
            why = "one of them is a few points from here and there"
            return Separation(UNCLEAR, why, 0.0, None)
        pairs = [(min(a, b), max(a, b)) for a in ours.tolist() for b in theirs.tolist()]
        if not (densities := [self._valleys[pair] for pair in pairs if pair in self._valleys]):
            return Separation(REAL, "they are different populations, which do not touch", 0.0, None)
        why = f"between them the data's density falls to {max(densities):.0%} of the thinner side's"
        return Separation(REAL, why, 0.0, max(densities))


def _unbroken(groups: list[Array], populations: Populations) -> Array:
    """The cores, cut again where the data dips just at the border between two groups.

    A core is a chain of small steps, and the chain may lead round a valley by a thin path.
    """
    pieces = populations.pieces
    number = pieces.max() + 1
    counts = np.array([np.bincount(pieces[rows], minlength=number) for rows in groups])
    owners = np.vstack([counts, np.bincount(pieces) - counts.sum(axis=0)]).argmax(axis=0)
    cores = np.zeros(number, np.int64)
    cores[pieces] = populations.cores
    joined = populations.borders.join_full(owners * number + cores, cores)
    return np.unique(joined, return_inverse=True)[1][pieces]


def _held(
    groups: list[Array], parts: Array, share: float = _PRESENT, fewest: int = _FEWEST
) -> tuple[Array, Array]:
    """[group, part]: the share of the group that is in the part, and whether it holds the part."""
    sizes = np.bincount(parts)
    counts = np.array([np.bincount(parts[rows], minlength=len(sizes)) for rows in groups])
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return counts / totals, (counts >= fewest) & (counts >= share * np.minimum(totals, sizes))


def members(codes: Array) -> list[Array]:
    """The rows of each group. Codes start at 0."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
