"""Further rows for the classes that a sample would nearly miss. They are for the class table."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.backends.choice import Backend, records_of
from corank._engine.request import Request
from corank._inputs.labels import Labels
from corank._measures.pointwise import point_areas, point_scores

EACH_CLASS = 20
_MOST_ROWS = 10_000  # with more than 500 small classes, each gets fewer


def rows_to_add(order: Array, n_ranked: int, labels: Labels | None, *, is_quick: bool) -> Array:
    """The next of each class in the sample's own random order."""
    if labels is None:
        return order[:0]
    codes = labels.codes
    most = n_ranked if is_quick else _MOST_ROWS
    by_class = np.argsort(codes[order], kind="stable")
    classes = codes[order][by_class]
    turns = np.arange(len(order)) - np.searchsorted(classes, classes)
    wanted = np.flatnonzero((turns < EACH_CLASS) & (by_class >= n_ranked) & (classes >= 0))
    wanted = wanted[np.argsort(turns[wanted], kind="stable")[:most]]
    return np.sort(order[by_class[wanted]])


def score_added_rows(backend: Backend, request: Request, rows: Array) -> list[dict[str, Array]]:
    """For each embedding, the rows' scores as [row, position of K]."""
    labelled = None if request.classes is None else np.ones(len(rows), bool)
    return [
        point_scores(records, request, labelled)
        | {"auc": np.repeat(point_areas(records, request)[:, None], len(request.sizes), axis=1)}
        for records in records_of(backend, rows)
    ]
