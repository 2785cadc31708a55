"""Merit: one number for near neighbours, layout and false structure. See docs/maps.md."""

from typing import NamedTuple

import numpy as np

from corank._assess.findings.structure import MapStructure
from corank._assess.scores import Scores

MERIT = "merit"


class Merit(NamedTuple):
    """Each part is 0 by chance, and at most 1."""

    neighbours: float  # r_nx at the first K
    layout: float
    false_share: float  # of the points, in false structure

    @property
    def value(self) -> float:
        """The merit: the geometric mean of neighbours and layout, less the false share of it.

        In a geometric mean, neither part can make up for the lack of the other.
        """
        return float(np.sqrt(self.neighbours * self.layout) * (1 - self.false_share))


def merit_of(scores: Scores, along: float | None) -> Merit:
    found = scores.structure
    return Merit(
        neighbours=max(scores["r_nx"].at(scores.run.k[0]), 0.0),
        layout=layout_of(scores, along),
        false_share=found.affected if isinstance(found, MapStructure) else 0.0,
    )


def layout_of(scores: Scores, along: float | None) -> float:
    """How often the nearer of two points stays the nearer, above chance.

    A map may keep straight lines, or the paths along the data, whose accuracy is `along`.
    """
    return max(2 * max(scores.layout.triplet_accuracy or 0.0, along or 0.0) - 1, 0.0)
