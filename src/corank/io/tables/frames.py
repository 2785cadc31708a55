"""Tables whose columns already have types, from whichever format they came."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, object_array
from corank._base.errors import warn
from corank._base.text import quoted
from corank.io.source import Source
from corank.io.tables.building import Vectors, build_table
from corank.io.tables.column import Column
from corank.io.tables.lists import holds_lists
from corank.io.tables.table import Table


def labels_of(series: Any) -> Array:
    """As text, with an empty string for what is missing."""
    cells = series.astype(object).where(series.notna(), "").tolist()
    return object_array(
        [c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in cells]
    )


def frame_table(
    frame: Any,
    source: Source,
    note: str,
    categories: Container[str] = (),
    vectors: Vectors | None = None,
) -> Table:
    """`categories` are no coordinates, even if they are written with digits."""
    columns = []
    for position, (title, series) in enumerate(frame.items(), 1):
        name, is_list = str(title), False
        if series.dtype.kind in "iuf":
            is_native = isinstance(series.dtype, np.dtype)
            cells = series.to_numpy() if is_native else series.to_numpy(float, na_value=np.nan)
        elif is_list := vectors is None and holds_lists(series.iloc[:20].tolist()):
            cells = series.to_numpy(object)
        else:
            cells = labels_of(series)
            if vectors is None and source.overrides.columns is None and _are_blobs(series):
                warn(
                    f"{source.name}: column {quoted(name)} may hold vectors as raw bytes, and is "
                    "no "
                    "coordinate here. Save them as lists, or give "
                    f"{source.overrides.flag('columns')}."
                )
        columns.append(
            Column(position, name, cells, is_category=name in categories, is_list=is_list)
        )
    rows = len(frame) if vectors is None else len(vectors.values)
    table = build_table(columns, np.arange(1, rows + 1), "row", source, vectors)
    return replace(table, notes=[note, *table.notes])


def _are_blobs(series: Any) -> bool:
    """Of one length, and longer than a UUID."""
    lengths = {
        len(cell) if isinstance(cell, bytes) and not cell.isascii() else 0
        for cell in series.iloc[:20]
    }
    return len(lengths) == 1 and min(lengths) > 16
