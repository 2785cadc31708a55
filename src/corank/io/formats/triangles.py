"""Distances as the rows of a square or a triangle, as PHYLIP, PLINK and MEGA write them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.text import count, quoted
from corank.io.formats.arrays import matrix_table
from corank.io.source import Source
from corank.io.tables.cells import to_number
from corank.io.tables.table import Table

# The columns that row i of n holds.
FORMS: dict[str, Callable[[int, int], range]] = {
    "square": lambda i, n: range(n),
    "upper triangle with its diagonal": lambda i, n: range(i, n),
    "upper triangle": lambda i, n: range(i + 1, n),
    "lower triangle with its diagonal": lambda i, n: range(i + 1),
    "lower triangle": lambda i, n: range(i),
}


class Row(NamedTuple):
    place: str  # for a message
    cells: list[str]


def split_cells(line: str) -> list[str]:
    """Also as a spreadsheet saves a ragged row: quoted, and filled up with separators."""
    line = line.replace('"', " ").replace(";", " ").strip(" \t\n,")
    return (line.replace(",", " ") if "." in line else line).split()


def filled_square(rows: Iterable[Row], n: int, form: str, source: Source) -> Array:
    source.must_fit(8 * n * n, f"the square of {count(n, 'point')}")
    values = np.zeros((n, n))
    done = 0
    for i, (place, cells) in enumerate(rows):
        if i == n:
            raise source.error(f"more follows the {n:,} rows that are promised.", place)
        columns = FORMS[form](i, n)
        if len(cells) != len(columns):
            cause = (
                f"it has {count(len(cells), 'distance')}, where this {form} has {len(columns):,}."
            )
            raise source.error(cause, place)
        held = slice(columns.start, columns.stop)
        values[i, held] = distances = _numbers(cells, place, source)
        if form != "square":
            values[held, i] = distances
        done += 1
    if done < n:
        raise source.error(f"it promises {count(n, 'row')}, but {done:,} follow.")
    return values


def distance_table(
    values: Array, names: list[str] | None, note: str, source: Source, **fields: Any
) -> Table:
    source.has_no_parts()
    if source.overrides.distances is None:
        source.overrides = replace(source.overrides, distances=True)
    return matrix_table(values, source, note, row_names=names, column_names=names, **fields)


def _numbers(cells: list[str], place: str, source: Source) -> Array:
    try:
        numbers = np.array(cells, np.float64)
    except ValueError:
        decimal = source.overrides.decimal or ("," if any("," in x for x in cells) else ".")
        numbers = np.array([to_number(cell, decimal) for cell in cells])
    if not np.isfinite(numbers).all():
        cell = cells[np.isfinite(numbers).argmin()]
        raise source.error(f"{quoted(cell)} is not a finite number.", place)
    return numbers
