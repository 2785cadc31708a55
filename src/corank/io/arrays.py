"""Bare matrices, dense or sparse, whichever file they came from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from corank._arrays import as_matrix, is_sparse
from corank._text import count
from corank.io.roles import pick_columns
from corank.io.source import Source
from corank.io.table import Table, noted


def matrix_table(values: Any, source: Source, note: str, /, **fields: Any) -> Table:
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
    table = Table(matrix, notes=[note], **fields)
    if source.overrides.columns is None or matrix.ndim == 1:
        return table
    names: Sequence[str | None] = table.column_names or [None] * matrix.shape[1]
    picked = pick_columns(source.overrides.columns, names, source)
    kept = table.column_names and [table.column_names[c] for c in picked]
    return noted(
        table,
        f"{len(picked):,} of {count(len(names), 'column')}",
        values=matrix[:, picked],
        column_names=kept,
    )


def dense_bytes(shape: Sequence[int]) -> int:
    return 8 * math.prod(shape)
