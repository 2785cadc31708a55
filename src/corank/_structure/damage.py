"""How much false structure a map has. Each point weighs from 0 to 1, by its worst fault.

Every weight grows from 0 at the threshold of its finding, so that like maps get like sums.
"""

import numpy as np

from corank._base.arrays import Array
from corank._structure.gaps import Continua
from corank._structure.overlaps import Mixture
from corank._structure.tuning import MIXED, MOST
from corank._structure.view import MapView


def torn(view: MapView, continua: Continua) -> Array:
    """The smaller side of each false gap, by how wide the gap is beside that side's radius."""
    islands = continua.borders.grouping.members
    widths: list[dict[int, float]] = [{} for _ in islands]
    for (a, b), width in view.gap_widths.items():
        widths[a][b] = widths[b][a] = width
    weights = np.zeros(len(islands))
    for smaller, larger, sureness in continua.sure.joins:
        others = set(larger)
        facing = (width for a in smaller for b, width in widths[a].items() if b in others)
        width = min(facing, default=np.inf)
        places = view.places[np.concatenate([islands[island] for island in smaller])]
        radius = np.median(np.linalg.norm(places - np.median(places, axis=0), axis=1))
        weight = sureness if width >= radius else sureness * width / radius
        weights[smaller] = np.maximum(weights[smaller], weight)
    return np.asarray(weights[view.islands])


def mixed(view: MapView, mixtures: list[Mixture]) -> Array:
    """The points that lie among another group, by how thoroughly the two are mixed."""
    weights = np.zeros(view.graph.n)
    for overlap, points, _ in mixtures:
        weight = min((overlap.mixed_in_map - MIXED) / (MOST - MIXED), 1)
        weights[points] = np.maximum(weights[points], weight)
    return weights
