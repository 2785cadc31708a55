"""The graph that joins each point to its nearest neighbours."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from corank._base import checks
from corank._base.errors import InputError
from corank._base.graphs import graph_of
from corank._engine.lengths import Lengths


def neighbour_graph(lengths: Lengths, n_neighbors: Any, threads: int) -> Any:
    """Edges in the units of `lengths`, to be read both ways. A graph in pieces is refused."""
    n = lengths.n
    k = checks.whole_number("n_neighbors", n_neighbors, 1, n - 1, f" for {n:,} points")
    points, distances = lengths.nearest(k, threads)
    # Sparse graphs take an edge of length 0 for none.
    edges = np.maximum(distances.ravel(), np.finfo(float).tiny)
    graph = graph_of(np.repeat(np.arange(n), k), points.ravel(), n, edges)
    refuse_pieces(graph, f"each point's {k} nearest neighbours", "n_neighbors")
    return graph


def refuse_pieces(graph: Any, of_what: str, setting: str) -> None:
    pieces, labels = connected_components(graph, directed=False)
    if pieces > 1:
        sizes = np.sort(np.bincount(labels))[::-1]
        raise InputError(
            f"The graph of {of_what} falls into {pieces:,} pieces, of "
            f"{', '.join(f'{size:,}' for size in sizes[:4])}{', ...' if pieces > 4 else ''} "
            "points, and "
            f"no path joins them. Raise {setting}, reduce each piece alone, or use a method "
            "without a graph."
        )
