"""Bare matrices, dense or sparse, whichever file they came from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from corank._base.arrays import as_matrix, is_sparse
from corank._base.text import count
from corank.io.source import Source
from corank.io.tables.column import pick_columns
from corank.io.tables.frames import labels_of
from corank.io.tables.table import Table, noted, with_use_of_its_index

UNNAMED_LABELS = "\0"  # the title of labels that stand alone, as no column's can


def matrix_table(values: Any, source: Source, note: str, /, **fields: Any) -> Table:
    if source.overrides.for_labels:
        return _as_labels(values, source)
    if is_sparse(values):
        source.must_fit(16 * sum(values.shape), "a sparse matrix of its shape")
        if hasattr(values, "check_format"):
            values.check_format(full_check=True)  # compiled code trusts the indices
        note += f", sparse with {count(values.nnz, 'value')}"
    matrix = as_matrix(values, source.name)
    matrix = values if isinstance(values, np.memmap) else matrix
    if matrix.ndim == 1 and not source.overrides.distances:
        matrix = matrix[:, None]
    if matrix.ndim not in (1, 2) or 0 in matrix.shape:
        raise source.error(
            f"its shape is {matrix.shape}, but it needs a row for each point, and columns."
        )
    table = with_use_of_its_index(Table(matrix, notes=[note], **fields))
    return with_chosen_columns(table, source)


def with_chosen_columns(table: Table, source: Source) -> Table:
    if source.overrides.columns is None or len(table.shape) == 1:
        return table
    names: Sequence[str | None] = table.column_names or [None] * table.shape[1]
    picked = pick_columns(source.overrides.columns, names, source)
    return noted(
        table,
        f"{len(picked):,} of {count(len(names), 'column')}",
        values=table.values[:, picked],
        column_names=None
        if table.column_names is None
        else [table.column_names[c] for c in picked],
        columns_chosen=True,
    )


def _as_labels(values: Any, source: Source) -> Table:
    import pandas as pd

    if math.prod(values.shape) != max(values.shape, default=0):
        raise source.error(f"its shape is {values.shape}, but labels are one column.")
    column = (values.toarray() if is_sparse(values) else np.asarray(values)).ravel()
    labels = labels_of(pd.Series(column.tolist()))
    return Table(np.zeros((len(labels), 0)), annotations={UNNAMED_LABELS: labels})


def dense_bytes(shape: Sequence[int]) -> int:
    return 8 * math.prod(shape)
