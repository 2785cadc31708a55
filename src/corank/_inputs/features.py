"""What can say how two groups of rows differ: the genes or columns, and numeric annotations."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank._inputs.given import Input, Kind
from corank.io.tables.column import is_id_name, is_label_name
from corank.io.tables.map_columns import find_maps
from corank.io.tables.table import Genes, Table

_FEWEST_VALUES = 10  # different ones, of a number that is no code for a class


def features_of(data: Input, kept: Array) -> Genes | None:
    """A file's genes, even where distances come from its components; or else the data's columns."""
    table = data.table
    own = Genes(partial(_own_columns, table), kept) if data.kind is Kind.POINTS else None
    if table.genes is None:
        return own
    return (
        Genes(partial(_genes_or_own, table), kept)
        if own
        else table.genes._replace(rows=table.genes.rows[kept])
    )


def _own_columns(table: Table, rows: Array) -> tuple[Any, list[str] | None]:
    values = table.values.tocsr() if is_sparse(table.values) else table.values
    return values[rows].reshape(len(rows), -1), table.column_names


def _genes_or_own(table: Table, rows: Array) -> tuple[Any, list[str] | None]:
    """Some files keep only components, beside a matrix of no genes."""
    assert table.genes is not None
    values, names = take(table.genes, rows)
    return (values, names) if values.shape[1] else _own_columns(table, rows)


def take(genes: Genes, rows: Array) -> tuple[Any, list[str] | None]:
    """For rows in any order."""
    rising, places = np.unique(genes.rows[rows], return_inverse=True)
    values, names = genes.read(rising)
    return (values.tocsr() if is_sparse(values) else np.asarray(values))[places], names


def covariates_of(inputs: Sequence[Input], kept: Array) -> dict[str, Array]:
    """Numbers that describe the rows and are no coordinates, such as each cell's total counts."""
    found: dict[str, Array] = {}
    for table in (one.table for one in inputs if not one.is_lists):
        columns = table.covariates if table.genes or table.covariates else table.annotations
        names = list(columns)
        of_maps = {names[c] for axes in find_maps(names) for c in axes}
        for name in columns.keys() - of_maps:
            if not (is_id_name(name) or is_label_name(name) or name.startswith("corank_")):
                found |= _if_measured(name, columns[name][kept])
    return dict(sorted(found.items()))


def _if_measured(name: str, column: Array) -> dict[str, Array]:
    try:
        numbers = (
            np.where(column == "", np.nan, column).astype(np.float64)
            if column.dtype == object
            else column
        )
    except (TypeError, ValueError):
        return {}
    is_counter = np.all(np.diff(numbers) > 0)
    has_enough = len(np.unique(numbers[:: len(numbers) // 2000 + 1])) >= _FEWEST_VALUES
    return {name: numbers} if has_enough and not is_counter else {}
