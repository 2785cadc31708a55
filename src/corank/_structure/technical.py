"""Whether the gap between two islands may be technical: it follows a batch, or one annotation."""

import numpy as np

from corank._base.arrays import Array
from corank._inputs.labels import Labels
from corank._measures.markers import share_told_apart
from corank._structure.graph import members
from corank._structure.tuning import ALONE_FROM, ENOUGH, SMALLEST, SOME


class BatchesOfIslands:
    """Without labels, all points of an island count as one kind."""

    def __init__(self, islands: Array, batches: Array, labels: Labels | None) -> None:
        self._names = labels.names if labels is not None and labels.codes.max() >= 0 else None
        kinds = labels.codes if labels is not None and self._names else np.zeros_like(batches)
        number = int(batches.max()) + 1
        self._counts: list[dict[int, Array]] = []  # island -> kind -> points of each batch
        for own in members(islands):
            known = own[(batches[own] >= 0) & (kinds[own] >= 0)]
            sizes = np.bincount(kinds[known])
            common = np.flatnonzero(sizes >= max(SOME * len(own), SMALLEST)).tolist()
            self._counts.append(
                {
                    k: np.bincount(batches[known[kinds[known] == k]], minlength=number)
                    for k in common
                }
            )

    def split(self, first: int, second: int) -> tuple[bool, str | None]:
        """Whether the two hold one kind of point from different batches, and that kind's label."""
        for kind, counts in self._counts[first].items():
            other = self._counts[second].get(kind)
            if other is not None and _overlap(counts, other) <= SOME:
                return True, self._names[kind] if self._names else None
        return False, None


def _overlap(first: Array, second: Array) -> float:
    """Morisita's index: 1 for samples of one mixture, however small, and 0 for disjoint ones."""
    across = first @ second / (first.sum() * second.sum())
    within = sum(one @ (one - 1) / (one.sum() * (one.sum() - 1)) for one in (first, second)) / 2
    return float(across / within) if within else 1.0


def told_by(covariates: dict[str, Array], first: Array, second: Array) -> str | None:
    """The annotation that alone tells two groups apart best, if one does."""
    first = first[:ENOUGH]
    second = second[:ENOUGH]
    shares = {}
    for name, values in covariates.items():
        if min(np.isfinite(values[own]).sum() for own in (first, second)) >= SMALLEST:
            shares[name] = share_told_apart(values[first], values[second])
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best is not None and shares[best] >= ALONE_FROM else None
