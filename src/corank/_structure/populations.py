"""The groups that are separate in the data, found with no map and no labels."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from corank._base.arrays import Array
from corank._base.graphs import graph_of
from corank._structure.connectivity import Grouping
from corank._structure.graph import Graph, by_size
from corank._structure.joining import join
from corank._structure.tuning import SMALLEST


def find_populations(graph: Graph) -> Array:
    """Each point's population, the largest first."""
    pieces = Grouping(graph, by_size(_voted(graph, _pieces(graph))))
    # A small piece of a cloud has too few links to show that a border is closed. So the clouds
    # grow first, and only then is a border without any link judged.
    grown = join(pieces, _if_linked).grouping
    return by_size(_voted(graph, join(grown, _unless_closed).grouping.codes))


def _pieces(graph: Graph) -> Array:
    """Groups that are just large enough to have a border: each smaller one joins its closest."""
    codes = _components(np.arange(graph.n), graph.neighbours[:, 0], graph.n)
    while True:
        grouping = Grouping(graph, codes)
        has_partner = np.diff(grouping.contacts.indptr) > 0
        small = np.flatnonzero((grouping.sizes < SMALLEST) & has_partner)
        if not len(small):
            return codes
        closest = np.array([grouping.partners(group)[0] for group in small.tolist()])
        codes = _components(small, closest, len(grouping.sizes))[codes]


def _components(first: Array, second: Array, n: int) -> Array:
    return np.asarray(connected_components(graph_of(first, second, n), directed=False)[1])


def _if_linked(grouping: Grouping, smaller: int, larger: int) -> float | None:
    is_linked = len(grouping.crossing(smaller, larger)[0]) > 0
    return _unless_closed(grouping, smaller, larger) if is_linked else None


def _unless_closed(grouping: Grouping, smaller: int, larger: int) -> float | None:
    if grouping.sizes[smaller] < SMALLEST or grouping.is_plainly_open(smaller, larger):
        return 1.0
    return None if grouping.connectivity(smaller, larger).is_closed else 1.0


def _voted(graph: Graph, codes: Array) -> Array:
    """A point goes over to the group that has most of its nearest, which mends ragged borders."""
    votes = np.sort(codes[graph.neighbours[:, : SMALLEST - 1]], axis=1)
    middle = votes[:, votes.shape[1] // 2]
    has_majority = np.mean(votes == middle[:, None], axis=1) > 1 / 2
    return np.where(has_majority, middle, codes)
