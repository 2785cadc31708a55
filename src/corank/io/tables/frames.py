"""Tables whose columns already have types, from whichever format they came."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, object_array
from corank._base.text import quoted
from corank.io.source import Source
from corank.io.tables.building import Vectors, build_table
from corank.io.tables.column import Column, is_id_name
from corank.io.tables.lists import holds_lists, is_vector_name
from corank.io.tables.table import Table

_DIGEST_LENGTHS = (20, 32)  # bytes of SHA-1 and SHA-256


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
    # Beside numbers, True and False are labels. By themselves they are the coordinates.
    numeric = "iuf" if any(dtype.kind in "iuf" for dtype in _own_dtypes(frame)) else "biuf"
    columns = []
    for position, (title, series) in enumerate(frame.items(), 1):
        name = str(title)
        is_list = False
        if series.dtype.kind in numeric:
            is_native = isinstance(series.dtype, np.dtype)
            cells = series.to_numpy() if is_native else series.to_numpy(float, na_value=np.nan)
            cells = cells.view(np.uint8) if cells.dtype == bool else cells
        elif is_list := vectors is None and holds_lists(series.iloc[:20].tolist()):
            cells = series.to_numpy(object)
        else:
            cells = labels_of(series)
            if vectors is None and source.overrides.columns is None:
                _refuse_packed_vectors(name, series, source)
        columns.append(
            Column(position, name, cells, is_category=name in categories, is_list=is_list)
        )
    rows = len(frame) if vectors is None else len(vectors.values)
    table = build_table(columns, np.arange(1, rows + 1), "row", source, vectors)
    return replace(table, notes=[note, *table.notes])


def _own_dtypes(frame: Any) -> list[Any]:
    """Those of the columns beside the index, which has no title."""
    return [dtype for title, dtype in frame.dtypes.items() if title != ""]


def _refuse_packed_vectors(name: str, series: Any, source: Source) -> None:
    """Raw bytes of one length, longer than a UUID's, that are named or read like vectors."""
    cells = series.iloc[:20].tolist()
    lengths = {len(cell) if isinstance(cell, bytes) else 0 for cell in cells}
    if len(lengths) > 1 or min(lengths, default=0) <= 16 or all(map(bytes.isascii, cells)):
        return
    if is_vector_name(name) or (not is_id_name(name) and min(lengths) not in _DIGEST_LENGTHS):
        raise source.error(
            f"column {quoted(name)} may hold vectors as raw bytes, whose type the file does not "
            "state. Save them as lists of numbers. If other columns are the coordinates, name "
            f"those with {source.overrides.flag('columns')}."
        )


def with_index(frame: Any, source: Source) -> Any:
    """Without a name the index is taken for row names, as pandas' is in a CSV file."""
    is_plain = frame.index.dtype.kind == "i" and np.array_equal(frame.index, np.arange(len(frame)))
    if is_plain and not source.overrides.for_labels:
        return frame
    index = frame.index.set_names(range(frame.index.nlevels)).to_frame(index=False)
    names = index.iloc[:, 0] if index.shape[1] == 1 else index.astype(str).agg("/".join, axis=1)
    frame = frame.copy(deep=False)
    frame.index = names.index
    frame.insert(0, "", names, allow_duplicates=True)
    return frame
