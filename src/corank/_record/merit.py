"""The rule by which maps are recommended. docs/maps.md gives its reasons."""

from typing import NamedTuple

import numpy as np

from corank._record.scores import Scores
from corank._record.structure import FALSE, MapStructure

MERIT = "merit"
NEGLIGIBLE = 0.01  # of merit: about what another seed changes


class Merit(NamedTuple):
    """Each part is 0 by chance, and at most 1."""

    neighbours: float  # r_nx at the first K
    layout: float  # how often the nearer of two points stays the nearer, above chance
    false_share: float  # of the points, in false structure

    @property
    def value(self) -> float:
        """A geometric mean, so that neither part can make up for the lack of the other."""
        return float(np.sqrt(self.neighbours * self.layout) * (1 - self.false_share))


def merit_of(scores: Scores) -> Merit:
    return Merit(
        neighbours=max(scores["r_nx"].at(scores.run.k[0]), 0.0),
        layout=max(2 * (scores.layout.triplet_accuracy or 0.0) - 1, 0.0),
        false_share=_false_share(scores),
    )


def _false_share(scores: Scores) -> float:
    """Points that a false gap tears off their population, that lie among another, or astray."""
    if not isinstance(found := scores.structure, MapStructure):
        return 0.0
    islands, n = np.bincount(found.islands), len(found.islands)
    torn = sum(islands[list(one)].sum() - islands[list(one)].max() for one in found.linked(FALSE))
    sizes: dict[int | str, int] = dict(enumerate(np.bincount(found.populations).tolist()))
    if (labels := scores.run.labels) is not None and scores.run.class_sizes is not None:
        sizes |= zip(labels.names, scores.run.class_sizes.tolist(), strict=False)
    mixed: dict[int | str, float] = {}  # a group may lie among several others
    for overlap in found.overlap_list:
        points = overlap.mixed_in_map * sizes[overlap.first]
        mixed[overlap.first] = max(mixed.get(overlap.first, 0.0), points)
    misplaced = found.misplaced.sum() / found.tested.sum()
    return float(1 - (1 - torn / n) * (1 - min(sum(mixed.values()) / n, 1)) * (1 - misplaced))
