"""Which part of an AnnData its stored distances of neighbours were measured in.

Scanpy's notes are often missing or wrong, but a few distances are a fingerprint of their space.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank._spaces.metrics import distances_between, find_metric, metric_names
from corank.io.formats.annotated import Cells

_EDGES = 60  # that are measured
_TOLERANCE = 1e-3  # relative; searches work in float32, and rarely from centred data


class Origin(NamedTuple):
    path: str
    width: int | None  # the first so many columns, or all
    metric: str | None


def trace(cells: Cells, graph_path: str, paths: Iterable[str], noted: Origin) -> Origin | None:
    """The first of `paths` that reproduces the graph. Where the notes do, they are kept."""
    graph = cells.load(graph_path)
    if not is_sparse(graph) or graph.shape != (len(cells.obs),) * 2:
        return None
    edges = graph.tocoo()
    usable = np.flatnonzero((edges.data > 0) & np.isfinite(edges.data))
    if len(usable) < _EDGES // 4:
        return None
    chosen = usable[:: len(usable) // _EDGES + 1]
    rows, ends = np.unique(np.r_[edges.row[chosen], edges.col[chosen]], return_inverse=True)
    for path in paths:
        if (values := cells.some_rows(path, rows)) is None:
            continue
        first, second = np.split(values[ends], 2)
        with np.errstate(all="ignore"):
            if found := _best(path, first, second, edges.data[chosen], noted):
                return found
    return None


def _best(path: str, first: Array, second: Array, stored: Array, noted: Origin) -> Origin | None:
    columns = first.shape[1]
    for metric, lengths in _by_width(first, second, noted):
        errors = np.nan_to_num(abs(lengths / stored[:, None] - 1), nan=np.inf)
        errors = np.quantile(errors, 0.9, axis=0, method="lower")
        width = int(errors.argmin()) + 1 if path.startswith("obsm/") else columns
        # Late components may add too little to tell, and then the noted number stands.
        if path == noted.path and errors[min(noted.width or columns, columns) - 1] < 1e-5:
            width = min(noted.width or columns, columns)
        if errors[width - 1] < _TOLERANCE:
            return Origin(path, width if width < columns else None, metric)
    return None


def _by_width(first: Array, second: Array, noted: Origin) -> Iterator[tuple[str, Array]]:
    """For each metric: [edge, number of columns - 1] -> distance. The noted metric comes first."""

    def total(terms: Array) -> Array:
        return np.cumsum(terms, axis=1)

    widths = np.arange(1, first.shape[1] + 1)
    if noted.metric in set(metric_names()) - {"precomputed", "euclidean"}:
        metric = find_metric(noted.metric)
        lengths = np.full(first.shape, np.nan)
        for width in {min(noted.width or len(widths), len(widths)), len(widths)}:
            if not (metric.is_fitted or metric.is_on_sphere or metric.reads_bits):
                pairs = distances_between(metric, first[:, :width], second[:, :width])
                lengths[:, width - 1] = pairs.diagonal()
        yield metric.name, lengths
    squares = total((first - second) ** 2)
    yield "euclidean", np.sqrt(squares)
    yield "euclidean", squares
    products = [total(first * second), total(first**2), total(second**2)]
    cosines = products[0] / np.sqrt(products[1] * products[2])
    yield "cosine", 1 - cosines
    yield "cosine", np.sqrt(2 - 2 * cosines)  # Annoy's "angular"
    yield "manhattan", total(abs(first - second))
    a = total(first)
    b = total(second)
    spreads = (products[1] - a * a / widths) * (products[2] - b * b / widths)
    yield "correlation", 1 - (products[0] - a * b / widths) / np.sqrt(spreads)
