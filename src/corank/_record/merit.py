"""The rule by which maps are recommended. docs/maps.md gives its reasons."""

from typing import NamedTuple

import numpy as np

from corank._record.scores import Scores
from corank._record.structure import MapStructure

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
    found = scores.structure
    return Merit(
        neighbours=max(scores["r_nx"].at(scores.run.k[0]), 0.0),
        layout=max(2 * (scores.layout.triplet_accuracy or 0.0) - 1, 0.0),
        false_share=found.damage.affected if isinstance(found, MapStructure) else 0.0,
    )
